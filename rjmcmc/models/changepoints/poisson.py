"""A segment of counts, whose rate is flat or changes by the same factor from each row to the next.

The segment's mean rate is exponential, with the series' mean. The rise of the log rate over the segment is
N(0, RISE**2), or 0. The total count then tells of the rate alone, and where the counts fall of the rise.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.jit.decorators import inner_kernel, kernel
from rjmcmc.models.changepoints import sums
from rjmcmc.models.changepoints.sums import Series, between
from rjmcmc.numerics.random import accepts

RISE, SLOPED = 1.5, 0.1  # the second is the prior probability of a slope
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
_NEARLY_FLAT = 1e-2  # a rise under which the closed forms cancel, and a series is exact enough
_TOLERANCE, _MOST_STEPS = 1e-2, 100  # of Newton's method; the first is in posterior sds


class Counts(NamedTuple):
    """A segment's statistics. With u running evenly from -1/2 to 1/2, `moment` sums u times the count."""

    rows: float
    total: float
    moment: float


@inner_kernel
def _counts(series: Series, start: int, end: int, power: float) -> Counts:
    """The table's x is the row's number."""
    table = series.table
    rows = table[end, sums.ROWS] - table[start, sums.ROWS]
    middle = (table[start, sums.X_AFTER] + table[end, sums.X_BEFORE]) / 2
    total = between(table, start, end, sums.Y)
    return Counts(rows, power * total, power * (between(table, start, end, sums.XY) - middle * total) / rows)


@kernel
def log_mean_growth(rise: float, rows: float) -> float:
    """Return the log of the mean over the rows of exp(rise u), which is a geometric series."""
    size = abs(rise)
    if size < _NEARLY_FLAT:
        return size**2 * (1 - rows**-2) / 24 - size**4 * (1 - rows**-4) / 2880
    return size * (1 - 1 / rows) / 2 + math.log(math.expm1(-size) / (rows * math.expm1(-size / rows)))


@inner_kernel
def _log_gain(of: Counts, rise: float) -> float:
    """Return the log-likelihood of a rise against none, plus its log prior less the constant."""
    return rise * of.moment - of.total * log_mean_growth(rise, of.rows) - (rise / RISE) ** 2 / 2


@kernel
def _mode(of: Counts) -> tuple[float, float]:
    """Return the mode of the rise and the sd that its curvature gives. From 0, Newton never overshoots."""
    rise, mean, variance = 0.0, 0.0, (1 - of.rows**-2) / 12
    for _ in range(_MOST_STEPS):
        precision = of.total * variance + RISE**-2
        step = (of.moment - of.total * mean - rise / RISE**2) / precision
        rise += step
        if step**2 * precision < _TOLERANCE**2:
            break
        if abs(rise) < _NEARLY_FLAT:
            mean = rise * variance
        else:
            whole, part = 1 / math.tanh(rise / 2), 1 / math.tanh(rise / (2 * of.rows))
            mean, variance = (whole - part / of.rows) / 2, ((part**2 - 1) / of.rows**2 - whole**2 + 1) / 4
    return rise, 1 / math.sqrt(precision)


@kernel
def _log_integral(of: Counts, mode: float, sd: float) -> float:
    """Integrate exp(`_log_gain`) by Gauss-Hermite quadrature."""
    peak, total = _log_gain(of, mode), 0.0
    for j in range(len(_NODES)):
        total += _WEIGHTS[j] * math.exp(_log_gain(of, mode + sd * _NODES[j]) - peak + _NODES[j] ** 2 / 2)
    return peak + math.log(sd * total)


@inner_kernel
def _log_odds_of_slope(log_integral: float) -> float:
    return math.log(SLOPED / (1 - SLOPED)) + log_integral - math.log(RISE * math.sqrt(2 * math.pi))


@kernel
def log_evidences(series: Series, start: int, end: int) -> tuple[float, float]:
    """Return the log joint probabilities, less the counts' factorials, with no slope and with one."""
    of = _counts(series, start, end, series.power)
    exposure = series.power * of.rows + 1 / series.typical
    flat = math.lgamma(1 + of.total) - (1 + of.total) * math.log(exposure) - math.log(series.typical)
    flat += math.log(1 - SLOPED)
    mode, sd = _mode(of)
    return flat, flat + _log_odds_of_slope(_log_integral(of, mode, sd))


@kernel
def draw(rng: Generator, series: Series, start: int, end: int) -> tuple[float, float, float]:
    """Draw the log rate at the segment's middle, and its rise from the first row to the last."""
    of = _counts(series, start, end, series.power)
    rate = rng.standard_gamma(1 + of.total) / (series.power * of.rows + 1 / series.typical)
    mode, sd = _mode(of)
    log_integral = _log_integral(of, mode, sd)
    if rng.random() * (1 + math.exp(-_log_odds_of_slope(log_integral))) >= 1:
        return math.log(rate), 0.0, 0.0
    # A log-concave density of height 1 at its mode lies under min(1, exp(1 - |z|)) (Devroye 1984).
    peak = _log_gain(of, mode)
    while True:
        z = rng.random() if rng.random() < 0.5 else 1 + rng.standard_exponential()
        rise = mode + (z if rng.random() < 0.5 else -z) * math.exp(log_integral - peak)
        if accepts(rng, _log_gain(of, rise) - peak - min(0.0, 1 - z)):
            return math.log(rate) - log_mean_growth(rise, of.rows), rise * (1 - 1 / of.rows), 0.0


@kernel
def best_line(series: Series, start: int, end: int) -> tuple[float, float, float]:
    """Return the log rate, the rise and the log-likelihood at its maximum, less each row's own terms.

    The rise keeps its prior, which holds it finite.
    """
    of = _counts(series, start, end, 1.0)
    if of.total == 0:
        return -math.inf, 0.0, 0.0
    log_rate, rise = math.log(of.total / of.rows), _mode(of)[0]
    level = log_rate - log_mean_growth(rise, of.rows)
    return level, rise * (1 - 1 / of.rows), of.total * log_rate + _log_gain(of, rise)
