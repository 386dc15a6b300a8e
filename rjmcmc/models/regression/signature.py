"""What a regression is, apart from how its formula was written."""

from contextlib import suppress

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import ModelError
from rjmcmc.models.abilities import Signature
from rjmcmc.models.mixed.basis import prior_basis
from rjmcmc.models.priors.parse import lkj_shape
from rjmcmc.models.regression.conflict_check import user_priors
from rjmcmc.models.regression.predictors import LinearPredictors, Predictor
from rjmcmc.numerics.orthogonal import orthonormal

_SEED = 0x5167_A7E5  # not one with which a user might have simulated the columns themselves


def signature(structure: LinearPredictors) -> Signature:
    """Reduce the response, columns and groups to their products with two random vectors.

    The default priors ignore the choice of basis, so under them only the span of the columns counts.
    A prior of the user's belongs to its own columns.
    """
    data, given = structure.data, user_priors(structure)
    probes = np.random.default_rng(_SEED).standard_normal((2, len(data)))
    response = structure.family.prepare(data.columns[structure.response.column])[0]
    numbers = [probes[0] @ response, *(probes[0] @ values for values in structure.auxiliary(data).values())]
    words = [structure.family.name, given.get("shrinkage", "")]
    words += [text for text in structure.specification.priors.values() if lkj_shape(text)]
    for name in (parameter.name for parameter in structure.family.parameters):
        predictor = structure.predictors.get(name)
        parts = _parts(predictor, structure, given, probes) if predictor else [(given.get(name, ""), 0.0)]
        words += [f"{name}: {prior}" for prior, _ in sorted(parts)]
        numbers += [number for _, number in sorted(parts)]
    return Signature(tuple(words), np.array(numbers))


def _parts(
    predictor: Predictor, structure: LinearPredictors, given: dict[str, str], probes: FloatArray
) -> list[tuple[str, float]]:
    design, (left, right) = predictor.design, probes
    matrix, start = design.matrix(structure.data), predictor.place.start
    parts = [("offset", float(left @ design.offset(structure.data)))]
    by_default: list[int] = []
    for block in predictor.terms:
        columns = range(block.place.start - start, block.place.stop - start)
        if block.name in given:
            parts += [(given[block.name], float(left @ matrix[:, j])) for j in columns]
        else:
            by_default += columns
    basis = orthonormal(matrix[:, by_default])[0]
    parts.append(("span", float((left @ basis) @ (right @ basis) / len(basis))))
    by_row = design.group_values(structure.data)
    for sd, (level, value) in zip(predictor.sds, by_row, strict=True):
        parts.append((f"groups {given.get(sd.name, '')}", _covariance(level, value, left, right)))
    by_term = [number for _, number in parts[len(parts) - len(design.groups) :]]
    for terms, blocks in zip(design.covariances, predictor.correlations, strict=True):
        if blocks:
            parts.append(("correlated", sum(by_term[term] for term in terms)))
            values = np.column_stack([by_row[term][1] for term in terms])
            with suppress(ModelError):  # dependent columns, which only a prior of the user's allows
                own = prior_basis(design.groups[terms.start : terms.stop], values)[0].T
                parts += [("basis", _covariance(by_row[terms[0]][0], each, left, right)) for each in own]
    return parts


def _covariance(level: IntArray, value: FloatArray, left: FloatArray, right: FloatArray) -> float:
    """Return left' Z Z' right, which does not depend on the names or order of the levels."""
    return float(np.bincount(level, value * left) @ np.bincount(level, value * right))
