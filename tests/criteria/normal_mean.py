"""A model with closed forms: y ~ Normal(mean, 1), with a flat prior on the mean."""

import numpy as np

Y = np.random.default_rng(0).normal(size=30)


def normal_logpdf(y, mean, variance):
    return -((y - mean) ** 2 / variance + np.log(2 * np.pi * variance)) / 2


def posterior_means(seed, chains=4, draws=500, correlation=0.0, y=Y):
    """Return exact draws of the mean, as an autoregression within each chain."""
    z = np.random.default_rng(seed).standard_normal((chains, draws))
    for t in range(1, draws if correlation else 0):
        z[:, t] = correlation * z[:, t - 1] + np.sqrt(1 - correlation**2) * z[:, t]
    return y.mean() + z / np.sqrt(len(y))


def log_likelihood(seed=1, y=Y, **options):
    return normal_logpdf(y, posterior_means(seed, y=y, **options)[:, :, None], 1)


def exact_loo(y=Y):
    n = len(y)
    return normal_logpdf(y, (y.sum() - y) / (n - 1), n / (n - 1)).sum()


def exact_lppd(y=Y):
    return normal_logpdf(y, y.mean(), 1 + 1 / len(y)).sum()


def exact_waic_penalty(penalty, y=Y):
    n = len(y)
    if penalty == "variance":
        return y.var() + 1 / (2 * n)
    return 2 * (exact_lppd(y) - normal_logpdf(y, y.mean(), 1).sum() + 1 / 2)


def assert_calibrated(estimates, errors, exact):
    """Check that the misses of 100 or more runs, in units of their stated errors, have a size of about 1."""
    misses = (np.array(estimates) - exact) / np.array(errors)
    assert 0.75 < np.sqrt(np.mean(misses**2)) < 1.3
