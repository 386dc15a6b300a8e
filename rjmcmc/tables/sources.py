"""Open whatever the user handed over."""

import io
import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rjmcmc.errors import InputError
from rjmcmc.tables.cells import Spelling
from rjmcmc.tables.table import Table, as_text, fold
from rjmcmc.words import quote, quote_all

MAX_BYTES = 200_000_000
MAX_WORKBOOK_BYTES = 50_000_000  # workbooks are compressed
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(
    data: Any,
    *,
    sheet: str | int | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    rows_like: str | None = None,
) -> Table:
    """Read a table as its owner saved it.

    Parameters
    ----------
    data
        A path, "-" for standard input, a DataFrame, a mapping of columns, or a Table.
    sheet
        A workbook's sheet, by name or by position from 1. By default, the first with anything in it.
    decimal, date_order
        "point" or "comma"; "dmy", "mdy" or "ymd". Needed only where a column leaves it open.
    rows_like
        In a mapping, the entry whose length is the number of rows. By default, the commonest length.
    """
    if isinstance(data, Table):
        return data
    if decimal not in (None, "point", "comma"):
        raise InputError(f"--decimal must be point or comma, not {quote(decimal)}.")
    if date_order not in (None, "dmy", "mdy", "ymd"):
        raise InputError(f"--date-order must be dmy, mdy or ymd, not {quote(date_order)}.")
    spelling = Spelling(decimal, date_order)
    if isinstance(data, str | os.PathLike):
        try:
            return _read_file(data, sheet, spelling)
        except InputError as error:
            source = "standard input" if data == "-" else repr(os.fspath(data)[-200:])
            raise InputError(f"Cannot read {source}. {error}") from None
    if isinstance(data, Mapping) or (hasattr(data, "columns") and hasattr(data, "items")):
        return _read_columns(data, rows_like, spelling)
    raise InputError(
        f"The data must be a path, a pandas DataFrame or a mapping such as {{'y': values}}, "
        f"not {type(data).__name__}."
    )


def _read_file(path: str | os.PathLike[str], sheet: str | int | None, spelling: Spelling) -> Table:
    try:
        if path == "-":
            raw = sys.stdin.buffer.read(MAX_BYTES + 1)
        elif Path(path).expanduser().is_dir():
            raise InputError("It is a folder. Name the table's file.")
        else:
            with Path(path).expanduser().open("rb") as file:
                raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{error.strerror}. Check the path and its permissions.") from None
    is_workbook = raw.startswith(_WORKBOOK_STARTS)
    if len(raw) > (limit := MAX_WORKBOOK_BYTES if is_workbook else MAX_BYTES):
        raise InputError(f"It is over {limit // 10**6} MB. Save only the columns and rows you need, as CSV.")
    if not raw:
        raise InputError("It is empty. Check that the table was saved whole.")
    if is_workbook:
        return _read_workbook(raw, sheet, spelling)
    from rjmcmc.tables.delimited import read_delimited

    return read_delimited(raw, spelling)


def _read_workbook(raw: bytes, sheet: str | int | None, spelling: Spelling) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    from rjmcmc.tables.layout import build_table

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        names = [entry.name for entry in book.sheets_metadata if entry.visible == SheetVisibleEnum.Visible]
        wanted = names
        if sheet is not None:
            wanted = [name for name in book.sheet_names if fold(name) == fold(str(sheet))]
            wanted = wanted or [name for place, name in enumerate(names, 1) if str(place) == str(sheet)]
            if not wanted:
                raise InputError(
                    f"It has no sheet {quote(sheet)}. Pass --sheet with one of {quote_all(names)}."
                )
        pages = (book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted)
        page = next((page for page in pages if page.start), None)
    except CalamineError as error:
        raise InputError(
            f"It does not open as a workbook ({quote(error)}). Save the table as CSV or .xlsx."
        ) from None
    if page is None:
        raise InputError(f"There is nothing in {quote_all(wanted)}. Check the workbook, or --sheet.")
    # The rows come from the top of the sheet, empty ones included, so the count is the sheet's own.
    typed: Iterator[list[Any]] = page.iter_rows(preserve_errors=True)
    rows = (
        (number, [as_text(getattr(cell, "value", cell), spelling.decimal) for cell in cells])
        for number, cells in enumerate(typed, 1)
    )
    choice = f"Read sheet {quote(page.name)} of {quote_all(names)}. Pass --sheet for another."
    try:
        table = build_table(rows, spelling)
    except InputError as error:
        raise InputError(f"{error} {choice}" if len(wanted) > 1 else str(error)) from None
    if len(wanted) > 1:
        table.notes = (choice, *table.notes)
    return table


def _length(entry: Any) -> int | None:
    """Return the length of what could be a column, and None for scalars and matrices."""
    if isinstance(entry, Sequence) and not isinstance(entry, str | bytes):
        return len(entry) if not entry or np.ndim(np.asarray(entry[0], dtype=object)) == 0 else None
    return len(entry) if getattr(entry, "ndim", None) == 1 else None


def _read_columns(data: Any, rows_like: str | None, spelling: Spelling) -> Table:
    entries = [(str(name).strip(), entry, _length(entry)) for name, entry in data.items()]
    lengths = [(name, length) for name, _, length in entries if length is not None]
    counts = (
        [length for name, length in lengths if name == rows_like]
        or [length for name, length in lengths if rows_like and fold(name) == fold(rows_like)]
        or [length for length, _ in Counter(length for _, length in lengths).most_common(1)]
    )
    if not counts or not counts[0]:
        raise InputError("The data have no rows. Give each column as a list or array with a value per row.")
    rows = counts[0]
    return Table(
        tuple(name for name, _, length in entries if length == rows),
        [entry for _, entry, length in entries if length == rows],
        np.arange(1, rows + 1, dtype=np.int64),
        spelling,
        constants={name: entry for name, entry, length in entries if length != rows},
        _in_memory=True,
    )
