"""Metropolis with no tuning, and jumps, for any list of models that give a log density."""

from concurrent.futures import Executor
from typing import Any

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import refused_as, require
from rjmcmc.models.density import Density
from rjmcmc.models.model_list import ModelList
from rjmcmc.models.optimise.maximum_likelihood import max_log_likelihood
from rjmcmc.records import Draws, Note
from rjmcmc.samplers.adaptation.mode_search import NoStart, search
from rjmcmc.samplers.adaptation.partial_centring import centred, uncentred
from rjmcmc.samplers.adaptation.pilots import rewarmed, warm_up
from rjmcmc.samplers.model_list.evidence import bridge, log_weights
from rjmcmc.samplers.model_list.sweep import MOVES, UNDEFINED, Jumps, Z
from rjmcmc.samplers.model_list.tuning import UNSUITED, ModelListKernel, ModelTuning
from rjmcmc.samplers.proposal.t_mixture import TMixture
from rjmcmc.samplers.sampler import MODEL, EvidenceSampler, Streams, destinations, undefined_note


class ModelListSampler(EvidenceSampler):
    space: ModelList
    warm_up = 200

    def __init__(self, space: ModelList) -> None:
        self.space = space
        self._densities = [Density(member.target, member.traits) for member in space.members]
        self.width = Z + max(density.dimension for density in self._densities)
        cost = max(density.traits.cost + 2 * density.dimension**2 for density in self._densities)
        self.first_round = int(np.clip(2e7 / cost, 500, 10_000))
        self.spare_sweeps = int(np.clip(5e8 / cost, 5000, 1_000_000))
        self.max_sweeps = int(np.clip(2e10 / cost, 50_000, 20_000_000))

    def tune(self, streams: Streams, log_prior: FloatArray, executor: Executor) -> None:
        models = range(len(self._densities))
        arguments = list(map(streams, models)), models, log_prior > -np.inf
        with refused_as(UNSUITED):
            require(self.tuning is None or ["complete" in own for own in self.tuning] == [True] * len(models))
        if self.tuning is None or self.is_refit:
            self.tuning = list(executor.map(self._tuning_of, *arguments))
        self._sweeper = ModelListKernel(
            [ModelTuning.restored(*pair) for pair in zip(self._densities, self.tuning, strict=True)]
        )
        self.rough_log_evidence = np.array([tuned.log_evidence for tuned in self._sweeper.models])
        self.failures = [
            f"the posterior of {name} has more separate modes than the search could find, "
            "which ordering its interchangeable parameters may mend"
            for name, tuning in zip(self.space.names, self.tuning, strict=True)
            if not tuning["complete"]
        ]

    def _tuning_of(self, rng: Generator, model: int, wanted: bool) -> dict[str, Any]:
        density = self._densities[model]
        is_warm = wanted and self.is_refit and density.dimension
        if is_warm and (tuned := rewarmed(rng, ModelTuning.restored(density, self.tuning[model]))):
            return tuned.state() | {"complete": True}
        tuned, complete = self._tuned(rng, model, wanted)
        return tuned.state() | {"complete": complete}

    def max_log_likelihood(self, model: int) -> float:
        tuned = self._sweeper.models[model]
        starts = np.concatenate([tuned.reference.centres, tuned.reference.draw(np.random.default_rng(0), 50)])
        return max_log_likelihood(tuned.density, starts)

    def _tuned(self, rng: Generator, model: int, wanted: bool) -> tuple[ModelTuning, bool]:
        density = self._densities[model]
        d = density.dimension
        if not (wanted and d):  # never visited, or with nothing to sample
            standard = TMixture.standard(d)
            height = float(density.at(standard.centres)[0]) if wanted else 0.0
            if height == -np.inf:
                raise self.space.members[model].no_start(np.zeros(0))
            return ModelTuning(density, standard, np.zeros(MOVES), log_evidence=height), True
        try:
            reference, complete = search(rng, density, self.space.members[model].few_row_targets(rng))
            if better := centred(density, reference.centres[0]):
                density, (reference, complete) = better, search(rng, better)
        except NoStart as failure:
            raise self.space.members[model].no_start(*failure.args) from None
        return warm_up(rng, density, reference), complete

    def start(self, rng: Generator, model: int) -> FloatArray:
        position = self._sweeper.models[model].start(rng)
        position[MODEL] = model
        return np.pad(position, (0, self.width - len(position)))

    def advance(self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray) -> None:
        to = destinations(log_prior, self.rough_log_evidence)
        with np.errstate(divide="ignore"):
            jumps = Jumps(log_prior, np.log(to), np.cumsum(to))
        self._sweeper.advance(rng, jumps, position, path)

    def draws(self, positions: FloatArray) -> Draws:
        model, z = positions[..., MODEL].astype(np.int64), positions[..., Z:].copy()
        for m in np.unique(model):
            density = self._sweeper.models[m].density
            if density.target.elements.tobytes() != self._densities[m].target.elements.tobytes():
                z[model == m, : density.dimension] = uncentred(density, z[model == m, : density.dimension])
        return self.space.draws(model, z)

    def notes(self, model: int | None, positions: FloatArray) -> list[Note]:
        return [] if model is None else undefined_note(self.space.names[model], positions[:, UNDEFINED].sum())

    def thinning(self, model: int) -> int:
        return self._sweeper.models[model].thinning

    def log_weights(self, path: FloatArray) -> FloatArray:
        return log_weights(path)

    def evidence(self, model: int, weights: FloatArray | None) -> tuple[float, float]:
        tuned = self._sweeper.models[model]
        if weights is None or self.space.members[model].no_evidence:
            return np.nan, np.nan
        log, mcse = bridge(weights) if tuned.density.dimension else (tuned.log_evidence, 0.0)
        return log, float(np.hypot(mcse, self.space.members[model].prior_mcse))
