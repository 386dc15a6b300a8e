"""A normal hierarchy with known standard errors, whose cross-validation is known by quadrature."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import special, stats

import rjmcmc
from rjmcmc.priors import Exponential, Normal

Studies = dict[str, Any]  # the columns y, se and study
PRIORS = {"Intercept": "normal(0, 1)", "sd(study)": "exponential(2)"}
_RATE = 2.0
_SD, _STEP = np.linspace(0, 8, 2001, retstep=True)


def simulated(studies: int, rows_each: int = 1, seed: int = 0) -> Studies:
    """Return studies that differ by more than their errors, so that each row all but fixes its effect."""
    rng, study = np.random.default_rng(seed), np.tile(np.arange(studies), rows_each)
    se = rng.uniform(0.05, 0.3, len(study))
    return {"y": rng.normal(0, 0.4, studies)[study] + rng.normal(0, se), "se": se, "study": study}


def _effects(theta, study, se):
    return theta[2:][study], se


def own_model(data: Studies) -> rjmcmc.Model:
    effects = Normal("mean", "sd", size=int(data["study"].max()) + 1)
    priors = {"mean": Normal(0, 1), "sd": Exponential(_RATE), "effect": effects}
    return rjmcmc.Model("own", response="y", family="normal", predictor=_effects, priors=priors)


def log_evidence(data: Studies, rows: np.ndarray) -> float:
    """Given the effects' sd, y is normal. That sd is integrated on a grid."""
    y, se, study = (data[name][rows] for name in ("y", "se", "study"))
    covariance = 1 + np.diag(se**2) + _SD[:, None, None] ** 2 * (study == study[:, None])
    squares = np.linalg.solve(covariance, y[:, None])[..., 0] @ y
    given_sd = -(np.linalg.slogdet(2 * np.pi * covariance)[1] + squares) / 2
    trapezoid = np.where(_SD > 0, _STEP, _STEP / 2)
    return special.logsumexp(given_sd + stats.expon.logpdf(_SD, scale=1 / _RATE), b=trapezoid)


def exact_elpd(data: Studies, folds: Iterable[Any] | None = None) -> np.ndarray:
    """Return each row's log density given the rows outside its fold; by default, given all the others."""
    rows, elpd = np.arange(len(data["y"])), np.zeros(len(data["y"]))
    for fold in rows[:, None] if folds is None else folds:
        rest = np.setdiff1d(rows, fold)
        elpd[fold] = np.array([log_evidence(data, np.append(rest, row)) for row in fold])
        elpd[fold] -= log_evidence(data, rest)
    return elpd
