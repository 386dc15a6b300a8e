"""Toy calls of the kernels that take longest to compile, and whose types do not depend on the data."""

import numpy as np

from rjmcmc.jit.ahead import compile_ahead, cores
from rjmcmc.registry import KINDS


def rehearse(kind: str, jobs: int | None) -> None:
    """On a first run, compile these on other cores while this one compiles what comes before them."""
    if min(cores(), jobs or cores()) > 1:
        compile_ahead(f"{__name__}:criteria")
        if kind in KINDS and KINDS[kind].sampler.endswith(":ModelListSampler"):
            compile_ahead(f"{__name__}:model_list")


def criteria() -> None:
    from rjmcmc.criteria import loo, waic
    from rjmcmc.numerics.normal import normal_cdf, normal_quantile

    log_likelihood = np.random.default_rng(0).normal(size=(2, 100, 2))
    loo(log_likelihood)
    waic(log_likelihood)
    normal_quantile(normal_cdf([0.0]))


def model_list() -> None:
    from rjmcmc.models.density import Density
    from rjmcmc.models.priors.transforms import ELEMENT
    from rjmcmc.models.target import Target, TargetInfo
    from rjmcmc.samplers.model_list.sweep import MOVES, Jumps, Z
    from rjmcmc.samplers.model_list.tuning import ModelListKernel, ModelTuning
    from rjmcmc.samplers.proposal.t_mixture import TMixture

    target = Target(np.zeros(1, ELEMENT), 0, np.zeros(0), np.zeros(0, np.int64), 0.0)
    model = ModelTuning(Density(target, TargetInfo(cost=0)), TMixture.standard(1), np.zeros(MOVES))
    jumps, no_sweeps = Jumps(np.zeros(1), np.zeros(1), np.ones(1), False), np.zeros((0, Z + 1))
    ModelListKernel([model]).advance(np.random.default_rng(0), jumps, np.zeros(Z + 1), no_sweeps)
