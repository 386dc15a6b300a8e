"""What the driver asks of a sampler."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import refused_as
from rjmcmc.models.abilities import own_maximum
from rjmcmc.models.space import ModelSpace
from rjmcmc.records import BALANCED, POSTERIOR, ChainGroup, Draws, LadderEvidence, Note

MODEL = 0  # where a position holds the index of its model
Streams = Callable[[int], Generator]  # independent generators, by number
Tuning = dict[str, Any]  # JSON values and arrays, which can be archived and sent to other processes

_EVEN_SHARE = 0.05  # of jumps, whose destination ignores the models' probabilities


class Executors(Protocol):
    @property
    def threads(self) -> Executor:
        """For tasks that share memory."""

    @property
    def widest(self) -> Executor:
        """For large tasks whose arguments can be pickled."""


class SweepBudget(NamedTuple):
    """A number of sweeps that falls as they grow dearer. It never depends on the clock."""

    work: float  # in the units of a sweep's cost: for a model that declares one, nanoseconds
    least: int
    most: int

    def sweeps(self, cost: float) -> int:
        return int(np.clip(self.work / cost, self.least, self.most))


class GroupPlan(NamedTuple):
    """How a group of chains is to run."""

    log_prior: FloatArray  # on the models
    least_sweeps: int = 0  # of each chain, before convergence is first judged
    thinning: int = 1  # sweeps for a nearly independent draw
    keeps_draws: bool = True
    model: int | None = None  # that the group never leaves, and whose draws and evidence it supplies


class ModeShare(NamedTuple):
    """A mode among some (chain, draw) positions."""

    share: float
    mcse: float
    chain: int  # these two place its highest draw
    draw: int


class Sampler(ABC):
    """Moves a position: a vector that holds a model's index, then whatever its parameters need.

    A sampler never changes. `adapt` returns tuning, and `tuned` a copy that uses it, from which chains start
    and advance. So chains can share it, and the next position depends only on the last one and the
    generator, never on how the sweeps were cut into calls.
    """

    space: ModelSpace
    width: int  # of a position
    warm_up: int  # sweeps discarded from each chain
    first_round: int  # sweeps of each jump chain before convergence is first judged
    max_sweeps: int  # the default cap on each chain
    sweep_cost: float = np.inf  # declared, roughly in nanoseconds; without one, refits never count as cheap
    largest_start: int | None = None  # chains start spread over this many of the first models
    sorted_models: int | None = None  # how many of the first models have their draws kept apart
    spare_sweeps: int | None = None  # that a chain may make for a Bayes factor that the evidence could supply
    weights, kept_weights = 2, 2**17  # `log_weights` at each position; of how many positions in a chain

    # Of a tuned sampler:
    log_prior: FloatArray  # on the models of its `space`, which tuning may have narrowed
    failures: Sequence[str] = ()  # reasons to distrust the run that no number of sweeps would mend

    def __init__(self, space: ModelSpace) -> None:
        self.space = space

    def adapt(
        self, streams: Streams, log_prior: FloatArray, executors: Executors, start: Tuning | None = None
    ) -> Tuning:
        """Run any pilot chains and return what they learnt. `start` is tuning for nearly the same data."""
        return {}

    def tuned(self, tuning: Tuning, log_prior: FloatArray) -> Self:
        """Return a copy whose moves are fixed by `tuning`, under the prior that `adapt` was given."""
        sampler = copy.copy(self)
        sampler.log_prior = log_prior
        with refused_as("The archive's tuning does not suit its models. Fit again."):
            sampler._load(tuning)
        return sampler

    def _load(self, tuning: Tuning) -> None:  # noqa: B027
        """Set up a fresh copy. Tuning may come from a file, so `require` all that compiled code relies on."""

    def chain_groups(self, jumps: bool) -> dict[ChainGroup, GroupPlan]:
        """Return the groups of chains to run. Without `jumps`, the models' probabilities are not wanted."""
        return {POSTERIOR: GroupPlan(self.log_prior, self.first_round)}

    def of_group(self, group: ChainGroup) -> "Sampler":
        """Return the sampler that moves a group's chains."""
        return self

    @property
    def path_width(self) -> int:
        """Of what `advance` records of each sweep: usually the whole position."""
        return self.width

    @property
    def least_width(self) -> int:
        """Of the positions that `draws` takes, which may lack zeros at their ends."""
        return self.width

    def most_calls_a_sweep(self, log_prior: FloatArray) -> float:
        """Return a sure bound on the likelihood calls of a sweep. A sampler of users' models needs one."""
        raise NotImplementedError

    def is_valid_position(self, position: FloatArray) -> bool:
        """Say whether a stored position, of the right width and in a real model, is safe to move from."""
        return True

    def max_log_likelihood(self, model: int) -> float:
        """Return the maximum for a model whose space can count its parameters.

        The space finds it, unless only the pilots know where to search. It may raise OutOfCalls.
        """
        return own_maximum(self.space, model)

    @property
    def tallies(self) -> int:
        """How many counts are kept beside the models': of each term, then of each number of terms."""
        return self.space.index.tally_width

    def notes(self, model: int | None, positions: FloatArray) -> list[Note]:
        """Remark on the last positions of a model's own chains, or of the jump chains."""
        return []

    def log_weights(self, path: FloatArray) -> FloatArray:
        """Return what the evidence needs to know of positions. Far more of these are kept than draws."""
        return np.empty((0, self.weights))

    def evidence(self, model: int, weights: FloatArray | None) -> tuple[float, float]:
        """Return a model's log evidence and its Monte Carlo error, from its own group's `log_weights`.

        It is asked for only if models have groups of their own. An excluded model has no weights.
        """
        return np.nan, np.nan

    def ladder_evidence(self, weights: FloatArray) -> LadderEvidence:
        """Return every model's evidence from the `log_weights` of a LADDER group, whose sampler this is."""
        raise NotImplementedError

    def modes(self, model: int, positions: FloatArray) -> list[ModeShare]:
        """Return the modes among a model's (chain, draw, width) positions, if it could have several."""
        return []

    @abstractmethod
    def start(self, rng: Generator, model: int) -> FloatArray:
        """Return a position in the model, more widely scattered than its posterior."""

    @abstractmethod
    def advance(self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray) -> None:
        """Sweep once for each row of the zeroed `path`, under a prior on models, and record each position."""

    def advance_and_tally(
        self, rng: Generator, log_prior: FloatArray, position: FloatArray, path: FloatArray, batches: IntArray
    ) -> FloatArray:
        """Advance, and return (batch, tally) sums. `batches` rises from 0, and has one for each sweep."""
        self.advance(rng, log_prior, position, path)
        return np.zeros((batches[-1] + 1, 0))

    @abstractmethod
    def draws(self, positions: FloatArray) -> Draws:
        """Turn (chain, draw, width) positions into named variables in the user's units."""

    def monitored_draws(self, positions: FloatArray) -> Draws:
        """Return as much of `draws` as convergence is judged on, which is asked for after every round."""
        return self.draws(positions)


class FewModelsSampler(Sampler):
    """A sampler of few enough models that each can also be sampled, and its evidence found, alone."""

    rough_log_evidence: FloatArray  # for tuning only: errors in it cost speed, never accuracy

    @abstractmethod
    def thinning(self, model: int) -> int:
        """Return the sweeps within a model that give a nearly independent draw."""

    def chain_groups(self, jumps: bool) -> dict[ChainGroup, GroupPlan]:
        """Return POSTERIOR, under the user's prior; BALANCED; and a group for each model, named by its index.

        BALANCED runs under the inverse of the rough evidence, so that it visits even a hopeless model.
        """
        log_prior, is_allowed = self.log_prior, self.log_prior > -np.inf
        allowed = np.flatnonzero(is_allowed).tolist()
        likeliest = int(np.argmax(log_prior + self.rough_log_evidence))
        posterior = GroupPlan(log_prior, self.first_round, self.thinning(likeliest))
        if len(allowed) == 1:
            return {POSTERIOR: posterior._replace(model=allowed[0])}
        groups: dict[ChainGroup, GroupPlan] = {}
        if jumps:
            balancing = np.where(is_allowed, -self.rough_log_evidence, -np.inf)
            groups[POSTERIOR] = posterior
            groups[BALANCED] = GroupPlan(balancing, self.first_round, keeps_draws=False)
        for model in allowed:
            only = np.where(np.arange(len(log_prior)) == model, 0.0, -np.inf)
            groups[model] = GroupPlan(only, thinning=self.thinning(model), model=model)
        return groups


def undefined_note(model: str | None, count: float) -> list[Note]:
    text = f"The log-likelihood was NaN (or +inf) at {int(count):,} proposals, which were rejected."
    return [Note(model, text, code="undefined_likelihood")] if count else []


def destinations(log_prior: FloatArray, rough_log_evidence: FloatArray) -> FloatArray:
    """Return how often to propose each model: mostly as often as it should be visited, sometimes evenly.

    Any model can be proposed from any other, so an excluded or improbable one is no barrier.
    """
    allowed = log_prior > -np.inf
    guess = log_prior[allowed] + rough_log_evidence[allowed]
    guess = np.exp(guess - guess.max())
    proposal = np.zeros(len(log_prior))
    proposal[allowed] = (1 - _EVEN_SHARE) * guess / guess.sum() + _EVEN_SHARE / allowed.sum()
    return proposal


def gaps_filled(log_prior: FloatArray) -> FloatArray:
    """Fill the dips in a prior on sizes, so that moves of one step can cross a size that it excludes."""
    return np.minimum(np.maximum.accumulate(log_prior), np.maximum.accumulate(log_prior[::-1])[::-1])
