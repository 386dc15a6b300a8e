import numpy as np
import pytest

from rjmcmc.criteria import loo, relative_efficiency
from rjmcmc.criteria.psis import smooth
from rjmcmc.criteria.tail import order_smallest
from rjmcmc.errors import InputError
from tests.criteria.normal_mean import Y, exact_loo, log_likelihood

METHODS = ["psis", "tis", "is"]


@np.errstate(over="ignore")  # an infinite quantile is capped like any other
def plain_psis(log_ratios, r_eff):
    """Smooth by the paper's steps, with a full sort and no short cuts."""
    length = int(np.ceil(min(len(log_ratios) / 5, 3 * np.sqrt(len(log_ratios) / r_eff))))
    order = np.argsort(log_ratios)
    ratios = np.exp(log_ratios[order])
    threshold = ratios[-length - 1]
    x = ratios[-length:] - threshold
    quartile, grid = x[int(length / 4 + 0.5) - 1], 30 + int(np.sqrt(length))
    if quartile == 0 or x[0] == x[-1]:
        return log_ratios, np.inf
    thetas = 1 / x[-1] + (1 - np.sqrt(grid / (np.arange(grid) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-thetas[:, None] * x).mean(axis=1)
    profile = length * (np.log(-thetas / shapes) - shapes - 1)
    theta = np.average(thetas, weights=np.exp(profile - profile.max()))
    shape = np.log1p(-theta * x).mean()
    k = (length * shape + 5) / (length + 10)
    quantiles = threshold - shape / theta * np.expm1(-k * np.log1p(-(np.arange(length) + 0.5) / length)) / k
    smoothed = log_ratios.copy()
    smoothed[order[-length:]] = np.log(np.minimum(quantiles, 1))
    return smoothed, k


def plain_loo(values, method, r_eff):
    log_sum = np.logaddexp.reduce
    log_ratios = values.min() - values
    smoothed, k = plain_psis(log_ratios, r_eff)
    truncated = np.minimum(log_ratios, log_sum(log_ratios) - np.log(len(values)) / 2)
    log_weights = {"psis": smoothed, "tis": truncated, "is": log_ratios}[method]
    log_weights = log_weights - log_sum(log_weights)
    elpd = log_sum(log_weights + values)
    variance = np.sum((np.exp(log_weights + values - elpd) - np.exp(log_weights)) ** 2)
    return elpd, k, np.sqrt(np.log1p(variance / r_eff)), r_eff / np.exp(2 * log_weights).sum()


def awkward_columns(draws):
    rng = np.random.default_rng(2)
    pareto = [-k * rng.exponential(size=draws) for k in (0.01, 0.3, 0.7, 1.5, 8)]
    bounded = [np.log(rng.uniform(0.5, 1, draws)), rng.exponential(size=draws)]
    repeated = [np.repeat(rng.normal(size=draws), 7)[:draws], rng.integers(3, size=draws)]
    wide = [-1e4 * rng.uniform(size=draws), 1e4 * (rng.uniform(size=draws) < 0.5) + rng.normal(size=draws)]
    far_below = np.where(np.arange(draws) == 3, -1e4, rng.normal(size=draws))
    return np.column_stack([*pareto, *bounded, *repeated, *wide, far_below])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("draws", "r_eff"), [(23, 1.0), (401, 1.0), (3000, 1.0), (3000, 0.1)])
def test_matches_a_plain_implementation(method, draws, r_eff):
    values = awkward_columns(draws)
    found = loo(values, method, r_eff)
    expected = np.transpose([plain_loo(column, method, r_eff) for column in values.T])
    ours = [found.pointwise, found.pareto_k, found.pointwise_mcse, found.pointwise_ess]
    np.testing.assert_allclose(ours, expected, rtol=1e-8, atol=1e-9)
    assert found.se == pytest.approx(np.sqrt(values.shape[1]) * expected[0].std(ddof=1))


@pytest.mark.parametrize("method", METHODS)
def test_matches_exact_leave_one_out(method):
    found = loo(log_likelihood(draws=5000), method)
    assert abs(found.elpd - exact_loo()) < 4 * found.mcse < 0.1
    assert found.high_k.size == 0 and found.k_threshold == 0.7


def test_pareto_k_recovers_the_tail_and_flags_a_heavy_one():
    shapes = np.array([0.2, 1.1, 0.4])
    found = loo(-shapes * np.random.default_rng(3).exponential(size=(40_000, 3)))
    assert np.all(abs(found.pareto_k - shapes) < 4 * (1 + shapes) / np.sqrt(600))
    assert found.high_k.tolist() == [1]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("draws", [3, 499])
def test_an_observation_that_no_parameter_affects_is_exact(method, draws):
    values = log_likelihood(draws=draws)
    values[:, :, 4] = -0.3
    found = loo(values, method)
    assert (found.pointwise[4], found.pointwise_mcse[4], found.pareto_k[4]) == (-0.3, 0, np.inf)
    assert 4 not in found.high_k and 4 not in found.tied


def test_ties_are_told_from_influence():
    y = np.append(Y / 2, 9.0)
    found = loo(np.repeat(log_likelihood(y=y, draws=10), 100, axis=1))  # chains that seldom move
    assert np.isinf(found.pareto_k).all()
    assert found.high_k.tolist() == [30] and found.tied.tolist() == list(range(30))


def test_ratios_that_underflow_are_not_mistaken_for_ties():
    found = loo(awkward_columns(2000)[:, -1:])
    assert found.high_k.tolist() == [0] and np.isfinite([found.elpd, found.mcse, found.p_mcse]).all()


@pytest.mark.parametrize("method", METHODS)
def test_tails_at_the_edge_of_underflow_stay_finite_and_flagged(method):
    rng = np.random.default_rng(4)
    gaps, spreads = rng.uniform(680, 760, 2000), 10 ** rng.uniform(-12, 1.5, 2000)
    values = gaps + spreads * rng.exponential(size=(400, 2000))
    values[0] = 0
    found = loo(values, method)
    assert np.isfinite([found.elpd, found.mcse, found.p_mcse, found.pointwise_mcse.sum()]).all()
    assert len(found.high_k) == 2000


def test_too_short_a_tail_is_flagged_and_left_unsmoothed():
    values = log_likelihood(chains=1, draws=20)
    assert len(loo(values).high_k) == len(Y)
    assert loo(values).elpd == loo(values, "is").elpd


def test_each_observation_has_its_own_efficiency():
    values = log_likelihood()
    r_eff = np.resize([0.1, np.nan, 2.0], len(Y))
    alone = [loo(values[:, :, [i]], r_eff=r).pareto_k[0] for i, r in enumerate(np.nan_to_num(r_eff, nan=1))]
    np.testing.assert_array_equal(loo(values, r_eff=r_eff).pareto_k, alone)


def test_relative_efficiency_of_an_autoregression():
    values = log_likelihood(draws=5000, correlation=0.5)[:, :, abs(Y - Y.mean()) > 0.7]  # nearly linear there
    assert relative_efficiency(values - 1e4) == pytest.approx(1 / 3, rel=0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"method": "sis"}, "'sis'"), ({"r_eff": 0}, "positive"), ({"r_eff": [1, 1]}, r"\(2,\).* 30 obs")],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        loo(log_likelihood(), **options)


@pytest.mark.parametrize("k", [0.0, 1e-12, -1e-5, 0.5])
def test_smoothing_is_accurate_however_small_k_is(k):
    found, depth = np.empty(50), -np.log((np.arange(50) + 0.5) / 50)
    smooth(0.0, k, 0.01, found)
    np.testing.assert_allclose(found, 0.01 * (np.expm1(k * depth) / k if k else depth), rtol=1e-12)


@pytest.mark.parametrize("levels", [1, 2, 5, 40, 10**9])
@pytest.mark.parametrize("unit", [5e-324, 1.0, 1e299])
def test_the_tail_is_the_start_of_a_stable_sort(levels, unit):
    rng = np.random.default_rng(levels)
    for size in rng.integers(2, 300, 40):
        values, wanted = (
            (rng.integers(levels, size=size) - levels // 2) * unit,
            int(rng.integers(1, size + 1)),
        )
        order, found = np.empty((2, size), dtype=np.int64)
        order_smallest(values, values.min(), values.max(), wanted, order, found, np.empty(size))
        np.testing.assert_array_equal(order[:wanted], np.argsort(values, kind="stable")[:wanted])
