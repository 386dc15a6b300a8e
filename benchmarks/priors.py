"""Effective draws of a model's size per second under the Zellner-Siow prior, against a fixed g.

g is fixed at n, and at its posterior median. The second has nearly the default's posterior over the models,
so that ratio is the cost of sampling g. Every answer is checked against an enumeration of the models.
"""

import argparse
import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

import rjmcmc
from benchmarks.common import race, tables
from benchmarks.common.report import Row, figure, wrong_answers
from testbed.answers import g_grid

MAX_DEGREE = 6
POLYNOMIAL_SWEEPS, SUBSET_SWEEPS = 500_000, 50_000  # of each chain in the long run


class Models(NamedTuple):
    """Every candidate, by least squares."""

    rows: int
    sizes: np.ndarray
    unexplained: np.ndarray  # 1 - R**2
    log_prior: np.ndarray

    def posterior(self, g: float | None) -> tuple[np.ndarray, float]:
        """Return the probability of each size, and the posterior median of g (Liang et al. 2008)."""
        values, log_mass = g_grid(self.rows, g)
        joint = softmax(
            np.outer(self.rows - 1 - self.sizes, np.log1p(values)) / 2
            - (self.rows - 1) / 2 * np.log1p(np.outer(self.unexplained, values))
            + self.log_prior[:, None]
            + log_mass
        )
        median = values[np.searchsorted(joint.sum(axis=0).cumsum(), 0.5)]
        return np.bincount(self.sizes, joint.sum(axis=1)), float(median)


def enumerated(x: np.ndarray, y: np.ndarray, subsets: list[list[int]], log_prior: np.ndarray) -> Models:
    x, y = (x - x.mean(axis=0)) / x.std(axis=0), y - y.mean()
    residuals = [y - x[:, own] @ np.linalg.lstsq(x[:, own], y)[0] for own in subsets]
    unexplained = np.sum(np.square(residuals), axis=1) / (y @ y)
    return Models(len(y), np.array([len(own) for own in subsets]), unexplained, log_prior)


def polynomials(name: str, x: str, y: str) -> Iterator[Row]:
    table = tables.from_r("datasets", name)
    powers = np.vander((table[x] - table[x].mean()) / table[x].std(), MAX_DEGREE + 1, increasing=True)[:, 1:]
    degrees = [list(range(degree)) for degree in range(MAX_DEGREE + 1)]
    models = enumerated(powers, table[y].to_numpy(float), degrees, np.zeros(len(degrees)))

    def candidates(g: float | None) -> rjmcmc.Polynomial:
        return rjmcmc.Polynomial(x, y, MAX_DEGREE, g=g)

    return compared(f"Polynomial on {name}", candidates, table, models, POLYNOMIAL_SWEEPS)


def subsets(name: str, table: pd.DataFrame, y: str) -> Iterator[Row]:
    x = table.drop(columns=y).to_numpy(float)
    count = x.shape[1]
    every = [list(own) for size in range(count + 1) for own in combinations(range(count), size)]
    beta_binomial = -np.log([math.comb(count, len(own)) for own in every])
    models = enumerated(x, table[y].to_numpy(float), every, beta_binomial)

    def candidates(g: float | None) -> rjmcmc.Subsets:
        return rjmcmc.Subsets(f"{y} ~ .", g=g)

    return compared(f"Subsets on {name}", candidates, table, models, SUBSET_SWEEPS)


def compared(work: str, candidates, table: pd.DataFrame, models: Models, sweeps: int) -> Iterator[Row]:
    def entries(g: float | None) -> list[race.Entry]:
        print(f"  {work}, {'Zellner-Siow' if g is None else f'g = {figure(g)}'}")
        return race.ours(candidates(g), table, models.posterior(g)[0], long_run=sweeps)

    default = entries(None)
    for label, g in ("n", float(models.rows)), ("its median", models.posterior(None)[1]):
        for own, fixed in zip(default, entries(g), strict=True):
            yield Row(
                f"{work}, {own.name}",
                f"{figure(own.rate)} ESS/s",
                f"{figure(fixed.rate)} ESS/s, g at {label}, {figure(g)}",
                own.rate / fixed.rate,
                fault=wrong_answers({"the default": own.is_right, "the fixed g": fixed.is_right}),
            )


def main(arguments: list[str]) -> Iterator[Row]:
    argparse.ArgumentParser("python -m benchmarks priors", description=__doc__).parse_args(arguments)
    yield from polynomials("cars", "speed", "dist")
    yield from polynomials("women", "height", "weight")
    yield from subsets("swiss", tables.from_r("datasets", "swiss"), "Fertility")
    yield from subsets("uscrime", tables.uscrime(), "y")
    yield from subsets("longley", tables.from_r("datasets", "longley"), "Employed")
