"""Time, peak memory and archive size of the whole command, as the rows or the sweeps grow tenfold."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.common.commands import Failure
from benchmarks.common.report import Row, figure

POLYNOMIAL, MIXTURE = ["polynomial", "--x", "x", "--y", "y"], ["mixture", "--y", "clusters"]
CASES = {
    "polynomial": [(POLYNOMIAL, 100_000, []), (POLYNOMIAL, 1_000_000, [])],
    "mixture": [(MIXTURE, 10_000, []), (MIXTURE, 100_000, [])],
    "sweeps": [(MIXTURE, 100, ["--sweeps", str(sweeps)]) for sweeps in (50_000, 500_000)],
}


def write_table(path, rows):
    rng = np.random.default_rng(1)
    x = rng.uniform(-1, 1, rows)
    y, clusters = 1 + x + 0.5 * x**2 + rng.normal(size=rows), rng.normal(rng.choice([-3, 0, 4], rows))
    np.savetxt(path, np.c_[x, y, clusters], "%.12g", ",", header="x,y,clusters", comments="")


def measure(folder, fit, rows, extra):
    table, archive, printed = folder / "table.csv", folder / "run.h5", folder / "score.json"
    write_table(table, rows)
    command = [sys.executable, "-m", "rjmcmc", "fit", *fit, table, "-o", archive, "--overwrite", "--json"]
    with printed.open("w") as out:
        _, status, usage = os.wait4(subprocess.Popen([*command, "--seed", "1", *extra], stdout=out).pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 3):
        raise Failure("The fit failed.")
    found = json.loads(printed.read_text())
    best = max(found["models"], key=lambda row: row["probability"])["name"]
    verdict = "converged" if found["diagnostics"]["converged"] else "says it has not converged"
    return Row(
        f"Whole {fit[0]} command, {rows:,} rows, {found['diagnostics']['sweeps']:,} sweeps",
        f"{figure(usage.ru_utime + usage.ru_stime)} s, {usage.ru_maxrss / 1024:.0f} MiB, "
        f"{archive.stat().st_size / 1e6:.0f} MB archive; {best}, {verdict}",
    )


def main(arguments: list[str]) -> Iterator[Row]:
    parser = argparse.ArgumentParser("python -m benchmarks scale", description=__doc__)
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=list(CASES))
    with tempfile.TemporaryDirectory() as name:
        for case in parser.parse_args(arguments).cases:
            measure(Path(name), CASES[case][0][0], 100, ["--sweeps", "100"])  # compiles, if need be
            for settings in CASES[case]:
                yield measure(Path(name), *settings)
