"""Whether a proposal covers the mass that a search found, and how to make it.

Jumps and bridge sampling share the proposal, so neither sees what it lacks. The search owes it nothing.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.samplers.adaptation.modes import Modes
from rjmcmc.samplers.adaptation.smc import Population
from rjmcmc.samplers.proposal.fit import MOST_COMPONENTS, fitted_afresh
from rjmcmc.samplers.proposal.laplace import Mode, laplace_mixture
from rjmcmc.samplers.proposal.t_mixture import TMixture, united

# A point is not covered if its log importance weight is this far above the log evidence.
_SLACK, _SLACK_A_PARAMETER = 5.0, 0.25
_MOST_POINTS = 2000  # of a population, at which the density is evaluated again
_DRAWS_A_MODE = 100
_NEGLIGIBLE = -10.0  # the log of a share of the mass
_GOOD_ENOUGH, _CLEARLY_BETTER = 0.3, 0.1  # Kullback-Leibler divergences from the particles
_LEAST_WEIGHT = 0.1  # of what is added to a proposal, and of what it had
_SURE_ERRORS, _LOG_EXCESS = 4, 1.5  # of the evidence from SMC
_LAGGING = 10.0  # how far the log evidence from SMC may lie under the proposal's
_POINTS_A_PARAMETER = 10  # that a fit needs


class Missed(NamedTuple):
    """What a proposal lacks."""

    share: float  # of the posterior
    modes: list[Mode]
    particles: FloatArray


@dataclass(frozen=True)
class Findings:
    modes: Modes
    populations: list[Population]

    @property
    def _population(self) -> Population | None:
        """The last, which is the largest."""
        return self.populations[-1] if self.populations and self.populations[-1].is_complete else None

    def first_proposal(self, rng: Generator) -> TMixture:
        """Return Laplace's approximations or, if they fit the particles poorly, a fit to those."""
        density, population, laplace = self.modes.density, self._population, laplace_mixture(self.modes.found)
        if population is None or density.traits.has_gradient:  # whose pilots want a component for each mode
            return laplace
        points = _thinned(population.z)
        log_laplace = laplace.log_density(points).mean()
        divergence = density.at(points).mean() - population.log_evidence - log_laplace
        if (
            divergence < _GOOD_ENOUGH
            or len(np.unique(points, axis=0)) < _POINTS_A_PARAMETER * density.dimension
        ):
            return laplace
        fitted, held_out = fitted_afresh(population.z, density.angles)
        if held_out < log_laplace + _CLEARLY_BETTER:
            return laplace
        return self.extended(fitted, self.missed_by(rng, fitted, population.log_evidence))

    def missed_by(self, rng: Generator, proposal: TMixture, log_evidence: float | None = None) -> Missed:
        """Estimate the mass that a proposal does not cover. `log_evidence` is that of what it does."""
        density, population = self.modes.density, self._population
        if log_evidence is None:
            points = proposal.draw(rng, _MOST_POINTS // 4)
            log_evidence = _log_mean(density.at(points) - proposal.log_density(points))
        limit = log_evidence + _SLACK + _SLACK_A_PARAMETER * density.dimension

        def is_missed(points: FloatArray, log_densities: FloatArray) -> BoolArray:
            return log_densities - proposal.log_density(points) > limit

        modes, log_by_modes = [], -math.inf
        for mode in self.modes.found:
            if is_missed(mode.centre[None], np.array([mode.log_density]))[0]:
                # Laplace's own mass is far too high on a ridge.
                own = laplace_mixture([mode])
                points = own.draw(rng, _DRAWS_A_MODE)
                logs = density.at(points)
                log_mass = _log_mean(
                    np.where(is_missed(points, logs), logs - own.log_density(points), -np.inf)
                )
                if log_mass > log_evidence + _NEGLIGIBLE:
                    modes.append(mode)
                    log_by_modes = np.logaddexp(log_by_modes, log_mass)
        share, particles = (
            math.exp(log_by_modes - np.logaddexp(log_by_modes, log_evidence)),
            np.empty((0, density.dimension)),
        )
        # Particles that fell far behind the temperature are no draws from the posterior.
        is_lagging = population is None or population.log_evidence < log_evidence - _LAGGING
        if population is not None and not is_lagging and not density.traits.has_gradient:
            points = _thinned(population.z)
            particles = points[is_missed(points, density.at(points))]
            share = max(share, len(particles) / len(points))
        return Missed(share, modes, particles)

    def exceed(self, log_evidence: float) -> bool:
        """Say whether the last two runs of SMC both found far more evidence.

        Theirs is nearly unbiased, so by Markov's inequality it is seldom many times too high.
        """
        last = [each for each in self.populations[-2:] if each.is_complete]
        excesses = [each.log_evidence - _SURE_ERRORS * each.log_evidence_mcse - log_evidence for each in last]
        return self.modes.density.is_proper and len(last) == 2 and min(excesses) > _LOG_EXCESS

    def extended(self, proposal: TMixture, missed: Missed) -> TMixture:
        """Add components for what was missed, as far as there is room."""
        density, room = self.modes.density, MOST_COMPONENTS - len(proposal.weights)
        added = [laplace_mixture(missed.modes[:room])] if missed.modes and room > 0 else []
        others = missed.particles[~self.modes.explains(missed.particles, missed.modes)]
        if room > len(missed.modes) and len(np.unique(others, axis=0)) > 2 * density.dimension + 2:
            added.append(fitted_afresh(others, density.angles)[0])
        if not added:
            return proposal
        share = np.clip(missed.share, _LEAST_WEIGHT, 1 - _LEAST_WEIGHT)
        return united([proposal, *added], np.array([1 - share, *[share / len(added)] * len(added)]))


def _thinned(points: FloatArray) -> FloatArray:
    return points[:: math.ceil(len(points) / _MOST_POINTS)]


def _log_mean(logs: FloatArray) -> float:
    return float(np.logaddexp.reduce(logs) - math.log(len(logs)))
