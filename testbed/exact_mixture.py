"""p(k | y) for a few values under the default prior, by summing over partitions with quadrature."""

import math
from functools import cache

import numpy as np
from scipy.special import ndtr
from scipy.stats import gamma, norm

# Beta's prior falls only as beta**0.2, so both grids reach far towards narrow components.
_STEP = 0.4
_BETA, _PRECISION = np.exp(np.arange(-60, 3, _STEP)), np.exp(np.arange(-14, 66, _STEP))


def size_probabilities(y, prior, resolution=0.0):
    z, n = (np.array(y) - (min(y) + max(y)) / 2) / np.ptp(y), len(y)
    precision_weights = _STEP * _PRECISION * gamma.pdf(_PRECISION, 2, scale=1 / _BETA[:, None])
    beta_weights = _STEP * _BETA * gamma.pdf(_BETA, 0.2, scale=1 / 10)
    given_precision = _rounded(z, resolution / np.ptp(y)) if resolution else _exact(z)

    @cache
    def given_beta(block):
        return math.factorial(len(block)) * precision_weights @ given_precision(list(block))

    evidence = np.zeros(len(prior))
    for blocks in _partitions(n):
        integral = beta_weights @ np.prod([given_beta(block) for block in blocks], axis=0)
        for k in range(len(blocks), len(prior) + 1):
            evidence[k - 1] += integral * math.perm(k, len(blocks)) * math.gamma(k) / math.gamma(n + k)
    return prior * evidence / (prior @ evidence)


def _exact(z):
    def density(block):
        n, mean, squares = len(block), z[block].mean(), len(block) * z[block].var()
        about_mean = (_PRECISION / (2 * np.pi)) ** ((n - 1) / 2) * np.exp(-_PRECISION * squares / 2) / n**0.5
        return about_mean * norm.pdf(mean, scale=np.sqrt(1 + 1 / (n * _PRECISION)))

    return density


def _rounded(z, width):
    step = width / 100  # cells end where intervals do, so that even a spike is integrated well
    means = z[0] + step * (np.arange(-round(6 / step), round(6 / step)) + 0.5)
    root = np.sqrt(_PRECISION)[:, None]
    each = np.array([ndtr((v + width / 2 - means) * root) - ndtr((v - width / 2 - means) * root) for v in z])
    return lambda block: each[block].prod(axis=0) @ (step * norm.pdf(means))


def _partitions(n):
    if n == 0:
        yield []
        return
    for blocks in _partitions(n - 1):
        yield [*blocks, (n - 1,)]
        for j, block in enumerate(blocks):
            yield [*blocks[:j], (*block, n - 1), *blocks[j + 1 :]]
