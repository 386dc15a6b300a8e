"""Whether the chains agree, and where they put the parameters."""

import difflib
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import InputError
from rjmcmc.plots import style
from rjmcmc.plots.subject import Drawable, NothingToDraw, Subject, subject_of
from rjmcmc.records import AVERAGED

_NO_JUMPS = "No chain jumped between these models, because not all of them have an evidence."
_MOST_NAMED = 12  # models at the side of a trace; more are numbered


def trace(
    run: Drawable, ax: Axes | None = None, *, parameter: str | None = None, model: str | int | None = None
) -> Axes:
    """Draw each chain's kept draws of the model index, or of a `parameter` of the leading or named model."""
    subject = subject_of(run)
    if parameter is None:
        return _index_trace(subject, ax)
    name, values = _draws(subject, parameter, model)
    ax = style.axes(ax)
    for j, chain in enumerate(values):
        ax.plot(np.arange(1, len(chain) + 1), chain, lw=0.5, alpha=0.7, color=_colour(j), rasterized=True)
    style.label(ax, style.text(name, 44, 2), "kept draw", style.text(parameter, 20, 2))
    return ax


def running(run: Drawable, ax: Axes | None = None) -> Axes:
    """Draw each chain's share of its sweeps so far in the leading models, with the final estimates."""
    subject = subject_of(run)
    found, counts = subject.diagnosis.probabilities, subject.run.visits.counts.cumsum(axis=1)
    if found is None:
        raise NothingToDraw(_NO_JUMPS)
    ranked = np.argsort(-found.probability[: counts.shape[2] - subject.space.index.unreported], kind="stable")
    models = [m for j, m in enumerate(ranked[:4]) if j < 2 or found.probability[m] >= 0.01]
    ax, sweeps = style.axes(ax), counts.sum(axis=2)
    entries: list[tuple[Any, str]] = []
    for j, name in enumerate(style.texts([subject.label(m) for m in models], 54, 2)):
        shares = counts[..., models[j]] / np.maximum(sweeps, 1)
        entries.append((ax.plot(sweeps.T, shares.T, color=_colour(j), ls=style.DASHES[j], lw=1)[0], name))
        ax.plot(1.03 * sweeps.max(), found.probability[models[j]], "<", color=_colour(j), ms=6)
    entries.append((ax.plot([], [], "<", color=style.GREY)[0], "estimate"))
    # The first few sweeps reach 0 and 1, which would leave no room for the rest.
    settled = (counts / np.maximum(sweeps, 1)[..., None])[:, counts.shape[1] // 10 :, models]
    top = 1.15 * max(settled.max(), found.probability[models].max())
    ax.set_ylim(-0.03 * top, min(1.03, top))
    ax.locator_params(axis="x", nbins=5)
    style.label(ax, "Running probabilities", "sweep; a line for each chain", "running visit frequency")
    style.legend(ax, entries)
    return ax


def posterior(
    run: Drawable, ax: Axes | None = None, *, parameter: str | None = None, model: str | int | None = None
) -> Axes:
    """Draw the posterior of a `parameter`, by default the first, with its median and 90% interval."""
    subject = subject_of(run)
    parameter = parameter or next(iter(parameters(subject, model)[1]))
    name, values = _draws(subject, parameter, model)
    first, low, median, high, last = np.quantile(values, [0.002, 0.05, 0.5, 0.95, 0.998])
    bins = int(np.clip(values.size**0.5, 10, 40))
    edges = (
        np.linspace(first, last, bins) if last > first else first + np.array([-0.5, 0.5]) * (abs(first) or 1)
    )
    density = np.histogram(values, edges)[0] / (values.size * np.diff(edges))
    ax = style.axes(ax)
    ax.stairs(density, edges, fill=True, color=style.SKY)
    ax.plot([low, high], [0, 0], color=style.INK, lw=4, solid_capstyle="butt", clip_on=False, zorder=3)
    ax.plot([median], [0], "o", mfc="white", color=style.INK, clip_on=False, zorder=4)
    is_narrow = last - first < 0.05 * abs(median) or last - first < 0.05  # so that its numbers are long
    ax.locator_params(axis="x", nbins=2 if is_narrow else 3)
    ax.locator_params(axis="y", nbins=4)
    style.label(ax, style.text(name, 44, 2), style.text(parameter, 28, 2), "density")
    return ax


def parameters(subject: Subject, model: str | int | None) -> tuple[str, dict[str, FloatArray]]:
    """Return the label of a model, by default the leading one, and its (chain, draw) values by label."""
    index = None if model == AVERAGED and subject.run.posterior else subject.chosen(model)
    name = subject.label(index)
    found = subject.space.parameters(index, subject.run.all_draws()[index])
    found = {label: values for label, values in found.items() if np.isfinite(values).all()}
    if not found:
        raise NothingToDraw(f"{name!r} has no parameters to draw. Name another with --model.")
    return name, found


def _draws(subject: Subject, parameter: str, model: str | int | None) -> tuple[str, FloatArray]:
    name, found = parameters(subject, model)
    if parameter not in found:
        near = difflib.get_close_matches(parameter, list(found), 1, cutoff=0)
        raise InputError(f"{name!r} has no parameter {parameter!r}. Did you mean {near[0]!r}?")
    return name, found[parameter]


def _index_trace(subject: Subject, ax: Axes | None) -> Axes:
    space, draws = subject.space, subject.run.posterior
    if draws is None:
        raise NothingToDraw(_NO_JUMPS)
    ax, is_named = style.axes(ax), False
    if sizes := space.index.trace(draws):
        values, what = sizes
    else:
        is_named = len(space.names) <= _MOST_NAMED
        values, what = (draws.model, "") if is_named else (draws.model + 1, "candidate, by its place")
    entries = []
    for j, chain in enumerate(values):
        y = chain + 0.6 * (j - (len(values) - 1) / 2) / len(values)  # so that no chain hides another
        ax.plot(np.arange(1, len(y) + 1), y, "|", ms=3, mew=0.6, color=_colour(j), rasterized=True)
        entries.append((ax.plot([], [], color=_colour(j), lw=3)[0], f"chain {j + 1}"))
    if is_named:
        style.name_rows(ax, list(subject.labels.values()))
    else:
        ax.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.set_ylim(values.min() - 0.9, values.max() + 0.9)
    style.label(ax, "Model index", "kept draw", what)
    if len(entries) <= len(style.COLOURS):
        style.legend(ax, entries)
    return ax


def _colour(j: int) -> str:
    return style.COLOURS[j % len(style.COLOURS)]
