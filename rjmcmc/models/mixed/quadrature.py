"""Integrals of a group's likelihood over its effects along one direction, by adaptive quadrature."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.jit.decorators import allocating_kernel, inner_kernel
from rjmcmc.jit.function_pointers import call
from rjmcmc.numerics.linear import dot
from rjmcmc.numerics.special import HALF_LOG_2PI

DIFFERENCE = 0.01  # the step of a finite difference, in sds
_NEWTON_STEPS, _HALVINGS, _CONVERGED = 30, 30, 0.3  # the last is a step, in sds
_NODES, _SPACING = 10, 0.36  # on each side of the mode, in the inverse hyperbolic sine of a distance in sds
_MOST_MODES, _NEGLIGIBLE, _APART = 6, 12.0, 2.0  # a mode's fall in log density; its distance in sds


class Groups(NamedTuple):
    """Whole groups, one after another. Axes are those of the effects, then (row or group, draw)."""

    starts: IntArray
    is_counted: BoolArray
    wanted: IntArray  # each row's place in the result, or -1
    multipliers: FloatArray  # (row, effect)
    precision: FloatArray  # of the effects' prior
    pull: FloatArray  # (group, effect, draw): the gradient of the log prior


class _Line(NamedTuple):
    """Some rows of a group, as their effects move by t along a direction."""

    address: int
    y: FloatArray
    start: FloatArray  # each linear predictor in turn, at a t of 0
    velocity: FloatArray  # of the first
    shared: FloatArray
    prior_slope: float
    prior_curvature: float
    linear: FloatArray
    slopes: FloatArray
    no_ints: IntArray
    has_heavy_tails: bool  # so that rows which disagree give a mode each
    modes: FloatArray  # the place and sd of each


@inner_kernel
def _along(line: _Line, t: float, wants_slope: bool) -> tuple[float, float]:
    n = len(line.y)
    for i in range(len(line.start)):
        line.linear[i] = line.start[i] + (t * line.velocity[i] if i < n else 0.0)
    slopes = line.slopes[: len(line.slopes) if wants_slope else 0]
    value = call(line.address, line.shared, slopes, line.y, line.no_ints, line.linear)
    value += t * (line.prior_slope - 0.5 * t * line.prior_curvature)
    slope = dot(line.velocity, slopes) + line.prior_slope - t * line.prior_curvature if wants_slope else 0.0
    return value if value < math.inf else -math.inf, slope


@inner_kernel
def _climb(line: _Line, mode: float) -> tuple[float, float, float]:
    """Return the mode that Newton's method finds from here, with its sd and log density."""
    sd = min(1.0, 1 / math.sqrt(line.prior_curvature))
    peak, slope = _along(line, mode, True)
    for _ in range(_NEWTON_STEPS):
        curvature = (slope - _along(line, mode + DIFFERENCE * sd, True)[1]) / (DIFFERENCE * sd)
        sd = 1 / math.sqrt(curvature if curvature > line.prior_curvature else line.prior_curvature)
        step = slope * sd * sd
        if not abs(step) > _CONVERGED * sd:
            break
        for _ in range(_HALVINGS):
            value, new_slope = _along(line, mode + step, True)
            if value >= peak:
                mode, peak, slope = mode + step, value, new_slope
                break
            step /= 2
    return mode, sd, peak


@inner_kernel
def _find_modes(line: _Line) -> tuple[int, float]:
    """Overwrite `line.modes`. Return their number, and the highest log density."""
    modes, n = line.modes, len(line.y)
    modes[0, 0], modes[0, 1], peak = _climb(line, 0.0)
    count = 1
    for i in range(n + 1 if line.has_heavy_tails else 0):  # from each row's own peak, then the prior's
        t = (
            (line.y[i] - line.start[i]) / line.velocity[i]
            if i < n
            else line.prior_slope / line.prior_curvature
        )
        if count == len(modes) or not _along(line, t, False)[0] > peak - _NEGLIGIBLE:
            continue
        mode, sd, height = _climb(line, t)
        is_new = True
        for k in range(count):
            is_new &= abs(mode - modes[k, 0]) > _APART * min(sd, modes[k, 1])
        if is_new:
            modes[count, 0], modes[count, 1] = mode, sd
            count, peak = count + 1, max(peak, height)
    return count, peak


@inner_kernel
def _share(modes: FloatArray, own: int, t: float) -> float:
    """Split the integrand smoothly among the modes, in favour of that whose nodes are densest at t."""
    gap, total = modes[own, 1] ** 2 + (t - modes[own, 0]) ** 2, 0.0
    for k in range(len(modes)):
        total += (gap / (modes[k, 1] ** 2 + (t - modes[k, 0]) ** 2)) ** 2
    return 1 / total


@inner_kernel
def _log_integral(line: _Line, distances: FloatArray, widths: FloatArray) -> float:
    """Use the trapezoidal rule about each mode, on nodes that reach the tails."""
    if not len(line.y):
        return (
            0.5 * (line.prior_slope**2 / line.prior_curvature - math.log(line.prior_curvature)) + HALF_LOG_2PI
        )
    (count, peak), total = _find_modes(line), 0.0
    for k in range(count):
        mode, sd = line.modes[k, 0], line.modes[k, 1]
        for side in (-1, 1):
            for node in range(1 if side < 0 else 0, len(distances)):  # the mode's own counts once
                t = mode + side * sd * distances[node]
                share = _share(line.modes[:count], k, t) if count > 1 else 1.0
                fall = peak - _along(line, t, False)[0]
                total += share * sd * widths[node] * math.exp(-fall)
                if fall > _NEGLIGIBLE and not line.has_heavy_tails:
                    break
    return peak + math.log(total)


@allocating_kernel
def _log_integrals(
    address: int,
    groups: Groups,
    group: int,
    rows: IntArray,
    direction: FloatArray,
    y: FloatArray,
    linear: FloatArray,
    shared: FloatArray,
    has_heavy_tails: bool,
) -> FloatArray:
    """Return each draw's log integral of some rows' likelihood, over their group's effects along a line."""
    grid = _SPACING * np.arange(_NODES + 1)
    distances, widths, (draws, slots, _), n = np.sinh(grid), _SPACING * np.cosh(grid), linear.shape, len(rows)
    start, moved, slopes, found = (
        np.empty(slots * n),
        np.empty(slots * n),
        np.empty(slots * n + shared.shape[1]),
        np.empty(draws),
    )
    response, velocity, modes = y[rows], np.empty(n), np.empty((_MOST_MODES, 2))
    for place in range(n):
        velocity[place] = dot(direction, groups.multipliers[rows[place]])
    for s in range(draws):
        slope = curvature = 0.0
        for a in range(len(direction)):
            slope += direction[a] * groups.pull[group, a, s]
            for b in range(len(direction)):
                curvature += direction[a] * direction[b] * groups.precision[a, b, s]
        for slot in range(slots):
            for place in range(n):
                start[slot * n + place] = linear[s, slot, rows[place]]
        line = _Line(
            address,
            response,
            start,
            velocity,
            shared[s],
            slope,
            curvature,
            moved,
            slopes,
            rows,
            has_heavy_tails,
            modes,
        )
        found[s] = _log_integral(line, distances, widths)
    return found


def by_quadrature(
    address: int,
    groups: Groups,
    y: FloatArray,
    linear: FloatArray,
    shared: FloatArray,
    directions: FloatArray,
    has_heavy_tails: bool,
    found: FloatArray,
) -> None:
    """Overwrite `found` with the log ratio of a group's integrals with and without each wanted row."""

    @lru_cache(maxsize=2)  # the rows of a group with one effect all share the integral of the whole
    def integrals(group: int, rows: frozenset[int], direction: tuple[float, ...]) -> FloatArray:
        own = np.array(sorted(rows), dtype=np.int64)
        return _log_integrals(
            address, groups, group, own, np.array(direction), y, linear, shared, has_heavy_tails
        )

    for i in np.flatnonzero(groups.wanted >= 0).tolist():
        j, direction = int(np.searchsorted(groups.starts, i, side="right")) - 1, tuple(directions[i])
        members = np.arange(groups.starts[j], groups.starts[j + 1])
        counted = frozenset(members[groups.is_counted[members]].tolist())
        with_row, without = integrals(j, counted | {i}, direction), integrals(j, counted - {i}, direction)
        found[groups.wanted[i]] = with_row - without
