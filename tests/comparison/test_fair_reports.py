"""Places where a table or its verdict could look right and not be."""

from dataclasses import replace

import numpy as np
import pytest

import rjmcmc
from rjmcmc.comparison import cross_validation
from rjmcmc.comparison.refits import HeldOut
from rjmcmc.errors import InputError
from rjmcmc.inference.rounds import unstarted
from rjmcmc.models.index import InclusionIndex
from rjmcmc.tables import read_table
from testbed.kinds import DATA, KINDS
from tests.support import notes

QUICK = {"seed": 1, "chains": 2, "draws": 200, "sweeps": 2000}


@pytest.fixture(scope="module")
def run():
    return rjmcmc.sample(KINDS["regression"], DATA, **QUICK)


def test_standard_errors_count_groups_not_their_rows():
    def error(copies):
        data = {name: np.repeat(values, copies) for name, values in DATA.items()}
        run = rjmcmc.sample(rjmcmc.Polynomial("x", "y", max_degree=1), data, **QUICK)
        flat = rjmcmc.score(run, group=np.repeat(np.arange(24), copies)).rows[0]
        return flat["kfold_diff_se"] / copies

    assert error(16) == pytest.approx(error(1), rel=0.5)  # by rows it would be a quarter


def test_importance_sampling_never_passes_for_exact_loo(run, monkeypatch):
    monkeypatch.setattr(cross_validation, "held_out", lambda run, space, asked, pool: [None] * len(asked))
    score = rjmcmc.score(run, exact_loo=True)
    assert score.rows[0]["elpd_exact"] is None and "No elpd_exact" in notes(score, "y ~ x")


def test_long_subsets_are_matched_by_their_terms():
    terms = [f"x{j}" for j in range(15)]
    first, second, third = (list(range(start, start + 13)) for start in range(3))
    ours, theirs = (InclusionIndex.of(terms, [], leading) for leading in ([first, second], [second, third]))
    assert ours.names_of(theirs) == ["subset 2 (13 terms)", "another subset of 13 terms", "all others"]


def test_sensitivity_takes_one_run(run):
    with pytest.raises(InputError, match="each run alone"):
        rjmcmc.score(run, run, sensitivity=True)


def test_the_verdict_owns_up_to_the_model_prior():
    def verdict(prior):
        return rjmcmc.score(rjmcmc.sample(KINDS["polynomial"], DATA, model_prior=prior, **QUICK)).verdict

    assert "owes much to the model prior" in verdict([1, 1, 1000]) and "model prior" not in verdict(None)


def test_runs_without_draws_can_be_listed_together(run):
    empty = unstarted(run.space, run.log_prior, run.settings, {})
    assert "UNFINISHED" in rjmcmc.score(empty, empty).table()


def test_weights_need_a_model_with_draws():
    run = replace(rjmcmc.sample(KINDS["mixture"], DATA, **QUICK), within={})
    with pytest.raises(InputError, match="enough draws"):
        rjmcmc.predict(run, weights="stacking")


@pytest.mark.parametrize(
    ("priors", "nested"),
    [
        ({"z": "half_normal(1)"}, False),
        ({"z": "uniform(1, 2)"}, False),
        ({"z": "uniform(-9, 9)"}, True),
        ({"x": "half_normal(1)"}, True),
    ],
)
def test_a_prior_can_put_the_null_on_a_boundary(priors, nested):
    space = rjmcmc.Regression("y ~ x", "y ~ x + z", priors=priors).bind(read_table(DATA))
    assert space.nested(0, 1) == nested


def test_the_average_is_refitted_wherever_its_models_are():
    data = {"x": [1, 2, 3], "y": [2, 2.5, 5]}
    score = rjmcmc.score(rjmcmc.sample(rjmcmc.Polynomial("x", "y"), data, seed=1, draws=20))
    assert score.averaged["elpd_loo"] < max(row["elpd_loo"] for row in score.rows)


def test_an_improper_prior_that_cannot_predict_a_fold_leaves_a_blank(monkeypatch):
    def lost(run, space, asked, pool):
        return [HeldOut(np.full(len(rows), -1e20), np.ones(len(rows)), 1.0) for _, rows in asked]

    run = rjmcmc.sample(rjmcmc.Regression("y ~ x", priors={"x": "flat()"}), DATA, **QUICK)
    monkeypatch.setattr(cross_validation, "held_out", lost)
    score = rjmcmc.score(run, folds=2, refits=0, criteria="elpd_kfold,probability_wider")
    assert score.rows[0]["elpd_kfold"] is None and "improper" in score.remarks()
