"""What the rest of the package may ask of any kind of candidates."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.models.data import new_rows
from rjmcmc.models.index import ModelIndex
from rjmcmc.models.response import levels_of, other_ends_of
from rjmcmc.records import Dataset, Draws, Note
from rjmcmc.tables import Table, read_table

_VALUES_IN_A_BLOCK, _FEWEST_ROWS = 2**19, 16
_SPARE_BYTES = 30_000_000
NO_PREDICTIVE = "A log-likelihood alone gives no predictions or predictive loss; a predictor and a family do."
NO_MOMENTS = (
    "under some draws there is no finite variance, "
    "or the response is transformed and its family is not normal"
)
NO_LIKELIHOOD_CRITERIA = (
    "No AIC, BIC or test for hierarchical or mixture models: their parameters cannot be counted."
)
NO_MIXTURE_DIC = "No DIC for mixtures: the posterior mean of their components is no good fit."
NO_AVERAGE_DIC = "No DIC for an average of models that have different parameters."
NEEDS_CODE = (
    "This needs the models' code, which an archive never holds. Pass the file that defines them with "
    "--models, or in Python pass models=."
)


class NotApplicable(Exception):
    """A criterion has no meaning for this model. The message is the reason that users see."""


class FitOptions(NamedTuple):
    """What `rjmcmc fit` needs to make the same candidates again."""

    values: Mapping[str, Any]  # by the names of the options in the registry; None for one that is left out
    study: str | None = None  # the text of STUDY.toml, if an option names it
    needs_code: bool = False


class Predictive(Protocol):
    """The distribution of a new observation at some rows, given each draw. Arrays are (row, draw)."""

    @property
    def discrete(self) -> bool: ...

    @property
    def mean(self) -> FloatArray: ...

    @property
    def variance(self) -> FloatArray: ...

    def cdf(self, values: FloatArray, rows: IntArray) -> FloatArray:
        """Return the probability of at most `values[i]` at `rows[i]`."""


def chance_of(predictive: Predictive, counts: FloatArray) -> FloatArray:
    """Return the (row, draw) probability of each row's count, or of the number of an ordinal level."""
    rows = np.arange(len(counts))
    return predictive.cdf(counts, rows) - predictive.cdf(counts - 1, rows)


class Candidates(Protocol):
    """Rival models that name columns and hold no data."""

    def bind(self, table: Table) -> "ModelSpace":
        """Take from a table what the models use, and set any part of their priors that depends on it."""


class ModelSpace(ABC):
    """Candidates bound to data. It never changes: the `with_` methods return copies.

    Where a method takes `model`, None stands for the model average. See also `abilities`.
    """

    kind: ClassVar[str]  # its key in the registry and in archives
    index: ModelIndex
    data: Dataset
    response: str
    covariates: tuple[str, ...]  # the columns that a prediction needs
    notes: tuple[Note, ...] = ()
    row_weights: BoolArray | None = None  # in a refit, the rows that the likelihood has

    gives_densities = False  # of the response, in place of predictions
    discrete: bool | None = None  # whether it gives probabilities, not densities; None if unknown
    trials: str | None = None  # the column that holds a binomial response's
    resolution: float | None = None  # of a mixture's values; 0 if they are exact

    default_draws = 1000  # that are kept from each chain
    default_precision = 0.005  # the largest Monte Carlo error of a probability
    plotted_points = 120  # along a curve
    is_run_for_evidence = False  # whether even a lone candidate's is worth more sweeps
    proper = True  # whether no prior has an arbitrary constant, even one that its models share
    only_averaged: str | None = None  # why single models get no criteria, if their average alone does
    no_evidence: Mapping[int, str] = {}  # why a model has no Bayes factor

    @property
    def names(self) -> tuple[str, ...]:
        return self.index.names

    @property
    def sizes(self) -> IntArray:
        return self.index.sizes

    @property
    def responses(self) -> tuple[str, ...]:
        """The columns that the likelihood is of, of which `response` is the first."""
        return (self.response,)

    @property
    def observed(self) -> FloatArray:
        return self.data.columns[self.response]

    @property
    def other_ends(self) -> FloatArray | None:
        """Of the observations' intervals, if any is censored."""
        return other_ends_of(self.data, self.response)

    @property
    def ordinal_levels(self) -> dict[str, float]:
        """The response's levels with their numbers, if any model is ordinal."""
        names = (self.family_name(model) for model in range(max(len(self.names), 1)))
        is_ordinal = any(name and name.partition("(")[0] == "ordinal" for name in names)
        return levels_of(self.data, self.response) if is_ordinal else {}

    @cached_property
    def rough_scale(self) -> float:
        return float(self.observed.std()) or 1.0

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Return the JSON from which the space can be made again, with every default filled in."""

    @classmethod
    @abstractmethod
    def restore(cls, data: Dataset, description: Mapping[str, Any]) -> "ModelSpace":
        """Undo `describe`."""

    def fit_options(self) -> FitOptions:
        return FitOptions(self.describe())

    @abstractmethod
    def priors(self, model: int | None) -> list[str]:
        """State, for people, the priors of one model, or those that all share."""

    @abstractmethod
    def parameters(self, model: int | None, draws: Draws) -> dict[str, FloatArray]:
        """Return the (chain, draw) arrays worth summarising, by label."""

    def monitored(self, model: int | None, draws: Draws) -> dict[str, FloatArray]:
        """Return those on which convergence is judged."""
        return self.parameters(model, draws)

    @abstractmethod
    def log_likelihood(self, draws: Draws, data: Dataset) -> FloatArray:
        """Return the log density of each row's response under each draw, as a new (row, draw) array."""

    def density(self, draws: Draws, data: Dataset) -> FloatArray:
        """Return the (row, draw) density of a new observation."""
        return np.exp(self.log_likelihood(draws, data))

    @abstractmethod
    def moments(self, draws: Draws, data: Dataset) -> tuple[FloatArray, FloatArray]:
        """Return the (row, draw) mean and variance of a new observation, or raise NotApplicable."""

    def predictive(self, draws: Draws, data: Dataset) -> Predictive:
        """Return the distribution of a new observation at each row, or raise NotApplicable."""
        raise NotApplicable("These models give densities, not predictions from covariates.")

    def cdf_steps(self, draws: Draws, data: Dataset) -> tuple[FloatArray, FloatArray]:
        """Return the (row, draw) probabilities of less than each observation, and of no more than it.

        A censored observation is its whole interval.
        """
        y, predictive, every = data.columns[self.response], self.predictive(draws, data), np.arange(len(data))
        at_most = predictive.cdf(y, every)
        if (ends := other_ends_of(data, self.response)) is not None:
            at_ends = np.where(
                np.isinf(ends)[:, None],
                ends[:, None] > 0,
                predictive.cdf(np.where(np.isinf(ends), y, ends), every),
            )
            return np.minimum(at_most, at_ends), np.maximum(at_most, at_ends)
        if not predictive.discrete:
            return at_most, at_most
        return np.where(y[:, None] > 0, predictive.cdf(np.maximum(y - 1, 0), every), 0.0), at_most

    def pointwise(self, draws: Draws, rows: IntArray | None = None) -> Iterator[FloatArray]:
        """Yield the log-likelihood of the fitted rows, or of some of them, in (row, draw) blocks."""
        return (self.log_likelihood(draws, piece) for piece in blocks(self.data, draws.model.size, rows))

    def facts(self, model: int) -> dict[str, Any]:
        """Return any further keys of a model's row."""
        return {}

    def family_name(self, model: int) -> str | None:
        """Name the distribution of the response; None for a user's own log-likelihood."""
        return "normal"

    def comparable(self, log_prior: FloatArray) -> bool:
        """Say whether the models that the prior allows have probabilities."""
        return all(log_prior[model] == -np.inf for model in self.no_evidence)

    def predicts(self, model: int) -> bool:
        return True

    def deviance(self, draws: Draws) -> FloatArray:
        """Return -2 times the log-likelihood of all the data, as a (chain, draw) array."""
        total = sum(block.sum(axis=0) for block in self.pointwise(draws))
        return -2 * np.reshape(total, draws.model.shape)

    def with_weights(self, row_weights: BoolArray, model: int | None) -> Self:
        """Return a copy with the same prior, and only the marked rows in a model's likelihood, or all."""
        return self._replaced(row_weights=row_weights)

    def _replaced(self, **attributes: Any) -> Self:
        space = copy.copy(self)
        vars(space).update(attributes)
        return space

    def default_rows(self) -> Mapping[str, FloatArray] | None:
        """Return the data at which to predict if the user gives none; None for the fitted rows."""
        return None

    def new_rows(self, source: Any) -> tuple[Table, Dataset]:
        """Read the data at which to predict."""
        return new_rows(read_table(source), self.covariates, self.data)


def blocks(data: Dataset, draws: int, rows: IntArray | None = None) -> Iterator[Dataset]:
    """Cut the rows, or some of them, into pieces, so that draws times rows is never held at once."""
    # Once it has freed an array this large, glibc reuses each piece's memory instead of mapping it afresh.
    np.empty(_SPARE_BYTES, dtype=np.uint8)
    for own in row_blocks(data, draws, rows):
        is_run = np.all(np.diff(own) == 1)  # a slice copies nothing
        yield data.take(slice(own[0], own[-1] + 1) if is_run else own)


def row_blocks(data: Dataset, draws: int, rows: IntArray | None = None) -> list[IntArray]:
    """Return the indices of the rows in each piece, in the order given."""
    rows = np.arange(len(data)) if rows is None else rows
    step = rows_in_a_block(draws)
    return [rows[start : start + step] for start in range(0, len(rows), step)]


def rows_in_a_block(draws: int) -> int:
    return max(_FEWEST_ROWS, _VALUES_IN_A_BLOCK // draws)
