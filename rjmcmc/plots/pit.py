"""Calibration: where each observation falls in its prediction from the other rows."""

import numpy as np
from matplotlib.axes import Axes

from rjmcmc.arrays import FloatArray
from rjmcmc.models.abilities import segmented
from rjmcmc.models.space import NotApplicable, blocks
from rjmcmc.plots import style
from rjmcmc.plots.subject import Drawable, NothingToDraw, Subject, subject_of
from rjmcmc.records import Draws

_MOST_ROWS = 5000  # which show a departure of 0.02
_KOLMOGOROV = 1.358  # the 95% point of the largest gap from the diagonal, times the root of n


def loo_pit(run: Drawable, *, model: str | int | None = None) -> FloatArray:
    """Return each row's probability, given the others, of a lower value: under one model, or the average.

    The draws get truncated importance weights (Ionides 2008). Counts and rounded values take a random
    place within their step, so that a true model's values are uniform.
    """
    subject = subject_of(run)
    index = None if model is None and subject.run.posterior else subject.chosen(model)
    return _pit(subject, subject.run.all_draws()[index], len(subject.run.data))


def calibration(run: Drawable, ax: Axes | None = None, *, model: str | int | None = None) -> Axes:
    """Draw how far the LOO-PIT values are from uniform: for the average and the leading models, or one."""
    subject = subject_of(run)
    models: list[int | None] = [subject.chosen(model)]
    if model is None:
        models = [None, *subject.leading(3)] if subject.run.posterior else [*subject.leading(3)]
    found, reason = {}, ""
    for index in models:
        try:
            draws = subject.run.all_draws()[index].spaced(
                subject.draws_to_plot(min(len(subject.run.data), _MOST_ROWS))
            )
            found[subject.label(index)] = _pit(subject, draws, _MOST_ROWS)
        except NothingToDraw as error:
            reason = str(error)
    if not found:
        raise NothingToDraw(reason)
    ax, grid, entries = style.axes(ax), np.linspace(0, 1, 201), []
    for j, (name, values) in enumerate(zip(style.texts(list(found), 54, 2), found.values(), strict=True)):
        gap = np.searchsorted(np.sort(values), grid, side="right") / len(values) - grid
        look = {"color": style.COLOURS[j], "ls": style.DASHES[j], "lw": 1.2 if j else 2, "zorder": 6 - j}
        entries.append((ax.plot(grid, gap, **look)[0], name))
    n = len(values)
    reach = _KOLMOGOROV / (n**0.5 + 0.12 + 0.11 / n**0.5)  # Stephens's correction for a small n
    band = ax.axhspan(-reach, reach, color=style.PALE, alpha=0.6, lw=0, zorder=0)
    ax.axhline(0, color=style.GREY, lw=0.8)
    ax.set_xlim(0, 1)
    sampled = f"\n{n:,} rows, taken at random" if n < len(subject.run.data) else ""
    x = f"LOO-PIT of {style.text(subject.run.response)}{sampled}"
    style.label(ax, "Calibration", x, "ECDF difference")
    style.legend(ax, [*entries, (band, "95% if calibrated")])
    return ax


def _pit(subject: Subject, draws: Draws, most: int) -> FloatArray:
    space, chosen = subject.space, subject.sample_of_rows(most)
    rng, parts, start = np.random.default_rng(1), [], 0
    try:
        for block in blocks(space.data.take(chosen), draws.model.size):
            # Taken again from the whole, by whose rows users' stored outputs are indexed.
            rows, start = space.data.take(chosen[start : start + len(block)]), start + len(block)
            below, at_most = space.cdf_steps(draws, rows)
            logs = np.maximum(space.log_likelihood(draws, rows), -1e300)
            weights = np.exp(logs.min(axis=1, keepdims=True) - logs)
            weights = np.minimum(weights, weights.sum(axis=1, keepdims=True) / draws.model.size**0.5)
            shares = below + rng.random((len(rows), 1)) * (at_most - below)
            parts.append(np.average(shares, axis=1, weights=weights))
    except NotApplicable as reason:
        usual = "Calibration needs a predictor and a family, not a log-likelihood alone."
        raise NothingToDraw(str(reason) if segmented(space) else usual) from None
    return np.concatenate(parts)
