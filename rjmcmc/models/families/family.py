"""What a family of distributions supplies, and the compiled loops that all families share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numba import types
from numba.extending import overload
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.errors import InputError
from rjmcmc.jit.decorators import inline_kernel, kernel, specialised
from rjmcmc.models.priors.distributions import Exponential, Prior
from rjmcmc.numerics.vector import log
from rjmcmc.records import Dataset

IDENTITY, LOG, LOGIT = 0, 1, 2
Triple = tuple[float, float, float]
Row = tuple[float, Triple, Triple]
NONE: Triple = (0.0, 0.0, 0.0)


class Family(ABC):
    """The distribution of a response, given its parameters.

    `row` is the log density, less any constant that `prepare` supplies, and its gradient. It takes the
    parameters on their link scales, in two triples: those that a regression lets vary from row to row,
    then those that all rows share. The other methods take them on their natural scales, in order.

    A formula gives the first parameter, the location. `sigma` and `extra` may have formulas of their own,
    and `trials` comes from the data.
    """

    name: str
    aliases: tuple[str, ...] = ()
    form_with_sigma: str | None = None  # the family that is meant by this name where a sigma is given
    varying: ClassVar[dict[str, int]]  # each parameter's link
    shared: ClassVar[dict[str, int]] = {}
    priors: ClassVar[dict[str, Prior]] = {}  # defaults; a parameter without one is a scale of the response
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

    def default_prior(self, name: str, spread: float, noise: float) -> Prior:
        """`spread` is the response's sd on the formula's scale, and `noise` the usual size of a sigma."""
        return self.priors.get(name) or Exponential(1 / noise)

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
    def links(self) -> dict[str, int]:
        return self.varying | self.shared

    @property
    def location(self) -> str:
        return next(iter(self.varying))

    @property
    def others(self) -> dict[str, int]:
        """The links of the parameters that are fitted beside the location."""
        return {name: link for name, link in self.links.items() if name not in (self.location, "trials")}

    @property
    def additive(self) -> bool:
        """Whether it has a sigma in the units of the linear predictor."""
        return "sigma" in self.varying and self.varying[self.location] == IDENTITY

    @property
    def logistic(self) -> bool:
        """Whether it counts successes, and a formula gives their log odds."""
        return self.discrete and self.varying[self.location] == LOGIT

    def in_slots(self, parameters: Sequence[Any], filler: Any) -> list[Any]:
        """Pad the parameters to the two triples."""
        varying, shared = list(parameters[: len(self.varying)]), list(parameters[len(self.varying) :])
        return varying + [filler] * (3 - len(varying)) + shared + [filler] * (3 - len(shared))

    def natural(self, linked: Sequence[FloatArray]) -> list[FloatArray]:
        return [from_link(link, values) for link, values in zip(self.links.values(), linked, strict=True)]

    def check(self, data: Dataset, response: str) -> None:
        """Refuse a response that the family cannot give."""
        y = data.columns[response]
        for i in np.flatnonzero(~self.supports(y))[:1]:
            raise InputError(
                f"The {self.name} family needs a response that is {self.support}, but {response!r} is "
                f"{y[i]:g} in row {data.rows[i]}. Mend that row, or choose another family."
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
