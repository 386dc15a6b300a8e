import numpy as np
import pytest
from scipy import stats

from rjmcmc.jit.decorators import allocating_kernel
from rjmcmc.numerics.random import draw_truncated_normal


@allocating_kernel
def truncated_normals(rng, low, high):
    return np.array([draw_truncated_normal(rng, low, high) for _ in range(20_000)])


@pytest.mark.parametrize("limits", [(-0.5, 1.0), (2.0, 2.5), (-1.0, 4.0), (0.3, 2.6), (-41.0, -40.0)])
def test_truncated_normals_follow_their_distribution(limits):
    draws = truncated_normals(np.random.default_rng(1), *limits)
    assert stats.kstest(draws, stats.truncnorm(*limits).cdf).pvalue > 1e-5
