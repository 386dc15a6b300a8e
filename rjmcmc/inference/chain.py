"""One Markov chain: its generator, its position and what it has kept."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import require
from rjmcmc.inference.thinning import BatchCounts, ThinnedDraws, trimmed, widened
from rjmcmc.records import MAX_DRAWS
from rjmcmc.samplers.sampler import MODEL, Sampler

SECONDS_IN_A_BLOCK = 0.1  # short enough for Ctrl-C and the progress bar
_VALUES_IN_A_BLOCK = 2**19
_MOST_GROWTH = 50  # of a block over the last, whose time may have been too short to measure
_FIRST_BLOCK, _SHORTEST_TIME = 2, 1e-6  # in sweeps, and in seconds


@dataclass
class Chain:
    rng: Generator
    log_prior: FloatArray  # on the models
    position: FloatArray
    sweeps: int  # made since warm-up, so negative during it
    visits: BatchCounts
    kept: ThinnedDraws | None
    kept_by_model: dict[int, ThinnedDraws] | None
    log_weights: ThinnedDraws | None
    block: int = _FIRST_BLOCK  # sweeps in the next call, set by the clock: it changes no draw

    def advance(self, sampler: Sampler, until: int, seconds: float = SECONDS_IN_A_BLOCK) -> "Chain":
        """Sweep towards a total for about so many seconds."""
        end = time.perf_counter() + seconds - SECONDS_IN_A_BLOCK / 2
        self._block(sampler, until)
        while self.sweeps < until and time.perf_counter() < end:
            self._block(sampler, until)
        return self

    def _block(self, sampler: Sampler, until: int) -> None:
        count = min(self.block, (min(0, until) if self.sweeps < 0 else until) - self.sweeps)
        path = np.zeros((count, sampler.path_width))
        began = time.perf_counter()
        batches = self.visits.batches(count) if self.sweeps >= 0 else np.zeros(count, dtype=np.int64)
        tallies = sampler.advance_and_tally(self.rng, self.log_prior, self.position, path, batches)
        in_time = count * SECONDS_IN_A_BLOCK / max(time.perf_counter() - began, _SHORTEST_TIME)
        self.block = max(
            1, int(min(in_time, _MOST_GROWTH * self.block, _VALUES_IN_A_BLOCK / sampler.path_width))
        )
        if self.sweeps >= 0:
            self.visits.add(path[:, MODEL].astype(np.int64), batches, tallies)
            self._record(sampler, path)
        self.sweeps += count

    def _record(self, sampler: Sampler, path: FloatArray) -> None:
        if self.log_weights:
            self.log_weights.add(sampler.log_weights(path))
        if self.kept is None:
            return
        self.kept.add(path)
        if self.kept_by_model is not None:
            models = path[:, MODEL].astype(np.int64)
            for model in np.flatnonzero(np.bincount(models)[: sampler.sorted_models]).tolist():
                empty = ThinnedDraws.empty(self.kept.capacity, sampler.least_width)
                self.kept_by_model.setdefault(model, empty).add(path, np.flatnonzero(models == model))

    def state(self) -> dict[str, Any]:
        """Return all that is needed to carry on, as JSON values and arrays."""
        return {
            "generator": self.rng.bit_generator.state,
            "position": self.position.copy(),
            "sweeps": self.sweeps,
            "visits": vars(replace(self.visits, counts=self.visits.counts.copy())),
            "log_weights": self.log_weights and vars(self.log_weights.in_order()),
            "kept": self.kept and _trimmed(self.kept),
            "kept_by_model": {
                str(m): _trimmed(kept) for m, kept in sorted((self.kept_by_model or {}).items())
            },
        }

    @classmethod
    def restored(
        cls, state: dict[str, Any], log_prior: FloatArray, sampler: Sampler, sorts_draws: bool
    ) -> "Chain":
        def padded(kept: dict[str, Any], width: int = sampler.least_width) -> ThinnedDraws:
            require(kept["serials"].shape == (len(kept["positions"]),))
            require(len(kept["serials"]) == min(kept["seen"], kept["capacity"]) and kept["seen"] <= made)
            require(0 < kept["capacity"] <= max(MAX_DRAWS, sampler.kept_weights))
            require(kept["positions"].shape[1] <= max(width, sampler.width))
            return replace(ThinnedDraws(**kept), positions=widened(kept["positions"], width)).in_order()

        position = widened(state["position"].astype(float)[None], sampler.width)[0]
        visits = BatchCounts(**state["visits"] | {"counts": state["visits"]["counts"].astype(float)})
        made = max(0, state["sweeps"])
        require(len(state["position"]) >= sampler.least_width)
        require(position.shape == (sampler.width,) and 0 <= position[MODEL] < len(log_prior))
        require(
            sampler.is_valid_position(position)
            and -sampler.warm_up <= state["sweeps"]
            and visits.seen == made
        )
        batches = max(1, -(-made // visits.length))
        require(visits.length.bit_count() == 1 and visits.length > 0)
        require(visits.counts.shape == (batches, len(log_prior) + sampler.tallies))
        rng = np.random.default_rng()
        rng.bit_generator.state = state["generator"]
        by_model = {int(model): padded(kept) for model, kept in state["kept_by_model"].items()}
        return cls(
            rng,
            log_prior,
            position,
            state["sweeps"],
            visits,
            state["kept"] and padded(state["kept"]),
            by_model if sorts_draws else None,
            state["log_weights"] and padded(state["log_weights"], sampler.weights),
        )


def _trimmed(kept: ThinnedDraws) -> dict[str, Any]:
    return vars(replace(kept, positions=trimmed(kept.positions)).in_order())
