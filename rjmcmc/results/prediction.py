"""The result of `predict`, and how it is laid out."""

from dataclasses import dataclass

from rjmcmc.results.format import BRACKETS, with_error
from rjmcmc.results.result import Page, Result
from rjmcmc.rows import Row

_MOST_INPUTS = 50  # that are printed


@dataclass(frozen=True, repr=False)
class Prediction(Result):
    """A row for each row of the new data, in their order."""

    inputs: tuple[str, ...]
    legend: str

    def page(self) -> Page:
        shown, hidden = set(self.inputs[:_MOST_INPUTS]), set(self.inputs[_MOST_INPUTS:])
        keys = [key for key in self.rows[0] if key in shown or not (key in hidden or key.endswith("_mcse"))]
        cells = [[_cell(row, key, key in shown) for key in keys] for row in self.rows]
        rest = [f"{len(hidden):,} more columns of the new rows are in --csv and --json."] if hidden else []
        return Page([], [keys, *cells], [self.legend, BRACKETS, *rest], 0)


def _cell(row: Row, key: str, is_input: bool) -> str:
    if isinstance(row[key], str):
        return row[key]
    if is_input and row[key] is not None:
        return f"{row[key]:.10g}"
    return with_error(row[key], row.get(f"{key}_mcse"))
