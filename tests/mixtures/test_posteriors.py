"""Mixtures of counts, of multivariate normals and of regressions, against sums over every partition."""

from dataclasses import replace

import numpy as np
import pytest

from rjmcmc import Mixture, read_table, sample, score
from rjmcmc.registry import sampler_for
from testbed import exact_clusters
from testbed.exact_mixture import size_probabilities
from tests.support import assert_visits, assert_within_errors, assert_within_mcse, column, notes

A, B = np.array([[0.1, 0.5, -0.3, 2.1, 2.9, 2.4], [1.0, 1.7, 1.3, 0.2, 0.9, -0.4]])
PRIOR = np.array([0.1, 0.2, 0.3, 0.4])
QUADRATURE = 0.002  # the error in the exact answers' probabilities, from their quasi-random points


def with_intercept(*columns):
    return np.column_stack([np.ones(len(columns[0])), *columns])


def normals(a, b, resolution=None):
    exact = exact_clusters.of_linear_models(np.ones((len(a), 1)), np.column_stack([a, b]), 4, resolution or 0)
    return Mixture(["a", "b"], 4, resolution), {"a": a, "b": b}, exact


def lines(x, y):
    exact = exact_clusters.of_linear_models(with_intercept(x), np.array(y)[:, None], 4)
    return Mixture(formula="y ~ x", max_components=4), {"x": x, "y": y}, exact


def counts(y):
    return Mixture("y", 4, family="poisson"), {"y": y}, exact_clusters.of_counts(y, 4)


CLOSE = {
    "normals": lambda: normals(A, B),
    "rounded normals": lambda: normals(A.round(), B.round(), 1.0),
    "lines": lambda: lines(np.arange(7.0), [0.1, 5.0, 2.1, 3.2, 3.9, 0.8, 6.05]),
    "counts": lambda: counts([0, 0, 1, 3, 3, 4, 9]),
}


@pytest.mark.parametrize("case", CLOSE)
def test_sizes_and_clusters_match_the_sum_over_partitions(case):
    candidates, data, exact = CLOSE[case]()
    exact = PRIOR[:, None] * exact / (PRIOR @ exact.sum(axis=1))
    found = score(sample(candidates, data, model_prior=PRIOR, sweeps=20_000, seed=1), refits=0)
    assert_within_mcse(found.rows, "probability", exact.sum(axis=1), 0.01, QUADRATURE)
    sizes = [row["size"] - 1 for row in found.clusters]
    assert_within_mcse(found.clusters, "probability", exact.sum(axis=0)[sizes], 0.015, QUADRATURE)


def test_a_long_chain_that_splits_and_merges_has_the_exact_numbers_of_clusters():
    """A merge must rebuild its reverse from the C that it proposes. Using the current C costs 0.025 here."""
    candidates, data, exact = CLOSE["normals"]()
    sampler, rng = sampler_for(candidates.bind(read_table(data))), np.random.default_rng(1)
    position, filled = sampler.start(rng, 0), np.zeros((8, 100_000), dtype=np.int64)
    for own in filled:
        sampler.sweep(rng, np.log(PRIOR), position, np.zeros((len(own), sampler.width)), own)
    assert_visits(filled.ravel() - 1, PRIOR @ exact / np.sum(PRIOR @ exact), 0.003)


@pytest.mark.parametrize("case", CLOSE)
def test_the_survey_matches_the_sum_over_partitions(case):
    candidates, data, exact = CLOSE[case]()
    tuning, logs = sample(candidates, data, sweeps=20, seed=1).state["tuning"], np.log(exact.sum(axis=1))
    contrasts = np.eye(4)[1:] - np.eye(4)[0]
    errors = np.sqrt(np.diag(contrasts @ tuning["evidence_covariance"] @ contrasts.T))
    assert_within_errors(contrasts @ tuning["log_evidence"], errors, contrasts @ logs, 0.6)


def assert_one_component_has_its_bayes_factor(run, evidence):
    rows, logs = score(run, refits=0).rows, np.log(evidence)
    assert not run.visits.counts[..., 0].any()
    assert rows[0]["log_bayes_factor_source"] == "evidence"
    best = np.argmax(column(rows, "probability"))
    assert_within_mcse(rows, "log_bayes_factor", logs - logs[best], 0.5, exact_error=0.02)


def test_a_size_that_is_never_visited_has_its_bayes_factor():
    candidates, data, exact = counts([0, 1, 1, 2, 41, 45, 52])
    assert_one_component_has_its_bayes_factor(
        sample(candidates, data, sweeps=3000, seed=1), exact.sum(axis=1)
    )


def test_so_it_has_in_two_variables():
    """So few rows never rule out one long component, so the model prior does."""
    candidates, data, exact = normals(A + np.repeat([0, 50], 3), B)
    run = sample(candidates, data, model_prior=[1e-9, 1, 1, 1], sweeps=3000, seed=1)
    assert_one_component_has_its_bayes_factor(run, exact.sum(axis=1))


def test_so_it_has_in_one_variable():
    y = [0.0, 0.3, 0.1, 100.0, 100.2, 100.5]
    run = sample(Mixture("y", 4), {"y": y}, sweeps=3000, seed=1)
    assert_one_component_has_its_bayes_factor(run, size_probabilities(y, np.ones(4)))


def test_every_size_of_the_galaxies_has_a_bayes_factor(galaxy_score):
    assert {row["log_bayes_factor_source"] for row in galaxy_score.rows} == {"chain", "evidence"}
    assert np.all(column(galaxy_score.rows, "log_bayes_factor_mcse") < 1.5)
    at_most = [np.cumsum(column(rows, "probability")) for rows in (galaxy_score.clusters, galaxy_score.rows)]
    assert np.all(at_most[0][:10] >= at_most[1][:10] - 1e-12)  # there are no more clusters than components


def test_chains_that_miss_a_size_with_a_high_evidence_have_not_converged(galaxy_run):
    tuning = galaxy_run.state["tuning"]
    raised = tuning | {"log_evidence": tuning["log_evidence"] + 25 * (np.arange(30) == 0)}
    found = score(replace(galaxy_run, state=galaxy_run.state | {"tuning": raised}), refits=0)
    assert not found.converged and "visits do not match" in notes(found)
