"""Time PSIS-LOO and WAIC against ArviZ, on one core, and check that the answers agree.

    python -m benchmarks criteria [--peer-python OTHER_ENV/bin/python]

ArviZ 0.x and 1.x cannot share an environment, so `--peer-python` names an interpreter that has the other.
Every contender gets the same values in two memory layouts. Each of our times is set against the best time
of any peer in either layout.
"""

import argparse
import importlib.util
import json
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

Tasks = dict[tuple[str, str], Callable[[], float]]  # (criterion, contender) -> a call that returns the elpd


class Timing(NamedTuple):
    criterion: str
    contender: str
    layout: str
    seconds: float
    elpd: float
    extra_bytes: int | None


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


def layouts(values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    yield "by draw", values
    yield "by observation", np.moveaxis(np.moveaxis(values, 2, 0).copy(), 0, 2)


def our_tasks(values: np.ndarray) -> Tasks:
    from rjmcmc.criteria import loo, waic

    return {
        ("loo", "rjmcmc"): lambda: loo(values).elpd,
        ("waic", "rjmcmc"): lambda: waic(values).elpd,
        ("pass", "numpy.sum"): values.sum,
    }


def arviz_tasks(values: np.ndarray) -> Tasks:
    import arviz

    name = f"ArviZ {arviz.__version__}"
    groups = {"posterior": {"theta": values[:, :, 0]}, "log_likelihood": {"y": values}}
    if arviz.__version__.startswith("0."):
        fit = arviz.from_dict(**groups)
        return {
            ("loo", name): lambda: arviz.loo(fit, pointwise=True, reff=1.0).elpd_loo,
            ("waic", name): lambda: arviz.waic(fit, pointwise=True).elpd_waic,
        }
    from arviz_stats.base import array_stats  # 1.x has no WAIC

    fit = arviz.from_dict(groups)
    return {
        ("loo", name): lambda: arviz.loo(fit, pointwise=True, reff=1.0).elpd,
        ("loo", f"{name} arrays"): lambda: array_stats.loo(values, chain_axis=0, draw_axis=1, r_eff=1.0)[
            0
        ].sum(),
    }


def best_time(task: Callable[[], float], repeats: int) -> tuple[float, float]:
    """Return the least CPU time of several calls, and the answer."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        answer = task()
        times.append(time.process_time() - start)
    return min(times), float(answer)


def peak_bytes(task: Callable[[], float]) -> int:
    """Return the most that a call holds at once. Our kernels allocate nothing, so tracing sees it all."""
    tracemalloc.start()
    task()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def measure(side: str, path: Path, repeats: int) -> Iterator[Timing]:
    for layout, values in layouts(np.load(path)):
        for (criterion, contender), task in (our_tasks if side == "ours" else arviz_tasks)(values).items():
            seconds, elpd = best_time(task, repeats)
            # Tracing slows a peer's Python loops severalfold, and only our memory has a target.
            yield Timing(
                criterion, contender, layout, seconds, elpd, peak_bytes(task) if side == "ours" else None
            )


def measure_with(python: str, side: str, path: Path, repeats: int) -> list[Timing]:
    """Measure one side in a process of its own, with one thread."""
    command = [python, "-m", "benchmarks", "criteria", "--worker", side, str(path), "--repeats", str(repeats)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])
    if done.returncode:
        sys.exit(f"{python} failed:\n{done.stderr}")
    return [Timing(*row) for row in json.loads(done.stdout.splitlines()[-1])]


def report(ours: list[Timing], peers: list[Timing], input_bytes: int) -> None:
    bare = min(row.seconds for row in ours if row.criterion == "pass")
    print(f"Input {input_bytes / 1e6:.0f} MB; one bare pass takes {bare:.3f} s of CPU.")
    print(f"{'':5}{'':22}{'layout':16}{'CPU s':>7}{'passes':>8}{'speed-up':>10}{'extra memory':>18}")
    for criterion in ("loo", "waic"):
        rivals = [row for row in peers if row.criterion == criterion]
        for row in [row for row in ours if row.criterion == criterion] + rivals:
            line = (
                f"{criterion:5}{row.contender:22}{row.layout:16}{row.seconds:7.3f}{row.seconds / bare:8.0f}"
            )
            if row.extra_bytes is not None:
                ratio = f"{min(rival.seconds for rival in rivals) / row.seconds:.1f}x" if rivals else "-"
                line += f"{ratio:>10}{row.extra_bytes / 1e6:8.1f} MB, {row.extra_bytes / input_bytes:5.1%}"
            print(line)


def check_agreement(ours: list[Timing], peers: list[Timing]) -> None:
    """Allow only for ArviZ's own conventions: another tail length, and variances divided by the count."""
    gap = max(abs(a.elpd - b.elpd) for a in ours for b in peers if a.criterion == b.criterion)
    if not gap < 0.01:
        sys.exit(f"The elpds disagree by {gap:.3g}.")
    print(f"The elpds agree within {gap:.1g}.")


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks criteria", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "--peer-python", action="append", default=[], help="an interpreter with another ArviZ"
    )
    parser.add_argument("--observations", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=2, help="of each peer; the best time counts")
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if options.worker:
        print(json.dumps(list(measure(options.worker[0], Path(options.worker[1]), options.repeats))))
        return
    pythons = ([sys.executable] if importlib.util.find_spec("arviz") else []) + options.peer_python
    if not pythons:
        parser.error("ArviZ is not installed. Install it, or pass --peer-python.")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log_likelihood.npy"
        np.save(path, regression_log_likelihood(options.observations))
        ours = measure_with(sys.executable, "ours", path, options.repeats + 1)  # the first call may compile
        peers = [row for python in pythons for row in measure_with(python, "arviz", path, options.repeats)]
        report(ours, peers, path.stat().st_size)
    check_agreement(ours, peers)
