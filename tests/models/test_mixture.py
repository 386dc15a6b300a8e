"""Mixture densities, and the resolution of rounded values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import norm

from rjmcmc import InputError, Mixture, read_table
from rjmcmc.records import Dataset, Draws

RNG = np.random.default_rng(0)
NORMAL = RNG.normal(10, 2, 200)


def bound(y, **options):
    candidates = Mixture("y", **options)
    return candidates.bind(read_table({"y": y}))


@pytest.mark.parametrize("width", [None, 1e-7, 0.019, 0.3, 5.0])
def test_densities_match_quadrature_however_far_out(width):
    parts = {"weight": [0.3, 0.7], "mean": [-1.0, 2.0], "sd": [0.5, 1.5]}
    draws = Draws(np.array([[1]]), {name: np.array([[values]]) for name, values in parts.items()})
    y = np.array([-80.0, -9, -1, 0.1, 2, 7, 40, 60, 300])
    found = bound(NORMAL, resolution=width).log_likelihood(draws, Dataset({"y": y}, np.arange(len(y))))
    nodes, weights = np.polynomial.legendre.leggauss(200)
    points = y[:, None, None] + (width or 0) / 2 * nodes[:, None]
    terms = norm.logpdf(points, parts["mean"], parts["sd"]) + np.log(np.outer(weights / 2, parts["weight"]))
    assert_allclose(found[:, 0], logsumexp(terms, axis=(1, 2)), rtol=1e-8)


RESOLUTIONS = {
    "whole numbers": (NORMAL.round(), 1),
    "quarters with an offset": (np.round(NORMAL * 4) / 4 + 0.1, 0.25),
    "tiny units": (NORMAL.round(1) * 1e-9, 1e-10),
    "a few with an extra digit": (np.append(NORMAL.round(), [9.5, 10.1, 12.3]), 1),
    "two clusters": (np.append(NORMAL.round(), NORMAL.round() + 1000), 1),
    "ties but for rounding error": ([0.1 + 0.2, 0.3, 0.4, 0.9], 0.1),
    "binary": ([0, 1, 1, 0, 1], 1),
}


@pytest.mark.parametrize(("y", "expected"), RESOLUTIONS.values(), ids=RESOLUTIONS)
def test_the_resolution_is_found_from_the_data(y, expected):
    assert bound(y).describe()["resolution"] == pytest.approx(expected, rel=1e-6, abs=0)


def test_values_that_never_repeat_are_taken_as_exact():
    space = bound(NORMAL)
    assert space.describe()["resolution"] is None
    assert not space.notes


def test_a_given_resolution_is_noted_without_claiming_repeats():
    (note,) = bound(NORMAL, resolution=0.5).notes
    assert "200 of them distinct" in note.text and "width 0.5 " in note.text


def test_a_resolution_finer_than_the_numbers_is_refused():
    with pytest.raises(InputError, match="1e-300 is finer"):
        bound(NORMAL.round(), resolution=1e-300)
