"""From whatever users pass as candidates, or a file that defines them, to one `Candidates`."""

import runpy
import sys
from os import PathLike
from pathlib import Path
from typing import Any

from rjmcmc.checks import flattened
from rjmcmc.errors import InputError
from rjmcmc.models.space import Candidates


def as_candidates(given: Any) -> Candidates:
    if hasattr(given, "bind") and not isinstance(given, type):
        return given
    from rjmcmc.models.components import space as components
    from rjmcmc.models.components.definition import Components
    from rjmcmc.models.custom import definition
    from rjmcmc.models.custom import space as custom

    listed = flattened([given])
    if all(isinstance(model, definition.Model) for model in listed):
        return custom.Models(listed)
    from rjmcmc.models.regression.space import Regression

    if all(isinstance(each, Regression) for each in listed):
        return Regression.joined(listed)
    if len(listed) == 1 and isinstance(listed[0], Components):
        return components.ComponentCandidates(listed[0])
    found = " and ".join(dict.fromkeys(type(item).__name__ for item in listed))
    raise InputError(
        f"The candidates must be a list of Model, or one such as Polynomial or Components; not {found}. "
        "The data come second."
    )


def candidates_in(models: str | PathLike[str]) -> Any:
    """Run a Python file that the user named, and return its `candidates`."""
    if not Path(models).is_file():
        raise InputError(f"There is no file {models}. Name the Python file that defines `candidates`.")
    # As for a script, so that it can import its neighbours.
    sys.path.insert(0, str(Path(models).resolve().parent))
    defined = runpy.run_path(str(models))
    if "candidates" not in defined:
        raise InputError(
            f"{models} does not define `candidates`. End it with `candidates = [Model(...), ...]`."
        )
    return defined["candidates"]
