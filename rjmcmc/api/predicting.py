"""Predictions, averaged over the models or from one of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rjmcmc.api.averaging import Blend, Estimate
from rjmcmc.api.choosing import sampled_model
from rjmcmc.api.diagnosis import diagnose
from rjmcmc.api.kinds import RunOrPath, reopen
from rjmcmc.api.result import Page, Result, Row, plain
from rjmcmc.api.scoring import run_notes
from rjmcmc.api.text import listed, with_error
from rjmcmc.api.workers import workers
from rjmcmc.arrays import FloatArray
from rjmcmc.checks import positive_number
from rjmcmc.criteria.probability import ModelProbabilities
from rjmcmc.errors import InputError
from rjmcmc.models.columns import complete_rows
from rjmcmc.models.space import NotApplicable, Space, blocks
from rjmcmc.numerics.convergence import mcse_quantile
from rjmcmc.records import Dataset, Note, Run
from rjmcmc.tables import read_table

_NEGLIGIBLE_WEIGHT = 1e-12


@dataclass(frozen=True, repr=False)
class Prediction(Result):
    """A row for each row of the new data, in their order."""

    inputs: tuple[str, ...]
    legend: str

    def page(self) -> Page:
        keys = [key for key in self.rows[0] if key in self.inputs or not key.endswith("_mcse")]
        cells = [[_cell(row, key, key in self.inputs) for key in keys] for row in self.rows]
        return Page(
            [], [keys, *cells], [self.legend, "Brackets hold the Monte Carlo error of the last digits."], 0
        )


def predict(
    run: RunOrPath,
    data: Any = None,
    *,
    model: str | int | None = None,
    level: float = 0.9,
    jobs: int | None = None,
) -> Prediction:
    """Predict new observations, or for a mixture give the density at new values.

    Parameters
    ----------
    run
        The result of `sample` or `load`, or the path of an archive.
    data
        A table with the columns that the models use. By default, the fitted rows or, for a mixture, a grid.
    model
        One model to predict from. By default all are averaged by their posterior probabilities.
    level
        The probability between `lower` and `upper`.
    jobs
        Threads to use; by default, one for each core.
    """
    level = positive_number("level", level, below=1)
    run, space = reopen(run)
    diagnosis = diagnose(run, space)
    blend = _blend(run, space, diagnosis.probabilities, model)
    shown, new, places = _new_rows(space, data)
    estimate = _observations if space.covariates else _densities
    pieces = blocks(new, sum(draws.model.size for draws in blend.draws))
    try:
        with workers(jobs) as executor:
            parts = list(executor.map(lambda rows: estimate(space, blend, rows, level), pieces))
    except NotApplicable as reason:
        raise InputError(str(reason)) from None

    count = len(next(iter(shown.values())))
    columns = {}
    for key in parts[0]:
        for j, suffix in enumerate(("", "_mcse")):
            columns[key + suffix] = np.full(count, np.nan)
            columns[key + suffix][places] = np.concatenate([part[key][j] for part in parts])
    shown = {f"{name} (data)" if name in columns else name: values for name, values in shown.items()}
    rows = [
        dict(zip([*shown, *columns], row, strict=True))
        for row in zip(*shown.values(), *columns.values(), strict=True)
    ]
    notes = [*run_notes(run, space, diagnosis), *_new_data_notes(space, new)]
    source = (
        "Averaged over the models" if model is None else f"From {run.names[sampled_model(run, space, model)]}"
    )
    subject = "a new observation" if space.covariates else "the density"
    legend = f"{source}; lower and upper hold {subject} with probability {level:g}."
    return Prediction(plain(rows), notes, tuple(shown), legend)


def _blend(run: Run, space: Space, found: ModelProbabilities, model: str | int | None) -> Blend:
    if model is not None:
        return Blend([run.within[sampled_model(run, space, model)]], np.ones(1))
    models = np.flatnonzero(found.probability > _NEGLIGIBLE_WEIGHT).tolist()
    if run.evidence is None:
        return Blend([run.posterior], np.ones(1))
    # Each model's own draws, since a rare model with a wild curve has few among the joint ones.
    spread = np.eye(len(run.names))[:, models]
    weights = found.probability[models] / found.probability[models].sum()
    draws = [run.within[m] for m in models]
    return Blend(draws, weights, lambda means: found.mcse_of_average(spread @ (means - weights @ means)))


def _new_rows(space: Space, data: Any) -> tuple[dict[str, Any], Dataset, Any]:
    """Return the inputs as they are to be shown, the complete rows, and where those lie among all."""
    names = space.covariates or (space.response,)
    if data is None and space.covariates:
        return {name: space.data.columns[name] for name in names}, space.data, slice(None)
    if data is None:
        data = {space.response: _grid(space.observed.min(), space.observed.max())}
    table = read_table(data)
    new = complete_rows(table, names)
    shown = {
        name: table.numbers(name) if table.kind(name) == "number" else table.labels(name) for name in names
    }
    return shown, new, np.isin(table.row_numbers, new.rows)


def _grid(low: float, high: float) -> FloatArray:
    """Return 50 to 125 round numbers that reach a little past both limits."""
    margin = (high - low) / 8
    steps = np.array([1, 2, 5, 10]) * 10.0 ** np.floor(np.log10(margin / 12.5))
    step = steps[steps >= margin / 12.5][0]
    return step * np.arange(np.floor((low - margin) / step), np.ceil((high + margin) / step) + 1)


def _observations(space: Space, blend: Blend, rows: Dataset, level: float) -> dict[str, Estimate]:
    with np.errstate(all="ignore"):  # far outside the data a curve may overflow, and is then left blank
        parts = [space.predictive(draws, rows) for draws in blend.draws]
        mean = blend.estimate([part.mean for part in parts])
        squares = [(part.mean - mean[0][:, None]) ** 2 for part in parts]
        return {
            "mean": mean,
            "mean_sd": blend.spread(squares),
            "sd": blend.spread([square + part.variance for square, part in zip(squares, parts, strict=True)]),
            "lower": blend.quantile(parts, (1 - level) / 2),
            "upper": blend.quantile(parts, (1 + level) / 2),
        }


def _densities(space: Space, blend: Blend, rows: Dataset, level: float) -> dict[str, Estimate]:
    (draws,) = blend.draws
    density = np.exp(space.log_likelihood(draws, rows))
    by_chain = density.T.reshape(*draws.model.shape, -1)
    limits = {"lower": (1 - level) / 2, "upper": (1 + level) / 2}
    return {"density": blend.estimate([density])} | {
        key: (np.quantile(density, p, axis=1), mcse_quantile(by_chain, p)) for key, p in limits.items()
    }


def _new_data_notes(space: Space, new: Dataset) -> list[Note]:
    if new is space.data:
        return []
    notes = [Note(None, text) for text in new.notes]
    if new.dropped:
        notes.append(Note(None, f"{new.dropped:,} of the new rows have an empty cell, so no prediction."))
    for name in space.covariates:
        fitted, values = space.data.columns[name], new.columns[name]
        outside = [str(row) for row in new.rows[(values < fitted.min()) | (values > fitted.max())]]
        if outside:
            where = f"row{'s' * (len(outside) > 1)} {listed(outside)}"
            notes.append(Note(None, f"{name} is outside its fitted range at {where}: that is extrapolation."))
    return notes


def _cell(row: Row, key: str, is_input: bool) -> str:
    if isinstance(row[key], str):
        return row[key]
    if is_input and row[key] is not None:
        return f"{row[key]:.10g}"
    return with_error(row[key], row.get(f"{key}_mcse"))
