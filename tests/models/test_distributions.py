"""Families, priors and densities, against scipy.stats."""

import numpy as np
import pytest
from scipy import stats

from rjmcmc import densities, priors
from rjmcmc.errors import ModelError
from rjmcmc.models.families import FAMILIES
from rjmcmc.models.families.family import IDENTITY, LOG
from rjmcmc.models.parameters import Parameters
from rjmcmc.models.priors import transforms

WIDE = np.hypot(0.4, 0.3)
# Each family's parameters, and the same distribution as weighted parts.
CASES = {
    "normal": ([1, 2], [(1, stats.norm(1, 2))]),
    "student": ([1, 2, 7], [(1, stats.t(7, 1, 2))]),
    "lognormal": ([1, 0.4], [(1, stats.lognorm(0.4, scale=np.e))]),
    "gamma": ([3, 2], [(1, stats.gamma(2, scale=3 / 2))]),
    "gamma-sd": ([3, 2], [(1, stats.gamma(9 / 4, scale=4 / 3))]),
    "bernoulli": ([0.3], [(1, stats.bernoulli(0.3))]),
    "binomial": ([0.3, 9], [(1, stats.binom(9, 0.3))]),
    "poisson": ([3.5], [(1, stats.poisson(3.5))]),
    "negative-binomial": ([3, 2], [(1, stats.nbinom(2, 0.4))]),
    "contaminated-normal": ([1, 0.4, 0.3, 0.8], [(0.8, stats.norm(1, 0.4)), (0.2, stats.norm(1, WIDE))]),
    "contaminated-lognormal": (
        [0, 0.4, 0.3, 0.8],
        [(0.8, stats.lognorm(0.4)), (0.2, stats.lognorm(WIDE))],
    ),
    "contaminated-student": (
        [1, 0.4, 0.3, 0.8, 9, 5],
        [(0.8, stats.t(9, 1, 0.4)), (0.2, stats.t(5, 1, WIDE))],
    ),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_matches_scipy(name):
    family, (values, parts) = FAMILIES[name], CASES[name]
    y = parts[0][1].ppf([0.001, 0.2, 0.5, 0.9, 0.9999])
    linked = [
        float(x if link == IDENTITY else np.log(x if link == LOG else x / (1 - x)))
        for x, link in zip(values, family.links.values(), strict=True)
    ]
    slots, (prepared, constant) = np.array(family.in_slots(linked, 0.0)), family.prepare(y)

    def row(y, slots):
        return family.row(y, tuple(slots[:3].tolist()), tuple(slots[3:].tolist()))

    density = sum(w * (part.pmf(y) if family.discrete else part.pdf(y)) for w, part in parts)
    np.testing.assert_allclose(constant + [row(x, slots)[0] for x in prepared], np.log(density), atol=1e-10)
    for x in prepared:
        for j in (0,) if name == "binomial" else range(6):  # the trials are data
            step = 1e-6 * np.eye(6)[j]
            slope = (row(x, slots + step)[0] - row(x, slots - step)[0]) / 2e-6
            assert np.ravel(row(x, slots)[1:])[j] == pytest.approx(slope, abs=1e-6)

    natural, below = family.natural(np.array(linked)), sum(w * part.cdf(y) for w, part in parts)
    mean, square = (sum(w * part.moment(order) for w, part in parts) for order in (1, 2))
    np.testing.assert_allclose(family.cdf(y, *natural), below)
    np.testing.assert_allclose(family.moments(*natural), [mean, square - mean**2])
    drawn = family.draw(np.random.default_rng(1), *(np.full(100_000, float(x)) for x in values))
    np.testing.assert_allclose(np.mean(drawn[:, None] <= y, axis=0), below, atol=4.5 * 0.5 / 100_000**0.5)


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
