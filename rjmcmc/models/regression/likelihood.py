"""The log-likelihood of any regression, with its gradient. It is compiled once for each family."""

import math
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import inner_kernel, kernel
from rjmcmc.jit.function_pointers import address_of, call
from rjmcmc.models.families.family import Family
from rjmcmc.models.families.links import IDENTITY, LOG, LOGIT, to_link
from rjmcmc.models.families.loops import compiled, summed_rows
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.models.regression.sufficient_statistics import Rows
from rjmcmc.models.target import Target, TargetInfo
from rjmcmc.numerics.linear import add_scaled, clear, copy, dot

_HEADER = 5  # ints: the numbers of rows, entries, runs, per-row values and shared parameters


@inner_kernel
def set_coefficients(
    theta: FloatArray,
    links: IntArray,
    base: FloatArray,
    mapped: IntArray,
    mapping: FloatArray,
    linked: FloatArray,
    beta: FloatArray,
) -> None:
    """Overwrite `beta` with `base + mapping @ link(theta)`. `mapped` has each entry's row and column."""
    for j in range(len(theta)):
        x = theta[j]
        linked[j] = x if links[j] == IDENTITY else math.log(x if links[j] == LOG else x / (1 - x))
        beta[j] = base[j]
    for e in range(len(mapping)):
        beta[mapped[2 * e]] += mapping[e] * linked[mapped[2 * e + 1]]


def coefficients_of(theta: FloatArray, links: IntArray, base: FloatArray, mapping: FloatArray) -> FloatArray:
    """Return the same for each row of theta."""
    linked = theta.copy()
    for link in (LOG, LOGIT):
        linked[:, links == link] = to_link(link, theta[:, links == link])
    return base + linked @ mapping.T


_family_rows: Any = None


@kernel
def _likelihood(
    theta: FloatArray, gradient: FloatArray, floats: FloatArray, ints: IntArray, scratch: FloatArray
) -> float:
    d, n, entries, runs, slots, count = len(theta), ints[0], ints[1], ints[2], ints[3], ints[4]
    places, links, table = ints[_HEADER:], ints[_HEADER + count :], ints[_HEADER + count + d :]
    y, counts, offsets, base = (
        floats[:n],
        floats[n:],
        floats[2 * n : (2 + slots) * n],
        floats[(2 + slots) * n :],
    )
    linear_term, weights, values = base[d : 2 * d], base[2 * d :], base[2 * d + entries :]
    linked, beta, by_beta, shared = scratch[:d], scratch[d : 2 * d], scratch[2 * d : 3 * d], scratch[3 * d :]
    linear, slopes = shared[count : count + slots * n], shared[count + slots * n :]

    set_coefficients(theta, links, base, table, weights[:entries], linked, beta)
    for s in range(count):
        shared[s] = beta[places[s]]
    copy(offsets, linear)
    for r in range(2 * entries, 2 * entries + 4 * runs, 4):  # coefficient, first and last row, first value
        add_scaled(beta[table[r]], values[table[r + 3] :], linear[table[r + 1] : table[r + 2]])
    total = _family_rows(y, counts, linear, shared, slopes, len(gradient) > 0) + dot(linear_term, beta)
    if not len(gradient):
        return total

    copy(linear_term, by_beta)
    clear(gradient)
    for r in range(2 * entries, 2 * entries + 4 * runs, 4):
        by_beta[table[r]] += dot(slopes[table[r + 1] : table[r + 2]], values[table[r + 3] :])
    for s in range(count):
        by_beta[places[s]] += slopes[slots * n + s]
    for e in range(entries):
        gradient[table[2 * e + 1]] += weights[e] * by_beta[table[2 * e]]
    for j in range(d):
        if links[j] != IDENTITY:
            gradient[j] /= theta[j] if links[j] == LOG else theta[j] * (1 - theta[j])
    return total


@kernel
def _given_rows(
    shared: FloatArray, slopes: FloatArray, y: FloatArray, _: IntArray, linear: FloatArray
) -> float:
    return _family_rows(y, 1.0, linear, shared, slopes, len(slopes) > 0)


def _address(template: Any, family: Family) -> int:
    return address_of(compiled(template, family.layout, _family_rows=compiled(summed_rows, family.layout)))


def rows_address(family: Family) -> int:
    """Return the address of a family's log-likelihood given the rows' linear predictors.

    Those and any slopes are laid out as `summed_rows` has them.
    """
    return _address(_given_rows, family)


def row_slopes(family: Family, y: FloatArray, linear: FloatArray, shared: FloatArray) -> FloatArray:
    """Return the slope of each row's log density by its location, given (linear predictor, row) values."""
    slopes, no_ints = np.zeros(linear.size + len(shared)), np.zeros(0, dtype=np.int64)
    call(rows_address(family), np.array(shared, dtype=float), slopes, np.array(y), no_ints, linear.flatten())
    return slopes[: len(y)]


def observed_places(family: Family, rows: IntArray) -> IntArray:
    """Return where `packed` puts all the rows' responses, and then any other ends, among its floats."""
    return np.append(rows, (1 + len(family.per_row)) * len(rows) + rows) if family.censored else rows


def packed(
    structure: LinearPredictors,
    rows: Rows,
    elements: np.ndarray,
    links: IntArray,
    base: FloatArray,
    mapping: FloatArray,
) -> tuple[Target, TargetInfo]:
    """Lay out a regression whose coefficients are `base + mapping @ link(theta)`."""
    family, n, runs, filled = structure.family, len(rows.y), [], 0
    for slot, coefficient, at, _ in rows.columns:
        starts = np.flatnonzero(np.diff(at, prepend=-2) > 1)
        lengths, first = np.diff(starts, append=len(at)), slot * n + at[starts]
        runs.append(
            np.column_stack([np.full(len(starts), coefficient), first, first + lengths, filled + starts])
        )
        filled += len(at)

    shared = [structure.blocks[parameter.name].place.start for parameter in family.shared]
    entries, run_count = np.argwhere(mapping.T)[:, ::-1], sum(map(len, runs))
    ints: list[Any] = [
        [n, len(entries), run_count, len(rows.offsets), len(shared)],
        shared,
        links,
        entries.ravel(),
        *map(np.ravel, runs),
    ]
    floats = [
        rows.y,
        np.ones(n) if rows.counts is None else rows.counts,
        *rows.offsets,
        base,
        rows.linear_term,
        mapping[tuple(entries.T)],
    ]
    floats += [column.values for column in rows.columns]
    address = _address(_likelihood, family)
    target = Target(
        elements, address, np.concatenate(floats), np.concatenate(ints).astype(np.int64), rows.constant
    )
    # In rough nanoseconds: the call, then each row, design value, run, entry of the mapping and parameter.
    cost = 100 + n * (2 + 2 * len(family.links)) + filled / 3 + 5 * run_count + len(entries) + 20 * len(base)
    return target, TargetInfo(
        cost, has_gradient=True, scratch=3 * len(base) + 2 * (rows.offsets.size + len(shared))
    )
