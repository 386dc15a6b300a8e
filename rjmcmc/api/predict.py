"""Predictions, averaged over the models or from one of them."""

from typing import Any

import numpy as np

from rjmcmc.api.averaging import chosen_average
from rjmcmc.api.open_run import RunOrPath, open_run
from rjmcmc.checks import positive_number
from rjmcmc.comparison.partition import cluster_columns, unknown_clusters
from rjmcmc.comparison.predictions import (
    as_columns,
    density_estimates,
    estimates,
    mean_estimates,
    new_data_notes,
    observation_estimates,
    reasons_for_blanks,
    rows_to_predict,
)
from rjmcmc.comparison.reduced_spaces import population_space, without_absent_errors
from rjmcmc.errors import InputError
from rjmcmc.inference.executors import workers
from rjmcmc.models.abilities import as_mixture, from_formulas
from rjmcmc.models.space import NotApplicable
from rjmcmc.records import Note
from rjmcmc.results.prediction import Prediction
from rjmcmc.rows import as_rows
from rjmcmc.tables import read_table

_OF_AN_OBSERVATION = ("sd", "lower", "upper")  # the columns that need its standard error


def predict(
    run: RunOrPath,
    data: Any = None,
    *,
    model: str | int | None = None,
    weights: str = "posterior",
    level: float = 0.9,
    population: bool = False,
    models: Any = None,
    jobs: int | None = None,
) -> Prediction:
    """Predict new observations, or for a mixture give the density at new values, and their clusters.

    Parameters
    ----------
    run
        The result of `sample` or `load`, or the path of an archive.
    data
        A table with the columns that the models use. By default, the fitted rows or, for a mixture, a grid.
    model, weights
        One model to predict from, or how to weigh all: "posterior", "stacking", "pseudo-bma" or "akaike".
    level
        The probability between `lower` and `upper`, and between `mean_lower` and `mean_upper`.
    population
        Put every group effect at 0, as lme4's ``re.form = NA`` does. `data` then needs no groups.
    models
        For users' own models and new data: the candidates that were fitted, or the file that defines them.
    jobs
        Threads to use; by default, one for each core.
    """
    level = positive_number("level", level, below=1)
    run, space = open_run(run, models)
    if not run.response:
        raise InputError("These models have no response, so there is nothing to predict.")
    average, run_remarks, source, _ = chosen_average(run, space, model, weights, jobs)
    if data is not None and from_formulas(space):
        data = read_table(data)
    space = population_space(space) if population else space
    space, lacking = without_absent_errors(space, data)
    numbers, shown, new = rows_to_predict(space, data)
    places = np.isin(numbers, new.rows)
    of_rows = mean_estimates if lacking else observation_estimates
    estimate = density_estimates if space.gives_densities else of_rows
    try:
        with workers(jobs) as pool:
            average = average.at(space, new)
            found = estimates(estimate, space, average, new, level, pool.threads)
    except NotApplicable as reason:
        raise InputError(str(reason)) from None

    columns = as_columns(found, places)
    reasons = list(reasons_for_blanks(columns, numbers, places, level))
    if lacking:
        columns |= {
            key + end: np.full(len(places), np.nan) for key in _OF_AN_OBSERVATION for end in ("", "_mcse")
        }
        reasons.append(
            f"The new rows have no {lacking!r}, so only the mean is predicted. Add it for an interval."
        )
    if mixture := as_mixture(space):
        columns |= cluster_columns(mixture, average, new, places)
        reasons += unknown_clusters(mixture, new)
    shown = {f"{name} (data)" if name in columns else name: values for name, values in shown.items()}
    rows = as_rows(shown | columns)
    notes = [*run_remarks, *new_data_notes(space, new)]
    notes += [Note(None, text, code="prediction") for text in reasons]
    source += ", with every group effect at 0" if population else ""
    held = "the density" if space.gives_densities else "a new observation"
    legend = f"{source}; lower and upper hold {held} with probability {level:g}"
    legend += "." if space.gives_densities else ", and mean_lower and mean_upper hold the mean."
    return Prediction(rows, notes, tuple(shown), legend)
