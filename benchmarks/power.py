"""Quadratic-against-linear power from 10,000 data sets, against a loop over scipy.optimize.minimize."""

import argparse
from collections.abc import Iterator

import numpy as np
from scipy import optimize, stats

import rjmcmc
from benchmarks.common.report import Row, figure, wrong_answers
from benchmarks.common.timing import Stopwatch
from testbed.exact_power import ALTERNATIVE, NULL, TRUTH, exact_rate

X, SIMULATIONS = np.linspace(-2, 2, 30), 10_000
CRITICAL = stats.chi2.isf(0.05, 1)


def minus_log_likelihood(theta: np.ndarray, columns: np.ndarray, y: np.ndarray) -> float:
    residuals = y - columns @ theta[1:]
    return len(y) * theta[0] + 0.5 * (residuals @ residuals) * np.exp(-2 * theta[0])


def scipy_power(count: int) -> float:
    """Fit both models to each data set, starting from the truth."""
    rng, columns, rejections = np.random.default_rng(1), np.vander(X, 3, increasing=True), 0
    *coefficients, sigma = TRUTH.values()
    start = np.array([np.log(sigma), *coefficients])
    for _ in range(count):
        y = rng.normal(columns @ coefficients, sigma)
        null, alternative = (
            optimize.minimize(minus_log_likelihood, start[: p + 1], args=(columns[:, :p], y)).fun
            for p in (2, 3)
        )
        rejections += 2 * (null - alternative) > CRITICAL
    return rejections / count


def our_power(count: int) -> float:
    return rjmcmc.power({"x": X}, NULL, ALTERNATIVE, TRUTH, simulations=count, seed=1).rows[0]["power"]


def main(arguments: list[str]) -> Iterator[Row]:
    parser = argparse.ArgumentParser("python -m benchmarks power")
    parser.add_argument(
        "--peer-sets", type=int, default=SIMULATIONS, help="time fewer, and scale the time up"
    )
    entries = {
        "SciPy": (scipy_power, parser.parse_args(arguments).peer_sets),
        "rjmcmc": (our_power, SIMULATIONS),
    }
    exact, seconds, is_right = exact_rate(X, TRUTH["x^2"], CRITICAL), {}, {}
    for name, (simulate, count) in entries.items():
        simulate(10)  # imports
        with Stopwatch() as watch:
            found = simulate(count)
        seconds[name] = watch.cpu * SIMULATIONS / count
        is_right[name] = abs(found - exact) <= 5 * np.sqrt(exact * (1 - exact) / count)
        print(f"  {name:8}power {found:.4f} from {count:,} data sets; exact {exact:.4f}")
    yield Row(
        f"Power from {SIMULATIONS:,} data sets",
        f"{figure(seconds['rjmcmc'])} s",
        f"{figure(seconds['SciPy'])} s, a loop over scipy.optimize.minimize",
        seconds["SciPy"] / seconds["rjmcmc"],
        fault=wrong_answers(is_right),
    )
