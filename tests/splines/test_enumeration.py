"""The sampler against a sum over every placement of a few knots, in SciPy's B-splines."""

from itertools import combinations

import numpy as np
import pytest
from scipy import optimize, special, stats

import rjmcmc
from rjmcmc.models.splines.basis import curves
from rjmcmc.models.splines.space import SplineSpace
from testbed.exact_splines import basis
from tests.support import assert_within_mcse, column

X = np.array([0, 0.1, 0.15, 0.3, 0.3, 0.5, 0.55, 0.7, 0.9, 1])
Y = np.array([0.3, -0.2, 0.5, 1.4, 1.9, 2.2, 1.1, 0.4, 0.9, 0.2])
COUNTS, TRIALS = np.array([0, 1, 0, 4, 6, 5, 3, 1, 2, 0.0]), np.array([3, 4, 2, 6, 7, 5, 6, 5, 4, 3.0])
INTERVALS, MOST = 6, 2
SITES = np.quantile(np.unique(X), np.linspace(0, 1, INTERVALS + 1))
PRIOR = 0.5 ** np.arange(MOST + 1)


class Coarse(rjmcmc.Spline):
    def bind(self, table):
        space = super().bind(table)
        return SplineSpace(space.candidates, space.data, INTERVALS)


def enumerated(evidence):
    """Return the mean of a function of the basis over the placements of each number of knots."""
    placements = [combinations(SITES[1:-1], count) for count in range(MOST + 1)]
    return np.array(
        [np.mean([evidence(basis(X, np.array([0, *own, 1]))) for own in each]) for each in placements]
    )


def normal_evidence(design, y):
    """Under flat priors on the level and log sigma, by the trapezoidal rule in log g."""
    g, n = np.exp(np.arange(-6, 23, 0.25)), len(y)
    walk = design @ np.tril(np.ones((design.shape[1],) * 2))[:, 1:]
    precision = np.linalg.inv(np.eye(n) + g[:, None, None] * (walk @ walk.T))
    ones, mixed = precision.sum(axis=(1, 2)), precision.sum(axis=1) @ y
    squares = precision @ y @ y - mixed**2 / ones
    given = (
        np.sqrt(np.linalg.det(precision) / ones)
        * (np.pi * squares) ** ((1 - n) / 2)
        * special.gamma((n - 1) / 2)
    )
    return given @ (stats.invgamma.pdf(g, 0.5, scale=0.5) * g)


def count_evidence(design, family):
    """By importance sampling, with g, which is at most 225, summed out of the steps' prior."""
    size = design.shape[1]
    level = np.log(COUNTS.mean()) if family == "poisson" else special.logit(COUNTS.sum() / TRIALS.sum())
    steps = stats.multivariate_t(np.zeros(size - 1), df=1)

    def log_joint(control):
        curve = control @ design.T
        cumulant = np.exp(np.minimum(curve, 50)) if family == "poisson" else TRIALS * np.logaddexp(0, curve)
        prior = stats.norm.logpdf(control[..., 0], level, 10) + steps.logpdf(np.diff(control))
        prior += stats.chi2.logsf((1 + np.sum(np.diff(control) ** 2, axis=-1)) / 225, size)
        return np.sum(COUNTS * curve - cumulant, axis=-1) + prior

    best = optimize.minimize(lambda control: -log_joint(control).item(), np.zeros(size))
    proposal = stats.multivariate_t(best.x, 1.5 * best.hess_inv, df=4, seed=0)
    points = proposal.rvs(20_000)
    return np.mean(np.exp(log_joint(points) - proposal.logpdf(points)))


def test_a_normal_response_matches_and_so_does_loo_by_refitting():
    run = rjmcmc.sample(Coarse("x", "y", max_knots=MOST), {"x": X, "y": Y}, precision=0.005, seed=1, jobs=1)
    scored, exact = (
        rjmcmc.score(run, exact_loo=True, jobs=1),
        PRIOR * enumerated(lambda b: normal_evidence(b, Y)),
    )
    assert_within_mcse(scored.rows, "probability", exact / exact.sum(), largest_error=0.006)
    without = [
        PRIOR @ enumerated(lambda b, row=row: normal_evidence(np.delete(b, row, 0), np.delete(Y, row)))
        for row in range(len(Y))
    ]
    assert_within_mcse(
        [scored.averaged], "elpd_exact", np.log(exact.sum() / without).sum(), largest_error=0.15
    )


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_counts_match(family):
    candidates = Coarse("x", "y", family, MOST, "n" if family == "binomial" else None)
    run = rjmcmc.sample(candidates, {"x": X, "y": COUNTS, "n": TRIALS}, precision=0.005, seed=1, jobs=1)
    rows, exact = rjmcmc.score(run, refits=0).rows, PRIOR * enumerated(lambda b: count_evidence(b, family))
    assert_within_mcse(rows, "probability", exact / exact.sum(), largest_error=0.006, exact_error=0.001)
    assert column(rows, "probability").max() < 0.9


@pytest.mark.parametrize("inner", [[], [0.4], [0.1, 0.1001, 0.1002, 0.6, 0.99]])
def test_the_curve_is_a_natural_spline_that_goes_on_straight(inner):
    rng, knots = np.random.default_rng(0), np.array([0, *inner, 1.0])
    control, x = rng.normal(size=len(knots)), np.append(rng.random(50), [0.10015, 0, 1])

    def at(x):
        return curves(np.array(x), knots[None], control[None], np.array([len(inner)]))[0]

    assert at(x) == pytest.approx(basis(x, knots) @ control)
    for end, outward in ((0, -1), (1, 1)):
        inside, edge, beyond = at([end - 1e-6 * outward, end, end + 2.0 * outward])
        assert beyond == pytest.approx(edge + 2e6 * (edge - inside), rel=1e-5)
