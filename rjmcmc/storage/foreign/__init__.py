"""Other tools' draws: ArviZ netCDF, CmdStan CSV and NumPy arrays. docs/other-tools.md has the rules."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tokenize import TokenError
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import InputError, unreadable
from rjmcmc.storage.foreign import cmdstan, netcdf
from rjmcmc.storage.schema import MANIFEST
from rjmcmc.storage.vetting import DAMAGE, opened

AnyPath = str | PathLike[str]


@dataclass(frozen=True)
class ForeignDraws:
    """One model, fitted elsewhere."""

    name: str
    log_likelihood: NDArray[Any]  # (chain, draw, observation), in the file's own precision
    observed: FloatArray | None  # the response in the same order, if the file has it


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
    """Say whether this is the path of another tool's draws. A file named as an archive is taken for one."""
    if not isinstance(item, str | PathLike):
        return False
    return Path(item).suffix not in (".h5", ".hdf5") and not is_archive(item)


def read_draws(paths: AnyPath | Iterable[AnyPath]) -> list[ForeignDraws]:
    """Read an entry for each model, in order of first mention. `FILE:NAME` chooses among a file's variables.

    The files of one CmdStan fit make one entry. Whether the values are finite is for the criteria to check.
    """
    fits: dict[object, list[Any]] = {}
    for position, given in enumerate([paths] if isinstance(paths, str | PathLike) else paths):
        path, variable = _split(os.fspath(given))
        try:
            found = _read(path, variable)
        except OSError as error:
            raise InputError(unreadable(path, error)) from None
        key = found.fit if isinstance(found, cmdstan.Chain) else position
        fits.setdefault(key, []).append((path, variable, found))

    names, arrays = [], []
    for parts in fits.values():
        files, (variable, *_), found = zip(*parts, strict=True)
        is_stan = isinstance(found[0], cmdstan.Chain)
        arrays.append((cmdstan.joined(found), None) if is_stan else found[0])
        names.append(_names(files, variable, found[0].model if is_stan else ""))
    return [ForeignDraws(name, *pair) for name, pair in zip(_distinct(names), arrays, strict=True)]


def _split(given: str) -> tuple[Path, str | None]:
    """Part FILE:NAME at the last colon that leaves a file, since either may hold colons of its own."""
    for end in reversed([match.start() for match in re.finditer(":|$", given)]):
        if os.path.isfile(given[:end]):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
            return Path(given[:end]), given[end + 1 :] or None
    raise InputError(f"There is no file {given}. Check the path.")


def _read(path: Path, variable: str | None) -> Any:
    with path.open("rb") as file:
        start = file.read(8)
    found: tuple[NDArray[Any], FloatArray | None]
    if start.startswith(b"\x93NUMPY"):
        found = _array(path, variable), None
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
            f"{path} is not an rjmcmc archive, an ArviZ netCDF-4 file, a CmdStan CSV with its comments or a "
            ".npy array. Save the log-likelihood as one of those, for example with numpy.save."
        )
    if not found[0].size:
        raise InputError(f"{path} has an empty log-likelihood, of shape {found[0].shape}. Save it again.")
    return found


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


def _names(files: tuple[Path, ...], variable: str | None, model: str) -> list[str]:
    """Return what an entry might be called, plainest first."""
    first, stem = files[0], files[0].stem
    if len(files) > 1:
        stems = [re.sub(r"(chain)?[-_.]?\d+$", "", file.stem) for file in files]
        stem = os.path.commonprefix(stems).rstrip("-_. ") or model  # noqa: RUF071 (of names, not folders)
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
