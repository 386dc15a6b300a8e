"""What may be calculated from columns. Archives store formulas, so nothing outside these tables is called."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import InputError
from rjmcmc.formulas.syntax import Node, spell, write_number
from rjmcmc.records import Dataset
from rjmcmc.words import date_text, quote, quote_all

FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "I": np.positive, "log": np.log, "log2": np.log2, "log10": np.log10, "log1p": np.log1p, "exp": np.exp,
    "sqrt": np.sqrt, "abs": np.abs, "sin": np.sin, "cos": np.cos, "tan": np.tan, "tanh": np.tanh,
    "logit": lambda p: np.log(p) - np.log1p(-p),
}  # fmt: skip
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "**": np.power,
    "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal,
    "==": np.equal, "!=": np.not_equal, "&": np.logical_and, "|": np.logical_or,
}  # fmt: skip
FACTORS = ("C", "factor", "as.factor", "relevel")
SPLINES = ("bs", "ns")
LOGICAL = ("comparison", "negation", "conjunction", "bar")  # the kinds of node that are TRUE or FALSE
_LEARNT, _WHOLE_TERMS = ("scale", "center"), (*FACTORS, "poly", *SPLINES, "offset")
# Our spellings of R's other functions, and of those that take more arguments there.
_INSTEAD = {
    "as.numeric": "Write a comparison or a TRUE/FALSE column as a number with I(1*(x > 0)).",
    "as.integer": "Write a comparison or a TRUE/FALSE column as a number with I(1*(x > 0)).",
    "ifelse": "Write ifelse(x > 0, a, b) as I((x > 0)*a + (x <= 0)*b).",
    "pmax": "Write pmax(x - 5, 0) as I((x > 5)*(x - 5)).",
    "interaction": "Write interaction(a, b) as a:b.",
    "ordered": "Write C(g), which gives the same fit with treatment contrasts.",
    "s": "Write ns(x, df = 4), and compare formulas that differ in df.",
    "qlogis": "Write logit(p).",
    "log": "Write log(x, 3) as I(log(x)/log(3)).",
    "scale": "Write scale(x, scale=FALSE) as center(x).",
}


def require_arithmetic(node: Node) -> None:
    """Refuse whatever a `Calculator` could not evaluate."""
    if _label_test(node):
        return
    if node.calls(*_WHOLE_TERMS):
        raise InputError(f"{quote(node.text)} cannot be calculated with. Write it as a term of its own.")
    if node.kind == "call" and not node.calls(*FUNCTIONS, *_LEARNT):
        known = ", ".join([*FUNCTIONS, *_LEARNT, *_WHOLE_TERMS])
        way_out = _INSTEAD.get(node.value, f"They have: {known}.")
        raise InputError(f"Formulas have no function {quote(node.value)}. {way_out}")
    if node.kind == "call" and len(node.parts) > 1:
        way_out = _INSTEAD.get(node.value, f"Give {node.value}() one.")
        raise InputError(f"{quote(node.text)} has too many arguments. {way_out}")
    if node.kind in ("bar", "conjunction") and not set(node.value) <= {"|", "&"}:
        raise InputError(f"In {quote(node.text)}, write a single & or |, which work row by row.")
    if node.kind in ("colon", "dot", "option", "string"):
        raise InputError(f"{quote(node.text)} is not arithmetic. Use columns, numbers and + - * / ** there.")
    for part in node.parts:
        require_arithmetic(part)


def _label_test(node: Node) -> tuple[str, str] | None:
    """Return the column and the label of a comparison like `site == 'north'`."""
    if node.kind != "comparison" or node.value[0] not in ("==", "!="):
        return None
    sides = {part.kind: part.value for part in node.parts}
    return (sides["column"], sides["string"]) if sides.keys() == {"column", "string"} else None


def unwrapped(node: Node) -> Node:
    """Return what C() and the like make a factor of."""
    node = node.bare()
    return unwrapped(node.parts[0]) if node.calls(*FACTORS) else node


def is_logical(node: Node, data: Dataset) -> bool:
    """Say whether R would have TRUE and FALSE here. Any arithmetic makes numbers of them."""
    node = node.bare()
    if node.calls("I"):
        return is_logical(node.parts[0], data)
    return node.kind in LOGICAL or (node.kind == "column" and data.kinds.get(node.value) == "logical")


def column_uses(node: Node) -> Iterator[tuple[str, bool]]:
    """Yield each column in a variable, and whether only its labels are needed there."""
    if node.kind == "column":
        yield node.value, False
    elif _label_test(node) or (node.calls(*FACTORS) and unwrapped(node).kind == "column"):
        yield node.columns()[0], True
    else:
        for part in node.parts:
            yield from column_uses(part)


def cells(data: Dataset, name: str) -> FloatArray:
    values = data.columns.get(name)
    if values is None or values.ndim != 1:
        raise InputError(f"The formula needs a column {quote(name)}. Give it one value per row.")
    return values


def numbers(data: Dataset, name: str) -> FloatArray:
    if name in data.levels and data.kinds.get(name) != "logical":  # whose indices are 0 and 1
        raise InputError(
            f"Column {quote(name)} holds text ({quote_all(data.levels[name][:3])}) where the formula needs "
            "numbers. Correct its cells, or fit it as a factor, outside any calculation."
        )
    return cells(data, name)


def require_finite(values: FloatArray, term: Node, data: Dataset) -> FloatArray:
    if not np.isfinite(values).all():
        row = int(np.isfinite(values).argmin())
        names = [name for name in dict.fromkeys(term.columns()) if name not in data.levels]
        given = "".join(f", {spell(name)} = {data.columns[name][row]:g}" for name in names[:3])
        raise InputError(
            f"{quote(term.text)} is not a finite number in row {data.rows[row]}{given}. "
            "Correct that row, or change the term."
        )
    return values


class Calculator:
    """Evaluates arithmetic. The first data that it sees fix the constants of scale() and center()."""

    def __init__(self) -> None:
        self._learnt: dict[Node, Any] = {}

    def __call__(self, node: Node, data: Dataset, term: Node) -> FloatArray:
        """Return `node` on every row, blaming `term` if it is not finite."""
        with np.errstate(all="ignore"):
            values = self.value(node, data, term)
        return require_finite(values if np.ndim(values) else np.full(len(data), values), term, data)

    def value(self, node: Node, data: Dataset, term: Node) -> Any:
        if node.kind == "column":
            return numbers(data, node.value)
        if node.kind in ("number", "pi"):
            return node.value
        if node.calls(*_LEARNT):
            return self._standardise(node, self(node.parts[0], data, term))
        if test := _label_test(node):
            return (self._has_label(node, data, *test) == (node.value[0] == "==")).astype(float)
        # What is compared is checked first, since a NaN would pass for true or false.
        evaluate = self if node.kind in LOGICAL else self.value
        result, *others = (evaluate(part, data, term) for part in node.parts)
        if node.kind == "negation":
            return np.logical_not(result).astype(float)
        if node.kind == "call":
            return FUNCTIONS[node.value](result)
        if node.kind == "sign":
            return -result if node.value == "-" else result
        for operator, other in zip(node.value, others, strict=True):
            result = _OPERATORS[operator](result, other)
        return result.astype(float) if node.kind in LOGICAL else result

    def _standardise(self, node: Node, values: FloatArray) -> FloatArray:
        if node not in self._learnt:
            spread = 1.0 if node.value == "center" else values.std(ddof=1) if np.ptp(values) else 0.0
            if not 0 < spread < np.inf:
                raise InputError(f"{quote(node.text)} would divide by an sd of {spread:g}. Leave it out.")
            self._learnt[node] = values.mean(), spread
        centre, spread = self._learnt[node]
        return (values - centre) / spread

    def _has_label(self, node: Node, data: Dataset, name: str, label: str) -> np.ndarray:
        found, index = np.unique(cells(data, name), return_inverse=True)
        labels = [label_of(data, name, value) for value in found.tolist()]
        if node not in self._learnt and label not in labels:
            raise InputError(f"Column {quote(name)} has no {quote(label)}. Use one of {quote_all(labels)}.")
        self._learnt[node] = True
        return np.array([own == label for own in labels], dtype=bool)[index]


def label_of(data: Dataset, name: str | None, value: float) -> str:
    if name is None:
        return write_number(value)
    if name in data.levels:
        return data.levels[name][int(value)]
    return date_text(value) if data.kinds.get(name) == "date" else write_number(value)
