"""The response's mean against single columns."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from rjmcmc.api.averaging import chosen_average
from rjmcmc.api.effects import NO_MEAN, effects_on
from rjmcmc.arrays import FloatArray
from rjmcmc.checks import positive_number
from rjmcmc.comparison.effect_grid import grid_of, is_factor, predictor_columns
from rjmcmc.comparison.effects import EffectGrid, leading_columns, value_text
from rjmcmc.comparison.model_average import ModelAverage
from rjmcmc.errors import InputError
from rjmcmc.models.abilities import group_effect_labels
from rjmcmc.models.space import NO_MOMENTS, NotApplicable
from rjmcmc.plots import style
from rjmcmc.plots.curves import curve_column
from rjmcmc.plots.subject import MOST_ROWS, NothingToDraw, Subject
from rjmcmc.results.effects import Effects

_LEADING, _POINTS, _RUG = 4, 30, 200
_FOR_A_BAND, _UNSEEN = 500, 0.002  # draws; and a model's weight beside the heaviest
_MOST_SERIES = len(style.COLOURS)
_DODGE = 0.6  # of a row, which the series share


def effects(result: Effects, ax: Axes | None = None) -> Axes:
    """Draw a result of `rjmcmc.effects`: a curve with its band, or an interval for each level or contrast."""
    grid, ax = result.grid, style.axes(ax)
    mean, lower, upper = (_values(result, key) for key in ("mean", "lower", "upper"))
    if not np.isfinite(mean).any():
        raise NothingToDraw(f"There are no effects to draw, because {NO_MOMENTS}.")
    names, quantity = _series(result), style.text(result.quantity, 34)
    interval = f"{100 * result.level:g}% interval"
    if group_effect_labels(grid.space):
        interval += ", for these groups"
    if len(names) > _MOST_SERIES:
        interval += f"\nthe first {_MOST_SERIES} of {len(names):,} series"
    title = f"Effect of {style.text(grid.of, 36)}"
    if _is_curve(result):
        handles = _curves(ax, grid, mean, lower, upper)
        style.label(ax, title, style.text(grid.of, 56), f"{quantity}\n{interval}")
    else:
        handles = _intervals(ax, result, mean, lower, upper)
        what = "difference in " if result.has_contrasts else ""
        if mean.shape[1] > MOST_ROWS:
            interval += f"; the first {MOST_ROWS} of {mean.shape[1]:,}"
        style.label(ax, title, f"{what}{quantity}\n{interval}")
    if not (result.has_contrasts or grid.outcomes):
        style.show_dates(ax.yaxis if _is_curve(result) else ax.xaxis, grid.space.data, grid.space.response)
    if len(names) > 1:
        style.legend(ax, list(zip(handles, style.texts(names, 40, 1), strict=False)))
    return ax


def _values(result: Effects, key: str) -> FloatArray:
    """Return a (series, value) array."""
    return np.array([row[key] for row in result.rows], dtype=float).reshape(len(_series(result)), -1)


def _series(result: Effects) -> list[str]:
    grid = result.grid
    parts = [
        [f"{name} = {value_text(value)}" for value in grid.shown(name)[:: len(grid.values)]]
        for name in grid.keys
    ]
    return [", ".join(each) for each in zip(*parts, strict=True)] or [""]


def _is_curve(result: Effects) -> bool:
    grid = result.grid
    return not (result.has_contrasts or is_factor(grid.space, grid.of) or len(grid.values) <= 2)


def _curves(ax: Axes, grid: EffectGrid, mean: FloatArray, lower: FloatArray, upper: FloatArray) -> list[Any]:
    order, handles = np.argsort(grid.values), []
    x = grid.values[order]
    for j, colour in enumerate(style.COLOURS[: len(mean)]):
        ax.fill_between(x, lower[j, order], upper[j, order], color=colour, alpha=0.2, lw=0)
        handles += ax.plot(x, mean[j, order], color=colour, ls=style.DASHES[j % len(style.DASHES)], lw=2)
    fitted = grid.space.data.columns[grid.of]
    rug = np.unique(np.quantile(fitted, np.linspace(0, 1, _RUG), method="nearest"))
    rug = rug[(x[0] <= rug) & (rug <= x[-1])]
    ax.plot(rug, np.full(len(rug), 0.015), "|", color=style.GREY, mew=0.6, transform=ax.get_xaxis_transform())
    style.show_dates(ax.xaxis, grid.space.data, grid.of)
    return handles


def _intervals(
    ax: Axes, result: Effects, mean: FloatArray, lower: FloatArray, upper: FloatArray
) -> list[Any]:
    count, series = min(mean.shape[1], MOST_ROWS), min(len(mean), _MOST_SERIES)
    if result.has_contrasts:
        names = [row["contrast"] for row in result.rows[:count]]
        ax.axvline(0, color=style.GREY, lw=0.8)
    else:
        names = [value_text(value) for value in result.grid.shown(result.grid.of)[:count]]
    handles = []
    for j, colour in enumerate(style.COLOURS[:series]):
        y = np.arange(count) + _DODGE * (j - (series - 1) / 2) / series
        ax.hlines(y, lower[j, :count], upper[j, :count], color=colour, lw=1.8)
        handles += ax.plot(mean[j, :count], y, style.MARKERS[j], color=colour, ms=5.5)
    style.name_rows(ax, names, 0.1 + 0.14 * series)
    return handles


def adds_to_the_fit(subject: Subject) -> bool:
    """Say whether there are effects that the figure of the fit does not already show."""
    space = subject.space
    return not space.gives_densities and curve_column(space) is None and bool(predictor_columns(space))


def panels(
    source: Subject | Effects, model: str | int | None = None, level: float = 0.9
) -> list[style.Panel]:
    return (
        [partial(effects, source)] if isinstance(source, Effects) else leading(source, _LEADING, model, level)
    )


def leading(
    subject: Subject, most: int, model: str | int | None = None, level: float = 0.9
) -> list[style.Panel]:
    """Return panels of the columns that move the mean the most, all on one scale."""
    space, level = subject.space, positive_number("level", level, below=1)
    if space.gives_densities:
        raise NothingToDraw(NO_MEAN)
    try:
        chosen = chosen_average(subject.run, space, model, "posterior", None)
        chosen = chosen._replace(
            average=_enough_to_draw(chosen.average, subject.draws_to_plot(len(space.data)))
        )
        heaviest = chosen.average.draws[int(np.argmax(chosen.average.weights))]
        found = [
            effects_on(
                EffectGrid(space, name, grid_of(space, name, _POINTS), None, np.zeros(1)), chosen, level
            )
            for name in leading_columns(space, heaviest, most)
        ]
    except (InputError, NotApplicable) as reason:
        raise NothingToDraw(str(reason)) from None
    if not found:
        raise NothingToDraw("These models have no predictors, so no effects.")
    ends = np.concatenate(
        [_values(each, key).ravel() for each in found for key in ("lower", "mean", "upper")]
    )
    if not np.isfinite(ends).all():
        raise NothingToDraw(f"There are no effects to draw, because {NO_MOMENTS}.")
    margin = np.ptp(ends) / 20 or 1.0
    return [partial(_on_scale, each, (ends.min() - margin, ends.max() + margin)) for each in found]


def _enough_to_draw(average: ModelAverage, draws: int) -> ModelAverage:
    """For many rows, leave out draws and models that would not move a line or a band."""
    if draws >= max(own.model.size for own in average.draws):
        return average
    kept, sketch = (
        np.flatnonzero(average.weights > _UNSEEN * average.weights.max()),
        average.sketch(max(draws, _FOR_A_BAND)),
    )
    return ModelAverage([sketch[j] for j in kept], average.weights[kept] / average.weights[kept].sum())


def _on_scale(result: Effects, limits: tuple[float, float], ax: Axes) -> Axes:
    effects(result, ax)
    (ax.set_ylim if _is_curve(result) else ax.set_xlim)(limits)
    return ax
