"""Failures that users can mend. Each message names the thing and the way out."""

from collections.abc import Iterator
from contextlib import contextmanager


class RjmcmcError(Exception):
    """Base of the errors that the command line prints without a traceback."""


class InputError(RjmcmcError, ValueError):
    """A table, an option or an array cannot be used as given."""


class ModelError(InputError):
    """A candidate is defined wrongly, or cannot be fitted to these data."""


class ArchiveError(InputError):
    """A file cannot be read as an archive, or an archive cannot go where it was asked to."""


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
