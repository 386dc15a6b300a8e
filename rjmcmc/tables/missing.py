"""Numbers that stand for a missing value, such as -999."""

from collections.abc import Iterable

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.tables.cells import as_number

_NINES = [float("9" * digits + decimals) for digits in range(2, 9) for decimals in ("", ".9", ".99")]
_USUAL_CODES = np.sort([*_NINES, -9.0, -999.25, *(-nines for nines in _NINES)])
_FAR = 2  # times the range of the other values
_LEAST_NEGATIVE_CODE = -99  # in a column with no other negative value; -9 may well be real


def listed_as_missing(texts: Iterable[str], dtype: np.dtype) -> FloatArray:
    """Return the numbers among the user's marks, so that -999 also covers -999.0."""
    numbers = np.array([number for number in map(as_number, texts) if number is not None])
    return numbers.astype(dtype) if dtype.kind == "f" else numbers  # -99.9 differs in single precision


def suspected_codes(values: FloatArray, fitted: FloatArray | None = None) -> list[float]:
    """Return the usual codes that lie far from the other values, or are alone in being negative.

    New rows are judged by the `fitted` values. They may well ask about 999, so only negative codes count.
    """
    is_code = _USUAL_CODES.take(np.searchsorted(_USUAL_CODES, values), mode="clip") == values
    if not is_code.any():
        return []
    codes = np.unique(values[is_code]).tolist()
    if fitted is None:
        others = values[~is_code & ~np.isnan(values)]
    else:
        others, codes = fitted, [code for code in codes if code < 0]
    if not others.size:
        return []
    low, high = float(others.min()), float(others.max())
    margin = _FAR * (high - low) if high > low else np.inf
    return [
        code
        for code in codes
        if not low - margin <= code <= high + margin or (code <= _LEAST_NEGATIVE_CODE and low >= 0)
    ]
