"""Responses of every family, simulated as docs/regression.md defines them."""

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from rjmcmc.models.families import FAMILIES
from rjmcmc.models.families.links import LOG, LOGIT

TRIALS = 3


def _scale(rng: Generator, x: np.ndarray, sigma: float, extra: float, weight: float) -> np.ndarray:
    return np.where(rng.random(len(x)) < weight, sigma, np.hypot(sigma, extra))


def _contaminated_student(rng: Generator, x: np.ndarray, sigma, extra, weight, nu1, nu2) -> np.ndarray:
    scale = _scale(rng, x, sigma, extra, weight)
    return x + scale * rng.standard_t(np.where(scale == sigma, nu1, nu2))


# Each takes the linear predictor, then the family's other parameters.
_SIMULATORS = {
    "normal": lambda rng, x, sigma: rng.normal(x, sigma),
    "student": lambda rng, x, sigma, nu: x + sigma * rng.standard_t(nu, len(x)),
    "lognormal": lambda rng, x, sigma: np.exp(rng.normal(x, sigma)),
    "gamma": lambda rng, x, shape: rng.gamma(shape, np.exp(x) / shape),
    "gamma-sd": lambda rng, x, sigma: rng.gamma(np.exp(2 * x) / sigma**2, sigma**2 / np.exp(x)),
    "contaminated-normal": lambda rng, x, **rest: rng.normal(x, _scale(rng, x, **rest)),
    "contaminated-lognormal": lambda rng, x, **rest: np.exp(rng.normal(x, _scale(rng, x, **rest))),
    "contaminated-student": _contaminated_student,
    "bernoulli": lambda rng, x: rng.random(len(x)) < expit(x),
    "binomial": lambda rng, x: rng.binomial(TRIALS, expit(x)),
    "poisson": lambda rng, x: rng.poisson(np.exp(x)),
    "negative-binomial": lambda rng, x, shape: rng.poisson(np.exp(x) * rng.gamma(shape, 1 / shape, len(x))),
}


def _others(family: str) -> dict[str, tuple[str, float, float]]:
    """Give the other parameters unlike priors, so that mixing two of them up shows."""
    found = {}
    for j, (name, link, *_) in enumerate(FAMILIES[family].others):
        by_link = {LOG: ("gamma", 4 + 2 * j, 6 / (1 + j)), LOGIT: ("beta", 4, 2)}
        found[name] = by_link.get(link, ("normal", 0, 1))
    return found


def priors(family: str) -> dict[str, str]:
    return {name: f"{kind}({a}, {b})" for name, (kind, a, b) in _others(family).items()}


def draw_others(rng: Generator, family: str) -> dict[str, float]:
    return {
        name: rng.gamma(a, 1 / b) if kind == "gamma" else getattr(rng, kind)(a, b)
        for name, (kind, a, b) in _others(family).items()
    }


def response(family: str) -> str:
    return f"y | trials({TRIALS})" if "trials" in FAMILIES[family].auxiliary else "y"


def draw_response(rng: Generator, family: str, linear: np.ndarray, others: dict[str, float]) -> np.ndarray:
    if family in _SIMULATORS:
        return _SIMULATORS[family](rng, linear, **others).astype(float)
    # A new family is covered at once by its own `draw`, which shares no code with its density.
    location, *names = FAMILIES[family].links
    values = [np.full(len(linear), (others | {"trials": TRIALS})[name]) for name in names]
    link = {LOG: np.exp, LOGIT: expit}.get(FAMILIES[family].links[location], np.asarray)
    return FAMILIES[family].draw(rng, link(linear), *values)
