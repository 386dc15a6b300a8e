"""What a family of distributions supplies."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.errors import InputError
from rjmcmc.jit.decorators import inline_kernel, specialised
from rjmcmc.models.families import loops
from rjmcmc.models.families.links import IDENTITY, LOGIT, from_link
from rjmcmc.models.priors.distributions import Prior
from rjmcmc.numerics.tuples import Floats
from rjmcmc.records import Dataset

Row = tuple[float, Floats]  # a log density or probability, and its slope by each parameter
Auxiliary = Mapping[str, FloatArray]  # a value for each row, under each name in `Family.auxiliary`
OTHER_END = "other end"  # of the interval in which a censored response lies


class ResponseScale(NamedTuple):
    """The units in which a default prior may be stated. The first two are on the usual link's scale."""

    centre: float
    spread: float
    noise: float  # the spread in the units of a residual sd
    saturated: bool = False  # the terms could fit any response exactly


class FamilyParameter(NamedTuple):
    name: str
    link: int
    prior: Prior | Callable[[ResponseScale], Prior] | None = None  # the default; the location has none
    varies: bool = False  # it is laid out row by row, as any that has a formula must be
    degenerates: bool = False  # an exact fit drives it to a limit, where the likelihood is unbounded
    precision: str | None = None  # of the residual sd alone: the name of its inverse square
    group: str | None = None  # another name, which covers it and its like
    spread: float | None = 2.0  # the prior sd of a term's effect on it; None if it takes no formula
    is_scale: bool = False  # in the units of the residuals

    def default_prior(self, scale: ResponseScale) -> Prior:
        assert self.prior is not None, "the location's prior is that of its formula's terms"
        return self.prior if isinstance(self.prior, Prior) else self.prior(scale)


class Observations(NamedTuple):
    """A response as a family's `row` takes it."""

    y: FloatArray
    constant: FloatArray  # the part of each log density that has no parameter
    known: dict[str, FloatArray]  # under OTHER_END, if it is censored


class Family(ABC):
    """The distribution of a response, given its parameters and any auxiliary data.

    `row(y, values)` is the compiled log density, less any constant that `prepare` supplies, with its slope
    by each parameter. `values` holds the parameters on their link scales, the location first, and then the
    auxiliary data. `moments`, `cdf` and `draw` take the same values on their natural scales.

    `tail(y, values, upper)` does as `row` for the probability beyond y. A family that has it can be censored.
    """

    name: str
    aliases: tuple[str, ...] = ()
    form_with_sigma: str | None = None  # the family that is meant by this name where a sigma is given
    parameters: tuple[FamilyParameter, ...]
    allowed_links: tuple[int, ...] = ()  # of the location, if it has a choice
    auxiliary: tuple[str, ...] = ()  # known values that go with each response, such as its trials
    row: Any
    tail: Any = None
    support: str = "finite"
    discrete: bool = False
    mixed: bool = False  # a mixture, for which DIC, AIC and BIC do not hold
    censored: bool = False  # then `row` takes the other end of each row's interval last

    def supports(self, y: FloatArray) -> BoolArray:
        return np.isfinite(y)

    def prepare(self, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the response as `row` takes it, and the part of its log density that has no parameter.

        Unless it is discrete, put it on the usual link's scale, where default priors take their units.
        """
        return y, np.zeros_like(y)

    def observations(self, y: FloatArray, other_ends: FloatArray | None = None) -> Observations:
        return Observations(*self.prepare(y), {})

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

    def for_response(self, data: Dataset, response: str) -> "Family":
        """Return the form that this response needs, where that depends on its levels."""
        return self

    def varying(self, names: Collection[str]) -> Self:
        """Return the form in which these parameters too may differ from row to row."""
        other = copy.copy(self)
        other.parameters = tuple(
            own._replace(varies=own.varies or own.name in names) for own in self.parameters
        )
        return other

    @property
    def label(self) -> str:
        """What tells its `row` from any other family's."""
        return self.name

    @property
    def with_usual_link(self) -> "Family":
        return self

    @property
    def link(self) -> int:
        """That of the formula's coefficients, which says if their exponentials are odds or rate ratios."""
        return self.location.link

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
    def links(self) -> dict[str, int]:
        """The link of each parameter, in order, and then of the auxiliary data, taken as they are."""
        return {own.name: own.link for own in self.parameters} | dict.fromkeys(self.auxiliary, IDENTITY)

    @property
    def per_row(self) -> tuple[str, ...]:
        """The names of what `row` takes that differs from row to row."""
        shared = {parameter.name for parameter in self.shared}
        return tuple(name for name in self._inputs if name not in shared)

    @property
    def _inputs(self) -> dict[str, int]:
        return self.links | ({OTHER_END: IDENTITY} if self.censored else {})

    @property
    def layout(self) -> loops.Layout:
        per_row = tuple(map(list(self._inputs).index, self.per_row))
        return loops.Layout(self.label, self.row, tuple(self._inputs.values()), len(self.parameters), per_row)

    @property
    def residual_sd(self) -> FamilyParameter | None:
        return next((parameter for parameter in self.parameters if parameter.precision), None)

    @property
    def additive_sd(self) -> FamilyParameter | None:
        """The residual sd, if it is in the units of the linear predictor."""
        is_additive = self.location.link == self.with_usual_link.location.link == IDENTITY
        return self.residual_sd if is_additive else None

    @property
    def heavy_tailed(self) -> bool:
        """Whether rows that disagree can give the location a mode each."""
        return self.additive_sd is not None and not self.with_usual_link.is_normal

    @property
    def logistic(self) -> bool:
        """Whether it counts successes, and a formula gives their log odds."""
        return self.discrete and self.location.link == LOGIT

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

    def log_density(
        self, y: FloatArray, linked: Sequence[FloatArray], other_ends: FloatArray | None = None
    ) -> FloatArray:
        """Return a (draw, row) array, from parameters that are each (draw, row) or (draw, 1)."""
        observed = self.observations(y, other_ends)
        values = [*linked, *(each[None] for each in observed.known.values())]
        out, per_draw = np.empty((len(linked[0]), len(y))), np.empty((len(linked[0]), len(values)))
        for place, each in enumerate(values):
            per_draw[:, place] = each[:, 0]
        places = tuple(place for place, each in enumerate(values) if not place or each.shape[1] > 1)
        per_row = tuple(_whole(values[place], out.shape) for place in places)
        loop = loops.compiled(loops.pointwise, self.layout._replace(per_row=places))
        loop(_whole(observed.y, y.shape), observed.constant, per_row, per_draw, out)
        return out

    @property
    def total(self) -> Any:
        """The compiled sum of `row` over a prepared response, given a tuple of its natural values."""
        return loops.compiled(loops.natural_total, self.layout._replace(per_row=()))


class Wrapper(Family):
    """A family made from another, which it follows in all that it does not override."""

    def __init__(self, base: Family) -> None:
        self.base = base
        self.name, self.parameters, self.auxiliary = base.name, base.parameters, base.auxiliary
        self.support, self.discrete, self.mixed = base.support, base.discrete, base.mixed

    @property
    def label(self) -> str:
        return self.base.label

    @property
    def row(self) -> Any:
        return self.base.row

    @property
    def tail(self) -> Any:
        return self.base.tail

    @property
    def with_usual_link(self) -> Family:
        return self.base.with_usual_link

    def supports(self, y: FloatArray) -> BoolArray:
        return self.base.supports(y)

    def prepare(self, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self.base.prepare(y)

    def working_response(self, y: FloatArray, auxiliary: Auxiliary) -> tuple[FloatArray, FloatArray]:
        return self.base.working_response(y, auxiliary)

    def check_auxiliary(self, auxiliary: Auxiliary, rows: IntArray, y: FloatArray | None = None) -> None:
        self.base.check_auxiliary(auxiliary, rows, y)

    def natural(self, linked: Sequence[FloatArray]) -> list[FloatArray]:
        return self.base.natural(linked)

    def moments(self, *parameters: Any) -> tuple[FloatArray, FloatArray]:
        return self.base.moments(*parameters)

    def cdf(self, y: FloatArray, *parameters: Any) -> FloatArray:
        return self.base.cdf(y, *parameters)

    def draw(self, rng: Generator, *parameters: Any) -> FloatArray:
        return self.base.draw(rng, *parameters)


@cache
def bound_row(template: Any, label: str, **names: Any) -> Any:
    """Return a copy of a `row` or `tail` in which some of its globals are another family's kernels."""
    return specialised(template, label, decorator=inline_kernel, **names)


def _whole(values: FloatArray, shape: tuple[int, ...]) -> FloatArray:
    """Give arrays one type in Numba's eyes, copying only if need be."""
    return np.require(values if values.shape == shape else np.broadcast_to(values, shape), float, ["C", "W"])
