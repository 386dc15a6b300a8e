"""Named columns, each converted only when it is asked for."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.errors import InputError
from rjmcmc.tables import cells, frames
from rjmcmc.tables.cells import CellError, NotANumber, Spelling, TextArray, as_text, fold
from rjmcmc.tables.labels import Factor, factor_of, missing_labels
from rjmcmc.tables.missing import listed_as_missing, suspected_codes
from rjmcmc.words import counted, listed, named_rows, quote, quote_all


@dataclass(eq=False, repr=False)
class Table:
    """What `read_table` returns. `notes` tells the user what was skipped or assumed."""

    names: tuple[str, ...]
    _columns: Sequence[Any]
    row_numbers: IntArray
    _spelling: Spelling
    constants: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    headerless: bool = False
    blank_rows: Sequence[int] = ()  # the numbers of rows with nothing in them, which the columns leave out
    with_footer: "Table | None" = None  # the same, with the last rows that were taken for totals
    _in_memory: bool = False
    _texts: dict[str, TextArray] = field(default_factory=dict, init=False)  # of columns of objects, once read
    _kinds: dict[str, str] = field(default_factory=dict, init=False)
    _plain: dict[str, FloatArray] = field(
        default_factory=dict, init=False
    )  # found with a kind, until asked for

    def __repr__(self) -> str:
        return f"<Table of {len(self.row_numbers)} rows: {quote_all(self.names)}>"

    @property
    def options(self) -> dict[str, Any]:
        """The arguments of `read_table` that settled how cells are read."""
        given = {key: getattr(self._spelling, key) for key in cells.OPTIONS}
        return {key: value for key, value in given.items() if value is not None}

    def following(self, options: Mapping[str, Any]) -> "Table":
        """Take `missing` and `case` from the options of another table, unless this one has its own."""
        chosen = {**options, **self.options}
        spelling = replace(self._spelling, missing=chosen.get("missing"), case=chosen.get("case"))
        return replace(self, _spelling=spelling)

    def has(self, name: str) -> bool:
        return bool(self._matches(name))

    def resolve(self, name: str) -> str:
        """Return the column's own name, forgiving case, stray spaces and Unicode form."""
        matches = self._matches(name)
        if len(matches) > 1:
            raise InputError(
                f"{quote(name)} matches several columns: {quote_all(matches)}. Give each a name of its own."
            )
        if not matches:
            folded = {fold(own): own for own in self.names}
            nearest = difflib.get_close_matches(fold(name), folded, n=1)
            hint = f" Did you mean {quote(folded[nearest[0]])}?" if nearest else ""
            message = f"There is no column {quote(name)}.{hint} Columns: {quote_all(self.names)}."
            # A wrong choice of sheet or header shows itself here first.
            raise InputError(" ".join([message, *self.notes]))
        return matches[0]

    def kind(self, name: str) -> str:
        """Return "number", "logical", "date", "duration" or "text": whichever most of the column is."""
        is_categorical = frames.categories_of(self._column(name)) is not None
        return "text" if is_categorical else self._kind_of_cells(name)

    def has_order(self, name: str) -> bool:
        """Say whether the column is a categorical that gives its levels an order."""
        return bool(frames.categories_of(self._column(name)))

    def is_ranked(self, name: str) -> bool:
        """Say whether that order was chosen. Unless it is ordered, a categorical sorts its levels itself."""
        column = self._column(name)
        levels = frames.categories_of(column) or []
        if not frames.is_ordered(column) and all(isinstance(level, str) for level in levels):
            return levels != sorted(levels)
        return bool(levels)

    def numbers(self, name: str, fitted: FloatArray | None = None) -> FloatArray:
        """Return a new array, with NaN where missing. Dates count days since 1970-01-01; durations, hours.

        For new rows, `fitted` holds the column's values in the fitted data.
        """
        values, kind, missing = self._values(name), self._kind_of_cells(name), self._spelling.missing
        with self._naming_the_cell(name):
            if (numbers := self._plain.pop(name, None)) is None:
                numbers = cells.parse(self._without_missing(values), kind, self._spelling)
            if kind == "number" and missing:
                numbers[np.isin(numbers, listed_as_missing(missing, values.dtype))] = np.nan
            if np.isinf(numbers).any():
                raise CellError(
                    np.isinf(numbers).argmax(), "is infinite. Correct it, or leave the cell empty"
                )
        if kind == "number" and missing is None and (codes := suspected_codes(numbers, fitted)):
            texts = [as_text(code, Spelling()) for code in codes]
            rows = named_rows(self.row_numbers[np.isin(numbers, codes)])
            raise InputError(
                f"Column {quote(self.resolve(name))}, {rows}: {listed(texts)} lies far from the other "
                f"values, like a code for a missing one. Pass --missing={','.join(texts)} if it is, or "
                "--missing '' if it is a true value."
            )
        return numbers

    def factor(self, name: str, fitted: Collection[str] = (), case: str | None = None) -> Factor:
        """Read a column as labels. For new rows, `fitted` holds the levels, which keep their meaning."""
        categories = frames.categories_of(self._column(name))
        case = case or self._spelling.case
        if case is None and categories is not None:
            case = "keep"  # since its levels were declared
        order = [as_text(value, self._spelling) for value in categories or ()]
        spelling = replace(self._spelling, case=case)
        missing = missing_labels(self.kind(name), spelling, self._in_memory).difference(fitted)
        with self._naming_the_cell(name):
            return factor_of(self._values(name), self._kind_of_cells(name), spelling, missing, order, fitted)

    def labels(self, name: str) -> list[str | None]:
        """Return each row's level, or None."""
        factor = self.factor(name)
        return [factor.levels[code] if code >= 0 else None for code in factor.codes.tolist()]

    def footer_has(self, name: str, labels: Collection[str]) -> bool:
        """Say whether any of these labels is in a row that was skipped as a footer."""
        footer = self.with_footer._values(name)[len(self.row_numbers) :] if self.with_footer else ()
        return any(text in labels for text in footer)

    def missing_notes(self, name: str, is_missing: BoolArray, as_labels: bool) -> Iterator[str]:
        """Name the words that were read as missing, if they might have been levels, and the reverse."""
        values, column = self._values(name), quote(self.resolve(name))
        if values.dtype.kind != "T":
            return
        given = self._spelling.missing
        words = Counter(text for text in values[is_missing].tolist() if text and text not in (given or ()))
        for word, count in words.most_common(3):
            start = f"In {column}, {quote(word)} is read as missing, in {counted(count, 'row')}."
            if as_labels:
                yield f"{start} If it is a level, pass --missing '' or a --missing list without it."
            elif word not in cells.NO_LABEL:
                yield start
        if as_labels and given is not None:
            for word in sorted(cells.NO_LABEL.intersection(values[~is_missing].tolist())):
                yield f"In {column}, {quote(word)} is a level, since --missing does not list it."

    @contextmanager
    def _naming_the_cell(self, name: str) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            index, problem = error.args
            own = self.resolve(name)
            if isinstance(error, NotANumber):
                term = own if own.replace(".", "_").isidentifier() else f"`{own}`"
                problem += f". If the column holds labels, write C({term}) in a formula"
            place = f"Column {quote(own)}, row {self.row_numbers[index]}"
            raise InputError(f"{place}: {quote(self._values(name)[index])} {problem}.") from None

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @cached_property
    def _by_folded_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for own in (*self.names, *self.constants):
            found[fold(own)].append(own)
        return found

    def _matches(self, name: str) -> list[str]:
        if self.headerless:
            return [*self.names, *self.constants]
        alike = self._by_folded_name.get(fold(name), [])
        return [own for own in alike if own == name] or alike

    def _column(self, name: str) -> Any:
        own = self.resolve(name)
        if own in self.constants:
            shape = np.asarray(self.constants[own], dtype=object).shape
            size = f"{' x '.join(map(str, shape)) or 1} value(s)"
            raise InputError(
                f"{quote(own)} has {size}, but the table has {len(self.row_numbers)} rows. "
                "Give it one value per row."
            )
        return self._columns[self._places[own]]

    def _values(self, name: str) -> np.ndarray:
        """Return the column as NumPy numbers or dates where it is stored so, and otherwise as text."""
        column = self._column(name)
        if not self._in_memory:
            return column
        if name not in self._texts:
            found = frames.cells_of(column)
            if isinstance(found, np.ndarray):
                return found
            texts = [as_text(value, self._spelling) for value in found]
            self._texts[name] = np.array(texts, dtype=np.dtypes.StringDType())
        return self._texts[name]

    def _without_missing(self, values: np.ndarray) -> np.ndarray:
        if values.dtype.kind == "T":
            for text in self._spelling.missing or ():
                values = np.where(values == text, "nan", values)
        return values

    def _kind_of_cells(self, name: str) -> str:
        if name not in self._kinds:
            values, spelling = self._without_missing(self._values(name)), self._spelling
            numbers = cells.plain_numbers(values)
            self._kinds[name] = cells.kind_of_column(values) if numbers is None else "number"
            if numbers is not None and spelling.decimal != "comma" and not spelling.point_may_group:
                self._plain[name] = numbers
        return self._kinds[name]
