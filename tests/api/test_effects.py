"""Effects are averages of predictions, whatever the kind of run and however they are reached."""

from dataclasses import replace

import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import rjmcmc
from rjmcmc import InputError, Regression, effects, predict, sample
from rjmcmc.comparison.marginal_means import Cells, marginal_means
from rjmcmc.priors import HalfNormal, Normal
from testbed.answers import ExactPolynomials
from testbed.kinds import DATA, KINDS
from tests.support import CARS, assert_within_mcse, column, command, notes, strict_json

SHORT = {"seed": 1, "chains": 2, "draws": 200, "sweeps": 1000}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 90))
    site, trials = np.arange(90) % 9, rng.integers(1, 9, 90)
    return pandas.DataFrame(
        {
            "x": x,
            "mean": z,
            "arm": np.array(["a", "b", "c"])[site % 3],
            "late": site > 4,
            "site": site,
            "day": [f"2020-01-{day + 1:02d}" for day in np.arange(90) % 30],
            "n": trials,
            "wins": rng.binomial(trials, expit(x + (site % 3 == 1))),
            "y": x + rng.normal(size=9)[site] + rng.normal(size=90),
        }
    )


@pytest.fixture(scope="module")
def shares(table):
    return sample(Regression("wins | trials(n) ~ x + mean + arm + late + day"), table, **SHORT)


def test_the_effect_of_a_lone_column_is_the_averaged_curve(cars_run):
    rows = effects(cars_run, "Speed").rows
    speeds = column(rows, "speed")
    assert_allclose(speeds, np.unique(CARS["speed"]))
    exact = ExactPolynomials(CARS["speed"], CARS["dist"]).averaged(speeds)
    assert_within_mcse(rows, "mean", exact["mean"], largest_error=0.3)
    assert_within_mcse(rows, "sd", exact["mean_sd"], largest_error=0.3)
    assert list(column(effects(cars_run, "speed", points=5).rows, "speed")) == [4, 10, 15, 20, 25]


@pytest.mark.parametrize("kind", ["regression", "subsets", "models", "components"])
def test_every_kind_averages_its_predictions_over_the_rows(kind):
    run = sample(KINDS[kind], DATA, **SHORT)
    for row in effects(run, "x", at=[0.2, 0.9]).rows:
        predicted = predict(run, DATA | {"x": np.full(24, row["x"])}).rows
        assert row["mean"] == pytest.approx(column(predicted, "mean").mean())


def test_levels_by_a_second_column_are_shares_of_one_trial(shares, table):
    found = effects(shares, "arm", by="late")
    assert [(row["late"], row["arm"]) for row in found.rows][2:4] == [("FALSE", "c"), ("TRUE", "a")]
    for row in found.rows:
        predicted = predict(shares, table.assign(arm=row["arm"], late=row["late"], n=1)).rows
        assert row["mean"] == pytest.approx(column(predicted, "mean").mean())


def test_trials_that_are_also_a_predictor_keep_their_values():
    rng = np.random.default_rng(0)
    dose, litter = np.linspace(0, 2, 40), rng.integers(8, 17, 40)
    data = {"dose": dose, "n": litter, "dead": rng.binomial(litter, expit(dose + 2 * np.log(litter / 12)))}
    run = sample(Regression("dead | trials(n) ~ dose + log(n)"), data, seed=1, sweeps=500)
    first = effects(run, of="dose").rows[0]
    by_row = predict(run, {"dose": np.full(40, first["dose"]), "n": litter}).rows
    assert first["mean"] == pytest.approx(np.mean(column(by_row, "mean") / litter), abs=0.01)


def test_an_ordinal_effect_is_a_probability_for_each_level(table):
    graded = table.assign(grade=pandas.qcut(table.y, 3, labels=["low", "fair", "high"]))
    run = sample(Regression("grade | weights(n) ~ x + late", family="ordinal"), graded, **SHORT)
    rows = effects(run, "x", at=[-1, 1], by="late").rows
    assert [(row["grade"], row["x"]) for row in rows[1:3]] == [("low", 1), ("fair", -1)]
    for row in effects(run, "late").rows:
        predicted = predict(run, graded.assign(late=row["late"])).rows
        expected = np.average(column(predicted, f"probability[{row['grade']}]"), weights=table.n)
        assert row["mean"] == pytest.approx(expected)
    assert column(effects(run, "late", contrasts=True).rows, "mean").sum() == pytest.approx(0, abs=1e-12)


def test_a_contrast_in_a_linear_model_is_its_coefficient(table):
    run = sample(Regression("y ~ x + arm + (1 | site)"), table, **SHORT)
    rows, frame = effects(run, "arm", contrasts=True, level=0.8).rows, rjmcmc.draws(run)
    assert [row["contrast"] for row in rows] == ["b - a", "c - a", "c - b"]
    difference = frame["arm[c]"] - frame["arm[b]"]
    assert rows[2]["mean"] == pytest.approx(difference.mean())
    assert rows[2]["probability_positive"] == pytest.approx(np.mean(difference > 0))
    assert np.mean(difference <= rows[2]["lower"]) == pytest.approx(0.1, abs=0.005)
    (typical,) = effects(run, "arm", at="a", population=True).rows
    assert typical["mean"] == pytest.approx(np.mean(frame["Intercept"] + frame["x"] * table.x.mean()))
    assert "No row has b with 0" in notes(effects(run, "arm", by="site"))


def test_a_model_without_the_column_gives_a_contrast_no_sign():
    run = sample(KINDS["subsets"], DATA, **SHORT)
    (row,) = effects(run, "z", at=[0, 1], contrasts=True).rows
    assert row["probability_positive"] == pytest.approx(np.mean(rjmcmc.draws(run, "averaged")["z"] > 0))


def test_tails_too_heavy_for_a_mean_give_the_centre_unless_the_response_is_transformed():
    x = np.linspace(0, 1, 60)
    data = {"x": x, "y": 9 + x + 0.01 * np.random.default_rng(0).standard_cauchy(60)}
    run = sample(Regression("y ~ x", family="student"), data, **SHORT)
    frame = rjmcmc.draws(run)
    assert frame.nu.min() < 1
    assert effects(run, "x", at=1).rows[0]["mean"] == pytest.approx(np.mean(frame.Intercept + frame.x))
    found = effects(sample(Regression("sqrt(y) ~ x", family="student"), data, **SHORT), "x", at=1)
    assert found.rows[0]["mean"] is None and "transformed" in notes(found)


def test_columns_keep_their_meaning(shares):
    assert "mean (data)" in effects(shares, "mean", points=3).rows[0]
    assert effects(shares, "day", points=3).rows[0]["day"] == "2020-01-01"
    found = effects(shares, "day", at="2020-01-05,2021-01-01", contrasts=True)
    assert found.rows[0]["contrast"] == "2021-01-01 - 2020-01-05" and "extrapolation" in notes(found)


@pytest.mark.parametrize(("formula", "is_shortened"), [("y ~ a * b + c", True), ("y ~ a * b + g", False)])
def test_a_few_rows_stand_for_all_only_where_they_can(formula, is_shortened, monkeypatch):
    rng = np.random.default_rng(1)
    a, b, c = rng.normal(size=(3, 1500))
    rare = np.where(np.arange(1500) < 60, np.arange(1500) // 2, -1).astype(str)
    data = {"a": a, "b": b, "c": c, "g": np.char.add("g", rare), "y": rng.poisson(np.exp(1 + a / 3 + b / 4))}
    run = sample(Regression(formula, family="poisson"), data, **SHORT)
    cells, draws = Cells(run.space, {"a": np.linspace(-2, 2, 6)}), run.within[0]
    every = cells.distinct_rows()
    exact, found = cells.means(draws, every), marginal_means(cells, draws, every)
    assert np.array_equal(found, exact) != is_shortened
    assert np.all(np.std(found - exact, axis=1) < 0.01 * exact.std(axis=1))


def running(theta, x):
    return theta[0] * np.cumsum(x), theta[1]


def test_a_function_that_ties_rows_together_or_is_absent_is_refused():
    priors = {"rate": Normal(0, 1), "noise": HalfNormal(1)}
    run = sample(
        [rjmcmc.Model("sum", response="y", family="normal", predictor=running, priors=priors)], DATA, **SHORT
    )
    with pytest.raises(InputError, match="depends on the other rows"):
        effects(run, "x")
    with pytest.raises(InputError, match="--models"):
        effects(replace(run, space=None), "x")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"of": "y"}, "not a predictor"),
        ({"of": "n"}, "not a predictor"),
        ({"of": "x", "by": "x"}, "both"),
        ({"of": "arm", "at": "d"}, "not fitted"),
        ({"of": "x", "at": "1,much"}, "much"),
        ({"of": "x", "at": [1, np.nan]}, "empty"),
        ({"of": "x", "at": 1, "contrasts": True}, "two values"),
        ({"of": "x", "at": np.arange(700), "by": "arm"}, "the most is"),
    ],
)
def test_what_is_refused(shares, options, reason):
    with pytest.raises(InputError, match=reason):
        effects(shares, **options)


def test_the_command(cars_archive, galaxy_archive, tmp_path):
    figure = tmp_path / "speed.svg"
    arguments = ["--of", "speed", "--contrasts", "--weights", "stacking", "--json", "--plot", figure]
    found = strict_json(command("effects", cars_archive, *arguments).stdout)
    assert [row["speed"] for row in found["means"]] == [12, 15, 19] and len(found["rows"]) == 3
    assert "19 - 12" in figure.read_text(encoding="utf-8")
    assert "density" in command("effects", galaxy_archive, "--of", "velocity", status=2).stderr
