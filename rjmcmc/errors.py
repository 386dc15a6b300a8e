"""Failures that users can mend. Each message names the thing and the way out."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class RjmcmcError(Exception):
    """Base of the errors that the command line prints without a traceback."""


class InputError(RjmcmcError, ValueError):
    """A table, an option or an array cannot be used as given."""


class ModelError(InputError):
    """A candidate is defined wrongly, or cannot be fitted to these data."""


class ArchiveError(InputError):
    """A file cannot be read as an archive, or an archive cannot go where it was asked to."""


class ClusterError(RjmcmcError):
    """A cluster has closed, or cannot run this version of rjmcmc."""


class NotSaved(RjmcmcError):
    """A fit has finished, but its archive is not where it was asked to go. `run` holds the fit."""

    def __init__(self, message: str, run: Any = None) -> None:
        super().__init__(message)
        self.run = run


class NameTaken(RjmcmcError):
    """Another file appeared under an output's name, so the output was written to `spare`."""

    def __init__(self, output: object, spare: Path) -> None:
        super().__init__(output, spare)
        self.output, self.spare = output, spare

    def __str__(self) -> str:
        return f"{self.output} appeared while this was running, so the result is in {self.spare.name}."


def unreadable(path: object, error: OSError) -> str:
    return f"Cannot read {path}: {str(error.strerror).lower()}. Check the path."


@contextmanager
def refused_as(message: str) -> Iterator[None]:
    """Give one message for whatever fails while an archive's contents are first put to use."""
    try:
        yield
    except RjmcmcError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, AssertionError, ArithmeticError) as error:
        raise ArchiveError(message) from error


def require(condition: object) -> None:
    """Fail within `refused_as`. Unlike an assertion, this cannot be switched off."""
    if not condition:
        raise ValueError("the contents are inconsistent")
