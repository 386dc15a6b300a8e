"""Ctrl-C and SIGTERM save what has been sampled."""

import os
import signal
import subprocess
import threading
import time

import pytest

import rjmcmc
from rjmcmc.cli.fitting import fit_and_show
from rjmcmc.inference import checkpoints, interrupts
from rjmcmc.inference import rounds as running
from rjmcmc.inference.chain import Chain
from rjmcmc.inference.interrupts import HeldSignals
from testbed.harms import CARS_FIT, command_line, environment
from testbed.kinds import DATA, KINDS, contents
from tests.support import command

SMALL = {"seed": 1, "chains": 2, "draws": 40, "sweeps": 2000, "jobs": 1}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    yield
    signal.signal(signal.SIGINT, usual)


def signal_while_sampling(patch, number=signal.SIGINT):
    """Signal from the middle of a chain's task, once it has draws. Return a list that gets its sweeps."""
    real, reached = Chain._block, []
    earlier = set(threading.enumerate())  # a fit that was not waited for may still be in its last task

    def block(chain, sampler, until):
        real(chain, sampler, min(until, chain.sweeps + 100))
        if chain.sweeps >= 100 and not reached and threading.current_thread() not in earlier:
            reached.append(chain.sweeps)
            os.kill(os.getpid(), number)

    patch.setattr(Chain, "_block", block)
    return reached


@pytest.mark.parametrize("kind", ["mixture", "regression"])
def test_ctrl_c_saves_at_once_and_the_run_resumes_to_the_last_bit(kind, monkeypatch, capsys):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        reached = signal_while_sampling(patch)
        rjmcmc.sample(KINDS[kind], DATA, output="run.h5", **SMALL)
    assert rjmcmc.load("run.h5").state["chain_groups"]["posterior"][0]["sweeps"] >= reached[0]
    assert capsys.readouterr().err.count("`rjmcmc resume run.h5`") == 1
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert contents(rjmcmc.resume("run.h5")) == contents(rjmcmc.sample(KINDS[kind], DATA, **SMALL))


def test_without_an_output_only_a_long_fit_is_saved(tmp_path, monkeypatch, capsys):
    (tmp_path / "rjmcmc-interrupted-1.h5").write_text("an earlier one")
    for long_fit, files in ((1e9, 1), (0, 2)):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(checkpoints, "_SECONDS_OF_A_LONG_FIT", long_fit)
            signal_while_sampling(patch)
            rjmcmc.sample(KINDS["mixture"], DATA, **SMALL)
        assert len(list(tmp_path.iterdir())) == files
    assert "saved in rjmcmc-interrupted-2.h5" in capsys.readouterr().err
    assert rjmcmc.load("rjmcmc-interrupted-2.h5").has_draws


def test_a_signal_at_the_very_end_leaves_the_finished_run(tmp_path, monkeypatch):
    def completed(*arguments, real=running._completed):
        signal.raise_signal(signal.SIGINT)
        return real(*arguments)

    (tmp_path / "run.h5").touch()
    monkeypatch.setattr(running, "_completed", completed)
    with pytest.raises(KeyboardInterrupt):
        rjmcmc.sample(KINDS["mixture"], DATA, output="run.h5", overwrite=True, **SMALL)
    assert rjmcmc.load("run.h5").finished and len(list(tmp_path.iterdir())) == 1


def test_an_interrupt_while_scoring_saves_the_fit(cars_run, monkeypatch):
    monkeypatch.setattr(checkpoints, "_SECONDS_OF_A_LONG_FIT", -1)
    monkeypatch.setattr(rjmcmc, "score", lambda *_, **__: signal.raise_signal(signal.SIGINT), raising=False)
    with pytest.raises(KeyboardInterrupt):
        fit_and_show(lambda: cars_run, None, {"jobs": 1, "executor": None}, None)
    assert contents(rjmcmc.load("rjmcmc-interrupted-1.h5")) == contents(cars_run)


def test_a_programs_own_handler_is_called_after_the_save_and_may_carry_on(monkeypatch):
    saved = []
    usual = signal.signal(signal.SIGTERM, lambda *_: saved.append(rjmcmc.load("run.h5").has_draws))
    try:
        signal_while_sampling(monkeypatch, signal.SIGTERM)
        assert rjmcmc.sample(KINDS["mixture"], DATA, output="run.h5", **SMALL).finished
    finally:
        signal.signal(signal.SIGTERM, usual)
    assert saved == [True]


def test_a_second_ctrl_c_does_not_wait_but_an_echo_does(monkeypatch):
    monkeypatch.setattr(interrupts, "_SECONDS_OF_AN_ECHO", 1e9)
    with HeldSignals(lambda: True) as signals:
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)
        assert signals.arrived()
        monkeypatch.setattr(interrupts, "_SECONDS_OF_AN_ECHO", -1)
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_the_command_saves_and_exits_with_the_signals_status(tmp_path, cars_run, number, status):
    path = tmp_path / "run.h5"
    fit = command_line(*CARS_FIT, "-o", path, "--sweeps", 10**11, "--checkpoint-seconds", 0.2)
    with subprocess.Popen(fit, stderr=subprocess.PIPE, text=True, env=environment()) as process:
        while process.poll() is None and not (path.exists() and rjmcmc.load(path).has_draws):
            time.sleep(0.1)
        process.send_signal(number)
        errors = process.communicate(timeout=60)[1]
    assert process.returncode == status and "rjmcmc resume" in errors and "Traceback" not in errors
    assert "UNFINISHED" in command("score", path, "--refits", 0, status=3).stdout
    assert list(tmp_path.iterdir()) == [path]
