"""Our side of a race."""

import runpy
import tempfile
from pathlib import Path

import rjmcmc
from benchmarks.common.timing import Stopwatch
from testbed.answers import EXAMPLES


def example_candidates(name: str):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))["candidates"]


def load_compiled_code(candidates, data) -> None:
    rjmcmc.sample(candidates, data, sweeps=20, jobs=1)


def timed_sample(candidates, data, seed=1, jobs=1, **options) -> tuple[Stopwatch, rjmcmc.Run]:
    """Charge for all of `sample`: warm-up, side chains, convergence checks and the archive."""
    with tempfile.TemporaryDirectory() as folder, Stopwatch() as watch:
        run = rjmcmc.sample(candidates, data, output=Path(folder, "run.h5"), seed=seed, jobs=jobs, **options)
    return watch, run
