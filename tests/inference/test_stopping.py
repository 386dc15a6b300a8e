"""What the stopping rule asks of evidences and Bayes factors, on runs whose estimates are set by hand."""

from dataclasses import replace

import numpy as np
import pytest

import rjmcmc
from rjmcmc.inference.stopping import diagnose
from rjmcmc.records import BALANCED, Evidence, Visits
from testbed.kinds import DATA


@pytest.fixture(scope="module")
def pair():
    return rjmcmc.sample(rjmcmc.Regression("y ~ x", "y ~ 1"), DATA, seed=1)


def diagnosis(run, factor, evidence_error, jump_error=None, log_prior=None):
    """Diagnose a run whose second model trails by `factor`. Without an error, the jumps never reach it."""
    counts = np.tile([10**6, 0], (4, 250, 1))
    if jump_error:
        noise = np.random.default_rng(1).normal(size=(4, 250))
        second = np.round(500_000 * (1 + (noise - noise.mean()) * jump_error * 1000**0.5 / 2)).astype(int)
        counts = np.stack([10**6 - second, second], axis=-1)
    run = replace(
        run,
        evidence=Evidence(np.array([0.0, -factor]), np.full(2, evidence_error)),
        balanced=Visits(counts, np.array([0.0, factor])),
        visits=Visits(run.visits.counts, run.log_prior if log_prior is None else log_prior),
    )
    return diagnose(run, run.space)


def lengthened(found, words="log Bayes factor of y ~ 1 has"):
    return {each.group for each in found.shortfalls if each.text and words in each.text}


def test_a_lone_candidate_spends_nothing_on_its_evidence_but_reports_it():
    run = rjmcmc.sample(rjmcmc.Regression("y ~ x"), DATA, seed=1)
    run = replace(run, evidence=Evidence(run.evidence.log, np.array([3.0])))
    assert not diagnose(run, run.space).shortfalls
    assert rjmcmc.score(run, refits=0).rows[0]["log_evidence_mcse"] == 3


@pytest.mark.parametrize(
    ("factor", "error", "is_enough"),
    [
        (100, 0.6, True),
        (100, 0.8, False),
        (10, 0.06, True),
        (10, 0.1, False),
        (1, 0.01, True),
        (1, 0.02, False),
    ],
)
def test_the_error_allowed_grows_with_the_factor(pair, factor, error, is_enough):
    assert lengthened(diagnosis(pair, factor, error)) == (set() if is_enough else {0, 1})


def test_a_factor_that_the_model_prior_cancels_must_be_precise(pair):
    found = diagnosis(pair, 100, 0.6, log_prior=np.array([-99.0, 0.0]))
    assert lengthened(found) == lengthened(found, "a probability") == {0, 1}


def test_evidences_may_be_rough_where_the_jumps_resolve_the_factor(pair):
    assert not lengthened(diagnosis(pair, 1, 0.5, jump_error=0.01))
    assert lengthened(diagnosis(pair, 1, 0.5, jump_error=0.04)) == {BALANCED}


@pytest.mark.parametrize(("factor", "source"), [(1, "evidence"), (100, "chain")])
def test_the_same_limit_chooses_between_the_jumps_and_the_evidence(pair, factor, source):
    assert diagnosis(pair, factor, 0.001, jump_error=0.04).probabilities.source[1] == source
