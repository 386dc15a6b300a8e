"""The mixture sampler against the prior, exact sums and long reference runs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import digamma

from rjmcmc import Mixture, read_table, sample, score, summary
from rjmcmc.samplers.mixture.one_variable.sampler import BETA, COMPONENTS, NormalSampler
from rjmcmc.samplers.mixture.one_variable.state import Data
from testbed.answers import GALAXY_MCSE, GALAXY_PROBABILITY
from testbed.exact_mixture import size_probabilities
from tests.support import GALAXY, assert_mean, assert_visits, assert_within_mcse, column, notes

PRIORS = {"sloping": np.array([0.4, 0.3, 0.2, 0.1]), "gap": np.array([0.3, 0, 0.5, 0.2])}
each_prior = pytest.mark.parametrize("prior", PRIORS.values(), ids=PRIORS)


@pytest.fixture(params=["splits", "births", "both", "ties"])
def each_jump(request, monkeypatch):
    if request.param == "splits":
        monkeypatch.setattr(NormalSampler, "births", False)
    if request.param == "births":
        monkeypatch.setattr(NormalSampler, "splits", 0)
    if request.param == "ties":
        monkeypatch.setattr(NormalSampler, "splits", 0)
        monkeypatch.setattr(NormalSampler, "births", False)
        monkeypatch.setattr(NormalSampler, "has_ties", lambda self: True)
    return request.param


def reachable(jump, prior):
    """The births of ties cannot cross a gap in the prior by themselves, so they get a dip instead."""
    return (prior + 0.02) / 1.08 if jump == "ties" else prior


@each_prior
def test_jumps_return_the_prior_when_the_likelihood_is_off(each_jump, prior):
    prior = reachable(each_jump, prior)
    rng, candidates = np.random.default_rng(1), Mixture("velocity", max_components=4)
    sampler = NormalSampler(candidates.bind(read_table(GALAXY)))
    position, path = sampler.start(rng, 0), np.zeros((300_000, sampler.width))
    sampler.data = Data(np.empty(0), np.empty(0), 0.0)
    if each_jump == "ties":  # its births need values to aim at, but none is observed
        sampler.data = Data(np.linspace(-3, 3, 4), np.zeros(4), 2.0)
    sampler.advance(rng, np.log(prior, where=prior > 0, out=np.full(4, -np.inf)), position, path)
    assert_visits(path[:, 0], prior)
    weight, mean, _ = path[:, COMPONENTS:].reshape(len(path), 4, 3).T
    assert_mean(np.sum(weight * mean**2, axis=0), 1, largest_error=0.01)
    assert_mean(np.sum(weight**2, axis=0), prior @ (2 / np.arange(2, 6)), largest_error=0.01)
    assert_mean(np.log(path[:, BETA]), digamma(0.2) - np.log(10), largest_error=0.03)


@pytest.fixture(scope="module", params=["exact", "rounded"])
def tiny(request):
    y, resolution = ([0.0, 1.1, 2.9, 4.0, 1.5], None) if request.param == "exact" else ([0.0, 0, 1, 3, 3], 1)
    return y, resolution, size_probabilities(y, np.ones(4), resolution)


@each_prior
def test_a_tiny_sample_matches_the_sum_over_partitions(each_jump, tiny, prior):
    (y, resolution, evidence), prior = tiny, reachable(each_jump, prior)
    run = sample(Mixture("y", 4, resolution), {"y": y}, model_prior=prior, sweeps=40_000, draws=50, seed=1)
    assert_within_mcse(score(run).rows, "probability", prior * evidence / (prior @ evidence), 0.01)


def test_galaxy_matches_the_reference(galaxy_score):
    assert galaxy_score.converged
    assert_within_mcse(galaxy_score.rows[:14], "probability", GALAXY_PROBABILITY, 0.0051, GALAXY_MCSE)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_units_do_not_matter(scale):
    data = {"y": scale * (GALAXY["velocity"] + 1000)}
    found = score(sample(Mixture("y"), data, sweeps=10_000, draws=100, seed=1))
    assert_within_mcse(found.rows[:14], "probability", GALAXY_PROBABILITY, 0.02, GALAXY_MCSE)
    assert found.averaged["elpd_loo"] + 82 * np.log(scale) == pytest.approx(-212, abs=3)


def test_a_far_outlier_gets_a_component_of_its_own():
    y = np.append(np.random.default_rng(0).standard_normal(60), 1e9)
    run = sample(Mixture("y"), {"y": y}, sweeps=2000, draws=200, seed=1)
    found = score(run)
    assert found.rows[1]["probability"] > 0.8
    assert np.isfinite(found.averaged["elpd_loo"])
    means = {row["parameter"]: row["q50"] for row in summary(run, model=2).rows}
    assert_allclose([means["mean[1]"], means["mean[2]"]], [y[:60].mean(), 1e9], atol=0.5, rtol=0)


def test_one_normal_rounded_to_whole_numbers_is_one_component():
    exact = np.random.default_rng(0).normal(10, 2, 300)
    found = score(sample(Mixture("y"), {"y": exact.round()}, sweeps=3000, draws=200, seed=1))
    assert found.rows[0]["probability"] > 0.6
    assert "interval of width 1 " in notes(found)


def test_pointwise_values_of_rounded_data_are_densities():
    exact = np.random.default_rng(0).normal(10, 20, 200)
    as_is, rounded = (
        score(sample(Mixture("y", 1), {"y": y}, sweeps=500, seed=1)) for y in (exact, 5 * np.round(exact / 5))
    )
    # Interval probabilities would be higher by 200 log(5) = 322.
    assert rounded.averaged["lppd"] == pytest.approx(as_is.averaged["lppd"], abs=3)


@pytest.mark.parametrize("kind", ["zero-inflated", "binary", "galaxy"])
def test_heavy_ties_do_not_collapse_the_components(kind):
    rng = np.random.default_rng(0)
    y = {
        "zero-inflated": np.append(np.zeros(40), rng.normal(10, 2, 60).round(1)),
        "binary": rng.integers(0, 2, 100),
        "galaxy": GALAXY["velocity"].round(),
    }[kind]
    run = sample(Mixture("y", 8), {"y": y}, sweeps=4000, draws=100, seed=1)
    found, width = score(run), 0.1 if kind == "zero-inflated" else 1
    assert f"interval of width {width} " in notes(found)
    assert np.median(run.posterior.variables["beta"]) > 1e-8 * np.ptp(y) ** 2
    assert run.posterior.log_likelihood.max() <= -np.log(width) + 1e-9
    assert np.isfinite(column(found.rows, "log_bayes_factor")).all()
    assert np.isfinite(found.averaged["elpd_loo"])


@pytest.mark.parametrize("kind", ["zero-inflated", "binary"])
def test_heavy_ties_mix_well(kind):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 100) if kind == "binary" else np.append([0] * 40, rng.normal(10, 2, 60).round(1))
    found = score(sample(Mixture("y"), {"y": y}, sweeps=5000, draws=250, seed=1)).diagnostics
    # Without the moves for ties, one or the other is about 100 or less.
    assert min(found["model_ess"], found["min_ess"]) > 200


def test_components_are_ordered_so_labels_cannot_switch(galaxy_run):
    for model, draws in galaxy_run.within.items():
        assert np.all(np.diff(draws.pooled("mean")[:, : model + 1]) >= 0)
        assert_allclose(draws.pooled("weight").sum(axis=1), 1)
    rows = [row for row in summary(galaxy_run, model="3 components").rows if "mean" in row["parameter"]]
    assert_allclose(column(rows, "q50"), [9.7, 21.4, 33.0], atol=0.3)
