"""Open whatever the user handed over."""

import gzip
import io
import os
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rjmcmc.errors import InputError
from rjmcmc.tables.cells import Spelling, as_text, fold
from rjmcmc.tables.frames import entries_of, length_of
from rjmcmc.tables.table import Table
from rjmcmc.words import quote

MAX_BYTES = 500_000_000
MAX_WORKBOOK_BYTES = 50_000_000  # workbooks are compressed
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_GZIP_START = b"\x1f\x8b"


def read_table(
    data: Any,
    *,
    sheet: str | int | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    missing: str | float | Iterable[str | float] | None = None,
    case: str | None = None,
    encoding: str | None = None,
    rows_like: str | None = None,
) -> Table:
    """Read a table as its owner saved it.

    Parameters
    ----------
    data
        A path, "-" for standard input, a data frame, a mapping of columns, or a Table.
    sheet
        A workbook's sheet, by name or by position from 1. By default, the first with anything in it.
    decimal, date_order
        "point" or "comma"; "dmy", "mdy" or "ymd". Needed only where a column leaves it open.
    missing
        What marks a missing value, in place of NA and the like: a list, or one string with commas between.
        With ``[]``, the label NA is a level and -999 is a number.
    case
        "merge" or "keep", for labels such as north and North.
    encoding
        Of a text file that is not in UTF-8, UTF-16 or Windows-1252, such as "shift_jis".
    rows_like
        In a mapping, the entry whose length is the number of rows. By default, the commonest length.
    """
    if decimal not in (None, "point", "comma"):
        raise InputError(f"--decimal must be point or comma, not {quote(decimal)}.")
    if date_order not in (None, "dmy", "mdy", "ymd"):
        raise InputError(f"--date-order must be dmy, mdy or ymd, not {quote(date_order)}.")
    if case not in (None, "merge", "keep"):
        raise InputError(f"--case must be merge or keep, not {quote(case)}.")
    _require_encoding(encoding)
    spelling = Spelling(decimal, date_order, _missing_texts(missing), case, encoding)
    if isinstance(data, Table):
        if sheet is not None or spelling != Spelling():
            raise InputError("This table has been read already. Give the options when it is first read.")
        return data
    if not isinstance(data, str | os.PathLike):
        return _read_columns(data, rows_like, spelling)
    try:
        return _read_file(data, sheet, spelling)
    except InputError as error:
        source = "standard input" if data == "-" else repr(os.fspath(data)[-200:])
        raise InputError(f"Cannot read {source}. {error}") from None


def read_table_or_constants(data: Any) -> Table:
    """Read data that need have no columns. None, or a mapping of constants alone, makes one empty row."""
    constants = {} if data is None else data
    if not isinstance(constants, Mapping) or any(length_of(entry) for _, entry in entries_of(constants)):
        return read_table(data)
    named = {str(name).strip(): entry for name, entry in constants.items()}
    return Table((), [], np.ones(1, dtype=np.int64), Spelling(), constants=named, _in_memory=True)


def _require_encoding(encoding: str | None) -> None:
    try:
        "x".encode("utf-8" if encoding is None else encoding)
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"There is no encoding {quote(encoding)}. Give --encoding a name such as cp1250 or shift_jis."
        ) from None


def _missing_texts(missing: Any) -> tuple[str, ...] | None:
    if missing is None:
        return None
    if isinstance(missing, str):
        missing = missing.split(",")
    elif not isinstance(missing, Iterable):
        missing = [missing]
    return tuple(text for value in missing if (text := as_text(value, Spelling())))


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
    if raw.startswith(_GZIP_START) and len(raw) <= MAX_BYTES:
        raw = _decompressed(raw)
    is_workbook = raw.startswith(_WORKBOOK_STARTS)
    if len(raw) > (limit := MAX_WORKBOOK_BYTES if is_workbook else MAX_BYTES):
        raise InputError(f"It is over {limit // 10**6} MB. Save only the columns and rows you need, as CSV.")
    if not raw:
        raise InputError("It is empty. Check that the table was saved whole.")
    if is_workbook:
        from rjmcmc.tables.workbook import read_workbook

        return read_workbook(raw, sheet, spelling)
    from rjmcmc.tables.delimited import read_delimited

    return read_delimited(raw, spelling)


def _decompressed(raw: bytes) -> bytes:
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(raw)).read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise InputError("It is a gzip file that is damaged or cut short. Copy it again.") from None


def _read_columns(data: Any, rows_like: str | None, spelling: Spelling) -> Table:
    entries = [(str(name).strip(), entry, length_of(entry)) for name, entry in entries_of(data)]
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
