"""Effective draws of a subset's size per second on uscrime and pima, against NIMBLE's reversible jump.

Both sides have independent normal priors on standardised columns, and all subsets equally likely.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import rjmcmc
from benchmarks.common import race, tables
from benchmarks.common.environments import R
from benchmarks.common.report import Row
from testbed.answers import PIMA_PROBABILITY, subset_size_probabilities

TABLES = ["uscrime", "pima"]
FORMS = {"normal": "row by row", "sums": "on sufficient statistics", "logistic": "row by row"}


def nimble(form: str, table: pd.DataFrame, seconds: float, right: np.ndarray) -> race.Entry:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        table.to_csv(path, index=False)
        printed = R.run("Rscript", "benchmarks/peers/subsets.R", form, path, seconds)
    version, spent, *sizes = printed.splitlines()[-1].split()
    name = f"NIMBLE {version} {FORMS[form]}"
    return race.peer({"name": name, "seconds": float(spent), "sizes": [list(map(int, sizes))]}, right)


def uscrime() -> tuple:
    table = tables.uscrime()
    priors = {"Intercept": "normal(0, 10)", "coefficients": "normal(0, 0.25)", "precision": "gamma(1, 0.01)"}
    x, y = table.drop(columns="y").to_numpy(), table["y"].to_numpy()
    right = subset_size_probabilities(x, y, 10, 0.25, 1, 0.01)
    return rjmcmc.Subsets("y ~ .", priors=priors), table, right, ("normal", "sums")


def pima() -> tuple:
    priors = {"Intercept": "normal(0, 10)", "coefficients": "normal(0, 10)"}
    return rjmcmc.Subsets("y ~ .", "bernoulli", priors), tables.pima(), PIMA_PROBABILITY, ("logistic",)


def main(arguments: list[str]) -> Iterator[Row]:
    parser = race.parser("subsets", 20)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    options = parser.parse_args(arguments)
    for name in options.tables:
        candidates, table, right, forms = {"uscrime": uscrime, "pima": pima}[name]()
        peers = [nimble(form, table, options.seconds, right) for form in forms]
        own = race.ours(candidates, table, right, long_run=200_000, model_prior="uniform")
        for peer in peers:
            yield from race.rows(f"Variable selection on {name}", own, [peer])
