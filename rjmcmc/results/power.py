"""The result of `power`, and how it is laid out."""

from dataclasses import dataclass
from typing import Any

from rjmcmc.comparison.power import RATES
from rjmcmc.results.format import with_error
from rjmcmc.results.result import Page, Result
from rjmcmc.rows import Row, plain


@dataclass(frozen=True, repr=False)
class Power(Result):
    """A row for each sample size."""

    settings: Row

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | plain(self.settings)

    def page(self) -> Page:
        heading = (
            "The likelihood-ratio test of {null} against {alternative} ({family}) at level {alpha:g}, "
            "on {simulations:,} simulated data sets for each rate."
        )
        legend = (
            "aic_correct and bic_correct are how often each chooses the true model, here the {true_model}. "
            "Brackets hold the Monte Carlo error of the last digit."
        )
        cells = [
            [str(row["n"]), *(with_error(row[key], row[f"{key}_mcse"], 3) for key in RATES)]
            for row in self.rows
        ]
        above, below = (text.format(**self.settings) for text in (heading, legend))
        return Page([above], [["n", *RATES], *cells], [below], labels=0)
