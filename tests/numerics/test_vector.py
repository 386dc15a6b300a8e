import numba
import numpy as np
import pytest

from rjmcmc.numerics import vector

RNG = np.random.default_rng(0)
EVERY_MAGNITUDE = 10.0 ** RNG.uniform(-320, 308, 20_000)
NEAR_ZERO = RNG.choice([-1, 1], 20_000) * 10.0 ** RNG.uniform(-20, 0, 20_000)


@numba.njit(error_model="numpy", fastmath={"contract", "reassoc", "nsz", "arcp"})
def _fill(x, exp, log, log1p):
    # A loop with a kernel's options, which must not undo the order of the inlined arithmetic.
    for i in range(len(x)):
        exp[i], log[i], log1p[i] = vector.exp(x[i]), vector.log(x[i]), vector.log1p(x[i])


def in_a_loop(name, x):
    results = {key: np.empty(len(x)) for key in ("exp", "log", "log1p")}
    _fill(x, *results.values())
    return results[name]


@pytest.mark.parametrize(
    ("name", "x"),
    [
        ("exp", RNG.uniform(-707, 709, 20_000)),
        ("exp", NEAR_ZERO),
        ("log", EVERY_MAGNITUDE),
        ("log", 1 + NEAR_ZERO),
        ("log1p", EVERY_MAGNITUDE),
        ("log1p", NEAR_ZERO),
    ],
)
def test_within_a_few_units_in_the_last_place(name, x):
    np.testing.assert_array_max_ulp(in_a_loop(name, x), getattr(np, name)(x), maxulp=4)


@pytest.mark.parametrize("name", ["exp", "log", "log1p"])
def test_special_values_match_numpy(name):
    x = np.tile(
        [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, -2.0, 1e300, -1e300, 800.0, -800.0, 5e-324], 9
    )
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x)
    np.testing.assert_allclose(in_a_loop(name, x), expected, rtol=1e-15)
