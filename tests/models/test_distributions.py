"""Priors and densities, against scipy.stats."""

import numpy as np
import pytest
from scipy import stats

from rjmcmc import densities, priors
from rjmcmc.errors import ModelError
from rjmcmc.models.parameters import Parameters
from rjmcmc.models.priors import transforms


@pytest.mark.parametrize(
    ("name", "arguments", "right"),
    [
        ("normal_logpdf", (1, 2), stats.norm(1, 2)),
        ("student_t_logpdf", (3, 1, 2), stats.t(3, 1, 2)),
        ("cauchy_logpdf", (1, 2), stats.cauchy(1, 2)),
        ("laplace_logpdf", (1, 2), stats.laplace(1, 2)),
        ("lognormal_logpdf", (1, 2), stats.lognorm(2, scale=np.e)),
        ("exponential_logpdf", (2,), stats.expon(scale=0.5)),
        ("gamma_logpdf", (3, 2), stats.gamma(3, scale=0.5)),
        ("beta_logpdf", (3, 2), stats.beta(3, 2)),
        ("bernoulli_logpmf", (0.3,), stats.bernoulli(0.3)),
        ("binomial_logpmf", (9, 0.3), stats.binom(9, 0.3)),
        ("poisson_logpmf", (3,), stats.poisson(3)),
        ("negative_binomial_logpmf", (3, 2), stats.nbinom(2, 0.4)),
    ],
)
def test_a_density_matches_scipy(name, arguments, right):
    x, function = np.array([-1, 0, 0.3, 1, 4, 500]), getattr(densities, name)
    expected = right.logpmf(x) if name.endswith("pmf") else right.logpdf(x)
    np.testing.assert_allclose(function(x, *map(float, arguments)), expected, rtol=1e-10)
    with np.errstate(invalid="ignore"):
        assert np.isnan(function(0.3 if name == "beta_logpdf" else 1.0, *map(float, arguments[:-1]), -1.0))


@pytest.mark.parametrize(
    ("prior", "right"),
    [
        (priors.Normal(1, 2), stats.norm(1, 2)),
        (priors.StudentT(3, 1, 2), stats.t(3, 1, 2)),
        (priors.Cauchy(1, 2), stats.cauchy(1, 2)),
        (priors.Laplace(1, 2), stats.laplace(1, 2)),
        (priors.LogNormal(1, 2), stats.lognorm(2, scale=np.e)),
        (priors.HalfNormal(2), stats.halfnorm(0, 2)),
        (priors.HalfCauchy(2), stats.halfcauchy(0, 2)),
        (priors.Exponential(2), stats.expon(scale=0.5)),
        (priors.Gamma(0.3, 2), stats.gamma(0.3, scale=0.5)),
        (priors.InverseGamma(3, 2), stats.invgamma(3, scale=2)),
        (priors.Beta(3, 0.5), stats.beta(3, 0.5)),
        (priors.Uniform(-1, 3), stats.uniform(-1, 4)),
    ],
    ids=lambda value: getattr(value, "label", ""),
)
def test_a_prior_matches_scipy(prior, right):
    parameters, theta = Parameters({"x": prior}), np.zeros(1)
    for z in np.array([[-2.0], [0.3], [1.5]]):
        log_density = transforms.constrain(parameters.elements, z, theta)
        stretch = np.ptp(parameters.constrained(np.array([z - 1e-6, z + 1e-6]))) / 2e-6
        assert log_density - np.log(stretch) == pytest.approx(right.logpdf(theta[0]), abs=1e-6)
    drawn = parameters.constrained(parameters.draw(np.random.default_rng(1), 20_000))
    assert stats.kstest(drawn[:, 0], right.cdf).pvalue > 1e-5


def test_dirichlet_shares_and_dependent_priors_have_the_right_margins():
    given = {"x": priors.Normal("mean", 4), "mean": priors.Normal(1, 3), "w": priors.Dirichlet([1, 2, 3])}
    parameters = Parameters(given)
    drawn = parameters.named(parameters.constrained(parameters.draw(np.random.default_rng(1), 20_000)))
    assert stats.kstest(drawn["x"], stats.norm(1, 5).cdf).pvalue > 1e-5
    assert stats.kstest(drawn["w"][:, 1], stats.beta(2, 4).cdf).pvalue > 1e-5


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"x": priors.Normal(0, "s")}, "no parameter"),
        ({"x": priors.Normal(0, "s"), "s": priors.Normal()}, "can be negative"),
        ({"x": priors.Normal("y"), "y": priors.Normal("x")}, "circle"),
        ({"x": stats.norm()}, "rjmcmc.priors"),
    ],
)
def test_priors_that_make_no_sense_are_refused(given, message):
    with pytest.raises(ModelError, match=message):
        Parameters(given)
