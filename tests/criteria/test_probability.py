"""Probabilities and their errors, from two-state chains whose variance is known."""

import numpy as np
import pytest

from rjmcmc.criteria.probability import index_ess, index_rhat, model_probabilities
from rjmcmc.records import Evidence, Visits
from tests.support import assert_within_errors

EVEN = np.log(np.full(3, 1 / 3))
LEAVE = np.array([0.02, 0.06])  # the chance of leaving each state in a sweep
SWEEPS = 4 * 200 * 500
ESS = SWEEPS * LEAVE.sum() / (2 - LEAVE.sum())


@pytest.fixture(scope="module")
def counts():
    """(chain, batch, model) counts with shares 0.75, 0.25 and 0."""
    stays = np.random.default_rng(1).geometric(LEAVE, (SWEEPS // 30, 2)).ravel()
    models = np.repeat(np.arange(len(stays)) % 2, stays)[:SWEEPS].reshape(4, 200, 500, 1)
    return np.sum(models == np.arange(3), axis=2)


def test_errors_allow_for_autocorrelation(counts):
    found = model_probabilities(Visits(counts, EVEN), EVEN, None, 0.02)
    error = np.sqrt(0.75 * 0.25 / ESS)
    assert index_ess(counts, np.arange(3)) == pytest.approx(ESS, rel=0.25)
    assert found.probability_mcse[:2] == pytest.approx([error, error], rel=0.15)
    assert found.log_bayes_factor_mcse[1] == pytest.approx(error / (0.75 * 0.25), rel=0.15)
    assert_within_errors(found.probability, found.probability_mcse, [0.75, 0.25, 0])


def test_the_prior_that_the_chain_ran_under_is_undone(counts):
    found = model_probabilities(Visits(counts, np.log([0.6, 0.2, 0.2])), np.log([0.1, 0.4, 0.5]), None, 0.02)
    assert_within_errors(found.probability, found.probability_mcse, [0.2, 0.8, 0], largest_error=0.005)
    assert found.best == 1


def test_an_unseen_model_gets_a_bound(counts):
    found = model_probabilities(Visits(counts, EVEN), EVEN, None, 0.02)
    assert found.source == ("chain", "chain", "upper bound")
    assert found.log_bayes_factor[2] == pytest.approx(np.log(3 / ESS / 0.75), abs=0.3)


def test_the_evidence_fills_in_only_what_the_chain_missed(counts):
    evidence = Evidence(np.array([-10.0, -15.0, -40.0]), np.array([0.03, 0.0, 0.04]))
    found = model_probabilities(Visits(counts, EVEN), EVEN, evidence, 0.05)
    assert found.source == ("chain", "chain", "evidence")
    assert_within_errors(found.log_bayes_factor[1], found.log_bayes_factor_mcse[1], -np.log(3))
    assert (found.log_bayes_factor[2], found.log_bayes_factor_mcse[2]) == pytest.approx((-30, 0.05))


def test_a_probability_whose_square_underflows_keeps_its_error(counts):
    errors = np.array([0.03, 0.0, 0.04])
    usual, tiny = (
        model_probabilities(Visits(counts, EVEN), EVEN, Evidence(np.array([0.0, -1.0, log]), errors), 0.05)
        for log in (-30.0, -600.0)
    )
    relative = [found.probability_mcse[2] / found.probability[2] for found in (usual, tiny)]
    assert relative == pytest.approx([0.05, 0.05], rel=0.05)


def test_chains_that_disagree_are_noticed(counts):
    apart = np.concatenate([counts[:2], counts[2:, :, [1, 0, 2]]])
    assert index_rhat(counts) < 1.005 < 1.1 < index_rhat(apart)
    assert index_ess(apart, np.arange(3)) < 100
