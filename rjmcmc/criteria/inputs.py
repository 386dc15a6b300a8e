"""Checks on the arrays that callers pass, and the cutting of a large one into blocks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import InputError

_BLOCK_VALUES = 2**20
_TILE_VALUES = 2**15
_CACHE_LINE = 8  # values
_FEWEST_BLOCKS = 32  # so that the buffer is a small part of the input


def real_array(values: ArrayLike, name: str) -> NDArray[Any]:
    """Return the values as an array of real numbers, without copying or converting one that already is."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must be a rectangular array, but its rows differ in length.") from error
    if array.dtype.kind not in "fiu":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}.")
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked values. Drop or fill them first.")
    return array


def require_finite(values: NDArray[Any], name: str, axes: tuple[str, ...]) -> None:
    """Refuse NaN and infinities, saying where along the named axes the first one is."""
    if not np.isfinite(values).all():
        index = tuple(np.argwhere(~np.isfinite(values))[0])
        place = ", ".join(f"{axis} {position}" for axis, position in zip(axes, index, strict=True))
        raise InputError(f"{name} is {values[index]} at {place} (counting from 0). It must be finite.")


def require_draws(count: int, chains: int) -> None:
    """Refuse a count of draws that is too small for a variance, or that the chains cannot share equally."""
    if count < 2:
        raise InputError(f"At least 2 draws are needed, but there are {count}. Draw more.")
    if chains < 1 or count % chains:
        raise InputError(f"{count} draws cannot be split into {chains} chains of equal length.")


def require_same_draws(count: int, earlier: int) -> None:
    """Refuse a block whose draws cannot be those of the blocks before it."""
    if count != earlier:
        raise InputError(f"A block has {count} draws where earlier ones had {earlier}. Use the same draws.")


def by_chain(log_likelihood: ArrayLike) -> NDArray[Any]:
    """Return a view of shape ``(chains, draws, observations)``; a matrix is one chain."""
    values = real_array(log_likelihood, "The log-likelihood")
    if values.ndim not in (2, 3):
        raise InputError(
            "The log-likelihood needs shape (chains, draws, observations) or (draws, observations), "
            f"not {values.shape}."
        )
    values = values if values.ndim == 3 else values[None]
    require_draws(values.shape[0] * values.shape[1], len(values))
    return values


def by_model(pointwise_elpd: Any) -> FloatArray:
    """Return finite pointwise values of shape ``(models, observations)``."""
    rows = [real_array(row, "The pointwise elpd") for row in pointwise_elpd]
    if not rows or any(row.ndim != 1 or row.size == 0 for row in rows):
        raise InputError("The pointwise elpd needs shape (models, observations), with at least one of each.")
    counts = [len(row) for row in rows]
    if len(set(counts)) > 1:
        raise InputError(
            f"The models have different numbers of observations: {', '.join(map(str, counts))}. "
            "Score them all on the same rows, in the same order."
        )
    values = np.array(rows, dtype=np.float64)
    require_finite(values, "The pointwise elpd", ("model", "observation"))
    return values


def transposed_blocks(values: NDArray[Any]) -> Iterator[FloatArray]:
    """Yield blocks ``(observations, chains * draws)``, each of which may overwrite the one before."""
    chains, draws, observations = values.shape
    # At least a cache line of each draw, and otherwise a small part of the input.
    width = max(_CACHE_LINE, min(observations // _FEWEST_BLOCKS, _BLOCK_VALUES // (chains * draws)))
    buffer = np.empty((min(width, observations), chains, draws))
    for start in range(0, observations, width):
        columns = values[:, :, start : start + width]
        if abs(values.strides[1]) <= abs(values.strides[2]):  # each observation's draws already lie together
            block = columns.transpose(2, 0, 1)
        else:
            block = buffer[: columns.shape[2]]
            _transpose_in_tiles(columns, block)
        yield block.reshape(len(block), -1)


def _transpose_in_tiles(columns: NDArray[Any], block: FloatArray) -> None:
    # Reading down a column of the input would wait on main memory at every draw. A tile is fetched
    # along its rows instead, and turned over while it is in cache.
    height = max(_CACHE_LINE, _TILE_VALUES // len(block))
    for chain, draws in enumerate(columns):
        for start in range(0, len(draws), height):
            block[:, chain, start : start + height] = draws[start : start + height].copy().T
