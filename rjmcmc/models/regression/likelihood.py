"""The log-likelihood of any regression, with its gradient. It is compiled once for each family."""

import math
from functools import cache
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import inner_kernel, interleaved_kernel, kernel, specialised
from rjmcmc.jit.function_pointers import address_of, call
from rjmcmc.models.families import FAMILIES
from rjmcmc.models.families.family import IDENTITY, LOG, LOGIT, Family, to_link
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.models.regression.sufficient_statistics import Rows
from rjmcmc.models.target import Target, TargetInfo
from rjmcmc.numerics.linear import add_scaled, clear, copy, dot

_HEADER = 6  # ints: the numbers of rows, entries and runs; then the coefficient of each shared parameter

# Each family compiles its own copy of `_rows`, with these bound.
_row: Any = None
_VARYING = 0


@kernel
def _rows(y: FloatArray, linear: FloatArray, shared: FloatArray, slopes: FloatArray, wanted: bool) -> float:
    """Sum the rows' log densities. If `wanted`, fill in their slopes, then those of the shared parameters."""
    n, common, total = len(y), (shared[0], shared[1], shared[2]), 0.0
    # A slot that the family lacks reads the first one again, and is ignored.
    second_start, third_start = n if _VARYING > 1 else 0, 2 * n if _VARYING > 2 else 0
    a, b, c = linear[:n], linear[second_start:], linear[third_start:]
    if not wanted:
        for i in range(n):
            total += _row(y[i], (a[i], b[i], c[i]), common)[0]
        return total
    by_a, by_b, by_c, first, second, third = slopes[:n], slopes[n:], slopes[2 * n :], 0.0, 0.0, 0.0
    for i in range(n):
        value, by_varying, by_shared = _row(y[i], (a[i], b[i], c[i]), common)
        total += value
        by_a[i] = by_varying[0]
        if _VARYING > 1:
            by_b[i] = by_varying[1]
        if _VARYING > 2:
            by_c[i] = by_varying[2]
        first, second, third = first + by_shared[0], second + by_shared[1], third + by_shared[2]
    slopes[3 * n], slopes[3 * n + 1], slopes[3 * n + 2] = first, second, third
    return total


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
    d, n, entries, runs = len(theta), ints[0], ints[1], ints[2]
    links, table = ints[_HEADER:], ints[_HEADER + d :]
    y, offsets, base = floats[:n], floats[n : n + _VARYING * n], floats[n + _VARYING * n :]
    linear_term, weights, values = base[d : 2 * d], base[2 * d :], base[2 * d + entries :]
    linked, beta, by_beta, shared = scratch[:d], scratch[d : 2 * d], scratch[2 * d : 3 * d], scratch[3 * d :]
    linear, slopes = shared[3 : 3 + 3 * n], shared[3 + 3 * n :]

    set_coefficients(theta, links, base, table, weights[:entries], linked, beta)
    for s in range(3):
        shared[s] = beta[ints[3 + s]] if ints[3 + s] >= 0 else 0.0
    copy(offsets, linear)
    for r in range(2 * entries, 2 * entries + 4 * runs, 4):  # coefficient, first and last row, first value
        add_scaled(beta[table[r]], values[table[r + 3] :], linear[table[r + 1] : table[r + 2]])
    total = _family_rows(y, linear, shared, slopes, len(gradient) > 0) + dot(linear_term, beta)
    if not len(gradient):
        return total

    copy(linear_term, by_beta)
    clear(gradient)
    for r in range(2 * entries, 2 * entries + 4 * runs, 4):
        by_beta[table[r]] += dot(slopes[table[r + 1] : table[r + 2]], values[table[r + 3] :])
    for s in range(3):
        if ints[3 + s] >= 0:
            by_beta[ints[3 + s]] += slopes[3 * n + s]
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
    return _family_rows(y, linear, shared, slopes, len(slopes) > 0)


@cache
def _compiled(template: Any, name: str) -> Any:
    bound = {"_row": FAMILIES[name].row, "_VARYING": len(FAMILIES[name].per_row)}
    if template is _rows:
        return specialised(template, name, decorator=interleaved_kernel, **bound)
    return specialised(template, name, **bound, _family_rows=_compiled(_rows, name))


def rows_address(name: str) -> int:
    """Return the address of a family's log-likelihood given the rows' linear predictors."""
    return address_of(_compiled(_given_rows, name))


def row_slopes(family: Family, y: FloatArray, linear: FloatArray, shared: FloatArray) -> FloatArray:
    """Return the slope of each row's log density by its location, given (linear predictor, row) values."""
    slopes, no_ints = np.zeros(3 * len(y) + 3), np.zeros(0, dtype=np.int64)
    call(
        rows_address(family.name),
        np.append(shared, np.zeros(3)),
        slopes,
        np.array(y),
        no_ints,
        linear.flatten(),
    )
    return slopes[: len(y)]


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
    shared += [-1] * (3 - len(shared))
    entries, run_count = np.argwhere(mapping.T)[:, ::-1], sum(map(len, runs))
    ints: list[Any] = [[n, len(entries), run_count], shared, links, entries.ravel(), *map(np.ravel, runs)]
    floats = [rows.y, *rows.offsets, base, rows.linear_term, mapping[tuple(entries.T)]]
    floats += [column.values for column in rows.columns]
    address = address_of(_compiled(_likelihood, family.name))
    target = Target(
        elements, address, np.concatenate(floats), np.concatenate(ints).astype(np.int64), rows.constant
    )
    # In rough nanoseconds: the call, then each row, design value, run, entry of the mapping and parameter.
    cost = 100 + n * (2 + 2 * len(family.links)) + filled / 3 + 5 * run_count + len(entries) + 20 * len(base)
    return target, TargetInfo(cost, has_gradient=True, scratch=3 * len(base) + 6 * n + 6)
