"""The default fits of the two examples, made once. Tests must not change the archives."""

import pytest

import rjmcmc
from tests.support import CARS_CSV, GALAXY_CSV


@pytest.fixture(scope="session")
def archives(tmp_path_factory):
    return tmp_path_factory.mktemp("archives")


@pytest.fixture(scope="session")
def cars_run(archives):
    return rjmcmc.sample(
        rjmcmc.Polynomial(x="speed", y="dist"), CARS_CSV, output=archives / "cars.h5", seed=1
    )


@pytest.fixture(scope="session")
def fixed_g_run():
    """With g fixed, more has a closed form."""
    return rjmcmc.sample(rjmcmc.Polynomial(x="speed", y="dist", g=50), CARS_CSV, seed=1)


@pytest.fixture(scope="session")
def galaxy_run(archives):
    return rjmcmc.sample(rjmcmc.Mixture(y="velocity"), GALAXY_CSV, output=archives / "galaxy.h5", seed=1)


@pytest.fixture(scope="session")
def cars_archive(archives, cars_run):
    return archives / "cars.h5"


@pytest.fixture(scope="session")
def galaxy_archive(archives, galaxy_run):
    return archives / "galaxy.h5"


@pytest.fixture(scope="session")
def cars_score(cars_run):
    return rjmcmc.score(cars_run)


@pytest.fixture(scope="session")
def galaxy_score(galaxy_run):
    return rjmcmc.score(galaxy_run)
