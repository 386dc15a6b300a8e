"""Fitting the components' proposals to the pilots' draws, which are (pilot, sweep, parameter) z by cell."""

from concurrent.futures import Executor

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.models.priors.transforms import ANGLE, DIRICHLET, angles, log_prior_each
from rjmcmc.samplers.components.compensation import ELEMENT
from rjmcmc.samplers.components.mode_search import ModeSearch
from rjmcmc.samplers.components.tuning import ComponentsTuning, part_angles
from rjmcmc.samplers.proposal.fit import fitted_afresh, refitted
from rjmcmc.samplers.proposal.t_mixture import TMixture, united

_SEARCH_SHARE, _MOST_FROM_SEARCH = 0.2, 24  # of a learnt density: a weight, and a number of its terms
_MOST_MODES = 3  # of a cell, whose components start its learnt density
_POINTS_A_COLUMN, _INFLATION = 50, 1.1
_MOST_POINTS, _CLEARLY_BETTER = 4000, 0.3  # the latter is in mean log density
_MOST_BASELINES, _PROBE = 10, 3.0  # that are tried; in sds, given all else
_CLEARLY_MORE, _FAR_MORE = 1.15, 2.0  # times the births; the second is asked where plain births are easy
_CLEAR_SHIFT = 1.0  # in sds


def seed_parts(tuning: ComponentsTuning, search: ModeSearch) -> None:
    """Give a first density to each cell whose components the prior would seldom hit upon."""
    layout = tuning.layout
    for cell in search.cells:
        for a, lower in search.below(cell):
            if cell not in search.modes:
                tuning.part_places[cell, a] = tuning.part_places[lower, a]
            elif born := search.births.get((cell, a)):
                own = [
                    _marginal(mode.centre[places], mode.factor[places], born)
                    for mode in search.modes[cell].found[:_MOST_MODES]
                    for places in layout.rows(cell, a, np.arange(layout.length(cell)))
                ]
                tuning.part_places[cell, a] = len(tuning.parts)
                weights = np.append(np.full(len(own), 1 / len(own)), 1.0) / 2
                tuning.parts.append((a, united([*own, born.largest(_MOST_FROM_SEARCH)], weights)))


def _marginal(centre: FloatArray, rows_of_factor: FloatArray, like: TMixture) -> TMixture:
    upper = np.linalg.qr(rows_of_factor.T).R
    return TMixture(
        np.ones(1), centre[None], (upper.T * np.sign(np.diag(upper)))[None], like.nu, None, like.angles
    )


def find_baselines(rng: Generator, search: ModeSearch, count: int) -> FloatArray:
    """Return the shared parameters with whose help clearly more components from the prior would fit."""
    layout, found = search.layout, {}
    elements = layout.parameters(layout.largest).elements
    is_alone = ~np.isin(elements["index"], elements["parents"]) & ~np.isin(
        elements["kind"], (ANGLE, DIRICHLET)
    )
    for cell in search.modes:
        for a, lower in search.below(cell):
            if lower not in search.modes or search.best not in (cell, lower):
                continue
            mode, density = search.modes[lower].found[0], search.density(cell)
            points = search.with_births(rng, a, lower, mode.centre, count)
            least = mode.log_density + log_prior_each(density.target.elements, points)
            least -= log_prior_each(layout.parameters(lower).elements, mode.centre[None])
            plain = density.at(points)
            for e in np.flatnonzero(is_alone[: layout.shared.count])[:_MOST_BASELINES]:
                j = elements["index"][e]
                step = _PROBE / np.linalg.norm(mode.inverse[:, j]) * (np.arange(density.dimension) == j)
                above, below = density.at(points + step), density.at(points - step)
                with np.errstate(all="ignore"):
                    shifts = np.nan_to_num(
                        (above - below) / (2 * plain - above - below) / 2, posinf=0, neginf=0
                    )
                helped = np.fmax(plain, density.at(points + shifts[:, None] * step))
                without, with_it = (np.exp(np.minimum(logs - least, 0)).sum() for logs in (plain, helped))
                if with_it > (_CLEARLY_MORE if search.births else _FAR_MORE) * without + 1:
                    found[e] = e, mode.centre[j], step[j]
    return np.reshape(list(found.values()), (-1, 3)).astype(float)


def learn_parts(
    tuning: ComponentsTuning, draws: dict[int, FloatArray], search: ModeSearch, executor: Executor
) -> None:
    """Refit each learnt density to its cell's components. The search's keeps a share, for rare modes."""

    def refit(cell: int, a: int) -> None:
        width, born = tuning.layout.kinds[a].width, search.births[cell, a]
        points = tuning.layout.rows(cell, a, draws[cell]).reshape(-1, width)
        if len(points) >= _POINTS_A_COLUMN * width and np.all(np.ptp(points, axis=0) > 0):
            fitted = fitted_afresh(points, part_angles(tuning.layout, a))[0].inflated(_INFLATION)
            weights = np.array([1 - _SEARCH_SHARE, _SEARCH_SHARE])
            tuning.parts[tuning.part_places[cell, a]] = (
                a,
                united([fitted, born.largest(_MOST_FROM_SEARCH)], weights),
            )

    learnt = [(cell, a) for cell, a in search.births if cell in draws and tuning.part_places[cell, a] >= 0]
    list(executor.map(refit, [cell for cell, _ in learnt], [a for _, a in learnt]))


def learn_wholes(
    tuning: ComponentsTuning, draws: dict[int, FloatArray], executor: Executor, afresh: bool
) -> None:
    """Overlapping components are far from normal, so Laplace's approximation is only a start.

    If the draws are ample, a fit `afresh` may take over from it.
    """

    def refit(cell: int) -> None:
        whole = tuning.wholes[cell]
        proposal, points = whole.proposal, draws[cell].reshape(-1, whole.proposal.dimension)
        if afresh:
            fitted, held_out = fitted_afresh(points, proposal.angles)
            if held_out > proposal.log_density(points[len(points) // 2 :]).mean() + _CLEARLY_BETTER:
                weights = np.array([1 - _SEARCH_SHARE, _SEARCH_SHARE])
                proposal = united([fitted, proposal.largest(_MOST_FROM_SEARCH)], weights)
        tuning.wholes[cell] = whole._replace(
            proposal=refitted(proposal, draws[cell][:, :: 1 + len(points) // _MOST_POINTS])
        )

    list(executor.map(refit, [cell for cell in draws if tuning.layout.length(cell)]))


def learn_shifts(tuning: ComponentsTuning, draws: dict[int, FloatArray]) -> None:
    """Match the mean and sd of each shared parameter that a birth clearly moves."""
    layout, stays = tuning.layout, angles(tuning.layout.shared.elements)
    # A shift and a compensation would not commute, so the way back would differ.
    stays[layout.shared.elements["index"][tuning.baselines[:, ELEMENT].astype(np.int64)]] = True
    shared = {cell: own[..., : layout.shared.count] for cell, own in draws.items()}
    for cell, more in shared.items():
        for a, stride in enumerate(layout.strides):
            if layout.counts[cell, a] and (fewer := shared.get(cell - stride)) is not None:
                (mean, sd), (new_mean, new_sd) = (
                    (own.mean(axis=(0, 1)), own.std(axis=(0, 1))) for own in (fewer, more)
                )
                is_moved = (
                    (np.abs(new_mean - mean) > _CLEAR_SHIFT * np.minimum(sd, new_sd))
                    & (sd * new_sd > 0)
                    & ~stays
                )
                factor = np.divide(new_sd, sd, out=np.ones(len(sd)), where=is_moved)
                tuning.shifts[cell, a] = np.column_stack(
                    [np.where(is_moved, new_mean - factor * mean, 0.0), factor]
                )
