"""The evidence that a size owes to spare components, from that of the size below."""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from rjmcmc.numerics.convergence import mcse_mean
from rjmcmc.samplers.mixture.survey.chains import SURE_ERRORS, End, SizeEvidence, last_of, prior_on, run
from rjmcmc.samplers.mixture.telescoping import log_size_and_filled

if TYPE_CHECKING:
    from rjmcmc.samplers.mixture.sampler import MixtureSampler

_BALANCINGS, _BALANCED, _LARGEST_CHANGE = 4, 1.2, 3.0  # of the log odds between two sizes
_NEARLY_EMPTY = 0.5  # about what components with a few rows add to the log evidence of empty ones


def log_factor_of_empties(k: int, rows: int) -> float:
    """Return the log Bayes factor of k components against k - 1, were the last one sure to be empty."""
    return math.log(k * (k - 1) / (rows + k - 1))


def with_empties(size: SizeEvidence, below: SizeEvidence, k: int, rows: int) -> SizeEvidence:
    """Add the modes of the size below, each with an empty component, if the bridges cannot have seen them."""
    if size.covers_empties:
        return size
    empties = below.log_evidence + log_factor_of_empties(k, rows)
    total = float(np.logaddexp(size.log_evidence, empties))
    share = math.exp(empties - total)
    variance = (1 - share) ** 2 * size.variance + share**2 * (below.variance + _NEARLY_EMPTY**2)
    return SizeEvidence(total, variance, size.ends)


def next_size(
    sampler: "MixtureSampler", rng: Generator, k: int, below: SizeEvidence, guess: float, sweeps: int
) -> SizeEvidence:
    """Run a chain on k and k - 1 components, under a prior that evens them out.

    `guess` is at the log Bayes factor. Each sweep counts by its chance of k, given the filled components.
    """
    position, log_prior = below.ends[0].position, prior_on(k - 1, k)
    for _ in range(_BALANCINGS):
        log_prior[k - 1] = -guess
        path, filled = run(sampler, rng, log_prior, position, sweeps)
        position = last_of(sampler, path)
        logs = log_size_and_filled(log_prior, sampler.rows)[filled]
        chances = np.exp(logs[:, k - 1] - np.logaddexp(logs[:, k - 2], logs[:, k - 1]))
        share = float(np.clip(chances.mean(), 1 / (sweeps + 1), 1 - 1 / (sweeps + 1)))
        change = math.log(share / (1 - share))
        log_factor, guess = guess + change, guess + np.clip(change, -_LARGEST_CHANGE, _LARGEST_CHANGE)
        if abs(change) < _BALANCED:
            break
    # As for the probabilities, allow for one more sweep that is unlike all the rest.
    error = math.hypot(mcse_mean(chances[None]), 1 / sweeps) / (share * (1 - share))
    if change > _BALANCED:  # it may have entered a mode from which it would not return at any odds
        error = math.hypot(error, max(0.0, log_factor - log_factor_of_empties(k, sampler.rows)) / SURE_ERRORS)
    least = below.ends[0].least_log_evidence + log_factor - SURE_ERRORS * error
    return SizeEvidence(below.log_evidence + log_factor, error**2, [End(least, position)])
