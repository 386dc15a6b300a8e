"""Bayesian model averaging of forecasts (Raftery, Gneiting, Balabdaoui and Polakowski 2005).

p(y | f) = sum_k weights[k] Normal(y; intercept[k] + slope[k] f[k], sd^2)
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import erf, logsumexp, ndtr, ndtri

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.criteria.inputs import real_array, require_finite
from rjmcmc.criteria.stacking import stacking_weights
from rjmcmc.errors import InputError

FEWEST_ROWS = 5
LEAST_WEIGHT = 0.01  # members that hold less between them were not calibrated to forecast alone
_PLAIN_STEPS, _MOST_STEPS, _LEAST_MOVE = 200, 500, 1e-8
_ROUNDING = 16 * np.finfo(float).eps
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_QUANTILE_TOLERANCE = 1e-12  # in component sds
_EXACT, _DUPLICATE = 1e-10, 1e-7  # relative sizes of an error that is none, and of a gap between members


@dataclass(frozen=True)
class Forecast:
    """A mixture of normals for each row. Methods take and return a value per row; NaN is no forecast."""

    centres: FloatArray  # (row, member): the forecasts once corrected
    weights: FloatArray  # (row, member)
    component_sd: float

    @property
    def mean(self) -> FloatArray:
        return (self.weights * self.centres).sum(axis=1)

    @property
    def sd(self) -> FloatArray:
        """The spread between the members and that within each, together."""
        between = (self.weights * self._scores(self.mean) ** 2).sum(axis=1)
        return self.component_sd * np.sqrt(between + 1)

    def cdf(self, values: FloatArray) -> FloatArray:
        return (self.weights * ndtr(self._scores(values))).sum(axis=1)

    def log_density(self, values: FloatArray) -> FloatArray:
        return logsumexp(self.log_components(values), axis=1)

    def log_components(self, values: FloatArray) -> FloatArray:
        """Return the log of each member's term of the density, as a (row, member) array."""
        with np.errstate(divide="ignore"):
            log_weights = np.log(self.weights)
        return log_weights - self._scores(values) ** 2 / 2 - math.log(self.component_sd) - _LOG_ROOT_TWO_PI

    def quantile(self, probability: float) -> FloatArray:
        """Bisect between the least and the greatest of the components' own quantiles."""
        own = self.centres + self.component_sd * ndtri(probability)
        low, high = own.min(axis=1), own.max(axis=1)
        while True:
            middle = low / 2 + high / 2
            if not np.any(
                (high - low > _QUANTILE_TOLERANCE * self.component_sd) & (low < middle) & (middle < high)
            ):
                return middle
            below = self.cdf(middle) < probability
            low, high = np.where(below, middle, low), np.where(below, high, middle)

    def crps(self, values: FloatArray) -> FloatArray:
        """Return E|X - y| - E|X - X'| / 2, for independent X and X' from the mixture."""
        miss = (self.weights * _mean_absolute(self._scores(values), 1)).sum(axis=1)
        spread = sum(
            weight * (self.weights * _mean_absolute(self._scores(centre), math.sqrt(2))).sum(axis=1)
            for weight, centre in zip(self.weights.T, self.centres.T, strict=True)
        )
        return self.component_sd * (miss - spread / 2)

    def _scores(self, values: FloatArray) -> FloatArray:
        return (values[:, None] - self.centres) / self.component_sd


@dataclass(frozen=True)
class Ensemble:
    """What training found. The arrays run over members."""

    intercept: FloatArray
    slope: FloatArray
    weights: FloatArray
    sd: float
    converged: bool
    original: IntArray  # the first member that equals each once corrected; usually itself

    def forecast(self, forecasts: ArrayLike) -> Forecast:
        """Combine (row, member) forecasts. Where one is NaN, the others share its weight."""
        centres = self.intercept + self.slope * _matrix(forecasts, len(self.weights))
        absent = np.isnan(centres)
        weights = np.where(absent, 0, self.weights)
        held = weights.sum(axis=1, keepdims=True)
        # An absent member has no weight, so any centre will do for it.
        centres = np.where(absent, np.fmax.reduce(centres, axis=1, keepdims=True), centres)
        blank = np.where(held < LEAST_WEIGHT, np.nan, 0)
        return Forecast(centres + blank, weights / (held + blank), self.sd)


def fit_ensemble(
    observed: ArrayLike, forecasts: ArrayLike, bias: str = "regression", names: Sequence[str] = ()
) -> Ensemble:
    """Correct each member's bias, then find the weights and the common sd by maximum likelihood.

    Parameters
    ----------
    observed, forecasts
        Shapes ``(rows,)`` and ``(rows, members)``, with nothing missing.
    bias
        "regression" for least squares of the observations on each member; "additive" for a slope of 1.
    names
        What messages call the members.
    """
    if bias not in ("regression", "additive"):
        raise InputError(f"bias must be 'regression' or 'additive', not {bias!r}.")
    y, f = real_array(observed, "The observations").astype(float), _matrix(forecasts)
    if y.shape != f.shape[:1]:
        raise InputError(f"{len(f)} rows of forecasts need as many observations, not shape {y.shape}.")
    require_finite(y, "The observation", ("row",))
    require_finite(f, "The forecast", ("row", "member"))
    if len(y) < FEWEST_ROWS:
        raise InputError(f"Training needs at least {FEWEST_ROWS} rows, but there are {len(y)}. Add rows.")
    if y.min() == y.max():
        raise InputError(f"Every observation is {y[0]:g}. Train on rows where they vary.")

    unit = np.ptp(y)  # so that no square overflows, and EM stops at the same step in any units
    slope = np.array([_slope(member, y) if bias == "regression" else 1.0 for member in f.T])
    intercept = y.mean() - slope * f.mean(axis=0)
    errors = (y[:, None] - intercept - slope * f) / unit
    # The likelihood has no maximum if some member is exact in every row.
    exact = np.abs(errors) <= _EXACT + _ROUNDING * (np.abs(y).max() + np.abs(slope * f)) / unit
    if exact.any(axis=1).all():
        best = int(exact.sum(axis=0).argmax())
        name = repr(names[best]) if names else f"member {best} (counting from 0)"
        raise InputError(
            f"Once corrected, {name}{'' if exact[:, best].all() else ' or another member'} equals every "
            "observation, so there is no error to learn from. Leave it out, or train on more rows."
        )
    # Duplicates are fitted as one, since nothing could decide how they split their weight.
    original = np.array(
        [np.argmax(np.abs(errors.T - e).max(axis=1) <= _DUPLICATE * e.std()) for e in errors.T]
    )
    distinct, group, copies = np.unique(original, return_inverse=True, return_counts=True)
    weights, variance, converged = _maximise(errors[:, distinct] ** 2, (y / unit).var(ddof=1))
    sd = float(unit * math.sqrt(variance))
    return Ensemble(intercept, slope, (weights / copies)[group], sd, converged, original)


def raw_crps(observed: FloatArray, forecasts: FloatArray) -> FloatArray:
    """Return each row's CRPS when the members that it has are taken as equally likely outcomes."""
    count = np.maximum(np.isfinite(forecasts).sum(axis=1), 1)
    miss = np.nansum(np.abs(forecasts - observed[:, None]), axis=1)
    spread = sum(np.nansum(np.abs(forecasts - member[:, None]), axis=1) for member in forecasts.T)
    return miss / count - spread / count**2 / 2


def _maximise(squares: FloatArray, variance: float) -> tuple[FloatArray, float, bool]:
    """Run EM on (row, member) squared errors; return the weights, the variance and whether they settled."""
    rows, members = squares.shape
    weights = np.full(members, 1 / members)
    excess = squares - squares.min(axis=1, keepdims=True)  # so that a row far from all does not underflow
    for step in range(_MOST_STEPS):
        before = np.append(weights, math.log(variance))
        log_kernel = excess * (-0.5 / variance)
        if step >= _PLAIN_STEPS:
            # EM crawls when members are alike. Given the sd, the best weights are those of stacking.
            weights = stacking_weights(log_kernel.T)
        z = weights * np.exp(log_kernel)  # the probability that a member is the best in a row
        z /= z.sum(axis=1, keepdims=True)
        weights, variance = z.mean(axis=0), np.vdot(z, squares) / rows
        if np.abs(np.append(weights, math.log(variance)) - before).max() < _LEAST_MOVE:
            return weights, variance, True
    return weights, variance, False


def _slope(member: FloatArray, y: FloatArray) -> float:
    spread = np.ptp(member)
    if spread <= _ROUNDING * np.abs(member).max():
        return 0.0  # a constant member forecasts the mean
    x = (member - member.mean()) / spread
    return x @ (y - y.mean()) / (x @ x) / spread


def _mean_absolute(mean: FloatArray, sd: float) -> FloatArray:
    """Return E|Z| for a normal Z."""
    score = mean / sd
    return 2 * sd * np.exp(-(score**2) / 2 - _LOG_ROOT_TWO_PI) + mean * erf(score / math.sqrt(2))


def _matrix(forecasts: ArrayLike, members: int | None = None) -> FloatArray:
    values = real_array(forecasts, "The forecasts").astype(float)
    if values.ndim != 2 or not values.shape[1] or members not in (None, values.shape[1]):
        raise InputError(f"The forecasts need shape (rows, {members or 'members'}), not {values.shape}.")
    require_finite(np.where(np.isnan(values), 0, values), "The forecast", ("row", "member"))
    return values
