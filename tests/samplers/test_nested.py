"""The polynomial sampler against the closed form."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from rjmcmc import Polynomial, read_table, sample, score
from rjmcmc.models.g_prior import GPrior
from rjmcmc.samplers import nested as polynomial
from rjmcmc.samplers.nested import PolynomialTarget, Proposal
from testbed.answers import ExactPolynomials, example
from tests.support import CARS, assert_mean, assert_visits, assert_within_mcse, column, notes

EXACT = ExactPolynomials(CARS["speed"], CARS["dist"])
# Worked out separately, and confirmed by quadrature.
CARS_LOG_EVIDENCE = [
    -231.371153,
    -208.421144,
    -209.283306,
    -210.839408,
    -212.063564,
    -213.951959,
    -215.609829,
]


def assert_matches(found, exact):
    assert found.converged
    assert_within_mcse(found.rows, "probability", exact.probability, largest_error=0.005)
    assert_within_mcse(found.rows, "log_bayes_factor", exact.log_bayes_factor, largest_error=0.02)
    assert_allclose(column(found.rows, "log_bayes_factor"), exact.log_bayes_factor, atol=0.05)
    # The closed form could stand in for the jumps, and would pass all of the above.
    assert {row["log_bayes_factor_source"] for row in found.rows} == {"chain"}


def test_cars_with_g_fixed_match_the_closed_form():
    exact = ExactPolynomials(CARS["speed"], CARS["dist"], g=50)
    found = score(sample(Polynomial("speed", "dist", g=50), CARS, seed=1, draws=200))
    assert_allclose(exact.log_evidence, CARS_LOG_EVIDENCE, atol=1e-6, rtol=0)
    assert_allclose(column(found.rows, "log_evidence"), CARS_LOG_EVIDENCE, atol=1e-6, rtol=0)
    assert_matches(found, exact)


def test_cars_match_quadrature(cars_score):
    assert_allclose(EXACT.log_evidence[1:4] - EXACT.log_evidence[0], [22.603, 21.468, 19.855], atol=5e-4)
    assert_allclose(column(cars_score.rows, "log_evidence"), EXACT.log_evidence, atol=1e-6, rtol=0)
    assert_matches(cars_score, EXACT)


@pytest.mark.parametrize("g", [None, 3.0])
def test_a_quadratic_matches_the_closed_form(g):
    data = example("quadratic")
    run = sample(Polynomial("x", "y", max_degree=4, g=g), data, seed=1, draws=200)
    assert_matches(score(run), ExactPolynomials(data["x"], data["y"], 4, g))


def test_a_hopeless_degree_gets_a_full_row():
    x = np.linspace(-1, 1, 100)
    y = x + 0.3 * np.random.default_rng(0).standard_normal(100)
    exact = ExactPolynomials(x, y, 2)
    assert exact.log_bayes_factor[0] < -60
    found = score(sample(Polynomial("x", "y", max_degree=2), {"x": x, "y": y}, seed=1, draws=200))
    assert_matches(found, exact)
    blank = {key for key, value in found.rows[0].items() if value is None}
    assert all(key.startswith(("lrt_", "kfold_", "elpd_exact", "elpd_kfold")) for key in blank), blank


def test_the_joint_draws_follow_the_posterior(cars_run):
    models = cars_run.posterior.model.ravel()
    assert_mean(models[:, None] == np.arange(1, 5), EXACT.probability[1:5], largest_error=0.02)
    assert_mean(cars_run.posterior.pooled("sigma") ** 2, EXACT.probability @ EXACT.variance, largest_error=2)


@pytest.mark.parametrize(("x_offset", "y_scale", "y_offset"), [(2000, 1, 0), (0, 1e-9, 0), (0, 1e9, 1e15)])
def test_units_do_not_matter(cars_score, x_offset, y_scale, y_offset):
    data = {"speed": CARS["speed"] + x_offset, "dist": CARS["dist"] * y_scale + y_offset}
    rows = score(sample(Polynomial("speed", "dist"), data, seed=1)).rows
    assert_allclose(column(rows, "probability"), column(cars_score.rows, "probability"), rtol=1e-6)
    in_old_units = column(rows, "elpd_loo") + 50 * np.log(y_scale)
    assert_allclose(in_old_units, column(cars_score.rows, "elpd_loo"), rtol=1e-6)


def test_a_gap_in_the_model_prior_is_crossed_but_never_entered():
    data, prior = example("quadratic"), [0.5, 0, 0.5]
    data["y"] = data["y"] - 0.75 * data["x"] - 0.2 * data["x"] ** 2
    exact = ExactPolynomials(data["x"], data["y"], 2, prior=prior)
    assert exact.probability[[0, 2]].min() > 0.05
    run = sample(Polynomial("x", "y", max_degree=2), data, model_prior=prior, seed=1)
    found = score(run)
    assert found.converged
    assert_within_mcse(found.rows, "probability", exact.probability, largest_error=0.005)
    assert [set(chain) for chain in run.posterior.model] == [{0, 2}] * 4
    assert run.visits.counts[..., 1].sum() == 0
    assert found.rows[1]["elpd_loo"] is None
    assert "Excluded" in notes(found, "degree 1")


def proposal(centre, spread, log_noise):
    destination = np.array([0.4, 0.1, 0.2, 0.3])
    arrays = np.array(centre, float), np.array(log_noise, float)
    by_degree = np.linspace(0.8, 1.2, 4)
    return Proposal(
        np.outer(by_degree, arrays[0]),
        spread * by_degree,
        arrays[1],
        np.log(destination),
        np.cumsum(destination),
    )


def test_a_mistuned_proposal_gives_the_same_answer():
    rng = np.random.default_rng(1)
    data = {"x": np.arange(10.0), "y": rng.standard_normal(10)}
    candidates, prior = Polynomial("x", "y", max_degree=3), np.array([0.1, 0.2, 0.3, 0.4])
    sampler = polynomial.PolynomialSampler(candidates.bind(read_table(data)))
    mistuned = proposal([0.5, -0.7, 1.0, 0.3], 1.8, [0.3, -0.2, 0.1, -0.4])
    position, path = sampler.start(rng, 0), np.zeros((400_000, sampler.width))
    polynomial.sweep(rng, sampler.target, mistuned, np.log(prior), position, position.copy(), path)
    exact = ExactPolynomials(data["x"], data["y"], 3, prior=prior)
    assert_visits(path[:, 0], exact.probability, largest_error=0.005)
    assert_mean(path[:, polynomial.SIGMA] ** 2, exact.probability @ exact.variance, largest_error=0.01)


@pytest.mark.parametrize("log_noise", [[0, 0, 0, 0], [0.5, 0, -0.3, 0.2]], ids=["fixed sigma", "stretched"])
def test_jumps_return_the_prior_when_the_likelihood_is_off(log_noise):
    rng, prior = np.random.default_rng(1), np.array([0.1, 0.2, 0.3, 0.4])
    g, least_squares, rss = GPrior(2.0, fixed=True), np.array([0.0, 5, -3, 1]), np.array([40.0, 15, 6, 5])
    target = PolynomialTarget(
        10.0, g, least_squares, rss, polynomial.log_prior_constants(g, 4), inverse_temperature=0.0
    )
    moves, log_prior = proposal([0, 0.5, -0.5, 0.2], 1.7, log_noise), np.log(prior)
    position, scratch, path = np.array([0, 1.0, 0, 0, 0, 0]), np.zeros(6), np.zeros((20_000, 6))
    for row in path:
        polynomial.try_jump(rng, target, moves, log_prior, position, scratch)
        row[:] = position
    # Jumps hold intercept / sigma fixed, and in that variable the flat prior has a density of sigma.
    weights = prior * np.exp(log_noise)
    assert_visits(path[:, 0], weights / weights.sum(), largest_error=0.015)
    slope = (path[:, 0] > 0) * path[:, polynomial.TERMS + 1] / path[:, polynomial.SIGMA]
    assert_mean(slope**2, g.scale * weights[1:].sum() / weights.sum(), largest_error=0.1)
