"""What the rest of the package may ask of any kind of candidates."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Protocol

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.records import Dataset, Draws, Note
from rjmcmc.tables import Table

_VALUES_IN_A_BLOCK = 2**19


class NotApplicable(Exception):
    """A criterion has no meaning for this model. The message is the reason that users see."""


class Predictive(Protocol):
    """The distribution of a new observation at some rows, given each draw. Arrays are (row, draw)."""

    @property
    def mean(self) -> FloatArray: ...

    @property
    def variance(self) -> FloatArray: ...

    def cdf(self, values: FloatArray, rows: IntArray) -> FloatArray:
        """Return the probability of at most `values[i]` at `rows[i]`."""


class Candidates(Protocol):
    """Rival models that name columns and hold no data."""

    def select(self, table: Table) -> Dataset:
        """Take from a table what the models use."""

    def bind(self, data: Dataset) -> "Space":
        """Set the models, and any part of their priors that depends on it, against the data."""


class Space(ABC):
    """Candidates bound to data. Where a method takes `model`, None stands for the model average."""

    data: Dataset
    response: str
    covariates: tuple[str, ...]  # the columns that a prediction needs; none for a density estimate
    names: tuple[str, ...]
    sizes: IntArray
    notes: tuple[Note, ...] = ()
    left_out = 0  # candidates that were asked for, after the last of `names`, but cannot be fitted

    @property
    def observed(self) -> FloatArray:
        return self.data.columns[self.response]

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Return the JSON from which the space can be made again, with every default filled in."""

    @abstractmethod
    def priors(self, model: int | None) -> list[str]:
        """State, for people, the priors of one model, or those that all share."""

    @abstractmethod
    def parameters(self, model: int | None, draws: Draws) -> dict[str, FloatArray]:
        """Return the (chain, draw) arrays worth summarising and checking for convergence, by label."""

    @abstractmethod
    def log_likelihood(self, draws: Draws, data: Dataset) -> FloatArray:
        """Return the log density of each row's response under each draw, as a new (row, draw) array."""

    @abstractmethod
    def moments(self, draws: Draws, data: Dataset) -> tuple[FloatArray, FloatArray]:
        """Return the (row, draw) mean and variance of a new observation, or raise NotApplicable."""

    def predictive(self, draws: Draws, data: Dataset) -> Predictive:
        """Return the distribution of a new observation at each row, or raise NotApplicable."""
        raise NotApplicable("These models give densities, not predictions from covariates.")

    @abstractmethod
    def posterior_mean(self, model: int | None, draws: Draws) -> Draws:
        """Return the single draw that DIC plugs in, or raise NotApplicable."""


def blocks(data: Dataset, draws: int) -> Iterator[Dataset]:
    """Cut the rows into pieces, so that draws times rows is never held at once."""
    step = max(16, _VALUES_IN_A_BLOCK // draws)
    for start in range(0, len(data), step):
        yield data.take(slice(start, start + step))
