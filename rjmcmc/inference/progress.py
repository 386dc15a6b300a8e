"""What a user at a terminal sees while waiting. All of it goes to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from numba.core import event

from rjmcmc.words import printable


def notice(text: str) -> None:
    """Tell the user something in passing. A log that is full or closed must not stop a run."""
    if sys.stderr is not None:
        with suppress(OSError):
            print(printable(text), file=sys.stderr, flush=True)


class _CompileNotice(event.Listener):
    shown = False

    def on_start(self, _: Any) -> None:
        if not _CompileNotice.shown:
            _CompileNotice.shown = True
            notice("Compiling for this machine. Later runs reuse the result.")

    def on_end(self, _: Any) -> None:
        pass


@contextmanager
def compile_notice() -> Iterator[None]:
    """Say so, once in a process, if anything misses the cache of compiled code."""
    with event.install_listener("numba:compile", _CompileNotice()):
        yield


@contextmanager
def progress_bar(shown: bool | None) -> Iterator[Callable[[int, int], None]]:
    """Yield a function of the sweeps made and due. By default only a terminal shows the bar."""
    if not (sys.stderr.isatty() if shown is None else shown):
        yield lambda made, due: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    columns: list[Any] = ["Sampling", BarColumn(), "{task.completed:,} of {task.total:,} sweeps"]
    console = Console(stderr=True)
    with Progress(
        *columns, TimeElapsedColumn(), console=console, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("Sampling", total=0, visible=False)
        yield lambda made, due: bar.update(task, completed=made, total=due, visible=True)
