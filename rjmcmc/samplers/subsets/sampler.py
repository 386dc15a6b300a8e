"""Reversible jump over the subsets of a formula's terms."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor
from itertools import product

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.errors import InputError, ModelError
from rjmcmc.models.density import Density
from rjmcmc.models.optimise.maximum_likelihood import max_log_likelihood
from rjmcmc.models.priors import transforms
from rjmcmc.models.regression.likelihood import rows_address
from rjmcmc.models.regression.space import BoundRegression
from rjmcmc.models.subsets.space import SubsetsSpace
from rjmcmc.numerics.orthogonal import orthonormal
from rjmcmc.records import Draws
from rjmcmc.samplers.sampler import MODEL, Sampler, Streams, gaps_filled
from rjmcmc.samplers.subsets import surrogate as stand_in
from rjmcmc.samplers.subsets import sweep as moves
from rjmcmc.samplers.subsets.add_delete_swap import Subset, Terms
from rjmcmc.samplers.subsets.sweep import (
    BETA,
    LOG_LIKELIHOOD,
    OTHERS,
    Buffers,
    Likelihood,
    Listing,
    Priors,
    Tuning,
)

_PILOTS, _TRUSTING_STAGES, _STAGES = 4, 6, 12
_LISTED = 128  # subsets whose visits are counted; if there are no more than this, all of them


class SubsetsSampler(Sampler):
    space: SubsetsSpace
    sorted_models = 12
    passes = 4 / 3  # tries in a sweep, for each term

    def __init__(self, space: SubsetsSpace) -> None:
        self.space, prior, structure = space, space.prior, space.structure
        counted = slice(None) if space.row_weights is None else space.row_weights
        n, count = len(space.observed[counted]), len(space.free)
        self.width = BETA + len(prior.columns)
        self.marks = BETA + np.array([term.columns.start for term in space.free])
        self._listing = Listing(np.random.default_rng(0).integers(2**52, size=count), *np.zeros((2, 0), int))
        cost = 1000 + 200 * count + (0 if prior.exact else 30 * n)
        self.warm_up = 300
        self.first_round = int(np.clip(5e7 / cost, 1000, 10_000))
        self.max_sweeps = int(np.clip(4e10 / cost, 10_000, 20_000_000))

        scales, family = prior.scales, structure.family
        offsets = [structure.mean.design.offset(space.data) + scales.centre]
        offsets += structure.auxiliary(space.data).values()
        y, working = family.prepare(space.observed[counted])[0], scales.working[counted] - scales.centre
        address = 0 if prior.exact else rows_address(family.name)
        rows = Likelihood(
            address,
            y,
            np.concatenate([values[counted] for values in offsets]),
            np.ascontiguousarray(prior.columns[:, counted]),
            family.residual_sd is not None,
            y,
            y,
            float(working @ working),
        )
        weights = np.ones(n) if prior.exact else scales.weights[counted]
        self._use(stand_in.with_rows(rows, weights, weights * working))
        # Terms that help only together are beyond the reach of single flips, so chains start with them.
        needed = stand_in.needed_columns(self._likelihood, float(weights @ working**2))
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
            np.array(prior.factors),
        )
        self._tuning = Tuning(np.array([2 / np.sqrt(n), 0.5, 2.0]), max(int(self.passes * count), 8), True)

    def tune(self, streams: Streams, log_prior: FloatArray, executor: Executor) -> FloatArray:
        """Fit the stand-in and the steps to pilot chains, then list the subsets that they visit most."""
        if np.any((log_prior == -np.inf) & (gaps_filled(log_prior) > -np.inf)):
            raise InputError("The model prior skips a size between two that it allows. Give it some weight.")
        self._terms = self._terms_under(log_prior - self.space.index.log_multiplicity)
        self._sizes = np.flatnonzero(log_prior > -np.inf)
        rngs = [streams(pilot) for pilot in range(_PILOTS)]
        positions = [self._scattered(rng) for rng in rngs]
        for stage in range(_STAGES + 1):
            self._tuning = self._tuning._replace(trusting=stage < _TRUSTING_STAGES)
            paths = np.zeros((_PILOTS, 60 if stage < _STAGES else self.first_round // 3, self.width))
            taken = np.mean(list(executor.map(self._sweep, rngs, positions, paths)), axis=0)
            change = np.exp(3 * (taken - 0.35) * [1, 1, not self._tuning.trusting])
            self._tuning = self._tuning._replace(steps=self._tuning.steps * change)
            if self._likelihood.address and stage < _STAGES:
                draws = paths[:, 30::2].reshape(-1, self.width)
                draws = draws.mean(axis=0, keepdims=True) if self._tuning.trusting else draws
                self._use(stand_in.with_rows(self._likelihood, *stand_in.averaged(self._slopes(draws))))
        return self._list(self._included(paths.reshape(-1, self.width)))

    def start(self, rng: Generator, model: int) -> FloatArray:
        position = self._scattered(rng)
        self._sweep(rng, position, np.zeros((50, self.width)), self._tuning._replace(trusting=True))
        return position

    def accepts(self, position: FloatArray) -> bool:
        terms = np.flatnonzero(self._included(position[None])[0]).tolist()
        return len(self.space.columns_of(terms)) <= self._terms.most

    def advance(self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray) -> None:
        self._sweep(rng, position, path)

    def max_log_likelihood(self, model: int) -> float:
        structure, prior = self.space.as_regression(model), self.space.prior
        if prior.exact:
            basis, y = orthonormal(structure.mean.design.matrix(structure.data))[0], prior.scales.working
            variance = np.mean((y - basis @ (y @ basis) / len(y)) ** 2)
            jacobian = structure.family.prepare(self.space.observed)[1].sum()
            return (
                -len(y) / 2 * (np.log(2 * np.pi * variance) + 1) + jacobian
                if variance > 1e-26 * y.var()
                else np.inf
            )
        member = BoundRegression.fitted(structure)
        return max_log_likelihood(Density(member.target, member.traits), np.zeros((1, structure.count)))

    def draws(self, positions: FloatArray) -> Draws:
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
        self._likelihood, self._gaussian = likelihood, stand_in.gaussian(self.space.prior, likelihood)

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
            min(len(self.space.data) - 1, self.width - BETA),
        )
        return Terms(spans, always, starts, np.ascontiguousarray(links[:, 1:]), log_prior, most)

    def _included(self, path: FloatArray) -> BoolArray:
        return path[:, self.marks] != 0

    def _scattered(self, rng: Generator) -> FloatArray:
        """Return a position in the needed terms and a few more. Trusting sweeps give it coefficients."""
        prior, position = self.space.prior, np.zeros(self.width)
        is_allowed = len(self._needed) <= self._sizes[-1] and self.space.allows(self._needed)
        chosen = list(self._needed) if is_allowed else []
        wanted = rng.choice(self._sizes[self._sizes >= len(chosen)][: 1 + min(10, len(self.space.data) // 5)])
        for term in [*rng.permutation(len(self.space.free)).tolist()] * 3:
            if len(chosen) < wanted and term not in chosen and self.space.allows([*chosen, term]):
                chosen.append(term)
        if len(chosen) not in self._sizes:
            raise InputError(
                "No subset has a size that the model prior allows. Give smaller ones some weight."
            )
        position[BETA + np.array(self.space.columns_of(chosen))] = 1e-9 * prior.scales.spread
        for j, (name, element) in enumerate(zip(prior.others.priors, prior.others.elements, strict=True)):
            guess = np.log(prior.scales.noise if name == "sigma" else 8.0) + 0.3 * rng.standard_normal()
            z = transforms.unconstrain(
                element["kind"], np.exp(guess / prior.factors[j]), *element["arguments"][:2]
            )
            position[OTHERS + j] = guess if element["kind"] == transforms.FLAT else np.nan_to_num(z)
        position[LOG_LIKELIHOOD] = -np.inf if self._likelihood.address else 0.0
        return position

    def _buffers(self) -> Buffers:
        rows = 2 * len(self.space.data) * bool(self._likelihood.address)
        vectors = [np.zeros(size) for size in (self.width - BETA, self.width, 2, 3, rows, 3)]
        blocks = self.space.prior.mixture.blocks.max() + 1
        vectors += [np.zeros(blocks), np.zeros(blocks), np.ones(blocks)]
        return Buffers._make([*vectors, np.zeros((self._terms.most + 1, self._terms.most))])

    def _sweep(
        self, rng: Generator, position: FloatArray, path: FloatArray, tuning: Tuning | None = None
    ) -> FloatArray:
        """Return the share of proposals taken at each step size."""
        subset, buffers = Subset.empty(self._terms, self._gaussian), self._buffers()
        model = self._terms, self._gaussian, self._likelihood, self._priors
        moves.sweep(rng, *model, tuning or self._tuning, self._listing, position, subset, buffers, path)
        return buffers.taken / len(path)

    def _slopes(self, positions: FloatArray) -> Iterator[tuple[FloatArray, FloatArray, FloatArray]]:
        """Yield the rows' linear predictors with the first two derivatives of their log-likelihoods."""
        likelihood, buffers, n = self._likelihood, self._buffers(), len(self._likelihood.y)
        step = 0.01 / np.sqrt(likelihood.curvature[0, 0] / n + 1 / self.space.prior.scales.spread**2)
        for position in positions:
            moves.set_linear(likelihood, position[BETA:], buffers)
            moves.set_others(likelihood, self._priors, position[OTHERS:BETA], buffers)
            linear, slopes = buffers.linear[:n].copy(), np.zeros((2, 3 * n + 3))
            for side, out in zip((-step, step), slopes, strict=True):
                buffers.linear[:n] = linear + side
                moves.log_likelihood(likelihood, self._terms.always, out, buffers)
            below, above = slopes[:, :n]
            yield linear - likelihood.offsets[:n], (below + above) / 2, (below - above) / (2 * step)

    def _list(self, included: BoolArray) -> FloatArray:
        """Narrow the space to the leading subsets, and return their prior, then that of all the others."""
        count, space = included.shape[1], self.space
        seen = Counter(map(bytes, included))
        leading = [np.frombuffer(key, dtype=bool) for key, _ in seen.most_common(_LISTED)]
        if space.leading is not None:  # settled by the run that this resumes or refits
            leading = [np.isin(np.arange(count), subset) for subset in space.leading]
        everything = 2**count <= _LISTED
        more = (
            map(np.array, product((False, True), repeat=count))
            if everything
            else [included.mean(axis=0) > 0.5]
        )
        more = more if space.leading is None else []
        listed = set(map(bytes, leading))
        unseen = (marks for marks in more if bytes(marks) not in listed and marks.sum() in self._sizes)
        leading += [marks for marks in unseen if space.allows(np.flatnonzero(marks).tolist())]
        keys: IntArray = np.array(leading) @ self._listing.term_keys
        self._listing = self._listing._replace(keys=np.sort(keys), ranks=np.argsort(keys))
        self.space = space.led_by([np.flatnonzero(marks).tolist() for marks in leading])
        logs = self._terms.log_prior[np.sum(leading, axis=1)]
        total = np.logaddexp.reduce(logs)
        return (
            np.append(logs - total, -np.inf)
            if everything
            else np.append(logs, np.log(max(-np.expm1(total), 1e-12)))
        )
