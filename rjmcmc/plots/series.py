"""A series with its averaged fit, over the probability of a change at each x."""

import numpy as np
from matplotlib.axes import Axes

from rjmcmc.comparison.changes import change_probabilities
from rjmcmc.models.abilities import segmented
from rjmcmc.models.space import blocks
from rjmcmc.plots import style
from rjmcmc.plots.subject import Drawable, NothingToDraw, subject_of

_MOST_POINTS, _MOST_BARS = 2000, 1000
_STRIP = 0.27  # of the panel's height, for the probabilities


def changes(run: Drawable, ax: Axes | None = None) -> Axes:
    """Draw a series, its outliers and the averaged fit, over the probability of a change at each x."""
    subject = subject_of(run)
    space, series, draws = subject.space, segmented(subject.space), subject.run.posterior
    if series is None or draws is None:
        raise NothingToDraw("Only `fit changepoints` gives changes to draw.")
    ax, (x, probability) = style.axes(ax), change_probabilities(space, series, draws)
    values, y, outlying = space.data.columns[series.x], space.observed, series.outlying()
    rows = np.unique(values, return_index=True)[1][:: -(-len(x) // _MOST_POINTS)]
    pieces = blocks(space.data, draws.model.size, rows)
    mean = np.concatenate([series.fitted(draws, piece.columns[series.x]) for piece in pieces])
    entries = [
        (style.dots(ax, values, y, "#999999"), "data"),
        (ax.plot(values[rows], mean, color=style.BLUE, lw=1.6, zorder=3)[0], "averaged fit"),
    ]
    if len(outlying):
        marks = ax.plot(values[outlying], y[outlying], "x", color=style.INK, ms=4, mew=0.8, rasterized=True)
        entries.append((marks[0], "outlier"))
    low, high = ax.get_ylim()
    ax.set_yticks([tick for tick in ax.get_yticks() if low <= tick <= high])
    ax.set_ylim(low - (high - low) * _STRIP / (1 - _STRIP), high)

    # A long series has too many values for a bar each, so a bar adds up some neighbours.
    together = -(-len(x) // _MOST_BARS)
    firsts = np.arange(0, len(x), together)
    heights = np.minimum(np.add.reduceat(probability, firsts), 1.0)
    strip = ax.inset_axes((0, 0, 1, _STRIP), sharex=ax)
    bars = strip.vlines(
        x[np.minimum(firsts + together // 2, len(x) - 1)], 0, heights, color=style.RED, lw=1.4
    )
    strip.set(ylim=(0, 1.15), yticks=[0, 0.5, 1], facecolor="#F4F4F4")
    strip.tick_params(
        bottom=False, labelbottom=False, left=False, labelleft=False, right=True, labelright=True
    )
    entries.append((bars, "P(change)" if together == 1 else f"P(change in {together:,} rows)"))
    style.label(ax, "The changes", style.text(series.x, 56), style.text(space.response, 34, 2))
    style.show_dates(ax.xaxis, space.data, series.x)
    style.legend(ax, entries)
    return ax
