"""The "two tops" curve of examples/dose_response.py, for emcee.

Its density is compiled into one call for all the walkers, with the parameters in logs. It starts at the
posterior and is not charged for warm-up.
"""

import emcee
import numpy as np
from numba import njit

from benchmarks.common.timing import Stopwatch
from testbed.answers import EXAMPLES

TABLE = np.genfromtxt(EXAMPLES / "puromycin.csv", delimiter=",", names=True, dtype=None, encoding="utf-8")
CONC, RATE, STATE = (
    TABLE["conc"].copy(),
    TABLE["rate"].astype(float),
    (TABLE["state"] == "untreated").astype(int),
)


@njit
def log_posterior(walkers):
    out = np.empty(len(walkers))
    for w, z in enumerate(walkers):
        theta, misfit = np.exp(z), 0.0
        for i in range(len(RATE)):
            misfit += (RATE[i] - theta[STATE[i]] * CONC[i] / (theta[2] + CONC[i])) ** 2
        squares = (z[0] - 5) ** 2 + (z[1] - 5) ** 2 + ((z[2] + 2) / 1.5) ** 2 + (theta[3] / 30) ** 2
        out[w] = -0.5 * (squares + misfit / theta[3] ** 2) - (len(RATE) - 1) * z[3]
    return out


def sample(walkers: int, seconds: float) -> dict:
    np.random.seed(1)
    sampler = emcee.EnsembleSampler(walkers, 4, log_posterior, vectorize=True)
    start = np.log([208, 166, 0.058, 11]) + 0.05 * np.random.randn(walkers, 4)
    state, kept = sampler.run_mcmc(start, 500, store=False), []
    with Stopwatch() as watch:
        for latest in sampler.sample(state, iterations=10**9, store=False):
            kept.append(latest.coords.copy())
            if watch.so_far() > seconds:
                break
    name = f"emcee {emcee.__version__} with {walkers} walkers"
    return {"name": name, "seconds": watch.cpu, "logs": np.stack(kept[::5], axis=1)}
