"""A seasonal cycle, found by classical decomposition with medians, which no change or outlier moves far."""

import math
from dataclasses import dataclass

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import InputError

USUAL_PERIODS = (4, 7, 12, 24, 52)  # of quarters, days, months, hours and weeks
FEWEST_CYCLES = 4
_UNEVEN = 0.2  # of a step, by which x may miss a whole number of them, as months do
_SPARSEST = 3  # steps for each row


@dataclass(frozen=True)
class Cycle:
    x: FloatArray
    steps: FloatArray  # from the first x to each
    effects: FloatArray  # of each phase

    def at(self, x: FloatArray) -> FloatArray:
        steps = counted_steps(x, self.x, self.steps)
        return self.effects[(np.round(steps) % len(self.effects)).astype(int)]


def counted_steps(x: FloatArray, known: FloatArray, steps: FloatArray | IntArray) -> FloatArray:
    """Interpolate the steps from the first known x, and go on at their mean pace outside them."""
    inside = np.clip(x, known[0], known[-1])
    return np.interp(inside, known, steps) + (x - inside) * steps[-1] / (known[-1] - known[0])


def cycle_of(x: FloatArray, y: FloatArray, period: int | None) -> Cycle | None:
    """Return the cycle of a series in order of x. With no period, take a usual one if BIC supports it."""
    steps = _steps(x)
    if period is None and steps is not None:
        cycles = [_fitted(x, steps, y, usual) for usual in USUAL_PERIODS if len(y) >= FEWEST_CYCLES * usual]
        return min([None, *cycles], key=lambda cycle: _half_bic(x, y, cycle))
    if period is None or period == 1:
        return None
    if steps is None:
        raise InputError("A period needs evenly spaced x, with one row at each. Leave out --period or --x.")
    if len(y) < FEWEST_CYCLES * period:
        raise InputError(
            f"A period of {period} needs {FEWEST_CYCLES * period:,} rows, which is {FEWEST_CYCLES} cycles, "
            f"and there are {len(y):,}. Leave out --period."
        )
    return _fitted(x, steps, y, period)


def _steps(x: FloatArray) -> FloatArray | None:
    """Count the steps to each x, or return None if they are uneven. Some rows may be missing."""
    gaps = np.diff(x)
    if gaps.min() == 0:
        return None
    gaps = gaps / np.median(gaps)
    whole = np.round(gaps)
    if whole.min() < 1 or whole.mean() > _SPARSEST or np.any(np.abs(gaps - whole) > _UNEVEN * whole):
        return None
    return np.append(0.0, np.cumsum(whole))


def _fitted(x: FloatArray, steps: FloatArray, y: FloatArray, period: int) -> Cycle:
    places = steps.astype(int)
    totals = np.append(0.0, np.cumsum(np.interp(np.arange(places[-1] + 1), steps, y - y.mean())))
    means = (totals[period:] - totals[:-period]) / period
    trend = np.interp(steps, np.arange(len(means)) + (period - 1) / 2, means, np.nan, np.nan)
    known = ~np.isnan(trend)
    left, phases = (y - y.mean() - trend)[known], places[known] % period
    parts = np.split(left[np.argsort(phases)], np.cumsum(np.bincount(phases, minlength=period))[:-1])
    effects = np.array([np.median(part) if len(part) else 0.0 for part in parts])
    return Cycle(x, steps, effects - effects.mean())


def _half_bic(x: FloatArray, y: FloatArray, cycle: Cycle | None) -> float:
    """Take the steps of the adjusted series as Laplace, so that changes and outliers count for little."""
    steps = np.diff(y if cycle is None else y - cycle.at(x))
    spread = np.mean(np.abs(steps - np.median(steps))) + np.spacing(np.abs(y).max())
    parameters = 0 if cycle is None else len(cycle.effects) - 1
    return len(y) * math.log(spread) + parameters / 2 * math.log(len(y))
