"""What a family of distributions supplies, and the compiled loops that all families share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.errors import InputError
from rjmcmc.jit.decorators import inline_kernel, kernel, specialised
from rjmcmc.models.priors.distributions import Prior
from rjmcmc.numerics.vector import log
from rjmcmc.records import Dataset

IDENTITY, LOG, LOGIT = 0, 1, 2
Triple = tuple[float, float, float]
Row = tuple[float, Triple, Triple]
NONE: Triple = (0.0, 0.0, 0.0)
Auxiliary = Mapping[str, FloatArray]  # a value for each row, under each name in `Family.auxiliary`


class ResponseScale(NamedTuple):
    """The units in which a default prior may be stated."""

    spread: float  # the response's sd on the location's link scale
    noise: float  # the same in the units of a residual sd
    saturated: bool = False  # the terms could fit any response exactly


class FamilyParameter(NamedTuple):
    name: str
    link: int
    prior: Prior | Callable[[ResponseScale], Prior] | None = None  # the default; the location has none
    varies: bool = False  # it may have a formula, and so differ from row to row
    degenerates: bool = False  # an exact fit drives it to a limit, where the likelihood is unbounded
    precision: str | None = None  # of the residual sd alone: the name of its inverse square
    group: str | None = None  # a name under which one prior covers it and its like

    def default_prior(self, scale: ResponseScale) -> Prior:
        assert self.prior is not None, "the location's prior is that of its formula's terms"
        return self.prior if isinstance(self.prior, Prior) else self.prior(scale)


class Family(ABC):
    """The distribution of a response, given its parameters and any auxiliary data.

    `parameters` lists the location, then any others that may vary, then those that all rows share.

    `row(y, varying, shared)` is the compiled log density, less any constant that `prepare` supplies, with
    its gradient. Both triples are on the link scales and padded with zeros: `varying` holds the parameters
    that vary and then the auxiliary data, and `shared` the rest. `moments`, `cdf` and `draw` take the same
    values in the same order, on their natural scales.
    """

    name: str
    aliases: tuple[str, ...] = ()
    form_with_sigma: str | None = None  # the family that is meant by this name where a sigma is given
    parameters: tuple[FamilyParameter, ...]
    auxiliary: tuple[str, ...] = ()  # known values that go with each response, such as its trials
    row: ClassVar[Any]
    support: str = "finite"
    discrete: bool = False
    mixed: bool = False  # a mixture, for which DIC, AIC and BIC do not hold

    def supports(self, y: FloatArray) -> BoolArray:
        return np.isfinite(y)

    def prepare(self, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the response as `row` takes it, and the part of its log density that has no parameter.

        Unless it is discrete, put it on the location's link scale, where default priors take their units.
        """
        return y, np.zeros_like(y)

    def working_response(self, y: FloatArray, auxiliary: Auxiliary) -> tuple[FloatArray, FloatArray]:
        """Return a prepared response on the location's link scale, and each row's rough precision there.

        A continuous family gives relative precisions, whose level is then estimated from the residuals.
        """
        return y, np.ones(len(y))

    def check_auxiliary(self, auxiliary: Auxiliary, rows: IntArray, y: FloatArray | None = None) -> None:  # noqa: B027
        """Refuse impossible auxiliary data. `rows` are for the message; a planned study has no `y` yet."""

    @abstractmethod
    def moments(self, *parameters: Any) -> tuple[FloatArray, FloatArray]:
        """Return the mean and the variance; not finite where they do not exist."""

    @abstractmethod
    def cdf(self, y: FloatArray, *parameters: Any) -> FloatArray: ...

    @abstractmethod
    def draw(self, rng: Generator, *parameters: Any) -> FloatArray:
        """Simulate a response for each element of the parameters, which have one shape."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("total", "_pointwise")}

    @property
    def is_normal(self) -> bool:
        """Whether the prepared response is normal."""
        return False

    @property
    def location(self) -> FamilyParameter:
        return self.parameters[0]

    @property
    def others(self) -> tuple[FamilyParameter, ...]:
        """The parameters that are fitted beside the location."""
        return self.parameters[1:]

    @property
    def shared(self) -> tuple[FamilyParameter, ...]:
        return tuple(parameter for parameter in self.parameters if not parameter.varies)

    @property
    def per_row(self) -> tuple[str, ...]:
        """The names of what `row` takes in its first triple."""
        return (*(parameter.name for parameter in self.parameters if parameter.varies), *self.auxiliary)

    @property
    def links(self) -> dict[str, int]:
        """The link of everything that `row` takes, in order. Auxiliary data are taken as they are."""
        varying = {parameter.name: parameter.link for parameter in self.parameters if parameter.varies}
        shared = {parameter.name: parameter.link for parameter in self.shared}
        return varying | dict.fromkeys(self.auxiliary, IDENTITY) | shared

    @property
    def residual_sd(self) -> FamilyParameter | None:
        return next((parameter for parameter in self.parameters if parameter.precision), None)

    @property
    def additive_sd(self) -> FamilyParameter | None:
        """The residual sd, if it is in the units of the linear predictor."""
        return self.residual_sd if self.location.link == IDENTITY else None

    @property
    def logistic(self) -> bool:
        """Whether it counts successes, and a formula gives their log odds."""
        return self.discrete and self.location.link == LOGIT

    def in_slots(self, values: Sequence[Any], filler: Any) -> list[Any]:
        """Pad values in the order of `links` to the two triples."""
        count = len(self.per_row)
        varying, shared = list(values[:count]), list(values[count:])
        return varying + [filler] * (3 - len(varying)) + shared + [filler] * (3 - len(shared))

    def natural(self, linked: Sequence[FloatArray]) -> list[FloatArray]:
        return [from_link(link, values) for link, values in zip(self.links.values(), linked, strict=True)]

    def check(self, data: Dataset, response: str) -> None:
        """Refuse a response that the family cannot give."""
        y = data.columns[response]
        is_outside = ~self.supports(y)
        if is_outside.any():
            i = is_outside.argmax()
            raise InputError(
                f"The {self.name} family needs a response that is {self.support}, but {response!r} is "
                f"{y[i]:g} in row {data.rows[i]}. Correct that row, or choose another family."
            )

    def log_density(self, y: FloatArray, linked: Sequence[FloatArray]) -> FloatArray:
        """Return a (draw, row) array, from parameters that are each (draw, row) or (draw, 1)."""
        prepared, constant = self.prepare(y)
        arrays = [np.ascontiguousarray(p if p.shape[1] > 1 else p[:, 0]) for p in linked]
        out = np.empty((len(arrays[0]), len(y)))
        self._pointwise(np.ascontiguousarray(prepared), constant, out, *self.in_slots(arrays, 0.0))
        return out

    @cached_property
    def total(self) -> Any:
        """The compiled sum of `row` over a prepared response, given six natural parameters."""
        links = tuple(self.in_slots(list(self.links.values()), IDENTITY))
        return specialised(_total, self.name, _row=self.row, _LINKS=links)

    @cached_property
    def _pointwise(self) -> Any:
        return specialised(_pointwise, self.name, _row=self.row)


@np.errstate(over="ignore")
def from_link(link: int, values: FloatArray) -> FloatArray:
    return values if link == IDENTITY else np.exp(values) if link == LOG else 1 / (1 + np.exp(-values))


@np.errstate(divide="ignore")
def to_link(link: int, values: FloatArray) -> FloatArray:
    return values if link == IDENTITY else np.log(values if link == LOG else values / (1 - values))


def at(values: Any, i: int) -> Any:
    """Index an array; a number stands for an array that is the same throughout."""
    return values[i] if np.ndim(values) else values


def _compiled_at(values: Any, i: Any) -> Any:
    if isinstance(values, types.Array) and values.ndim:
        return lambda values, i: values[i]
    return (lambda values, i: values[()]) if isinstance(values, types.Array) else lambda values, i: values


overload(at, inline="always", jit_options={"_nrt": True})(lambda values, i: _compiled_at(values, i))


@inline_kernel
def linked(link: int, value: float) -> float:
    if link == IDENTITY:
        return float(value)
    return log(float(value) if link == LOG else value / (1.0 - value))


# Each family compiles its own copy of the loops below, with these bound.
_row: Any = None
_LINKS: Any = None


@kernel
def _total(y: FloatArray, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> float:
    total = 0.0
    for i in range(len(y)):
        varying = linked(_LINKS[0], at(a, i)), linked(_LINKS[1], at(b, i)), linked(_LINKS[2], at(c, i))
        shared = linked(_LINKS[3], at(d, i)), linked(_LINKS[4], at(e, i)), linked(_LINKS[5], at(f, i))
        value = _row(y[i], varying, shared)[0]
        total += value if y[i] == y[i] else 0.0  # NaN marks a row that a refit leaves out
    return total


@kernel
def _pointwise(
    y: FloatArray, constant: FloatArray, out: FloatArray, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any
) -> None:
    for s in range(len(out)):
        ours, a_s, b_s, c_s = out[s], at(a, s), at(b, s), at(c, s)
        d_s, e_s, f_s = at(d, s), at(e, s), at(f, s)
        for i in range(len(y)):
            varying, shared = (at(a_s, i), at(b_s, i), at(c_s, i)), (at(d_s, i), at(e_s, i), at(f_s, i))
            ours[i] = constant[i] + _row(y[i], varying, shared)[0]
