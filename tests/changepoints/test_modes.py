"""Series that read either as many changes or as correlated noise."""

import numpy as np
import pytest
from scipy import special

import rjmcmc
from rjmcmc.models.changepoints.normal import noise_of
from rjmcmc.models.changepoints.segments import ODDS_OF_ANOTHER, log_placements, log_weights
from tests.support import assert_within_mcse


def alternating(step, length, segments, seed):
    levels = np.repeat(step * (np.arange(segments) % 2), length)
    return {"y": levels + np.random.default_rng(seed).normal(size=len(levels))}


def summed_over_placements(series, most):
    """Return each count's probability, by a forward recursion on a grid of the noise."""
    last, logs = len(series.table) - 1, []
    starts, ends = np.triu_indices(last + 1, 3)
    for rho in np.tanh(np.arange(-0.5, 1.9, 0.12)):
        for scale in np.exp(np.arange(-1.2, 0.1, 0.08)):
            weights = np.zeros((last + 1, last + 1))
            weights[starts, ends] = np.exp(
                log_weights(series, starts, ends, noise_of(rho, scale, series.power))
            )
            reached = [weights[0]]
            for _ in range(most):
                reached.append(reached[-1] @ weights)
            logs.append(np.log(np.array(reached)[:, last]) + np.log(1 - rho**2) / 2)
    log_prior = np.arange(most + 1) * np.log(ODDS_OF_ANOTHER) - log_placements(last, most)
    return special.softmax(special.logsumexp(logs, axis=0) + log_prior)


def test_both_readings_get_their_share():
    run = rjmcmc.sample(rjmcmc.ChangePoints("y"), alternating(3, 20, 8, seed=5), seed=1, jobs=1)
    exact, score = summed_over_placements(run.space.series, len(run.names) - 1), rjmcmc.score(run)
    assert min(exact[0], exact[7]) > 0.2 and score.diagnostics["converged"]
    assert_within_mcse([score.rows[0], score.rows[7]], "probability", exact[[0, 7]], largest_error=0.006)


@pytest.mark.parametrize(("step", "length", "segments"), [(8, 15, 10), (10, 10, 30)])
def test_frequent_plain_changes_are_not_taken_for_noise(step, length, segments):
    run = rjmcmc.sample(rjmcmc.ChangePoints("y"), alternating(step, length, segments, seed=0), seed=1, jobs=1)
    assert [change["x"] for change in rjmcmc.score(run).changes] == list(
        range(length + 1, length * segments, length)
    )
