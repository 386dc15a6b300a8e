import threading

import pytest
from distributed import Client, LocalCluster

import rjmcmc
from benchmarks.common.kinds import DATA, KINDS, contents
from tests.support import CARS_CSV, command, strict_json

SMALL = {"seed": 1, "chains": 2, "draws": 40, "sweeps": 400}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 2, "threads_per_worker": 1}
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as connected:
        yield connected


@pytest.mark.parametrize("kind", ["mixture", "regression", "subsets", "models", "components"])
def test_a_cluster_makes_the_same_draws(kind, client):
    here = rjmcmc.sample(KINDS[kind], DATA, **SMALL)
    assert contents(rjmcmc.sample(KINDS[kind], DATA, executor=client, **SMALL)) == contents(here)


@pytest.mark.parametrize("kind", ["regression", "models"])
def test_a_cluster_makes_the_same_refits(kind, client):
    run = rjmcmc.sample(KINDS[kind], DATA, **SMALL)
    assert (
        rjmcmc.score(run, folds=2, refits=0, executor=client).rows
        == rjmcmc.score(run, folds=2, refits=0).rows
    )


def test_a_cluster_simulates_the_same_power(client):
    study = {"x": DATA["x"]}, "y ~ 1", "y ~ x", {"Intercept": 0, "x": 1, "sigma": 1}
    options = {"sizes": [24, 48], "simulations": 200, "seed": 1}
    assert rjmcmc.power(*study, executor=client, **options).rows == rjmcmc.power(*study, **options).rows


def test_the_command_line_takes_an_address(client):
    fit = [
        "fit",
        "polynomial",
        CARS_CSV,
        "--x",
        "speed",
        "--y",
        "dist",
        "--seed",
        1,
        "--max-degree",
        1,
        "--json",
    ]
    there = command(*fit, "--scheduler", client.scheduler.address)
    assert strict_json(there.stdout) == strict_json(command(*fit).stdout)


def test_losing_a_worker_loses_nothing(client):
    options, lost = SMALL | {"sweeps": 300_000}, []

    def kill_a_busy_worker():
        while not lost and not finished.wait(0.05):
            for worker in [worker for worker, tasks in client.processing().items() if tasks][:1]:
                lost.append(client.restart_workers([worker]))

    finished, killer = threading.Event(), threading.Thread(target=kill_a_busy_worker)
    killer.start()
    there = rjmcmc.sample(KINDS["mixture"], DATA, executor=client, **options)
    finished.set()
    killer.join()
    assert lost and contents(there) == contents(rjmcmc.sample(KINDS["mixture"], DATA, **options))
