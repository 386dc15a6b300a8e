import pytest

import rjmcmc

TABLE = rjmcmc.read_table(
    {"x": [1, 2, 3, 4, 5, 6], "y": [0, 1, 0, 1, 1, None], "word": list("nynyyn"), "k": [0, 1, 2, 1, 0, 1]}
)


@pytest.mark.parametrize(
    ("formula", "given", "family"),
    [
        ("y ~ x", None, "bernoulli"),
        ("y ~ x", "binomial", "bernoulli"),
        ("word ~ x", "binomial", "bernoulli"),
        ("y ~ x", "gaussian", "normal"),
        ("y ~ x", "poisson", "poisson"),
        ("log(y + 1) ~ x", None, "normal"),
        ("y | trials(x) ~ 1", None, "binomial"),
        ("k ~ x", None, "normal"),
    ],
)
def test_the_family_suits_the_response(formula, given, family):
    (model,) = rjmcmc.Regression(formula, family=given).bind(TABLE).describe()["models"]
    assert model["specification"]["family"] == family


def test_subsets_and_polynomials_follow_suit():
    assert rjmcmc.Subsets("y ~ x + k").bind(TABLE).discrete
    assert rjmcmc.Polynomial("x", "y", 1).bind(TABLE).discrete
    assert rjmcmc.Polynomial("x", "word", 1).bind(TABLE).discrete
    assert not rjmcmc.Polynomial("x", "y", 1, family="normal").bind(TABLE).discrete
    assert not rjmcmc.Polynomial("x", "k", 1).bind(TABLE).discrete


def test_binomial_counts_need_their_trials():
    with pytest.raises(rjmcmc.InputError, match=r"k \| trials\(n\)"):
        rjmcmc.Regression("k ~ x", family="binomial").bind(TABLE)
