"""Whole commands on large tables: fitting, scoring again, drawing and predicting."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import rjmcmc
from benchmarks.common.report import Row, figure
from benchmarks.common.timing import best_of
from benchmarks.effects import CASES, seconds, table

FAMILIES = {
    "polynomial": CASES["polynomial"],
    "logistic": CASES["logistic"],
    "negative-binomial": CASES["negative-binomial"],
    "student": ["regression", "-f", "y ~ x1 + x2", "--family", "student"],
}
SMALL, LARGE = 50, 10_000


def measure(name: str, repeats: int, folder: Path) -> Iterator[Row]:
    fits = {}
    for rows in (SMALL, LARGE):
        table(rows).to_csv(folder / f"{rows}.csv", index=False, float_format="%.9g")
        output = ["--seed", 1, "-o", folder / f"{rows}.h5", "--overwrite"]
        fits[rows] = seconds(
            repeats if rows == SMALL else 1, "fit", *FAMILIES[name], folder / f"{rows}.csv", *output
        )
    run, small = folder / f"{LARGE}.h5", f"a fit of {SMALL} rows, {figure(fits[SMALL])} s"
    yield Row(f"`fit`, {name}, {LARGE:,} rows", f"{figure(fits[LARGE])} s")
    afresh = best_of(1, lambda: rjmcmc.score(run, refits=0, jobs=1))[0]
    yield Row(f"Its criteria alone, {name}", f"{figure(afresh)} s")
    again, summary = seconds(repeats, "score", run), seconds(repeats, "summary", run)
    yield Row(
        f"`score` again, {name}", f"{figure(again)} s", f"`summary`, {figure(summary)} s", summary / again
    )
    for command, file in (("plot", "run.png"), ("report", "run.html")):
        yield Row(
            f"`{command}`, {name}",
            f"{figure(seconds(1, command, run, '-o', folder / file, '--overwrite'))} s",
        )
    for rows in (SMALL, LARGE):
        ours = seconds(1, "predict", folder / f"{rows}.h5", "--data", folder / f"{LARGE}.csv")
        work = f"`predict` {LARGE:,} rows, {name} fitted to {rows:,}"
        yield Row(work, f"{figure(ours)} s", small, fits[SMALL] / ours)


def main(arguments: list[str]) -> Iterator[Row]:
    parser = argparse.ArgumentParser("python -m benchmarks many_rows", description=__doc__)
    parser.add_argument("--cases", nargs="+", default=list(FAMILIES), choices=list(FAMILIES))
    parser.add_argument("--repeats", type=int, default=2, help="of short commands; the best is taken")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        for name in options.cases:
            for row in measure(name, options.repeats, Path(folder)):
                print(*row.cells(), sep=" | ")
                yield row
