"""What all figures share: colours, users' names as plain text, and room for labels and legends."""

import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from rjmcmc.arrays import FloatArray
from rjmcmc.records import Dataset
from rjmcmc.words import printable

# These stay apart under the common kinds of colour blindness. Dashes or markers differ as well.
BLUE, RED, GREEN, PINK, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
INK, GREY, PALE = "#1A1A1A", "#777777", "#DDDDDD"
COLOURS = (BLUE, RED, GREEN, PINK, ORANGE, SKY, INK, GREY)
DASHES: tuple[Any, ...] = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))
MARKERS = "osD^vPX*"
WIDTH, HEIGHT = 5.4, 3.3  # inches; narrow enough to read when shrunk to a phone
STYLE: Any = {
    "font.size": 9.5,
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 6),
    "text.usetex": False,
    "text.parse_math": True,  # without which an escaped dollar sign keeps its backslash
    "svg.fonttype": "none",
    "svg.hashsalt": "rjmcmc",  # so that the same figure is the same file
    "pdf.fonttype": 42,
}
Panel = Callable[[Axes], Axes]
_LINE = 0.165  # inches, of a line of text
_LEGEND_CHARACTERS = 66
_MANY_POINTS = 2000
_OURS = "rjmcmc"
_heights: WeakKeyDictionary[Axes, float] = WeakKeyDictionary()


def axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    with rc_context(STYLE):
        figure, made = pyplot.subplots(figsize=(WIDTH, HEIGHT), layout="constrained")
    figure.set_gid(_OURS)
    return made


def height(ax: Axes) -> float:
    """Return the inches that a drawn panel needs, if its labels are to stay apart."""
    return _heights.get(ax, HEIGHT)


def _needs(ax: Axes, inches: float) -> None:
    _heights[ax] = inches
    if isinstance(ax.figure, Figure) and ax.figure.get_gid() == _OURS:  # a user's own keeps its size
        ax.figure.set_figheight(inches)


def text(name: str, width: int = 40, lines: int = 1) -> str:
    """Fit a user's name into some lines, keeping both its ends, and keep it from being typeset as maths."""
    name = printable(name)
    wrapped, keep = textwrap.wrap(name, width, break_on_hyphens=False), width * lines
    while len(wrapped) > lines:
        keep -= 1
        short = f"{name[: keep // 2]}…{name[-((keep + 1) // 2) :]}" if keep < len(name) else name
        wrapped = textwrap.wrap(short, width, break_on_hyphens=False)
    return "\n".join(wrapped).replace("$", r"\$")


def texts(names: Sequence[str], width: int, lines: int) -> list[str]:
    """Fit several names, giving more lines to those that would otherwise look alike."""
    shown = [text(name, width, lines) for name in names]
    while len(set(shown)) < len(set(names)) and lines < 8:
        lines += 1
        shown = [
            text(name, width, lines) if shown.count(old) > 1 else old
            for name, old in zip(names, shown, strict=True)
        ]
    return shown


def name_rows(ax: Axes, names: Sequence[str], least: float = 0.22) -> None:
    """List names down the side, where any number of them has room. `least` is a row's height in inches."""
    labels = texts(names, 26, 3 if len(names) <= 12 else 2)
    ax.set_yticks(range(len(names)), labels)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    lines = max(label.count("\n") + 1 for label in labels)
    _needs(ax, max(2.1, 1.0 + len(names) * max(least, lines * _LINE + 0.06)))


def label(ax: Axes, title: str, x: str, y: str = "") -> None:
    ax.set(title=title, xlabel=x, ylabel=y)
    _needs(ax, height(ax) + _LINE * (x.count("\n") + title.count("\n")))


def legend(ax: Axes, entries: Sequence[tuple[Any, str]]) -> None:
    """Put a legend under the axes, where it can hide nothing."""
    handles, labels = zip(*entries, strict=True)
    longest = max(len(line) for entry in labels for line in entry.split("\n"))
    columns = max(1, min(len(labels), _LEGEND_CHARACTERS // (longest + 7)))
    columns = math.ceil(len(labels) / math.ceil(len(labels) / columns))  # as few as give the same rows
    drop = 0.46 + _LINE * ax.get_xlabel().count("\n")
    below = offset_copy(ax.transAxes, ax.get_figure(root=True), y=-drop)
    is_narrow = ax.yaxis_inverted()  # by names at the side, under which the legend may spread
    ax.legend(
        handles,
        labels,
        loc="upper right" if is_narrow else "upper center",
        bbox_to_anchor=(1 if is_narrow else 0.5, 0),
        bbox_transform=below,
        ncols=columns,
        frameon=False,
        fontsize=9,
        columnspacing=1.2,
        borderaxespad=0.1,
    )
    lines = sum(entry.count("\n") + 1.3 for entry in labels)
    _needs(ax, height(ax) + 0.14 + 0.14 * lines / columns)


def beside(ax: Axes, values: Sequence[str]) -> None:
    """Write a value at the right of each named row."""
    for j, value in enumerate(values):
        ax.text(1.02, j, value, transform=ax.get_yaxis_transform(), va="center", fontsize=9)


def dots(ax: Axes, x: FloatArray, y: FloatArray, colour: str = GREY, zorder: float = 2) -> Any:
    """Draw points that get finer as they multiply, and then make one image in a vector file."""
    many = len(x) > _MANY_POINTS
    size, alpha = (1.5, max(0.15, _MANY_POINTS / len(x))) if many else (4.5 if len(x) < 300 else 3, 0.8)
    ax.plot(x, y, "o", ms=size, mew=0, alpha=alpha, color=colour, rasterized=many, zorder=zorder)
    return Line2D([], [], marker="o", ls="", ms=4, color=colour)  # the finest would vanish in a legend


def show_dates(axis: Axis, data: Dataset, name: str) -> None:
    """Matplotlib, too, counts days since 1970-01-01."""
    if data.kinds.get(name) == "date":
        locator = AutoDateLocator(minticks=3, maxticks=7)
        axis.set_major_locator(locator)
        axis.set_major_formatter(ConciseDateFormatter(locator))
