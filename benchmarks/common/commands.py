"""Running other programs."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class Failure(Exception):
    """Ends one benchmark with a message, and lets the others go on."""


def run(*command, **variables) -> str:
    """Run a command from the project's root with some more environment variables, and return its output."""
    words, variables = list(map(str, command)), {name: str(value) for name, value in variables.items()}
    done = subprocess.run(words, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        raise Failure(f"`{' '.join(words)}` failed:\n{done.stdout[-1000:]}{done.stderr[-2000:]}")
    return done.stdout
