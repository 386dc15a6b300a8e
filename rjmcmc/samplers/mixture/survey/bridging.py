"""The evidence of one size, summed over its modes, by bridge sampling (Meng and Wong 1996)."""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.numerics.bridge import bridged, error_of
from rjmcmc.samplers.mixture.survey.chains import SURE_ERRORS, End, SizeEvidence, prior_on, run, size_of
from rjmcmc.samplers.mixture.survey.search import Modes
from rjmcmc.samplers.mixture.survey.trials import are_alike, labels_at, log_total, rivals, tried

if TYPE_CHECKING:
    from rjmcmc.samplers.mixture.sampler import MixtureSampler

_FEWEST_CHAINS, _MOST_CHAINS = 4, 10
_MOST_ATTEMPTS, _GOOD_ERROR, _GOOD_RELATIVE_ERROR = 3, 0.7, 0.01  # the last is of the log Bayes factor
_PROBES, _NEGLIGIBLE = 10, 30.0  # of a chain's points, and in log density: another chain's that is left out


def bridged_size(
    sampler: "MixtureSampler",
    rng: Generator,
    modes: Modes,
    clusters: int,
    best: float | None,
    most_attempts: int = _MOST_ATTEMPTS,
) -> SizeEvidence:
    """Bridge, and again if the error is large: most often, a chain was still on its way to a mode.

    `best` is the highest log evidence of the other sizes so far.
    """
    trials = modes.rivals[:_MOST_CHAINS]
    left_out = log_total(modes.rivals) - log_total(trials)
    attempts: list[SizeEvidence] = []
    for _ in range(most_attempts):
        if attempts:
            ends = [end.position for end in attempts[-1].ends]
            trials = rivals(sampler, tried(sampler, rng, ends), clusters)
        starts = [trials[c % len(trials)].position for c in range(max(len(trials), _FEWEST_CHAINS))]
        attempts.append(last := _summed(sampler, rng, starts, clusters))
        lead = 0.0 if best is None else best - last.log_evidence
        if math.sqrt(last.variance) <= max(_GOOD_ERROR, _GOOD_RELATIVE_ERROR * lead):
            break
    found = min(attempts, key=lambda each: each.variance)
    return found._replace(variance=found.variance + (left_out + modes.doubt) ** 2)


class _Proposal:
    """An approximation to one chain's mode, as a density on sets of components.

    Each set is read in the order that matches a pivot, so a draw in any other order counts for nothing.
    """

    def __init__(self, sampler: "MixtureSampler", positions: FloatArray) -> None:
        self.sampler, self.k, self.pivot = sampler, size_of(positions[0]), positions[-1:]
        self.approximation = sampler.approximation(self.in_order(positions), self.k)

    def in_order(self, positions: FloatArray) -> FloatArray:
        order = self.sampler.orders(np.concatenate([self.pivot, positions]), self.k)[1:]
        blocks = np.take_along_axis(self.sampler.blocks(positions, self.k), order[..., None], axis=1)
        return np.column_stack([positions[:, : self.sampler.head], blocks.reshape(len(positions), -1)])

    def log_density(self, points: FloatArray) -> FloatArray:
        """`points` is (chain, point, number)."""
        flat = self.in_order(np.concatenate(points))
        return self.approximation.log_density(flat).reshape(points.shape[:2])


def _summed(
    sampler: "MixtureSampler", rng: Generator, starts: list[FloatArray], clusters: int
) -> SizeEvidence:
    """Each chain's first half gives a proposal, and the bridges go to their even mixture.

    The mean of the chains' estimates is then right whether they share a mode or each keep to their own.
    """
    k, count = size_of(starts[0]), sampler.survey_length // 4
    runs = [run(sampler, rng, prior_on(k, k), start, 4 * count) for start in starts]
    paths = np.array([path[1::2] for path, _ in runs])
    proposals = [_Proposal(sampler, path[:count]) for path in paths]
    drawn = np.array([each.approximation.draw(rng, count) for each in proposals])
    points = np.concatenate([paths[:, count:], drawn], axis=1)
    flat = np.concatenate(points)
    log_posterior = sampler.log_prior_density(flat, k) + sampler.log_likelihoods(flat, k)
    ratios = log_posterior.reshape(len(paths), -1) - _log_mixture(proposals, points)
    for own, proposal, draws in zip(ratios, proposals, drawn, strict=True):
        own[count:][np.any(proposal.in_order(draws) != draws, axis=1)] = -np.inf

    logs, errors = np.array([_cautious_bridge(own[:count], own[count:]) for own in ratios]).T
    total, sure = np.logaddexp.reduce(logs), logs - SURE_ERRORS * errors
    ends = [End(sure[c], paths[c, -1]) for c in np.argsort(-sure)]
    shares = np.exp(logs - total)
    # A bridge cannot see that its chain changes modes too seldom, but the other chains' estimates can.
    wanders = [_wanders(sampler, path, clusters) for path in paths]
    variance = np.sum((shares * errors) ** 2 + wanders * (shares - shares.mean()) ** 2)
    covers_empties = any(filled[2 * count :].min() < k for _, filled in runs)
    return SizeEvidence(total - math.log(len(logs)), variance, ends, covers_empties)


def _wanders(sampler: "MixtureSampler", path: FloatArray, clusters: int) -> bool:
    first, *later = (labels_at(sampler, path[t]) for t in (0, len(path) // 2, -1))
    return not all(are_alike(sampler, first, each, clusters) for each in later)


def _log_mixture(proposals: list[_Proposal], points: FloatArray) -> FloatArray:
    """Return the even mixture's log density at each chain's points, to which far modes add nothing."""
    is_near = np.ones((len(proposals),) * 2, dtype=bool)
    if len(proposals) > _FEWEST_CHAINS:
        probes = np.array([each.log_density(points[:, :: points.shape[1] // _PROBES]) for each in proposals])
        is_near = (probes > probes.max(axis=0) - _NEGLIGIBLE).any(axis=2) | np.eye(len(proposals), dtype=bool)
    total = np.full(points.shape[:2], -np.inf)
    for proposal, near in zip(proposals, is_near, strict=True):
        total[near] = np.logaddexp(total[near], proposal.log_density(points[near]))
    return total - math.log(len(proposals))


def _cautious_bridge(under_posterior: FloatArray, under_proposal: FloatArray) -> tuple[float, float]:
    """Return the low end of any gap that the bridge reports, so that a poor proposal favours no size."""
    if under_proposal.max() == -np.inf:  # every draw was out of order, as those of a spare component can be
        return under_posterior.min() - under_posterior.std(), 1 + under_posterior.std()
    estimate, first, second, shortfall = bridged(under_posterior[None], under_proposal[None])
    return estimate - shortfall, math.hypot(error_of(first), error_of(second), 2 * shortfall)
