"""Finding a local maximum by BFGS (Nocedal and Wright 2006), at any scale and around undefined regions."""

import math
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inner_kernel, kernel
from rjmcmc.models.target import Target, Workspace, log_density
from rjmcmc.numerics.linear import clear, copy, dot

_PROBE = 1e-3  # the step of a finite difference, in widths
_ROUNDING = 1e-6  # of the log density: a smaller second difference would be lost in it

# Measuring widths.
_WIDTH_ATTEMPTS, _ATTEMPTS_BEFORE_DAMPING, _MOST_RESCALING = 30, 6, 1e4

# Backtracking line search.
_ARMIJO, _BACKTRACKING, _MOST_BACKTRACKS, _LEAST_RISE = 1e-4, 0.3, 25, 1e-6

# Iterations of BFGS, and restarts of it.
_ITERATIONS, _ITERATIONS_A_PARAMETER, _MOST_PARAMETERS_COUNTED = 40, 6, 100
_MOST_RESTARTS, _LEAST_GAIN = 30, 0.01

# Rprop.
_FIRST_STEP, _SIGN_STEPS, _SHRINKAGE, _GROWTH = 0.1, 50, 0.5, 1.25
_WIDTH_SLACK = 4  # the factor by which a second difference may miss the one wanted
# The least width and step, as shares of a coordinate, that rounding does not lose; and at a coordinate of 0.
_LEAST_WIDTH, _LEAST_STEP, _LEAST_WIDTH_AT_ZERO = 1e-15, 4e-16, 1e-100


class BfgsState(NamedTuple):
    widths: FloatArray  # of the density along each axis
    inverse_hessian: FloatArray  # of minus the log density, as far as it is known
    gradient: FloatArray
    new_gradient: FloatArray
    new: FloatArray
    step: FloatArray
    hessian_times_change: FloatArray
    exact: FloatArray  # where the target puts its own gradient; empty if it has none

    @classmethod
    def empty(cls, dimension: int, has_gradient: bool) -> "BfgsState":
        exact = np.zeros(dimension if has_gradient else 0)
        return cls._make([np.ones(dimension), np.eye(dimension), *np.zeros((5, dimension)), exact])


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
def measure_widths(target: Target, z: FloatArray, log_p: float, work: Workspace, widths: FloatArray) -> None:
    """Find the step along each axis over which the second difference is about 1. Overwrites `widths`."""
    wanted = max(1.0, _ROUNDING * abs(log_p))
    for j in range(len(z)):
        step, limit = widths[j] * math.sqrt(wanted), 1 + abs(z[j])
        for attempt in range(_WIDTH_ATTEMPTS):
            step = min(step, limit)
            above, below = _either_side(target, z, j, step, work)
            # Beside an edge of the support, the slope on the other side has to do.
            second_difference = abs(
                2 * log_p - above - below if min(above, below) > -math.inf else log_p - max(above, below)
            )
            if wanted / _WIDTH_SLACK < second_difference < _WIDTH_SLACK * wanted or (
                second_difference < wanted and step == limit
            ):
                break
            factor = min(max(wanted / second_difference, 1 / _MOST_RESCALING), _MOST_RESCALING)
            step *= factor ** (0.5 / (1 + attempt // _ATTEMPTS_BEFORE_DAMPING))
        widths[j] = max(step / math.sqrt(wanted), _LEAST_WIDTH * abs(z[j]), _LEAST_WIDTH_AT_ZERO)


@inner_kernel
def _find_gradient(
    target: Target, z: FloatArray, log_p: float, work: Workspace, state: BfgsState, out: FloatArray
) -> None:
    if len(state.exact):
        copy(state.exact, out)
        return
    for j in range(len(z)):
        step = max(state.widths[j] * max(_PROBE, _ROUNDING * math.sqrt(abs(log_p))), _LEAST_STEP * abs(z[j]))
        above, below = _either_side(target, z, j, step, work)
        if min(above, below) > -math.inf:
            out[j] = (above - below) / (2 * step)
        else:  # slide along an edge, not into it
            out[j] = max(above - log_p, 0.0) / step - max(below - log_p, 0.0) / step


@inner_kernel
def _line_search(target: Target, z: FloatArray, log_p: float, work: Workspace, state: BfgsState) -> float:
    """Leave a higher point in `state.new` and return its log density, or return -inf."""
    length = 1.0
    for j in range(len(z)):
        state.step[j] = dot(state.inverse_hessian[j], state.gradient)
        length = min(length, (2 + abs(z[j])) / abs(state.step[j]))  # users' code never meets wild values
    rise = dot(state.step, state.gradient)
    for _ in range(_MOST_BACKTRACKS if rise > _LEAST_RISE else 0):
        for j in range(len(z)):
            state.new[j] = z[j] + length * state.step[j]
        found = log_density(target, state.new, state.exact, work)
        if found > log_p + _ARMIJO * length * rise:
            return found
        length *= _BACKTRACKING
    return -math.inf


@inner_kernel
def _update_inverse_hessian(z: FloatArray, state: BfgsState) -> None:
    step, change, hessian_times_change = state.step, state.gradient, state.hessian_times_change
    for j in range(len(z)):
        step[j], change[j] = state.new[j] - z[j], state.gradient[j] - state.new_gradient[j]
    along = dot(step, change)
    for j in range(len(z)):
        hessian_times_change[j] = dot(state.inverse_hessian[j], change)
    stretch = (1 + dot(change, hessian_times_change) / along) / along
    for i in range(len(z)):
        row = state.inverse_hessian[i]
        for j in range(len(z)):
            if 0 < along < math.inf:
                row[j] += (
                    stretch * step[i] * step[j]
                    - (step[i] * hessian_times_change[j] + hessian_times_change[i] * step[j]) / along
                )
            else:  # the surface curves upwards here, so stride further
                row[j] *= 2


@kernel
def rprop(target: Target, z: FloatArray, work: Workspace, state: BfgsState) -> None:
    """Move z towards a mode by Rprop, which uses the gradient's signs alone (Riedmiller and Braun 1993).

    Far from a mode the curvature changes at every step, and BFGS would take ten times as long.
    """
    point, steps, before, best = state.new, state.step, state.gradient, -math.inf
    for j in range(len(z)):
        point[j], steps[j], before[j] = z[j], _FIRST_STEP, 0.0
    for _ in range(_SIGN_STEPS):
        log_p = log_density(target, point, state.exact, work)
        if log_p > best:
            best = log_p
            copy(point, z)
        for j in range(len(z)):
            slope = state.exact[j]
            if log_p == -math.inf or not slope * before[j] >= 0:  # it overshot
                steps[j], before[j] = _SHRINKAGE * steps[j], 0.0
                point[j] = z[j] if log_p == -math.inf else point[j]
            else:
                steps[j], before[j] = (
                    min(steps[j] * (_GROWTH if before[j] else 1.0), 2 + abs(point[j])),
                    slope,
                )
                point[j] += math.copysign(steps[j], slope)


@kernel
def quasi_newton(target: Target, z: FloatArray, work: Workspace, state: BfgsState) -> float:
    """Move z uphill, with `state.inverse_hessian` as a first guess, and return its log density."""
    log_p = log_density(target, z, state.exact, work)
    _find_gradient(target, z, log_p, work, state, state.gradient)
    for _ in range(_ITERATIONS + _ITERATIONS_A_PARAMETER * min(len(z), _MOST_PARAMETERS_COUNTED)):
        found = _line_search(target, z, log_p, work, state)
        if found == -math.inf:
            break
        _find_gradient(target, state.new, found, work, state, state.new_gradient)
        _update_inverse_hessian(z, state)
        copy(state.new, z)
        copy(state.new_gradient, state.gradient)
        log_p = found
    return log_p


@kernel
def maximise(target: Target, z: FloatArray, work: Workspace, state: BfgsState) -> float:
    """Move z uphill and return its log density. Scales are measured afresh until that brings no gain."""
    log_p = log_density(target, z, z[:0], work)
    for _ in range(_MOST_RESTARTS):
        measure_widths(target, z, log_p, work, state.widths)
        for j in range(len(z)):
            clear(state.inverse_hessian[j])
            state.inverse_hessian[j, j] = state.widths[j] ** 2
        start, log_p = log_p, quasi_newton(target, z, work, state)
        if log_p - start < _LEAST_GAIN:
            break
    return log_p
