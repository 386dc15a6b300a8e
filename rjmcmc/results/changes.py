"""The table and the sentence that say where a series changes."""

from rjmcmc.comparison.changes import LEVEL
from rjmcmc.results.format import with_error
from rjmcmc.rows import Row
from rjmcmc.words import listed


def change_cells(changes: list[Row]) -> list[list[str]]:
    cells = [
        [
            _place(change["x"]),
            f"{_place(change['lower'])} to {_place(change['upper'])}",
            with_error(change["probability"], change["probability_mcse"], 3),
        ]
        for change in changes
    ]
    return [["change at", f"{LEVEL:.0%} interval", "probability"], *cells] if cells else []


def where_it_changes(changes: list[Row]) -> str:
    if not changes:
        return "No one change is more likely than not."
    places = listed([_place(change["x"]) for change in changes], 6)
    begins = "a new segment begins" if len(changes) == 1 else "new segments begin"
    return f"More likely than not, {begins} at {places}."


def _place(x: float | str) -> str:
    return x if isinstance(x, str) else f"{x:.15g}" if x % 1 == 0 else f"{x:.10g}"
