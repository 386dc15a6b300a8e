"""One subset under a normal likelihood, with the coefficients summed out, and the odds of those near it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.jit.decorators import inner_kernel, kernel
from rjmcmc.models.regression.identifiability import MOST_INFLATION
from rjmcmc.models.subsets.prior import MixtureOfG
from rjmcmc.numerics.gram import Gram, entry
from rjmcmc.numerics.inverse_root import (
    InverseRoot,
    append,
    increment,
    inflation,
    inflation_with_first,
    remove,
)
from rjmcmc.numerics.linear import dot

ROUNDING = 1e-15  # the least share of a sum of squares that a subtraction can leave
_DOUBTFUL_INFLATION = MOST_INFLATION / 100  # a bound on it, which has rounding errors of its own
WEIGHT, RESIDUAL, INFLATION = range(3)  # the places of `Subset.facts`


class Terms(NamedTuple):
    spans: IntArray  # (term, 2): its columns
    owners: IntArray  # the term that each column is the first of, or -1
    link_starts: IntArray
    links: IntArray  # (link, 2): a related term, and 1 if it is needed or 0 if it needs this one
    log_prior: FloatArray  # of one subset of each size
    most: int  # columns in a subset


class Gaussian(NamedTuple):
    """Likelihood times prior given sigma and each g, as exp(b'x - x'Ax / 2).

    A = weight * curvature + ties ties' + diag(precisions) + the mixture's precision over g,
    and b = weight * slope + fixed_b.
    """

    curvature: Gram
    slope: FloatArray
    ties: FloatArray  # from the intercept's prior
    precisions: FloatArray  # of the slopes that have priors of their own
    fixed_b: FloatArray
    constants: FloatArray  # of those priors' logs
    mixture: MixtureOfG
    gram: Gram  # X'X; empty unless columns may be collinear and the mixture's precision would not show it
    # Where sigma has a flat prior and is conjugate, the flips sum it out too, and the weight is 1.
    collapsed_df: float  # of its chi-squared; 0 if it is not summed out
    squares: float  # of the response


class Subset(NamedTuple):
    is_in: BoolArray  # of each term
    terms: IntArray  # those that are in; its last element is their number
    columns: IntArray  # likewise, followed by any that may enter
    leaving: IntArray  # room for places in `columns`
    facts: FloatArray
    inverse_g: FloatArray  # of each block of the mixture
    g_sweeps: IntArray  # in which each was drawn; the last element is the present sweep
    precision: InverseRoot
    prior: InverseRoot  # of the mixture's precision, for its determinant
    gram: InverseRoot

    @classmethod
    def empty(cls, terms: Terms, gaussian: Gaussian, most_flipped: int) -> "Subset":
        count, blocks = len(terms.spans), gaussian.mixture.blocks.max() + 1
        changed = int(np.sort(np.diff(terms.spans).ravel())[-most_flipped:].sum())
        grams = gaussian.curvature, gaussian.mixture.precision, gaussian.gram
        return cls(
            np.zeros(count, dtype=bool),
            np.zeros(terms.most + 1, dtype=np.int64),
            np.zeros(terms.most + changed + 1, dtype=np.int64),
            np.zeros(changed, dtype=np.int64),
            np.zeros(3),
            np.ones(blocks),
            np.zeros(blocks + 1, dtype=np.int64),
            *(InverseRoot.empty(terms.most if len(gram.diagonal) else 0, changed) for gram in grams),
        )


@inner_kernel
def draw_g(rng: Generator, nu: float, subset: Subset, block: int, size: float, squares: float) -> None:
    """Draw a block's g from its full conditional, once a sweep. Most are out, and never asked about."""
    if nu and block >= 0 and subset.g_sweeps[block] != subset.g_sweeps[-1]:
        subset.inverse_g[block] = 2 * rng.standard_gamma(0.5 * (nu + size)) / (nu + squares)
        subset.g_sweeps[block] = subset.g_sweeps[-1]


@inner_kernel
def _offer(gaussian: Gaussian, subset: Subset, column: int, earlier: int) -> None:
    """Give each factor the entries of a column that may enter after some earlier ones."""
    mixture, weight, last = gaussian.mixture, subset.facts[WEIGHT], subset.columns[-1] + earlier
    subset.columns[last], block, row = column, mixture.blocks[column], subset.precision.entries[earlier]
    scale = (weight if mixture.conjugate else 1.0) * subset.inverse_g[block] if block >= 0 else 0.0
    for i in range(last + 1):
        other = subset.columns[i]
        row[i] = weight * entry(gaussian.curvature, column, other)
        row[i] += gaussian.ties[column] * gaussian.ties[other]
        if len(subset.prior.white):
            is_shared = block >= 0 and mixture.blocks[other] == block
            prior = scale * entry(mixture.precision, column, other) if is_shared else 0.0
            row[i] += prior
            subset.prior.entries[earlier, i] = prior + (block < 0 and i == last)
        if len(subset.gram.white):
            subset.gram.entries[earlier, i] = entry(gaussian.gram, column, other)
    row[last] += gaussian.precisions[column]
    subset.precision.b[earlier] = weight * gaussian.slope[column] + gaussian.fixed_b[column]


@kernel
def _add_columns(gaussian: Gaussian, subset: Subset, columns: IntArray) -> None:
    for column in columns:
        _offer(gaussian, subset, column, 0)
        for factor in (subset.precision, subset.prior, subset.gram):
            if len(factor.white):
                append(factor, subset.columns[-1])
        subset.columns[-1] += 1


@inner_kernel
def _place(subset: Subset, column: int) -> int:
    place = 0
    while subset.columns[place] != column:
        place += 1
    return place


@inner_kernel
def _take_stock(terms: Terms, gaussian: Gaussian, subset: Subset) -> None:
    """Bring the terms and the facts up to date with the columns."""
    size, count = subset.columns[-1], 0
    for term in subset.terms[: subset.terms[-1]]:
        subset.is_in[term] = False
    for column in subset.columns[:size]:
        term = terms.owners[column]
        if term >= 0:
            subset.is_in[term], subset.terms[count], count = True, term, count + 1
    subset.terms[-1], white = count, subset.precision.white[:size]
    subset.facts[RESIDUAL] = max(gaussian.squares - dot(white, white), ROUNDING * gaussian.squares)
    checked = subset.gram if len(subset.gram.white) else subset.prior
    subset.facts[INFLATION] = inflation(checked, size) if len(checked.white) else 1.0


@kernel
def load(terms: Terms, gaussian: Gaussian, columns: IntArray, subset: Subset) -> None:
    """Start afresh from some columns, so that no rounding error builds up."""
    subset.columns[-1] = 0
    _add_columns(gaussian, subset, columns)
    _take_stock(terms, gaussian, subset)


@kernel
def flip(terms: Terms, gaussian: Gaussian, subset: Subset, flipped: IntArray) -> None:
    """Delete those of some terms that are in, and add the rest."""
    entering = 0
    for term in flipped:
        for column in range(terms.spans[term, 0], terms.spans[term, 1]):
            if not subset.is_in[term]:
                subset.leaving[entering], entering = column, entering + 1
                continue
            place, size = _place(subset, column), subset.columns[-1]
            for factor in (subset.precision, subset.prior, subset.gram):
                if len(factor.white):
                    remove(factor, size, place)
            subset.columns[place], subset.columns[-1] = subset.columns[size - 1], size - 1
    _add_columns(gaussian, subset, subset.leaving[:entering])
    _take_stock(terms, gaussian, subset)


@kernel
def _is_collinear(terms: Terms, gaussian: Gaussian, subset: Subset, flipped: IntArray) -> bool:
    """Make the flip to see if the prior excludes its outcome, and come back."""
    flip(terms, gaussian, subset, flipped)
    is_collinear = subset.facts[INFLATION] > MOST_INFLATION
    flip(terms, gaussian, subset, flipped)
    load(terms, gaussian, subset.columns[: subset.columns[-1]], subset)
    return is_collinear


@inner_kernel
def _is_hereditary(terms: Terms, subset: Subset, flipped: IntArray) -> bool:
    """Say whether, after the flip, each interaction would have its main effects."""
    for term in flipped:
        for link in range(terms.link_starts[term], terms.link_starts[term + 1]):
            other, adding = terms.links[link, 0], not subset.is_in[term]
            is_in = subset.is_in[other]
            for each in flipped:
                is_in = is_in != (each == other)
            if terms.links[link, 1] == adding and is_in != adding:
                return False
    return True


@inner_kernel
def log_odds(rng: Generator, terms: Terms, gaussian: Gaussian, subset: Subset, flipped: IntArray) -> float:
    """Return the log posterior odds, under the surrogate, of the subset with some terms flipped."""
    if not _is_hereditary(terms, subset, flipped):
        return -math.inf
    size, count, leaving, entering, constants = subset.columns[-1], subset.terms[-1], 0, 0, 0.0
    for term in flipped:
        sign = -1 if subset.is_in[term] else 1
        count += sign
        for column in range(terms.spans[term, 0], terms.spans[term, 1]):
            constants += sign * gaussian.constants[column]
            if sign < 0:
                subset.leaving[leaving], leaving = _place(subset, column), leaving + 1
            else:
                draw_g(rng, gaussian.mixture.nu, subset, gaussian.mixture.blocks[column], 0.0, 0.0)
                _offer(gaussian, subset, column, entering)
                entering += 1
    if size - leaving + entering > terms.most:
        return -math.inf
    places, residual = subset.leaving[:leaving], subset.facts[RESIDUAL]
    squares, log_determinant, spoilt = increment(subset.precision, size, places, entering)
    if gaussian.collapsed_df:
        left = max(residual - squares, ROUNDING * gaussian.squares)
        squares = -gaussian.collapsed_df * math.log(left / residual)
    of_prior, growth = 0.0, 1.0
    if len(subset.prior.white):
        _, of_prior, growth = increment(subset.prior, size, places, entering)
    if len(subset.gram.white):
        growth = increment(subset.gram, size, places, entering)[2]
    if spoilt == math.inf or growth == math.inf:
        return -math.inf
    is_doubtful = entering > 0 and growth * subset.facts[INFLATION] > _DOUBTFUL_INFLATION
    if is_doubtful and entering == 1:  # a closer bound, for spectra would else be checked at every try
        checked = subset.gram if len(subset.gram.white) else subset.prior
        is_doubtful = inflation_with_first(checked, size) > MOST_INFLATION / 2
    if is_doubtful and _is_collinear(terms, gaussian, subset, flipped):
        return -math.inf
    log_prior_ratio = terms.log_prior[count] - terms.log_prior[subset.terms[-1]]
    return 0.5 * (squares - log_determinant + of_prior) + constants + log_prior_ratio
