"""From the bytes of a workbook to rows of cells."""

import io
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported, SheetVisibleEnum

from rjmcmc.errors import InputError
from rjmcmc.tables.cells import Spelling, as_text, decimal_shown, fold
from rjmcmc.tables.layout import HEAD_ROWS, Row, build_table
from rjmcmc.tables.table import Table
from rjmcmc.words import quote, quote_all


def read_workbook(raw: bytes, sheet: str | int | None, spelling: Spelling) -> Table:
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
        pages = (_sheet(book, name) for name in wanted)
        page, merged = next(((page, merged) for page, merged in pages if page.start), (None, []))
    except CalamineError as error:
        raise InputError(
            f"It does not open as a workbook ({quote(error)}). Save the table as CSV or .xlsx."
        ) from None
    if page is None:
        raise InputError(f"There is nothing in {quote_all(wanted)}. Check the workbook, or --sheet.")
    choice = f"Read sheet {quote(page.name)} of {quote_all(names)}. Pass --sheet for another."
    spelling = replace(spelling, point_may_group=_has_decimal_commas(page))
    try:
        table = build_table(_rows(page, merged, spelling), spelling)
    except InputError as error:
        raise InputError(f"{error} {choice}" if len(wanted) > 1 else str(error)) from None
    if len(wanted) > 1:
        table.notes = (choice, *table.notes)
    return table


def _sheet(book: CalamineWorkbook, name: str) -> tuple[Any, list[Any]]:
    """Return a sheet and its merged ranges, which the library cannot give for .ods."""
    try:
        page = book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False), []
    return page, page.merged_cell_ranges


def _has_decimal_commas(page: Any) -> bool:
    """Say whether the fractions were pasted in as text with commas, among which 1.200 may be 1200."""
    head = [cell for row in islice(page.iter_rows(), HEAD_ROWS) for cell in row]
    if any(isinstance(cell, float) and not cell.is_integer() for cell in head):
        return False
    return any(isinstance(cell, str) and decimal_shown(cell.strip()) == "comma" for cell in head)


def _rows(page: Any, merged: list[Any], spelling: Spelling) -> Iterator[Row]:
    """Fill merged cells downwards only, since a title merged across the columns would pass for a header."""
    starting = defaultdict(list)
    for (top, left), (bottom, _) in merged:
        starting[top].append((left - page.start[1], bottom))
    filling: dict[int, tuple[str, int]] = {}  # by column: the text, and the last row that it fills
    # The rows come from the top of the sheet, empty ones included, but start at the first used column.
    for index, typed in enumerate(page.iter_rows(preserve_errors=True)):
        cells = [as_text(getattr(cell, "value", cell), spelling) for cell in typed]
        filling = {column: own for column, own in filling.items() if own[1] >= index}
        for column, bottom in starting.get(index, ()):
            if 0 <= column < len(cells):
                filling[column] = cells[column], bottom
        for column, (text, _) in filling.items():
            cells[column] = text
        yield index + 1, cells
