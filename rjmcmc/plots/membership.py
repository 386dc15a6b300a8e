"""A mixture's rows, by their clusters."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.comparison.model_average import ModelAverage
from rjmcmc.comparison.partition import Membership
from rjmcmc.models.abilities import as_mixture
from rjmcmc.models.mixture.multivariate import MultivariateMixtureSpace
from rjmcmc.models.mixture.regression import RegressionMixtureSpace
from rjmcmc.plots import style
from rjmcmc.plots.curves import histogram_edges
from rjmcmc.plots.subject import Drawable, NothingToDraw, subject_of
from rjmcmc.records import Dataset

_MOST_ROWS, _CROWD, _POINTS = 5000, 400, 300
_SURE = 0.8  # the probability of its cluster, below which a row is drawn hollow
_ELLIPSE = np.sqrt(-2 * np.log(0.1))  # sds, that hold 90% of a bivariate normal
_TIE_BREAK = 1e-6  # of the total spread, by which directions that part no clusters are ranked
_MOST_NAMED = 2  # columns, in the label of a direction


def clusters(run: Drawable, ax: Axes | None = None, *, model: str | int | None = None) -> Axes:
    """Draw a mixture's rows in their likeliest clusters: over all the sizes, or under one `model`.

    More than two columns are projected on the two directions that best part the clusters.
    """
    subject = subject_of(run)
    space = as_mixture(subject.space)
    if space is None:
        raise NothingToDraw("Only `fit mixture` gives clusters.")
    draws = subject.run.all_draws()[None if model is None else subject.chosen(model)]
    membership = Membership.under(space, ModelAverage([draws], np.ones(1)))
    rows = space.data.take(subject.sample_of_rows(_MOST_ROWS))
    labels, chances, _ = membership.of(rows)

    ax = style.axes(ax)
    if isinstance(space, MultivariateMixtureSpace):
        names = _projection(ax, space, membership, rows, labels, chances)
    elif isinstance(space, RegressionMixtureSpace):
        names = _lines(ax, space, membership, rows, labels, chances)
    else:
        names = _histogram(ax, membership, rows, labels)
    sampled = f"\n{len(rows):,} rows, taken at random" if len(rows) < len(space.data) else ""
    style.label(ax, "Clusters", names[0] + sampled, names[1])
    is_scatter = isinstance(space, MultivariateMixtureSpace | RegressionMixtureSpace)
    entries: list[tuple[Any, str]] = [
        (
            _marker(g) if is_scatter else Patch(color=_colour(g), alpha=0.6),
            f"{g + 1} ({np.mean(labels == g):.1%})",
        )
        for g in range(membership.partition.count)
    ]
    if is_scatter and np.any(chances < _SURE):
        entries.append(
            (Line2D([], [], marker="o", ls="", mfc="none", color=style.GREY), f"under {_SURE:.0%} sure")
        )
    style.legend(ax, entries)
    return ax


def _colour(cluster: int) -> str:
    return style.COLOURS[cluster % len(style.COLOURS)]


def _marker(cluster: int) -> Line2D:
    """Markers slip by one each time the colours repeat, so that no two clusters look alike."""
    shape = style.MARKERS[(cluster + cluster // len(style.COLOURS)) % len(style.MARKERS)]
    return Line2D([], [], marker=shape, ls="", ms=5, color=_colour(cluster))


def _scatter(ax: Axes, x: FloatArray, y: FloatArray, labels: IntArray, chances: FloatArray) -> None:
    is_crowd = len(x) > _CROWD
    for g in np.unique(labels).tolist():
        look: dict[str, Any] = {
            "marker": _marker(g).get_marker(),
            "ls": "",
            "color": _colour(g),
            "rasterized": is_crowd,
        }
        sure, unsure = (labels == g) & (chances >= _SURE), (labels == g) & (chances < _SURE)
        size = 2.2 if is_crowd and np.sum(labels == g) > _CROWD / 10 else 4.5
        ax.plot(x[sure], y[sure], ms=size, mew=0, alpha=0.75, **look)
        ax.plot(x[unsure], y[unsure], ms=size, mew=0.7, mfc="none", **look)


def _histogram(ax: Axes, membership: Membership, rows: Dataset, labels: IntArray) -> tuple[str, str]:
    """Stack the clusters' rows, under each one's part of the density."""
    space, draws = membership.partition.space, membership.average.draws[0]
    y = rows.columns[space.response]
    edges = histogram_edges(y, 1.0 if space.discrete else space.resolution or 0.0)
    grid = np.linspace(y.min() - np.ptp(y) / 20, y.max() + np.ptp(y) / 20, _POINTS)
    grid = np.unique(np.maximum(grid, 0).round()) if space.discrete else grid
    at = Dataset({space.response: grid}, np.arange(len(grid)))
    parts = np.mean(
        membership.belonging[0] @ space.shares(draws, at) * space.density(draws, at).T[:, None], axis=0
    )
    base = np.zeros(len(edges) - 1)
    for g, part in enumerate(parts):
        top = base + np.histogram(y[labels == g], edges)[0] / (len(y) * np.diff(edges))
        ax.stairs(top, edges, baseline=base, fill=True, color=_colour(g), alpha=0.4, lw=0)
        ax.plot(grid, part, color=_colour(g), lw=1.5)
        base = top
    ax.set_ylim(0, min(ax.get_ylim()[1], 2 * base.max()))  # a spike must not flatten the rest
    style.show_dates(ax.xaxis, space.data, space.response)
    return style.text(space.response, 56), "probability" if space.discrete else "density"


def _projection(
    ax: Axes,
    space: MultivariateMixtureSpace,
    membership: Membership,
    rows: Dataset,
    labels: IntArray,
    chances: FloatArray,
) -> tuple[str, str]:
    draws, values = membership.average.draws[0], space.values(rows)[:, 1:]
    moments = space.union_moments(draws, membership.partition.members(draws))
    means, covariances = (each.mean(axis=(0, 1)) for each in moments)
    origin, directions, names = np.zeros(2), np.eye(2), [style.text(name, 34, 2) for name in space.covariates]
    if space.dimension > 2:
        shares = np.bincount(labels, minlength=len(means)) / len(labels)
        origin, directions = values.mean(axis=0), _discriminants(values, shares, means, covariances)
        names = [_named(space, own * space.observed.std(axis=0), j) for j, own in enumerate(directions)]
    else:
        for axis, name in zip((ax.xaxis, ax.yaxis), space.covariates, strict=True):
            style.show_dates(axis, space.data, name)
    x, y = directions @ (values - origin).T
    _scatter(ax, x, y, labels, chances)
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())  # the data set the scale, however wide a small cluster is
    angles = np.linspace(0, 2 * np.pi, _POINTS)
    for g, (mean, covariance) in enumerate(zip(means, covariances, strict=True)):
        ring = np.linalg.cholesky(directions @ covariance @ directions.T) @ [np.cos(angles), np.sin(angles)]
        ax.plot(*((directions @ (mean - origin))[:, None] + _ELLIPSE * ring), color=_colour(g), lw=1.1)
    return names[0], names[1]


def _discriminants(
    values: FloatArray, shares: FloatArray, means: FloatArray, covariances: FloatArray
) -> FloatArray:
    """Return Fisher's two leading directions, in sds within a cluster; with one cluster, principal axes."""
    sds, offsets = values.std(axis=0), means - shares @ means
    within, total = np.tensordot(shares, covariances, 1), np.cov(values.T)
    whiten = np.linalg.inv(np.linalg.cholesky(within / np.outer(sds, sds))) / sds
    between = (offsets.T * shares) @ offsets + _TIE_BREAK * (total / sds**2) @ total
    return np.linalg.eigh(whiten @ between @ whiten.T)[1][:, :-3:-1].T @ whiten


def _named(space: MultivariateMixtureSpace, loadings: FloatArray, rank: int) -> str:
    leading = [style.text(space.covariates[a], 16) for a in np.argsort(-np.abs(loadings))[:_MOST_NAMED]]
    return f"direction {rank + 1}, mostly\n{' and '.join(leading)}"


def _lines(
    ax: Axes,
    space: RegressionMixtureSpace,
    membership: Membership,
    rows: Dataset,
    labels: IntArray,
    chances: FloatArray,
) -> tuple[str, str]:
    """Draw the response against the covariate along which the clusters' fits differ most, and any curves."""
    draws, y = membership.average.draws[0], rows.columns[space.response]
    coefficients = np.mean(membership.partition.members(draws) @ draws.variables["coefficients"], axis=(0, 1))
    fits = coefficients @ space.design.matrix(rows).T + space.design.offset(rows)
    response = style.text(space.response, 34, 2)
    style.show_dates(ax.yaxis, space.data, space.response)
    numeric = [
        name for name in space.covariates if name not in rows.levels and np.ptp(rows.columns[name]) > 0
    ]
    if not numeric:
        _scatter(ax, rows.rows.astype(float), y, labels, chances)
        return "row", response

    def parting(name: str) -> float:
        x = rows.columns[name]
        return float(np.linalg.norm((fits - fits.mean(axis=0)) @ ((x - x.mean()) / x.std())))

    name = max(numeric, key=parting)
    x = rows.columns[name]
    _scatter(ax, x, y, labels, chances)
    if len(space.covariates) == 1:
        ax.set_ylim(ax.get_ylim())
        order = np.argsort(x)
        for g, curve in enumerate(space.left_side.inverse(fits)):
            ax.plot(x[order], curve[order], color=_colour(g), lw=1.5)
    style.show_dates(ax.xaxis, space.data, name)
    return style.text(name, 56), response
