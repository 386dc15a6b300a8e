"""Making a prior sum to 1 again after `log_prior` has been added to it. Bayes factors depend on that."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.custom.code import Code
from rjmcmc.models.parameters import Parameters

_BLOCK = 20_000
_WANTED_ERROR = 0.002
USABLE_ERROR = 0.02


class Normaliser(NamedTuple):
    log: float
    mcse: float


def normaliser(
    code: Code,
    parameters: Parameters,
    budget: float,
    arrange: Callable[[FloatArray], FloatArray] = np.asarray,
) -> Normaliser:
    """Average exp(log_prior) over the other priors. One that is 1 within its error is taken as exactly 1."""
    rng = np.random.default_rng(0)  # part of the model, so the same for every seed
    most = budget / (50 if code.note else 1) / max(1, parameters.count)
    count, log_sums = 0, np.full(2, -np.inf)
    while True:
        logs = code.log_prior(arrange(parameters.constrained(parameters.draw(rng, _BLOCK))))
        logs = np.where(logs < np.inf, logs, -np.inf)
        log_sums = np.logaddexp(log_sums, [_log_sum(logs), _log_sum(2 * logs)])
        count += _BLOCK
        log_mean = log_sums[0] - math.log(count)
        seen = log_mean > -np.inf
        error = math.sqrt(max(math.exp(log_sums[1] - 2 * log_sums[0]) - 1 / count, 0)) if seen else math.inf
        as_written = seen and abs(log_mean) <= 4 * error + 1e-9 and error < 0.2
        if error < _WANTED_ERROR * (2 if as_written else 1) or count >= most:
            return Normaliser(0.0, 0.0) if as_written else Normaliser(log_mean if seen else 0.0, error)


def _log_sum(logs: FloatArray) -> float:
    peak = logs.max()
    return float(peak + np.log(np.exp(logs - peak).sum())) if peak > -np.inf else -math.inf
