"""Finding a local maximum by BFGS (Nocedal and Wright 2006), at any scale and around undefined regions."""

import math
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inner_kernel, kernel
from rjmcmc.models.target import Target, Workspace, log_density
from rjmcmc.numerics.linear import clear, copy, dot

_PROBE = 1e-3  # the step of a finite difference, in widths
_FIRST_STEP, _SIGN_STEPS = 0.1, 50


class BfgsState(NamedTuple):
    widths: FloatArray  # of the density along each axis
    curvature: FloatArray  # the inverse Hessian of minus the log density, as far as it is known
    gradient: FloatArray
    new_gradient: FloatArray
    new: FloatArray
    step: FloatArray
    pushed: FloatArray
    exact: FloatArray  # where the target puts its own gradient; empty if it has none

    @classmethod
    def empty(cls, dimension: int, has_gradient: bool) -> "BfgsState":
        vectors = [np.zeros(size) for size in [dimension] * 5 + [dimension * has_gradient]]
        return cls(np.ones(dimension), np.eye(dimension), *vectors)


@inner_kernel
def _either_side(target: Target, z: FloatArray, j: int, step: float, work: Workspace) -> tuple[float, float]:
    middle = z[j]
    z[j] = middle + step
    above = log_density(target, z, z[:0], work)
    z[j] = middle - step
    below = log_density(target, z, z[:0], work)
    z[j] = middle
    return above, below


@inner_kernel
def measure_widths(target: Target, z: FloatArray, height: float, work: Workspace, widths: FloatArray) -> None:
    """Find the step along each axis over which the log density bends by about 1."""
    wanted = max(1.0, 1e-6 * abs(height))  # far from a mode, a smaller bend is lost in rounding
    for j in range(len(z)):
        step, limit = widths[j] * math.sqrt(wanted), 1 + abs(z[j])
        for attempt in range(30):
            step = min(step, limit)
            above, below = _either_side(target, z, j, step, work)
            # Beside an edge of the support, the slope on the other side has to do.
            bend = abs(
                2 * height - above - below if min(above, below) > -math.inf else height - max(above, below)
            )
            if 0.25 * wanted < bend < 4 * wanted or (bend < wanted and step == limit):
                break
            step *= min(max(wanted / bend, 1e-4), 1e4) ** (0.5 / (1 + attempt // 6))
        widths[j] = max(step / math.sqrt(wanted), 1e-15 * abs(z[j]), 1e-100)


@inner_kernel
def _find_gradient(
    target: Target, z: FloatArray, height: float, work: Workspace, climb: BfgsState, out: FloatArray
) -> None:
    if len(climb.exact):
        copy(climb.exact, out)
        return
    for j in range(len(z)):
        step = max(climb.widths[j] * max(_PROBE, 1e-6 * math.sqrt(abs(height))), 4e-16 * abs(z[j]))
        above, below = _either_side(target, z, j, step, work)
        if min(above, below) > -math.inf:
            out[j] = (above - below) / (2 * step)
        else:  # slide along an edge, not into it
            out[j] = max(above - height, 0.0) / step - max(below - height, 0.0) / step


@inner_kernel
def _line_search(target: Target, z: FloatArray, height: float, work: Workspace, climb: BfgsState) -> float:
    """Leave a higher point in `climb.new` and return its height, or return -inf."""
    length = 1.0
    for j in range(len(z)):
        climb.step[j] = dot(climb.curvature[j], climb.gradient)
        length = min(length, (2 + abs(z[j])) / abs(climb.step[j]))  # users' code never meets wild values
    rise = dot(climb.step, climb.gradient)
    for _ in range(25 if rise > 1e-6 else 0):
        for j in range(len(z)):
            climb.new[j] = z[j] + length * climb.step[j]
        found = log_density(target, climb.new, climb.exact, work)
        if found > height + 1e-4 * length * rise:
            return found
        length *= 0.3
    return -math.inf


@inner_kernel
def _learn_curvature(z: FloatArray, climb: BfgsState) -> None:
    step, change, pushed = climb.step, climb.gradient, climb.pushed
    for j in range(len(z)):
        step[j], change[j] = climb.new[j] - z[j], climb.gradient[j] - climb.new_gradient[j]
    along = dot(step, change)
    for j in range(len(z)):
        pushed[j] = dot(climb.curvature[j], change)
    stretch = (1 + dot(change, pushed) / along) / along
    for i in range(len(z)):
        row = climb.curvature[i]
        for j in range(len(z)):
            if 0 < along < math.inf:
                row[j] += stretch * step[i] * step[j] - (step[i] * pushed[j] + pushed[i] * step[j]) / along
            else:  # the surface curves upwards here, so stride further
                row[j] *= 2


@kernel
def approach(target: Target, z: FloatArray, work: Workspace, climb: BfgsState) -> None:
    """Move z towards a summit by the gradient's signs alone (Riedmiller and Braun 1993).

    Far from a mode the curvature changes at every step, and BFGS would take ten times as long.
    """
    point, steps, before, best = climb.new, climb.step, climb.gradient, -math.inf
    for j in range(len(z)):
        point[j], steps[j], before[j] = z[j], _FIRST_STEP, 0.0
    for _ in range(_SIGN_STEPS):
        height = log_density(target, point, climb.exact, work)
        if height > best:
            best = height
            copy(point, z)
        for j in range(len(z)):
            slope = climb.exact[j]
            if height == -math.inf or not slope * before[j] >= 0:  # it overshot
                steps[j], before[j] = 0.5 * steps[j], 0.0
                point[j] = z[j] if height == -math.inf else point[j]
            else:
                steps[j], before[j] = min(steps[j] * (1.25 if before[j] else 1.0), 2 + abs(point[j])), slope
                point[j] += math.copysign(steps[j], slope)


@kernel
def quasi_newton(target: Target, z: FloatArray, work: Workspace, climb: BfgsState) -> float:
    """Move z uphill, with `climb.curvature` as a first guess, and return its log density."""
    height = log_density(target, z, climb.exact, work)
    _find_gradient(target, z, height, work, climb, climb.gradient)
    for _ in range(40 + 6 * min(len(z), 100)):
        found = _line_search(target, z, height, work, climb)
        if found == -math.inf:
            break
        _find_gradient(target, climb.new, found, work, climb, climb.new_gradient)
        _learn_curvature(z, climb)
        copy(climb.new, z)
        copy(climb.new_gradient, climb.gradient)
        height = found
    return height


@kernel
def maximise(target: Target, z: FloatArray, work: Workspace, climb: BfgsState) -> float:
    """Move z uphill and return its log density. Scales are measured afresh until that brings no gain."""
    height = log_density(target, z, z[:0], work)
    for _ in range(30):
        measure_widths(target, z, height, work, climb.widths)
        for j in range(len(z)):
            clear(climb.curvature[j])
            climb.curvature[j, j] = climb.widths[j] ** 2
        start, height = height, quasi_newton(target, z, work, climb)
        if height - start < 0.01:
            break
    return height
