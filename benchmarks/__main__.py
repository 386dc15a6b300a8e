"""Run the named benchmarks, or all of them. Options after a single name go to that benchmark."""

import os
import pkgutil
import sys
from importlib import import_module
from itertools import takewhile

import benchmarks


def main(arguments: list[str]) -> None:
    # Set before NumPy loads: idle BLAS threads spin, and would count as CPU time.
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"))
    modules = pkgutil.iter_modules(benchmarks.__path__)
    known = [module.name for module in modules if not module.ispkg and not module.name.startswith("_")]
    names = list(takewhile(lambda word: not word.startswith("-"), arguments))
    options = arguments[len(names) :]
    if not set(names) <= set(known) or (options and len(names) != 1):
        sys.exit(f"Usage: python -m benchmarks [NAME ...]\n{__doc__}\nNames: {', '.join(known)}")
    for name in names or known:
        module = import_module(f"benchmarks.{name}")
        print(f"\n{name}: {module.__doc__.splitlines()[0]}", flush=True)
        module.main(options)


main(sys.argv[1:])
