"""Putting a file in place so that it is either whole or absent, and never replaces one by surprise."""

import glob
import os
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path

from rjmcmc.errors import ArchiveError, NameTaken, RjmcmcError

_TRIES, _SECONDS_BETWEEN_TRIES = 100, 0.1
_UNFINISHED = ".unfinished"
_LONGEST_STEM = 100  # of a hidden file's name, which must leave room for its ending


def check_destination(output: str | PathLike[str], overwrite: bool, inputs: Iterable[object] = ()) -> None:
    """Refuse now an output that could not, or should not, be written later."""
    path = Path(output)
    try:
        if path.exists():
            if not path.is_file():
                raise ArchiveError(f"{output} is a folder or a device. Give the output a file's name.")
            files = [Path(source) for source in inputs if isinstance(source, str | PathLike)]
            if any(source.exists() and path.samefile(source) for source in files):
                raise ArchiveError(f"{output} is an input of this command. Give the output another name.")
            if not overwrite:
                raise ArchiveError(f"{output} already exists. Choose another name, or pass --overwrite.")
        trial = _beside(path.resolve())
        trial.touch(exist_ok=False)
        trial.unlink()
    except OSError as error:
        raise ArchiveError(
            f"Cannot write {output}: {_reason(error)}. Choose another folder or name."
        ) from None


def unfinished_path(output: str | PathLike[str]) -> Path:
    """Return where a run keeps its checkpoints while it is yet to replace an older archive."""
    # Beside a link's target. Unlike Path.is_symlink, this test never raises.
    path = Path(output).resolve() if os.path.islink(output) else Path(output)  # noqa: PTH114
    return Path(f"{path}{_UNFINISHED}")


def final_path(path: str | PathLike[str]) -> Path:
    """Return the archive that these checkpoints are to replace; or the path itself, if it is an archive's."""
    return Path(path).with_suffix("") if Path(path).suffix == _UNFINISHED else Path(path)


def newest_path(output: str | PathLike[str]) -> Path:
    """Return the checkpoints of a run that is yet to replace this archive, or else the archive."""
    beside = unfinished_path(output)
    return beside if os.path.lexists(beside) else Path(output)


def hidden_path(path: Path, ending: str) -> Path:
    return path.with_name(f".{path.name[:_LONGEST_STEM]}.{ending}")


def remove_partial_files(path: Path) -> None:
    """Clear what a killed writer left. Only the holder of the file's lock may."""
    for written in (path, unfinished_path(path)):
        for leftover in path.parent.glob(glob.escape(hidden_path(written, "").name) + "????????.partial"):
            leftover.unlink(missing_ok=True)


@contextmanager
def replacing(output: str | PathLike[str], overwrite: bool) -> Iterator[Path]:
    """Yield a hidden path to write; once that is safely on disk, give it the output's name."""
    path = Path(output).resolve()
    partial = _beside(path)
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        if path.exists() and not overwrite:
            spare = partial.rename(path.with_stem(f"{path.stem}-{secrets.token_hex(3)}"))
            raise NameTaken(output, spare)
        with suppress(OSError):  # so that a private archive stays private
            shutil.copymode(path if path.exists() else final_path(path), partial)
        _move(partial, path)
    except OSError as error:
        raise RjmcmcError(f"Could not write {output}: {_reason(error)}. No file was changed.") from None
    finally:
        with suppress(OSError):  # as when it was never made
            partial.unlink()


def _move(source: Path, path: Path) -> None:
    """Wait for a reader if need be, since Windows replaces no file that is open."""
    for _ in range(_TRIES - 1):
        with suppress(PermissionError):
            source.replace(path)
            return
        time.sleep(_SECONDS_BETWEEN_TRIES)
    source.replace(path)


def _beside(path: Path) -> Path:
    return hidden_path(path, f"{secrets.token_hex(4)}.partial")


def _reason(error: OSError) -> str:
    return os.strerror(error.errno).lower() if error.errno else str(error)
