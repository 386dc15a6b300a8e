"""Effective draws of a polynomial's degree per second, against the faster of BayesBay and Eryn.

All sides have Zellner's g-prior with g = n, in place of our default.
"""

from collections.abc import Iterator

import rjmcmc
from benchmarks.common import race
from benchmarks.common.environments import SAMPLERS
from benchmarks.common.report import Row
from testbed.answers import ExactPolynomials, example


def main(arguments: list[str]) -> Iterator[Row]:
    seconds, data = race.parser("degree").parse_args(arguments).seconds, example("quadratic")
    right = ExactPolynomials(data["x"], data["y"], max_degree=6, g=len(data["y"])).probability
    peers = [race.peer(SAMPLERS.call(f"degree.{name}", seconds), right) for name in ("bayesbay", "eryn")]
    own = race.ours(
        rjmcmc.Polynomial("x", "y", max_degree=6, g=len(data["y"])), data, right, long_run=2_000_000
    )
    return race.rows("Polynomial degree", own, peers)
