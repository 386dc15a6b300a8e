"""Links: the scales on which a formula gives a family's parameters."""

from typing import Any

import numpy as np
import scipy

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inline_kernel
from rjmcmc.numerics.vector import log

IDENTITY, LOG, LOGIT, PROBIT, CLOGLOG = range(5)
LINK_NAMES = ("identity", "log", "logit", "probit", "cloglog")
OF_PROBABILITIES = LOGIT, PROBIT, CLOGLOG, LOG, IDENTITY


def _logistic(x: Any) -> Any:
    """Work in one array, since fresh ones cost more than the arithmetic."""
    found = np.negative(x, out=np.empty_like(x, dtype=float))
    np.exp(found, out=found)
    found += 1
    return np.reciprocal(found, out=found)[()]


_FORWARD: dict[int, Any] = {
    IDENTITY: lambda x: x,
    LOG: np.log,
    LOGIT: lambda p: np.log(p / (1 - p)),
    PROBIT: lambda p: scipy.special.ndtri(p),  # looked up late: its import is a tenth of a small fit
    CLOGLOG: lambda p: np.log(-np.log1p(-p)),
}
_INVERSE: dict[int, Any] = {
    IDENTITY: lambda x: x,
    LOG: np.exp,
    LOGIT: _logistic,
    PROBIT: lambda x: scipy.special.ndtr(x),
    CLOGLOG: lambda x: -np.expm1(-np.exp(x)),
}
_INVERSE_SLOPE: dict[int, Any] = {
    IDENTITY: np.ones_like,
    LOG: np.exp,
    LOGIT: lambda x: scipy.special.expit(x) * scipy.special.expit(-x),
    PROBIT: lambda x: np.exp(-0.5 * x**2) / np.sqrt(2 * np.pi),
    CLOGLOG: lambda x: np.exp(x - np.exp(x)),
}


@np.errstate(over="ignore")
def from_link(link: int, values: FloatArray) -> FloatArray:
    return _INVERSE[link](values)


@np.errstate(divide="ignore")
def to_link(link: int, values: FloatArray) -> FloatArray:
    return _FORWARD[link](values)


def inverse_slope(link: int, values: FloatArray) -> FloatArray:
    """Return the derivative of `from_link`."""
    return _INVERSE_SLOPE[link](values)


@inline_kernel
def linked(link: int, value: float) -> float:
    """Do as `to_link` in compiled code, for the first three links."""
    if link == IDENTITY:
        return float(value)
    return log(float(value) if link == LOG else value / (1.0 - value))
