"""Scoring one run: probabilities, then each fit's criteria, then refits, then comparisons."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from rjmcmc.arrays import FloatArray
from rjmcmc.comparison import probabilities as posterior_rows
from rjmcmc.comparison.between_models import compare
from rjmcmc.comparison.caveats import Caveats, telling_conflicts
from rjmcmc.comparison.changes import likely_changes
from rjmcmc.comparison.cluster_counts import cluster_counts
from rjmcmc.comparison.columns import blank_row
from rjmcmc.comparison.cross_validation import cross_validate
from rjmcmc.comparison.folds import Validation
from rjmcmc.comparison.identical import identical
from rjmcmc.comparison.kept import kept_criteria, lacks_rows, restore_criteria
from rjmcmc.comparison.labels import labelled, labels_of
from rjmcmc.comparison.limits import binding_limit
from rjmcmc.comparison.misfit import winners_misfit
from rjmcmc.comparison.per_model import assess
from rjmcmc.comparison.run_notes import run_notes
from rjmcmc.comparison.scored_model import ScoredModel
from rjmcmc.comparison.scores import Comparison
from rjmcmc.comparison.sensitivity import sensitivity
from rjmcmc.inference.executors import Inline, Workers
from rjmcmc.inference.stopping import diagnose
from rjmcmc.models.abilities import Signature, code_of, signature_of
from rjmcmc.models.space import ModelSpace, NotApplicable
from rjmcmc.records import AVERAGED, Note, Run
from rjmcmc.rows import Row, plain
from rjmcmc.words import listed, named_rows

_MANY_ROWS = 500_000


class ScoredRun:
    """A run, scored as far as it can be without any others."""

    def __init__(self, run: Run, space: ModelSpace, wanted: Validation, workers: Workers) -> None:
        self.run, self.space, self.grouped_by = run, space, wanted.grouped_by
        self.diagnosis = diagnose(labelled(run, space), space)
        self.diagnostics = plain(posterior_rows.diagnostics(run, self.diagnosis))
        self.sensitivity: Row | None = None
        found, facts = posterior_rows.probabilities(run, space, self.diagnosis.probabilities)
        labels, self.clusters = labels_of(run, space), cluster_counts(run, space, found)
        self.notes = [*run_notes(run, space, self.diagnosis), *posterior_rows.model_notes(run, space, found)]

        self.fits, self.average = [], ScoredModel(AVERAGED, blank_row(), space, None, run.posterior)
        for model in posterior_rows.reported(space, found):
            row = blank_row() | posterior_rows.posterior_row(run, space, found, model)
            row |= plain(facts[model]) | {"label": labels[run.names[model]]}
            self.fits.append(ScoredModel(run.names[model], row, space, model, run.within.get(model)))
        fits = {fit.model: fit for fit in (*self.fits, self.average)}

        limit = found and binding_limit(run, space, found.probability)
        self.limits = [limit] if limit else []
        factors = {fit.name: fit.row["log_bayes_factor"] for fit in self.fits}
        self.conflicts = telling_conflicts(run, space, factors)

        if space.only_averaged:
            self.notes.append(Note(None, space.only_averaged, code="not_applicable"))
        self._wanted = wanted
        self.is_restored = restore_criteria(run, space, wanted, list(fits.values()))
        if not self.is_restored:
            self._assess(fits, found.probability if found else None, workers)

    def _assess(
        self, fits: dict[int | None, ScoredModel], probability: FloatArray | None, workers: Workers
    ) -> None:
        run, space = self.run, self.space
        if len(run.names) == 1 and all(fit.draws for fit in fits.values()):
            self.average.share_criteria(self.fits[0])
        if space.only_averaged:
            fits = {None: self.average}
        # Side by side, fits of very many rows would double the memory.
        each = map if len(run.data) > _MANY_ROWS else workers.threads.map
        list(each(assess, [fit for fit in fits.values() if fit.draws]))
        cross_validate(run, space, fits, probability, self._wanted, workers)
        way_out = "" if code_of(space).has_code else " Pass --models, so that it can be refitted."
        if run.settings.max_calls:
            way_out = " Under --max-calls, only --folds and --exact-loo refit."
        for fit in fits.values():
            if len(fit.unreliable):
                where = named_rows(run.data.rows[fit.unreliable])
                fit.remark(f"LOO is unreliable: Pareto k is too high at {where}.{way_out}", code="unreliable")

    def vary_priors(self, workers: Workers) -> None:
        try:
            if self.run.has_draws:
                self.sensitivity, notes = sensitivity(self.run, self.space, self.fits, workers)
                self.notes += notes
        except NotApplicable as reason:
            self.notes.append(Note(None, str(reason), code="not_applicable"))

    def to_keep(self) -> dict[str, Any]:
        """Return the criteria for an archive, once `alone` has compared them."""
        return kept_criteria(self.run, self.space, self._wanted, [*self.fits, self.average])

    def alone(self) -> Comparison:
        if not self.is_restored:
            compare(self.fits, self.average)
        averaged = {key: value for key, value in self.average.row.items() if key not in posterior_rows.KEYS}
        pointwise: Mapping[str, dict[str, Any]] = by_row([*self.fits, self.average])
        if self.is_restored and lacks_rows(self.run):
            pointwise = _OnDemand(self.run, self.space, self._wanted)
        misfit = None
        if self.diagnostics["converged"]:
            misfit = winners_misfit(self.run, self.space, self.diagnosis.probabilities)
        return Comparison(
            rows=plain([fit.row for fit in self.fits]),
            notes=self.notes + [note for fit in (*self.fits, self.average) for note in fit.notes()],
            averaged=plain(averaged),
            inclusion=posterior_rows.inclusion(self.space, self.diagnosis),
            observations=len(self.run.data),
            dropped_rows=self.run.data.dropped,
            response=listed(self.space.responses),
            clusters=plain(self.clusters),
            diagnostics=self.diagnostics,
            sensitivity=self.sensitivity,
            grouped_by=self.grouped_by,
            pointwise=pointwise,
            row_numbers=self.run.data.rows,
            changes=likely_changes(self.run, self.space),
            caveats=Caveats(self.limits, self.conflicts, identical(signatures(self.fits)), misfit),
        )


@dataclass(eq=False, repr=False)
class _OnDemand(Mapping[str, dict[str, Any]]):
    """Pointwise values that were too bulky to keep, worked out again if anyone reads them."""

    run: Run
    space: ModelSpace
    wanted: Validation

    @cached_property
    def _values(self) -> dict[str, dict[str, Any]]:
        scored = ScoredRun(with_rows(self.run), self.space, self.wanted, Workers(Inline()))
        return by_row([*scored.fits, scored.average])

    def __getitem__(self, name: str) -> dict[str, Any]:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


def with_rows(run: Run) -> Run:
    """Return a run whose scoring will give pointwise values."""
    return replace(run, criteria=None) if lacks_rows(run) else run


def signatures(fits: Sequence[ScoredModel]) -> dict[str, Signature | None]:
    """Return those of the models that were sampled, if there are several."""
    return {
        fit.name: signature_of(fit.space, fit.model)
        for fit in fits
        if len(fits) > 1 and fit.space and fit.model is not None and fit.draws
    }


def by_row(fits: Sequence[ScoredModel]) -> dict[str, dict[str, Any]]:
    return {fit.name: {"elpd_loo": fit.elpd, **fit.by_row._asdict()} for fit in fits if fit.elpd is not None}
