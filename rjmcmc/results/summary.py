"""The result of `summary`, and how it is laid out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rjmcmc.comparison.summaries import QUANTILES
from rjmcmc.records import AVERAGED, Note
from rjmcmc.results.format import BRACKETS, with_error
from rjmcmc.results.labels import legend, mentioned
from rjmcmc.results.result import Page, Result
from rjmcmc.rows import Row
from rjmcmc.words import listed

_MOST_PRINTED = 45  # rows, beyond those of the most probable model


@dataclass(frozen=True, repr=False)
class Summary(Result):
    """A row for each parameter of each model, with the priors."""

    priors_of: dict[str | None, list[str]]  # each model; under None, those that all share
    probabilities: dict[str, float]
    labels: dict[str, str]  # what is printed for each model's name

    @property
    def priors(self) -> list[str]:
        return self._priors({name: name for name in self.priors_of if name})

    def _priors(self, called: Mapping[str, str]) -> list[str]:
        own = [(label, line) for name, label in called.items() for line in self.priors_of.get(name, ())]
        return [*self.priors_of[None], *(f"{label}: {line}" for label, line in own)]

    def _labels(self) -> dict[str, str]:
        return self.labels

    def _shows(self, note: Note) -> bool:
        return super()._shows(note) and (note.model is None or note.model in self._leading_models()[0])

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"priors": self.priors}

    def page(self) -> Page:
        shown, hidden = self._leading_models()
        cells = [["parameter", "mean", "sd", "5%", "50%", "95%", "ess", "rhat"]]
        called = {row["model"]: self.labels[row["model"]] for row in self.rows if row["model"] in shown}
        for model, label in called.items():
            cells.append([f"[{label}]", *[""] * 7])
            cells += [_cells(row) for row in self.rows if row["model"] == model]
        below = [BRACKETS]
        if hidden:
            others = listed([self.labels[model] for model in hidden])
            below.append(f"Not shown: {others}. Name one with --model, or use --csv for all.")
        named = dict.fromkeys([*called, *mentioned(self.labels, below[-1])])
        return Page(
            [], cells, [*below, "", "Priors:", *self._priors(called)], legend=legend(self.labels, named)
        )

    def _leading_models(self) -> tuple[list[str], list[str]]:
        models = [row["model"] for row in self.rows]
        ranked = sorted(dict.fromkeys(models), key=lambda model: -self.probabilities.get(model, np.inf))
        totals = np.cumsum([models.count(model) for model in ranked])
        count = max(2 if AVERAGED in ranked else 1, int(np.sum(totals <= _MOST_PRINTED)))
        return ranked[:count], ranked[count:]


def _cells(row: Row) -> list[str]:
    estimates = [with_error(row[key], row[f"{key}_mcse"]) for key in ("mean", "sd", *QUANTILES)]
    return [f"  {row['parameter']}", *estimates, with_error(row["ess"], 0, 0), with_error(row["rhat"], 0, 2)]
