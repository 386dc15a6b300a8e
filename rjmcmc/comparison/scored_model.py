"""One row of the table in the making, with what criteria and refits work from."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.criteria import Assessment, assess
from rjmcmc.criteria.inputs import by_chain, transposed_blocks
from rjmcmc.criteria.loss import LossTally, PredictiveLoss
from rjmcmc.criteria.many_rows import Shortcut, Values, assess_many
from rjmcmc.criteria.pointwise import assess_integrated, smoothed_loo
from rjmcmc.criteria.totals import standard_error
from rjmcmc.models.abilities import integration_order, left_out_densities
from rjmcmc.models.space import NO_MOMENTS, ModelSpace, NotApplicable, blocks
from rjmcmc.numerics.convergence import mcse_mean
from rjmcmc.records import Draws, Note, NoteCode
from rjmcmc.rows import Row

NO_LOSS = f"No predictive loss: {NO_MOMENTS}."
_MOST_VALUES, _FEWEST_DRAWS = 400_000_000, 400  # of draws times rows, for one row of the table


def _affordable(draws: Draws, rows: int) -> Draws:
    stride = draws.model.size // max(_FEWEST_DRAWS, _MOST_VALUES // rows)
    return replace(draws.take(slice(None, None, stride)), facts=draws.facts) if stride > 1 else draws


class ByRow(NamedTuple):
    pareto_k: Any
    variance: Any  # of the log-likelihood
    mcse: Any  # of the leave-one-out value
    high_k: IntArray
    k_threshold: float


@dataclass(eq=False)
class ScoredModel:
    """A model or the average, from our own draws; or a model from another tool's log-likelihood."""

    name: str
    row: Row
    space: ModelSpace | None = None
    model: int | None = None
    draws: Draws | None = None
    log_likelihood: Any = None
    remarks: dict[tuple[NoteCode, str], tuple[str, ...]] = field(default_factory=dict)  # with their keys
    elpd: Any = None  # our best leave-one-out value for each row
    unreliable: IntArray = field(default_factory=lambda: np.zeros(0, dtype=np.int64))  # among those
    doubtful: IntArray = field(default_factory=lambda: np.zeros(0, dtype=np.int64))  # likewise, worst first
    bias: Any = None  # that each of those values may have
    folded: FloatArray | None = None  # each row's K-fold value, or each group's
    by_row: Any = None
    shortcut_error: float = 0.0  # in a total of log densities

    @property
    def sampled(self) -> tuple[ModelSpace, Draws]:
        if self.space is None or self.draws is None:
            raise NotApplicable("Another tool's log-likelihood gives only the pointwise criteria.")
        return self.space, self.draws

    @property
    def chains(self) -> int:
        return self.draws.chains if self.draws else len(self.log_likelihood)

    def blocks(self) -> Iterator[FloatArray]:
        """Yield the log-likelihood in (row, draw) blocks, each of which may overwrite the one before."""
        if self.draws is None:
            return transposed_blocks(by_chain(self.log_likelihood))
        return self.sampled[0].pointwise(self.draws)

    @cached_property
    def shortcut(self) -> Shortcut | None:
        """The criteria by a quicker way, where rows far outnumber parameters."""
        if not (self.space and self.draws) or integration_order(self.space, self.draws) is not None:
            return None
        try:
            return assess_many(self._values, len(self.space.data), self.chains, self.draws.model.size)
        except NotApplicable:
            return None

    def _values(self, rows: IntArray, places: IntArray | None) -> Iterator[Values]:
        space, draws = self.sampled
        draws = draws if places is None else draws.picked(places)
        for block in blocks(space.data, draws.model.size, rows):
            try:
                moments = space.moments(draws, block)
            except NotApplicable:
                moments = None
            yield Values(block.columns[space.response], space.log_likelihood(draws, block), moments)

    @cached_property
    def pointwise(self) -> Assessment:
        if self.shortcut:
            return self.shortcut.assessment
        if self.space and self.draws and (order := integration_order(self.space, self.draws)) is not None:
            integrated = left_out_densities(self.space, self.draws, order)
            return assess_integrated(self.blocks(), integrated, order, self.chains)
        return assess(self.blocks(), self.chains)

    @cached_property
    def loss(self) -> PredictiveLoss:
        space, draws = self.sampled
        if self.shortcut and self.shortcut.loss:
            return self.shortcut.loss
        draws, tally = _affordable(draws, len(space.data)), LossTally(self.chains)
        for rows in blocks(space.data, draws.model.size):
            mean, variance = space.moments(draws, rows)
            if not np.isfinite(variance[0]).all():  # which the other rows could not mend
                raise NotApplicable(NO_LOSS)
            tally.add(rows.columns[space.response], mean, variance)
        return tally.record()

    def share_criteria(self, other: "ScoredModel") -> None:
        """Take another's costly parts if the draws are the same, as a lone candidate's are the average's."""
        ours, theirs = self.sampled[1].variables, other.sampled[1].variables
        if ours and all(np.array_equal(values, theirs.get(name, ())) for name, values in ours.items()):
            other.thin()
            self.shortcut = other.shortcut
            with suppress(NotApplicable):
                self.pointwise = other.pointwise
                self.loss = other.loss

    def thin(self) -> None:
        """Drop draws until the criteria are affordable."""
        if self.shortcut:
            self.shortcut_error = self.shortcut.error
            text = (
                "With so many rows, Pareto k is found only where it could matter, and at a sample of others."
            )
            self.remark(text, "high_k", "max_k", code="thinned")
        elif (
            self.space
            and self.draws
            and (fewer := _affordable(self.draws, len(self.space.data))) is not self.draws
        ):
            text = f"With so many rows, the criteria use {fewer.model.size:,} draws. Errors allow for it."
            self.draws = fewer
            self.remark(text, code="thinned")

    def release_pointwise(self) -> None:
        """Keep only as much of `pointwise` as there is room for with a million rows."""
        self.shortcut = None
        if found := vars(self).pop("pointwise", None):
            loo, self._influence = found.loo, found.loo.influence
            values = loo.pareto_k, found.waic.pointwise_penalty, np.nan_to_num(loo.pointwise_mcse, posinf=1)
            k, variance, mcse = (each.astype(np.float32) for each in values)
            self.by_row = ByRow(k, variance, mcse, loo.high_k, loo.k_threshold)

    def record(self, key: str, pointwise: FloatArray, mcse: float) -> None:
        self.row |= {key: pointwise.sum(), f"{key}_mcse": mcse, f"{key}_se": standard_error(pointwise)}

    def replace_with_refits(
        self, rows: IntArray, elpd: FloatArray, mcse: FloatArray, error: float, bias: FloatArray | float = 0.0
    ) -> None:
        """Put refitted values in the place of some rows' importance-sampling ones. `error` is their sum's."""
        if not len(rows):
            return
        self.elpd[rows], self.unreliable = elpd, np.setdiff1d(self.unreliable, rows)
        self.doubtful = self.doubtful[~np.isin(self.doubtful, rows)]
        self.by_row.mcse[rows], self.bias[rows] = mcse, bias
        left = 0.0
        if len(rows) < len(self.elpd):  # rows share draws, so the others' error is not a sum of squares
            space, draws = self.sampled
            replaced = smoothed_loo(left_out_densities(space, draws, rows), draws.chains)
            left = math.hypot(mcse_mean(self._influence - replaced.influence), self.shortcut_error)
        self.record("elpd_loo", self.elpd, math.hypot(left, error, self.bias.sum()))
        self.row |= {"p_loo": self.row["lppd"] - self.row["elpd_loo"], "reliable": not len(self.unreliable)}
        self.row["p_loo_mcse"] = math.hypot(self.row["lppd_mcse"], self.row["elpd_loo_mcse"])
        self.row["refitted"] += len(rows)

    def remark(self, text: str, *keys: str, code: NoteCode) -> None:
        """Add a note, to be printed if any of these keys is. With none, it bears on the whole row."""
        self.remarks[code, text] = (*self.remarks.get((code, text), ()), *keys)

    def notes(self) -> list[Note]:
        return [Note(self.name, text, keys, code) for (code, text), keys in self.remarks.items()]
