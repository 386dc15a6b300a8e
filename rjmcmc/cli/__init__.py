"""The command line: parse, call the API, print. Nothing heavy is imported until a command runs."""

import atexit
import gc
import os
import sys
from typing import Any

import click

from rjmcmc import __version__
from rjmcmc.cli.drawing import plot, report
from rjmcmc.cli.ensemble import ensemble
from rjmcmc.cli.export import export
from rjmcmc.cli.fit import fit, resume
from rjmcmc.cli.options import Commands
from rjmcmc.cli.power import power
from rjmcmc.cli.results import predict, score, summary
from rjmcmc.errors import InputError, RjmcmcError

_INTERRUPTED = 130


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(Commands):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RjmcmcError as error:
            from rjmcmc.api.text import printable

            failure = _BadInput if isinstance(error, InputError) else click.ClickException
            raise failure("\n".join(map(printable, str(error).split("\n")))) from None
        except KeyboardInterrupt:
            click.echo("\nInterrupted. If there is an archive, `rjmcmc resume` carries on from it.", err=True)
            sys.stdout.flush()
            os._exit(_INTERRUPTED)  # without waiting for threads that are in compiled code
        except MemoryError:
            raise click.ClickException("Out of memory. Keep fewer --draws, or use fewer --jobs.") from None


@click.group(
    cls=_Commands,
    commands=[fit, resume, score, summary, predict, plot, report, export, power, ensemble],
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
