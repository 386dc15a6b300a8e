import numpy as np
import pytest

from rjmcmc.criteria import waic
from rjmcmc.errors import InputError
from tests.criteria.normal_mean import log_likelihood


@pytest.mark.parametrize("spread", [1.0, 1e4])
def test_matches_the_definitions(spread):
    values = spread * log_likelihood().reshape(2000, -1)
    lppd = np.logaddexp.reduce(values) - np.log(2000)
    for penalty, p in {
        "variance": values.var(axis=0, ddof=1),
        "mean": 2 * (lppd - values.mean(axis=0)),
    }.items():
        found = waic(values, penalty)
        np.testing.assert_allclose([found.pointwise, found.pointwise_penalty], [lppd - p, p], rtol=1e-9)
        assert (found.lppd, found.p) == pytest.approx((lppd.sum(), p.sum()))
        assert found.waic == -2 * found.elpd == pytest.approx(-2 * (lppd - p).sum())
        assert found.se == pytest.approx(np.sqrt(len(p)) * (lppd - p).std(ddof=1))


@pytest.mark.parametrize("penalty", ["variance", "mean"])
def test_observations_that_no_parameter_affects_are_exact(penalty):
    found = waic(np.full((3, 49, 2), -0.3), penalty)
    assert (found.elpd, found.p, found.mcse, found.p_mcse) == (-0.6, 0, 0, 0)


def test_an_unknown_penalty_is_named():
    with pytest.raises(InputError, match="'median'"):
        waic(log_likelihood(), "median")
