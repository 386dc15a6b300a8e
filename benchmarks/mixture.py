"""Effective draws of the number of components on galaxy per second, against BayesBay."""

from collections.abc import Iterator

import numpy as np

import rjmcmc
from benchmarks.common import race
from benchmarks.common.environments import SAMPLERS
from benchmarks.common.report import Row
from testbed.answers import GALAXY_PROBABILITY, example

PEER_SECONDS = 90  # it makes about ten effective draws a second


def main(arguments: list[str]) -> Iterator[Row]:
    seconds = race.parser("mixture", PEER_SECONDS).parse_args(arguments).seconds
    right = np.append(0, GALAXY_PROBABILITY)
    peer = race.peer(SAMPLERS.call("mixture.bayesbay", seconds), right)
    own = race.ours(rjmcmc.Mixture("velocity"), example("galaxy"), right, long_run=200_000)
    return race.rows("Mixture size on galaxy", own, [peer])
