"""Every draw as a combination of a few: an interpolative decomposition (Cheng et al. 2005).

Where rows far outnumber parameters, the posterior is so narrow that anything computed at a row is nearly
a polynomial of low degree in them. Its (row, draw) matrix then has a low rank, and the combinations that
give every draw from a few landmark draws at some rows give them at all the others too.
"""

import math

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray

_AT_ONCE = 8  # landmarks that are added between passes over the matrix
_ROUNDING = 1e-10  # of the largest singular value


class Landmarks:
    """Draw 0, and some others. At any row, `gaps @ combinations` gives every draw's value less draw 0's."""

    def __init__(self, draws: IntArray, combinations: FloatArray) -> None:
        self.draws, self.combinations = draws, combinations  # the second is (landmark, draw)
        self.centre = combinations.mean(axis=1)
        # A row's scores are `loadings @ gaps`, and their sum of squares is its variance over all the draws.
        self._patterns, triangle = np.linalg.qr((combinations - self.centre[:, None]).T)
        self.loadings = triangle / math.sqrt(len(self._patterns))

    def squares(self, gram: FloatArray) -> FloatArray:
        """Return each draw's sum of squared deviations from the rows' means, from the scores' Gram matrix."""
        return len(self._patterns) * np.einsum("sk,sk->s", self._patterns @ gram, self._patterns)


def chosen_landmarks(values: FloatArray, tolerance: float, most: int) -> Landmarks | None:
    """Add the draws that are worst explained until the root mean square error is within the tolerance."""
    gaps = values - values[:, :1]
    unexplained, draws = np.einsum("is,is->s", gaps, gaps), np.zeros(0, dtype=np.int64)
    while not len(draws) or unexplained.mean() > len(gaps) * tolerance**2:
        if len(draws) + _AT_ONCE > most:
            return None
        draws = np.append(draws, np.argpartition(unexplained, -_AT_ONCE)[-_AT_ONCE:])
        along = np.linalg.qr(gaps[:, draws])[0][:, -_AT_ONCE:].T @ gaps
        unexplained -= np.einsum("ks,ks->s", along, along)
    return Landmarks(draws, np.linalg.pinv(gaps[:, draws], _ROUNDING) @ gaps)
