"""The things that terms multiply, each with what it learnt from the fitted data."""

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import InputError
from rjmcmc.formulas.arithmetic import Calculator, cells, label_of, numbers, unwrapped
from rjmcmc.formulas.splines import SplineBasis
from rjmcmc.formulas.syntax import Node, write_number
from rjmcmc.formulas.terms import baseline, poly_options
from rjmcmc.numerics.orthogonal import OrthogonalBasis
from rjmcmc.records import Dataset
from rjmcmc.tables.cells import TRUTH, as_number
from rjmcmc.tables.labels import LOGICAL_LEVELS
from rjmcmc.words import quote, quote_all

MAX_LEVELS = 2_000


class Numeric:
    """A column, a calculation or a polynomial."""

    def __init__(self, node: Node, data: Dataset) -> None:
        self.node, self._calculate = node, Calculator()
        self._degree, raw = poly_options(node) if node.calls("poly") else (0, True)
        self.labels = [f"{node.text}[{power + 1}]" for power in range(self._degree)] or [node.text]
        x = self._calculate(node.parts[0] if self._degree else node, data, node)
        self._basis = None
        if not raw:
            with np.errstate(all="ignore"):
                self._basis = OrthogonalBasis.fit(x, self._degree)[0] if np.ptp(x) else None
            if self._basis is None or self._basis.degree < self._degree:
                raise InputError(
                    f"{quote(node.text)} needs {self._degree + 1} clearly different values of "
                    f"{quote(node.parts[0].text)}. Lower the degree, or leave it out."
                )

    def values(self, data: Dataset) -> FloatArray:
        """Return (labels, rows) values."""
        if self.node.kind == "column":
            return numbers(data, self.node.value)[None]
        if not self._degree:
            return self._calculate(self.node, data, self.node)[None]
        x = self._calculate(self.node.parts[0], data, self.node)
        return self._basis.at(x)[1:] if self._basis else x ** np.arange(1, self._degree + 1)[:, None]


class Spline:
    def __init__(self, node: Node, data: Dataset) -> None:
        self.node, self._calculate = node, Calculator()
        self._basis = SplineBasis(node, self._calculate(node.parts[0], data, node))
        count = self._basis.options.columns
        self.labels = [f"{node.text}[{j + 1}]" for j in range(count)] if count > 1 else [node.text]

    def values(self, data: Dataset) -> FloatArray:
        return self._basis.at(self._calculate(self.node.parts[0], data, self.node))


class Levels:
    """The distinct values of a column or a calculation, found again in other data by their labels."""

    def __init__(self, node: Node, data: Dataset, logical: bool = False) -> None:
        self.node, self._calculate, self._logical = unwrapped(node), Calculator(), logical
        self.column = self.node.value if self.node.kind == "column" else None
        self._is_text = self.column in data.levels
        self.labels = [self._label(data, value) for value in np.unique(self._cells(data)).tolist()]
        if node.calls("relevel"):
            first = baseline(node)
            if first not in self.labels:
                known = quote_all(self.labels)
                raise InputError(f"{quote(self.node.text)} has no level {quote(first)}. Use one of {known}.")
            self.labels = [first, *(label for label in self.labels if label != first)]
        self._by_label = {label: index for index, label in enumerate(self.labels)}
        self._by_number: dict[float | None, int] = {None: -1}
        for index, number in enumerate(map(_as_number, self.labels)):  # "01" beside "001" matches neither
            self._by_number[number] = -1 if number in self._by_number else index

    def _cells(self, data: Dataset) -> FloatArray:
        return cells(data, self.column) if self.column else self._calculate(self.node, data, self.node)

    def _label(self, data: Dataset, value: float) -> str:
        return LOGICAL_LEVELS[int(value)] if self._logical else label_of(data, self.column, value)

    def index(self, data: Dataset) -> IntArray:
        """Return each row's place in `labels`, or -1."""
        found, places = np.unique(self._cells(data), return_inverse=True)
        labels = [self._label(data, value) for value in found.tolist()]
        known = [self._by_label[own] if own in self._by_label else self._respelt(own) for own in labels]
        return np.array(known, dtype=np.int64)[places]

    def _respelt(self, label: str) -> int:
        """A program that read 007 as a number writes 7. Any other spelling is meant as a new label."""
        number = _as_number(label)
        is_plain = number is not None and label in (write_number(number), *LOGICAL_LEVELS)
        return self._by_number.get(number, -1) if is_plain or not self._is_text else -1


class Factor(Levels):
    """Levels that each have a coefficient, so that a new one cannot be predicted."""

    def __init__(self, node: Node, data: Dataset, logical: bool) -> None:
        super().__init__(node, data, logical)
        name, count = quote(self.node.text if self.column is None else self.column), len(self.labels)
        if count == 1:
            raise InputError(f"{name} has one level only, {quote(self.labels[0])}. Leave it out.")
        if count == len(data):
            raise InputError(
                f"{name} has a different level on every row, like an identifier. Leave it out, "
                f"as in {f'y ~ . - {self.node.text}'!r}."
            )
        if count > MAX_LEVELS:
            raise InputError(f"{name} has {count:,} levels, over the limit of {MAX_LEVELS:,}. Use (1 | g).")

    def _respelt(self, label: str) -> int:
        """There can be no new level, so 2.50 can only be the fitted 2.5."""
        return self._by_number.get(_as_number(label), -1)

    def values(self, data: Dataset) -> np.ndarray:
        """Return (labels, rows) indicators."""
        index = self.index(data)
        if (index < 0).any():
            row = index.argmin()
            label = self._label(data, self._cells(data)[row])
            raise InputError(
                f"Column {quote(self.column or self.node.text)}, row {data.rows[row]}: the level "
                f"{quote(label)} was not in the fitted data. Use one of {quote_all(self.labels)}."
            )
        return np.arange(len(self.labels))[:, None] == index


def _as_number(label: str) -> float | None:
    return TRUTH.get(label.lower(), as_number(label))
