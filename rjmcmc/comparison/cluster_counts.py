"""The number of a mixture's components that hold data."""

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import IntArray
from rjmcmc.criteria.probability import ModelProbabilities
from rjmcmc.models.abilities import as_mixture
from rjmcmc.models.mixture.space import MixtureSpace
from rjmcmc.models.space import ModelSpace, blocks
from rjmcmc.numerics.convergence import mcse_mean
from rjmcmc.records import Draws, Run
from rjmcmc.rows import Row

_SURELY_FILLED = 30  # rows times weight; an empty component's passes it with probability exp(-30)
_MOST_DRAWS, _MOST_VALUES, _FEWEST_DRAWS = 8000, 10_000_000, 20  # the second is of draws times rows


def cluster_counts(run: Run, space: ModelSpace, found: ModelProbabilities | None) -> list[Row] | None:
    """Return each number's probability: that given each size, averaged by the sizes' own probabilities."""
    mixture = as_mixture(space)
    if mixture is None or found is None or run.posterior is None:
        return None
    rng, budget = np.random.default_rng(0), min(_MOST_DRAWS, _MOST_VALUES // len(run.data))
    given, errors = np.zeros((2, len(space.sizes), len(space.sizes)))
    for model in np.unique([*run.within, *run.posterior.model.flat]).tolist():
        draws = run.within.get(model, run.posterior)
        own = np.flatnonzero(draws.model.ravel() == model)
        wanted = max(_FEWEST_DRAWS, int(budget * found.probability[model]))
        filled = _filled(rng, mixture, _chosen(draws, own[:: -(-len(own) // wanted)]), space.sizes[model])
        is_count = (filled[:, None] == space.sizes).astype(float)
        given[model], errors[model] = is_count.mean(axis=0), np.nan_to_num(mcse_mean(is_count[None]))
    # A size that left no draw is rare. If it is too small it is full; otherwise its last component is spare.
    for model in np.flatnonzero(~given.any(axis=1)):
        is_small = model <= run.posterior.model.min()
        given[model] = space.sizes == space.sizes[model] if is_small else given[model - 1]
    probability = found.probability @ given
    mcse = np.hypot(
        np.linalg.norm(found.probability[:, None] * errors, axis=0),
        found.estimates.error_of(found.probability[:, None] * (given - probability)),
    )
    return [
        {"size": space.sizes[j], "probability": min(probability[j], 1.0), "probability_mcse": mcse[j]}
        for j in np.flatnonzero(probability)
    ]


def _chosen(draws: Draws, which: IntArray) -> Draws:
    """Return some of the pooled draws, as one chain."""
    return Draws(
        draws.model.ravel()[None, which], {name: draws.pooled(name)[None, which] for name in draws.variables}
    )


def _filled(rng: Generator, space: MixtureSpace, draws: Draws, k: int) -> IntArray:
    """Allocate the rows afresh under each draw, since the chains keep no allocations."""
    filled = np.full(draws.model.size, k)
    unsure = np.flatnonzero(len(space.data) * draws.pooled("weight")[:, :k].min(axis=1) < _SURELY_FILLED)
    if k > 1 and len(unsure):
        draws, is_held = _chosen(draws, unsure), np.zeros((len(unsure), k), dtype=bool)
        for rows in blocks(space.data, k * len(unsure)):
            cumulative = space.shares(draws, rows)[:, : k - 1].cumsum(axis=1)
            labels = np.sum(cumulative <= rng.random((len(unsure), 1, len(rows))), axis=1)
            is_held[np.arange(len(unsure))[:, None], labels] = True
        filled[unsure] = is_held.sum(axis=1)
    return filled
