"""Fitting the quadratic approximation that standardises scaled effects (see standardised.py)."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.models.calls import OutOfCalls, at_most
from rjmcmc.models.density import Density
from rjmcmc.models.optimise.bfgs import BfgsState, maximise
from rjmcmc.models.priors import transforms
from rjmcmc.samplers.adaptation.scales import Scales, find_scales
from rjmcmc.samplers.adaptation.standardised import Standardisation

_SHARE = 0.3  # of a limit on the calls of adaptation
_CLIMB_CALLS = 80  # for each parameter: far from where it was made, an expansion is not worth following
_MOST_EXPANSIONS, _SETTLED = 15, 0.3  # the latter is a change in the highest log density
_STEP = 0.02  # of a finite difference, in units over which the log-likelihood's second difference is 1
_UNIT_TRIES, _MOST_RESCALING, _WIDEST_UNIT = 12, 100.0, 1e20
_SHIFTS = (0, -1, 1, -2, 2, -4, 4, -8)  # of a scale's z


def standardisation(rng: Generator, density: Density) -> Standardisation | None:
    """Return None if there are no scaled effects, or too few calls to learn about them."""
    if not density.traits.is_opaque:
        return None
    try:
        with at_most(_SHARE * density.traits.most_calls):
            scales = find_scales(rng, density)
            return scales and _fitted(density, scales)
    except OutOfCalls:
        return None


def _fitted(density: Density, scales: Scales) -> Standardisation | None:
    """Expand the likelihood, climb in the new variables, and repeat.

    The mode in those variables is nearly that of the scales' marginal posterior. The joint mode is of no
    use: it has huge scales and tiny effects.
    """
    z, found, height = _without_effects(density, scales), None, -np.inf
    for _ in range(_MOST_EXPANSIONS):
        fitted = _expanded(density, scales, z)
        if fitted is None:
            break
        standardised, w, last = fitted.applied(density), z.copy(), height
        w[scales.effects] = 0.0
        w = _with_best_scales(standardised, w, scales.places)
        height = _climb(standardised, w)
        if height == -np.inf:
            break
        z, found = fitted.undone(standardised, w[None])[0], fitted
        if abs(height - last) < _SETTLED:
            break
    return found


def _with_best_scales(standardised: Density, w: FloatArray, places: IntArray) -> FloatArray:
    """Try other values of each scale. A w of 0 is Newton's step, which smaller scales damp."""
    for place in np.tile(places, 2):
        trials = w + np.outer(_SHIFTS, np.arange(len(w)) == place)
        w = trials[np.argmax(standardised.at(trials))]
    return w


def _climb(density: Density, z: FloatArray) -> float:
    with suppress(OutOfCalls), at_most(_CLIMB_CALLS * len(z)):
        maximise(density.target, z, density.work(), BfgsState.empty(len(z), has_gradient=False))
    return float(density.at(z[None])[0])


def _without_effects(density: Density, scales: Scales) -> FloatArray:
    """Return the best fit with every effect at 0."""
    elements, z = density.target.elements.copy(), scales.origin.copy()
    is_effect = np.isin(elements["index"], scales.effects)
    elements["arguments"][is_effect, 1], elements["parents"][is_effect, 1] = 0.0, -1
    _climb(replace(density, target=density.target._replace(elements=elements)), z)
    z[scales.places] = scales.origin[scales.places]
    return z


def _expanded(density: Density, scales: Scales, z: FloatArray) -> Standardisation | None:
    likelihood, d, effects = density.without_prior(), len(z), scales.effects
    others = np.setdiff1d(np.arange(d), [*effects, *scales.places])
    widest = np.append(np.full(len(effects), _WIDEST_UNIT), np.ones(len(others)))
    axes = np.eye(d)[np.append(effects, others)]
    units = _units(likelihood, z, axes, widest)
    gradient, hessian = _derivatives(likelihood, z, _STEP * units[:, None] * axes, len(effects))
    if not (np.isfinite(gradient).all() and np.isfinite(hessian).all()):
        return None
    values, vectors = np.linalg.eigh(-hessian[:, : len(effects)])
    curvature = vectors * np.maximum(values, 0) @ vectors.T

    in_logs = transforms.positives(density.target.elements)
    in_logs[effects] = False
    x = _x(density, in_logs, z[None])[0]
    x_units = (
        np.diag((_x(density, in_logs, z + _STEP * units[:, None] * axes) - x)[len(effects) :, others]) / _STEP
    )
    slopes = np.zeros((len(effects), d + 1))
    slopes[:, others] = hessian[:, len(effects) :] / np.where(x_units != 0, x_units, np.inf)
    slopes[:, d] = gradient + curvature @ (z[effects] / units[: len(effects)]) - slopes[:, :d] @ x

    knots = np.array(
        [
            _along(density, in_logs, scales.origin, *each)
            for each in zip(scales.places, scales.knots, strict=True)
        ]
    )
    effect, scale = scales.pairs.T
    terms = [
        _extrapolated(x[scales.places[k]], knots[k], logs) for k, logs in zip(scale, scales.logs, strict=True)
    ]
    log_scales = -np.log(units[: len(effects)]) - np.bincount(effect, terms).astype(float)
    return Standardisation(
        effects, scales.places, scales.pairs, scales.logs, knots, in_logs, log_scales, curvature, slopes
    )


def _units(likelihood: Density, z: FloatArray, axes: FloatArray, widest: FloatArray) -> FloatArray:
    """Return the step along each axis over which the second difference is about 1."""
    units, level = np.ones(len(axes)), likelihood.at(z[None])[0]
    for _ in range(_UNIT_TRIES):
        steps = units[:, None] * axes
        falls = np.abs(2 * level - likelihood.at(z + steps) - likelihood.at(z - steps))
        factors = np.clip(falls, _MOST_RESCALING**-2, _MOST_RESCALING**2) ** -0.4  # short of 0.5, to settle
        units = np.minimum(units * factors, widest)
    return units


def _derivatives(
    likelihood: Density, z: FloatArray, steps: FloatArray, count: int
) -> tuple[FloatArray, FloatArray]:
    """Return the first `count` rows of the gradient and the Hessian, in units of `steps` / _STEP."""
    level = likelihood.at(z[None])[0]
    with np.errstate(invalid="ignore"):
        above, below = likelihood.at(z + steps) - level, likelihood.at(z - steps) - level
        along, hessian = above + below, np.diag(above + below)
        for i in range(count):
            both = steps[i] + steps[i + 1 :]
            together = likelihood.at(z + both) + likelihood.at(z - both) - 2 * level
            hessian[i, i + 1 :] = hessian[i + 1 :, i] = (together - along[i] - along[i + 1 :]) / 2
        return (above - below)[:count] / (2 * _STEP), hessian[:count] / _STEP**2


def _theta(density: Density, z: FloatArray) -> FloatArray:
    theta = np.zeros(z.shape)
    transforms.constrain_each(density.target.elements, np.ascontiguousarray(z), theta)
    return theta


def _x(density: Density, in_logs: BoolArray, z: FloatArray) -> FloatArray:
    x = _theta(density, z)
    x[:, in_logs] = np.log(x[:, in_logs])
    return x


def _along(
    density: Density, in_logs: BoolArray, origin: FloatArray, place: int, knots: FloatArray
) -> FloatArray:
    points = np.repeat(origin[None], len(knots), axis=0)
    points[:, place] = knots
    return _x(density, in_logs, points)[:, place]


def _extrapolated(x: float, knots: FloatArray, values: FloatArray) -> float:
    k = np.clip(np.searchsorted(knots, x) - 1, 0, len(knots) - 2)
    return float(values[k] + (x - knots[k]) / (knots[k + 1] - knots[k]) * (values[k + 1] - values[k]))
