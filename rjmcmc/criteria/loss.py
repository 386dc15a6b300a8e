"""Posterior predictive loss under squared error (Gelfand and Ghosh 1998)."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.criteria.inputs import require_draws, require_same_draws
from rjmcmc.errors import InputError
from rjmcmc.numerics.convergence import mcse_mean

Moments = tuple[FloatArray, FloatArray, FloatArray]

_BATCH_VALUES = 2**16  # keeps the one temporary array in cache


@dataclass(frozen=True)
class PredictiveLoss:
    """The loss ``g + p`` (lower is better), in the squared units of the response.

    Attributes
    ----------
    g, residual_sd
        Misfit: the sum of squared gaps between the observations and their predictive means; ``sqrt(g / n)``.
    p, predictive_sd
        Penalty: the sum of the predictive variances, observation noise included; ``sqrt(p / n)``.
    """

    g: float
    g_mcse: float
    p: float
    p_mcse: float
    loss: float
    loss_mcse: float
    predictive_sd: float
    residual_sd: float


def predictive_loss(blocks: Iterable[Moments], chains: int) -> PredictiveLoss:
    """Compute the loss from each draw's moments of a replicate, which is less noisy than simulating one.

    Parameters
    ----------
    blocks
        Tuples ``(observed, mean, variance)``, of shapes ``(rows,)`` and twice ``(rows, chains * draws)``.
        Broadcast views will do. A moment that is not finite, as for a Student-t with few degrees of freedom,
        makes the results that depend on it infinite or NaN.
    chains
        How many chains the draws come from, for the Monte Carlo errors.
    """
    g, p, observations = 0.0, 0.0, 0
    influence = np.empty(0)
    with np.errstate(over="ignore", invalid="ignore"):
        for observed, mean, variance in _batches(blocks, chains):
            batch_g, batch_p, batch_influence = _batch_loss(observed, mean, variance)
            influence = influence + batch_influence if observations else batch_influence
            g, p, observations = g + batch_g, p + batch_p, observations + len(observed)
        if not observations:
            raise InputError("The predictive loss was given 0 observations. At least 1 is needed.")
        on_g, on_p = influence.reshape(2, chains, -1)
        on_loss = on_g + on_p
    return PredictiveLoss(
        g=g,
        g_mcse=mcse_mean(on_g),
        p=p,
        p_mcse=mcse_mean(on_p),
        loss=g + p,
        loss_mcse=mcse_mean(on_loss),
        predictive_sd=math.sqrt(p / observations),
        residual_sd=math.sqrt(g / observations),
    )


def _batches(blocks: Iterable[Moments], chains: int) -> Iterator[Moments]:
    draws = 0
    for block in blocks:
        observed, mean, variance = map(np.asarray, block)
        if mean.ndim != 2 or variance.shape != mean.shape or observed.shape != mean.shape[:1]:
            raise InputError(
                "A block needs shapes (rows,), (rows, draws) and (rows, draws) for its three arrays, "
                f"not {observed.shape}, {mean.shape} and {variance.shape}."
            )
        draws = draws or mean.shape[1]
        require_draws(draws, chains)
        require_same_draws(mean.shape[1], draws)
        step = max(1, _BATCH_VALUES // draws)
        for start in range(0, len(observed), step):
            rows = slice(start, start + step)
            yield observed[rows], mean[rows], variance[rows]


def _batch_loss(
    observed: FloatArray, mean: FloatArray, variance: FloatArray
) -> tuple[float, float, FloatArray]:
    """Return G, P and each draw's influence on both (the delta method), shape ``(2, draws)``."""
    # Subtracting the observation first keeps the digits of a response that lies far from zero.
    deviation = np.subtract(mean, observed[:, None], dtype=np.float64)
    residual = deviation.mean(axis=1)
    deviation -= residual[:, None]
    draws = deviation.shape[1]
    on_g = 2 * np.einsum("i,is->s", residual, deviation)
    # The law of total variance: the mean of the variances plus the variance of the means.
    noise = variance.sum(axis=0, dtype=np.float64)
    if noise.min() < 0:
        raise InputError(f"A replicate has variance {variance.min()}. A variance cannot be negative.")
    on_p = noise + np.einsum("is,is->s", deviation, deviation) * (draws / (draws - 1))
    return float(np.square(residual).sum()), float(on_p.mean()), np.stack([on_g, on_p])
