"""Functions that several tests use, since each new one costs a compilation."""

import numpy as np

import rjmcmc
from rjmcmc.priors import HalfNormal, Normal

_rng = np.random.default_rng(0)
X = np.linspace(0, 1, 20)
LINE = {"x": X, "y": 2 * X + _rng.normal(size=20), "group": list("abcd") * 5}


def linear(theta, design, sd):
    """The last parameters are the coefficients; any before them belong to the priors."""
    mean = np.zeros(len(design))
    for i in range(len(design)):
        for j in range(design.shape[1]):
            mean[i] += design[i, j] * theta[len(theta) - design.shape[1] + j]
    return mean, sd


def slope(theta, x):
    return theta[0] * x, theta[1]


def model(predictor=slope, name="m", **options):
    given = {"family": "normal", "predictor": predictor} if predictor else {}
    defaults = {"response": "y", "priors": {"a": Normal(0, 3), "s": HalfNormal(2)}}
    return rjmcmc.Model(name, **defaults | given | options)


def scored(candidates, data, seed=1, **options):
    """Return the rows of a run that converged."""
    found = rjmcmc.score(rjmcmc.sample(candidates, data, seed=seed, **options))
    assert found.diagnostics["converged"], found.notes
    return found.rows


def log_evidence(design, y, prior_sd, sd):
    """Of a linear model with independent normal coefficients and known noise."""
    scaled = design * prior_sd / sd
    precision = scaled.T @ scaled + np.eye(design.shape[1])
    mean = np.linalg.solve(precision, scaled.T @ y / sd)
    squares = np.sum((y / sd - scaled @ mean) ** 2) + mean @ mean
    return -0.5 * (squares + np.linalg.slogdet(precision)[1]) - len(y) * np.log(sd * np.sqrt(2 * np.pi))
