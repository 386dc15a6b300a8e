"""Reversible jump over the number of a user's components."""

import copy
from typing import Any

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import require
from rjmcmc.models.components.space import ComponentsSpace
from rjmcmc.models.density import Density
from rjmcmc.models.target import Workspace, log_likelihood
from rjmcmc.records import Draws, Note
from rjmcmc.samplers.components.mode_search import CountApproximation, by_count, no_modes
from rjmcmc.samplers.components.pilots import MOST_MODE_JUMPS, Pilots
from rjmcmc.samplers.components.state import (
    COUNT,
    LOG_LIKELIHOOD,
    STEP_SIZES,
    UNDEFINED,
    ComponentsBuffers,
    ComponentsMoves,
    Shape,
    Z,
)
from rjmcmc.samplers.components.sweep import KINDS, sweep
from rjmcmc.samplers.proposal.t_mixture import TMixture
from rjmcmc.samplers.sampler import (
    MODEL,
    Executors,
    Sampler,
    Streams,
    SweepBudget,
    Tuning,
    gaps_filled,
    undefined_note,
)

_STAGE, _WARM_UP_STAGES = SweepBudget(2e7, 20, 100), 6
_FIRST_ROUND, _CAP = SweepBudget(2e8, 1000, 5000), SweepBudget(1e11, 10_000, 10_000_000)
_USUAL_COUNT = 4  # of components, at which a sweep's cost is reckoned
_START_DRAWS = 16, 2000, 40_000  # from the prior, in turn, until one has a likelihood
_WIDEST_START, _SHRINKAGE, _MOST_SHRINKINGS = 8, 0.7, 7  # of their z
_GAIN_A_SPARE_PARAMETER, _FAR_WORSE = 2, 10  # in log-likelihood


class ComponentsSampler(Sampler):
    """Chains start from the prior and are annealed (Kirkpatrick et al. 1983), to find even narrow peaks."""

    space: ComponentsSpace
    largest_start = 8
    tries, mode_jumps = 10, 2
    kinds = tuple(kind.first_chance for kind in KINDS)  # of those tries

    def __init__(self, space: ComponentsSpace) -> None:
        self.space, self.layout = space, space.layout
        self.target = space.code.target(space.largest.elements, counted=space.row_weights)
        self.width = Z + space.largest.count
        cost = space.code.traits.cost * (self.tries + self.layout.length(_USUAL_COUNT))
        self.stage_sweeps, self.sweep_cost = _STAGE.sweeps(cost), cost
        self.warm_up = _WARM_UP_STAGES * self.stage_sweeps
        self.first_round, self.max_sweeps = _FIRST_ROUND.sweeps(cost), _CAP.sweeps(cost)

    def adapt(
        self, streams: Streams, log_prior: FloatArray, executors: Executors, start: Tuning | None = None
    ) -> Tuning:
        """Run the pilots, unless there is a start: its moves stay valid, and chains are annealed anyway."""
        if start is not None:
            return start
        sampler = copy.copy(self)
        sampler.log_prior = log_prior
        return Pilots(sampler, streams, executors.threads).run()

    def _load(self, tuning: Tuning) -> None:
        first, counts, width = self.first_moves(), self.space.sizes[-1] + 1, len(self.layout.columns)

        def scheduled(stage: dict[str, Any]) -> ComponentsMoves:
            columns, step_chances = stage["columns"], stage["step_chances"]
            require(columns.shape == first.columns.shape and step_chances.shape == first.step_chances.shape)
            require(0 < stage["inverse_temperature"] <= 1)
            return first._replace(
                inverse_temperature=float(stage["inverse_temperature"]),
                columns=columns,
                step_chances=step_chances,
            )

        approximations = [
            CountApproximation.restored(each, self.layout, counts) for each in tuning["approximations"]
        ]
        by_size = {each.size: each for each in approximations}
        require(set(by_size) <= set(self.space.sizes.tolist()) and 0 <= tuning["key"] < width)
        require(tuning["kinds"].shape == first.kinds.shape and 0 <= tuning["mode_jumps"] <= MOST_MODE_JUMPS)
        require(0 < tuning["prior_rate"] <= 1 and len(tuning["log_normalisers"]) == len(self.space.sizes))
        self._stages = [scheduled(stage) for stage in tuning["annealing"]]
        self._moves = scheduled(tuning["final"] | {"inverse_temperature": 1.0})._replace(
            kinds=tuning["kinds"],
            prior_rate=float(tuning["prior_rate"]),
            births=TMixture.restored(tuning["births"], width).packed(),
            mode_jumps=tuning["mode_jumps"],
            laplace=by_count(tuning["key"], approximations, counts),
        )
        self._best, self.failures = by_size[tuning["best_count"]], tuning["failures"]
        self.space = self.space.with_log_normalisers(tuning["log_normalisers"], tuning["rescaled"])
        if tuning["precise"]:
            self.first_round = min(2 * self.first_round, self.max_sweeps)

    def first_moves(self) -> ComponentsMoves:
        step_chances = np.cumsum(np.ones((self.layout.length(1), STEP_SIZES)), axis=1)
        births = TMixture.standard(len(self.layout.columns)).packed()
        none = no_modes(self.space.sizes[-1] + 1)
        columns = np.cumsum(np.ones(len(self.layout.columns)))
        return ComponentsMoves(
            0.0, self.tries, np.cumsum(self.kinds, dtype=float), columns, 1.0, births, step_chances, 0, none
        )

    def rescue(self, position: FloatArray, k: int, z: FloatArray) -> None:
        """Move a start to the best mode, z, if annealing left it spare components or a far worse mode."""
        mode = self.position_at(k, z)
        spare = self.layout.length(int(position[COUNT])) - self.layout.length(k)
        gain = position[LOG_LIKELIHOOD] - mode[LOG_LIKELIHOOD]
        if gain < (_GAIN_A_SPARE_PARAMETER * spare if spare > 0 else -_FAR_WORSE - self.layout.length(k)):
            position[:] = mode

    def position_at(self, k: int, z: FloatArray) -> FloatArray:
        position, theta = np.zeros(self.width), self.layout.parameters(k).constrained(z[None])[0]
        position[MODEL], position[COUNT] = np.searchsorted(self.space.sizes, k), k
        position[Z : Z + len(z)] = z
        position[LOG_LIKELIHOOD] = log_likelihood(self.target, theta, theta[:0], Workspace.empty(0, 0))
        return position

    def from_prior(self, rng: Generator, model: int) -> FloatArray:
        """Start in a model or, since the data may be impossible at some counts, in a nearby one."""
        allowed = np.flatnonzero(self.log_prior > -np.inf)
        for nearby in sorted(allowed, key=lambda other: abs(other - model))[: self.largest_start]:
            k = int(self.space.sizes[nearby])
            parameters = self.layout.parameters(k)
            density = Density(self.target._replace(elements=parameters.elements), self.space.code.traits)
            for tries in _START_DRAWS if parameters.count else (1,):
                # Half are pulled towards the middle, since a vague prior's draws are absurd.
                z = np.clip(parameters.draw(rng, tries), -_WIDEST_START, _WIDEST_START)
                z *= _SHRINKAGE ** rng.integers(-_MOST_SHRINKINGS, _MOST_SHRINKINGS + 1, (tries, 1)).clip(0)
                possible = z[density.at(z) > -np.inf]
                if len(possible):
                    return self.position_at(k, possible[0])
        raise parameters.no_start(self.space.outlines[0].name, z[0])

    def start(self, rng: Generator, model: int) -> FloatArray:
        position = self.from_prior(rng, model)
        for moves in self._stages:
            self.sweep_with(self.log_prior, moves, rng, position, np.zeros((self.stage_sweeps, self.width)))
        self.rescue(position, self._best.size, self._best.mode)
        return position

    def most_calls_a_sweep(self, log_prior: FloatArray) -> float:
        return self.tries + 2 * self._moves.mode_jumps + self.space.largest.count

    def is_valid_position(self, position: FloatArray) -> bool:
        return bool(position[COUNT] == self.space.sizes[int(position[MODEL])])

    def advance(self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray) -> None:
        self.sweep_with(log_prior, self._moves, rng, position, path)

    def shape(self, log_prior: FloatArray) -> Shape:
        sizes = self.space.sizes
        models, on_count = np.zeros(sizes[-1] + 1, dtype=np.int64), np.full(sizes[-1] + 1, -np.inf)
        models[sizes], on_count[sizes] = np.arange(len(sizes)), log_prior - self.space.log_normalisers
        return Shape(
            self.layout.shared.count,
            len(self.layout.columns),
            self.layout.key,
            models,
            on_count,
            gaps_filled(on_count),
        )

    def sweep_with(
        self,
        log_prior: FloatArray,
        moves: ComponentsMoves,
        rng: Generator,
        position: FloatArray,
        path: FloatArray,
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        buffers, work = ComponentsBuffers.empty(self.width, moves), Workspace.empty(self.width, 0)
        sweep(rng, self.target, self.shape(log_prior), moves, position, work, buffers, path)
        return buffers.walks, buffers.splits, buffers.tally

    def draws(self, positions: FloatArray) -> Draws:
        return self.space.draws(positions[..., MODEL].astype(np.int64), positions[..., Z:])

    def notes(self, model: int | None, positions: FloatArray) -> list[Note]:
        return undefined_note(None, positions[:, UNDEFINED].sum())
