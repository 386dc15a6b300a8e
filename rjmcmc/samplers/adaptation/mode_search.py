"""Searching for a posterior's modes from many starts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.models.density import Density
from rjmcmc.models.optimise.bfgs import BfgsState, maximise, quasi_newton, rprop
from rjmcmc.models.priors import transforms
from rjmcmc.models.target import Target
from rjmcmc.samplers.proposal.fit import MOST_COMPONENTS
from rjmcmc.samplers.proposal.laplace import Mode, laplace_factor, laplace_mixture, mass_shares
from rjmcmc.samplers.proposal.t_mixture import TMixture

_NEGLIGIBLE = 15.0  # log mass below the largest mode's; generous, since Laplace's masses are rough
_ISOLATED = 10.0  # widths from any other mode, which local moves will not cross
_FIRST_STARTS, _USUAL_STARTS, _MOST_STARTS = 16, 48, 1024  # the first are enough if all reach one peak
_REDRAWS, _BLENDS = 24, 8
_FEWEST_STARTS = 12
_RUGGED = 1  # a range of the maxima's log densities that shows several modes
_DOUBT_TO_GO_ON, _DOUBT_TO_FAIL = 0.01, 0.1  # shares of the mass, as in `_doubtful_share`
_SAME_PLACE, _CLEARLY_HIGHER, _VALLEY = 0.5, 1, 0.5  # in widths; in log density; likewise
_BETWEEN = np.linspace(0.1, 0.9, 7)  # where a valley is looked for
_MARGIN_A_PARAMETER = 5  # in log density, for the width that a low mode may have
_DRAWS_A_START = 2, 20, 400  # from the prior, in turn, until enough have a likelihood
_SHRUNK_SHARE, _WIDEST_MIDDLE, _MEAN_DECADES = 0.5, 5, 1.5  # of the draws that are pulled to the middle
# Evaluations that one start takes, as coefficients of 1, d and d squared.
_WITH_GRADIENT, _WITHOUT_GRADIENT = (100, 20, 0), (0, 60, 8)
_LOOSE = 0.1  # a posterior sd of z, whose prior sd is near 1
_SPIKE = 1e-13  # a width, over its z
_SEARCH_NANOSECONDS = 2e10
_SMALL_SD = -8.0  # its z


class NoStart(Exception):
    """The density was zero or undefined at every start. The argument is one of those starts."""


class Search(NamedTuple):
    proposal: TMixture
    found_all_modes: bool  # False if it is likely to lack some separated ones


def search(rng: Generator, density: Density, few_rows: Sequence[Target] = ()) -> Search:
    """Maximise from more and more starts, until no isolated mode that matters has been found only once."""
    d, traits = density.dimension, density.traits
    evaluations = np.dot(_WITH_GRADIENT if traits.has_gradient else _WITHOUT_GRADIENT, (1, d, d * d))
    affordable = int(np.clip(_SEARCH_NANOSECONDS / (traits.cost * evaluations), _FEWEST_STARTS, _MOST_STARTS))
    modes: list[Mode] = []
    made, wanted, rugged = 0, min(affordable, _FIRST_STARTS if traits.has_gradient else _USUAL_STARTS), False
    if traits.start is not None:
        density = density.at_noise(rng.standard_normal(traits.noise))
        if density.at(traits.start[None])[0] > -np.inf:
            _explore(modes, density, traits.start[None].copy())
            if traits.is_cheap:
                _explore(modes, density, _with_small_sds(density, modes[0]))
            made, wanted = 1, 0 if traits.is_unimodal and len(modes) == 1 else min(wanted, _FEWEST_STARTS)
    while wanted:
        starts = _starts(rng, density, wanted)
        maxima = _explore(modes, density, starts)
        if traits.has_gradient and not made:
            maxima += _explore(modes, density, _restarts(rng, density, modes[0], few_rows))
        made += wanted
        rugged |= np.ptp(maxima) > _RUGGED
        wanted = min(made, affordable - made) if _doubtful_share(modes) > _DOUBT_TO_GO_ON else 0
        if rugged:
            wanted = max(wanted, min(affordable, _USUAL_STARTS) - made)
    return Search(laplace_mixture(modes), len(modes) == 1 or _doubtful_share(modes) < _DOUBT_TO_FAIL)


def highest_modes(
    density: Density,
    starts: FloatArray,
    most: int,
    known: list[Mode],
    order: Callable[[FloatArray], IntArray],
) -> list[Mode]:
    """Add the highest of the maxima from some starts to the known modes. `order` relabels each one."""
    if not density.dimension:
        if known or not len(starts):
            return known
        return [Mode(starts[0], density.at(starts[:1])[0], np.eye(0))]
    modes, peaks = list(known), [_maximised(density, start, []) for start in starts]
    for log_density, z, widths in sorted(peaks, key=lambda peak: -peak[0])[:most]:
        _add(modes, density, log_density, z[order(z)], widths[order(z)])
    return _leading(modes)


def _explore(modes: list[Mode], density: Density, starts: FloatArray) -> list[float]:
    """Maximise from some starts, guided by the modes known so far. Add to those, and return the maxima."""
    # Rprop and BFGS often reach different modes from one start, so a cheap model uses each in turn.
    by_rprop = (np.arange(len(starts)) % 2 == 0) | (not density.traits.is_cheap)
    maxima, spikes = [], []
    for start, own in zip(starts, by_rprop, strict=True):
        log_density, z, widths = _maximised(density, start, modes, own)
        maxima.append(log_density)
        if _is_spike(z, widths):
            spikes.append((log_density, z, widths))
        else:
            _add(modes, density, log_density, z, widths)
    if not modes:  # the data may really be that precise
        _add(modes, density, *max(spikes, key=lambda spike: spike[0]))
    modes[:] = _leading(modes)
    return maxima


def _leading(modes: list[Mode]) -> list[Mode]:
    ranked = sorted(modes, key=lambda mode: -mode.log_mass)
    return [mode for mode in ranked if mode.log_mass > ranked[0].log_mass - _NEGLIGIBLE]


def _restarts(rng: Generator, density: Density, mode: Mode, few_rows: Sequence[Target]) -> FloatArray:
    """Return starts for the usual rivals of a mode, which starts from the prior may seldom reach."""

    def mode_of(other: Density) -> FloatArray:
        return _maximised(other, mode.centre.copy(), [])[1]

    # Redraw the loosely known parameters, such as those that say which part has the heavier tails.
    is_loose = np.linalg.norm(mode.factor, axis=1) > _LOOSE
    starts = list(np.where(is_loose, density.draw_prior(rng, _REDRAWS if is_loose.any() else 0), mode.centre))
    # Start from the maximum-likelihood estimate, in case prior and data conflict in some parameters or all.
    by_data = mode_of(density.without_prior())
    if mode.distance(by_data) > 1:
        starts += [by_data, *np.where(rng.random((_BLENDS, len(by_data))) < 0.5, by_data, mode.centre)]
    # Start from fits to a few rows, in case other rows are the outliers.
    starts += [mode_of(Density(target, density.traits)) for target in few_rows]
    points = np.reshape(starts, (-1, density.dimension))
    return points[density.at(points) > -np.inf]


def _with_small_sds(density: Density, mode: Mode) -> FloatArray:
    """Return the best fit with each sd of group effects held near 0, where a second mode may lie.

    It takes a stray group, or a prior, as wrong rather than as a sign of a large sd.
    """
    starts = []
    for place in density.traits.group_sds:
        z, theta, elements = mode.centre.copy(), np.zeros(density.dimension), density.target.elements.copy()
        z[place] = _SMALL_SD
        transforms.constrain(elements, z, theta)
        own = elements["index"] == place
        elements["kind"][own], elements["arguments"][own] = transforms.NORMAL, (theta[place], 0, 0)
        z = _maximised(replace(density, target=density.target._replace(elements=elements)), z, [])[1]
        z[place] = _SMALL_SD
        starts.append(z)
    points = np.reshape(starts, (-1, density.dimension))
    return points[density.at(points) > -np.inf]


def _starts(rng: Generator, density: Density, count: int) -> FloatArray:
    """Draw from the prior, pulling some draws towards its middle, since a vague prior's are absurd."""
    found = np.empty((0, density.dimension))
    for multiple in _DRAWS_A_START:
        tries = multiple * count
        points = density.draw_prior(rng, tries)
        shrunk = rng.random(tries) < _SHRUNK_SHARE
        middle = np.clip(np.median(points, axis=0), -_WIDEST_MIDDLE, _WIDEST_MIDDLE)
        factors = 10.0 ** -rng.exponential(_MEAN_DECADES, (shrunk.sum(), 1))
        points[shrunk] = middle + factors * (points[shrunk] - middle)
        found = np.concatenate([found, points[density.at(points) > -np.inf]])
        if len(found) >= count:
            break
    if not len(found):
        raise NoStart(middle)
    return found[:count]


def _maximised(
    density: Density, z: FloatArray, known: list[Mode], by_rprop: bool = False
) -> tuple[float, FloatArray, FloatArray]:
    state, work = BfgsState.empty(len(z), density.traits.has_gradient), density.work()
    if by_rprop := by_rprop and density.traits.has_gradient:
        rprop(density.target, z, work, state)
    if by_rprop and known:  # most searches end at a known mode, whose shape speeds them
        factor = min(known, key=lambda mode: mode.distance(z)).factor
        state.inverse_hessian[:] = factor @ factor.T
        log_density = quasi_newton(density.target, z, work, state)
        if any(
            mode.distance(z) < _SAME_PLACE and log_density < mode.log_density + _CLEARLY_HIGHER
            for mode in known
        ):
            return log_density, z, state.widths
    return maximise(density.target, z, work, state), z, state.widths


def _is_spike(z: FloatArray, widths: FloatArray) -> bool:
    """Say whether only rounding stopped a search, as when a scale shrinks onto a few rows. It has no mass."""
    return bool(np.any(widths < _SPIKE * np.abs(z)))


def _add(modes: list[Mode], density: Density, log_density: float, z: FloatArray, widths: FloatArray) -> None:
    if modes:  # a low mode may still be a wide one
        margin, highest = (
            2 * _NEGLIGIBLE + _MARGIN_A_PARAMETER * len(z),
            max(modes, key=lambda mode: mode.log_mass),
        )
        if (
            log_density < highest.log_density - margin
            and log_density + np.log(widths).sum() < highest.log_mass - margin
        ):
            return
    for mode in sorted(modes, key=lambda mode: mode.distance(z))[:2]:
        between = z + _BETWEEN[:, None] * (mode.centre - z)
        # With no valley between them, two peaks are one, unless the new one is clearly the higher.
        if (
            mode.distance(z) < _SAME_PLACE
            or density.at(between).min() > min(log_density, mode.log_density) - _VALLEY
        ):
            mode.finds += 1
            if log_density > mode.log_density + _CLEARLY_HIGHER:
                modes[modes.index(mode)] = Mode(
                    z, log_density, laplace_factor(density, z, log_density, widths), mode.finds
                )
            return
    modes.append(Mode(z, log_density, laplace_factor(density, z, log_density, widths)))


def _doubtful_share(modes: list[Mode]) -> float:
    """Return the mass of isolated modes that were found once, which estimates that of modes never found."""
    doubtful = [
        (mode.finds == 1 or rank >= MOST_COMPONENTS)
        and all(other is mode or other.distance(mode.centre) > _ISOLATED for other in modes[:MOST_COMPONENTS])
        for rank, mode in enumerate(modes)
    ]
    return float(mass_shares(modes) @ doubtful)
