"""Putting models from several runs and other tools in one table, as far as that is sound."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rjmcmc.api.fit_criteria import Fit
from rjmcmc.arrays import FloatArray
from rjmcmc.errors import InputError
from rjmcmc.records import Note

_OWN_RUN = ("probability", "log_bayes_factor", "jump_log_bayes_factor")


@dataclass(frozen=True)
class Source:
    """One file's share of the table."""

    label: str
    fits: list[Fit]
    rows: int
    observed: FloatArray | None
    proper: bool = False  # whether its evidences mean anything beside another run's
    discrete: bool | None = None


def require_same_observations(sources: Sequence[Source]) -> list[Note]:
    """Refuse sources whose pointwise values would not pair up."""
    first = sources[0]
    for other in sources[1:]:
        if other.rows != first.rows:
            raise InputError(
                f"{first.label} has {first.rows:,} observations and {other.label} has {other.rows:,}. "
                "Fit every model to the same rows."
            )
    known = [source for source in sources if source.observed is not None]
    for other in known[1:]:
        ours, theirs = np.asarray(known[0].observed), np.asarray(other.observed)
        if not _close(ours, theirs):
            fault = (
                "the same observations in another order"
                if _close(np.sort(ours), np.sort(theirs))
                else "different observations"
            )
            raise InputError(
                f"{known[0].label} and {other.label} have {fault}. Fit every model to the same response, "
                "with its rows in the same order."
            )
    kinds = {source.discrete: source.label for source in sources}
    if True in kinds and False in kinds:
        raise InputError(
            f"{kinds[True]} gives probabilities of counts and {kinds[False]} gives densities, "
            "which cannot be compared. Score each alone."
        )
    text = "has no response to check, so its observations are taken to be the same and in the same order."
    return [Note(None, f"{source.label} {text}") for source in sources if source.observed is None]


def _close(ours: FloatArray, theirs: FloatArray) -> bool:
    # Another tool may have held the response in single precision.
    is_single = any(np.array_equal(values, values.astype(np.float32)) for values in (ours, theirs))
    return np.allclose(ours, theirs, rtol=1e-7 if is_single else 1e-13, atol=0)


def pooled_probabilities(sources: Sequence[Source]) -> list[Note]:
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
        if not source.proper or any(fit.row["log_evidence"] is None for fit in source.fits):
            why = (
                "has improper priors"
                if any(fit.row["log_evidence"] is not None for fit in source.fits)
                else "lacks evidences"
            )
            return [
                Note(
                    None,
                    f"No probabilities or Bayes factors across these runs, because {source.label} {why}.",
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
            "log_bayes_factor_mcse": np.hypot(errors[j], errors[best]) * (j != best),
            "log_bayes_factor_source": "evidence",
        }
    return [Note(None, "Probabilities across runs come from the evidences, with equal prior odds.")]
