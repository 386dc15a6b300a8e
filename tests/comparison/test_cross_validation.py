"""Refits against quadrature, for a line with independent normal priors."""

from itertools import product

import numpy as np
import pytest
from scipy import special, stats

import rjmcmc
from calibration.hierarchy import own_model, simulated
from rjmcmc.comparison.folds import random_folds
from rjmcmc.errors import InputError
from rjmcmc.priors import HalfNormal, Normal
from testbed.kinds import DATA, KINDS, line
from tests.support import assert_within_errors, assert_within_mcse, column, command, notes, strict_json

X, ROWS = DATA["x"], np.arange(24)
OUTLYING = DATA | {"y": DATA["y"] + 9 * (ROWS == 23), "site": np.array(list("abc"))[ROWS % 3]}
PRIORS = {"coefficients": "normal(0, 2)", "sigma": "half_normal(1)"}
OWN = rjmcmc.Model(
    "own",
    response="y",
    family="normal",
    predictor=line,
    priors={"a": Normal(0, 2), "b": Normal(0, 2), "s": HalfNormal(1)},
)


def log_evidence(y, rows, columns=(X**0, X), sd=2.0):
    design, sigma = np.array(columns).T[rows], np.geomspace(0.02, 8, 400)
    values, vectors = np.linalg.eigh(sd**2 * design @ design.T)
    logs = stats.norm.logpdf(y[rows] @ vectors, 0, np.sqrt(values.clip(0) + sigma[:, None] ** 2)).sum(axis=1)
    return special.logsumexp(logs + stats.halfnorm.logpdf(sigma) + np.log(sigma * np.log(400) / 399))


def exact_elpd(y, folds, evidence=log_evidence):
    rests = [np.setdiff1d(ROWS, fold) for fold in folds]
    return sum(
        evidence(y, np.append(rest, i)) - evidence(y, rest)
        for fold, rest in zip(folds, rests, strict=True)
        for i in fold
    )


@pytest.fixture(scope="module")
def outlier_run():
    return rjmcmc.sample(rjmcmc.Regression("y ~ x", priors=PRIORS), OUTLYING, seed=1)


def test_loo_is_refitted_at_a_far_outlier(outlier_run):
    score, exact = rjmcmc.score(outlier_run), exact_elpd(OUTLYING["y"], ROWS[:, None])
    (row,) = score.rows
    assert row["elpd_psis"] > exact + 10, "the test needs importance sampling to fail"
    assert row["refitted"] == row["high_k"] >= 1 and row["reliable"] and "row 24" in notes(score, "y ~ x")
    assert_within_mcse(score.rows, "elpd_loo", exact, largest_error=0.2)


def test_users_models_are_refitted_with_their_code_and_marked_without(tmp_path):
    rjmcmc.sample([OWN, KINDS["models"][0]], OUTLYING, output=tmp_path / "run.h5", seed=1)
    blind = rjmcmc.score(tmp_path / "run.h5")
    assert (
        not blind.rows[0]["reliable"] and "--models" in notes(blind, "own") and "By LOO" not in blind.verdict
    )
    refitted = rjmcmc.score(tmp_path / "run.h5", models=[OWN, KINDS["models"][0]])
    assert_within_mcse(
        refitted.rows[:1], "elpd_loo", exact_elpd(OUTLYING["y"], ROWS[:, None]), largest_error=0.2
    )
    with pytest.raises(InputError, match="--models"):
        rjmcmc.score(tmp_path / "run.h5", folds=3)


def test_exact_loo_and_k_fold_match_quadrature_for_models_and_their_average():
    run = rjmcmc.sample(rjmcmc.Regression("y ~ x", "y ~ 1", priors=PRIORS), DATA, seed=1)
    score = rjmcmc.score(run, exact_loo=True, folds=4)

    def averaged(y, rows):
        return np.logaddexp(log_evidence(y, rows), log_evidence(y, rows, [np.ones(24)]))

    for key, folds in (("elpd_exact", ROWS[:, None]), ("elpd_kfold", random_folds(ROWS, 4))):
        exact = [exact_elpd(DATA["y"], folds), exact_elpd(DATA["y"], folds, averaged)]
        assert_within_mcse([score.rows[0], score.averaged], key, exact, largest_error=0.2)
    assert score.rows[0]["elpd_loo"] == score.rows[0]["elpd_exact"]


def test_groups_are_left_out_whole(tmp_path):
    table = tmp_path / "table.csv"
    table.write_text(
        "x,y,site\n"
        + "".join(f"{x},{y},{s}\n" for x, y, s in zip(X, DATA["y"], OUTLYING["site"], strict=True))
    )
    rjmcmc.sample(
        rjmcmc.Regression("y ~ x", "y ~ 1", priors=PRIORS), table, output=tmp_path / "run.h5", seed=1
    )
    assert "--data" in command("score", tmp_path / "run.h5", "--group", "site", status=2).stderr
    found = strict_json(
        command("score", tmp_path / "run.h5", "--group", "site", "--data", table, "--json").stdout
    )
    assert_within_mcse(found["models"][:1], "elpd_kfold", exact_elpd(DATA["y"], ROWS.reshape(8, 3).T), 0.2)
    assert "Leaving out each site" in found["verdict"]


def test_past_the_budget_it_turns_to_folds():
    data = simulated(studies=14)  # as a user's model, whose effects cannot be integrated out
    run = rjmcmc.sample(own_model(data), data, seed=1)
    singly, folded = (rjmcmc.score(run, refits=budget) for budget in (24, 2))
    assert singly.rows[0]["elpd_kfold"] is None and folded.rows[0]["elpd_kfold"] is not None
    assert "past the budget of 2" in notes(folded, "own")
    assert (
        abs(folded.rows[0]["elpd_loo"] - singly.rows[0]["elpd_loo"])
        < 2
        < folded.rows[0]["elpd_psis"] - singly.rows[0]["elpd_loo"]
    )


def test_polynomials_have_closed_forms_that_match_quadrature():
    def evidence(y, rows):  # a flat intercept, and the g-prior of all 24 rows
        slope = np.sqrt(24) * (X - X.mean()) / np.linalg.norm(X - X.mean())
        precision = np.linalg.inv(np.eye(len(rows)) + np.outer(slope[rows], slope[rows]))
        ones, df = precision.sum(axis=0), len(rows) - 1
        squares = y[rows] @ precision @ y[rows] - (ones @ y[rows]) ** 2 / ones.sum()
        log_determinant = np.linalg.slogdet(precision)[1] - np.log(ones.sum())
        return special.gammaln(df / 2) + (log_determinant - df * np.log(np.pi * squares)) / 2

    row = rjmcmc.score(
        rjmcmc.sample(rjmcmc.Polynomial("x", "y", 2, g=24), OUTLYING, seed=1, sweeps=2000),
        exact_loo=True,
        folds=4,
    ).rows[1]
    assert row["elpd_exact"] == pytest.approx(exact_elpd(OUTLYING["y"], ROWS[:, None], evidence))
    assert row["elpd_kfold"] == pytest.approx(exact_elpd(OUTLYING["y"], random_folds(ROWS, 4), evidence))


def test_subsets_refit_under_the_prior_of_all_the_rows():
    subsets = rjmcmc.score(rjmcmc.sample(rjmcmc.Subsets("y ~ x"), DATA, seed=1), folds=3)
    degrees = rjmcmc.score(rjmcmc.sample(rjmcmc.Polynomial("x", "y", max_degree=1), DATA, seed=1), folds=3)
    exact = [degrees.rows[1]["elpd_kfold"], degrees.averaged["elpd_kfold"]]
    assert_within_mcse([subsets.rows[0], subsets.averaged], "elpd_kfold", exact, largest_error=0.2)


def test_a_mixtures_refits_agree_with_importance_sampling_where_that_works():
    found = rjmcmc.score(
        rjmcmc.sample(KINDS["mixture"], {"y": DATA["y"][::2]}, seed=1), folds=12, refits=0
    ).averaged
    errors = np.hypot(found["elpd_kfold_mcse"], found["elpd_psis_mcse"])
    assert_within_errors(found["elpd_kfold"], errors, found["elpd_psis"], largest_error=0.25)


def test_refits_of_components_match_a_sum_over_their_places():
    x, y, rows = X[::2], DATA["y"][::2], np.arange(12)
    steps, chances = 0.5 * (x > x[:, None]), np.diff(x, append=1.0)  # on the scale of the level's prior

    def evidence(kept):
        terms = [
            log_evidence(y, kept, [x**0, *steps[list(places)]]) + np.log(chances[list(places)]).sum()
            for count in range(3)
            for places in product(rows, repeat=count)
        ]
        return special.logsumexp(terms)

    exact = 12 * evidence(rows) - sum(evidence(np.delete(rows, i)) for i in rows)
    run = rjmcmc.sample(KINDS["components"], {"x": x, "y": y}, seed=1)
    found = rjmcmc.score(run, folds=12, exact_loo=True).averaged
    for key in ("elpd_kfold", "elpd_exact"):
        assert_within_mcse([found], key, exact, largest_error=0.25)


def test_sensitivity_matches_quadrature_and_says_when_the_winner_changes():
    data = DATA | {"y": DATA["y"] + (0.5 - np.polyfit(X, DATA["y"], 1)[0]) * X}
    score = rjmcmc.score(
        rjmcmc.sample(rjmcmc.Regression("y ~ x", "y ~ 1", priors=PRIORS), data, seed=1), sensitivity=True
    )
    winners = set()
    for key, sd in (("probability_narrower", 0.2), ("probability", 2.0), ("probability_wider", 20.0)):
        exact = special.softmax(
            [log_evidence(data["y"], ROWS, sd=sd), log_evidence(data["y"], ROWS, [np.ones(24)], sd)]
        )
        assert_within_mcse(score.rows, key, exact, largest_error=0.01)
        winners.add(exact.argmax())
    assert len(winners) == 2 and "winner changes" in score.verdict and score.sensitivity["winner_changes"]


@pytest.mark.parametrize("kind", ["polynomial", "subsets", "models", "components"])
def test_wider_priors_move_the_probabilities(kind):
    rows = rjmcmc.score(
        rjmcmc.sample(KINDS[kind], DATA, seed=1, precision=0.02), sensitivity=True, refits=0
    ).rows
    assert column(rows, "probability_wider").sum() == pytest.approx(1)
    assert np.abs(column(rows, "probability_wider") - column(rows, "probability")).max() > 0.05
