"""The normalising constant of a prior with a `log_prior` term, by Monte Carlo. Bayes factors need it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from rjmcmc.models.custom.compile import CompiledModel
from rjmcmc.models.parameters import Parameters

_FIRST_BLOCK, _LARGEST_BLOCK = 1000, 32_000
_WANTED_ERROR = 0.002
_CHECKING_ERROR = 0.02  # enough to confirm that a term is normalised already
USABLE_ERROR = 0.01
_FEWEST_DRAWS = 8 * _FIRST_BLOCK
_BUDGET = 4e7  # numbers drawn
_PYTHON_SLOWDOWN = 50
# An average counts as 1 if it is within this many errors, or rounding, of it and the error is informative.
_ERRORS_FROM_ONE, _ROUNDING, _INFORMATIVE_ERROR = 4, 1e-9, 0.2


class Normaliser(NamedTuple):
    log: float
    mcse: float


def normaliser(
    code: CompiledModel, parameters: Parameters, budget: float = _BUDGET, counts: Sequence[int] = ()
) -> Normaliser:
    """Average exp(log_prior) over the other priors. Any `counts` are what the code takes after theta.

    Draws stop at the error wanted, or when `budget` numbers have been drawn.
    """
    rng = np.random.default_rng(0)  # part of the model, so the same for every seed
    most = budget / (_PYTHON_SLOWDOWN if code.note else 1) / max(1, parameters.count)
    log_sums, count = np.full(2, -np.inf), 0
    while True:
        block = int(np.clip(count, _FIRST_BLOCK, _LARGEST_BLOCK))
        theta, count = parameters.constrained(parameters.draw(rng, block)), count + block
        logs = code.log_prior(np.hstack([theta, np.tile(counts, (block, 1))]))
        logs = np.where(logs < np.inf, logs, -np.inf)
        log_sums = np.logaddexp(log_sums, logsumexp([logs, 2 * logs], axis=1))
        log, mcse = _estimate(log_sums[0], log_sums[1], count)
        # A term that cuts off a small region looks like 0 until a draw lands there.
        if count >= most or (count >= _FEWEST_DRAWS and mcse <= (_WANTED_ERROR if log else _CHECKING_ERROR)):
            return Normaliser(0.0, 0.0) if not log and mcse <= _CHECKING_ERROR else Normaliser(log, mcse)


def _estimate(log_sum: float, log_sum_of_squares: float, count: int) -> Normaliser:
    """An average that is 1 within its error is taken as exactly 1: the user has normalised the term."""
    if log_sum == -math.inf:
        return Normaliser(-math.log(count), math.inf)
    log_mean = float(log_sum) - math.log(count)
    error = math.sqrt(max(math.exp(log_sum_of_squares - 2 * log_sum) - 1 / count, 0))
    is_one = abs(log_mean) <= _ERRORS_FROM_ONE * error + _ROUNDING and error < _INFORMATIVE_ERROR
    return Normaliser(0.0 if is_one else log_mean, error)
