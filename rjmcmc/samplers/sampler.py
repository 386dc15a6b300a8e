"""What the driver asks of a sampler."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.models.space import ModelSpace
from rjmcmc.records import Draws, Note

MODEL = 0  # where a position holds the index of its model
WEIGHTS = 2  # for the evidence, at each position
Streams = Callable[[int], Generator]  # independent generators, by number


class Sampler(ABC):
    """Moves a position: a vector that holds a model's index, then whatever its parameters need.

    A sampler keeps nothing between calls, so chains can share it, and the next position depends only
    on the last one and the generator, never on how the sweeps were cut into calls.
    """

    space: ModelSpace
    width: int  # of a position
    warm_up: int  # sweeps discarded from each chain
    first_round: int  # sweeps of each jump chain before convergence is first judged
    max_sweeps: int  # the default cap on each chain
    largest_start: int | None = None  # chains start spread over this many of the first models
    sorted_models: int | None = None  # how many of the first models have their draws kept apart
    marks: IntArray = np.zeros(0, dtype=np.int64)  # places in a position that are 0 when a term is out
    tuning: Any = None  # JSON values and arrays that spare `tune` its work, if it has any to offer
    is_refit = False  # whether `tuning` was for slightly different data
    failures: Sequence[str] = ()  # reasons to distrust the run that no number of sweeps would mend

    def tune(self, streams: Streams, log_prior: FloatArray, executor: Executor) -> FloatArray | None:  # noqa: B027
        """Adapt the moves before any chain starts. They stay fixed from then on.

        A sampler that narrows its `space` here returns the prior on the new one's models.
        """

    def __reduce__(self) -> Any:
        return type(self), (self.space,)  # untuned: see portable.py

    def accepts(self, position: FloatArray) -> bool:
        """Say whether a stored position, of the right width and in a real model, is safe to move from."""
        return True

    def max_log_likelihood(self, model: int) -> float:
        """Maximise the likelihood of a model whose space can count its parameters."""
        raise NotImplementedError

    @property
    def tallies(self) -> int:
        """How many counts are kept beside the models': of each term, then of each number of terms."""
        return 2 * len(self.marks) + 1 if len(self.marks) else 0

    def notes(self, model: int | None, positions: FloatArray) -> list[Note]:
        """Remark on the last positions of a model's own chains, or of the jump chains."""
        return []

    @abstractmethod
    def start(self, rng: Generator, model: int) -> FloatArray:
        """Return a position in the model, more widely scattered than its posterior."""

    @abstractmethod
    def advance(self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray) -> None:
        """Sweep once for each row of the zeroed `path`, under a prior on models, and record each position."""

    @abstractmethod
    def draws(self, positions: FloatArray) -> Draws:
        """Turn (chain, draw, width) positions into named variables in the user's units."""


class EvidenceSampler(Sampler):
    """A sampler of few enough models that each can also be sampled, and its evidence found, alone."""

    rough_log_evidence: FloatArray  # for tuning only: errors in it cost speed, never accuracy
    spare_sweeps: int  # that a chain may make for a Bayes factor that the evidence could supply

    @abstractmethod
    def thinning(self, model: int) -> int:
        """Return the sweeps within a model that give a nearly independent draw."""

    def log_weights(self, path: FloatArray) -> FloatArray:
        """Return what the evidence needs to know of positions. Far more of these are kept than draws."""
        return np.empty((0, WEIGHTS))

    @abstractmethod
    def evidence(self, model: int, weights: FloatArray | None) -> tuple[float, float]:
        """Return a model's log evidence and its Monte Carlo error; an excluded model has no log weights."""


def undefined_note(model: str | None, count: float) -> list[Note]:
    text = f"The log-likelihood was NaN (or +inf) at {int(count):,} proposals, which were rejected."
    return [Note(model, text)] if count else []


def destinations(log_prior: FloatArray, rough_log_evidence: FloatArray) -> FloatArray:
    """Return how often to propose each model: mostly as often as it should be visited, sometimes evenly.

    Any model can be proposed from any other, so an excluded or improbable one is no barrier.
    """
    allowed = log_prior > -np.inf
    guess = log_prior[allowed] + rough_log_evidence[allowed]
    guess = np.exp(guess - guess.max())
    proposal = np.zeros(len(log_prior))
    proposal[allowed] = 0.95 * guess / guess.sum() + 0.05 / allowed.sum()
    return proposal


def gaps_filled(log_prior: FloatArray) -> FloatArray:
    """Fill the dips in a prior on sizes, so that moves of one step can cross a size that it excludes."""
    return np.minimum(np.maximum.accumulate(log_prior), np.maximum.accumulate(log_prior[::-1])[::-1])
