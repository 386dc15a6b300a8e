"""The automatic sampler's evidences and jumps, against exact answers."""

import math

import numpy as np
import pytest
from scipy import special, stats

import rjmcmc
from rjmcmc.priors import Cauchy, Dirichlet, Flat, HalfNormal, Normal
from tests.custom.shared import LINE, linear, log_evidence, model, scored
from tests.support import assert_within_errors, assert_within_mcse, column, notes

SCALES = np.array([1e-6, 1, 1e6])


def regression(name="m", **priors):
    return model(linear, name, priors=priors)


@pytest.mark.parametrize(
    ("sizes", "prior_sd", "common"),
    [(SCALES, 10 * SCALES, 0), (SCALES, 1e7, 0), (np.ones(3), 10, 10), (np.ones(50), 10, 10)],
    ids=["scales", "vague", "correlated", "fifty"],
)
def test_awkward_normal_posteriors(sizes, prior_sd, common):
    rng = np.random.default_rng(1)
    design = (common * rng.normal(size=(100, 1)) + rng.normal(size=(100, len(sizes)))) / sizes
    y = design @ sizes + rng.normal(size=100)
    rows = scored(regression(b=Normal(0, prior_sd, size=len(sizes))), {"y": y, "design": design, "sd": 1.0})
    assert_within_mcse(rows, "log_evidence", log_evidence(design, y, prior_sd, 1.0), 0.015)


def test_heavy_tails_and_shares_that_the_data_say_nothing_of():
    data = {"y": LINE["y"], "design": np.zeros((20, 1)), "sd": 1.0}
    rows = scored([regression("a", b=Cauchy(size=3)), regression("b", w=Dirichlet([0.5, 1, 3]))], data)
    assert_within_mcse(rows, "log_evidence", stats.norm.logpdf(LINE["y"]).sum(), 0.015)
    assert_within_mcse(rows, "probability", 0.5, 0.005)


@pytest.mark.parametrize("sd", [3.0, 0.05])
def test_a_hierarchy_with_weak_or_strong_data(sd):
    rng, design = np.random.default_rng(1), np.repeat(np.eye(8), 4, axis=0)
    y, taus = design @ rng.normal(size=8) + sd * rng.normal(size=32), np.linspace(0.0025, 10, 2000)
    logs = [log_evidence(np.c_[np.ones(32), design], y, np.r_[5, [tau] * 8], sd) for tau in taus]
    logs += stats.halfnorm.logpdf(taus, 0, 2) + np.log(taus[1] - taus[0])
    candidate = regression(mu=Normal(0, 5), tau=HalfNormal(2), a=Normal("mu", "tau", size=8))
    run = rjmcmc.sample(candidate, {"y": y, "design": design, "sd": sd}, seed=1, max_sweeps=30_000)
    assert_within_mcse(rjmcmc.score(run).rows, "log_evidence", special.logsumexp(logs), 0.015)
    assert_within_mcse(rjmcmc.summary(run).rows[1:2], "mean", special.softmax(logs) @ taus, 0.02)


def three_means(theta, y):
    total = 0.0
    for value in y:
        density = 0.0
        for j in range(3):
            density += math.exp(-0.5 * (value - theta[j]) ** 2) / (3 * math.sqrt(2 * math.pi))
        total += math.log(density)
    return total


def test_every_one_of_six_separated_modes_is_counted():
    groups = np.random.default_rng(1).normal([[-12], [0], [12]], 1, (3, 10))
    exact = np.log(6 / 3**30) + sum(log_evidence(np.ones((10, 1)), y, 10, 1.0) for y in groups)
    candidate = model(None, log_likelihood=three_means, priors={"mean": Normal(0, 10, size=3)})
    found = rjmcmc.score(rjmcmc.sample(candidate, {"y": groups.ravel()}, seed=1))
    assert_within_mcse(found.rows, "log_evidence", exact, 0.015)
    assert found.rows[0]["elpd_loo"] is None
    assert "one number for all the data" in notes(found, "m")


def test_a_hopeless_model_with_no_parameters_gets_a_full_row():
    y = np.random.default_rng(1).normal(5, 1, 1000)
    candidates = [model(lambda theta: (1000, 1), "far", priors={}), model(lambda theta: (5, 1), priors={})]
    rows = scored(candidates, {"y": y})
    assert list(column(rows, "probability")) == [0, 1]
    for key in ("log_evidence", "elpd_loo"):
        np.testing.assert_allclose(column(rows, key), stats.norm.logpdf(y[:, None], [1000, 5]).sum(axis=0))


def test_the_errors_of_jumps_and_bridges_are_honest():
    data, sds = {"y": LINE["y"], "design": np.c_[np.ones(20), LINE["x"]], "sd": 1.0}, (1.0, 30.0)
    exact = np.array([log_evidence(data["design"], data["y"], sd, 1.0) for sd in sds])
    candidates = [regression(f"sd {sd}", b=Normal(0, sd, size=2)) for sd in sds]
    runs = [rjmcmc.sample(candidates, data, seed=seed, sweeps=1000, draws=200) for seed in range(12)]
    rows = [rjmcmc.score(run).rows[1] for run in runs]
    for key, right in [("log_evidence", exact[1]), ("jump_log_bayes_factor", exact[1] - exact[0])]:
        misses = (column(rows, key) - right) / column(rows, f"{key}_mcse")
        assert 1e-5 < stats.chi2.cdf(misses @ misses, len(misses)) < 1 - 1e-5


def test_log_prior_is_rescaled_and_its_error_is_carried():
    cut = model(log_prior=lambda theta: 0.0 if theta[0] > 0 else -np.inf)
    rows = scored([cut, model(name="half", priors={"a": HalfNormal(3), "s": HalfNormal(2)})], LINE)
    logs, errors = column(rows, "log_evidence"), column(rows, "log_evidence_mcse")
    assert_within_errors(logs[0], np.hypot(*errors), logs[1], 0.02)
    assert errors[0] > 0.0019


def test_an_improper_prior_gives_no_bayes_factor():
    candidates = [model(), model(name="flat", priors={"a": Flat(), "s": HalfNormal(2)})]
    found = rjmcmc.score(rjmcmc.sample(candidates, LINE, seed=1))
    assert found.rows[1]["log_bayes_factor"] is found.rows[0]["probability"] is None
    assert found.rows[1]["elpd_loo"] and "'a' is improper" in notes(found, "flat")
