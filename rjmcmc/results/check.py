"""The result of `check`, and how it is laid out."""

from dataclasses import dataclass
from typing import Any

from rjmcmc.comparison.misfit import Misfit
from rjmcmc.comparison.residuals import Residuals
from rjmcmc.records import Note
from rjmcmc.results.format import BRACKETS, with_error
from rjmcmc.results.misfit import fits_poorly, misfit_dict
from rjmcmc.results.result import Page, Result
from rjmcmc.rows import Row, plain

_SMALLEST_P = 1e-4  # that is printed


@dataclass(frozen=True, repr=False)
class Check(Result):
    """A row for each statistic by which the data are compared with one model's replicates of them."""

    model: str
    label: str
    level: float
    residuals: Residuals
    misfit: Misfit | None
    warning: str  # what a figure must be marked with, if anything

    @property
    def verdict(self) -> str:
        return fits_poorly("The model", self.misfit) if self.misfit else "No check clearly fails."

    def to_dict(self) -> dict[str, Any]:
        found = {"model": self.model, "level": self.level, "misfit": misfit_dict(self.misfit)}
        return super().to_dict() | plain(found | {"verdict": self.verdict})

    def _shows(self, note: Note) -> bool:
        return super()._shows(note) and note.model in (None, self.model)

    def _labels(self) -> dict[str, str]:
        return {self.model: self.label}

    def page(self) -> Page:
        cells = [["statistic", "observed", "lower", "upper", "p", ""], *map(_cells, self.rows)]
        legend = (
            f"A replicate of the data lies between lower and upper with probability {self.level:g}, and "
            "above the observed value with probability p. All but zeros are of the quantile residuals; a "
            "pattern or spread is the share of variance between bins. A check marked ! fails."
        )
        family = f" ({self.residuals.family})" if self.residuals.family else ""
        return Page([f"Checks of {self.model}{family}."], cells, [legend, BRACKETS, "", self.verdict])


def _cells(row: Row) -> list[str]:
    def cell(key: str) -> str:
        error = row[f"{key}_mcse"]
        return with_error(row[key], error, 4) if error else f"{row[key]:.{0 if row[key] % 1 == 0 else 3}f}"

    p = with_error(row["p"], row["p_mcse"], 4)
    if min(row["p"], 1 - row["p"]) < _SMALLEST_P:
        p = f"< {_SMALLEST_P:g}" if row["p"] < _SMALLEST_P else f"> {1 - _SMALLEST_P:g}"
    return [row["statistic"], *map(cell, ("observed", "lower", "upper")), p, "!" if row["failed"] else ""]
