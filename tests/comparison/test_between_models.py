"""Likelihood criteria, weights, their limits, and several files in one table."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import rjmcmc
from rjmcmc.criteria import stacking_weights
from rjmcmc.errors import InputError
from testbed.kinds import DATA, KINDS
from tests.support import assert_within_mcse, column, command, notes, strict_json

QUICK = {"seed": 1, "sweeps": 3000}


def least_squares(*names):
    design = np.column_stack([np.ones(24), *(DATA[name] for name in names)])
    return -12 * (np.log(2 * np.pi * np.linalg.lstsq(design, DATA["y"])[1][0] / 24) + 1)


@pytest.fixture(scope="module")
def run():
    study = {"flat": "y ~ 1", "x": "y ~ x", "z": "y ~ z", "both": "y ~ x + z", "log": "log(y) ~ x + z"}
    study["robust"] = {"formula": "y ~ x + z", "family": "student"}
    return rjmcmc.sample(rjmcmc.Regression(study), DATA, **QUICK)


@pytest.fixture(scope="module")
def score(run):
    return rjmcmc.score(run)


def test_likelihood_criteria_match_least_squares(score):
    rows, maxima = score.rows[:4], np.array([least_squares(*names) for names in ("", "x", "z", "xz")])
    np.testing.assert_allclose(column(rows, "max_log_likelihood"), maxima, atol=1e-5)
    np.testing.assert_allclose(column(rows, "aic"), -2 * maxima + 2 * np.array([2, 3, 3, 4]), atol=1e-4)
    np.testing.assert_allclose(
        column(rows, "bic"), -2 * maxima + np.log(24) * np.array([2, 3, 3, 4]), atol=1e-4
    )
    np.testing.assert_allclose(
        column(score.rows, "akaike_weight"), special.softmax(-column(score.rows, "aic") / 2)
    )
    assert rows[3]["lrt_null"] == "x" and rows[3]["lrt_p"] == pytest.approx(
        stats.chi2.sf(2 * (maxima[3] - maxima[1]), 1), 1e-3
    )
    assert rows[0]["aic_against"] == "strong"


@pytest.mark.parametrize(
    ("kind", "name"), [("polynomial", "degree 1"), ("subsets", "x"), ("models", "gentle")]
)
def test_every_kind_finds_the_same_maximum(kind, name):
    rows = rjmcmc.score(rjmcmc.sample(KINDS[kind], DATA, **QUICK), refits=0).rows
    (row,) = [row for row in rows if row["name"] == name]
    assert (row["max_log_likelihood"], row["parameters"]) == (pytest.approx(least_squares("x"), abs=1e-4), 3)


def test_subsets_of_counts_find_their_maximum():
    counts = np.random.default_rng(1).poisson(np.exp(1 + 2 * DATA["x"]))
    row = rjmcmc.score(
        rjmcmc.sample(rjmcmc.Subsets("y ~ x + z", "poisson"), DATA | {"y": counts}, **QUICK)
    ).rows[0]
    best = optimize.minimize(
        lambda b: -stats.poisson.logpmf(counts, np.exp(b[0] + b[1] * DATA["x"])).sum(), [0, 0]
    )
    assert row["name"] == "x" and row["max_log_likelihood"] == pytest.approx(-best.fun, abs=1e-4)


def test_there_is_no_test_across_scales_or_on_a_boundary(score):
    for row in score.rows[4:]:
        assert row["lrt_p"] is None and "nested" in notes(score, row["name"])


def test_hierarchies_and_mixtures_have_no_aic(galaxy_score):
    data = DATA | {"site": np.arange(24) % 4}
    score = rjmcmc.score(rjmcmc.sample(rjmcmc.Regression("y ~ (1 | site)"), data, **QUICK))
    for found, row in ((score, score.rows[0]), (galaxy_score, galaxy_score.rows[4])):
        assert row["aic"] is row["bic"] is row["lrt_p"] is None and "No AIC" in notes(found, row["name"])
    assert score.rows[0]["dic"] is not None


def test_tails_too_heavy_for_a_variance_have_no_loss_or_sd():
    run = rjmcmc.sample(
        rjmcmc.Regression("y ~ x", family="student", priors={"nu": "uniform(1.2, 2.5)"}), DATA, **QUICK
    )
    score, (prediction,) = rjmcmc.score(run), rjmcmc.predict(run, {"x": [0.5]}).rows
    assert score.rows[0]["loss"] is score.rows[0]["predictive_sd"] is None and "variance" in notes(
        score, "y ~ x"
    )
    assert prediction["sd"] is None and prediction["lower"] < prediction["mean"] < prediction["upper"]


@pytest.mark.parametrize(
    ("weights", "key"),
    [("stacking", "stacking_weight"), ("pseudo-bma", "pseudo_bma_weight"), ("akaike", "akaike_weight")],
)
def test_predictions_are_mixtures_under_any_weights(run, score, weights, key):
    new = {"x": [1.5], "z": [0.0]}
    shares, (mixed,) = column(score.rows, key), rjmcmc.predict(run, new, weights=weights).rows
    means = [rjmcmc.predict(run, new, model=name).rows[0]["mean"] for name in run.names]
    assert shares.sum() == pytest.approx(1) and mixed["mean"] == pytest.approx(shares @ means)
    one = run.data.take(np.array([0]))
    one.columns.update({name: np.array(values) for name, values in new.items()})
    below = [
        run.space.predictive(run.within[m], one).cdf(np.array([mixed["upper"]]), [0]).mean() for m in range(6)
    ]
    assert shares @ below == pytest.approx(0.95, abs=1e-4)


def test_stacking_uses_the_reported_loo_values(score):
    pointwise = [score.pointwise[row["name"]]["elpd_loo"] for row in score.rows]
    np.testing.assert_allclose(column(score.rows, "stacking_weight"), stacking_weights(pointwise))


def fitted(formula, data=DATA):
    return rjmcmc.sample(rjmcmc.Regression(formula), data, **QUICK)


def test_separate_runs_give_the_probabilities_of_one(score):
    rows = rjmcmc.score(fitted("y ~ x"), fitted("y ~ x + z")).rows
    together = [score.rows[1], score.rows[3]]
    assert_within_mcse(
        rows, "probability", special.softmax(column(together, "log_evidence")), 0.01, exact_error=0.002
    )
    assert rows[1]["elpd_diff_se"] == pytest.approx(together[1]["elpd_diff_se"], rel=0.3)


def test_improper_evidence_is_not_compared_across_runs():
    score = rjmcmc.score(rjmcmc.sample(KINDS["polynomial"], DATA, **QUICK), fitted("y ~ z"))
    assert np.isnan(column(score.rows, "probability")).all() and "improper" in notes(score)
    assert not np.isnan(column(score.rows, "elpd_diff")).any()


@pytest.mark.parametrize(
    ("rows", "shift", "words"),
    [
        (slice(None, None, -1), 0, "another order"),
        (slice(20), 0, "24 observations and run 2 has 20"),
        (slice(None), 1e-6, "different"),
    ],
)
def test_runs_on_other_observations_are_refused(run, rows, shift, words):
    with pytest.raises(InputError, match=words):
        rjmcmc.score(run, fitted("y ~ x", {name: values[rows] + shift for name, values in DATA.items()}))


def test_other_tools_draws_sit_beside_ours(cars_archive, cars_score, tmp_path):
    command("export", cars_archive, "--model", "degree 1", "-o", tmp_path / "line.nc")
    np.save(tmp_path / "plain.npy", rjmcmc.load(cars_archive).posterior.log_likelihood)
    found = strict_json(
        command("score", cars_archive, tmp_path / "line.nc", tmp_path / "plain.npy", "--json").stdout
    )
    line, plain = found["models"][-2:]
    assert line["waic"] == pytest.approx(cars_score.rows[1]["waic"]) and line["dic"] is None
    assert plain["elpd_psis"] == pytest.approx(cars_score.averaged["elpd_psis"])
    assert any("plain has no response" in note["text"] for note in found["notes"])
    assert "plain" in command("score", tmp_path / "plain.npy").stdout


def test_a_nan_in_foreign_draws_is_located(tmp_path):
    values = np.zeros((2, 50, 4))
    values[1, 7, 2] = np.nan
    np.save(tmp_path / "bad.npy", values)
    assert "chain 1, draw 7, observation 2" in command("score", tmp_path / "bad.npy", status=2).stderr
