"""A series made ready for its segments: in order, on its scale, less its season and its outliers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.models.changepoints.outliers import filtered, unfiltered
from rjmcmc.models.changepoints.season import Cycle, counted_steps, cycle_of
from rjmcmc.models.changepoints.sums import Series, table_of

_ROOT_SHIFT, _ROOT_SD = 3 / 8, 0.5  # Anscombe's square root of a Poisson count, and its sd


@dataclass(frozen=True)
class Prepared:
    x: FloatArray
    y: FloatArray  # as the segments see it
    is_counts: bool
    is_log: bool
    cycle: Cycle | None
    is_outlier: BoolArray
    rounding: float  # the variance that it gave y

    @classmethod
    def of_counts(cls, x: FloatArray, y: FloatArray, filters: bool) -> Self:
        roots = np.sqrt(y + _ROOT_SHIFT)
        middle, is_outlier = filtered(x, roots, _ROOT_SD) if filters else unfiltered(roots)
        cleaned = np.where(is_outlier, np.round(np.maximum(middle**2 - _ROOT_SHIFT, 0)), y)
        if filters and not np.ptp(cleaned):  # the outliers are all that varies
            return cls.of_counts(x, y, filters=False)
        return cls(x, cleaned, True, False, None, is_outlier, 0.0)

    @classmethod
    def of_measurements(
        cls, x: FloatArray, y: FloatArray, is_log: bool, period: int | None, filters: bool
    ) -> Self:
        # Without its rounding, a run of equal values would have a variance of 0.
        step = float(np.diff(np.unique(y)).min())
        if is_log:
            step, y = step / np.median(y), np.log(y)
        cycle = cycle_of(x, y, period)
        adjusted = y - cycle.at(x) if cycle else y
        cleaned, is_outlier = filtered(x, adjusted, step) if filters else unfiltered(adjusted)
        if filters and np.ptp(cleaned) < step / 2:  # the outliers are all that varies
            cleaned, is_outlier = unfiltered(adjusted)
        rounding = min(step**2 / 12, np.mean(np.diff(y) ** 2) / 2)  # no more than the steps show
        return cls(x, cleaned, False, is_log, cycle, is_outlier, rounding)

    @cached_property
    def firsts(self) -> IntArray:
        """The first row at each value of x."""
        return np.flatnonzero(np.diff(self.x, prepend=-np.inf))

    @cached_property
    def centre(self) -> float:
        return 0.0 if self.is_counts else float(self.y.mean())

    @cached_property
    def unit(self) -> float:
        return 1.0 if self.is_counts else float(np.sqrt(self.y.var() + self.rounding))

    @property
    def standardised(self) -> tuple[FloatArray, FloatArray]:
        """The x and y of the table of sums."""
        if self.is_counts:
            return np.arange(len(self.y), dtype=float), self.y
        return (self.x - self.x[0]) / np.ptp(self.x), (self.y - self.centre) / self.unit

    @cached_property
    def series(self) -> Series:
        typical = float(self.y.mean()) if self.is_counts else self.rounding / self.unit**2
        return Series(table_of(*self.standardised, self.firsts), self.is_counts, typical, 1.0)

    def clock(self, x: FloatArray) -> FloatArray:
        """Return the time in which slopes are straight: x or, for counts, the number of the row."""
        return counted_steps(x, self.x[self.firsts], self.firsts) if self.is_counts else x

    def restored(self, x: FloatArray, y: FloatArray) -> FloatArray:
        """Put values back on the user's scale, with their season."""
        y = y + self.cycle.at(x) if self.cycle else y
        return np.exp(y) if self.is_log else y
