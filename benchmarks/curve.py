"""Effective draws per second of the worst of a saturating curve's four parameters, against emcee.

emcee gets the same predictor, compiled into one call for all its walkers, with the parameters in logs. It
starts at the posterior and is not charged for warm-up. We are charged for all of `sample`, and credited
only with the draws that are kept.
"""

import sys
import time

import numpy as np
from numba import njit

import rjmcmc
from benchmarks.common import race
from benchmarks.common.answers import EXAMPLES
from rjmcmc.api.kinds import candidates_in

TARGET = 20
TABLE = np.genfromtxt(EXAMPLES / "puromycin.csv", delimiter=",", names=True, dtype=None, encoding="utf-8")
CONC, RATE, STATE = TABLE["conc"].copy(), TABLE["rate"].astype(float), 1 * (TABLE["state"] == "untreated")
MODEL = candidates_in(EXAMPLES / "dose_response.py")[1]
predictor = njit(MODEL.predictor)


@njit
def log_posterior(walkers):
    out = np.empty(len(walkers))
    for w, z in enumerate(walkers):
        mean, noise = predictor(np.exp(z), CONC, STATE)
        squares = (z[0] - 5) ** 2 + (z[1] - 5) ** 2 + ((z[2] + 2) / 1.5) ** 2 + (noise / 30) ** 2
        out[w] = -0.5 * (squares + np.sum((RATE - mean) ** 2) / noise**2) - (len(RATE) - 1) * z[3]
    return out


def judged(seconds: float, logs: np.ndarray) -> tuple[float, float, np.ndarray, np.ndarray]:
    """Return the seconds, the least ESS, and the means and their errors, of (chain, draw, parameter) logs."""
    import arviz

    ess = np.array([arviz.ess(logs[..., j], method="mean") for j in range(logs.shape[2])])
    return seconds, ess.min(), logs.mean(axis=(0, 1)), logs.std(axis=(0, 1)) / np.sqrt(ess)


def ours(draws: int) -> tuple:
    data = {"conc": CONC, "rate": RATE, "state": STATE}
    rjmcmc.sample(MODEL, data, sweeps=20)  # loads the compiled code
    start = time.process_time()
    run = rjmcmc.sample(MODEL, data, draws=draws, seed=1, jobs=1)
    return judged(time.process_time() - start, np.log(np.dstack(list(run.posterior.variables.values()))))


def emcee(walkers: int, seconds: float) -> tuple:
    import emcee

    np.random.seed(1)
    sampler = emcee.EnsembleSampler(walkers, 4, log_posterior, vectorize=True)
    state = sampler.run_mcmc(
        np.log([208, 166, 0.058, 11]) + 0.05 * np.random.randn(walkers, 4), 500, store=False
    )
    start, kept = time.process_time(), []
    for latest in sampler.sample(state, iterations=10**9, store=False):
        kept.append(latest.coords.copy())
        if time.process_time() - start > seconds:
            break
    return judged(time.process_time() - start, np.stack(kept[::5], axis=1))


def main(arguments: list[str]) -> None:
    seconds = race.peer_seconds("curve", arguments) / 2
    peers = {f"emcee, {walkers} walkers": emcee(walkers, seconds) for walkers in (32, 256)}
    own = {f"rjmcmc, {draws:,} draws": ours(draws) for draws in (1000, 25_000)}
    print(f"{'':24}{'CPU s':>7}{'ESS':>10}{'ESS / s':>10}   ratios to each emcee; the target is {TARGET}")
    _, _, right, right_error = next(iter(peers.values()))
    for name, (spent, ess, means, errors) in (peers | own).items():
        ratios = "".join(f"{ess / spent / (peer[1] / peer[0]):8.1f}" for peer in peers.values())
        print(f"{name:24}{spent:7.2f}{ess:10,.0f}{ess / spent:10,.0f}{ratios * (name in own)}")
        if np.any(np.abs(means - right) > 5 * np.hypot(errors, right_error)):
            sys.exit(f"The posterior means from {name} differ from the others'.")
