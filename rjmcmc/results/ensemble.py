"""The result of `ensemble`, and how it is laid out."""

import math
from dataclasses import dataclass
from typing import Any

from rjmcmc.comparison.forecasts import Cases, Curve, forecast_curve
from rjmcmc.criteria.ensemble import Ensemble
from rjmcmc.results.result import Page, Result
from rjmcmc.rows import Row, plain
from rjmcmc.words import counted


@dataclass(frozen=True, repr=False)
class EnsembleResult(Result):
    """A forecast for each row of the new data or, without any, of the training table."""

    response: str
    members: list[str]
    level: float
    fit: Ensemble
    cases: Cases
    training: Row
    new: Row | None  # the same scores as `training`

    def to_dict(self) -> dict[str, Any]:
        fit = {key: getattr(self.fit, key) for key in ("weights", "sd", "intercept", "slope", "converged")}
        extra = {"members": self.members, **fit, "level": self.level, **(self.new or self.training)}
        return super().to_dict() | plain(extra | {"training": self.training})

    def curve(self, index: int, points: int = 400) -> Curve:
        """Return the predictive density of `rows[index]`, with all that a plot of it shows."""
        return forecast_curve(self.fit, self.cases.forecasts[index], self.rows[index], points)

    def page(self) -> Page:
        fit, cells = self.fit, [["member", "weight", "intercept", "slope"]]
        for name, weight, a, b in zip(self.members, fit.weights, fit.intercept, fit.slope, strict=True):
            cells.append([name, f"{weight:.3f}", _number(a, fit.sd), f"{b:#.4g}"])
        below = [f"Each member forecasts intercept + slope x its value, with sd {fit.sd:.4g}."]
        for label, scores in (("training", self.training), ("new", self.new)):
            if scores and scores["observations"]:
                below.append(
                    f"On {counted(scores['observations'], label + ' row')}: CRPS {scores['crps']:.4g} "
                    f"(raw members {scores['raw_crps']:.4g}; lower is better), and the "
                    f"{100 * self.level:g}% intervals hold {scores['coverage']:.0%} of the observations."
                )
        if self.new is None:
            below.append("Pass --data to forecast new rows, or --csv to list the training rows.")
        return Page([f"Forecasts of {self.response}, averaged over the members."], cells, below)

    def table(self) -> str:
        return super().table() + ("\n\n" + self._listing().table() if self.new else "")

    def _repr_html_(self) -> str:
        return super()._repr_html_() + (self._listing()._repr_html_() if self.new else "")

    def _listing(self) -> Result:
        return _Listing(self.rows, [], self.fit.sd, self.level)


@dataclass(frozen=True, repr=False)
class _Listing(Result):
    sd: float
    level: float

    def page(self) -> Page:
        keys = ["mean", "sd", "lower", "median", "upper"]
        if any(row["observed"] is not None for row in self.rows):
            keys += ["observed", "crps"]
        cells = [[str(row["row"]), *(_number(row[key], self.sd) for key in keys)] for row in self.rows]
        legend = f"lower and upper hold the observation with probability {self.level:g}."
        return Page([], [["row", *keys], *cells], [legend], 0)


def _number(value: float | None, sd: float) -> str:
    """Write a value as far as the third digit of the sd."""
    if value is None:
        return ""
    places = 2 - math.floor(math.log10(sd))
    if -4 <= places <= 7:
        return f"{round(value, places) + 0.0:.{max(places, 0)}f}"
    return f"{value:.{min(15, 2 + int(math.log10(max(abs(value) / sd, 1))))}e}"
