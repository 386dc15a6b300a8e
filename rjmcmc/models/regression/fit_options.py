"""Regressions as `rjmcmc fit regression` would take them again: as options if they can be, or as a study."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from rjmcmc.errors import InputError
from rjmcmc.formulas import parse
from rjmcmc.models.space import FitOptions

_OPTIONS = {"family", "sigma", "extra", "shape", "phi", "nu", "zi", "priors"}


def fit_options(models: Sequence[dict[str, Any]]) -> FitOptions:
    """`models` are specifications, as `describe` gives them."""
    shared = _settings(models[0])
    if shared.keys() <= _OPTIONS and all(
        _is_its_formula(model) and _settings(model) == shared for model in models
    ):
        return FitOptions({"formulas": [model["name"] for model in models]} | shared)
    return FitOptions({"models": "STUDY.toml"}, study="\n\n".join(map(_toml, models)))


def formula_options(right_sides: Mapping[str, str]) -> dict[str, str]:
    """Name parameters' formulas as the commands do that have only --sigma, --shape and --zi."""
    return {"shape" if name == "phi" else name: text for name, text in right_sides.items()}


def _settings(model: dict[str, Any]) -> dict[str, Any]:
    return {"family": model["family"], **model["parameter_formulas"], "priors": model["priors"]}


def _is_its_formula(model: dict[str, Any]) -> bool:
    try:
        return bool(model["name"] == model["formula"] or parse(model["name"]).text == model["formula"])
    except InputError:
        return False


def _toml(model: dict[str, Any]) -> str:
    def quoted(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)  # TOML's strings have the same escapes

    settings = {"formula": model["formula"], "family": model["family"]} | model["parameter_formulas"]
    lines = [f"{key} = {quoted(text)}" for key, text in settings.items()]
    lines += [f"priors.{quoted(name)} = {quoted(prior)}" for name, prior in model["priors"].items()]
    return "\n".join([f"[{quoted(model['name'])}]", *lines])
