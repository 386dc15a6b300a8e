"""Users' guesses at the parameters."""

import numpy as np
import pytest

import rjmcmc
from rjmcmc.errors import ModelError
from rjmcmc.models.candidates import as_candidates
from rjmcmc.models.custom.guesses import guesses_of
from rjmcmc.models.parameters import Parameters
from rjmcmc.priors import Dirichlet, HalfNormal, Normal, Uniform
from tests.custom.shared import LINE, model

PARAMETERS = Parameters(
    {"b": Normal(1, "tau", size=2), "tau": HalfNormal(2), "period": Uniform(1, 9), "w": Dirichlet([1, 2])}
)


def test_guesses_come_back_from_z_and_the_rest_is_left_open():
    starts = [{"period": 4.2}, {"b": [3, 4], "tau": 0.5, "w": (0.3, 0.7)}, {"b[2]": 5}]
    z = guesses_of("m", PARAMETERS, starts)
    theta = np.where(np.isnan(z), np.nan, PARAMETERS.constrained(np.nan_to_num(z)))
    no = np.nan
    expected = [[no, no, no, 4.2, no, no], [3, 4, 0.5, no, 0.3, 0.7], [no, 5, 2, no, no, no]]
    np.testing.assert_allclose(theta, expected)


def test_the_search_is_given_them():
    space = as_candidates(model(starts=[{"a": 6}])).bind(rjmcmc.read_table(LINE))
    np.testing.assert_allclose(space.members[0].traits.guesses, [[2, np.nan]])


@pytest.mark.parametrize(
    ("starts", "message"),
    [
        ([{"perod": 4}], "'perod', which is no parameter. Did you mean 'period'"),
        ([{"period": 9.5}], "period = 9.5, which is not inside its prior"),
        ([{"period": 9}], "not inside its prior"),
        ([{"tau": -1}], "tau = -1"),
        ([{"b": [1, 2, 3]}], "Give 2 finite numbers"),
        ([{"tau": "1"}], "Give 1 finite number"),
        ([{"tau": np.nan}], "Give 1 finite number"),
        ([{"w[1]": 0.5}], "does not sum to 1"),
        ([4.2], "list of dicts"),
        ([{}] * 1001, "the most is 1,000"),
    ],
)
def test_a_bad_start_is_explained(starts, message):
    with pytest.raises(ModelError, match=message):
        guesses_of("m", PARAMETERS, starts)
