"""Predictions, averaged over the models or from one of them."""

from dataclasses import replace
from typing import Any

import numpy as np

from rjmcmc.api.open_run import RunOrPath, open_run, require_draws, sampled_model
from rjmcmc.api.score import score
from rjmcmc.checks import positive_number
from rjmcmc.comparison.model_weights import WEIGHTS, posterior_average, weighted_average
from rjmcmc.comparison.predictions import (
    density_estimates,
    joined_columns,
    new_data_notes,
    observation_estimates,
    reasons_for_blanks,
    rows_to_predict,
)
from rjmcmc.comparison.run_notes import run_notes
from rjmcmc.errors import InputError
from rjmcmc.inference.executors import workers
from rjmcmc.inference.stopping import diagnose
from rjmcmc.models.space import NotApplicable, blocks
from rjmcmc.records import Note
from rjmcmc.results.prediction import Prediction
from rjmcmc.rows import plain


def predict(
    run: RunOrPath,
    data: Any = None,
    *,
    model: str | int | None = None,
    weights: str = "posterior",
    level: float = 0.9,
    models: Any = None,
    jobs: int | None = None,
) -> Prediction:
    """Predict new observations, or for a mixture give the density at new values.

    Parameters
    ----------
    run
        The result of `sample` or `load`, or the path of an archive.
    data
        A table with the columns that the models use. By default, the fitted rows or, for a mixture, a grid.
    model, weights
        One model to predict from, or how to weigh all: "posterior", "stacking", "pseudo-bma" or "akaike".
    level
        The probability between `lower` and `upper`.
    models
        For users' own models and new data: the candidates that were fitted, or the file that defines them.
    jobs
        Threads to use; by default, one for each core.
    """
    level = positive_number("level", level, below=1)
    run, space = open_run(run, models)
    require_draws(run)
    if weights not in WEIGHTS or (model is not None and weights != "posterior"):
        raise InputError(f"Give either one model, or weights from {', '.join(WEIGHTS)}; not {weights!r}.")
    diagnosis = diagnose(run, space)
    chosen = None if model is None else sampled_model(run, space, model)
    if weights == "posterior":
        average, average_notes = posterior_average(run, space, diagnosis.probabilities, chosen)
    else:
        run = replace(run, space=space)
        average, average_notes = weighted_average(run, weights, score(run, jobs=jobs))
    numbers, shown, new = rows_to_predict(space, data)
    places = np.isin(numbers, new.rows)
    estimate = density_estimates if space.gives_densities else observation_estimates
    pieces = blocks(new, max(draws.model.size for draws in average.draws))
    try:
        with workers(jobs) as pool:
            average = average.at(space, new)
            parts = list(pool.threads.map(lambda rows: estimate(space, average, rows, level), pieces))
    except NotApplicable as reason:
        raise InputError(str(reason)) from None

    columns = joined_columns(parts, places)
    shown = {f"{name} (data)" if name in columns else name: values for name, values in shown.items()}
    rows = [
        dict(zip([*shown, *columns], row, strict=True))
        for row in zip(*shown.values(), *columns.values(), strict=True)
    ]
    notes = [*run_notes(run, space, diagnosis), *average_notes, *new_data_notes(space, new)]
    notes += [
        Note(None, text, code="prediction") for text in reasons_for_blanks(columns, numbers, places, level)
    ]
    source = (
        f"Averaged over the models by {weights} weights" if chosen is None else f"From {run.names[chosen]}"
    )
    subject = "the density" if space.gives_densities else "a new observation"
    legend = f"{source}; lower and upper hold {subject} with probability {level:g}."
    return Prediction(plain(rows), notes, tuple(shown), legend)
