"""Reversible jump over the subsets of a formula's terms."""

import copy
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor
from itertools import product

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.errors import InputError, ModelError, require
from rjmcmc.models.density import Density
from rjmcmc.models.priors import transforms
from rjmcmc.models.regression import default_priors
from rjmcmc.models.regression.likelihood import rows_address
from rjmcmc.models.subsets.space import SubsetsSpace
from rjmcmc.models.subsets.whole import WholeLikelihood, whole_likelihood
from rjmcmc.models.target import Target, TargetInfo, Workspace
from rjmcmc.records import Draws
from rjmcmc.samplers.kernels.buffers import KernelBuffers
from rjmcmc.samplers.sampler import MODEL, Executors, Sampler, Streams, SweepBudget, Tuning, gaps_filled
from rjmcmc.samplers.subsets import surrogate
from rjmcmc.samplers.subsets import sweep as moves
from rjmcmc.samplers.subsets.add_delete_swap import Subset, Terms
from rjmcmc.samplers.subsets.groups import GroupBuffers
from rjmcmc.samplers.subsets.sweep import (
    BETA,
    LOG_LIKELIHOOD,
    OTHERS,
    Likelihood,
    Priors,
    SubsetsBuffers,
    SubsetsMoves,
    TrackedSubsets,
)

_PILOTS, _STAGES, _STAGE_SWEEPS = 4, 12, 60
_UNCORRECTED_STAGES = 6  # the first ones, which take the surrogate as true
_FIRST_WARM_STAGE = 4  # where adaptation begins if it has a start
_ACCEPTANCE, _GAIN = 0.35, 3  # wanted of the random walks, and how fast their log step sizes follow it
_SIGMA_STEP, _SHAPE_STEP, _BETA_STEP = 2, 0.5, 2.0  # before adaptation
_START_SWEEPS = 50
_TRIES_A_TERM, _FEWEST_TRIES = 4 / 3, 8  # in a sweep
_SWEEP_COST, _TERM_COST, _ROW_COST = 1000, 200, 30  # nanoseconds
_FIRST_ROUND, _CAP = SweepBudget(5e7, 1000, 10_000), SweepBudget(4e10, 10_000, 20_000_000)
_MOST_EXTRA_TERMS, _ROWS_AN_EXTRA_TERM = 10, 5  # in a start, beyond those that least squares needs
_SHAPE_GUESS, _START_SPREAD = 8.0, 0.3  # a start's shape or degrees of freedom, and the sd of its log
_DIFFERENCE_STEP = 0.01  # in widths of a row's likelihood
# With a whole likelihood: budgets for warm-up and as above; a sweep's evaluations, beside one a parameter.
_WHOLE, _MORE_EVALUATIONS = (
    (SweepBudget(5e7, 20, 300), SweepBudget(1e8, 150, 10_000), _CAP._replace(least=3000)),
    4,
)
_GROUP_STEP, _NOISE_STEP, _LARGEST_GROUP_STEP, _NOISE_ACCEPTANCE, _GROUP_START_SPREAD = (
    0.2,
    0.8,
    3.0,
    0.7,
    0.1,
)
_NO_DENSITY = Density(
    Target(np.zeros(0, transforms.ELEMENT), 0, np.zeros(0), np.zeros(0, np.int64), 0.0), TargetInfo(0)
)
_TRACKED = 128  # subsets whose visits are counted; if there are no more than this, all of them


class SubsetsSampler(Sampler):
    space: SubsetsSpace
    sorted_models = 12

    def __init__(self, space: SubsetsSpace) -> None:
        self.space, prior, structure = space, space.prior, space.structure
        counted = slice(None) if space.row_weights is None else space.row_weights
        n, count = len(space.observed[counted]), len(space.free)
        self._whole = whole_likelihood(prior, space.row_weights) if prior.full else None
        density = self._whole.density if self._whole else _NO_DENSITY
        of_whole = self._whole.others if self._whole else density.target.elements
        self._end, self._info = BETA + len(prior.columns), density.traits  # of the coefficients in a position
        self.width = self._end + len(of_whole) + density.traits.noise
        self.marks = BETA + np.array([term.columns.start for term in space.free])
        self._tracked = TrackedSubsets(
            np.random.default_rng(0).integers(2**52, size=count), *np.zeros((2, 0), int)
        )
        cost: float = _SWEEP_COST + _TERM_COST * count + (0 if prior.exact else _ROW_COST * n)
        self.warm_up = 300
        self.first_round, self.max_sweeps = _FIRST_ROUND.sweeps(cost), _CAP.sweeps(cost)
        if self._whole:
            cost = _SWEEP_COST + density.traits.cost * (len(of_whole) + _MORE_EVALUATIONS)
            cost += 0 if structure.is_mixed else _TERM_COST * count
            self.warm_up, self.first_round, self.max_sweeps = (budget.sweeps(cost) for budget in _WHOLE)
        self.sweep_cost = cost

        scales, family = prior.scales, structure.family
        offsets = [structure.mean.design.offset(space.data) + scales.centre]
        offsets += structure.auxiliary(space.data).values()
        y, working = family.prepare(space.observed[counted])[0], scales.working[counted] - scales.centre
        address = density.target.address if self._whole or prior.exact else rows_address(family)
        rows = Likelihood(
            address,
            y,
            np.concatenate([values[counted] for values in offsets]),
            np.ascontiguousarray(prior.columns[:, counted]),
            family.residual_sd is not None,
            y,
            y,
            float(working @ working),
            density.target,
        )
        weights = np.ones(n) if prior.exact else scales.weights[counted]
        self._use(surrogate.with_rows(rows, weights, weights * working))
        # Terms that help only together are beyond the reach of single flips, so chains start with them.
        needed = surrogate.needed_columns(self._likelihood, float(weights @ working**2))
        if self._whole:
            (curvature, slope), none = self._whole.surrogate(), np.zeros(0)
            self._use(
                Likelihood(
                    address,
                    none,
                    none,
                    np.zeros((len(slope), 0)),
                    False,
                    curvature,
                    slope,
                    0.0,
                    density.target,
                )
            )
        found = [term for term in space.free if needed[term.columns].any()]
        names = {name for term in found for name in (term.name, *term.requires)}
        self._needed = [j for j, name in enumerate(space.terms) if name in names]
        elements = prior.coefficients.elements
        plain = np.isin(elements["kind"], (transforms.NORMAL, transforms.FLAT)).all()
        self._priors = Priors(
            elements[: 0 if plain else None],
            prior.shifts,
            prior.sds,
            float(scales.centre),
            prior.others.elements,
            np.array(prior.factors, dtype=float),
            of_whole,
            self._whole.shear if self._whole else np.zeros((0, 0)),
        )
        tries = max(int(_TRIES_A_TERM * count), _FEWEST_TRIES)
        self._moves = SubsetsMoves(
            np.array([_SIGMA_STEP / np.sqrt(n), _SHAPE_STEP, _BETA_STEP]),
            tries,
            skip_correction=False,
            group_steps=np.append(np.full(len(of_whole), _GROUP_STEP), _NOISE_STEP),
        )

    def adapt(
        self, streams: Streams, log_prior: FloatArray, executors: Executors, start: Tuning | None = None
    ) -> Tuning:
        """Fit the surrogate and the steps to pilot chains, then list the subsets that they visit most."""
        if np.any((log_prior == -np.inf) & (gaps_filled(log_prior) > -np.inf)):
            raise InputError("The model prior skips a size between two that it allows. Give it some weight.")
        pilot = self._under(log_prior) if start is None else self.tuned(start, log_prior)
        return pilot._run_pilots(streams, executors.threads, 0 if start is None else _FIRST_WARM_STAGE)

    def _under(self, log_prior: FloatArray) -> "SubsetsSampler":
        """Return a copy that can sweep under a prior on the number of terms, but tracks no subset."""
        sampler = copy.copy(self)
        sampler._set_prior(log_prior)
        return sampler

    def _set_prior(self, log_prior: FloatArray) -> None:
        self._terms = self._terms_under(log_prior - self.space.index.log_multiplicity)
        self._sizes = np.flatnonzero(log_prior > -np.inf)

    def _run_pilots(self, streams: Streams, executor: Executor, first_stage: int) -> Tuning:
        """Adapt this sampler, which must be a copy made for the purpose, and return the outcome."""
        rngs = [streams(pilot) for pilot in range(_PILOTS)]
        positions = [self._scattered(rng) for rng in rngs]

        def run(sweeps: int, skip_correction: bool) -> FloatArray:
            self._moves = self._moves._replace(skip_correction=skip_correction)
            paths = np.zeros((_PILOTS, sweeps, self.width))
            taken = np.mean(list(executor.map(self._sweep, rngs, positions, paths)), axis=0)
            log_change, of_whole = np.split(_GAIN * (taken - _ACCEPTANCE), [len(self._moves.steps)])
            of_whole[-1] -= _GAIN * (_NOISE_ACCEPTANCE - _ACCEPTANCE)
            group_steps = np.minimum(self._moves.group_steps * np.exp(of_whole), _LARGEST_GROUP_STEP)
            if skip_correction:  # the coefficients made no random walk
                log_change[-1] = 0.0
            self._moves = self._moves._replace(
                steps=self._moves.steps * np.exp(log_change), group_steps=group_steps
            )
            return paths

        for stage in range(first_stage, _STAGES):
            paths = run(min(_STAGE_SWEEPS, self.warm_up // 2), skip_correction=stage < _UNCORRECTED_STAGES)
            if self._likelihood.address and not self._whole:
                draws = paths[:, _STAGE_SWEEPS // 2 :: 2].reshape(-1, self.width)
                draws = draws.mean(axis=0, keepdims=True) if self._moves.skip_correction else draws
                self._use(surrogate.with_rows(self._likelihood, *surrogate.averaged(self._slopes(draws))))
        leading = self.space.leading  # settled, if this resumes or refits a run
        if first_stage == 0 or leading is None:
            paths = run(self.first_round // 3, skip_correction=False)
        if leading is None:
            leading = self._leading(self._included(paths.reshape(-1, self.width)))
        fitted = {"curvature": self._likelihood.curvature, "slope": self._likelihood.slope}
        return {
            "steps": self._moves.steps,
            "group_steps": self._moves.group_steps,
            "surrogate": fitted if self._likelihood.address else None,  # the normal's follows from the data
            "leading": [list(subset) for subset in leading],
        }

    def _load(self, tuning: Tuning) -> None:
        steps, fitted, leading = tuning["steps"], tuning["surrogate"], tuning["leading"]
        require(steps.shape == self._moves.steps.shape and np.all(steps > 0))
        require((fitted is None) == (not self._likelihood.address))
        require(self.space.leading is None or list(map(list, self.space.leading)) == leading)
        self._set_prior(self.log_prior)
        require(
            tuning["group_steps"].shape == self._moves.group_steps.shape and np.all(tuning["group_steps"] > 0)
        )
        self._moves = self._moves._replace(steps=steps, group_steps=tuning["group_steps"])
        if fitted is not None:
            curvature, slope, columns = fitted["curvature"], fitted["slope"], self._end - BETA
            require(curvature.shape == (columns, columns) and slope.shape == (columns,))
            require(np.isfinite(curvature).all() and np.isfinite(slope).all())
            self._use(self._likelihood._replace(curvature=curvature, slope=slope))
        self._track(leading)

    def start(self, rng: Generator, model: int) -> FloatArray:
        position, path = self._scattered(rng), np.zeros((min(_START_SWEEPS, self.warm_up), self.width))
        self._sweep(rng, position, path, self._moves._replace(skip_correction=True))
        return position

    def is_valid_position(self, position: FloatArray) -> bool:
        terms = np.flatnonzero(self._included(position[None])[0]).tolist()
        return len(self.space.columns_of(terms)) <= self._terms.most

    def advance(self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray) -> None:
        self._sweep(rng, position, path)

    def monitored_draws(self, positions: FloatArray) -> Draws:
        return (
            self._whole_draws(self._whole, positions, with_effects=False)
            if self._whole
            else self.draws(positions)
        )

    def _whole_draws(self, whole: WholeLikelihood, positions: FloatArray, with_effects: bool) -> Draws:
        ends = [BETA, self._end, self._end + len(whole.others)]
        _, beta, others, noise = np.split(positions.reshape(-1, self.width), ends, axis=1)
        found = whole.variables(whole.theta(beta, others), noise, with_effects)
        variables = {
            name: values.reshape(*positions.shape[:2], *values.shape[1:]) for name, values in found.items()
        }
        return Draws(positions[..., MODEL].astype(np.int64), variables)

    def draws(self, positions: FloatArray) -> Draws:
        if self._whole:
            return self._whole_draws(self._whole, positions, with_effects=True)
        prior, shape = self.space.prior, positions.shape[:2]
        z = positions[..., OTHERS : OTHERS + prior.others.count].reshape(np.prod(shape), -1)
        is_flat = prior.others.elements["kind"] == transforms.FLAT
        logs = np.where(
            is_flat, z, prior.factors * np.log(np.where(is_flat, 1.0, prior.others.constrained(z)))
        )
        coefficients = np.concatenate([prior.raw(positions[..., BETA:]), logs.reshape(*shape, -1)], axis=-1)
        coefficients[..., 0] += prior.scales.centre
        return Draws(positions[..., MODEL].astype(np.int64), self.space.structure.named(coefficients))

    def _use(self, likelihood: Likelihood) -> None:
        self._likelihood, self._gaussian = likelihood, surrogate.gaussian(self.space.prior, likelihood)

    def _terms_under(self, log_prior: FloatArray) -> Terms:
        free, index = self.space.free, {name: j for j, name in enumerate(self.space.terms)}
        needs = [(j, index[name]) for j, term in enumerate(free) for name in term.requires if name in index]
        links = np.array(
            sorted([(a, b, 1) for a, b in needs] + [(b, a, 0) for a, b in needs]), dtype=np.int64
        ).reshape(-1, 3)
        spans = np.array([[term.columns.start, term.columns.stop] for term in free])
        always = np.array(self.space.columns_of([]))
        if not self.space.is_identified([]):
            raise ModelError(
                "The terms that are always in are collinear, or too many for the rows. Keep fewer."
            )
        starts, most = (
            np.searchsorted(links[:, 0], np.arange(len(free) + 1)),
            min(len(self.space.data) - 1, self._end - BETA),
        )
        return Terms(spans, always, starts, np.ascontiguousarray(links[:, 1:]), log_prior, most)

    def _included(self, path: FloatArray) -> BoolArray:
        return path[:, self.marks] != 0

    def _scattered(self, rng: Generator) -> FloatArray:
        """Return a position in the needed terms and a few more. Sweeps give it coefficients."""
        prior, position = self.space.prior, np.zeros(self.width)
        is_allowed = len(self._needed) <= self._sizes[-1] and self.space.allows(self._needed)
        chosen = list(self._needed) if is_allowed else []
        extra = min(_MOST_EXTRA_TERMS, len(self.space.data) // _ROWS_AN_EXTRA_TERM)
        wanted = rng.choice(self._sizes[self._sizes >= len(chosen)][: 1 + extra])
        for term in [*rng.permutation(len(self.space.free)).tolist()] * 3:
            if len(chosen) < wanted and term not in chosen and self.space.allows([*chosen, term]):
                chosen.append(term)
        if len(chosen) not in self._sizes:
            raise InputError(
                "No subset has a size that the model prior allows. Give smaller ones some weight."
            )
        position[BETA + np.array(self.space.columns_of(chosen))] = 1e-9 * prior.scales.spread
        if self._whole:
            position[self._end :] = rng.standard_normal(self.width - self._end)
            others = position[self._end : self._end + len(self._whole.others)]
            others[:] = self._whole.start + _GROUP_START_SPREAD * others
        family = self.space.structure.family
        for j, (parameter, element) in enumerate(zip(family.others, prior.others.elements, strict=False)):
            guess = np.log(prior.scales.noise if parameter == family.residual_sd else _SHAPE_GUESS)
            if parameter.degenerates and not parameter.is_scale:  # a precision, which may have any size
                guess = default_priors.typical(parameter, prior.scales)
            guess += _START_SPREAD * rng.standard_normal()
            z = transforms.unconstrain(element, np.exp(guess / prior.factors[j]), *element["arguments"][:2])
            position[OTHERS + j] = guess if element["kind"] == transforms.FLAT else np.nan_to_num(z)
        position[LOG_LIKELIHOOD] = -np.inf if self._likelihood.address else 0.0
        return position

    def _buffers(self) -> SubsetsBuffers:
        rows = 2 * len(self.space.data) if self._likelihood.address else 0
        vectors = [np.zeros(size) for size in (self._end - BETA, self.width, 2, 3, rows, 3)]
        blocks = self.space.prior.mixture.blocks.max() + 1
        vectors += [np.zeros(blocks), np.zeros(blocks), np.ones(blocks)]
        count, noise = len(self._likelihood.whole.elements), self._info.noise
        work, taken = (
            Workspace.empty(count, self._info.scratch, noise),
            np.zeros(len(self._moves.group_steps)),
        )
        groups = GroupBuffers(
            work, KernelBuffers.empty(0, 0, 0, noise), np.zeros(count), np.zeros(count), taken
        )
        return SubsetsBuffers._make([*vectors, np.zeros((self._terms.most + 1, self._terms.most)), groups])

    def _sweep(
        self, rng: Generator, position: FloatArray, path: FloatArray, settings: SubsetsMoves | None = None
    ) -> FloatArray:
        """Return the share of proposals taken at each step size."""
        subset, buffers = Subset.empty(self._terms, self._gaussian), self._buffers()
        model = self._terms, self._gaussian, self._likelihood, self._priors
        moves.sweep(rng, *model, settings or self._moves, self._tracked, position, subset, buffers, path)
        return np.append(buffers.taken, buffers.groups.taken) / len(path)

    def _slopes(self, positions: FloatArray) -> Iterator[tuple[FloatArray, FloatArray, FloatArray]]:
        """Yield the rows' linear predictors with the first two derivatives of their log-likelihoods."""
        likelihood, buffers, n = self._likelihood, self._buffers(), len(self._likelihood.y)
        step = _DIFFERENCE_STEP / np.sqrt(
            likelihood.curvature[0, 0] / n + 1 / self.space.prior.scales.spread**2
        )
        for position in positions:
            moves.set_linear(likelihood, position[BETA:], buffers)
            moves.set_others(likelihood, self._priors, position[OTHERS:BETA], buffers)
            linear, slopes = buffers.linear[:n].copy(), np.zeros((2, 3 * n + 3))
            for side, out in zip((-step, step), slopes, strict=True):
                buffers.linear[:n] = linear + side
                moves.log_likelihood(likelihood, self._terms.always, out, buffers)
            below, above = slopes[:, :n]
            yield linear - likelihood.offsets[:n], (below + above) / 2, (below - above) / (2 * step)

    def _leading(self, included: BoolArray) -> list[list[int]]:
        """Return the subsets most visited, with the median probability model or, if they are few, all."""
        count = included.shape[1]
        seen = Counter(map(bytes, included)).most_common(_TRACKED)
        leading = [np.flatnonzero(np.frombuffer(key, dtype=bool)).tolist() for key, _ in seen]
        more = product((False, True), repeat=count) if 2**count <= _TRACKED else [included.mean(axis=0) > 0.5]
        for marks in more:
            subset = np.flatnonzero(marks).tolist()
            if subset not in leading and len(subset) in self._sizes and self.space.allows(subset):
                leading.append(subset)
        return leading

    def _track(self, leading: list[list[int]]) -> None:
        """Narrow the space and the prior to the leading subsets, then one model for all the others."""
        count = len(self.space.free)
        require(leading and all(0 <= term < count for subset in leading for term in subset))
        included = np.array([np.isin(np.arange(count), subset) for subset in leading])
        keys: IntArray = included @ self._tracked.term_keys
        self._tracked = self._tracked._replace(keys=np.sort(keys), ranks=np.argsort(keys))
        self.space = self.space.led_by(leading)
        self.sorted_models = min(SubsetsSampler.sorted_models, len(leading))  # "all others" is no one model
        logs = self._terms.log_prior[included.sum(axis=1)]
        total = np.logaddexp.reduce(logs)
        if 2**count <= _TRACKED:
            self.log_prior = np.append(logs - total, -np.inf)
        else:
            self.log_prior = np.append(logs, np.log(max(-np.expm1(total), 1e-12)))
