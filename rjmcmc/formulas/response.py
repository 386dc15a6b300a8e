"""The left-hand side: one column, through steps that can be undone, so that densities keep its scale."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import InputError
from rjmcmc.formulas.arithmetic import FACTORS, FUNCTIONS, LOGICAL, Calculator, numbers, require_arithmetic
from rjmcmc.formulas.syntax import Node, branch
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


_CALLS = {
    "I": [], "sqrt": [Step("power", 0.5)],
    "log2": [Step("log"), Step("times", 1 / math.log(2))],
    "log10": [Step("log"), Step("times", 1 / math.log(10))],
} | {name: [Step(name)] for name in ("log", "log1p", "logit", "exp")}  # fmt: skip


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


def read_response(node: Node) -> Response:
    text, node = node.text, node.bare()
    if node.calls("cbind"):
        return _successes_and_failures(text, node)
    if node.kind == "bar" and any(part.calls("se") for part in node.walk()):
        return _with_standard_errors(text, node)
    if node.kind == "bar" or node.calls("p", "prop", "proportion"):
        return _counts(text, node)
    if node.calls(*FACTORS):
        raise InputError(
            f"Write the response {quote(text)} as its column alone. One of 0 and 1, or of two labels, is "
            "Bernoulli."
        )
    require_arithmetic(node)
    if len(node.columns()) != 1:
        raise InputError(
            f"The response {quote(text)} must name one column, once. Work it out as a column of the table, "
            "or write logit(y), 'y | trials(n)', or an offset() on the right."
        )
    idle = (Step("add", 0), Step("times", 1), Step("power", 1))
    steps = tuple(step for step in _steps(node) if step not in idle)
    if not all(math.isfinite(step.by) and step.by for step in steps):
        raise InputError(f"The response {quote(text)} cannot be undone. Check the numbers in it.")
    return Response(text, node.columns()[0], steps=steps)


def _with_standard_errors(text: str, node: Node) -> Response:
    left, *rest = node.parts
    if node.value == ("|",) and rest[0].calls("se"):
        errors, *options = (part.text.replace("sigma=", "") for part in rest[0].parts)
        if options in (["TRUE"], ["T"], ["1"]):
            raise InputError(
                f"For a residual sd beside the standard errors, write '{left.text} | se({errors})' and add "
                "(1 | study) on the right, where the column study has a different label in each row."
            )
        response, columns = read_response(left), rest[0].parts[0].columns()
        is_plain = response.trials is None and response.standard_errors is None
        if (
            is_plain
            and options in ([], ["FALSE"], ["F"], ["0"])
            and columns
            and response.column not in columns
        ):
            require_arithmetic(rest[0].parts[0])
            return replace(response, standard_errors=errors)
    raise InputError(
        f"The response {quote(text)} cannot be read. Write 'y | se(s)', where s is another column that holds "
        "the standard errors, or 'y | se(sqrt(v))' for variances."
    )


def _successes_and_failures(text: str, node: Node) -> Response:
    successes, *rest = (part.bare() for part in node.parts)
    if successes.kind == "column" and len(rest) == 1:
        failures = rest[0]
        if failures.kind == "column" and failures != successes:
            total = f"{successes.text} + {failures.text}"
            return Response(text, successes.value, total, failures=failures.value)
        if failures.kind == "sum" and failures.value == ("-",) and failures.parts[1] == successes:
            return _counts(text, branch("call", "p", successes, failures.parts[0]))
    raise InputError(
        f"The response {quote(text)} cannot be read. Write cbind(s, f) or cbind(s, n - s), with columns "
        "of successes, failures and trials."
    )


def _counts(text: str, node: Node) -> Response:
    successes, *rest = node.parts
    if node.kind == "bar":
        rest = list(rest[0].parts) if len(rest) == 1 and rest[0].calls("trials") else []
    if successes.kind == "column" and len(rest) == 1 and rest[0] != successes:
        trials = rest[0]
        if trials.kind == "column":
            return Response(text, successes.value, trials.value)
        if trials.kind == "number" and trials.value >= 1 and trials.value.is_integer():
            return Response(text, successes.value, int(trials.value))
    raise InputError(
        f"The response {quote(text)} cannot be read. Write counts as 'y | trials(n)', where y is a column "
        "and n another, or a whole number above 0."
    )


@np.errstate(all="ignore")
def _steps(node: Node) -> list[Step]:
    """Return the steps from the one column in `node` outwards."""
    if node.kind == "column":
        return []
    if node.kind in LOGICAL or (node.kind == "call" and node.value not in _CALLS):
        raise InputError(
            f"{quote(node.text)} cannot be on the left of '~', which takes only fixed steps that can be "
            "undone, such as log, sqrt, logit and powers. Work it out as a column of the table."
        )
    at = next(index for index, part in enumerate(node.parts) if part.columns())
    steps = _steps(node.parts[at])
    if node.kind == "call":
        return steps + _CALLS[node.value]
    if node.kind in ("sign", "brackets"):
        return [*steps, Step("times", -1.0 if node.value == "-" else 1.0)]
    others = [(index, _constant(part)) for index, part in enumerate(node.parts) if index != at]
    if node.kind == "power":
        other = others[0][1]
        return steps + ([Step("times", np.log(other)), Step("exp")] if at else [Step("power", other)])
    signs = [1.0, *(-1.0 if operator in "-/" else 1.0 for operator in node.value)]
    if node.kind == "sum":
        return [*steps, Step("times", signs[at]), Step("add", sum(signs[i] * c for i, c in others))]
    return [*steps, Step("power", signs[at]), Step("times", math.prod(c ** signs[i] for i, c in others))]


def _constant(node: Node) -> np.float64:
    return np.ravel(Calculator().value(node, Dataset({}, np.ones(1, dtype=np.int64)), node))[0]
