"""The command line: parse, call the API, print. Nothing heavy is imported until a command runs."""

import atexit
import gc
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from rjmcmc import __version__
from rjmcmc.cli.drawing import plot, report
from rjmcmc.cli.ensemble import ensemble
from rjmcmc.cli.export import export
from rjmcmc.cli.fit import fit, resume
from rjmcmc.cli.options import Commands
from rjmcmc.cli.output import checked_output
from rjmcmc.cli.power import power
from rjmcmc.cli.results import check, effects, predict, score, summary
from rjmcmc.errors import InputError, RjmcmcError

_INTERRUPTED, _TERMINATED = 130, 143


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which a batch system sends where a user would press Ctrl-C."""


@contextmanager
def _sigterm_as_interrupt() -> Iterator[None]:
    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # so that a repeat does not cut the saving short
        raise _Terminated

    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(Commands):
    def main(self, *arguments: Any, **named: Any) -> Any:
        with checked_output():
            return super().main(*arguments, **named)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _sigterm_as_interrupt():
                return super().invoke(ctx)
        except RjmcmcError as error:
            from rjmcmc.words import printable

            failure = _BadInput if isinstance(error, InputError) else click.ClickException
            lines = [*str(error).split("\n"), *getattr(error, "__notes__", ())]
            raise failure("\n".join(map(printable, lines))) from None
        except KeyboardInterrupt as interrupt:
            with suppress(OSError):
                click.echo("Interrupted.", err=True)
            # Without waiting for threads that are in compiled code.
            os._exit(_TERMINATED if isinstance(interrupt, _Terminated) else _INTERRUPTED)
        except MemoryError:
            raise click.ClickException("Out of memory. Keep fewer --draws, or use fewer --jobs.") from None


@click.group(
    cls=_Commands,
    commands=[fit, resume, score, summary, predict, effects, check, plot, report, export, power, ensemble],
    context_settings={"show_default": True},
)
@click.version_option(__version__)
@click.help_option("-h", "--help")
def main() -> None:
    """Which model do the data support, how sure is that, and what should you predict?

    \b
    Example:
      rjmcmc fit polynomial cars.csv --x speed --y dist -o cars.h5
      rjmcmc predict cars.h5 --data new.csv

    Exit status: 0 done, 1 failed, 2 bad usage or input, 3 finished but not converged.
    """
    # BLAS would start threads at import, only for the API to switch them off.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Numba makes many lasting objects, and sifting them for cycles would take a tenth of a small fit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
