"""Regressions against exact answers."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

import rjmcmc
from rjmcmc import Regression
from rjmcmc.models.density import Density
from rjmcmc.numerics.convergence import mcse_mean
from rjmcmc.samplers.model_list.sweep import Jumps, Z
from rjmcmc.samplers.model_list.tuning import ModelListKernel, ModelTuning
from rjmcmc.samplers.proposal.marginal_transform import fitted_splines, forward_each, inverse_each
from rjmcmc.samplers.proposal.t_mixture import TMixture
from tests.regression.data import TABLE, linear_evidence, log_grid, log_normal_density, sparse_signal
from tests.support import assert_mean, assert_within_errors, assert_within_mcse, column

SCHOOLS = {
    "effect": np.array([28.0, 8, -3, 7, -1, 1, 18, 12]),
    "se": np.array([15.0, 10, 16, 11, 9, 11, 10, 18]),
    "school": list("ABCDEFGH"),
}  # Rubin (1981)
FUNNEL = Regression(
    "effect ~ (1 | school)",
    sigma="0 + offset(log(se))",
    priors={"Intercept": "normal(0, 5)", "sd(school)": "half_cauchy(5)"},
)


def converged(candidates, table, **settings):
    score = rjmcmc.score(rjmcmc.sample(candidates, table, seed=1, **settings), refits=0)
    assert score.converged, score.remarks()
    return score.rows


def density_of(candidates, table):
    """Return the density in which any group effects are parameters, and which has a gradient."""
    space = candidates.bind(rjmcmc.read_table(table))
    (member,) = space.respecified(lambda own: replace(own, collapsed=False)).members
    return member, Density(member.target, member.traits)


def funnel_by_quadrature():
    """Return values of the schools' sd, their posterior masses, and the log evidence."""
    sd, logs = log_grid(stats.halfcauchy(0, 5), 6000)
    logs += log_normal_density(SCHOOLS["effect"], 25 + np.diag(SCHOOLS["se"] ** 2), sd**2)
    return sd, special.softmax(logs), special.logsumexp(logs)


def test_default_priors_give_the_exact_probabilities_on_the_recorded_scale():
    def exact(y, columns):
        basis = np.linalg.qr(np.column_stack([np.ones(len(y)), *columns]))[0]
        return linear_evidence(y - y.mean(), len(y) * y.var() * basis @ basis.T, stats.expon(0, y.std()))

    y, x, levels = TABLE["y"].to_numpy(), TABLE["x"], [TABLE["f"] == level for level in "bc"]
    evidence = [
        exact(y, [x]),
        exact(np.log(y), [x]) - np.log(y).sum(),
        exact(np.log(y), [x, x**2, *levels]) - np.log(y).sum(),
        exact(np.sqrt(y), []) - np.log(2 * np.sqrt(y)).sum(),
    ]
    rows = converged(Regression("y ~ x", "log(y) ~ x", "log(y) ~ x + x^2 + f", "sqrt(y) ~ 1"), TABLE)
    assert_within_mcse(rows, "log_evidence", evidence, largest_error=0.015)
    assert_within_mcse(rows, "probability", special.softmax(evidence), largest_error=0.005)


def test_a_change_of_units_changes_no_evidence_but_by_its_jacobian():
    candidates = Regression(
        {
            "scale": {"formula": "y ~ x + (0 + x | f)", "sigma": "z"},
            "lines": {"formula": "log(y) ~ 0 + f/x", "family": "student"},
            "lasso": {"formula": "y ~ x + z", "priors": {"coefficients": "lasso"}},
        }
    )
    other = TABLE.assign(y=1e7 * TABLE["y"], x=1e-6 * TABLE["x"], z=1e5 * TABLE["z"] + 1e8)
    first, second = converged(candidates, TABLE), converged(candidates, other)
    moved = column(first, "log_evidence") - len(TABLE) * np.log(1e7)
    assert_within_mcse(second, "log_evidence", moved, exact_error=column(first, "log_evidence_mcse"))


@pytest.mark.parametrize("seed", range(5))
def test_the_eight_schools_funnel_matches_quadrature_down_to_small_scales(seed):
    sd, masses, evidence = funnel_by_quadrature()
    run, cuts = rjmcmc.sample(FUNNEL, SCHOOLS, seed=seed, draws=10_000), np.array([0.01, 0.1, 1, 5, 15])
    below = (run.within[0].variables["sd(school)"][..., None] < cuts).astype(float)
    exact = masses @ (sd[:, None] < cuts)
    assert_within_errors(below.mean(axis=(0, 1)), mcse_mean(below), exact, largest_error=0.005)
    assert_within_mcse(rjmcmc.score(run, refits=0).rows, "log_evidence", evidence, largest_error=0.01)


@pytest.mark.parametrize(
    "steps", [[1, 0, 0, 0.4], [1, 0.7, 0, 0], [1, 0, 0.5, 0]], ids=["leaps", "turns", "walks"]
)
def test_local_moves_keep_the_posterior_under_a_poor_proposal_with_splines(steps):
    # Fresh draws from parts this narrow are seldom taken, so a wrong Jacobian in a local move would show.
    (member, density), rng = density_of(FUNNEL, SCHOOLS), np.random.default_rng(1)
    d, place = density.dimension, member.parameters.places["sd(school)"].start
    splines = np.zeros((2, d, 2, 7))
    splines[0, place] = fitted_splines(np.log(rng.exponential(size=(4000, 1))), np.ones(4000))[0]
    assert splines[0, place, 1].all()
    factors = np.array([0.5 * np.eye(d), 0.4 * np.eye(d)])
    proposal = TMixture(np.array([0.7, 0.3]), np.zeros((2, d)), factors, 20.0, splines)
    tuned, path = ModelTuning(density, proposal, np.append(steps, 0.0)), np.zeros((200_000, Z + d))
    stay = Jumps(np.zeros(1), np.zeros(1), np.ones(1), stays=True)
    ModelListKernel([tuned]).advance(rng, stay, tuned.start(rng), path)
    sd, masses, _ = funnel_by_quadrature()
    assert_mean(np.log(member.parameters.constrained(path[:, Z:])[:, place]), masses @ np.log(sd), 0.04)


def test_the_inverse_undoes_the_spline_and_gives_its_slope():
    splines = fitted_splines(np.random.default_rng(1).lognormal(size=(4000, 1)), np.ones(4000))
    u = np.linspace(-5, 5, 2001)[:, None]
    z, back, log_slopes = u.copy(), np.empty_like(u), np.empty(len(u))
    forward_each(splines, z, z[:0])
    inverse_each(splines, z, back, log_slopes)
    assert back == pytest.approx(u, abs=1e-9)
    assert np.exp(log_slopes) == pytest.approx(np.gradient(z[:, 0], u[:, 0]), rel=0.01)


def test_the_gradient_is_that_of_the_density_and_the_density_that_of_the_draws():
    priors = {"coefficients": "lasso", "extra": "half_normal(1)"}
    candidates = Regression(
        "y ~ x + z + (z || f)",
        family="contaminated-student",
        sigma="z + (1 | f)",
        extra="0 + f",
        priors=priors,
    )
    member, density = density_of(candidates, TABLE)
    z, steps = 0.3 * np.sin(1.0 + np.arange(density.dimension))[None], 1e-5 * np.eye(density.dimension)
    differences = (density.at(z + steps) - density.at(z - steps)) / 2e-5
    assert density.gradients(z)[0] == pytest.approx(differences, rel=1e-5, abs=1e-5)

    elements = member.target.elements.copy()
    elements["ignored"] = 1
    compiled = Density(member.target._replace(elements=elements), member.traits).at(z)[0]
    coefficients = member.theta(member.variables(member.parameters.constrained(z)), 1)
    outputs = member.outputs(coefficients, member.structure.data)
    assert compiled == pytest.approx(member.family.log_density(TABLE["y"].to_numpy(), outputs).sum())


@pytest.mark.parametrize("rows, predictors", [(40, 8), (10, 14)])
def test_ridge_matches_quadrature_even_with_more_predictors_than_rows(rows, predictors):
    table = sparse_signal(rows, predictors)
    y, x = table["y"].to_numpy(), stats.zscore(table.drop(columns="y").to_numpy())
    sigma = stats.invgamma(2, scale=y.std() / 2) if predictors >= rows else stats.expon(0, y.std())
    shrinkage, masses = log_grid(stats.halfnorm(0, y.std()))
    given = [linear_evidence(y - y.mean(), y.var() + s**2 * x @ x.T, sigma) for s in shrinkage]
    found = converged(Regression("y ~ .", priors={"coefficients": "ridge"}), table)
    assert_within_mcse(found, "log_evidence", special.logsumexp(given + masses), largest_error=0.015)


def test_many_small_groups_match_quadrature():
    rng, group = np.random.default_rng(2), np.repeat(np.arange(60), 2)
    y = 0.5 * rng.normal(size=60)[group] + rng.normal(size=len(group))
    sd, masses = log_grid(stats.expon(0, y.std()), 100)
    together = group[:, None] == group
    given = [linear_evidence(y - y.mean(), y.var() + s**2 * together, stats.expon(0, y.std())) for s in sd]
    found = converged(Regression("y ~ (1 | g)"), {"y": y, "g": group})
    assert_within_mcse(found, "log_evidence", special.logsumexp(given + masses), largest_error=0.015)
