"""Change points as users meet them. `python -m calibration alarms` has the rates of false alarms."""

import numpy as np
import pytest
from scipy.signal import lfilter

import rjmcmc
from rjmcmc.errors import InputError
from rjmcmc.plots import figure
from tests.support import EXAMPLES, column, command, notes, strict_json

T = np.arange(240)
NOISE = np.random.default_rng(3).normal(size=len(T))
STEP = T >= 150  # row 151 is the first after it


def fitted(y, x=None, **options):
    data = {"y": y} if x is None else {"y": y, "x": x}
    candidates = rjmcmc.ChangePoints("y", None if x is None else "x", **options)
    return rjmcmc.sample(candidates, data, seed=1, jobs=1, precision=0.02, draws=250)


def places(run):
    return [change["x"] for change in rjmcmc.score(run).changes]


def test_the_nile_changes_once_through_every_command(tmp_path):
    archive, page = tmp_path / "nile.h5", tmp_path / "nile.html"
    command(
        "fit", "changepoints", EXAMPLES / "nile.csv", "--x", "year", "--y", "flow", "--seed", 1, "-o", archive
    )
    scored = strict_json(command("score", archive, "--json").stdout)
    (change,) = scored["changes"]
    assert change["x"] == 1899 and change["lower"] <= 1898 and change["probability"] > 0.9
    assert scored["models"][1]["probability"] > 0.8
    assert {row[key] for row in scored["models"] for key in ("elpd_loo", "waic", "dic", "aic", "loss")} == {
        None
    }
    assert any("No LOO" in note["text"] for note in scored["notes"])
    means = column(strict_json(command("predict", archive, "--json").stdout)["rows"], "mean")
    assert means[[10, 70]] == pytest.approx([1098, 850], abs=15)
    command("report", archive, "-o", page)
    assert "a new segment begins at 1899" in page.read_text()
    bars = figure(archive, "changes").axes[0].child_axes[0].collections[0].get_segments()
    assert max(bars, key=lambda bar: bar[1, 1])[0, 0] == 1899


def test_coal_disasters_fall_near_1890():
    years = 1851 + np.loadtxt(EXAMPLES / "coal.csv", skiprows=1) // 365.25
    counts = np.bincount((years - 1851).astype(int))
    assert places(fitted(counts, 1851 + np.arange(len(counts)), family="poisson")) == [
        pytest.approx(1890, abs=3)
    ]


@pytest.mark.parametrize(
    "y",
    [
        lfilter([1], [1, -0.8], NOISE),
        T / 20 + NOISE,
        np.random.default_rng(3).standard_t(3, len(T)),
        NOISE + 30 * np.isin(T, [0, 50, 51, 52, 170, 239]),
        4 * np.sin(T * np.pi / 6) + NOISE,
        np.exp(T / 50 + 0.1 * NOISE),
        np.cumsum(lfilter([1], [1, -0.9], NOISE)),
        T * 1.0,
    ],
    ids=["correlated", "trend", "heavy tails", "spikes", "season", "growth", "smooth", "exact line"],
)
def test_what_is_no_change(y):
    assert places(fitted(y)) == []


@pytest.mark.parametrize(
    ("y", "within"),
    [
        (NOISE + 3 * STEP, 1),
        (NOISE * (1 + 3 * STEP), 5),
        (NOISE + STEP * (T - 150) / 5, 10),
        (NOISE + T + 4 * STEP, 1),
        (NOISE + 2 * STEP + 4 * np.sin(T * np.pi / 6), 3),
        (1e12 + 1e3 * NOISE + 1e9 * STEP, 0),
        (1.0 * STEP, 0),
    ],
    ids=["level", "variance", "slope", "level in a trend", "level in a season", "huge", "no noise"],
)
def test_what_is_a_change(y, within):
    assert places(fitted(y)) == [pytest.approx(151, abs=within)]


def test_a_series_that_wanders_turns_with_no_jump():
    steps = NOISE[:80] + 1.5 * (T[:80] < 50)
    run = fitted(y := np.cumsum(steps))
    assert places(run) == [pytest.approx(51, abs=5)]
    drawn = next(line for line in figure(run, "changes").axes[0].lines if line.get_linestyle() == "-")
    assert np.mean(drawn.get_ydata() - y) == pytest.approx(0, abs=0.05)


def test_huge_counts_keep_their_digits():
    y = np.random.default_rng(0).poisson(1e9 + 1e5 * STEP)
    assert places(fitted(y, family="poisson")) == [151]


def test_overdispersed_counts_are_no_change_and_get_wider_intervals():
    rng = np.random.default_rng(0)
    y = rng.poisson(rng.gamma(4, 10, len(T)))
    run = fitted(y, family="poisson")
    (row,) = rjmcmc.predict(run, {"row": [120]}).rows
    assert places(run) == []
    assert np.mean((row["lower"] <= y) & (y <= row["upper"])) == pytest.approx(0.9, abs=0.07)


def test_dates_in_any_order_give_dates():
    dates, order = np.datetime64("2020-01-01") + T, np.random.default_rng(0).permutation(len(T))
    run = fitted((NOISE + 9 * STEP + 50 * (T == 7))[order], dates.astype(str)[order].tolist())
    assert places(run) == ["2020-05-30"]
    assert f"row {run.data.rows[order == 7].item()}." in notes(rjmcmc.score(run))
    assert rjmcmc.predict(run, {"x": ["2020-07-01"]}).rows[0]["mean"] == pytest.approx(9, abs=0.4)


def test_a_missing_value_keeps_its_place():
    assert places(fitted(np.where(T % 40 == 5, np.nan, NOISE + 9 * STEP))) == [151]


def test_forecasts_carry_on_the_noise_the_season_and_the_scale():
    noise = lfilter([0.05], [1, -0.8], np.append(NOISE[:-3], [2, 2, 2]))
    run = fitted(np.exp(T / 60 + np.cos(T * np.pi / 6) + noise), outliers="keep")
    assert (run.candidates["transform"], run.candidates["period"]) == ("log", 12)
    rows = rjmcmc.predict(run, {"row": [241, 271]}).rows
    assert np.log(column(rows, "mean")) == pytest.approx([4 + 1 + 0.8 * noise[-1], 4.5 - 1], abs=0.08)
    near, far = np.log(column(rows, "upper") / column(rows, "lower"))
    assert far > 1.3 * near


def test_the_default_range_grows_and_a_limit_that_binds_is_named():
    y = 20 * np.random.default_rng(1).permutation(30).repeat(8) + NOISE / 10
    assert places(fitted(y)) == list(range(9, 240, 8))
    assert "Raise --max-changes" in rjmcmc.score(fitted(9 * (T // 80 == 1) + NOISE, max_changes=1)).verdict


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (T[:5], {}, "at least 6 rows"),
        (np.ones(20), {}, "constant"),
        (NOISE, {"family": "poisson"}, "whole number"),
        (T * 1e10, {"family": "poisson"}, "add up to over"),
        (NOISE, {"family": "gamma"}, "normal or poisson"),
        (NOISE, {"transform": "log"}, "has no log"),
        (NOISE, {"period": 100}, "needs 400 rows"),
        (NOISE, {"max_changes": 301}, "300"),
        (np.arange(1_000_001), {}, "at most 1,000,000"),
    ],
)
def test_refusals(y, options, message):
    with pytest.raises(InputError, match=message):
        fitted(y, **options)


def test_large_seasonal_counts_keep_their_change():
    rate = 800 * np.exp(0.15 * np.sin(2 * np.pi * T / 12) - 0.3 * STEP + 0.05 * NOISE)
    run = fitted(np.random.default_rng(0).poisson(rate), family="poisson")
    assert places(run) == [151] and "far from Poisson" in notes(rjmcmc.score(run))


def test_a_random_walk_is_named():
    assert "random walk" in notes(rjmcmc.score(fitted(np.cumsum(NOISE))))
    assert "random walk" not in notes(rjmcmc.score(fitted(NOISE + 3 * STEP)))
