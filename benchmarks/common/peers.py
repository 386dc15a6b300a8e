"""Driving other samplers. They are not charged for imports, compiling or warm-up, and write no file."""

import random
import time
from collections.abc import Callable
from importlib.metadata import version

import numpy as np

from benchmarks.common.race import Entry, from_trace

_WARM_UP_SHARE = 0.1


def run_bayesbay(fixed: list, varying: list, most: int, log_likelihood: Callable, seconds: float) -> Entry:
    """Sample 1 to `most` sets of the `varying` priors. The likelihood takes one array for each prior."""
    import bayesbay
    from bayesbay.parameterization import Parameterization, ParameterSpace

    random.seed(1)
    np.random.seed(1)
    spaces = [
        ParameterSpace("fixed", n_dimensions=1, parameters=fixed),
        ParameterSpace("varying", n_dimensions_min=1, n_dimensions_max=most, parameters=varying),
    ]

    def of_state(state):
        return log_likelihood(*state["fixed"].param_values.values(), *state["varying"].param_values.values())

    inversion = bayesbay.BayesianInversion(
        Parameterization(spaces), bayesbay.likelihood.LogLikelihood(log_like_func=of_state), n_chains=1
    )

    def run_for(allowed: float) -> tuple[float, list[int]]:
        start = time.process_time()
        while time.process_time() - start < allowed:
            inversion.run(n_iterations=20_000, save_every=20, verbose=False, parallel_config={"n_jobs": 1})
        return time.process_time() - start, list(inversion.get_results()["varying.n_dimensions"])

    _, warm_up = run_for(_WARM_UP_SHARE * seconds)
    spent, sizes = run_for(seconds)
    return from_trace(f"BayesBay {version('bayesbay')}", spent, np.array([sizes[len(warm_up) :]]))


def run_eryn(
    priors: dict[str, list],
    steps: dict[str, list],
    most: int,
    log_likelihood: Callable,
    seconds: float,
    walkers: int,
) -> Entry:
    """Sample one "fixed" leaf and 0 to `most` "varying" ones, with the likelihood vectorised over walkers."""
    np.in1d = np.isin  # Eryn 1.2.6 calls this, and NumPy 2.4 removed it
    from eryn.ensemble import EnsembleSampler
    from eryn.moves import GaussianMove
    from eryn.prior import ProbDistContainer
    from eryn.state import State

    np.random.seed(1)
    leaves = {"fixed": 1, "varying": most}
    containers = {branch: ProbDistContainer(dict(enumerate(each))) for branch, each in priors.items()}
    sampler = EnsembleSampler(
        walkers,
        {branch: len(each) for branch, each in priors.items()},
        lambda values, groups: log_likelihood(values[0], values[1], groups[1]),
        containers,
        provide_groups=True,
        vectorize=True,
        nbranches=2,
        branch_names=list(priors),
        nleaves_max=leaves,
        nleaves_min={"fixed": 1, "varying": 0},
        moves=GaussianMove({branch: np.diag(np.square(sds)) for branch, sds in steps.items()}),
        rj_moves=True,
    )
    state = State(
        {branch: containers[branch].rvs(size=(1, walkers, count)) for branch, count in leaves.items()},
        inds={branch: np.tile(np.arange(count) == 0, (1, walkers, 1)) for branch, count in leaves.items()},
    )

    def run_for(allowed: float, state: State) -> tuple[float, list[np.ndarray], State]:
        start, sizes = time.process_time(), []
        for latest in sampler.sample(state, iterations=10**9, store=False):
            sizes.append(latest.branches["varying"].nleaves[0])
            if time.process_time() - start > allowed:
                break
        return time.process_time() - start, sizes, latest

    # Every walker must warm up, which takes a larger share than for one chain.
    *_, state = run_for(4 * _WARM_UP_SHARE * seconds, state)
    spent, sizes, _ = run_for(seconds, state)
    return from_trace(f"Eryn {version('eryn')}, {walkers} walkers", spent, np.transpose(sizes))
