"""Usage: python -m benchmarks [NAME ...], or NAME [OPTIONS]; NAME --help lists that benchmark's options.

Peers are installed when first needed, in .peers or the folder that RJMCMC_PEERS names. Two runs may share
that folder at once, but `cores` and `polynomials` measure wall time, and need the machine to themselves.
"""

import os
import sys
import traceback
from collections.abc import Iterator
from importlib import import_module
from itertools import takewhile

from benchmarks.common.commands import Failure
from benchmarks.common.report import Row, table
from benchmarks.common.timing import Stopwatch

USUAL = (
    "degree",
    "mixture",
    "clusters",
    "change_points",
    "subsets",
    "stutter",
    "mixed",
    "families",
    "criteria",
    "polynomials",
    "cores",
)
OTHERS = (
    "series",
    "splines",
    "curve",
    "everything",
    "evidence",
    "many_rows",
    "planets",
    "power",
    "priors",
    "refits",
    "scale",
    "selection",
    "stress",
)


def rows_of(name: str, options: list[str]) -> Iterator[Row]:
    """Run one benchmark. If it breaks, its last row says so."""
    with Stopwatch() as watch:
        try:
            module = import_module(f"benchmarks.{name}")
            print(f"\n{name}: {module.__doc__.splitlines()[0]}")
            yield from module.main(options)
        except Exception as error:
            print(error if isinstance(error, Failure) else traceback.format_exc(), file=sys.stderr)
            yield Row(name, fault="it did not finish; the reason is printed above")
    print(f"{name} took {watch.wall:.0f} s.")


def main(arguments: list[str]) -> None:
    # Set before NumPy loads: idle BLAS threads spin, and would count as CPU time.
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"))
    sys.stdout.reconfigure(line_buffering=True)
    names = list(takewhile(lambda word: not word.startswith("-"), arguments))
    options = arguments[len(names) :]
    if not set(names) <= {*USUAL, *OTHERS} or (options and len(names) != 1):
        sys.exit(f"{__doc__}\nRun by default: {', '.join(USUAL)}\nOnly by name: {', '.join(OTHERS)}")
    rows = [row for name in names or USUAL for row in rows_of(name, options)]
    print(f"\n{table(rows)}")
    sys.exit(any(row.fault for row in rows))


main(sys.argv[1:])
