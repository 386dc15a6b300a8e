"""The stutter models: the worst parameter's effective draws per second, against PyMC with nutpie.

Both sides keep 4 chains of 1,000 draws under the same priors, and are charged for warm-up but not for
compiling. ArviZ counts the bulk ESS of both.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import arviz
import numpy as np
import pandas as pd

import rjmcmc
from benchmarks.common import tables
from benchmarks.common.environments import PYMC
from benchmarks.common.ours import load_compiled_code, timed_sample
from benchmarks.common.report import Row, figure

LPPD_TOLERANCE = 3.0  # the peer's Monte Carlo error reaches 0.6, and it may miss a mode of MT1


def small_relative(model: dict) -> rjmcmc.Regression:
    """Return a quick model that runs the same code: one family, with the same scales varying by row."""
    scales = {scale: "1 + offset(-log(height)/2)" for scale in ("sigma", "extra") if scale in model}
    return rjmcmc.Regression({"small": {"formula": "sr ~ 1", "family": model["family"]} | scales})


def rate(name: str, seconds: float, draws: np.ndarray, lppd: float) -> float:
    """Return the worst parameter's effective draws per second, from (chain, draw, parameter) values."""
    parameters = np.moveaxis(draws, 2, 0)
    ess, rhat = min(map(arviz.ess, parameters)), max(map(arviz.rhat, parameters))
    print(f"  {name:14}{seconds:7.2f} CPU s{ess:7,.0f} ESS   R-hat {rhat:.3f}   lppd {lppd:.1f}")
    return ess / seconds


def race(name: str, table: Path) -> Row:
    peer, model = PYMC.call("stutter.sample", table, name), tables.STUTTER_MODELS[name]
    load_compiled_code(small_relative(model), pd.read_csv(table, nrows=100))
    watch, run = timed_sample(rjmcmc.Regression({name: model}), table)
    score = rjmcmc.score(run, refits=0, jobs=1)
    lppd = score.rows[0]["lppd"]
    theirs = rate(f"{name}, nutpie", peer["seconds"], np.array(peer["draws"]), peer["lppd"])
    ours = rate(f"{name}, rjmcmc", watch.cpu, np.dstack(list(run.posterior.variables.values())), lppd)
    fault = "" if score.converged else "rjmcmc did not converge"
    if not abs(lppd - peer["lppd"]) <= LPPD_TOLERANCE:
        fault = f"the lppd is {lppd:.1f} here and {peer['lppd']:.1f} there"
    cells = (
        f"Stutter {name}, worst parameter",
        f"{figure(ours)} ESS/s",
        f"{figure(theirs)} ESS/s, {peer['name']}",
    )
    return Row(*cells, ours / theirs, fault=fault)


def main(arguments: list[str]) -> Iterator[Row]:
    parser, known = argparse.ArgumentParser("python -m benchmarks stutter"), list(tables.STUTTER_MODELS)
    parser.add_argument("--models", nargs="+", choices=known, default=known)
    parser.add_argument("--data", type=Path, help="a table of peaks; by default, the example's simulation")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        table = (options.data or Path(folder, "stutter.csv")).resolve()
        if not options.data:
            tables.stutter().to_csv(table, index=False)
        for name in options.models:
            yield race(name, table)
