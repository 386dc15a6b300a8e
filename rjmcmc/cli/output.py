"""Standard output that takes any text, and is written whole or fails with a message."""

import codecs
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import click

_IN_ASCII = {"≤": "<=", "≥": ">=", "±": "+/-", "…": "..."}


def _spelled_out(error: Any) -> tuple[str, int]:
    """Stand in for characters that the encoding lacks: our own signs in ASCII, and others by their codes."""
    lacking = error.object[error.start : error.end]
    return "".join(_IN_ASCII.get(c) or c.encode("unicode_escape").decode() for c in lacking), error.end


codecs.register_error("rjmcmc.spelled_out", _spelled_out)


class _WholeWrites(io.BufferedIOBase):
    """Python's unbuffered output drops what a full disk refuses, and its buffered output fails too late."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._stream is not None and self._stream.isatty()

    def fileno(self) -> int:
        return super().fileno() if self._stream is None else self._stream.fileno()

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        if rest and self._stream is None:
            raise click.ClickException("Could not write to standard output, which is closed.")
        try:
            while rest:
                rest = rest[self._stream.write(rest) :]
        except BrokenPipeError:  # as after `| head`, where click exits with 1 and says nothing
            raise
        except OSError as error:
            reason = str(error.strerror).lower()
            raise click.ClickException(f"Could not write to standard output: {reason}.") from None
        return len(data)


@contextmanager
def checked_output() -> Iterator[None]:
    usual: Any = sys.stdout
    if usual is None:
        stream, encoding = None, "utf-8"
    elif hasattr(usual, "buffer"):
        usual.flush()
        stream, encoding = getattr(usual.buffer, "raw", usual.buffer), usual.encoding
    else:  # a notebook's, which takes text
        yield
        return
    binary: Any = _WholeWrites(stream)
    with redirect_stdout(io.TextIOWrapper(binary, encoding, "rjmcmc.spelled_out", write_through=True)):
        yield
