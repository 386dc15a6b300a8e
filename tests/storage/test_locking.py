"""Locks on a file system without flock, which several machines share."""

import sys
import time

import pytest

from rjmcmc.errors import ArchiveError, RjmcmcError
from rjmcmc.storage import locking
from rjmcmc.storage.locking import claimed
from testbed.harms import node_without_flock, run_apart

LEASE_SECONDS = 1.5
DYING = f"""
import os, sys
from testbed.harms import node_without_flock
from rjmcmc.storage import locking
locking._LEASE_SECONDS = {LEASE_SECONDS}
with node_without_flock("first"), locking.claimed(sys.argv[1], True):
    os._exit(9)
"""


@pytest.fixture(autouse=True)
def second_node(monkeypatch):
    monkeypatch.setattr(locking, "_LEASE_SECONDS", LEASE_SECONDS)
    monkeypatch.setattr(locking, "_WAIT_IN_LEASES", 2)
    with node_without_flock("second"):
        yield


def test_the_lock_of_a_run_killed_on_another_machine_lapses(tmp_path):
    assert run_apart([sys.executable, "-c", DYING, tmp_path / "job.h5"]).returncode == 9
    said = []
    with claimed(tmp_path / "job.h5", True, notice=said.append) as require_lock:
        require_lock()
    assert "Waiting up to" in said[0] and not list(tmp_path.iterdir())


def test_a_living_run_keeps_its_lock(tmp_path):
    path = tmp_path / "job.h5"
    with claimed(path, True), pytest.raises(ArchiveError, match="Another run"), claimed(path, True):
        pass


def test_a_run_that_has_lost_its_lock_finds_out(tmp_path):
    with claimed(tmp_path / "job.h5", True) as require_lock, pytest.raises(RjmcmcError, match="lapsed"):
        (tmp_path / ".job.h5.lease").unlink()
        for _ in range(600):
            require_lock()
            time.sleep(0.1)
