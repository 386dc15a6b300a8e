"""The result of `summary`, and how it is laid out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from rjmcmc.arrays import FloatArray
from rjmcmc.comparison.ratios import as_ratios
from rjmcmc.comparison.summaries import parameter_rows
from rjmcmc.records import AVERAGED, Note
from rjmcmc.results.format import BRACKETS, with_error
from rjmcmc.results.labels import legend, mentioned
from rjmcmc.results.result import Page, Result
from rjmcmc.rows import Row, plain
from rjmcmc.words import listed

_AT_ONCE = 500  # parameters, whose draws are copied to be summarised


def rows_of(model: str, parameters: Mapping[str, FloatArray], level: float, ratios: set[str]) -> list[Row]:
    """Summarise parameters, taking the exponential of those in `ratios`."""
    pairs, rows = list(parameters.items()), []
    for start in range(0, len(pairs), _AT_ONCE):
        for row in parameter_rows(as_ratios(dict(pairs[start : start + _AT_ONCE]), ratios), level):
            rows.append({"model": model} | row | {"exp": row["parameter"] in ratios})
    return plain(rows)


def _every_row(summary: "Summary") -> list[Row]:
    return [
        row
        for model, own in summary.printed.items()
        for row in own + rows_of(model, summary.deferred[model], summary.level, summary.ratios[model])
    ]


@dataclass(frozen=True, repr=False, eq=False)
class Summary(Result):
    """A row for each parameter of each model, with the priors."""

    # Worked out when first asked for, since printing does not need thousands of group effects.
    rows: list[Row] = field(init=False, default=cached_property(_every_row))  # type: ignore[arg-type]
    printed: dict[str, list[Row]]  # by model
    deferred: dict[str, dict[str, FloatArray]]  # the draws of each model's other parameters
    drawless: list[str]  # the candidates that have nothing to summarise
    priors_of: dict[str | None, list[str]]  # each model; under None, those that all share
    labels: dict[str, str]  # what is printed for each model's name
    level: float
    ratios: dict[str, set[str]]  # by model, the parameters whose exponential is summarised

    @property
    def left_out(self) -> int:
        """How many rows are not printed."""
        return sum(map(len, self.deferred.values()))

    @property
    def priors(self) -> list[str]:
        return self._priors({name: name for name in self.priors_of if name})

    def _priors(self, called: Mapping[str, str]) -> list[str]:
        own = [(label, line) for name, label in called.items() for line in self.priors_of.get(name, ())]
        return [*self.priors_of[None], *(f"{label}: {line}" for label, line in own)]

    def _labels(self) -> dict[str, str]:
        return self.labels

    def _shows(self, note: Note) -> bool:
        return super()._shows(note) and (note.model is None or note.model in self.printed)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"level": self.level, "priors": self.priors}

    def page(self) -> Page:
        lower, upper = (f"{50 * (1 + side * self.level):.10g}%" for side in (-1, 1))
        cells = [["parameter", "mean", "sd", lower, "50%", upper, "ess", "rhat"]]
        called = {
            model: self.labels[model] for model in self.printed if model != AVERAGED or self.printed[model]
        }
        for model, label in called.items():
            cells.append([f"[{label}]", *[""] * 7])
            cells += map(_cells, self.printed[model])
        below = [BRACKETS]
        if any(self.ratios.values()):
            below.append(
                "exp() of a coefficient is the factor by which it multiplies the odds, under a logit link, "
                "or else the mean or scale. Priors are those of the coefficients."
            )
        if self.left_out:
            below.append(f"Not shown: {self.left_out:,} single group effects. Add --groups, or use --csv.")
        others = listed([self.labels[model] for model in self.drawless]) if self.drawless else ""
        if others:
            below.append(f"No draws to summarise, since rarely visited or excluded: {others}.")
        named = dict.fromkeys([*called, *mentioned(self.labels, others)])
        return Page(
            [], cells, [*below, "", "Priors:", *self._priors(called)], legend=legend(self.labels, named)
        )


def _cells(row: Row) -> list[str]:
    estimates = [with_error(row[key], row[f"{key}_mcse"]) for key in ("mean", "sd", "lower", "q50", "upper")]
    name = f"exp({row['parameter']})" if row["exp"] else row["parameter"]
    return [f"  {name}", *estimates, with_error(row["ess"], 0, 0), with_error(row["rhat"], 0, 2)]
