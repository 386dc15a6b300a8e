"""dynesty and nautilus at their defaults, on the compiled likelihood that rjmcmc is given."""

import time

import dynesty
import nautilus
import numba
import numpy as np

from testbed.evidence import BOXES


def _dynesty(log_likelihood, from_cube, dimension, is_over):
    sampler = dynesty.NestedSampler(log_likelihood, from_cube, dimension, rstate=np.random.default_rng(1))
    for _ in sampler.sample():
        if is_over():
            return None
    sampler.add_final_live(print_progress=False)
    return sampler.results.logz[-1], sampler.results.logzerr[-1]


def _nautilus(log_likelihood, from_cube, dimension, is_over):
    sampler = nautilus.Sampler(from_cube, log_likelihood, n_dim=dimension, seed=1)
    while not sampler.run(timeout=1, discard_exploration=True):
        if is_over():
            return None
    return sampler.log_z, sampler.n_eff**-0.5


def sample(peer: str, problem: str, seconds: float) -> dict:
    """Return the CPU seconds, and the log evidence with its stated error; None if the time ran out."""
    box = BOXES[problem]()
    compiled, constants = numba.njit(box.log_likelihood), tuple((box.constants or {}).values())
    compiled(np.full(box.dimension, box.high / 2), *constants)
    began = time.process_time()
    found = {"dynesty": _dynesty, "nautilus": _nautilus}[peer](
        lambda theta: compiled(theta, *constants),
        lambda cube: box.low + (box.high - box.low) * cube,
        box.dimension,
        lambda: time.process_time() - began > seconds,
    )
    return {"seconds": time.process_time() - began, "evidence": found}
