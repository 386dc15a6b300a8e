"""Quantiles from a few draws are those of all the draws, within the errors that they state."""

import numpy as np
import pytest
from scipy import optimize, stats

import rjmcmc
from rjmcmc.comparison import predictions, predictive_quantiles
from rjmcmc.comparison.model_average import ModelAverage, batched
from rjmcmc.numerics.quantile_search import continuous_quantiles, count_quantiles
from tests.support import assert_within_mcse, column

LEVELS = np.array([1e-4, 0.05, 0.5, 0.95, 0.9999])


@pytest.mark.parametrize(
    "law", [stats.norm(1e6, 0.01), stats.cauchy(), stats.gamma(0.1), stats.lognorm(3), stats.beta(0.3, 2)]
)
def test_the_search_finds_awkward_quantiles_from_a_poor_guess(law):
    with np.errstate(all="ignore"):
        found, _ = continuous_quantiles(lambda x, _: law.cdf(x), LEVELS, np.ones(5), np.ones(5))
    np.testing.assert_allclose(stats.norm.ppf(law.cdf(found)), stats.norm.ppf(LEVELS), atol=0.01)


def test_a_quantile_past_every_number_is_not_found():
    with np.errstate(all="ignore"):
        found, _ = continuous_quantiles(lambda x, _: 0.9 * stats.norm.cdf(x), LEVELS, np.zeros(5), np.ones(5))
    assert list(np.isnan(found)) == [False, False, False, True, True]


@pytest.mark.parametrize("law", [stats.bernoulli(0.3), stats.poisson(1e7), stats.nbinom(0.2, 0.001)])
def test_counts_are_found_exactly(law):
    found = count_quantiles(lambda x, _: law.cdf(x), LEVELS, np.full(5, 3.0), np.ones(5))
    np.testing.assert_array_equal(found, law.ppf(LEVELS))


@pytest.mark.parametrize("rows", [25, 2000])
@pytest.mark.parametrize("family", ["student", "gamma", "negative-binomial"])
def test_intervals_are_those_of_all_the_draws(family, rows, monkeypatch):
    monkeypatch.setattr(predictive_quantiles, "_FEW_VALUES", 0)
    rng = np.random.default_rng(rows)
    x = rng.normal(size=rows)
    y = np.exp(2 + x / 2) * rng.gamma(3, 1 / 3, rows)
    data = {"x": x, "y": rng.poisson(y) if family == "negative-binomial" else y}
    run, new = (
        rjmcmc.sample(rjmcmc.Regression("y ~ x", family=family), data, seed=1),
        {"x": [-3, -1, 0, 1, 5]},
    )
    found = rjmcmc.predict(run, new).rows
    predictive = run.space.predictive(run.within[0], run.space.new_rows(new)[1])

    def excess(value, row, probability):
        return predictive.cdf(np.array([value]), np.array([row])).mean() - probability

    for key, probability in (("lower", 0.05), ("upper", 0.95)):
        exact = [optimize.brentq(excess, -1e4, 1e5, (row, probability)) for row in range(5)]
        exact = np.round(exact) if predictive.discrete else np.array(exact)
        assert_within_mcse(found, key, exact)
        assert np.all(column(found, f"{key}_mcse") < 0.05 * (column(found, "upper") - column(found, "lower")))


def test_thinning_keeps_a_rare_model_that_matters_far_from_the_data(cars_run, monkeypatch):
    new = {"speed": np.append(np.linspace(5, 25, 299), 35)}
    thinned = rjmcmc.predict(cars_run, new).rows
    monkeypatch.setattr(predictions, "_MANY_VALUES", np.inf)
    whole = rjmcmc.predict(cars_run, new).rows
    assert thinned != whole
    for key in ("mean", "mean_sd", "mean_lower", "sd", "upper"):
        assert_within_mcse(thinned, key, column(whole, key))
        assert np.median(column(thinned, f"{key}_mcse") / column(whole, f"{key}_mcse")) < 1.15


def test_batches_of_unequal_length_give_the_mean_and_its_error():
    values = np.random.default_rng(0).normal(size=(500, 403))
    found = batched(values)
    np.testing.assert_allclose(found.mean, values.mean(axis=1), atol=1e-14)
    assert np.mean(found.mcse() ** 2) == pytest.approx(1 / 403, rel=0.05)


def test_an_interval_weighs_the_sets():
    rng = np.random.default_rng(0)
    values = [rng.normal(size=(1, 4000)), rng.normal(10, 1, (1, 1000)), np.full((1, 10), 1e9)]
    found = ModelAverage([], np.array([0.9, 0.1, 1e-9])).interval(values, 0.9)
    for key, exact in (("lower", stats.norm.ppf(0.05 / 0.9)), ("upper", 10)):
        assert abs(found[key][0] - exact) < 4.5 * found[key][1] < 0.5
