"""The evidence by bridge sampling (Meng and Wong 1996), between a posterior and its reference."""

import math

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.numerics.convergence import mcse_mean
from rjmcmc.samplers.automatic.tuned import Tuned

_BLOCK = 2000


def bridge(rng: Generator, tuned: Tuned, log_weights: FloatArray) -> tuple[float, float]:
    """Return the log evidence and its Monte Carlo error (Frühwirth-Schnatter 2004).

    `log_weights` is log(posterior / reference), unnormalised, at (chain, draw) posterior draws. The
    reference was fixed before they were made, so none need be set aside.
    """
    error = float(mcse_mean(log_weights))
    effective = min(log_weights.var() / error**2, log_weights.size) if error > 0 else log_weights.size
    count = int(np.clip(max(effective, log_weights.size / 4), 500, None))
    blocks = (tuned.reference.draw(rng, min(_BLOCK, count - done)) for done in range(0, count, _BLOCK))
    proposed = np.concatenate([tuned.density.at(z) - tuned.reference.log_density(z) for z in blocks])
    log_evidence, log_odds = float(np.median(log_weights)), math.log(effective / count)
    for _ in range(200):
        # Each draw's log chance of having come from the other distribution, given the evidence so far.
        from_posterior = -np.logaddexp(0, log_evidence - proposed - log_odds)
        from_reference = -np.logaddexp(0, log_weights - log_evidence + log_odds)
        if from_posterior.max() == -np.inf:
            return log_evidence, math.inf
        change = _log_mean(from_posterior) - _log_mean(from_reference) - log_odds
        log_evidence += change
        if abs(change) < 1e-6:
            break
    ours, theirs = (np.exp(logs - _log_mean(logs)) for logs in (from_posterior, from_reference))
    return log_evidence, math.hypot(ours.std() / math.sqrt(count), mcse_mean(theirs))


def _log_mean(logs: FloatArray) -> float:
    return float(logs.max() + np.log(np.mean(np.exp(logs - logs.max()))))
