"""Sending a tuned sampler to other processes, where its compiled code has other addresses."""

import pickle
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.inference.chain import Chain
from rjmcmc.samplers.sampler import Sampler

_SECONDS_IN_A_TASK = 1.5  # long beside the cost of sending one


class Inline(Executor):
    """Runs each task at once, for work that is itself one of many tasks."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(*arguments, **named))
        return future


def generator(seed: int, *key: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def pickled(value: Any) -> bytes:
    import cloudpickle  # which, unlike pickle, can send a notebook's functions

    return cloudpickle.dumps(value)


@dataclass(frozen=True)
class Recipe:
    """How to make a sampler again. Tuning is fixed by the seed, so each worker reaches the same."""

    untuned: bytes
    rest: bytes

    @classmethod
    def of(cls, untuned: bytes, key: tuple[int, ...], log_prior: FloatArray, tuning: Any) -> "Recipe":
        return cls(untuned, pickle.dumps((key, log_prior, tuning)))

    def advance(self, chain: Chain, until: int) -> Chain:
        return chain.advance(_made(self), until, _SECONDS_IN_A_TASK)


@lru_cache(maxsize=4)
def _made(recipe: Recipe) -> Sampler:
    # These bytes come from the process that started the run, never from a file.
    sampler, (key, log_prior, tuning) = pickle.loads(recipe.untuned), pickle.loads(recipe.rest)
    sampler.tuning = tuning
    sampler.tune(partial(generator, *key), log_prior, Inline())
    return sampler
