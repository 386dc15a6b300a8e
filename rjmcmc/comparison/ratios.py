"""Which parameters are logs of ratios, such as odds ratios and rate ratios."""

from collections.abc import Mapping

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.abilities import from_formulas
from rjmcmc.models.families.links import LOG, LOGIT
from rjmcmc.models.space import ModelSpace

NO_RATIOS = (
    "--exp is for the coefficients of a formula with a log or logit link, and there are none here. Leave it "
    "out, or work with the draws from `rjmcmc export`."
)


def log_ratios(space: ModelSpace, model: int | None, parameters: Mapping[str, FloatArray]) -> set[str]:
    """Return the labels of the coefficients and group effects of every formula that is on a log scale."""
    formulas = from_formulas(space)
    if formulas is None or not parameters:
        return set()
    structures = formulas.linear_predictors()
    structure = structures[0] if model is None or len(structures) == 1 else structures[model]
    family = structure.family
    on_log_scale = {each.name for each in family.parameters if each.link in (LOG, LOGIT)}
    if "lognormal" in family.name or family.link == LOGIT:  # the second for the ordinal family
        on_log_scale.add(family.location.name)
    found = {
        label
        for name, predictor in structure.predictors.items()
        for block in (*predictor.terms, *predictor.effects)
        for label in block.labels
        if name in on_log_scale
    }
    if family.location.name in on_log_scale:  # a polynomial shows powers in place of its own coefficients
        found |= set(parameters) - {label for block in structure.blocks.values() for label in block.labels}
    return found & set(parameters)


@np.errstate(over="ignore")
def as_ratios(parameters: Mapping[str, FloatArray], logs: set[str]) -> dict[str, FloatArray]:
    return {
        label: np.exp(values, dtype=float) if label in logs else values
        for label, values in parameters.items()
    }
