"""Sizes that are too small for the data have a mode for each grouping of the clusters."""

from itertools import product

import numpy as np
import pytest

from rjmcmc import Mixture, read_table, sample, score
from rjmcmc.registry import sampler_for
from rjmcmc.samplers.mixture.survey.bridging import bridged_size
from rjmcmc.samplers.mixture.survey.groupings import Groupings
from rjmcmc.samplers.mixture.survey.search import Modes
from rjmcmc.samplers.mixture.survey.trials import rivals, tried
from tests.support import assert_within_errors

RNG = np.random.default_rng(0)
CLUSTER = np.repeat(np.arange(6), 50)
SIX = dict(zip("abcd", (5 * RNG.normal(size=(6, 4))[CLUSTER] + RNG.normal(size=(300, 4))).T, strict=True))


def every_grouping(clusters, k):
    """Return (grouping, group, cluster) memberships, with each group opened by its first cluster."""
    labels = [each for each in product(range(k), repeat=clusters) if [*dict.fromkeys(each)] == [*range(k)]]
    return np.array(labels)[:, None] == np.arange(k)[:, None]


def surveyed(candidates, data, seed):
    tuning = sample(candidates, data, sweeps=20, seed=seed).state["tuning"]
    return tuning["log_evidence"], np.sqrt(np.diag(tuning["evidence_covariance"]))


def bridged(sampler, groupings, cluster):
    """Return a size's log evidence and its error, from a trial in each of some groupings of true clusters."""
    rng = np.random.default_rng(1)
    starts = [sampler.fitted(sampler.statistics(each[:, cluster])) for each in groupings]
    clusters = groupings.shape[2]
    modes = Modes(rivals(sampler, tried(sampler, rng, starts), clusters), 0.0)
    found = bridged_size(sampler, rng, modes, clusters, None)
    return found.log_evidence, np.sqrt(found.variance)


@pytest.fixture(scope="module")
def enumerated():
    sampler = sampler_for(Mixture(list(SIX)).bind(read_table(SIX)))
    return np.array([bridged(sampler, every_grouping(6, k), CLUSTER) for k in (2, 3, 4)]).T


@pytest.mark.parametrize(("most", "seed"), [(7, 1), (7, 2), (7, 3), (4, 1), (4, 2)])
def test_small_sizes_have_the_evidence_of_every_grouping(enumerated, most, seed):
    logs, errors = surveyed(Mixture(list(SIX), most), SIX, seed)
    assert_within_errors(logs[1:4], np.hypot(errors[1:4], enumerated[1]), enumerated[0], 0.3)


def test_modes_that_mirror_each_other_are_summed():
    """Five clusters are turned copies of one, so each way to pair two neighbours has the same evidence."""
    own, cluster = 30 + RNG.normal(size=(40, 2)) @ [1, 1j], np.repeat(np.arange(5), 40)
    points = np.tile(own, 5) * np.exp(2j * np.pi * cluster / 5)
    data = {"a": points.real, "b": points.imag}
    sampler = sampler_for(Mixture(["a", "b"]).bind(read_table(data)))
    one, its_error = bridged(sampler, np.array([[0, 0, 1, 2, 3]])[:, None] == np.arange(4)[:, None], cluster)
    logs, errors = surveyed(Mixture(["a", "b"], 6), data, seed=1)
    assert_within_errors(logs[3], np.hypot(errors[3], its_error), one + np.log(5), 0.15)


def test_the_beam_finds_the_best_groupings():
    sampler = sampler_for(Mixture(list(SIX)).bind(read_table(SIX)))
    statistics = sampler.statistics(np.arange(300) * 8 // 300 == np.arange(8)[:, None])
    position = sampler.fitted(statistics)

    def scores(groupings):
        return np.array([sampler.log_marginals(position, each).sum() for each in groupings])

    search = Groupings(statistics, lambda groups: sampler.log_marginals(position, groups))
    for k in (3, 2):
        best = np.sort(scores(every_grouping(8, k) @ statistics))[::-1]
        assert scores(search.best(k))[:10] == pytest.approx(best[:10])


def test_chains_under_too_low_a_limit_start_in_the_best_grouping():
    y = np.array([0, 11, 23, 33, 46, 60.0])[CLUSTER] + RNG.normal(size=300)
    for seed in (1, 2):
        assert score(sample(Mixture("y", 3), {"y": y}, max_sweeps=4000, seed=seed), refits=0).converged
