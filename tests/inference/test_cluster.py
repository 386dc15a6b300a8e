import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster
from distributed.protocol.pickle import dumps

import rjmcmc
from rjmcmc.errors import ClusterError
from rjmcmc.inference import cluster
from rjmcmc.inference.chain import Chain
from testbed.kinds import DATA, KINDS, contents
from tests.support import CARS_CSV, command, strict_json

SMALL = {"seed": 1, "chains": 2, "draws": 40, "sweeps": 400}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 2, "threads_per_worker": 1}
    with LocalCluster(**options) as local, Client(local, set_as_default=False) as connected:
        yield connected


@pytest.mark.parametrize(
    "kind", ["mixture", "regression", "subsets", "models", "components", "changepoints", "spline"]
)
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


@pytest.fixture
def idle_client(tmp_path, monkeypatch):
    """Return the client of a cluster in this process that has no workers yet."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cluster, "_SECONDS_BETWEEN_LOOKS", 0.05)
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    options |= {"n_workers": 0, "processes": False}
    with LocalCluster(**options) as local, Client(local, set_as_default=False, timeout=2) as connected:
        yield connected


def test_a_run_says_that_it_waits_for_a_worker(idle_client, monkeypatch):
    said = []

    def notice(text):
        said.append(text)
        idle_client.cluster.scale(1)

    monkeypatch.setattr(cluster, "notice", notice)
    assert rjmcmc.sample(KINDS["mixture"], DATA, executor=idle_client, **SMALL).finished
    assert said == [f"Waiting for a worker to join the Dask scheduler at {idle_client.scheduler.address}."]


def test_a_closed_scheduler_gets_a_message_and_the_run_is_saved(idle_client, monkeypatch):
    monkeypatch.setattr(cluster, "notice", lambda _: idle_client.cluster.close())
    for output in ("during.h5", None):
        with pytest.raises(ClusterError, match="has closed"):
            rjmcmc.sample(KINDS["mixture"], DATA, output=output, executor=idle_client, **SMALL)
    assert "chain_groups" in rjmcmc.load("during.h5").state
    assert contents(rjmcmc.resume("during.h5")) == contents(rjmcmc.sample(KINDS["mixture"], DATA, **SMALL))


@pytest.mark.parametrize("joins_late", [False, True])
def test_a_worker_of_another_version_gets_a_message(idle_client, monkeypatch, joins_late):
    monkeypatch.setattr(rjmcmc, "__version__", "0.0.1")  # which is what a worker is asked for
    monkeypatch.setattr(cluster, "notice", lambda _: idle_client.cluster.scale(1))
    if not joins_late:
        idle_client.cluster.scale(1)
        idle_client.wait_for_workers(1)
    with pytest.raises(ClusterError, match=r"worker.* has rjmcmc 0\.0\.1\. Install"):
        rjmcmc.sample(KINDS["mixture"], DATA, executor=idle_client, **SMALL)


def test_a_module_that_workers_lack_is_named(client, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("def task(): pass")
    monkeypatch.syspath_prepend(tmp_path)
    with cluster.DaskCluster(client) as executor, pytest.raises(ClusterError, match="import only_here"):
        executor.submit(__import__("only_here").task).result()


def test_the_scheduler_unpickles_nothing_of_ours(idle_client, monkeypatch):
    sent = []
    monkeypatch.setattr(idle_client, "submit", lambda *task, **_: sent.append(dumps(task)) or 1 / 0)
    with cluster.DaskCluster(idle_client) as executor, pytest.raises(ZeroDivisionError):
        executor.submit(Chain.advance)
    loading = "import pickle, sys; sys.modules['rjmcmc'] = None; pickle.load(sys.stdin.buffer)"
    assert subprocess.run([sys.executable, "-c", loading], input=sent[0]).returncode == 0


def test_plain_threads_need_no_dask(monkeypatch):
    here = rjmcmc.sample(KINDS["regression"], DATA, **SMALL)
    for name in ("cloudpickle", "dask", "distributed"):
        monkeypatch.setitem(sys.modules, name, None)
    with ThreadPoolExecutor(2) as threads:
        assert contents(rjmcmc.sample(KINDS["regression"], DATA, executor=threads, **SMALL)) == contents(here)
