"""Errors from `math` count as NaN on every version of Python, and no others do."""

import math
import sys

import numpy as np
import pytest

import rjmcmc
from rjmcmc.models.custom.domain_errors import unless_undefined
from tests.custom.shared import LINE, model
from tests.support import notes

UNDEFINED = [
    "math.log(0)",
    "math.sqrt(-1)",
    "math.acos(2)",
    "math.acosh(0)",
    "math.atanh(1)",
    "math.log1p(-2)",
    "math.lgamma(0)",
    "math.sin(math.inf)",
    "math.pow(-1, 0.5)",
    "math.exp(1000)",
    "sum(math.log(x) for x in (1, -1))",
    "np.vectorize(math.lgamma)([1.0, 0.0])",
]


@pytest.mark.parametrize("text", UNDEFINED)
def test_a_domain_error_is_undefined(text):
    evaluate = eval(f"lambda: {text}", {"math": math, "np": np})
    # Often enough for Python to specialise the call.
    assert {unless_undefined(evaluate, "undefined") for _ in range(50)} == {"undefined"}


def in_the_same_words():
    try:
        math.log(-1)
    except ValueError as error:
        raise ValueError(*error.args) from None


@pytest.mark.parametrize(
    "evaluate", [in_the_same_words, lambda: np.dot(np.ones(2), math.exp(1) * np.ones(3)), lambda: float("x")]
)
def test_other_value_errors_pass(evaluate):
    for _ in range(2):
        with pytest.raises(ValueError):
            unless_undefined(evaluate, None)


def test_a_users_profiler_stays():
    def profiler(*_):
        pass

    usual = sys.getprofile()
    sys.setprofile(profiler)
    try:
        assert unless_undefined(lambda: math.asin(2), None) is None and sys.getprofile() is profiler
    finally:
        sys.setprofile(usual)


SCALES = {"angle": 1.0}  # a dict, which keeps Numba from compiling the model


def angle(theta, x):
    return SCALES["angle"] * math.acos(theta[0]) * x, theta[1]


def test_a_plain_python_model_rejects_what_is_undefined():
    found = notes(
        rjmcmc.score(rjmcmc.sample(model(angle), LINE, seed=1, draws=50, sweeps=200), refits=0), "m"
    )
    assert "plain Python" in found and "NaN" in found
