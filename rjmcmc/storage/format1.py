"""Format 1 to format 2. Whatever format 1 left to the defaults of its day is written out here.

It imports nothing from the package, so that no later change alters what an old archive means.
"""

import re
from typing import Any

import numpy as np

Entry = dict[str, Any]

# Format 1 recorded these three facts only as text.
_SEPARATED = "The terms separate the outcomes perfectly"
_FLAT = "flat()"
_G_PRIOR = "included terms ~ Zellner's g-prior"

_QUOTED = r"""`[^`]*`|"[^"]*"|'[^']*'"""


def upgraded(old: Entry) -> Entry:
    """Return the manifest in format 2. Its arrays are already in place."""
    return old | {
        "format_version": 2,
        "candidates": _candidates(old["candidates"], len(old["data"]["rows"])),
        "data": _data(old["data"]),
        "posterior": old["posterior"] and _draws(old["posterior"]),
        "within": {model: _draws(draws) for model, draws in old["within"].items()},
        "notes": [_note(model, text) for model, text, _ in old["notes"]],
        "state": _state(old["state"], old["candidates"]["kind"]),
    }


def _note(model: str | None, text: str) -> Entry:
    return {"model": model, "text": text, "keys": [], "code": "undefined_likelihood"}  # the only kind stored


def _data(old: Entry) -> Entry:
    return old | {"kinds": {}, "options": {}}  # dates and TRUE/FALSE were stored as plain numbers


def _draws(old: Entry) -> Entry:
    return {"log_likelihood": None, "conflicts": []} | old


def _state(old: Entry, kind: str) -> Entry:
    # Only lists of models kept their tuning. The other samplers run their pilots again.
    models, groups = old.get("tuning"), old.get("teams")
    if groups and kind == "subsets":
        groups = {name: [_subsets_chain(chain) for chain in chains] for name, chains in groups.items()}
    return {
        "log_prior": old["log_prior"],
        "tuning": None if models is None else {"models": [_tuning(model) for model in models]},
        "due": old.get("due", []),
        "chain_groups": groups,
    }


def _subsets_chain(old: Entry) -> Entry:
    def kept(entry: Entry) -> Entry:
        return entry | {"positions": _listed(entry["positions"])}

    return old | {
        "position": _listed(old["position"][None])[0],
        "kept": kept(old["kept"]),
        "kept_by_model": {model: kept(entry) for model, entry in old["kept_by_model"].items()},
    }


def _listed(positions: np.ndarray) -> np.ndarray:
    """After four other numbers, count the coefficients that are not 0, and list each after its column."""
    others, beta = positions[:, :4], positions[:, 4:]
    (rows, columns), counts = np.nonzero(beta), np.count_nonzero(beta, axis=1)
    pairs = np.zeros((len(beta), counts.max(initial=0), 2))
    pairs[np.arange(pairs.shape[1]) < counts[:, None]] = np.column_stack([columns, beta[rows, columns]])
    return np.column_stack([others, counts, pairs.reshape(len(beta), 2 * pairs.shape[1])])


def _tuning(old: Entry) -> Entry:
    return _renamed(old, reference="proposal", complete="found_all_modes") | {
        "proposal": _renamed(old["reference"], bends="splines"),
        "elements": _renamed(old["elements"], simplex="run"),
        "steps": np.append(old["steps"], 0.0),  # it had no move for the noise behind group effects
    }


def _renamed(old: Entry, **names: str) -> Entry:
    return {names.get(key, key): value for key, value in old.items()}


def _candidates(old: Entry, rows: int) -> Entry:
    if old["kind"] in ("regression", "degrees"):
        return old | {"models": [_regression(model) for model in old["models"]]}
    if old["kind"] == "subsets":
        has_g_prior = any(line.startswith(_G_PRIOR) for line in old["stated"])
        g = (old["g"] or float(rows)) if has_g_prior else None
        return old | {"specification": _specification(old["specification"]), "g": g}
    if old["kind"] == "models":
        return old | {"models": [model | {"outline": _outline(model["outline"])} for model in old["models"]]}
    if old["kind"] == "components":
        kind = {"name": None} | {key: old[key] for key in ("columns", "order_by", "counts")}
        rest = {key: value for key, value in old.items() if key not in kind}
        return rest | {"outline": _outline(old["outline"]), "kinds": [kind]}
    return old


def _outline(old: Entry) -> Entry:
    return old | {"family_name": _family(old["family_name"])}


def _family(name: str | None) -> str | None:
    return "gamma-sd" if name == "gamma" else name


def _regression(old: Entry) -> Entry:
    return old | {
        "specification": _specification(old["specification"]),
        "separated": any(note.startswith(_SEPARATED) for note in old["notes"]),
        "improper": any(line.endswith(_FLAT) for line in old["priors"]),
    }


def _specification(old: Entry) -> Entry:
    response, right = re.fullmatch(rf"((?:{_QUOTED}|[^~`\"'])*~)(.*)", old["formula"], re.S).groups()  # type: ignore[union-attr]
    return {
        "name": old["name"],
        "formula": response + _independent(right),
        "family": _family(old["family"]),
        "parameter_formulas": {name: _independent(old[name]) for name in ("sigma", "extra") if old[name]},
        "priors": old["priors"],
        "collapsed": False,  # group effects were sampled like any other coefficients
        "unit_information": False,  # counts and log odds had normal priors of a fixed scale
        "logical_factors": False,  # a comparison was a number, 0 or 1
    }


def _independent(terms: str) -> str:
    """Write (x | g) as (x || g), since format 1 meant uncorrelated group effects by both."""
    return re.sub(rf"{_QUOTED}|( \| )", lambda match: " || " if match[1] else match[0], terms)
