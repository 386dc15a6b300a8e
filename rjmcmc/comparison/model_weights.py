"""Which models a prediction averages over, and by what weights."""

import numpy as np

from rjmcmc.comparison.model_average import ModelAverage, batched
from rjmcmc.comparison.scores import Comparison
from rjmcmc.criteria.probability import ModelProbabilities
from rjmcmc.errors import InputError
from rjmcmc.models.space import NO_PREDICTIVE, ModelSpace
from rjmcmc.records import Note, Run
from rjmcmc.words import listed

WEIGHTS = {
    "posterior": "probability",
    "stacking": "stacking_weight",
    "pseudo-bma": "pseudo_bma_weight",
    "akaike": "akaike_weight",
}
_NEGLIGIBLE_WEIGHT = 1e-12
_IGNORABLE_WEIGHT = 1e-3  # for models that cannot predict


def posterior_average(
    run: Run, space: ModelSpace, found: ModelProbabilities | None, model: int | None
) -> tuple[ModelAverage, list[Note]]:
    if model is not None or (found is None and len(run.within) == 1):
        index = next(iter(run.within)) if model is None else model
        if not space.predicts(index):
            raise InputError(f"{run.names[index]!r} cannot predict. {NO_PREDICTIVE}")
        return ModelAverage([run.within[index]], np.ones(1)), []
    if found is None or run.posterior is None:
        raise InputError("These models have no probabilities by which to average. Name one with --model.")
    if run.evidence is None:
        return ModelAverage([run.posterior], np.ones(1)), []
    models = np.flatnonzero(found.probability > _NEGLIGIBLE_WEIGHT).tolist()
    silent = [m for m in models if not space.predicts(m)]
    if found.probability[silent].sum() > _IGNORABLE_WEIGHT:
        names = listed([repr(run.names[m]) for m in silent])
        raise InputError(f"The average needs {names}. {NO_PREDICTIVE} Or name another with --model.")
    notes = [
        Note(run.names[m], "Left out of the average: improbable, and gives no predictions.", code="excluded")
        for m in silent
    ]
    models = [m for m in models if m not in silent]
    # Each model's own draws, since a rare model with a wild curve has few among the joint ones.
    weights = found.probability[models] / found.probability[models].sum()
    jumps = batched(found.estimates.influence.reshape(-1, len(run.names)).T[models])
    loadings = weights * np.vstack([jumps.loadings().T, found.estimates.loadings[:, models]])
    average = ModelAverage(
        [run.within[m] for m in models],
        weights,
        lambda means: np.linalg.norm(loadings @ (means - weights @ means), axis=0),
    )
    return average, notes


def weighted_average(run: Run, weights: str, scored: Comparison) -> tuple[ModelAverage, list[Note]]:
    key = WEIGHTS[weights]
    rows = {run.names.index(row["name"]): row for row in scored.rows}
    rows = {model: row for model, row in rows.items() if model in run.within}
    if not rows:
        raise InputError(f"No model has enough draws for {weights} weights. Resume with more --sweeps.")
    for row in rows.values():
        if row[key] is None:
            raise InputError(
                f"{row['name']!r} has no {weights} weight; `score --criteria weights` says why. Use others."
            )
    rows = {model: row for model, row in rows.items() if row[key] > _NEGLIGIBLE_WEIGHT}
    for model in rows:
        if not run.space.predicts(model):
            raise InputError(f"The average needs {run.names[model]!r}. {NO_PREDICTIVE}")
    shares, errors = (
        np.array([row.get(name) or 0.0 for row in rows.values()]) for name in (key, f"{key}_mcse")
    )
    doubtful = [row["name"] for row in rows.values() if not row["reliable"] and weights != "akaike"]
    average = ModelAverage(
        [run.within[model] for model in rows],
        shares / shares.sum(),
        lambda means: np.linalg.norm(errors[:, None] * (means - shares @ means), axis=0),
    )
    return average, [
        Note(name, "Its weight rests on an unreliable LOO estimate.", code="unreliable") for name in doubtful
    ]
