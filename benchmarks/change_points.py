"""Effective draws of the number of coal change points per second, against the faster of BayesBay and Eryn."""

from collections.abc import Iterator

from benchmarks.common import race
from benchmarks.common.environments import SAMPLERS
from benchmarks.common.ours import example_candidates
from benchmarks.common.report import Row
from testbed.answers import COAL_PROBABILITY, example


def main(arguments: list[str]) -> Iterator[Row]:
    seconds = race.parser("change_points").parse_args(arguments).seconds
    found = [SAMPLERS.call(f"change_points.{name}", seconds) for name in ("bayesbay", "eryn")]
    peers = [race.peer(each, COAL_PROBABILITY) for each in found]
    own = race.ours(example_candidates("change_points"), example("coal"), COAL_PROBABILITY, long_run=200_000)
    return race.rows("Coal change points", own, peers)
