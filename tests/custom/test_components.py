"""An unknown number of parts, against exact answers."""

import math

import numpy as np
import pytest
from scipy import stats

import rjmcmc
from rjmcmc.errors import ModelError
from rjmcmc.models.candidates import candidates_in
from rjmcmc.priors import Angle, Beta, Gamma, HalfNormal, Normal, Uniform
from rjmcmc.samplers.components.tuning import ComponentsTuning
from tests.custom.shared import scored
from tests.support import EXAMPLES, assert_same, assert_within_mcse, notes

NO_DATA = {"y": [1.0, 2.0], "precision": 0.0}
# Which tries are made (birth, insertion, split, fitted split), and how many mode jumps.
MOVES = {
    "births": ((1, 0, 0, 0), 0),
    "insertions": ((0, 1, 0, 0), 0),
    "splits": ((0, 0, 1, 0), 0),
    "fitted splits": ((0, 0, 0, 1), 0),
    "all": ((4, 2, 3, 1), 2),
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
    return np.array(sums)


def keep_moves(monkeypatch, **fields):
    moves = ComponentsTuning.moves
    monkeypatch.setattr(ComponentsTuning, "moves", lambda *given: moves(*given)._replace(**fields))


def best(rows):
    return np.argmax([row["probability"] for row in rows])


def test_a_count_that_is_never_visited_has_an_evidence_and_a_bayes_factor():
    rows = scored(parts(range(13)), NO_DATA | {"precision": 30.0})
    logs = np.log(exact(range(13), 30.0))
    assert rows[0]["log_bayes_factor"] < -50 and rows[12]["log_bayes_factor"] < -10
    assert_within_mcse(rows, "log_evidence", logs, 0.5)
    assert_within_mcse(rows, "log_bayes_factor", logs - logs[best(rows)], 0.5)


def net(theta, gains, losses, y):
    return -2 * (y[1] - gains[:, 0].sum() + losses[:, 1].sum()) ** 2


def two_kinds(**options):
    priors = {"gains": {"size": Normal(1, 0.5)}, "losses": {"phase": Angle(), "size": Normal(2, 0.3)}}
    given = {"component_priors": priors, "counts": {"gains": range(4), "losses": [0, 2]}} | options
    return rjmcmc.Components("net", response="y", log_likelihood=net, **given)


def test_several_kinds_of_part_give_the_exact_evidence_and_survive_an_archive(tmp_path):
    candidates = two_kinds(count_prior={"losses": [1, 500]}, starts=[{"gains.size": [1.0, 1.1]}])
    run = rjmcmc.sample(candidates, NO_DATA, seed=1, output=tmp_path / "run.h5")
    found = rjmcmc.score(tmp_path / "run.h5")
    gains, losses = np.repeat(range(4), 2), np.tile([0, 2], 4)
    sds = np.sqrt(0.25 + 0.25 * gains + 0.09 * losses)
    logs = stats.norm.logpdf(2, gains - 2 * losses, sds) + np.log(0.5 * np.sqrt(2 * np.pi))
    weights = np.exp(logs) * np.where(losses, 500, 1)
    assert found.converged and found.rows[3]["name"] == "1 gains, 2 losses"
    assert_within_mcse(found.rows, "log_evidence", logs, 1.0)
    assert_within_mcse(found.rows, "probability", weights / weights.sum(), 0.005)
    assert "The limit of" in found.verdict
    labels = [row["parameter"] for row in rjmcmc.summary(run, model="3 gains, 2 losses").rows]
    assert labels[2:5] == ["gains.size[3]", "losses.phase[1]", "losses.size[1]"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"counts": {"gains": range(3)}}, "no entry for 'losses'"),
        ({"order_by": {"gain": "size"}}, "'gain', which is no kind of part"),
        ({"counts": range(30)}, "900 combinations"),
        ({"component_priors": {"wins": {"a": Normal()}}, "counts": range(3)}, "an argument of that name"),
        ({"count_prior": {"losses": [1, 2, 3]}}, "3 weights for 2 counts"),
        ({"starts": [{"losses.size": [1, 2, 3]}]}, "has 3 parts, and counts allows 2"),
    ],
)
def test_mistakes_with_kinds_are_named(options, message):
    with pytest.raises(ModelError, match=message):
        rjmcmc.sample(two_kinds(**options), NO_DATA, seed=1)


def test_a_constant_likelihood_returns_the_prior_with_the_empty_model():
    assert_within_mcse(scored(parts(), NO_DATA), "probability", 0.25, 0.005)


@pytest.mark.parametrize(
    ("move", "precision"), [("births", 0.0), ("splits", 0.0), *((m, 30.0) for m in MOVES)]
)
def test_each_move_gives_the_exact_answer(move, precision, monkeypatch):
    keep_moves(monkeypatch, changes=np.cumsum(MOVES[move][0], dtype=float), mode_jumps=MOVES[move][1])
    counts = [1, 2, 3, 4]
    rows = scored(parts(counts), NO_DATA | {"precision": precision}, sweeps=8000)
    evidences = exact(counts, precision)
    assert_within_mcse(rows, "probability", evidences / evidences.sum(), 0.012)
    assert_within_mcse(rows, "jump_log_bayes_factor", np.log(evidences / evidences[best(rows)]), 0.25)
    assert_within_mcse(rows, "log_evidence", np.log(evidences), 0.15)


def test_mode_jumps_alone_give_the_exact_answer(monkeypatch):
    keep_moves(monkeypatch, tries=0)
    rows = scored(parts([1, 2]), NO_DATA | {"precision": 3.0}, sweeps=20_000)
    assert_within_mcse(rows, "probability", exact([1, 2], 3.0) / exact([1, 2], 3.0).sum(), 0.01)
    assert {row["log_bayes_factor_source"] for row in rows} == {"chain"}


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


def test_a_count_whose_prior_cannot_be_normalised_spoils_no_other():
    """With six parts 0.2 apart there is no room at all."""
    priors = {"a": Uniform(0, 1), "b": Gamma(2, 3)}
    found = rjmcmc.score(
        rjmcmc.sample(
            parts(range(7), log_prior=apart, component_priors=priors),
            NO_DATA | {"precision": 300.0},
            seed=1,
            sweeps=2000,
            model_prior=[1, 1, 1, 1, 0, 0, 1e-9],
        )
    )
    assert_within_mcse(found.rows[1:4], "log_evidence", np.log(exact([1, 2, 3], 300.0)), 0.3)
    assert all(row["probability_mcse"] < 0.1 for row in found.rows)
    assert found.rows[6]["log_evidence"] is None and "No log_evidence" in notes(found, "6 components")


def test_counts_that_start_too_high_for_a_fitted_proposal_still_have_bayes_factors():
    rows = rjmcmc.score(rjmcmc.sample(parts(range(60, 63)), NO_DATA, seed=1, sweeps=300)).rows
    assert_within_mcse(rows, "probability", 1 / 3, 0.05)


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
    rows = rjmcmc.score(run, refits=0).rows
    assert_within_mcse(rows[2:3], "probability", 36.8 / 37.8, 0.09, exact_error=0.004)
