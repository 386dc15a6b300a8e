"""The response's mean against one column."""

from typing import Any

import numpy as np

from rjmcmc.api.averaging import Chosen, chosen_average
from rjmcmc.api.open_run import RunOrPath, open_run
from rjmcmc.checks import positive_number, whole_number
from rjmcmc.comparison.effect_grid import column_named, given_values, grid_of, typical_values
from rjmcmc.comparison.effects import (
    MOST_CELLS,
    EffectGrid,
    cell_draws,
    contrast_rows,
    effect_notes,
    key_of,
    mean_rows,
)
from rjmcmc.comparison.reduced_spaces import population_space
from rjmcmc.errors import InputError
from rjmcmc.inference.executors import workers
from rjmcmc.models.abilities import group_effect_labels
from rjmcmc.models.space import NotApplicable
from rjmcmc.results.effects import Effects

NO_MEAN = (
    "These models give the density of the response, not its mean, so there are no effects. Use `predict`."
)


def effects(
    run: RunOrPath,
    of: str,
    *,
    by: str | None = None,
    contrasts: bool = False,
    at: Any = None,
    points: int = 20,
    model: str | int | None = None,
    weights: str = "posterior",
    level: float = 0.9,
    population: bool = False,
    models: Any = None,
    jobs: int | None = None,
) -> Effects:
    """Give the response's mean at each value of a column, averaged over the fitted rows and the models.

    Parameters
    ----------
    run
        The result of `sample` or `load`, or the path of an archive.
    of, by
        The column, which is set to each value in every row; and a second one, which is set to each of its
        levels or to its quartiles.
    contrasts
        Give the differences between the means in pairs: of levels, or of the quartiles of numbers.
    at, points
        The values of `of`. By default they are its levels, or about `points` round numbers over its range.
    model, weights
        One model, or how to weigh all: "posterior", "stacking", "pseudo-bma" or "akaike".
    level
        The probability between `lower` and `upper`.
    population
        Put every group effect at 0, as emmeans does, in place of averaging over the fitted groups.
    models
        For users' own models: the candidates that were fitted, or the file that defines them.
    jobs
        Threads to use; by default, one for each core.
    """
    level, points = positive_number("level", level, below=1), whole_number("points", points, 2, MOST_CELLS)
    run, space = open_run(run, models)
    if space.gives_densities:
        raise InputError(NO_MEAN)
    chosen = chosen_average(run, space, model, weights, jobs)
    space = population_space(space) if population else space
    of, by = column_named(space, of), None if by is None else column_named(space, by)
    if of == by:
        raise InputError(f"--of and --by are both {of!r}. Name another column, or leave out --by.")
    if at is not None:
        values = given_values(space, of, at)
    else:
        values = typical_values(space, of) if contrasts else grid_of(space, of, points)
    grid = EffectGrid(space, of, values, by, np.zeros(1) if by is None else typical_values(space, by))
    return effects_on(grid, chosen, level, contrasts, population, jobs)


def effects_on(
    grid: EffectGrid,
    chosen: Chosen,
    level: float,
    contrasts: bool = False,
    population: bool = False,
    jobs: int | None = None,
) -> Effects:
    space, of = grid.space, grid.of
    average, notes, source, warning = chosen
    try:
        with workers(jobs) as pool:
            found = cell_draws(grid, average, pool.threads)
    except NotApplicable as reason:
        raise InputError(str(reason)) from None

    means = mean_rows(grid, average, found, level)
    rows = contrast_rows(grid, average, found, level) if contrasts else means
    response = f"{space.response} / {space.trials}" if space.trials else space.response
    quantity = f"probability of each {response}" if grid.outcomes else f"mean {response}"
    inputs = tuple(map(key_of, (*grid.keys, of)))
    what = f"Differences in the {quantity} between values of" if contrasts else f"The {quantity} at each"
    legend = f"{what} {of}, averaged over the fitted rows"
    if population:
        legend += " with every group effect at 0"
    elif group_effect_labels(space):
        legend += (
            " with their own groups' effects, so for these groups alone (--population is for a typical one)"
        )
    legend += f". {source}; lower and upper hold it with probability {level:g}."
    notes = [*notes, *effect_notes(grid, means)]
    return Effects(rows, notes, inputs, legend, grid, quantity, level, warning, means)
