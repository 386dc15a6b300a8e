"""A family with another link than its usual one."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import InputError
from rjmcmc.jit.decorators import inline_kernel
from rjmcmc.models.families.family import Auxiliary, Family, Row, Wrapper, bound_row
from rjmcmc.models.families.links import (
    CLOGLOG,
    IDENTITY,
    LINK_NAMES,
    LOG,
    LOGIT,
    PROBIT,
    from_link,
    inverse_slope,
    to_link,
)
from rjmcmc.numerics.special import log_difference
from rjmcmc.numerics.tails import extreme_value_tails, normal_tails
from rjmcmc.numerics.tuples import Floats, replaced
from rjmcmc.numerics.vector import exp, log, log1p
from rjmcmc.records import Dataset

_EDGE = 1e-15  # how near to a limit of its range a predicted location is put, if it lies past it
_RANGES = {IDENTITY: (-math.inf, math.inf), LOG: (_EDGE**2, math.inf), LOGIT: (_EDGE**2, 1 - _EDGE)}


# Each of these takes a linear predictor to the usual link's scale, and gives the derivative.
@inline_kernel
def _probit_to_logit(x: float) -> tuple[float, float]:
    log_p, log_q, by_p, by_q = normal_tails(x)
    return log_p - log_q, by_p + by_q


@inline_kernel
def _cloglog_to_logit(x: float) -> tuple[float, float]:
    log_p, log_q, by_p, by_q = extreme_value_tails(x)
    return log_p - log_q, by_p + by_q


@inline_kernel
def _log_to_logit(x: float) -> tuple[float, float]:
    log_q, inverse_q, _ = log_difference(0.0, x)
    return x - log_q, inverse_q


@inline_kernel
def _identity_to_logit(x: float) -> tuple[float, float]:
    return log(x) - log1p(-x), 1 / (x * (1 - x))


@inline_kernel
def _identity_to_log(x: float) -> tuple[float, float]:
    return log(x), 1 / x


@inline_kernel
def _log_to_identity(x: float) -> tuple[float, float]:
    return exp(x), exp(x)


_CONVERSIONS = {
    (PROBIT, LOGIT): _probit_to_logit,
    (CLOGLOG, LOGIT): _cloglog_to_logit,
    (LOG, LOGIT): _log_to_logit,
    (IDENTITY, LOGIT): _identity_to_logit,
    (IDENTITY, LOG): _identity_to_log,
    (LOG, IDENTITY): _log_to_identity,
}
_base: Any = None
_to_usual: Any = None


def _relinked(y: float, values: Floats, *side: bool) -> Row:
    """A location outside its range, such as a negative mean count, makes the data impossible."""
    location, stretch = _to_usual(values[0])
    value, slopes = _base(y, replaced(values, 0, location), *side)
    return value if abs(location) < math.inf else -math.inf, replaced(slopes, 0, stretch * slopes[0])


class Linked(Wrapper):
    def __init__(self, base: Family, link: int) -> None:
        super().__init__(base)
        self.name = f"{base.name}({LINK_NAMES[link]})"
        self.parameters = (base.location._replace(link=link), *base.others)

    @property
    def label(self) -> str:
        return self.name

    @property
    def row(self) -> Any:
        return bound_row(_relinked, self.label, _base=self.base.row, _to_usual=self._conversion)

    @property
    def tail(self) -> Any:
        tail = self.base.tail
        return tail and bound_row(_relinked, f"tail_{self.label}", _base=tail, _to_usual=self._conversion)

    @property
    def _conversion(self) -> Any:
        return _CONVERSIONS[self.link, self.base.link]

    def check(self, data: Dataset, response: str) -> None:
        super().check(data, response)
        if self.base.link == IDENTITY and not self.prepare(data.columns[response])[0].mean() > 0:
            raise InputError(
                f"Under the log link the mean is above 0, but that of {response!r} is not. Drop the link."
            )

    def natural(self, linked: Sequence[FloatArray]) -> list[FloatArray]:
        location, *others = Family.natural(self, linked)
        return [np.clip(location, *_RANGES[self.base.link]), *others]

    def working_response(self, y: FloatArray, auxiliary: Auxiliary) -> tuple[FloatArray, FloatArray]:
        usual, weights = self.base.working_response(y, auxiliary)
        if self.base.link == IDENTITY:  # some may have no log, so the link is made straight at their mean
            return math.log(usual.mean()) + usual / usual.mean() - 1, weights
        working, unit = converted(self, usual)
        return working, weights / unit**2 if self.discrete else weights


def converted(family: Family, usual: Any) -> tuple[Any, Any]:
    """Take values from the usual link's scale to the family's own, and give the derivative of that."""
    link, usual_link = family.location.link, family.with_usual_link.location.link
    if link == usual_link:
        return usual, 1.0
    own = to_link(link, from_link(usual_link, usual))
    return own, inverse_slope(usual_link, usual) / inverse_slope(link, own)
