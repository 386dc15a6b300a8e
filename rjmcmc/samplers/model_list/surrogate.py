"""A cubic that stands for the log-likelihood of very many rows, so that a sweep need not pass over them.

Under the posterior each ordinary row's parameters barely move, so Taylor's series for their sum converges
fast. Rows for which it does not, such as those of a rare level, are kept as they are. The error is measured
against the exact likelihood, which is used if that error matters, and always far from the mode.
"""

import copy
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import require
from rjmcmc.jit.decorators import kernel
from rjmcmc.jit.function_pointers import address_of, call
from rjmcmc.models.density import Density
from rjmcmc.models.families.links import IDENTITY, LOG, linked
from rjmcmc.models.model_list import ModelList
from rjmcmc.numerics.linear import add_scaled, clear, dot

TOLERANCE = 0.005  # the sd of the error in the log-likelihood, which bounds any mean's shift in its own sds
REACH = 4.5  # sds beyond the typical distance from the mode, which is the root of the dimension
_SHARE_BEYOND_REACH, _FLOP = 0.002, 0.2  # of evaluations; nanoseconds

# The ints begin with these for all the rows and then for the kept ones, whose address is 0 if there are none.
_ADDRESS, _FLOATS, _INTS, _HEADER = range(4)


@dataclass(frozen=True)
class Surrogate:
    centre: FloatArray  # of link(theta), with the model's `links`
    inverse: FloatArray  # w = inverse @ (link(theta) - centre) is nearly standard normal under the posterior
    # With x = (1, w), the cubic is the sum of A[i, j, k] x[i] x[j] x[k] / 6 for a symmetric A.
    # This is its (pair, k) part with j <= i, doubled where j < i.
    cubic: FloatArray
    kept: IntArray  # the rows that it does not stand for
    error: float = math.nan  # as TOLERANCE is defined

    def state(self) -> dict[str, Any]:
        return vars(self)

    @classmethod
    def restored(cls, state: dict[str, Any], dimension: int, rows: int) -> "Surrogate":
        """Raise ValueError unless the arrays are as compiled code will assume."""
        own, size = cls(**state), dimension + 1
        require(own.centre.shape == (dimension,) and own.inverse.shape == (dimension, dimension))
        require(own.cubic.shape == (size * (size + 1) // 2, size) and 0 <= own.error <= TOLERANCE)
        require(own.kept.dtype.kind == "i" and np.all((own.kept >= 0) & (own.kept < rows)))
        return own

    def applied(self, whole: Density, kept: Density | None, links: IntArray) -> Density:
        """Return a density with the prior of `whole`. `kept` is that of the kept rows alone."""
        target = whole.target
        few = kept.target if kept else target._replace(address=0, floats=np.zeros(0), ints=target.ints[:0])
        header = [[own.address, len(own.floats), len(own.ints)] for own in (target, few)]
        floats = target.floats, few.floats, self.centre, self.inverse.ravel(), self.cubic.ravel()
        target = target._replace(
            address=address_of(_likelihood),
            floats=np.concatenate(floats),
            ints=np.concatenate([*header, links, target.ints, few.ints]).astype(np.int64),
        )
        cost = _SHARE_BEYOND_REACH * whole.traits.cost + _FLOP * self.cubic.size + 50 * whole.dimension
        traits = whole.traits._replace(
            cost=cost + (kept.traits.cost if kept else 0.0),
            scratch=2 * (whole.dimension + 1) + max(whole.traits.scratch, kept.traits.scratch if kept else 0),
        )
        return replace(whole, target=target, traits=traits)


@kernel
def _likelihood(
    theta: FloatArray, gradient: FloatArray, floats: FloatArray, ints: IntArray, scratch: FloatArray
) -> float:
    d, size, kept, links = len(theta), len(theta) + 1, ints[_HEADER:], ints[2 * _HEADER :]
    centre = ints[_FLOATS] + kept[_FLOATS]  # these three are places among the floats
    inverse, cubic = centre + d, centre + d + d * d
    x, slopes = scratch[:size], scratch[size : 2 * size]
    clear(x)
    for j in range(d):
        slopes[j] = linked(links[j], theta[j]) - floats[centre + j]
    for i in range(d):
        x[i + 1] = dot(slopes[:d], floats[inverse + i * d :])
    is_near = dot(x, x) < (math.sqrt(d) + REACH) ** 2

    rows, total = kept if is_near else ints, 0.0
    clear(gradient)
    if rows[_ADDRESS]:
        first, first_int = (ints[_FLOATS], d + ints[_INTS]) if is_near else (0, d)
        own_floats, own_ints = (
            floats[first : first + rows[_FLOATS]],
            links[first_int : first_int + rows[_INTS]],
        )
        total = call(rows[_ADDRESS], theta, gradient, own_floats, own_ints, scratch[2 * size :])
    if not is_near:
        return total

    x[0] = 1.0
    clear(slopes)
    for i in range(size):
        for j in range(i + 1):
            add_scaled(0.5 * x[i] * x[j], floats[cubic:], slopes)
            cubic += size
    for j in range(len(gradient)):
        slope = 0.0
        for i in range(d):
            slope += slopes[i + 1] * floats[inverse + i * d + j]
        if links[j] != IDENTITY:
            slope /= theta[j] if links[j] == LOG else theta[j] * (1 - theta[j])
        gradient[j] += slope
    return total + dot(x, slopes) / 3


def of_rows(space: ModelList, model: int, rows: IntArray) -> Density | None:
    """Return a model's density given only some rows, if there are any."""
    if not len(rows):
        return None
    member = copy.copy(space.members[model])
    member.row_weights = np.isin(np.arange(len(space.data)), rows)
    return Density(member.target, member.traits)
