"""Short runs to draw, made once."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import rjmcmc
from rjmcmc.plots import Subject

SHORT = {"seed": 1, "chains": 2, "draws": 200, "sweeps": 1000}


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="session")
def cars(cars_run):
    return Subject(cars_run, refits=0)


@pytest.fixture(scope="session")
def galaxy(galaxy_run):
    return Subject(galaxy_run, refits=0)


@pytest.fixture(scope="session")
def marked_up():
    """Names that HTML, TeX and the shell would each act on; an outlier; and no convergence."""
    x = np.linspace(0, 1, 40)
    y = x + 0.1 * np.random.default_rng(0).standard_normal(40) + 3 * (x == 1)
    candidates = rjmcmc.Polynomial("$x^$ it's", "<b>y</b>", 1)
    data = {candidates.x: x, candidates.y: y}
    run = rjmcmc.sample(candidates, data, **SHORT)
    return Subject(replace(run, failures=["a chain is stuck"]), refits=0)


@pytest.fixture(scope="session")
def table():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 300))
    return {"count": rng.poisson(np.exp(0.7 * a)), "y": a + rng.normal(size=300), "a": a, "b": b}


@pytest.fixture(scope="session")
def counts(table):
    models = {
        "_by <i>a</i>": "count ~ a",
        "flat": {"formula": "count ~ 1", "priors": {"Intercept": "normal(0, 2)"}},
    }
    return Subject(rjmcmc.sample(rjmcmc.Regression(models, family="poisson"), table, **SHORT), refits=0)


@pytest.fixture(scope="session")
def subsets(table):
    candidates = rjmcmc.Subsets("y ~ a + b")
    return Subject(rjmcmc.sample(candidates, table, model_prior="uniform", **SHORT), refits=0)
