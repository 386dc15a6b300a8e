"""The distribution of a row of a series, given each draw of its segments."""

from dataclasses import dataclass

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import kernel
from rjmcmc.models.changepoints.prepared import Prepared
from rjmcmc.records import Draws

_WIDEST = 1.5  # sds of the series, past which noise that is nearly a random walk has not in fact strayed


@kernel
def _fill_segments(x: FloatArray, starts: FloatArray, counts: IntArray, out: IntArray) -> None:
    for draw in range(len(starts)):
        j, count = 0, min(counts[draw], starts.shape[1] - 1)
        for row in range(len(x)):  # neighbouring rows are mostly in one segment
            while j < count and starts[draw, j + 1] <= x[row]:
                j += 1
            while j > 0 and starts[draw, j] > x[row]:
                j -= 1
            out[row, draw] = draw * starts.shape[1] + j


def _segments(draws: Draws, x: FloatArray) -> IntArray:
    """Return the (row, draw) place of each row's segment in the flattened variables."""
    out = np.empty((len(x), draws.model.size), dtype=np.int64)
    arrays = x, draws.pooled("start"), draws.model.ravel()
    _fill_segments(*map(np.ascontiguousarray, arrays), out)
    return out


def lines(prepared: Prepared, draws: Draws, x: FloatArray) -> FloatArray:
    """Return the (row, draw) level on the segments' scale, which for counts is the log rate."""
    places = _segments(draws, x)
    level, slope = (draws.variables[name].ravel()[places] for name in ("level", "slope"))
    starts = prepared.clock(draws.variables["start"].ravel())[places]
    return level + slope * (prepared.clock(x)[:, None] - starts)


def through_the_rows(prepared: Prepared, draws: Draws, x: FloatArray) -> FloatArray:
    """Average the lines, each with its segment's mean noise: one that wanders may never meet its line."""
    if prepared.is_counts:
        return np.exp(lines(prepared, draws, x)).mean(axis=1)
    starts, places = draws.pooled("start"), _segments(draws, x)
    is_there = np.arange(starts.shape[1]) <= draws.model.reshape(-1, 1)
    firsts = np.searchsorted(prepared.x, np.where(is_there, starts, np.inf))
    bounds = np.column_stack([firsts, np.full(len(firsts), len(prepared.x))])
    middle_x, middle_y = (
        np.diff(np.append(0, np.cumsum(values))[bounds]) / np.maximum(np.diff(bounds), 1)
        for values in (prepared.x - prepared.x[0], prepared.y - prepared.centre)
    )
    slope = draws.pooled("slope")
    at_first_x = prepared.centre + middle_y - slope * middle_x
    rise = slope.ravel()[places].mean(axis=1) * (x - prepared.x[0])
    return prepared.restored(x, at_first_x.ravel()[places].mean(axis=1) + rise)


def of_measurements(prepared: Prepared, draws: Draws, x: FloatArray) -> "Measurements":
    """Past the last row, the noise carries on from where it was, and no further change is allowed for."""
    centre, rho = lines(prepared, draws, x), draws.pooled("rho")
    sigma = draws.variables["sigma"].ravel()[_segments(draws, x)]
    stationary = sigma / np.sqrt(1 - rho**2)
    sd = np.minimum(stationary, np.maximum(sigma, _WIDEST * prepared.unit))
    if (is_ahead := x > prepared.x[-1]).any():
        steps = np.round((x[is_ahead] - prepared.x[-1]) / np.ptp(prepared.x) * (len(prepared.x) - 1))
        memory = rho ** np.maximum(steps, 1)[:, None]
        centre[is_ahead] += memory * (prepared.y[-1] - lines(prepared, draws, prepared.x[-1:]))
        sd[is_ahead] = stationary[is_ahead] * np.sqrt(1 - memory**2)
    if prepared.cycle:
        centre += prepared.cycle.at(x)[:, None]
    return Measurements(centre, sd, prepared.is_log)


@dataclass(frozen=True)
class Measurements:
    """Normal, or with `is_log` lognormal."""

    centre: FloatArray
    sd: FloatArray
    is_log: bool
    discrete = False

    @property
    def mean(self) -> FloatArray:
        return np.exp(self.centre + self.sd**2 / 2) if self.is_log else self.centre

    @property
    def variance(self) -> FloatArray:
        return self.mean**2 * np.expm1(self.sd**2) if self.is_log else self.sd**2

    def cdf(self, values: FloatArray, rows: IntArray) -> FloatArray:
        from scipy.special import ndtr

        if self.is_log:
            values = np.log(values, out=np.full(len(values), -np.inf), where=values > 0)
        return ndtr((values[:, None] - self.centre[rows]) / self.sd[rows])


@dataclass(frozen=True)
class Counts:
    """Poisson, or negative binomial if the variance is more than the mean."""

    mean: FloatArray
    dispersion: float
    discrete = True

    @property
    def variance(self) -> FloatArray:
        return self.dispersion * self.mean

    def cdf(self, values: FloatArray, rows: IntArray) -> FloatArray:
        from scipy.special import betainc, gammaincc

        above, mean = np.floor(np.maximum(values, 0))[:, None] + 1, self.mean[rows]
        if self.dispersion == 1:
            at_most = gammaincc(above, mean)
        else:
            at_most = betainc(mean / (self.dispersion - 1), above, 1 / self.dispersion)
        return np.where(values[:, None] < 0, 0.0, at_most)
