"""Named columns, each converted only when it is asked for."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import InputError
from rjmcmc.tables import cells
from rjmcmc.tables.cells import CellError, Spelling
from rjmcmc.words import quote, quote_all


def fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def as_text(value: object, decimal: str | None) -> str:
    """Write a typed cell so that it reads back the same among cells that were text all along."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float | np.floating):
        text = "" if np.isnan(value) else repr(float(value)).removesuffix(".0")
        return text.replace(".", ",") if decimal == "comma" else text
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return "" if value is None else str(value).strip()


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
    _in_memory: bool = False

    def __repr__(self) -> str:
        return f"<Table of {len(self.row_numbers)} rows: {quote_all(self.names)}>"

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
        """Return "number", "date" or "text": whichever most of the column is."""
        if str(getattr(self._column(name), "dtype", "")) == "category":
            return "text"
        return self._kind(self._values(name))

    def numbers(self, name: str) -> FloatArray:
        """Return a new array, with NaN where missing. Dates count days since 1970-01-01."""
        values = self._values(name)
        try:
            if values.dtype.kind == "M":
                return (values - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
            if values.dtype.kind == "T":
                parse = cells.parse_dates if self._kind(values) == "date" else cells.parse_numbers
                numbers = parse(values, self._spelling)
            else:
                numbers = values.astype(np.float64)
            if np.isinf(numbers).any():
                raise CellError(np.isinf(numbers).argmax(), "is infinite. Mend it, or leave the cell empty")
        except CellError as error:
            index, problem = error.args
            place = f"Column {quote(self.resolve(name))}, row {self.row_numbers[index]}"
            raise InputError(f"{place}: {quote(values[index])} {problem}.") from None
        return numbers

    def labels(self, name: str) -> list[str | None]:
        """Return each row's level, or None. Numbers and dates get one spelling whatever their source."""
        values = self._values(name)
        kind = self._kind(values)
        try:
            numbers = None if kind == "text" else self.numbers(name)
        except InputError:
            numbers = None
        if numbers is not None and np.isnan(numbers).all() and values.dtype.kind == "T":
            numbers, kind = None, "text"  # nothing but "None", say
        # In memory there are None and NaN to say "missing", so the text "NA" is meant as a level.
        missing = {""} if self._in_memory and kind == "text" else cells.NO_LABEL
        levels: dict[str, str | None] = {}
        labels = []
        for index, text in enumerate(values.astype(np.dtypes.StringDType()).tolist()):
            if text not in levels:
                if numbers is None:
                    plain = re.sub(r"^(-?\d+)\.00?$", r"\1", unicodedata.normalize("NFC", text))
                    levels[text] = None if text in missing else plain
                else:
                    levels[text] = _label(text, numbers[index], kind)
            labels.append(levels[text])
        return labels

    def _matches(self, name: str) -> list[str]:
        known = (*self.names, *self.constants)
        if self.headerless or name in known:
            return [own for own in known if self.headerless or own == name]
        return [own for own in known if fold(own) == fold(name)]

    def _column(self, name: str) -> Any:
        own = self.resolve(name)
        if own in self.constants:
            shape = np.asarray(self.constants[own], dtype=object).shape
            size = f"{' x '.join(map(str, shape)) or 1} value(s)"
            raise InputError(
                f"{quote(own)} has {size}, but the table has {len(self.row_numbers)} rows. "
                "Give it one value per row."
            )
        return self._columns[self.names.index(own)]

    def _values(self, name: str) -> np.ndarray:
        """Return the column as NumPy numbers or dates where it is stored so, and otherwise as text."""
        column = self._column(name)
        if not self._in_memory:
            return column
        if np.ma.is_masked(column):
            column = column.tolist()
        dtype = getattr(column, "dtype", None)
        if isinstance(dtype, np.dtype) and dtype.kind in "biufM":
            return np.asarray(column)
        if hasattr(column, "notna"):  # pandas has missing values of its own
            column = column.astype(object).where(column.notna(), None).tolist()
        texts = [as_text(value, self._spelling.decimal) for value in column]
        return np.array(texts, dtype=np.dtypes.StringDType())

    @staticmethod
    def _kind(values: np.ndarray) -> str:
        if values.dtype.kind != "T":
            return "date" if values.dtype.kind == "M" else "number"
        filled = values[(values != "") & (values != "NA")]
        sample = filled[:: len(filled) // 2000 | 1].tolist()
        if {cell.lower() for cell in sample} - cells.NO_VALUE <= cells.TRUTH.keys():
            return "number"
        counts: Counter[str] = Counter()
        for cell, count in Counter(sample).items():
            counts[cells.kind_of(cell)] += count
        return max(("number", "date", "text"), key=counts.__getitem__)


def _label(text: str, number: float, kind: str) -> str | None:
    if np.isnan(number):
        return None
    if kind == "date":
        moment = str(np.datetime64(round(number * 86_400_000), "ms"))
        return moment.removesuffix(".000").removesuffix("T00:00:00")
    if text.lower() in cells.TRUTH:
        return text.capitalize()
    # Codes keep their leading zeros, and the digits that a float would lose.
    return text if text.isascii() and text.isdigit() else as_text(number + 0.0, None)
