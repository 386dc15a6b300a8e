"""The Fisher information that a row of a discrete response has about its linear predictor."""

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.families.counts import DiscreteFamily
from rjmcmc.models.families.family import Auxiliary
from rjmcmc.models.families.linked import converted
from rjmcmc.models.regression.predictors import LinearPredictors


def overall_level(structure: LinearPredictors) -> float:
    """Return the overall rate or probability on the link's scale, less the offset."""
    level = _usual(structure).overall_level(*_arguments(structure))
    if structure.family.link == _usual(structure).link:
        return level
    return float(converted(structure.family, level)[0] - structure.mean.design.offset(structure.data).mean())


def link_unit(structure: LinearPredictors) -> float:
    """Return what a change of 1 in log odds or a log rate is on the link's scale, at the overall level."""
    family = _usual(structure)
    return family.unit() * float(converted(structure.family, family.overall_level(*_arguments(structure)))[1])


def row_information(structure: LinearPredictors) -> FloatArray:
    """Return each row's information at the overall level, allowing for overdispersion if the model does."""
    family, arguments = _usual(structure), _arguments(structure)
    terms = structure.mean.design.matrix(structure.data)
    information = family.information(*arguments, terms, bool(structure.mean.effects))
    return information / converted(structure.family, family.overall_level(*arguments))[1] ** 2


def _usual(structure: LinearPredictors) -> DiscreteFamily:
    family = structure.family.with_usual_link
    assert isinstance(family, DiscreteFamily), "a continuous response has units of its own"
    return family


def _arguments(structure: LinearPredictors) -> tuple[FloatArray, FloatArray, Auxiliary]:
    """Under another link the offset is on another scale, and is left out."""
    y, _, known = structure.observations()
    is_usual = structure.family.link == _usual(structure).link
    return y, structure.mean.design.offset(structure.data) if is_usual else np.zeros(len(y)), known
