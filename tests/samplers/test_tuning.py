"""Tuning is plain data: finding it changes nothing, and whoever has it needs no pilots."""

import copy

import numpy as np
import pytest

import rjmcmc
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
