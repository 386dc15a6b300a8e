"""One small fit of every kind, on simulated data."""

import zlib

import numpy as np

import rjmcmc
from rjmcmc.priors import HalfNormal, Normal, Uniform

_RNG = np.random.default_rng(0)
_X, _Z = np.linspace(0, 1, 24), _RNG.normal(size=24)
DATA = {"x": _X, "z": _Z, "y": 1 + 0.8 * _X + 0.3 * _RNG.normal(size=24)}


def line(theta, x):
    return theta[0] + theta[1] * x, theta[2]


def steps(theta, components, x):
    level = np.full(len(x), theta[0])
    for place, rise in components:
        level += rise * (x > place)
    return level, theta[1]


def _line(name, slope):
    priors = {"level": Normal(0, 2), "slope": slope, "noise": HalfNormal(1)}
    return rjmcmc.Model(name, response="y", family="normal", predictor=line, priors=priors)


KINDS = {
    "polynomial": rjmcmc.Polynomial("x", "y", max_degree=2),
    "mixture": rjmcmc.Mixture("y", max_components=3),
    "changepoints": rjmcmc.ChangePoints("y", "x", max_changes=2),
    "spline": rjmcmc.Spline("x", "y", max_knots=2),
    "regression": rjmcmc.Regression("y ~ x", "y ~ x + z"),
    "degrees": rjmcmc.Polynomial("x", "y", max_degree=1, family="student"),
    "subsets": rjmcmc.Subsets("y ~ x + z"),
    "models": [_line("gentle", Normal(0, 0.3)), _line("steep", Normal(0, 3))],
    "components": rjmcmc.Components(
        "steps",
        response="y",
        family="normal",
        predictor=steps,
        counts=range(3),
        priors={"level": Normal(0, 2), "noise": HalfNormal(1)},
        component_priors={"place": Uniform(0, 1), "rise": Normal(0, 1)},
    ),
}


def contents(value):
    """Flatten a run into what must match to the last bit: all that an archive holds of the sampling."""
    if isinstance(value, np.ndarray):
        return value.shape, zlib.crc32(np.ascontiguousarray(value, dtype=float).tobytes())
    if hasattr(value, "__dataclass_fields__"):
        value = {key: item for key, item in vars(value).items() if key not in ("space", "criteria")}
    if isinstance(value, dict):
        return {str(key): contents(item) for key, item in value.items()}
    return [contents(item) for item in value] if isinstance(value, list | tuple) else value
