"""Timing a whole command on one thread, with our compiled code already cached."""

import json
import sys
from pathlib import Path

from benchmarks.common.commands import run
from benchmarks.common.timing import best_of

REPEATS = 2  # of which the first may compile


def command(*words, **variables) -> str:
    """Run `rjmcmc`. An installed package has its bytecode, as the peers do."""
    return run(sys.executable, "-m", "rjmcmc", *words, PYTHONDONTWRITEBYTECODE="", **variables)


def fit(kind: str, table: Path, *options: str) -> tuple[float, dict]:
    """Return the CPU seconds of `rjmcmc fit` with an archive, and its score. It must converge."""
    settings = "--seed", 1, "--jobs", 1, "-o", table.with_suffix(".h5"), "--overwrite", "--json"
    seconds, printed = best_of(REPEATS, command, "fit", kind, table, *options, *settings)
    return seconds, json.loads(printed)
