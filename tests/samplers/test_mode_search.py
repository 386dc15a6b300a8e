"""The search must find the modes that matter, from any seed."""

import numpy as np
import pytest
from scipy import special, stats

import rjmcmc
from rjmcmc import Regression
from rjmcmc.models.density import Density
from rjmcmc.samplers.adaptation.mode_search import search
from tests.support import assert_within_mcse


def searches(candidates, table, seeds=8):
    """Return each search's proposal, and the log density at its leading mode."""
    (member,) = candidates.bind(rjmcmc.read_table(table)).members
    density, rngs = Density(member.target, member.traits), map(np.random.default_rng, range(seeds))
    found = [search(rng, density).proposal for rng in rngs]
    return found, np.array([density.at(proposal.centres)[0] for proposal in found])


def test_either_part_may_have_the_heavier_tails():
    # Starts from the prior alone miss one of the two modes a quarter of the time.
    rng = np.random.default_rng(2)
    y = rng.standard_t(5, 3000) * np.where(rng.random(3000) < 0.15, 3, 1)
    found, _ = searches(Regression("y ~ 1", family="contaminated-student"), {"y": y})
    assert min(len(proposal.weights) for proposal in found) >= 2


@pytest.mark.parametrize("seed", range(3))
def test_data_that_overrule_a_narrow_heavy_tailed_prior(seed):
    x, noise = np.random.default_rng(0).normal(size=(2, 20))
    y, priors = 2.2 * x + noise, {"x": "student_t(4, 0, 0.02)", "sigma": "exponential(0.5)"}
    run = rjmcmc.sample(Regression("y ~ 0 + x", priors=priors), {"x": x, "y": y}, seed=seed)
    (slope, step), (sigma, width) = (
        np.linspace(*ends, retstep=True) for ends in ((-2, 5, 3000), (0.2, 9, 400))
    )
    squares = np.sum((y - slope[:, None] * x) ** 2, axis=1)[:, None]
    logs = -squares / (2 * sigma**2) - 20 * np.log(sigma * np.sqrt(2 * np.pi))
    logs += stats.t.logpdf(slope, 4, 0, 0.02)[:, None] + stats.expon.logpdf(sigma, scale=2)
    exact = special.logsumexp(logs) + np.log(step * width)
    assert_within_mcse(rjmcmc.score(run, refits=0).rows, "log_evidence", exact, largest_error=0.014)


@pytest.mark.parametrize("family", ["student", "contaminated-normal"])
def test_a_cluster_of_outliers_with_high_leverage(family):
    # A line through the cluster is a mode too. So, for the second family, is a spike on three rows.
    x, w, noise = np.random.default_rng(0).normal(size=(3, 80))
    x[:8] = 10 + 0.3 * x[:8]
    table = {"x": x, "w": w, "y": np.where(x > 5, -5, 2 * x) + 0.3 * noise}
    _, heights = searches(Regression("y ~ x + w", family=family), table)
    assert np.ptp(heights) < 0.5
    run = rjmcmc.sample(Regression("y ~ x + w", family=family), table, seed=1)
    assert run.posterior.variables["x"].mean() == pytest.approx(2, abs=0.15)
