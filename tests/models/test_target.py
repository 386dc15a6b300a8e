import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rjmcmc
from rjmcmc.models.target import Workspace, log_prior_and_likelihood
from rjmcmc.tables import read_table
from testbed.kinds import DATA


@pytest.mark.parametrize("inverse_temperature", [0.0, 0.3, 1.0])
def test_the_inverse_temperature_scales_the_likelihood_alone(inverse_temperature):
    priors = {"Intercept": "normal(0, 1)", "sigma": "lognormal(0, 1)"}
    (model,) = rjmcmc.Regression("y ~ 1", priors=priors).bind(read_table(DATA)).members
    z, gradient, work = np.array([0.7, -0.4]), np.zeros(2), Workspace.empty(2, model.traits.scratch)
    found = log_prior_and_likelihood(model.target, z, inverse_temperature, gradient, work)

    sigma = np.exp(z[1])
    assert_allclose(found, [stats.norm.logpdf(z).sum(), stats.norm.logpdf(DATA["y"], z[0], sigma).sum()])
    standardised = (DATA["y"] - z[0]) / sigma
    score = np.array([standardised.sum() / sigma, np.sum(standardised**2 - 1)])
    assert_allclose(gradient, inverse_temperature * score - z)
