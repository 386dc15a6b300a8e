"""An unknown number of parts, against exact answers."""

import math

import numpy as np
import pytest
from scipy import stats

import rjmcmc
from rjmcmc.models.candidates import candidates_in
from rjmcmc.priors import Beta, Gamma, HalfNormal, Normal, Uniform
from rjmcmc.samplers.components.sampler import ComponentsSampler
from tests.custom.shared import scored
from tests.support import EXAMPLES, assert_same, assert_within_mcse, notes

NO_DATA = {"y": [1.0, 2.0], "precision": 0.0}
# Which tries are made (birth, insertion, split, fitted split), and how many mode jumps.
MOVES = {
    "births": ((1, 0, 0, 0), 0),
    "insertions": ((0, 1, 0, 0), 0),
    "splits": ((0, 0, 1, 0), 0),
    "fitted splits": ((0, 0, 0, 1), 0),
    "all": (ComponentsSampler.kinds, 2),
}


def total(theta, components, y, precision):
    """The data measure the sum of the second column."""
    return -0.5 * precision * (y[1] - components[:, 1].sum()) ** 2


def parts(counts=range(4), **options):
    defaults = {"priors": {"s": HalfNormal()}, "component_priors": {"a": Normal(), "b": Gamma(2, 3)}}
    return rjmcmc.Components("c", response="y", log_likelihood=total, counts=counts, **defaults | options)


def exact(counts, precision):
    grid = np.linspace(0, 8, 8001)
    fit = np.exp(-0.5 * precision * (2 - grid) ** 2)
    sums = [
        np.trapezoid(fit * stats.gamma.pdf(grid, 2 * k, scale=1 / 3), grid) if k else fit[0] for k in counts
    ]
    return np.array(sums) / sum(sums)


def test_a_constant_likelihood_returns_the_prior_with_the_empty_model():
    assert_within_mcse(scored(parts(), NO_DATA), "probability", 0.25, 0.005)


@pytest.mark.parametrize(
    ("move", "precision"), [("births", 0.0), ("splits", 0.0), *((m, 30.0) for m in MOVES)]
)
def test_each_move_gives_the_exact_answer(move, precision, monkeypatch):
    monkeypatch.setattr(ComponentsSampler, "kinds", MOVES[move][0])
    monkeypatch.setattr(ComponentsSampler, "mode_jumps", MOVES[move][1])
    # Landmarks, which fitted splits need, reach one count either side of the best.
    counts = [2, 3] if move == "fitted splits" else [1, 2, 3, 4]
    rows = scored(parts(counts), NO_DATA | {"precision": precision}, sweeps=8000)
    assert_within_mcse(rows, "probability", exact(counts, precision), 0.012)


def test_mode_jumps_alone_give_the_exact_answer(monkeypatch):
    monkeypatch.setattr(ComponentsSampler, "tries", 0)
    rows = scored(parts([1, 2]), NO_DATA | {"precision": 3.0}, sweeps=20_000)
    assert_within_mcse(rows, "probability", exact([1, 2], 3.0), 0.01)


def test_priors_that_depend_on_a_shared_parameter_with_gaps_in_the_counts():
    candidates = parts([0, 2, 5], component_priors={"a": Normal(0, "s"), "b": Beta(2, 1)})
    run = rjmcmc.sample(candidates, NO_DATA, seed=1, sweeps=10_000)
    assert_within_mcse(rjmcmc.score(run).rows, "probability", 1 / 3, 0.01)
    assert_within_mcse(rjmcmc.summary(run, model=2).rows[:1], "mean", math.sqrt(2 / math.pi), 0.03)
    assert np.all(np.diff(run.within[2].variables["a"]) > 0)


def apart(theta, components):
    for j in range(1, len(components)):
        if components[j, 0] - components[j - 1, 0] < 0.2:
            return -np.inf
    return 0.0


def test_log_prior_leaves_the_prior_on_the_count_alone():
    candidates = parts(log_prior=apart, component_priors={"a": Uniform(0, 1), "b": Gamma(2, 3)})
    found = rjmcmc.score(rjmcmc.sample(candidates, NO_DATA, seed=1))
    assert_within_mcse(found.rows, "probability", 0.25, 0.005)
    assert "rescaled" in notes(found)

    # With five, 1 in 3,000 of the prior is left, which a first rough estimate cannot see.
    candidates = parts([5], log_prior=apart, component_priors={"a": Uniform(0, 1), "b": Gamma(2, 3)})
    run = rjmcmc.sample(candidates, NO_DATA, seed=1, sweeps=100)
    assert run.space.log_normalisers[0] == pytest.approx(5 * math.log(0.2), abs=0.2)
    assert "the sum of what is left is unknown" in run.failures[0]


def test_the_draws_are_the_same_for_any_jobs():
    one, three = (rjmcmc.sample(parts(), NO_DATA, seed=1, sweeps=500, jobs=jobs) for jobs in (1, 3))
    assert_same([one.posterior, one.visits], [three.posterior, three.visits])


def test_a_close_doublet_in_precise_data_is_not_taken_for_one_peak():
    # Importance sampling over the smaller peak gives the doublet odds of 36 ± 5 against one peak. A second
    # peak outside the data's range adds 0.8, and makes births look easy.
    x = np.linspace(4, 6.1, 30)
    y = 2 * np.exp(-0.5 * ((x - 5) / 0.3) ** 2) + 1.5 * np.exp(-0.5 * ((x - 5.15) / 0.3) ** 2)
    data = {"energy": x, "intensity": y + 0.001 * np.random.default_rng(1).normal(size=30)}
    peaks = candidates_in(EXAMPLES / "peaks.py")
    run = rjmcmc.sample(peaks, data, seed=1, sweeps=8000, model_prior=[0, 1, 1, *[0] * 6])
    assert_within_mcse(rjmcmc.score(run).rows[2:3], "probability", 36.8 / 37.8, 0.09, exact_error=0.004)
