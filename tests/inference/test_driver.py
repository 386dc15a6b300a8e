"""Seeds, threads, starts, and what is kept of a chain."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rjmcmc import Mixture, Polynomial, sample
from rjmcmc.inference import chain
from rjmcmc.inference.thinning import BatchCounts, ThinnedDraws
from rjmcmc.samplers.mixture.one_variable.sampler import NormalSampler
from tests.support import CARS, GALAXY, assert_same

FITS = {"polynomial": (Polynomial("speed", "dist", 3), CARS), "mixture": (Mixture("velocity", 6), GALAXY)}
BRIEF = {"draws": 100, "precision": 0.03, "max_sweeps": 3000}


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_a_seed_fixes_every_draw_whatever_the_threads_and_blocks(fit, monkeypatch):
    alone = sample(*fit, seed=5, jobs=1, **BRIEF)
    monkeypatch.setattr(chain, "_VALUES_IN_A_BLOCK", 3001)
    assert_same(alone, sample(*fit, seed=5, jobs=3, **BRIEF))


def test_chains_and_seeds_differ_and_a_random_seed_is_recorded():
    first, second = (sample(*FITS["polynomial"], sweeps=100) for _ in range(2))
    sigmas = np.concatenate([run.posterior.variables["sigma"] for run in (first, second)])
    assert len(np.unique(sigmas)) == sigmas.size
    assert_same(first, sample(*FITS["polynomial"], sweeps=100, seed=first.settings.seed))


def test_chains_start_in_different_models(monkeypatch):
    monkeypatch.setattr(NormalSampler, "splits", 0)
    monkeypatch.setattr(NormalSampler, "births", False)
    run = sample(Mixture("velocity"), GALAXY, sweeps=20, seed=1)
    assert len(set(run.posterior.model[:, 0])) >= 3


def test_sweeps_chains_and_draws_are_as_asked():
    run = sample(*FITS["polynomial"], sweeps=777, chains=3, draws=50, seed=1)
    assert run.sweeps == 3 * 777
    assert run.posterior.model.shape == (3, 50)


def pieces(values):
    return np.split(values, np.sort(np.random.default_rng(0).choice(np.arange(1, len(values)), 30, False)))


def test_batch_counts_equal_counts_of_the_whole_trace():
    models = np.random.default_rng(1).integers(0, 3, 10_001)
    counts = BatchCounts(np.zeros((1, 3)))
    for piece in pieces(models):
        batches = counts.batches(len(piece))
        counts.add(piece, batches, np.zeros((batches[-1] + 1, 0)))
    batches = np.split(models, np.arange(counts.length, len(models), counts.length))
    assert 128 <= len(batches) <= 256
    assert_array_equal(counts.counts, [np.bincount(batch, minlength=3) for batch in batches])


def test_thinning_spreads_the_kept_draws_over_the_whole_chain():
    path = np.arange(1.0, 10_002)[:, None]
    at_once, in_pieces = ThinnedDraws.empty(100, 1), ThinnedDraws.empty(100, 1)
    at_once.add(path)
    for piece in pieces(path):
        in_pieces.add(piece)
    at_once = at_once.in_order()
    assert_same(at_once, in_pieces.in_order())
    gaps = np.diff([0, *at_once.positions[:, 0], len(path)])
    assert len(gaps) == 101
    assert gaps[:-1].min() >= 50 and gaps.max() <= 200
