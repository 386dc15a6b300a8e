"""Where and when a run is saved, so that neither an interrupt nor a failed write loses work."""

import itertools
import shlex
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from os import PathLike
from os.path import lexists
from pathlib import Path

from rjmcmc.errors import ArchiveError, NameTaken, NotSaved, RjmcmcError
from rjmcmc.inference.progress import notice
from rjmcmc.records import Run
from rjmcmc.storage.atomic import check_destination, final_path, newest_path, unfinished_path
from rjmcmc.storage.locking import claimed
from rjmcmc.storage.reading import require_readable
from rjmcmc.storage.writing import save

USUAL_SPACING, _SPACING_IN_COSTS = 30.0, 40  # seconds, or this many times what a checkpoint takes
_SECONDS_OF_A_LONG_FIT = 3.0  # a shorter one is quicker to repeat than to resume


class Archive:
    """The files of one run. Without an output it has none, unless it is long and is stopped.

    While an older archive has the output's name, checkpoints go beside it.
    """

    def __init__(
        self,
        output: Path | None = None,
        checkpoints: Path | None = None,
        replaceable: Iterable[Path] = (),
        seconds: float | None = None,
        require_lock: Callable[[], None] = lambda: None,
    ) -> None:
        self.saved: Path | None = None  # the file that now holds this run
        self._output, self._checkpoints, self._replaceable = output, checkpoints, set(replaceable)
        self._seconds, self._require_lock = seconds, require_lock
        self._began = self._last_try = time.monotonic()
        self._cost = 0.0
        self._is_empty = False  # whether the saved file has not even tuning or warm-up
        self._name_taken: NameTaken | None = None
        self._said: set[str] = set()

    def __enter__(self) -> "Archive":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, KeyboardInterrupt):
            self._say_how_to_resume()
        elif isinstance(error, Exception) and self._is_empty and self.saved is not None:
            self.saved.unlink(missing_ok=True)

    def is_worth_saving(self) -> bool:
        return self._output is not None or time.monotonic() > self._began + _SECONDS_OF_A_LONG_FIT

    def seconds_to_checkpoint(self) -> float:
        if self._output is None:
            return float("inf")
        spacing = self._seconds or max(USUAL_SPACING, _SPACING_IN_COSTS * self._cost)
        return self._last_try + spacing - time.monotonic()

    def checkpoint(self, make: Callable[[], Run]) -> None:
        """Save a run on its way. If that fails the run goes on, since the disk may have room later."""
        if self._checkpoints is None:
            return
        began, run = time.monotonic(), make()
        try:
            self._write(run, self._checkpoints)
        except RjmcmcError as error:
            self._say(f"A checkpoint was not saved. {error}")
        self._last_try = time.monotonic()
        self._cost = self._last_try - began

    def rescue(self, make: Callable[[], Run]) -> None:
        """Save a run that is being stopped, in the working folder if it has no output, and say where."""
        if not self.is_worth_saving():
            return
        if self._output is None:
            self._output = self._checkpoints = _unused_name()
        self.checkpoint(make)
        self._say_how_to_resume()

    def finish(self, run: Run) -> None:
        """Give a finished run the output's name. If that fails, the error carries the run."""
        if self._output is None:
            return
        try:
            self._write(run, self._output)
        except RjmcmcError as error:
            raise NotSaved(str(error), run) from None
        self._checkpoints = self._output
        if self._name_taken:
            raise NotSaved(str(self._name_taken), run)

    def _say_how_to_resume(self) -> None:
        if self.saved is not None:
            command = f"rjmcmc resume {shlex.quote(str(self._output))}"
            self._say(f"The run is saved in {self.saved}. `{command}` carries on from it.")

    def _write(self, run: Run, path: Path) -> None:
        self._require_lock()
        try:
            save(run, path, path in self._replaceable)
        except NameTaken as error:
            self._name_taken = error
            path = self._output = self._checkpoints = error.spare
        self._replaceable.add(path)
        self.saved, self._is_empty = path, "chain_groups" not in run.state
        if unfinished_path(path) in self._replaceable:  # which this save has outdated
            with suppress(OSError):
                unfinished_path(path).unlink()

    def _say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            notice(text)


@contextmanager
def new_archive(
    output: str | PathLike[str] | None, overwrite: bool, inputs: Sequence[object], seconds: float | None
) -> Iterator[Archive]:
    """Lock the output of a new run, if it has one, for as long as the run lasts."""
    if output is None:
        yield Archive()
        return
    path = Path(output)
    if final_path(path) != path:
        raise ArchiveError(f"The ending {path.suffix} is kept for checkpoints. Give the output another name.")
    with claimed(output, overwrite, inputs, notice) as require_lock:
        beside = unfinished_path(path)
        is_replacing = overwrite and path.exists()
        if is_replacing or lexists(beside):
            check_destination(beside, overwrite, inputs)
        replaceable = [path, beside] if overwrite else []
        with Archive(path, beside if is_replacing else path, replaceable, seconds, require_lock) as archive:
            yield archive


@contextmanager
def reopened_archive(source: str | PathLike[str] | None, seconds: float | None) -> Iterator[Archive]:
    """Lock an archive to go on with its run or, if a newer run is to replace it, with that one."""
    if source is None:
        yield Archive()
        return
    path = final_path(source)
    require_readable(newest_path(source))  # before a lock is made beside nothing
    with claimed(path, True, (), notice) as require_lock:
        newest = newest_path(path)
        if newest != path:
            notice(f"Resuming {newest}, which will replace {path} when it has finished.")
        with Archive(path, newest, [path, newest], seconds, require_lock) as archive:
            archive.saved = newest
            yield archive


def _unused_name() -> Path:
    names = (Path(f"rjmcmc-interrupted-{number}.h5") for number in itertools.count(1))
    return next(name for name in names if not lexists(name))
