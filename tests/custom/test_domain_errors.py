"""Errors from `math` and from linear algebra count as NaN on every version of Python, and no others do."""

import math
import sys

import numpy as np
import pytest
from scipy import linalg

import rjmcmc
from rjmcmc.models.candidates import as_candidates
from rjmcmc.models.custom import compile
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
    "np.linalg.cholesky(-np.eye(2))",
    "linalg.cho_factor(-np.eye(2))",
    "linalg.cho_factor(np.full((2, 2), np.inf))",
]


@pytest.mark.parametrize("text", UNDEFINED)
def test_a_domain_error_is_undefined(text):
    evaluate = eval(f"lambda: {text}", {"math": math, "np": np, "linalg": linalg})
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


def correlated(theta, y):
    """It is undefined at most positive theta[0], as where the dry run begins."""
    factor = np.linalg.cholesky(np.array([[-theta[0], 0.0], [0.0, 1.0]]) + theta[0] ** 2 * 0.01)
    return -0.5 * np.sum(np.linalg.solve(factor, y[:2]) ** 2) + np.log(np.linalg.inv(factor)[0, 0])


def with_jitter(theta, y):
    try:
        return np.linalg.cholesky(-theta[0] * np.eye(1))[0, 0]
    except Exception:
        return -7.0


def outputs(function, theta):
    space = as_candidates(model(None, log_likelihood=function)).bind(rjmcmc.read_table(LINE))
    assert not space.notes  # so it is compiled
    return lambda: space.members[0].outputs(np.array(theta), space.data)[0][:, 0]


def test_a_failed_factorisation_is_undefined_without_a_call_to_python(monkeypatch):
    evaluate = outputs(correlated, [[1.0, 1.0], [-2.0, 1.0]])
    monkeypatch.setattr(compile, "unless_undefined", None)
    np.testing.assert_allclose(evaluate(), [np.nan, correlated([-2.0], LINE["y"])])


def test_a_function_may_still_catch_its_own_linear_algebra_errors():
    assert outputs(with_jitter, [[1.0, 1.0], [-4.0, 1.0]])().tolist() == [-7, 2]
