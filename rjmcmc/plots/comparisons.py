"""The models' criteria, side by side."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from rjmcmc.arrays import FloatArray
from rjmcmc.comparison.columns import heading
from rjmcmc.plots import style
from rjmcmc.plots.subject import Scorable, rows_with, score_of
from rjmcmc.rows import Row

NO_POINTWISE = "No candidate has a log-likelihood for each row, or enough draws of its own."
_PAIRED = {"elpd_diff": "LOO ± se", "kfold_diff": "K-fold ± se"}
_DEVIANCES = ("waic", "dic", "aic", "bic")
_PROFILES = {  # with the factor that makes each a log density
    "lppd": ("lppd", 1),
    "waic_mean": ("WAIC, mean", -0.5),
    "waic": ("WAIC, variance", -0.5),
    "elpd_is": ("IS-LOO", 1),
    "elpd_tis": ("TIS-LOO", 1),
    "elpd_psis": ("PSIS-LOO", 1),
    "elpd_loo": ("LOO, refitted", 1),
    "elpd_kfold": ("K-fold", 1),
}
_LINEAR = 10  # differences past this are decisive, so a log scale loses nothing


def criteria(run: Scorable, ax: Axes | None = None) -> Axes:
    """Draw how far each model is behind the best by each criterion, in log predictive density.

    Cross-validation has the standard errors of its paired differences. Deviances are halved.
    """
    scored = score_of(run)
    key = "elpd_loo" if any(row["elpd_loo"] is not None for row in scored.rows) else "dic"
    rows, partial = rows_with(
        scored, key, "No candidate has criteria of its own to compare. `score` says why."
    )
    series = {name: (_column(rows, key), _column(rows, f"{key}_se")) for key, name in _PAIRED.items()}
    for key in _DEVIANCES:
        best = np.fmin.reduce(_column(scored.rows, key))
        series[heading(key)] = (best - _column(rows, key)) / 2, np.full(len(rows), np.nan)
    drawn = [(j, name, *pair) for j, (name, pair) in enumerate(series.items()) if np.isfinite(pair[0]).any()]
    ax, entries = style.axes(ax), []
    for place, (j, name, values, errors) in enumerate(drawn):
        y = np.arange(len(rows)) + 0.75 * (place - (len(drawn) - 1) / 2) / len(drawn)
        xerr = errors if name in _PAIRED.values() else None
        marks = ax.errorbar(
            values, y, xerr=xerr, fmt=style.MARKERS[j], ms=4, color=style.COLOURS[j], label=name
        )
        entries.append((marks, name))
    for j in range(0, len(rows), 2):
        ax.axhspan(j - 0.5, j + 0.5, color="#F2F2F2", lw=0, zorder=0)
    ax.axvline(0, color=style.GREY, lw=0.8, zorder=1)
    ax.locator_params(axis="x", nbins=5)
    low, high = ax.dataLim.intervalx
    notes = partial
    if (reach := max(-low, high)) > 5 * _LINEAR:
        ax.set_xscale("symlog", linthresh=_LINEAR, linscale=max(1, np.log10(reach) - 1))
        ticks = 10.0 ** np.arange(1, np.log10(1.5 * reach), 1 + (reach > 1e3) + (reach > 1e6))
        ax.set_xticks([*-ticks[::-1], 0, *ticks])
        ax.set_xticks([], minor=True)
        ax.set_xlim(min(-1, 1.5 * low), max(1, 1.5 * high))
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        notes += f"\nlog scale beyond ±{_LINEAR}"
    doubtful = [row["reliable"] is False for row in rows]
    style.name_rows(ax, [row["label"] for row in rows], least=0.07 * len(drawn) + 0.05)
    if any(doubtful):
        style.beside(ax, ["!" if flag else "" for flag in doubtful])
        notes += "\n! unreliable LOO" if all(doubtful) else "\n! unreliable LOO, so not taken as best"
    style.label(ax, "Criteria compared", f"difference from the best (elpd scale){notes}")
    style.legend(ax, entries)
    return ax


def profile(run: Scorable, ax: Axes | None = None) -> Axes:
    """Draw lppd, WAIC and the LOO estimates across the models. Where they part, a shortcut is failing."""
    rows, partial = rows_with(score_of(run), "lppd", NO_POINTWISE)
    ax, entries = style.axes(ax), []
    for j, (key, (name, factor)) in enumerate(_PROFILES.items()):
        values = factor * _column(rows, key)
        if np.isfinite(values).any() and (key != "elpd_loo" or any(row["refitted"] for row in rows)):
            look = {"marker": style.MARKERS[j], "ls": style.DASHES[j % 6], "color": style.COLOURS[j]}
            (line,) = ax.plot(values, range(len(rows)), ms=5, mfc="none", lw=1, label=name, **look)
            entries.append((line, name))
    ax.xaxis.set_major_locator(MaxNLocator(4))
    ax.ticklabel_format(axis="x", useOffset=False, style="plain")
    ax.grid(axis="y", color=style.PALE, lw=0.5)
    style.name_rows(ax, [row["label"] for row in rows])
    style.label(ax, "Log predictive density", f"higher is better; WAIC times -1/2{partial}")
    style.legend(ax, entries)
    return ax


def loss(run: Scorable, ax: Axes | None = None) -> Axes:
    """Draw the predictive loss of Gelfand and Ghosh (1998), split into misfit G and penalty P."""
    scored = score_of(run)
    reason = "No candidate has a predictive loss, which needs predictions with a finite variance."
    rows, partial = rows_with(scored, "loss", reason)
    g, p, y = _column(rows, "loss_g"), _column(rows, "loss_p"), range(len(rows))
    ax = style.axes(ax)
    misfit = ax.barh(y, g, 0.7, color=style.BLUE)
    penalty = ax.barh(y, p, 0.7, left=g, color=style.ORANGE)
    typical, notes = np.median(g + p), partial
    if (g + p).max() > 20 * typical:  # one wild curve would leave the other bars without length
        ax.set_xlim(0, 3 * typical)
        notes += "\nthe longest bars are cut short"
    ax.locator_params(axis="x", nbins=4)
    style.name_rows(ax, [row["label"] for row in rows])
    style.beside(ax, [f"{total:,.0f}" if 1e3 <= total < 1e7 else f"{total:.4g}" for total in g + p])
    style.label(ax, "Predictive loss", f"squared units of {style.text(scored.response, 18)}{notes}")
    style.legend(ax, [(misfit, "G, misfit"), (penalty, "P, predictive variance")])
    return ax


def _column(rows: list[Row], key: str) -> FloatArray:
    return np.array([row[key] for row in rows], dtype=float)
