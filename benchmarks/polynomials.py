"""Four polynomials, from the table to a printed comparison by DIC, WAIC and LOO, against PyMC and JAGS.

Each side is a whole process on one thread, and keeps 4 chains of 1,000 draws of each degree from 0 to 3
under the g-prior with g = n. A first run starts with no compiled code.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
from scipy import special, stats

import rjmcmc
from benchmarks.common.commands import run
from benchmarks.common.environments import PYMC, R, caches_in
from benchmarks.common.report import Row, figure, wrong_answers
from benchmarks.common.timing import Stopwatch
from testbed.answers import EXAMPLES, ExactPolynomials, example

TABLE, KEYS = EXAMPLES / "quadratic.csv", ("dic", "waic", "elpd_loo")
TOLERANCE = np.array([0.8, 0.8, 0.4])  # about five Monte Carlo errors; one more parameter costs 2, 2 and 1


def exact_criteria(exact: ExactPolynomials, degree: int) -> tuple[float, float, float]:
    """Return DIC, WAIC and elpd_loo. The precision is gamma, and given it each row's mean is normal."""
    n, (mean, variance) = exact.n, exact.curve(exact.x, degree)
    leverage = variance / exact.variance[degree]
    shape, rate, residual = (n - 1) / 2, exact.squares[degree, 0] / 2, exact.y - mean
    squares, log_precision = residual**2, special.digamma(shape) - np.log(rate)
    misfit = 2 * (squares * shape / rate + leverage) - squares * np.exp(log_precision)
    dic = n * (np.log(2 * np.pi) - log_precision) + misfit.sum()
    lppd = stats.t.logpdf(residual, n - 1, scale=np.sqrt(rate / shape * (1 + leverage)))
    penalty = (special.polygamma(1, shape) + shape * (squares / rate) ** 2) / 4 + leverage**2 / 2
    penalty += squares / rate * (shape * leverage - 1 / 2)
    left_out_variance = (2 * rate - squares / (1 - leverage)) / (n - 2) / (1 - leverage)
    elpd_loo = stats.t.logpdf(residual / (1 - leverage), n - 2, scale=np.sqrt(left_out_variance))
    return dic, -2 * (lppd - penalty).sum(), elpd_loo.sum()


def ours(folder: Path) -> tuple[str, Stopwatch, list]:
    archive = folder / "run.h5"
    fit = (
        "fit",
        "polynomial",
        TABLE,
        "--x",
        "x",
        "--y",
        "y",
        "--max-degree",
        3,
        "--g",
        60,
        "--seed",
        1,
        "--jobs",
        1,
    )
    output = "--criteria", ",".join(("probability", *KEYS)), "-o", archive, "--overwrite"
    with Stopwatch() as watch:
        run(sys.executable, "-m", "rjmcmc", *fit, *output, **caches_in(folder / "ours"))
    return "rjmcmc", watch, [[row[key] for key in KEYS] for row in rjmcmc.score(archive, jobs=1).rows]


def peer(environment, program: str, script: str, folder: Path) -> tuple[str, Stopwatch, np.ndarray]:
    """Run a script that prints its name, a heading, and a line of criteria for each degree."""
    environment.install()
    with Stopwatch() as watch:
        printed = environment.run(program, *script.split(), TABLE, **caches_in(folder / "peer"))
    name, _, *lines = printed.splitlines()[-6:]
    return name, watch, np.loadtxt(lines)[:, 1:]


def main(arguments: list[str]) -> Iterator[Row]:
    parser = argparse.ArgumentParser("python -m benchmarks polynomials")
    parser.add_argument("--repeats", type=int, default=3, help="of the second run; the median counts")
    repeats, data = parser.parse_args(arguments).repeats, example("quadratic")
    exact = ExactPolynomials(data["x"], data["y"], max_degree=3, g=len(data["y"]))
    right = np.array([exact_criteria(exact, degree) for degree in exact.degrees])
    watches, is_right = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(1 + repeats):  # in turns, so that a change in the machine's load touches all alike
            for name, watch, found in (
                ours(Path(folder)),
                peer(PYMC, "python", "-m benchmarks.peers.polynomials", Path(folder)),
                peer(R, "Rscript", "benchmarks/peers/polynomials.R", Path(folder)),
            ):
                miss = np.max(np.abs(found - right) / TOLERANCE)
                print(
                    f"  {name:46}{watch.cpu:7.2f} CPU s{watch.wall:7.2f} wall s   {miss:.0%} of the tolerance"
                )
                watches.setdefault(name, []).append(watch)
                is_right[name] = is_right.get(name, True) and miss <= 1
    _, pymc, jags = watches
    for work, rival, runs, clock in (
        ("second run", pymc, slice(1, None), "cpu"),
        ("second run, wall time", jags, slice(1, None), "wall"),
        ("first run, compiling included", pymc, slice(1), "cpu"),
    ):
        own, theirs = (median(getattr(w, clock) for w in watches[name][runs]) for name in ("rjmcmc", rival))
        yield Row(
            f"Four polynomials, {work}",
            f"{figure(own)} s",
            f"{figure(theirs)} s, {rival}",
            theirs / own,
            fault=wrong_answers({name: is_right[name] for name in ("rjmcmc", rival)}),
        )
