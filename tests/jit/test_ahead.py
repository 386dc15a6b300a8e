import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import rjmcmc
from rjmcmc.criteria.importance import leave_out
from rjmcmc.inference import rehearsals
from rjmcmc.jit import ahead
from rjmcmc.jit.cache import sole_writer
from rjmcmc.samplers.model_list.sweep import sweep
from tests.support import CARS_CSV


def test_rehearsals_compile_for_the_types_of_a_real_fit():
    rjmcmc.score(rjmcmc.sample(rjmcmc.Regression("dist ~ speed"), CARS_CSV, sweeps=200, seed=1), refits=0)
    used = sweep.entry.signatures, leave_out.entry.signatures
    rehearsals.criteria()
    rehearsals.model_list()
    assert all(used) and (sweep.entry.signatures, leave_out.entry.signatures) == used


def test_one_process_is_started_in_the_life_of_a_cache(tmp_path, monkeypatch):
    log, started = tmp_path / "log", []
    (tmp_path / "toy.py").write_text(f"def note():\n    open({str(log)!r}, 'a').write('called')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(ahead.atexit, "register", lambda _, process: started.append(process))
    for cache in (tmp_path / "toy.py" / "unwritable", tmp_path, tmp_path):
        monkeypatch.setenv("NUMBA_CACHE_DIR", str(cache))
        ahead.compile_ahead("toy:note")
    assert [process.wait() for process in started] == [0]
    assert log.read_text() == "called"


@pytest.mark.parametrize(("jobs", "count"), [(1, 0), (2, 2), (None, 2)])
def test_one_job_starts_no_process(jobs, count, monkeypatch):
    started = []
    monkeypatch.setattr(rehearsals, "cores", lambda: 2)
    monkeypatch.setattr(rehearsals, "compile_ahead", started.append)
    rehearsals.rehearse("regression", jobs)
    assert len(started) == count


def test_a_second_writer_waits_for_the_first_but_not_for_ever(tmp_path, monkeypatch):
    path, entered = tmp_path / "entry.code", threading.Event()

    def second():
        with sole_writer(path):
            entered.set()

    with ThreadPoolExecutor() as pool:
        with sole_writer(path):
            pool.submit(second)
            assert not entered.wait(0.1)
        assert entered.wait(20)
        monkeypatch.setattr("rjmcmc.jit.cache._LONGEST_WAIT", 0.01)
        with sole_writer(path):
            pool.submit(second).result(20)
