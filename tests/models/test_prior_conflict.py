"""Priors that conflict with the data are named, and few others are."""

import numpy as np
import pytest
from scipy import stats

from calibration import conflict as cases
from rjmcmc import Regression, Subsets, priors, sample, score
from rjmcmc.models.abilities import conflicts_of
from rjmcmc.models.conflict.prior_tails import tail_probability
from rjmcmc.models.parameters import Parameters
from rjmcmc.tables import read_table
from tests.support import CARS


def conflicts(candidates, data):
    """A formula's conflicts need no draws."""
    space = candidates.bind(read_table(data))
    return conflicts_of(space, None if space.index.terms else 0, None)


def test_an_intercept_that_hands_its_work_to_the_groups():
    rng, group = np.random.default_rng(0), np.arange(180) // 10
    data = {"g": group, "y": 250 + 37 * rng.normal(size=18)[group] + 30 * rng.normal(size=180)}
    found = score(
        sample(Regression("y ~ (1 | g)", priors={"Intercept": "normal(0, 20)"}), data, seed=1), refits=0
    )
    (only,) = found.to_dict()["prior_conflicts"]
    assert only["value"] == pytest.approx(data["y"].mean(), abs=1)
    assert found.verdict.startswith("The prior Intercept ~ normal(0, 20) conflicts with the data, which put")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"speed": "normal(0, 0.01)"}, {"speed": 3.93}),
        ({"speed": "uniform(0, 1)"}, {"speed": 3.93}),
        ({"sigma": "half_normal(1)"}, {"sigma": 15.07}),
        ({"precision": "gamma(20, 20)"}, {"precision": 15.07**-2}),
        ({"coefficients": "normal(0, 100)", "precision": "gamma(0.001, 0.001)"}, {}),
        ({"speed": "half_normal(1e6)", "sigma": "half_cauchy(1e6)"}, {}),
    ],
)
def test_the_data_say_what_least_squares_does(given, expected):
    found = conflicts(Regression("dist ~ speed", priors=given), CARS)
    assert {each.parameter: each.value for each in found} == pytest.approx(expected, rel=0.03)


def test_collinear_terms_cannot_hide_behind_one_another():
    assert conflicts(
        Subsets(
            "dist ~ speed + speed^2", priors={"speed": "normal(0, 0.001)", "speed^2": "normal(0, 0.001)"}
        ),
        CARS,
    )


def test_separated_outcomes_give_a_side_but_no_estimate():
    data = {"x": np.linspace(-1, 1, 200), "y": np.arange(200) >= 100}
    (found,) = conflicts(Regression("y ~ x", priors={"x": "normal(0, 1)"}), data)
    assert found.side == "above"


@pytest.mark.parametrize("case", [cases.normal, cases.eight_rows, cases.groups, cases.subsets])
def test_false_alarms_are_few_and_true_ones_many(case):
    def rate(shift, count):
        tables = (case(np.random.default_rng(seed), shift) for seed in range(count))
        return np.mean([bool(conflicts(*each)) for each in tables])

    assert rate(0.0, 100) <= 0.05 and rate(cases.SHIFT, 20) >= 0.7


def test_the_archive_of_a_users_model_keeps_its_conflicts(tmp_path):
    models, data = cases.own_model(np.random.default_rng(1), 0.0)
    data["y"] = np.random.default_rng(1).normal(*cases.saturating([18, 6, 0.2], data["dose"]))
    run = sample(models, data, seed=1, output=tmp_path / "run.h5")
    found = score(tmp_path / "run.h5", refits=0).to_dict()["prior_conflicts"]
    assert found == score(run, refits=0).to_dict()["prior_conflicts"]
    assert {each["parameter"]: each["side"] for each in found} == {"top": "near", "half": "above"}


@pytest.mark.parametrize(
    ("prior", "peer"),
    [
        (priors.Normal(1, 2), stats.norm(1, 2)),
        (priors.StudentT(3, 1, 2), stats.t(3, 1, 2)),
        (priors.Cauchy(1, 2), stats.cauchy(1, 2)),
        (priors.Laplace(1, 2), stats.laplace(1, 2)),
        (priors.LogNormal(0, 2), stats.lognorm(2)),
        (priors.HalfNormal(2), stats.halfnorm(0, 2)),
        (priors.HalfCauchy(2), stats.halfcauchy(0, 2)),
        (priors.Exponential(2), stats.expon(0, 0.5)),
        (priors.Gamma(3, 2), stats.gamma(3, 0, 0.5)),
        (priors.InverseGamma(3, 2), stats.invgamma(3, 0, 2)),
        (priors.Beta(2, 3), stats.beta(2, 3)),
        (priors.Beta(2, 1), stats.beta(2, 1)),
    ],
    ids=lambda value: getattr(value, "label", ""),
)
def test_tail_probabilities_are_uniform_under_the_prior(prior, peer):
    values = peer.ppf((np.arange(1000) + 0.5) / 1000)
    tails = tail_probability(Parameters({"a": prior}).elements[0], values)
    assert np.mean(tails < 0.1) == pytest.approx(0.1, abs=0.002)
