"""The default priors of a regression. None depends on the units, origins or reference levels of the data."""

import math
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import ModelError
from rjmcmc.models.blocks import Block
from rjmcmc.models.families.family import FamilyParameter
from rjmcmc.models.families.links import to_link
from rjmcmc.models.parameters import Parameters
from rjmcmc.models.priors.distributions import Prior
from rjmcmc.models.regression import block_prior
from rjmcmc.models.regression.data_scale import DataScale
from rjmcmc.models.regression.information import row_information
from rjmcmc.models.regression.predictors import LinearPredictors, Predictor
from rjmcmc.numerics.orthogonal import orthonormal

MOST_NAMED = 8  # terms in a note
_ROUNDING = 1e-8


class SlopePrior(NamedTuple):
    """The coefficients at `places` are `base + mapping @ theta`, with theta ~ Normal(0, sd)."""

    places: list[int]
    base: FloatArray
    mapping: FloatArray
    sd: float
    intercept_sd: float  # that goes with it, at the terms' means
    student_blocks: list[IntArray]  # places whose theta is multivariate Student-t instead
    descriptions: list[str]
    notes: list[str]


def of_parameter(parameter: FamilyParameter, structure: LinearPredictors, scales: DataScale) -> Prior:
    """Return the default prior of a family parameter that has no formula."""
    if parameter.degenerates and scales.exact:  # the posterior would pile up without limit at a sigma of 0
        raise ModelError(
            f"{structure.specification.formula!r} fits every row exactly, which leaves no noise to model. "
            "Leave out the term that the response was computed from."
        )
    return parameter.default_prior(scales.response)


def typical(parameter: FamilyParameter, scales: DataScale) -> float:
    """Return a value in the middle of a family parameter's default prior, on its link scale."""
    if parameter.is_scale:
        return math.log(scales.noise / 2)
    alone = Parameters({parameter.name: parameter.default_prior(scales.response)})
    return float(to_link(parameter.link, alone.constrained(np.zeros((1, 1))))[0, 0])


def fixed_g(
    structure: LinearPredictors, predictor: Predictor, slopes: list[Block], centre: float, spread: float
) -> SlopePrior:
    """Zellner's (1986) g-prior with a fixed scale: independent normals on orthonormal columns."""
    places, mapping, constant, notes = _orthonormal(structure, predictor, slopes)
    about = "" if predictor.design.intercept else f", about a constant {centre:.6g}"
    text = f"{_names(slopes)} ~ normal(0, {spread:.6g}) on orthonormal columns{about}"
    return SlopePrior(places, centre * constant, mapping, spread, spread, [], [text] if slopes else [], notes)


def block_mixture(structure: LinearPredictors, slopes: list[Block], scales: DataScale) -> SlopePrior:
    """The mean's mixture of g-priors (see `block_prior`). Its places are its columns, as it comes first."""
    predictor, design = structure.mean, structure.mean.design
    centre, intercept_sd = scales.centre, block_prior.INTERCEPT_SD * scales.unit
    places, mapping, constant, notes = _orthonormal(structure, predictor, slopes)
    matrix, is_free = design.matrix(structure.data), np.zeros(predictor.place.stop, dtype=bool)
    is_free[places], student_blocks, descriptions = mapping.any(axis=0), [], []
    # In `0 + g` the terms span the constant, and one coefficient gives up its place to stand for it.
    spans_constant = bool(np.allclose(matrix[:, places] @ constant, 1.0))
    if spans_constant:
        shares = np.abs(constant) * np.linalg.norm(matrix[:, places], axis=0)
        level = np.flatnonzero(shares > _ROUNDING * shares.max())[-1]
        is_free[places[level]] = False

    names = {term.name for term, block in zip(design.terms, predictor.terms, strict=True) if block in slopes}
    information, centred = row_information(structure), design.intercept or spans_constant
    # Aliased columns are emptied, so that no interaction is projected onto them.
    laid_out = block_prior.term_blocks(design, np.where(is_free, matrix, 0.0), names, information, centred)
    whitening = np.zeros((len(is_free), len(is_free)))
    for block in laid_out.blocks:
        own = block[is_free[block]]
        whitening[np.ix_(own, own)] = orthonormal(laid_out.columns[:, own] * math.sqrt(len(matrix)))[1]
        if len(own := own[whitening[:, own].any(axis=0)]):
            student_blocks.append(own)
    mapping = (whitening if laid_out.transform is None else laid_out.transform @ whitening)[
        np.ix_(places, places)
    ]
    if spans_constant:
        mapping -= np.outer(constant, matrix[:, places].mean(axis=0) @ mapping)
        mapping[:, level] = intercept_sd * constant
        descriptions.append(f"the terms' mean ~ normal({centre:.6g}, {intercept_sd:.6g})")
    if slopes:
        about = "" if centred else f", about a constant {centre:.6g}"
        descriptions.append(block_prior.block_prior_text(_names(slopes)) + about)
    return SlopePrior(
        places, centre * constant, mapping, 1, intercept_sd, student_blocks, descriptions, notes
    )


def centred_columns(
    structure: LinearPredictors, predictor: Predictor, blocks: list[Block]
) -> tuple[list[int], FloatArray, FloatArray]:
    """Return the blocks' places, their columns (centred if there is an intercept), and raw lengths."""
    places = [j for block in blocks for j in range(block.place.start, block.place.stop)]
    matrix = predictor.design.matrix(structure.data)[:, np.array(places, dtype=int) - predictor.place.start]
    centred = matrix - matrix.mean(axis=0) if predictor.design.intercept else matrix
    return places, centred, np.linalg.norm(matrix, axis=0)


def _orthonormal(
    structure: LinearPredictors, predictor: Predictor, slopes: list[Block]
) -> tuple[list[int], FloatArray, FloatArray, list[str]]:
    """Return the slopes' places, and the map to them from coefficients of orthonormal columns.

    Then, where there is no intercept, the coefficients of the curve nearest to the constant 1. Last comes
    any note of aliased columns.
    """
    rows, has_intercept = len(structure.data), predictor.design.intercept
    places, matrix, sizes = centred_columns(structure, predictor, slopes)
    if len(places) + has_intercept > rows:
        raise ModelError(
            f"{structure.specification.name!r} has {len(places) + has_intercept} coefficients for "
            f"{rows} rows. Use --prior coefficients=ridge or lasso, or `fit subsets`."
        )
    basis, mapping = orthonormal(matrix, sizes)
    labels, notes = [label for block in slopes for label in block.labels], []
    if aliased := [label for label, column in zip(labels, mapping.T, strict=True) if not column.any()]:
        notes.append(
            f"Fixed at 0, being constant or made of earlier terms: {', '.join(aliased[:MOST_NAMED])}."
        )
    if has_intercept:
        return places, mapping, np.zeros(len(places)), notes
    return places, mapping, mapping[:, mapping.any(axis=0)] @ basis.mean(axis=0), notes


def _names(blocks: list[Block]) -> str:
    return ", ".join(block.name for block in blocks)
