"""Fits of logistic mixed models, whose evidence and cross-validation are known by quadrature."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from scipy import special, stats

import rjmcmc
from calibration.exact import Estimates, of_models

_TRIALS, _INTERCEPT_SD, _SD_SCALE = 6, 2.0, 3.0
_PRIORS = {"Intercept": f"normal(0, {_INTERCEPT_SD})", "sd": f"half_normal({_SD_SCALE})"}
_FORMULAS = [f"y | trials({_TRIALS}) ~ {right}" for right in ("1", "(1 | g)")]
# How many groups have 0, 1, ... successes. Those with none or all have skewed effects.
_ALIKE, _UNLIKE = (3, 5, 5, 4, 2, 1, 0), (18, 6, 4, 3, 3, 5, 11)


@cache
def _grid() -> tuple[np.ndarray, np.ndarray]:
    """Return the log prior mass of each (sd, intercept), and there the log chance of each count.

    The first sd is 0, and stands for the model with no groups.
    """
    (intercept, width), (log_sd, height), (effect, step) = (
        np.linspace(*span, retstep=True) for span in ((-5, 5, 101), (-12, 3, 151), (-7, 7, 281))
    )
    sds, counts = np.append(0, np.exp(log_sd)), np.arange(_TRIALS + 1)[:, None, None]
    of_sd = np.append(0, np.log(height * sds[1:] * stats.halfnorm.pdf(sds[1:], scale=_SD_SCALE)))
    weights, chances = step * stats.norm.pdf(effect), []
    for sd in sds:
        p = special.expit(intercept[:, None] + sd * effect)
        chances.append((special.comb(_TRIALS, counts) * p**counts * (1 - p) ** (_TRIALS - counts)) @ weights)
    of_intercept = np.log(width) + stats.norm.logpdf(intercept, 0, _INTERCEPT_SD)
    return of_sd[:, None] + of_intercept, np.log(chances)


def _log_evidence(groups: Any) -> np.ndarray:
    log_prior, log_chances = _grid()
    joint = log_prior + groups @ log_chances
    return np.array([special.logsumexp(joint[0]), special.logsumexp(joint[1:])])


def _fit(formulas: list[str], groups: tuple[int, ...], **settings: Any) -> rjmcmc.Run:
    y = np.repeat(np.arange(_TRIALS + 1), groups)
    candidates = rjmcmc.Regression(formulas, priors=_PRIORS)
    return rjmcmc.sample(candidates, {"y": y, "g": np.arange(len(y))}, **settings)


def alike_groups(**settings: Any) -> Iterator[Estimates]:
    """The sd may well be near 0, and either model may be true."""
    yield from of_models(_fit(_FORMULAS, _ALIKE, **settings), _log_evidence(_ALIKE), evidence=True)


def unlike_groups(**settings: Any) -> Iterator[Estimates]:
    """Many skewed effects, which spread the importance weights and leave plain LOO no chance."""
    exact = _log_evidence(_UNLIKE)[1]
    without_one = [_log_evidence(_UNLIKE - one)[1] for one in np.eye(len(_UNLIKE))]
    row = rjmcmc.score(_fit(_FORMULAS, _UNLIKE, **settings), jobs=1).rows[1]
    yield Estimates("log evidence", [row["log_evidence"]], [row["log_evidence_mcse"]], [exact])
    yield Estimates("elpd_loo", [row["elpd_loo"]], [row["elpd_loo_mcse"]], [(exact - without_one) @ _UNLIKE])
