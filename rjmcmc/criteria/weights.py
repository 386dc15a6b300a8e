"""Weights for averaging models that are proportional to the exponential of a criterion."""

import numpy as np
from numpy.typing import ArrayLike

from rjmcmc.arrays import FloatArray
from rjmcmc.criteria.inputs import by_model, real_array
from rjmcmc.errors import InputError

_RESAMPLED_ROWS = 1000
_REPLICATES_AT_ONCE = 256


def akaike_weights(aic: ArrayLike) -> FloatArray:
    """Return weights proportional to ``exp(-aic / 2)`` (Burnham and Anderson 2002).

    Any criterion on the deviance scale will do. A model whose value is infinite gets no weight.
    """
    values = real_array(aic, "The AIC").astype(np.float64)
    if values.ndim != 1 or values.size == 0 or not np.isfinite(values.min()):
        raise InputError(
            f"Akaike weights need one AIC for each model, the least of them finite, not {values}."
        )
    return _softmax(-values / 2)


def pseudo_bma_weights(
    pointwise_elpd: ArrayLike, bootstrap: bool = True, replicates: int = 4000, seed: int = 0
) -> FloatArray:
    """Return weights proportional to ``exp(elpd)`` (Yao, Vehtari, Simpson and Gelman 2018).

    Parameters
    ----------
    pointwise_elpd
        Shape ``(models, observations)``: leave-one-out log densities.
    bootstrap
        Whether to average the weights over a Bayesian bootstrap of the observations (pseudo-BMA+), which
        allows for the uncertainty of each elpd.
    replicates, seed
        Of the bootstrap. A weight's Monte Carlo error is at most ``0.5 / sqrt(replicates)``.
    """
    elpd = by_model(pointwise_elpd)
    elpd -= elpd[elpd.sum(axis=1).argmax()].copy()  # only differences matter
    if not bootstrap:
        return _softmax(elpd.sum(axis=1))
    if replicates < 1:
        raise InputError(f"The bootstrap needs at least 1 replicate, not {replicates}.")
    return _bootstrap(np.random.default_rng(seed), elpd, replicates)


def _bootstrap(rng: np.random.Generator, elpd: FloatArray, replicates: int) -> FloatArray:
    """Average the weights over Dirichlet reweightings of the rows: exponential variates over their sum."""
    models, observations = elpd.shape
    resampled, rest_mean, rest_root = _split_rows(elpd)
    total = np.zeros(models)
    for start in range(0, replicates, _REPLICATES_AT_ONCE):
        count = min(_REPLICATES_AT_ONCE, replicates - start)
        sums = rng.standard_exponential((count, len(resampled))) @ resampled
        sums += rest_mean + rng.standard_normal((count, len(rest_root))) @ rest_root
        total += _softmax(observations * sums[:, :-1] / sums[:, -1:]).sum(axis=0)
    return total / total.sum()


def _split_rows(elpd: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the rows that matter most, and the mean and covariance root of the reweighted sum of the rest.

    None of the rest holds much of any model's variance, so their sum is as good as normal, and a replicate
    costs no more for a million rows than for a thousand. A last column of ones gives the sum of the variates.
    """
    observations = elpd.shape[1]
    share = np.zeros(observations)
    for row in elpd:
        squares = (row - row.mean()) ** 2
        np.maximum(share, squares / (squares.sum() or 1.0), out=share)
    count = min(_RESAMPLED_ROWS, observations)
    leading = np.sort(np.argpartition(share, -count)[-count:])
    rest = np.vstack([elpd, np.ones(observations)])
    resampled = rest[:, leading].T.copy()
    rest[:, leading] = 0.0
    # Factor the correlations, so that a hopeless model's huge variance does not drown the others'.
    covariance = rest @ rest.T
    sd = np.sqrt(covariance.diagonal())
    variances, axes = np.linalg.eigh(covariance / np.where(np.outer(sd, sd) > 0, np.outer(sd, sd), 1.0))
    return resampled, rest.sum(axis=1), (axes * np.sqrt(variances.clip(0))).T * sd


def _softmax(scores: FloatArray) -> FloatArray:
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)
