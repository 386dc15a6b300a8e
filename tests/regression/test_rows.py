"""Condensed rows must give the likelihood of all the rows."""

import tracemalloc

import numpy as np
import pytest

import rjmcmc
from rjmcmc.models.density import Density
from rjmcmc.models.regression.likelihood import packed
from rjmcmc.models.regression.sufficient_statistics import merged, padded, qr_reduced, rows_of

RNG = np.random.default_rng(0)
DATA = {
    "y": RNG.lognormal(size=600),
    "x": RNG.normal(size=600),
    "z": RNG.normal(size=600) * (RNG.random(600) < 0.5),
    "dose": RNG.integers(0, 3, 600).astype(float),
    "site": RNG.choice(list("abcde"), 600, p=[0.5, 0.3, 0.18, 0.01, 0.01]),
}


@pytest.mark.parametrize("counted", [None, np.arange(600) % 7 > 0], ids=["all rows", "a refit"])
@pytest.mark.parametrize(
    ("formula", "options", "most_rows"),
    [
        ("y ~ x + offset(z)", {}, 3),
        ("y ~ site * x + z", {"family": "lognormal", "sigma": "site + offset(x / 3)"}, 60),
        ("y ~ x + (1 + z | site)", {"sigma": "dose"}, 200),
        ("y ~ x", {"sigma": "(1 | site)"}, 40),
        ("y ~ x", {"sigma": "x"}, 600),
    ],
)
def test_condensing_keeps_the_density_and_its_gradient(formula, options, most_rows, counted):
    (member,) = rjmcmc.Regression(formula, **options).bind(rjmcmc.read_table(DATA)).members
    prior, rows = member.prior, rows_of(member.structure, counted)
    layout = prior.parameters.elements, prior.links, prior.base, prior.mapping
    whole, few = (Density(*packed(member.structure, each, *layout)) for each in (rows, qr_reduced(rows)))
    z = 0.3 * np.random.default_rng(1).normal(size=(5, whole.dimension))
    assert len(qr_reduced(rows).y) <= most_rows
    np.testing.assert_allclose(few.at(z), whole.at(z), rtol=1e-11)
    np.testing.assert_allclose(few.gradients(z), whole.gradients(z), rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("formula", ["dose ~ site + z + offset(x / 9)", "dose ~ site"])
def test_padding_keeps_the_density_and_its_gradient(formula):
    (member,) = rjmcmc.Regression(formula, family="poisson").bind(rjmcmc.read_table(DATA)).members
    prior, rows = member.prior, rows_of(member.structure)
    layout = prior.parameters.elements, prior.links, prior.base, prior.mapping
    even = padded(merged(rows))
    assert len(merged(rows).y) < len(even.y) and len(even.y) % 32 == 0
    plain, quick = (Density(*packed(member.structure, each, *layout)) for each in (rows, even))
    z = 0.3 * np.random.default_rng(1).normal(size=(5, plain.dimension))
    np.testing.assert_allclose(quick.at(z), plain.at(z), rtol=1e-11)
    np.testing.assert_allclose(quick.gradients(z), plain.gradients(z), rtol=1e-8, atol=1e-8)


def test_rows_that_cannot_be_condensed_take_little_memory():
    table = {"y": DATA["y"].repeat(10), "x": np.arange(6000.0), "g": (np.arange(6000) % 300).astype(str)}
    (member,) = rjmcmc.Regression("y ~ (1 | g)", sigma="x").bind(rjmcmc.read_table(table)).members
    rows = rows_of(member.structure)
    tracemalloc.start()
    qr_reduced(rows)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 6000 * 300  # bytes: less than one for each row and column
