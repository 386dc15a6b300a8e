"""Stand-ins for what goes wrong around a run, for the stress script and the tests."""

import errno
import fcntl
import os
import resource
import socket
import subprocess
import sys
from contextlib import contextmanager
from unittest.mock import patch

from testbed.answers import EXAMPLES

CARS_FIT = ["fit", "polynomial", EXAMPLES / "cars.csv", "--x", "speed", "--y", "dist", "--seed", 1]


def command_line(*arguments):
    return [sys.executable, "-m", "rjmcmc", *map(str, arguments)]


def environment(**variables):
    """Return one in which a new process finds this copy of the package from any folder."""
    return os.environ | {"PYTHONPATH": str(EXAMPLES.parent)} | {k: str(v) for k, v in variables.items()}


def run_apart(command, largest_file=None, stdout=subprocess.PIPE, **variables):
    """Run a process to its end. A write past `largest_file` bytes fails, as on a full disk."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

    if largest_file is not None:  # Python would leave its bytecode cut short, and break every later process
        variables["PYTHONDONTWRITEBYTECODE"] = "1"
    return subprocess.run(
        command,
        env=environment(**variables),
        preexec_fn=None if largest_file is None else limit,
        stdout=stdout,
        stderr=subprocess.PIPE,
        encoding=variables.get("PYTHONIOENCODING", "utf-8"),
    )


@contextmanager
def node_without_flock(name):
    """Act as one machine of a cluster whose file system has no flock."""
    with (
        patch.object(fcntl, "flock", side_effect=OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))),
        patch.object(socket, "gethostname", return_value=name),
    ):
        yield
