"""Values from R's loo and posterior. Set RJMCMC_REFERENCE to the folder of reference values to run this."""

import json
import os
import runpy
from pathlib import Path

import numpy as np
import pytest

from rjmcmc import criteria
from rjmcmc.numerics import convergence

pytestmark = pytest.mark.skipif(not os.environ.get("RJMCMC_REFERENCE"), reason="RJMCMC_REFERENCE is not set")


def test_every_reference_case():
    root = Path(os.environ["RJMCMC_REFERENCE"])
    folder = root / "criteria" if (root / "criteria").is_dir() else root
    build = runpy.run_path(str(folder / "cases.py"))["build"]
    expected = json.loads((folder / "expected.json").read_text().replace('"NA"', "NaN"))
    inputs = {name: build(name)["log_lik"] for name in expected["cases"]}
    for name, case in expected["cases"].items():
        for check in (check_waic, check_loo, check_dic, check_convergence):
            for label, found, wanted in check(inputs[name], case):
                assert_close(found, wanted, f"{name}: {label}")
    for comparison in expected["comparisons"].values():
        check_comparison(inputs, expected["cases"], comparison)


def assert_close(found, wanted, label, tolerance=1e-8):
    assert found == pytest.approx(np.array(wanted, float), rel=tolerance, abs=tolerance, nan_ok=True), label


def check_waic(values, case):
    for key, penalty in (("waic1", "mean"), ("waic2", "variance")):
        found, wanted = criteria.waic(values, penalty), case[key]
        yield "lppd", found.lppd, case["lppd"]
        yield "lppd_i", found.pointwise + found.pointwise_penalty, case["lppd_i"]
        names = {"p": "p", "elpd": "elpd", "se": "elpd_se", "waic": "waic", "pointwise_penalty": "p_i"}
        for ours, theirs in names.items():
            yield f"{key} {ours}", getattr(found, ours), wanted[theirs]


def check_loo(values, case):
    r_eff = criteria.relative_efficiency(values)
    yield "r_eff", r_eff, case["r_eff"]
    names = {"elpd": "elpd", "se": "se", "p": "p_loo", "p_se": "p_loo_se", "pointwise": "elpd_i"}
    names |= {"pareto_k": "pareto_k", "pointwise_mcse": "mcse_i", "pointwise_ess": "n_eff_i"}
    options = {"sis": ("is", 1), "tis": ("tis", 1), "psis": ("psis", 1), "psis_r_eff": ("psis", r_eff)}
    for key, arguments in options.items():
        found, wanted = criteria.loo(values, *arguments), case[key]
        yield "k_threshold", found.k_threshold, case["k_threshold"]
        for ours, theirs in names.items():
            if theirs in wanted:
                yield f"{key} {ours}", getattr(found, ours), wanted[theirs]
        if "pareto_k" in wanted:
            constant = np.sum(np.ptp(values, axis=(0, 1)) == 0)
            yield (
                f"{key} flags",
                len(found.high_k) + len(found.tied) + constant,
                wanted["n_k_above_threshold"],
            )


def check_dic(values, case):
    for scale, wanted in case["dic"]["plug_in"].items():
        found = criteria.dic(-2 * values.sum(axis=2), wanted["deviance_at_mean"])
        yield "mean_deviance", found.mean_deviance, case["dic"]["mean_deviance"]
        yield "p_v", found.p_v, case["dic"]["p_v"]
        for ours, theirs in {"p_dic": "p_d", "dic": "dic", "dic_v": "dic_alt"}.items():
            yield f"{scale} {ours}", getattr(found, ours), wanted[theirs]


def check_convergence(values, case):
    for name, wanted in case["convergence"].items():
        yield name, getattr(convergence, name)(values), wanted


def check_comparison(inputs, cases, wanted):
    names = wanted["models"]
    for key in ("waic", "loo"):
        pointwise = np.array([getattr(criteria, key)(inputs[name]).pointwise for name in names])
        order = np.argsort(-pointwise.sum(axis=1))
        assert [names[m] for m in order] == wanted[key]["order"]
        differences, errors = np.array(
            [criteria.elpd_difference(row, pointwise[order[0]]) for row in pointwise]
        ).T
        assert_close(differences, wanted[key]["elpd_diff"], f"{key} differences")
        assert_close(errors, wanted[key]["se_diff"], f"{key} errors")
    assert_close(criteria.stacking_weights(pointwise), wanted["stacking"]["weights"], "stacking")
    assert_close(criteria.pseudo_bma_weights(pointwise, bootstrap=False), wanted["pseudo_bma"], "pseudo-BMA")
    bootstrapped = criteria.pseudo_bma_weights(pointwise, replicates=100_000)
    assert_close(bootstrapped, wanted["pseudo_bma_bootstrap"], "pseudo-BMA+", tolerance=0.01)
    if "akaike_weights" in wanted:
        aic = [cases[name]["mle"]["aic"] for name in names]
        assert_close(criteria.akaike_weights(aic), wanted["akaike_weights"], "Akaike")
