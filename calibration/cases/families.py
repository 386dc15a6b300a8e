"""Responses of every family, simulated as docs/families.md defines them.

A case names its family as a user would, with "censored " before it if the response is to be.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtr

from rjmcmc.models.families import family_named
from rjmcmc.models.families.family import Family
from rjmcmc.models.families.links import LOG, LOGIT, from_link
from rjmcmc.models.families.ordinal import Ordinal

TRIALS = 3
_LIMITS = (
    0.35,
    0.5,
    0.7,
    0.9,
)  # censored on the left below the first, between the middle two, and past the last
# Other links, and censoring.
FORMS = (
    "bernoulli(probit)",
    "binomial(cloglog)",
    "ordinal(probit)",
    "poisson(identity)",
    "normal(log)",
    *(f"censored {name}" for name in ("normal", "student", "lognormal", "gamma", "weibull", "beta")),
)


def plain(family: str) -> str:
    return family.removeprefix("censored ")


def _family(family: str) -> Family:
    return family_named(plain(family))


def _shares(rng: Generator, x: np.ndarray, phi: float) -> np.ndarray:
    return rng.beta(phi * expit(x), phi * expit(-x))


def _counts(rng: Generator, x: np.ndarray, shape: float | None = None) -> np.ndarray:
    return rng.poisson(np.exp(x) * (rng.gamma(shape, 1 / shape, len(x)) if shape else 1))


def _inflated(rng: Generator, x: np.ndarray, zi: float, shape: float | None = None) -> np.ndarray:
    return np.where(rng.random(len(x)) < zi, 0, _counts(rng, x, shape))


def _hurdle(rng: Generator, x: np.ndarray, zi: float, shape: float | None = None) -> np.ndarray:
    counts = _counts(rng, x, shape)
    while not counts.all():
        counts = np.where(counts > 0, counts, _counts(rng, x, shape))
    return np.where(rng.random(len(x)) < zi, 0, counts)


def _levels(latent: np.ndarray, gaps: dict[str, float]) -> np.ndarray:
    return 1 + np.searchsorted(np.cumsum([0, *gaps.values()]), latent)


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
    "weibull": lambda rng, x, shape: np.exp(x) * rng.exponential(size=len(x)) ** (1 / shape),
    "beta": _shares,
    "beta-binomial": lambda rng, x, phi: rng.binomial(TRIALS, _shares(rng, x, phi)),
    "zero-inflated-poisson": _inflated,
    "zero-inflated-negative-binomial": _inflated,
    "hurdle-poisson": _hurdle,
    "hurdle-negative-binomial": _hurdle,
    "ordinal": lambda rng, x, **gaps: _levels(rng.logistic(x), gaps),
    "ordinal(probit)": lambda rng, x, **gaps: _levels(rng.normal(x), gaps),
    "bernoulli(probit)": lambda rng, x: rng.random(len(x)) < ndtr(x),
    "binomial(cloglog)": lambda rng, x: rng.binomial(TRIALS, -np.expm1(-np.exp(x))),
    "poisson(identity)": lambda rng, x: rng.poisson(x) if x.min() > 0 else x * np.nan,
    "normal(log)": lambda rng, x, sigma: rng.normal(np.exp(x), sigma),
}


def _others(family: str) -> dict[str, tuple[str, float, float]]:
    """Give the other parameters unlike priors, so that mixing two of them up shows."""
    found = {}
    for j, (name, link, *_) in enumerate(_family(family).others):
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
    if family != plain(family):
        return "y | cens(side, upper)"
    return f"y | trials({TRIALS})" if "trials" in _family(family).auxiliary else "y"


def draw_response(
    rng: Generator, family: str, linear: np.ndarray, others: dict[str, float]
) -> dict[str, np.ndarray]:
    """Return the columns that `response` names."""
    y = _draw(rng, plain(family), linear, others)
    if family == plain(family):
        return {"y": y}
    low, start, stop, high = np.multiply(_LIMITS, 1 if plain(family) == "beta" else 2)
    sides = [y < low, (start < y) & (y < stop), y > high]
    return {
        "y": np.select(sides, [low, start, high], y),
        "side": np.select(sides, [-1, 2, 1]),
        "upper": np.full(len(y), stop),
    }


def _draw(rng: Generator, family: str, linear: np.ndarray, others: dict[str, float]) -> np.ndarray:
    if family in _SIMULATORS:
        return _SIMULATORS[family](rng, linear, **others).astype(float)
    # A new family is covered at once by its own `draw`, which shares no code with its density.
    own = _family(family)
    values = [np.full(len(linear), (others | {"trials": TRIALS})[name]) for name in list(own.links)[1:]]
    return own.draw(rng, from_link(own.location.link, linear), *values)


def is_fitted(family: str, y: np.ndarray) -> bool:
    """Say whether a response is taken, as the same model that gave it. NaN marks an impossible truth."""
    own = _family(family)
    if not own.supports(y).all() or (family == "normal(log)" and y.mean() <= 0):
        return False
    if isinstance(own, Ordinal):
        return len(set(y)) == len(own.levels)
    return family == plain(family) or len(set(y)) > 2
