"""The command that makes a run again, rebuilt from what its archive holds."""

import shlex
from typing import Any, NamedTuple

import numpy as np

from rjmcmc.models.space import ModelSpace
from rjmcmc.records import Run
from rjmcmc.registry import KINDS, Option, Value

_Options = list[tuple[str, Any]]  # one whose value is None is left out
_WIDTH = 76


class Reproduction(NamedTuple):
    command: str
    study: str | None  # the text of STUDY.toml, if the command reads one
    needs_code: bool


def reproduction(run: Run, space: ModelSpace) -> Reproduction:
    command, own = KINDS[space.kind].command, space.fit_options()
    options = [pair for option in command.options for pair in _as_typed(option, own.values.get(option.name))]
    settings = run.settings
    for key, value in run.data.options.items():
        options.append((f"--{key.replace('_', '-')}", ",".join(value) if key == "missing" else value))
    options += [("--model-prior", model_prior(run, space))]
    options += [("--seed", settings.seed), ("--chains", settings.chains), ("--draws", settings.draws)]
    options += [("--precision", settings.precision), ("--sweeps", settings.sweeps)]
    options += [("--max-sweeps", None if settings.sweeps else settings.max_sweeps)]
    options += [("--max-calls", settings.max_calls), ("-o", "RUN.h5")]
    has_data = any(run.data.columns) or run.data.constants  # a column with no name stands for no response
    lines = [f"rjmcmc fit {command.name} DATA" if has_data else f"rjmcmc fit {command.name}"]
    for words in (shlex.join([flag, str(value)]) for flag, value in options if value is not None):
        if len(lines[-1]) + len(words) < _WIDTH:
            lines[-1] += f" {words}"
        else:
            lines.append(f"  {words}")
    return Reproduction(" \\\n".join(lines), own.study, own.needs_code)


def _as_typed(option: Option, value: Any) -> _Options:
    if option.takes is Value.PRIORS:
        value = [f"{name}={prior}" for name, prior in (value or {}).items()]
    values = value if isinstance(value, list | tuple) else [value]
    return [(option.flags.split()[0], each) for each in values]


def model_prior(run: Run, space: ModelSpace) -> str:
    """Return the model prior as `--model-prior` would take it."""
    # The prior as it was given, before tuning narrowed the space to its leading models.
    logs = run.state.get("log_prior", run.log_prior)
    return space.index.prior_name(logs) or ",".join(f"{weight:.12g}" for weight in np.exp(logs))
