"""The posterior's modes in each cell up to a little past the best, and where one more component would fit."""

import math
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.models.calls import calls_made
from rjmcmc.models.components.layout import Layout
from rjmcmc.models.conditional import conditional
from rjmcmc.models.density import Density
from rjmcmc.models.priors import transforms
from rjmcmc.samplers.adaptation.mode_search import (
    NoStart,
    completed_guesses,
    explore,
    local_mode,
    search_on,
    temper_once,
    usual_calls,
)
from rjmcmc.samplers.adaptation.modes import Modes
from rjmcmc.samplers.adaptation.runners_up import runners_up
from rjmcmc.samplers.proposal.laplace import Mode
from rjmcmc.samplers.proposal.t_mixture import TMixture

_LOOK_AHEAD = 2  # components past the best cell's, since a pair may help where one does not
_EFFORT = 0.1  # of a lone model's search, in each of the many here, unless the likelihood is rugged
_MOST_TEMPERED = 20  # parameters of a cell that is also tempered whole
_MOST_BORN, _MOST_CHANGED = 4, 8  # starts from a new component's modes; from removing or doubling one
_NUDGE = 0.02  # the sd, in z, by which a doubled component leaves its twin
_MOST_BACKFITTED, _SEARCHED_ALREADY = 5, 30.0  # components; sds from the mode that a search was given
_RUNNERS_UP = 8  # of a cell, which share as many calls as the search given its best mode took
_LEAST_RISE = 1 / 3  # of a runner-up above the cell below, as a share of the best fit's
_MOST_PASSES, _CLEAR_GAIN = 5, 2.0  # the latter is in log evidence
# The Kullback-Leibler divergence from which births need a learnt density, and how it is estimated.
_FAR_FROM_PRIOR, _DRAWS, _MOST_LOG_RATIO = 1.5, 200, 20.0
# A learnt density costs as much as many cheap calls, so it needs places with a higher log ratio to the prior.
_EASILY_HIT, _NEARLY_ALL = 7.0, 0.98
_EXPECTED_SEARCHES = 8  # among which a limit on calls is shared


def in_cell(layout: Layout, largest: Density, cell: int) -> Density:
    """Return the posterior given the counts, on z with no empty places."""
    given = layout.with_counts(cell, np.zeros(layout.length(cell)))
    return conditional(largest, layout.parameters(cell).elements, given)


class ModeSearch:
    """It climbs from few components to more, so each new one is searched for in what the others leave."""

    def __init__(self, layout: Layout, largest: Density, cells: IntArray) -> None:
        """`cells` are those to be searched, if need be: all those between two corners."""
        traits = largest.traits._replace(most_calls=largest.traits.most_calls / _EXPECTED_SEARCHES)
        self.layout, self._largest = layout, Density(largest.target, traits)
        self.cells = sorted(cells.tolist(), key=lambda cell: layout.counts[cell].sum())
        self.modes: dict[int, Modes] = {}
        self.births: dict[tuple[int, int], TMixture] = {}  # by cell and kind, where the prior would not do
        self.is_settled = True
        self._keys: list[int | None] = [None] * len(layout.kinds)
        self._searched_from: dict[int, float] = {}  # the evidence below each cell, when it was searched
        self._forests: set[int] = set()  # the kinds whose components have many rival places
        self._runners_up: dict[int, FloatArray] = {}  # by cell: other fits, which one more may make the best
        self._backfitted: list[Mode] = []
        self._failure: tuple[int, FloatArray] | None = None

    @property
    def keys(self) -> list[int]:
        """The column by which each kind is sorted: that which the data fix most closely."""
        return [
            kind.key if key is None else key for key, kind in zip(self._keys, self.layout.kinds, strict=True)
        ]

    @property
    def best(self) -> int:
        return max(self.modes, key=self.log_evidence)

    def log_evidence(self, cell: int) -> float:
        """By Laplace's approximation, with a mode for each order of the components."""
        orders = sum(math.lgamma(count + 1) for count in self.layout.counts[cell])
        return self.modes[cell].log_mass + orders if cell in self.modes else -math.inf

    def density(self, cell: int) -> Density:
        return in_cell(self.layout, self._largest, cell)

    def below(self, cell: int) -> Iterator[tuple[int, int]]:
        """Yield each kind, with the cell that has one fewer of it."""
        for a, stride in enumerate(self.layout.strides):
            if self.layout.counts[cell, a] and cell - stride in self.cells:
                yield a, cell - stride

    def with_births(self, rng: Generator, a: int, lower: int, z: FloatArray, count: int) -> FloatArray:
        """Return copies of a cell's z, each with one more component of kind a from the prior."""
        layout, cell = self.layout, lower + self.layout.strides[a]
        new = layout.rows(cell, a, np.arange(layout.length(cell)))[-1]
        start = layout.with_rows(lower, a, z, np.append(layout.rows(lower, a, z), np.zeros(len(new))))
        points = np.tile(start, (count, 1))
        points[:, new] = layout.parameters(cell).draw(rng, count)[:, new]
        return points

    def run(self, rng: Generator, guesses: Mapping[int, FloatArray]) -> None:
        """Search, or search on. Raise NoStart, with a cell and a z, if every cell is impossible."""
        for _ in range(_MOST_PASSES):
            self._ascend(rng, guesses)
            if not self.modes:
                assert self._failure
                raise NoStart(*self._failure)
            before = np.array([self.log_evidence(cell) for cell in self.cells])
            self._backfit(rng, self.best)
            self._descend(rng)
            if not np.any([self.log_evidence(cell) for cell in self.cells] > before + _CLEAR_GAIN):
                return
        self.is_settled = False

    def takes_in(self, cell: int, points: FloatArray) -> bool:
        """Maximise from a point that is higher than the cell's every mode. Say whether that gained much."""
        modes, before = self.modes[cell], self.log_evidence(cell)
        heights = modes.density.at(points)
        if modes.density.dimension and heights.max() > max(mode.log_density for mode in modes.found):
            modes.climb(points[[np.argmax(heights)]])
        return self.log_evidence(cell) > before + _CLEAR_GAIN

    def _ascend(self, rng: Generator, guesses: Mapping[int, FloatArray]) -> None:
        for cell in self.cells:
            from_below = max((self.log_evidence(lower) for _, lower in self.below(cell)), default=-math.inf)
            is_due = cell not in self._searched_from or from_below > self._searched_from[cell] + _CLEAR_GAIN
            if is_due and (cell in guesses or self._is_near_best(cell)):
                self._search(rng, cell, guesses.get(cell))
                self._searched_from[cell] = from_below

    def _backfit(self, rng: Generator, cell: int) -> None:
        """Search afresh for each component given the others, as the first may have taken an alias."""
        layout, modes = self.layout, self.modes[cell]
        mode = modes.found[0]
        if not 1 < layout.counts[cell].sum() <= _MOST_BACKFITTED or mode in self._backfitted:
            return
        self._backfitted.append(mode)
        for a, lower in self.below(cell):
            rows = layout.rows(cell, a, mode.centre)
            for j in range(len(rows) if a in self._forests else 0):
                others = layout.with_rows(cell, a, mode.centre, np.delete(rows, j, axis=0))
                if lower not in self.modes or self.modes[lower].found[0].distance(others) > _SEARCHED_ALREADY:
                    new = self._one_more(a, lower, others)
                    explore(rng, new, _EFFORT)
                    modes.climb(self._joined(a, lower, others, _largest(new)))

    def _is_near_best(self, cell: int) -> bool:
        counts = self.layout.counts
        return not self.modes or np.maximum(counts[cell] - counts[self.best], 0).sum() <= _LOOK_AHEAD

    def _search(self, rng: Generator, cell: int, guesses: FloatArray | None) -> None:
        modes = self._modes_in(cell)
        density, lowers = modes.density, [(a, lower) for a, lower in self.below(cell) if lower in self.modes]
        if guesses is not None:
            modes.climb(completed_guesses(rng, density, guesses))
        try:
            for a, lower in lowers:
                modes.climb(np.vstack([self._born(rng, cell, a, lower), *self._doubled(rng, a, lower)]))
            if not density.dimension:
                modes.found = [
                    Mode(np.zeros(0), height, np.eye(0))
                    for height in density.at(np.zeros((1, 0)))
                    if height > -np.inf
                ]
                self._failure = cell, np.zeros(0)
            elif not (lowers and modes.found):
                self._learn_keys(cell, local_mode(rng, density))
                self.is_settled &= search_on(rng, modes).is_settled
            elif density.dimension <= _MOST_TEMPERED:  # in case a first component took a place that misleads
                temper_once(rng, modes, usual_calls(density, _EFFORT))
        except NoStart as failure:
            self._failure = cell, failure.args[0]
        if modes.found:
            self.modes[cell] = modes

    def _modes_in(self, cell: int) -> Modes:
        return self.modes.get(cell) or Modes(self.density(cell), partial(self._order, cell))

    def _order(self, cell: int, z: FloatArray) -> IntArray:
        return self.layout.order(cell, self.keys, z)

    def _learn_keys(self, cell: int, mode: Mode) -> None:
        for a, key in enumerate(self._keys):
            if key is None and self.layout.counts[cell, a]:
                widths = self.layout.rows(cell, a, np.linalg.norm(mode.factor, axis=1))
                self._keys[a] = int(np.argmin(np.log(widths).sum(axis=0)))

    def _born(self, rng: Generator, cell: int, a: int, lower: int) -> FloatArray:
        """Return starts with one more component than the mode below, and keep its density for births."""
        others, first_reading = self.modes[lower].found[0].centre, calls_made()
        modes = self._one_more(a, lower, others)
        found = explore(rng, modes, _EFFORT)
        starts = self._joined(a, lower, others, _largest(modes))
        if found is None:
            return starts
        if modes.is_forest:
            self._forests.add(a)
        if len(self._runners_up.get(lower, ())) and self._is_below_best(cell):
            calls = (calls_made() - first_reading) / _RUNNERS_UP
            starts = np.vstack([starts, *self._born_to_runners_up(rng, a, lower, calls)])
        if modes.is_forest and not modes.density.traits.is_frugal:
            fits = np.vstack(
                [starts, self._joined(a, lower, others, runners_up(found.findings, _RUNNERS_UP))]
            )
            rises = self.density(cell).at(fits) - self.modes[lower].found[0].log_density
            self._runners_up[cell] = fits[np.argsort(-rises)][: np.sum(rises > _LEAST_RISE * rises.max())]
        points = found.proposal.draw(rng, _DRAWS)
        log_ratios = found.proposal.log_density(points) - transforms.log_prior_each(
            modes.density.target.elements, points
        )
        is_easily_hit = modes.density.traits.is_cheap and np.quantile(log_ratios, _NEARLY_ALL) < _EASILY_HIT
        if np.minimum(log_ratios, _MOST_LOG_RATIO).mean() > _FAR_FROM_PRIOR and not is_easily_hit:
            self.births[cell, a] = found.proposal
        if self._keys[a] is None:
            self._keys[a] = int(np.argmin(np.linalg.norm(modes.found[0].factor, axis=1)))
        self.is_settled &= found.is_settled or not self._is_below_best(cell)
        return starts

    def _born_to_runners_up(self, rng: Generator, a: int, lower: int, calls: float) -> Iterator[FloatArray]:
        """A beam search: with a signal left unfitted, an alias may fit better than any true one."""
        modes = self.modes[lower]
        tried = [modes.found[0].centre]
        for others in modes.ordered(self._runners_up[lower]):
            # The best mode's widths stand in for the others'.
            gaps = modes.found[0].distances(modes.found[0].centre + (others - np.array(tried)))
            if gaps.min() > _SEARCHED_ALREADY and len(tried) <= _RUNNERS_UP:
                tried.append(others)
                new = self._one_more(a, lower, others)
                temper_once(rng, new, calls)
                yield self._joined(a, lower, others, _largest(new)[:1])

    def _one_more(self, a: int, lower: int, others: FloatArray) -> Modes:
        """Return the posterior of one more component given a cell's z, with no modes found yet."""
        layout, cell, width = self.layout, lower + self.layout.strides[a], self.layout.kinds[a].width
        first, z = layout.starts(cell)[a + 1] - width, self._joined(a, lower, others, np.zeros((1, width)))
        theta = layout.parameters(cell).constrained(z)[0]
        elements = _given_parents(layout.parameters(cell).elements[first : first + width], theta)
        return Modes(conditional(self._largest, elements, layout.with_counts(cell, theta), first))

    def _joined(self, a: int, lower: int, others: FloatArray, new: FloatArray) -> FloatArray:
        """Return a cell's z with each row of `new` in turn as one more component."""
        first, copies = self.layout.starts(lower)[a + 1], np.tile(others, (len(new), 1))
        return np.hstack([copies[:, :first], new, copies[:, first:]])

    def _is_below_best(self, cell: int) -> bool:
        """Say whether a cell is at most one component past the best, so that what it lacks may matter."""
        counts = self.layout.counts
        return bool(np.maximum(counts[cell] - counts[self.best], 0).sum() <= 1)

    def _doubled(self, rng: Generator, a: int, lower: int) -> Iterator[FloatArray]:
        centre = self.modes[lower].found[0].centre
        rows = self.layout.rows(lower, a, centre)
        for twin in rng.permutation(rows)[:_MOST_CHANGED]:
            yield self.layout.with_rows(
                lower, a, centre, np.append(rows, twin + _NUDGE * rng.standard_normal(len(twin)))
            )

    def _descend(self, rng: Generator) -> None:
        """Start each cell from the mode above it, less a component: that may have found a better set."""
        for cell in reversed(self.cells):
            for a, lower in self.below(cell) if cell in self.modes else ():
                if not self.layout.length(lower):
                    continue
                centre, modes = self.modes[cell].found[0].centre, self._modes_in(lower)
                rows = self.layout.rows(cell, a, centre)
                fewer = [np.delete(rows, j, axis=0) for j in rng.permutation(len(rows))[:_MOST_CHANGED]]
                modes.climb(np.array([self.layout.with_rows(cell, a, centre, own) for own in fewer]))
                if modes.found:
                    self.modes[lower] = modes


def _largest(modes: Modes) -> FloatArray:
    return np.reshape([mode.centre for mode in modes.found[:_MOST_BORN]], (-1, modes.density.dimension))


def _given_parents(elements: np.ndarray, theta: FloatArray) -> np.ndarray:
    """Return some elements on their own, with the values of their parents as fixed arguments."""
    elements = elements.copy()
    elements["arguments"] = np.where(
        elements["parents"] < 0, elements["arguments"], theta[elements["parents"]]
    )
    elements["parents"], elements["index"] = -1, np.arange(len(elements))
    elements["constant"] = [transforms.log_constant(each, *each["arguments"]) for each in elements]
    return elements
