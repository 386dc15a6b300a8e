"""What the series decides where the user has not: its scale, its season and how many changes to allow."""

from dataclasses import replace

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.changepoints.prepared import Prepared
from rjmcmc.models.changepoints.search import best_fit

_LEAST_RATIO = 1.5  # of the largest value to the smallest, under which a log is all but a straight line
_CLEAR_LEAD = 3.0  # in log posterior, for the log scale to be preferred to the user's own
_USUAL_MOST, _SPARE_CHANGES = 20, 10


def suits_log(x: FloatArray, y: FloatArray, period: int | None, filters: bool, most: int) -> bool:
    """Say whether segments of log(y) explain y clearly better, as where noise grows with the level."""
    if y.min() <= 0 or y.max() < _LEAST_RATIO * y.min():
        return False
    logs = Prepared.of_measurements(x, y, True, period, filters)
    # Both must explain the same values, so the outliers are those of the log scale.
    same = logs.restored(x, logs.y)
    plain = Prepared.of_measurements(x, same, False, period, filters=False)
    plain = replace(plain, rounding=logs.rounding * np.median(y) ** 2)
    of_logs, of_plain = (
        best_fit(own.series, most).log_posterior - len(y) * np.log(own.unit) for own in (logs, plain)
    )
    return bool(of_logs - np.log(same).sum() > of_plain + _CLEAR_LEAD)


def max_changes(found: int) -> int:
    """Leave room beyond the number that the search found."""
    return max(_USUAL_MOST, 2 * found + _SPARE_CHANGES)
