"""The default prior of the terms in models of counts and log odds: a block mixture of g-priors.

As in Li and Clyde (2018), the scale comes from the Fisher information, and g is mixed so that large effects
are not shrunk. Each block of terms has its own g (Som, Hans and MacEachern 2016), or else one large effect
would widen the prior of the rest and hide any small one. A block is the terms that use the same columns of
the table. Its coefficients are multivariate Student-t.
"""

import math
from collections import defaultdict
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.formulas import Design
from rjmcmc.models.regression.predictors import LinearPredictors

NU = 4.0  # Cauchy tails would leave no posterior mean under separation (Ghosh, Li and Mitra 2018)
INTERCEPT_SD = 10.0
_FEWEST_ROWS = 30  # in a smaller table the prior has 1/30 of the information, and so shrinks no more
_MOST_ABOVE_BIC = 1.0  # in a log Bayes factor for a term with no effect


def has_block_prior(structure: LinearPredictors) -> bool:
    return structure.family.discrete and structure.specification.unit_information


def block_prior_text(names: str) -> str:
    return f"{names} ~ multivariate student_t({NU:g}, 0, 1) by block, on columns of unit information"


class TermBlocks(NamedTuple):
    """A block's coefficients b have the prior's scale where `columns[:, block] @ b` has a length of 1."""

    blocks: list[IntArray]
    columns: FloatArray  # (row, column), weighted
    transform: FloatArray | None  # from coefficients of those columns to the design's, if they differ


def term_blocks(
    design: Design, matrix: FloatArray, names: Container[str], information: FloatArray, centred: bool
) -> TermBlocks:
    """Lay out the terms with these names, given the design's columns in any units.

    An interaction is made orthogonal to its main effects, so that no origin or reference level matters.
    """
    if centred and information.any():
        matrix = matrix - information @ matrix / information.sum()
    weighted = matrix * np.sqrt(information / max(len(matrix), _FEWEST_ROWS))[:, None]
    places = {term.name: np.arange(term.columns.start, term.columns.stop) for term in design.terms}
    columns, transform, by_variables = weighted.copy(order="K"), None, defaultdict(list)
    for term, product in zip(design.terms, design.formula.terms, strict=True):
        if term.name not in names:
            continue
        by_variables[frozenset(name for node in product for name in node.columns())].append(places[term.name])
        if marginal := [places[name] for name in term.requires if name in names]:
            lower = np.concatenate(marginal)
            lengths = np.linalg.norm(weighted[:, lower], axis=0)
            lengths[lengths == 0] = 1.0
            slopes = (
                np.linalg.lstsq(weighted[:, lower] / lengths, weighted[:, term.columns])[0] / lengths[:, None]
            )
            transform = np.eye(matrix.shape[1]) if transform is None else transform
            transform[lower, term.columns] = -slopes
            columns[:, term.columns] -= weighted[:, lower] @ slopes
        columns[:, term.columns] /= _widening(len(term.labels))
    return TermBlocks([np.concatenate(terms) for terms in by_variables.values()], columns, transform)


def _widening(size: int) -> float:
    """Return the factor on a term's scale. In many dimensions a Student-t peaks far above a normal."""
    log_peak_ratio = math.lgamma((NU + size) / 2) - math.lgamma(NU / 2) - size / 2 * math.log(NU / 2)
    return math.exp(max(log_peak_ratio - _MOST_ABOVE_BIC, 0.0) / max(size, 1))
