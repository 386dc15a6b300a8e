"""One new file in the folder of families is enough for every command."""

from pathlib import Path

import numpy as np
import pytest
from click.shell_completion import ShellComplete
from scipy import special, stats

import rjmcmc
from rjmcmc.cli import main
from rjmcmc.models import families
from rjmcmc.priors import LogNormal, Normal
from tests.support import assert_within_mcse, column, notes

_RNG = np.random.default_rng(0)
X, GROUP = _RNG.normal(size=60), _RNG.choice(list("abc"), 60)
MEAN = special.expit(0.5 + 0.2 * X)
DATA = {"x": X, "g": GROUP, "y": _RNG.beta(20 * MEAN, 20 * (1 - MEAN))}
QUICK = {"seed": 1, "chains": 2, "draws": 500, "sweeps": 4000}
FORMULAS = ["y ~ 1", "y ~ x"]


@pytest.fixture(autouse=True)
def new_file(monkeypatch):
    monkeypatch.setattr(families, "__path__", [str(Path(__file__).with_name("new_families"))])
    for name, family in families.defined().items():
        monkeypatch.setitem(families.FAMILIES, name, family)


@pytest.mark.parametrize("family", ["share", "Double exponential"])
def test_a_list_degrees_and_subsets_agree(family):
    listed = rjmcmc.score(rjmcmc.sample(rjmcmc.Regression(FORMULAS, family=family), DATA, **QUICK)).rows
    exact, error = (listed[1][key] for key in ("probability", "probability_mcse"))
    for candidates in (rjmcmc.Polynomial("x", "y", 1, family=family), rjmcmc.Subsets("y ~ x", family)):
        rows = rjmcmc.score(rjmcmc.sample(candidates, DATA, **QUICK)).rows
        assert_within_mcse([row for row in rows if row["size"] == 1], "probability", exact, 0.03, error)


def test_an_archive_is_scored_predicted_from_and_drawn(tmp_path):
    path = tmp_path / "run.h5"
    rjmcmc.sample(rjmcmc.Regression(FORMULAS, family="share"), DATA, output=path, **QUICK)
    score, best = rjmcmc.score(path), stats.beta.fit(DATA["y"], floc=0, fscale=1)
    assert score.rows[0]["max_log_likelihood"] == pytest.approx(stats.beta.logpdf(DATA["y"], *best).sum())
    assert "separate" not in notes(score, "y ~ x")
    assert "y ~ x: phi ~ lognormal(2, 2)" in rjmcmc.summary(path).priors
    rows = rjmcmc.predict(path).rows
    assert np.mean((column(rows, "lower") < DATA["y"]) & (DATA["y"] < column(rows, "upper"))) > 0.8
    page = rjmcmc.report(path)
    assert "--family share" in page and "No fit figure" not in page and "No calibration" not in page


def test_a_column_may_share_the_name_of_its_parameter():
    data = {"phi": X, "y": DATA["y"]}
    run = rjmcmc.sample(rjmcmc.Polynomial("phi", "y", 1, family="share"), data, **QUICK)
    assert [row["parameter"] for row in rjmcmc.summary(run, model=1).rows] == ["Intercept", "phi^1", "phi"]


def test_a_users_model_takes_it():
    def line(theta, x):
        return 1 / (1 + np.exp(-theta[0] - theta[1] * x)), theta[2]

    priors = {"level": Normal(0, 2), "slope": Normal(0, 2), "phi": LogNormal(2, 2)}
    model = rjmcmc.Model("line", response="y", family="share", predictor=line, priors=priors)
    own, formula = (
        rjmcmc.score(rjmcmc.sample(candidates, DATA, **QUICK)).rows[0]["max_log_likelihood"]
        for candidates in ([model], rjmcmc.Regression("y ~ x", family="share"))
    )
    assert own == pytest.approx(formula, abs=1e-3)


@pytest.mark.parametrize(("family", "rest"), [("share", {"phi": 20}), ("laplace", {"sigma": 0.5})])
def test_power_keeps_its_level(family, rest):
    truth = {"Intercept": 0.5, "g[b]": 0.7, "g[c]": -0.7, **rest}
    (row,) = rjmcmc.power(DATA, "y ~ 1", "y ~ g", truth, family=family, simulations=1000, seed=1).rows
    assert row["power"] > 0.95 and 0.02 < row["false_positive_rate"] < 0.11


def test_the_shell_completes_it():
    found = ShellComplete(main, {}, "rjmcmc", "").get_completions(["fit", "regression", "--family"], "la")
    assert [item.value for item in found] == ["laplace"]
