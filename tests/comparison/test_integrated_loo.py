"""What follows from a space's integrating out group effects, shown by lending a user's model that ability."""

import numpy as np
import pytest
from scipy import stats

import rjmcmc
from calibration.hierarchy import exact_elpd, own_model, simulated
from rjmcmc.comparison.folds import random_folds
from rjmcmc.models.custom.space import ModelsSpace
from rjmcmc.models.space import blocks
from tests.support import assert_within_errors, assert_within_mcse

DATA = simulated(studies=6, rows_each=2)
ROWS = np.arange(12)


def integration_order(space, draws):
    return np.argsort(DATA["study"], kind="stable")


def integrated_pointwise(space, draws, rows):
    y, se, study = DATA["y"], DATA["se"], DATA["study"]
    mean, sd, counted = draws.pooled("mean"), draws.pooled("sd"), space.members[0].row_weights
    for row in rows:
        others = (study == study[row]) & (row != ROWS) & (True if counted is None else counted)
        precision = sd**-2 + np.sum(se[others] ** -2)
        centre = (mean / sd**2 + np.sum(y[others] / se[others] ** 2)) / precision
        yield stats.norm.logpdf(y[row], centre, np.sqrt(1 / precision + se[row] ** 2))[None]


@pytest.fixture(scope="module")
def run():
    return rjmcmc.sample(own_model(DATA), DATA, seed=1)


@pytest.fixture(scope="module")
def plain(run):
    return rjmcmc.score(run, refits=0).rows[0]


@pytest.fixture
def integrating(plain, monkeypatch):
    for method in (integration_order, integrated_pointwise):
        monkeypatch.setattr(ModelsSpace, method.__name__, method, raising=False)


def test_loo_is_integrated_and_the_other_criteria_are_not(run, plain, integrating):
    score, exact = rjmcmc.score(run, refits=0), exact_elpd(DATA)
    (row,), by_row = score.rows, score.pointwise["own"]
    assert plain["high_k"] > row["high_k"] == 0
    for key in ("elpd_loo", "elpd_is", "elpd_tis"):
        assert_within_mcse([row], key, exact.sum(), largest_error=0.1)
    assert_within_errors(by_row["elpd_loo"], 2 * by_row["mcse"], exact, largest_error=0.1)
    assert all(row[key] == plain[key] for key in ("lppd", "waic", "waic_mcse", "dic"))
    assert row["p_loo"] == pytest.approx(row["lppd"] - row["elpd_loo"])


def test_refits_integrate_over_the_rows_that_they_keep(run, integrating):
    folds = random_folds(ROWS, 2)
    assert any(len(set(DATA["study"][fold])) < len(fold) for fold in folds), "a group must be held out whole"
    rows = rjmcmc.score(run, exact_loo=True, folds=2, jobs=1).rows
    assert_within_mcse(rows, "elpd_exact", exact_elpd(DATA).sum(), largest_error=0.08)
    assert_within_mcse(rows, "elpd_kfold", exact_elpd(DATA, folds).sum(), largest_error=0.15)


def test_blocks_keep_the_order_of_the_rows_even_when_they_are_all_there(run):
    (block,) = blocks(run.data, 10, ROWS[::-1])
    assert block.columns["y"].tolist() == DATA["y"][::-1].tolist()
