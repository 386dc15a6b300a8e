"""Whole commands on large tables: fitting beside R's glm and lm, and predicting with each family."""

import argparse
import re
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.common import whole
from benchmarks.common.environments import MCLUST
from benchmarks.common.report import Row, figure, wrong_answers
from benchmarks.common.timing import best_of

AIC_TOLERANCE = 0.002
SMALL, LARGE = 50, 10_000


def terms(count: int) -> str:
    return " + ".join(f"x{j}" for j in range(1, count + 1))


# R's family, the response, and the right-hand sides.
RACES = {
    "polynomial": ("gaussian", "curve", ["1", *(f"poly(x1, {degree})" for degree in range(1, 7))]),
    "logistic": ("binomial", "won", [terms(3), terms(5), terms(8)]),
    "poisson with rare levels": ("poisson", "count", [terms(3), f"{terms(5)} + site"]),
    "logistic with 30 predictors": ("binomial", "won", [terms(8), terms(30)]),
    "logistic with rare events": ("binomial", "seldom", [terms(3), terms(5), terms(8)]),
}
RESPONSES = {
    "normal": "curve",
    "student": "wild",
    "contaminated-normal": "wild",
    "contaminated-student": "wild",
    "lognormal": "size",
    "gamma": "size",
    "weibull": "size",
    "beta": "share",
    "bernoulli": "won",
    "binomial": "successes | trials(tries)",
    "beta-binomial": "successes | trials(tries)",
    "ordinal": "grade",
    "poisson": "count",
    "negative-binomial": "visits",
    "zero-inflated-poisson": "claims",
    "zero-inflated-negative-binomial": "claims",
    "hurdle-poisson": "claims",
    "hurdle-negative-binomial": "claims",
}


def table(rows: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 30))
    x[:, 1], x[:, 2] = np.exp(x[:, 1] / 2), (x[:, 0] + x[:, 2]) / np.sqrt(2)  # one skewed, and one correlated
    linear, tries = x[:, :4] @ [0.6, -0.4, 0.2, 6 / np.sqrt(rows + 1000)], rng.integers(5, 40, rows)
    share = rng.beta(0.5 + 8 * expit(linear), 0.5 + 8 * expit(-linear))
    visits = rng.poisson(np.exp(1 + linear) * rng.gamma(3, 1 / 3, rows))
    return pd.DataFrame(x, columns=terms(30).split(" + ")).assign(
        site=rng.choice(list("abcdef"), rows, p=[0.5, 0.3, 0.15, 0.045, 0.0045, 0.0005]),
        curve=x[:, 0] + 0.3 * x[:, 0] ** 2 + rng.normal(size=rows),
        wild=linear + rng.standard_t(4, rows),
        size=rng.gamma(3, np.exp(linear) / 3),
        share=share,
        won=rng.binomial(1, expit(linear)),
        seldom=rng.binomial(1, expit(linear - 5.5)),
        tries=tries,
        successes=rng.binomial(tries, share),
        grade=1 + np.digitize(linear + rng.logistic(size=rows), [-1.5, -0.5, 1]),
        count=rng.poisson(np.exp(linear)),
        visits=visits,
        claims=visits * rng.binomial(1, 0.7, rows),
    )


def written(data: pd.DataFrame, formulas: list[str], path: Path) -> Path:
    """Write only the columns that the formulas use."""
    words = set(re.findall(r"\w+", " ".join(formulas)))
    data[[name for name in data if name in words]].to_csv(path, index=False, float_format="%.9g")
    return path


def race(name: str, rows: int, seed: int, folder: Path) -> Iterator[Row]:
    family, response, sides = RACES[name]
    formulas = [f"{response} ~ {side}" for side in sides]
    path = written(table(rows, seed), formulas, folder / "table.csv")
    if name == "polynomial":
        ours, found = whole.fit("polynomial", path, "--x", "x1", "--y", response)
    else:
        options = [f"--formula={formula}" for formula in formulas] + ["--family", family]
        ours, found = whole.fit("regression", path, *options)
    MCLUST.install()  # the smallest environment that has R
    theirs, printed = best_of(
        whole.REPEATS, MCLUST.run, "Rscript", "benchmarks/peers/many_rows.R", family, path, *formulas
    )
    gaps = np.array([row["aic"] for row in found["models"][: len(formulas)]]) - np.array(
        printed.split(), float
    )
    yield Row(
        f"`fit`, {name}, {rows:,} rows",
        f"{figure(ours)} s",
        f"{figure(theirs)} s, {'lm' if name == 'polynomial' else 'glm'}",
        theirs / ours,
        wrong_answers({"one side": bool(np.abs(gaps).max() < AIC_TOLERANCE)}),
    )


def seconds(repeats: int, *words) -> float:
    return best_of(repeats, whole.command, *words)[0]


def fits(name: str, seed: int, folder: Path) -> tuple[float, Path]:
    """Archive fits of both sizes, and return the small one's time and a file of new rows."""
    formula = "curve ~ x1" if name == "polynomial" else f"{RESPONSES[name]} ~ {terms(3)}"
    options = ["--x", "x1", "--y", "curve"] if name == "polynomial" else ["-f", formula, "--family", name]
    times = {}
    for rows in (SMALL, LARGE):
        path = written(table(rows, seed), [formula], folder / f"{rows}.csv")
        output = "--seed", 1, "--jobs", 1, "-o", folder / f"{rows}.h5", "--overwrite"
        kind = "polynomial" if name == "polynomial" else "regression"
        times[rows] = seconds(2 if rows == SMALL else 1, "fit", kind, path, *options, *output)
    return times[SMALL], written(table(LARGE, seed + 1), [formula], folder / "new.csv")


def predictions(name: str, seed: int, folder: Path) -> Iterator[Row]:
    small, new = fits(name, seed, folder)
    for rows, repeats in ((LARGE, 2), (SMALL, 1)):  # the first may compile
        ours = seconds(repeats, "predict", folder / f"{rows}.h5", "--data", new, "--jobs", 1)
        work = f"`predict` {LARGE:,} rows, {name} fitted to {rows:,}"
        yield Row(work, f"{figure(ours)} s", f"a fit of {SMALL} rows, {figure(small)} s", small / ours)


def main(arguments: list[str]) -> Iterator[Row]:
    parser = argparse.ArgumentParser("python -m benchmarks many_rows", description=__doc__)
    kinds = ["polynomial", *RESPONSES]
    parser.add_argument("--races", nargs="*", default=list(RACES), choices=list(RACES))
    parser.add_argument("--rows", nargs="+", type=int, default=[100_000], help="of the races")
    parser.add_argument("--predict", nargs="*", default=kinds, choices=kinds)
    parser.add_argument("--seed", type=int, default=1, help="of the tables")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        given = options.seed, Path(folder)
        for row in chain(
            *(race(name, rows, *given) for rows in options.rows for name in options.races),
            *(predictions(name, *given) for name in options.predict),
        ):
            print(*row.cells(), sep=" | ", flush=True)
            yield row
