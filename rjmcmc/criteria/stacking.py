"""The mixture of predictive distributions that scores best (Yao, Vehtari, Simpson and Gelman 2018)."""

import hashlib

import numpy as np
from numpy.typing import ArrayLike

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.criteria.inputs import by_model

_MAX_STEPS = 200  # about ten are usual
_RIDGE = 1e-10  # keeps the step defined when one model is a mixture of others
_LEAST_CURVATURE = 1e-30
_LEAST_GAIN, _LEAST_MOVE, _LEAST_STEP = 1e-14, 1e-10, 1e-12  # in the score, a weight and the line search
_LEAST_SLOPE = 1e-15  # at which a weight held at 0 is freed
_LARGEST_FALL = 0.9  # of a density in one step
_ARMIJO = 0.1  # share of the first-order gain that a step must make
_PIVOTS_PER_MODEL = 10


def stacking_weights(pointwise_elpd: ArrayLike) -> FloatArray:
    """Return the weights w, summing to 1, that maximise ``sum_i log sum_m w_m exp(elpd_mi)``.

    Parameters
    ----------
    pointwise_elpd
        Shape ``(models, observations)``: leave-one-out log densities. Identical models share their weight
        equally.
    """
    elpd = by_model(pointwise_elpd)
    distinct, group, copies = np.unique(_first_copies(elpd), return_inverse=True, return_counts=True)
    elpd -= elpd.max(axis=0)
    density = np.exp(elpd, out=elpd)
    return (_maximise(density if len(distinct) == len(density) else density[distinct]) / copies)[group]


def _first_copies(elpd: FloatArray) -> IntArray:
    """Return, for each model, the first one with the same values."""
    first: dict[bytes, int] = {}
    return np.array([first.setdefault(hashlib.sha256(row.data).digest(), m) for m, row in enumerate(elpd)])


def _maximise(density: FloatArray) -> FloatArray:
    """Take Newton steps on the simplex. The score is concave, so they end at its maximum."""
    models, observations = density.shape
    weights = np.full(models, 1 / models)
    excess = np.empty_like(density)
    for _ in range(_MAX_STEPS):
        # Adding d to the weights, where d sums to 0, adds the mean of log1p(d @ excess) to the mean score.
        np.divide(density, weights @ density, out=excess)
        excess -= 1
        gradient = excess.mean(axis=1)
        if gradient.max() < _LEAST_GAIN:  # by concavity, no more than this is left to gain
            break
        direction = _newton_target(weights, gradient, excess @ excess.T / observations) - weights
        step = _step_length(direction @ excess)
        weights = weights + step * direction
        if step * np.abs(direction).max() < _LEAST_MOVE:
            break
    return weights / weights.sum()


def _step_length(change: FloatArray) -> float:
    """Backtrack until the score gains, given the relative change that a full step makes in each density."""
    # Newton's method is slow to recover from a density near 0, so none may fall more than tenfold.
    step, slope = _LARGEST_FALL / max(_LARGEST_FALL, -change.min()), change.mean()
    while slope > 0 and step > _LEAST_STEP:
        if np.log1p(step * change).mean() >= _ARMIJO * step * slope:
            return step
        step /= 2
    return 0.0


def _newton_target(weights: FloatArray, gradient: FloatArray, curvature: FloatArray) -> FloatArray:
    """Maximise the score's quadratic approximation over the simplex, by an active-set method."""
    curvature = curvature + np.diag(_RIDGE * curvature.diagonal() + _LEAST_CURVATURE)
    target, free = weights.copy(), weights > 0
    for _ in range(_PIVOTS_PER_MODEL * len(weights)):  # a bound only against cycling on rounding errors
        move = _best_move(gradient - curvature @ (target - weights), curvature, free)
        blocked = np.flatnonzero(target + move < 0)
        if blocked.size:  # go as far as the first weight to reach 0, and hold it there
            reach = target[blocked] / -move[blocked]
            target = np.maximum(target + reach.min() * move, 0.0)
            target[blocked[reach.argmin()]], free[blocked[reach.argmin()]] = 0.0, False
            continue
        target += move
        slope = gradient - curvature @ (target - weights)
        gain = np.where(free, 0.0, slope - slope @ target)
        if gain.max() < _LEAST_SLOPE:
            break
        free[gain.argmax()] = True
    return target


def _best_move(slope: FloatArray, curvature: FloatArray, free: BoolArray) -> FloatArray:
    """Return the Newton move of the free weights that keeps their sum, by a Lagrange multiplier."""
    count = int(free.sum())
    system = np.ones((count + 1, count + 1))
    system[:count, :count], system[count, count] = curvature[np.ix_(free, free)], 0.0
    move = np.zeros(len(slope))
    move[free] = np.linalg.solve(system, np.append(slope[free], 0.0))[:count]
    return move
