"""Exact LOO of a 100-row regression, in ordinary fits; and what checkpoints add to a long run."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import rjmcmc
from benchmarks.common.answers import example
from rjmcmc.storage.writing import save

MOST_FITS = 30


def timed(function, *arguments, **options):
    start = time.process_time()
    result = function(*arguments, **options)
    return time.process_time() - start, result


def exact_loo(family: str) -> None:
    rng = np.random.default_rng(1)
    x, z = rng.normal(size=(2, 100))
    y = x + rng.normal(size=100) if family != "poisson" else rng.poisson(np.exp(1 + x / 2))
    fit = rjmcmc.Regression("y ~ x + z", family=family), {"x": x, "z": z, "y": y}
    rjmcmc.score(rjmcmc.sample(*fit, sweeps=100), folds=2)  # loads the compiled code
    once, run = timed(rjmcmc.sample, *fit, seed=1, jobs=1)
    refits, score = timed(rjmcmc.score, run, exact_loo=True, jobs=1)
    print(f"{family:8} one fit {once:.2f} s, exact LOO {refits:.2f} s: {refits / once:.0f} fits", end=" ")
    print(f"(at most {MOST_FITS})")
    (row,) = score.rows
    if abs(row["elpd_exact"] - row["elpd_psis"]) > 5 * np.hypot(
        row["elpd_exact_mcse"], row["elpd_psis_mcse"]
    ):
        sys.exit("Exact LOO differs from PSIS, which is reliable here.")


def main(arguments: list[str]) -> None:
    for family in ("normal", "student", "poisson"):
        exact_loo(family)
    run = rjmcmc.sample(rjmcmc.Mixture("velocity"), example("galaxy"), seed=1)
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        save(run, Path(folder, "run.h5"))
        print(
            f"Writing a galaxy checkpoint takes {(time.perf_counter() - start) / 30:.1%} of the default 30 s."
        )
