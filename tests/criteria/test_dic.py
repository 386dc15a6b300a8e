import numpy as np
import pytest

from rjmcmc.criteria import dic
from rjmcmc.errors import InputError
from tests.criteria.normal_mean import Y, assert_calibrated, normal_logpdf, posterior_means


def deviance(mean):
    return -2 * normal_logpdf(Y, np.asarray(mean)[..., None], 1).sum(axis=-1)


def test_one_free_parameter_counts_as_one_within_the_stated_errors():
    means = [posterior_means(seed, correlation=0.5) for seed in range(120)]
    runs = [dic(deviance(draws), deviance(draws.mean())) for draws in means]
    least = deviance(Y.mean())
    exact = {"mean_deviance": least + 1, "p_dic": 1, "dic": least + 2, "p_v": 1, "dic_v": least + 2}
    for name, value in exact.items():
        assert_calibrated([getattr(r, name) for r in runs], [getattr(r, f"{name}_mcse") for r in runs], value)


def test_a_worked_example():
    found = dic([10, 12, 17], deviance_at_mean=11)
    assert (found.mean_deviance, found.p_dic, found.dic, found.p_v, found.dic_v) == (13, 2, 15, 6.5, 24)


@pytest.mark.parametrize(
    ("draws", "at_mean", "message"),
    [
        ([[1, 2], [np.inf, 3]], 1, "inf at chain 1, draw 0"),
        ([1, 2], np.nan, "posterior mean is nan"),
        ([1], 1, "there are 1"),
        (np.ones((2, 3, 4)), 1, r"\(2, 3, 4\)"),
    ],
)
def test_unusable_input_is_explained(draws, at_mean, message):
    with pytest.raises(InputError, match=message):
        dic(draws, at_mean)
