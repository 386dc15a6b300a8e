"""The choice of models that `predict` and `effects` share."""

from dataclasses import replace
from typing import NamedTuple

from rjmcmc.api.open_run import require_draws, sampled_model
from rjmcmc.api.score import score
from rjmcmc.comparison.model_average import ModelAverage
from rjmcmc.comparison.model_weights import WEIGHTS, posterior_average, weighted_average
from rjmcmc.comparison.run_notes import run_notes, run_warning
from rjmcmc.errors import InputError
from rjmcmc.inference.stopping import diagnose
from rjmcmc.models.space import ModelSpace
from rjmcmc.records import Note, Run


class Chosen(NamedTuple):
    average: ModelAverage
    notes: list[Note]
    source: str  # for a legend
    warning: str  # for a figure


def chosen_average(
    run: Run, space: ModelSpace, model: str | int | None, weights: str, jobs: int | None
) -> Chosen:
    require_draws(run)
    if weights not in WEIGHTS or (model is not None and weights != "posterior"):
        raise InputError(f"Give either one model, or weights from {', '.join(WEIGHTS)}; not {weights!r}.")
    diagnosis = diagnose(run, space)
    index = None if model is None else sampled_model(run, space, model)
    if weights == "posterior":
        average, notes = posterior_average(run, space, diagnosis.probabilities, index)
    else:
        run = replace(run, space=space)
        average, notes = weighted_average(run, weights, score(run, jobs=jobs))
    # Fresh records, since a space may keep what it has worked out from draws for as long as they live.
    average = replace(average, draws=[replace(draws) for draws in average.draws])
    source = f"Averaged over the models by {weights} weights"
    if index is not None or len(run.names) == 1:
        source = f"From {run.names[index or 0]}"
    return Chosen(average, [*run_notes(run, space, diagnosis), *notes], source, run_warning(run, diagnosis))
