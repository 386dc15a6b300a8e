"""Reversible jump over the number of a user's components."""

from concurrent.futures import Executor

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.models.custom.components import ComponentsSpace
from rjmcmc.models.target import Work
from rjmcmc.records import Draws, Note
from rjmcmc.samplers.automatic.fitting import MOST_PARTS, fitted_afresh
from rjmcmc.samplers.automatic.reference import Reference
from rjmcmc.samplers.components.moves import (
    COUNT,
    LOG_LIKELIHOOD,
    RUNGS,
    UNDEFINED,
    Buffers,
    Moves,
    Shape,
    Z,
    evaluate,
    sweep,
)
from rjmcmc.samplers.sampler import MODEL, Sampler, Streams, bridged, undefined_note

_PILOTS = 4
_POWERS = (*np.geomspace(1e-5, 1, 15), 1.0, 1.0, 1.0)  # of the likelihood, stage by stage


class ComponentsSampler(Sampler):
    """Chains start from the prior and are cooled slowly, so that they find even narrow peaks."""

    largest_start = 8
    tries, split_rate = 6, 0.3

    def __init__(self, space: ComponentsSpace) -> None:
        self.space, self.layout = space, space.layout
        self.target = space.code.target(space.largest.elements)
        self.width = Z + space.largest.count
        cost = space.code.traits.cost * (self.tries + self.layout.shared.count + 4 * len(self.layout.columns))
        self._stage_sweeps = int(np.clip(2e7 / cost, 20, 150))
        self.warm_up = 6 * self._stage_sweeps
        self.first_round = int(np.clip(2e8 / cost, 1000, 5000))
        self.max_sweeps = int(np.clip(1e11 / cost, 10_000, 10_000_000))

    def tune(self, streams: Streams, log_prior: FloatArray, executor: Executor) -> None:
        """Cool some pilot chains, learning the step sizes at each stage and at last where to give birth."""
        self._log_prior = log_prior
        rngs = [streams(pilot) for pilot in range(_PILOTS)]
        positions = [self._from_prior(rng, 0) for rng in rngs]
        width, ladders = (
            len(self.layout.columns),
            np.ones((self.layout.shared.count + len(self.layout.columns), RUNGS)),
        )
        births = Reference(np.ones(1), np.zeros((1, width)), np.eye(width)[None], 4.0)
        moves = Moves(0.0, self.tries, self.split_rate, 1.0, births.packed(), np.cumsum(ladders, axis=1))
        self._stages = []
        for power in _POWERS:
            moves = moves._replace(power=float(power))
            self._stages.append(moves)
            paths = np.zeros((_PILOTS, self._stage_sweeps, self.width))
            runs = executor.map(
                self._sweep, rngs, [self._log_prior] * _PILOTS, [moves] * _PILOTS, positions, paths
            )
            walks, jumps = (sum(tallies) for tallies in zip(*runs, strict=True))
            ladders = _ladders(np.asarray(walks), spread=0.25 if len(self._stages) < len(_POWERS) else 0.05)
            moves = moves._replace(ladders=ladders)
            if power == 1:
                moves = self._with_births(moves, paths.reshape(-1, self.width), np.asarray(jumps))
        self._moves = moves

    def _with_births(self, moves: Moves, positions: FloatArray, jumps: FloatArray) -> Moves:
        rows = self.layout.rows(positions[:, Z:])
        seen = rows[np.arange(rows.shape[1]) < positions[:, [COUNT]]]
        births, splits = (jumps[:, 1] + 1) / (jumps[:, 0] + 1)
        if 0 < self.split_rate < 1:
            moves = moves._replace(split_rate=float(np.clip(splits / (births + splits), 0.1, 0.5)))
        if len(seen) < 100 * rows.shape[2] or not np.all(seen.std(axis=0) > 0):
            return moves
        return moves._replace(prior_rate=0.5, births=fitted_afresh(seen).widened(1.5).packed())

    def _from_prior(self, rng: Generator, model: int) -> FloatArray:
        """Start in a model or, since the data may be impossible at some counts, in a nearby one."""
        allowed, shape = np.flatnonzero(self._log_prior > -np.inf), self._shape(self._log_prior)
        for nearby in sorted(allowed, key=lambda other: abs(other - model))[: self.largest_start]:
            parameters, position = self.layout.parameters(self.space.sizes[nearby]), np.zeros(self.width)
            position[MODEL], position[COUNT] = nearby, self.space.sizes[nearby]
            for attempt, z in enumerate(parameters.draw(rng, 500)):
                position[Z : Z + len(z)] = np.clip(z, -8, 8) * 0.7 ** (
                    attempt % 8
                )  # a vague prior's are absurd
                evaluate(self.target, shape, position, Work.empty(self.width, 0))
                if position[LOG_LIKELIHOOD] > -np.inf:
                    return position
        raise parameters.no_start(self.space.outlines[0].name, position[Z : Z + parameters.count])

    def start(self, rng: Generator, model: int) -> FloatArray:
        position = self._from_prior(rng, model)
        for moves in self._stages[:-3]:
            self._sweep(rng, self._log_prior, moves, position, np.zeros((self._stage_sweeps, self.width)))
        return position

    def advance(self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray) -> None:
        self._sweep(rng, log_prior, self._moves, position, path)

    def _shape(self, log_prior: FloatArray) -> Shape:
        sizes = self.space.sizes
        models, by_count = np.zeros(sizes[-1] + 1, dtype=np.int64), np.full(sizes[-1] + 1, -np.inf)
        models[sizes], by_count[sizes] = np.arange(len(sizes)), log_prior - self.space.log_sums
        layout = self.layout
        return Shape(
            layout.shared.count, len(layout.columns), layout.key, models, by_count, bridged(by_count)
        )

    def _sweep(
        self, rng: Generator, log_prior: FloatArray, moves: Moves, position: FloatArray, path: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        vectors = [np.zeros(size) for size in (self.width, self.width, self.width, MOST_PARTS)]
        buffers = Buffers(*vectors, np.zeros((*moves.ladders.shape, 2)), np.zeros((2, 2)))  # type: ignore[call-arg]
        sweep(
            rng,
            self.target,
            self._shape(log_prior),
            moves,
            position,
            Work.empty(self.width, 0),
            buffers,
            path,
        )
        return buffers.walks, buffers.jumps

    def draws(self, positions: FloatArray) -> Draws:
        return self.space.draws(positions[..., MODEL].astype(np.int64), positions[..., Z:])

    def notes(self, model: int | None, positions: FloatArray) -> list[Note]:
        return undefined_note(None, positions[:, UNDEFINED].sum())


def _ladders(walks: FloatArray, spread: float) -> FloatArray:
    """Favour the rungs over which acceptance rises, since those are the posterior's own widths."""
    tries, taken = walks[..., 0], walks[..., 1]
    known = tries >= 3
    # Smaller steps are accepted more often; that fills in the rungs that were hardly tried.
    acceptance = np.maximum.accumulate(np.where(known, taken / (tries + 1), 0.0), axis=1)
    rise = np.diff(np.minimum(acceptance, 0.7), axis=1, prepend=0.0) + 1e-9
    return np.cumsum((1 - spread) * rise / rise.sum(axis=1, keepdims=True) + spread / RUNGS, axis=1)
