"""Every criterion of the pointwise log-likelihood in one pass, without ever holding all of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.criteria.density import Densities
from rjmcmc.criteria.importance import METHODS
from rjmcmc.criteria.loo import Loo, LooTally
from rjmcmc.criteria.waic import Waic, WaicTally


@dataclass(frozen=True, eq=False)
class Assessment:
    """Smoothed, plain and truncated LOO, WAIC with each penalty, and the ``(chains, draws)`` deviance."""

    loo: Loo
    loo_is: Loo
    loo_tis: Loo
    waic: Waic
    waic_mean: Waic
    deviance: FloatArray = field(repr=False)


def assess(blocks: Iterable[FloatArray], chains: int) -> Assessment:
    """Compute what `loo` (with ``r_eff=1``) and `waic` would, from log-likelihoods that arrive in blocks.

    Parameters
    ----------
    blocks
        Each of shape ``(observations in the block, chains * draws)``, one chain after another. A block is
        finished with before the next is asked for, so all of them may share one buffer.
    chains
        How many chains the draws come from, for the Monte Carlo errors.
    """
    densities = Densities(chains)
    loo, waic = LooTally(densities, METHODS), WaicTally(densities)
    for batch in densities.batches(blocks):
        waic.add(batch)
        loo.add(batch)
    return assessment(loo, waic)


def assess_integrated(
    blocks: Iterable[FloatArray], integrated: Iterable[FloatArray], order: IntArray, chains: int
) -> Assessment:
    """Take WAIC and the deviance from `blocks`, and LOO from `integrated`, whose rows come in `order`."""
    densities = Densities(chains)
    loo, waic = LooTally(densities, METHODS, order), WaicTally(densities)
    for batch in densities.batches(blocks):
        waic.add(batch)
    for batch in Densities(chains).batches(integrated):
        loo.add(batch)
    return assessment(loo, waic)


def smoothed_loo(blocks: Iterable[FloatArray], chains: int) -> Loo:
    """Compute the `loo` of `assess` alone."""
    densities = Densities(chains)
    loo = LooTally(densities, ("psis",))
    for batch in densities.batches(blocks):
        loo.add(batch)
    return loo.record("psis")


def assessment(loo: LooTally, waic: WaicTally) -> Assessment:
    return Assessment(
        loo=loo.record("psis"),
        loo_is=loo.record("is"),
        loo_tis=loo.record("tis"),
        waic=waic.record("variance"),
        waic_mean=waic.record("mean"),
        deviance=waic.deviance(),
    )
