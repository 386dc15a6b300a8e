"""One writer for each archive, by a lock that cannot outlast a killed run for long."""

import errno
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from rjmcmc.errors import ArchiveError, RjmcmcError
from rjmcmc.storage.atomic import check_destination, hidden_path, remove_partial_files

_NO_FLOCK = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP}
_LEASE_SECONDS = 30.0  # every run must use the same
_WAIT_IN_LEASES = 1.2


@contextmanager
def claimed(
    output: str | PathLike[str],
    overwrite: bool,
    inputs: Iterable[object] = (),
    notice: Callable[[str], None] = lambda text: None,
) -> Iterator[Callable[[], None]]:
    """Be the only writer of a file for a whole run. Yields a check that this is still so."""
    from filelock import SoftFileLease, Timeout

    path = Path(output).resolve()
    check_destination(output, True, inputs)
    try:
        lock = _flock(path) or _lease(path, notice)
    except Timeout:
        raise ArchiveError(f"Another run is writing {output}. Wait for it, or choose another name.") from None
    except OSError as error:  # such as another user's lock
        raise ArchiveError(f"Cannot lock {output}: {error}. Choose another folder or name.") from None
    is_lease = isinstance(lock, SoftFileLease)

    def require_lock() -> None:
        if is_lease and lock.compromise:
            raise RjmcmcError(
                f"The lock on {output} lapsed, so another run may have it. No file was changed."
            )

    try:
        check_destination(output, overwrite)
        remove_partial_files(path)
        yield require_lock
    finally:
        if os.name == "posix" and not is_lease:  # the library leaves it; nobody waits on it, so it can go
            Path(lock.lock_file).unlink(missing_ok=True)
        lock.release()


def _flock(path: Path) -> Any:
    """Take a lock that dies with its process, or return None if the file system has none."""
    from filelock import FileLock

    # The library's fallback is a marker file, which no other machine would clear after a kill.
    lock = FileLock(hidden_path(path, "lock"), timeout=0, fallback_to_soft=False)
    try:
        lock.acquire()
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        Path(lock.lock_file).unlink(missing_ok=True)
        return None
    return lock


def _lease(path: Path, notice: Callable[[str], None]) -> Any:
    """Take a marker file that its holder keeps renewing, so that a dead run's lapses."""
    from filelock import SoftFileLease, Timeout

    lease = SoftFileLease(hidden_path(path, "lease"), lease_duration=_LEASE_SECONDS)
    try:
        lease.acquire(timeout=0)
    except Timeout:
        wait = _WAIT_IN_LEASES * _LEASE_SECONDS
        notice(f"Waiting up to {wait:.0f} seconds to see whether the run that locked {path.name} is alive.")
        lease.acquire(timeout=wait)
    return lease
