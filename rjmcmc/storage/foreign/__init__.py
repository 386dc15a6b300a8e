"""Other tools' draws: ArviZ netCDF, Stan CSV and NumPy arrays. docs/other-tools.md has the rules."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tokenize import TokenError
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from rjmcmc.errors import InputError, unreadable
from rjmcmc.storage.foreign import chains, cmdstan, netcdf
from rjmcmc.storage.foreign.draws import ForeignDraws
from rjmcmc.storage.safe_hdf5 import DAMAGE, opened
from rjmcmc.storage.schema import MANIFEST

AnyPath = str | PathLike[str]


def is_archive(path: AnyPath) -> bool:
    """Say whether rjmcmc wrote this file as the archive of a run. One that cannot be opened is not."""
    try:
        if not Path(path).is_file():
            return False
        with opened(path) as file:
            return MANIFEST in file.attrs
    except DAMAGE:
        return False


def is_foreign(item: object) -> bool:
    """Say whether this is the path of another tool's draws.

    A file named as an archive is taken for one, if perhaps a damaged one, unless it has ArviZ's groups.
    """
    if not isinstance(item, str | PathLike) or is_archive(item):
        return False
    return Path(item).suffix not in (".h5", ".hdf5") or netcdf.has_pointwise_group(Path(item))


def read_draws(paths: AnyPath | Iterable[AnyPath], join: str = "auto") -> list[ForeignDraws]:
    """Read an entry for each model, in order of first mention. `FILE:NAME` chooses among a file's variables.

    The files of one fit make one entry: those that Stan's comments show to be so or, by `join`, those of one
    "name" but for a number, "all" or "none". Whether the values are finite is for the criteria to check.
    """
    files = []
    for place, given in enumerate([paths] if isinstance(paths, str | PathLike) else paths):
        path, variable = _split(os.fspath(given))
        try:
            files.append(chains.File(place, path, variable, *_read(path, variable)))
        except OSError as error:
            raise InputError(unreadable(path, error)) from None
    fits = chains.fits(files, join)
    names = _distinct([_names(fit) for fit in fits])
    return [replace(chains.joined(fit), name=name) for fit, name in zip(fits, names, strict=True)]


def _split(given: str) -> tuple[Path, str | None]:
    """Part FILE:NAME at the last colon that leaves a file, since either may hold colons of its own."""
    for end in reversed([match.start() for match in re.finditer(":|$", given)]):
        if os.path.isfile(given[:end]):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
            return Path(given[:end]), given[end + 1 :] or None
    raise InputError(f"There is no file {given}. Check the path.")


def _read(path: Path, variable: str | None) -> tuple[ForeignDraws, cmdstan.Origin | None]:
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith(b"\x93NUMPY"):
        found = ForeignDraws(path.stem, _array(path, variable), files=(path,))
    elif h5py.is_hdf5(path):
        if is_archive(path):
            raise InputError(f"{path} is an rjmcmc archive. Pass it by its name alone, or to rjmcmc.load.")
        found = netcdf.read(path, variable)
    elif start.removeprefix(b"\xef\xbb\xbf").startswith(b"#"):
        return cmdstan.read(path, variable or "log_lik")
    elif not start:
        raise InputError(f"{path} is empty. Copy it again from its source.")
    else:
        raise InputError(
            f"{path} is not an rjmcmc archive, an ArviZ netCDF-4 file, a Stan CSV with its comments or a "
            ".npy array. Save the log-likelihood as one of those, for example with numpy.save."
        )
    if not found.log_likelihood.size:
        shape = found.log_likelihood.shape
        raise InputError(f"{path} has an empty log-likelihood, of shape {shape}. Save it again.")
    return found, None


def _array(path: Path, variable: str | None) -> NDArray[Any]:
    if variable:
        raise InputError(f"{path} holds one array, with no name. Leave out ':{variable}'.")
    try:
        with np.errstate(over="ignore"):  # of a declared size; mapping refuses any that the file lacks
            values = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, TypeError, EOFError, OverflowError, SyntaxError, TokenError) as error:
        problem = "holds Python objects" if "objects" in str(error) else "is cut short or damaged"
        raise InputError(f"{path} {problem}. Save an array of numbers again, with numpy.save.") from None
    if values.dtype.kind not in "fiu" or values.ndim not in (2, 3):
        raise InputError(
            f"{path} holds {values.dtype.name} of shape {values.shape}. Save the log-likelihood as real "
            "numbers of shape (chains, draws, observations) or (draws, observations)."
        )
    return values if values.ndim == 3 else values[None]


def _names(fit: list[chains.File]) -> list[str]:
    """Return what an entry might be called, plainest first."""
    _, first, variable, _, origin = fit[0]
    stem, model = first.stem, origin.model if origin else ""
    if len(fit) > 1:
        stems = [chains.without_chain_number(file.path.stem) for file in fit]
        stem = os.path.commonprefix(stems).rstrip("-_. ") or model or stem  # noqa: RUF071 (of names)
    return [
        stem,
        f"{stem}:{variable}" if variable else stem,
        f"{stem} ({model})" if model else stem,
        stem + first.suffix,
        f"{first.absolute().parent.name}/{stem}",
    ]


def _distinct(choices: list[list[str]]) -> list[str]:
    """Give entries that share a stem the plainest form that tells them all apart, or else numbers."""
    names: list[str] = []
    for own in choices:
        rivals = [other for other in choices if other[0] == own[0]]
        apart = (own[j] for j, form in enumerate(zip(*rivals, strict=True)) if len(set(form)) == len(form))
        name = wanted = next(apart, own[0])
        count = 1
        while name in names:
            count += 1
            name = f"{wanted} ({count})"
        names.append(name)
    return names
