"""How probable each model is, and each term."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from rjmcmc.plots import style
from rjmcmc.plots.subject import MOST_ROWS, NothingToDraw, Scorable, rows_with, score_of

_NEGLIGIBLE = 0.001


def probabilities(run: Scorable, ax: Axes | None = None) -> Axes:
    """Draw each model's posterior probability, with two Monte Carlo errors either side."""
    scored = score_of(run)
    rows, _ = rows_with(scored, "probability", "Without every model's evidence, none has a probability.")
    while len(rows) > 2 and rows[-1]["lppd"] is None and rows[-1]["probability"] < _NEGLIGIBLE:
        rows.pop()  # the long tail of sizes that were hardly visited
    ax = style.axes(ax)
    _bars(ax, [(row["label"], row["probability"], row["probability_mcse"] or 0.0) for row in rows])
    rest = 1 - sum(row["probability"] for row in rows)
    others = f"\nall other models: {_share(rest)}" if len(rows) < len(scored.rows) or rest > 1e-6 else ""
    style.label(ax, "Model probabilities", f"probability ± 2 MCSE{others}")
    return ax


def inclusion(run: Scorable, ax: Axes | None = None) -> Axes:
    """Draw the probability that each term is in the model, for a run over subsets."""
    terms = sorted(((term, *pair) for term, pair in score_of(run).inclusion.items()), key=lambda t: -t[1])
    if not terms:
        raise NothingToDraw("Only `fit subsets` gives inclusion probabilities.")
    ax = style.axes(ax)
    _bars(ax, terms[:MOST_ROWS])
    ax.axvline(0.5, color=style.RED, ls="--", lw=1)
    ax.set_xlim(0, 1.02)
    rest = terms[MOST_ROWS:]
    others = f"\n{len(rest)} more terms, the highest at {_share(rest[0][1])}" if rest else ""
    style.label(ax, "Inclusion probabilities", f"probability ± 2 MCSE{others}")
    return ax


def _bars(ax: Axes, entries: Sequence[tuple[str, float, float]]) -> None:
    names, shares, errors = zip(*entries, strict=True)
    whiskers = {"ecolor": style.INK, "elinewidth": 1, "capsize": 2}
    ax.barh(range(len(names)), shares, 0.7, xerr=[2 * e for e in errors], color=style.SKY, error_kw=whiskers)
    ax.set_xlim(0, min(1.02, ax.get_xlim()[1]))
    ax.locator_params(axis="x", nbins=5)
    style.name_rows(ax, names)
    style.beside(ax, list(map(_share, shares)))


def _share(value: float) -> str:
    return "< 0.001" if value < _NEGLIGIBLE else "> 0.999" if 0.999 < value < 1 else f"{value:.3f}"
