"""Posterior predictive loss under squared error (Gelfand and Ghosh 1998)."""

import math
from collections.abc import Iterable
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
    tally = LossTally(chains)
    for block in blocks:
        tally.add(*map(np.asarray, block))
    return tally.record()


class LossTally:
    """G, and each draw's influence on it and value of P, gathered block by block."""

    def __init__(self, chains: int) -> None:
        self._chains, self._observations, self._g = chains, 0, 0.0
        self._influence = np.empty((2, 0))

    @np.errstate(over="ignore", invalid="ignore")
    def add(self, observed: FloatArray, mean: FloatArray, variance: FloatArray) -> None:
        if mean.ndim != 2 or variance.shape != mean.shape or observed.shape != mean.shape[:1]:
            raise InputError(
                "A block needs shapes (rows,), (rows, draws) and (rows, draws) for its three arrays, "
                f"not {observed.shape}, {mean.shape} and {variance.shape}."
            )
        if not self._influence.size:
            require_draws(mean.shape[1], self._chains)
            self._influence = np.zeros((2, mean.shape[1]))
        require_same_draws(mean.shape[1], self._influence.shape[1])
        is_shared = mean.strides[0] == variance.strides[0] == 0  # by every row, as a mixture's moments are
        of_batch = _shared_loss if is_shared else _batch_loss
        step = max(1, len(observed) if is_shared else _BATCH_VALUES // mean.shape[1])
        for start in range(0, len(observed), step):
            rows = slice(start, start + step)
            g, influence = of_batch(observed[rows], mean[rows], variance[rows])
            self._g += g
            self._influence += influence
        self._observations += len(observed)

    def extend(self, observations: int, g: FloatArray, p: FloatArray) -> None:
        """Take in further observations, by series over the draws whose means are their G and P."""
        self._observations += observations
        self._g += float(g.mean())
        self._influence += [g, p]

    @np.errstate(over="ignore", invalid="ignore")
    def record(self, further_error: float = 0.0) -> PredictiveLoss:
        if not self._observations:
            raise InputError("The predictive loss was given 0 observations. At least 1 is needed.")
        on_g, on_p = self._influence.reshape(2, self._chains, -1)
        g, p = self._g, float(on_p.mean())
        return PredictiveLoss(
            g=g,
            g_mcse=math.hypot(mcse_mean(on_g), further_error),
            p=p,
            p_mcse=math.hypot(mcse_mean(on_p), further_error),
            loss=g + p,
            loss_mcse=math.hypot(mcse_mean(on_g + on_p), further_error),
            predictive_sd=math.sqrt(p / self._observations),
            residual_sd=math.sqrt(g / self._observations),
        )


def _batch_loss(observed: FloatArray, mean: FloatArray, variance: FloatArray) -> tuple[float, FloatArray]:
    """Return G, and each draw's influence on G and P (the delta method), shape ``(2, draws)``."""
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
    return float(np.square(residual).sum()), np.stack([on_g, on_p])


def _shared_loss(observed: FloatArray, mean: FloatArray, variance: FloatArray) -> tuple[float, FloatArray]:
    """Do the same for rows that have the same moments. Only G sees how they lie about their own mean."""
    centre = observed.mean(keepdims=True, dtype=np.float64)
    g, influence = _batch_loss(centre, mean[:1], variance[:1])
    return len(observed) * g + float(np.square(observed - centre).sum()), len(observed) * influence
