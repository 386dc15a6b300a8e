"""`fit spline` against mgcv's default and adaptive smooths: the error of the curve, and the whole command."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import rjmcmc
from benchmarks.common import whole
from benchmarks.common.environments import MGCV
from benchmarks.common.report import Row, figure
from benchmarks.common.timing import best_of

# The peak is DiMatteo, Genovese and Kass's (2001). The next two are after Donoho and Johnstone (1994).
CURVES = {
    "peak": lambda x: np.sin(4 * x - 2) + 2 * np.exp(-30 * (4 * x - 2) ** 2),
    "jumps": lambda x: np.sin(4 * np.pi * x) - (np.sign(x - 0.3) + np.sign(0.72 - x)) / 2,
    "Doppler": lambda x: 4 * np.sqrt(x * (1 - x)) * np.sin(2.1 * np.pi / (x + 0.15)),
    "sine": lambda x: np.sin(6 * x),
    "line": lambda x: 2 * x,
}
NOISE = 0.3
GCV = "GCV.Cp"  # mgcv's default way to choose the smoothness
IN_R = {"normal": "gaussian", "poisson": "poisson", "binomial": "binomial"}
STUDIES = [
    *((curve, "normal", 300) for curve in CURVES),
    ("peak", "poisson", 500),
    ("peak", "binomial", 2000),
]


def simulated(curve: str, family: str, rows: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    x = rng.random(rows)
    f = CURVES[curve](x)
    if family == "normal":
        return pd.DataFrame({"x": x, "y": rng.normal(f, NOISE), "truth": f})
    if family == "poisson":
        return pd.DataFrame({"x": x, "y": rng.poisson(np.exp(1 + f)), "truth": np.exp(1 + f)})
    return pd.DataFrame({"x": x, "y": rng.binomial(1, expit(2 * f - 1)), "truth": expit(2 * f - 1)})


def mgcv(basis: str, method: str, family: str, *tables: Path) -> float:
    printed = MGCV.run("Rscript", "benchmarks/peers/splines.R", basis, method, IN_R[family], *tables)
    return float(np.array(printed.split(), dtype=float).mean())


def accuracy(folder: Path, sets: int) -> Iterator[Row]:
    for curve, family, rows in STUDIES:
        tables, errors, covered, straight = [folder / f"{seed}.csv" for seed in range(sets)], [], [], 0
        for seed, table in enumerate(tables):
            data = simulated(curve, family, rows, seed)
            data.to_csv(table, index=False)
            run = rjmcmc.sample(rjmcmc.Spline("x", "y", family), data, seed=seed, precision=0.02, jobs=1)
            means, truth = run.space.predictive(run.posterior, run.data).mean, data["truth"].to_numpy()
            lower, upper = np.quantile(means, [0.05, 0.95], axis=1)
            errors.append(np.mean((means.mean(axis=1) - truth) ** 2))
            covered.append(np.mean((lower <= truth) & (truth <= upper)))
            straight += run.visits.counts.sum(axis=(0, 1)).argmax() == 0
        error, usual, adaptive = (
            np.mean(errors),
            mgcv("tp", GCV, family, *tables),
            mgcv("ad", GCV, family, *tables),
        )
        own = f"{figure(error)}; 90% bands cover {np.mean(covered):.0%}; no knots in {straight} of {sets}"
        title = f"Squared error: {curve}, {family}, {rows:,} rows"
        yield Row(title, own, f"{figure(usual)}, default; {figure(adaptive)}, adaptive", usual / error)


def speed(folder: Path) -> Iterator[Row]:
    for rows in (1000, 100_000):
        for curve in ("peak", "jumps", "Doppler"):
            table = folder / "curve.csv"
            simulated(curve, "normal", rows, 1).to_csv(table, index=False, float_format="%.7g")
            seconds = whole.fit("spline", table, "--x", "x", "--y", "y")[0]
            for method in (GCV, "REML"):
                theirs = best_of(1 if rows > 1000 else whole.REPEATS, mgcv, "ad", method, "normal", table)[0]
                peer = f"{figure(theirs)} s, adaptive by {method}"
                yield Row(f"{curve}, {rows:,} rows", f"{figure(seconds)} s", peer, theirs / seconds)


def main(arguments: list[str]) -> Iterator[Row]:
    parser = argparse.ArgumentParser("python -m benchmarks splines")
    parser.add_argument("--only", choices=("accuracy", "speed"))
    parser.add_argument("--sets", type=int, default=12, help="of data, for each curve's error")
    chosen = parser.parse_args(arguments)
    MGCV.install()
    with tempfile.TemporaryDirectory() as folder:
        if chosen.only != "speed":
            yield from accuracy(Path(folder), chosen.sets)
        if chosen.only != "accuracy":
            yield from speed(Path(folder))
