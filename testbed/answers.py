"""Right answers that owe nothing to the package, for benchmarks and tests alike."""

import math
from itertools import product
from pathlib import Path

import numpy as np
from scipy import special, stats

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"

# p(k | galaxy) for k = 1 to 14 under the default prior. No exact answer exists: these pool 19 million
# sweeps of two separately written samplers, and Green's Nmix agrees within its own error.
GALAXY_PROBABILITY = 1e-5 * np.array(
    [0, 1, 6023, 13452, 18747, 19497, 15811, 10919, 6779, 3957, 2217, 1209, 651, 345]
)
GALAXY_MCSE = 1e-5 * np.array([0.5, 1, 31, 43, 33, 24, 25, 21, 16, 11, 7, 5, 4, 3])


def example(name: str) -> dict[str, np.ndarray]:
    table = np.genfromtxt(EXAMPLES / f"{name}.csv", delimiter=",", names=True)
    return {column: np.ascontiguousarray(table[column]) for column in table.dtype.names}


def g_grid(n, g=None):
    """Return values of g and their log prior masses: the one given, or else Zellner and Siow's."""
    if g:
        return np.array([float(g)]), np.zeros(1)
    values, step = np.exp(np.arange(-8, 60, 0.05)) * n, 0.05
    return values, stats.invgamma.logpdf(values, 0.5, scale=n / 2) + np.log(values * step)


class ExactPolynomials:
    """The conjugate posterior under a g-prior (Liang et al. 2008), by plain least squares on a grid of g."""

    def __init__(self, x, y, max_degree=6, g=None, prior=None):
        self.x, self.y, self.n = np.asarray(x, float), np.asarray(y, float), len(y)
        n, self.degrees, (g, log_mass) = self.n, range(max_degree + 1), g_grid(self.n, g)
        self.shrinkage, centred = g / (1 + g), self.y - self.y.mean()
        self.slopes = [np.linalg.lstsq(self._design(x, d), centred)[0] for d in self.degrees]
        fitted = np.array([self._design(x, d) @ self.slopes[d] for d in self.degrees])
        rss, explained = (np.sum(part**2, axis=1, keepdims=True) for part in (centred - fitted, fitted))
        self.squares = rss + explained / (1 + g)  # (degree, g)
        joint = log_mass + (
            math.lgamma((n - 1) / 2)
            - (n - 1) / 2 * np.log(np.pi * self.squares)
            - (math.log(n) + np.outer(self.degrees, np.log1p(g))) / 2
        )
        self.log_evidence, self.mass = special.logsumexp(joint, axis=1), special.softmax(joint, axis=1)
        self.variance = np.sum(self.mass * self.squares, axis=1) / (n - 3)  # the posterior mean of sigma**2
        self.log_bayes_factor = self.log_evidence - self.log_evidence.max()
        weights = np.exp(self.log_bayes_factor) * (1 if prior is None else np.asarray(prior))
        self.probability = weights / weights.sum()

    def curve(self, new, degree):
        """Return the posterior mean and variance of the curve at new points."""
        rows, mass = self._design(new, degree), self.mass[degree]
        leverage = np.sum((rows @ np.linalg.pinv(self._design(self.x, degree))) ** 2, axis=1)
        unshrunk, shrinkage = rows @ self.slopes[degree], mass @ self.shrinkage
        within = (
            (mass * self.squares[degree]) @ (1 / self.n + np.outer(self.shrinkage, leverage)) / (self.n - 3)
        )
        return self.y.mean() + shrinkage * unshrunk, within + mass @ (
            self.shrinkage - shrinkage
        ) ** 2 * unshrunk**2

    def student(self, new, degree):
        """Return the distribution of a new observation, if g is fixed."""
        mean, variance = self.curve(new, degree)
        return stats.t(
            self.n - 1, mean, np.sqrt((variance + self.variance[degree]) * (self.n - 3) / (self.n - 1))
        )

    def averaged(self, new):
        """Return the model-averaged mean, its sd, and the sd of a new observation."""
        means, variances = np.array([self.curve(new, d) for d in self.degrees]).transpose(1, 0, 2)
        mean = self.probability @ means
        variance = self.probability @ (variances + (means - mean) ** 2)
        noise = self.probability @ self.variance
        return {"mean": mean, "mean_sd": np.sqrt(variance), "sd": np.sqrt(variance + noise)}

    def _design(self, new, degree):
        def powers(x):
            return ((np.asarray(x)[:, None] - self.x.mean()) / self.x.std()) ** np.arange(1, degree + 1)

        return powers(new) - powers(self.x).mean(axis=0)


def subset_size_probabilities(x, y, intercept_sd, sd, shape, rate) -> np.ndarray:
    """Return p(size | y) over all the equally likely subsets of centred columns.

    The coefficients' priors are normal about 0. The precision's is a gamma, and is integrated on a grid.
    """
    (n, count), centred = x.shape, y - y.mean()
    precision = np.exp(np.linspace(-2, 6, 160))[:, None] / y.var()
    of_mean = intercept_sd**2 + 1 / (n * precision)
    common = ((n - 1) / 2 + shape) * np.log(precision) - precision * (rate + centred @ centred / 2)
    common -= (np.log(of_mean) + y.mean() ** 2 / of_mean) / 2
    gram, cross, logs = x.T @ x, centred @ x, np.full(count + 1, -np.inf)
    for marks in map(np.array, product((False, True), repeat=count)):
        values, vectors = np.linalg.eigh(gram[np.ix_(marks, marks)])
        gain = 1 + sd**2 * precision * values
        terms = (sd * precision * (cross[marks] @ vectors)) ** 2 / gain - np.log(gain)
        total = np.logaddexp.reduce(common[:, 0] + terms.sum(axis=1) / 2)
        logs[marks.sum()] = np.logaddexp(logs[marks.sum()], total)
    return np.exp(logs - np.logaddexp.reduce(logs))


# p(k | coal) for k = 0 to 9 under examples/change_points.py, with the positions summed on a one-day grid.
COAL_PROBABILITY = 1e-5 * np.array([0, 5675, 24534, 29018, 22906, 11568, 4410, 1389, 380, 93])

# p(size | pima) for 0 to 7 terms under N(0, 10**2) priors, from all 128 evidences by importance sampling.
PIMA_PROBABILITY = 1e-5 * np.array([0, 0, 1, 4191, 87059, 8527, 220, 2])
