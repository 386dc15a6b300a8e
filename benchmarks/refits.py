"""Exact LOO of a 100-row regression, in ordinary fits; and what checkpoints add to a long run."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import rjmcmc
from benchmarks.common.report import Row, figure
from benchmarks.common.timing import Stopwatch
from rjmcmc.storage.writing import save
from testbed.answers import example


def exact_loo(family: str) -> Row:
    rng = np.random.default_rng(1)
    x, z = rng.normal(size=(2, 100))
    y = x + rng.normal(size=100) if family != "poisson" else rng.poisson(np.exp(1 + x / 2))
    fit = rjmcmc.Regression("y ~ x + z", family=family), {"x": x, "z": z, "y": y}
    rjmcmc.score(rjmcmc.sample(*fit, sweeps=100, jobs=1), folds=2, jobs=1)  # loads the compiled code
    with Stopwatch() as once:
        run = rjmcmc.sample(*fit, seed=1, jobs=1)
    with Stopwatch() as refits:
        (row,) = rjmcmc.score(run, exact_loo=True, jobs=1).rows
    error = np.hypot(row["elpd_exact_mcse"], row["elpd_psis_mcse"])
    agree = abs(row["elpd_exact"] - row["elpd_psis"]) <= 5 * error
    return Row(
        f"Exact LOO of 100 rows, {family}",
        f"{figure(refits.cpu)} s",
        f"{figure(once.cpu)} s, one fit",
        refits.cpu / once.cpu,
        fault="" if agree else "it differs from PSIS, which is reliable here",
    )


def main(arguments: list[str]) -> Iterator[Row]:
    argparse.ArgumentParser("python -m benchmarks refits").parse_args(arguments)
    yield from map(exact_loo, ("normal", "student", "poisson"))
    run = rjmcmc.sample(rjmcmc.Mixture("velocity"), example("galaxy"), seed=1, jobs=1)
    with tempfile.TemporaryDirectory() as folder, Stopwatch() as watch:
        save(run, Path(folder, "run.h5"))
    yield Row("Writing a galaxy checkpoint", f"{watch.wall / 30:.1%} of the default 30 s between them")
