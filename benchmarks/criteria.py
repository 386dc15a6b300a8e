"""PSIS-LOO and WAIC of 4 x 1,000 x 10,000 values, against the faster of ArviZ 0.x and 1.x.

Every contender gets the same values in two memory layouts. Each of our times is set against the best time
of any peer in either layout.
"""

import argparse
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.common.environments import ARVIZ_0, ARVIZ_1
from benchmarks.common.report import Row, figure
from benchmarks.common.timing import best_of
from benchmarks.peers.criteria import layouts
from rjmcmc.criteria import loo, waic

CRITERIA = {"PSIS-LOO": loo, "WAIC": waic}
REPEATS = 5  # of ours, which are short; the first may compile
TOLERANCE = 0.01  # for ArviZ's own conventions: another tail length, and variances divided by the count


def regression_log_likelihood(observations: int, chains: int = 4, draws: int = 1000) -> np.ndarray:
    """Return the pointwise log-likelihood of a fitted line, from the large-sample form of its posterior."""
    rng = np.random.default_rng(0)
    x, residual = rng.standard_normal((2, observations))
    intercept, slope, log_sd = rng.standard_normal((3, chains, draws, 1)) / np.sqrt(observations)
    log_sd /= np.sqrt(2)
    values = slope * x
    values += intercept
    values -= residual
    values *= values
    values *= -np.exp(-2 * log_sd) / 2
    values -= log_sd + np.log(2 * np.pi) / 2
    return values


def extra_memory(criterion: Callable, values: np.ndarray) -> float:
    """Return the peak as a share of the input. Our kernels allocate nothing, so tracing sees it all."""
    tracemalloc.start()
    criterion(values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / values.nbytes


def main(arguments: list[str]) -> Iterator[Row]:
    parser = argparse.ArgumentParser("python -m benchmarks criteria")
    parser.add_argument("--observations", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=2, help="of each peer; the best time counts")
    options = parser.parse_args(arguments)
    arrays = layouts(regression_log_likelihood(options.observations))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log_likelihood.npy")
        np.save(path, arrays["by draw"])
        peers = [
            t for each in (ARVIZ_0, ARVIZ_1) for t in each.call("criteria.timings", path, options.repeats)
        ]
    for timing in peers:
        print("  {criterion:10}{name:22}{layout:16}{seconds:7.3f} CPU s   elpd {elpd:.4f}".format(**timing))
    bare = min(best_of(REPEATS, values.sum)[0] for values in arrays.values())
    print(f"  One bare pass, numpy.sum, takes {figure(bare)} CPU s.")
    for label, criterion in CRITERIA.items():
        rivals = [timing for timing in peers if timing["criterion"] == label]
        best = min(rivals, key=lambda timing: timing["seconds"])
        for layout, values in arrays.items():
            seconds, found = best_of(REPEATS, criterion, values)
            agree = all(abs(found.elpd - timing["elpd"]) < TOLERANCE for timing in rivals)
            yield Row(
                f"{label}, 4 x 1,000 x {options.observations:,}, stored {layout}",
                f"{figure(seconds)} s, {seconds / bare:.1f} bare passes, "
                f"{extra_memory(criterion, values):.1%} more memory",
                f"{figure(best['seconds'])} s, {best['seconds'] / bare:.0f} bare passes, {best['name']}",
                best["seconds"] / seconds,
                fault="" if agree else f"an elpd differs from ours, {found.elpd:.4f}",
            )
