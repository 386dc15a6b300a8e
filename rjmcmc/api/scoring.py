"""From runs to their models' probabilities and criteria."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from rjmcmc.api import posterior_rows
from rjmcmc.api.comparison import compare
from rjmcmc.api.cross_validation import MAX_REFITS, REFITS, Validation, cross_validate
from rjmcmc.api.diagnosis import diagnose
from rjmcmc.api.fit_criteria import Fit
from rjmcmc.api.grouping import folds_for
from rjmcmc.api.kinds import RunOrPath, flattened, reopen
from rjmcmc.api.result import Row, plain
from rjmcmc.api.score_table import Score, blank_row, chosen_columns
from rjmcmc.api.sensitivity import sensitivity as vary_priors
from rjmcmc.api.several import Source, pooled_probabilities, require_same_observations
from rjmcmc.api.workers import Workers, workers
from rjmcmc.checks import whole_number
from rjmcmc.errors import InputError
from rjmcmc.models.space import NotApplicable, Space
from rjmcmc.records import AVERAGED, Note, Run
from rjmcmc.storage.foreign import ForeignDraws, is_foreign, read_draws
from rjmcmc.words import named_rows

_MANY_ROWS = 500_000


def score(
    *runs: RunOrPath | Sequence[RunOrPath],
    criteria: str | Sequence[str] | None = None,
    exact_loo: bool = False,
    folds: int | None = None,
    group: Any = None,
    data: Any = None,
    refits: int = REFITS,
    sensitivity: bool = False,
    models: Any = None,
    jobs: int | None = None,
    executor: Any = None,
) -> Score:
    """Say which models the data support, and how well each predicts.

    Parameters
    ----------
    runs
        Results of `sample` or `load`, or paths: of archives, ArviZ netCDF, CmdStan CSV or NumPy files.
    criteria
        The columns to print: "all", or keys of a row. `to_dict` and `to_frame` always hold every one.
    exact_loo, folds
        Also cross-validate by refitting: without each row, or without each of this many folds.
    group, data
        A column, or a label for each row, whose groups are left out whole; and the table that has that
        column, if the models do not use it.
    refits
        The most rows of a model that are refitted because their Pareto k is too high. Past it, those
        rows come from 10-fold cross-validation. With 0, nothing is refitted.
    sensitivity
        Also fit with the coefficients' priors 10 times narrower and wider.
    models
        For refitting users' own models: the candidates, or the file that defines them.
    jobs, executor
        Threads to use, by default one for each core; and a Dask client, or its address, for refits.
    """
    columns = chosen_columns(criteria)
    wanted = Validation(exact_loo, refits=whole_number("refits", refits, 0, MAX_REFITS))
    ours, foreign = _opened(flattened(runs), models)
    sources = [_source(label, run, space) for label, run, space in ours] + [
        _foreign(each) for each in foreign
    ]
    notes = require_same_observations(sources) if len(sources) > 1 else []
    if foreign and (exact_loo or folds or group is not None or sensitivity):
        raise InputError(
            f"{foreign[0].name} was fitted by another tool, so it cannot be refitted. Leave it out."
        )
    if sensitivity and len(sources) > 1:
        raise InputError("Sensitivity compares the models within one run. Score each run alone.")
    with workers(jobs, executor) as pool:
        parts = [
            _Part(run, space, replace(wanted, **folds_for(run, folds, group, data)), sensitivity, pool)
            for _, run, space in ours
        ]
        list(pool.threads.map(Fit.assess, [fit for source in sources[len(ours) :] for fit in source.fits]))
        if len(sources) == 1 and parts:
            return parts[0].alone(columns)
        return _together(sources, parts, notes, columns)


def _opened(given: list[Any], models: Any) -> tuple[list[tuple[str, Run, Space]], list[ForeignDraws]]:
    if not given:
        raise InputError("There is nothing to score. Pass a run, or the path of an archive.")

    ours = [item for item in given if not is_foreign(item)]
    labels = [
        f"run {j + 1}" if isinstance(item, Run) else Path(str(item)).stem for j, item in enumerate(ours)
    ]
    labels = [label if labels.count(label) == 1 else f"{label} ({j + 1})" for j, label in enumerate(labels)]
    opened = [(label, *reopen(item, models)) for label, item in zip(labels, ours, strict=True)]
    return opened, read_draws([item for item in given if is_foreign(item)])


def _source(label: str, run: Run, space: Space) -> Source:
    return Source(label, [], len(run.data), space.observed, space.proper, space.discrete)


def _foreign(draws: ForeignDraws) -> Source:
    fit = Fit(draws.name, blank_row() | {"name": draws.name}, log_likelihood=draws.log_likelihood)
    return Source(draws.name, [fit], draws.log_likelihood.shape[2], draws.observed)


@dataclass
class _Part:
    """One run, scored as far as it can be without the others."""

    run: Run
    space: Space
    wanted: Validation
    vary: bool
    workers: Workers

    def __post_init__(self) -> None:
        run, space = self.run, self.space
        self.diagnosis = diagnose(run, space)
        found, draws = self.diagnosis.probabilities, run.all_draws()
        fits: dict[int | None, Fit] = {
            m: Fit(
                run.names[m],
                blank_row() | posterior_rows.posterior_row(run, space, found, m),
                space,
                m,
                draws.get(m),
            )
            for m in posterior_rows.reported(run, space, found)
        }
        self.fits, self.average = list(fits.values()), Fit(AVERAGED, blank_row(), space, None, run.posterior)
        fits[None] = self.average
        # Side by side, fits of very many rows would double the memory.
        each = map if len(run.data) > _MANY_ROWS else self.workers.threads.map
        list(each(Fit.assess, [fit for fit in fits.values() if fit.draws]))
        cross_validate(run, space, fits, found.probability if found else None, self.wanted, self.workers)
        self.notes = [
            *posterior_rows.run_notes(run, space, self.diagnosis),
            *posterior_rows.model_notes(run, space, found),
        ]
        for fit in fits.values():
            if len(fit.unreliable):
                way_out = "" if space.has_code else " Pass --models, so that it can be refitted."
                where = named_rows(run.data.rows[fit.unreliable])
                fit.remarks.append(f"LOO is unreliable: Pareto k is too high at {where}.{way_out}")
        self.sensitivity = self._sensitivity() if self.vary and run.has_draws else None

    def _sensitivity(self) -> Row | None:
        try:
            rows, outcome = vary_priors(self.run, self.space, self.workers)
        except NotApplicable as reason:
            self.notes.append(Note(None, str(reason)))
            return None
        for fit in self.fits:
            fit.row |= rows[fit.name]
            if None in rows[fit.name].values():
                fit.remarks.append("No probability under a prior width at which it is not a leading subset.")
        if not outcome.pop("converged"):
            self.notes.append(Note(None, "A fit under another prior width did not converge, so it is rough."))
        row = max((fit.row for fit in self.fits), key=lambda row: row["probability"])
        for width, name in outcome.items():  # a lead within Monte Carlo error is no change
            rival, key = rows.get(name), f"probability_{width}"
            if rival and row[key] and rival[key] - row[key] < 2 * (rival[f"{key}_mcse"] + row[f"{key}_mcse"]):
                outcome[width] = row["name"]
        return outcome | {"winner": row["name"], "winner_changes": set(outcome.values()) != {row["name"]}}

    def alone(self, columns: tuple[str, ...] | None) -> Score:
        compare(self.fits, [self.average])
        return Score(
            rows=plain([fit.row for fit in self.fits]),
            notes=self.notes + [note for fit in (*self.fits, self.average) for note in fit.notes()],
            averaged=plain(
                {key: value for key, value in self.average.row.items() if key not in posterior_rows.KEYS}
            ),
            inclusion=posterior_rows.inclusion(self.space, self.diagnosis),
            observations=len(self.run.data),
            dropped_rows=self.run.data.dropped,
            response=self.run.response,
            diagnostics=plain(posterior_rows.diagnostics(self.run, self.diagnosis)),
            columns=columns,
            sensitivity=self.sensitivity,
            grouped_by=self.wanted.grouped_by,
            pointwise=_pointwise([*self.fits, self.average]),
            row_numbers=self.run.data.rows,
        )


def _pointwise(fits: list[Fit]) -> dict[str, dict[str, Any]]:
    return {fit.name: {"elpd_loo": fit.elpd, **fit.by_row._asdict()} for fit in fits if fit.elpd is not None}


def _together(
    sources: list[Source], parts: list[_Part], notes: list[Note], columns: tuple[str, ...] | None
) -> Score:
    for source, part in zip(sources, parts, strict=False):
        # Where the jumps choose among many sizes or subsets, their average is a rival in its own right.
        source.fits.extend(
            fit for fit in (*part.fits, *[part.average] * (not part.run.evidence)) if fit.draws
        )
    names = [fit.name for source in sources for fit in source.fits]
    for source, part in zip(sources, parts, strict=False):
        renamed = {
            f.name: f"{source.label}: {f.name}" if f.name == AVERAGED or names.count(f.name) > 1 else f.name
            for f in source.fits
        }
        notes += [n._replace(model=renamed[n.model]) for n in part.notes if n.model in renamed]
        notes += [n._replace(text=f"In {source.label}: {n.text}") for n in part.notes if n.model is None]
        for fit in source.fits:
            fit.name = fit.row["name"] = renamed[fit.name]
    for source in sources:
        for fit in source.fits:
            fit.row["run"] = source.label
            if fit.space is None and len(fit.unreliable):
                fit.remarks.append(
                    f"LOO is unreliable: Pareto k is too high at {len(fit.unreliable)} observations."
                )
    fits = [fit for source in sources for fit in source.fits]
    notes += pooled_probabilities(sources)
    compare(fits)
    own = [plain(posterior_rows.diagnostics(part.run, part.diagnosis)) for part in parts]
    diagnostics = {
        "converged": all(each["converged"] for each in own),
        "finished": all(each["finished"] for each in own),
        "sweeps": sum(each["sweeps"] for each in own) or None,
        "model_ess": None,
        "max_rhat": max((each["max_rhat"] for each in own if each["max_rhat"]), default=None),
    }
    return Score(
        rows=plain([fit.row for fit in fits]),
        notes=notes + [note for fit in fits for note in fit.notes()],
        averaged=None,
        inclusion={},
        observations=sources[0].rows,
        dropped_rows=max((part.run.data.dropped for part in parts), default=0),
        response=parts[0].run.response if parts else "the response",
        diagnostics=diagnostics,
        columns=columns,
        grouped_by=parts[0].wanted.grouped_by if parts else None,
        pointwise=_pointwise(fits),
        row_numbers=parts[0].run.data.rows if parts else np.arange(1, sources[0].rows + 1),
    )
