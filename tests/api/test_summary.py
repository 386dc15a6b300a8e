import numpy as np
import pytest
from scipy import stats

from rjmcmc import InputError, Polynomial, Regression, draws, sample, summary
from testbed.answers import ExactPolynomials
from tests.support import CARS, assert_within_mcse, column


def test_coefficients_are_in_the_users_units(fixed_g_run):
    x, y, shrinkage = CARS["speed"], CARS["dist"], 50 / 51
    rows = summary(fixed_g_run, model="degree 2").rows
    assert [row["parameter"] for row in rows] == ["Intercept", "speed", "speed^2", "sigma"]
    mean = shrinkage * np.polyfit(x, y, 2)[::-1] + [(1 - shrinkage) * y.mean(), 0, 0]
    assert_within_mcse(rows[:3], "mean", mean, largest_error=0.3)
    exact, design = ExactPolynomials(x, y, g=50), np.vander(x, 3, increasing=True)
    sd = np.sqrt(shrinkage * exact.variance[2] * np.diag(np.linalg.inv(design.T @ design)))
    assert_within_mcse(rows[1:3], "sd", sd[1:], largest_error=0.05)
    for key, probability in (("q5", 0.05), ("q50", 0.5), ("q95", 0.95)):
        assert_within_mcse(rows[3:], key, np.sqrt(exact.squares[2] / stats.chi2.isf(probability, 49)), 0.15)


def test_every_model_and_the_average_are_summarised(cars_run):
    found = summary(cars_run)
    assert {row["model"] for row in found.rows} == {*cars_run.names, "averaged"}
    assert column(found.rows, "rhat").max() < 1.01 and column(found.rows, "ess").min() > 400
    assert "g ~ inverse_gamma(0.5, 25)" in str(found)


def test_a_model_without_draws_is_explained(galaxy_run):
    with pytest.raises(InputError, match="rarely visited"):
        summary(galaxy_run, model=1)
    with pytest.raises(InputError, match="Did you mean '5 components'"):
        summary(galaxy_run, model="5 componants")


def test_the_level_sets_lower_and_upper(cars_run):
    found = summary(cars_run, model=1, level=0.95)
    sigma = cars_run.within[1].variables["sigma"]
    assert [found.rows[-1][key] for key in ("lower", "q5", "upper")] == pytest.approx(
        np.quantile(sigma, [0.025, 0.05, 0.975])
    )
    assert found.page().cells[0][3:6] == ["2.5%", "50%", "97.5%"]


@pytest.mark.parametrize(
    ("candidates", "ratios"),
    [
        (Regression("dist ~ speed", family="gamma"), ["Intercept", "speed"]),
        (Regression("dist ~ speed", sigma="speed"), ["log_sigma:Intercept", "log_sigma:speed"]),
        (Polynomial("speed", "dist", 1, family="gamma"), ["Intercept", "speed"]),
    ],
)
def test_only_logs_of_ratios_are_exponentiated(candidates, ratios):
    run = sample(candidates, CARS, seed=1, sweeps=200, draws=100)
    rows = summary(run, model=run.names[-1], exp=True).rows
    assert [row["parameter"] for row in rows if row["exp"]] == ratios
    frame = draws(run, run.names[-1])
    for row in rows:
        values = frame[row["parameter"]]
        assert row["mean"] == pytest.approx(np.mean(np.exp(values) if row["exp"] else values))


def test_exp_is_refused_where_nothing_is_a_log_ratio(cars_run):
    with pytest.raises(InputError, match="log or logit link"):
        summary(cars_run, exp=True)
