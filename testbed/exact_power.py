"""The exact power of the likelihood-ratio test of a quadratic against a line."""

import numpy as np
from scipy import stats

NULL, ALTERNATIVE = "y ~ x", "y ~ x + I(x^2)"
TRUTH = {"Intercept": 10, "x": 8, "x^2": 1, "sigma": 3}


def exact_rate(x: np.ndarray, curvature: float, threshold: float) -> float:
    """Return the chance that twice the log likelihood ratio, n log(1 + F / (n - 3)), passes a threshold."""
    n, bend = len(x), x**2 - np.polyval(np.polyfit(x, x**2, 1), x)
    f, noncentrality = (n - 3) * np.expm1(threshold / n), (curvature / TRUTH["sigma"]) ** 2 * (bend @ bend)
    return float(stats.ncf.sf(f, 1, n - 3, noncentrality) if curvature else stats.f.sf(f, 1, n - 3))
