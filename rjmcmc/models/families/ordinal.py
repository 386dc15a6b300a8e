"""Ordered levels, as the intervals in which a latent variable falls (McCullagh 1980)."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.errors import InputError
from rjmcmc.models.families.counts import DiscreteFamily
from rjmcmc.models.families.family import Auxiliary, FamilyParameter, Row, bound_row
from rjmcmc.models.families.links import (
    CLOGLOG,
    IDENTITY,
    LINK_NAMES,
    LOG,
    LOGIT,
    PROBIT,
    from_link,
    inverse_slope,
    to_link,
)
from rjmcmc.models.priors.distributions import LogNormal
from rjmcmc.models.response import levels_of
from rjmcmc.numerics.special import log_difference
from rjmcmc.numerics.tails import extreme_value_tails, logistic_tails, normal_tails
from rjmcmc.numerics.tuples import Floats, replaced
from rjmcmc.numerics.vector import exp
from rjmcmc.records import Dataset

MAX_LEVELS = 30
_TAILS = {LOGIT: logistic_tails, PROBIT: normal_tails, CLOGLOG: extreme_value_tails}
_GAP_SD = 1.5  # of the log of a gap, whose median is what equally common levels would give
_HALF_COUNT = 0.5  # added to each level's
_tails: Any = None


def _cumulative(y: float, values: Floats) -> Row:
    """y counts the levels from 0. The first threshold is 0, and the others follow it by the gaps."""
    lower = upper = -values[0]
    for j in range(1, len(values)):
        gap = exp(values[j])
        lower, upper = lower + (gap if y > j else 0.0), upper + (gap if y >= j else 0.0)
    at_lower, at_upper = _tails(lower), _tails(upper)
    is_first, is_last = y == 0, y == len(values)
    # The probability is a difference of the two smaller tails, which lose no digits.
    is_above = is_last or (lower > 0 and not is_first)
    near, far = (at_lower[1], at_upper[1]) if is_above else (at_upper[0], at_lower[0])
    value, of_near, of_far = log_difference(near, -np.inf if is_first or is_last else min(far, near))
    by_lower = -at_lower[3] * of_near if is_above else at_lower[2] * of_far
    by_upper = -at_upper[3] * of_far if is_above else at_upper[2] * of_near
    slopes = replaced(values, 0, -(by_lower + by_upper))
    for j in range(1, len(values)):
        by_gap = (by_lower if y > j else 0.0) + (by_upper if y >= j else 0.0)
        slopes = replaced(slopes, j, exp(values[j]) * by_gap)
    return value if near > -np.inf else near, slopes


class Ordinal(DiscreteFamily):
    """The link of the probability of at most a level is its threshold less the location.

    The location has an intercept, so the thresholds are counted from the first. `scores` are the numbers
    that stand for the levels.
    """

    name, aliases = "ordinal", ("cumulative",)
    allowed_links = LOGIT, PROBIT, CLOGLOG
    support = "one of its levels"

    def __init__(self, link: int = LOGIT, levels: dict[str, float] | None = None) -> None:
        levels = levels or {"1": 1.0, "2": 2.0, "3": 3.0}
        self.levels, self.scores, self._link = tuple(levels), np.array(list(levels.values())), link
        self.name = "ordinal" if link == LOGIT else f"ordinal({LINK_NAMES[link]})"
        count = len(levels)
        gaps = np.diff(to_link(link, np.arange(1, count) / count))
        self.parameters = (
            FamilyParameter("location", IDENTITY, varies=True),
            *(
                FamilyParameter(f"gap[{j}]", LOG, LogNormal(np.log(gap), _GAP_SD), group="gap", spread=None)
                for j, gap in enumerate(gaps, start=1)
            ),
        )

    @property
    def label(self) -> str:
        return f"{self.name}_{len(self.levels)}"

    @property
    def row(self) -> Any:
        return bound_row(_cumulative, self.label, _tails=_TAILS[self.link])

    @property
    def link(self) -> int:
        return self._link

    @property
    def threshold_names(self) -> list[str]:
        return [f"threshold[{a}|{b}]" for a, b in pairwise(self.levels)]

    def for_response(self, data: Dataset, response: str) -> "Ordinal":
        levels = levels_of(data, response)
        if not 2 <= len(levels) <= MAX_LEVELS:
            raise InputError(
                f"An ordinal response has from 2 to {MAX_LEVELS} levels, but {response!r} has "
                f"{len(levels):,}. Merge some of them, or choose another family."
                if len(levels) > 1
                else f"Column {response!r} has one level only. Name a column whose values vary."
            )
        return Ordinal(self.link, levels)

    def supports(self, y: FloatArray) -> BoolArray:
        return np.isin(y, self.scores)

    def prepare(self, y: FloatArray) -> tuple[FloatArray, FloatArray]:
        return np.searchsorted(self.scores, y).astype(float), np.zeros_like(y)

    def thresholds(self, location: Any, *gaps: Any) -> list[Any]:
        """Return each threshold less the location."""
        found = [-location]
        for gap in gaps:
            found.append(found[-1] + gap)
        return found

    def moments(self, location: Any, *gaps: Any) -> Any:
        # Each threshold that is passed adds its step to the score, and to the score's square.
        scores = self.scores - self.scores[-1]
        mean, square = np.zeros((2, *np.broadcast_shapes(np.shape(location), *map(np.shape, gaps))))
        for passed, step, to_square in zip(
            self.thresholds(0.0, *gaps), *np.diff([scores, scores**2]), strict=True
        ):
            part = from_link(self.link, passed - location)
            part *= step
            mean -= part
            part *= to_square / step
            square -= part
        square -= mean**2
        return self.scores[-1] + mean, np.maximum(square, 0)

    def cdf(self, y: FloatArray, location: Any, *gaps: Any) -> Any:
        # Infinite thresholds stand below the first level and above the last.
        passed = np.where(y < self.scores[0], -np.inf, np.where(y >= self.scores[-1], np.inf, 0.0))
        for score, gap in zip(self.scores[1:], gaps, strict=False):
            passed = passed + np.where(y >= score, gap, 0.0)
        return from_link(self.link, passed - location)

    def draw(self, rng: Generator, *parameters: Any) -> Any:
        latent = to_link(self.link, rng.random(np.shape(parameters[0])))
        return self.scores[sum((latent > each).astype(int) for each in self.thresholds(*parameters))]

    def working_response(self, y: FloatArray, auxiliary: Auxiliary) -> tuple[FloatArray, FloatArray]:
        """Take one step of Fisher scoring from the overall level."""
        first, scores, information = self._overall(y)
        return scores[y.astype(int)] / information - first, np.full(len(y), information)

    def overall_level(self, y: FloatArray, offset: FloatArray, auxiliary: Auxiliary) -> float:
        return -self._overall(y)[0] - float(offset.mean())

    def information(
        self, y: FloatArray, offset: FloatArray, auxiliary: Auxiliary, terms: FloatArray, grouped: bool
    ) -> FloatArray:
        return np.full(len(y), self._overall(y)[2])

    def unit(self) -> float:
        return float(
            inverse_slope(LOGIT, np.zeros(())) / inverse_slope(self.link, to_link(self.link, np.array(0.5)))
        )

    def _overall(self, y: FloatArray) -> tuple[float, FloatArray, float]:
        """With no terms, return the first threshold, each level's score, and a row's information."""
        counts = np.bincount(np.minimum(y.astype(int), len(self.levels) - 1), minlength=len(self.levels))
        shares = (counts + _HALF_COUNT) / (counts + _HALF_COUNT).sum()
        thresholds = to_link(self.link, np.cumsum(shares)[:-1])
        scores = -np.diff(inverse_slope(self.link, thresholds), prepend=0, append=0) / shares
        return float(thresholds[0]), scores, float(shares @ scores**2)


def with_thresholds(family: Any, labelled: dict[str, FloatArray]) -> dict[str, FloatArray]:
    """Put an ordinal regression's thresholds in the place of its intercept and gaps."""
    if not isinstance(family, Ordinal):
        return labelled
    names: Sequence[str] = ["Intercept", *(gap.name for gap in family.others)]
    thresholds = family.thresholds(*(labelled[name] for name in names))
    rest = {label: values for label, values in labelled.items() if label not in names}
    return dict(zip(family.threshold_names, thresholds, strict=True)) | rest
