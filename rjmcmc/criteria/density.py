"""The step that WAIC and LOO share: from log-likelihoods to densities and their means (the lppd).

Monte Carlo errors of totals
----------------------------
Observations share their draws, so their errors are correlated and do not add in squares. Each criterion
therefore also keeps an *influence* for every draw: the linear term of its estimate (the delta method),
summed over observations. To first order the total moves as the mean of that series does, so its error is
that mean's error, autocorrelation included.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.criteria.inputs import require_draws, require_same_draws
from rjmcmc.errors import InputError
from rjmcmc.jit.decorators import inline_kernel, kernel
from rjmcmc.numerics.convergence import mcse_mean
from rjmcmc.numerics.vector import exp

_BATCH_VALUES = 2**17


class Batch(NamedTuple):
    """A few observations, small enough to stay in cache while every criterion reads them."""

    rows: slice  # their place among all the observations
    log_likelihood: FloatArray  # (observations, draws)
    density: FloatArray  # exp(log_likelihood - highest); the next batch overwrites it
    lowest: FloatArray
    highest: FloatArray
    lppd: FloatArray


class Arrival:
    """Puts values back in the observations' own order, if they came in another."""

    def __init__(self, order: IntArray | None) -> None:
        self._places = None if order is None else np.empty_like(order)
        if self._places is not None:
            self._places[order] = np.arange(len(self._places))

    def joined(self, parts: Sequence[Any]) -> Any:
        """Join arrays along their first axis, which is of observations."""
        values = np.concatenate(parts)
        return values if self._places is None else values.take(self._places, axis=0)


class Densities:
    """Checks blocks of log-likelihoods, cuts them into batches and keeps the lppd of all that it has seen."""

    def __init__(self, chains: int, order: IntArray | None = None, further_error: float = 0.0) -> None:
        """Observations arrive in `order`, if not from first to last. Every total has `further_error` too."""
        self.chains, self.further_error = chains, further_error
        self.arrival = Arrival(order)
        self.draws = 0  # of all chains together
        self.observations = 0
        self.influence = np.empty(0)
        self._buffer = np.empty((0, 0))
        self._lppd: list[FloatArray] = []

    def batches(self, blocks: Iterable[FloatArray]) -> Iterator[Batch]:
        """Yield the observations of blocks of shape ``(observations, chains * draws)``, in order."""
        for block in map(np.asarray, blocks):
            self._admit(block.shape)
            for start in range(0, len(block), len(self._buffer)):
                values = block[start : start + len(self._buffer)]
                yield self._batch(np.require(values, np.float64, ["C", "A", "W"]))  # one type to compile for
        if not self.observations:
            raise InputError("The log-likelihood has 0 observations. At least 1 is needed.")

    def extend(self, lppd: FloatArray, influence: FloatArray) -> None:
        """Take in further observations, whose values were found some other way."""
        self._lppd.append(lppd)
        self.influence += influence
        self.observations += len(lppd)

    def lppd(self) -> FloatArray:
        """Return the log of each observation's mean density."""
        return self.arrival.joined(self._lppd)

    def mcse(self, influence: FloatArray) -> float:
        """Return the Monte Carlo error of a total, given each draw's influence on it."""
        return math.hypot(mcse_mean(influence.reshape(self.chains, -1)), self.further_error)

    def _admit(self, shape: tuple[int, ...]) -> None:
        if len(shape) != 2:
            raise InputError(f"A block needs shape (observations, chains * draws), not {shape}.")
        if not self.draws:
            require_draws(shape[1], self.chains)
            self.draws = shape[1]
            self.influence = np.zeros(self.draws)
            self._buffer = np.empty((max(1, _BATCH_VALUES // self.draws), self.draws))
        require_same_draws(shape[1], self.draws)

    def _batch(self, values: FloatArray) -> Batch:
        lowest, highest = values.min(axis=1), values.max(axis=1)
        if not (math.isfinite(lowest.min()) and math.isfinite(highest.max())):
            raise self._not_finite(values)
        density, lppd = self._buffer[: len(values)], np.empty(len(values))
        _exponentiate(values, highest, density, lppd, self.influence)
        rows = slice(self.observations, self.observations + len(values))
        self.observations = rows.stop
        self._lppd.append(lppd)
        return Batch(rows, values, density, lowest, highest, lppd)

    def _not_finite(self, values: FloatArray) -> InputError:
        row, column = np.argwhere(~np.isfinite(values))[0]
        chain, draw = divmod(column, self.draws // self.chains)
        return InputError(
            f"The log-likelihood is {values[row, column]} at chain {chain}, draw {draw}, observation "
            f"{self.observations + row} (counting from 0). A posterior draw gives every observation a finite "
            "value: check that row of the data, and the model's density there."
        )


@inline_kernel
def log_ratio(a: float, b: float) -> float:
    """Return log(a / b) without overflow. Never reordered, it is exactly 0 when no draw differs and a = b."""
    return math.log(a) - math.log(b)


@kernel
def _exponentiate(
    values: FloatArray, highest: FloatArray, density: FloatArray, lppd: FloatArray, influence: FloatArray
) -> None:
    observations, draws = values.shape
    for i in range(observations):
        top, total = highest[i], 0.0
        for s in range(draws):
            density[i, s] = exp(values[i, s] - top)
            total += density[i, s]
        lppd[i] = top + log_ratio(total, float(draws))
        for s in range(draws):
            influence[s] += density[i, s] * (draws / total)
