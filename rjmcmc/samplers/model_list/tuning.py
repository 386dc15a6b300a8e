"""A model with its tuning, and the call that sweeps over one or more such models."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import refused_as, require
from rjmcmc.models.density import Density
from rjmcmc.models.target import Workspace
from rjmcmc.samplers.model_list.sweep import (
    HAMILTONIAN,
    JUMP,
    LOG_P,
    LOG_Q,
    MOVES,
    Buffers,
    Jumps,
    Targets,
    Z,
    sweep,
)
from rjmcmc.samplers.proposal.marginal_transform import KNOTS
from rjmcmc.samplers.proposal.t_mixture import PackedProposals, TMixture, pack

MOST_THINNING = 500
UNSUITED = "The archive's tuning does not suit its models. Fit again."


@dataclass(frozen=True)
class ModelTuning:
    density: Density
    reference: TMixture
    steps: FloatArray  # as in Targets
    thinning: int = 1
    log_evidence: float = 0.0  # rough

    @property
    def evaluations(self) -> float:
        """Of the density in a sweep, roughly: one for the jump, and the rest for local moves."""
        leap = self.steps[HAMILTONIAN]
        return 1 + self.steps[JUMP] * (2 + min(1.6 / leap, 50) if leap else 2)

    def state(self) -> dict[str, Any]:
        """Return what `restored` needs, as JSON values and arrays."""
        reference, elements = self.reference, self.density.target.elements
        return {
            "reference": vars(reference) | {"nu": float(reference.nu)},
            "elements": {name: np.array(elements[name]) for name in elements.dtype.names or ()},
            "steps": self.steps,
            "thinning": self.thinning,
            "log_evidence": float(self.log_evidence),
        }

    @classmethod
    @refused_as(UNSUITED)
    def restored(cls, density: Density, state: dict[str, Any]) -> "ModelTuning":
        elements = density.target.elements.copy()
        for name in state["elements"].keys() - {"index", "parents", "run"}:  # those steer reads of memory
            elements[name] = state["elements"][name]
        reference = TMixture(**state["reference"])
        shape = len(reference.weights), len(elements)
        require(reference.weights.ndim == 1 and shape[0] and reference.centres.shape == shape)
        require(reference.factors.shape == (*shape, shape[1]) and 0 < reference.nu < np.inf)
        require(reference.bends is None or reference.bends.shape == (*shape, 2, KNOTS))
        require(np.all(np.diagonal(reference.factors, 0, 1, 2)))
        steps = state["steps"]
        require(steps.shape == (MOVES,) and 1 <= state["thinning"] <= MOST_THINNING)
        density = replace(density, target=density.target._replace(elements=elements))
        return cls(density, reference, steps, state["thinning"], state["log_evidence"])

    def start(self, rng: Generator) -> FloatArray:
        """Return a widely scattered position, as if this were the only model."""
        widening = 1 + 1 / np.sqrt(max(1, self.reference.dimension))
        for factor in (widening, 1.0, 0.1, 0.0):
            points = self.reference.inflated(factor).draw(rng, 8)
            heights = self.density.at(points)
            if heights.max() > -np.inf:
                break
        first = int(np.argmax(heights > max(heights.max() - 10 - 3 * len(points[0]), -np.inf)))
        position = np.append(np.zeros(Z), points[first])
        position[LOG_P], position[LOG_Q] = heights[first], self.reference.log_density(points[[first]])[0]
        return position


@dataclass(frozen=True)
class ModelListKernel:
    models: list[ModelTuning]

    def advance(self, rng: Generator, jumps: Jumps, position: FloatArray, path: FloatArray) -> FloatArray:
        """Sweep once for each row of `path`, and return each move's tries and acceptances."""
        dimension, parts = self._packed.centres.shape[1], len(self._packed.log_peaks)
        work = Workspace.empty(dimension, max(model.density.traits.scratch for model in self.models))
        buffers = Buffers.empty(dimension, parts)
        sweep(rng, self._targets, self._packed, jumps, position, work, buffers, path)
        return buffers.tally

    @cached_property
    def _packed(self) -> PackedProposals:
        return pack([model.reference for model in self.models])

    @cached_property
    def _targets(self) -> Targets:
        elements, addresses, floats, ints, offsets = zip(
            *(model.density.target for model in self.models), strict=True
        )
        lengths = [
            [0, 0, 0],
            *([len(part) for part in own] for own in zip(elements, floats, ints, strict=True)),
        ]
        return Targets(
            np.cumsum(lengths, axis=0),
            np.concatenate(elements),
            np.concatenate(floats),
            np.concatenate(ints),
            np.array(addresses, dtype=np.int64),
            np.array(offsets, dtype=float),
            np.array([model.steps for model in self.models]),
        )
