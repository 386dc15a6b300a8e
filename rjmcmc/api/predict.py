"""Predictions, averaged over the models or from one of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rjmcmc.api.open_run import require_draws, run_notes, sampled_model
from rjmcmc.api.score import score
from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.checks import positive_number
from rjmcmc.comparison.model_average import Estimate, ModelAverage
from rjmcmc.criteria.probability import ModelProbabilities
from rjmcmc.errors import InputError
from rjmcmc.inference.executors import workers
from rjmcmc.inference.stopping import diagnose
from rjmcmc.models.data import every_row
from rjmcmc.models.space import NO_MOMENTS, NO_PREDICTIVE, ModelSpace, NotApplicable, blocks
from rjmcmc.records import Dataset, Note, Run
from rjmcmc.registry import RunOrPath, reopen
from rjmcmc.results.format import BRACKETS, with_error
from rjmcmc.results.result import Page, Result, Row, plain
from rjmcmc.words import listed, named_rows

_WEIGHTS = {
    "posterior": "probability",
    "stacking": "stacking_weight",
    "pseudo-bma": "pseudo_bma_weight",
    "akaike": "akaike_weight",
}
_NEGLIGIBLE_WEIGHT = 1e-12
_IGNORABLE_WEIGHT = 1e-3  # for models that cannot predict


@dataclass(frozen=True, repr=False)
class Prediction(Result):
    """A row for each row of the new data, in their order."""

    inputs: tuple[str, ...]
    legend: str

    def page(self) -> Page:
        keys = [key for key in self.rows[0] if key in self.inputs or not key.endswith("_mcse")]
        cells = [[_cell(row, key, key in self.inputs) for key in keys] for row in self.rows]
        return Page([], [keys, *cells], [self.legend, BRACKETS], 0)


def predict(
    run: RunOrPath,
    data: Any = None,
    *,
    model: str | int | None = None,
    weights: str = "posterior",
    level: float = 0.9,
    models: Any = None,
    jobs: int | None = None,
) -> Prediction:
    """Predict new observations, or for a mixture give the density at new values.

    Parameters
    ----------
    run
        The result of `sample` or `load`, or the path of an archive.
    data
        A table with the columns that the models use. By default, the fitted rows or, for a mixture, a grid.
    model, weights
        One model to predict from, or how to weigh all: "posterior", "stacking", "pseudo-bma" or "akaike".
    level
        The probability between `lower` and `upper`.
    models
        For users' own models and new data: the candidates that were fitted, or the file that defines them.
    jobs
        Threads to use; by default, one for each core.
    """
    level = positive_number("level", level, below=1)
    run, space = reopen(run, models)
    require_draws(run)
    if weights not in _WEIGHTS or (model is not None and weights != "posterior"):
        raise InputError(f"Give either one model, or weights from {', '.join(_WEIGHTS)}; not {weights!r}.")
    diagnosis = diagnose(run, space)
    if weights == "posterior":
        blend, blend_notes = posterior_blend(run, space, diagnosis.probabilities, model)
    else:
        blend, blend_notes = _scored_blend(replace(run, space=space), weights, jobs)
    numbers, shown, new = _new_rows(space, data)
    count, places = len(numbers), np.isin(numbers, new.rows)
    estimate = _densities if space.gives_densities else _observations
    pieces = blocks(new, max(draws.model.size for draws in blend.draws))
    try:
        with workers(jobs) as pool:
            blend = blend.at(space, new)
            parts = list(pool.threads.map(lambda rows: estimate(space, blend, rows, level), pieces))
    except NotApplicable as reason:
        raise InputError(str(reason)) from None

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
    notes = [*run_notes(run, space, diagnosis), *blend_notes, *_new_data_notes(space, new)]
    notes += [Note(None, text) for text in _reasons_for_blanks(columns, numbers, places, level)]
    source = (
        f"Averaged over the models by {weights} weights"
        if model is None
        else f"From {run.names[sampled_model(run, space, model)]}"
    )
    subject = "the density" if space.gives_densities else "a new observation"
    legend = f"{source}; lower and upper hold {subject} with probability {level:g}."
    return Prediction(plain(rows), notes, tuple(shown), legend)


def posterior_blend(
    run: Run, space: ModelSpace, found: ModelProbabilities | None, model: str | int | None
) -> tuple[ModelAverage, list[Note]]:
    if model is not None or (found is None and len(run.within) == 1):
        index = next(iter(run.within)) if model is None else sampled_model(run, space, model)
        if not space.predicts(index):
            raise InputError(f"{run.names[index]!r} cannot predict. {NO_PREDICTIVE}")
        return ModelAverage([run.within[index]], np.ones(1)), []
    if found is None or run.posterior is None:
        raise InputError("These models have no probabilities by which to average. Name one with --model.")
    if run.evidence is None:
        return ModelAverage([run.posterior], np.ones(1)), []
    models = np.flatnonzero(found.probability > _NEGLIGIBLE_WEIGHT).tolist()
    silent = [m for m in models if not space.predicts(m)]
    if found.probability[silent].sum() > _IGNORABLE_WEIGHT:
        names = listed([repr(run.names[m]) for m in silent])
        raise InputError(f"The average needs {names}. {NO_PREDICTIVE} Or name another with --model.")
    notes = [
        Note(run.names[m], "Left out of the average: improbable, and gives no predictions.") for m in silent
    ]
    models = [m for m in models if m not in silent]
    # Each model's own draws, since a rare model with a wild curve has few among the joint ones.
    spread = np.eye(len(run.names))[:, models]
    weights = found.probability[models] / found.probability[models].sum()
    draws = [run.within[m] for m in models]
    blend = ModelAverage(
        draws, weights, lambda means: found.mcse_of_average(spread @ (means - weights @ means))
    )
    return blend, notes


def _scored_blend(run: Run, weights: str, jobs: int | None) -> tuple[ModelAverage, list[Note]]:
    key, scored = _WEIGHTS[weights], score(run, jobs=jobs)
    rows = {run.names.index(row["name"]): row for row in scored.rows}
    rows = {model: row for model, row in rows.items() if model in run.within}
    if not rows:
        raise InputError(f"No model has enough draws for {weights} weights. Resume with more --sweeps.")
    for row in rows.values():
        if row[key] is None:
            raise InputError(
                f"{row['name']!r} has no {weights} weight; `score --criteria weights` says why. Use others."
            )
    rows = {model: row for model, row in rows.items() if row[key] > _NEGLIGIBLE_WEIGHT}
    for model in rows:
        if not run.space.predicts(model):
            raise InputError(f"The average needs {run.names[model]!r}. {NO_PREDICTIVE}")
    shares, errors = (
        np.array([row.get(name) or 0.0 for row in rows.values()]) for name in (key, f"{key}_mcse")
    )
    doubtful = [row["name"] for row in rows.values() if not row["reliable"] and weights != "akaike"]
    blend = ModelAverage(
        [run.within[model] for model in rows],
        shares / shares.sum(),
        lambda means: np.linalg.norm(errors[:, None] * (means - shares @ means), axis=0),
    )
    return blend, [Note(name, "Its weight rests on an unreliable LOO estimate.") for name in doubtful]


def _new_rows(space: ModelSpace, data: Any) -> tuple[IntArray, dict[str, Any], Dataset]:
    """Return the number of every row given, the inputs to show for each, and the rows that are complete."""
    fitted = space.data
    names = [name for name in space.covariates if fitted.columns[name].ndim == 1]
    if data is None and (usual := space.usual_rows()) is not None:
        data = {name: fitted.written(name, values) for name, values in usual.items()}
    if data is None:
        return fitted.rows, {name: fitted.shown(name) for name in names}, fitted
    table, new = space.new_rows(data)
    given = every_row(table, filter(table.has, names), new.levels, fitted)
    numbers = np.union1d(table.row_numbers, table.blank_rows).astype(np.int64)
    shown = {}
    for name in names:
        source = given if name in given.columns else new  # the trials of cbind() are worked out
        by_number = dict(zip(source.rows.tolist(), source.shown(name), strict=True))
        shown[name] = [by_number.get(number) for number in numbers.tolist()]
    return numbers, shown, new


def _reasons_for_blanks(
    columns: dict[str, FloatArray], numbers: IntArray, predicted: BoolArray, level: float
) -> Iterator[str]:
    blank = {key: predicted & ~np.isfinite(values) for key, values in columns.items()}
    if not predicted.all():
        rows = named_rows(numbers[~predicted])
        yield f"{np.sum(~predicted):,} of the new rows have an empty cell, so no prediction: {rows}."
    if any(blank[key].any() for key in ("mean", "mean_sd", "sd") if key in blank):
        yield f"A mean or sd is blank, because {NO_MOMENTS}."
    for key in ("lower", "upper"):
        if blank[key].any():
            yield (
                f"{key} is blank at {named_rows(numbers[blank[key]])}, because it has no finite value: "
                f"over {50 * (1 - level):.3g}% of the prediction lies past every number, as when 1/y falls "
                "below 0 or a curve overflows. A smaller --level may have one."
            )
    if "density" in blank and blank["density"].any():
        yield f"The density is blank at {named_rows(numbers[blank['density']])}, where it is not finite."
    for key in columns:
        if f"{key}_mcse" in blank and (lone := blank[f"{key}_mcse"] & ~blank[key]).any():
            yield f"{key} has no Monte Carlo error at {named_rows(numbers[lone])}: its draws are too wild."


def _observations(space: ModelSpace, blend: ModelAverage, rows: Dataset, level: float) -> dict[str, Estimate]:
    with np.errstate(all="ignore"):  # far outside the data a curve may overflow, and is then left blank
        parts = blend.predictive(space, rows)
        mean = blend.estimate([part.mean for part in parts])
        squares = [(part.mean - mean[0][:, None]) ** 2 for part in parts]
        return {
            "mean": mean,
            "mean_sd": blend.spread(squares),
            "sd": blend.spread([square + part.variance for square, part in zip(squares, parts, strict=True)]),
            "lower": blend.quantile(space, rows, parts, (1 - level) / 2),
            "upper": blend.quantile(space, rows, parts, (1 + level) / 2),
        }


def _densities(space: ModelSpace, blend: ModelAverage, rows: Dataset, level: float) -> dict[str, Estimate]:
    densities = [np.exp(space.log_likelihood(draws, rows)) for draws in blend.draws]
    return {
        "density": blend.estimate(densities),
        "lower": blend.sample_quantile(densities, (1 - level) / 2),
        "upper": blend.sample_quantile(densities, (1 + level) / 2),
    }


def _new_data_notes(space: ModelSpace, new: Dataset) -> list[Note]:
    if new is space.data:
        return []
    notes = [Note(None, text) for text in new.notes]
    for name in () if space.gives_densities else space.covariates:
        if name in new.levels or name == space.trials or new.columns[name].ndim > 1:
            continue
        fitted, values = space.data.columns[name], new.columns[name]
        outside = new.rows[(values < fitted.min()) | (values > fitted.max())]
        if len(outside):
            where = named_rows(outside)
            notes.append(Note(None, f"{name} is outside its fitted range at {where}: that is extrapolation."))
    return notes


def _cell(row: Row, key: str, is_input: bool) -> str:
    if isinstance(row[key], str):
        return row[key]
    if is_input and row[key] is not None:
        return f"{row[key]:.10g}"
    return with_error(row[key], row.get(f"{key}_mcse"))
