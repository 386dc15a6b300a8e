"""Archives whose checksums hold but whose parts do not fit together."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import rjmcmc
from rjmcmc.errors import ArchiveError
from rjmcmc.storage.writing import save
from testbed.kinds import DATA, KINDS


@cache
def fitted(kind):
    return rjmcmc.sample(KINDS[kind], DATA, seed=1, chains=2, draws=20, sweeps=100)


def chain(run):
    return run.state["chain_groups"]["posterior"][0]


def chains(run, **changes):
    for each in run.state["chain_groups"]["posterior"]:
        each.update(changes)


def tuning(run):
    return run.state["tuning"]["models"][0]


CHANGES = [
    ("polynomial", lambda run: replace(run, settings=replace(run.settings, chains=10**9))),
    ("polynomial", lambda run: replace(run, settings=replace(run.settings, draws="many"))),
    ("polynomial", lambda run: replace(run, names=run.names[:2])),
    ("polynomial", lambda run: replace(run, candidates=[1])),
    ("polynomial", lambda run: run.state.update(log_prior=np.zeros(40))),
    ("polynomial", lambda run: run.state.update(due=[["nobody", 5]])),
    ("polynomial", lambda run: run.posterior.model.fill(9)),
    ("polynomial", lambda run: run.within[1].variables.clear()),
    ("polynomial", lambda run: chains(run, sweeps=-(10**15))),
    ("polynomial", lambda run: chain(run)["visits"].update(length=0)),
    ("polynomial", lambda run: chain(run)["kept"].update(positions=np.zeros((10**12, 0)))),
    ("polynomial", lambda run: chain(run).update(generator={})),
    ("regression", lambda run: tuning(run).update(steps=np.ones(1))),
    ("regression", lambda run: tuning(run).update(steps=np.ones(40))),
    ("regression", lambda run: tuning(run).update(thinning=10**12)),
    ("regression", lambda run: tuning(run)["proposal"].update(weights=np.ones(50))),
    ("regression", lambda run: run.state.update(tuning={"models": []})),
    ("regression", lambda run: tuning(run).pop("found_all_modes") and None),
    ("subsets", lambda run: run.state["tuning"].update(steps=np.ones(1))),
    ("subsets", lambda run: run.state["tuning"].update(leading=[[99]])),
    ("components", lambda run: run.state["tuning"].update(keys=[99])),
    ("components", lambda run: run.state["tuning"].update(changes=np.ones(40))),
    ("components", lambda run: run.state["tuning"].update(baselines=np.full((1, 3), 99.0))),
    ("components", lambda run: run.state["tuning"]["part_places"].fill(99)),
    ("components", lambda run: run.state["tuning"]["ladders"].fill(99)),
    ("components", lambda run: run.state["tuning"].update(step_chances=np.ones((1, 1)))),
    ("components", lambda run: run.state["tuning"]["wholes"][0].update(cell=10**6)),
    ("components", lambda run: chain(run)["position"].put(2, 10**6)),
]


@pytest.mark.parametrize(("kind", "change"), CHANGES)
def test_parts_that_do_not_fit_get_a_short_message(kind, change, tmp_path):
    path = tmp_path / "run.h5"
    save(fitted(kind), path)
    run = rjmcmc.load(path)
    run = replace(change(run) or run, finished=False)
    with pytest.raises(ArchiveError, match="Fit again"):
        rjmcmc.resume(run, models=KINDS[kind])
