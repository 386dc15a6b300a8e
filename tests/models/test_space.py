"""What every kind of model space promises."""

import copy
import json

import numpy as np
import pytest

from rjmcmc import read_table
from rjmcmc.models.candidates import as_candidates
from rjmcmc.models.index import DEGREE, InclusionIndex, OrderedIndex
from rjmcmc.registry import space_class
from testbed.kinds import DATA, KINDS


@pytest.fixture(scope="module", params=KINDS)
def space(request):
    return as_candidates(KINDS[request.param]).bind(read_table(DATA))


def test_its_description_restores_it(space):
    description = json.loads(json.dumps(space.describe()))
    restored = space_class(description["kind"]).restore(space.data, copy.deepcopy(description))
    assert json.loads(json.dumps(restored.describe())) == description
    assert restored.names == space.names


def test_leaving_rows_out_changes_only_a_copy(space):
    before = dict(vars(space))
    fewer = space.with_weights(np.arange(len(space.data)) > 0, 0)
    assert vars(space).keys() == before.keys() and all(vars(space)[key] is before[key] for key in before)
    assert any(value is not before.get(key) for key, value in vars(fewer).items())
    assert all(member.row_weights is None for member in getattr(space, "members", ()))


def test_a_uniform_prior_on_subsets_is_binomial_on_their_sizes():
    index = InclusionIndex.of(["a", "b", "c"], ["d"], [[0], []])
    assert index.names == ("d + a", "d", "all others")
    assert np.exp(index.log_prior("uniform")) == pytest.approx(np.array([1, 3, 3, 1]) / 8)
    assert np.exp(index.log_prior()) == pytest.approx([0.25] * 4)
    assert index.prior_name(index.log_prior("uniform")) == "uniform"


def test_weights_may_be_given_for_the_range_that_was_asked_for():
    names, sizes = ("0", "1", "2"), np.arange(3)
    extended = OrderedIndex(names, sizes, unit=DEGREE, added=1)
    assert np.exp(extended.log_prior("1,3")) == pytest.approx([0.25, 0.75, 0])
    cut_short = OrderedIndex(names, sizes, unit=DEGREE, left_out=1)
    assert np.exp(cut_short.log_prior([1, 1, 2, 4])) == pytest.approx([0.25, 0.25, 0.5])
