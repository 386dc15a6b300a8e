"""The current format of archives, key by key. The writer and the reader both hold a manifest against it.

Once a format is released, any change to these keys, or to what their values mean, needs a new version and
a migration such as `format1.py`. Meaning includes default priors, the notation of formulas, the integer
codes of priors, the order of moves, the layout of positions and the numbers of the random streams.
"""

from typing import Any, NamedTuple

import numpy as np

FORMAT_VERSION = 2
MANIFEST = "rjmcmc"  # the root attribute that holds everything but the arrays, as JSON
CHECKSUM = "rjmcmc_crc32"  # of the manifest, since HDF5 does not check an attribute so large

# In the manifest, an array is {DATASET: path}; {STACKED: [path, place]} for one along a dataset's last axis;
# or {PACKED: [start, shape, dtype]} for a piece of STATE.
DATASET, STACKED, PACKED = "$dataset", "$stacked", "$packed"
STATE = "sampler_state/values"


# A schema is a type, a dict with exactly these keys, a list of one schema for all items, or one of these:
class Nullable(NamedTuple):
    schema: Any


class ByName(NamedTuple):
    """A mapping from any text."""

    schema: Any


class Added(NamedTuple):
    """The value of a key that earlier archives of this format lack."""

    schema: Any


ARRAY, NUMBER = np.ndarray, int | float

_SPECIFICATION = {
    "name": str,
    "formula": str,
    "family": str,
    "parameter_formulas": ByName(str),
    "priors": ByName(str),
    "unit_information": bool,
    "collapsed": bool,
    "logical_factors": bool,
}
_REGRESSION = {
    "specification": _SPECIFICATION,
    "priors": [str],
    "notes": [str],
    "separated": bool,
    "improper": bool,
}
_USER_MODEL = {
    "name": str,
    "family_name": Nullable(str),
    "pointwise": bool,
    "entries": [str],
    "priors": ByName({"label": str, "size": Nullable(int), "arguments": [object]}),
    "has_log_prior": bool,
    "fingerprint": str,
    "python": str,
    "cost": Added(str),
    "most_calls": Added(Nullable(int)),
    "notes": [str],
}
CANDIDATES: dict[str, dict[str, Any]] = {
    "polynomial": {
        "x": str,
        "y": str,
        "max_degree": int,
        "g": Nullable(NUMBER),
        "family": Nullable(str),
        "trials": Nullable(str),
    },
    "mixture": {"y": str, "max_components": int, "resolution": Nullable(NUMBER), "bins": Added(NUMBER)},
    "poisson_mixture": {"y": str, "max_components": int},
    "multivariate_mixture": {"y": [str], "max_components": int, "resolution": Nullable(NUMBER)},
    "regression_mixture": {"formula": str, "max_components": int, "resolution": Nullable(NUMBER)},
    "regression": {"models": [_REGRESSION]},
    "degrees": {"models": [_REGRESSION], "x": str, "max_degree": int},
    "subsets": {
        "specification": _SPECIFICATION,
        "always": [str],
        "g": Nullable(NUMBER),
        "stated": [str],
        "remarks": [str],
        "leading": Nullable([[int]]),
    },
    "models": {"response": str, "models": [{"outline": _USER_MODEL, "rescaling": [NUMBER]}]},
    "components": {
        "response": str,
        "outline": _USER_MODEL,
        "kinds": [{"name": Nullable(str), "columns": [str], "order_by": Nullable(str), "counts": [int]}],
        "weights": Nullable([NUMBER]),
        "log_sums": [NUMBER],
    },
}

_T_MIXTURE = {"weights": ARRAY, "centres": ARRAY, "factors": ARRAY, "nu": NUMBER, "splines": Nullable(ARRAY)}
_MODEL_TUNING = {
    "proposal": _T_MIXTURE,
    "elements": ByName(ARRAY),
    "steps": ARRAY,
    "thinning": int,
    "log_evidence": NUMBER,
    "found_all_modes": bool,
    "standardisation": Added(Nullable(ByName(ARRAY))),
    "surrogate": Added(
        Nullable({"centre": ARRAY, "inverse": ARRAY, "cubic": ARRAY, "kept": ARRAY, "error": NUMBER})
    ),
}
_SURVEY = {"log_evidence": ARRAY, "evidence_covariance": ARRAY, "starts": ARRAY}
TUNING: dict[str, dict[str, Any]] = {
    "polynomial": {},
    "mixture": dict.fromkeys(_SURVEY, Added(ARRAY)),
    "poisson_mixture": _SURVEY,
    "multivariate_mixture": _SURVEY,
    "regression_mixture": _SURVEY,
    "regression": {"models": [_MODEL_TUNING]},
    "degrees": {"models": [_MODEL_TUNING]},
    "models": {"models": [_MODEL_TUNING]},
    "subsets": {
        "steps": ARRAY,
        "group_steps": ARRAY,
        "surrogate": Nullable({"weights": ARRAY, "scores": ARRAY}),
        "chances": ARRAY,
        "stored": ARRAY,
        "sets": [[int]],
        "set_rates": ARRAY,
        "needed": [int],
        "leading": [[int]],
    },
    "components": {
        "keys": [int],
        "changes": ARRAY,
        "columns": ARRAY,
        "step_chances": ARRAY,
        "shifts": ARRAY,
        "baselines": ARRAY,
        "log_evidence": ARRAY,
        "mode_jumps": int,
        "parts": [{"kind": int, "proposal": _T_MIXTURE}],
        "part_places": ARRAY,
        "wholes": [{"cell": int, "proposal": _T_MIXTURE, "mode": ARRAY, "axes": ARRAY}],
        "ladders": ARRAY,
        "normaliser_errors": ARRAY,
        "precise": bool,
        "log_normalisers": [NUMBER],
        "rescaled": bool,
        "failures": [str],
    },
}
_THINNED = {"capacity": int, "positions": ARRAY, "serials": ARRAY, "seen": int}
_CHAIN = {
    "generator": dict,  # as NumPy gives it
    "position": ARRAY,
    "sweeps": int,
    "visits": {"counts": ARRAY, "length": int, "seen": int},
    "log_weights": Nullable(_THINNED),
    "kept": Nullable(_THINNED),
    "kept_by_model": ByName(_THINNED),
}
_DRAWS = {
    "model": ARRAY,
    "variables": ByName(ARRAY),
    "log_likelihood": Nullable(ARRAY),
    "outputs": [ARRAY],
    "facts": ByName(Nullable(NUMBER)),
    "conflicts": [{"parameter": str, "prior": str, "value": NUMBER, "side": str, "chi_squared": NUMBER}],
}
_VISITS = {"counts": ARRAY, "log_prior": ARRAY}

RUN = {
    "format_version": int,
    "versions": ByName(str),
    "created": str,
    "candidates": dict,  # "kind", and that kind's keys
    "names": [str],
    "response": str,
    "settings": {
        "seed": int,
        "chains": int,
        "draws": int,
        "precision": NUMBER,
        "sweeps": Nullable(int),
        "max_sweeps": int,
        "max_calls": Added(Nullable(int)),
    },
    "data": {
        "columns": ByName(ARRAY),
        "rows": ARRAY,
        "dropped": int,
        "notes": [str],
        "levels": ByName([str]),
        "kinds": ByName(str),
        "options": dict,  # of read_table
        "constants": ByName(str | ARRAY),  # a single number is text, since JSON has no infinity
    },
    "posterior": Nullable(_DRAWS),
    "within": ByName(_DRAWS),
    "visits": _VISITS,
    "balanced": Nullable(_VISITS),
    "evidence": Nullable({"log": ARRAY, "mcse": ARRAY}),
    "ladder": Added(Nullable({"log": ARRAY, "mcse": ARRAY, "sampling_mcse": ARRAY, "prior_mcse": ARRAY})),
    "modes": Added([{"model": int, "share": NUMBER, "share_mcse": NUMBER, "parameters": ByName(NUMBER)}]),
    "tallies": Nullable(ARRAY),
    "finished": bool,
    "notes": [{"model": Nullable(str), "text": str, "keys": [str], "code": str}],
    "failures": [str],
    "state": {
        "log_prior": ARRAY,
        "tuning": Nullable(dict),  # that kind's keys; null until the pilots have run
        "due": [[str | int]],
        "wanted": Added([[str | int]]),
        "calls": Added(int),  # of users' likelihoods
        "chain_groups": Nullable(ByName([_CHAIN])),  # null until the chains have started
    },
}


# What `score` found, in an attribute that an archive may lack. Its JSON may hold NaN and Infinity.
CRITERIA_ATTRIBUTE, CRITERIA_CHECKSUM, CRITERIA_GROUP = "rjmcmc_criteria", "rjmcmc_criteria_crc32", "criteria"
_BY_ROW = {
    "elpd": ARRAY,
    "pareto_k": ARRAY,
    "variance": ARRAY,
    "mcse": ARRAY,
    "high_k": [int],
    "k_threshold": NUMBER,
}
CRITERIA = {
    "fingerprint": int,
    "refits": int,
    "had_code": bool,
    "has_rows": Added(bool),
    "fits": ByName(
        {
            "row": ByName(Nullable(NUMBER | str)),
            "notes": [{"code": str, "text": str, "keys": [str]}],
            "by_row": Nullable(_BY_ROW),
        }
    ),
}


def check_criteria(criteria: Any) -> None:
    _check(criteria, Nullable(CRITERIA), "criteria")


def check(manifest: dict[str, Any]) -> None:
    """Raise ValueError unless a manifest has the current format. Its arrays may be references."""
    _check(manifest, RUN, "manifest")
    kind = manifest["candidates"].get("kind")
    if kind in CANDIDATES:
        _check(manifest["candidates"], {"kind": str} | CANDIDATES[kind], "candidates")
    if kind in TUNING:
        _check(manifest["state"]["tuning"], Nullable(TUNING[kind]), "tuning")


def _check(value: Any, schema: Any, path: str) -> None:
    if isinstance(schema, Added):
        _check(value, schema.schema, path)
    elif isinstance(schema, Nullable):
        if value is not None:
            _check(value, schema.schema, path)
    elif isinstance(schema, ByName) and isinstance(value, dict):
        for key, item in value.items():
            _check(item, schema.schema, f"{path}.{key}")
    elif isinstance(schema, dict) and isinstance(value, dict):
        if odd := {key for key in value.keys() ^ schema.keys() if not isinstance(schema.get(key), Added)}:
            raise ValueError(f"{path} differs from the schema in {sorted(odd)}")
        for key, item in value.items():
            _check(item, schema[key], f"{path}.{key}")
    elif isinstance(schema, list) and isinstance(value, list | tuple):
        for item in value:
            _check(item, schema[0], path)
    elif isinstance(schema, ByName | dict | list) or not _has_type(value, schema):
        raise ValueError(f"{path} cannot be a {type(value).__name__}")


def _has_type(value: Any, kind: Any) -> bool:
    is_reference = isinstance(value, dict) and value.keys() in ({DATASET}, {STACKED}, {PACKED})
    return isinstance(value, kind) or (is_reference and issubclass(ARRAY, kind))
