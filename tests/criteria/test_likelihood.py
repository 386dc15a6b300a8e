import numpy as np
import pytest
from scipy import stats

from rjmcmc.criteria.likelihood import likelihood_ratio_test


@pytest.mark.parametrize("df", [1, 2, 3, 4, 7, 30, 1999])
def test_p_values_are_those_of_the_chi_squared_distribution(df):
    statistics = np.array([0, 1e-9, 0.5, 3.84, df, 1.2 * df + 40, 1000, np.inf, np.nan])
    found = likelihood_ratio_test(0.0, statistics / 2, df).p
    np.testing.assert_allclose(found, stats.chi2.sf(statistics, df), rtol=1e-10, atol=1e-300)
