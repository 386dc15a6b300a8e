"""Pilot chains for a user's components: a search for modes, ladders that fit the proposals, then jumps."""

from concurrent.futures import Executor
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.models.density import Density
from rjmcmc.samplers.adaptation.mode_search import NoStart
from rjmcmc.samplers.components.ladder import CALLS_A_RUNG, Ladder
from rjmcmc.samplers.components.learning import (
    find_baselines,
    learn_parts,
    learn_shifts,
    learn_wholes,
    seed_parts,
)
from rjmcmc.samplers.components.mode_search import ModeSearch
from rjmcmc.samplers.components.state import Z
from rjmcmc.samplers.components.steps import BIRTH, CHANGES
from rjmcmc.samplers.components.tuning import MOST_MODE_JUMPS, ComponentsTuning, Whole
from rjmcmc.samplers.kernels.step_grid import step_chances
from rjmcmc.samplers.proposal.laplace import laplace_mixture
from rjmcmc.samplers.sampler import MODEL, Streams, SweepBudget, Tuning

if TYPE_CHECKING:
    from rjmcmc.samplers.components.sampler import ComponentsSampler

_PILOTS = 4
_MOST_TUNINGS, _STRIDE = 3, 10  # if the pilots come upon a higher mode; of their draws that are looked at
_LADDER_STAGE, _LADDER_STAGES = SweepBudget(3e8, 10, 100), (1, 1, 2, 4)  # in sweeps; in multiples of that
_PRECISE_STAGES = 8, 8, 16  # further ones, to follow the thin, curved ridge of components that overlap
_JUMP_STAGE = SweepBudget(6e7, 60, 300)
_LADDER_SHARE, _JUMP_SHARE, _FEWEST_SWEEPS = 0.25, 0.05, 4  # of a limit on calls; in a stage even then
_MOST_MODES = 32  # of a cell, in its first proposal
_START_DRAWS = 20, 2000  # of one more component from the prior, in turn, until one has a likelihood
_BASELINE_DRAWS = 1000
_EASY_BIRTHS = 0.03  # the share accepted
_NARROW = 0.01  # a posterior sd of z, whose prior sd is near 1
_MOVED_NORMALISER = 0.3  # a change in its log that calls for more sweeps

# Shares that are spread evenly, so that no step size, column or way to change the count is ever left out.
_EVEN_STEPS, _FINAL_EVEN_STEPS, _EVEN_COLUMNS, _EVEN_CHANGES = 0.25, 0.1, 0.02, 0.1


class Pilots:
    def __init__(self, sampler: "ComponentsSampler", streams: Streams, executor: Executor) -> None:
        """`sampler` must be a copy, since its space is replaced as the prior's normalisers are refined."""
        self.sampler, self.layout, self.executor = sampler, sampler.layout, executor
        self.rngs, self.traits = [streams(pilot) for pilot in range(_PILOTS)], sampler.space.code.traits
        cells = np.flatnonzero(sampler.shape(sampler.log_prior).log_gaps_filled > -np.inf)
        self.search = ModeSearch(self.layout, Density(sampler.target, self.traits), cells)
        try:
            self.search.run(streams(_PILOTS), sampler.space.guesses)
        except NoStart as failure:
            cell, z = failure.args
            raise self.layout.parameters(cell).no_start(sampler.space.outlines[0].name, z) from None

    def run(self) -> Tuning:
        for _ in range(_MOST_TUNINGS):
            draws, visits = self._tune()
            gains = [
                self.search.takes_in(cell, own[:, ::_STRIDE].reshape(-1, own.shape[2]))
                for cell, own in draws.items()
                if own.size
            ]
            if not any(gains):
                break
            self.search.run(self.rngs[0], {})
        space, failures = self.sampler.space, self.sampler.space.rough_normalisers(visits)
        if any(gains) or not self.search.is_settled:
            failures.append("the search was still finding new modes when it ended, which starts= may mend")
        return self.tuning.state() | {
            "log_normalisers": [float(log) for log in space.log_normalisers],
            "normaliser_errors": np.array(space.normaliser_errors),
            "rescaled": space.is_rescaled,
            "failures": failures,
        }

    def _tune(self) -> tuple[dict[int, FloatArray], IntArray]:
        """Set `tuning` from the modes. Return the ladders' last draws, and the jump chains' last visits."""
        sampler, search = self.sampler, self.search
        self.tuning = tuning = ComponentsTuning.first(self.layout, search.keys)
        tuning.log_evidence[:] = min(map(search.log_evidence, search.modes))
        for cell, modes in search.modes.items():
            tuning.wholes[cell] = Whole.at(
                self.layout, cell, laplace_mixture(modes.found[:_MOST_MODES]), modes.found[0]
            )
            tuning.log_evidence[cell] = search.log_evidence(cell)
        seed_parts(tuning, search)
        if not self.traits.is_frugal:
            tuning.baselines = find_baselines(self.rngs[0], search, _BASELINE_DRAWS)
        tuning.ladders = self._first_ladders()
        tuning.precise = precise = self._is_precise()
        if precise:
            tuning.changes = np.cumsum([change.precise_chance for change in CHANGES])
        is_long = precise and self.traits.is_cheap
        for stage, multiple in enumerate((*_LADDER_STAGES, *_PRECISE_STAGES) if is_long else _LADDER_STAGES):
            draws = self._climb_ladders(multiple)
            learn_shifts(tuning, draws)
            if stage:
                learn_wholes(tuning, draws, self.executor, afresh=stage >= len(_LADDER_STAGES))
            if stage >= len(_LADDER_STAGES) - 2:
                learn_parts(tuning, draws, search, self.executor)

        positions = [sampler.starting_position(rng, tuning, pilot) for pilot, rng in enumerate(self.rngs)]
        visits, tally = self._jump(positions)
        while self._refine_normalisers(visits):
            visits, tally = self._jump(positions)
        acceptance = (tally[:, 1] + 1) / (tally[:, 0] + 1)
        if not precise:  # or else the pilots are too short to show which ways are accepted
            costs = [change.cost for change in CHANGES]
            tuning.changes = np.cumsum((acceptance + _EVEN_CHANGES * acceptance.max()) / costs)
        tuning.mode_jumps = MOST_MODE_JUMPS if precise or acceptance[BIRTH] < _EASY_BIRTHS else 1
        return draws, visits

    def _first_ladders(self) -> FloatArray:
        """Start at the modes or, past those, from the rung below with a component from the prior."""
        search, rungs = self.search, {}
        for cell in search.cells:
            if cell in search.modes:
                modes = search.modes[cell].found
                rungs[cell] = [
                    modes[pilot % len(modes) if pilot % 2 else 0].centre for pilot in range(_PILOTS)
                ]
            elif lowers := [(a, lower) for a, lower in search.below(cell) if lower in rungs]:
                born = [
                    self._born(rng, cell, *lowers[0], z)
                    for rng, z in zip(self.rngs, rungs[lowers[0][1]], strict=True)
                ]
                if possible := [z for z in born if z is not None]:
                    rungs[cell] = [possible[pilot % len(possible)] for pilot in range(_PILOTS)]
        cells = sorted(rungs, key=lambda cell: cell not in search.modes)  # only the first ones are recorded
        return np.array(
            [
                [self.sampler.position_at(cell, rungs[cell][pilot]) for cell in cells]
                for pilot in range(_PILOTS)
            ]
        )

    def _born(self, rng: Generator, cell: int, a: int, lower: int, z: FloatArray) -> FloatArray | None:
        density = self.search.density(cell)
        for tries in _START_DRAWS:
            points = self.search.with_births(rng, a, lower, z, tries)
            if (log_densities := density.at(points)).max() > -np.inf:
                return points[np.argmax(log_densities)]
        return None

    def _sweeps(self, budget: SweepBudget, calls: float, share: float) -> int:
        affordable = share * self.traits.most_calls / (_PILOTS * calls)
        return int(max(_FEWEST_SWEEPS, min(budget.sweeps(calls * self.traits.cost), affordable)))

    def _climb_ladders(self, multiple: int) -> dict[int, FloatArray]:
        """Advance the ladders. Return (pilot, sweep, parameter) z in each cell that was searched."""
        sampler, tuning, searched = self.sampler, self.tuning, len(self.search.modes)
        ladder = Ladder(sampler.target, sampler.shape(sampler.log_prior), tuning)
        sweeps = multiple * self._sweeps(
            _LADDER_STAGE, CALLS_A_RUNG * ladder.rungs, _LADDER_SHARE / sum(_LADDER_STAGES)
        )
        log_weights = np.zeros((_PILOTS, sweeps, len(ladder.edges), 2))
        states = np.zeros((_PILOTS, sweeps, searched, sampler.width))
        walks = sum(self.executor.map(ladder.sweep, self.rngs, tuning.ladders, log_weights, states))
        tuning.step_chances = step_chances(np.asarray(walks), _EVEN_STEPS)
        if multiple >= _LADDER_STAGES[-1]:
            log_evidence = ladder.evidence(log_weights)[0]
            if (is_known := np.isfinite(log_evidence)).any():  # or else Laplace's will have to do
                tuning.log_evidence[tuning.rungs] = np.where(
                    is_known, log_evidence, log_evidence[is_known].min()
                )
        return {
            cell: states[:, sweeps // 4 :, rung, Z + self.layout.places(cell)]
            for rung, cell in enumerate(tuning.rungs[:searched].tolist())
        }

    def _jump(self, positions: list[FloatArray]) -> tuple[IntArray, FloatArray]:
        """Advance jump chains. Return the models that they visited, and the tally of each way to change."""
        sampler, tuning = self.sampler, self.tuning
        shape = sampler.shape(sampler.log_prior)
        paths = np.zeros(
            (_PILOTS, self._sweeps(_JUMP_STAGE, sampler.usual_calls, _JUMP_SHARE), sampler.width)
        )
        runs = self.executor.map(
            partial(sampler.sweep_with, shape, tuning.moves(shape.log_prior)), self.rngs, positions, paths
        )
        walks, splits, tally = (np.sum(tallies, axis=0) for tallies in zip(*runs, strict=True))
        tuning.step_chances = (tuning.step_chances + step_chances(walks, _FINAL_EVEN_STEPS)) / 2
        by_kind = np.split(splits + 1, np.cumsum([kind.width for kind in self.layout.kinds])[:-1])
        tuning.columns = np.concatenate([np.cumsum(own + _EVEN_COLUMNS * own.sum()) for own in by_kind])
        return paths[..., MODEL].astype(np.int64).ravel(), tally

    def _refine_normalisers(self, visits: IntArray) -> bool:
        """Say whether any moved so much that the pilots may now prefer other counts."""
        before = self.sampler.space
        self.sampler.space = after = before.refine_normalisers(visits)
        return bool(
            np.abs(np.subtract(before.log_normalisers, after.log_normalisers)).max() > _MOVED_NORMALISER
        )

    def _is_precise(self) -> bool:
        """Say whether the data fix some component so closely that a plain split would never be accepted."""
        best = self.search.best
        for a, kind in enumerate(self.layout.kinds):
            axes = self.tuning.wholes[best].axes[
                self.layout.rows(best, a, np.arange(self.layout.length(best)))
            ]
            if np.any(np.abs(np.linalg.det(axes[..., : kind.width])) < _NARROW**kind.width):
                return True
        return False
