"""A small table with a response for each kind of family, and independent exact answers."""

import numpy as np
import pandas as pd
from scipy import optimize, special, stats


def _table(n=60):
    rng = np.random.default_rng(0)
    x, z, trials = 10 + 3 * rng.normal(size=n), rng.normal(size=n), rng.integers(1, 9, n)
    linear = 0.15 * (x - 10) + 0.2 * z
    columns = {
        "y": np.exp(1 + 0.3 * linear + 0.25 * rng.standard_t(5, n)),
        "count": rng.poisson(trials * np.exp(linear / 3)),
        "answer": np.where(rng.random(n) < special.expit(2 * linear), "yes", "no"),
    }
    return pd.DataFrame({"x": x, "z": z, "f": rng.choice(list("abc"), n), "trials": trials, **columns})


TABLE = _table()


def sparse_signal(rows, predictors):
    """Return a table in which only x0, x1 and x2 matter."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, predictors))
    return pd.DataFrame(x).add_prefix("x").assign(y=x[:, :3] @ [1, -1, 1.5] + rng.normal(size=rows))


def log_normal_density(residuals, covariance, variances):
    """Return the log density of N(0, covariance + variance I), for each variance."""
    values, vectors = np.linalg.eigh(covariance)
    totals = np.maximum(values, 0) + variances[:, None]
    return -0.5 * np.sum(np.log(2 * np.pi * totals) + (residuals @ vectors) ** 2 / totals, axis=1)


def log_grid(prior, count=300):
    """Return values of a positive parameter, and the logs of their prior masses."""
    logs = np.linspace(*np.log(prior.ppf([1e-7, 1 - 1e-7])), count)
    return np.exp(logs), prior.logpdf(np.exp(logs)) + logs + np.log(logs[1] - logs[0])


def linear_evidence(residuals, covariance, sigma_prior):
    """Return the log evidence of a normal regression whose curve has a normal prior."""
    sigma, masses = log_grid(sigma_prior)
    return special.logsumexp(log_normal_density(residuals, covariance, sigma**2) + masses)


def sampled_evidence(log_posterior, dimension, count=30_000):
    """Return a log evidence to about 0.005, by importance sampling from a Student-t at the mode."""
    rng = np.random.default_rng(0)
    mode = optimize.minimize(lambda point: -log_posterior(point[None])[0], np.full(dimension, 0.1))
    centre, shape = mode.x, mode.hess_inv + 0.003 * np.eye(dimension)
    for size in (4000, 4000, count):
        proposal = stats.multivariate_t(centre, shape, 6)
        points = proposal.rvs(size, rng)
        logs = log_posterior(points) - proposal.logpdf(points)
        weights = special.softmax(logs)
        centre, shape = weights @ points, np.cov(points.T, aweights=weights)
    assert 1 / np.sum(weights**2) > count / 2
    return special.logsumexp(logs) - np.log(count)
