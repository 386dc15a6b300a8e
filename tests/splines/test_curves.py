"""Splines as users meet them. `python -m benchmarks splines` has their errors beside mgcv's."""

import numpy as np
import pytest

import rjmcmc
from rjmcmc import plots
from rjmcmc.errors import InputError
from tests.support import column, command, notes, strict_json

RNG = np.random.default_rng(0)
X, NOISE = RNG.random(200), 0.2 * RNG.normal(size=200)
PEAK = np.sin(4 * X - 2) + 2 * np.exp(-30 * (4 * X - 2) ** 2)


def fitted(y, x=X, **options):
    return rjmcmc.sample(rjmcmc.Spline("x", "y", **options), {"x": x, "y": y}, seed=1, jobs=1, precision=0.02)


def test_a_peak_is_found_and_beats_polynomials_through_every_command(tmp_path):
    table, spline, polynomial = tmp_path / "peak.csv", tmp_path / "spline.h5", tmp_path / "polynomial.h5"
    np.savetxt(table, np.column_stack([X, PEAK + NOISE]), delimiter=",", header="x,y", comments="")
    common = table, "--x", "x", "--y", "y", "--seed", 1, "--precision", 0.02
    command("fit", "spline", *common, "-o", spline)
    command("fit", "polynomial", *common, "--max-degree", 3, "-o", polynomial)
    rows = strict_json(command("predict", spline, "--json").stdout)["rows"]
    assert np.sqrt(np.mean((column(rows, "mean") - PEAK) ** 2)) < 0.07
    assert np.mean((column(rows, "mean_lower") < PEAK) & (column(rows, "mean_upper") > PEAK)) > 0.7
    both = strict_json(command("score", spline, polynomial, "--refits", 0, "--json").stdout)["models"]
    differences = {row["name"]: row["elpd_diff"] for row in both}
    assert differences["spline: averaged"] > -3 and differences["degree 3"] < -50
    assert None not in differences.values()
    command("report", spline, "--refits", 0, "-o", tmp_path / "spline.html")
    assert "free knots" in (tmp_path / "spline.html").read_text()


@pytest.mark.parametrize(
    "y", [NOISE, 3 * X + NOISE, 1e9 + 1e4 * X + NOISE, 3 * X], ids=["flat", "line", "steep", "exact"]
)
def test_a_straight_line_has_no_knots(y):
    scored = rjmcmc.score(fitted(y), refits=0)
    assert scored.converged and scored.rows[0]["probability"] > 0.6


def test_labels_are_binomial_and_dates_are_dates():
    dates = (np.datetime64("2020-01-01") + np.arange(200)).astype(str).tolist()
    labels = np.where(np.abs(np.arange(200) - 100) + 100 * NOISE < 50, "yes", "no").tolist()
    run = fitted(labels, dates)
    means = column(rjmcmc.predict(run, {"x": ["2020-01-05", "2020-04-10", "2020-07-15"]}).rows, "mean")
    assert means == pytest.approx([0, 1, 0], abs=0.1)
    assert "f(2020-01-01)" in [row["parameter"] for row in rjmcmc.summary(run).rows]


def test_counts_with_a_stretch_of_zeros_converge():
    rate = 30 * np.exp(-100 * (X - 0.7) ** 2)
    run = fitted(np.random.default_rng(1).poisson(rate), family="poisson")
    assert rjmcmc.score(run, refits=0).converged
    assert column(rjmcmc.predict(run, {"x": [0.2, 0.7]}).rows, "mean") == pytest.approx(
        [0, 30], rel=0.1, abs=0.1
    )


def test_only_the_average_has_criteria():
    x = np.linspace(0, 1, 400)
    scored = rjmcmc.score(fitted(x + np.random.default_rng(1).normal(size=len(x)), x))
    assert scored.rows[0]["elpd_loo"] is None and "Only the averaged curve" in notes(scored)
    assert len(x) in [len(line.get_xdata()) for line in plots.pareto_k(scored).lines]
    assert 2.5 < scored.averaged["p_loo"] < 5  # a line and its sd, and now and then a knot


def test_a_limit_that_binds_is_named():
    assert "Raise --max-knots" in rjmcmc.score(fitted(np.sin(12 * X) + NOISE, max_knots=1), refits=0).verdict


@pytest.mark.parametrize(
    ("y", "x", "options", "message"),
    [
        (NOISE, X > 0.5, {}, "3 different values"),
        (np.ones(200), X, {}, "constant"),
        (NOISE, X, {"family": "poisson"}, "whole number"),
        (np.arange(200), X, {"family": "binomial"}, "--trials"),
        (NOISE, X, {"family": "gamma"}, "normal, binomial or poisson"),
        (NOISE, X, {"family": "binomial(probit)"}, "usual link"),
        (NOISE, X, {"max_knots": 201}, "200"),
        (np.arange(1_000_001), np.arange(1_000_001), {}, "at most 1,000,000"),
    ],
)
def test_refusals(y, x, options, message):
    with pytest.raises(InputError, match=message):
        fitted(y, x, **options)
