"""Polynomial regression of unknown degree under a g-prior."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.checks import positive_number, whole_number
from rjmcmc.errors import InputError
from rjmcmc.formulas import Response
from rjmcmc.models.data import require_variation
from rjmcmc.models.g_prior import EXACT_FIT, GPrior, least_squares_maximum
from rjmcmc.models.observations import observed_rows, response_in
from rjmcmc.models.polynomial.degree_range import (
    MAX_DEGREE,
    USUAL_MAX_DEGREE,
    default_max_degree,
    degree_index,
    highest_tried,
    identified,
    power_labels,
)
from rjmcmc.models.response import given_formulas, has_two_outcomes
from rjmcmc.models.space import FitOptions, ModelSpace, NotApplicable
from rjmcmc.numerics.distributions import is_bulk, ndtr
from rjmcmc.numerics.normal import normal_cdf
from rjmcmc.records import Dataset, Draws, Note
from rjmcmc.tables import Table

_NEGLIGIBLE_LOG_MASS = -80.0  # of a value of g, given the rows that were fitted
_CANCELLATION = 1e-6  # the least share of a sum of squares that a subtraction may leave
_ROWS_IN_A_BLOCK = 1000
_FEWEST_SPARE_ROWS = 4  # beyond the degree, for the residuals to say anything of the noise
_INFLATED = 4  # times the residual sum of squares, at which sigma is doubled


@dataclass(frozen=True)
class Polynomial:
    """Polynomials in column `x` of degree 0 to `max_degree`, as rival models for column `y`.

    By default the degrees are 0 to 6, and any higher ones that the evidence supports.
    Under the normal family, the intercept and the log of the noise have flat priors, and the other
    coefficients have Zellner and Siow's prior or, if `g` is given, Zellner's g-prior. Other families have
    the default priors of `Regression`. The default family is normal; bernoulli for 0 and 1 or two labels;
    binomial with `trials`, a column. `y` may have weights, censoring or ordered levels, as in a formula.
    `link`, `sigma`, `shape` and `zi` are as for `Regression`.
    """

    x: str
    y: str
    max_degree: int | None = None
    g: float | None = None
    family: str | None = None
    trials: str | None = None
    link: str | None = None
    sigma: str | None = None
    shape: str | None = None
    zi: str | None = None

    def __post_init__(self) -> None:
        if self.max_degree is not None:
            object.__setattr__(self, "max_degree", whole_number("max_degree", self.max_degree, 0, MAX_DEGREE))
        if self.g is not None:
            object.__setattr__(self, "g", positive_number("g", self.g, below=1e100))

    def bind(self, table: Table) -> ModelSpace:
        response = response_in(self.y, table.has)
        if table.resolve(self.x) == table.resolve(response.column):
            raise InputError(f"x and y are both the column {table.resolve(self.x)!r}. Name two columns.")
        is_plain = response == Response(response.text, response.column, weights=response.weights)
        family = self.family
        if family is None and is_plain:
            family = "binomial" if self.trials or has_two_outcomes(table, response.column) else "normal"
        right_sides = given_formulas(sigma=self.sigma, shape=self.shape, zi=self.zi)
        is_normal = str(family).lower() in ("normal", "gaussian") and self.link in (None, "identity")
        if self.trials or right_sides or not (is_plain and is_normal):
            from rjmcmc.models.polynomial.other_families import bind_degrees

            if self.g is not None:
                raise InputError(
                    f"g belongs to the prior of a plain normal response. Leave it out for {family or self.y}."
                )
            return bind_degrees(table, replace(self, family=family), right_sides)
        names = [self.x, response.column, *(name for name, _ in response.uses)]
        data = observed_rows(table, names, (), [response], [False])
        if len(data) < 3:
            raise InputError(f"A polynomial needs at least 3 complete rows, and the table has {len(data)}.")
        require_variation(data, response.column)
        return PolynomialSpace(replace(self, family=family), data)


class PolynomialSpace(ModelSpace):
    """The polynomials on a table, reduced to sufficient statistics in an orthonormal basis.

    There the g-prior makes every coefficient but the intercept independently N(0, g sigma**2).
    """

    kind = "polynomial"
    proper, discrete = False, False

    def __init__(self, candidates: Polynomial, data: Dataset, width: float = 1.0) -> None:
        """`width` multiplies the prior scale of the coefficients."""
        self.data, self.covariates = data, (candidates.x,)
        self.response = response_in(candidates.y, data.columns.__contains__).column
        self.prior, self.level = GPrior.of(candidates.g, len(data), width), float(self.observed.mean())
        max_degree, added = candidates.max_degree, 0
        self._of_all: FloatArray | None = None
        if max_degree is None:
            max_degree = default_max_degree(self._log_evidence_of_all(candidates.x), len(data))
            added = max_degree - USUAL_MAX_DEGREE
        self.candidates = replace(candidates, max_degree=max_degree)
        self.basis, values, notes = identified(data, candidates.x, max_degree)
        self._fit(values)
        self.index = degree_index(
            self.basis.degree, max_degree, added, partial(self._log_evidence_of_all, candidates.x)
        )
        self.notes = (*notes, *self._noise_notes())

    def _fit(self, values: FloatArray) -> None:
        """Reduce the data to each degree's sums of squares, and find the posterior of g at each."""
        centred = self.observed - self.level
        self.least_squares = values @ centred
        # Summed from the top, since subtracting from the total loses a near-perfect fit's residuals.
        unexplained = np.sum((centred - self.least_squares @ values) ** 2)
        rss = unexplained + np.append(np.cumsum(self.least_squares[:0:-1] ** 2)[::-1], 0.0)
        self.is_exact, self.rss = rss <= EXACT_FIT * rss[0], np.maximum(rss, EXACT_FIT * rss[0])
        explained = np.append(0.0, np.cumsum(self.least_squares[1:] ** 2))
        self.posteriors = [
            self.prior.posterior(len(centred), degree, self.rss[degree], explained[degree])
            for degree in range(len(values))
        ]

    def log_evidence(self) -> FloatArray:
        return np.array([posterior.log_evidence for posterior in self.posteriors])

    def _log_evidence_of_all(self, x: str) -> FloatArray:
        """Return that of every degree worth trying, whether or not it is a candidate."""
        if self._of_all is None:
            widest = copy.copy(self)
            widest._fit(identified(self.data, x, highest_tried(len(self.data)))[1])
            self._of_all = widest.log_evidence()
        return self._of_all

    def max_log_likelihood(self, degree: int) -> float:
        if self.is_exact[degree]:
            return math.inf
        return float(least_squares_maximum(self.rss[degree], len(self.data)))

    def free_parameters(self, model: int) -> int:
        return model + 2

    def nested(self, small: int, large: int) -> bool:
        return small < large

    def with_prior_scale(self, factor: float) -> "PolynomialSpace":
        return PolynomialSpace(self.candidates, self.data, factor)

    def exact_loo(self, degree: int, rows: IntArray) -> FloatArray:
        """Return each row's log density given all the others.

        Given g it is a Student-t's, and its reciprocal is averaged over the posterior of g given every row.
        """
        found = np.empty(len(rows))
        for start in range(0, len(rows), _ROWS_IN_A_BLOCK):
            found[start : start + _ROWS_IN_A_BLOCK] = self._deleted(
                degree, rows[start : start + _ROWS_IN_A_BLOCK]
            )
        return found

    def _deleted(self, degree: int, rows: IntArray) -> FloatArray:
        posterior, values = self.posteriors[degree], self._basis_at(degree, rows)
        slopes, leverage = self.least_squares[1 : degree + 1] @ values[1:], np.sum(values[1:] ** 2, axis=0)
        residual = self.observed[rows] - self.level - self.least_squares[0] * values[0] - slopes
        spare = 1 - values[0] ** 2 - leverage
        # The deletion formulas cancel where a row has nearly all the leverage, or all the residual.
        is_stable = (spare > _CANCELLATION) & (residual**2 < (1 - _CANCELLATION) * spare * self.rss[degree])

        lost = 1 / (1 + posterior.g[:, None])  # not g / (1 + g), which rounds to 1 in a close fit
        spare, error = (spare + lost * leverage)[:, is_stable], (residual + lost * slopes)[:, is_stable]
        squares = posterior.squares[:, None] - error**2 / spare
        given_g = _log_student(error / spare, squares / spare, len(self.data) - 2)
        found = np.empty(len(rows))
        found[is_stable] = -np.logaddexp.reduce(posterior.log_mass[:, None] - given_g)
        found[~is_stable] = [self.held_out(degree, row[None])[0][0] for row in rows[~is_stable]]
        return found

    def held_out(self, degree: int, rows: IntArray) -> tuple[FloatArray, float]:
        df = len(self.data) - len(rows) - 1
        if df < 1:
            raise InputError("A fold leaves fewer than 2 rows to fit. Use more folds.")
        values = self._basis_at(degree, slice(None))
        centred, kept = self.observed - self.level, np.delete(np.arange(len(self.data)), rows)
        # With the intercept summed out, a singular value decomposition makes ridge regression diagonal.
        means, level = values[1:, kept].mean(axis=1, keepdims=True), centred[kept].mean()
        axes, lengths, scores = np.linalg.svd(values[1:, kept] - means, full_matrices=False)
        projected = scores @ (centred[kept] - level)
        rss = max(np.sum((centred[kept] - level - projected @ scores) ** 2), EXACT_FIT * self.rss[0])
        along = axes.T @ (values[1:, rows] - means)
        across = (
            np.sum((values[1:, rows] - means - axes @ along) ** 2, axis=0) if len(lengths) < degree else 0.0
        )

        g, log_mass = self.prior.quadrature(degree)
        gain = 1 + g[:, None] * lengths**2
        squares = rss + np.sum(projected**2 / gain, axis=1)
        log_joint = log_mass - 0.5 * (np.log(gain).sum(axis=1) + df * np.log(squares))
        log_evidence, elpd = np.logaddexp.reduce(log_joint), np.full(len(rows), -np.inf)
        for node in np.flatnonzero(log_joint - log_evidence > _NEGLIGIBLE_LOG_MASS):
            error = centred[rows] - level - (g[node] * lengths * projected / gain[node]) @ along
            spread = 1 + 1 / len(kept) + g[node] * (across + (1 / gain[node]) @ along**2)
            log_density = _log_student(error, squares[node] * spread, df)
            elpd = np.logaddexp(elpd, log_joint[node] - log_evidence + log_density)
        return elpd, float(log_evidence)

    def _basis_at(self, degree: int, rows: IntArray | slice) -> FloatArray:
        return self.basis.at(self.data.columns[self.candidates.x][rows])[: degree + 1]

    def variables(self, orthogonal: FloatArray, sigma: FloatArray) -> dict[str, FloatArray]:
        """Name the draws, adding the coefficients of the powers of x in the user's units."""
        terms = orthogonal.shape[-1]
        with np.errstate(over="ignore", invalid="ignore"):  # x**30 in extreme units; scoring never uses these
            coefficient = orthogonal @ self.basis.powers()[:terms, :terms]
        coefficient[..., 0] += self.level
        return {"coefficient": coefficient, "sigma": sigma, "orthogonal": orthogonal}

    def fit_options(self) -> FitOptions:
        is_binary = set(self.observed) <= {0, 1}  # which would be Bernoulli by default
        return FitOptions(self.describe() | {"family": "normal" if is_binary else None})

    def describe(self) -> dict[str, Any]:
        own = self.candidates
        return {
            "kind": self.kind,
            "x": own.x,
            "y": own.y,
            "max_degree": own.max_degree,
            "g": own.g,
            "family": own.family,
            "trials": own.trials,
        }

    @classmethod
    def restore(cls, data: Dataset, description: Mapping[str, Any]) -> "PolynomialSpace":
        candidates = Polynomial(
            x=description["x"],
            y=description["y"],
            max_degree=description["max_degree"],
            g=description["g"],
            family=description["family"],
            trials=description["trials"],
        )
        return cls(candidates, data)

    def priors(self, model: int | None) -> list[str]:
        if model is not None:
            return []
        return ["Intercept, log(sigma) ~ flat", f"other coefficients ~ {self.prior}"]

    def parameters(self, model: int | None, draws: Draws) -> dict[str, FloatArray]:
        labels = [] if model is None else power_labels(self.candidates.x, model)
        coefficients = {label: draws.variables["coefficient"][..., j] for j, label in enumerate(labels)}
        return coefficients | {"sigma": draws.variables["sigma"]}

    def log_likelihood(self, draws: Draws, data: Dataset) -> FloatArray:
        sigma = draws.pooled("sigma")
        values = self._curve(draws, data)
        values -= (data.columns[self.response] - self.level)[:, None]
        values *= values
        values *= -0.5 / sigma**2
        values -= np.log(sigma * math.sqrt(2 * math.pi))
        return values

    def moments(self, draws: Draws, data: Dataset) -> tuple[FloatArray, FloatArray]:
        if len(self.data) <= 3:
            raise NotApplicable("With only 3 rows, a new observation has no finite variance.")
        predictive = self.predictive(draws, data)
        return predictive.mean, predictive.variance

    def predictive(self, draws: Draws, data: Dataset) -> "_Normal":
        mean = self._curve(draws, data)
        mean += self.level
        sigma = draws.pooled("sigma")
        variance = sigma**2 if len(self.data) > 3 else np.inf  # finite in each draw, but not over them
        return _Normal(mean, np.broadcast_to(variance, mean.shape), sigma)

    def deviance_at_mean(self, model: int | None, draws: Draws) -> float:
        orthogonal = draws.variables["orthogonal"].mean(axis=(0, 1), keepdims=True)
        sigma = np.exp(np.log(draws.variables["sigma"]).mean(keepdims=True))
        return self.deviance(Draws(draws.model[:1, :1], {"orthogonal": orthogonal, "sigma": sigma})).item()

    def _curve(self, draws: Draws, data: Dataset) -> FloatArray:
        orthogonal = draws.pooled("orthogonal")
        return self.basis.at(data.columns[self.candidates.x])[: orthogonal.shape[1]].T @ orthogonal.T

    def _noise_notes(self) -> list[Note]:
        best = int(np.argmax(self.log_evidence()))
        if len(self.data) - best < _FEWEST_SPARE_ROWS:
            return []
        if self.prior.fixed and self.posteriors[best].squares[0] >= _INFLATED * self.rss[best]:
            text = (
                f"The curve fits far more closely than the g-prior with g = {self.prior.scale:g} expects, so "
                "sigma and the intervals are over twice what the residuals suggest, and small terms may be "
                "missed. Fit again without --g, so that the data choose it."
            )
            return [Note(None, text, code="model")]
        if self.is_exact[best]:
            return [
                Note(
                    None,
                    f"Degree {best} fits every row exactly, so sigma is only rounding error.",
                    code="model",
                )
            ]
        return []


def _log_student(residual: FloatArray, squares: FloatArray, df: int) -> FloatArray:
    """Return a Student-t log density whose squared scale is `squares / df`."""
    constant = math.lgamma((df + 1) / 2) - math.lgamma(df / 2)
    return constant - 0.5 * np.log(math.pi * squares) - (df + 1) / 2 * np.log1p(residual**2 / squares)


@dataclass(frozen=True)
class _Normal:
    mean: FloatArray
    variance: FloatArray
    sigma: FloatArray
    discrete = False

    def cdf(self, values: FloatArray, rows: IntArray) -> FloatArray:
        return (ndtr if is_bulk() else normal_cdf)((values[:, None] - self.mean[rows]) / self.sigma)
