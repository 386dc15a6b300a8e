"""A candidate's draws as a table."""

from typing import Any

import numpy as np

from rjmcmc.api.open_run import RunOrPath, only_model, open_run, require_draws, sampled_model
from rjmcmc.errors import InputError
from rjmcmc.models.space import ModelSpace
from rjmcmc.records import AVERAGED, Run


def draws(run: RunOrPath, model: str | int | None = None) -> Any:
    """Return a pandas DataFrame with a row for each draw: its chain and number, then what `summary` lists.

    Parameters
    ----------
    run
        The result of `sample` or `load`, or the path of an archive.
    model
        The candidate's name, label or size; a lone candidate needs none. "averaged" gives the draws of all
        the models together: each draw's `model`, and the parameters that they share.
    """
    import pandas

    return pandas.DataFrame(draw_columns(*open_run(run), model))


def draw_columns(run: Run, space: ModelSpace, model: str | int | None) -> dict[str, np.ndarray]:
    require_draws(run)
    index = None
    if model is None:
        index = only_model(run)
    elif model != AVERAGED or len(run.names) == 1:
        index = sampled_model(run, space, run.names[0] if model == AVERAGED else model)
    found = run.all_draws().get(index)
    if found is None:
        raise InputError("These models have no probabilities by which to average. Name one with --model.")
    parameters = space.parameters(index, found)
    chain, draw = np.indices(found.model.shape) + 1
    places: dict[str, Any] = {"chain": chain, "draw": draw}
    if index is None:
        places["model"] = np.array(run.names, dtype=object)[found.model]
    places = {f".{name}" if name in parameters else name: values for name, values in places.items()}
    return {name: values.ravel() for name, values in (places | parameters).items()}
