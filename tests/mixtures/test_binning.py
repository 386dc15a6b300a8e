"""Long columns are pooled in bins only where that leaves the posterior as it was."""

import numpy as np
import pytest
from scipy.stats import binom

from rjmcmc import Mixture, read_table, sample, score, summary
from rjmcmc.jit.decorators import allocating_kernel
from rjmcmc.registry import sampler_for
from rjmcmc.samplers.mixture.one_variable.gibbs import _draw_binomial
from tests.support import assert_mean, assert_within_mcse, column, notes

RNG = np.random.default_rng(0)
TWO = np.append(RNG.normal(0, 1, 2000), RNG.normal(3.5, 0.7, 1000))


def width(y):
    return Mixture("y").bind(read_table({"y": y})).bins


def test_bins_give_the_posterior_of_the_exact_values(monkeypatch):
    pooled = sample(Mixture("y", 2), {"y": TWO}, sweeps=1000, seed=1)
    monkeypatch.setattr("rjmcmc.models.mixture.normal.bin_width", lambda *_: 0.0)
    exact = sample(Mixture("y", 2), {"y": TWO}, sweeps=1000, seed=2)
    ours, theirs = (summary(run, model=2) for run in (pooled, exact))
    assert "bins of width" in notes(ours) and "bins" not in notes(theirs)
    for key in ("mean", "sd"):
        assert_within_mcse(ours.rows, key, column(theirs.rows, key), 0.1, column(theirs.rows, f"{key}_mcse"))
    factors = [score(run, refits=0).rows[0]["log_bayes_factor"] for run in (pooled, exact)]
    assert factors[0] == pytest.approx(factors[1], rel=0.003)


def test_bins_are_narrow_beside_the_narrowest_cluster():
    assert 0.02 < width(TWO) < 0.7 / 5
    assert 0 < width(np.append(RNG.normal(0, 1, 50_000), RNG.normal(1, 0.02, 1000))) < 0.02 / 3


def test_a_spike_or_a_short_column_is_not_pooled():
    assert width(np.append(TWO, np.full(100, 1.0))) == 0
    assert width(TWO[1:]) == 0


def test_bins_of_rounded_values_hold_whole_steps():
    assert width(TWO.round(2)) / 0.01 == pytest.approx(round(width(TWO.round(2)) / 0.01)) and width(
        TWO.round(2)
    )
    assert width(TWO.round()) == 0


@allocating_kernel
def fill(rng, trials, chance, out):
    for i in range(len(out)):
        out[i] = _draw_binomial(rng, trials, chance)


@pytest.mark.parametrize(("trials", "chance"), [(1, 0.3), (40, 0.01), (30, 0.8), (200, 0.4), (5000, 0.99)])
def test_binomial_draws_have_their_distribution(trials, chance):
    draws, cuts = np.zeros(50_000), binom.ppf([0.02, 0.2, 0.5, 0.8, 0.98], trials, chance)
    fill(np.random.default_rng(1), trials, chance, draws)
    assert_mean(draws[:, None] <= cuts, binom.cdf(cuts, trials, chance))


def test_ties_that_are_pooled_give_the_posterior_of_their_exact_values(monkeypatch):
    data = {"y": np.round(2 * TWO[::2])}
    pooled = sample(Mixture("y", 2), data, sweeps=1000, seed=1)
    assert sampler_for(pooled.space).exact_share < 0.2
    monkeypatch.setattr("rjmcmc.samplers.mixture.one_variable.sampler._ROWS_A_TIE", len(TWO))
    exact = sample(Mixture("y", 2), data, sweeps=1000, seed=2)
    ours, theirs = (summary(run, model=2).rows for run in (pooled, exact))
    for key in ("mean", "sd"):
        assert_within_mcse(ours, key, column(theirs, key), 0.5, column(theirs, f"{key}_mcse"))
