"""Driving BayesBay and Eryn. They are not charged for imports, compiling or warm-up, and write no file."""

import random
from collections.abc import Callable
from importlib.metadata import version

import numpy as np

from benchmarks.common.timing import Stopwatch

_WARM_UP_SHARE = 0.1


def run_bayesbay(fixed: list, varying: list, most: int, log_likelihood: Callable, seconds: float) -> dict:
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
        with Stopwatch() as watch:
            while watch.so_far() < allowed:
                inversion.run(
                    n_iterations=20_000, save_every=20, verbose=False, parallel_config={"n_jobs": 1}
                )
        return watch.cpu, list(inversion.get_results()["varying.n_dimensions"])

    _, warm_up = run_for(_WARM_UP_SHARE * seconds)
    spent, sizes = run_for(seconds)
    return {"name": f"BayesBay {version('bayesbay')}", "seconds": spent, "sizes": [sizes[len(warm_up) :]]}


def run_eryn(
    priors: dict[str, list],
    steps: dict[str, list],
    most: int,
    log_likelihood: Callable,
    seconds: float,
    walkers: int,
    warm_up: int,
) -> dict:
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

    # Every walker must warm up, so this is counted in steps, whatever the time allowed.
    *_, state = sampler.sample(state, iterations=warm_up, store=False)
    sizes = []
    with Stopwatch() as watch:
        for latest in sampler.sample(state, iterations=10**9, store=False):
            sizes.append(latest.branches["varying"].nleaves[0])
            if watch.so_far() > seconds:
                break
    return {"name": f"Eryn {version('eryn')}", "seconds": watch.cpu, "sizes": np.transpose(sizes)}
