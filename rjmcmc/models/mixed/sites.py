"""Gaussian sites for a mixed model's rows, by variational inference (Opper and Archambeau 2009).

A site has the mean slope and curvature of its row's log-likelihood, under the Gaussian that the sites give
the effects. They depend only on the data, and errors in them cost speed, never accuracy.
"""

import math

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.density import Density
from rjmcmc.models.mixed.model import MixedModel, Sites
from rjmcmc.models.optimise.bfgs import BfgsState, maximise
from rjmcmc.models.priors.transforms import constrain
from rjmcmc.models.regression.data_scale import DataScale
from rjmcmc.models.regression.likelihood import row_slopes

_ROUNDS, _UPDATES = 8, 3  # searches for the mode; updates of the sites after each
_SETTLED = 0.5  # gain in the log density from a search, under which the sites have caught up
_DRAWS = 12  # of the effects, for each row's sd
_DAMPING = 0.8
_NODES, _NODE_WEIGHTS = np.array([-1, 0, 1]) * math.sqrt(3), np.array([1, 4, 1]) / 6  # Gauss-Hermite
_LEAST_WEIGHT = 0.1  # of the mean, where an outlier's curvature is negative
_STEP = 0.3  # of a shared parameter on its link scale, to learn how the weights follow it


def fitted_sites(model: MixedModel, scale: DataScale) -> tuple[Sites, FloatArray]:
    """Return the sites, and a z near the posterior mode."""
    sites, z = _first_sites(model, scale), np.zeros(len(model.parametrisation.elements))
    if model.is_integrated:
        return sites, z
    rng = np.random.default_rng(0)
    noise, typical = rng.standard_normal((_DRAWS, model.layout.size)), rng.standard_normal(model.noise_size)
    for done in range(_ROUNDS):
        density = model.density(sites).at_noise(typical)
        before = density.at(z[None])[0]
        gain = maximise(density.target, z, density.work(), BfgsState.empty(len(z), False)) - before
        if done and not gain > _SETTLED:
            break
        for _ in range(_UPDATES):
            sites = _updated(model, model.density(sites), sites, z, noise)
    return sites, z


def _first_sites(model: MixedModel, scale: DataScale) -> Sites:
    """Start from the working response. For the normal family that is exact."""
    predictors, sd = model.predictors, model.predictors.family.residual_sd
    coefficients, slopes = np.zeros((2, len(model.parametrisation.base)))
    weights = scale.weights
    if sd is not None:
        offsets, columns = model.linear_predictors()
        for slot, coefficient, values in columns:
            if slot == 1:
                slopes[coefficient] = -2 * values.mean()
        if predictors.family.additive_sd:
            weights = np.exp(-2 * offsets[1])
        else:
            coefficients[slopes != 0] = math.log(scale.noise)
    return Sites(weights, weights * (scale.working + model.offset), coefficients, slopes)


def _updated(model: MixedModel, density: Density, old: Sites, z: FloatArray, noise: FloatArray) -> Sites:
    own, theta = model.parametrisation, np.zeros(len(z))
    constrain(own.elements, z, theta)
    coefficients = own.coefficients(theta[None])[0]
    linear, columns = model.linear_predictors()
    for slot, coefficient, values in columns:
        linear[slot] += coefficients[coefficient] * values
    thetas = np.broadcast_to(theta, (len(noise) + 1, len(theta)))
    effects = model.effects(density, thetas, np.vstack([np.zeros(noise.shape[1]), noise]))
    added = model.at_rows(effects)
    mean, sd = linear[0] + added[0], np.sqrt(np.mean((added[1:] - added[0]) ** 2, axis=0))

    def averaged(shared: FloatArray) -> tuple[FloatArray, FloatArray]:
        at_nodes = np.array(
            [
                row_slopes(
                    model.predictors.family, model.y, np.vstack([mean + node * sd, linear[1:]]), shared
                )
                for node in _NODES
            ]
        )
        curvature = np.divide(
            at_nodes[0] - at_nodes[-1], np.ptp(_NODES) * sd, out=np.zeros(len(sd)), where=sd > 0
        )
        least = _LEAST_WEIGHT * np.abs(curvature).mean() if model.predictors.family.additive_sd else 0.0
        return _NODE_WEIGHTS @ at_nodes, np.maximum(curvature, least)

    shared, slopes = coefficients[model.shared_places()], old.log_c_slopes.copy()
    slope, weights = averaged(shared)
    if not (np.isfinite(slope).all() and np.isfinite(weights).all() and weights.any()):
        return old
    for j, place in enumerate(model.shared_places()):
        moved = averaged(shared + _STEP * np.eye(len(shared))[j])[1]
        slopes[place] = np.nan_to_num(np.log(moved.sum() / weights.sum()) / _STEP)
    kept = (1 - _DAMPING) * math.exp(old.log_c_slopes @ (coefficients - old.coefficients))
    pulls = _DAMPING * (slope + weights * mean) + kept * old.pulls
    return Sites(_DAMPING * weights + kept * old.weights, pulls, coefficients, slopes)
