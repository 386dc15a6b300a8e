"""Leave-one-out densities by plain, truncated and Pareto-smoothed importance sampling.

Leaving an observation out reweights draw s by the *ratio* ``r = 1/p``, where p is that observation's density.
Each method turns the ratios into *weights* w and estimates ``sum(w p) / sum(w)``. The ratios are scaled to a
largest of 1, and a *term* is ``w / r``: it is proportional to ``w p``, and is 1 wherever a ratio was left
alone, so it stays exact even where r or p underflows.
"""

import math

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.criteria.density import log_ratio
from rjmcmc.criteria.psis import MIN_TAIL, fit_pareto, smooth
from rjmcmc.criteria.tail import order_smallest
from rjmcmc.jit.decorators import kernel
from rjmcmc.numerics.vector import exp, log

METHODS = ("is", "tis", "psis")
_TRUNCATED, _SMOOTHED = METHODS.index("tis"), METHODS.index("psis")
_LOG_UNDERFLOW = 700  # exp(-700) is still a normal float


@kernel
def leave_out(
    values: FloatArray,
    density: FloatArray,
    lowest: FloatArray,
    highest: FloatArray,
    tail_lengths: IntArray,
    methods: IntArray,
    tails: FloatArray,
    estimates: FloatArray,
    influence: FloatArray,
    work: FloatArray,
    indices: IntArray,
) -> None:
    """Leave out each observation of a batch in turn, by each of `methods` (places in `METHODS`).

    Parameters
    ----------
    tails
        Receives each observation's Pareto k and the count of repeated ratios in its tail.
    estimates
        ``(observations, methods, 3)``: receives what `_estimate` returns.
    influence
        ``(methods, draws)``: each draw's influence is added to it.
    work, indices
        Scratch space: 5 and 2 rows, with a column for each draw.
    """
    ratios, weights, terms, order = work[0], work[1], work[2], indices[0]
    for i in range(len(values)):
        row, low, length = values[i], lowest[i], tail_lengths[i]
        tail, tail_terms = work[3, :length], work[4, :length]
        _invert(row, density[i], low, highest[i], ratios)
        k, scale, repeats = math.inf, math.nan, 0
        if length >= MIN_TAIL:
            order_smallest(row, low, highest[i], length + 1, order, indices[1], work[3])
            repeats = _tail_excess(ratios, order, tail)
            k, scale = fit_pareto(tail)
        tails[i, 0], tails[i, 1] = k, repeats
        for m in range(len(methods)):
            log_unit = low  # the log of the w p that a term of 1 stands for
            if methods[m] == _TRUNCATED:
                _truncate(ratios, weights, terms)
            elif methods[m] == _SMOOTHED and k < math.inf:
                smooth(ratios[order[length]], k, scale, tail)
                log_factor = _tail_terms(row, order, tail, tail_terms)
                _keep(ratios, math.exp(-log_factor), weights, terms)
                for z in range(length):
                    weights[order[z]], terms[order[z]] = tail[z], tail_terms[z]
                log_unit += log_factor
            else:
                _keep(ratios, 1.0, weights, terms)
            _estimate(weights, terms, log_unit, estimates[i, m], influence[m])


@kernel
def _invert(row: FloatArray, density: FloatArray, low: float, high: float, ratios: FloatArray) -> None:
    if high - low < _LOG_UNDERFLOW:  # no density has underflowed, so dividing saves a second exponential
        least = math.exp(low - high)
        for s in range(len(row)):
            ratios[s] = least / density[s]
    else:
        for s in range(len(row)):
            ratios[s] = exp(low - row[s])


@kernel
def _tail_excess(ratios: FloatArray, order: IntArray, excess: FloatArray) -> int:
    """Fill `excess` with the largest ratios less the next one down; return how many equal their successor."""
    threshold, repeats = ratios[order[len(excess)]], 0
    for z in range(len(excess)):
        excess[z] = ratios[order[z]] - threshold
        repeats += ratios[order[z]] == ratios[order[z + 1]]
    return repeats


@kernel
def _keep(ratios: FloatArray, term: float, weights: FloatArray, terms: FloatArray) -> None:
    for s in range(len(ratios)):
        weights[s] = ratios[s]
        terms[s] = term


@kernel
def _truncate(ratios: FloatArray, weights: FloatArray, terms: FloatArray) -> None:
    """Cap the ratios at sqrt(draws) times their mean (Ionides 2008)."""
    total = 0.0
    for s in range(len(ratios)):
        total += ratios[s]
    cap = total / math.sqrt(len(ratios))
    for s in range(len(ratios)):
        ratio = ratios[s]
        weights[s] = cap if ratio > cap else ratio
        terms[s] = cap / ratio if ratio > cap else 1.0


@kernel
def _tail_terms(row: FloatArray, order: IntArray, weights: FloatArray, terms: FloatArray) -> float:
    """Fill in the terms of the tail's new weights, over a common factor; return that factor's logarithm.

    Smoothing can raise a ratio by more than a float holds, so the terms start as logarithms.
    """
    low, top = row[order[0]], 0.0
    for z in range(len(weights)):
        terms[z] = log(weights[z])
    for z in range(len(weights)):
        terms[z] += row[order[z]] - low
        top = terms[z] if terms[z] > top else top
    for z in range(len(weights)):
        terms[z] = exp(terms[z] - top)
    return top


@kernel
def _estimate(
    weights: FloatArray, terms: FloatArray, log_unit: float, estimate: FloatArray, influence: FloatArray
) -> None:
    """Store the elpd, its variance for independent draws, and the sum of the squared normalised weights."""
    draws = len(weights)
    weight_sum, term_sum = 0.0, 0.0
    for s in range(draws):
        weight_sum += weights[s]
        term_sum += terms[s]
    variance, concentration = 0.0, 0.0
    for s in range(draws):
        share = weights[s] / weight_sum
        pull = terms[s] / term_sum - share  # w (p / estimate - 1), for w that sum to 1
        variance += pull * pull
        concentration += share * share
        influence[s] += draws * pull
    estimate[0] = log_unit + log_ratio(term_sum, weight_sum)
    estimate[1] = variance
    estimate[2] = concentration
