"""A segment of measurements: a level, perhaps a slope, and AR(1) noise with a variance of its own.

With the series standardised, and given the `scale` and the correlation `rho` that segments share,

    sigma**2 ~ InverseGamma(df / 2, df scale**2 / 2)                    of the noise's innovations
    level ~ N(0, (sigma / scale)**2)                                    at the segment's middle
    rise ~ N(0, (RISE sigma / scale)**2), or 0                          from its first row to its last

The noise starts afresh in each segment, from its stationary distribution. So all three can be summed out.

A series that wanders seldom jumps when it turns, and to pay for a new level would hide the turn. So a later
segment may instead be joined: its line starts from the row before it, where its noise is then 0.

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
JOINED, SLOPED_IF_JOINED = 0.75, 0.75  # the first times a positive rho is the probability of a join
LEAST_SCALE, MOST_SCALE = 1e-6, 3.0  # between which the log of the scale is uniform
MOST_ARCTANH = 6.0  # of rho, whose prior is otherwise the arcsine distribution
_MOST_DF = 1e7  # past which differences of log gamma lose their digits
_LEAST_SQUARES = 1e-14  # for each row, under which a sum of squares is rounding error
Three = tuple[float, float, float]


class Noise(NamedTuple):
    """What the segments share. Counts have no use for it."""

    rho: float
    scale: float
    df: float
    log_constant: float  # of a segment's evidence
    log_afresh: float  # the further constant of one that is not joined
    joined: float  # the prior probability that one is


@kernel
def noise_of(rho: float, scale: float, power: float) -> Noise:
    df = min(NOISE_DF / (1 - max(rho, 0.0)) ** 2, _MOST_DF)
    of_priors = df / 2 * math.log(df * scale**2) - math.lgamma(df / 2)
    log_afresh = math.log(scale) + power / 2 * math.log(1 - rho**2)
    return Noise(rho, scale, df, of_priors, log_afresh, JOINED * max(rho, 0.0))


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

    level: float
    tilt: float
    level_precision: float
    rise: float
    rise_precision: float
    flat_squares: float
    sloped_squares: float
    log_flat: float  # the evidence of each shape, times its prior probability, less what all share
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
def _afresh(series: Series, of: Products, noise: Noise, share: float) -> Posterior:
    power = series.power
    precision = power * of.ones + noise.scale**2
    level, tilt = power * of.y / precision, power * of.u / precision
    log_weight = noise.log_afresh + math.log(share**2 / precision) / 2
    left = of.uu - tilt * of.u, of.uy - level * of.u, of.yy - level * of.y
    return _with_rise(series, of.rows, noise, (level, tilt, precision), left, log_weight, SLOPED)


@inner_kernel
def _joined(series: Series, start: int, end: int, of: Products, noise: Noise) -> Posterior:
    """Measure u and y from the row before. The first row's noise is then one innovation."""
    edge = series.table[start]
    du = (edge[sums.X_AFTER] - edge[sums.X_BEFORE]) / (series.table[end, sums.X_BEFORE] - edge[sums.X_AFTER])
    dy = edge[sums.Y_AFTER] - edge[sums.Y_BEFORE]
    u, y, more = -0.5 - du, edge[sums.Y_BEFORE], noise.rho**2
    left = (
        of.uu - u * (2 * of.u - u * of.ones) + more * du * du,
        of.uy - u * of.y - y * (of.u - u * of.ones) + more * du * dy,
        of.yy - y * (2 * of.y - y * of.ones) + more * dy * dy,
    )
    return _with_rise(
        series, of.rows, noise, (y, u, math.inf), left, math.log(noise.joined), SLOPED_IF_JOINED
    )


@inner_kernel
def _with_rise(
    series: Series, rows: float, noise: Noise, level: Three, left: Three, log_weight: float, sloped: float
) -> Posterior:
    """`left` holds the products uu, uy and yy once the level is taken out."""
    (uu, uy, yy), power, of_prior = left, series.power, (noise.scale / RISE) ** 2
    precision, misfit = power * uu + of_prior, max(power * yy, 0.0)
    rise, df = power * uy / precision, noise.df + power * rows
    flat_squares = noise.df * noise.scale**2 + misfit
    sloped_squares = noise.df * noise.scale**2 + max(misfit - precision * rise**2, 0.0)
    log_flat = log_weight + math.log(1 - sloped) - df / 2 * math.log(flat_squares)
    log_sloped = (
        log_weight + math.log(sloped**2 * of_prior / precision) / 2 - df / 2 * math.log(sloped_squares)
    )
    return Posterior(*level, rise, precision, flat_squares, sloped_squares, log_flat, log_sloped)


@inner_kernel
def _both(
    series: Series, start: int, end: int, of: Products, noise: Noise
) -> tuple[Posterior, Posterior, bool]:
    """Return the posteriors of a fresh start and of a join, and whether there can be one."""
    may_join = start > 0 and noise.joined > 0
    afresh = _afresh(series, of, noise, 1 - noise.joined * may_join)
    return afresh, _joined(series, start, end, of, noise) if may_join else afresh, may_join


@inner_kernel
def _log_sum(a: float, b: float) -> float:
    return max(a, b) + math.log1p(math.exp(-abs(a - b)))


@kernel
def log_evidences(series: Series, start: int, end: int, noise: Noise) -> tuple[float, float]:
    """Return the log joint densities of the segment's rows with no slope, and with one."""
    of = products(series, start, end, noise.rho)
    afresh, joined, may_join = _both(series, start, end, of, noise)
    rows = series.power * of.rows
    shared = noise.log_constant + math.lgamma((noise.df + rows) / 2) - rows / 2 * math.log(math.pi)
    if not may_join:
        return shared + afresh.log_flat, shared + afresh.log_sloped
    return shared + _log_sum(afresh.log_flat, joined.log_flat), shared + _log_sum(
        afresh.log_sloped, joined.log_sloped
    )


@kernel
def draw(rng: Generator, series: Series, start: int, end: int, noise: Noise) -> tuple[float, float, float]:
    """Draw the level, the rise and sigma from their posterior."""
    of = products(series, start, end, noise.rho)
    found, joined, may_join = _both(series, start, end, of, noise)
    if may_join:
        log_odds = _log_sum(found.log_flat, found.log_sloped) - _log_sum(joined.log_flat, joined.log_sloped)
        found = joined if rng.random() * (1 + math.exp(log_odds)) < 1 else found
    is_sloped = rng.random() * (1 + math.exp(found.log_flat - found.log_sloped)) < 1
    squares, df = found.sloped_squares if is_sloped else found.flat_squares, noise.df + series.power * of.rows
    sigma, rise = math.sqrt(squares / (2 * rng.standard_gamma(df / 2))), 0.0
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
