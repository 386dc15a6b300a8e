"""The evidence of every count, from chains that hold a state at each and bridge between neighbours.

The acceptance ratios of births and deaths give the ratio of two counts' evidences (Bartolucci, Scaccia and
Mira 2006), and a fitted proposal gives one count's own. So no count is too improbable to have one.
"""

import math
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.sparse.csgraph import dijkstra

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.models.components.layout import Layout
from rjmcmc.models.target import Target
from rjmcmc.numerics.bridge import bridged, error_of
from rjmcmc.samplers.components.state import ComponentsMoves, Shape
from rjmcmc.samplers.components.steps import BIRTH, CHANGES
from rjmcmc.samplers.components.sweep import GROUND, LOWER, UPPER, Rungs, sweep
from rjmcmc.samplers.components.tuning import ComponentsTuning

_WALKS, _PART_MOVES = 6, 2  # on each rung in a sweep: few, since each sweep brings one draw for each bridge
_PRECISE_REPEATS = 8  # of exchanges and joint random walks, which alone move components that overlap
_BIRTH_SHARE = 0.5  # beyond the jump chains' own, which may have met only one count
_SURE_ERRORS = 3  # by which a loop may fail to close
_LEAST_VARIANCE = 1e-12  # of an edge, since a graph takes 0 for no edge
CALLS_A_RUNG = _WALKS + 2 * _PART_MOVES + 4  # roughly


class _Sum(NamedTuple):
    """Of the log ratios along a path. Its bridges share states, so their errors are not independent."""

    log: float
    influence: FloatArray  # (chain, sweep)
    shortfall: float

    @property
    def mcse(self) -> float:
        return math.hypot(error_of(self.influence), self.shortfall)

    def plus(self, other: "_Sum", sign: int = 1) -> "_Sum":
        return _Sum(
            self.log + sign * other.log,
            self.influence + sign * other.influence,
            math.hypot(self.shortfall, other.shortfall),
        )


def edges_of(layout: Layout, tuning: ComponentsTuning) -> IntArray:
    rungs = {cell: rung for rung, cell in enumerate(tuning.rungs.tolist())}
    edges = [(GROUND, rung, 0) for cell, rung in rungs.items() if cell in tuning.wholes]
    for cell, rung in rungs.items():
        for a, stride in enumerate(layout.strides):
            if layout.counts[cell, a] and cell - stride in rungs:
                edges.append((rungs[cell - stride], rung, a))
    return np.array(edges, dtype=np.int64).reshape(-1, 3)


class Ladder:
    def __init__(self, target: Target, shape: Shape, tuning: ComponentsTuning) -> None:
        self.target, self.shape, self.edges = target, shape, edges_of(tuning.layout, tuning)
        self.repeats = _PRECISE_REPEATS if tuning.precise else 1
        moves, births = tuning.moves(shape.log_prior), np.arange(len(CHANGES)) >= BIRTH
        self.moves: ComponentsMoves = moves._replace(
            changes=(1 - _BIRTH_SHARE) * moves.changes / moves.changes[-1] + _BIRTH_SHARE * births,
            walks=_WALKS,
            part_moves=_PART_MOVES,
            tries=0,
            mode_jumps=0,
            joint_walks=self.repeats,
        )
        self.rungs = len(tuning.rungs)

    def sweep(
        self, rng: Generator, positions: FloatArray, log_weights: FloatArray, states: FloatArray | None = None
    ) -> FloatArray:
        """Overwrite the arrays as `sweep.sweep` does, and return the random walks' tallies."""
        states = np.zeros((len(log_weights), 0, positions.shape[1])) if states is None else states
        rungs = Rungs(positions, self.edges, self.repeats)
        return sweep(rng, self.target, self.shape, self.moves, rungs, log_weights, states).walks

    def evidence(self, log_weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return each rung's log evidence and its error, from (chain, sweep, edge, 2) log weights.

        Each takes the path of least variance from the ground; one that has no path gets NaN.
        """
        bridges: dict[tuple[int, int], _Sum] = {}
        variances = np.zeros((self.rungs + 1, self.rungs + 1))  # the ground is the last
        for edge, own in zip(self.edges.tolist(), np.moveaxis(log_weights, 2, 0), strict=True):
            estimate, first, second, shortfall = bridged(own[..., 0], own[..., 1])
            if shortfall < math.inf:
                ends = edge[LOWER], edge[UPPER]
                bridges[ends] = _Sum(estimate, first - second, shortfall)
                variances[ends] = max(bridges[ends].mcse ** 2, _LEAST_VARIANCE)
        _, previous = dijkstra(variances, directed=False, indices=self.rungs, return_predecessors=True)
        before = {
            rung: GROUND if other == self.rungs else other
            for rung, other in enumerate(previous.tolist())
            if other >= 0
        }

        sums = {GROUND: _Sum(0.0, np.zeros(log_weights.shape[:2]), 0.0)}
        order = [
            rung
            for rung in TopologicalSorter({rung: [other] for rung, other in before.items()}).static_order()
            if rung != GROUND
        ]
        for rung in order:
            other = before[rung]
            sums[rung] = (
                sums[other].plus(bridges.pop((other, rung)))
                if (other, rung) in bridges
                else sums[other].plus(bridges.pop((rung, other)), -1)
            )

        # The bridges left over close loops. One that does not close shows that a rung has not mixed.
        doubts = np.zeros(self.rungs + 1)
        for (lower, upper), bridge in bridges.items():
            if lower in sums and upper in sums:
                loop = sums[lower].plus(bridge).plus(sums[upper], -1)
                blamed = [upper] if lower == GROUND else [lower, upper]
                doubts[blamed] = np.maximum(doubts[blamed], abs(loop.log) - _SURE_ERRORS * loop.mcse)
        log, mcse = np.full((2, self.rungs), np.nan)
        for rung in order:
            doubts[rung] = max(doubts[rung], doubts[before[rung]])
            log[rung], mcse[rung] = sums[rung].log, math.hypot(sums[rung].mcse, doubts[rung])
        return log, mcse
