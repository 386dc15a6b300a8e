"""The search for the modes of each size, up to the least that suits the data.

A size that is too small has a mode for each way to group the clusters, and no chain moves between them.
"""

import math
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.samplers.mixture.survey.chains import last_of, prior_on, run, size_of
from rjmcmc.samplers.mixture.survey.groupings import Groupings
from rjmcmc.samplers.mixture.survey.trials import Trial, log_total, rivals, tried
from rjmcmc.samplers.sampler import MODEL, Executors, Streams

if TYPE_CHECKING:
    from rjmcmc.samplers.mixture.sampler import MixtureSampler

PILOT_SIZES = (2, 3, 5, 8, 12, 20)  # from which the pilots start
_PLAUSIBLE = 0.03  # of a pilot's later sweeps, that a size must have
_MOST_DROPPED = 4  # components of the size above, each of which is left out of a trial
_GROUPINGS, _FRESH_STARTS, _MOST_ROUNDS = 6, 2, 8  # the first two are tried in each round
_BORDERLINE, _SEVERAL = 0.3, 2  # of BIC's penalty, and pilots
_SLIGHT_GAIN = 0.05  # in a size's log evidence, from a round that ends the search


class Modes(NamedTuple):
    """What the search found of one size."""

    rivals: list[Trial]
    doubt: float  # how much log evidence may lie in modes that it missed


def modes_by_size(
    sampler: "MixtureSampler", streams: Streams, rng: Generator, most: int, executors: Executors
) -> tuple[list[Modes], list[Modes]]:
    """Return those of each size up to the best by BIC, and of any borderline sizes after it."""
    sizes = np.minimum(PILOT_SIZES, most).tolist()
    ends = list(executors.threads.map(partial(_pilot, sampler, most), map(streams, range(len(sizes))), sizes))
    descents = [_shed(sampler, rng, each) for each in ends]
    pilots = [each[-1] for each in descents]
    best = max(pilots, key=partial(_penalised_fit, sampler))
    starts = [each.position for each in pilots] + _with_spikes(sampler, best.position, most)

    groupings = None
    if 1 < size_of(best.position) == most < PILOT_SIZES[-1]:  # then even the largest size may be too small
        finer = _shed(sampler, rng, _pilot(sampler, PILOT_SIZES[-1], rng, PILOT_SIZES[-1]))[-1]
        groupings = _groupings(sampler, finer.position)

    found: dict[int, Modes] = {}
    borderline: list[Modes] = []
    top, top_fit = 0, -math.inf
    for k in range(max(map(size_of, starts)), 0, -1):
        own = [each for each in starts if size_of(each) == k]
        own += _smaller(sampler, found[k + 1].rivals[0].position) if found else []
        found[k] = _searched(sampler, rng, k, own, groupings)
        if (fit := _penalised_fit(sampler, _fittest(found[k]))) <= top_fit:
            continue
        top, top_fit, borderline = k, fit, _borderline(sampler, k, found, descents)
        if k < most or groupings is None:
            groupings = _groupings(sampler, _fittest([found[k], *borderline][-1]).position)
        if borderline:  # so this size too may have a mode for each grouping
            found[k] = _searched(sampler, rng, k, [each.position for each in found[k].rivals], groupings)
    return [found[k] for k in range(1, top + 1)], borderline


def _borderline(
    sampler: "MixtureSampler", top: int, found: dict[int, Modes], descents: list[list[Trial]]
) -> list[Modes]:
    """Return the next sizes that gain a part of BIC's penalty, or at which several pilots stayed.

    BIC asks too much of a cluster that lies close to another, yet a chain may seldom part the two.
    """
    trials = [each for own in [*descents, *(modes.rivals for modes in found.values())] for each in own]
    stayed = [descent[0] for descent in descents if _has_no_spare(sampler, descent[0])]
    sizes = [found[top]]
    for k in count(top + 1):
        own = [each for each in trials if size_of(each.position) == k and _has_no_spare(sampler, each)]
        enough = _fittest(sizes[-1]).fit + _BORDERLINE * _penalty(sampler)
        is_lasting = sum(size_of(each.position) == k for each in stayed) >= _SEVERAL
        if not is_lasting and all(each.fit <= enough for each in own):
            break
        sizes.append(Modes(rivals(sampler, own, k), 0.0))
    return sizes[1:]


def _has_no_spare(sampler: "MixtureSampler", trial: Trial) -> bool:
    counts = np.bincount(trial.labels, sampler.multiplicities, size_of(trial.position))
    return bool(counts.min() > sampler.own_parameters)


def _fittest(modes: Modes) -> Trial:
    return max(modes.rivals, key=lambda each: each.fit)


def _penalty(sampler: "MixtureSampler") -> float:
    return 0.5 * sampler.own_parameters * math.log(sampler.rows)


def _penalised_fit(sampler: "MixtureSampler", trial: Trial) -> float:
    return trial.fit - size_of(trial.position) * _penalty(sampler)


def _pilot(sampler: "MixtureSampler", most: int, rng: Generator, k: int) -> FloatArray:
    """Return a position in the least size that a short chain finds plausible."""
    path, _ = run(sampler, rng, prior_on(1, most), sampler.scattered(rng, k), sampler.survey_length)
    later = path[len(path) // 2 :]
    least = np.quantile(later[:, MODEL], _PLAUSIBLE, method="higher")
    return last_of(sampler, later[later[:, MODEL] == least])


def _shed(sampler: "MixtureSampler", rng: Generator, position: FloatArray) -> list[Trial]:
    """Drop the lightest component for as long as BIC improves, as a pilot may have had no time to."""
    steps = tried(sampler, rng, [position])
    while size_of(steps[-1].position) > 1:
        (smaller,) = tried(sampler, rng, _smaller(sampler, steps[-1].position)[:1])
        if _penalised_fit(sampler, smaller) < _penalised_fit(sampler, steps[-1]):
            break
        steps.append(smaller)
    return steps


def _smaller(sampler: "MixtureSampler", position: FloatArray) -> list[FloatArray]:
    """Return the position without each of its lightest components, whose rows then join their neighbours."""
    k = size_of(position)
    blocks, found = sampler.blocks(position, k), []
    for j in np.argsort(blocks[:, 0])[:_MOST_DROPPED]:
        kept = np.delete(blocks, j, axis=0)
        kept[:, 0] /= kept[:, 0].sum()
        found.append(np.concatenate([[k - 2], position[1 : sampler.head], kept.ravel()]))
    return found


def _with_spikes(sampler: "MixtureSampler", position: FloatArray, most: int) -> list[FloatArray]:
    """Give one spike after another a component of its own, which would be too narrow for a split to find."""
    shares, found = sampler.shares(position), []
    is_free = np.ones(shares.shape[1], dtype=bool)
    for rows in sampler.spikes():
        if (own := rows & is_free).any() and most > 1:
            is_free &= ~own
            if len(shares) == most:  # to make room
                shares = np.vstack([shares[:2].sum(axis=0), shares[2:]])
            shares = np.vstack([shares * ~own, own])
            found.append(sampler.fitted(sampler.statistics(shares)))
    return found


def _groupings(sampler: "MixtureSampler", position: FloatArray) -> Groupings:
    return Groupings(sampler.statistics(sampler.shares(position)), partial(sampler.log_marginals, position))


def _searched(
    sampler: "MixtureSampler", rng: Generator, k: int, starts: list[FloatArray], groupings: Groupings | None
) -> Modes:
    """Try the best groupings and some fresh starts, round by round, until a round adds nothing.

    A grouping's score allocates whole clusters, so where components overlap it gives only a rough order.
    """
    if k == 1:
        return Modes(tried(sampler, rng, starts[:1]), 0.0)
    clusters = max(k, groupings.clusters if groupings else k)
    waiting = list(groupings.best(k)) if groupings and k < clusters else []
    found: list[Trial] = []
    for _ in range(_MOST_ROUNDS):
        starts = starts + [sampler.fitted(each) for each in waiting[:_GROUPINGS]]
        starts += [sampler.scattered(rng, k) for _ in range(_FRESH_STARTS)]
        before, found = found, rivals(sampler, found + tried(sampler, rng, starts), clusters)
        starts, waiting = [], waiting[_GROUPINGS:]
        gain = log_total(found) - log_total(before) if before else math.inf
        if k == clusters or gain < _SLIGHT_GAIN:
            return Modes(found, 0.0)
    return Modes(found, gain)
