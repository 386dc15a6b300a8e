"""Posterior summaries of each model's parameters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rjmcmc.api.open_run import labelled, labels_of, require_draws, run_notes, sampled_model
from rjmcmc.arrays import FloatArray
from rjmcmc.inference.stopping import diagnose
from rjmcmc.numerics import convergence
from rjmcmc.records import AVERAGED, Note
from rjmcmc.registry import RunOrPath, reopen
from rjmcmc.results.format import BRACKETS, with_error
from rjmcmc.results.labels import legend, mentioned
from rjmcmc.results.result import Page, Result, Row, plain
from rjmcmc.words import listed

_QUANTILES = {"q5": 0.05, "q50": 0.5, "q95": 0.95}
_MOST_PRINTED = 45  # rows, beyond those of the most probable model
_POOR_RHAT = 1.05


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
        count = max(1 + (AVERAGED in ranked), int(np.sum(totals <= _MOST_PRINTED)))
        return ranked[:count], ranked[count:]


def summary(run: RunOrPath, *, model: str | int | None = None) -> Summary:
    """Summarise the parameters of every model that has draws, or of the one named."""
    run, space = reopen(run)
    require_draws(run)
    diagnosis = diagnose(labelled(run, space), space)
    chosen = list(run.all_draws()) if model is None else [sampled_model(run, space, model)]
    if len(run.names) == 1:  # whose average is itself
        chosen = chosen[:1]
    rows, notes = [], list(run_notes(run, space, diagnosis))
    priors: dict[str | None, list[str]] = {None: space.priors(None)}
    for index in chosen:
        name, draws = run.name_of(index), run.all_draws()[index]
        own: list[Row] = [{"model": name} | row for row in _rows(space.parameters(index, draws))]
        if any(row["rhat"] > _POOR_RHAT for row in own):
            notes.append(Note(name, f"An R-hat passes {_POOR_RHAT}, so these summaries are rough."))
        rows += own
        priors[name] = [] if index is None else space.priors(index)
    found = diagnosis.probabilities
    probabilities = dict(zip(run.names, found.probability if found else np.exp(run.log_prior), strict=True))
    return Summary(plain(rows), notes, priors, probabilities, labels_of(run, space) | {AVERAGED: AVERAGED})


def _rows(parameters: dict[str, FloatArray]) -> Iterator[Row]:
    if not parameters:
        return
    draws = np.stack(list(parameters.values()), axis=-1)
    scale = np.abs(draws).max(axis=(0, 1)) + np.finfo(float).tiny  # so that squares cannot overflow
    columns = {
        "mean": draws.mean(axis=(0, 1)),
        "mean_mcse": convergence.mcse_mean(draws),
        "sd": scale * (draws / scale).std(axis=(0, 1), ddof=1),
        "sd_mcse": convergence.mcse_sd(draws),
    }
    for key, probability in _QUANTILES.items():
        columns[key] = np.quantile(draws, probability, axis=(0, 1))
        columns[f"{key}_mcse"] = convergence.mcse_quantile(draws, probability)
    rhat, ess = convergence.diagnose(draws)
    columns |= {"ess": ess, "ess_tail": convergence.ess_tail(draws), "rhat": rhat}
    for j, label in enumerate(parameters):
        yield {"parameter": label} | {key: values[j] for key, values in columns.items()}


def _cells(row: Row) -> list[str]:
    estimates = [with_error(row[key], row[f"{key}_mcse"]) for key in ("mean", "sd", *_QUANTILES)]
    return [f"  {row['parameter']}", *estimates, with_error(row["ess"], 0, 0), with_error(row["rhat"], 0, 2)]
