"""The stated error of `elpd_loo` where importance sampling is biased, and the checks on refits."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import rjmcmc
from calibration.hierarchy import exact_elpd, own_model, simulated
from rjmcmc.comparison import refits
from rjmcmc.criteria import loo
from rjmcmc.criteria.loo_bias import doubtful_rows, total_error, unreliable_rows
from rjmcmc.models.density import Density
from rjmcmc.priors import Normal
from rjmcmc.samplers.adaptation import pilots
from rjmcmc.samplers.model_list.tuning import ModelTuning
from rjmcmc.samplers.proposal.t_mixture import TMixture
from tests.support import assert_within_errors, assert_within_mcse, notes

DATA = simulated(studies=6, rows_each=2)


@pytest.fixture(scope="module")
def run():
    return rjmcmc.sample(own_model(DATA), DATA, seed=1)


def test_the_error_covers_the_bias_of_many_rows_and_few_draws():
    rng, rows, draws, spread = np.random.default_rng(1), 40_000, 100, 0.5
    found = loo(rng.normal(0, spread, (draws, rows)), method="is")
    exact = -rows * spread**2 / 2  # 1 / p is lognormal
    assert found.elpd - exact > 4.5 * found.mcse, "the test needs the bias to outweigh the noise"
    assert_within_errors(found.elpd, total_error(found), exact, largest_error=80)


def test_rows_that_fix_their_own_effect_are_doubtful_whatever_their_k():
    leverage = np.repeat([0.95, 0.1], 100)
    values = stats.norm.logpdf(np.random.default_rng(1).normal(0, np.sqrt(leverage), (4000, 200)))
    found = loo(values)
    assert np.sum(found.pareto_k[:100] < found.k_threshold) > 5, "the test needs k to miss some"
    assert sorted(doubtful_rows(found)) == list(range(100))


def test_doubtful_rows_are_refitted_if_that_is_cheap_and_allowed_for_if_not(run, monkeypatch):
    (cheap,), exact = rjmcmc.score(run).rows, exact_elpd(DATA).sum()
    assert cheap["refitted"] > cheap["high_k"] and cheap["reliable"]
    assert_within_mcse([cheap], "elpd_loo", exact, largest_error=0.1)
    monkeypatch.setattr(refits, "_SPARE_WORK", 0)
    (dear,) = rjmcmc.score(run).rows
    assert dear["refitted"] == dear["high_k"] and dear["elpd_loo_mcse"] > cheap["elpd_loo_mcse"]
    assert_within_mcse([dear], "elpd_loo", exact, largest_error=0.6)


def test_a_refit_that_cannot_converge_goes_on_and_is_then_not_used(run, monkeypatch):
    checks = []
    monkeypatch.setattr(refits, "_DOUBLINGS", 1)
    monkeypatch.setattr(refits, "_mixing", lambda values: checks.append(values) or (1.2, 30.0))
    score = rjmcmc.score(run, folds=2, jobs=1)
    (row,) = score.rows
    assert row["high_k"] and not row["refitted"] and not row["reliable"] and row["elpd_kfold"] is None
    assert "did not converge" in notes(score, "own")
    assert len(checks) % 2 == 0 and not np.array_equal(*checks[:2])


def test_the_check_sees_chains_that_are_stuck_apart_and_passes_a_constant_row():
    values = np.random.default_rng(1).normal(size=(2, 1000, 3))
    values[..., 0] = -1.0
    rhat, ess = refits._mixing(values)
    assert rhat < 1.01 and ess > 1000
    values[0, :, 1] += 1
    assert refits._mixing(values)[0] > 1.05


@pytest.mark.parametrize("width", [1.0, 8.0])
def test_tuning_is_kept_unless_the_posterior_has_widened_beyond_its_draws(width, monkeypatch):
    def flat(theta, y):
        return 0 * y * theta[0]

    model = rjmcmc.Model("wide", response="y", log_likelihood=flat, priors={"a": Normal(0, 1, size=8)})
    (member,) = rjmcmc.sample(model, DATA, seed=1, sweeps=20, draws=20).space.members
    widths = np.append(1 / width, np.ones(7))
    proposal = TMixture(np.ones(1), np.zeros((1, 8)), np.diag(widths)[None], 1000.0)
    tuned = ModelTuning(Density(member.target, member.traits), proposal, np.ones(4))
    monkeypatch.setattr(pilots, "_adapted", lambda *arguments: "adapted")
    # For some seeds, all the narrow proposal's own draws have even enough weights.
    kept = [pilots.readapt(np.random.default_rng(seed), tuned) is tuned for seed in range(50)]
    assert kept == [width == 1] * 50


def test_a_high_k_is_not_refitted_if_the_row_cannot_affect_the_total():
    rng = np.random.default_rng(0)
    found = loo(rng.normal(0, [0.25, 1.0], (400, 2)))  # weights that keep about 94% and 40%
    flagged = replace(found, high_k=np.array([0, 1]))
    assert unreliable_rows(flagged).tolist() == [0, 1]
    assert unreliable_rows(replace(flagged, mcse=50.0)).tolist() == [1]
