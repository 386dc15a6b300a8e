"""Searching for a posterior's modes: by tempered SMC and basin hopping, unless it has only one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.models.calls import calls_made
from rjmcmc.models.density import Density
from rjmcmc.models.priors import transforms
from rjmcmc.samplers.adaptation.coverage import Findings
from rjmcmc.samplers.adaptation.modes import Modes, maximised
from rjmcmc.samplers.adaptation.smc import Population, steps_a_stage, temper
from rjmcmc.samplers.proposal.fit import MOST_COMPONENTS
from rjmcmc.samplers.proposal.laplace import Mode, laplace_mixture
from rjmcmc.samplers.proposal.t_mixture import TMixture

_MOST_TEMPERED = 100  # parameters; with more, the particles could not keep up with the temperature

# Likelihood calls of SMC. On a rugged posterior its runs grow, until a peak like the narrowest would
# have been hit many times, and the last run finds nothing new.
_NANOSECONDS, _FEWEST_CALLS, _MOST_CALLS = 2.5e8, 4000, 400_000  # of the first full run
_RUGGED_NANOSECONDS, _FEWEST_IF_RUGGED, _MOST_IF_RUGGED, _FRUGAL_IF_RUGGED = 3e9, 250_000, 4_000_000, 30_000
_CALLS_A_WIDTH = 300  # for each parameter, and each of a peak's widths in the prior's
_LEAST_THOROUGH = 0.02  # of those calls, for a frugal search of a forest of peaks to be believed
_OVERHEAD, _OVERHEAD_A_PARAMETER = 100, 20  # nanoseconds of a move, beside the likelihood's
_GROWTH, _MOST_RUNS, _MOST_FURTHER_RUNS = 3, 9, 2  # the last, once there have been calls enough
_USUAL_STAGES, _FIRST_SHARE = 15, 0.1  # of the first, small run, which shows how many stages there are
_FEWEST_PARTICLES, _MOST_PARTICLES = 30, 40_000
_SEARCH_SHARE = 0.5  # of a limit on the calls of adaptation
_NEW_MASS, _MUCH_NEW_MASS = 0.01, 0.05  # shares of the posterior: to go on; to end as not converged

# Maximising. The calls that one start takes are given as coefficients of 1, d and d squared.
_WITH_GRADIENT, _WITHOUT_GRADIENT = (100, 20, 0), (0, 60, 8)
_FEWEST_CLIMBS, _PATIENCE = 2, 6
_HOPS_A_PARAMETER, _MOST_HOPPED, _HOP_SHARE = 100, 8, 0.1  # from each mode; modes; of a run's calls
_REDRAWS, _LOOSE = 24, 0.1  # the latter is a posterior sd of z, whose prior sd is near 1
_COMPLETIONS = 200  # of a partial guess, from the prior

# Starts, where SMC is not run.
_STARTS, _BLENDS = 12, 8
_DRAWS_A_START = 2, 20, 400  # from the prior, in turn, until enough have a likelihood
_SHRUNK_SHARE, _WIDEST_MIDDLE, _MEAN_DECADES = 0.5, 5, 1.5  # of the draws that are pulled to the middle
_SMALL_SD = -8.0  # its z


class NoStart(Exception):
    """The density was zero or undefined at every start. The argument is one of those starts."""


class Search(NamedTuple):
    proposal: TMixture
    findings: Findings
    is_settled: bool = True  # False if even the last run of SMC found modes that the earlier ones had missed


def search(rng: Generator, density: Density) -> Search:
    traits = density.traits
    if traits.start is not None:
        return _from_given_start(rng, density.at_noise(rng.standard_normal(traits.noise)))
    modes = Modes(density)
    if traits.guesses is not None:
        modes.climb(completed_guesses(rng, density, traits.guesses))
    return search_on(rng, modes)


def search_on(rng: Generator, modes: Modes) -> Search:
    """Add to any modes that are known."""
    if modes.density.traits.is_unimodal or modes.density.dimension > _MOST_TEMPERED:
        return _from_prior_starts(rng, modes)
    return explore(rng, modes) or _from_prior_starts(rng, modes)


def local_mode(rng: Generator, density: Density) -> Mode:
    """Return some mode, at little cost."""
    modes = Modes(density)
    modes.climb(_prior_starts(rng, density, _FEWEST_CLIMBS))
    return modes.found[0]


def completed_guesses(rng: Generator, density: Density, guesses: FloatArray) -> FloatArray:
    """Fill each guess's NaNs with the best of some draws from the prior."""
    options = np.where(np.isnan(guesses[:, None]), density.draw_prior(rng, _COMPLETIONS), guesses[:, None])
    return np.array(
        [own[np.argmax(density.at(own))] for own in (np.unique(each, axis=0) for each in options)]
    )


def explore(rng: Generator, modes: Modes, effort: float = 1.0) -> Search | None:
    """Make independent runs of SMC, and maximise from what they find. None if they cannot start.

    `effort` scales the first runs, which are all that a smooth posterior gets.
    """
    density, first_reading = modes.density, calls_made()
    allowed, usual = _SEARCH_SHARE * density.traits.most_calls, usual_calls(density, effort)
    usual = min(usual, allowed / 4)
    if not (population := _run(rng, modes, _FIRST_SHARE * usual, _USUAL_STAGES, allowed / 4)):
        return None
    if density.traits.has_gradient:  # which makes maximising cheap
        _loosely_known_redrawn(rng, modes)
        _against_the_prior(rng, modes)
        # With many rows even the fewest particles make a full run.
        spent = len(population.z) * population.stages * steps_a_stage(density.dimension)
        if spent >= usual and not modes.is_rugged:
            return Search(laplace_mixture(modes.found), Findings(modes, [population]))
    findings, proposal, new_mass = Findings(modes, [population]), None, 0.0
    calls, total, further, has_new_maximum = usual, 0.0, 0, False
    for _ in range(_MOST_RUNS):
        left = max(0.0, allowed - (calls_made() - first_reading))
        if proposal is not None and left < 2 * usual:
            break
        known = list(modes.found)
        population = _run(rng, modes, min(calls, left / 2), population.stages, left / 2) or population
        findings.populations.append(population)
        new_mass = 0.0 if proposal is None else findings.missed_by(rng, proposal).share
        has_new_maximum = any(mode not in known for mode in modes.found)
        total, needed = total + calls, _calls_if_rugged(modes, usual) if modes.is_rugged else usual
        proposal, further = findings.first_proposal(rng), further + (total >= needed)
        if further > (_MOST_FURTHER_RUNS if new_mass > _NEW_MASS else 0):
            break
        calls = max(calls, min(_GROWTH * calls, needed - total))
    assert proposal is not None
    is_too_thin = (
        density.traits.is_frugal and modes.is_forest and total < _LEAST_THOROUGH * _calls_to_hit(modes)
    )
    # New mass about known maxima lies along their ridges, which the pilots follow and are then checked on.
    is_still_finding = has_new_maximum and new_mass > _MUCH_NEW_MASS
    return Search(proposal, findings, not (is_still_finding or is_too_thin))


def temper_once(rng: Generator, modes: Modes, calls: float) -> None:
    """Add what one run of SMC finds to the modes."""
    allowed = _SEARCH_SHARE * modes.density.traits.most_calls / 2
    _run(rng, modes, min(calls, allowed), _USUAL_STAGES, allowed)


def _run(rng: Generator, modes: Modes, calls: float, stages: int, most_calls: float) -> Population | None:
    count = np.clip(
        calls / (stages * steps_a_stage(modes.density.dimension)), _FEWEST_PARTICLES, _MOST_PARTICLES
    )
    if population := temper(rng, modes.density, int(count), most_calls):
        _take_in(rng, modes, population, calls)
    return population


def _move_cost(density: Density) -> float:
    return density.traits.cost + _OVERHEAD + _OVERHEAD_A_PARAMETER * density.dimension


def usual_calls(density: Density, effort: float) -> float:
    return max(_FEWEST_CALLS, effort * min(_NANOSECONDS / _move_cost(density), _MOST_CALLS))


def _calls_to_hit(modes: Modes) -> float:
    """Return the calls in which a peak like the narrowest would be hit many times."""
    return _CALLS_A_WIDTH * modes.density.dimension / modes.narrowest


def _calls_if_rugged(modes: Modes, usual: float) -> float:
    density = modes.density
    if density.traits.has_gradient:  # a regression has a few rival fits, but no forest of them
        return 2 * usual
    most = np.clip(_RUGGED_NANOSECONDS / _move_cost(density), _FEWEST_IF_RUGGED, _MOST_IF_RUGGED)
    wanted = min(
        _calls_to_hit(modes),
        _FRUGAL_IF_RUGGED if density.traits.is_frugal else most,
    )
    return max(wanted, 2 * usual)  # a second run must confirm the first


def _climbs_for(calls: float, density: Density) -> int:
    d = density.dimension
    each = np.dot(_WITH_GRADIENT if density.traits.has_gradient else _WITHOUT_GRADIENT, (1, d, d * d))
    return int(np.clip(calls / each, _FEWEST_CLIMBS, 2 * MOST_COMPONENTS))


def _take_in(rng: Generator, modes: Modes, population: Population, calls: float) -> None:
    """Maximise from a population's particles, then hop from each mode that is new."""
    density, known, climbs = modes.density, list(modes.found), _climbs_for(calls, modes.density)
    modes.climb_unexplained(rng, population.z, climbs, _PATIENCE)
    modes.climb_unexplained(rng, population.leaders, min(climbs, _PATIENCE), _PATIENCE)
    origins = sorted(modes.found, key=lambda mode: mode in known)[:_MOST_HOPPED]
    count = int(min(_HOPS_A_PARAMETER * density.dimension * len(origins), _HOP_SHARE * calls))
    modes.climb_unexplained(rng, _hops(rng, density, origins, count), climbs, _PATIENCE)


def _hops(rng: Generator, density: Density, origins: Sequence[Mode], count: int) -> FloatArray:
    """Basin hopping (Wales and Doye 1997): redraw one or two of a mode's parameters from their priors.

    That finds a narrow mode which differs from a known one in few parameters, however many there are.
    """
    points, drawn = (
        np.array([mode.centre for mode in origins])[np.arange(count) % len(origins)],
        density.draw_prior(rng, count),
    )
    for rows in (np.arange(count), np.flatnonzero(rng.random(count) < 0.5)):
        places = rng.integers(density.dimension, size=len(rows))
        points[rows, places] = drawn[rows, places]
    return points


def _from_given_start(rng: Generator, density: Density) -> Search:
    """A mixed model is too dear to search blindly, and has a good start."""
    modes, traits = Modes(density), density.traits
    assert traits.start is not None
    modes.climb(traits.start[None])
    if modes.found and traits.is_cheap:
        modes.climb(_with_small_sds(density, modes.found[0]))
    if not traits.is_unimodal or len(modes.found) != 1:
        modes.climb(_prior_starts(rng, density, _STARTS))
    return Search(laplace_mixture(modes.found), Findings(modes, []))


def _from_prior_starts(rng: Generator, modes: Modes) -> Search:
    density = modes.density
    modes.climb(
        _prior_starts(rng, density, min(_STARTS, _climbs_for(density.traits.most_calls / 4, density)))
    )
    if density.traits.has_gradient:
        _against_the_prior(rng, modes)
    return Search(laplace_mixture(modes.found), Findings(modes, []))


def _against_the_prior(rng: Generator, modes: Modes) -> None:
    """Start from the maximum likelihood, since a heavy-tailed prior may conflict with the data."""
    mode = modes.found[0]
    by_data = maximised(modes.density.without_prior(), mode.centre.copy(), [])[1]
    if mode.distance(by_data) > 1:  # in some parameters, or all
        blends = np.where(rng.random((_BLENDS, len(by_data))) < 0.5, by_data, mode.centre)
        modes.climb(np.vstack([by_data, blends]))


def _loosely_known_redrawn(rng: Generator, modes: Modes) -> None:
    """Such parameters say, for one, which part of a mixture has the heavier tails."""
    mode = modes.found[0]
    is_loose = np.linalg.norm(mode.factor, axis=1) > _LOOSE
    if is_loose.any():
        modes.climb(np.where(is_loose, modes.density.draw_prior(rng, _REDRAWS), mode.centre))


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
        z = maximised(replace(density, target=density.target._replace(elements=elements)), z, [])[1]
        z[place] = _SMALL_SD
        starts.append(z)
    return np.reshape(starts, (-1, density.dimension))


def _prior_starts(rng: Generator, density: Density, count: int) -> FloatArray:
    """Draw from the prior, pulling some draws towards its middle, since a vague prior's are absurd."""
    found = np.empty((0, density.dimension))
    for multiple in _DRAWS_A_START:
        tries = multiple * max(count, _STARTS)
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
