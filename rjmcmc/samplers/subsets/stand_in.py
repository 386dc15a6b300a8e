"""The normal likelihood and prior that stand in for the true ones while terms are flipped."""

from collections.abc import Iterable

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.models import transforms
from rjmcmc.models.regression.subset_prior import SubsetPrior
from rjmcmc.samplers.subsets.flips import Gaussian
from rjmcmc.samplers.subsets.moves import WIDENING, Likelihood

_SIGNIFICANT = 3.0  # standard errors


def with_rows(likelihood: Likelihood, weights: FloatArray, pulls: FloatArray) -> Likelihood:
    """Give each row the log-likelihood `pull * x - weight * x**2 / 2`, for x its linear predictor."""
    columns = likelihood.columns
    return likelihood._replace(curvature=(columns * weights) @ columns.T, slope=columns @ pulls)


def averaged(samples: Iterable[tuple[FloatArray, FloatArray, FloatArray]]) -> tuple[FloatArray, FloatArray]:
    """Return weights and pulls that match some draws' linear predictors, slopes and curvatures on average."""
    totals, count = np.zeros(1), 0
    for linear, slopes, curvatures in samples:
        totals, count = totals + np.stack([linear, slopes, curvatures, slopes**2]), count + 1
    linear, slopes, weights, information = totals / count
    if weights.min() < -1e-6 * weights.max():  # a Student-t outlier's; the expected information is positive
        weights = np.full(len(weights), information.mean())
    weights = np.maximum(weights, 1e-8 * weights.max())
    return weights, slopes + weights * linear


def needed_columns(likelihood: Likelihood, squares: float) -> BoolArray:
    """Mark the columns that least squares finds significant beside all the others, if it can fit them all.

    `squares` is the weighted sum of squares of the working response.
    """
    curvature, spare = likelihood.curvature, len(likelihood.y) - len(likelihood.slope)
    if spare < 5:
        return np.zeros(len(curvature), dtype=bool)
    inverse = np.linalg.inv(curvature + 1e-10 * curvature[0, 0] * np.eye(len(curvature)))
    estimates = inverse @ likelihood.slope
    variance = (squares - estimates @ likelihood.slope) / spare
    return estimates**2 > _SIGNIFICANT**2 * variance * np.diag(inverse)


def gaussian(prior: SubsetPrior, likelihood: Likelihood) -> Gaussian:
    elements, n = prior.coefficients.elements, prior.columns.shape[1]
    gram = prior.columns @ prior.columns.T
    means = elements["arguments"][:, 0] * prior.sds
    sds = (
        elements["arguments"][:, 1] * prior.sds * np.where(elements["kind"] == transforms.NORMAL, 1, WIDENING)
    )
    means[0] -= prior.scales.centre
    precisions = np.divide(1, sds**2, out=np.zeros(len(sds)), where=sds > 0)

    # A prior on the user's intercept ties the centred one to the slopes.
    intercept = -prior.means / prior.sds * prior.raw_intercept
    intercept[0] = 1
    fixed, fixed_b = precisions[0] * np.outer(intercept, intercept), precisions[0] * means[0] * intercept
    if prior.independent:
        slopes = np.arange(1, len(sds))
        fixed[slopes, slopes] += precisions[1:]
        fixed_b[1:] += (precisions * means)[1:]
        constants = np.append(0.0, -np.log(sds[1:]) - 0.5 * (precisions * means**2)[1:])
        needs_gram = np.linalg.eigvalsh(gram)[0] < 1e-8 * n
        gram = gram if needs_gram else np.zeros((0, 0))
        return Gaussian(likelihood.curvature, fixed, likelihood.slope, fixed_b, constants, gram, 0.0, 0.0)

    precision = gram / (n * prior.spread**2)
    precision[0], precision[:, 0] = 0, 0
    constants = np.full(len(sds), -0.5 * np.log(n * prior.spread**2))
    scaled = likelihood.curvature + precision * prior.conjugate
    fixed += precision * (not prior.conjugate)
    return Gaussian(scaled, fixed, likelihood.slope, fixed_b, constants, gram, 0.5, 0.5 * prior.conjugate)
