"""Effective draws per second of the worst of a saturating curve's four parameters, against emcee.

We are credited only with the draws that are kept.
"""

from collections.abc import Iterator

import arviz
import numpy as np

from benchmarks.common import race
from benchmarks.common.environments import SAMPLERS
from benchmarks.common.ours import example_candidates, load_compiled_code, timed_sample
from benchmarks.common.report import Row
from testbed.answers import EXAMPLES


def moments(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the ESS, the mean and its error for each parameter of (chain, draw, parameter) logs."""
    ess = np.array([arviz.ess(logs[..., j], method="mean") for j in range(logs.shape[2])])
    return ess, logs.mean(axis=(0, 1)), logs.std(axis=(0, 1)) / np.sqrt(ess)


def judged(name: str, seconds: float, logs: list, right: np.ndarray, right_error: np.ndarray) -> race.Entry:
    ess, means, errors = moments(np.asarray(logs))
    return race.Entry(name, seconds, ess.min(), all(abs(means - right) <= 5 * np.hypot(errors, right_error)))


def main(arguments: list[str]) -> Iterator[Row]:
    seconds = race.parser("curve", 15).parse_args(arguments).seconds
    found = [SAMPLERS.call("curve.sample", walkers, seconds) for walkers in (32, 256)]
    _, *right = moments(np.array(found[-1]["logs"]))  # there is no exact answer, so all must agree with one
    peers = [judged(each["name"], each["seconds"], each["logs"], *right) for each in found]
    fit, own = (example_candidates("dose_response")[1], EXAMPLES / "puromycin.csv"), []
    load_compiled_code(*fit)
    for name, options in {"defaults": {}, "25,000 draws": {"draws": 25_000}}.items():
        watch, run = timed_sample(*fit, **options)
        own.append(judged(name, watch.cpu, np.log(np.dstack(list(run.posterior.variables.values()))), *right))
    return race.rows("A curve's worst parameter", own, peers)
