"""The data, and what the models make of them."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from rjmcmc.arrays import FloatArray
from rjmcmc.checks import positive_number
from rjmcmc.comparison.model_average import ModelAverage
from rjmcmc.comparison.model_weights import posterior_average
from rjmcmc.comparison.predictive_quantiles import moments_of, predictive_quantiles
from rjmcmc.criteria.residuals import binned
from rjmcmc.errors import InputError
from rjmcmc.models.response import other_ends_of
from rjmcmc.models.space import ModelSpace, NotApplicable, blocks
from rjmcmc.plots import style
from rjmcmc.plots.subject import Drawable, NothingToDraw, Subject, subject_of
from rjmcmc.records import AVERAGED, Dataset

_POINTS, _CROWD = 120, 300
_MOST_BINS, _ROWS_IN_A_BIN = 10, 20
_MOST_MEDIANS = 2000  # each is a search for a root
_Blends = dict[str, ModelAverage]  # by label: the one that has the band, then its rivals


def fit(run: Drawable, ax: Axes | None = None, *, model: str | int | None = None, level: float = 0.9) -> Axes:
    """Draw the data with the averaged curve, its bands and the leading candidates, or with one `model`.

    A mixture gives a histogram and a density. With several covariates, the response is drawn against
    its prediction. `level` is the probability in a band.
    """
    subject, level = subject_of(run), positive_number("level", level, below=1)
    space, averages = subject.space, _averages(subject, model)
    if not space.response:
        raise NothingToDraw("These models have no response, so there is no fit to draw.")
    if len(space.responses) > 1:
        raise NothingToDraw("Several columns have no one density to draw. --kind clusters shows their fit.")
    if space.gives_densities and (space.covariates != (space.response,)):
        raise NothingToDraw("A log-likelihood that uses other columns gives no curve or density to draw.")
    ax = style.axes(ax)
    try:
        with np.errstate(all="ignore"):  # a wild curve may overflow, and is then left blank
            if space.gives_densities:
                _density(ax, space, averages, level)
            elif x := curve_column(space):
                _curve(ax, space, averages, level, x)
            else:
                _against_prediction(ax, subject, *next(iter(averages.items())))
    except NotApplicable as reason:
        raise NothingToDraw(str(reason)) from None
    return ax


def curve_column(space: ModelSpace) -> str | None:
    """Return the one column of numbers against which the whole fit can be drawn, if there is one."""
    x, *others = [name for name in space.covariates if name != space.trials] or [""]
    is_curve = x and not others and x not in space.data.levels and space.data.columns[x].ndim == 1
    return x if is_curve else None


def _averages(subject: Subject, model: str | int | None) -> _Blends:
    run, space, found = subject.run, subject.space, subject.diagnosis.probabilities
    models = [m for m in subject.leading(3) if space.predicts(m)]
    if model is not None:
        models = [subject.chosen(model) or 0]
    labels = style.texts([subject.label(m) for m in models], 48, 2)
    averages = {
        label + (f" ({found.probability[m]:.2f})" if found else ""): ModelAverage([run.within[m]], np.ones(1))
        for m, label in zip(models, labels, strict=True)
    }
    if model is not None or len(run.names) == 1:
        return averages
    try:
        return {AVERAGED: posterior_average(run, space, found, None)[0], **averages}
    except InputError as error:  # there is no average, but single models may still be drawn
        if not averages:
            raise NothingToDraw(str(error)) from None
        return averages


def _readied(
    space: ModelSpace, averages: _Blends, x: str, grid: dict[str, FloatArray]
) -> tuple[Dataset, _Blends]:
    """Return a grid if the models can be asked about one, else fitted rows in the order of x."""
    try:
        rows = space.new_rows({name: space.data.written(name, own) for name, own in grid.items()})[1]
        if not rows.notes and not rows.constants:  # such as on new groups
            ready = {name: average.at(space, rows) for name, average in averages.items()}
            for average in ready.values():
                for draws in average.draws:
                    if not space.gives_densities:
                        space.predictive(draws.take(slice(1)), rows)
            return rows, ready
    except InputError:  # x is a factor, or the models' code is not at hand
        pass
    first = np.unique(space.data.columns[x], return_index=True)[1]
    spaced = np.linspace(0, len(first) - 1, min(len(first), 2 * _POINTS)).round().astype(int)
    return space.data.take(first[spaced]), averages


def _centre(space: ModelSpace, average: ModelAverage, rows: Dataset) -> tuple[FloatArray, bool]:
    """Return the predictive mean or, where heavy tails leave none, the median; and whether it is the mean."""
    parts = average.predictive(space, rows)
    mean = average.average([part.mean for part in parts])
    if np.isfinite(mean).all():
        return mean, True
    return predictive_quantiles(space, average, rows, moments_of(average, parts), [0.5])[0][0], False


def _curve(ax: Axes, space: ModelSpace, averages: _Blends, level: float, name: str) -> None:
    y, trials, tails = space.observed, space.trials, ((1 - level) / 2, (1 + level) / 2)
    values = space.data.columns[name]
    grid = {name: np.linspace(values.min(), values.max(), space.plotted_points)}
    rows, averages = _readied(
        space, averages, name, grid | ({trials: np.ones(space.plotted_points)} if trials else {})
    )
    if trials:  # shares, which are the mean of one trial
        y = y / space.data.columns[trials]
        rows = replace(rows, columns=rows.columns | {trials: np.ones(len(rows))})
    x, main = rows.columns[name], next(iter(averages.values()))
    centres = {label: _centre(space, average, rows) for label, average in averages.items()}
    entries = _lines(
        ax, x, {label if mean else f"{label}, median": c for label, (c, mean) in centres.items()}
    )
    parts = main.predictive(space, rows)
    if next(iter(centres.values()))[1]:
        low, high = (values for values, _ in main.interval([part.mean for part in parts], level).values())
        entries.append((_band(ax, x, low, high, 0.3), f"{100 * level:g}% for the curve"))
    if not trials and not _has_few_values(space):  # whose band would span them all
        low, high = (
            values for values, _ in predictive_quantiles(space, main, rows, moments_of(main, parts), tails)
        )
        entries.append((_band(ax, x, low, high, 0.12), f"{100 * level:g}% for a new value"))
        if len(y) >= _CROWD:  # whose edges would otherwise be lost among the points
            ax.plot(x, low, x, high, color=style.BLUE, lw=0.7)
    colour, depth = (style.INK, 2.0) if len(y) < _CROWD else ("#AAAAAA", 0.5)
    entries += _observations(ax, values, y, space.other_ends, colour, depth)[1]
    least, most = np.nanmin(y), np.nanmax(y)
    margin = (most - least or 1.0) / 3  # the data set the scale, whatever a high degree does between them
    ax.set_ylim(max(ax.get_ylim()[0], least - margin), min(ax.get_ylim()[1], most + margin))
    shown = f"{space.response} / {trials}" if trials else space.response
    style.label(ax, "The fit", style.text(name, 56), style.text(shown, 34, 2))
    style.show_dates(ax.xaxis, space.data, name)
    style.show_dates(ax.yaxis, space.data, space.response)
    _show_levels(ax, space)
    style.legend(ax, entries)


def _density(ax: Axes, space: ModelSpace, averages: _Blends, level: float) -> None:
    y, step = space.observed, space.resolution or 0.0
    is_whole = bool(np.all(y % 1 == 0)) and space.resolution is None  # they may be counts
    if space.resolution is not None:
        grid = np.linspace(y.min() - np.ptp(y) / 10, y.max() + np.ptp(y) / 10, 3 * _POINTS)
    else:  # a user's density may not exist past the data, or between whole numbers
        grid, step = np.linspace(y.min(), y.max(), 2 * _POINTS), float(is_whole)
    grid = np.unique(grid.round()) if is_whole else grid
    rows, averages = _readied(space, averages, space.response, {space.response: grid})
    x, main = rows.columns[space.response], next(iter(averages.values()))
    found = {
        label: [np.exp(space.log_likelihood(draws, rows)) for draws in average.draws]
        for label, average in averages.items()
    }
    entries = _lines(ax, x, {label: averages[label].average(parts) for label, parts in found.items()})
    low, high = (values for values, _ in main.interval(next(iter(found.values())), level).values())
    entries.append((_band(ax, x, low, high, 0.25), f"{100 * level:g}% for the density"))
    edges = histogram_edges(y, step)
    ax.stairs(np.histogram(y, edges, density=True)[0], edges, fill=True, color="#CCCCCC", zorder=0)
    style.label(ax, "The fit", style.text(space.response, 56), "density")
    style.show_dates(ax.xaxis, space.data, space.response)
    style.legend(ax, entries)


def histogram_edges(y: FloatArray, step: float) -> FloatArray:
    """`step` is that between possible values, or 0."""
    width = np.ptp(y) / np.clip(3 * len(y) ** 0.5, 8, 80) or 1.0
    width = step * np.ceil(width / step) if step else width  # so that every bin holds as many possible values
    return y.min() - step / 2 + width * np.arange((np.ptp(y) + step / 2) // width + 2)


def _against_prediction(ax: Axes, subject: Subject, label: str, average: ModelAverage) -> None:
    average = replace(
        average, draws=[draws.spaced(subject.draws_to_plot(len(subject.run.data))) for draws in average.draws]
    )
    space, count = subject.space, sum(draws.model.size for draws in average.draws)
    rows, scale = space.data, space.rough_scale
    means = ([part.mean for part in average.predictive(space, block)] for block in blocks(rows, count))
    centre = np.concatenate([average.average(each) for each in means])
    what, chosen = "mean", subject.sample_of_rows(_MOST_MEDIANS)
    if not np.isfinite(centre).all():
        what, rows = f"median, of {len(chosen):,} rows", rows.take(chosen)
        pieces = map(space.data.take, np.array_split(chosen, 1 + len(chosen) // _POINTS))
        medians = (
            predictive_quantiles(
                space, average, piece, moments_of(average, average.predictive(space, piece)), [0.5]
            )[0]
            for piece in pieces
        )
        centre = np.concatenate([values for values, _ in medians])
    y, other_ends = rows.columns[space.response], other_ends_of(rows, space.response)
    points, others = _observations(ax, centre, y, other_ends, style.BLUE, 2.0)
    middle = float(np.median(centre))
    if np.ptp(centre) < scale:  # nearly one prediction for all, which a tight axis would hide
        ax.set_xlim(middle - 1.1 * scale, middle + 1.1 * scale)
    diagonal = ax.axline((middle, middle), slope=1, color=style.INK, ls="--", lw=1)
    x = f"predicted {style.text(space.response, 30)} ({what})"
    style.label(ax, "The fit", x, style.text(space.response, 34, 2))
    for axis in (ax.xaxis, ax.yaxis):
        style.show_dates(axis, space.data, space.response)
    _show_levels(ax, space)
    if _has_few_values(space):  # the dots alone would be even lines
        others.append((_binned_means(ax, centre, y), "mean of like rows, ± 2 se"))
    style.legend(ax, [(points, label), *others, (diagonal, "perfect prediction")])


def _has_few_values(space: ModelSpace) -> bool:
    return bool(space.ordinal_levels or (space.discrete and space.observed.max() <= 1))


def _binned_means(ax: Axes, x: FloatArray, y: FloatArray) -> Any:
    bins = binned(x, min(max(len(x) // _ROWS_IN_A_BIN, 1), _MOST_BINS))
    rows = np.bincount(bins)
    at, mean, squares = (np.bincount(bins, values) / rows for values in (x, y, y**2))
    errors = np.sqrt(np.maximum(squares - mean**2, 0) / rows)
    return ax.errorbar(at, mean, 2 * errors, fmt="s", ms=4, lw=1, color=style.COLOURS[1], zorder=3)


def _observations(
    ax: Axes, x: FloatArray, y: FloatArray, other_ends: FloatArray | None, colour: str, zorder: float
) -> tuple[Any, list[tuple[Any, str]]]:
    """Return the key of the exact values, and the legend's entries for the censored ones."""
    ends, entries = y if other_ends is None else other_ends, []
    for marker, end, label in (("^", np.inf, "at least"), ("v", -np.inf, "at most")):
        if (chosen := ends == end).any():
            (line,) = ax.plot(
                x[chosen], y[chosen], marker, ms=4, mew=0.7, mfc="none", color=colour, zorder=zorder
            )
            entries.append((line, label))
    if (chosen := np.isfinite(ends) & (ends != y)).any():
        bars = ax.vlines(x[chosen], y[chosen], ends[chosen], color=colour, lw=0.8, alpha=0.6, zorder=zorder)
        entries.append((bars, "within"))  # type: ignore[arg-type]
    return style.dots(ax, x[ends == y], y[ends == y], colour, zorder), entries


def _show_levels(ax: Axes, space: ModelSpace) -> None:
    if levels := space.ordinal_levels:
        ax.set_yticks(list(levels.values()), [style.text(label, 16) for label in levels])


def _lines(ax: Axes, x: FloatArray, curves: dict[str, FloatArray]) -> list[tuple[Any, str]]:
    return [
        (ax.plot(x, y, color=style.COLOURS[j], ls=style.DASHES[j], lw=1.3 if j else 2.2, zorder=3)[0], label)
        for j, (label, y) in enumerate(curves.items())
    ]


def _band(ax: Axes, x: FloatArray, low: FloatArray, high: FloatArray, alpha: float) -> Any:
    return ax.fill_between(x, low, high, color=style.BLUE, alpha=alpha, lw=0)
