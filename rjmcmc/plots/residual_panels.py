"""Quantile residuals: against the normal distribution, the prediction, the rows' order and each predictor."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.comparison.effect_grid import column_named, is_factor
from rjmcmc.comparison.effects import value_text
from rjmcmc.numerics.normal import normal_quantile
from rjmcmc.plots import style
from rjmcmc.plots.subject import MOST_ROWS, NothingToDraw, Subject
from rjmcmc.results.check import Check

_MOST_PANELS = 8
_REACH = 1.96  # standard errors, which hold 95%
_JITTER = 0.25  # of a row
_LABEL = "quantile residual"


def normal_quantiles(result: Check, ax: Axes | None = None) -> Axes:
    """Draw the sorted residuals of a result of `rjmcmc.check` against a normal sample's."""
    from scipy.special import betaincinv

    ax, values = style.axes(ax), np.sort(_shown(result))
    n = len(values)
    expected = normal_quantile((np.arange(n) + 0.5) / n)
    ranks = np.unique(np.searchsorted(expected, np.linspace(expected[0], expected[-1], 100)).clip(0, n - 1))
    low, high = (normal_quantile(betaincinv(ranks + 1, n - ranks, tail)) for tail in (0.025, 0.975))
    band = ax.fill_between(expected[ranks], low, high, color=style.PALE, lw=0)
    ax.axline((0, 0), slope=1, color=style.INK, ls="--", lw=1)
    points = style.dots(ax, expected, values, style.BLUE)
    ax.plot(expected[[0, -1]], values[[0, -1]], "o", ms=3, mew=0, color=style.BLUE)  # which must not fade
    style.label(ax, "Distribution of the residuals", "normal quantile", _LABEL)
    style.legend(ax, [(points, style.text(result.label, 30)), (band, "95% at each point")])
    return ax


def residuals(result: Check, ax: Axes | None = None, *, against: str | None = None) -> Axes:
    """Draw the residuals of a result of `rjmcmc.check` against a column, or else the predicted mean."""
    found, ax = result.residuals, style.axes(ax)
    space, data = found.space, found.space.data
    if against is None:
        if found.predicted is None:
            raise NothingToDraw("This model predicts no mean to draw the residuals against.")
        _scatter(ax, result, found.predicted[:, found.typical_draw])
        quantity = f"{space.response} / {space.trials}" if space.trials else space.response
        style.label(
            ax, "Residuals against the prediction", f"predicted mean {style.text(quantity, 36)}", _LABEL
        )
        style.show_dates(ax.xaxis, data, space.response)
    else:
        name = column_named(space, against)
        title, values = f"Residuals against {style.text(name, 26)}", found.column(name)
        if is_factor(space, name) and len(np.unique(values)) <= MOST_ROWS:
            _by_level(ax, result, name)
            style.label(ax, title, _LABEL)
        else:
            _scatter(ax, result, values)
            x = style.text(name, 36) + (", by the number of its level" if name in data.levels else "")
            style.label(ax, title, x, _LABEL)
            style.show_dates(ax.xaxis, data, name)
    _key(ax)
    return ax


def _in_order(result: Check, ax: Axes) -> Axes:
    _scatter(ax, result, result.residuals.space.data.rows[result.residuals.rows].astype(float))
    style.label(ax, "Residuals in the table's order", "row", _LABEL)
    _key(ax)
    return ax


def _shown(result: Check) -> FloatArray:
    return result.residuals.values[:, result.residuals.typical_draw]


def _bin_means(values: FloatArray, bins: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return each bin's mean, and the reach of its interval if the values are standard normal."""
    _, bins, counts = np.unique(bins, return_inverse=True, return_counts=True)
    return np.bincount(bins, values) / counts, _REACH / np.sqrt(counts)


def _scatter(ax: Axes, result: Check, x: FloatArray) -> None:
    values, bins = _shown(result), result.residuals.bins_of(x)
    style.dots(ax, x, values, "#AAAAAA")
    ax.axhline(0, color=style.INK, ls="--", lw=1)
    ax.errorbar(_bin_means(x, bins)[0], *_bin_means(values, bins), fmt="o-", ms=4, color=style.RED, zorder=3)


def _by_level(ax: Axes, result: Check, name: str) -> None:
    values, data = _shown(result), result.residuals.space.data
    _, first, level = np.unique(result.residuals.column(name), return_index=True, return_inverse=True)
    style.dots(ax, values, level + np.random.default_rng(0).uniform(-_JITTER, _JITTER, len(level)), "#AAAAAA")
    ax.axvline(0, color=style.INK, ls="--", lw=1)
    means, reach = _bin_means(values, level)
    ax.errorbar(means, np.arange(len(means)), xerr=reach, fmt="o", ms=4, color=style.RED, zorder=3)
    style.name_rows(ax, list(map(value_text, data.take(result.residuals.rows[first]).shown(name))))


def _key(ax: Axes) -> None:
    style.legend(ax, [(ax.containers[-1], "mean, with its 95% interval")])


def panels(source: Subject | Check, model: str | int | None = None) -> list[style.Panel]:
    """Where there is no room for every predictor, those of failed checks come first."""
    if isinstance(source, Check):
        result = source
    else:
        result = source.check if model is None else source.check_of(model)
    found = result.residuals
    first: list[style.Panel] = [partial(normal_quantiles, result)]
    if found.predicted is not None and np.ptp(found.predicted[:, found.typical_draw]) > 0:
        first.append(partial(residuals, result))
    failed = [each.column for each in result.misfit.failures if each.column] if result.misfit else []
    last: list[style.Panel] = [] if found.is_sorted or found.is_weighted else [partial(_in_order, result)]
    names = list(dict.fromkeys([*failed, *found.columns]))[: _MOST_PANELS - len(first) - len(last)]
    return [*first, *(partial(residuals, result, against=name) for name in names), *last]
