"""Add, delete and swap moves under a normal likelihood, with the coefficients summed out."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import inner_kernel
from rjmcmc.models.regression.identifiability import MOST_INFLATION
from rjmcmc.models.subsets.prior import MixtureOfG
from rjmcmc.numerics.random import accepts, draw_index
from rjmcmc.numerics.tableau import Tableau, inflation, reset, sweep_column, sweep_increment

REBUILD_VIF = 1e3  # a variance inflation factor above which a tableau is rebuilt, and not merely updated
_SWAP_RATE = 0.25
ROUNDING = 1e-15  # the least share of a sum of squares that a subtraction can leave


class Terms(NamedTuple):
    spans: IntArray  # (term, 2): its columns
    always: IntArray  # columns
    link_starts: IntArray
    links: IntArray  # (link, 2): a related term, and 1 if it is needed or 0 if it needs this one
    log_prior: FloatArray  # of one subset of each size
    most: int  # columns in a subset


class Gaussian(NamedTuple):
    """Likelihood times prior given sigma and each g, as exp(b'x - x'Ax / 2).

    A = weight * scaled + fixed + the mixture's precision over g, and b = weight * scaled_b + fixed_b.
    """

    scaled: FloatArray
    fixed: FloatArray
    scaled_b: FloatArray
    fixed_b: FloatArray
    constants: FloatArray  # of each column's log prior, if that is not in the mixture
    mixture: MixtureOfG
    gram: FloatArray  # X'X; empty unless columns are collinear and the mixture's precision would not show it
    # Where sigma has a flat prior and is conjugate, the flips sum it out too, and the weight is 1.
    collapsed_df: float  # of its chi-squared; 0 if it is not summed out
    squares: float  # of the response


class Subset(NamedTuple):
    order: IntArray  # the terms, with those included first; its last element is their number
    place: IntArray  # of each term in the order
    changed: IntArray  # room for the columns of two terms
    constants: FloatArray  # of each column's log prior, given sigma and each g
    precision: Tableau
    prior: Tableau  # of the mixture's precision, for its determinant
    gram: Tableau

    @classmethod
    def empty(cls, terms: Terms, gaussian: Gaussian) -> "Subset":
        count, most = len(terms.spans), 2 * int(np.diff(terms.spans).max())
        order, place, changed = (np.zeros(size, dtype=np.int64) for size in (count + 1, count, most))
        prior = gaussian.mixture.precision
        precision = Tableau.of(gaussian.fixed, most, gaussian.scaled, prior if len(prior) else None)
        constants = gaussian.constants.copy()
        return cls(
            order,
            place,
            changed,
            constants,
            precision,
            Tableau.of(prior, most),
            Tableau.of(gaussian.gram, most),
        )


@inner_kernel
def _mark(subset: Subset, term: int, included: bool) -> None:
    size, place = subset.order[-1], subset.place[term]
    border = size if included else size - 1
    other = subset.order[border]
    subset.order[place], subset.place[other] = other, place
    subset.order[border], subset.place[term] = term, border
    subset.order[-1] = size + 1 if included else size - 1


@inner_kernel
def _may(terms: Terms, subset: Subset, term: int, adding: bool, leaving: int) -> bool:
    """An interaction needs its main effects, of which the term that is `leaving` cannot be one."""
    for link in range(terms.link_starts[term], terms.link_starts[term + 1]):
        other = terms.links[link, 0]
        is_in = subset.place[other] < subset.order[-1] and other != leaving
        if terms.links[link, 1] == adding and is_in != adding:
            return False
    return True


@inner_kernel
def _sweep(subset: Subset, columns: IntArray) -> None:
    for column in columns:
        sweep_column(subset.precision, column)
        if len(subset.prior.b):
            sweep_column(subset.prior, column)
        if len(subset.gram.b):
            sweep_column(subset.gram, column)


@inner_kernel
def _with_columns(terms: Terms, term: int, changed: IntArray, count: int) -> int:
    """Add a term's columns to the first `count` of those changed, and return the new count."""
    for column in range(terms.spans[term, 0], terms.spans[term, 1]):
        changed[count], count = column, count + 1
    return count


@inner_kernel
def _rebuild(terms: Terms, gaussian: Gaussian, weight: float, subset: Subset) -> None:
    """Sweep the included terms in afresh, so that no rounding error builds up."""
    subset.precision.weight[0] = weight
    reset(subset.precision)
    reset(subset.prior)
    reset(subset.gram)
    for column in range(len(subset.precision.b)):
        subset.precision.b[column] = weight * gaussian.scaled_b[column] + gaussian.fixed_b[column]
    _sweep(subset, terms.always)
    for term in subset.order[: subset.order[-1]]:
        _sweep(subset, subset.changed[: _with_columns(terms, term, subset.changed, 0)])


@inner_kernel
def load(terms: Terms, gaussian: Gaussian, weight: float, beta: FloatArray, subset: Subset) -> None:
    """Start from the terms whose coefficients are not 0."""
    subset.order[-1] = 0
    for term in range(len(subset.place)):
        subset.order[term] = subset.place[term] = term
    for term in range(len(subset.place)):
        if beta[terms.spans[term, 0]] != 0:
            _mark(subset, term, True)
    _rebuild(terms, gaussian, weight, subset)


@inner_kernel
def _collinearity(subset: Subset) -> float:
    """Return the largest variance inflation factor of the included columns, if any can be large."""
    return max(inflation(subset.prior), inflation(subset.gram))


@inner_kernel
def _is_ill_conditioned(subset: Subset) -> bool:
    return max(inflation(subset.precision), _collinearity(subset)) > REBUILD_VIF


@inner_kernel
def _exchange(subset: Subset, out: int, into: int) -> None:
    if out >= 0:
        _mark(subset, out, False)
    if into >= 0:
        _mark(subset, into, True)


@inner_kernel
def residual_squares(gaussian: Gaussian, subset: Subset) -> float:
    """Return the sum of squares that the included columns leave, if sigma is summed out."""
    left = gaussian.squares
    for column in subset.precision.columns[: subset.precision.columns[-1]]:
        left -= gaussian.scaled_b[column] * subset.precision.b[column]
    return max(left, ROUNDING * gaussian.squares)


@inner_kernel
def _log_evidence_ratio(gaussian: Gaussian, residual: float, subset: Subset, changed: IntArray) -> float:
    """Return the log Bayes factor, under the surrogate, for flipping some columns."""
    squares, log_determinant = sweep_increment(subset.precision, changed)
    if gaussian.collapsed_df:
        squares = -gaussian.collapsed_df * math.log(
            max(residual - squares, ROUNDING * gaussian.squares) / residual
        )
    log_prior_constants = 0.0
    for column in changed:
        sign = -1.0 if subset.precision.swept[column] else 1.0
        log_prior_constants += sign * subset.constants[column]
    if len(subset.prior.b):
        log_prior_constants += 0.5 * sweep_increment(subset.prior, changed)[1]
    if len(subset.gram.b) and math.isnan(sweep_increment(subset.gram, changed)[1]):
        return -math.inf
    return 0.5 * (squares - log_determinant) + log_prior_constants


@inner_kernel
def add_delete_swap(
    rng: Generator, terms: Terms, gaussian: Gaussian, weight: float, subset: Subset, tries: int
) -> None:
    """Add, delete and swap moves (Brown, Vannucci and Fearn 1998) under the surrogate. Overwrites `subset`.

    Each term in turn is added or deleted, and now and then two are swapped. Each proposal is symmetric. The
    turn starts anywhere and runs either way, so that the tries as a whole are reversible.
    """
    count, residual = len(subset.place), residual_squares(gaussian, subset)
    term, step, is_ill_conditioned = (
        draw_index(rng, count),
        2 * draw_index(rng, 2) - 1,
        _is_ill_conditioned(subset),
    )
    for _ in range(tries):
        size = subset.order[-1]
        if rng.random() >= _SWAP_RATE:
            term += step if 0 <= term + step < count else step * (1 - count)
            out, into = (term, -1) if subset.place[term] < size else (-1, term)
        elif 0 < size < count:
            out = subset.order[draw_index(rng, size)]
            into = subset.order[size + draw_index(rng, count - size)]
        else:
            continue
        if (out >= 0 and not _may(terms, subset, out, False, -1)) or (
            into >= 0 and not _may(terms, subset, into, True, out)
        ):
            continue
        leaving = _with_columns(terms, out, subset.changed, 0) if out >= 0 else 0
        total = _with_columns(terms, into, subset.changed, leaving) if into >= 0 else leaving
        if subset.precision.columns[-1] + total - 2 * leaving > terms.most:
            continue
        log_prior_ratio = terms.log_prior[size + (into >= 0) - (out >= 0)] - terms.log_prior[size]
        changed = subset.changed[:total]
        if accepts(rng, _log_evidence_ratio(gaussian, residual, subset, changed) + log_prior_ratio):
            _sweep(subset, changed)
            _exchange(subset, out, into)
            was_ill_conditioned, is_ill_conditioned = is_ill_conditioned, _is_ill_conditioned(subset)
            if was_ill_conditioned or is_ill_conditioned:
                _rebuild(terms, gaussian, weight, subset)
                if into >= 0 and _collinearity(subset) > MOST_INFLATION:  # the prior excludes it
                    _exchange(subset, into, out)
                    _rebuild(terms, gaussian, weight, subset)
                is_ill_conditioned = _is_ill_conditioned(subset)
            residual = residual_squares(gaussian, subset)
