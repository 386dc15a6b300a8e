"""Criteria of the maximised likelihood. Each takes numbers or arrays."""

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
    from scipy.special import chdtrc

    if df < 1:
        raise InputError(f"The alternative must have more parameters than the null, but df is {df}.")
    statistic = np.maximum(2 * (np.asarray(alternative, dtype=float) - np.asarray(null, dtype=float)), 0.0)
    return LikelihoodRatio(statistic, df, chdtrc(df, statistic))
