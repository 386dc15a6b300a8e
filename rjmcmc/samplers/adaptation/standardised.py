"""A change of variables that makes scaled effects nearly standard normal, whatever their scales.

With S the diagonal of their scales, and -v'Hv / 2 + v'(b + C x) a quadratic approximation to the
log-likelihood of v = S z and the other parameters x, the effects z have the precision P = I + S H S = L L'.
They are sampled as w = L'z - inverse(L) S (b + C x). A poor approximation costs speed, never accuracy.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.errors import require
from rjmcmc.jit.decorators import inner_kernel, kernel
from rjmcmc.jit.function_pointers import address_of, call
from rjmcmc.models.density import Density
from rjmcmc.models.priors import transforms
from rjmcmc.numerics.linear import add_scaled, copy, dot
from rjmcmc.samplers.adaptation.scales import KNOTS

# The ints begin with the model's own address, the lengths of its data, and the counts of effects, of scales
# and of their pairs.
_ADDRESS, _FLOATS, _INTS, _EFFECTS, _SCALES, _PAIRS, _HEADER = range(7)
_LARGEST_LOG_SCALE = 12.0  # past which rounding could leave P without a factor
_FLOP = 0.25  # nanoseconds


@dataclass(frozen=True)
class Standardisation:
    effects: IntArray  # as in Scales
    places: IntArray
    pairs: IntArray
    logs: FloatArray
    knots: FloatArray  # values of x
    in_logs: BoolArray  # whether each parameter's x is its log, and not itself
    log_scales: FloatArray  # the constant term of each effect's
    curvature: FloatArray  # H
    slopes: FloatArray  # (effect, parameter + 1): C, then b

    def state(self) -> dict[str, Any]:
        return vars(self) | {"in_logs": self.in_logs.astype(np.int64)}

    @classmethod
    def restored(cls, state: dict[str, Any], dimension: int) -> "Standardisation":
        """Raise ValueError unless the arrays are as compiled code will assume."""
        own = cls(**state)
        (effects,), (scales,), pairs = own.effects.shape, own.places.shape, len(own.pairs)
        require(own.pairs.shape == (pairs, 2) and own.logs.shape == (pairs, KNOTS))
        require(own.knots.shape == (scales, KNOTS) and own.in_logs.shape == (dimension,))
        require(own.log_scales.shape == (effects,) and own.curvature.shape == (effects, effects))
        require(own.slopes.shape == (effects, dimension + 1))
        for indices, limit in (
            (own.effects, dimension),
            (own.places, dimension),
            (own.pairs, (effects, scales)),
        ):
            require(indices.dtype.kind == "i" and np.all((indices >= 0) & (indices < limit)))
        return own

    def applied(self, density: Density) -> Density:
        """Return the density of w. Its effects have standard normal priors; its likelihood holds the rest."""
        target, d, count = density.target, density.dimension, len(self.effects)
        elements = target.elements.copy()
        own = np.argsort(elements["index"])[self.effects]
        arguments, parents = elements["arguments"][own, :2], elements["parents"][own, :2]
        elements["arguments"][own], elements["parents"][own] = (0, 1, 0), -1
        header = [
            target.address,
            len(target.floats),
            len(target.ints),
            count,
            len(self.places),
            len(self.pairs),
        ]
        ints: list[Any] = [header, target.ints, self.effects, self.places, self.pairs, self.in_logs, parents]
        # The first number tells this model's factor from another's, in a scratch that they share.
        mark = 1 + np.abs(self.curvature).sum() + np.abs(self.log_scales).sum()
        floats: list[Any] = [
            mark,
            target.floats,
            self.knots,
            self.logs,
            self.log_scales,
            self.curvature,
            self.slopes,
            arguments,
        ]
        target = target._replace(
            elements=elements,
            address=address_of(_likelihood),
            floats=np.concatenate([np.ravel(part) for part in floats]),
            ints=np.concatenate([np.ravel(part) for part in ints]).astype(np.int64),
        )
        traits = density.traits._replace(
            cost=density.traits.cost + _FLOP * count**2 * (count / 3 + 4),
            scratch=count + 2 * d + 3 + len(self.places) + count * (count + 1),
            guesses=self._without_effects(density.traits.guesses),
        )
        return replace(density, target=target, traits=traits)

    def _without_effects(self, guesses: FloatArray | None) -> FloatArray | None:
        """Whatever the other parameters, w is best guessed as 0."""
        if guesses is not None:
            guesses = guesses.copy()
            guesses[:, self.effects] = 0.0
        return guesses

    def undone(self, standardised: Density, w: FloatArray) -> FloatArray:
        """Return rows of the standardised density's z as the model's own."""
        target, z, theta = standardised.target, np.array(w, order="C"), np.zeros(w.shape)
        transforms.constrain_each(target.elements, z, theta)
        effects = np.zeros((len(z), len(self.effects)))
        _effects_of_each(theta, target.floats, target.ints, standardised.work().scratch, effects)
        z[:, self.effects] = effects
        return z


@inner_kernel
def _log_scales(
    x: FloatArray, places: IntArray, pairs: IntArray, knots: FloatArray, logs: FloatArray, out: FloatArray
) -> None:
    """Add each pair's term to `out`: a cubic between the knots, and a straight line beyond them."""
    k, share, own = 0, 0.0, knots[:KNOTS]
    for p in range(len(pairs) // 2):
        effect, scale = pairs[2 * p], pairs[2 * p + 1]
        if p == 0 or scale != pairs[2 * p - 1]:
            own, k = knots[scale * KNOTS : (scale + 1) * KNOTS], 0
            while k < KNOTS - 2 and own[k + 1] < x[places[scale]]:
                k += 1
            share = (x[places[scale]] - own[k]) / (own[k + 1] - own[k])
        values, width = logs[p * KNOTS : (p + 1) * KNOTS], own[k + 1] - own[k]
        rise = values[k + 1] - values[k]
        out[effect] += values[k] + share * rise
        if 0 < k < KNOTS - 2:  # Hermite's, with slopes from the knots on either side
            first = width * (values[k + 1] - values[k - 1]) / (own[k + 1] - own[k - 1]) - rise
            last = width * (values[k + 2] - values[k]) / (own[k + 2] - own[k]) - rise
            out[effect] += share * (1 - share) * ((1 - share) * first - share * last)


@inner_kernel
def _factorise(scales: FloatArray, curvature: FloatArray, lower: FloatArray) -> float:
    """Overwrite `lower` with L, row after row, and return its log determinant."""
    count, total = len(scales), 0.0
    for i in range(count):
        row = lower[i * count : (i + 1) * count]
        for j in range(i):
            entry = scales[i] * curvature[i * count + j] * scales[j]
            row[j] = (entry - dot(row[:j], lower[j * count :])) / lower[j * count + j]
        row[i] = math.sqrt(1 + scales[i] ** 2 * curvature[i * count + i] - dot(row[:i], row))
        total += math.log(row[i])
    return total


@kernel
def _effects(theta: FloatArray, floats: FloatArray, ints: IntArray, scratch: FloatArray) -> float:
    """Begin the scratch with z, then the model's own theta. Return the log of p(z) |dz/dw| / p(w).

    The factor stays in the scratch, since most calls of a gradient by differences change no scale.
    """
    d, count, scale_count, pair_count = len(theta), ints[_EFFECTS], ints[_SCALES], ints[_PAIRS]
    mark, floats, ints = floats[0], floats[1 + ints[_FLOATS] :], ints[_HEADER + ints[_INTS] :]
    effects, ints = ints[:count], ints[count:]
    places, ints = ints[:scale_count], ints[scale_count:]
    pairs, ints = ints[: 2 * pair_count], ints[2 * pair_count :]
    in_logs, parents = ints[:d], ints[d:]
    knots, floats = floats[: scale_count * KNOTS], floats[scale_count * KNOTS :]
    logs, floats = floats[: pair_count * KNOTS], floats[pair_count * KNOTS :]
    log_scales, floats = floats[:count], floats[count:]
    curvature, floats = floats[: count * count], floats[count * count :]
    slopes, arguments = floats[: count * (d + 1)], floats[count * (d + 1) :]
    z, own, scratch = scratch[:count], scratch[count : count + d], scratch[count + d :]
    x, kept, scratch = scratch[: d + 1], scratch[d + 1 : d + 3], scratch[d + 3 :]
    factorised_at, scratch = scratch[:scale_count], scratch[scale_count:]
    scales, lower = scratch[:count], scratch[count:]

    x[d] = 1.0
    for j in range(d):
        x[j] = math.log(theta[j]) if in_logs[j] else theta[j]
    is_current = kept[0] == mark
    for k in range(scale_count):
        is_current &= factorised_at[k] == x[places[k]]
        factorised_at[k] = x[places[k]]
    if not is_current:
        copy(log_scales, scales)
        _log_scales(x, places, pairs, knots, logs, scales)
        for i in range(count):
            scales[i] = math.exp(min(scales[i], _LARGEST_LOG_SCALE))
        kept[0], kept[1] = mark, _factorise(scales, curvature, lower)

    for i in range(count):
        row = lower[i * count :]
        z[i] = (scales[i] * dot(x, slopes[i * (d + 1) :]) - dot(z[:i], row)) / row[i]
    squares = 0.0
    for i in range(count):
        z[i] += theta[effects[i]]
        squares += theta[effects[i]] ** 2
    copy(theta, own)
    for i in range(count - 1, -1, -1):
        z[i] /= lower[i * count + i]
        add_scaled(-z[i], lower[i * count :], z[:i])
        mean = arguments[2 * i] if parents[2 * i] < 0 else theta[parents[2 * i]]
        sd = arguments[2 * i + 1] if parents[2 * i + 1] < 0 else theta[parents[2 * i + 1]]
        own[effects[i]] = mean + sd * z[i]
    log_prior_ratio, log_jacobian = 0.5 * (squares - dot(z, z)), -kept[1]
    return log_prior_ratio + log_jacobian


@kernel
def _likelihood(
    theta: FloatArray, gradient: FloatArray, floats: FloatArray, ints: IntArray, scratch: FloatArray
) -> float:
    change = _effects(theta, floats, ints, scratch)
    if not abs(change) < math.inf:
        return -math.inf
    own = scratch[ints[_EFFECTS] : ints[_EFFECTS] + len(theta)]
    own_floats, own_ints = floats[1 : 1 + ints[_FLOATS]], ints[_HEADER : _HEADER + ints[_INTS]]
    return change + call(ints[_ADDRESS], own, gradient, own_floats, own_ints, scratch[:0])


@kernel
def _effects_of_each(
    thetas: FloatArray, floats: FloatArray, ints: IntArray, scratch: FloatArray, out: FloatArray
) -> None:
    for s in range(len(thetas)):
        _effects(thetas[s], floats, ints, scratch)
        copy(scratch[: ints[_EFFECTS]], out[s])
