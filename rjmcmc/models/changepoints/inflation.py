"""How far a series departs from the model between its changes, and the tempering that allows for it.

A smooth curve, a cycle or overdispersed counts make every likelihood ratio too large, and would be cut into
many pieces. As in quasi-likelihood (Wedderburn 1974), the log-likelihood is divided by that inflation.
"""

import math
from itertools import pairwise

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.changepoints import normal, poisson, sums
from rjmcmc.models.changepoints.prepared import Prepared
from rjmcmc.models.changepoints.search import Fit, best_fit, modes, unbroken
from rjmcmc.models.changepoints.sums import Series

_SHORTEST_HALF, _HALVINGS = 8, 3  # of the pieces that are tested for a change at their middle
_CHANCE = 2.0  # standard errors, which are taken off each measure
_SETTLED, _MOST_ROUNDS = 1.1, 8  # the inflation is left once it changes by less than this factor
_MOST_AT_FIRST, _FEWEST_EFFECTIVE_ROWS = 8.0, 15
_MOST_FOR_TAILS = 2.0  # or a jump that was missed would raise the kurtosis enough to stay so
_LEAST_RATE = 1e-6


def settled_inflation(prepared: Prepared, most: int) -> tuple[float, list[Fit]]:
    """Return an inflation that allows for the misfit of the best segments under it, and the modes there."""
    series, inflation = prepared.series, _first_guess(prepared, most)
    fits = modes(series._replace(power=1 / inflation), most)
    for _ in range(_MOST_ROUNDS):
        found = _misfit(prepared, fits[0])
        if max(found / inflation, inflation / found) < _SETTLED:
            break
        inflation, fits = found, modes(series._replace(power=1 / found), most)
    return inflation, fits


def _first_guess(prepared: Prepared, most: int) -> float:
    """Guess high, since enough short segments would fit anything and show no misfit."""
    if prepared.is_counts:  # whose roots, taken as measurements, have their dispersion and correlation fitted
        roots = Prepared.of_measurements(prepared.x, np.sqrt(prepared.y), False, 1, filters=False)
        return _misfit(prepared, best_fit(roots.series, most))
    smoothness = _of_residuals(prepared, unbroken(prepared.series))
    return _bounded(prepared, min(smoothness, _MOST_AT_FIRST))


def _misfit(prepared: Prepared, fit: Fit) -> float:
    return _bounded(prepared, max(_of_tests(prepared.series, fit), _of_residuals(prepared, fit)))


def _bounded(prepared: Prepared, inflation: float) -> float:
    """Measurements need some weight left, or even a clean break would be lost. Counts may be any size."""
    most = math.inf if prepared.is_counts else len(prepared.y) / _FEWEST_EFFECTIVE_ROWS
    return max(1.0, min(inflation, most))


def _best_line(series: Series, fit: Fit, start: int, end: int) -> tuple[float, float, float]:
    if series.is_counts:
        return poisson.best_line(series, start, end)
    return normal.best_line(series, start, end, fit.noise.rho)


def _of_tests(series: Series, fit: Fit) -> float:
    """Test each segment, its halves and its quarters for a change at the middle.

    Under the model the tests are independent and chi-squared. Return their mean over what is expected.
    """
    pieces, df = list(pairwise(fit.bounds.tolist())), 2 if series.is_counts else 3
    ratios, lengths = [], []
    for _ in range(_HALVINGS):
        halves = []
        for start, end in pieces:
            if end - start >= 2 * _SHORTEST_HALF:
                both = [(start, (start + end) // 2), ((start + end) // 2, end)]
                apart = sum(_best_line(series, fit, *half)[2] for half in both)
                ratios.append(2 * (apart - _best_line(series, fit, start, end)[2]) / df)
                lengths.append(end - start)
                halves += both
        pieces = halves
    if not ratios:
        return 1.0
    shares = np.array(lengths) / sum(lengths)
    return float(shares @ ratios - _CHANCE * math.sqrt(2 / df * shares @ shares))


def _of_residuals(prepared: Prepared, fit: Fit) -> float:
    """Return the long-run variance of residuals that should be independent, with a variance of 1."""
    parts = _residuals(prepared, fit)
    residuals = np.concatenate(parts)
    # The noise of rounding is counted too, so that the residuals of an exact fit show no correlation.
    squares = max(float(residuals @ residuals), len(residuals))
    lagged = float(sum(own[1:] @ own[:-1] for own in parts) / squares)
    correlation = max(0.0, lagged - _CHANCE / math.sqrt(len(residuals)))
    if prepared.is_counts:
        spread = dispersion(prepared, fit)
    else:
        # Heavy tails inflate tests of variances (Box 1953), which count for less as rho grows.
        excess = np.clip(np.var(residuals**2) / 2, 1.0, _MOST_FOR_TAILS) - 1
        spread = 1 + excess * (1 - max(fit.noise.rho, 0.0))
    return float(spread * (1 + correlation) / (1 - correlation))


def dispersion(prepared: Prepared, fit: Fit) -> float:
    """Return Pearson's estimate for counts, or 1 if chance could explain it."""
    squares = np.concatenate(_residuals(prepared, fit)) ** 2
    is_clear = squares.mean() - 1 > _CHANCE * squares.std() / math.sqrt(len(squares))
    return float(squares.mean()) if is_clear else 1.0


def _residuals(prepared: Prepared, fit: Fit) -> list[FloatArray]:
    """Return each segment's Pearson residuals, or its standardised innovations."""
    series, (x, y), parts = prepared.series, prepared.standardised, []
    for start, end in pairwise(fit.bounds.tolist()):
        rows = slice(int(series.table[start, sums.ROWS]), int(series.table[end, sums.ROWS]))
        level, rise, _ = _best_line(series, fit, start, end)
        line = level + rise * ((x[rows] - x[rows][0]) / np.ptp(x[rows]) - 0.5)
        if not series.is_counts:
            left = y[rows] - line
            innovations = left[1:] - fit.noise.rho * left[:-1]
            parts.append(innovations / math.sqrt(np.mean(innovations**2) + series.typical))
        elif level > -np.inf:
            rate = np.maximum(np.exp(line), _LEAST_RATE)
            parts.append((y[rows] - rate) / np.sqrt(rate))
    return parts
