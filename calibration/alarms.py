"""How often the default fit of change points finds one in a series that has none, and one that has one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

import rjmcmc

LENGTHS, SERIES = (100, 300, 1000), 50  # and how many series of each length
_BURN_IN = 200


class Study(NamedTuple):
    simulate: Callable[[Generator, np.ndarray], np.ndarray]  # given times from 0 to 1
    changes: int = 0
    least: float = 0.9  # share of the series in which that must be the most probable number
    family: str = "normal"


def _correlated(rng: Generator, t: np.ndarray, rho: float) -> np.ndarray:
    return lfilter([1], [1, -rho], rng.normal(size=_BURN_IN + len(t)))[_BURN_IN:]


STUDIES = {
    "changes-white": Study(lambda rng, t: rng.normal(size=len(t))),
    "changes-ar-0.5": Study(lambda rng, t: _correlated(rng, t, 0.5)),
    "changes-ar-0.9": Study(lambda rng, t: _correlated(rng, t, 0.9)),
    "changes-walk": Study(lambda rng, t: _correlated(rng, t, 1.0)),
    "changes-gentle-trend": Study(lambda rng, t: rng.normal(10 + 1.5 * t)),
    "changes-steep-trend": Study(lambda rng, t: rng.normal(10 + 20 * t)),
    "changes-student-3": Study(lambda rng, t: rng.standard_t(3, len(t))),
    "changes-cauchy": Study(lambda rng, t: rng.standard_t(1, len(t))),
    "changes-counts": Study(lambda rng, t: rng.poisson(2 * np.exp(t)), family="poisson"),
    "changes-overdispersed": Study(lambda rng, t: rng.poisson(rng.gamma(2, 10, len(t))), family="poisson"),
    "changes-step-2-sd": Study(lambda rng, t: rng.normal(2 * (t > 0.4)), 1),
    "changes-step-1-sd": Study(lambda rng, t: rng.normal(1 * (t > 0.4)), 1, least=0.5),
    "changes-sd-tripled": Study(lambda rng, t: rng.normal(0, 1 + 2 * (t > 0.4)), 1),
}


def alarm_test(name: str, seed: int = 0, scale: float = 1) -> list[float]:
    """Return, for each length, the share of series whose true number of changes is the most probable."""
    study, rng = STUDIES[name], np.random.default_rng(seed)

    def is_right(rows: int) -> bool:
        data = {"y": study.simulate(rng, np.linspace(0, 1, rows))}
        candidates = rjmcmc.ChangePoints("y", family=study.family)
        run = rjmcmc.sample(candidates, data, seed=seed, chains=2, draws=20, sweeps=1500, jobs=1)
        return run.visits.counts.sum(axis=(0, 1)).argmax() == study.changes

    return [
        float(np.mean([is_right(rows) for _ in range(max(1, round(scale * SERIES)))])) for rows in LENGTHS
    ]
