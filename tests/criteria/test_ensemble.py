"""The ensemble's closed forms and its EM, against quadrature and a general optimiser."""

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from rjmcmc.criteria.ensemble import Ensemble, fit_ensemble, raw_crps
from rjmcmc.errors import InputError

WEIGHTS = np.array([0.6, 0.3, 0.1])
MIXTURE = Ensemble(np.array([1.0, 0, -1]), np.array([1.0, 2, 1]), WEIGHTS, 0.7, True, np.arange(3))


def simulated(rows=300):
    rng = np.random.default_rng(1)
    signals = rng.normal(0, 5, (rows, 1)) + rng.normal(0, 2, (rows, 3))
    return signals[np.arange(rows), rng.choice(3, rows, p=WEIGHTS)] + rng.normal(size=rows), 2 * signals + 3


def test_training_is_least_squares_and_then_maximum_likelihood():
    y, f = simulated()
    fit = fit_ensemble(y, f)
    slope, intercept = np.transpose([np.polyfit(member, y, 1) for member in f.T])
    np.testing.assert_allclose([fit.slope, fit.intercept], [slope, intercept])

    def loss(theta):
        densities = stats.norm.pdf(y[:, None], intercept + slope * f, np.exp(theta[0]))
        return -np.log(densities @ special.softmax([0, *theta[1:]])).sum()

    best = optimize.minimize(loss, np.zeros(3))
    np.testing.assert_allclose(fit.weights, special.softmax([0, *best.x[1:]]), atol=1e-5)
    assert fit.converged and fit.sd == pytest.approx(np.exp(best.x[0]), abs=1e-5)
    assert fit.forecast(f).log_density(y).sum() == pytest.approx(-best.fun)


def test_the_maximum_is_reached_when_members_are_nearly_alike():
    rng = np.random.default_rng(0)
    signal = rng.normal(0, 5, 365)
    y, f = signal + rng.normal(0, 1.5, 365), signal[:, None] + rng.normal(0, 0.05, (365, 8))
    fit = fit_ensemble(y, f)
    densities = stats.norm.pdf(y[:, None], fit.intercept + fit.slope * f, fit.sd)
    gradient = (densities.T / (densities @ fit.weights)).mean(axis=1)
    assert fit.converged and gradient.max() < 1 + 1e-6  # no member would gain from more weight


def test_an_additive_correction_is_the_mean_error():
    y, f = simulated()
    fit = fit_ensemble(y, f, "additive")
    np.testing.assert_allclose([fit.slope, fit.intercept], [np.ones(3), (y[:, None] - f).mean(axis=0)])


def test_the_forecast_agrees_with_quadrature():
    forecast, parts, y = MIXTURE.forecast([[0.0, 2, 9]]), stats.norm([1, 4, 8], 0.7), np.array([3.0])
    x = np.linspace(-7, 17, 4801)
    density, cdf = parts.pdf(x[:, None]) @ WEIGHTS, parts.cdf(x[:, None]) @ WEIGHTS
    mean = integrate.simpson(x * density, x=x)
    assert forecast.mean == pytest.approx(mean)
    assert forecast.sd**2 == pytest.approx(integrate.simpson((x - mean) ** 2 * density, x=x))
    crps = integrate.simpson(cdf[:2001] ** 2, x=x[:2001]) + integrate.simpson(
        (1 - cdf[2000:]) ** 2, x=x[2000:]
    )
    assert forecast.crps(y) == pytest.approx(crps)
    assert forecast.cdf(y) == pytest.approx(cdf[2000])
    for probability in (1e-6, 0.3, 0.95):
        assert parts.cdf(forecast.quantile(probability)) @ WEIGHTS == pytest.approx(probability)


def test_the_others_share_the_weight_of_an_absent_member():
    forecast = MIXTURE.forecast([[np.nan, 2, 9], [np.nan] * 3])
    np.testing.assert_allclose(forecast.mean, [0.75 * 4 + 0.25 * 8, np.nan])
    np.testing.assert_array_equal(np.isnan(forecast.quantile(0.5)), [False, True])


def test_the_raw_crps_by_hand():
    forecasts = np.array([[1.0, 3, np.nan], [0, 1, 5]])
    np.testing.assert_allclose(raw_crps(np.array([0.0, 1]), forecasts), [2 - 1 / 2, 5 / 3 - 10 / 9])


@pytest.mark.parametrize(("unit", "origin"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_units_do_not_matter(unit, origin):
    y, f = simulated()
    usual, other = fit_ensemble(y, f), fit_ensemble(origin + unit * y, origin + unit * f)
    np.testing.assert_allclose(other.weights, usual.weights, atol=1e-5)
    before, after = usual.forecast(f), other.forecast(origin + unit * f)
    np.testing.assert_allclose((after.quantile(0.9) - origin) / unit, before.quantile(0.9), atol=1e-4)
    np.testing.assert_allclose(after.crps(origin + unit * y) / unit, before.crps(y), atol=1e-4)
    np.testing.assert_allclose(after.sd / unit, before.sd, atol=1e-4)


def test_a_row_far_from_every_member_does_not_underflow():
    y, f = simulated(3000)
    y[0] = 1e4  # over 50 sd away
    fit = fit_ensemble(y, f, "additive")
    assert fit.weights.sum() == pytest.approx(1) and fit.sd == pytest.approx(1e4 / np.sqrt(3000), rel=0.01)


def test_bad_arrays_are_refused():
    y, f = simulated(10)
    cases = {
        "as many observations": (y[1:], f),
        r"shape \(rows, members\)": (y, y),
        "nan at row 0, member 0": (y, f * np.nan),
        "bias must be": (y, f, "none"),
        "member 1 .* equals every": (y, np.column_stack([f[:, 0], y])),
    }
    for message, arguments in cases.items():
        with pytest.raises(InputError, match=message):
            fit_ensemble(*arguments)
