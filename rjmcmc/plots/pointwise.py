"""Row by row, whether WAIC and importance-sampling LOO can be trusted."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.comparison.per_model import WAIC_VARIANCE_LIMIT
from rjmcmc.plots import style
from rjmcmc.plots.comparisons import NO_POINTWISE
from rjmcmc.plots.subject import NothingToDraw, Scorable, rows_with, score_of, subject_of
from rjmcmc.records import AVERAGED
from rjmcmc.results.score import Score
from rjmcmc.words import named_rows

_MOST_DOTS = 400  # of a model's rows under the limit; those over it are all drawn
_FLOOR = 1e-6  # a log scale has no place for 0
_MOST_NAMED = 8
_BACKING = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5}
_NUMBERS: dict[str, Any] = {"ha": "center", "fontsize": 8.5, "bbox": _BACKING}


def variances(run: Scorable, ax: Axes | None = None, *, model: str | int | None = None) -> Axes:
    """Draw the posterior variance of each row's log density against 0.4, past which WAIC fails.

    There is a strip for each candidate or, if a `model` is named, its rows in their order.
    """
    scored, name = _scored(run, model)
    rows, partial = rows_with(scored, "lppd", NO_POINTWISE)
    ax = style.axes(ax)
    if name is not None:
        values = scored.pointwise[name]["variance"]
        over = np.flatnonzero(values > WAIC_VARIANCE_LIMIT)
        _by_row(ax, scored, name, values, WAIC_VARIANCE_LIMIT, {"over the limit": (over, values[over])})
        ax.set(title="Pointwise variances", ylabel="variance of the log density")
        return ax
    rng, counts = np.random.default_rng(0), []
    for j, row in enumerate(rows):
        values = np.sort(np.maximum(scored.pointwise[row["name"]]["variance"], _FLOOR))
        under, over = values[values <= WAIC_VARIANCE_LIMIT], values[values > WAIC_VARIANCE_LIMIT]
        under = under[np.linspace(0, len(under) - 1, min(len(under), _MOST_DOTS)).round().astype(int)]
        for x, marker, colour in ((under, "o", style.BLUE), (over, "^", style.RED)):
            y = j + rng.uniform(-0.28, 0.28, len(x))
            ax.plot(x, y, marker, ms=3.5, mew=0, alpha=0.7, color=colour, rasterized=len(x) > 100)
        counts.append(f"{len(over):,} over")
    line = ax.axvline(WAIC_VARIANCE_LIMIT, color=style.INK, ls="--", lw=1)
    ax.set_xscale("log")
    ax.set_xlim(ax.dataLim.x0 / 2, max(1, 2 * ax.dataLim.x1))
    ax.xaxis.set_major_locator(LogLocator(numticks=5))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    style.name_rows(ax, [row["label"] for row in rows])
    style.beside(ax, counts)
    style.label(ax, "Pointwise variances", f"variance of a row's log density{partial}")
    style.legend(ax, [(line, f"{WAIC_VARIANCE_LIMIT}, the limit for WAIC")])
    return ax


def pareto_k(run: Scorable, ax: Axes | None = None, *, model: str | int | None = None) -> Axes:
    """Draw Pareto k by row, naming the flagged rows as they are numbered in the table.

    Without a `model`, it shows the leading one, and the highest k at rows flagged in any other.
    """
    scored, name = _scored(run, model)
    rows, _ = rows_with(scored, "lppd", NO_POINTWISE)
    others = np.full(scored.observations, -np.inf)
    if name is None:
        name = max(rows, key=lambda row: (row["probability"] or 0, row["elpd_loo"]))["name"]
        for each in (own for other, own in scored.pointwise.items() if other != name):
            others[each["high_k"]] = np.fmax(others, each["pareto_k"])[each["high_k"]]
    own, elsewhere = scored.pointwise[name], np.flatnonzero(others > -np.inf)
    flagged = {
        "flagged": (own["high_k"], own["pareto_k"][own["high_k"]]),
        "flagged in other models": (elsewhere, others[elsewhere]),
    }
    ax = style.axes(ax)
    _by_row(ax, scored, name, own["pareto_k"], own["k_threshold"], flagged)
    ax.set(title="Pareto k by row", ylabel="Pareto k")
    return ax


def _scored(run: Scorable, model: str | int | None) -> tuple[Score, str | None]:
    if not isinstance(run, Score):
        run = subject_of(run)
        if model not in (None, AVERAGED):
            model = run.run.names[run.chosen(model) or 0]
    scored = score_of(run)
    model = next((name for name, label in scored.labels.items() if label == model), model)
    if model is not None and model not in scored.pointwise:
        raise NothingToDraw(f"There are no pointwise values for {model!r}. Name another model.")
    return scored, None if model is None else str(model)


def _by_row(
    ax: Axes,
    scored: Score,
    name: str,
    values: FloatArray,
    limit: float,
    flagged: dict[str, tuple[IntArray, FloatArray]],
) -> None:
    numbers, finite = scored.row_numbers, np.isfinite(values)
    every = np.concatenate([values, [limit], *(heights for _, heights in flagged.values())])
    low, high = every[np.isfinite(every)].min(), every[np.isfinite(every)].max()
    span = high - low or 1.0
    top = high + 0.15 * span  # where an infinite value is drawn
    label = scored.labels.get(name, name)
    entries: list[tuple[Any, str]] = [
        (style.dots(ax, numbers[finite].astype(float), values[finite], style.BLUE), style.text(label, 54, 2)),
        (ax.axhline(limit, color=style.INK, ls="--", lw=1), f"limit, {limit:.2g}"),
    ]
    marks: list[tuple[float, int]] = []
    looks = (("^", style.RED, 2.6), ("x", style.GREY, 2.5))
    for (what, (rows, heights)), (marker, colour, zorder) in zip(flagged.items(), looks, strict=False):
        if len(rows):
            y, worst = np.fmin(heights, top), numbers[rows[np.argsort(-heights, kind="stable")]]
            (line,) = ax.plot(numbers[rows], y, marker, color=colour, label=what, zorder=zorder)
            line.set(markersize=5.5 if len(rows) < 100 else 2.5, rasterized=len(rows) > 1000)
            named = f"{what}: {named_rows(worst, _MOST_NAMED)}"
            entries.append((line, style.text(named, 54, 3)))
            marks += zip(y.tolist(), numbers[rows].tolist(), strict=True)
    _number(ax, marks, np.ptp(numbers) * (0.01 + 0.025 * len(str(numbers.max()))), 0.11 * span)
    is_infinite = any(np.isinf(heights).any() for _, heights in flagged.values())
    ax.set_ylim(low - 0.05 * span, (top if is_infinite else high) + 0.14 * span)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    infinite = " (an infinite value is drawn at the top)" if is_infinite else ""
    style.label(ax, "", f"row of the table{infinite}")
    style.legend(ax, entries)


def _number(ax: Axes, marks: list[tuple[float, int]], width: float, height: float) -> None:
    """Write row numbers over the highest marks, wherever there is room."""
    done: dict[int, float] = {}
    for y, row in sorted(marks, reverse=True)[: 5 * _MOST_NAMED]:
        is_clear = all(abs(row - x) > width or abs(y - other) > height for x, other in done.items())
        if is_clear and row not in done and len(done) < _MOST_NAMED:
            ax.annotate(str(row), (row, y), (0, 5), textcoords="offset points", **_NUMBERS)
            done[row] = y
