"""Values from JAGS, PyMC and enumeration. Set RJMCMC_REFERENCE to their folder to run these slow tests."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rjmcmc
from rjmcmc import Regression, Subsets
from tests.support import EXAMPLES, assert_within_errors, assert_within_mcse, column

pytestmark = pytest.mark.skipif(not os.environ.get("RJMCMC_REFERENCE"), reason="RJMCMC_REFERENCE is not set")
ROOT = Path(os.environ.get("RJMCMC_REFERENCE", ""))
VAGUE = {"coefficients": "normal(0, 100)", "precision": "gamma(0.1, 0.1)"}
LOGISTIC = {"family": "bernoulli", "priors": {"coefficients": "normal(0, 10)"}}
LECTURE = {
    "quadratic": Regression(
        {"flat": "y ~ 1", "linear": "y ~ x", "quadratic": "y ~ x + x^2", "cubic": "y ~ x + x^2 + x^3"},
        priors=VAGUE,
    ),
    "mosquito": Regression(
        {
            "common": "density ~ 1",
            "independent": "density ~ 0 + C(year)",
            "hierarchical": "density ~ (1 | year)",
        },
        priors=VAGUE | {"sd(year)": "half_normal(1)"},
    ),
    "frogs": Regression(
        {"intercept": "present ~ 1", "distance": "present ~ log_distance", "full": "present ~ ."}, **LOGISTIC
    ),
}


def converged(run):
    score = rjmcmc.score(run)
    assert score.converged, score.remarks()
    return score


def assert_inclusion(score, exact, exact_error=0.0):
    found = score.to_dict()
    errors = np.hypot(list(found["inclusion_mcse"].values()), exact_error)
    assert_within_errors(list(found["inclusion"].values()), errors, exact, largest_error=0.006)


@pytest.mark.parametrize("name", LECTURE)
def test_the_lecture(name):
    def reference(file):
        return pd.read_csv(ROOT / "regression" / f"{file}.csv").query(f"data == '{name}'")

    run = rjmcmc.sample(LECTURE[name], ROOT / "regression" / f"{name}.csv", seed=1)
    rows, names = converged(run).rows, list(run.names)
    quantities = {"mean_deviance": "Dbar", "p_dic": "pD_coef" if name == "frogs" else "pD_logsd", "p_v": "pV"}
    quantities |= {"lppd": "lppd", "waic": "WAIC", "elpd_loo": "elpd_loo", "loss": "D"}
    for key, quantity in quantities.items():
        expected = reference("expected").set_index(["quantity", "model"]).loc[quantity].loc[names]
        assert_within_mcse(rows, key, expected["value"], exact_error=expected["mcse"].to_numpy())
    for model, expected in reference("parameters").groupby("model"):
        expected = expected[expected["parameter"].str.match("m$|s$" if model == "hierarchical" else "b")]
        found = rjmcmc.summary(run, model=model).rows[: len(expected)]
        assert_within_mcse(found, "mean", expected["mean"], exact_error=expected["mcse_mean"].to_numpy())
    if name != "frogs":
        exact = reference("exact").query("coef_prior_sd == 100")
        assert_within_mcse(rows, "log_evidence", exact["log_evidence"])
        assert_within_mcse(rows, "probability", exact["posterior_prob"])
    if name == "mosquito":
        common, independent, hierarchical = column(rows, "p_dic")
        assert common < hierarchical < independent


def test_frog_subsets():
    candidates, folder = Subsets("present ~ .", **LOGISTIC), ROOT / "regression"
    rows = converged(rjmcmc.sample(candidates, folder / "frogs.csv", model_prior="uniform", seed=1)).rows
    exact = pd.read_csv(folder / "frogs_subsets.csv").set_index("terms")["posterior_prob"]
    assert_within_mcse(rows, "probability", exact[["+".join(row["terms"]) or "1" for row in rows]])


@pytest.mark.parametrize("prior, key", [("uniform", "uniform_over_models"), (None, "beta_binomial_1_1")])
def test_crime_subsets(prior, key):
    table = pd.read_csv(ROOT.parent / "data" / "uscrime.csv")
    table = table.apply(lambda values: values if values.name == "So" else np.log(values))
    exact = json.loads((ROOT / "jump" / "uscrime.json").read_text())[key]["inclusion_probability"]
    assert_inclusion(converged(rjmcmc.sample(Subsets("y ~ ."), table, model_prior=prior, seed=1)), exact)


def test_pima_subsets():
    table = pd.read_csv(ROOT.parent / "data" / "pima.csv")
    table = ((table - table.mean()) / table.std()).assign(type=table["type"])
    exact = json.loads((ROOT / "jump" / "pima.json").read_text())["all_128_models"]["inclusion_probability"]
    run = rjmcmc.sample(Subsets("type ~ .", **LOGISTIC), table, model_prior="uniform", seed=1)
    assert_inclusion(converged(run), exact, exact_error=7e-4)


def test_the_stutter_study():
    study, folder = Regression.from_toml(EXAMPLES / "stutter" / "study.toml"), ROOT / "stutter"
    rows = converged(rjmcmc.sample(study, folder / "stutter.csv", seed=1)).rows
    expected = pd.read_csv(folder / "expected.csv")
    slack = 0.5 * (expected["model"] == "MT1")  # whose reference did not converge
    assert_within_mcse(rows, "lppd", expected["lppd"], exact_error=expected["mcse_lppd"] + slack)
    errors = 2 * (expected["mcse_elpd_waic"] + slack)
    assert_within_mcse(rows, "waic", -2 * expected["elpd_waic"], exact_error=errors)
