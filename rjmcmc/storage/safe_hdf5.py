"""Checks on an HDF5 file from anywhere. Left alone, h5py follows links out of it and believes its sizes."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import h5z

# What h5py, or code that trusts the contents, raises on a damaged file.
DAMAGE = (OSError, LookupError, TypeError, ValueError, RuntimeError, AttributeError, OverflowError)

_MOST_COMPRESSION = 1100  # zlib cannot pass 1032 to 1
_LABELS_AT_ONCE = 256
_FILTERS = {h5z.FILTER_DEFLATE, h5z.FILTER_SHUFFLE, h5z.FILTER_FLETCHER32, h5z.FILTER_SZIP, h5z.FILTER_LZF}


class Refused(ValueError):
    """A part of a file that is not safe to read. The message names it."""


@contextmanager
def opened(path: str | PathLike[str]) -> Iterator[h5py.File]:
    """Open through Python: by path, HDF5 takes locks, or clashes with ArviZ if that has the file open."""
    with Path(path).open("rb") as raw, h5py.File(raw, "r") as file:
        yield file


def fault(error: Exception) -> str:
    return "cut short" if "truncated" in str(error) else "damaged"


def held(group: h5py.Group, name: str) -> bool:
    """Say whether the group has this member itself, and not by a link that may lead anywhere."""
    return isinstance(group.get(name, getlink=True), h5py.HardLink)


class Vetted:
    """An open file, which yields no more bytes in all than one of its size can hold."""

    def __init__(self, file: h5py.File, path: str | PathLike[str], compressed: bool = False) -> None:
        self.file = file
        self.unread = Path(path).stat().st_size * (_MOST_COMPRESSION if compressed else 1)

    def node(self, path: str) -> Any:
        node = self.file
        for name in path.strip("/").split("/"):
            if not held(node, name):
                raise Refused(f"{path} is missing or is a link")
            node = node[name]
        return node

    def array(self, path: str) -> np.ndarray:
        """Read a dataset, unless it leads to another file or claims more than this one holds."""
        return self._checked(path, "iuf")[()]

    def text(self, path: str) -> np.ndarray:
        """Read a vector of labels as bytes, a few at a time, since each may be of any length."""
        node, labels = self._checked(path, "OS"), []
        if node.ndim != 1:
            raise Refused(f"{path} is not a vector")
        for start in range(0, len(node), _LABELS_AT_ONCE):
            part = node[start : start + _LABELS_AT_ONCE].tolist()
            self._spend(sum(map(len, part)), path)
            labels += part
        return np.array(labels, dtype=object)

    def _checked(self, path: str, kinds: str) -> Any:
        node = self.node(path)
        # First, because even asking a virtual dataset its shape may open its sources.
        if node.is_virtual or node.external or node.dtype.kind not in kinds:
            raise Refused(f"{path} is not plain numbers held in this file")
        layout = node.id.get_create_plist()
        if any(layout.get_filter(j)[0] not in _FILTERS for j in range(layout.get_nfilters())):
            raise Refused(f"{path} has a compression that needs a plug-in")
        if node.chunks:
            wanted = math.prod(-(-n // step) for n, step in zip(node.shape, node.chunks, strict=True))
            written = node.id.get_num_chunks() >= wanted
        else:
            written = node.id.get_storage_size() >= node.nbytes
        if not written:
            raise Refused(f"{path} was never fully written")
        self._spend(max(math.prod(node.shape), math.prod(node.chunks or ())) * node.dtype.itemsize, path)
        return node

    def _spend(self, size: int, path: str) -> None:
        self.unread -= size
        if self.unread < 0:
            raise Refused(f"{path} claims more than the file can hold")
