"""Each row's log density given the other rows of its group, with that group's effects integrated out.

Importance sampling with these in place of the log-likelihood gives LOO (Vehtari et al. 2016). The grouping
is that with the most effects. A row that a refit leaves out is predicted from those that it keeps.
"""

import math
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.jit.decorators import allocating_kernel, inner_kernel
from rjmcmc.jit.function_pointers import call
from rjmcmc.models.mixed.layout import terms_by_grouping
from rjmcmc.models.regression.likelihood import row_slopes, rows_address
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.numerics.batched import factorise_batch, forward_batch
from rjmcmc.numerics.linear import clear, dot
from rjmcmc.numerics.special import HALF_LOG_2PI
from rjmcmc.numerics.vector import log

# Without integration a row's Pareto k is about its leverage, so below this the quadrature gains little.
_HIGH_LEVERAGE = 0.15
_DIFFERENCE = 0.01  # the step of a finite difference, in sds
_NEWTON_STEPS, _HALVINGS, _CONVERGED = 30, 30, 0.3  # the last is a step, in sds
_NODES, _SPACING = 10, 0.36  # on each side of the mode, in the inverse hyperbolic sine of a distance in sds
_MOST_MODES, _NEGLIGIBLE, _APART = 6, 12.0, 2.0  # a mode's fall in log density; its distance in sds


class _Groups(NamedTuple):
    """Whole groups, one after another. Axes are those of the effects, then (row or group, draw)."""

    starts: IntArray
    is_counted: BoolArray
    wanted: IntArray  # each row's place in the result, or -1
    multipliers: FloatArray  # (row, effect)
    precision: FloatArray  # of the effects' prior
    pull: FloatArray  # (group, effect, draw): the gradient of the log prior


def group_order(predictors: LinearPredictors) -> IntArray:
    """Return the rows, group by group."""
    design = predictors.mean.design
    return np.argsort(design.group_values(predictors.data)[terms_by_grouping(design)[0][0]][0], kind="stable")


class IntegratedLikelihood:
    def __init__(
        self, predictors: LinearPredictors, coefficients: FloatArray, row_weights: BoolArray | None
    ) -> None:
        """`coefficients` holds a draw in each row."""
        self.predictors, self.coefficients, data = predictors, coefficients, predictors.data
        if not predictors.mean.effects:
            return
        self.terms = terms_by_grouping(predictors.mean.design)[0]
        levels, values = zip(*predictors.mean.design.group_values(data), strict=True)
        self.level, self.multipliers = levels[self.terms[0]], np.column_stack([values[a] for a in self.terms])
        self.is_counted = np.ones(len(data), dtype=bool) if row_weights is None else row_weights
        self.order = np.argsort(self.level, kind="stable")
        self.starts = np.append(0, np.cumsum(np.bincount(self.level)))
        self.precision = np.linalg.inv(predictors.mean.covariance(coefficients, self.terms))
        self.y, self.constants = predictors.family.prepare(data.columns[predictors.response.column])

    def at(self, rows: IntArray) -> FloatArray:
        """Return (row, draw) values. It is quickest if the rows come in `group_order`."""
        if not self.predictors.mean.effects:
            return self._plain(rows)
        if self.predictors.family.is_normal:
            return self._integrated(rows)
        is_integrated = np.isfinite(self._directions[rows, 0])
        if not is_integrated.any():
            return self._plain(rows)
        found = np.empty((len(rows), len(self.coefficients)))
        found[is_integrated] = self._integrated(rows[is_integrated])
        if not is_integrated.all():
            found[~is_integrated] = self._plain(rows[~is_integrated])
        return found

    def _plain(self, rows: IntArray) -> FloatArray:
        predictors, data = self.predictors, self.predictors.data.take(rows)
        outputs = predictors.outputs(self.coefficients, data)
        return np.ascontiguousarray(
            predictors.family.log_density(data.columns[predictors.response.column], outputs).T
        )

    def _integrated(self, rows: IntArray) -> FloatArray:
        touched, family = np.unique(self.level[rows]), self.predictors.family
        sizes = np.diff(self.starts)[touched]
        starts = np.append(0, np.cumsum(sizes))
        members = self.order[np.repeat(self.starts[touched] - starts[:-1], sizes) + np.arange(starts[-1])]
        wanted, by_number = np.full(len(members), -1), np.argsort(members)
        wanted[by_number[np.searchsorted(members, rows, sorter=by_number)]] = np.arange(len(rows))
        effects = [
            self.coefficients[:, self.predictors.mean.effects[a].place.start + touched] for a in self.terms
        ]
        pull = np.ascontiguousarray(-np.einsum("sab,bsj->jas", self.precision, np.array(effects)))
        precision = np.ascontiguousarray(np.moveaxis(self.precision, 0, -1))
        groups = _Groups(starts, self.is_counted[members], wanted, self.multipliers[members], precision, pull)

        outputs = self.predictors.outputs(self.coefficients, self.predictors.data.take(members))
        found, shape = np.empty((len(rows), len(self.coefficients))), (len(self.coefficients), len(members))
        if family.is_normal:
            residuals = np.ascontiguousarray(self.y[members, None] - outputs[0].T)
            variances = np.ascontiguousarray(np.broadcast_to(np.exp(2 * outputs[1]), shape).T)
            _normal(groups, residuals, variances, found)
        else:
            count = len(family.per_row)
            linear = np.stack([np.broadcast_to(each, shape) for each in outputs[:count]], axis=1)
            shared = np.hstack([*outputs[count:], np.zeros((shape[0], 3))])
            _by_quadrature(
                rows_address(family.name),
                groups,
                self.y[members],
                linear,
                shared,
                self._directions[members],
                family.additive_sd is not None,
                found,
            )
        return found + self.constants[rows, None]

    @cached_property
    def _directions(self) -> FloatArray:
        """Return the direction in which each row moves its group's effects; NaN if it hardly does.

        Any direction gives the right answer, and under normal theory this one integrates as well as all.
        """
        family, count, z = self.predictors.family, len(self.predictors.family.per_row), self.multipliers
        centre = self.coefficients.mean(axis=0, keepdims=True)
        outputs = [each[0] for each in self.predictors.outputs(centre, self.predictors.data)]
        linear = np.array([np.broadcast_to(each, len(z)) for each in outputs[:count]])
        precision = np.linalg.inv(self.predictors.mean.covariance(centre, self.terms)[0])
        step = np.zeros(linear.shape)
        step[0] = _DIFFERENCE * (np.exp(linear[1]) if family.additive_sd else 1.0)
        shared = np.concatenate([*outputs[count:], np.zeros(0)])
        below, above = (row_slopes(family, self.y, linear + side, shared) for side in (-step, step))
        # The squared score stands in for the curvature where an outlier's is small or negative.
        weights = np.maximum((below - above) / (2 * step[0]), 0.0)
        influence = np.maximum(weights, below * above)
        information = np.zeros((len(self.starts) - 1, *precision.shape))
        np.add.at(
            information, self.level, (weights * self.is_counted)[:, None, None] * z[:, :, None] * z[:, None]
        )
        directions = np.einsum("iab,ib->ia", np.linalg.inv(precision + information)[self.level], z)
        variances = np.sum(directions * z, axis=1)
        is_high = (influence * variances > _HIGH_LEVERAGE) & (variances > 0)
        return np.divide(
            directions, np.sqrt(variances)[:, None], out=np.full(z.shape, np.nan), where=is_high[:, None]
        )


@allocating_kernel
def _normal(groups: _Groups, residuals: FloatArray, variances: FloatArray, found: FloatArray) -> None:
    """Overwrite `found` by the closed form. `residuals` are about the drawn effects."""
    size, draws = groups.multipliers.shape[1], residuals.shape[1]
    factor, score, whitened = np.empty((size, size, draws)), np.empty((size, draws)), np.empty((size, draws))
    shift, spread = np.empty(draws), np.empty(draws)
    for j in range(len(groups.starts) - 1):
        for a in range(size):
            for s in range(draws):
                score[a, s] = groups.pull[j, a, s]
            for b in range(a + 1):
                for s in range(draws):
                    factor[a, b, s] = groups.precision[a, b, s]
        for i in range(groups.starts[j], groups.starts[j + 1]):
            for a in range(size if groups.is_counted[i] else 0):
                z = groups.multipliers[i, a]
                for s in range(draws):
                    score[a, s] += z * residuals[i, s] / variances[i, s]
                for b in range(a + 1):
                    product = z * groups.multipliers[i, b]
                    for s in range(draws):
                        factor[a, b, s] += product / variances[i, s]
        factorise_batch(factor.ravel(), size, draws)
        forward_batch(factor.ravel(), size, draws, score.ravel())
        for i in range(groups.starts[j], groups.starts[j + 1]):
            if groups.wanted[i] < 0:
                continue
            for a in range(size):
                whitened[a] = groups.multipliers[i, a]
            forward_batch(factor.ravel(), size, draws, whitened.ravel())
            clear(shift)
            clear(spread)
            for a in range(size):
                for s in range(draws):
                    shift[s] += whitened[a, s] * score[a, s]
                    spread[s] += whitened[a, s] ** 2
            own, is_counted = found[groups.wanted[i]], groups.is_counted[i]
            for s in range(draws):
                inflation = 1 / (1 - spread[s] / variances[i, s])  # from deleting the row
                error = (residuals[i, s] - shift[s]) * (inflation if is_counted else 1.0)
                variance = variances[i, s] * inflation if is_counted else variances[i, s] + spread[s]
                own[s] = -0.5 * (error * error / variance + log(variance)) - HALF_LOG_2PI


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
        curvature = (slope - _along(line, mode + _DIFFERENCE * sd, True)[1]) / (_DIFFERENCE * sd)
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
        for node in range(len(distances)):
            t = mode + sd * distances[node]
            share = _share(line.modes[:count], k, t) if count > 1 else 1.0
            total += share * sd * widths[node] * math.exp(_along(line, t, False)[0] - peak)
    return peak + math.log(total)


@allocating_kernel
def _log_integrals(
    address: int,
    groups: _Groups,
    group: int,
    rows: IntArray,
    direction: FloatArray,
    y: FloatArray,
    linear: FloatArray,
    shared: FloatArray,
    has_heavy_tails: bool,
) -> FloatArray:
    """Return each draw's log integral of some rows' likelihood, over their group's effects along a line."""
    grid = _SPACING * np.arange(-_NODES, _NODES + 1)
    distances, widths, (draws, slots, _), n = np.sinh(grid), _SPACING * np.cosh(grid), linear.shape, len(rows)
    start, moved, slopes, found = np.empty(slots * n), np.empty(3 * n), np.empty(3 * n + 3), np.empty(draws)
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


def _by_quadrature(
    address: int,
    groups: _Groups,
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
