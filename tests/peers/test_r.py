"""The criteria and diagnostics against R's loo and posterior, and the ensemble against a script in R."""

import numpy as np
import pandas as pd
import pytest

import rjmcmc
from rjmcmc import criteria
from rjmcmc.numerics import convergence
from tests.peers import inputs
from tests.support import column

ARRAYS, LOO = inputs.log_likelihoods(), inputs.answers("loo")
each_array = pytest.mark.parametrize("name", ARRAYS)


def close_to(expected, tolerance=1e-8):
    return pytest.approx(np.array(expected, dtype=float), rel=tolerance, abs=tolerance, nan_ok=True)


def assert_fields(found, expected):
    for field, value in expected.items():
        assert getattr(found, field) == close_to(value), field


@each_array
def test_waic(name):
    assert_fields(criteria.waic(ARRAYS[name]), LOO[name]["waic"])


@each_array
@pytest.mark.parametrize("method", ["is", "tis", "psis"])
def test_loo(name, method):
    assert_fields(criteria.loo(ARRAYS[name], method, 1), LOO[name][method])


@each_array
def test_loo_with_autocorrelation(name):
    r_eff = criteria.relative_efficiency(ARRAYS[name])
    assert r_eff == close_to(LOO[name]["r_eff"])
    found, k = criteria.loo(ARRAYS[name], "psis", r_eff), np.array(LOO[name]["psis_r_eff"]["pareto_k"])
    assert_fields(found, LOO[name]["psis_r_eff"])
    varies = np.ptp(ARRAYS[name], axis=(0, 1)) > 0  # loo flags a constant too, though its value is exact
    assert sorted([*found.high_k, *found.tied]) == np.flatnonzero((k > found.k_threshold) & varies).tolist()


@each_array
def test_convergence(name):
    for function, expected in LOO[name]["convergence"].items():
        assert getattr(convergence, function)(ARRAYS[name]) == close_to(expected), function


def test_differences_and_weights():
    expected = LOO["compared"]
    pointwise = np.array([criteria.loo(ARRAYS[name], "psis", 1).pointwise for name in inputs.COMPARED])
    best = pointwise[pointwise.sum(axis=1).argmax()]
    differences, errors = np.transpose([criteria.elpd_difference(row, best) for row in pointwise])
    assert differences == close_to(expected["elpd_diff"]) and errors == close_to(expected["se_diff"])
    assert criteria.stacking_weights(pointwise) == close_to(expected["stacking"], 1e-3)
    assert criteria.pseudo_bma_weights(pointwise, bootstrap=False) == close_to(expected["pseudo_bma"])
    bootstrapped = criteria.pseudo_bma_weights(pointwise, replicates=100_000)
    assert bootstrapped == close_to(expected["pseudo_bma_bootstrap"], 0.01)


@pytest.mark.parametrize("bias", ["regression", "additive"])
def test_the_ensemble(bias):
    table, expected = (
        pd.read_csv(inputs.EXAMPLES / "forecasts.csv", comment="#"),
        inputs.answers("ensemble")[bias],
    )
    members = ["global", "regional", "local"]
    found = rjmcmc.ensemble(table[:185], "observed", members, table[185:], bias=bias).to_dict()
    for key, value in expected["whole"].items():
        assert found[key] == close_to(value, 1e-5), key
    for key, value in expected["training"].items():
        assert found["training"][key] == close_to(value, 1e-5), key
    for key, values in expected["rows"].items():
        assert column(found["rows"], key) == close_to(values, 1e-5), key
