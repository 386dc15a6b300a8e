import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from rjmcmc import InputError, Polynomial, Regression, predict, sample, summary
from testbed.answers import ExactPolynomials
from tests.support import CARS, assert_within_mcse, column, notes

EXACT = ExactPolynomials(CARS["speed"], CARS["dist"])
FIXED_G = ExactPolynomials(CARS["speed"], CARS["dist"], g=50)
SPEEDS = np.array([5.0, 15, 21, 25, 30])
# Worked out separately, for g = 50.
AVERAGED = {
    "mean": [5.252433167, 40.52655738, 64.61506938, 82.88526274, 110.0071319],
    "mean_sd": [6.636041509, 2.804480405, 3.416157579, 7.045385079, 34.39008345],
    "sd": [17.03256382, 15.93537868, 16.0543239, 17.1961808, 37.79879658],
}


def test_averaged_predictions_match_the_closed_form(cars_run):
    rows = predict(cars_run, {"speed": SPEEDS}).rows
    for key, exact in AVERAGED.items():
        assert_allclose(FIXED_G.averaged(SPEEDS)[key], exact, rtol=1e-8)
        assert_within_mcse(rows, key, EXACT.averaged(SPEEDS)[key], largest_error=0.5)


def test_averaged_intervals_are_quantiles_of_the_mixture_of_models(fixed_g_run):
    rows = predict(fixed_g_run, {"speed": [30]}, level=0.8).rows
    parts = [FIXED_G.student([30], degree) for degree in range(7)]

    def excess(y, probability):
        return FIXED_G.probability @ [part.cdf(y)[0] for part in parts] - probability

    for key, probability in (("lower", 0.1), ("upper", 0.9)):
        assert_within_mcse(rows, key, optimize.brentq(excess, 0, 300, (probability,)), largest_error=0.5)


def test_one_model_predicts_its_student_distribution(fixed_g_run):
    rows, exact = predict(fixed_g_run, {"speed": SPEEDS}, model="degree 3").rows, FIXED_G.student(SPEEDS, 3)
    for key, values in {"mean": exact.mean(), "sd": exact.std(), "upper": exact.ppf(0.95)}.items():
        assert_within_mcse(rows, key, values, largest_error=2)


def test_the_interval_for_the_mean_is_that_of_the_curves_student_distribution(fixed_g_run):
    rows = predict(fixed_g_run, {"speed": SPEEDS}, model=1, level=0.95).rows
    curve = ExactPolynomials(CARS["speed"], CARS["dist"], 1, prior=[0, 1], g=50).averaged(SPEEDS)
    reach = curve["mean_sd"] * stats.t.ppf(0.975, 49) / stats.t.std(49)
    assert_within_mcse(rows, "mean_lower", curve["mean"] - reach, largest_error=0.6)
    assert_within_mcse(rows, "mean_upper", curve["mean"] + reach, largest_error=0.6)


def test_an_excluded_model_is_not_averaged():
    prior = [0.5, 0, 0.5]
    run = sample(Polynomial("speed", "dist", 2), CARS, model_prior=prior, seed=1)
    exact = ExactPolynomials(CARS["speed"], CARS["dist"], 2, prior=prior).averaged(SPEEDS)
    assert_within_mcse(predict(run, {"speed": SPEEDS}).rows, "mean", exact["mean"], largest_error=0.5)
    with pytest.raises(InputError, match="excludes it"):
        predict(run, model=1)


def test_new_rows_keep_their_places_and_extrapolation_is_noted(cars_run):
    found = predict(cars_run, {"speed": [10, np.nan, 40]})
    assert [row["mean"] is None for row in found.rows] == [False, True, False]
    assert "outside its fitted range at row 3" in notes(found)


def test_without_new_data_the_fitted_rows_are_predicted(cars_run):
    assert_allclose(column(predict(cars_run, model=1).rows, "speed"), CARS["speed"])


def test_a_mixture_gives_the_mean_of_its_draws_densities(galaxy_run):
    weight, mean, sd = (galaxy_run.posterior.pooled(name) for name in ("weight", "mean", "sd"))
    each = np.sum(weight * stats.norm.pdf(20, mean, np.where(weight > 0, sd, 1)), axis=1)
    (row,) = predict(galaxy_run, {"velocity": [20]}).rows
    assert_allclose([row["density"], row["lower"]], [each.mean(), np.quantile(each, 0.05)], rtol=2e-3)
    assert row["density"] == pytest.approx(each.mean())


def test_the_default_grid_holds_nearly_all_of_the_density(galaxy_run):
    rows = predict(galaxy_run).rows
    assert 0.97 < np.trapezoid(column(rows, "density"), column(rows, "velocity")) <= 1


def test_three_rows_give_an_interval_but_no_sd():
    run = sample(Polynomial("x", "y", 1), {"x": [1, 2, 3], "y": [1, 3, 2]}, seed=1, sweeps=2000)
    (row,) = predict(run, {"x": [2]}).rows
    assert row["sd"] is None and row["lower"] < 2 < row["upper"]


def test_a_blank_mean_of_a_transformed_response_gives_its_reason():
    found = predict(sample(Regression("sqrt(dist) ~ speed", family="gamma"), CARS, seed=1), {"speed": [10]})
    assert found.rows[0]["mean"] is None and found.rows[0]["lower"] < found.rows[0]["upper"]
    assert "the response is transformed" in notes(found)


def test_a_column_named_like_another_familys_parameter_keeps_its_name():
    run = sample(Polynomial("weight", "dist", 1), {"weight": CARS["speed"], "dist": CARS["dist"]}, sweeps=100)
    assert [row["parameter"] for row in summary(run, model=1).rows] == ["Intercept", "weight", "sigma"]
