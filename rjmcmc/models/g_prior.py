"""Zellner's (1986) g-prior for normal linear models, with g fixed or mixed as by Zellner and Siow (1980).

The intercept and log sigma have flat priors, and the slopes are N(0, g sigma**2 inverse(X'X)) for centred X.
Given g everything has a closed form (Liang et al. 2008), so a mixture needs only quadrature over log g.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray

# Residuals under this share of the total sum of squares are rounding. They would make the evidence infinite.
EXACT_FIT = 1e-24
_LARGEST_STEP = 0.25  # in log g
_LOG_G_ABOVE_N = 110.0  # past the posterior of an exact fit, by enough for the prior's tail to vanish
_LOWER_TAIL = 60  # the grid starts where the prior's exp(-n / 2g) is under exp(-60)


def least_squares_maximum(rss: Any, rows: int) -> Any:
    """Return a normal linear model's maximum log-likelihood, from one or many residual sums of squares."""
    return -rows / 2 * (np.log(2 * math.pi * rss / rows) + 1)


class GPrior(NamedTuple):
    """With `fixed`, g is `scale`. Otherwise g ~ InverseGamma(1/2, scale / 2), and the slopes are Cauchy."""

    scale: float
    fixed: bool

    @classmethod
    def of(cls, g: float | None, rows: int, width: float = 1.0) -> "GPrior":
        """`width` multiplies the slopes' prior scale."""
        return cls(width**2 * (rows if g is None else g), g is not None)

    def __str__(self) -> str:
        if self.fixed:
            return f"Zellner's g-prior, g = {self.scale:g}"
        return f"Zellner-Siow prior, g ~ inverse_gamma(0.5, {self.scale / 2:g})"

    def quadrature(self, slopes: int) -> tuple[FloatArray, FloatArray]:
        """Return values of g and their log prior masses, by the trapezoidal rule in log g."""
        if self.fixed:
            return np.array([self.scale]), np.zeros(1)
        step = min(_LARGEST_STEP, (slopes + 1) ** -0.5)  # under the posterior sd of log g
        log_ratio = np.arange(-math.log(2 * (slopes + _LOWER_TAIL)), _LOG_G_ABOVE_N, step)  # of g to scale
        log_density = -0.5 * (math.log(2 * math.pi) + log_ratio + np.exp(-log_ratio))
        return self.scale * np.exp(log_ratio), log_density + math.log(step)

    def posterior(self, rows: int, slopes: int, rss: float, explained: float) -> "PosteriorOfG":
        """Take the sums of squares that least squares leaves and explains, about the mean."""
        g, log_mass = self.quadrature(slopes)
        squares = rss + explained / (1 + g)
        constant = math.lgamma((rows - 1) / 2) - math.log(rows) / 2
        joint = log_mass + constant - slopes / 2 * np.log1p(g) - (rows - 1) / 2 * np.log(math.pi * squares)
        log_evidence = float(np.logaddexp.reduce(joint))
        return PosteriorOfG(g, joint - log_evidence, squares, log_evidence)


class PosteriorOfG(NamedTuple):
    g: FloatArray
    log_mass: FloatArray
    squares: FloatArray  # given g, sigma**2 is this over a chi-squared with rows - 1 degrees of freedom
    log_evidence: float

    def mean(self, values: FloatArray) -> float:
        return float(np.exp(self.log_mass) @ values)

    def shrinkage(self) -> float:
        """Return the mean of g / (1 + g), to full precision even where it is near 0 or 1."""
        kept, lost = self.mean(self.g / (1 + self.g)), self.mean(1 / (1 + self.g))
        return kept / (kept + lost)
