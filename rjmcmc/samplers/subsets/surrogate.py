"""The surrogate: a normal likelihood and prior, under which terms are added, deleted and swapped."""

from collections.abc import Iterable

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.models.priors import transforms
from rjmcmc.models.subsets.prior import SubsetPrior
from rjmcmc.numerics.gram import NO_GRAM, Gram
from rjmcmc.numerics.orthogonal import is_well_conditioned
from rjmcmc.samplers.subsets.subset import Gaussian
from rjmcmc.samplers.subsets.sweep import WIDENING, Likelihood

_NEGATIVE, _LEAST_WEIGHT = -1e-6, 1e-8  # as shares of the largest weight


def with_rows(
    likelihood: Likelihood, weights: FloatArray, scores: FloatArray, stored: IntArray
) -> Likelihood:
    """Give each row the log-likelihood `score * x - weight * x**2 / 2`, for x its linear predictor."""
    columns = likelihood.columns
    return likelihood._replace(curvature=Gram.of(columns, weights).storing(stored), slope=columns @ scores)


def averaged(samples: Iterable[tuple[FloatArray, FloatArray, FloatArray]]) -> tuple[FloatArray, FloatArray]:
    """Return weights and scores that match draws' linear predictors, slopes and curvatures on average."""
    totals, count = np.zeros(1), 0
    for linear, slopes, curvatures in samples:
        totals, count = totals + np.stack([linear, slopes, curvatures, slopes**2]), count + 1
    linear, slopes, weights, information = totals / count
    if (
        weights.min() < _NEGATIVE * weights.max()
    ):  # a Student-t outlier's; the expected information is positive
        weights = np.full(len(weights), information.mean())
    weights = np.maximum(weights, _LEAST_WEIGHT * weights.max())
    return weights, slopes + weights * linear


def gaussian(prior: SubsetPrior, likelihood: Likelihood) -> Gaussian:
    """None of its Gram matrices has any entry stored yet."""
    elements = prior.elements
    means = elements["arguments"][:, 0] * prior.sds
    sds = (
        elements["arguments"][:, 1] * prior.sds * np.where(elements["kind"] == transforms.NORMAL, 1, WIDENING)
    )
    means[0] -= prior.scales.centre
    precisions = np.divide(1, sds**2, out=np.zeros(len(sds)), where=sds > 0)

    # A prior on the user's intercept ties the centred one to the slopes.
    intercept = -prior.shifts if prior.raw_intercept else np.zeros(len(sds))
    intercept[0] = 1
    ties, fixed_b = np.sqrt(precisions[0]) * intercept, precisions[0] * means[0] * intercept
    has_own = prior.mixture.blocks < 0  # a prior apart from the mixture and the intercept's
    has_own[0] = False
    precisions = np.where(has_own, precisions, 0.0)
    constants = np.zeros(len(sds))
    constants[has_own] = -np.log(sds[has_own]) - 0.5 * (precisions * means**2)[has_own]

    # A single block's precision shows any collinearity itself.
    is_shown = np.all(prior.mixture.blocks[1:] == 0) or is_well_conditioned(prior.columns)
    return Gaussian(
        likelihood.curvature,
        likelihood.slope,
        ties,
        precisions,
        fixed_b + precisions * means,
        constants,
        prior.mixture,
        NO_GRAM if is_shown else Gram.of(prior.columns, np.ones(prior.columns.shape[1])),
        len(likelihood.y) - 1.0 if prior.fully_conjugate else 0.0,
        likelihood.squares,
    )


def storing(gaussian: Gaussian, stored: IntArray) -> Gaussian:
    mixture = gaussian.mixture._replace(precision=gaussian.mixture.precision.storing(stored))
    return gaussian._replace(mixture=mixture, gram=gaussian.gram.storing(stored))
