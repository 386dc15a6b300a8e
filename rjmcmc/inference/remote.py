"""Advancing a chain in another process, where the sampler's compiled code has other addresses."""

import pickle
from functools import lru_cache
from typing import Any

from rjmcmc.inference.chain import Chain
from rjmcmc.records import ChainGroup
from rjmcmc.samplers.sampler import Sampler

_SECONDS_IN_A_TASK = 1.5  # long beside the cost of sending one


def pickled(value: Any) -> bytes:
    import cloudpickle  # which, unlike pickle, can send a notebook's functions

    return cloudpickle.dumps(value)


def advance_remotely(sent: bytes, group: ChainGroup, chain: Chain, until: int) -> Chain:
    """`sent` is a sampler's class, space, tuning and prior on the models, `pickled`."""
    return chain.advance(_sampler(sent).of_group(group), until, _SECONDS_IN_A_TASK)


@lru_cache(maxsize=4)
def _sampler(sent: bytes) -> Sampler:
    # These bytes come from the process that started the run, never from a file.
    kind, space, tuning, log_prior = pickle.loads(sent)
    return kind(space).tuned(tuning, log_prior)
