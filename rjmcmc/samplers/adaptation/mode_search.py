"""Searching for a posterior's modes from many starts, and Laplace's approximation at each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.models.density import Density
from rjmcmc.models.optimise.bfgs import BfgsState, approach, maximise, quasi_newton
from rjmcmc.models.target import Target
from rjmcmc.samplers.proposal.fit import MOST_COMPONENTS
from rjmcmc.samplers.proposal.t_mixture import TMixture

_NEGLIGIBLE = 15.0  # log mass below the largest mode's; generous, since Laplace's masses are rough
_ISOLATED = 10.0  # widths from any other mode, which local moves will not cross
_FIRST_STARTS, _USUAL_STARTS, _MOST_STARTS = 16, 48, 1024  # the first are enough if all reach one peak
_REDRAWS, _BLENDS = 24, 8
_CHEAP = 1e4  # nanoseconds for an evaluation, under which every second climb is by BFGS alone
_LOOSE = 0.1  # a posterior sd of z, whose prior sd is near 1
_SPIKE = 1e-13  # a width, over its z
_SEARCH_NANOSECONDS = 2e10


class NoStart(Exception):
    """The density was zero or undefined at every start. The argument is one of those starts."""


@dataclass(eq=False)
class Mode:
    centre: FloatArray
    height: float
    factor: FloatArray  # of the covariance
    finds: int = 1

    def __post_init__(self) -> None:
        self.log_mass = self.height + np.log(np.diag(self.factor)).sum()
        self.inverse = TMixture(np.ones(1), self.centre[None], self.factor[None], 1).inverses()[0]

    def distance(self, z: FloatArray) -> float:
        return float(np.linalg.norm(self.inverse @ (z - self.centre)))


class Search(NamedTuple):
    proposal: TMixture
    complete: bool  # False if there are likely to be separated modes that it lacks


def search(rng: Generator, density: Density, few_rows: Sequence[Target] = ()) -> Search:
    """Climb from more and more starts, until no isolated mode that matters has been found only once."""
    d, traits = density.dimension, density.traits
    cost_of_a_start = traits.cost * (100 + 20 * d if traits.has_gradient else 60 * d + 8 * d * d)
    affordable = int(np.clip(_SEARCH_NANOSECONDS / cost_of_a_start, 12, _MOST_STARTS))
    modes: list[Mode] = []
    made, wanted, rugged = 0, min(affordable, _FIRST_STARTS if traits.has_gradient else _USUAL_STARTS), False
    while wanted:
        starts = _starts(rng, density, wanted)
        heights = _explore(modes, density, starts)
        if traits.has_gradient and not made:
            heights += _explore(modes, density, _restarts(rng, density, modes[0], few_rows))
        made += wanted
        rugged |= np.ptp(heights) > 1
        wanted = min(made, affordable - made) if _doubtful_share(modes) > 0.01 else 0
        wanted = max(wanted, rugged * (min(affordable, _USUAL_STARTS) - made))
    return Search(laplace_mixture(modes), len(modes) == 1 or _doubtful_share(modes) < 0.1)


def laplace_mixture(modes: list[Mode]) -> TMixture:
    """Put a part at each mode, of a list that starts with the largest."""
    kept = modes[:MOST_COMPONENTS]
    centres, factors = np.array([m.centre for m in kept]), np.array([m.factor for m in kept])
    return TMixture(0.7 * _shares(kept) + 0.3 / len(kept), centres, factors, 8.0 + centres.shape[1])


def highest_modes(
    density: Density,
    starts: FloatArray,
    most: int,
    known: list[Mode],
    order: Callable[[FloatArray], IntArray],
) -> list[Mode]:
    """Add the highest of the climbs from some starts to the known modes. `order` relabels each summit."""
    if not density.dimension:
        return known or [Mode(z, density.at(z[None])[0], np.eye(0)) for z in starts[:1]]
    modes, peaks = list(known), [_climb(density, start, known) for start in starts]
    for height, z, widths in sorted(peaks, key=lambda peak: -peak[0])[:most]:
        _add(modes, density, height, z[order(z)], widths[order(z)])
    return _leading(modes)


def _explore(modes: list[Mode], density: Density, starts: FloatArray) -> list[float]:
    """Climb from some starts, guided by the modes known so far. Add to those, and return the heights."""
    # The two ways of climbing often reach different summits from one start.
    by_signs = (np.arange(len(starts)) % 2 == 0) | (density.traits.cost > _CHEAP)
    heights, spikes = [], []
    for start, own in zip(starts, by_signs, strict=True):
        height, z, widths = _climb(density, start, modes, own)
        heights.append(height)
        if _is_spike(z, widths):
            spikes.append((height, z, widths))
        else:
            _add(modes, density, height, z, widths)
    if not modes:  # the data may really be that precise
        _add(modes, density, *max(spikes, key=lambda spike: spike[0]))
    modes[:] = _leading(modes)
    return heights


def _leading(modes: list[Mode]) -> list[Mode]:
    ranked = sorted(modes, key=lambda mode: -mode.log_mass)
    return [mode for mode in ranked if mode.log_mass > ranked[0].log_mass - _NEGLIGIBLE]


def _restarts(rng: Generator, density: Density, mode: Mode, few_rows: Sequence[Target]) -> FloatArray:
    """Return starts for the usual rivals of a mode, which starts from the prior may seldom reach."""

    def summit(other: Density) -> FloatArray:
        return _climb(other, mode.centre.copy(), [])[1]

    # One differs in the loosely known parameters, such as which part has the heavier tails.
    is_loose = np.linalg.norm(mode.factor, axis=1) > _LOOSE
    starts = list(np.where(is_loose, density.draw_prior(rng, _REDRAWS * is_loose.any()), mode.centre))
    # One believes the data where this believes the prior, in all the parameters or in some.
    by_data = summit(density.without_prior())
    if mode.distance(by_data) > 1:
        starts += [by_data, *np.where(rng.random((_BLENDS, len(by_data))) < 0.5, by_data, mode.centre)]
    # One takes other rows for the outliers.
    starts += [summit(Density(target, density.traits)) for target in few_rows]
    points = np.reshape(starts, (-1, density.dimension))
    return points[density.at(points) > -np.inf]


def _starts(rng: Generator, density: Density, count: int) -> FloatArray:
    """Draw from the prior, pulling some draws towards its middle, since a vague prior's are absurd."""
    found = np.empty((0, density.dimension))
    for tries in (2 * count, 20 * count, 400 * count):
        points = density.draw_prior(rng, tries)
        shrunk = rng.random(tries) < 0.5
        middle = np.clip(np.median(points, axis=0), -5, 5)
        factors = 10.0 ** -rng.exponential(1.5, (shrunk.sum(), 1))
        points[shrunk] = middle + factors * (points[shrunk] - middle)
        found = np.concatenate([found, points[density.at(points) > -np.inf]])
        if len(found) >= count:
            break
    if not len(found):
        raise NoStart(middle)
    return found[:count]


def _climb(
    density: Density, z: FloatArray, known: list[Mode], by_signs: bool = False
) -> tuple[float, FloatArray, FloatArray]:
    climb, work = BfgsState.empty(len(z), density.traits.has_gradient), density.work()
    if by_signs := by_signs and density.traits.has_gradient:
        approach(density.target, z, work, climb)
    if by_signs and known:  # most climbs end at a known mode, whose shape speeds them
        factor = min(known, key=lambda mode: mode.distance(z)).factor
        climb.curvature[:] = factor @ factor.T
        height = quasi_newton(density.target, z, work, climb)
        if any(mode.distance(z) < 0.5 and height < mode.height + 1 for mode in known):
            return height, z, climb.widths
    return maximise(density.target, z, work, climb), z, climb.widths


def _is_spike(z: FloatArray, widths: FloatArray) -> bool:
    """Say whether only rounding stopped a climb, as when a scale shrinks onto a few rows. It has no mass."""
    return bool(np.any(widths < _SPIKE * np.abs(z)))


def _add(modes: list[Mode], density: Density, height: float, z: FloatArray, widths: FloatArray) -> None:
    if modes:  # a low summit may still be a wide one
        margin, highest = 2 * _NEGLIGIBLE + 5 * len(z), max(modes, key=lambda mode: mode.log_mass)
        if height < highest.height - margin and height + np.log(widths).sum() < highest.log_mass - margin:
            return
    for mode in sorted(modes, key=lambda mode: mode.distance(z))[:2]:
        between = z + np.linspace(0.1, 0.9, 7)[:, None] * (mode.centre - z)
        # With no valley between them, two peaks are one, unless the new one is clearly the higher.
        if mode.distance(z) < 0.5 or density.at(between).min() > min(height, mode.height) - 0.5:
            mode.finds += 1
            if height > mode.height + 1:
                modes[modes.index(mode)] = Mode(z, height, _laplace(density, z, height, widths), mode.finds)
            return
    modes.append(Mode(z, height, _laplace(density, z, height, widths)))


def _laplace(density: Density, z: FloatArray, height: float, widths: FloatArray) -> FloatArray:
    """Return the Cholesky factor of the inverse curvature.

    It is measured over a good part of a width, which copes with kinks and steps, along axes that are
    improved each time, which copes with any correlation.
    """
    axes = np.diag(widths)
    for _ in range(5):
        values, vectors = np.linalg.eigh(_curvature(density, z, height, axes))
        values = np.clip(np.abs(values), 1e-4 if values.min() > -1e-4 else 0.04, 1e6)
        axes = axes @ vectors / np.sqrt(values)
        axes /= np.maximum(1, np.abs(axes / (10 + np.abs(z[:, None]))).max(axis=0))  # along a plateau
        if values.min() > 0.1 and values.max() < 10:
            break
    upper = np.linalg.qr(axes.T).R
    return upper.T * np.sign(np.diag(upper))


def _curvature(density: Density, z: FloatArray, height: float, axes: FloatArray) -> FloatArray:
    """Return minus the Hessian along the columns of `axes`."""
    if density.traits.has_gradient:
        change = (density.gradients(z - 0.25 * axes.T) - density.gradients(z + 0.25 * axes.T)) @ axes
        return change + change.T

    def bend(steps: FloatArray) -> FloatArray:
        falls = height - np.array([density.at(z + 0.5 * steps), density.at(z - 0.5 * steps)])
        falls = np.where(np.isfinite(falls), falls, np.minimum(falls[::-1], 2.0))  # beyond an edge, mirror
        return 4 * falls.sum(axis=0)

    along = bend(axes.T)
    curvature = np.diag(along)
    for i in range(1, len(z)):
        curvature[i, :i] = curvature[:i, i] = (bend(axes.T[i] + axes.T[:i]) - along[i] - along[:i]) / 2
    return curvature


def _shares(modes: list[Mode]) -> FloatArray:
    shares = np.exp([mode.log_mass - modes[0].log_mass for mode in modes])
    return shares / shares.sum()


def _doubtful_share(modes: list[Mode]) -> float:
    """Return the mass of isolated modes that were found once, which estimates that of modes never found."""
    doubtful = [
        (mode.finds == 1 or rank >= MOST_COMPONENTS)
        and all(other is mode or other.distance(mode.centre) > _ISOLATED for other in modes[:MOST_COMPONENTS])
        for rank, mode in enumerate(modes)
    ]
    return float(_shares(modes) @ doubtful)
