"""Criteria against closed forms, and the table that shows them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import digamma

from rjmcmc import InputError, Polynomial, criteria, sample, score
from testbed.answers import ExactPolynomials
from tests.support import CARS, assert_within_mcse, column, notes

X, Y, N = CARS["speed"], CARS["dist"], 50
EXACT, FIXED_G = ExactPolynomials(X, Y), ExactPolynomials(X, Y, g=N)


def test_predictive_loss_matches_the_closed_form(cars_score):
    curves = [EXACT.curve(X, degree) for degree in range(7)]
    averaged = EXACT.averaged(X)
    misfit = [np.sum((Y - mean) ** 2) for mean in [*(mean for mean, _ in curves), averaged["mean"]]]
    penalty = [
        *(N * EXACT.variance + [variance.sum() for _, variance in curves]),
        np.sum(averaged["sd"] ** 2),
    ]
    rows = [*cars_score.rows, cars_score.averaged]
    assert_within_mcse(rows, "loss_p", penalty, largest_error=200)
    assert_within_mcse(rows, "loss", np.add(misfit, penalty), largest_error=200)
    assert_allclose(column(rows, "loss_g"), misfit, rtol=0.003)


def test_dic_matches_the_closed_form(fixed_g_run):
    curves, squares = [FIXED_G.curve(X, degree) for degree in range(7)], FIXED_G.squares[:, 0]
    misfit, variance = np.array([(np.sum((Y - mean) ** 2), variance.sum()) for mean, variance in curves]).T
    log_variance = np.log(squares / 2) - digamma((N - 1) / 2)
    common = N * (np.log(2 * np.pi) + log_variance)
    mean_deviance = common + misfit * (N - 1) / squares + variance / FIXED_G.variance
    at_mean, rows = common + misfit / np.exp(log_variance), score(fixed_g_run).rows
    assert_within_mcse(rows, "mean_deviance", mean_deviance, largest_error=0.1)
    assert_within_mcse(rows, "dic", 2 * mean_deviance - at_mean, largest_error=0.2)


def test_lppd_matches_the_student_predictive(fixed_g_run):
    densities, found = [FIXED_G.student(X, degree).pdf(Y) for degree in range(7)], score(fixed_g_run)
    exact = np.log([*densities, FIXED_G.probability @ densities]).sum(axis=1)
    assert_within_mcse([*found.rows, found.averaged], "lppd", exact, largest_error=0.05)


def test_loo_and_its_paired_difference_match_refits(cars_score):
    # Degree 0 has no g-prior, so leaving a row out is the same as fitting without it.
    rest = np.array([np.delete(Y, i) for i in range(N)])
    exact = stats.t.logpdf(Y, N - 2, rest.mean(axis=1), rest.std(axis=1, ddof=1) * np.sqrt(N / (N - 1)))
    assert_within_mcse(cars_score.rows[:1], "elpd_loo", exact.sum(), largest_error=0.1)
    assert cars_score.rows[0]["elpd_loo_se"] == pytest.approx(np.sqrt(N) * exact.std(ddof=1), rel=0.05)
    elpd = column(cars_score.rows, "elpd_loo")
    assert_allclose(column(cars_score.rows, "elpd_diff"), elpd - elpd.max(), atol=1e-9)
    assert np.all(
        column(cars_score.rows, "elpd_diff_se")[1:] < column(cars_score.rows, "elpd_loo_se")[1:] / 2
    )


def test_the_average_is_scored_from_the_stored_pointwise_values(galaxy_run, galaxy_score):
    pointwise = galaxy_run.posterior.log_likelihood
    assert galaxy_score.averaged["waic"] == pytest.approx(-2 * criteria.waic(pointwise).elpd)
    assert galaxy_score.averaged["elpd_is"] == pytest.approx(criteria.loo(pointwise, method="is").elpd)


def test_mixture_sizes_get_criteria_and_reasons(galaxy_score):
    for row in galaxy_score.rows:
        assert (row["elpd_loo"] is not None) == (row["probability"] >= 0.01)
        assert np.isfinite(row["log_bayes_factor"])
        assert row["dic"] is None
    assert "comes from the evidence" in notes(galaxy_score, "1 component")
    assert "No DIC" in notes(galaxy_score, "5 components")


def test_an_influential_row_is_named():
    data = {"x": X, "y": np.where(np.arange(N) == 9, 2000, Y)}
    found = score(sample(Polynomial("x", "y", 1), data, sweeps=4000, seed=1))
    assert found.rows[1]["high_k"] == 1
    assert "at row 10," in notes(found, "degree 1")


def test_default_tables_fit_80_columns(cars_score, galaxy_score):
    for found in (cars_score, galaxy_score):
        assert max(map(len, str(found).splitlines())) <= 80
        assert "nan" not in str(found).lower()


def test_the_verdict_tells_support_from_prediction(cars_score, galaxy_score):
    assert cars_score.verdict.startswith("The data favour degree 1 (probability 0.71), but do not rule out")
    assert "predicts best, but within one standard error" in cars_score.verdict
    assert "predictive loss prefers degree 4" in cars_score.verdict
    assert galaxy_score.verdict.startswith("The data leave the choice open")


def test_a_choice_forced_by_the_prior_is_not_credited_to_the_data():
    found = score(sample(Polynomial("speed", "dist", 1), CARS, model_prior=[1, 0], sweeps=1000, seed=1))
    assert found.verdict.startswith("The model prior allows only degree 0")
    assert "did not resolve" not in notes(found, "degree 0")
    assert found.rows[1]["log_bayes_factor"] == pytest.approx(22.60, abs=0.01)


def test_criteria_choose_the_printed_columns_only(cars_run, cars_score):
    found = score(cars_run, criteria="p_waic,loss_g")
    assert ["model", "p_waic", "loss_g"] in [line.split() for line in str(found).splitlines()]
    assert found.to_dict() == cars_score.to_dict()
    with pytest.raises(InputError, match="Did you mean 'waic'"):
        score(cars_run, criteria="wiac")


def test_results_convert_to_frames_and_html(cars_score):
    assert cars_score.to_frame()["size"].tolist() == list(range(7))
    assert cars_score._repr_html_().count("<tr>") == 9
