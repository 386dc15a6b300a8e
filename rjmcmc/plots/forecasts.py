"""The figures of `power` and `ensemble`, which have no run."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from rjmcmc.errors import InputError
from rjmcmc.plots import style

if TYPE_CHECKING:
    from rjmcmc.api.ensemble import EnsembleResult
    from rjmcmc.results.power import Power

_MOST_NAMED = 5  # members, by weight; the rest are grey


def power(result: "Power", ax: Axes | None = None) -> Axes:
    """Draw the result of `rjmcmc.power`: the power and false-positive rate by sample size."""
    ax, rows = style.axes(ax), sorted(result.rows, key=lambda row: row["n"])
    n = [row["n"] for row in rows]
    entries: list[tuple[Any, str]] = []
    for j, (key, name) in enumerate({"power": "power", "false_positive_rate": "false positives"}.items()):
        rate, error = (np.array([row[k] for row in rows], dtype=float) for k in (key, f"{key}_mcse"))
        look = {"marker": style.MARKERS[j], "ls": style.DASHES[j], "color": style.COLOURS[j]}
        entries.append((ax.errorbar(n, rate, 2 * error, ms=4, capsize=2, **look), name))
    alpha = result.settings["alpha"]
    entries.append((ax.axhline(alpha, color=style.INK, ls=":", lw=1), f"level, {alpha:g}"))
    if n[-1] >= 20 * n[0]:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3) if n[-1] < 1000 * n[0] else (1,)))
        ax.xaxis.set_minor_locator(NullLocator())
    else:
        ax.locator_params(axis="x", integer=True, nbins=6, min_n_ticks=1)
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.set_ylim(-0.02, 1.02)
    ax.grid(axis="y", color=style.PALE, lw=0.5)
    null, alternative = (style.text(result.settings[key], 48) for key in ("null", "alternative"))
    style.label(ax, "Power", f"rows in the study\n{null}\nagainst {alternative}", "rejection rate ± 2 MCSE")
    style.legend(ax, entries)
    return ax


def ensemble(result: "EnsembleResult", ax: Axes | None = None, *, row: int | None = None) -> Axes:
    """Draw one forecast of `rjmcmc.ensemble`: its density, components, members, interval and observation.

    `row` is as numbered in the result; by default, the last that has a forecast.
    """
    places = {each["row"]: j for j, each in enumerate(result.rows) if each["mean"] is not None}
    if not places:
        raise InputError("No row has a forecast to draw.")
    row = max(places) if row is None else row
    if row not in places:
        raise InputError(f"There is no forecast at row {row}. They run from {min(places)} to {max(places)}.")
    ax, curve = style.axes(ax), result.curve(places[row])
    entries: list[tuple[Any, str]] = [
        (ax.plot(curve.values, curve.density, color=style.INK, lw=2)[0], "averaged")
    ]
    names = style.texts(result.members, 40, 1)
    for j, k in enumerate(np.argsort(-result.fit.weights, kind="stable")):
        colour, dashes = (style.COLOURS[j], style.DASHES[j]) if j < _MOST_NAMED else (style.GREY, "-")
        (line,) = ax.plot(curve.values, curve.components[k], color=colour, ls=dashes, lw=1.2)
        ax.plot(curve.members[k], 0, "o", color=colour, mec="white", ms=7, clip_on=False, zorder=4)
        if j <= _MOST_NAMED:
            entries.append(
                (line, f"{names[k]} ({result.fit.weights[k]:.2f})" if j < _MOST_NAMED else "others")
            )
    x = np.linspace(curve.lower, curve.upper, 200)
    band = ax.fill_between(x, np.interp(x, curve.values, curve.density), color=style.PALE, lw=0, zorder=0)
    entries.append((band, f"{100 * result.level:g}% interval"))
    entries.append((ax.plot([], [], "o", color=style.GREY)[0], "raw members"))
    if curve.observed is not None:
        entries.append((ax.axvline(curve.observed, color=style.INK, ls="--", lw=1.2), "observed"))
    ax.set_ylim(bottom=0)
    style.label(ax, f"Forecast at row {row}", style.text(result.response, 56), "density")
    style.legend(ax, entries)
    return ax
