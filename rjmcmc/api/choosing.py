"""Finding the model that a user names."""

import difflib

import numpy as np

from rjmcmc.errors import InputError
from rjmcmc.models.space import Space
from rjmcmc.records import Run


def require_draws(run: Run) -> None:
    if not run.has_draws:
        raise InputError("This run stopped during warm-up, so it has no draws. `rjmcmc resume` finishes it.")


def sampled_model(run: Run, space: Space, name: str | int) -> int:
    """Return the index of a model that has draws of its own, given its name or, if unique, its size."""
    require_draws(run)
    wanted = " ".join(str(name).split())
    for keys in (run.names, [known.casefold() for known in run.names], [str(size) for size in space.sizes]):
        matches = [j for j, key in enumerate(keys) if key in (wanted, wanted.casefold())]
        if len(matches) == 1:
            break
    else:
        near = difflib.get_close_matches(wanted, run.names, 1, cutoff=0)
        raise InputError(f"There is no model {name!r} in this run. Did you mean {near[0]!r}?")
    model = matches[0]
    if model not in run.within:
        reason = "the model prior excludes it" if run.log_prior[model] == -np.inf else "it was rarely visited"
        raise InputError(
            f"{run.names[model]!r} has no draws of its own, because {reason}. "
            "Fit again with a --model-prior that favours it."
        )
    return model
