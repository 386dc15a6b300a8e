"""A segment of measurements: a level, perhaps a slope, and AR(1) noise with a variance of its own.

With the series standardised, and given the `scale` and the correlation `rho` that segments share,

    sigma**2 ~ InverseGamma(df / 2, df scale**2 / 2)                    of the noise's innovations
    level ~ N(0, (sigma / scale)**2)                                    at the segment's middle
    rise ~ N(0, (RISE sigma / scale)**2), or 0                          from its first row to its last

The noise starts afresh in each segment, from its stationary distribution. So all three can be summed out.

df = NOISE_DF / (1 - rho)**2 for a positive rho. The steps of a series that wanders, such as a price, are
calm and wild by turns, which says little of the series. So there the segments' variances are held alike.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from rjmcmc.jit.decorators import inner_kernel, kernel
from rjmcmc.models.changepoints import sums
from rjmcmc.models.changepoints.sums import Series, between

NOISE_DF, RISE, SLOPED = 6.0, 2.0, 0.25  # the last is the prior probability of a slope
LEAST_SCALE, MOST_SCALE = 1e-6, 3.0  # between which the log of the scale is uniform
MOST_ARCTANH = 6.0  # of rho, whose prior is otherwise the arcsine distribution
_MOST_DF = 1e7  # past which differences of log gamma lose their digits
_LEAST_SQUARES = 1e-14  # for each row, under which a sum of squares is rounding error


class Noise(NamedTuple):
    """What the segments share. Counts have no use for it."""

    rho: float
    scale: float
    df: float
    log_constant: float  # of a segment's evidence


@kernel
def noise_of(rho: float, scale: float, power: float) -> Noise:
    df = min(NOISE_DF / (1 - max(rho, 0.0)) ** 2, _MOST_DF)
    of_priors = df / 2 * math.log(df * scale**2) - math.lgamma(df / 2) + math.log(scale)
    return Noise(rho, scale, df, of_priors + power / 2 * math.log(1 - rho**2))


class Products(NamedTuple):
    """Inner products of 1, u and y under the noise's precision, where u runs from -1/2 to 1/2."""

    rows: float
    ones: float
    u: float
    y: float
    uu: float
    uy: float
    yy: float


class Posterior(NamedTuple):
    """Given sigma and the rise, the level has mean `level - tilt * rise`."""

    df: float
    level: float
    tilt: float
    level_precision: float
    rise: float
    rise_precision: float
    flat_squares: float
    sloped_squares: float
    log_flat: float  # the evidence of each shape, times its prior probability
    log_sloped: float


@inner_kernel
def products(series: Series, start: int, end: int, rho: float) -> Products:
    """Use that the precision is (1 - rho)**2 on each row, rho on each step and rho (1 - rho) on each end."""
    table = series.table
    rows = table[end, sums.ROWS] - table[start, sums.ROWS]
    first_x, last_x = table[start, sums.X_AFTER], table[end, sums.X_BEFORE]
    first_y, last_y = table[start, sums.Y_AFTER], table[end, sums.Y_BEFORE]
    dx_in, dy_in = first_x - table[start, sums.X_BEFORE], first_y - table[start, sums.Y_BEFORE]
    middle, per_x = (first_x + last_x) / 2, 1 / (last_x - first_x)
    x, y = between(table, start, end, sums.X), between(table, start, end, sums.Y)
    uu = (between(table, start, end, sums.XX) - middle * (2 * x - rows * middle)) * per_x**2
    uy = (between(table, start, end, sums.XY) - middle * y) * per_x
    dudu = (between(table, start, end, sums.DXDX) - dx_in * dx_in) * per_x**2
    dudy = (between(table, start, end, sums.DXDY) - dx_in * dy_in) * per_x
    dydy = between(table, start, end, sums.DYDY) - dy_in * dy_in
    on_row, on_end = (1 - rho) ** 2, rho * (1 - rho)
    yy = on_row * between(table, start, end, sums.YY) + rho * dydy + on_end * (first_y**2 + last_y**2)
    return Products(
        rows,
        on_row * rows + 2 * on_end,
        on_row * (x - rows * middle) * per_x,
        on_row * y + on_end * (first_y + last_y),
        on_row * uu + rho * dudu + on_end / 2,
        on_row * uy + rho * dudy + on_end * (last_y - first_y) / 2,
        yy + (1 + rho**2) * rows * series.typical,  # what rounding adds, on average
    )


@inner_kernel
def _posterior(series: Series, start: int, end: int, noise: Noise) -> Posterior:
    of, power, scale = products(series, start, end, noise.rho), series.power, noise.scale
    level_precision = power * of.ones + scale**2
    level, tilt = power * of.y / level_precision, power * of.u / level_precision
    rise_precision = power * (of.uu - tilt * of.u) + (scale / RISE) ** 2
    rise = power * (of.uy - level * of.u) / rise_precision
    misfit = max(power * (of.yy - level * of.y), 0.0)
    flat = noise.df * scale**2 + misfit
    sloped = noise.df * scale**2 + max(misfit - rise_precision * rise**2, 0.0)
    df = noise.df + power * of.rows
    shared = noise.log_constant + math.lgamma(df / 2) - power * of.rows / 2 * math.log(math.pi)
    shared -= math.log(level_precision) / 2
    log_flat = shared + math.log(1 - SLOPED) - df / 2 * math.log(flat)
    log_narrowing = math.log((scale / RISE) ** 2 / rise_precision) / 2
    log_sloped = shared + math.log(SLOPED) + log_narrowing - df / 2 * math.log(sloped)
    return Posterior(
        df, level, tilt, level_precision, rise, rise_precision, flat, sloped, log_flat, log_sloped
    )


@kernel
def log_evidences(series: Series, start: int, end: int, noise: Noise) -> tuple[float, float]:
    """Return the log joint densities of the segment's rows with no slope, and with one."""
    found = _posterior(series, start, end, noise)
    return found.log_flat, found.log_sloped


@kernel
def draw(rng: Generator, series: Series, start: int, end: int, noise: Noise) -> tuple[float, float, float]:
    """Draw the level, the rise and sigma from their posterior."""
    found = _posterior(series, start, end, noise)
    is_sloped = rng.random() * (1 + math.exp(found.log_flat - found.log_sloped)) < 1
    squares = found.sloped_squares if is_sloped else found.flat_squares
    sigma, rise = math.sqrt(squares / (2 * rng.standard_gamma(found.df / 2))), 0.0
    if is_sloped:
        rise = found.rise + sigma * rng.standard_normal() / math.sqrt(found.rise_precision)
    level = found.level - found.tilt * rise + sigma * rng.standard_normal() / math.sqrt(found.level_precision)
    return level, rise, sigma


@kernel
def best_line(series: Series, start: int, end: int, rho: float) -> tuple[float, float, float]:
    """Return the level, the rise and the log-likelihood at its maximum, less a constant for each row."""
    of = products(series, start, end, rho)
    level, tilt = of.y / of.ones, of.u / of.ones
    rise = (of.uy - level * of.u) / (of.uu - tilt * of.u)
    variance = max((of.yy - level * of.y - rise * (of.uy - level * of.u)) / of.rows, _LEAST_SQUARES)
    return level - tilt * rise, rise, (math.log(1 - rho**2) - of.rows * math.log(variance)) / 2
