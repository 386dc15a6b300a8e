"""The command that makes a run again, rebuilt from what its archive holds."""

import json
import shlex
from typing import Any, NamedTuple

import numpy as np

from rjmcmc.errors import InputError
from rjmcmc.formulas import parse
from rjmcmc.models.space import ModelSpace
from rjmcmc.records import Run

_Options = list[tuple[str, Any]]  # one whose value is None is left out
_SHARED = ("family", "sigma", "extra")
_WIDTH = 76


class Reproduction(NamedTuple):
    command: str
    study: str | None  # the text of STUDY.toml, if the command reads one
    needs_code: bool


def reproduction(run: Run, space: ModelSpace) -> Reproduction:
    kind, options, study = _candidates(run, space)
    settings = run.settings
    for key, value in run.data.options.items():
        options.append((f"--{key.replace('_', '-')}", ",".join(value) if key == "missing" else value))
    options += [("--model-prior", model_prior(run, space))]
    options += [("--seed", settings.seed), ("--chains", settings.chains), ("--draws", settings.draws)]
    options += [("--precision", settings.precision), ("--sweeps", settings.sweeps)]
    options += [("--max-sweeps", None if settings.sweeps else settings.max_sweeps), ("-o", "RUN.h5")]
    lines = [f"rjmcmc fit {kind} DATA"]
    for words in (shlex.join([flag, str(value)]) for flag, value in options if value is not None):
        if len(lines[-1]) + len(words) < _WIDTH:
            lines[-1] += f" {words}"
        else:
            lines.append(f"  {words}")
    return Reproduction(" \\\n".join(lines), study, kind == "custom")


def _candidates(run: Run, space: Any) -> tuple[str, _Options, str | None]:
    found = run.candidates
    kind, options = found["kind"], list[tuple[str, Any]]()
    if kind in ("polynomial", "degrees"):
        options = [("--x", found["x"]), ("--y", run.response), ("--max-degree", found["max_degree"])]
        if kind == "polynomial":
            is_binary = set(space.observed) <= {0, 1}  # which would be Bernoulli by default
            return kind, [*options, ("--family", "normal" if is_binary else None), ("--g", found["g"])], None
        structure = space.members[0].structure
        options += [("--family", structure.specification.family), ("--trials", structure.response.trials)]
        return "polynomial", options, None
    if kind == "mixture":
        options = [("--y", run.response), ("--max-components", found["max_components"])]
        return kind, [*options, ("--resolution", found["resolution"])], None
    if kind == "subsets":
        options = [("-f", found["specification"]["formula"]), *_settings(found["specification"])]
        return kind, [*options, *(("--always", term) for term in found["always"]), ("--g", found["g"])], None
    if kind != "regression":
        return "custom", [("--models", "MODELS.py")], None
    models = [model["specification"] for model in found["models"]]
    if all(_is_its_formula(model) and _settings(model) == _settings(models[0]) for model in models):
        return kind, [*(("-f", model["name"]) for model in models), *_settings(models[0])], None
    return kind, [("--models", "STUDY.toml")], "\n\n".join(map(_toml, models))


def _settings(model: dict[str, Any]) -> _Options:
    priors = [("--prior", f"{name}={prior}") for name, prior in model["priors"].items()]
    return [*((f"--{key}", model[key]) for key in _SHARED), *priors]


def _is_its_formula(model: dict[str, Any]) -> bool:
    try:
        return bool(model["name"] == model["formula"] or parse(model["name"]).text == model["formula"])
    except InputError:
        return False


def _toml(model: dict[str, Any]) -> str:
    def quoted(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)  # TOML's strings have the same escapes

    lines = [f"{key} = {quoted(model[key])}" for key in ("formula", *_SHARED) if model[key] is not None]
    lines += [f"priors.{quoted(name)} = {quoted(prior)}" for name, prior in model["priors"].items()]
    return "\n".join([f"[{quoted(model['name'])}]", *lines])


def model_prior(run: Run, space: ModelSpace) -> str:
    """Return the model prior as `--model-prior` would take it."""
    # For subsets the prior was given on the sizes, before the leading subsets became the models.
    logs = run.state.get("log_prior", run.log_prior)
    return space.index.prior_name(logs) or ",".join(f"{weight:.12g}" for weight in np.exp(logs))
