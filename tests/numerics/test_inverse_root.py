"""The updated inverse root and the partly stored Gram matrix, against dense algebra."""

import numpy as np

from rjmcmc.numerics.gram import Gram, quadratic_form
from rjmcmc.numerics.inverse_root import (
    InverseRoot,
    append,
    increment,
    inflation,
    inflation_with_first,
    remove,
)
from rjmcmc.numerics.orthogonal import least_squares_residuals


def offer(factor, matrix, b, columns, entering):
    for place, column in enumerate(entering):
        others = [*columns, *entering[: place + 1]]
        factor.entries[place, : len(others)], factor.b[place] = matrix[column, others], b[column]


def test_increments_and_updates_follow_a_random_walk_over_sets():
    rng = np.random.default_rng(0)
    root, b = rng.normal(size=(12, 7)), rng.normal(size=7)
    matrix, factor, columns, totals = root.T @ root, InverseRoot.empty(7, 4), [], np.zeros(2)
    for _ in range(200):
        flipped = rng.choice(7, rng.integers(1, 5), replace=False).tolist()
        leaving, entering = [j for j in flipped if j in columns], [j for j in flipped if j not in columns]
        offer(factor, matrix, b, columns, entering)
        places = np.array([columns.index(j) for j in leaving], dtype=np.int64)
        *gains, growth = increment(factor, len(columns), places, len(entering))
        totals, bound = totals + gains, growth * inflation(factor, len(columns))
        for column in leaving:
            remove(factor, len(columns), place := columns.index(column))
            columns[place] = columns[-1]
            columns.pop()
        for column in entering:
            offer(factor, matrix, b, columns, [column])
            foreseen = inflation_with_first(factor, len(columns))
            append(factor, len(columns))
            columns.append(column)
            assert np.isclose(inflation(factor, len(columns)), foreseen)
        own, kept = matrix[np.ix_(columns, columns)], factor.root[: len(columns), : len(columns)]
        np.testing.assert_allclose(kept @ kept.T, np.linalg.inv(own), atol=1e-9)
        exact = b[columns] @ np.linalg.solve(own, b[columns]), np.linalg.slogdet(own)[1]
        np.testing.assert_allclose(totals, exact, atol=1e-8)
        assert inflation(factor, len(columns)) <= bound * (1 + 1e-9)


def test_a_gram_matrix_is_the_same_whatever_is_stored():
    rng = np.random.default_rng(0)
    columns, weights, values = rng.normal(size=(6, 9)), rng.random(9), rng.normal(size=4)
    some = np.array([4, 0, 5, 2])
    for stored in ([], [5, 1], range(6)):
        gram = Gram.of(columns, weights).storing(np.array(stored, dtype=np.int64))
        assert np.isclose(quadratic_form(gram, some, values), weights @ (values @ columns[some]) ** 2)


def test_residuals_and_rank_of_tall_wide_and_dependent_columns():
    rng = np.random.default_rng(0)
    tall, y = rng.normal(size=(20, 5)), rng.normal(size=20)
    for matrix in (tall, np.tile(tall, 2), np.tile(tall, 6), rng.normal(size=(20, 30))):
        residuals, rank = least_squares_residuals(matrix, y)
        np.testing.assert_allclose(residuals, y - matrix @ np.linalg.lstsq(matrix, y)[0], atol=1e-10)
        assert rank == np.linalg.matrix_rank(matrix)
