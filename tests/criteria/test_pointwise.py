"""What LOO and WAIC share: their input, their single pass and their Monte Carlo errors."""

import tracemalloc
from dataclasses import asdict

import numpy as np
import pytest

from rjmcmc.criteria import assess, loo, waic
from rjmcmc.errors import InputError
from tests.criteria import normal_mean
from tests.criteria.normal_mean import Y, assert_calibrated, log_likelihood

both = pytest.mark.parametrize("criterion", [loo, waic])


def by_observation(values):
    return values.reshape(-1, values.shape[2]).T.copy()


def assert_same(found, expected, but=(), tolerance=1e-10):
    for name, value in asdict(expected).items():
        if name not in (*but, "method", "penalty"):
            assert getattr(found, name) == pytest.approx(value, rel=tolerance, abs=tolerance), name


def test_one_pass_over_uneven_blocks_gives_every_criterion():
    values = log_likelihood(y=np.append(np.tile(Y, 6), 200.0))
    found = assess(iter(np.split(by_observation(values), [1, 1, 150])), chains=4)
    assert found.loo_tis.elpd != found.loo_is.elpd != found.loo.elpd
    assert_same(found.loo, loo(values))
    assert_same(found.loo_is, loo(values, "is"))
    assert_same(found.loo_tis, loo(values, "tis"))
    assert_same(found.waic, waic(values))
    assert_same(found.waic_mean, waic(values, "mean"))
    np.testing.assert_allclose(found.deviance, -2 * values.sum(axis=2))


@pytest.mark.parametrize("correlation", [0.0, 0.8])
def test_monte_carlo_errors_of_totals_match_their_misses_from_closed_forms(correlation):
    runs = [assess([by_observation(log_likelihood(seed, correlation=correlation))], 4) for seed in range(150)]
    lppd, elpd = normal_mean.exact_lppd(), normal_mean.exact_loo()
    penalties = dict.fromkeys(("loo", "loo_is", "loo_tis"), lppd - elpd)
    penalties["waic"] = normal_mean.exact_waic_penalty("variance")
    penalties["waic_mean"] = normal_mean.exact_waic_penalty("mean")
    for name, p in penalties.items():
        records = [getattr(run, name) for run in runs]
        assert_calibrated([r.elpd for r in records], [r.mcse for r in records], lppd - p)
        assert_calibrated([r.p for r in records], [r.p_mcse for r in records], p)
    assert_calibrated([run.waic.lppd for run in runs], [run.waic.lppd_mcse for run in runs], lppd)


@both
def test_a_shift_moves_the_elpd_and_nothing_else(criterion):
    found, expected = criterion(log_likelihood() - 1000), criterion(log_likelihood())
    assert_same(found, expected, but=("elpd", "pointwise", "lppd", "waic"), tolerance=1e-8)
    np.testing.assert_allclose(found.pointwise + 1000, expected.pointwise, atol=1e-11)


@both
@pytest.mark.parametrize(
    "arrange",
    [
        lambda x: x.astype(np.float32),
        lambda x: x.astype(">f8"),
        lambda x: (100 * x).astype(np.int32),
        lambda x: x[::-1, ::2, ::-3],
        lambda x: np.broadcast_to(x[:, :, :1], x.shape),
        np.asfortranarray,
        np.ndarray.tolist,
    ],
)
def test_any_type_and_layout_is_read_as_float64_and_left_alone(criterion, arrange):
    values = arrange(log_likelihood())
    plain = np.array(values, dtype=np.float64, order="C")
    assert_same(criterion(values), criterion(plain.copy()), tolerance=0)
    np.testing.assert_array_equal(values, plain)


@both
def test_the_input_is_never_copied_whole(criterion):
    values = np.broadcast_to(log_likelihood()[:, :, :1].astype(np.float32), (4, 500, 4000))
    criterion(values[:, :, :1])  # compiles
    tracemalloc.start()
    criterion(values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 5


@both
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_is_located(criterion, value):
    values = log_likelihood()
    values[2, 17, 21] = value
    with pytest.raises(InputError, match=f"is {value} at chain 2, draw 17, observation 21 "):
        criterion(values)


@both
def test_a_stand_in_for_log_zero_gives_no_nan_estimate(criterion):
    values = log_likelihood()
    values[0, 0, 0] = -1e300
    assert criterion(values).elpd <= -1e300


@both
@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.zeros(9), r"\(9,\)"),
        (np.zeros((1, 9)), "2 draws .* there are 1"),
        (np.zeros((4, 9, 0)), "0 observations"),
        ([[1.0, 2.0], [1.0]], "differ in length"),
        (np.zeros((9, 2), dtype=complex), "complex"),
        (np.ma.masked_equal(np.eye(3), 1), "masked"),
    ],
)
def test_unusable_arrays_are_explained(criterion, values, message):
    with pytest.raises(InputError, match=message):
        criterion(values)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [([(2, 40), (2, 44)], "44 draws .* 40"), ([(2, 41)], "41 draws .* 4 chains"), ([], "0 observations")],
)
def test_blocks_must_fit_together(shapes, message):
    with pytest.raises(InputError, match=message):
        assess(map(np.zeros, shapes), chains=4)
