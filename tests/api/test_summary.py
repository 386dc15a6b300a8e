import numpy as np
import pytest
from scipy import stats

from rjmcmc import InputError, summary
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
