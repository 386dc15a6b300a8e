"""The whole cars command, with its code already compiled, against importing Numba and h5py."""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import rjmcmc
from benchmarks.common.answers import EXAMPLES, ExactPolynomials, example

TARGET = 4
BASELINE = "import numba, h5py"


def cpu_seconds(arguments: list) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks startup", description=__doc__)
    parser.add_argument("--repeats", type=int, default=7, help="the median counts")
    repeats = parser.parse_args(arguments).repeats
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "cars.h5")
        fit = ["fit", "polynomial", EXAMPLES / "cars.csv", "--x", "speed", "--y", "dist", "--seed", "1"]
        commands = {
            BASELINE: ["-c", BASELINE],
            "rjmcmc --help": ["-m", "rjmcmc", "--help"],
            "rjmcmc fit": ["-m", "rjmcmc", *fit, "-o", archive, "--overwrite"],
        }
        # Taken in turns, so that a change in the machine's load touches all alike. The first may compile.
        _, *rounds = [list(map(cpu_seconds, commands.values())) for _ in range(repeats + 1)]
        rows = rjmcmc.score(archive).rows
    seconds = dict(zip(commands, map(statistics.median, zip(*rounds, strict=True)), strict=True))
    for name, spent in seconds.items():
        print(f"{name:20}{spent:6.2f} s of CPU{spent / seconds[BASELINE]:7.2f}x")
    met = seconds["rjmcmc fit"] <= TARGET * seconds[BASELINE]
    print(f"Target of at most {TARGET}x {'met' if met else 'MISSED'}.")
    exact = ExactPolynomials(*example("cars").values()).probability
    if any(
        abs(row["probability"] - p) > 5 * row["probability_mcse"] for row, p in zip(rows, exact, strict=True)
    ):
        sys.exit("Wrong probabilities from rjmcmc.")
