from dataclasses import asdict

import numpy as np
import pytest

from rjmcmc.criteria import predictive_loss
from rjmcmc.errors import InputError
from tests.criteria.normal_mean import Y, assert_calibrated, posterior_means


def moments(rows=300):
    rng = np.random.default_rng(1)
    return rng.normal(size=rows), rng.normal(size=(rows, 400)), rng.exponential(size=(rows, 400))


def test_matches_the_definition_across_blocks():
    y, mean, variance = moments()
    found = predictive_loss(((y[r], mean[r], variance[r]) for r in (slice(7), slice(7, None))), chains=4)
    g, p = np.sum((mean.mean(axis=1) - y) ** 2), np.sum(variance.mean(axis=1) + mean.var(axis=1, ddof=1))
    assert (found.g, found.p, found.loss) == pytest.approx((g, p, g + p), rel=1e-12)
    assert (found.residual_sd**2, found.predictive_sd**2) == pytest.approx((g / 300, p / 300))


def test_moments_that_rows_share_give_the_same_as_if_written_out():
    y, *own = moments()
    shared = [np.broadcast_to(each[0], each.shape) for each in own]
    written = predictive_loss([(y, *map(np.array, shared))], chains=4)
    assert asdict(predictive_loss([(y, *shared)], chains=4)) == pytest.approx(asdict(written))


def test_errors_match_the_misses_from_closed_forms():
    y, runs = Y + 0.1, []  # off centre, so that G has a first-order error
    for seed in range(120):
        mean = np.broadcast_to(posterior_means(seed, correlation=0.5).ravel(), (len(y), 2000))
        runs.append(predictive_loss([(y, mean, np.broadcast_to(1.0, mean.shape))], chains=4))
    g, p = np.sum((y - Y.mean()) ** 2), len(y) + 1
    for name, value in {"g": g, "p": p, "loss": g + p}.items():
        assert_calibrated([getattr(r, name) for r in runs], [getattr(r, f"{name}_mcse") for r in runs], value)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_follows_the_units_of_the_response(scale, shift):
    y, mean, variance = moments()
    found = predictive_loss([(y * scale + shift, mean * scale + shift, variance * scale**2)], chains=4)
    for name, value in asdict(predictive_loss([(y, mean, variance)], chains=4)).items():
        assert getattr(found, name) / scale ** (1 if name.endswith("_sd") else 2) == pytest.approx(value)


def test_an_infinite_variance_spares_the_misfit():
    y, mean, variance = moments()
    variance[3, 5] = np.inf
    found = predictive_loss([(y, mean, variance)], chains=4)
    assert found.loss == np.inf and np.isnan(found.loss_mcse) and np.isfinite([found.g, found.g_mcse]).all()


def test_unusable_blocks_are_explained():
    y, mean, variance = moments(5)
    for blocks, message in [
        ([(y[:4], mean, variance)], r"\(4,\), \(5, 400\)"),
        ([(y, mean, variance), (y, mean[:, :8], variance[:, :8])], "8 draws .* 400"),
        ([(y, mean, -variance)], "negative"),
        ([], "0 observations"),
    ]:
        with pytest.raises(InputError, match=message):
            predictive_loss(blocks, chains=4)
