"""Pilot chains for a user's components: annealing, a search for modes, then the chances of each move."""

from concurrent.futures import Executor
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.models.components.space import relabelling_column
from rjmcmc.models.density import Density
from rjmcmc.samplers.components.mode_search import ModeSearch
from rjmcmc.samplers.components.state import COUNT, STEP_SIZES, Z
from rjmcmc.samplers.components.sweep import BIRTH, KINDS
from rjmcmc.samplers.proposal.fit import fitted_afresh, refitted
from rjmcmc.samplers.proposal.t_mixture import TMixture
from rjmcmc.samplers.sampler import MODEL, Streams, Tuning

if TYPE_CHECKING:
    from rjmcmc.samplers.components.sampler import ComponentsSampler

MOST_MODE_JUMPS = 4  # in a sweep
_PILOTS = 4
_INVERSE_TEMPERATURES = np.geomspace(1e-5, 1, 15)  # of the likelihood, stage by stage
_LONG_STAGE, _FITTING_STAGES = 3, (2, 2, 4, 4, 8)  # lengths, in stages of the annealing
_EASY_BIRTHS = 0.03  # the share accepted
_MOVED_NORMALISER = 0.3  # a change in its log that calls for more sweeps

# Shares that are spread evenly, so that no step size, column or kind of move is ever left out.
_EVEN_STEPS, _FINAL_EVEN_STEPS, _EVEN_COLUMNS, _EVEN_KINDS = 0.25, 0.05, 0.02, 0.1
_MEMORY = 0.5  # of accepted splits from stage to stage, since the last stages may have none
_FEWEST_TRIES, _AMPLE_ACCEPTANCE = 3, 0.7  # of a step size

# The births' proposal.
_DRAWS_A_COLUMN, _MOST_DRAWS, _INFLATION, _PRIOR_RATE = 100, 1000, 1.5, 0.5
_LEAST_RISE = 1e-9  # in acceptance from one step size to the next, so that the rises have a sum


class Pilots:
    def __init__(self, sampler: "ComponentsSampler", streams: Streams, executor: Executor) -> None:
        """`sampler` must be a copy, since its space is replaced as the prior's normalisers are refined."""
        self.sampler, self.layout, self.streams, self.executor = sampler, sampler.layout, streams, executor
        self.rngs = [streams(pilot) for pilot in range(_PILOTS)]
        self.positions = [sampler.from_prior(rng, 0) for rng in self.rngs]
        self.moves = sampler.first_moves()

    def run(self) -> Tuning:
        sampler, annealing = self.sampler, []
        for inverse_temperature in _INVERSE_TEMPERATURES.tolist():
            annealing.append(self._schedule() | {"inverse_temperature": inverse_temperature})
            self.moves = self.moves._replace(inverse_temperature=inverse_temperature)
            seen, _ = self._stage(1)

        search = self._search(seen)
        proposals = search.proposals()
        self.moves = self.moves._replace(mode_jumps=sampler.mode_jumps, laplace=search.laplace(proposals))
        for position in self.positions:
            sampler.rescue(position, search.best, search.modes[search.best][0].centre)
        seen, _ = self._stage(_LONG_STAGE)
        while self._refine_normalisers(seen[:, MODEL].astype(np.int64)):
            seen, _ = self._stage(_LONG_STAGE)
        failures = sampler.space.rough_normalisers(seen[:, MODEL].astype(np.int64))

        births = self._births(seen)
        if births is not None:
            self.moves = self.moves._replace(prior_rate=_PRIOR_RATE, births=births.packed())
        _, tally = self._stage(_LONG_STAGE, _FINAL_EVEN_STEPS)
        acceptance, precise = (tally[:, 1] + 1) / (tally[:, 0] + 1), search.precise
        self.moves = self.moves._replace(kinds=self._kinds(acceptance, precise))

        needs_mode_jumps = precise or acceptance[BIRTH] < _EASY_BIRTHS
        if needs_mode_jumps:
            rngs = [self.streams(_PILOTS + 1 + k) for k in proposals]
            better = self.executor.map(partial(self._refitted, search), rngs, proposals, proposals.values())
            proposals = dict(zip(proposals, better, strict=True))
        return {
            "annealing": annealing,
            "final": self._schedule(),
            "kinds": self.moves.kinds,
            "prior_rate": self.moves.prior_rate,
            "births": (births or TMixture.standard(len(self.layout.columns))).state(),
            "mode_jumps": sampler.mode_jumps if needs_mode_jumps else min(1, sampler.mode_jumps),
            "key": int(search.key),
            "approximations": [each.state() for each in search.approximations(proposals)],
            "best_count": search.best,
            "precise": precise,
            "log_normalisers": [float(log) for log in sampler.space.log_normalisers],
            "rescaled": sampler.space.is_rescaled,
            "failures": failures,
        }

    def _schedule(self) -> dict[str, Any]:
        return {"columns": self.moves.columns, "step_chances": self.moves.step_chances}

    def _stage(self, length: int, even_steps: float = _EVEN_STEPS) -> tuple[FloatArray, FloatArray]:
        """Advance the pilots and adapt `moves`. Return the positions seen, and each kind of move's tally."""
        sampler, moves = self.sampler, self.moves
        paths = np.zeros((_PILOTS, length * sampler.stage_sweeps, sampler.width))
        sweep = partial(sampler.sweep_with, sampler.log_prior, moves)
        runs = self.executor.map(sweep, self.rngs, self.positions, paths)
        walks, splits, tally = (np.sum(tallies, axis=0) for tallies in zip(*runs, strict=True))
        accepted = _MEMORY * np.diff(moves.columns, prepend=0) + splits[: len(moves.columns)]
        columns = np.cumsum(accepted + _EVEN_COLUMNS * accepted.sum())
        self.moves = moves._replace(step_chances=_step_chances(walks, even_steps), columns=columns)
        return paths.reshape(-1, sampler.width), tally

    def _search(self, seen: FloatArray) -> ModeSearch:
        sampler, layout, counts = self.sampler, self.layout, seen[:, COUNT].astype(np.int64)
        usual = np.argmax(np.bincount(counts[counts > 1], minlength=1))
        key = relabelling_column(layout.rows(seen[counts == usual, Z:])[:, :usual]) if usual else 0
        largest = Density(sampler.target, sampler.space.code.traits)
        search = ModeSearch(layout, largest, sampler.shape(sampler.log_prior).log_prior, key)
        starts = [(int(p[COUNT]), p[Z : Z + layout.length(int(p[COUNT]))]) for p in self.positions]
        search.explore(self.streams(_PILOTS), starts)
        return search

    def _refine_normalisers(self, visits: IntArray) -> bool:
        """Say whether any moved so much that the pilots may now prefer other counts."""
        before = self.sampler.space
        self.sampler.space = after = before.refine_normalisers(visits)
        return bool(
            np.abs(np.subtract(before.log_normalisers, after.log_normalisers)).max() > _MOVED_NORMALISER
        )

    def _births(self, seen: FloatArray) -> TMixture | None:
        """Fit a proposal for one component to all those seen, if there are enough."""
        rows = self.layout.rows(seen[:, Z:])
        components = rows[np.arange(rows.shape[1]) < seen[:, [COUNT]]]
        if len(components) < _DRAWS_A_COLUMN * rows.shape[2] or not np.all(components.std(axis=0) > 0):
            return None
        return fitted_afresh(components[:: 1 + len(components) // _MOST_DRAWS]).inflated(_INFLATION)

    def _kinds(self, acceptance: FloatArray, precise: bool) -> FloatArray:
        if precise:
            chances = np.array([kind.precise_chance for kind in KINDS])
        else:
            chances = (acceptance + _EVEN_KINDS * acceptance.max()) / [kind.cost for kind in KINDS]
        return np.cumsum(np.where(np.array(self.sampler.kinds) > 0, chances, 0.0))

    def _refitted(self, search: ModeSearch, rng: Generator, k: int, proposal: TMixture) -> TMixture:
        """Fit a proposal to chains that stay at its count: overlapping components are far from normal."""
        if not proposal.dimension:
            return proposal
        sampler, modes = self.sampler, search.modes[k]
        stay = np.where(sampler.space.sizes == k, 0.0, -np.inf)
        positions = [sampler.position_at(k, modes[pilot % len(modes)].centre) for pilot in range(_PILOTS)]
        for length in _FITTING_STAGES:
            laplace = search.laplace({k: proposal})
            moves = self.moves._replace(tries=0, mode_jumps=MOST_MODE_JUMPS, laplace=laplace)
            paths = np.zeros((_PILOTS, length * sampler.stage_sweeps, sampler.width))
            for position, path in zip(positions, paths, strict=True):
                sampler.sweep_with(stay, moves, rng, position, path)
            proposal = refitted(proposal, paths[:, ::2, Z : Z + proposal.dimension])
        return proposal


def _step_chances(walks: FloatArray, even_share: float) -> FloatArray:
    """Favour the step sizes over which acceptance rises, since those are the posterior's own widths."""
    tries, taken = walks[..., 0], walks[..., 1]
    # Smaller steps are accepted more often; that fills in the sizes that were hardly tried.
    acceptance = np.maximum.accumulate(np.where(tries >= _FEWEST_TRIES, taken / (tries + 1), 0.0), axis=1)
    rise = np.diff(np.minimum(acceptance, _AMPLE_ACCEPTANCE), axis=1, prepend=0.0) + _LEAST_RISE
    return np.cumsum(
        (1 - even_share) * rise / rise.sum(axis=1, keepdims=True) + even_share / STEP_SIZES, axis=1
    )
