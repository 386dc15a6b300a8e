"""Criteria of the maximised likelihood. Each takes numbers or arrays."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rjmcmc.errors import InputError


def aic(max_log_likelihood: ArrayLike, parameters: ArrayLike) -> Any:
    """Return Akaike's (1974) criterion; lower is better. A fitted noise scale counts as a parameter."""
    return -2 * np.asarray(max_log_likelihood, dtype=float) + 2 * np.asarray(parameters)


def bic(max_log_likelihood: ArrayLike, parameters: ArrayLike, observations: int) -> Any:
    """Return Schwarz's (1978) criterion; lower is better."""
    return -2 * np.asarray(max_log_likelihood, dtype=float) + np.log(observations) * np.asarray(parameters)


def evidence_against(difference: float, criterion: str = "aic") -> str:
    """Put a model's excess over the lowest AIC or BIC into words.

    The steps are 2 and 5 for AIC, and for BIC 2, 6 and 10 (Kass and Raftery 1995).
    """
    steps = {"aic": {2: "similar", 5: "weak"}, "bic": {2: "similar", 6: "positive", 10: "strong"}}[criterion]
    beyond = "strong" if criterion == "aic" else "very strong"
    return next((words for limit, words in steps.items() if difference <= limit), beyond)


@dataclass(frozen=True)
class LikelihoodRatio:
    statistic: Any
    df: int
    p: Any


def likelihood_ratio_test(null: ArrayLike, alternative: ArrayLike, df: int) -> LikelihoodRatio:
    """Test a model against a larger one, from their maximised log-likelihoods (Wilks 1938).

    The null must be nested in the alternative, with `df` fewer parameters, and off its boundary.
    """
    if df < 1:
        raise InputError(f"The alternative must have more parameters than the null, but df is {df}.")
    statistic = np.maximum(2 * (np.asarray(alternative, dtype=float) - np.asarray(null, dtype=float)), 0.0)
    return LikelihoodRatio(statistic, df, _chi_squared_tail(statistic, df))


@np.errstate(divide="ignore", invalid="ignore")
def _chi_squared_tail(x: Any, df: int) -> Any:
    """Sum the finite series for a whole df, since importing SciPy's would take a sixth of a small fit."""
    tail = np.vectorize(math.erfc, otypes=[float])(np.sqrt(x / 2)) * (df % 2)
    for power in np.arange(df / 2 - 1, -0.5, -1):
        tail = tail + np.exp((power * np.log(x / 2) if power else 0.0) - x / 2 - math.lgamma(power + 1))
    return np.where(x == np.inf, 0.0, np.minimum(tail, 1.0))[()]
