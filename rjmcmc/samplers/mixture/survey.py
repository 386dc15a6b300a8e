"""Pilot runs that find every size's evidence, so that even a size that is never visited has a Bayes factor.

Too small a mixture can be worse by thousands in the log, and no move goes there and back. So each size up to
the least plausible one gets its own estimate, by bridge sampling. Too large a mixture only has spare
components, and is reached one size at a time.
"""

import math
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.numerics.bridge import log_ratio
from rjmcmc.numerics.convergence import mcse_mean
from rjmcmc.samplers.mixture.telescoping import log_size_and_filled
from rjmcmc.samplers.sampler import MODEL, Executors, Streams, Tuning

if TYPE_CHECKING:
    from rjmcmc.samplers.mixture.sampler import MixtureSampler

_PILOT_SIZES = (2, 3, 5, 8, 12, 20)  # from which the pilots start
_PLAUSIBLE = 0.03  # of a pilot's later sweeps, that a size must have
_CHAINS = 4  # at each size that is bridged
_FRESH_STARTS, _MOST_DROPPED = 3, 8  # tried at each size: from scratch, and from a larger one
_TRIAL_SHARE, _TRIAL_DRAWS = 8, 5  # a trial has one in so many of a chain's sweeps, and is judged on its last
_FAR_BEHIND, _FAR_BEHIND_SDS = 8.0, 3.0  # in log-likelihood, and in its sds: a trial that is given up
_MOST_ATTEMPTS, _GOOD_ERROR, _GOOD_RELATIVE_ERROR = 3, 0.7, 0.01  # the last is of the log Bayes factor
_SURE_ERRORS = 2  # that are taken off a chain's log evidence before it is ranked
_BALANCINGS, _BALANCED, _LARGEST_CHANGE = 4, 1.2, 3.0  # of the log odds between two sizes
_FEWEST_CLIMBING = 30  # sweeps
_RIVAL = 7.0  # how far behind in log evidence a position may be, and still start a chain


class Searched(NamedTuple):
    fit: float  # the best mean log-likelihood that was found at a size
    starts: FloatArray  # for each chain, the best first


class Sized(NamedTuple):
    """What is known of one size."""

    log_evidence: float  # less a constant that all the sizes share
    variance: float  # that this size adds to the error
    ends: list[tuple[float, FloatArray]]  # its chains' least log evidences and last positions, best first


def survey(sampler: "MixtureSampler", streams: Streams, most: int, executors: Executors) -> Tuning:
    """Return the log evidences of sizes 1 to `most`, their errors' covariance, and good places to start."""
    sizes = np.minimum(_PILOT_SIZES, most).tolist()
    pilots = list(
        executors.threads.map(partial(_pilot, sampler, most), map(streams, range(len(sizes))), sizes)
    )
    rng = streams(len(sizes))
    # A pilot may end with components that it had no time to shed. A real one gains at least its BIC penalty.
    penalty = 0.5 * sampler.own_parameters * math.log(sampler.rows)
    searched = _search(sampler, rng, [_shed(sampler, rng, each, penalty) for each in pilots])
    top = max(searched, key=lambda k: searched[k].fit - penalty * k)
    found: list[Sized] = []
    for k in range(top, 0, -1):
        best = max((each.log_evidence for each in found), default=None)
        found.insert(0, _settled(sampler, rng, k, searched[k].starts, best))
    step = 0.0
    for k in range(top + 1, most + 1):
        sweeps = max(
            _FEWEST_CLIMBING, sampler.survey_length * top // k
        )  # a larger size costs more, and matters less
        found.append(_climbed(sampler, rng, k, found[-1], step, sweeps))
        step = found[-1].log_evidence - found[-2].log_evidence

    # A size above `top` inherits the errors of those from `top` up to itself.
    size = np.arange(1, most + 1)
    inherits = (size[:, None] == size) | ((size >= top) & (size[:, None] > size))
    ends = [end for each in found for end in each.ends]
    best, length = max(log for log, _ in ends), sampler.length(most)
    starts = np.array([position[:length] for log, position in ends if log >= best - _RIVAL])
    return {
        "log_evidence": np.array([each.log_evidence for each in found]),
        "evidence_covariance": (inherits * [each.variance for each in found]) @ inherits.T,
        "starts": starts[:, : sampler.length(int(starts[:, MODEL].max()) + 1)],
    }


def _prior_on(sampler: "MixtureSampler", least: int, most: int) -> FloatArray:
    return np.where((sampler.space.sizes >= least) & (sampler.space.sizes <= most), 0.0, -np.inf)


def _path(
    sampler: "MixtureSampler", rng: Generator, log_prior: FloatArray, position: FloatArray, sweeps: int
) -> FloatArray:
    path = np.zeros((sweeps, sampler.width))
    sampler.advance(rng, log_prior, position.copy(), path)
    return path


def _pilot(sampler: "MixtureSampler", most: int, rng: Generator, k: int) -> FloatArray:
    """Return a position in the least size that a short chain finds plausible."""
    path = _path(sampler, rng, _prior_on(sampler, 1, most), sampler.scattered(rng, k), sampler.survey_length)
    later = path[len(path) // 2 :]
    least = np.quantile(later[:, MODEL], _PLAUSIBLE, method="higher")
    return later[later[:, MODEL] == least][-1].copy()


def _shed(sampler: "MixtureSampler", rng: Generator, position: FloatArray, penalty: float) -> FloatArray:
    """Drop the lightest component for as long as that costs less than the penalty."""
    fit = sampler.log_likelihoods(position[None])[0]
    while k := int(position[MODEL]):
        smaller = _promising(sampler, rng, k, _smaller(sampler, position)[:1])
        if smaller.fit < fit - penalty:
            break
        fit, position = smaller.fit, smaller.starts[0]
    return position


def _search(sampler: "MixtureSampler", rng: Generator, pilots: list[FloatArray]) -> dict[int, Searched]:
    """Look for the best modes of each size, from the largest of the pilots' down."""
    searched: dict[int, Searched] = {}
    for k in range(max(int(position[MODEL]) + 1 for position in pilots), 0, -1):
        trials = [position for position in pilots if position[MODEL] == k - 1]
        trials += _smaller(sampler, searched[k + 1].starts[0]) if searched else []
        trials += [sampler.scattered(rng, k) for _ in range(_FRESH_STARTS if k > 1 else 0)]
        searched[k] = _promising(sampler, rng, k, trials)
    return searched


def _smaller(sampler: "MixtureSampler", position: FloatArray) -> list[FloatArray]:
    """Return the position without each of its lightest components, whose rows then join their neighbours."""
    k = int(position[MODEL]) + 1
    blocks, found = sampler.blocks(position, k), []
    for j in np.argsort(blocks[:, 0])[:_MOST_DROPPED]:
        kept = np.delete(blocks, j, axis=0)
        kept[:, 0] /= kept[:, 0].sum()
        found.append(sampler.padded(np.concatenate([[k - 2], position[1 : sampler.head], kept.ravel()])))
    return found


def _promising(sampler: "MixtureSampler", rng: Generator, k: int, trials: list[FloatArray]) -> Searched:
    """Run each trial briefly, and return a start for each chain from those that fit best."""
    only, sweeps = _prior_on(sampler, k, k), sampler.survey_length // _TRIAL_SHARE
    lasts = np.array([_path(sampler, rng, only, each, sweeps)[-_TRIAL_DRAWS:] for each in trials])
    fits = sampler.log_likelihoods(np.concatenate(lasts)).reshape(len(trials), -1)
    means, noise = fits.mean(axis=1), np.median(fits.std(axis=1))
    ranked = np.argsort(-means)
    kept = ranked[means[ranked] >= means.max() - _FAR_BEHIND - _FAR_BEHIND_SDS * noise]
    return Searched(means.max(), lasts[np.resize(kept, _CHAINS), -1])


def _settled(
    sampler: "MixtureSampler", rng: Generator, k: int, starts: FloatArray, best: float | None
) -> Sized:
    """Bridge, and again if the error is large: most often, a chain was still on its way to a mode."""
    attempts: list[Sized] = []
    for _ in range(_MOST_ATTEMPTS):
        attempts.append(last := _bridged(sampler, rng, k, starts))
        lead = 0.0 if best is None else best - last.log_evidence
        if math.sqrt(last.variance) <= max(_GOOD_ERROR, _GOOD_RELATIVE_ERROR * lead):
            break
        starts = _promising(sampler, rng, k, [position for _, position in last.ends]).starts
    return min(attempts, key=lambda each: each.variance)


def _bridged(sampler: "MixtureSampler", rng: Generator, k: int, starts: FloatArray) -> Sized:
    """Estimate a size's evidence by bridge sampling (Meng and Wong 1996), in one order of its components.

    Each chain's first half gives an approximation, and the bridges go to their even mixture. The mean of the
    chains' estimates is then right whether they share a mode or each keep to their own.
    """
    only, half = _prior_on(sampler, k, k), sampler.survey_length // 2
    paths = [_path(sampler, rng, only, start, 2 * half)[:, : sampler.length(k)] for start in starts]
    pivot = paths[0][-1:]

    def in_order(positions: FloatArray) -> FloatArray:
        order = sampler.orders(np.concatenate([pivot, positions]), k)[1:]
        blocks = np.take_along_axis(sampler.blocks(positions, k), order[..., None], axis=1)
        return np.column_stack([positions[:, : sampler.head], blocks.reshape(len(positions), -1)])

    chains = in_order(np.concatenate([path[1::2] for path in paths])).reshape(len(paths), half, -1)
    fitted = [sampler.approximation(chain[: half // 2], k) for chain in chains]
    later = np.concatenate(chains[:, half // 2 :])
    drawn = np.concatenate([each.draw(rng, len(later) // len(paths)) for each in fitted])
    points = np.concatenate([later, drawn])
    approximate = np.logaddexp.reduce([each.log_density(points) for each in fitted]) - math.log(len(fitted))
    ratios = sampler.log_prior_density(points, k) + sampler.log_likelihoods(points) - approximate
    ratios[len(later) :][np.any(in_order(drawn) != drawn, axis=1)] = -np.inf

    logs, errors = np.array([*map(_bridge, *ratios.reshape(2, len(paths), -1))]).T
    total = np.logaddexp.reduce(logs)
    sure = logs - _SURE_ERRORS * errors
    ends = [(sure[c], sampler.padded(paths[c][-1])) for c in np.argsort(-sure)]
    return Sized(total - math.log(len(logs)), np.sum((np.exp(logs - total) * errors) ** 2), ends)


def _bridge(under_posterior: FloatArray, under_approximation: FloatArray) -> tuple[float, float]:
    """Where the two sets of log ratios do not meet, the answer may lie anywhere in the gap between them.

    It is then put at the low end, so that a poor approximation never makes a size look good.
    """
    highest = under_approximation.max()
    if highest == -np.inf:  # every draw was out of order, as those of a spare component can be
        highest = under_posterior.min() - under_posterior.std()
    if (gap := under_posterior.min() - highest) > 0:
        return highest, 1 + gap
    return log_ratio(under_posterior[None], under_approximation[None])


def _climbed(
    sampler: "MixtureSampler", rng: Generator, k: int, below: Sized, guess: float, sweeps: int
) -> Sized:
    """Estimate a size's evidence from the last one's, by a chain on both under a prior that evens them out.

    `guess` is at the log Bayes factor. Each sweep counts by its chance of k, given the filled components.
    """
    position, log_prior = below.ends[0][1].copy(), _prior_on(sampler, k - 1, k)
    for _ in range(_BALANCINGS):
        log_prior[k - 1] = -guess
        path, filled = np.zeros((sweeps, sampler.width)), np.zeros(sweeps, dtype=np.int64)
        sampler.sweep(rng, log_prior, position, path, filled)
        logs = log_size_and_filled(log_prior, sampler.rows)[filled]
        chances = np.exp(logs[:, k - 1] - np.logaddexp(logs[:, k - 2], logs[:, k - 1]))
        share = float(np.clip(chances.mean(), 1 / (sweeps + 1), 1 - 1 / (sweeps + 1)))
        change = math.log(share / (1 - share))
        log_factor, guess = guess + change, guess + np.clip(change, -_LARGEST_CHANGE, _LARGEST_CHANGE)
        if abs(change) < _BALANCED:
            break
    # As for the probabilities, allow for one more sweep that is unlike all the rest.
    error = math.hypot(mcse_mean(chances[None]), 1 / sweeps) / (share * (1 - share))
    log_evidence = below.log_evidence + log_factor
    return Sized(log_evidence, error**2, [(below.ends[0][0] + log_factor - _SURE_ERRORS * error, position)])
