"""Checks of fit find what is wrong, in `check` and in the verdict, and only that."""

import numpy as np
import pytest

import rjmcmc
from calibration import misfit as cases
from rjmcmc.priors import Normal
from testbed.kinds import DATA, KINDS
from tests.support import assert_within_errors, command, notes, strict_json

SHORT = {"seed": 1, "chains": 2, "draws": 200, "sweeps": 1000}
SHUFFLED = {name: np.random.default_rng(1).permutation(values) for name, values in DATA.items()}


def fitted(case, wrong):
    return rjmcmc.sample(*case(np.random.default_rng(0), wrong), seed=1)


@pytest.mark.parametrize(
    ("case", "statistic", "advice"),
    [
        (cases.poisson, "dispersion", "negative-binomial"),
        (cases.negative_binomial, "skewness", "skewed to the left"),
        (cases.normal, "spread in x", "a spread that depends on x"),
        (cases.logistic, "pattern in x", "a more flexible term in x"),
        (cases.many_rows, "serial correlation", "whatever orders the rows"),
    ],
)
def test_the_verdict_speaks_only_of_a_broken_model(case, statistic, advice):
    assert rjmcmc.score(fitted(case, False), refits=0).to_dict()["misfit"] is None
    run = fitted(case, True)
    scored = rjmcmc.score(run, refits=0).to_dict()
    assert statistic in scored["misfit"]["failed"] and advice in scored["verdict"]
    assert statistic in [row["statistic"] for row in rjmcmc.check(run).rows if row["failed"]]


def test_p_values_are_those_of_simulated_replicates():
    candidates, data = cases.poisson(np.random.default_rng(3), False)
    run = rjmcmc.sample(candidates, data, seed=1)
    mean = run.space.predictive(run.within[0], run.data).mean
    replicated, observed = np.sum(np.random.default_rng(0).poisson(mean) == 0, axis=0), np.sum(data["y"] == 0)
    row = rjmcmc.check(run).rows[0]
    assert (row["statistic"], row["observed"]) == ("zeros", observed)
    assert_within_errors(
        row["p"], np.hypot(row["p_mcse"], 0.008), np.heaviside(replicated - observed, 0.5).mean()
    )
    assert [row["lower"], row["upper"]] == pytest.approx(np.quantile(replicated, [0.05, 0.95]), abs=1)


def test_a_family_that_was_tried_is_not_advised():
    _, data = cases.poisson(np.random.default_rng(0), True)
    run = rjmcmc.sample(
        rjmcmc.Regression("y ~ x + z + g", family=["poisson", "negative-binomial"]), data, **SHORT
    )
    assert rjmcmc.check(run).misfit is None
    assert "negative-binomial" not in rjmcmc.check(run, model=run.names[0]).misfit.families


def test_an_outlier_is_named_and_a_sorted_table_is_not_blamed():
    y = np.sort(np.random.default_rng(0).normal(size=100))
    y[-1] = 9
    found = rjmcmc.check(rjmcmc.sample(rjmcmc.Regression("y ~ 1"), {"y": y}, **SHORT))
    assert "serial correlation" not in [row["statistic"] for row in found.rows]
    assert "at row 100" in notes(found) and "student" in found.misfit.families


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "changepoints"])  # a series has its own
def test_every_kind_is_checked_from_its_archive_alone(kind, tmp_path):
    rjmcmc.sample(KINDS[kind], SHUFFLED, output=tmp_path / "run.h5", **SHORT)
    found = strict_json(command("check", tmp_path / "run.h5", "--json").stdout)
    assert found["misfit"] is None
    assert all(row["lower"] < row["upper"] and 0.001 < row["p"] < 0.999 for row in found["rows"])


def log_likelihood(theta, y):
    return -0.5 * (y - theta[0]) ** 2


def test_a_log_likelihood_alone_has_no_checks():
    model = rjmcmc.Model("level", response="y", log_likelihood=log_likelihood, priors={"level": Normal(0, 1)})
    with pytest.raises(rjmcmc.InputError, match="a predictor and a family"):
        rjmcmc.check(rjmcmc.sample([model], DATA, **SHORT))


def advice(candidates, data):
    verdict = rjmcmc.score(rjmcmc.sample(candidates, data, seed=1, precision=0.02), refits=0).verdict
    return verdict.partition("fits poorly")[2]


def test_the_advice_is_such_as_the_model_can_take():
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 400)
    lifetimes = {"x": x, "y": rng.weibull(1.0, len(x))}
    said = advice(rjmcmc.Regression("y ~ x", family="lognormal"), lifetimes)
    assert "weibull" in said and "student" not in said
    assert "In `fit regression`" in advice(rjmcmc.Spline("x", "y"), lifetimes)
    in_runs = advice(rjmcmc.Mixture("y"), {"y": 6 * (np.sin(40 * x) > 0) + rng.normal(size=len(x))})
    assert "neighbouring rows" in in_runs and "Try" not in in_runs
    zeros = {"x": x, "y": (1 + rng.poisson(2, len(x))) * (rng.random(len(x)) < x)}
    assert "--zi" in advice(rjmcmc.Regression("y ~ x", family="hurdle-poisson"), zeros)
