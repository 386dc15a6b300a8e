"""The compiled loops over rows that all families share. Each family compiles its own copy of them."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import interleaved_kernel, kernel, specialised
from rjmcmc.models.families.links import linked
from rjmcmc.numerics.tuples import added, replaced, scaled


class Layout(NamedTuple):
    """Where the loops find the values that a family's `row` takes."""

    label: str  # which no other `row` has
    row: Any
    links: tuple[int, ...]  # of every value
    parameters: int  # how many of the values have slopes; the rest are data
    per_row: tuple[int, ...]  # the places of those that differ from row to row


def at(values: Any, i: int) -> Any:
    """Index an array; a number stands for an array that is the same throughout."""
    return values[i] if np.ndim(values) else values


def _compiled_at(values: Any, i: Any) -> Any:
    if isinstance(values, types.Array) and values.ndim:
        return lambda values, i: values[i]
    return (lambda values, i: values[()]) if isinstance(values, types.Array) else lambda values, i: values


overload(at, inline="always", jit_options={"_nrt": True})(lambda values, i: _compiled_at(values, i))


def _each_at(columns: Any, i: int) -> Any:
    return tuple(float(at(values, i)) for values in columns)


def _compiled_each_at(columns: Any, i: Any) -> Any:
    if len(columns) == 1:
        return lambda columns, i: (float(at(columns[0], i)),)
    return lambda columns, i: (float(at(columns[0], i)),) + _each_at(columns[1:], i)  # noqa: RUF005


overload(_each_at, jit_options={"_nrt": False, "forceinline": True})(
    lambda columns, i: _compiled_each_at(columns, i)
)

_row: Any = None
_LINKS: Any = None
_PER_ROW: Any = None
_NO_VALUES: Any = None  # zeros, as many as `_row` takes
_NO_SLOPES: Any = None
_SHARED: Any = None  # for each value, its place among those that all rows share, or -1
_SLOPED = 0  # how many of `_PER_ROW` are parameters


@kernel
def summed_rows(
    y: FloatArray, counts: Any, linear: FloatArray, shared: FloatArray, slopes: FloatArray, wanted: bool
) -> float:
    """Sum the rows' log densities, each as many times as `counts` says.

    `linear` holds each of the per-row values in turn. If `wanted`, `slopes` is filled in the same way, and
    then with those of the shared parameters.
    """
    n, values, total, by_shared = len(y), _NO_VALUES, 0.0, _NO_SLOPES
    for place in range(len(_SHARED)):
        if _SHARED[place] >= 0:
            values = replaced(values, place, shared[_SHARED[place]])
    if not wanted:
        for i in range(n):
            own = values
            for slot in range(len(_PER_ROW)):
                own = replaced(own, _PER_ROW[slot], linear[np.uint64(slot * n + i)])
            total += at(counts, i) * _row(y[i], own)[0]
        return total
    for i in range(n):
        own = values
        for slot in range(len(_PER_ROW)):
            own = replaced(own, _PER_ROW[slot], linear[np.uint64(slot * n + i)])  # unsigned, to vectorise
        value, by = _row(y[i], own)
        by = scaled(by, at(counts, i))
        total, by_shared = total + at(counts, i) * value, added(by_shared, by)
        for slot in range(_SLOPED):
            slopes[np.uint64(slot * n + i)] = by[_PER_ROW[slot]]
    for place in range(len(_NO_SLOPES)):
        if _SHARED[place] >= 0:
            slopes[len(_PER_ROW) * n + _SHARED[place]] = by_shared[place]
    return total


@kernel
def natural_total(y: FloatArray, columns: Any) -> float:
    """Sum the rows' log densities, given each value on its natural scale as a number or an array."""
    total = 0.0
    for i in range(len(y)):
        own = _each_at(columns, i)
        for place in range(len(_LINKS)):
            own = replaced(own, place, linked(_LINKS[place], own[place]))
        value = _row(y[i], own)[0]
        total += value if y[i] == y[i] else 0.0  # NaN marks a row that a refit leaves out
    return total


@kernel
def pointwise(
    y: FloatArray, constant: FloatArray, per_row: Any, per_draw: FloatArray, out: FloatArray
) -> None:
    """Overwrite (draw, row) log densities. `per_draw` is (draw, value), and `per_row` (draw, row) arrays."""
    for s in range(len(out)):
        ours, values = out[s], _NO_VALUES
        for place in range(len(values)):
            values = replaced(values, place, per_draw[s, place])
        for i in range(len(y)):
            own = values
            for slot in range(len(_PER_ROW)):
                own = replaced(own, _PER_ROW[slot], per_row[slot][s, i])
            ours[i] = constant[i] + _row(y[i], own)[0]


@cache
def compiled(template: Any, layout: Layout, **more: Any) -> Any:
    """Bind a loop to a family."""
    shared = [place for place in range(len(layout.links)) if place not in layout.per_row]
    return specialised(
        template,
        "_".join(map(str, (layout.label, *layout.per_row))),
        decorator=interleaved_kernel if template is summed_rows else kernel,
        _row=layout.row,
        _LINKS=layout.links,
        _PER_ROW=layout.per_row,
        _NO_VALUES=(0.0,) * len(layout.links),
        _NO_SLOPES=(0.0,) * layout.parameters,
        _SHARED=tuple(shared.index(place) if place in shared else -1 for place in range(len(layout.links))),
        _SLOPED=sum(place < layout.parameters for place in layout.per_row),
        **more,
    )
