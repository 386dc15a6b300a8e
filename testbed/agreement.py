"""How far two partitions of the same rows agree."""

import numpy as np


def adjusted_rand_index(first, second):
    """Return Hubert and Arabie's (1985): 1 for the same partition, and 0 on average for unrelated ones."""
    one, other = (np.unique(labels, return_inverse=True)[1] for labels in (first, second))
    both = _pairs(one * len(one) + other)
    chance, most = _pairs(one) * _pairs(other) / _pairs(0 * one), (_pairs(one) + _pairs(other)) / 2
    return 1.0 if most == chance else (both - chance) / (most - chance)


def _pairs(labels):
    counts = np.unique(labels, return_counts=True)[1]
    return float(np.sum(counts * (counts - 1) / 2))
