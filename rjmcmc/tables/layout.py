"""Find the header and the data among titles, comments, units and totals."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from rjmcmc.errors import InputError
from rjmcmc.tables.cells import CellError, Spelling, TextArray, is_value, kind_of, parse_numbers
from rjmcmc.tables.table import Table
from rjmcmc.tables.units import is_unit
from rjmcmc.words import quote

Row = tuple[int, list[str]]  # the number by which a user finds it, and its cells

HEAD_ROWS = 500
_HEAD_CELLS, _FEWEST_HEAD_ROWS = 500_000, 100
MAX_CELLS = 50_000_000
_COMMENT = re.compile(r"```|#(?!N/A|NV|NAME\?|[A-Z/0]+!)")  # spreadsheet errors begin with # too
_UNIT = re.compile(r"|-|\(\D.*\)|\[.*\]")
_TOTAL = re.compile(
    r"(\w+ |sub-?)?totals?( \(.*\))?:?|(sum|summe|gesamt|somme|totale|totaal|mean|average|median|sd):?", re.I
)
_FOOT_ROWS = 20  # in which a footer is sought, and by which the head's end is judged to be data
_ROWS_UNDER_UNITS = 5  # that must show values
_CELLS_AT_ONCE = 100_000
_FEWEST_SUMMED, _MOST_SUMMED = 4, 100_000  # rows above one that is checked for being their sum
_SUM_TOLERANCE = 1e-4  # relative, since the cells may have been rounded


def build_table(rows: Iterator[Row], spelling: Spelling, *, row_names: bool = False) -> Table:
    """`row_names` allows rows one cell longer than the header, as R's write.table leaves them."""
    empty: list[Row] = []
    rows = _filled(rows, empty)
    head = list(_head(rows))
    header, start = _find_header(head)
    notes = []
    if above := [number for number, cells in head[: max(start - 1, 0)] if not _COMMENT.match(cells[0])]:
        notes.append(f"Skipped {len(above)} row(s) above the header, from row {above[0]}.")
    body = head[start:]
    if header and body and _is_units_row(body, spelling):
        notes.append(f"Skipped row {body.pop(0)[0]}, which looks like units.")
    names = header or ["column 1"]
    if header and row_names and _has_row_names(header, body):
        names = ["", *header]
        notes.append("Rows have one more cell than the header, so the first is taken as a row name.")
    numbers, grid = _gather(chain(body, rows), names, body, notes)
    before_footer = tuple(notes)
    kept = _rows_before_footer(grid, numbers, spelling, notes)
    if not kept:
        raise InputError("It has a header but no rows of data. Check that the table was saved whole.")
    # Columns without a name are row labels or margins, and `y ~ .` must not pick them up.
    columns = [grid[:, index] for index, name in enumerate(names) if name]
    names = [name for name in names if name]
    last_above = head[len(head) - len(body) - 1][0] if header else 0
    blank = _blank_rows([row for row in empty if row[0] > last_above], numbers, len(names))
    whole = Table(
        tuple(names), columns, numbers, spelling, notes=before_footer, headerless=not header, blank_rows=blank
    )
    if kept == len(numbers):
        return replace(whole, notes=tuple(notes))
    return replace(
        whole,
        _columns=[column[:kept] for column in columns],
        row_numbers=numbers[:kept],
        notes=tuple(notes),
        blank_rows=[number for number in blank if number < numbers[kept - 1]],
        with_footer=whole,
    )


def _head(rows: Iterator[Row]) -> Iterator[Row]:
    """Yield the first rows, stripped. Fewer serve if they are very wide."""
    total = 0
    for count, (number, cells) in enumerate(islice(rows, HEAD_ROWS), 1):
        yield number, list(map(str.strip, cells))
        total += len(cells)
        if total > _HEAD_CELLS and count >= _FEWEST_HEAD_ROWS:
            return


def _filled(rows: Iterator[Row], empty: list[Row]) -> Iterator[Row]:
    """Yield the rows with anything in them, and add the others to `empty`."""
    for number, cells in rows:
        if any(map(str.strip, cells)):
            yield number, cells
        else:
            empty.append((number, cells[:2]))


def _blank_rows(empty: list[Row], numbers: np.ndarray, width: int) -> list[int]:
    """Return the empty rows that stand for a row of data.

    An empty line has no cells, and is only spacing, except between the values of a single column.
    """
    is_double_spaced = len(numbers) > 2 and not np.any(np.diff(numbers) == 1)
    lines_count = width == 1 and not is_double_spaced
    return [
        number
        for number, cells in empty
        if len(cells) >= min(width, 2) or (lines_count and numbers[0] < number < numbers[-1])
    ]


def _is_units_row(body: list[Row], spelling: Spelling) -> bool:
    """Units are in brackets; or they hold no value, and have a known unit above a column of values."""
    cells, below = body[0][1], [cells for _, cells in body[1 : 1 + _ROWS_UNDER_UNITS]]
    if all(map(_UNIT.fullmatch, cells)):
        return True
    if not below or any(map(is_value, cells)):
        return False
    measured = [
        cell
        for place, cell in enumerate(cells)
        if kind_of(cell) == "text"
        and cell not in (spelling.missing or ())
        and any(is_value(row[place]) for row in below if place < len(row))
    ]
    if any(re.match(r"[^\w(\[]*\d", cell) for cell in measured):  # such as <5 and 26 kg, which are data
        return False
    return any(is_unit(cell.strip("()[]")) for cell in measured) or len(set(measured)) > 1


def _extent(cells: list[str]) -> int:
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1]), 0)


def _names_in(cells: list[str]) -> int:
    return sum(kind_of(cell) == "text" and not _UNIT.fullmatch(cell) for cell in cells)


def _find_header(head: list[Row]) -> tuple[list[str], int]:
    """Return the names (none for a bare single column) and the position of the row after them."""
    plain = [index for index, (_, cells) in enumerate(head) if not _COMMENT.match(cells[0])]
    if not plain:
        raise InputError("It is empty. Check that the table was saved whole.")
    filled = {index: len(head[index][1]) - head[index][1].count("") for index in plain}
    width = Counter(filled[index] for index in reversed(plain)).most_common(1)[0][0]
    single = 2 * sum(_extent(head[index][1]) > 1 for index in plain) < len(plain) and width == 1

    def is_data(index: int) -> bool:
        cells = head[index][1]
        return any(map(is_value, cells)) and not cells[0].endswith(":") and 2 * filled[index] >= width

    def merit(index: int) -> tuple[bool, float, int]:
        number, cells = head[index]
        count = _names_in(cells)
        # Among equals the first wins, unless an empty row sets it off as a title. Above a single column
        # the last wins, unless it looks like a spoilt value.
        later = number - index
        if single:
            later = -1 if cells[0].startswith("#") or any(map(is_value, cells[0].split())) else index
        # A title split at its spaces may have more words than the header, but it does not fit the data.
        fits = count > 0 and _extent(cells) <= widest
        # Nor does a name end in a comma, as a word in a sentence may.
        prose = sum(cell.endswith((",", ";")) for cell in cells)
        # An empty first cell, as above row names, breaks a tie.
        corner = 0.5 if count and not cells[0] else 0.0
        return fits, count - prose + corner, later if mostly_data else 0

    mostly_data = 2 * sum(map(is_data, plain[-_FOOT_ROWS:])) >= len(plain[-_FOOT_ROWS:]) - 1
    first = next(filter(is_data, plain), len(head))
    widest = max(len(head[index][1]) for index in plain if index >= min(first, plain[-1]))
    best = max((index for index in plain if index < first), key=merit, default=None)
    if best is not None and (words := _names_in(head[best][1])):
        size = max(words, filled[best])
        if size >= 2 or 2 * size > width or first == len(head):
            return head[best][1], best + 1
    if single:
        return [], 0
    first = min(first, plain[-1])
    number, cells = head[first]
    if best == first - 1 and len(head[best][1]) == len(cells) - 1 == 1 and is_value(cells[1]):
        return head[best][1], first  # one column with row names
    if first and first - 1 not in plain:  # NumPy's savetxt writes the header as a comment
        names = [head[first - 1][1][0].lstrip("# ") or "#", *head[first - 1][1][1:]]
        if len(names) == len(cells) or (names[0] == "#" and len(names) == len(cells) + 1):
            return names[-len(cells) :], first
    if "text" in map(kind_of, cells):
        return cells, first + 1  # some names are numbers, such as years
    raise InputError(
        f"Row {number} holds values, and there is no header above it. Add a row of column names."
    )


def _has_row_names(header: list[str], body: list[Row]) -> bool:
    rows = [cells for _, cells in body if not _COMMENT.match(cells[0])]
    if 2 * sum(_extent(cells) == len(header) + 1 for cells in rows) <= len(rows):
        return False
    labels = {cells[0] for cells in rows}
    return len(labels) == len(rows) and all(label.isdigit() or not is_value(label) for label in labels)


def _gather(
    rows: Iterator[Row], names: list[str], head: list[Row], notes: list[str]
) -> tuple[np.ndarray, TextArray]:
    """Pack the rows into one array of text, in blocks, since Python strings take four times the room."""
    width = _extent(names)
    usual = max(Counter(len(cells) for _, cells in head).most_common(1), default=(width,))[0]
    labelled = not any(is_value(cells[0]) for _, cells in head)
    numbers: list[int] = []
    comments: list[int] = []
    blocks: list[TextArray] = []
    pending: list[str] = []
    footnote: Row | None = None

    def pack() -> None:
        blocks.append(np.array(list(map(str.strip, pending)), dtype=np.dtypes.StringDType()))
        pending.clear()
        if len(numbers) * width > MAX_CELLS:
            raise InputError(f"It has over {MAX_CELLS:,} cells. Keep only the columns and rows you need.")

    for number, cells in rows:
        # Among labels, "#3" in a full row is a label; anywhere else it is a row commented out.
        if _COMMENT.match(cells[0]) and not (labelled and len(cells) == usual and cells[0][1:2].isalnum()):
            comments.append(number)
            continue
        if len(cells) != len(names):
            if len(cells) < width and kind_of(cells[0]) == "text" and not any(map(is_value, cells)):
                footnote = footnote or (number, cells)
                continue
            if len(cells) < width or len(cells) not in (width, usual) or "".join(cells[width:]).strip():
                raise _ragged((number, cells), len(names))
        if footnote:
            raise _ragged(footnote, len(names))
        numbers.append(number)
        pending += cells[:width]
        if len(pending) > _CELLS_AT_ONCE:
            pack()
    pack()
    if comments:
        notes.append(f"Skipped {len(comments)} comment row(s), from row {comments[0]}.")
    if footnote:
        notes.append(f"Skipped the text below the table, from row {footnote[0]}.")
    return np.array(numbers, dtype=np.int64), np.concatenate(blocks).reshape(-1, width)


def _ragged(row: Row, width: int) -> InputError:
    return InputError(
        f"Row {row[0]}, which starts {quote(row[1][0])}, has {len(row[1])} cell(s), not {width}. "
        "Give it one cell per column, and put quotes around any cell that holds the separator."
    )


def _rows_before_footer(grid: TextArray, numbers: np.ndarray, spelling: Spelling, notes: list[str]) -> int:
    kept, first = len(grid), grid[:, 0]
    among_values = any(map(is_value, first[:HEAD_ROWS]))
    while kept > max(1, len(grid) - _FOOT_ROWS):
        label, *others = [cell for cell in grid[kept - 1].tolist() if cell] or [""]
        # A word that recurs in its column is a level of a factor.
        total = _TOTAL.fullmatch(label) and (grid[:kept] == label).sum() == 1
        remark = not others and grid.shape[1] > 1 and kind_of(label) == "text" and first[kept - 1] == label
        if not (total or (remark and (among_values or ":" in label))):
            break
        kept -= 1
        notes.append(f"Skipped row {numbers[kept]}, {quote(label)}, which looks like a footer.")
    worded = (np.strings.find(first[:kept], "otal") >= 0) | (np.strings.find(first[:kept], "OTAL") >= 0)
    for index in [*np.flatnonzero(worded)[:HEAD_ROWS], *range(kept)[-_FOOT_ROWS:]]:
        if _TOTAL.fullmatch(first[index]):
            notes.append(
                f"Row {numbers[index]}, {quote(first[index])}, is read as data. Delete it if a total."
            )
            break
    # Unlabelled sums belong to tables kept by hand; checking a huge one would only cost time.
    if _FEWEST_SUMMED < kept < _MOST_SUMMED and _last_row_is_sum(grid[:kept], spelling):
        notes.append(
            f"Row {numbers[kept - 1]} is the sum of those above, and is read as data. Delete it if a total."
        )
    return kept


@np.errstate(over="ignore", invalid="ignore")
def _last_row_is_sum(grid: TextArray, spelling: Spelling) -> bool:
    columns = [column for column in grid.T if kind_of(column[-1]) == "number"]
    try:
        return bool(columns) and all(
            np.count_nonzero(values) > _FEWEST_SUMMED
            and abs(np.nansum(values[:-1]) - values[-1]) < _SUM_TOLERANCE * abs(values[-1])
            for values in (parse_numbers(column, spelling) for column in columns)
        )
    except CellError:
        return False
