"""One Markov chain: its generator, its position and what it has kept."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.samplers.sampler import MODEL, EvidenceSampler, Sampler
from rjmcmc.samplers.trace import BatchCounts, Thinned

_SECONDS_IN_A_BLOCK = 0.1  # short enough for Ctrl-C and the progress bar
_VALUES_IN_A_BLOCK = 2**19


@dataclass
class Chain:
    rng: Generator
    log_prior: FloatArray  # on the models
    position: FloatArray
    sweeps: int  # made since warm-up, so negative during it
    visits: BatchCounts
    kept: Thinned | None
    kept_by_model: dict[int, Thinned] | None
    log_weights: Thinned | None
    block: int = 8  # sweeps in the next call, set by the clock: it changes no draw

    def advance(self, sampler: Sampler, until: int) -> "Chain":
        """Make one block of sweeps towards a total."""
        count = min(self.block, (0 if self.sweeps < 0 else until) - self.sweeps)
        path = np.zeros((count, sampler.width))
        began = time.perf_counter()
        sampler.advance(self.rng, self.log_prior, self.position, path)
        in_time = count * _SECONDS_IN_A_BLOCK / max(time.perf_counter() - began, 1e-6)
        self.block = max(1, int(min(in_time, _VALUES_IN_A_BLOCK / sampler.width)))
        if self.sweeps >= 0:
            self._record(sampler, path)
        self.sweeps += count
        return self

    def _record(self, sampler: Sampler, path: FloatArray) -> None:
        models = path[:, MODEL].astype(np.int64)
        self.visits.add(models, sampler.tallied(path))
        if self.log_weights and isinstance(sampler, EvidenceSampler):
            self.log_weights.add(sampler.log_weights(path)[:, None])
        if self.kept is None:
            return
        self.kept.add(path)
        if self.kept_by_model is not None:
            for model in np.flatnonzero(np.bincount(models)[: sampler.sorted_models]).tolist():
                empty = Thinned.empty(self.kept.capacity, path.shape[1])
                self.kept_by_model.setdefault(model, empty).add(path, np.flatnonzero(models == model))

    def state(self) -> dict[str, Any]:
        """Return all that is needed to carry on, as JSON values and arrays."""
        return {
            "generator": self.rng.bit_generator.state,
            "position": self.position,
            "sweeps": self.sweeps,
            "visits": vars(self.visits),
            "log_weights": self.log_weights and vars(self.log_weights),
            "kept": self.kept and _trimmed(self.kept),
            "kept_by_model": {
                str(m): _trimmed(kept) for m, kept in sorted((self.kept_by_model or {}).items())
            },
        }


def _trimmed(kept: Thinned) -> dict[str, Any]:
    # Small models leave most of a position at 0.
    used = np.flatnonzero(kept.positions.any(axis=0)).max(initial=0) + 1
    return vars(kept) | {"positions": kept.positions[:, :used]}
