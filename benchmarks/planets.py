"""The evidence of 0 to 3 planets in the sets of the EPRV3 Evidence Challenge (Nelson et al. 2020).

The challenge's files, rvs_0001.txt and so on, are not part of this project: name their folder.
"""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.common.ours import timed_sample
from benchmarks.common.planets import planets
from benchmarks.common.report import Row
from rjmcmc.inference.stopping import diagnose

PUBLISHED = {1: -193.679, 2: -167.67, 3: -163.357}  # the log10 evidence of one planet, by set
TOLERANCE, ERRORS = 0.1, 4


def race(folder: Path, number: int, seeds: int) -> Row:
    candidates, data = planets(*np.loadtxt(folder / f"rvs_{number:04}.txt").T.copy())
    logs, errors, seconds, calls, faults = [], [], [], [], []
    for seed in range(1, seeds + 1):
        watch, run = timed_sample(candidates, data, seed)
        logs.append(run.ladder.log / math.log(10))
        errors.append(run.ladder.mcse / math.log(10))
        seconds.append(watch.cpu)
        calls.append(run.likelihood_calls / 1e6)
        faults += diagnose(run, run.space).failures
        shown = ", ".join(f"{log:.3f} ± {error:.3f}" for log, error in zip(logs[-1], errors[-1], strict=True))
        print(f"  set {number}, seed {seed}: {shown}; {watch.cpu:.0f} s, {calls[-1]:.1f} million calls")
    means = np.mean(logs, axis=0)
    if np.any(np.abs(logs - means) > ERRORS * np.array(errors)):
        faults.append("the seeds disagree")
    if abs(means[1] - PUBLISHED[number]) > TOLERANCE:
        faults.append("one planet's evidence is not the published one")
    ours = (
        f"log10 evidences {', '.join(f'{mean:.2f}' for mean in means)}; errors up to {np.max(errors):.3f}; "
        f"{min(seconds):.0f} to {max(seconds):.0f} s; {min(calls):.1f} to {max(calls):.1f} million calls"
    )
    return Row(
        f"EPRV3 set {number}", ours, "5 to 14 million calls for three planets alone", fault="; ".join(faults)
    )


def main(arguments: list[str]) -> Iterator[Row]:
    parser = argparse.ArgumentParser("python -m benchmarks planets", description=__doc__)
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument(
        "--set", type=int, action="append", choices=PUBLISHED, help="repeatable; by default all"
    )
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args(arguments)
    return (race(options.folder, number, options.seeds) for number in options.set or PUBLISHED)
