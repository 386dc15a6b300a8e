"""The sampler against a forward recursion (Fearnhead 2006), whose segments share no code with it."""

import numpy as np
import pytest
from scipy import special, stats

import rjmcmc
from rjmcmc.models.changepoints import normal, sums
from rjmcmc.models.changepoints.space import ChangePointsSpace, Found
from rjmcmc.tables import read_table
from tests.support import assert_within_mcse

X = np.array([0, 1, 2, 4, 5, 6, 6, 7, 9, 10, 11, 13, 14, 15, 17, 18.0])  # uneven, with a tie
Y = np.array([1, -9, 8, 2, 19, 36, 17, 33, 21, 10, 2, 19, -8, 5, 30, -11.0])
Y[1] = Y[-1] + 1e-6  # so that no rounding is allowed for
COUNTS = np.array([5, 3, 6, 4, 1, 0, 0, 2, 1, 3, 4, 7, 9, 4, 6, 5.0])
ROWS = np.append(np.unique(X, return_index=True)[1], len(X))


def forward(log_segment, most):
    """Return the log evidence of each number of changes. `log_segment` may give an array."""
    last = len(ROWS) - 1
    pairs = [(a, b) for a in range(last) for b in range(a + 3, last + 1)]

    def totals(weights):
        reached, found = {0: 0.0}, []
        for _ in range(most + 1):
            onward = {}
            for a, b in pairs:
                if a in reached:
                    onward[b] = np.logaddexp(
                        onward.get(b, -np.inf), reached[a] + weights[a, b] + np.log(b - a - 2)
                    )
            reached = onward
            found.append(reached[last])
        return np.array(found)

    evidences = totals({(a, b): log_segment(slice(ROWS[a], ROWS[b])) for a, b in pairs})
    return (evidences.T - totals(dict.fromkeys(pairs, 0.0))).T


def log_t(y, u, noise, sloped, level, df, scale, power):
    """A multivariate t, by dense algebra, less the noise's determinant."""
    n, shapes = len(y), []
    for share, rise in ((1 - sloped, 0), (sloped, 2)):
        covariance = noise / power + (level + rise**2 * np.outer(u, u)) / scale[:, None, None] ** 2
        solved = np.linalg.solve(covariance, np.tile(y[:, None], (len(df), 1, 1)))[..., 0]
        narrowing = np.linalg.slogdet(noise / power)[1] - np.linalg.slogdet(covariance)[1]
        shapes.append(
            np.log(share) + narrowing / 2 - (df + power * n) / 2 * np.log(df * scale**2 + solved @ y)
        )
    constant = (
        special.gammaln((df + power * n) / 2) - special.gammaln(df / 2) + df / 2 * np.log(df * scale**2)
    )
    return np.logaddexp(*shapes) + constant - power * n / 2 * np.log(np.pi)


def log_measurements(x, y, rows, rho, scale, power):
    """Return a segment's log evidence for each pair of rho and scale."""
    own, steps, r = x[rows], np.arange(len(x[rows])), rho[:, None, None]
    shared = np.minimum(6 / (1 - np.maximum(rho, 0)) ** 2, 1e7), scale, power
    noise = r ** np.abs(np.subtract.outer(steps, steps)) / (1 - r**2)
    afresh = log_t(y[rows], (own - own[0]) / np.ptp(own) - 0.5, noise, 0.25, 1, *shared)
    afresh += power / 2 * np.log(1 - rho**2)
    if rows.start == 0:
        return afresh
    from_zero, before = noise * (1 - r ** (2 * np.minimum.outer(steps, steps) + 2)), rows.start - 1
    joined = log_t(y[rows] - y[before], (own - x[before]) / np.ptp(own), from_zero, 0.75, 0, *shared)
    share = 0.75 * np.maximum(rho, 0)
    return special.logsumexp([afresh, joined], b=[1 - share, share], axis=0)


def log_counts(y, power):
    """By summing over a grid of rates and rises."""
    rises, rates = np.linspace(-9, 9, 181), np.exp(np.linspace(-9, 4, 200))
    growth = np.exp(np.outer(rises, np.arange(len(y)) / len(y)))
    means = rates[:, None, None] * (growth / growth.mean(axis=1, keepdims=True))
    likelihood = np.exp(power * np.sum(y * np.log(means) - means, axis=2))
    of_rise = 0.1 * stats.norm.pdf(rises, 0, 1.5) * 0.1 + 0.9 * (np.abs(rises) < 1e-9)
    return np.log((stats.expon.pdf(rates, scale=COUNTS.mean()) * rates * 13 / 199) @ likelihood @ of_rise)


def scored(y, family, inflation):
    class Fixed(rjmcmc.ChangePoints):
        def bind(self, table):
            space = super().bind(table)
            return ChangePointsSpace(space.candidates, space.data, Found(1, inflation, 1.0))

    candidates = Fixed("y", "x", family, 3, transform="none", outliers="keep")
    return rjmcmc.score(rjmcmc.sample(candidates, {"x": X, "y": y}, model_prior="uniform", seed=1, jobs=1))


@pytest.mark.parametrize("inflation", [1.0, 1.6])
def test_measurements_match_the_recursion(inflation):
    grid = np.meshgrid(np.linspace(-5.85, 5.85, 40), np.log(3) - (np.arange(36) + 0.5) / 10)
    rho, scale, y = np.tanh(grid[0].ravel()), np.exp(grid[1].ravel()), (Y - Y.mean()) / Y.std()
    logs = forward(lambda rows: log_measurements(X, y, rows, rho, scale, 1 / inflation), 3)
    exact = special.softmax(special.logsumexp(logs + np.log(1 - rho**2) / 2, axis=1))
    assert_within_mcse(scored(Y, "normal", inflation).rows, "probability", exact, largest_error=0.006)


@pytest.mark.parametrize("inflation", [1.0, 1.6])
def test_counts_match_the_recursion(inflation):
    exact = special.softmax(forward(lambda rows: log_counts(COUNTS[rows], 1 / inflation), 3))
    assert_within_mcse(scored(COUNTS, "poisson", inflation).rows, "probability", exact, largest_error=0.006)


def test_a_short_segment_at_the_end_of_a_long_series_keeps_its_digits():
    y = np.random.default_rng(0).normal(size=200_000)
    space = rjmcmc.ChangePoints("y", outliers="keep").bind(read_table({"y": y[:20]}))
    x = np.linspace(0, 1, len(y))
    series = space.series._replace(table=sums.table_of(x, y, np.arange(len(y))), typical=0.0, power=1.0)
    found = normal.log_evidences(series, len(y) - 3, len(y), normal.noise_of(0.5, 1.0, 1.0))
    exact = log_measurements(x, y, slice(len(y) - 3, None), np.array([0.5]), np.array([1.0]), 1.0)
    assert np.logaddexp(*found) == pytest.approx(exact.item(), abs=1e-4)
