"""Inverting many distribution functions at once, from good guesses, in very few evaluations.

A general root finder takes a dozen. On the scale of normal scores these functions are nearly straight, so
the secant method takes two or three; and a count is found by trying counts.
"""

from collections.abc import Callable

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.numerics.normal import normal_scores

Cdf = Callable[[FloatArray, IntArray], FloatArray]  # at some values, of the distributions in these places

CLOSE = 0.02  # in normal scores, from where a step of Newton's method is enough
_LEAST_STEP = 1e-3  # in normal scores, over which a slope is measured
_MOST_STEPS, _TRUSTED_STEPS = 400, 6  # after the second, every other step halves the bracket
_WIDENING = 8  # of the steps, where the function is flat
_LARGEST_COUNT = 2.0**53


def continuous_quantiles(
    cdf: Cdf, probability: FloatArray, guess: FloatArray, slope: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return quantiles, NaN where none is finite, and the normal score's slopes. `slope` is a guess too."""
    x, slope, target = guess.copy(), slope.copy(), normal_scores(probability)
    low, high, last_x, last_gap = np.array([-np.inf, np.inf, np.nan, np.nan])[:, None].repeat(len(x), axis=1)
    at = np.arange(len(x))
    for step in range(_MOST_STEPS):
        here = x[at]
        below = cdf(here, at)
        gap = target[at] - normal_scores(below)
        low[at], high[at] = np.where(gap > 0, here, low[at]), np.where(gap > 0, high[at], here)
        if step:
            secant = (last_gap[at] - gap) / (here - last_x[at])
            slope[at] = np.where(secant > 0, secant, slope[at] / _WIDENING)
        last_x[at], last_gap[at] = here, gap
        is_close = (np.abs(gap) < CLOSE / 2) & (step > 0)
        move = np.where(is_close, gap, np.copysign(np.maximum(np.abs(gap), _LEAST_STEP), gap))
        proposed, middle = here + move / slope[at], (low[at] + high[at]) / 2
        is_stray = (proposed < low[at]) | (proposed > high[at]) | (step >= _TRUSTED_STEPS and step % 2 == 1)
        x[at] = np.where(is_stray & np.isfinite(middle) & ~is_close, middle, proposed)
        is_pinned = np.isfinite(middle) & ((middle == low[at]) | (middle == high[at]))  # at a jump
        at = at[~(is_close | is_pinned) & np.isfinite(x[at])]
        if not len(at):
            break
    x[at[np.isinf(high[at] - low[at])]] = np.nan
    return np.where(np.isfinite(x), x, np.nan), slope


def count_quantiles(cdf: Cdf, probability: FloatArray, guess: FloatArray, stride: FloatArray) -> FloatArray:
    """Return the least counts that reach the probabilities, by striding out and then halving."""
    x, stride = np.clip(np.round(guess), 0, _LARGEST_COUNT), np.maximum(np.floor(stride), 1)
    low, high, at = np.full(len(x), -1.0), np.full(len(x), np.inf), np.arange(len(x))
    while len(at):
        reaches = cdf(x[at], at) >= probability[at]
        low[at], high[at] = np.where(reaches, low[at], x[at]), np.where(reaches, x[at], high[at])
        middle = np.floor((low[at] + high[at]) / 2)
        x[at] = np.where(
            reaches, np.maximum(high[at] - stride[at], middle), np.minimum(low[at] + stride[at], middle)
        )
        stride[at] *= 2
        at = at[(high[at] - low[at] > 1) & (x[at] < _LARGEST_COUNT)]
    return np.where(high - low == 1, high, np.nan) + 0.0  # so that none is -0
