"""Counting likelihood calls, limiting them, and what a call's cost changes."""

import os
import threading
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import rjmcmc
from rjmcmc.errors import InputError
from rjmcmc.models.custom import cost
from rjmcmc.priors import Normal
from tests.custom.shared import LINE, X, log_evidence, model
from tests.support import CARS_CSV, assert_same, assert_within_mcse, command, notes


class Line:
    """A plain Python predictor that counts its own calls."""

    def __init__(self):
        self.calls = []

    def __call__(self, theta, x):
        self.calls.append(None)
        return theta[0] + theta[-1] * x, 1.0


def lines(predictor, **options):
    return [model(predictor, f"{d}", priors={"b": Normal(0, 2, size=d)}, **options) for d in (1, 2)]


EXACT = [log_evidence(design, LINE["y"], 2, 1) for design in (1 + X[:, None], np.column_stack([X**0, X]))]


@pytest.fixture(scope="module")
def frugal():
    line = Line()
    return rjmcmc.sample(lines(line, cost="expensive"), LINE, seed=1, jobs=1), len(line.calls)


def test_an_expensive_likelihood_is_called_sparingly_and_every_call_is_counted(frugal):
    run, calls = frugal
    found = rjmcmc.score(run, refits=0)
    assert found.diagnostics["likelihood_calls"] == calls < 80_000 and found.converged
    assert_within_mcse(found.rows, "log_evidence", EXACT, 0.02)


def in_any_process(folder, theta, x):
    (folder / str(os.getpid())).touch()
    return theta[0] + theta[-1] * x, 1.0


def test_processes_and_checkpoints_change_no_draw_and_no_count(frugal, tmp_path):
    candidates = lines(partial(in_any_process, tmp_path), cost="expensive")
    output = tmp_path / "run.h5"
    run = rjmcmc.sample(candidates, LINE, seed=1, jobs=2, output=output, checkpoint_seconds=1)
    assert len(list(tmp_path.glob("[0-9]*"))) == 3
    assert_same([run.within, run.state], [frugal[0].within, frugal[0].state])
    assert rjmcmc.load(output).likelihood_calls == frugal[1]


def test_a_function_that_cannot_be_pickled_stays_on_threads(capsys):
    line = Line()
    line.lock = threading.Lock()
    run = rjmcmc.sample(lines(line, cost="expensive")[0], LINE, seed=1, jobs=2, sweeps=20)
    assert run.likelihood_calls == len(line.calls) and "run in one process" in capsys.readouterr().err


def test_a_limit_holds_through_scoring_and_can_be_raised(tmp_path):
    line, output = Line(), tmp_path / "run.h5"
    run = rjmcmc.sample(lines(line), LINE, seed=1, max_calls=6000, output=output, checkpoint_seconds=0.05)
    found = rjmcmc.score(run)
    assert 5400 < len(line.calls) == run.likelihood_calls <= 6000
    assert not found.converged and "6,000 likelihood calls that were allowed are spent" in notes(found)
    assert_within_mcse(found.rows, "log_evidence", EXACT, 0.2)
    with pytest.raises(InputError, match="Raise --max-calls"):
        rjmcmc.resume(output, models=lines(line), precision=0.01)
    further = rjmcmc.resume(output, models=lines(line), max_calls=100_000, precision=0.01)
    assert 6000 < further.likelihood_calls <= 100_000 and rjmcmc.score(further).converged


def test_components_keep_to_a_limit():
    calls = []

    def parts(theta, components):
        calls.append(None)
        return -0.5 * np.sum(components**2)

    priors = {"x": Normal(0, 1)}
    candidates = rjmcmc.Components("c", log_likelihood=parts, component_priors=priors, counts=range(3))
    run = rjmcmc.sample(candidates, seed=1, max_calls=40_000)
    assert len(calls) == run.likelihood_calls <= 40_000 and run.has_draws


def test_a_limit_that_cannot_be_kept_is_refused():
    with pytest.raises(InputError, match="at least 4,000 likelihood calls"):
        rjmcmc.sample(lines(Line()), LINE, max_calls=3999)
    line = Line()
    with pytest.raises(InputError, match="2,000 likelihood calls are too few"):
        rjmcmc.sample(model(line, priors={"b": Normal(0, 2, size=40)}), LINE, max_calls=2000)
    assert len(line.calls) <= 2000
    with pytest.raises(InputError, match="for your own models"):
        rjmcmc.sample(rjmcmc.Polynomial(x="speed", y="dist"), CARS_CSV, max_calls=10**6)
    with pytest.raises(InputError, match="Give one of cheap, moderate, expensive"):
        model(cost="slow")
    assert "--max-calls" in command("fit", "custom", "--help").stdout


def test_a_class_of_cost_is_remembered_until_it_is_far_off(monkeypatch, tmp_path):
    monkeypatch.setattr(cost, "cache_folder", lambda: tmp_path)

    def measured(key, *microseconds):
        timings = iter([9e9, *microseconds * 4])
        monkeypatch.setattr(cost, "_nanoseconds", lambda _: 1e3 * next(timings))
        return cost.measured_cost(None, key)

    assert [measured(key, time) for key, time in zip("abc", (19, 21, 301), strict=True)] == list(cost.COSTS)
    assert [measured("a", time) for time in (90, 400, 90)] == ["cheap", "expensive", "expensive"]


def test_resuming_takes_the_cost_from_the_archive(frugal):
    run = rjmcmc.resume(replace(frugal[0], space=None), models=lines(Line(), cost="cheap"))
    assert [code.plan.cost for code in run.space.codes] == ["expensive"] * 2
