"""Reading an archive. It holds only JSON and arrays of numbers, so nothing in it can run."""

import json
import math
import zlib
from dataclasses import replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from rjmcmc.errors import ArchiveError, unreadable
from rjmcmc.records import (
    Dataset,
    Draws,
    Evidence,
    LadderEvidence,
    Note,
    PosteriorMode,
    Run,
    Settings,
    Visits,
)
from rjmcmc.storage import format1, schema
from rjmcmc.storage.safe_hdf5 import DAMAGE, Vetted, fault, opened
from rjmcmc.storage.schema import CHECKSUM, DATASET, FORMAT_VERSION, MANIFEST, PACKED, STACKED, STATE


def load(path: str | PathLike[str]) -> Run:
    """Read the run in an archive that `sample` wrote."""
    require_readable(path)
    if not h5py.is_hdf5(path):
        raise ArchiveError(f"{path} is not an HDF5 file. Pass the archive that `rjmcmc fit -o` wrote.")
    try:
        with opened(path) as file:
            reader = _Reader(Vetted(file, path))
            entries, criteria = reader.resolve(_manifest(file, path)), reader.resolve(_criteria(file))
        if entries["format_version"] == 1:
            entries = format1.upgraded(entries)
        schema.check(entries)
        schema.check_criteria(criteria)
        return replace(_run(entries), criteria=criteria)
    except ArchiveError:
        raise
    except DAMAGE as error:
        raise ArchiveError(
            f"{path} is {fault(error)}. Copy it again from its source, or fit again."
        ) from error


def require_readable(path: str | PathLike[str]) -> None:
    try:
        Path(path).open("rb").close()
    except OSError as error:
        raise ArchiveError(unreadable(path, error)) from None


def _manifest(file: h5py.File, path: str | PathLike[str]) -> Any:
    if MANIFEST not in file.attrs:
        raise ArchiveError(f"{path} is an HDF5 file, but not one that rjmcmc wrote.")
    text = file.attrs[MANIFEST]
    manifest = json.loads(text)
    if manifest["format_version"] > FORMAT_VERSION:
        raise ArchiveError(
            f"{path} has format version {manifest['format_version']}, and this rjmcmc reads up to "
            f"{FORMAT_VERSION}. Upgrade rjmcmc."
        )
    if zlib.crc32(text) != file.attrs[CHECKSUM]:
        raise ValueError("the manifest does not match its checksum")
    return manifest


def _criteria(file: h5py.File) -> Any:
    if schema.CRITERIA_ATTRIBUTE not in file.attrs:
        return None
    text = file.attrs[schema.CRITERIA_ATTRIBUTE]
    if zlib.crc32(text) != file.attrs[schema.CRITERIA_CHECKSUM]:
        raise ValueError("the criteria do not match their checksum")
    return json.loads(text)


def _run(entries: dict[str, Any]) -> Run:
    return Run(
        candidates=entries["candidates"],
        names=tuple(entries["names"]),
        response=entries["response"],
        data=_dataset(**entries["data"]),
        settings=Settings(**entries["settings"]),
        posterior=entries["posterior"] and Draws(**entries["posterior"]),
        within={int(model): Draws(**entry) for model, entry in entries["within"].items()},
        visits=Visits(**entries["visits"]),
        balanced=entries["balanced"] and Visits(**entries["balanced"]),
        evidence=entries["evidence"] and Evidence(**entries["evidence"]),
        ladder=LadderEvidence(**entries["ladder"]) if entries.get("ladder") else None,
        modes=[PosteriorMode(**mode) for mode in entries.get("modes", ())],
        notes=[Note(**note) for note in entries["notes"]],
        tallies=entries["tallies"],
        finished=entries["finished"],
        failures=entries["failures"],
        state={key: value for key, value in entries["state"].items() if key != "chain_groups" or value},
    )


def _dataset(constants: dict[str, Any], **rest: Any) -> Dataset:
    # Single numbers are kept as text, since JSON has no infinity.
    numbers = {
        k: (int if v.lstrip("-").isdigit() else float)(v) for k, v in constants.items() if isinstance(v, str)
    }
    return Dataset(constants=constants | numbers, **rest)


class _Reader:
    def __init__(self, source: Vetted) -> None:
        self.array, self.unpacked = cache(source.array), 0
        self.stack = cache(lambda path: np.moveaxis(source.array(path), -1, 0).copy())

    def resolve(self, entry: Any) -> Any:
        """Put the arrays in place of the manifest's references to them."""
        if isinstance(entry, list):
            return [self.resolve(item) for item in entry]
        if not isinstance(entry, dict):
            return entry
        if isinstance(entry.get(DATASET), str):
            return self.array(entry[DATASET])
        if isinstance(entry.get(STACKED), list):
            path, place = entry[STACKED]
            return self.stack(path)[int(place)]
        if isinstance(entry.get(PACKED), list):
            start, shape, dtype = entry[PACKED]
            piece = self.array(STATE).ravel()[start : start + math.prod(shape)].reshape(shape)
            self.unpacked += piece.size
            if self.unpacked > self.array(STATE).size:
                raise ValueError("pieces of the state overlap, so their copies could fill memory")
            if np.dtype(dtype).kind not in "biuf":
                raise ValueError("a piece of the state is not of numbers")
            return piece.astype(dtype, copy=False)
        return {key: self.resolve(item) for key, item in entry.items()}
