from statistics import NormalDist

import numpy as np
import pytest

from rjmcmc.errors import InputError
from rjmcmc.numerics.convergence import (
    diagnose,
    ess_bulk,
    ess_mean,
    ess_tail,
    mcse_mean,
    mcse_quantile,
    mcse_sd,
    rhat,
)


def mcse_upper_decile(draws):
    return mcse_quantile(draws, 0.9)


DIAGNOSTICS = [rhat, ess_bulk, ess_tail, ess_mean]
ERRORS = [mcse_mean, mcse_sd, mcse_upper_decile]


def autoregression(correlation, columns, draws=1000):
    values = np.random.default_rng(0).standard_normal((4, draws, columns))
    for t in range(1, draws):
        values[:, t] = correlation * values[:, t - 1] + np.sqrt(1 - correlation**2) * values[:, t]
    return values


@pytest.mark.parametrize("correlation", [-0.3, 0.0, 0.8])
@pytest.mark.parametrize("ess", [ess_mean, ess_bulk])
def test_ess_of_an_autoregression(ess, correlation):
    exact = 4000 * (1 - correlation) / (1 + correlation)
    assert ess(autoregression(correlation, 50)).mean() == pytest.approx(exact, rel=0.06)


def test_tail_ess_of_independent_draws_is_their_number():
    assert ess_tail(autoregression(0.0, 50)).mean() == pytest.approx(4000, rel=0.08)


def test_errors_match_the_spread_of_repeated_runs():
    draws = autoregression(0.7, 400)
    for miss, mcse in [
        (draws.mean(axis=(0, 1)), mcse_mean),
        (draws.std(axis=(0, 1)) - 1, mcse_sd),
        (np.quantile(draws, 0.9, axis=(0, 1)) - NormalDist().inv_cdf(0.9), mcse_upper_decile),
    ]:
        assert np.std(miss / mcse(draws)) == pytest.approx(1, abs=0.15)


def test_rhat_notices_location_scale_and_drift():
    draws = autoregression(0.0, 4)
    draws[0, :, 1] += 1
    draws[0, :, 2] *= 3
    draws[:, :, 3] += np.linspace(0, 2, 1000)
    mixed, *unmixed = rhat(draws)
    assert mixed < 1.005 and min(unmixed) > 1.05


def test_rhat_of_discrete_chains():
    assert rhat(np.repeat([[0], [0], [1], [1]], 100, axis=1)) > 100
    assert rhat(np.random.default_rng(0).permutation(np.arange(4000) % 2).reshape(4, -1)) < 1.01


def test_ties_share_their_mean_rank():
    draws = autoregression(0.5, 1, draws=100)[:, :, 0].round()
    ranks = (draws[..., None, None] > draws).sum(axis=(2, 3))
    ranks = ranks + ((draws[..., None, None] == draws).sum(axis=(2, 3)) + 1) / 2
    scores = np.vectorize(NormalDist().inv_cdf)((ranks - 3 / 8) / 400.25)
    assert ess_bulk(draws) == pytest.approx(ess_mean(scores))


@pytest.mark.parametrize("function", DIAGNOSTICS + ERRORS)
def test_columns_are_independent(function):
    draws = autoregression(0.5, 12, draws=1001)
    draws[:, :, 1], draws[2, 3, 4], draws[0, 0, 5], draws[:, :, 9] = (
        0.1,
        np.nan,
        np.inf,
        draws[:, :, 9].round(),
    )
    alone = [function(draws[:, :, column]) for column in range(12)]
    assert all(type(value) is float for value in alone)
    assert np.isnan(alone[4:6]).all()
    np.testing.assert_allclose(function(draws), alone, rtol=1e-12)


def test_diagnose_gives_rhat_and_bulk_ess():
    for draws in (autoregression(0.5, 2), autoregression(0.5, 1)[:, :, 0]):
        np.testing.assert_array_equal(diagnose(draws), (rhat(draws), ess_bulk(draws)))


def test_a_constant_has_no_diagnostics_and_no_error():
    draws = np.full((3, 101), 0.1)
    assert np.isnan([function(draws) for function in DIAGNOSTICS]).all()
    assert [function(draws) for function in ERRORS] == [0, 0, 0]


@pytest.mark.parametrize("length", [1, 2, 3])
def test_short_chains_count_as_independent_draws(length):
    draws = autoregression(0.0, 1, draws=length)[:, :, 0]
    assert np.isnan([function(draws) for function in DIAGNOSTICS]).all()
    assert mcse_mean(draws) == pytest.approx(draws.std(ddof=1) / np.sqrt(draws.size))


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("mcse", ERRORS)
def test_errors_follow_the_units(mcse, scale):
    draws = autoregression(0.5, 2)
    assert mcse(draws * scale) / scale == pytest.approx(mcse(draws))


def test_bad_arguments_are_named():
    with pytest.raises(InputError, match=r"\(5,\)"):
        rhat(np.zeros(5))
    with pytest.raises(InputError, match="95"):
        mcse_quantile(np.zeros((2, 50)), 95)
