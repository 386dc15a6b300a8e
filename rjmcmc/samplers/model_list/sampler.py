"""Automatic reversible jump (Green 2003; Hastie 2005) for any list of models that give a log density."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.models.calls import at_most
from rjmcmc.models.density import Density
from rjmcmc.models.model_list import ModelList
from rjmcmc.models.optimise.maximum_likelihood import max_log_likelihood, maximum_likelihood
from rjmcmc.records import Draws, Note
from rjmcmc.samplers.adaptation.expansion import standardisation
from rjmcmc.samplers.adaptation.mode_search import NoStart, local_mode, search
from rjmcmc.samplers.adaptation.partial_centring import centred, has_scaled_parameters, uncentred
from rjmcmc.samplers.adaptation.pilots import readapt, warm_up
from rjmcmc.samplers.model_list.evidence import bridge, log_weights
from rjmcmc.samplers.model_list.surrogate import Surrogate, of_rows
from rjmcmc.samplers.model_list.surrogate_fit import fitted_surrogate
from rjmcmc.samplers.model_list.sweep import LOG_P, MOVES, UNDEFINED, Jumps, Z
from rjmcmc.samplers.model_list.tuning import ModelListKernel, ModelTuning
from rjmcmc.samplers.proposal.mode_shares import mode_shares
from rjmcmc.samplers.proposal.t_mixture import TMixture
from rjmcmc.samplers.sampler import (
    MODEL,
    Executors,
    FewModelsSampler,
    ModeShare,
    Streams,
    SweepBudget,
    Tuning,
    destinations,
    undefined_note,
)

_FIRST_ROUND = SweepBudget(2e7, 500, 10_000)
_SPARE = SweepBudget(5e8, 5000, 1_000_000)
_CAP = SweepBudget(2e10, 50_000, 20_000_000)
# A mixed model's sweeps are dear and mix well. These are for warm-up, then as above.
_MIXED = (
    SweepBudget(1e7, 10, 200),
    _FIRST_ROUND._replace(least=100),
    SweepBudget(1e8, 100, 1_000_000),
    _CAP._replace(least=2000),
)
_FRUGAL_WARM_UP = 30
_WORTH_EXTENDING, _MOST_MISSED, _MOST_EXTENSIONS = 0.003, 0.03, 2  # shares of the mass that a proposal lacks
_MAXIMUM_STARTS = 50  # drawn from the proposal, beside its centres


class ModelListSampler(FewModelsSampler):
    space: ModelList
    warm_up = 200

    def __init__(self, space: ModelList) -> None:
        self.space = space
        self._densities = [Density(member.target, member.traits) for member in space.members]
        self._noise = max(density.traits.noise for density in self._densities)
        self.width = Z + max(density.dimension for density in self._densities) + self._noise
        cost = max(density.traits.cost + 2 * density.dimension**2 for density in self._densities)
        self.first_round, self.spare_sweeps = _FIRST_ROUND.sweeps(cost), _SPARE.sweeps(cost)
        self.max_sweeps, self.sweep_cost = _CAP.sweeps(cost), cost
        if any(density.traits.start is not None for density in self._densities):
            self.warm_up, self.first_round, self.spare_sweeps, self.max_sweeps = (
                budget.sweeps(cost) for budget in _MIXED
            )
        if any(density.traits.is_frugal for density in self._densities):
            self.warm_up, self.first_round = _FRUGAL_WARM_UP, _FIRST_ROUND.least
            self.spare_sweeps = _FIRST_ROUND.least  # the evidence gives Bayes factors for fewer calls

    def adapt(
        self, streams: Streams, log_prior: FloatArray, executors: Executors, start: Tuning | None = None
    ) -> Tuning:
        """Fit each model's proposal and step sizes, apart from the others'."""
        models = range(len(self._densities))
        if start is not None:
            start = {"models": [own | {"surrogate": None} for own in start["models"]]}  # of the old data
            self.tuned(start, log_prior)  # which refuses tuning that does not suit
        starts = [None] * len(models) if start is None else start["models"]
        arguments = models, list(map(streams, models)), log_prior > -np.inf, starts
        return {"models": list(executors.widest.map(partial(_adapt_model, self.space), *arguments))}

    def _load(self, tuning: Tuning) -> None:
        models = []
        for m, (density, own) in enumerate(zip(self._densities, tuning["models"], strict=True)):
            surrogate = None
            if own.get("surrogate"):
                surrogate = Surrogate.restored(own["surrogate"], density.dimension, len(self.space.data))
            tuned = ModelTuning.restored(_quickened(self.space, m, density, surrogate), own)
            models.append(replace(tuned, surrogate=surrogate))
        self._kernel = ModelListKernel(models)
        self.rough_log_evidence = np.array([tuned.log_evidence for tuned in self._kernel.models])
        self.failures = [
            f"the posterior of {name} has more separate modes than the search could find, "
            "which narrower priors, more calls, or ordering its interchangeable parameters may mend"
            for name, own in zip(self.space.names, tuning["models"], strict=True)
            if not own["found_all_modes"]
        ]

    def max_log_likelihood(self, model: int) -> float:
        """Search from the proposal, which covers every mode that was found."""
        tuned = self._kernel.models[model]
        drawn = tuned.proposal.draw(np.random.default_rng(0), _MAXIMUM_STARTS)
        density, starts = tuned.density, np.concatenate([tuned.proposal.centres, drawn])
        if tuned.standardisation:
            density, starts = self._densities[model], tuned.standardisation.undone(density, starts)
        with at_most(density.traits.spare_calls):
            if not tuned.surrogate:
                return max_log_likelihood(density, starts)
            exact = self._densities[model]
            exact = replace(exact, target=exact.target._replace(elements=density.target.elements))
            return float(exact.without_prior().at(maximum_likelihood(density, starts)[1][None])[0])

    def most_calls_a_sweep(self, log_prior: FloatArray) -> float:
        return max(self._kernel.models[m].most_calls for m in np.flatnonzero(log_prior > -np.inf))

    def start(self, rng: Generator, model: int) -> FloatArray:
        own, noise = np.split(self._kernel.models[model].start(rng), [Z + self._densities[model].dimension])
        own[MODEL], unread = model, rng.standard_normal(self._noise - len(noise))
        return np.concatenate([own, np.zeros(self.width - len(own) - self._noise), unread, noise])

    def advance(self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray) -> None:
        to = destinations(log_prior, self.rough_log_evidence)
        with np.errstate(divide="ignore"):
            jumps = Jumps(log_prior, np.log(to), np.cumsum(to), stays=bool(np.count_nonzero(to) == 1))
        self._kernel.advance(rng, jumps, position, path)

    def draws(self, positions: FloatArray) -> Draws:
        return self.space.draws(*self._split(positions), with_effects=True)

    def monitored_draws(self, positions: FloatArray) -> Draws:
        return self.space.draws(*self._split(positions), with_effects=False)

    def _split(self, positions: FloatArray) -> tuple[IntArray, FloatArray, FloatArray]:
        """Return the models, their own z, and the noise."""
        end = self.width - self._noise
        model, z = positions[..., MODEL].astype(np.int64), positions[..., Z:end].copy()
        for m in np.unique(model):
            density, standardised = self._kernel.models[m].density, self._kernel.models[m].standardisation
            if standardised:
                z[model == m, : density.dimension] = standardised.undone(
                    density, z[model == m, : density.dimension]
                )
            elif density.target.elements.tobytes() != self._densities[m].target.elements.tobytes():
                z[model == m, : density.dimension] = uncentred(density, z[model == m, : density.dimension])
        return model, z, positions[..., end:]

    def notes(self, model: int | None, positions: FloatArray) -> list[Note]:
        return [] if model is None else undefined_note(self.space.names[model], positions[:, UNDEFINED].sum())

    def modes(self, model: int, positions: FloatArray) -> list[ModeShare]:
        tuned = self._kernel.models[model]
        if tuned.density.traits.is_unimodal or not tuned.density.dimension:
            return []
        return mode_shares(
            tuned.proposal, positions[..., Z : Z + tuned.density.dimension], positions[..., LOG_P]
        )

    def thinning(self, model: int) -> int:
        return self._kernel.models[model].thinning

    def log_weights(self, path: FloatArray) -> FloatArray:
        return log_weights(path)

    def evidence(self, model: int, weights: FloatArray | None) -> tuple[float, float]:
        tuned = self._kernel.models[model]
        if weights is None or self.space.members[model].no_evidence:
            return np.nan, np.nan
        log, mcse = bridge(weights) if tuned.density.dimension else (tuned.log_evidence, 0.0)
        approximation = tuned.surrogate.error if tuned.surrogate else 0.0
        return log, math.hypot(mcse, self.space.members[model].prior_mcse, approximation)


def _quickened(space: ModelList, model: int, density: Density, surrogate: Surrogate | None) -> Density:
    if surrogate is None:
        return density
    if (links := space.members[model].links) is None:
        raise ValueError("this model can have no surrogate")
    return surrogate.applied(density, of_rows(space, model, surrogate.kept), links)


def _adapt_model(
    space: ModelList, model: int, rng: Generator, is_allowed: bool, start: Tuning | None
) -> Tuning:
    member = space.members[model]
    density = Density(member.target, member.traits)
    is_sampled = is_allowed and density.dimension
    if start and is_sampled:
        old = ModelTuning.restored(density, start)
        surrogate = fitted_surrogate(rng, space, model, old.density, old.proposal)
        if tuned := readapt(rng, replace(old, density=_quickened(space, model, old.density, surrogate))):
            tuned = replace(tuned, standardisation=old.standardisation, surrogate=surrogate)
            return tuned.state() | {"found_all_modes": True}
    change = standardisation(rng, density) if is_sampled else None
    tuned, found_all_modes = _adapt_afresh(
        rng, space, model, change.applied(density) if change else density, is_allowed
    )
    return replace(tuned, standardisation=change).state() | {"found_all_modes": found_all_modes}


def _adapt_afresh(
    rng: Generator, space: ModelList, model: int, density: Density, is_allowed: bool
) -> tuple[ModelTuning, bool]:
    member = space.members[model]
    if not (is_allowed and density.dimension):  # never visited, or with nothing to sample
        standard = TMixture.standard(density.dimension)
        log_evidence = float(density.at(standard.centres)[0]) if is_allowed else 0.0
        if log_evidence == -np.inf:
            raise member.no_start(np.zeros(0))
        return ModelTuning(density, standard, np.zeros(MOVES), log_evidence=log_evidence), True
    try:
        if has_scaled_parameters(density):
            density = centred(density, local_mode(rng, density).centre)
        proposal, findings, is_settled = search(rng, density)
    except NoStart as failure:
        raise member.no_start(*failure.args) from None
    surrogate = fitted_surrogate(rng, space, model, density, proposal)
    density = _quickened(space, model, density, surrogate)
    tuned = replace(warm_up(rng, density, proposal), surrogate=surrogate)
    if not findings.populations:
        return tuned, True
    missed = findings.missed_by(rng, tuned.proposal, tuned.log_evidence)
    for _ in range(_MOST_EXTENSIONS):
        if missed.share <= _WORTH_EXTENDING:
            break
        extended = findings.extended(tuned.proposal, missed)
        if extended is tuned.proposal:  # too few particles to fit a component to
            break
        tuned = replace(warm_up(rng, density, extended), surrogate=surrogate)
        missed = findings.missed_by(rng, tuned.proposal, tuned.log_evidence)
    return tuned, is_settled and missed.share < _MOST_MISSED and not findings.exceed(tuned.log_evidence)
