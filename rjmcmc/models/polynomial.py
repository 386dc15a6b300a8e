"""Polynomial regression of unknown degree under Zellner's (1986) g-prior."""

import math
from collections.abc import Container
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.checks import positive_number, whole_number
from rjmcmc.errors import InputError
from rjmcmc.models.columns import complete_rows, require_variation
from rjmcmc.models.response import has_two_outcomes
from rjmcmc.models.space import Limit, NotApplicable, Space
from rjmcmc.numerics.orthogonal import OrthogonalBasis
from rjmcmc.records import Dataset, Draws, Note
from rjmcmc.tables import Table

MAX_DEGREE = 30


@dataclass(frozen=True)
class Polynomial:
    """Polynomials in column `x` of degree 0 to `max_degree`, as rival models for column `y`.

    Under the normal family, the intercept and the log of the noise have flat priors, and the other
    coefficients have Zellner's g-prior; `g` defaults to the number of rows. Other families have the
    default priors of `Regression`. The default family is normal; bernoulli for 0 and 1 or two labels;
    binomial with `trials`, a column.
    """

    x: str
    y: str
    max_degree: int = 6
    g: float | None = None
    family: str | None = None
    trials: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "max_degree", whole_number("max_degree", self.max_degree, 0, MAX_DEGREE))
        if self.g is not None:
            object.__setattr__(self, "g", positive_number("g", self.g, below=1e100))

    def bind(self, table: Table) -> Space:
        if table.resolve(self.x) == table.resolve(self.y):
            raise InputError(f"x and y are both the column {table.resolve(self.y)!r}. Name two columns.")
        if self.family is None:
            is_binomial = self.trials or has_two_outcomes(table, self.y)
            return replace(self, family="binomial" if is_binomial else "normal").bind(table)
        if self.trials or str(self.family).lower() not in ("normal", "gaussian"):
            from rjmcmc.models.regression.degrees import bind_degrees

            if self.g is not None:
                raise InputError(f"g belongs to the normal family's prior. Leave it out for {self.family}.")
            return bind_degrees(self, table)
        data = complete_rows(table, [self.x, self.y])
        if len(data) < 3:
            raise InputError(f"A polynomial needs at least 3 complete rows, and the table has {len(data)}.")
        require_variation(data, self.y)
        return PolynomialSpace(self, data)


def identified(data: Dataset, x: str, max_degree: int) -> tuple[OrthogonalBasis, FloatArray, list[Note]]:
    """Return the basis to the highest degree that x identifies, its values, and a note on any left out."""
    require_variation(data, x)
    distinct = len(np.unique(data.columns[x]))
    basis, values = OrthogonalBasis.fit(data.columns[x], min(max_degree, distinct - 1))
    degrees = ", ".join(f"degree {degree}" for degree in range(basis.degree + 1, max_degree + 1))
    text = f"Left out, because the {distinct} distinct values of {x!r} cannot identify them: {degrees}."
    return basis, values, [Note(None, text)] if degrees else []


def power_labels(x: str, degree: int, taken: Container[str] = ()) -> list[str]:
    """`taken` holds the labels of any other parameters, which a column's name must not hide."""
    first = f"{x}^1" if x in ("Intercept", "sigma") or x in taken else x
    return ["Intercept", first, *(f"{x}^{power}" for power in range(2, degree + 1))][: degree + 1]


class PolynomialSpace(Space):
    """The polynomials on a table, reduced to sufficient statistics in an orthonormal basis.

    There the g-prior makes every coefficient but the intercept independently N(0, g sigma**2).
    """

    proper, discrete, closed_form = False, False, True

    def __init__(self, candidates: Polynomial, data: Dataset) -> None:
        self.g = candidates.g or float(len(data))
        self.candidates = replace(candidates, g=self.g)
        self.data, self.response, self.covariates = data, candidates.y, (candidates.x,)
        self.basis, values, notes = identified(data, candidates.x, candidates.max_degree)
        self.sizes = np.arange(self.basis.degree + 1)
        self.names = tuple(f"degree {degree}" for degree in self.sizes)
        self.left_out = candidates.max_degree - self.basis.degree

        self.level = float(self.observed.mean())
        centred = self.observed - self.level
        self.least_squares = values @ centred
        # Summed from the top, since subtracting from the total loses a near-perfect fit's residuals.
        unexplained = np.sum((centred - self.least_squares @ values) ** 2)
        self.rss = unexplained + np.append(np.cumsum(self.least_squares[:0:-1] ** 2)[::-1], 0.0)
        explained = np.append(0.0, np.cumsum(self.least_squares[1:] ** 2))
        self.posterior_rss = self.rss + explained / (1 + self.g)
        self.notes = (*notes, *self._overstated_noise())

    def log_evidence(self) -> FloatArray:
        """Return each degree's log marginal likelihood in closed form (Liang et al. 2008)."""
        n = len(self.data)
        constant = math.lgamma((n - 1) / 2) - (n - 1) / 2 * math.log(math.pi) - math.log(n) / 2
        return constant - self.sizes / 2 * math.log1p(self.g) - (n - 1) / 2 * np.log(self.posterior_rss)

    def max_log_likelihood(self, degree: int) -> float:
        n, is_exact = len(self.data), self.rss[degree] <= 1e-26 * self.rss[0]
        return math.inf if is_exact else -n / 2 * (math.log(2 * math.pi * self.rss[degree] / n) + 1)

    def free_parameters(self, model: int) -> int:
        return model + 2

    def limit(self) -> Limit:
        return Limit("degree", "--max-degree", MAX_DEGREE, self.candidates.x)

    def nested(self, small: int, large: int) -> bool:
        return small < large

    def widened(self, factor: float) -> "PolynomialSpace":
        return PolynomialSpace(replace(self.candidates, g=self.g * factor**2), self.data)

    def exact_loo(self, degree: int, rows: IntArray) -> FloatArray:
        """Return each row's log density given all the others, which is a Student-t's."""
        values, residual, shrinkage = self._residuals(degree, rows)
        spare = 1 - shrinkage @ values**2
        squares = self.posterior_rss[degree] - residual**2 / spare
        return _log_student(residual / spare, squares / spare, len(self.data) - 2, self.posterior_rss[degree])

    def held_out(self, degree: int, rows: IntArray) -> tuple[FloatArray, float]:
        values, residual, shrinkage = self._residuals(degree, rows)
        precision = np.diag(1 / shrinkage) - values @ values.T
        shift, df = np.linalg.solve(precision, values @ residual), len(self.data) - len(rows) - 1
        if df < 1:
            raise InputError("A fold leaves fewer than 2 rows to fit. Use more folds.")
        squares = max(
            self.posterior_rss[degree] - residual @ residual - shift @ values @ residual,
            1e-15 * self.posterior_rss[degree],
        )
        spread = 1 + np.sum(values * np.linalg.solve(precision, values), axis=0)
        log_evidence = -0.5 * (
            degree * math.log(self.g) + np.linalg.slogdet(precision)[1] + df * math.log(squares)
        )
        return _log_student(residual + shift @ values, squares * spread, df, squares), log_evidence

    def _residuals(self, degree: int, rows: IntArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        values = self.basis.at(self.data.columns[self.candidates.x][rows])[: degree + 1]
        shrinkage = np.append(1.0, np.full(degree, self.g / (1 + self.g)))
        fitted = (shrinkage * self.least_squares[: degree + 1]) @ values
        return values, self.observed[rows] - self.level - fitted, shrinkage

    def variables(self, orthogonal: FloatArray, sigma: FloatArray) -> dict[str, FloatArray]:
        """Name the draws, adding the coefficients of the powers of x in the user's units."""
        terms = orthogonal.shape[-1]
        with np.errstate(over="ignore", invalid="ignore"):  # x**30 in extreme units; scoring never uses these
            coefficient = orthogonal @ self.basis.powers()[:terms, :terms]
        coefficient[..., 0] += self.level
        return {"coefficient": coefficient, "sigma": sigma, "orthogonal": orthogonal}

    def describe(self) -> dict[str, Any]:
        return {"kind": "polynomial", **asdict(self.candidates)}

    @classmethod
    def restore(cls, data: Dataset, **description: Any) -> "PolynomialSpace":
        return cls(Polynomial(**description), data)

    def priors(self, model: int | None) -> list[str]:
        if model is not None:
            return []
        return ["Intercept, log(sigma) ~ flat", f"other coefficients ~ Zellner's g-prior, g = {self.g:g}"]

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
        mean = self._curve(draws, data) + self.level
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

    def _overstated_noise(self) -> list[Note]:
        best = int(np.argmax(self.log_evidence()))
        if len(self.data) - best < 4 or self.posterior_rss[best] < 4 * self.rss[best]:
            return []
        text = (
            f"The curve fits far more closely than the g-prior with g = {self.g:g} expects, so sigma and "
            "the intervals are over twice what the residuals suggest, and small terms may be missed. "
            "A larger g (--g) allows for so close a fit."
        )
        return [Note(None, text)]


def _log_student(residual: FloatArray, squares: FloatArray, df: int, usual: float) -> FloatArray:
    """Return a Student-t log density whose squared scale is `squares / df`."""
    squares = np.maximum(squares, 1e-15 * usual)  # the other rows may all be equal
    constant = math.lgamma((df + 1) / 2) - math.lgamma(df / 2)
    return constant - 0.5 * np.log(math.pi * squares) - (df + 1) / 2 * np.log1p(residual**2 / squares)


@dataclass(frozen=True)
class _Normal:
    mean: FloatArray
    variance: FloatArray
    sigma: FloatArray
    discrete = False

    def cdf(self, values: FloatArray, rows: IntArray) -> FloatArray:
        from scipy.special import ndtr

        return ndtr((values[:, None] - self.mean[rows]) / self.sigma)
