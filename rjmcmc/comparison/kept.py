"""A run's criteria as an archive keeps them, so that they are worked out once."""

import json
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from rjmcmc import __version__
from rjmcmc.comparison import between_models, per_model
from rjmcmc.comparison.folds import Validation
from rjmcmc.comparison.scored_model import ByRow, ScoredModel
from rjmcmc.errors import refused_as, require
from rjmcmc.models.abilities import code_of
from rjmcmc.models.space import ModelSpace
from rjmcmc.records import Run

_WORDS = {"aic_against", "bic_against", "lrt_null"}  # the keys whose values are not numbers
_BYTES_A_ROW, _LITTLE = 20, 20_000_000  # of each fit's pointwise values; bytes that any archive can spare
_UNSUITED = "The criteria in this archive do not suit its run. Fit again."


def kept_criteria(
    run: Run, space: ModelSpace, wanted: Validation, fits: Sequence[ScoredModel]
) -> dict[str, Any]:
    """Return what `storage.schema.CRITERIA` describes. Pointwise values are left out if they are bulky."""
    fits, data = [fit for fit in fits if fit.draws], sum(own.nbytes for own in run.data.columns.values())
    has_rows = _BYTES_A_ROW * len(run.data) * sum(bool(fit.by_row) for fit in fits) <= max(_LITTLE, data)
    return {
        "fingerprint": _fingerprint(run),
        "refits": wanted.refits,
        "had_code": code_of(space).has_code,
        "has_rows": has_rows,
        "fits": {fit.name: _entry(fit, has_rows) for fit in fits},
    }


def _entry(fit: ScoredModel, has_rows: bool) -> dict[str, Any]:
    row = {key: fit.row[key] for key in _keys()}
    by_row = fit.by_row and fit.by_row._asdict() | {"elpd": fit.elpd, "high_k": fit.by_row.high_k.tolist()}
    return {
        "row": {key: value.item() if isinstance(value, np.generic) else value for key, value in row.items()},
        "notes": [{"code": code, "text": text, "keys": keys} for (code, text), keys in fit.remarks.items()],
        "by_row": by_row if has_rows else None,
    }


def lacks_rows(run: Run) -> bool:
    """Say whether the run's criteria were kept without their pointwise values."""
    return run.criteria is not None and not run.criteria.get("has_rows", True)


def restore_criteria(run: Run, space: ModelSpace, wanted: Validation, fits: Sequence[ScoredModel]) -> bool:
    """Give the fits the run's kept criteria, if those are what is wanted; and say whether they were."""
    kept, fits = run.criteria, [fit for fit in fits if fit.draws]
    if kept is None or wanted.exact or wanted.folds or kept["refits"] != wanted.refits:
        return False
    if kept["fingerprint"] != _fingerprint(run) or (code_of(space).has_code and not kept["had_code"]):
        return False
    with refused_as(_UNSUITED):
        for fit in fits:
            _restore(fit, kept["fits"][fit.name], len(run.data))
    return True


def _restore(fit: ScoredModel, entry: dict[str, Any], rows: int) -> None:
    row = {key: entry["row"][key] for key in _keys()}
    require(all(isinstance(value, str) == (key in _WORDS) for key, value in row.items() if value is not None))
    fit.row |= row
    fit.remarks = {(note["code"], note["text"]): tuple(note["keys"]) for note in entry["notes"]}
    if by_row := entry["by_row"]:
        fit.elpd, high_k = by_row["elpd"], np.array(by_row["high_k"], dtype=np.int64)
        fit.by_row = ByRow(
            by_row["pareto_k"], by_row["variance"], by_row["mcse"], high_k, by_row["k_threshold"]
        )
        require(all(values.shape == (rows,) for values in (fit.elpd, *fit.by_row[:3])))
        require(np.all((high_k >= 0) & (high_k < rows)))


def _keys() -> list[str]:
    return [key for criterion in (*per_model.CRITERIA, *between_models.CRITERIA) for key in criterion.keys]


def _fingerprint(run: Run) -> int:
    """Cover what the criteria rest on, and the release that worked them out."""
    total = zlib.crc32(json.dumps([__version__, _keys(), run.names, run.candidates], sort_keys=True).encode())
    arrays = [*run.data.columns.values(), run.visits.counts, run.log_prior]
    for draws in run.all_draws().values():
        arrays += [draws.model, *draws.variables.values()]
    for values in arrays:
        total = zlib.crc32(np.ascontiguousarray(values).data, total)
    return total
