"""Brief chains at one size, and the distinct modes that they reach."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.samplers.mixture.survey.chains import prior_on, run, size_of

if TYPE_CHECKING:
    from rjmcmc.samplers.mixture.sampler import MixtureSampler

_SHARE = 8  # a trial has one in so many of a chain's sweeps, and is judged on its second half
_FAR_BEHIND, _NOISE_SDS = 5.0, 2.0  # in log evidence, and in one draw's sds: a mode that is given up
_SAME_ROWS = 0.25  # of an average cluster's, that two trials in one mode may allocate differently


class Trial(NamedTuple):
    position: FloatArray
    fit: float  # the mean log-likelihood
    rough_log_evidence: float  # of its mode, less a constant of the size
    noise: float  # the sd of one draw's estimate of that
    labels: IntArray  # each row's likeliest component


def tried(sampler: "MixtureSampler", rng: Generator, starts: list[FloatArray]) -> list[Trial]:
    """Run a trial from each of some positions of one size."""
    k, sweeps = size_of(starts[0]), sampler.survey_length // _SHARE
    lasts = np.array([run(sampler, rng, prior_on(k, k), each, sweeps)[0][sweeps // 2 :] for each in starts])
    draws = np.concatenate(lasts)
    fits = sampler.log_likelihoods(draws, k).reshape(len(starts), -1)
    logs = fits + (sampler.log_prior_density(draws, k) + sampler.log_volumes(draws, k)).reshape(fits.shape)
    noise = float(np.median(logs.std(axis=1)))
    return [
        Trial(position, fit.mean(), log.mean(), noise, labels_at(sampler, position))
        for position, fit, log in zip(lasts[:, -1], fits, logs, strict=True)
    ]


def rivals(sampler: "MixtureSampler", trials: list[Trial], clusters: int) -> list[Trial]:
    """Return a trial for each mode that could matter, the best first. The data have so many `clusters`."""
    ranked = sorted(trials, key=lambda each: -each.rough_log_evidence)
    margin = _FAR_BEHIND + _NOISE_SDS * float(np.median([each.noise for each in trials]))
    kept = ranked[:1]
    for trial in ranked[1:]:
        if not trial.rough_log_evidence >= kept[0].rough_log_evidence - margin:
            break
        if not any(
            abs(trial.fit - other.fit) < margin and are_alike(sampler, trial.labels, other.labels, clusters)
            for other in kept
        ):
            kept.append(trial)
    return kept


def log_total(trials: list[Trial]) -> float:
    return float(np.logaddexp.reduce([each.rough_log_evidence for each in trials]))


def labels_at(sampler: "MixtureSampler", position: FloatArray) -> IntArray:
    return sampler.log_terms(position).argmax(axis=0)


def are_alike(sampler: "MixtureSampler", one: IntArray, other: IntArray, clusters: int) -> bool:
    """Say whether two labellings differ by too few rows for any whole cluster to have moved."""
    k = 1 + max(one.max(), other.max())
    table = np.bincount(k * one + other, sampler.multiplicities, k * k).reshape(k, k)
    moved = table.sum() - min(table.max(axis=0).sum(), table.max(axis=1).sum())
    return bool(moved < _SAME_ROWS * sampler.rows / clusters)
