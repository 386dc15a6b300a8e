"""The things that terms multiply, each with what it learnt from the fitted data."""

import contextlib

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import InputError
from rjmcmc.formulas.arithmetic import Calculator, cells, label_of, numbers
from rjmcmc.formulas.syntax import Node
from rjmcmc.formulas.terms import poly_options
from rjmcmc.numerics.orthogonal import OrthogonalBasis
from rjmcmc.records import Dataset
from rjmcmc.tables.cells import TRUTH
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


class Levels:
    """The distinct values of a column or a calculation, found again in other data by their labels."""

    def __init__(self, node: Node, data: Dataset) -> None:
        self.node, self._calculate = node.parts[0].bare() if node.calls("C", "factor") else node, Calculator()
        self.column = self.node.value if self.node.kind == "column" else None
        self._text = self.column in data.levels
        self.labels = [label_of(data, self.column, value) for value in np.unique(self._cells(data)).tolist()]
        self._by_label = {label: index for index, label in enumerate(self.labels)}
        self._by_number: dict[float | None, int] = {None: -1}
        for index, number in enumerate(map(_as_number, self.labels)):  # "01" beside "1" matches neither
            self._by_number[number] = -1 if number in self._by_number else index

    def _cells(self, data: Dataset) -> FloatArray:
        return cells(data, self.column) if self.column else self._calculate(self.node, data, self.node)

    def index(self, data: Dataset) -> IntArray:
        """Return each row's place in `labels`, or -1."""
        found, places = np.unique(self._cells(data), return_inverse=True)
        labels = [label_of(data, self.column, value) for value in found.tolist()]
        if self._text == (self.column in data.levels):
            known = [self._by_label.get(label, -1) for label in labels]
        else:  # one side was read as numbers, which lost spellings such as "007"
            known = [self._by_label.get(own, self._by_number.get(_as_number(own), -1)) for own in labels]
        return np.array(known, dtype=np.int64)[places]


class Factor(Levels):
    """Levels that each have a coefficient, so that a new one cannot be predicted."""

    def __init__(self, node: Node, data: Dataset) -> None:
        super().__init__(node, data)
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

    def values(self, data: Dataset) -> np.ndarray:
        """Return (labels, rows) indicators."""
        index = self.index(data)
        if (index < 0).any():
            row = index.argmin()
            label = label_of(data, self.column, self._cells(data)[row])
            raise InputError(
                f"Column {quote(self.column or self.node.text)}, row {data.rows[row]}: the level "
                f"{quote(label)} was not in the fitted data. Use one of {quote_all(self.labels)}."
            )
        return np.arange(len(self.labels))[:, None] == index


def _as_number(label: str) -> float | None:
    with contextlib.suppress(ValueError):
        return float(label)
    return TRUTH.get(label.lower())
