"""Candidates that are one model, however they are spelt."""

import numpy as np
import pytest

from rjmcmc import Regression
from rjmcmc.comparison.identical import identical
from rjmcmc.tables import read_table

_RNG = np.random.default_rng(0)
DATA = {"x": _RNG.normal(size=24), "z": _RNG.normal(size=24), "y": np.exp(_RNG.normal(size=24))}
DATA |= {"g": list("abcd") * 6, "h": list("qpsr") * 6, "k": sorted(list("abcd") * 6)}
SLOPES = {"priors": {"coefficients": "normal(0, 1)"}}


def entry(formula, **settings):
    return {"formula": formula, **settings}


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("y ~ x + z", "y ~ z + x", True),
        ("y ~ x + x^2", "y ~ poly(x, 2)", True),
        ("y ~ x", "y ~ I(2 * x + 1)", True),
        ("y ~ g", "y ~ 0 + g", True),
        ("y ~ x + (1 | g)", "y ~ (1 | h) + x", True),
        ("log(y) ~ x", entry("y ~ x", family="lognormal"), True),
        (entry("y ~ x + z", **SLOPES), entry("y ~ z + x", **SLOPES), True),
        ("y ~ x", entry("y ~ x", family="student"), False),
        ("y ~ x", "y ~ z", False),
        ("y ~ x", "sqrt(y) ~ x", False),
        ("y ~ x", "y ~ x + offset(x)", False),
        ("y ~ (1 | g)", "y ~ (1 | k)", False),
        ("y ~ x", entry("y ~ x", sigma="z"), False),
        ("y ~ x", entry("y ~ x", **SLOPES), False),
        (entry("y ~ x", **SLOPES), entry("y ~ I(2 * x)", **SLOPES), False),
        (
            entry("y ~ x", priors={"sigma": "gamma(1,1)"}),
            entry("y ~ x", priors={"precision": "gamma(1,1)"}),
            False,
        ),
    ],
)
def test_spelling_does_not_matter_but_the_model_does(first, second, same):
    space = Regression({"a": first, "b": second}).bind(read_table(DATA))
    found = identical({name: space.signature(model) for model, name in enumerate(space.names)})
    assert found == ([["a", "b"]] if same else [])
