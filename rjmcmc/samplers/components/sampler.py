"""Reversible jump over the number of a user's components, and a ladder for the evidence of each number."""

import copy

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import require
from rjmcmc.models.components.space import ComponentsSpace
from rjmcmc.models.target import Workspace, log_likelihood
from rjmcmc.records import LADDER, POSTERIOR, ChainGroup, Draws, LadderEvidence, Note
from rjmcmc.samplers.components import compensation
from rjmcmc.samplers.components.ladder import CALLS_A_RUNG, Ladder
from rjmcmc.samplers.components.pilots import Pilots
from rjmcmc.samplers.components.split_merge import MOST_ITERATIONS
from rjmcmc.samplers.components.state import (
    CELL,
    LOG_LIKELIHOOD,
    UNDEFINED,
    ComponentsMoves,
    Kind,
    Shape,
    Z,
)
from rjmcmc.samplers.components.sweep import Rungs, sweep
from rjmcmc.samplers.components.tuning import TRIES, ComponentsTuning
from rjmcmc.samplers.proposal.mode_shares import mode_shares
from rjmcmc.samplers.sampler import (
    MODEL,
    Executors,
    GroupPlan,
    ModeShare,
    Sampler,
    Streams,
    SweepBudget,
    Tuning,
    gaps_filled,
    undefined_note,
)

_WARM_UP, _LADDER_WARM_UP = SweepBudget(1.2e8, 120, 600), SweepBudget(5e7, 20, 100)
_FIRST_ROUND, _CAP = SweepBudget(2e8, 1000, 5000), SweepBudget(2e11, 10_000, 10_000_000)
_FIRST_LADDER_ROUND = SweepBudget(2e8, 100, 1000)
_FRUGAL_WARM_UP = 10
_USUAL_COUNT = 4  # of components, at which a sweep's cost is reckoned
_PLAUSIBLE = 7.0  # log posterior odds against the best model, of those in which chains start
_MOST_PRIOR_MCSE = 1.0  # that of an estimate from one draw
_MOST_WEIGHTS = 2**19  # that a ladder keeps of all its bridges


class ComponentsSampler(Sampler):
    space: ComponentsSpace
    largest_start = 8

    def __init__(self, space: ComponentsSpace) -> None:
        self.space, self.layout = space, space.layout
        largest, traits = self.layout.parameters(self.layout.largest), space.code.traits
        self.target, self.width = (
            space.code.target(largest.elements, counted=space.row_weights),
            Z + largest.count,
        )
        self.usual_calls = self.layout.shared.count + sum(
            TRIES + _USUAL_COUNT * kind.width for kind in self.layout.kinds
        )
        self.sweep_cost = cost = traits.cost * self.usual_calls
        self.warm_up = _FRUGAL_WARM_UP if traits.is_frugal else _WARM_UP.sweeps(cost)
        self.first_round, self.max_sweeps = _FIRST_ROUND.sweeps(cost), _CAP.sweeps(cost)

    def adapt(
        self, streams: Streams, log_prior: FloatArray, executors: Executors, start: Tuning | None = None
    ) -> Tuning:
        """Run the pilots, unless there is a start: its moves stay valid."""
        if start is not None:
            return start
        sampler = copy.copy(self)
        sampler.log_prior = log_prior
        return Pilots(sampler, streams, executors.threads).run()

    def _load(self, tuning: Tuning) -> None:
        models = len(self.space.names)
        require(len(tuning["log_normalisers"]) == models and tuning["normaliser_errors"].shape == (models,))
        self.space = self.space.with_normalisers(
            tuning["log_normalisers"], tuning["normaliser_errors"], tuning["rescaled"]
        )
        self.tuning, self.failures = ComponentsTuning.restored(self.layout, tuning), tuning["failures"]
        self._shape = self.shape(self.log_prior)
        self.moves, self._ladder = self.tuning.moves(self._shape.log_prior), LadderSampler(self)
        if self.tuning.precise:
            self.first_round = min(2 * self.first_round, self.max_sweeps)

    def chain_groups(self, jumps: bool) -> dict[ChainGroup, GroupPlan]:
        ladder = GroupPlan(self.log_prior, self._ladder.first_round, thinning=0, keeps_draws=False)
        return {POSTERIOR: GroupPlan(self.log_prior, self.first_round), LADDER: ladder}

    def of_group(self, group: ChainGroup) -> Sampler:
        return self._ladder if group == LADDER else self

    def position_at(self, cell: int, z: FloatArray) -> FloatArray:
        """Return the position with a cell's own z, which has no empty places."""
        position, layout = np.zeros(self.width), self.layout
        theta = layout.with_counts(cell, layout.parameters(cell).constrained(z[None])[0])
        position[MODEL], position[CELL] = (
            min(int(np.searchsorted(layout.cells, cell)), len(layout.cells) - 1),
            cell,
        )
        position[Z + layout.places(cell)] = z
        position[LOG_LIKELIHOOD] = log_likelihood(self.target, theta, theta[:0], Workspace.empty(0, 0))
        return position

    def from_pilot(self, rng: Generator, tuning: ComponentsTuning, rung: int) -> FloatArray:
        """Return where a random pilot's ladder ended, evaluated again in case the data have changed."""
        cell = int(tuning.rungs[rung])
        return self.position_at(cell, rng.choice(tuning.ladders)[rung, Z + self.layout.places(cell)])

    def starting_position(self, rng: Generator, tuning: ComponentsTuning, turn: int) -> FloatArray:
        """Start in the plausible models in turn, so that chains which cannot cross between them disagree."""
        log_posterior = (self.shape(self.log_prior).log_prior + tuning.log_evidence)[tuning.rungs]
        if log_posterior.max() == -np.inf:
            cell = int(self.layout.cells[np.argmax(self.log_prior)])
            raise self.layout.parameters(cell).no_start(
                self.space.outlines[0].name, np.zeros(self.layout.length(cell))
            )
        plausible = np.flatnonzero(log_posterior > log_posterior.max() - _PLAUSIBLE)
        return self.from_pilot(rng, tuning, plausible[turn % len(plausible)])

    def start(self, rng: Generator, model: int) -> FloatArray:
        return self.starting_position(rng, self.tuning, model)

    def most_calls_a_proposal(self) -> int:
        """Of one that changes a component."""
        fitting = 2 * MOST_ITERATIONS * max(kind.width for kind in self.layout.kinds)
        return 1 + max(fitting, compensation.CALLS)

    def most_calls_within(self, moves: ComponentsMoves) -> int:
        part_moves = 2 * moves.part_moves * len(self.layout.kinds)
        return part_moves * (1 + compensation.CALLS) + moves.joint_walks + moves.walks

    def most_calls_a_sweep(self, log_prior: FloatArray) -> float:
        changes = len(self.layout.kinds) * self.moves.tries * self.most_calls_a_proposal()
        return changes + self.moves.mode_jumps + self.most_calls_within(self.moves)

    def is_valid_position(self, position: FloatArray) -> bool:
        return bool(position[CELL] == self.layout.cells[int(position[MODEL])])

    def advance(self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray) -> None:
        self.sweep_with(self._shape, self.moves, rng, position, path)

    def shape(self, log_prior: FloatArray) -> Shape:
        layout = self.layout
        models, on_cells = np.zeros(len(layout.counts), dtype=np.int64), np.full(len(layout.counts), -np.inf)
        models[layout.cells] = np.arange(len(layout.cells))
        on_cells[layout.cells] = log_prior - self.space.log_normalisers
        filled = on_cells.reshape(layout.grid)
        for axis in range(filled.ndim):
            filled = np.apply_along_axis(gaps_filled, axis, filled)
        widths = [kind.width for kind in layout.kinds]
        fields = (
            layout.starts(layout.largest),
            widths,
            [kind.key for kind in layout.kinds],
            layout.strides,
            np.cumsum([0, *widths]),
        )
        kinds = np.array([Kind(*each) for each in zip(*fields, strict=False)], dtype=np.int64)
        return Shape(layout.shared.count, kinds, layout.counts, models, on_cells, filled.flatten())

    def sweep_with(
        self, shape: Shape, moves: ComponentsMoves, rng: Generator, position: FloatArray, path: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        alone, no_weights = (
            Rungs(position[None], np.zeros((0, 3), dtype=np.int64)),
            np.zeros((len(path), 0, 2)),
        )
        buffers = sweep(rng, self.target, shape, moves, alone, no_weights, path.reshape(len(path), 1, -1))
        return buffers.walks, buffers.splits, buffers.tally

    def draws(self, positions: FloatArray) -> Draws:
        return self.space.draws(positions[..., MODEL].astype(np.int64), positions[..., Z:])

    def modes(self, model: int, positions: FloatArray) -> list[ModeShare]:
        cell = int(self.layout.cells[model])
        if cell not in self.tuning.wholes:
            return []
        z = positions[..., Z + self.layout.places(cell)]
        z = np.take_along_axis(z, self.layout.order(cell, self.tuning.keys, z), axis=-1)
        return mode_shares(self.tuning.wholes[cell].proposal, z, positions[..., LOG_LIKELIHOOD])

    def notes(self, model: int | None, positions: FloatArray) -> list[Note]:
        return undefined_note(None, positions[:, UNDEFINED].sum())


class LadderSampler(Sampler):
    """Its position is every rung's, end to end. Its path holds a model's index, then the bridges' weights."""

    def __init__(self, jumps: ComponentsSampler) -> None:
        self.space, self.log_prior, self._jumps, self._rungs = (
            jumps.space,
            jumps.log_prior,
            jumps,
            jumps.tuning.rungs,
        )
        self._ladder = Ladder(jumps.target, jumps.shape(jumps.log_prior), jumps.tuning)
        self.width, self.weights = len(self._rungs) * jumps.width, 2 * len(self._ladder.edges)
        self.kept_weights = min(self.kept_weights, _MOST_WEIGHTS // self.weights)
        traits = jumps.space.code.traits
        cost = traits.cost * CALLS_A_RUNG * len(self._rungs)
        self.warm_up = _FRUGAL_WARM_UP if traits.is_frugal else _LADDER_WARM_UP.sweeps(cost)
        self.first_round = _FIRST_LADDER_ROUND.sweeps(cost)

    @property
    def path_width(self) -> int:
        return 1 + self.weights

    def start(self, rng: Generator, model: int) -> FloatArray:
        return np.concatenate(
            [self._jumps.from_pilot(rng, self._jumps.tuning, rung) for rung in range(len(self._rungs))]
        )

    def is_valid_position(self, position: FloatArray) -> bool:
        return bool(np.all(position.reshape(len(self._rungs), -1)[:, CELL] == self._rungs))

    def most_calls_a_sweep(self, log_prior: FloatArray) -> float:
        exchanges = self.weights * self._ladder.repeats * self._jumps.most_calls_a_proposal()
        return exchanges + len(self._rungs) * self._jumps.most_calls_within(self._ladder.moves)

    def advance(self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray) -> None:
        log_weights = np.zeros((len(path), len(self._ladder.edges), 2))
        self._ladder.sweep(rng, position.reshape(len(self._rungs), -1), log_weights)
        path[:, 1:] = log_weights.reshape(len(path), -1)

    def log_weights(self, path: FloatArray) -> FloatArray:
        return path[:, 1:]

    def ladder_evidence(self, weights: FloatArray) -> LadderEvidence:
        space, layout = self._jumps.space, self._jumps.layout
        by_cell = np.full((2, len(layout.counts)), np.nan)
        by_cell[:, self._rungs] = self._ladder.evidence(weights.reshape(*weights.shape[:2], -1, 2))
        # If no draw of the prior met a `log_prior`'s constraint, its constant is only a bound.
        is_known = (self.log_prior > -np.inf) & np.isfinite(space.normaliser_errors)
        log, mcse = np.where(is_known, by_cell[:, layout.cells], np.nan)
        prior_mcse = np.minimum(space.normaliser_errors, _MOST_PRIOR_MCSE)
        return LadderEvidence(log - space.log_normalisers, np.hypot(mcse, prior_mcse), mcse, prior_mcse)

    def draws(self, positions: FloatArray) -> Draws:
        raise NotImplementedError("A ladder keeps no draws.")
