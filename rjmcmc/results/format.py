"""Numbers and tables as people read them."""

import math
from collections.abc import Sequence

from rjmcmc.words import printable

WIDTH = 80
BRACKETS = "Brackets hold the Monte Carlo error of the last digits."


def with_error(value: float | None, error: float | None = None, decimals: int | None = None) -> str:
    """Write 0.648 with an error of 0.002 as 0.648(2), to the error's first digit or at most `decimals`."""
    if value is None:
        return ""
    if not error:
        return f"{value:.{decimals}f}" if decimals is not None else f"{value:.5g}"
    size = max(abs(value), error)
    if decimals is None and not 1e-3 <= size < 1e6:
        exponent = math.floor(math.log10(size))
        return f"{with_error(value / 10.0**exponent, error / 10.0**exponent, 5)}e{exponent}"
    places = -math.floor(math.log10(float(f"{error:.0e}")))
    places = min(places, 6 - math.floor(math.log10(size)) if decimals is None else decimals)
    digit = max(1, round(error * 10.0**places))
    if places < 0:
        return f"{round(value, places) + 0.0:.0f}({digit * 10**-places})"
    return f"{round(value, places) + 0.0:.{places}f}({digit})"


def aligned(rows: Sequence[Sequence[str]], labels: int = 1) -> list[str]:
    """Lay cells out in columns: the first `labels` to the left, and numbers to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if j < labels else cell.rjust(width)
            for j, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    ]
