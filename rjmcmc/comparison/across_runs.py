"""Putting models from several runs and other tools in one table, as far as that is sound."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.comparison.between_models import compare
from rjmcmc.comparison.caveats import Caveats
from rjmcmc.comparison.columns import blank_row
from rjmcmc.comparison.foreign import files_of, mixing, same_values
from rjmcmc.comparison.identical import identical
from rjmcmc.comparison.labels import short_labels
from rjmcmc.comparison.scored_model import ScoredModel
from rjmcmc.comparison.scores import Comparison
from rjmcmc.comparison.single_run import ScoredRun, by_row, signatures
from rjmcmc.errors import InputError
from rjmcmc.inference.stopping import poor_mixing
from rjmcmc.models.space import ModelSpace
from rjmcmc.records import AVERAGED, Note, Run
from rjmcmc.rows import Row, plain
from rjmcmc.storage.foreign import ForeignDraws
from rjmcmc.words import counted, listed

_OWN_RUN = ("probability", "log_bayes_factor", "jump_log_bayes_factor")


@dataclass(frozen=True)
class Source:
    """One file's share of the table."""

    label: str
    files: str  # as the user gave them
    fits: list[ScoredModel]
    rows: int
    observed: FloatArray | None
    proper: bool = False  # whether its evidences mean anything beside another run's
    discrete: bool | None = None
    diagnostics: Row | None = None  # of another tool's chains
    notes: Sequence[Note] = ()
    censoring: FloatArray | None = None  # of our own runs: from each observation to its interval's other end

    @classmethod
    def ours(cls, label: str, files: str, run: Run, space: ModelSpace) -> "Source":
        """Its fits come later, so that runs that cannot be compared are refused before any work."""
        observed = space.observed if run.response else None
        widths = np.zeros(len(run.data)) if space.other_ends is None else space.other_ends - space.observed
        return cls(label, files, [], len(run.data), observed, space.proper, space.discrete, censoring=widths)

    @classmethod
    def foreign(cls, draws: ForeignDraws) -> "Source":
        fit = ScoredModel(draws.name, blank_row() | {"name": draws.name}, log_likelihood=draws.log_likelihood)
        (chains, length, rows), found, files = draws.log_likelihood.shape, mixing(draws), files_of(draws)
        if chains * length < 2:
            raise InputError(f"{files} has one draw, and the criteria need at least 2. Draw more.")
        failures = [each.text or "" for each in poor_mixing("", found, chains, length)] if found else []
        own = {"chains": chains, "max_rhat": found and found.rhat, "min_ess": found and found.ess}
        fit.row |= own | {"converged": not failures, "files": [str(path) for path in draws.files]}
        notes = []
        if len(draws.files) > 1:
            text = f"Joined as the {chains} chains of one fit: {files}. --join overrules that."
            notes.append(Note(draws.name, text, code="across_runs"))
        if failures:
            notes.append(
                Note(
                    draws.name,
                    f"Not converged: {'; '.join(failures)}. Sample {files} again.",
                    code="not_converged",
                )
            )
        diagnostics = own | {"converged": not failures, "finished": True, "sweeps": 0}
        return cls(draws.name, files, [fit], rows, draws.observed, diagnostics=diagnostics, notes=notes)


def require_same_observations(sources: Sequence[Source]) -> list[Note]:
    """Refuse sources whose pointwise values would not pair up."""
    first = sources[0]
    for other in sources[1:]:
        if other.rows != first.rows:
            raise InputError(
                f"{first.files} has {first.rows:,} observations and {other.files} has {other.rows:,}. "
                "Fit every model to the same rows."
            )
    known = [source for source in sources if source.observed is not None]
    for other in known[1:]:
        ours, theirs = np.asarray(known[0].observed), np.asarray(other.observed)
        if not same_values(ours, theirs):
            is_shuffled = same_values(np.sort(ours), np.sort(theirs))
            fault = "the same observations in another order" if is_shuffled else "different observations"
            raise InputError(
                f"{known[0].files} and {other.files} have {fault}. Fit every model to the same response, "
                "with its rows in the same order."
            )
    fitted = [source for source in sources if source.censoring is not None]
    for other in fitted[1:]:
        if not np.allclose(np.asarray(fitted[0].censoring), np.asarray(other.censoring), atol=0):
            raise InputError(
                f"{fitted[0].files} and {other.files} censor the response differently, so their likelihoods "
                "cannot be compared. Write the response alike in both."
            )
    kinds = {source.discrete: source.files for source in sources}
    if True in kinds and False in kinds:
        raise InputError(
            f"{kinds[True]} gives probabilities of counts and {kinds[False]} gives densities, "
            "which cannot be compared. Score each alone."
        )
    text = "has no response to check, so its observations are taken to be the same and in the same order."
    return [
        Note(None, f"{source.label} {text}", code="across_runs")
        for source in sources
        if source.observed is None
    ]


def together(sources: list[Source], parts: list[ScoredRun], notes: list[Note]) -> Comparison:
    """`parts` are those of the first sources, and the rest are other tools'."""
    notes = notes + _gathered(sources, parts) + _pooled_probabilities(sources)
    notes += [note for source in sources for note in source.notes]
    fits = [fit for source in sources for fit in source.fits]
    own = [part.diagnostics for part in parts] + [each.diagnostics for each in sources if each.diagnostics]
    _label(sources)
    compare(fits)
    diagnostics = {
        "converged": all(each["converged"] for each in own),
        "finished": all(each["finished"] for each in own),
        "sweeps": sum(each["sweeps"] for each in own) or None,
        "model_ess": None,
        "min_ess": min((each["min_ess"] for each in own if each["min_ess"] is not None), default=None),
        "max_rhat": max((each["max_rhat"] for each in own if each["max_rhat"]), default=None),
    }
    return Comparison(
        rows=plain([fit.row for fit in fits]),
        notes=notes + [note for fit in fits for note in fit.notes()],
        averaged=None,
        inclusion={},
        observations=sources[0].rows,
        dropped_rows=max((part.run.data.dropped for part in parts), default=0),
        response=listed(parts[0].space.responses) if parts else "the response",
        diagnostics=diagnostics,
        grouped_by=parts[0].grouped_by if parts else None,
        pointwise=by_row(fits),
        row_numbers=parts[0].run.data.rows if parts else np.arange(1, sources[0].rows + 1),
        caveats=Caveats(
            [limit for part in parts for limit in part.limits],
            [conflict for part in parts for conflict in part.conflicts],
            # Only one that has a share of the probability can have it twice.
            identical(signatures([fit for fit in fits if fit.row["probability"] is not None])),
        ),
    )


def _label(sources: Sequence[Source]) -> None:
    """Keep each run's own labels, which --model takes, with the run's name where they would clash."""
    rows = [(source, fit.row) for source in sources for fit in source.fits]
    own = [row["label"] or row["name"] for _, row in rows]
    wanted = [
        f"{source.label}: {label}" if own.count(label) > 1 else label
        for (source, _), label in zip(rows, own, strict=True)
    ]
    short = short_labels(wanted, prefix="R")  # for a row whose file has a long name
    for (_, row), label in zip(rows, wanted, strict=True):
        row["label"] = short[label]


def _gathered(sources: list[Source], parts: list[ScoredRun]) -> list[Note]:
    """Give the sources their fits, under names that tell them apart. Return the runs' notes."""
    for source, part in zip(sources, parts, strict=False):
        # Where the jumps choose among many sizes or subsets, their average is a rival in its own right.
        rivals = part.fits if part.run.evidence else [*part.fits, part.average]
        rivals = [part.average] if part.space.only_averaged else rivals
        part.average.row["family"] = part.space.family_name(0)
        source.fits.extend(fit for fit in rivals if fit.draws)
    names, notes = [fit.name for source in sources for fit in source.fits], []
    for source, part in zip(sources, parts, strict=False):
        renamed = {
            f.name: f"{source.label}: {f.name}" if f.name == AVERAGED or names.count(f.name) > 1 else f.name
            for f in source.fits
        }
        notes += [n._replace(model=renamed[n.model]) for n in part.notes if n.model in renamed]
        notes += [n._replace(text=f"In {source.label}: {n.text}") for n in part.notes if n.model is None]
        part.conflicts = [(name and renamed.get(name), conflict) for name, conflict in part.conflicts]
        for fit in source.fits:
            fit.name = fit.row["name"] = renamed[fit.name]
    for source in sources:
        for fit in source.fits:
            fit.row["run"] = source.label
            if fit.space is None and (count := len(fit.unreliable)):
                fit.remark(
                    f"LOO is unreliable: Pareto k is too high at {counted(count, 'observation')}.",
                    code="unreliable",
                )
    return notes


def _pooled_probabilities(sources: Sequence[Source]) -> list[Note]:
    """Replace each run's own probabilities by those among all the rows, if all have proper evidences."""
    rows = [fit.row for source in sources for fit in source.fits]
    for row in rows:
        row |= {
            "probability_in_run": row["probability"],
            "prior_probability": None,
            "log_bayes_factor_source": None,
        }
        row |= {key + suffix: None for key in _OWN_RUN for suffix in ("", "_mcse")}
    if not rows:  # every run stopped in warm-up
        return []
    for source in sources:
        known = [fit.row["log_evidence"] is not None for fit in source.fits]
        if not (source.proper and all(known)):
            why = f"{source.label} {'has improper priors' if any(known) else 'lacks evidences'}"
            text = f"No probabilities or Bayes factors across these runs, because {why}."
            return [
                Note(
                    None,
                    text,
                    ["probability" if len(rows) > 1 else "log_bayes_factor"],
                    code="no_probability",
                )
            ]
    logs, errors = (np.array([row[key] for row in rows]) for key in ("log_evidence", "log_evidence_mcse"))
    shares, best = np.exp(logs - np.logaddexp.reduce(logs)), int(np.argmax(logs))
    for j, row in enumerate(rows):
        row |= {
            "prior_probability": 1 / len(rows),
            "probability": shares[j],
            "probability_mcse": shares[j] * np.linalg.norm(((np.arange(len(rows)) == j) - shares) * errors),
            "log_bayes_factor": logs[j] - logs[best],
            "log_bayes_factor_mcse": 0.0 if j == best else np.hypot(errors[j], errors[best]),
            "log_bayes_factor_source": "evidence",
        }
    return [
        Note(
            None,
            "Probabilities across runs come from the evidences, with equal prior odds.",
            code="across_runs",
        )
    ]
