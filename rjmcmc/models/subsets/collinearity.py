"""Which subsets of columns can be fitted. Columns are the rows of an array, each of mean square 1 or 0."""

from collections.abc import Sequence

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import ModelError
from rjmcmc.words import listed

MOST_INFLATION = 1e10  # a variance inflation factor past which X'X cannot tell a column from a dependent one
_ROUNDING = 1e-26  # a variance that only rounding error leaves
_SPARE_ROWS = 5  # with fewer, chance alone brings columns close to dependence


def are_independent(columns: FloatArray) -> bool:
    """Apply the sampler's own test, that no variance inflation factor passes the limit."""
    variances, directions = np.linalg.eigh(columns @ columns.T / columns.shape[1])
    return bool(variances[0] > 0 and np.max(directions**2 @ (1 / variances)) <= MOST_INFLATION)


def refuse_near_dependence(columns: FloatArray, names: Sequence[str]) -> None:
    """Subsets with dependent columns are excluded, and one that merely looks so might be the best."""
    count, n = columns.shape
    if count > n - _SPARE_ROWS:
        return
    _, lengths, directions = np.linalg.svd(np.linalg.qr(columns.T, mode="r"))
    is_doubtful = (lengths**2 / n > _ROUNDING) & (lengths**2 / n < 1 / MOST_INFLATION)
    if is_doubtful.any():
        involved = np.abs(directions[is_doubtful]).max(axis=0) > 1e-3
        terms = listed(list(dict.fromkeys(name for name, own in zip(names, involved, strict=True) if own)))
        raise ModelError(
            f"{terms} are so nearly collinear that their subsets cannot be told apart. Centre a variable "
            "before taking its powers or products, or leave out a term that the others add up to."
        )
