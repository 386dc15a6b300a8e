"""The distributions of residuals' statistics, against simulated ones."""

import numpy as np
import pytest
from scipy import special, stats

from rjmcmc.criteria import residuals
from rjmcmc.numerics.normal import normal_cdf, normal_quantile
from tests.support import assert_within_errors

DRAWS = 20_000
OF_RESIDUALS = {
    "dispersion": residuals.dispersion,
    "highest": residuals.highest,
    "lowest": residuals.lowest,
    "sizes": lambda z: residuals.dispersion(residuals.sizes(z)),
    "skewness": lambda z: residuals.skewness(residuals.standardised(z)),
    "kurtosis": lambda z: residuals.kurtosis(residuals.standardised(z)),
    "serial": lambda z: residuals.serial_correlation(residuals.standardised(z)),
    "bins": lambda z: residuals.between_bins(residuals.standardised(z), np.arange(len(z))[:, None] % 5),
}


@pytest.mark.parametrize("n", [20, 100])
@pytest.mark.parametrize("name", OF_RESIDUALS)
def test_tail_areas_are_uniform_for_normal_residuals(name, n):
    found = OF_RESIDUALS[name](np.random.default_rng(n).standard_normal((n, DRAWS)))
    shares = np.array([0.01, 0.05, 0.95, 0.99])
    errors = np.hypot(np.sqrt(shares * (1 - shares) / DRAWS), 0.001)  # the second is the approximations'
    assert_within_errors(np.mean(found.p[:, None] < shares, axis=0), errors, shares)
    assert_within_errors(np.mean(found.observed < found.quantile(0.95)[0]), errors[2], 0.95)


def test_the_number_of_zeros_has_nearly_its_exact_distribution():
    chances = np.random.default_rng(0).beta(1, 4, 60)
    exact = stats.poisson_binom(chances)
    for count in (0, 6, 12, 20):
        found = residuals.zeros(count, chances[:, None])
        assert found.p[0] == pytest.approx(exact.sf(count) + exact.pmf(count) / 2, rel=0.15)
    assert [found.quantile(p)[0] for p in (0.05, 0.95)] == pytest.approx(exact.ppf([0.05, 0.95]), abs=1)
    assert residuals.zeros(0, np.zeros((5, 1))).p[0] == 0.5 and residuals.zeros(1, np.zeros((5, 1))).p[0] == 0


@pytest.mark.parametrize("rarity", [1, 100])
def test_patterns_in_zeros_and_ones_are_judged_fairly_even_if_one_is_rare(rarity):
    rng = np.random.default_rng(0)
    chances, bins = rng.beta(1, rarity, (200, 1)), np.arange(200)[:, None] % 5
    p = [
        residuals.zeros_between_bins(rng, rng.random(200) < chances[:, 0], chances, bins).p[0]
        for _ in range(1000)
    ]
    assert stats.kstest(p, "uniform").pvalue > 1e-4 and min(p) > 1e-6


def test_the_residuals_of_counts_are_normal():
    rng = np.random.default_rng(0)
    y = rng.poisson(0.7, (DRAWS, 1))
    found = residuals.quantile_residuals(rng, stats.poisson.cdf(y - 1, 0.7), stats.poisson.cdf(y, 0.7))
    assert stats.kstest(found.ravel(), "norm").pvalue > 1e-4


def test_bins_keep_ties_together():
    assert list(residuals.binned(np.array([0, 0, 0, 0, 0, 3, 1, 2]), 2)) == [0, 0, 0, 0, 0, 1, 1, 1]
    assert list(residuals.binned(np.array([5, 5, 5, 5, 5, 5, 1, 2]), 2)) == [1, 1, 1, 1, 1, 1, 0, 0]
    assert list(residuals.binned(np.array([7, 2, 7, 4]), None)) == [2, 0, 2, 1]


def test_the_normal_distribution_is_scipys():
    z = np.linspace(-8, 5, 27).reshape(3, 9).T
    np.testing.assert_allclose(normal_cdf(z), special.ndtr(z), rtol=1e-12)
    np.testing.assert_allclose(normal_quantile(special.ndtr(z)), z, atol=1e-8)
