"""Four chains on two cores against one, in the wall time of `sample` with its archive.

Both cores must be idle. The draws must not depend on the number of cores.
"""

import argparse
import os
from collections.abc import Iterator
from statistics import median

import rjmcmc
from benchmarks.common import tables
from benchmarks.common.commands import Failure
from benchmarks.common.ours import example_candidates, load_compiled_code, timed_sample
from benchmarks.common.report import Row, figure
from testbed.answers import example
from testbed.kinds import contents

FITS = {
    "mixture": lambda: (rjmcmc.Mixture("velocity"), example("galaxy")),
    "stutter": lambda: (rjmcmc.Regression({"T1": tables.STUTTER_MODELS["T1"]}), tables.stutter()),
    "components": lambda: (example_candidates("change_points"), example("coal")),
    "subsets": lambda: (rjmcmc.Subsets("y ~ .", "bernoulli"), tables.pima()),
}


def sweeps_lasting(seconds: float, fit: tuple) -> int:
    """Double the length until one core needs this long, so that the runs stay alike on any machine."""
    sweeps = 2000
    while timed_sample(*fit, sweeps=sweeps)[0].cpu < seconds:
        sweeps *= 2
    return sweeps


def compare(name: str, seconds: float, repeats: int) -> Row:
    fit, walls, made = FITS[name](), {1: [], 2: []}, []
    load_compiled_code(*fit)
    sweeps = sweeps_lasting(seconds, fit)
    for jobs in (1, 2) * repeats:  # in turns, so that a change in the machine's load touches both alike
        watch, run = timed_sample(*fit, jobs=jobs, sweeps=sweeps)
        print(f"  {name:12}jobs={jobs}{watch.wall:7.2f} wall s{watch.cpu:7.2f} CPU s")
        walls[jobs].append(watch.wall)
        made.append(contents(run))
    one, two = median(walls[1]), median(walls[2])
    return Row(
        f"Four chains on two cores, {name}, {sweeps:,} sweeps",
        f"{figure(two)} s of wall time",
        f"{figure(one)} s on one core",
        one / two,
        fault="" if all(each == made[0] for each in made) else "the draws differ",
    )


def main(arguments: list[str]) -> Iterator[Row]:
    parser = argparse.ArgumentParser("python -m benchmarks cores")
    parser.add_argument("--fits", nargs="+", choices=list(FITS), default=list(FITS))
    parser.add_argument("--seconds", type=float, default=3, help="the least that a run on one core takes")
    parser.add_argument("--repeats", type=int, default=3, help="the median counts")
    options = parser.parse_args(arguments)
    if (os.cpu_count() or 1) < 2:
        raise Failure("This benchmark needs two cores.")
    for name in options.fits:
        yield compare(name, options.seconds, options.repeats)
