"""What may be calculated from columns. Archives store formulas, so nothing outside these tables is called."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import InputError
from rjmcmc.formulas.syntax import Node, spell, write_number
from rjmcmc.records import Dataset
from rjmcmc.words import quote, quote_all

FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "I": np.positive, "log": np.log, "log2": np.log2, "log10": np.log10, "log1p": np.log1p, "exp": np.exp,
    "sqrt": np.sqrt, "abs": np.abs, "sin": np.sin, "cos": np.cos, "tan": np.tan, "tanh": np.tanh,
    "logit": lambda p: np.log(p) - np.log1p(-p),
}  # fmt: skip
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "**": np.power,
    "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal,
    "==": np.equal, "!=": np.not_equal,
}  # fmt: skip
_LEARNT, _WHOLE_TERMS = ("scale", "center"), ("C", "factor", "poly", "offset")


def require_arithmetic(node: Node) -> None:
    """Refuse whatever a `Calculator` could not evaluate."""
    if _label_test(node):
        return
    if node.calls(*_WHOLE_TERMS):
        raise InputError(f"{quote(node.text)} cannot be calculated with. Write it as a term of its own.")
    if node.kind == "call" and not node.calls(*FUNCTIONS, *_LEARNT):
        known = ", ".join([*FUNCTIONS, *_LEARNT, *_WHOLE_TERMS])
        raise InputError(f"Formulas have no function {quote(node.value)}. They have: {known}.")
    if node.kind == "call" and len(node.parts) > 1:
        raise InputError(f"{quote(node.text)} has too many arguments. Give {node.value}() one.")
    if node.kind in ("bar", "colon", "dot", "option", "string"):
        raise InputError(f"{quote(node.text)} is not arithmetic. Use columns, numbers and + - * / ** there.")
    for part in node.parts:
        require_arithmetic(part)


def _label_test(node: Node) -> tuple[str, str] | None:
    """Return the column and the label of a comparison like `site == 'north'`."""
    if node.kind != "comparison" or node.value[0] not in ("==", "!="):
        return None
    sides = {part.kind: part.value for part in node.parts}
    return (sides["column"], sides["string"]) if sides.keys() == {"column", "string"} else None


def cells(data: Dataset, name: str) -> FloatArray:
    values = data.columns.get(name)
    if values is None or values.ndim != 1:
        raise InputError(f"The formula needs a column {quote(name)}. Give it one value per row.")
    return values


def numbers(data: Dataset, name: str) -> FloatArray:
    if name in data.levels:
        raise InputError(
            f"Column {quote(name)} holds text ({quote_all(data.levels[name][:3])}) where the formula needs "
            "numbers. Mend its cells, or fit it as a factor, outside any calculation."
        )
    return cells(data, name)


def require_finite(values: FloatArray, term: Node, data: Dataset) -> FloatArray:
    if not np.isfinite(values).all():
        row = int(np.isfinite(values).argmin())
        names = [name for name in dict.fromkeys(term.columns()) if name not in data.levels]
        given = "".join(f", {spell(name)} = {data.columns[name][row]:g}" for name in names[:3])
        raise InputError(
            f"{quote(term.text)} is not a finite number in row {data.rows[row]}{given}. "
            "Mend that row, or change the term."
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
        if node.kind == "comparison":  # checked on each side, since a NaN would pass for "false"
            return _OPERATORS[node.value[0]](*(self(part, data, term) for part in node.parts)).astype(float)
        result, *others = (self.value(part, data, term) for part in node.parts)
        if node.kind == "call":
            return FUNCTIONS[node.value](result)
        if node.kind == "sign":
            return -result if node.value == "-" else result
        for operator, other in zip(node.value, others, strict=True):
            result = _OPERATORS[operator](result, other)
        return result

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
    return data.levels[name][int(value)] if name is not None and name in data.levels else write_number(value)
