"""One model's quantile residuals under some of its draws, and what they are set against."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.comparison.effects import nearest_columns
from rjmcmc.criteria.probability import ModelProbabilities
from rjmcmc.criteria.residuals import binned, quantile_residuals
from rjmcmc.models.abilities import segmented
from rjmcmc.models.space import ModelSpace, NotApplicable, blocks
from rjmcmc.records import Draws, Run

NO_RESIDUALS = "Checks need a predictor and a family, not a log-likelihood alone."
_STRETCHES = 40  # of consecutive rows, where not all are checked
_MOST_BINS, _ROWS_IN_A_BIN = 8, 8
_SORTED = 0.9  # of the response's changes from row to row, if they go one way


class Effort(NamedTuple):
    """The most that a check may look at."""

    rows: int
    draws: int
    values: int  # of rows times draws, if that leaves `fewest_draws`
    fewest_draws: int
    columns: int


@dataclass(frozen=True, eq=False)
class Residuals:
    """Arrays are (row, draw)."""

    space: ModelSpace
    family: str | None
    chains: int
    rows: IntArray
    columns: list[str]  # the predictors to check against
    values: FloatArray
    middles: FloatArray  # of the observations' steps of probability
    predicted: FloatArray | None  # the mean, if there is one
    zero_chances: FloatArray | None  # of counts

    @property
    def observed(self) -> FloatArray:
        return self.space.observed[self.rows]

    @property
    def has_shape(self) -> bool:
        """Whether the family can be wrong about anything but the mean."""
        return (self.family or "").partition("(")[0] != "bernoulli"  # under any link

    @property
    def is_weighted(self) -> bool:
        return _is_weighted(self.space)

    @property
    def is_sorted(self) -> bool:
        """Whether the rows are in order of the response, or nearly."""
        steps = np.diff(self.observed)
        return bool(max(np.sum(steps > 0), np.sum(steps < 0)) >= _SORTED * np.count_nonzero(steps))

    @cached_property
    def typical_draw(self) -> int:
        """The draw that is nearest to the average, for a figure."""
        return int(np.argmin(np.sum((self.middles - self.middles.mean(axis=1, keepdims=True)) ** 2, axis=0)))

    def column(self, name: str) -> FloatArray:
        return self.space.data.columns[name][self.rows]

    def bins_of(self, values: FloatArray, is_factor: bool = False) -> IntArray:
        return binned(values, None if is_factor else min(_MOST_BINS, max(2, len(values) // _ROWS_IN_A_BIN)))


def leading_model(run: Run, found: ModelProbabilities | None) -> int | None:
    """Return the most probable model that has draws of its own; None if only their average has any."""
    return max(run.within, key=lambda model: found.probability[model] if found else 0, default=None)


@np.errstate(all="ignore")
def residuals_of(space: ModelSpace, model: int | None, draws: Draws, effort: Effort) -> Residuals:
    count = len(space.data)
    rows = _spread_out(count, effort.rows) if _is_weighted(space) else _stretches(count, effort.rows)
    draws = draws.spaced(int(np.clip(effort.values // len(rows), effort.fewest_draws, effort.draws)))
    rng, values, middles, means, chances = np.random.default_rng(0), [], [], [], []
    try:
        for block in blocks(space.data, draws.model.size, rows):
            below, at_most = space.cdf_steps(draws, block)
            values.append(quantile_residuals(rng, below, at_most))
            middles.append((below + at_most) / 2)
            if not space.gives_densities:
                predictive = space.predictive(draws, block)
                trials = np.maximum(block.columns[space.trials], 1)[:, None] if space.trials else 1
                means.append(predictive.mean / trials)
                if predictive.discrete:
                    chances.append(predictive.cdf(np.zeros(len(block)), np.arange(len(block))))
    except NotApplicable as reason:
        if len(space.responses) > 1:
            raise NotApplicable("Checks need a response of one column. `plot` shows the clusters.") from None
        raise NotApplicable(str(reason) if segmented(space) else NO_RESIDUALS) from None
    if not all(np.isfinite(each).all() for each in values):
        raise NotApplicable("There are no residuals: under some draws the response has no distribution.")
    has_means = means and all(np.isfinite(each).all() for each in means)
    return Residuals(
        space,
        space.family_name(model or 0),
        draws.chains,
        rows,
        [] if space.gives_densities else nearest_columns(space, draws, effort.columns),
        np.concatenate(values),
        np.concatenate(middles),
        np.concatenate(means) if has_means else None,
        np.concatenate(chances) if chances else None,
    )


def _is_weighted(space: ModelSpace) -> bool:
    """Say whether rows are repeated, and so lie beside their like."""
    return bool(np.any(np.diff(space.data.rows) == 0))


def _spread_out(count: int, most: int) -> IntArray:
    return np.arange(min(count, most)) * count // min(count, most)


def _stretches(count: int, most: int) -> IntArray:
    """Return all the rows, or runs of them from all over the table, in which neighbours stay together."""
    if count <= most:
        return np.arange(count)
    starts = np.arange(_STRETCHES) * count // _STRETCHES
    return (starts[:, None] + np.arange(most // _STRETCHES)).ravel()
