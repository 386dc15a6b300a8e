"""The survey's short chains. Its positions are cut off after their last component."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.samplers.sampler import MODEL

if TYPE_CHECKING:
    from rjmcmc.samplers.mixture.sampler import MixtureSampler

SURE_ERRORS = 2  # that are taken off a chain's log evidence before it is ranked


class End(NamedTuple):
    least_log_evidence: float
    position: FloatArray


class SizeEvidence(NamedTuple):
    log_evidence: float  # less a constant that all the sizes share
    variance: float  # that this size adds to the error
    ends: list[End]  # of its chains, the best first
    covers_empties: bool = True  # whether its chains ever had a component that held no rows


def size_of(position: FloatArray) -> int:
    return int(position[MODEL]) + 1


def prior_on(least: int, most: int) -> FloatArray:
    return np.where(np.arange(1, most + 1) >= least, 0.0, -np.inf)


def run(
    sampler: "MixtureSampler", rng: Generator, log_prior: FloatArray, start: FloatArray, sweeps: int
) -> tuple[FloatArray, IntArray]:
    """Return a chain's positions, and how many of each one's components were filled."""
    path, filled = np.zeros((sweeps, sampler.length(len(log_prior)))), np.zeros(sweeps, dtype=np.int64)
    sampler.sweep(rng, log_prior, sampler.padded(start, len(log_prior)), path, filled)
    return path, filled


def last_of(sampler: "MixtureSampler", path: FloatArray) -> FloatArray:
    return path[-1, : sampler.length(size_of(path[-1]))].copy()
