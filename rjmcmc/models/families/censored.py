"""A family for a response that in some rows is known only to lie in an interval."""

import math
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import InputError, ModelError
from rjmcmc.models.families.family import OTHER_END, Family, Observations, Row, Wrapper, bound_row
from rjmcmc.models.response import other_ends_of
from rjmcmc.numerics.special import log_difference
from rjmcmc.numerics.tuples import Floats, added, scaled
from rjmcmc.records import Dataset

_density: Any = None
_tail: Any = None


def _censored(y: float, values: Floats) -> Row:
    """The response lies between y and the last value: y itself if it is exact, infinite if it is open."""
    own, other_end = values[:-1], values[-1]
    if other_end == y:
        return _density(y, own)
    is_open = abs(other_end) == math.inf
    near, by_near = _tail(y if is_open else min(y, other_end), own, other_end > -math.inf)
    if is_open or near == -math.inf:
        return near, by_near
    far, by_far = _tail(max(y, other_end), own, True)
    value, of_near, of_far = log_difference(near, min(far, near))
    return value, added(scaled(by_near, of_near), scaled(by_far, of_far))


class Censored(Wrapper):
    """Only the likelihood changes. Predictions are of the response itself, as if it were never censored."""

    censored = True

    def __init__(self, base: Family, increasing: bool = True) -> None:
        """`increasing` says whether the prepared response rises with the recorded one."""
        if base.tail is None:
            raise ModelError(
                f"Only a continuous response can be censored, and the {base.name} family's is not. Use a "
                "family such as weibull, lognormal or normal."
            )
        super().__init__(base)
        self.increasing = increasing

    @property
    def label(self) -> str:
        return f"censored_{self.base.label}"

    @property
    def row(self) -> Any:
        return bound_row(_censored, self.label, _density=self.base.row, _tail=self.base.tail)

    def observations(self, y: FloatArray, other_ends: FloatArray | None = None) -> Observations:
        assert other_ends is not None, "a censored response has no likelihood without its intervals"
        prepared, constant = self.prepare(y)
        is_open = np.isinf(other_ends)
        closed = self.prepare(np.where(is_open, y, other_ends))[0]
        ends = np.where(is_open, other_ends if self.increasing else -other_ends, closed)
        # A probability, unlike a density, needs no Jacobian.
        is_exact = other_ends == y
        return Observations(
            prepared, np.where(is_exact, constant, 0.0), {OTHER_END: np.where(is_exact, prepared, ends)}
        )

    def check(self, data: Dataset, response: str) -> None:
        y, ends = data.columns[response], other_ends_of(data, response)
        assert ends is not None
        is_interval = np.isfinite(ends) & (ends != y)
        for values, side in ((y, "left"), (ends, "right")):
            if (is_outside := is_interval & ~self.supports(np.where(is_interval, values, y))).any():
                i = is_outside.argmax()
                raise InputError(
                    f"The {self.name} family needs a response that is {self.support}, but the interval in "
                    f"row {data.rows[i]} runs from {y[i]:g} to {ends[i]:g}. Mark that row as censored on the "
                    f"{side}; under type='interval2', leave that end empty."
                )
        self.base.check(data, response)
