"""The result of `predict`, and how it is laid out."""

from dataclasses import dataclass

from rjmcmc.results.format import BRACKETS, with_error
from rjmcmc.results.result import Page, Result
from rjmcmc.rows import Row


@dataclass(frozen=True, repr=False)
class Prediction(Result):
    """A row for each row of the new data, in their order."""

    inputs: tuple[str, ...]
    legend: str

    def page(self) -> Page:
        keys = [key for key in self.rows[0] if key in self.inputs or not key.endswith("_mcse")]
        cells = [[_cell(row, key, key in self.inputs) for key in keys] for row in self.rows]
        return Page([], [keys, *cells], [self.legend, BRACKETS], 0)


def _cell(row: Row, key: str, is_input: bool) -> str:
    if isinstance(row[key], str):
        return row[key]
    if is_input and row[key] is not None:
        return f"{row[key]:.10g}"
    return with_error(row[key], row.get(f"{key}_mcse"))
