"""Pilot chains over subsets, which fit the surrogate, the steps and the informed proposals."""

from collections.abc import Iterator
from concurrent.futures import Executor
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.samplers.sampler import Streams, Tuning
from rjmcmc.samplers.subsets import surrogate, sweep
from rjmcmc.samplers.subsets.add_delete_swap import Flips
from rjmcmc.samplers.subsets.positions import OTHERS, TAIL, Coefficients, unlisted
from rjmcmc.samplers.subsets.together import LeastSquares

if TYPE_CHECKING:
    from rjmcmc.samplers.subsets.sampler import SubsetsSampler

TRACKED = 128  # subsets whose visits are counted; if there are no more than this, all of them
_PILOTS, _STAGES, _STAGE_SWEEPS, _FULL_SWEEPS = 4, 12, 60, 2  # the last try every term
_UNCORRECTED_STAGES = 6  # the first ones, which take the surrogate as true
_FIRST_WARM_STAGE = 4  # where adaptation begins if it has a start
_FIRST_SEARCH, _SEARCH_SPACING = 3, 2  # stages; sets of terms are sought until none is new
_ACCEPTANCE, _NOISE_ACCEPTANCE, _GAIN = 0.35, 0.7, 3  # wanted of the steps; how fast their logs follow it
_LARGEST_GROUP_STEP = 3.0
_MEMORY = 0.7  # of the inclusion probabilities, from stage to stage
_CHANCE_OVER_INCLUSION, _BLIND_TRIES = 10, 16  # a term's chance is that multiple, plus its share of these
_COMMON = 0.01  # an inclusion probability from which a term's cross-products are stored, and it gets swaps
_SET_RATE, _LEAST_RATE = 0.2, 0.001  # tries of a set in a sweep, which fall with a pair's correlation
_MOST_SETS = 20  # from one search
_DIFFERENCE_STEP = 0.01  # in widths of a row's likelihood


class Pilots:
    def __init__(
        self, sampler: "SubsetsSampler", streams: Streams, executor: Executor, is_warm: bool
    ) -> None:
        """`sampler` is adapted, and so must be a copy. If `is_warm` it was tuned to nearly the same data."""
        self.sampler, self.executor, self.is_warm = sampler, executor, is_warm
        self.tuning, free = dict(sampler.tuning), sampler.space.free
        self.inclusion, self.found = np.zeros(len(free)), dict.fromkeys(map(tuple, self.tuning["sets"]))
        self.term_of = np.full(len(sampler.terms.owners), -1)  # each column
        for j, term in enumerate(free):
            self.term_of[term.columns] = j
        if not is_warm:
            self.squares = LeastSquares(*sampler.working_regression)
            # Terms that help only together are beyond the reach of single flips, so chains start with them.
            self.tuning["needed"] = list(self._terms_of(self.squares.needed()))
            sampler.retune(self.tuning)
        self.rngs = [streams(pilot) for pilot in range(_PILOTS)]
        self.positions = [sampler.scattered(rng) for rng in self.rngs]

    def run(self) -> Tuning:
        sampler = self.sampler
        next_search = _FIRST_SEARCH
        for stage in range(_FIRST_WARM_STAGE if self.is_warm else 0, _STAGES):
            skip_correction = stage < _UNCORRECTED_STAGES
            if stage == next_search and self._finds_sets():
                next_search += _SEARCH_SPACING
            if not self.is_warm:
                self._inform(skip_correction)
            paths = self._advance(min(_STAGE_SWEEPS, sampler.warm_up // 2), skip_correction)
            if self.tuning["surrogate"]:
                self._refit_surrogate(
                    paths[:, _STAGE_SWEEPS // 2 :: 2].reshape(-1, sampler.width), skip_correction
                )
            sampler.retune(self.tuning)
        leading = sampler.space.leading  # settled, if this resumes or refits a run
        if not self.is_warm or leading is None:
            paths = self._advance(sampler.first_round // 3, skip_correction=False)
        if leading is None:
            leading = self._leading(paths.reshape(-1, sampler.width))
            sampler.space.prior.require_noise(sampler.space.columns_of(leading[0]))
        return self.tuning | {"leading": [list(subset) for subset in leading]}

    def _sweep(self, sweeps: int, moves: sweep.SubsetsMoves) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the paths, and by sweep the mean tallies and the proposals taken at each step size."""
        paths, batches = np.zeros((_PILOTS, sweeps, self.sampler.width)), np.zeros(sweeps, dtype=np.int64)
        found = self.executor.map(
            lambda rng, position, path: self.sampler.sweep(rng, position, path, batches, moves),
            self.rngs,
            self.positions,
            paths,
        )
        tallies, taken = (np.mean(each, axis=0) / sweeps for each in zip(*found, strict=True))
        return paths, tallies[0], taken

    def _advance(self, sweeps: int, skip_correction: bool) -> FloatArray:
        paths, _, taken = self._sweep(sweeps, self.sampler.moves._replace(skip_correction=skip_correction))
        steps, group_steps = self.tuning["steps"], self.tuning["group_steps"]
        log_change, of_whole = np.split(_GAIN * (taken - _ACCEPTANCE), [len(steps)])
        of_whole[-1] -= _GAIN * (_NOISE_ACCEPTANCE - _ACCEPTANCE)
        if skip_correction:  # the coefficients made no random walk
            log_change[-1] = 0.0
        self.tuning["steps"] = steps * np.exp(log_change)
        self.tuning["group_steps"] = np.minimum(group_steps * np.exp(of_whole), _LARGEST_GROUP_STEP)
        return paths

    def _finds_sets(self) -> bool:
        """Seek terms that matter only together, beside those that a pilot has. Say whether any are new."""
        given, before = self.sampler.included(self.positions[0]), len(self.found)
        sets = self.squares.sets(np.array(self.sampler.space.columns_of(given)))
        new = (tuple(term for term in self._terms_of(own) if term not in given) for own in sets)
        self.found |= dict.fromkeys([*dict.fromkeys(terms for terms in new if len(terms) > 1)][:_MOST_SETS])
        return len(self.found) > before

    def _inform(self, skip_correction: bool) -> None:
        """Set the chances from Rao-Blackwellised inclusions (Griffin, Łatuszyński and Steel 2021)."""
        sampler, tuning, count = self.sampler, self.tuning, len(self.inclusion)
        every = Flips.of(np.ones(count), tuning["sets"], tuning["set_rates"])._replace(
            swaps=sampler.moves.flips.swaps
        )
        moves = sampler.moves._replace(flips=every, skip_correction=skip_correction, rao_blackwell=True)
        self.inclusion += (1 - _MEMORY) * (self._sweep(_FULL_SWEEPS, moves)[1][:count] - self.inclusion)
        tuning["chances"] = np.minimum(_CHANCE_OVER_INCLUSION * self.inclusion + _BLIND_TRIES / count, 1.0)
        common = np.flatnonzero(self.inclusion > _COMMON)
        rates = dict(self._stand_ins(common)) | dict.fromkeys(self.found, _SET_RATE)
        tuning["sets"], tuning["set_rates"] = [list(terms) for terms in rates], np.array([*rates.values()])
        if not np.isin(wanted := sampler.space.columns_of(common), tuning["stored"]).all():
            tuning["stored"] = np.array(wanted[: sampler.most_stored])
        sampler.retune(tuning)

    def _stand_ins(self, terms: IntArray) -> Iterator[tuple[tuple[int, ...], float]]:
        """Yield pairs of correlated terms, with how often to flip both."""
        columns = self.sampler.terms.spans[terms, 0]
        others = self.term_of[self.squares.neighbourhoods[columns]]
        rates = _SET_RATE * self.inclusion[terms, None] * self.squares.correlations[columns] ** 4
        for i, j in np.argwhere((rates > _LEAST_RATE) & (others >= 0) & (others != terms[:, None])):
            yield tuple(sorted((int(terms[i]), int(others[i, j])))), rates[i, j]

    def _terms_of(self, columns: IntArray) -> tuple[int, ...]:
        """Return those that have these columns, with their main effects."""
        links, starts = self.sampler.terms.links, self.sampler.terms.link_starts
        terms = set(self.term_of[columns].tolist()) - {-1}
        own = (links[starts[term] : starts[term + 1]].tolist() for term in terms)
        return tuple(sorted(terms | {other for each in own for other, is_needed in each if is_needed}))

    def _refit_surrogate(self, positions: FloatArray, at_their_mean: bool) -> None:
        """Match each row's slope and curvature to those at some draws."""
        sampler = self.sampler
        rows, beta = unlisted(positions[:, sampler.listing_start :])
        columns, places = np.unique(beta.columns, return_inverse=True)
        values, others = np.zeros((len(positions), len(columns))), positions[:, OTHERS:TAIL]
        values[rows, places] = beta.values
        if at_their_mean:
            values, others = values.mean(axis=0, keepdims=True), others.mean(axis=0, keepdims=True)
        betas = (Coefficients(columns[own != 0], own[own != 0]) for own in values)
        weights, scores = surrogate.averaged(self._slopes(zip(betas, others, strict=True)))
        self.tuning["surrogate"] = {"weights": weights, "scores": scores}

    def _slopes(
        self, draws: Iterator[tuple[Coefficients, FloatArray]]
    ) -> Iterator[tuple[FloatArray, FloatArray, FloatArray]]:
        """Yield the rows' linear predictors with the first two derivatives of their log-likelihoods."""
        likelihood, buffers, n = (
            self.sampler.likelihood,
            self.sampler.buffers(),
            len(self.sampler.likelihood.y),
        )
        spread = self.sampler.space.prior.scales.spread
        step = _DIFFERENCE_STEP / np.sqrt(likelihood.curvature.diagonal[0] / n + 1 / spread**2)
        for beta, others in draws:
            sweep.set_linear(likelihood, beta, buffers.linear)
            sweep.set_others(likelihood, self.sampler.priors, np.ascontiguousarray(others), buffers)
            linear, slopes = buffers.linear[:n].copy(), np.zeros((2, 3 * n + 3))
            for side, out in zip((-step, step), slopes, strict=True):
                buffers.linear[:n] = linear + side
                sweep.log_likelihood(likelihood, beta.columns, out, buffers)
            below, above = slopes[:, :n]
            yield linear - likelihood.offsets[:n], (below + above) / 2, (below - above) / (2 * step)

    def _leading(self, positions: FloatArray) -> list[list[int]]:
        """Return the subsets most visited, with the median probability model or, if they are few, all."""
        sampler, count = self.sampler, len(self.inclusion)
        rows, beta = unlisted(positions[:, sampler.listing_start :])
        terms = sampler.terms.owners[beta.columns]
        rows, terms, keys = rows[terms >= 0], terms[terms >= 0], np.zeros(len(positions), dtype=np.int64)
        np.add.at(keys, rows, sampler.term_keys[terms])
        _, first, visits = np.unique(keys, return_index=True, return_counts=True)
        leading = [sampler.included(positions[row]) for row in first[np.lexsort((first, -visits))[:TRACKED]]]
        median = np.bincount(terms, minlength=count) > len(positions) / 2
        for marks in product((False, True), repeat=count) if 2**count <= TRACKED else [median]:
            subset = np.flatnonzero(marks).tolist()
            if subset not in leading and len(subset) in sampler.sizes and sampler.space.allows(subset):
                leading.append(subset)
        return leading
