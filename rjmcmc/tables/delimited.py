"""From the bytes of a text file to rows of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, takewhile

import chardet

from rjmcmc.errors import InputError
from rjmcmc.tables.cells import COMMA, Spelling, decimal_shown, is_value, kind_of, tidy
from rjmcmc.tables.layout import HEAD_ROWS, Row, build_table
from rjmcmc.tables.table import Table
from rjmcmc.words import quote

# Left to choose among all encodings, a detector takes short Western files for Asian or Baltic ones.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
ONE_COLUMN = "\x1f"  # a separator that splits nothing, so that quotes are still undone
_SNIFFED_CHARACTERS = 100_000  # of each line, in choosing the separator
_SNIFFED_IN_ALL, _FEWEST_SNIFFED = 1_000_000, 50  # characters; lines, however long
_MOST_BREAKS = 50  # in the cells of one row


def read_delimited(raw: bytes, spelling: Spelling) -> Table:
    encoding = spelling.encoding or _detected(raw)
    try:
        table = _read_lines(io.TextIOWrapper(io.BytesIO(raw), encoding), spelling)
    except UnicodeError:
        raise InputError(f"It is not text in {encoding}. Name the right one with --encoding.") from None
    if encoding == "Windows-1252" and not spelling.encoding:
        note = "The file is read as Windows-1252. If names or labels look wrong, pass --encoding."
        table.notes = (note, *table.notes)
    return table


def _detected(raw: bytes) -> str:
    found = chardet.detect(raw, max_bytes=len(raw), include_encodings=ENCODINGS, no_match_encoding=None)
    if found["encoding"] is None:
        raise InputError(
            "It is neither a workbook nor text in UTF-8, UTF-16 or Windows-1252. Name its encoding, as in "
            "--encoding shift_jis, or save the table as CSV in UTF-8 or as .xlsx."
        )
    return found["encoding"]


def _read_lines(lines: Iterator[str], spelling: Spelling) -> Table:
    head = list(islice(lines, HEAD_ROWS))
    if head:
        head[0] = head[0].removeprefix("\N{BYTE ORDER MARK}")  # which --encoding utf-8 leaves in
    if declared := re.fullmatch(r'"?sep=(.)"?[,;\s]*', head[0] if head else "", re.I):
        head[0] = "\n"
    sample = [line.rstrip("\n") for line in head if line.strip() and not line.startswith(("#", "```"))]
    del sample[max(_FEWEST_SNIFFED, _SNIFFED_IN_ALL // max(map(len, sample), default=1)) :]
    comments = list(takewhile(lambda line: line.startswith("#"), head))
    if comments and sample and is_value(sample[0]):  # NumPy's savetxt writes the header as a comment
        sample.insert(0, comments[-1].lstrip("# "))
    separator = declared[1] if declared else _separator(sample, spelling)
    if separator not in (",", ONE_COLUMN):
        marks = {decimal_shown(cell.strip()) for row in _split(sample, separator) for cell in row}
        in_doubt = "comma" in marks or (separator == ";" and "point" not in marks)
        spelling = replace(spelling, point_may_group=in_doubt)
    # Between commas, an extra cell is more often half of a decimal number than an unquoted row name.
    row_names = separator != "," or any(line.startswith('"') for line in sample[-1:])
    return build_table(_rows(chain(head, lines), separator), spelling, row_names=row_names)


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """Split each line by itself, so that a stray quote cannot sway the choice of separator."""
    return (cells for line in lines for _, cells in _rows([line[:_SNIFFED_CHARACTERS]], separator))


def _separator(sample: list[str], spelling: Spelling) -> str:
    """Choose the separator that gives most lines one width; commas and spaces lose ties."""
    best, most = ONE_COLUMN, 0
    for separator in "\t;|, ":
        for width, count in Counter(map(len, _split(sample, separator))).most_common(1):
            if width > 1 and count > most:
                best, most = separator, count
    if best not in ", ":
        return best
    # Commas and spaces also occur inside values: 1,5 and 1 234 and 31 Jan 2024.
    start = next((index for index, line in enumerate(sample) if is_value(line)), len(sample))
    whole = [kind_of(line) in ("date", "missing") or _is_one_number(line) for line in sample[start:]]
    if 2 * sum(whole) <= len(sample) - 1 or sum(whole) < 0.8 * len(whole):
        first = next(_split(sample, best))
        words = (
            best == " " and len(first) == 1 and not any(map(is_value, sample[-1].replace('"', "").split()))
        )
        return ONE_COLUMN if words else best
    if start == 0 and not spelling.decimal and best == ",":
        raise InputError(
            f"{quote(next(line for line in sample if best in line))} could be one number or two, and there "
            "is no header. Add a line of column names, or pass --decimal comma for a single column."
        )
    one_name = start == 0 or len(next(_split([sample[start - 1]], best))) == 1
    return ONE_COLUMN if one_name or (best == "," and spelling.decimal == "comma") else best


def _is_one_number(line: str) -> bool:
    line = tidy(line.strip())
    return bool(COMMA.fullmatch(line) or decimal_shown(line))


def _rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = 1
    try:
        for cells in reader:
            if breaks := reader.line_num - number:
                # A cell may hold line breaks, but not what looks like whole rows.
                swallowed = sum(cell.count(separator) for cell in cells if "\n" in cell)
                if swallowed >= breaks * (len(cells) - 1) or breaks > _MOST_BREAKS:
                    raise csv.Error
            yield number, cells
            number = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"Row {number} has a cell that runs on, as after a quote that is never closed. Correct that cell."
        ) from None
