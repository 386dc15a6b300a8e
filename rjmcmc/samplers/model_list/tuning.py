"""A model with its tuning, and the call that sweeps over one or more such models."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import require
from rjmcmc.models.density import Density
from rjmcmc.models.target import Workspace
from rjmcmc.samplers.adaptation.standardised import Standardisation
from rjmcmc.samplers.kernels.buffers import KernelBuffers
from rjmcmc.samplers.kernels.split_hmc import most_steps_by_differences
from rjmcmc.samplers.model_list.surrogate import Surrogate
from rjmcmc.samplers.model_list.sweep import (
    HAMILTONIAN,
    JUMP,
    LOG_P,
    LOG_Q,
    MOVES,
    NOISE,
    Jumps,
    Targets,
    Z,
    sweep,
)
from rjmcmc.samplers.proposal.t_mixture import PackedProposals, TMixture, pack

MOST_THINNING = 500
_USUAL_DURATION, _USUAL_MOST_STEPS = 1.6, 50  # of a Hamiltonian trajectory
_START_DRAWS = 8
_START_SLACK, _START_SLACK_A_PARAMETER = 10, 3  # how far a start's log density may lie below the best drawn


@dataclass(frozen=True)
class ModelTuning:
    density: Density
    proposal: TMixture
    steps: FloatArray  # as in Targets
    thinning: int = 1
    log_evidence: float = 0.0  # rough
    standardisation: Standardisation | None = None  # that has been applied to the density
    surrogate: Surrogate | None = None  # likewise

    @property
    def by_differences(self) -> bool:
        """Whether it makes Hamiltonian moves, though the likelihood gives no gradient."""
        return bool(self.steps[HAMILTONIAN]) and not self.density.traits.has_gradient

    @property
    def evaluations(self) -> float:
        """Of the density in a sweep, roughly: one for the jump, and the rest for local moves."""
        step, local = self.steps[HAMILTONIAN], 2.0  # pCN and the random walk, or the ends of a trajectory
        if step:
            local += min(_USUAL_DURATION / step, _USUAL_MOST_STEPS)
        if self.by_differences:
            local *= self.density.dimension + 1
        for_noise = 2 + _USUAL_DURATION / self.steps[NOISE] if self.steps[NOISE] else 0.0
        return 1 + self.steps[JUMP] * local + for_noise

    @property
    def most_calls(self) -> int:
        """In a sweep of a user's model: for the jump, pCN, the random walk and any trajectory."""
        gradients = 1 + most_steps_by_differences(self.steps[HAMILTONIAN]) if self.by_differences else 0
        return 3 + gradients * (self.density.dimension + 1)

    def state(self) -> dict[str, Any]:
        """Return what `restored` needs, as JSON values and arrays."""
        proposal, elements = self.proposal, self.density.target.elements
        return {
            "proposal": proposal.state(),
            "elements": {name: np.array(elements[name]) for name in elements.dtype.names or ()},
            "steps": self.steps,
            "thinning": self.thinning,
            "log_evidence": float(self.log_evidence),
            "standardisation": self.standardisation and self.standardisation.state(),
            "surrogate": self.surrogate and self.surrogate.state(),
        }

    @classmethod
    def restored(cls, density: Density, state: dict[str, Any]) -> "ModelTuning":
        standardisation = None
        if state.get("standardisation"):
            require(density.traits.is_opaque)
            standardisation = Standardisation.restored(state["standardisation"], density.dimension)
            density = standardisation.applied(density)
        elements = density.target.elements.copy()
        for name in state["elements"].keys() - {"index", "parents", "run"}:  # those steer reads of memory
            elements[name] = state["elements"][name]
        proposal = TMixture.restored(state["proposal"], len(elements), density.angles)
        steps = state["steps"]
        require(steps.shape == (MOVES,) and 1 <= state["thinning"] <= MOST_THINNING)
        require(not (density.traits.noise and steps[HAMILTONIAN]))  # whose gradient has another length
        density = replace(density, target=density.target._replace(elements=elements))
        return cls(density, proposal, steps, state["thinning"], state["log_evidence"], standardisation)

    def start(self, rng: Generator) -> FloatArray:
        """Return a widely scattered position, as if this were the only model."""
        noise = rng.standard_normal(self.density.traits.noise)
        widening = 1 + 1 / np.sqrt(max(1, self.proposal.dimension))
        for factor in (widening, 1.0, 0.1, 0.0):
            points = self.proposal.inflated(factor).draw(rng, _START_DRAWS)
            log_densities = self.density.at_noise(noise).at(points)
            if log_densities.max() > -np.inf:
                break
        least = log_densities.max() - _START_SLACK - _START_SLACK_A_PARAMETER * len(points[0])
        first = int(np.argmax(log_densities > least))
        position = np.concatenate([np.zeros(Z), points[first], noise])
        position[LOG_P], position[LOG_Q] = log_densities[first], self.proposal.log_density(points[[first]])[0]
        return position


@dataclass(frozen=True)
class ModelListKernel:
    models: list[ModelTuning]

    def advance(self, rng: Generator, jumps: Jumps, position: FloatArray, path: FloatArray) -> FloatArray:
        """Sweep once for each row of `path`, and return each move's tries and acceptances."""
        dimension, components = self._packed.centres.shape[1], len(self._packed.log_peaks)
        noise = max(model.density.traits.noise for model in self.models)
        work = Workspace.empty(dimension, max(model.density.traits.scratch for model in self.models), noise)
        buffers = KernelBuffers.empty(dimension, components, MOVES, noise)
        sweep(rng, self._targets, self._packed, jumps, position, work, buffers, path)
        return buffers.tally

    @cached_property
    def _packed(self) -> PackedProposals:
        return pack([model.proposal for model in self.models])

    @cached_property
    def _targets(self) -> Targets:
        elements, addresses, floats, ints, offsets = zip(
            *(model.density.target for model in self.models), strict=True
        )
        lengths = [
            [0, 0, 0],
            *([len(component) for component in own] for own in zip(elements, floats, ints, strict=True)),
        ]
        return Targets(
            np.cumsum(lengths, axis=0),
            np.concatenate(elements),
            np.concatenate(floats),
            np.concatenate(ints),
            np.array(addresses, dtype=np.int64),
            np.array(offsets, dtype=float),
            np.array([model.steps for model in self.models]),
            np.array([model.density.traits.has_gradient for model in self.models]),
        )
