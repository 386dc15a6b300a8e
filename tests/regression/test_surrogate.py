"""The cubic that stands for many rows must be as close as it says, or give way to them."""

import copy

import numpy as np
import pytest
from scipy.special import expit, logsumexp

import rjmcmc
from rjmcmc.errors import ArchiveError
from rjmcmc.inference.executors import Inline, Workers
from rjmcmc.models.density import Density
from rjmcmc.registry import sampler_for
from rjmcmc.samplers.model_list import surrogate_fit
from rjmcmc.samplers.model_list.surrogate import TOLERANCE
from tests.support import assert_mean, assert_same, assert_within_errors

ROWS, ALL = 12_000, np.zeros(1)


def table():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, ROWS))
    return {
        "x": x,
        "z": z,
        "rare": np.arange(ROWS) % 1000 == 7,
        "won": rng.binomial(1, expit(x - 2)),
        "seldom": rng.binomial(1, expit(x - 8)),
        "count": rng.negative_binomial(2, 2 / (2 + np.exp(1 + x / 2))),
    }


def tuned(space, start=None):
    sampler = sampler_for(space)
    tuning = sampler.adapt(np.random.default_rng, ALL, Workers(Inline()), start)
    return sampler.tuned(tuning, ALL)._kernel.models[0], tuning


def assert_as_close_as_stated(space, model):
    exact, points = (
        Density(space.members[0].target, space.members[0].traits),
        model.proposal.draw(np.random.default_rng(1), 200),
    )
    weights = np.exp((logs := exact.at(points) - model.proposal.log_density(points)) - logsumexp(logs))
    misses = model.density.at(points) - exact.at(points)
    assert 0 < np.sqrt(weights @ misses**2) < 2 * model.surrogate.error <= 2 * TOLERANCE
    slopes = (model.density.gradients(points) - exact.gradients(points)) @ model.proposal.factors[0]
    assert np.median(np.abs(slopes)) < TOLERANCE
    far = model.proposal.inflated(30).draw(np.random.default_rng(2), 3)
    np.testing.assert_allclose(model.density.at(far), exact.at(far), rtol=1e-13)


@pytest.mark.parametrize(
    ("formula", "family"),
    [("won ~ x + z", None), ("won ~ x + rare", None), ("count ~ x + z", "negative-binomial")],
)
def test_it_is_as_close_as_it_says_and_exact_far_away(formula, family):
    space = rjmcmc.Regression(formula, family=family).bind(rjmcmc.read_table(table()))
    model, _ = tuned(space)
    assert_as_close_as_stated(space, model)
    assert model.density.traits.cost < space.members[0].traits.cost / 10
    assert set(model.surrogate.kept) >= set(np.flatnonzero(table()["rare"])) or "rare" not in formula


def test_it_is_close_in_the_long_tail_of_a_level_with_no_events():
    data = table() | {"exposure": np.where(table()["rare"], 0.03, 1.0)}
    data["count"] = np.random.default_rng(0).poisson(np.exp(data["x"] / 2)) * ~data["rare"]
    priors = {"rare": "cauchy(0, 0.5)"}
    candidates = rjmcmc.Regression(
        "count ~ x + rare + offset(log(exposure))", family="poisson", priors=priors
    )
    model, _ = tuned(candidates.bind(rjmcmc.read_table(data)))
    assert set(model.surrogate.kept) >= set(np.flatnonzero(data["rare"]))


def test_a_refit_has_one_of_its_own():
    space = rjmcmc.Regression("won ~ x + rare").bind(rjmcmc.read_table(table()))
    fewer = space.with_weights(np.arange(ROWS) % 7 > 0, 0)
    assert_as_close_as_stated(fewer, tuned(fewer, start=tuned(space)[1])[0])


@pytest.mark.parametrize("hopeful", [surrogate_fit._HOPEFUL, np.inf], ids=["foreseen", "measured"])
def test_a_few_events_need_the_exact_likelihood(hopeful, monkeypatch):
    monkeypatch.setattr(surrogate_fit, "_HOPEFUL", hopeful)
    assert tuned(rjmcmc.Regression("seldom ~ x + z").bind(rjmcmc.read_table(table())))[0].surrogate is None


def test_the_posterior_the_evidence_and_the_maximum_match_quadrature():
    data, priors = table(), {"Intercept": "normal(0, 3)", "x": "normal(0, 3)"}
    run = rjmcmc.sample(rjmcmc.Regression("won ~ x", priors=priors), data, seed=1, draws=5000, sweeps=10_000)
    assert run.state["tuning"]["models"][0]["surrogate"]

    design, mode = np.column_stack([np.ones(ROWS), data["x"]]), np.zeros(2)
    for _ in range(10):  # Newton's method
        p = expit(design @ mode)
        covariance = np.linalg.inv(design.T * (p * (1 - p)) @ design)
        mode += covariance @ design.T @ (data["won"] - p)
    axis, factor = np.linspace(-6, 6, 17), np.linalg.cholesky(covariance)
    grid = mode + np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2) @ factor.T
    likelihood = -np.logaddexp(0, grid @ design.T * (1 - 2 * data["won"])).sum(axis=1)
    logs = likelihood - np.sum(grid**2, axis=1) / 18 - np.log(18 * np.pi)
    weights = np.exp(logs - logsumexp(logs))

    evidence = logsumexp(logs) + np.log(np.linalg.det(factor) * np.diff(axis)[0] ** 2)
    assert_within_errors(run.evidence.log, run.evidence.mcse, evidence, largest_error=0.005)
    assert run.within[0].facts["max_log_likelihood"] == pytest.approx(likelihood.max(), abs=1e-5)
    draws = np.column_stack([run.posterior.pooled(name) for name in ("Intercept", "x")])
    for power in (1, 2, 3):
        assert_mean((draws - mode) ** power, weights @ (grid - mode) ** power)


def test_an_archive_resumes_with_it_and_refuses_one_that_does_not_suit(tmp_path):
    candidates, settings = rjmcmc.Regression("won ~ x + rare"), {"seed": 1, "chains": 2, "draws": 20}
    unbroken = rjmcmc.sample(candidates, table(), sweeps=60, **settings)
    rjmcmc.sample(candidates, table(), sweeps=30, output=tmp_path / "run.h5", **settings)
    assert_same(
        rjmcmc.resume(tmp_path / "run.h5", sweeps=60).posterior.variables, unbroken.posterior.variables
    )
    for key, value in (("cubic", np.zeros((3, 4))), ("kept", np.array([ROWS])), ("inverse", np.eye(2))):
        tuning = copy.deepcopy(unbroken.state["tuning"])
        tuning["models"][0]["surrogate"][key] = value
        with pytest.raises(ArchiveError):
            sampler_for(unbroken.space).tuned(tuning, ALL)
