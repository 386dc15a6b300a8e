"""The vectorised distribution functions are SciPy's."""

import numpy as np
import pytest
from scipy import special

from rjmcmc.numerics import distributions

RNG, COUNT = np.random.default_rng(0), 5001
EDGES = [0.0, 1e-300, 0.5, 1.0, 3.0, 1e300, np.inf, np.nan, -1.0, -np.inf]


def shapes(low=-2, high=6):
    return 10 ** RNG.uniform(low, high, COUNT)


def arguments(name, low, high):
    """Return shapes, and values that are spread over each distribution and far into its tails."""
    a, b, z = shapes(low, high), shapes(low, high), 2.5 * RNG.standard_normal(COUNT)
    if name == "betainc":
        return a, b, special.betaincinv(a, b, special.ndtr(z))
    if name.startswith("gamma"):
        return a, special.gammaincinv(a, special.ndtr(z))
    return (z,) if name == "ndtr" else (a, special.stdtrit(a, special.ndtr(z)))


@pytest.mark.parametrize("name", ["ndtr", "stdtr", "betainc", "gammainc", "gammaincc"])
def test_it_agrees_with_scipy(name, monkeypatch):
    wide, usual = arguments(name, -2, 6), arguments(name, 0, 2)
    for given in (wide, np.meshgrid(*[EDGES] * len(wide), sparse=True)):
        with distributions.in_bulk():
            found = getattr(distributions, name)(*given)
        np.testing.assert_allclose(found, getattr(special, name)(*given), rtol=0, atol=2e-9)

    # And it is not SciPy's own work.
    monkeypatch.setattr(distributions, "_from_scipy", lambda _: lambda *given: np.nan)
    with distributions.in_bulk():
        found = getattr(distributions, name)(*usual)
    is_ours = np.isfinite(found)
    assert is_ours.mean() > 0.9
    np.testing.assert_allclose(found[is_ours], getattr(special, name)(*usual)[is_ours], rtol=1e-5)
