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

from rjmcmc.errors import ArchiveError, RjmcmcError

_TRIES, _SECONDS_BETWEEN_TRIES = 100, 0.1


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


@contextmanager
def claimed(output: str | PathLike[str], overwrite: bool, inputs: Iterable[object] = ()) -> Iterator[None]:
    """Be the only writer of a file for a whole run. The lock dies with its process, so none goes stale."""
    from filelock import FileLock, Timeout

    path = Path(output).resolve()
    lock = FileLock(path.with_name(f".{path.name[:100]}.lock"), timeout=0)
    check_destination(output, True, inputs)
    try:
        lock.acquire()
    except Timeout:
        raise ArchiveError(f"Another run is writing {output}. Wait for it, or choose another name.") from None
    except (OSError, NotImplementedError) as error:  # another user's lock, or a file system without locks
        raise ArchiveError(f"Cannot lock {output}: {error}. Choose another folder or name.") from None
    try:
        check_destination(output, overwrite)
        for leftover in path.parent.glob(f".{glob.escape(path.name[:100])}.????????.partial"):
            leftover.unlink(missing_ok=True)
        yield
    finally:
        if os.name == "posix":  # where the library leaves it; nobody waits on it, so it can go
            Path(lock.lock_file).unlink(missing_ok=True)
        lock.release()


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
            raise RjmcmcError(f"{output} appeared while this was running, so the result is in {spare.name}.")
        with suppress(OSError):  # so that a private archive stays private
            shutil.copymode(path, partial)
        _move(partial, path)
    except OSError as error:
        raise RjmcmcError(f"Could not write {output}: {_reason(error)}. No file was changed.") from None
    finally:
        partial.unlink(missing_ok=True)


def _move(source: Path, path: Path) -> None:
    """Wait for a reader if need be, since Windows replaces no file that is open."""
    for _ in range(_TRIES - 1):
        with suppress(PermissionError):
            source.replace(path)
            return
        time.sleep(_SECONDS_BETWEEN_TRIES)
    source.replace(path)


def _beside(path: Path) -> Path:
    return path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.partial")


def _reason(error: OSError) -> str:
    return os.strerror(error.errno).lower() if error.errno else str(error)
