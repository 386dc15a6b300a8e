"""How far into its prior's tail a value lies."""

from typing import Any

import numpy as np
import scipy

from rjmcmc.models.priors import transforms


def tail_probability(element: np.void, theta: Any) -> Any:
    """Return the prior probability of values as extreme as `theta`; 0 outside the prior's support.

    An end at which the density is highest has no tail: a small value does not surprise a half-normal.
    """
    kind, (a, b, c) = element["kind"], element["arguments"]
    theta = np.asarray(theta, dtype=float)
    with np.errstate(all="ignore"):
        match kind:
            case transforms.NORMAL:
                tail = 2 * scipy.special.ndtr(-np.abs(theta - a) / b)
            case transforms.STUDENT:
                tail = 2 * scipy.special.stdtr(c, -np.abs(theta - a) / b)
            case transforms.LAPLACE:
                tail = np.exp(-np.abs(theta - a) / b)
            case transforms.LOG_NORMAL:
                tail = 2 * scipy.special.ndtr(-np.abs(np.log(theta) - a) / b)
            case transforms.HALF_NORMAL:
                tail = np.where(theta >= 0, 2 * scipy.special.ndtr(-theta / a), 0.0)
            case transforms.HALF_CAUCHY:
                tail = np.where(theta >= 0, 2 / np.pi * np.arctan2(a, theta), 0.0)
            case transforms.GAMMA:
                tail = _ends(
                    scipy.special.gammainc(a, b * theta), a > 1, scipy.special.gammaincc(a, b * theta), True
                )
            case transforms.INVERSE_GAMMA:
                tail = _ends(
                    scipy.special.gammaincc(a, b / theta), True, scipy.special.gammainc(a, b / theta), True
                )
            case transforms.BETA:
                tail = _ends(
                    scipy.special.betainc(a, b, theta), a > 1, scipy.special.betaincc(a, b, theta), b > 1
                )
            case transforms.UNIFORM | transforms.LOG_UNIFORM:
                tail = np.where((a <= theta) & (theta <= b), 1.0, 0.0)
            case transforms.TRUNCATED_NORMAL:
                low, high = (element["limits"] - a) / b
                tail = _truncated_tail((theta - a) / b, low, high)
            case transforms.HALF_FLAT:
                tail = np.where(theta >= 0, 1.0, 0.0)
            case _:
                tail = np.ones_like(theta)
    return np.nan_to_num(tail)


def _truncated_tail(x: Any, low: float, high: float) -> Any:
    if low + high < 0:  # the upper tail keeps its digits
        x, low, high = -x, -high, -low
    at_low, at_x, at_high = (scipy.special.log_ndtr(-value) for value in (low, x, high))
    above = (np.exp(at_x - at_low) - np.exp(at_high - at_low)) / -np.expm1(at_high - at_low)
    return np.where((low <= x) & (x <= high), _ends(1 - above, low < 0, above, True), 0.0)


def _ends(below: Any, has_lower_tail: bool, above: Any, has_upper_tail: bool) -> Any:
    if has_lower_tail and has_upper_tail:
        return 2 * np.minimum(below, above)
    if has_lower_tail or has_upper_tail:
        return below if has_lower_tail else above
    return np.where(np.isnan(below), 0.0, 1.0)
