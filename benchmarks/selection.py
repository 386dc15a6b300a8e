"""Choosing among many predictors, from the table to the archive, against BMS and stepwise BIC.

Each side is a whole process on one thread. BMS is not on conda-forge, so the `Rscript` on the PATH must have
it, as with Debian's r-cran-bms.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import rjmcmc
from benchmarks.common.commands import run
from benchmarks.common.report import Row, figure, wrong_answers
from benchmarks.common.timing import best_of
from benchmarks.common.whole import fit

PEER = "Rscript", "benchmarks/peers/selection.R"
ROWS, ITERATIONS = 1000, 200_000
EFFECTS = np.array([9, -7, 6, -4.5, 4, -3.5, 3, 2])  # in standard errors, so that some are in doubt
AGREEMENT = 0.15  # between the two sides' inclusion probabilities, for BMS's errors are large


def saved(folder: Path, rows: int, predictors: int, seed: int, binary: bool = False) -> Path:
    """Neighbouring columns have a correlation of 0.6."""
    rng, path = np.random.default_rng(seed), folder / "table.csv"
    x = rng.normal(size=(predictors, rows))
    for j in range(1, predictors):
        x[j] = 0.6 * x[j - 1] + 0.8 * x[j]
    linear = EFFECTS / np.sqrt(rows) @ x[rng.choice(predictors, len(EFFECTS), replace=False)]
    y = (2 * linear > rng.logistic(size=rows)).astype(int) if binary else linear + rng.normal(size=rows)
    pd.DataFrame(x.T).add_prefix("x").assign(y=y).to_csv(path, index=False, float_format="%.6g")
    return path


def against_bms(table: Path) -> tuple[float, Row]:
    """Errors are from a far longer run of ours. BMS's time is scaled up, as their square, to match ours."""
    seconds, score = fit("subsets", table, "-f", "y ~ .", "--g", ROWS)
    long = rjmcmc.sample(
        rjmcmc.Subsets("y ~ .", g=ROWS), table, seed=2, sweeps=20 * score["diagnostics"]["sweeps"] // 4
    )
    right = np.array([*rjmcmc.score(long, refits=0).to_dict()["inclusion"].values()])
    overhead = best_of(1, run, *PEER, "bms", table, 100)[0]
    peer_seconds, printed = best_of(1, run, *PEER, "bms", table, ITERATIONS)
    ours, theirs = np.array([*score["inclusion"].values()]) - right, np.array(printed.split(), float) - right
    error, peer_error = (np.sqrt(np.mean(misses**2)) for misses in (ours, theirs))
    equal = overhead + (peer_seconds - overhead) * (peer_error / error) ** 2
    return peer_seconds, Row(
        f"{len(right):,} predictors, at equal error",
        f"{figure(seconds)} s, error {error:.2g}",
        f"{figure(peer_seconds)} s, error {peer_error:.2g}, BMS",
        equal / seconds,
        wrong_answers({"rjmcmc or BMS": np.abs(theirs).max() < AGREEMENT}),
    )


def main(arguments: list[str]) -> Iterator[Row]:
    parser = argparse.ArgumentParser("python -m benchmarks selection", description=__doc__)
    parser.add_argument("--widths", nargs="*", type=int, default=[5000, 20_000], help="beside the 500")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        peer_seconds, row = against_bms(saved(folder, ROWS, 500, options.seed))
        yield row
        for width in options.widths:
            seconds = fit("subsets", saved(folder, ROWS, width, options.seed), "-f", "y ~ .")[0]
            peer = f"{figure(peer_seconds)} s, BMS on 500"
            yield Row(f"{width:,} predictors", f"{figure(seconds)} s", peer, peer_seconds / seconds)
        for rows in (2000, 20_000):
            table = saved(folder, rows, 30, options.seed, binary=True)
            seconds, step = fit("subsets", table, "-f", "y ~ .")[0], best_of(2, run, *PEER, "step", table)[0]
            work = f"Logistic, {rows:,} rows, 30 predictors"
            yield Row(work, f"{figure(seconds)} s", f"{figure(step)} s, stepwise BIC", step / seconds)
