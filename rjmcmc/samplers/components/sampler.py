"""Reversible jump over the number of a user's components."""

from concurrent.futures import Executor
from functools import partial

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.models.components.space import ComponentsSpace, telling_column
from rjmcmc.models.density import Density
from rjmcmc.models.target import Workspace, log_likelihood
from rjmcmc.records import Draws, Note
from rjmcmc.samplers.components.mode_jumps import Survey, no_landmarks
from rjmcmc.samplers.components.state import (
    COUNT,
    LOG_LIKELIHOOD,
    RUNGS,
    UNDEFINED,
    Buffers,
    Moves,
    Shape,
    Z,
)
from rjmcmc.samplers.components.sweep import BIRTH, KINDS, sweep
from rjmcmc.samplers.proposal.fit import MOST_PARTS, fitted_afresh, refitted
from rjmcmc.samplers.proposal.t_mixture import TMixture
from rjmcmc.samplers.sampler import MODEL, Sampler, Streams, gaps_filled, undefined_note

_PILOTS = 4
_EASY_BIRTHS = 0.03  # the share accepted
_POWERS = np.geomspace(1e-5, 1, 15)  # of the likelihood, stage by stage


class ComponentsSampler(Sampler):
    """Chains start from the prior and are cooled slowly, so that they find even narrow peaks."""

    space: ComponentsSpace
    largest_start = 8
    tries, leaps = 10, 2
    kinds = tuple(kind.first_chance for kind in KINDS)  # of those tries

    def __init__(self, space: ComponentsSpace) -> None:
        self.space, self.layout = space, space.layout
        self.target = space.code.target(space.largest.elements, counted=space.row_weights)
        self.width = Z + space.largest.count
        cost = space.code.traits.cost * (self.tries + self.layout.length(4))
        self._stage_sweeps = int(np.clip(2e7 / cost, 20, 100))
        self.warm_up = 6 * self._stage_sweeps
        self.first_round = int(np.clip(2e8 / cost, 1000, 5000))
        self.max_sweeps = int(np.clip(1e11 / cost, 10_000, 10_000_000))

    def tune(self, streams: Streams, log_prior: FloatArray, executor: Executor) -> None:
        """Cool some pilot chains, learning the step sizes at each stage, then landmarks and births."""
        self._log_prior = log_prior
        rngs = [streams(pilot) for pilot in range(_PILOTS)]
        positions = [self._from_prior(rng, 0) for rng in rngs]

        def run(moves: Moves, sweeps: int, spread: float = 0.25) -> tuple[Moves, FloatArray, FloatArray]:
            paths = np.zeros((_PILOTS, sweeps, self.width))
            runs = executor.map(partial(self._sweep, log_prior, moves), rngs, positions, paths)
            walks, splits, tally = (np.sum(tallies, axis=0) for tallies in zip(*runs, strict=True))
            # Counts of accepted splits fade slowly, since the last stages may have none.
            accepted = 0.5 * np.diff(moves.columns, prepend=0) + splits[: len(moves.columns)]
            columns = np.cumsum(accepted + 0.02 * accepted.sum())
            return (
                moves._replace(ladders=_ladders(walks, spread), columns=columns),
                paths.reshape(-1, self.width),
                tally,
            )

        moves, self._stages = self._first_moves(), []
        for power in _POWERS:
            self._stages.append(moves._replace(power=float(power)))
            moves, seen, _ = run(self._stages[-1], self._stage_sweeps)
        self._survey = self._surveyed(streams(_PILOTS), positions, seen)
        references = self._survey.references()
        moves = moves._replace(leaps=self.leaps, landmarks=self._survey.landmarks(references))
        for position in positions:
            self._rescue(position)
        moves, seen, _ = run(moves, 3 * self._stage_sweeps)
        while self.space.refine_sums(seen[:, MODEL].astype(np.int64)):
            moves, seen, _ = run(moves, 3 * self._stage_sweeps)
        self.failures = self.space.rough_sums(seen[:, MODEL].astype(np.int64))
        moves, seen, tally = run(self._with_births(moves, seen), 3 * self._stage_sweeps, spread=0.05)
        acceptance, precise = (tally[:, 1] + 1) / (tally[:, 0] + 1), self._survey.precise
        kinds = (acceptance + 0.1 * acceptance.max()) / [kind.cost for kind in KINDS]
        if precise:
            kinds = np.array([kind.precise_chance for kind in KINDS])
            self.first_round = min(2 * self.first_round, self.max_sweeps)
        moves = moves._replace(kinds=np.cumsum(np.sign(self.kinds) * kinds))
        if precise or acceptance[BIRTH] < _EASY_BIRTHS:
            own = [streams(_PILOTS + 1 + k) for k in references]
            better = executor.map(partial(self._refitted, moves), own, references, references.values())
            self._moves = moves._replace(
                landmarks=self._survey.landmarks(dict(zip(references, better, strict=True)))
            )
        else:
            self._moves = moves._replace(leaps=min(1, self.leaps))

    def _first_moves(self) -> Moves:
        ladders = np.cumsum(np.ones((self.layout.length(1), RUNGS)), axis=1)
        births = TMixture.standard(len(self.layout.columns)).packed()
        none = no_landmarks(self.space.sizes[-1] + 1)
        columns = np.cumsum(np.ones(len(self.layout.columns)))
        return Moves(
            0.0, self.tries, np.cumsum(self.kinds, dtype=float), columns, 1.0, births, ladders, 0, none
        )

    def _surveyed(self, rng: Generator, positions: list[FloatArray], seen: FloatArray) -> Survey:
        counts = seen[:, COUNT].astype(np.int64)
        usual = np.argmax(np.bincount(counts[counts > 1], minlength=1))
        key = telling_column(self.layout.rows(seen[counts == usual, Z:])[:, :usual]) if usual else 0
        largest = Density(self.target, self.space.code.traits)
        survey = Survey(self.layout, largest, self._shape(self._log_prior).log_prior, key)
        survey.explore(
            rng, [(int(p[COUNT]), p[Z : Z + self.layout.length(int(p[COUNT]))]) for p in positions]
        )
        return survey

    def _rescue(self, position: FloatArray) -> None:
        """Move a start to the best mode if cooling left it with spare parts, or in a far worse mode."""
        k = self._survey.best
        mode = self._position(k, self._survey.modes[k][0].centre)
        spare = self.layout.length(int(position[COUNT])) - self.layout.length(k)
        gain = position[LOG_LIKELIHOOD] - mode[LOG_LIKELIHOOD]
        if gain < (2 * spare if spare > 0 else -10 - self.layout.length(k)):
            position[:] = mode

    def _with_births(self, moves: Moves, seen: FloatArray) -> Moves:
        rows = self.layout.rows(seen[:, Z:])
        parts = rows[np.arange(rows.shape[1]) < seen[:, [COUNT]]]
        if len(parts) < 100 * rows.shape[2] or not np.all(parts.std(axis=0) > 0):
            return moves
        births = fitted_afresh(parts[:: 1 + len(parts) // 1000]).inflated(1.5)
        return moves._replace(prior_rate=0.5, births=births.packed())

    def _refitted(self, moves: Moves, rng: Generator, k: int, reference: TMixture) -> TMixture:
        """Fit a landmark to chains that stay at its count, since overlapping parts are far from normal."""
        modes, stay = self._survey.modes[k], np.where(self.space.sizes == k, 0.0, -np.inf)
        positions = [self._position(k, modes[pilot % len(modes)].centre) for pilot in range(_PILOTS)]
        for sweeps in np.array([2, 2, 4, 4, 8]) * self._stage_sweeps if reference.dimension else ():
            moves = moves._replace(tries=0, leaps=4, landmarks=self._survey.landmarks({k: reference}))
            paths = np.zeros((_PILOTS, sweeps, self.width))
            for position, path in zip(positions, paths, strict=True):
                self._sweep(stay, moves, rng, position, path)
            reference = refitted(reference, paths[:, ::2, Z : Z + reference.dimension])
        return reference

    def _position(self, k: int, z: FloatArray) -> FloatArray:
        position, theta = np.zeros(self.width), self.layout.parameters(k).constrained(z[None])[0]
        position[MODEL], position[COUNT] = np.searchsorted(self.space.sizes, k), k
        position[Z : Z + len(z)] = z
        position[LOG_LIKELIHOOD] = log_likelihood(self.target, theta, theta[:0], Workspace.empty(0, 0))
        return position

    def _from_prior(self, rng: Generator, model: int) -> FloatArray:
        """Start in a model or, since the data may be impossible at some counts, in a nearby one."""
        allowed = np.flatnonzero(self._log_prior > -np.inf)
        for nearby in sorted(allowed, key=lambda other: abs(other - model))[: self.largest_start]:
            k = int(self.space.sizes[nearby])
            parameters = self.layout.parameters(k)
            density = Density(self.target._replace(elements=parameters.elements), self.space.code.traits)
            for tries in (16, 2000, 40_000) if parameters.count else (1,):
                # Half are pulled towards the middle, since a vague prior's draws are absurd.
                z = np.clip(parameters.draw(rng, tries), -8, 8)
                z *= 0.7 ** rng.integers(-7, 8, (tries, 1)).clip(0)
                for start in z[density.at(z) > -np.inf][:1]:
                    return self._position(k, start)
        raise parameters.no_start(self.space.outlines[0].name, z[0])

    def start(self, rng: Generator, model: int) -> FloatArray:
        position = self._from_prior(rng, model)
        for moves in self._stages:
            self._sweep(self._log_prior, moves, rng, position, np.zeros((self._stage_sweeps, self.width)))
        self._rescue(position)
        return position

    def accepts(self, position: FloatArray) -> bool:
        return bool(position[COUNT] == self.space.sizes[int(position[MODEL])])

    def advance(self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray) -> None:
        self._sweep(log_prior, self._moves, rng, position, path)

    def _shape(self, log_prior: FloatArray) -> Shape:
        sizes = self.space.sizes
        models, by_count = np.zeros(sizes[-1] + 1, dtype=np.int64), np.full(sizes[-1] + 1, -np.inf)
        models[sizes], by_count[sizes] = np.arange(len(sizes)), log_prior - self.space.log_sums
        return Shape(
            self.layout.shared.count,
            len(self.layout.columns),
            self.layout.key,
            models,
            by_count,
            gaps_filled(by_count),
        )

    def _sweep(
        self, log_prior: FloatArray, moves: Moves, rng: Generator, position: FloatArray, path: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        buffers, work = Buffers.empty(self.width, MOST_PARTS, moves), Workspace.empty(self.width, 0)
        sweep(rng, self.target, self._shape(log_prior), moves, position, work, buffers, path)
        return buffers.walks, buffers.splits, buffers.tally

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
