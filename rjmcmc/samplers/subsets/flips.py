"""Add, drop and swap moves under a normal likelihood, with the coefficients summed out."""

import math
from typing import NamedTuple

from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.numerics.cholesky import Factor, append, duplicate, remove
from rjmcmc.numerics.compiler import inline_kernel, kernel
from rjmcmc.numerics.random import accepts, draw_index

_COLLINEAR = 1e-9  # share of a column's variance that the others must leave
_SWAP_RATE = 0.25


class Terms(NamedTuple):
    spans: IntArray  # (term, 2): its columns
    always: IntArray  # columns
    link_starts: IntArray
    links: IntArray  # (link, 2): a related term, and 1 if it is needed or 0 if it needs this one
    log_prior: FloatArray  # of one subset of each size
    most: int  # columns in a subset


class Gaussian(NamedTuple):
    """Likelihood times prior, as exp(b'x - x'Ax / 2): A = weight * scaled + fixed, and b likewise."""

    scaled: FloatArray
    fixed: FloatArray
    scaled_b: FloatArray
    fixed_b: FloatArray
    constants: FloatArray  # of each column's log prior
    gram: FloatArray  # X'X; empty if neither the prior nor collinearity needs it
    gram_power: float  # of its determinant in the prior: 1/2 for a g-prior
    weight_power: float  # of the weight in each column's prior: 1/2 if that is conjugate


class Subset(NamedTuple):
    order: IntArray  # the terms, with those included first; its last element is their number
    place: IntArray  # of each term in the order
    precision: Factor
    gram: Factor
    spare_precision: Factor
    spare_gram: Factor


@inline_kernel
def _add_column(gaussian: Gaussian, weight: float, column: int, precision: Factor, gram: Factor) -> float:
    b = weight * gaussian.scaled_b[column] + gaussian.fixed_b[column]
    pivot = append(precision, column, gaussian.scaled, weight, gaussian.fixed, b)
    gain = 0.5 * (precision.lower[-1, precision.columns[-1] - 1] ** 2 - math.log(pivot))
    if len(gaussian.gram):
        pivot = append(gram, column, gaussian.gram, 0.0, gaussian.gram, 0.0)
        is_new = pivot > _COLLINEAR * gaussian.gram[0, 0]
        gain += gaussian.gram_power * math.log(pivot) if is_new else math.nan
    return gain + gaussian.constants[column]


@inline_kernel
def _drop_column(gaussian: Gaussian, column: int, precision: Factor, gram: Factor) -> float:
    pivot, square = remove(precision, column)
    loss = 0.5 * (square - math.log(pivot)) + gaussian.constants[column]
    if len(gaussian.gram):
        loss += gaussian.gram_power * math.log(remove(gram, column)[0])
    return -loss


@inline_kernel
def _mark(subset: Subset, term: int, included: bool) -> None:
    size, place = subset.order[-1], subset.place[term]
    border = size if included else size - 1
    other = subset.order[border]
    subset.order[place], subset.place[other] = other, place
    subset.order[border], subset.place[term] = term, border
    subset.order[-1] = size + 1 if included else size - 1


@inline_kernel
def _may(terms: Terms, subset: Subset, term: int, adding: bool) -> bool:
    """An interaction needs its main effects."""
    for link in range(terms.link_starts[term], terms.link_starts[term + 1]):
        is_in = subset.place[terms.links[link, 0]] < subset.order[-1]
        if terms.links[link, 1] == adding and is_in != adding:
            return False
    return True


@kernel
def load(terms: Terms, gaussian: Gaussian, weight: float, beta: FloatArray, subset: Subset) -> None:
    """Factorise for the terms whose coefficients are not 0."""
    subset.order[-1] = subset.precision.columns[-1] = subset.gram.columns[-1] = 0
    for term in range(len(subset.place)):
        subset.order[term] = subset.place[term] = term
    for column in terms.always:
        _add_column(gaussian, weight, column, subset.precision, subset.gram)
    for term in range(len(subset.place)):
        if beta[terms.spans[term, 0]] != 0:
            _mark(subset, term, True)
            for column in range(terms.spans[term, 0], terms.spans[term, 1]):
                _add_column(gaussian, weight, column, subset.precision, subset.gram)


@kernel
def flip(rng: Generator, terms: Terms, gaussian: Gaussian, weight: float, subset: Subset, tries: int) -> None:
    """Try to add or drop a term chosen at random, or to swap two. Each proposal is symmetric."""
    count, per_column = len(subset.place), gaussian.weight_power * math.log(weight)
    for _ in range(tries):
        size, columns = subset.order[-1], subset.precision.columns[-1]
        if rng.random() >= _SWAP_RATE:
            term = draw_index(rng, count)
            out, into = (term, -1) if subset.place[term] < size else (-1, term)
        elif 0 < size < count:
            out, into = (
                subset.order[draw_index(rng, size)],
                subset.order[size + draw_index(rng, count - size)],
            )
        else:
            continue

        # Adding is undone by forgetting the last columns, but dropping needs a copy.
        precision, gram, log_ratio = subset.precision, subset.gram, 0.0
        if out >= 0:
            if not _may(terms, subset, out, False):
                continue
            _mark(subset, out, False)
            precision, gram = subset.spare_precision, subset.spare_gram
            duplicate(subset.precision, precision)
            duplicate(subset.gram, gram)
            for column in range(terms.spans[out, 0], terms.spans[out, 1]):
                log_ratio += _drop_column(gaussian, column, precision, gram) - per_column
        if into >= 0:
            first, last = terms.spans[into, 0], terms.spans[into, 1]
            if precision.columns[-1] + last - first > terms.most or not _may(terms, subset, into, True):
                log_ratio, last = -math.inf, first
            for column in range(first, last):
                log_ratio += _add_column(gaussian, weight, column, precision, gram) + per_column

        if accepts(rng, log_ratio + terms.log_prior[subset.order[-1] + (into >= 0)] - terms.log_prior[size]):
            if into >= 0:
                _mark(subset, into, True)
            if out >= 0:
                duplicate(precision, subset.precision)
                duplicate(gram, subset.gram)
        elif out >= 0:
            _mark(subset, out, True)
        else:
            precision.columns[-1], gram.columns[-1] = columns, columns if len(gaussian.gram) else 0
