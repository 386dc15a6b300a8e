"""Prior distributions. They take standard deviations, never variances.

An argument may be a number, an array, or the name of another parameter. `size` makes a vector.
"""

import copy
import math
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.checks import positive_number, whole_number
from rjmcmc.errors import ModelError
from rjmcmc.models.priors import transforms
from rjmcmc.numerics.circular import unwrapped

MAX_PARAMETERS = 2000
SHOWN_DIGITS, _STORED_DIGITS = 6, 12
Argument = Any  # a number, an array of them, or a parameter's name


class Prior:
    kind: ClassVar[int]
    label: ClassVar[str]
    positive = False  # whether the parameter is
    proper: ClassVar[bool] = True
    limits = (-math.inf, math.inf)  # at which it is truncated

    def __init__(self, size: int | None = None, *, free: tuple[str, ...] = (), **given: Argument) -> None:
        """Check the arguments: all must be finite, and those not named in `free` positive."""
        self.given = {name: self._checked(name, value, name in free) for name, value in given.items()}
        self.must_be_positive = [name for name in given if name not in free]
        lengths = {len(value) for value in self.given.values() if isinstance(value, list)}
        lengths |= set() if size is None else {whole_number("size", size, 1, MAX_PARAMETERS)}
        if len(lengths) > 1:
            raise ModelError(f"The arguments of {self.label} have lengths {sorted(lengths)}. Give them one.")
        self.size = lengths.pop() if lengths else None

    @property
    def arguments(self) -> list[Argument]:
        """The arguments as `transforms.transform` takes them."""
        return list(self.given.values())

    def with_prior_scale(self, factor: float) -> "Prior":
        """Return a coefficient's prior with its scale multiplied; any other prior is left as it is."""
        scale = next((name for name in ("sd", "scale") if name in self.given), None)
        if self.positive or scale is None or isinstance(self.given[scale], str):
            return self
        wider = copy.copy(self)
        wider.given = self.given | {scale: np.multiply(self.given[scale], factor).tolist()}
        return wider

    def summarised(self, draws: FloatArray) -> FloatArray:
        """Return one parameter's draws in the form in which their mean and quantiles make sense."""
        return draws

    def to_json(self) -> dict[str, Any]:
        return {"label": self.label, "size": self.size, "arguments": list(self.given.values())}

    def _checked(self, name: str, value: Argument, free: bool) -> Argument:
        if isinstance(value, str):
            return value
        try:
            values = np.asarray(value, dtype=float)
        except (TypeError, ValueError):
            values = np.array(np.nan)
        if values.ndim > 1 or not values.size or not np.all(np.isfinite(values) & (free | (values > 0))):
            raise ModelError(
                f"The {name} of a {self.label} prior must be a finite number{'' if free else ' above 0'}, "
                f"a list of them, or the name of another parameter; not {value!r}."
            )
        return values.tolist()

    def description(self, subject: str) -> str:
        """Return the line by which a result reports this as the prior of `subject`."""
        return f"{subject} ~ {self.to_text(SHOWN_DIGITS)}"

    def to_text(self, digits: int) -> str:
        """Return the prior as a user would type it."""

        def one(value: Argument) -> str:
            if isinstance(value, list):
                return f"[{', '.join(map(one, value))}]"
            return value if isinstance(value, str) else f"{value:.{digits}g}"

        return f"{self.label}({', '.join(map(one, self.given.values()))})"

    def __repr__(self) -> str:
        return self.to_text(_STORED_DIGITS)


class Normal(Prior):
    kind, label = transforms.NORMAL, "normal"

    def __init__(self, mean: Argument = 0, sd: Argument = 1, *, size: int | None = None) -> None:
        super().__init__(size, free=("mean",), mean=mean, sd=sd)


class StudentT(Prior):
    kind, label = transforms.STUDENT, "student_t"

    def __init__(
        self, nu: Argument, centre: Argument = 0, scale: Argument = 1, *, size: int | None = None
    ) -> None:
        super().__init__(size, free=("centre",), nu=nu, centre=centre, scale=scale)

    @property
    def arguments(self) -> list[Argument]:
        return [self.given[name] for name in ("centre", "scale", "nu")]


class _CentreAndScale(Prior):
    def __init__(self, centre: Argument = 0, scale: Argument = 1, *, size: int | None = None) -> None:
        super().__init__(size, free=("centre",), centre=centre, scale=scale)


class Cauchy(_CentreAndScale):
    kind, label = transforms.STUDENT, "cauchy"

    @property
    def arguments(self) -> list[Argument]:
        return [*self.given.values(), 1.0]


class Laplace(_CentreAndScale):
    kind, label = transforms.LAPLACE, "laplace"


class LogNormal(Normal):
    """The mean and sd are those of the parameter's log."""

    kind, label, positive = transforms.LOG_NORMAL, "lognormal", True


class _Half(Prior):
    positive = True

    def __init__(self, scale: Argument = 1, *, size: int | None = None) -> None:
        super().__init__(size, scale=scale)


class HalfNormal(_Half):
    kind, label = transforms.HALF_NORMAL, "half_normal"


class HalfCauchy(_Half):
    kind, label = transforms.HALF_CAUCHY, "half_cauchy"


class Exponential(Prior):
    kind, label, positive = transforms.GAMMA, "exponential", True

    def __init__(self, rate: Argument = 1, *, size: int | None = None) -> None:
        super().__init__(size, rate=rate)

    @property
    def arguments(self) -> list[Argument]:
        return [1.0, self.given["rate"]]


class Gamma(Prior):
    kind, label, positive = transforms.GAMMA, "gamma", True

    def __init__(self, shape: Argument, rate: Argument, *, size: int | None = None) -> None:
        super().__init__(size, shape=shape, rate=rate)


class InverseGamma(Prior):
    kind, label, positive = transforms.INVERSE_GAMMA, "inverse_gamma", True

    def __init__(self, shape: Argument, scale: Argument, *, size: int | None = None) -> None:
        super().__init__(size, shape=shape, scale=scale)


class Beta(Prior):
    kind, label = transforms.BETA, "beta"

    def __init__(self, a: Argument, b: Argument, *, size: int | None = None) -> None:
        super().__init__(size, a=a, b=b)


class Uniform(Prior):
    kind, label = transforms.UNIFORM, "uniform"

    def __init__(self, low: Argument = 0, high: Argument = 1, *, size: int | None = None) -> None:
        super().__init__(size, free=("low", "high"), low=low, high=high)
        _require_rising(self.label, low, high)


class LogUniform(Prior):
    """Uniform in the log, as for a period or a scale that is unknown over decades."""

    kind, label, positive = transforms.LOG_UNIFORM, "log_uniform", True

    def __init__(self, low: Argument, high: Argument, *, size: int | None = None) -> None:
        super().__init__(size, low=low, high=high)
        _require_rising(self.label, low, high)


class TruncatedNormal(Prior):
    """A normal cut at one limit or two. The mean and sd are those before the cut; the limits are numbers."""

    kind, label = transforms.TRUNCATED_NORMAL, "truncated_normal"

    def __init__(
        self,
        mean: Argument = 0,
        sd: Argument = 1,
        low: float | None = None,
        high: float | None = None,
        *,
        size: int | None = None,
    ) -> None:
        super().__init__(size, free=("mean",), mean=mean, sd=sd)
        if not all(limit is None or isinstance(limit, Real) for limit in (low, high)):
            raise ModelError(f"Each limit of a {self.label} prior is one number; not {low!r} and {high!r}.")
        self.limits = (-math.inf if low is None else float(low), math.inf if high is None else float(high))
        if self.limits == Prior.limits:
            raise ModelError(f"A {self.label} prior needs low=, high= or both. With neither, use Normal.")
        _require_rising(self.label, *self.limits)
        self.positive = self.limits[0] >= 0

    def to_json(self) -> dict[str, Any]:
        limits = [limit if math.isfinite(limit) else None for limit in self.limits]
        return super().to_json() | {"arguments": [*self.given.values(), *limits]}

    def to_text(self, digits: int) -> str:
        return "{}, {:.{digits}g}, {:.{digits}g})".format(
            super().to_text(digits)[:-1], *self.limits, digits=digits
        )


class Angle(Prior):
    """Uniform on a circle, from 0 up to `period`. Moves and summaries wrap around it."""

    kind, label = transforms.ANGLE, "angle"

    def __init__(self, period: float = 2 * math.pi, *, size: int | None = None) -> None:
        self.period = positive_number("The period of an angle", period)
        super().__init__(size, period=self.period)

    def summarised(self, draws: FloatArray) -> FloatArray:
        return unwrapped(draws, self.period)


def _require_rising(label: str, low: Argument, high: Argument) -> None:
    if not isinstance(low, str) and not isinstance(high, str) and not np.all(np.less(low, high)):
        raise ModelError(f"A {label} prior needs low below high, not {low!r} and {high!r}.")


class Dirichlet(Prior):
    """Shares that sum to 1."""

    kind, label = transforms.DIRICHLET, "dirichlet"

    def __init__(self, concentration: Argument, *, size: int | None = None) -> None:
        super().__init__(size, concentration=concentration)
        if (self.size or 1) < 2:
            raise ModelError("A Dirichlet prior needs two or more shares, as in Dirichlet([1, 1, 1]).")

    @property
    def arguments(self) -> list[Argument]:
        return [self.given["concentration"], 1.0]


class Flat(Prior):
    """Improper, so a model that uses it has no evidence and no Bayes factor."""

    kind, label, proper = transforms.FLAT, "flat", False

    def __init__(self, *, size: int | None = None) -> None:
        super().__init__(size)


class HalfFlat(Flat):
    """Flat above 0, and improper."""

    kind, label, positive = transforms.HALF_FLAT, "half_flat", True


PRIORS = {
    kind.label: kind
    for kind in list(globals().values())
    if isinstance(kind, type) and issubclass(kind, Prior) and "label" in vars(kind)
}


def prior_from_json(entry: dict[str, Any]) -> Prior:
    return PRIORS[entry["label"]](*entry["arguments"], size=entry["size"])  # type: ignore[misc]


class Poisson:
    """A prior on the count of `Components`, cut to the counts that are allowed."""

    def __init__(self, mean: float) -> None:
        self.mean = positive_number("The mean of a Poisson prior", mean)

    def __call__(self, count: int) -> float:
        return math.exp(count * math.log(self.mean) - self.mean - math.lgamma(count + 1))
