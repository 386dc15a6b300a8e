"""Whole figures of a run: which panels each kind has, and how they are laid out."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from os import PathLike
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from rjmcmc.errors import InputError
from rjmcmc.plots import (
    chains,
    choice,
    comparisons,
    curves,
    effect_curves,
    forecasts,
    membership,
    pit,
    pointwise,
    residual_panels,
    series,
    style,
)
from rjmcmc.plots.files import check_figure, save
from rjmcmc.plots.style import Panel
from rjmcmc.plots.subject import Drawable, NothingToDraw, Subject, subject_of
from rjmcmc.results.labels import legend, mentioned

PANELS: dict[str, Callable[..., Axes]] = {
    "probabilities": choice.probabilities,
    "inclusion": choice.inclusion,
    "fit": curves.fit,
    "changes": series.changes,
    "clusters": membership.clusters,
    "criteria": comparisons.criteria,
    "profile": comparisons.profile,
    "variances": pointwise.variances,
    "pareto-k": pointwise.pareto_k,
    "loss": comparisons.loss,
    "calibration": pit.calibration,
    "trace": chains.trace,
    "running": chains.running,
    "posterior": chains.posterior,
}
# These have a panel for each of several columns.
GRIDS: dict[str, Callable[..., list[Panel]]] = {
    "effects": effect_curves.panels,
    "check": residual_panels.panels,
}
KINDS = ("overview", *PANELS, *GRIDS)
_OF_RESULTS: dict[str, Callable[..., Axes]] = {"power": forecasts.power, "ensemble": forecasts.ensemble}
# The overview has the first four of these that apply, and the leading effects if the fit is no curve.
_OVERVIEW = ("changes", "fit", "clusters", "inclusion", "probabilities", "criteria", "calibration", "running")
_OF_RIVALS = ("probabilities", "criteria", "running")  # which say nothing of a lone candidate
_PANELS_IN_OVERVIEW, _EFFECTS_IN_OVERVIEW = 4, 2
_MOST_PARAMETERS = {"trace": 6, "posterior": 12}
_KEY_POINTS, _KEY_LINE_HEIGHT = 9, 0.15  # the height is in inches
_KEY_CHARACTERS, _KEY_LINES = 12, 4  # in an inch; and for one name


def figure(
    run: Drawable,
    kind: str = "overview",
    *,
    model: str | int | None = None,
    parameters: Sequence[str] = (),
    level: float | None = None,
    key: bool = True,
) -> Figure:
    """Return a whole figure, sized to its labels, without pyplot or a display.

    Parameters
    ----------
    kind
        One of `KINDS`.
    model
        One model, by its name, short label or size, for the kinds that can show one.
    parameters
        Those to show in "trace" and "posterior"; by default, the first 6 and 12.
    level
        The probability in the bands of "fit" and "effects"; by default 0.9.
    key
        Whether to spell out, under the figure, any short labels that it has in place of long names.
    """
    if kind not in KINDS:
        raise InputError(f"There is no kind of figure {kind!r}. Choose from {', '.join(KINDS)}.")
    parameters = [parameters] if isinstance(parameters, str) else parameters
    given = {"model": model, "parameter": parameters or None, "level": level}
    options = {option: value for option, value in given.items() if value is not None}
    for option in options:
        kinds = [
            name for name, draw in (PANELS | GRIDS).items() if option in inspect.signature(draw).parameters
        ]
        if kind not in kinds:
            raise InputError(f"--{option} has no use in {kind!r}. It goes with --kind {', '.join(kinds)}.")
    subject = subject_of(run)
    with rc_context(style.STYLE):
        if kind == "overview":
            made = _overview(subject)
        elif kind in ("trace", "posterior"):
            made = _of_parameters(subject, kind, model, parameters)
        elif kind in GRIDS:
            made = _grid(GRIDS[kind](subject, **options))
        else:
            made = single(partial(PANELS[kind], subject, **options))
        if key:
            _add_key(made, subject.labels)
        _mark(made, subject.warning)
    return made


def plot(
    run: Drawable,
    output: str | PathLike[str],
    kind: str = "overview",
    *,
    overwrite: bool = False,
    **options: Any,
) -> Figure:
    """Write a figure as PNG, SVG or PDF, by the ending of `output`, and return it. Options are `figure`'s."""
    check_figure(output, overwrite, [run])
    made = figure(run, kind, **options)
    save(made, output, overwrite)
    return made


def single(draw: Callable[[Axes], Axes]) -> Figure:
    """Return a figure of one panel."""
    with rc_context(style.STYLE):
        made = Figure(layout="constrained")
        made.set_size_inches(style.WIDTH, style.height(draw(made.add_subplot())))
    return made


def of_result(command: str, result: Any, **settings: Any) -> Figure:
    """Return the figure that a command's --plot writes."""
    if command in _OF_RESULTS:
        return single(partial(_OF_RESULTS[command], result, **settings))
    with rc_context(style.STYLE):
        made = _grid(GRIDS[command](result))
        _mark(made, result.warning)
    return made


def _mark(made: Figure, warning: str) -> None:
    if warning:
        made.suptitle(f"{warning}\n{made.get_suptitle()}".strip(), color=style.RED, weight="bold")
        made.set_figheight(made.get_figheight() + 0.25)


def _add_key(made: Figure, labels: Mapping[str, str]) -> None:
    drawn = " ".join(text.get_text() for text in made.findobj(Text))
    width = int(_KEY_CHARACTERS * made.get_figwidth())
    lines = [style.text(line, width, _KEY_LINES) for line in legend(labels, mentioned(labels, drawn))]
    if lines:
        text = "\n".join(lines)
        made.supxlabel(text, x=0.02, ha="left", size=_KEY_POINTS)
        made.set_figheight(made.get_figheight() + _KEY_LINE_HEIGHT * (text.count("\n") + 2))


def _grid(panels: Sequence[Panel]) -> Figure:
    return _in_pairs([partial(_height_of, draw) for draw in panels])


def _height_of(draw: Panel, ax: Axes) -> float:
    return style.height(draw(ax))


def _in_pairs(panels: Sequence[Callable[[Axes], float]]) -> Figure:
    """Lay out panels two to a row. Each draws itself, and returns its height."""
    made, columns = Figure(layout="constrained"), min(2, len(panels))
    # Subfigures, so that one panel's long names take no room from the panel under it.
    grid = made.add_gridspec(math.ceil(len(panels) / columns), columns)
    heights = [draw(made.add_subfigure(grid[j]).add_subplot()) for j, draw in enumerate(panels)]
    rows = [max(*heights[j : j + columns], 0.01) for j in range(0, len(heights), columns)]
    grid.set_height_ratios(rows)
    made.set_size_inches(columns * style.WIDTH, sum(rows))
    return made


def _overview(subject: Subject) -> Figure:
    effects: list[Panel] = []
    if effect_curves.adds_to_the_fit(subject):
        with suppress(NothingToDraw):
            effects = effect_curves.leading(subject, _EFFECTS_IN_OVERVIEW)
    # A likelihood alone may have nothing else to draw.
    is_lone = len(subject.run.names) == 1 and not subject.space.gives_densities

    def compares_nothing(kind: str) -> bool:
        if is_lone or kind != "criteria":
            return is_lone and kind in _OF_RIVALS
        scored = [row for row in subject.score.rows if row["elpd_loo"] is not None or row["dic"] is not None]
        return len(scored) == 1 < len(subject.run.names)

    kinds = (kind for kind in _OVERVIEW if not compares_nothing(kind))
    next_kind = partial(_first, subject=subject, kinds=kinds)
    others = _PANELS_IN_OVERVIEW - len(effects) % 2  # so that no row is left half empty
    return _in_pairs([*(partial(_height_of, draw) for draw in effects), *[next_kind] * others])


def _first(ax: Axes, subject: Subject, kinds: Iterable[str]) -> float:
    """Draw the next kind that applies, and return its height."""
    for kind in kinds:
        try:
            return style.height(PANELS[kind](subject, ax))
        except NothingToDraw:
            ax.clear()
    ax.remove()
    return 0.0


def _of_parameters(subject: Subject, kind: str, model: str | int | None, wanted: Sequence[str]) -> Figure:
    has_index = kind == "trace" and not wanted and subject.run.posterior is not None
    try:
        name, found = chains.parameters(subject, model)
    except NothingToDraw:
        if not has_index:
            raise
        return single(partial(chains.trace, subject))
    labels = list(wanted) or list(found)[: _MOST_PARAMETERS[kind]]
    columns = 2 if kind == "posterior" and len(labels) > 1 else 1
    rows = -(-len(labels) // columns)
    made = Figure(layout="constrained")
    grid = made.add_gridspec(1 + has_index, 1)
    heights = []
    if has_index:
        heights.append(style.height(chains.trace(subject, made.add_subfigure(grid[0]).add_subplot())))
    part = made.add_subfigure(grid[-1, 0])
    for j, label in enumerate(labels):
        ax = PANELS[kind](subject, part.add_subplot(rows, columns, j + 1), parameter=label, model=model)
        ax.set_title("")
        if kind == "trace" and j < len(labels) - 1:
            ax.set_xlabel("")
    rest = f"\n{len(labels)} of {len(found):,} parameters" if len(labels) < len(found) else ""
    title = style.text(f"{'Traces' if kind == 'trace' else 'Posteriors'}: {name}", 48, 2) + rest
    part.suptitle(title, weight="bold", size=11)
    heights.append(0.6 + 0.2 * title.count("\n") + rows * (1.45 if kind == "trace" else 1.75))
    grid.set_height_ratios(heights)
    made.set_size_inches(style.WIDTH, sum(heights))
    return made
