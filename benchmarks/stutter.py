"""The stutter models: the worst parameter's effective draws per second, against PyMC with nutpie.

Both sides keep 4 chains of 1,000 draws under the same priors. Neither is charged for compiling in the rates;
the whole study, from the table to the ranking, is given with and without the peer's compiling.
"""

import argparse
import json
import runpy
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

import pandas as pd

import rjmcmc
from benchmarks.common.answers import EXAMPLES
from rjmcmc.api.score_table import Score

STUDY = tomllib.loads((EXAMPLES / "stutter" / "study.toml").read_text())
PEER = Path(__file__).parent / "common" / "stutter_nutpie.py"
RATE_TARGET, STUDY_TARGET = 3, 10
LPPD_TOLERANCE = 3.0  # the peer's Monte Carlo error reaches 0.6, and it may miss a mode of MT1


def ours(names: list[str], table: Path) -> tuple[float, float, Score]:
    """Return the CPU seconds of sampling and of scoring, and the score."""
    candidates = rjmcmc.Regression({name: STUDY[name] for name in names})
    start = time.process_time()
    run = rjmcmc.sample(candidates, table, seed=1, jobs=1)
    middle = time.process_time()
    score = rjmcmc.score(run, refits=0, jobs=1)  # the peer refits no row either
    if not score.converged:
        sys.exit(f"{', '.join(names)} did not converge.")
    return middle - start, time.process_time() - middle, score


def load_compiled_code(names: list[str], table: Path) -> None:
    """Fit and score a small model of each family, with the same scales varying from row to row."""
    small = {
        entry["family"]: {"formula": "sr ~ 1", "family": entry["family"]}
        | {scale: "1 + offset(-log(height)/2)" for scale in ("sigma", "extra") if scale in entry}
        for entry in map(STUDY.get, names)
    }
    rjmcmc.score(rjmcmc.sample(rjmcmc.Regression(small), pd.read_csv(table, nrows=100), sweeps=20), refits=0)


def peer(python: str, name: str, table: Path, ranked: bool) -> dict:
    done = subprocess.run([python, PEER, table, name, *["--loo"] * ranked], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"The peer failed; --peer-python needs pymc and nutpie.\n{done.stderr[-1000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def outcome(ratio: float, target: float) -> str:
    return f"{ratio:.1f}  target {target} {'met' if ratio >= target else 'MISSED'}"


def race(names: list[str], table: Path, python: str) -> list[dict]:
    print(f"{'':6}{'our s':>8}{'ESS':>7}{'peer s':>8}{'ESS':>7}{'R-hat':>7}{'compile':>9}{'score':>7}  ratio")
    found = []
    for name in names:
        (seconds, _, score), theirs = ours([name], table), peer(python, name, table, len(names) > 1)
        ess = score.diagnostics["min_ess"]
        print(
            f"{name:6}{seconds:8.2f}{ess:7.0f}{theirs['sample']:8.1f}{theirs['ess']:7.0f}{theirs['rhat']:7.2f}"
            f"{theirs['compile']:9.1f}{theirs['score']:7.1f}  "
            + outcome(ess / seconds / (theirs["ess"] / theirs["sample"]), RATE_TARGET),
            flush=True,
        )
        if abs(score.rows[0]["lppd"] - theirs["lppd"]) > LPPD_TOLERANCE:
            sys.exit(
                f"The lppd of {name} is {score.rows[0]['lppd']:.1f} here and {theirs['lppd']:.1f} there."
            )
        found.append(theirs)
    return found


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks stutter")
    parser.add_argument("--models", nargs="+", choices=list(STUDY), default=list(STUDY))
    parser.add_argument("--data", type=Path, help="a table of peaks; by default, the example's simulation")
    parser.add_argument("--peer-python", default=sys.executable, help="one that has pymc and nutpie")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        table = options.data or Path(folder, "stutter.csv")
        if not options.data:
            runpy.run_path(str(EXAMPLES / "stutter" / "simulate.py"))["simulate"]().to_csv(table, index=False)
        load_compiled_code(options.models, table)
        theirs = race(options.models, table, options.peer_python)
        if len(options.models) == 1:
            return
        sampling, scoring, _ = ours(options.models, table)
    running, compiling = sum(t["sample"] + t["score"] for t in theirs), sum(t["compile"] for t in theirs)
    print(f"\nOne study: {sampling:.1f} s to sample, {scoring:.1f} s to score. {theirs[0]['versions']}:")
    for label, seconds in (("with its compiling", running + compiling), ("without", running)):
        print(f"{label:20}{seconds:7.1f} s  ratio {outcome(seconds / (sampling + scoring), STUDY_TARGET)}")
