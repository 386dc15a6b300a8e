"""What every command returns: rows that print as a table and convert to other forms."""

import csv
import html
import io
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TextIO

import numpy as np

from rjmcmc.records import Note
from rjmcmc.results.format import WIDTH, aligned
from rjmcmc.rows import Row, plain
from rjmcmc.words import listed, printable


class Page(NamedTuple):
    """A result as people see it: paragraphs above and below a table, whose first row is its header."""

    above: list[str]
    cells: list[list[str]]
    below: list[str]
    labels: int = 1  # columns of text, before the numbers
    first: Sequence[list[str]] = ()  # the cells of a table that comes before
    legend: Sequence[str] = ()  # what the models' short labels stand for


@dataclass(frozen=True, repr=False)
class Result(ABC):
    rows: list[Row]
    notes: list[Note]

    @abstractmethod
    def page(self) -> Page: ...

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return plain({"rows": self.rows, "notes": self._note_dicts()})

    def _note_dicts(self) -> list[Row]:
        return [{"model": note.model, "code": note.code, "text": note.text} for note in self.notes]

    def _shows(self, note: Note) -> bool:
        """Say whether a note bears on what is printed."""
        return not note.keys

    def _labels(self) -> Mapping[str, str]:
        """Return what is printed in place of any model's name."""
        return {}

    def to_frame(self) -> Any:
        """Return the rows as a pandas DataFrame."""
        import pandas

        return pandas.DataFrame(plain(self.rows))

    def to_csv(self) -> str:
        """Return what `--csv` prints."""
        return as_csv(self.rows)

    def table(self) -> str:
        """Return the printed result without its notes."""
        page = self.page()
        tables = ["\n".join(aligned(cells, page.labels)) for cells in (page.first, page.cells)]
        parts = [_wrapped(page.above), _wrapped(page.legend, indent="    "), *tables, _wrapped(page.below)]
        return "\n\n".join(filter(None, parts))

    def remarks(self) -> str:
        """Return the notes as printed."""
        return _wrapped(self.merged_notes(), indent="  ")

    def merged_notes(self) -> list[str]:
        """Return the notes as sentences, with one for all the models that share a text."""
        models: dict[str, list[str]] = {}
        labels = self._labels()
        for note in filter(self._shows, self.notes):
            names = models.setdefault(note.text, [])
            if note.model:
                names.append(labels.get(note.model, note.model))
        return [f"Note{f' ({listed(names)})' if names else ''}: {text}" for text, names in models.items()]

    def __repr__(self) -> str:
        return "\n\n".join(filter(None, [self.table(), self.remarks()]))

    def _repr_html_(self) -> str:
        page = self.page()
        tables = "".join(_html_table(*cells) for cells in (page.first, page.cells) if cells)
        return (
            _tagged("p", [*page.above, *page.legend])
            + tables
            + _tagged("p", page.below + self.merged_notes())
        )


def _html_table(header: list[str], *body: list[str]) -> str:
    rows = "".join(f"<tr>{_tagged('td', row)}</tr>" for row in body)
    return f"<table><thead><tr>{_tagged('th', header)}</tr></thead><tbody>{rows}</tbody></table>"


def as_csv(rows: list[Row]) -> str:
    keys = list(dict.fromkeys(key for row in rows for key in row))
    out = io.StringIO()
    lines = [keys, *([row.get(key) for key in keys] for row in plain(rows))]
    csv.writer(out, lineterminator="\n").writerows([_inert(cell) for cell in line] for line in lines)
    return out.getvalue()


def write_columns(file: TextIO, columns: Mapping[str, np.ndarray]) -> None:
    """Write CSV a row at a time, since draws of many group effects would not fit in memory as text."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_inert, columns))
    writer.writerows(map(_inert, row) for row in zip(*columns.values(), strict=True))


def _inert(cell: Any) -> Any:
    """Keep a spreadsheet from reading text as a formula."""
    if not isinstance(cell, str):
        return cell
    looks_like_formula = cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{printable(cell)}" if looks_like_formula else printable(cell)


def _wrapped(paragraphs: Sequence[str], indent: str = "") -> str:
    return "\n".join(
        textwrap.fill(printable(text), WIDTH, subsequent_indent=indent, break_on_hyphens=False)
        for text in paragraphs
    )


def _tagged(tag: str, texts: list[str]) -> str:
    # The class keeps a notebook from typesetting what lies between two dollar signs.
    return "".join(
        f'<{tag} class="tex2jax_ignore mathjax_ignore">{html.escape(text)}</{tag}>' for text in texts
    )
