"""One value that repeats far more than its neighbours, as an imputed mean does."""

import numpy as np
import pytest

from rjmcmc import Mixture, read_table, sample, score
from tests.support import assert_within_errors, notes


def imputed(rows, repeats, columns=()):
    values = np.random.default_rng(1).normal(size=(rows, *columns))
    values[:repeats] = values[repeats:].mean(axis=0)
    return values


def bound(y):
    return Mixture("y").bind(read_table({"y": y}))


def two_against_one(run):
    """Return the log Bayes factor and its error."""
    one, two = score(run, refits=0).rows[:2]
    errors = one["log_bayes_factor_mcse"], two["log_bayes_factor_mcse"]
    return two["log_bayes_factor"] - one["log_bayes_factor"], np.hypot(*errors)


def test_a_few_imputed_values_leave_the_answer_as_it_was_and_are_named():
    y = imputed(4000, 25)
    run, without = (sample(Mixture("y", 4), {"y": each}, sweeps=3000, seed=1) for each in (y, y[25:]))
    (found, error), (expected, its_error) = two_against_one(run), two_against_one(without)
    assert_within_errors(found, np.hypot(error, its_error), expected, 0.2)
    assert f"'y' is {y[0]} in 25 rows" in notes(score(run, refits=0))
    assert 0.01 < run.space.resolution < 0.03


def test_a_spike_is_found_at_a_resolution_that_is_given():
    """It holds its rows and no others, so a width 1,000 times finer gains 1,000 for each of them.

    The prior takes back one such factor for its mean, and 4.4 for its sd's distance from the other's.
    """
    data = {"y": imputed(300, 25)}
    runs = [sample(Mixture("y", 2, width), data, sweeps=300, seed=1) for width in (1e-4, 1e-7)]
    (coarse, error), (fine, its_error) = map(two_against_one, runs)
    assert_within_errors(fine - coarse, np.hypot(error, its_error), (25 - 1 - 4.4) * np.log(1000), 0.3)


def test_bins_do_not_hide_such_a_spike():
    assert Mixture("y", resolution=1e-7).bind(read_table({"y": imputed(4000, 25)})).bins == 0


def test_chains_weigh_a_doubtful_spike_as_the_bridges_do():
    run = sample(Mixture("y", 2, 1e-4), {"y": imputed(150, 9)}, sweeps=5000, seed=1)
    logs, covariance = (run.state["tuning"][key] for key in ("log_evidence", "evidence_covariance"))
    assert [row["log_bayes_factor_source"] for row in score(run, refits=0).rows] == ["chain"] * 2
    found, error = two_against_one(run)
    assert_within_errors(found, np.sqrt(error**2 + covariance.trace()), logs[1] - logs[0], 0.4)


@pytest.mark.parametrize("seed", [1, 2])
def test_rows_that_are_imputed_in_every_column_are_found(seed):

    data = dict(zip("ab", imputed(1000, 25, [2]).T, strict=True))
    runs = [sample(Mixture(["a", "b"], 3), data, sweeps=200, seed=each) for each in (seed, seed + 2)]
    (found, error), (again, its_error) = map(two_against_one, runs)
    assert found > 4 * error and "'b' is" in notes(score(runs[0], refits=0))
    assert_within_errors(found, np.hypot(error, its_error), again, 0.3)


def test_rounded_values_keep_their_step_beside_an_imputed_one():
    y = imputed(4000, 25).round(2)
    y[:40] = 0.0123
    assert bound(y).resolution == pytest.approx(0.01)


@pytest.mark.parametrize("digits", [0, 1, 2, 3, 4])
def test_rounding_alone_makes_no_spike(digits):
    space = bound(imputed(20_000, 0).round(digits))
    assert space.resolution == pytest.approx(0.1**digits)
    assert not any("spike" in note.text for note in space.notes)
