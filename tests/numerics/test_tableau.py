import numpy as np
import pytest
from scipy.linalg import block_diag

from rjmcmc.jit.decorators import kernel
from rjmcmc.numerics.tableau import Tableau, reset, sweep_column, sweep_increment


@kernel
def start(tableau):
    reset(tableau)


@kernel
def flipped(tableau, columns):
    squares, log_determinant = sweep_increment(tableau, columns)
    for column in columns:
        sweep_column(tableau, column)
    return squares, log_determinant


def test_any_run_of_sweeps_tracks_the_submatrix():
    rng = np.random.default_rng(0)
    root, b, fixed = rng.normal(size=(12, 7)), rng.normal(size=7), np.diag(rng.random(7))
    blocks, row_weights = block_diag(np.eye(4) + 0.5, np.eye(3) + 0.2), np.repeat([0.3, 4.0], [4, 3])
    tableau = Tableau.of(fixed, 4, root.T @ root, blocks)
    tableau.weight[0], tableau.row_weights[:] = 2.5, row_weights
    matrix = 2.5 * root.T @ root + fixed + row_weights[:, None] * blocks
    start(tableau)
    tableau.b[:], included, totals = b, np.zeros(7, dtype=bool), np.zeros(2)
    for _ in range(200):
        columns = rng.permutation(7)[: rng.integers(1, 5)]
        totals += flipped(tableau, columns[np.argsort(~included[columns])])
        included[columns] ^= True
        own = matrix[np.ix_(included, included)]
        exact = b[included] @ np.linalg.solve(own, b[included]), np.linalg.slogdet(own)[1]
        assert totals == pytest.approx(exact, abs=1e-9)
