"""Each family's density, gradient, distribution function, moments and draws, against scipy.stats."""

import numpy as np
import pytest
from scipy import special, stats

from rjmcmc.errors import ModelError
from rjmcmc.models.families import FAMILIES, family_named
from rjmcmc.models.families.censored import Censored
from rjmcmc.models.families.links import to_link


def on_counts(probabilities, counts=None):
    counts = np.arange(len(probabilities)) if counts is None else counts
    return [(1, stats.rv_discrete(values=(counts, probabilities)))]


def hurdle(count, zi):
    return on_counts(np.append(zi, (1 - zi) * count.pmf(np.arange(1, 200)) / count.sf(0)))


def inflated(count, zi):
    return on_counts((1 - zi) * count.pmf(np.arange(200)) + zi * (np.arange(200) == 0))


def ordinal(latent):
    return on_counts(np.diff(latent.cdf([-np.inf, -0.4, 0.8, np.inf])), [1, 2, 3])


WIDE = np.hypot(0.4, 0.3)
# Each family's parameters, and the same distribution as weighted parts.
CASES = {
    "normal": ([1, 2], [(1, stats.norm(1, 2))]),
    "student": ([1, 2, 7], [(1, stats.t(7, 1, 2))]),
    "lognormal": ([1, 0.4], [(1, stats.lognorm(0.4, scale=np.e))]),
    "gamma": ([3, 2], [(1, stats.gamma(2, scale=3 / 2))]),
    "gamma-sd": ([3, 2], [(1, stats.gamma(9 / 4, scale=4 / 3))]),
    "weibull": ([3, 1.5], [(1, stats.weibull_min(1.5, scale=3))]),
    "beta": ([0.3, 7], [(1, stats.beta(2.1, 4.9))]),
    "bernoulli": ([0.3], [(1, stats.bernoulli(0.3))]),
    "binomial": ([0.3, 9], [(1, stats.binom(9, 0.3))]),
    "beta-binomial": ([0.3, 7, 9], [(1, stats.betabinom(9, 2.1, 4.9))]),
    "poisson": ([3.5], [(1, stats.poisson(3.5))]),
    "negative-binomial": ([3, 2], [(1, stats.nbinom(2, 0.4))]),
    "zero-inflated-poisson": ([1.5, 0.3], inflated(stats.poisson(1.5), 0.3)),
    "zero-inflated-negative-binomial": ([3, 2, 0.3], inflated(stats.nbinom(2, 0.4), 0.3)),
    "hurdle-poisson": ([1.5, 0.3], hurdle(stats.poisson(1.5), 0.3)),
    "hurdle-negative-binomial": ([3, 2, 0.3], hurdle(stats.nbinom(2, 0.4), 0.3)),
    "ordinal": ([0.4, 1.2], ordinal(stats.logistic)),
    "contaminated-normal": ([1, 0.4, 0.3, 0.8], [(0.8, stats.norm(1, 0.4)), (0.2, stats.norm(1, WIDE))]),
    "contaminated-lognormal": (
        [0, 0.4, 0.3, 0.8],
        [(0.8, stats.lognorm(0.4)), (0.2, stats.lognorm(WIDE))],
    ),
    "contaminated-student": (
        [1, 0.4, 0.3, 0.8, 9, 5],
        [(0.8, stats.t(9, 1, 0.4)), (0.2, stats.t(5, 1, WIDE))],
    ),
    "ordinal(probit)": ([0.4, 1.2], ordinal(stats.norm)),
    "ordinal(cloglog)": ([0.4, 1.2], ordinal(stats.gumbel_l)),
}
LINKED = [f"bernoulli({link})" for link in ("probit", "cloglog", "log", "identity")]
CASES |= {name: CASES[name.partition("(")[0]] for name in [*LINKED, "gamma(identity)", "normal(log)"]}


def on_link_scales(family, values):
    return np.array(
        [to_link(link, np.array(float(x))) for x, link in zip(values, family.links.values(), strict=True)]
    )


def checked_rows(family, y, linked, other_ends=None):
    """Return the rows' log densities, once their slopes have been checked."""
    (prepared, constant, known), found = family.observations(y, other_ends), []
    for i, x in enumerate(prepared):

        def row(values, i=i, x=x):
            return family.row(x, (*values.tolist(), *(float(each[i]) for each in known.values())))

        steps = 1e-6 * np.eye(len(linked))[: len(family.parameters)]
        slopes = [(row(linked + step)[0] - row(linked - step)[0]) / 2e-6 for step in steps]
        np.testing.assert_allclose(row(linked)[1], slopes, rtol=1e-6, atol=1e-6)
        found.append(constant[i] + row(linked)[0])
    return found


@pytest.mark.parametrize("name", dict.fromkeys([*FAMILIES, *CASES]))
def test_a_family_matches_scipy(name):
    family, (values, parts) = family_named(name), CASES[name]
    y, linked = parts[0][1].ppf([0.001, 0.2, 0.5, 0.9, 0.9999]), on_link_scales(family, values)
    density = sum(w * (part.pmf(y) if family.discrete else part.pdf(y)) for w, part in parts)
    np.testing.assert_allclose(checked_rows(family, y, linked), np.log(density), atol=1e-10)

    natural, below = family.natural(linked), sum(w * part.cdf(y) for w, part in parts)
    mean, square = (sum(w * part.moment(order) for w, part in parts) for order in (1, 2))
    np.testing.assert_allclose(family.cdf(y, *natural), below)
    np.testing.assert_allclose(family.moments(*natural), [mean, square - mean**2])
    drawn = family.draw(np.random.default_rng(1), *(np.full(100_000, float(x)) for x in values))
    np.testing.assert_allclose(np.mean(drawn[:, None] <= y, axis=0), below, atol=4.5 * 0.5 / 100_000**0.5)


@pytest.mark.parametrize(
    "name", [*(name for name, own in FAMILIES.items() if not own.discrete), "normal(log)"]
)
def test_a_censored_row_has_the_probability_of_its_interval(name):
    family, (values, parts) = Censored(family_named(name)), CASES[name]
    first = parts[0][1]
    low, middle, high, far = *first.ppf([1e-9, 0.3, 0.8]), first.isf(1e-12)
    intervals = [
        (low, -np.inf),
        (high, -np.inf),
        (middle, np.inf),
        (far, np.inf),
        (middle, high),
        (high, far),
    ]
    y, other_ends = np.transpose([*intervals, (middle, middle)])
    exact = [
        sum(w * (part.cdf(a) if b < a else part.sf(a) - part.sf(b)) for w, part in parts)
        for a, b in intervals
    ]
    exact.append(sum(w * part.pdf(middle) for w, part in parts))
    found = checked_rows(family, y, on_link_scales(family, values), other_ends)
    np.testing.assert_allclose(found, np.log(exact), atol=1e-8)


def test_the_probit_keeps_its_digits_far_into_the_tails():
    row = family_named("bernoulli(probit)").row
    for x in (-300.0, -38.0, -7.0, -0.1, 0.0, 2.0, 7.0):
        assert row(1.0, (x,))[0] == pytest.approx(special.log_ndtr(x), rel=1e-12)


def test_a_hurdle_with_a_vanishing_mean_gives_counts_of_one():
    for name, rest in (("hurdle-poisson", ()), ("hurdle-negative-binomial", (0.7,))):
        assert FAMILIES[name].row(1.0, (-60.0, *rest, 0.0))[0] == pytest.approx(np.log(0.5))


def test_a_location_outside_its_range_is_impossible():
    assert family_named("bernoulli(log)").row(1.0, (0.1,))[0] == -np.inf
    assert family_named("gamma(identity)").row(1.0, (-0.1, 0.0))[0] == -np.inf


@pytest.mark.parametrize(
    ("trials", "p", "phi"), [(900, 0.6, 1e6), (5000, 0.3, 0.5), (5000, 0.3, 1e5), (5000, 0.9, 5e3)]
)
def test_the_beta_binomial_cdf_holds_for_many_trials(trials, p, phi):
    y, exact = (
        np.arange(-1.0, trials + 1),
        stats.betabinom(trials, p * phi, (1 - p) * phi).pmf(np.arange(-1, trials + 1)),
    )
    np.testing.assert_allclose(FAMILIES["beta-binomial"].cdf(y, p, phi, trials), np.cumsum(exact), atol=1e-6)


@pytest.mark.parametrize(
    ("typed", "link", "name"),
    [
        ('binomial(link = "probit")', None, "binomial(probit)"),
        ("Gamma(link='log')", None, "gamma"),
        ("cumulative()", "Probit", "ordinal(probit)"),
        ("zero_inflated_negbinomial", None, "zero-inflated-negative-binomial"),
    ],
)
def test_a_family_may_be_named_as_in_r(typed, link, name):
    assert family_named(typed, link=link).name == name


@pytest.mark.parametrize(
    ("typed", "link", "message"),
    [("poisson", "probit", "Use log or identity"), ("binomial(probit)", "logit", "has a link already")],
)
def test_a_link_that_does_not_fit_is_refused(typed, link, message):
    with pytest.raises(ModelError, match=message):
        family_named(typed, link=link)
