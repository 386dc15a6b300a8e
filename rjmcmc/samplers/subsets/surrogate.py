"""The surrogate: a normal likelihood and prior, under which terms are added, deleted and swapped."""

from collections.abc import Iterable

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.models.priors import transforms
from rjmcmc.models.subsets.prior import SubsetPrior
from rjmcmc.samplers.subsets.add_delete_swap import Gaussian
from rjmcmc.samplers.subsets.sweep import WIDENING, Likelihood

_SIGNIFICANT = 3.0  # standard errors
_FEWEST_SPARE_ROWS = 5
_NEGATIVE, _LEAST_WEIGHT, _RIDGE = -1e-6, 1e-8, 1e-10  # as shares of the largest weight, or of their sum
_NEARLY_SINGULAR = 1e-8  # an eigenvalue of the correlation matrix


def with_rows(likelihood: Likelihood, weights: FloatArray, scores: FloatArray) -> Likelihood:
    """Give each row the log-likelihood `score * x - weight * x**2 / 2`, for x its linear predictor."""
    columns = likelihood.columns
    return likelihood._replace(curvature=(columns * weights) @ columns.T, slope=columns @ scores)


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


def needed_columns(likelihood: Likelihood, squares: float) -> BoolArray:
    """Mark the columns that least squares finds significant beside all the others, if it can fit them all.

    `squares` is the weighted sum of squares of the working response.
    """
    curvature, spare = likelihood.curvature, len(likelihood.y) - len(likelihood.slope)
    if spare < _FEWEST_SPARE_ROWS:
        return np.zeros(len(curvature), dtype=bool)
    inverse = np.linalg.inv(curvature + _RIDGE * curvature[0, 0] * np.eye(len(curvature)))
    estimates = inverse @ likelihood.slope
    variance = (squares - estimates @ likelihood.slope) / spare
    return estimates**2 > _SIGNIFICANT**2 * variance * np.diag(inverse)


def gaussian(prior: SubsetPrior, likelihood: Likelihood) -> Gaussian:
    elements, n = prior.coefficients.elements, prior.columns.shape[1]
    means = elements["arguments"][:, 0] * prior.sds
    sds = (
        elements["arguments"][:, 1] * prior.sds * np.where(elements["kind"] == transforms.NORMAL, 1, WIDENING)
    )
    means[0] -= prior.scales.centre
    precisions = np.divide(1, sds**2, out=np.zeros(len(sds)), where=sds > 0)

    # A prior on the user's intercept ties the centred one to the slopes.
    intercept = -prior.shifts if prior.raw_intercept else np.zeros(len(sds))
    intercept[0] = 1
    fixed, fixed_b = precisions[0] * np.outer(intercept, intercept), precisions[0] * means[0] * intercept
    own = np.flatnonzero(prior.mixture.blocks < 0)[1:]  # slopes that have priors of their own
    fixed[own, own] += precisions[own]
    fixed_b[own] += (precisions * means)[own]
    constants = np.zeros(len(sds))
    constants[own] = -np.log(sds[own]) - 0.5 * (precisions * means**2)[own]

    gram = np.zeros((0, 0))
    if np.any(prior.mixture.blocks[1:] != 0):  # a single block's precision shows any collinearity itself
        full = prior.columns @ prior.columns.T
        gram = full if np.linalg.eigvalsh(full)[0] < _NEARLY_SINGULAR * n else gram
    df = len(likelihood.y) - 1.0 if prior.fully_conjugate else 0.0
    return Gaussian(
        likelihood.curvature,
        fixed,
        likelihood.slope,
        fixed_b,
        constants,
        prior.mixture,
        gram,
        df,
        likelihood.squares,
    )
