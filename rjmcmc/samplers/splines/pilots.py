"""Pilot chains from few knots and from many, and the choice between them if they do not meet.

A curve that oscillates may be worth fitting only as a whole, since each cycle alone is lost in the sigma
that the others leave. Moves of a knot or two then never get from the line to the curve.
"""

from collections.abc import Callable

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.samplers.sampler import MODEL

Walk = Callable[
    [FloatArray, FloatArray, int], FloatArray
]  # from a log prior, a position and sweeps to a path

SWEEPS, _HELD_SWEEPS = 300, 100
_UMBRELLA_SD, _UMBRELLA_SWEEPS = 1.0, 100  # in knots, narrow enough to have one mode even across the barrier
_DECISIVE, _ERROR_A_KNOT = 7.0, 0.3  # log odds; and room for the umbrellas' error, which adds up


def rival_modes(walk: Walk, log_prior: FloatArray, sparse: FloatArray, dense: FloatArray) -> list[FloatArray]:
    """Return a position in each mode that may matter, the likelier first. The starts are overwritten."""
    # The knots and g must first suit the curve, or the knots would die before they could show their worth.
    walk(np.where(np.arange(len(log_prior)) == dense[MODEL], 0.0, -np.inf), dense, _HELD_SWEEPS)
    few, many = (walk(log_prior, start, SWEEPS)[SWEEPS // 2 :, MODEL] for start in (sparse, dense))
    if many.min() <= few.max():
        return [sparse]
    log_odds = _log_odds(walk, log_prior, dense.copy(), np.median(many), np.median(few))
    ranked = [dense, sparse] if log_odds > 0 else [sparse, dense]
    is_decisive = abs(log_odds) > _DECISIVE + _ERROR_A_KNOT * (np.median(many) - np.median(few))
    return ranked[:1] if is_decisive else ranked


def _log_odds(walk: Walk, log_prior: FloatArray, position: FloatArray, many: float, few: float) -> float:
    """Of about `many` knots against about `few`, by umbrella integration (Kästner and Thiel 2005).

    Under a normal window on the count, the mean's offset from the window's centre gives the slope there.
    """
    counts, total = np.arange(len(log_prior)), 0.0
    for centre in np.arange(many - 0.5, few, -1):
        window = -0.5 * ((counts - centre) / _UMBRELLA_SD) ** 2
        total += walk(log_prior + window, position, _UMBRELLA_SWEEPS)[:, MODEL].mean() - centre
    return total / _UMBRELLA_SD**2
