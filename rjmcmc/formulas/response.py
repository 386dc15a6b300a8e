"""The left-hand side: one column, through steps that can be undone, so that densities keep its scale."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import InputError
from rjmcmc.formulas.arithmetic import FUNCTIONS, column_uses, numbers
from rjmcmc.formulas.syntax import Node
from rjmcmc.records import Dataset
from rjmcmc.words import quote

_GROWTHS = ("bounded", "linear", "power", "exponential", "unbounded-at-a-point")


class Step(NamedTuple):
    kind: str  # "add", "times", "power", or a name in FUNCTIONS
    by: float = 1.0

    @property
    def positive(self) -> bool:
        """Whether only positive values come out. Powers take no others either, unless they are odd."""
        return self.kind == "exp" or (self.kind == "power" and not (self.by > 0 and self.by % 2 == 1))

    def forward(self, y: Any) -> Any:
        match self.kind:
            case "add":
                return y + self.by
            case "times":
                return y * self.by
            case "power":
                return np.power(np.where(y < 0, np.nan, y) if self.positive else y, self.by)
        return FUNCTIONS[self.kind](y)

    def inverse(self, t: Any) -> Any:
        t = np.abs(np.maximum(t, 0.0)) if self.positive else t  # abs, or -0.0 would invert to -inf
        match self.kind:
            case "add":
                return t - self.by
            case "times":
                return t / self.by
            case "power":
                return np.copysign(np.abs(t) ** (1 / self.by), t)
            case "logit":
                return 1 / (1 + np.exp(-t))
        return {"log": np.exp, "log1p": np.expm1, "exp": np.log}[self.kind](t)

    def log_slope(self, y: Any) -> Any:
        match self.kind:
            case "add" | "times":
                return math.log(abs(self.by)) if self.kind == "times" else 0.0
            case "power":
                return math.log(abs(self.by)) + (self.by - 1) * np.log(np.abs(y))
            case "logit":
                return -np.log(y) - np.log1p(-y)
        return y if self.kind == "exp" else -FUNCTIONS[self.kind](y)


class Censoring(NamedTuple):
    style: str  # "cens", as in brms; or the `type` of R's Surv()
    status: Node | None
    upper: str | None = None  # the column of the intervals' upper ends


@dataclass(frozen=True)
class Response:
    """The recorded column y, and the transformation t = forward(y) that the right-hand side describes."""

    text: str
    column: str
    trials: str | int | None = None
    steps: tuple[Step, ...] = ()
    failures: str | None = None  # of cbind(), whose `trials` names their sum with the successes
    standard_errors: str | None = (
        None  # of 'y | se(s)', which is short for a formula for sigma; `text` omits it
    )
    weights: Node | None = None  # how many like rows each stands for
    censoring: Censoring | None = None
    levels: tuple[str, ...] | None = None  # of ordered(), from the lowest; empty if it lists none

    @property
    def uses(self) -> list[tuple[str, bool]]:
        """The columns of the weights and the censoring, and whether only their labels are needed."""
        status, upper = self.censoring[1:] if self.censoring else (None, None)
        uses = [use for node in (self.weights, status) if node for use in column_uses(node)]
        return [*uses, (upper, False)] if upper else uses

    @property
    def auxiliary(self) -> dict[str, str | int]:
        """The column or constant for each kind of known value that goes with the response."""
        return {} if self.trials is None else {"trials": self.trials}

    @property
    def transformed(self) -> bool:
        return bool(self.steps)

    @property
    def increasing(self) -> bool:
        return sum(step.by < 0 for step in self.steps if step.kind != "add") % 2 == 0

    @property
    def growth(self) -> str:
        """How fast `inverse` can grow. Whatever outruns exp(c t) counts as "unbounded-at-a-point"."""
        return max(map(self._growth_towards, (-math.inf, math.inf)), key=_GROWTHS.index)

    @np.errstate(all="ignore")
    def _growth_towards(self, limit: Any) -> str:
        growth = "linear"
        for step in reversed(self.steps):
            if step.positive and limit < 0:  # clamped, so the end is reached at a finite t
                growth = "unbounded-at-a-point"
            elif step.kind in ("log", "log1p", "logit") and np.isinf(limit):
                growth = "exponential" if growth == "linear" else "unbounded-at-a-point"
            elif step.kind == "power" and growth == "linear":
                growth = "power"
            limit = step.inverse(limit)
        return growth if np.isinf(limit) else "bounded"

    @np.errstate(all="ignore")
    def forward(self, y: FloatArray) -> FloatArray:
        for step in self.steps:
            y = step.forward(y)
        return y

    @np.errstate(all="ignore")
    def inverse(self, t: FloatArray) -> FloatArray:
        """Return y. A t beyond the range of `forward` gives the nearer end, which may be infinite."""
        for step in reversed(self.steps):
            t = step.inverse(t)
        return t

    @np.errstate(all="ignore")
    def log_jacobian(self, y: FloatArray) -> FloatArray:
        """Return log |dt/dy|, which turns a log density of t into one of y."""
        total = np.zeros(np.shape(y))
        for step in self.steps:
            total += step.log_slope(y)
            y = step.forward(y)
        return total

    def check(self, data: Dataset) -> None:
        """Refuse data on which the transformation gives y no density."""
        if not self.transformed:
            return
        y = numbers(data, self.column)
        defined = np.isfinite(self.forward(y))
        usable = defined & np.isfinite(self.log_jacobian(y))
        if not usable.all():
            row = usable.argmin()
            problem = "has a zero or infinite slope" if defined[row] else "is undefined or cannot be undone"
            raise InputError(
                f"Column {quote(self.column)}, row {data.rows[row]}: {quote(self.text)} {problem} at "
                f"{y[row]:g}. Correct that row, add a constant first, or use a family in place of it."
            )
