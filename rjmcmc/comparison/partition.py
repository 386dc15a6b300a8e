"""Which cluster each row is in, free of label switching and of the number of components.

The clusters are those of one partition of the rows. In any draw, a component then belongs to the cluster
that has most of its rows, so that several may make up one cluster.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.comparison.model_average import ModelAverage
from rjmcmc.models.mixture.space import MixtureSpace, numbered
from rjmcmc.models.space import blocks, row_blocks
from rjmcmc.records import Dataset, Draws

CLUSTERS = "clusters"  # what `summary` calls them, in place of a model's name
_MOST_ROWS = 1500  # by which components are matched to clusters
_DRAWS, _CANDIDATE_STRIDE = 200, 5  # from which the partition is found; and between those that it starts from
_MOST_ROUNDS = 20
_LEAST_HELD = 0.5  # rows, in expectation, for a component to belong to any cluster


@dataclass(frozen=True)
class Partition:
    space: MixtureSpace
    rows: Dataset
    stands_for: FloatArray  # (row, cluster): how many of the fitted rows, under its own cluster; otherwise 0

    @property
    def count(self) -> int:
        return int(self.stands_for.shape[1])

    def held(self, draws: Draws) -> FloatArray:
        """Return the (draw, cluster, component) number of a cluster's rows that a component expects."""
        pieces = row_blocks(self.rows, draws.model.size)
        total = sum(self.space.shares(draws, self.rows.take(own)) @ self.stands_for[own] for own in pieces)
        return np.swapaxes(total, 1, 2)

    def members(self, draws: Draws) -> FloatArray:
        """Return (chain, draw, cluster, component) weights, for `MixtureSpace.pooled`.

        In a draw that gives a cluster no component, it is described by the one that has most of its rows.
        """
        held = self.held(draws)
        weights = _belonging(held) * draws.pooled("weight")[:, None]
        nearest = np.arange(held.shape[2]) == held.argmax(axis=2)[..., None]
        weights = np.where(weights.any(axis=2, keepdims=True), weights, nearest)
        return (weights / weights.sum(axis=2, keepdims=True)).reshape(*draws.model.shape, *held.shape[1:])

    def weights(self, draws: Draws) -> FloatArray:
        """Return the (draw, cluster, component) weight of each component that belongs to a cluster."""
        return _belonging(self.held(draws)) * draws.pooled("weight")[:, None]

    def parameters(self, draws: Draws) -> dict[str, FloatArray]:
        """Return the (chain, draw) arrays that describe each cluster, by label."""
        weight = self.weights(draws).sum(axis=2).reshape(*draws.model.shape, -1)
        return numbered({"weight[{}]": weight} | self.space.pooled(draws, self.members(draws)))


@dataclass(frozen=True)
class Membership:
    """Gives any rows their clusters, under an average of draws."""

    partition: Partition
    average: ModelAverage
    belonging: list[FloatArray]  # for each set of draws: (draw, cluster, component), 1 or 0

    @classmethod
    def under(cls, space: MixtureSpace, average: ModelAverage) -> "Membership":
        partition = point_partition(space, average.draws[int(np.argmax(average.weights))])
        return cls(partition, average, [_belonging(partition.held(draws)) for draws in average.draws])

    def of(self, rows: Dataset) -> tuple[IntArray, FloatArray, FloatArray]:
        """Return each row's likeliest cluster, from 0, its probability, and that's Monte Carlo error."""
        space, sets, found = self.partition.space, self.average.draws, []
        for block in blocks(rows, max(draws.model.size for draws in sets)):
            chances = [
                own @ space.shares(draws, block) for own, draws in zip(self.belonging, sets, strict=True)
            ]
            means = np.tensordot(self.average.weights, [each.mean(axis=0) for each in chances], 1)
            best = means.argmax(axis=0)
            chance, error = self.average.estimate([each[:, best, np.arange(len(best))].T for each in chances])
            found.append((best, np.minimum(chance, 1.0), error))
        labels, probabilities, errors = map(np.concatenate, zip(*found, strict=True))
        return labels, probabilities, errors


def cluster_columns(
    space: MixtureSpace, average: ModelAverage, new: Dataset, places: BoolArray
) -> dict[str, Any]:
    """Return the columns that `predict` adds for a mixture, with None where a row has no cluster."""
    columns = np.full((3, len(places)), None)
    if len(known := np.flatnonzero(_has_response(space, new))):
        labels, probability, error = Membership.under(space, average).of(new.take(known))
        for column, values in zip(columns, (labels + 1, probability, error), strict=True):
            column[np.flatnonzero(places)[known]] = values.tolist()
    return dict(zip(("cluster", "cluster_probability", "cluster_probability_mcse"), columns, strict=True))


def unknown_clusters(space: MixtureSpace, new: Dataset) -> list[str]:
    if _has_response(space, new).all():
        return []
    return [f"A row's cluster depends on its {space.response!r}, so it is blank where that is not given."]


def _has_response(space: MixtureSpace, rows: Dataset) -> BoolArray:
    return ~np.isnan(rows.columns.get(space.response, np.full(len(rows), np.nan)))


def point_partition(space: MixtureSpace, draws: Draws) -> Partition:
    """Find the partition that stands for the draws, and number its clusters in order of their locations.

    It starts as the draw's own that is nearest to the others' in variation of information (Wade and
    Ghahramani 2018). Then each row moves to its likeliest cluster, until none does.
    """
    some = draws.take(slice(None, None, max(1, draws.model.size // _DRAWS)))
    rows, counts = _representative_rows(space, some)
    shares = space.shares(some, rows)
    labels = _central(shares.argmax(axis=1), counts)
    for _ in range(_MOST_ROUNDS):
        stands_for = counts[:, None] * (labels[:, None] == np.unique(labels))
        chances = np.sum(_belonging(np.swapaxes(shares @ stands_for, 1, 2)) @ shares, axis=0)
        labels = chances.argmax(axis=0)
        if np.array_equal(labels, stands_for.argmax(axis=1)):
            break
    members = Partition(space, rows, stands_for).members(some)
    locations = np.sum(members * space.locations(some)[:, :, None], axis=-1)
    return Partition(space, rows, stands_for[:, np.argsort(np.median(locations, axis=(0, 1)))])


def _belonging(held: FloatArray) -> FloatArray:
    is_owner = np.arange(held.shape[1])[:, None] == held.argmax(axis=1)[:, None]
    return (is_owner & (held.sum(axis=1, keepdims=True) >= _LEAST_HELD)).astype(float)


def _representative_rows(space: MixtureSpace, draws: Draws) -> tuple[Dataset, FloatArray]:
    """Return some rows and how many each stands for. Each of a draw's components keeps its share of them."""
    n = len(space.data)
    if n <= _MOST_ROWS:
        return space.data, np.ones(n)
    labels = space.shares(draws.take(slice(1)), space.data)[0].argmax(axis=0)
    sizes, rng = np.bincount(labels), np.random.default_rng(0)
    most = _MOST_ROWS // np.count_nonzero(sizes)
    chosen = np.sort(
        np.concatenate([rng.permutation(np.flatnonzero(labels == j))[:most] for j in range(len(sizes))])
    )
    return space.data.take(chosen), np.maximum(1.0, sizes[labels[chosen]] / most)


def _central(partitions: IntArray, counts: FloatArray) -> IntArray:
    """Return one of the (draw, row) labellings whose mean variation of information from all is low."""
    total, k = len(partitions), partitions.max() + 1
    cells, weights = (np.arange(total)[:, None] * k + partitions) * k, np.tile(counts, total)

    def loss(labels: IntArray) -> float:
        joint = np.bincount((cells + labels).ravel(), weights)
        return 2 * _entropy(joint) / total - _entropy(np.bincount(labels, counts))

    return min(partitions[::_CANDIDATE_STRIDE], key=loss)


def _entropy(counts: np.ndarray) -> float:
    """Return it times the number of rows, less a constant."""
    return -float(counts[counts > 0] @ np.log(counts[counts > 0]))
