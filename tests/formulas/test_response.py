import numpy as np
import pytest
from numpy.testing import assert_allclose

from rjmcmc.errors import InputError
from rjmcmc.formulas import parse
from rjmcmc.records import Dataset

Y = np.array([[0.1, 0.3], [0.6, 0.9]])


def response(left):
    return parse(f"{left} ~ 1").response


@pytest.mark.parametrize(
    ("left", "expected", "growth"),
    [
        ("y", Y, "linear"),
        ("I(3 - 2*y/5 + 1)", 4 - 0.4 * Y, "linear"),
        ("log(y + 1/2)", np.log(Y + 0.5), "exponential"),
        ("-log2(y)", -np.log2(Y), "exponential"),
        ("log10(1/y)", -np.log10(Y), "exponential"),
        ("log1p(y)", np.log1p(Y), "exponential"),
        ("sqrt(y)", np.sqrt(Y), "power"),
        ("y^2", Y**2, "power"),
        ("(y - 0.5)**3", (Y - 0.5) ** 3, "power"),
        ("logit(y)", np.log(Y / (1 - Y)), "bounded"),
        ("log(-log(y))", np.log(-np.log(Y)), "bounded"),
        ("I(100/y)", 100 / Y, "unbounded-at-a-point"),
        ("-y**-0.5", -(Y**-0.5), "unbounded-at-a-point"),
        ("exp(y)", np.exp(Y), "unbounded-at-a-point"),
        ("0.5**y", 0.5**Y, "unbounded-at-a-point"),
        ("log(log(y + 1))", np.log(np.log1p(Y)), "unbounded-at-a-point"),
    ],
)
def test_transformations(left, expected, growth):
    found = response(left)
    slope = (found.forward(Y + 1e-6) - found.forward(Y - 1e-6)) / 2e-6
    assert_allclose(found.forward(Y), expected)
    assert_allclose(found.inverse(expected), Y)
    assert_allclose(found.log_jacobian(Y), np.log(np.abs(slope)), atol=1e-7, strict=True)
    assert (found.increasing, found.growth, found.transformed) == ((slope > 0).all(), growth, left != "y")


@pytest.mark.parametrize(("left", "end"), [("sqrt(y + 1)", -1), ("1/y", np.inf), ("exp(y)", -np.inf)])
def test_the_inverse_stops_at_the_end_of_the_range(left, end):
    assert response(left).inverse(np.array([-3.0, -0.0])).tolist() == [end, end]


@pytest.mark.parametrize(
    ("left", "value"), [("log(y)", 0), ("sqrt(y)", 0), ("y^2", -1), ("1/y", -1), ("logit(y)", 1), ("y^3", 0)]
)
def test_a_value_without_a_density_names_its_row(left, value):
    data = Dataset({"y": np.array([0.5, value])}, np.array([2, 7]))
    response(left).check(data.take(slice(1)))
    with pytest.raises(InputError, match="'y', row 7"):
        response(left).check(data)


def test_text_can_be_a_response_only_as_it_is():
    data = Dataset({"y": np.array([0.0, 1.0])}, np.array([1, 2]), levels={"y": ["no", "yes"]})
    response("I(y)").check(data)
    with pytest.raises(InputError, match="holds text"):
        response("exp(y)").check(data)


@pytest.mark.parametrize(
    ("left", "trials"), [("y", None), ("y | trials(n)", "n"), ("p(y, n)", "n"), ("prop(y, 20)", 20)]
)
def test_trials(left, trials):
    found = response(left)
    assert (found.column, found.trials, found.transformed) == ("y", trials, False)
