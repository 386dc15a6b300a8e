"""`effects` and `check` beside the fit that they are of, and the share of a fit that its own check takes."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import rjmcmc
from benchmarks.common.commands import run
from benchmarks.common.report import Row, figure
from benchmarks.common.timing import best_of
from rjmcmc.comparison.misfit import winners_misfit
from rjmcmc.inference.stopping import diagnose

_ALL = "x1 + x2 + x3 + x4 + x5 + x6"
CASES = {
    "polynomial": ["polynomial", "--x", "x1", "--y", "y"],
    "normal": ["regression", "-f", "y ~ x1 + x2", "-f", f"y ~ {_ALL}"],
    "logistic": ["regression", "-f", "won ~ x1 + x2", "-f", f"won ~ {_ALL}"],
    "negative-binomial": ["regression", "-f", f"count ~ {_ALL}", "--family", "negative-binomial"],
    "mixed": ["regression", "-f", "y ~ x1 + x2 + (1 | g)"],
    "subsets": ["subsets", "-f", f"y ~ {_ALL}"],
}


def table(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    x, group = rng.normal(size=(rows, 6)), rng.integers(rows // 10, size=rows)
    linear = x[:, :3] @ [0.6, -0.4, 3 / np.sqrt(rows)]
    return pd.DataFrame(x, columns=_ALL.split(" + ")).assign(
        g=group,
        y=linear + rng.normal(0, 0.5, rows // 10)[group] + rng.normal(size=rows),
        won=rng.binomial(1, expit(linear)),
        count=rng.poisson(np.exp(1 + linear) * rng.gamma(4, 0.25, rows)),
    )


def seconds(repeats: int, *arguments) -> float:
    return best_of(repeats, run, sys.executable, "-m", "rjmcmc", *arguments)[0]


def measure(name: str, rows: int, repeats: int, folder: Path) -> Iterator[Row]:
    data, archive = folder / "table.csv", folder / "run.h5"
    table(rows).to_csv(data, index=False, float_format="%.9g")
    fit = seconds(repeats, "fit", *CASES[name], data, "--seed", 1, "-o", archive, "--overwrite")
    against = f"the fit, {figure(fit)} s"
    for command in (["effects", archive, "--of", "x1"], ["check", archive]):
        ours = seconds(repeats, *command)
        yield Row(f"`{command[0]}`, {name}, {rows:,} rows", f"{figure(ours)} s", against, fit / ours)
    loaded = rjmcmc.resume(archive)  # which binds its space
    found = diagnose(loaded, loaded.space).probabilities
    own = best_of(repeats, winners_misfit, loaded, loaded.space, found)[0]
    yield Row(
        f"The verdict's check, {name}, {rows:,} rows", f"{figure(1000 * own)} ms, {own / fit:.1%}", against
    )


def main(arguments: list[str]) -> Iterator[Row]:
    parser = argparse.ArgumentParser("python -m benchmarks effects", description=__doc__)
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=list(CASES))
    parser.add_argument("--rows", nargs="+", type=int, default=[10_000])
    parser.add_argument(
        "--repeats", type=int, default=2, help="the best is taken, so that compiling is left out"
    )
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        for rows in options.rows:
            for name in options.cases:
                yield from measure(name, rows, options.repeats, Path(folder))
