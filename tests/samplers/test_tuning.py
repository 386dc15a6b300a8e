"""Tuning is plain data: finding it changes nothing, and whoever has it needs no pilots."""

import copy
from dataclasses import replace

import numpy as np
import pytest

import rjmcmc
from rjmcmc.comparison.refits import held_out
from rjmcmc.inference.executors import Inline, Workers
from rjmcmc.models.candidates import as_candidates
from rjmcmc.registry import sampler_for
from testbed.kinds import DATA, KINDS
from tests.support import assert_same


@pytest.mark.parametrize("kind", KINDS)
def test_adapting_and_tuning_change_neither_the_sampler_nor_its_space(kind):
    run = rjmcmc.sample(KINDS[kind], DATA, seed=1, chains=1, draws=20, sweeps=20)
    space, log_prior = as_candidates(KINDS[kind]).bind(rjmcmc.read_table(DATA)), run.state["log_prior"]
    sampler, described = sampler_for(space), copy.deepcopy(space.describe())
    before = dict(vars(sampler))
    sampler.tuned(sampler.adapt(np.random.default_rng, log_prior, Workers(Inline())), log_prior)
    assert vars(sampler).keys() == before.keys()
    assert all(value is before[name] for name, value in vars(sampler).items())
    assert space.describe() == described


@pytest.mark.parametrize("kind", KINDS)
def test_an_archive_resumes_without_pilots_as_if_it_had_never_stopped(kind, tmp_path, monkeypatch):
    settings = {"seed": 1, "chains": 2, "draws": 20}
    unbroken = rjmcmc.sample(KINDS[kind], DATA, sweeps=60, **settings)
    rjmcmc.sample(KINDS[kind], DATA, sweeps=30, output=tmp_path / "run.h5", **settings)
    monkeypatch.setattr(type(sampler_for(unbroken.space)), "adapt", lambda *_: pytest.fail("pilots ran"))
    resumed = rjmcmc.resume(tmp_path / "run.h5", sweeps=60, models=KINDS[kind])
    assert_same(resumed.posterior.variables, unbroken.posterior.variables)


def test_refits_of_count_subsets_agree_whether_or_not_they_start_from_the_runs_tuning():
    rng = np.random.default_rng(0)
    table = {"a": rng.standard_normal(30), "b": rng.standard_normal(30)}
    table["y"] = rng.poisson(np.exp(1 + 0.5 * table["a"]))
    run = rjmcmc.sample(rjmcmc.Subsets("y ~ a + b", "poisson"), table, seed=1, sweeps=500)
    untuned = replace(run, state=run.state | {"tuning": None})  # as format 1 leaves it
    (warm,), (cold,) = (
        held_out(each, run.space, [(None, np.arange(6))], Workers(Inline())) for each in (run, untuned)
    )
    assert np.all(np.abs(warm.elpd - cold.elpd) < 4.5 * np.hypot(warm.mcse, cold.mcse))
