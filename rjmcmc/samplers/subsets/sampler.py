"""Reversible jump over the subsets of a formula's terms."""

import copy

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import InputError, ModelError, require
from rjmcmc.models.density import Density
from rjmcmc.models.families.links import from_link
from rjmcmc.models.index import MOST_INCLUDED
from rjmcmc.models.priors import transforms
from rjmcmc.models.regression import default_priors
from rjmcmc.models.regression.likelihood import rows_address
from rjmcmc.models.subsets.space import MONITORED_SHARE, SubsetsSpace
from rjmcmc.models.subsets.whole import whole_likelihood
from rjmcmc.models.target import Target, TargetInfo, Workspace
from rjmcmc.numerics.gram import NO_GRAM, Gram
from rjmcmc.records import Draws
from rjmcmc.samplers.kernels.buffers import KernelBuffers
from rjmcmc.samplers.sampler import MODEL, Executors, Sampler, Streams, SweepBudget, Tuning, gaps_filled
from rjmcmc.samplers.subsets import surrogate, sweep
from rjmcmc.samplers.subsets.add_delete_swap import Flips
from rjmcmc.samplers.subsets.groups import GroupBuffers
from rjmcmc.samplers.subsets.pilots import TRACKED, Pilots
from rjmcmc.samplers.subsets.positions import LOG_LIKELIHOOD, OTHERS, TAIL, Coefficients, listing, unlisted
from rjmcmc.samplers.subsets.subset import Subset, Terms
from rjmcmc.samplers.subsets.sweep import Likelihood, Priors, SubsetsBuffers, SubsetsMoves, TrackedSubsets

_SIGMA_STEP, _SHAPE_STEP, _BETA_STEP, _GROUP_STEP, _NOISE_STEP = 2, 0.5, 2.0, 0.2, 0.8  # before adaptation
_START_SWEEPS = 50
_SWEEP_COST, _TERM_COST, _ROW_COST = 1000, 200, 30  # nanoseconds
_USUAL_TRIES, _MOST_TRIES = 100, 1000  # in a sweep, however many terms there are; the second sets the cap
_FIRST_ROUND, _CAP = SweepBudget(5e7, 1000, 10_000), SweepBudget(4e10, 10_000, 20_000_000)
_MOST_EXTRA_TERMS, _ROWS_AN_EXTRA_TERM = 10, 5  # in a start, beyond those that least squares needs
_SHAPE_GUESS, _START_SPREAD = 8.0, 0.3  # a start's shape or degrees of freedom, and the sd of its log
_GROUP_START_SPREAD = 0.1
# With a whole likelihood: budgets for warm-up and as above; a sweep's evaluations, beside one a parameter.
_WHOLE = SweepBudget(5e7, 20, 300), SweepBudget(1e8, 150, 10_000), _CAP._replace(least=3000)
_MORE_EVALUATIONS = 4
_NO_DENSITY = Density(
    Target(np.zeros(0, transforms.ELEMENT), 0, np.zeros(0), np.zeros(0, np.int64), 0.0), TargetInfo(0)
)
_MOST_PRODUCTS = 4_000_000  # that are stored of a Gram matrix


class SubsetsSampler(Sampler):
    space: SubsetsSpace
    sorted_models = 12
    terms: Terms

    def __init__(self, space: SubsetsSpace) -> None:
        self.space, prior, structure = space, space.prior, space.structure
        self._counted = slice(None) if space.row_weights is None else space.row_weights
        n, count, columns = len(space.observed[self._counted]), len(space.free), len(prior.columns)
        self._whole = whole_likelihood(prior, space.row_weights) if prior.full else None
        density = self._whole.density if self._whole else _NO_DENSITY
        of_whole = self._whole.others if self._whole else density.target.elements
        self._info, self._most = density.traits, min(len(space.data) - 1, columns, MOST_INCLUDED)
        self.listing_start = TAIL + len(of_whole) + density.traits.noise
        self.width, self.most_stored = self.listing_start + 1 + 2 * self._most, _MOST_PRODUCTS // columns
        self.term_keys = np.random.default_rng(0).integers(2**50, size=count)
        self._tracked = TrackedSubsets(self.term_keys, *np.zeros((2, 0), int))
        of_terms = _TERM_COST * min(count, _USUAL_TRIES)
        cost: float = _SWEEP_COST + of_terms + (0 if prior.exact else _ROW_COST * n)
        self.warm_up = 300
        self.first_round = _FIRST_ROUND.sweeps(cost)
        self.max_sweeps = _CAP.sweeps(cost - of_terms + _TERM_COST * min(count, _MOST_TRIES))
        if self._whole:
            cost = _SWEEP_COST + density.traits.cost * (len(of_whole) + _MORE_EVALUATIONS)
            cost += 0 if structure.is_mixed else of_terms
            self.warm_up, self.first_round, self.max_sweeps = (budget.sweeps(cost) for budget in _WHOLE)
        self.sweep_cost = cost

        scales = prior.scales
        weights = np.ones(n) if prior.exact else scales.weights[self._counted]
        working = scales.working[self._counted] - scales.centre
        self.working_regression = np.ascontiguousarray(prior.columns[:, self._counted]), weights, working
        self.likelihood = self._first_likelihood(density.target)
        plain = np.isin(prior.elements["kind"], (transforms.NORMAL, transforms.FLAT)).all()
        self.priors = Priors(
            prior.elements[: 0 if plain else None],
            prior.shifts,
            prior.sds,
            float(scales.centre),
            prior.others.elements,
            np.array(prior.factors, dtype=float),
            of_whole,
            self._whole.shear if self._whole else np.zeros((0, 0)),
        )
        self._gaussian = surrogate.gaussian(prior, self.likelihood)
        is_fitted = not (self._whole or prior.exact)  # or else the surrogate follows from the data
        self._first_tuning: Tuning = {
            "steps": np.array([_SIGMA_STEP / np.sqrt(n), _SHAPE_STEP, _BETA_STEP]),
            "group_steps": np.append(np.full(len(of_whole), _GROUP_STEP), _NOISE_STEP),
            "surrogate": {"weights": weights, "scores": weights * working} if is_fitted else None,
            "chances": np.ones(count),
            "stored": np.arange(columns) if columns <= self.most_stored else np.array(space.columns_of([])),
            "sets": [],
            "set_rates": np.zeros(0),
            "needed": [],
        }
        self.tuning: Tuning = {}

    def _first_likelihood(self, target: Target) -> Likelihood:
        prior, structure, none = self.space.prior, self.space.structure, np.zeros(0)
        if self._whole:
            curvature, slope = self._whole.surrogate()
            gram = Gram.of_blocks(len(slope), [(np.arange(len(slope)), curvature)])
            return Likelihood(target.address, none, none, gram.columns, False, gram, slope, 0.0, target)
        family, data, (columns, _, working) = structure.family, self.space.data, self.working_regression
        offsets = [
            structure.mean.design.offset(data) + prior.scales.centre,
            *structure.auxiliary(data).values(),
        ]
        return Likelihood(
            0 if prior.exact else rows_address(family),
            family.prepare(self.space.observed[self._counted])[0],
            np.concatenate([values[self._counted] for values in offsets]),
            columns,
            family.residual_sd is not None,
            NO_GRAM,
            none,
            float(working @ working),
            target,
        )

    @property
    def least_width(self) -> int:
        return self.listing_start + 1

    def adapt(
        self, streams: Streams, log_prior: FloatArray, executors: Executors, start: Tuning | None = None
    ) -> Tuning:
        """Fit the surrogate and the proposals to pilot chains, then list the subsets that they visit most."""
        if np.any((log_prior == -np.inf) & (gaps_filled(log_prior) > -np.inf)):
            raise InputError("The model prior skips a size between two that it allows. Give it some weight.")
        pilot = self.under(log_prior) if start is None else self.tuned(start, log_prior)
        return Pilots(pilot, streams, executors.threads, is_warm=start is not None).run()

    def under(self, log_prior: FloatArray) -> "SubsetsSampler":
        """Return a copy that can sweep under a prior on the number of terms, but tracks no subset."""
        sampler = copy.copy(self)
        sampler._set_prior(log_prior)
        sampler.retune(self._first_tuning)
        return sampler

    def retune(self, tuning: Tuning) -> None:
        """Change the moves of a copy. Cross-products are found again only if what they rest on is new."""
        stored, fitted, earlier, self.tuning = (
            tuning["stored"],
            tuning["surrogate"],
            self.tuning,
            dict(tuning),
        )
        if stored is not earlier.get("stored"):
            self._gaussian = surrogate.storing(self._gaussian, stored)
        if not self._whole and (stored is not earlier.get("stored") or fitted is not earlier["surrogate"]):
            _, weights, working = self.working_regression
            weights, scores = (fitted["weights"], fitted["scores"]) if fitted else (weights, working)
            self.likelihood = surrogate.with_rows(self.likelihood, weights, scores, stored)
            self._gaussian = self._gaussian._replace(
                curvature=self.likelihood.curvature, slope=self.likelihood.slope
            )
        self.moves = SubsetsMoves(
            tuning["steps"],
            Flips.of(tuning["chances"], tuning["sets"], tuning["set_rates"]),
            skip_correction=False,
            rao_blackwell=not self.likelihood.address and not len(self.priors.coefficients),
            group_steps=tuning["group_steps"],
        )

    def _load(self, tuning: Tuning) -> None:
        first, fitted, count = self._first_tuning, tuning["surrogate"], len(self.space.free)
        for key in ("steps", "group_steps", "chances"):
            require(
                tuning[key].shape == first[key].shape and np.all((tuning[key] > 0) & (tuning[key] < np.inf))
            )
        require(tuning["chances"].max() <= 1 and (fitted is None) == (first["surrogate"] is None))
        require(self.space.leading is None or list(map(list, self.space.leading)) == tuning["leading"])
        for terms in (*tuning["sets"], *tuning["leading"], tuning["needed"]):
            require(len(set(terms)) == len(terms) and all(0 <= term < count for term in terms))
        rates, stored = tuning["set_rates"], tuning["stored"]
        require(rates.shape == (len(tuning["sets"]),) and np.all((rates > 0) & (rates <= 1)))
        require(stored.ndim == 1 and len(stored) <= max(self.most_stored, len(first["stored"])))
        if fitted is not None:
            if len(fitted["weights"]) == len(self.space.data):  # a refit starts from the full fit's
                fitted = {key: values[self._counted] for key, values in fitted.items()}
            require(
                all(
                    own.shape == self.likelihood.y.shape and np.isfinite(own).all() for own in fitted.values()
                )
            )
        self._set_prior(self.log_prior)
        self.retune(tuning | {"surrogate": fitted})
        self._track(tuning["leading"])

    def start(self, rng: Generator, model: int) -> FloatArray:
        position, path = self.scattered(rng), np.zeros((min(_START_SWEEPS, self.warm_up), self.width))
        self.sweep(rng, position, path, moves=self.moves._replace(skip_correction=True))
        return position

    def is_valid_position(self, position: FloatArray) -> bool:
        if not 0 < position[self.listing_start] <= self._most:
            return False
        columns = unlisted(position[None, self.listing_start :])[1].columns
        is_known = np.all((columns >= 0) & (columns < len(self.terms.owners)))
        return bool(is_known) and sorted(columns.tolist()) == self.space.columns_of(
            set(self.included(position))
        )

    def included(self, position: FloatArray) -> list[int]:
        terms = self.terms.owners[unlisted(position[None, self.listing_start :])[1].columns]
        return sorted(terms[terms >= 0].tolist())

    def advance(self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray) -> None:
        self.sweep(rng, position, path)

    def advance_and_tally(
        self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray, batches: IntArray
    ) -> FloatArray:
        return self.sweep(rng, position, path, batches)[0]

    def sweep(
        self,
        rng: Generator,
        position: FloatArray,
        path: FloatArray,
        batches: IntArray | None = None,
        moves: SubsetsMoves | None = None,
    ) -> tuple[FloatArray, FloatArray]:
        """Return the (batch, tally) sums, and how many proposals were taken at each step size."""
        moves, batches = (
            moves or self.moves,
            np.zeros(len(path), dtype=np.int64) if batches is None else batches,
        )
        subset, buffers = Subset.empty(self.terms, self._gaussian, moves.flips.most_flipped), self.buffers()
        model = self.terms, self._gaussian, self.likelihood, self.priors
        tallies = np.zeros((batches[-1] + 1, self.tallies))
        sweep.sweep(rng, *model, moves, self._tracked, position, subset, buffers, path, batches, tallies)
        return tallies, np.append(buffers.taken, buffers.groups.taken)

    def monitored_draws(self, positions: FloatArray) -> Draws:
        return self._draws(positions, with_effects=False)

    def draws(self, positions: FloatArray) -> Draws:
        return self._draws(positions, with_effects=True)

    def _draws(self, positions: FloatArray, with_effects: bool) -> Draws:
        space, prior, flat = self.space, self.space.prior, positions.reshape(-1, positions.shape[2])
        rows, beta = unlisted(flat[:, self.listing_start :])
        # Of a wide table's many terms, few are in often enough to be monitored.
        fewest = 0 if with_effects or self._whole else MONITORED_SHARE * len(flat) / 2
        owners = np.unique(self.terms.owners[np.flatnonzero(np.bincount(beta.columns) > fewest)])
        terms = space.listed(owners[owners >= 0].tolist())
        columns = np.array(space.columns_of(terms))
        dense = np.zeros((len(flat), len(columns)), order="F")  # so that each variable is contiguous
        is_kept = np.isin(beta.columns, columns)
        dense[rows[is_kept], np.searchsorted(columns, beta.columns[is_kept])] = beta.values[is_kept]
        dense[:, 0] -= np.bincount(rows, ~is_kept * beta.values * prior.shifts[beta.columns])
        if whole := self._whole:
            others, noise = np.split(flat[:, TAIL : self.listing_start], [len(whole.others)], axis=1)
            found = whole.variables(whole.theta(np.ascontiguousarray(dense), others), noise, with_effects)
        else:
            z, is_flat = (
                flat[:, OTHERS : OTHERS + prior.others.count],
                prior.others.elements["kind"] == transforms.FLAT,
            )
            logs = np.where(
                is_flat, z, prior.factors * np.log(np.where(is_flat, 1.0, prior.others.constrained(z)))
            )
            coefficients, structure = prior.raw(dense, columns), space.narrowed(terms)
            coefficients[:, 0] += prior.scales.centre
            found = structure.named(coefficients)
            for block, own in zip(list(structure.blocks.values())[len(found) :], logs.T, strict=True):
                found[block.name] = from_link(block.link, own)
        variables = {name: own.reshape(*positions.shape[:2], *own.shape[1:]) for name, own in found.items()}
        return Draws(positions[..., MODEL].astype(np.int64), variables)

    def _set_prior(self, log_prior: FloatArray) -> None:
        free, index = self.space.free, {name: j for j, name in enumerate(self.space.terms)}
        needs = [(j, index[name]) for j, term in enumerate(free) for name in term.requires if name in index]
        pairs = sorted([(a, b, 1) for a, b in needs] + [(b, a, 0) for a, b in needs])
        links = np.array(pairs, dtype=np.int64).reshape(-1, 3)
        spans = np.array([[term.columns.start, term.columns.stop] for term in free])
        if len(self.space.columns_of([])) > self._most or not self.space.is_identified([]):
            raise ModelError(
                "The terms that are always in are collinear, or too many for the rows. Keep fewer."
            )
        owners = np.full(len(self.space.prior.columns), -1)
        owners[spans[:, 0]] = np.arange(len(free))
        starts = np.searchsorted(links[:, 0], np.arange(len(free) + 1))
        of_each = log_prior - self.space.index.log_multiplicity
        self.terms = Terms(spans, owners, starts, np.ascontiguousarray(links[:, 1:]), of_each, self._most)
        self.sizes = np.flatnonzero(log_prior > -np.inf)

    def _allows(self, subset: list[int]) -> bool:
        return len(self.space.columns_of(subset)) <= self._most and self.space.allows(subset)

    def scattered(self, rng: Generator) -> FloatArray:
        """Return a position in the needed terms and a few more. Sweeps give it coefficients."""
        prior, position, needed = self.space.prior, np.zeros(self.width), self.tuning["needed"]
        chosen = list(needed) if len(needed) <= self.sizes[-1] and self._allows(needed) else []
        extra = min(_MOST_EXTRA_TERMS, len(self.space.data) // _ROWS_AN_EXTRA_TERM)
        wanted = rng.choice(self.sizes[self.sizes >= len(chosen)][: 1 + extra])
        for term in [*rng.permutation(len(self.space.free)).tolist()] * 3:
            if len(chosen) < wanted and term not in chosen and self._allows([*chosen, term]):
                chosen.append(term)
        if len(chosen) not in self.sizes:
            raise InputError(
                "No subset has a size that the model prior allows. Give smaller ones some weight."
            )
        columns = np.array(self.space.columns_of(chosen))
        beta = Coefficients(columns, np.full(len(columns), 1e-9 * prior.scales.spread))
        position[self.listing_start :] = listing(beta, self.width - self.listing_start)
        if self._whole:
            position[TAIL : self.listing_start] = rng.standard_normal(self.listing_start - TAIL)
            others = position[TAIL : TAIL + len(self._whole.others)]
            others[:] = self._whole.start + _GROUP_START_SPREAD * others
        family = self.space.structure.family
        for j, (parameter, element) in enumerate(zip(family.others, prior.others.elements, strict=False)):
            guess = np.log(prior.scales.noise if parameter == family.residual_sd else _SHAPE_GUESS)
            if parameter.degenerates and not parameter.is_scale:  # a precision, which may have any size
                guess = default_priors.typical(parameter, prior.scales)
            guess += _START_SPREAD * rng.standard_normal()
            z = transforms.unconstrain(element, np.exp(guess / prior.factors[j]), *element["arguments"][:2])
            position[OTHERS + j] = guess if element["kind"] == transforms.FLAT else np.nan_to_num(z)
        position[LOG_LIKELIHOOD] = -np.inf if self.likelihood.address else 0.0
        return position

    def buffers(self) -> SubsetsBuffers:
        count, noise = len(self.likelihood.whole.elements), self._info.noise
        groups = GroupBuffers(
            Workspace.empty(count, self._info.scratch, noise),
            KernelBuffers.empty(0, 0, 0, noise),
            np.zeros(count),
            np.zeros(count),
            np.zeros(len(self.moves.group_steps)),
        )
        return SubsetsBuffers(
            columns=np.zeros(self._most + 1, dtype=np.int64),
            values=np.zeros(self._most),
            proposed=np.zeros(self._most),
            white=np.zeros(self._most),
            turns=np.zeros(len(self.space.free) + 1, dtype=np.int64),
            theta=np.zeros(2),
            shared=np.zeros(3),
            linear=np.zeros(2 * len(self.space.data) if self.likelihood.address else 0),
            taken=np.zeros(3),
            groups=groups,
        )

    def _track(self, leading: list[list[int]]) -> None:
        """Narrow the space and the prior to the leading subsets, then one model for all the others."""
        require(leading)
        keys = np.array([self.term_keys[subset].sum() for subset in leading])
        self._tracked = TrackedSubsets(self.term_keys, np.sort(keys), np.argsort(keys))
        self.space = self.space.led_by(leading)
        self.sorted_models = min(SubsetsSampler.sorted_models, len(leading))  # "all others" is no one model
        logs = self.terms.log_prior[list(map(len, leading))]
        total = np.logaddexp.reduce(logs)
        if 2 ** len(self.space.free) <= TRACKED:
            self.log_prior = np.append(logs - total, -np.inf)
        else:
            self.log_prior = np.append(logs, np.log(max(-np.expm1(total), 1e-12)))
