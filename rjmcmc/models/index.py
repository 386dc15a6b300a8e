"""How the models of a space are numbered, and the prior on that number."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import InputError
from rjmcmc.records import Draws

UNIFORM, BETA_BINOMIAL, GEOMETRIC = "uniform", "beta-binomial", "geometric"
ModelPrior = str | Sequence[float]
MOST_INCLUDED = 2000  # columns in a subset
_MOST_NAMED_TERMS = 12  # in a subset's name
_ROUNDING = 1e-9  # of a log prior probability


class Limit(NamedTuple):
    """What ends a line of ever larger models."""

    option: str  # with which the user raises it
    highest: float = np.inf  # that it can be raised to
    log_evidence: Callable[[], FloatArray] | None = None  # of each degree from 0, past those that are fitted


class Unit(NamedTuple):
    """What the sizes of ordered models measure."""

    name: str
    singular: str | None = None  # if a size is a count, as in "1 component"; None as in "degree 1"


DEGREE, COMPONENTS = Unit("degree"), Unit("components", "component")


@dataclass(frozen=True, eq=False)
class ModelIndex:
    """A plain list of models, in no order. The subclasses give it more structure."""

    names: tuple[str, ...]
    sizes: IntArray
    default_prior: ModelPrior | None = None  # uniform if None
    geometric_ratio: float = 0.5  # of the probability of each size to that of the one before

    prior_is_on: ClassVar[str] = "models"
    names_are_formulas: ClassVar[bool] = False  # even without a "~"
    is_ranked: ClassVar[bool] = False  # whether the table's rows go by probability

    @property
    def terms(self) -> tuple[str, ...]:
        """The terms that have inclusion probabilities."""
        return ()

    @property
    def unreported(self) -> int:
        """How many models at the end of `names` only catch the remaining visits."""
        return 0

    @property
    def reported(self) -> range:
        return range(len(self.names) - self.unreported)

    @property
    def ranks(self) -> IntArray:
        """A number for each model, by whose trace the mixing of the jumps is judged."""
        return np.arange(len(self.names))

    @property
    def prior_width(self) -> int:
        """How many weights the model prior has."""
        return len(self.names)

    @property
    def tally_width(self) -> int:
        """How many counts a chain keeps beside those of the models."""
        return 0

    @property
    def log_multiplicity(self) -> FloatArray:
        """The log of the number of models that each weight of the prior is shared among."""
        return np.zeros(self.prior_width)

    def split_tallies(self, tallies: FloatArray) -> tuple[FloatArray, IntArray]:
        """Return the counts of sweeps with each of `terms` included, and with each number of them."""
        return tallies[..., : len(self.terms)], tallies[..., len(self.terms) :].astype(np.int64)

    def in_table(self, probability: FloatArray | None) -> list[int]:
        """Return the models that have rows, in the order of those rows."""
        return list(self.reported)

    def inclusion(self, shares: Sequence[float], errors: Sequence[float]) -> dict[str, tuple[float, float]]:
        """Name the inclusion probabilities of `terms`, with their Monte Carlo errors."""
        return dict(zip(self.terms, zip(shares, errors, strict=True), strict=True))

    def names_of(self, other: Self) -> list[str]:
        """Return what this index calls the models of another fit of the same candidates."""
        return list(other.names)

    def trace(self, draws: Draws) -> tuple[IntArray, str] | None:
        """Return the (chain, draw) size of the model and its name, if sizes put the models in an order."""
        return None

    def log_prior(self, choice: ModelPrior | None = None) -> FloatArray:
        """Turn the name of a prior, or a weight per candidate, into log probabilities."""
        choice = self.default_prior if choice is None else choice
        if choice is None or (isinstance(choice, str) and choice.lower() == UNIFORM):
            return self.log_multiplicity - np.logaddexp.reduce(self.log_multiplicity)
        if isinstance(choice, str) and choice.lower() == BETA_BINOMIAL:
            weights = self._even_over_sizes()
        elif isinstance(choice, str) and choice.lower() == GEOMETRIC:
            weights = self._even_over_sizes() * self._falling()
        else:
            weights = self._checked(self._padded(_numbers(choice)))
        with np.errstate(divide="ignore"):
            return np.log(weights / weights.sum())

    def prior_name(self, log_prior: FloatArray) -> str | None:
        """Undo `log_prior` for a prior that has a name."""
        for name in (self.default_prior, UNIFORM, BETA_BINOMIAL):
            if isinstance(name, str) and np.allclose(log_prior, self.log_prior(name), rtol=0, atol=_ROUNDING):
                return name
        return None

    def _even_over_sizes(self) -> FloatArray:
        _, size, sharing = np.unique(self.sizes, return_inverse=True, return_counts=True)
        return 1 / sharing[size]

    def _falling(self) -> FloatArray:
        return self.geometric_ratio ** (self.sizes - self.sizes.min())

    def _padded(self, weights: FloatArray) -> FloatArray:
        return weights

    def _checked(self, weights: FloatArray) -> FloatArray:
        if weights.shape != (self.prior_width,):
            raise InputError(
                f"The model prior has {weights.size} numbers, but there are {self.prior_width} candidates "
                f"({self.names[0]} to {self.names[-1]}). Give one number for each."
            )
        if not (np.all(weights >= 0) and 0 < weights.sum() < np.inf):
            raise InputError(
                "The model prior needs finite numbers, none negative, and one above 0 for a candidate "
                f"that can be fitted; it has {weights.tolist()}."
            )
        return weights


@dataclass(frozen=True, eq=False, kw_only=True)
class OrderedIndex(ModelIndex):
    """A line of ever larger models, such as degrees or numbers of components."""

    unit: Unit
    limit: Limit | None = None
    left_out: int = 0  # candidates that were asked for, after the last of `names`, but cannot be fitted
    added: int = 0  # models at the end of `names` that the evidence called for, beyond the usual ones

    @property
    def ranks(self) -> IntArray:
        return self.sizes

    def trace(self, draws: Draws) -> tuple[IntArray, str]:
        return self.sizes[draws.model], self.unit.name

    def _padded(self, weights: FloatArray) -> FloatArray:
        count = len(self.names)
        if weights.shape == (count - self.added,):  # weights for the usual range exclude the rest
            weights = np.pad(weights, (0, self.added))
        return weights[:count] if weights.shape == (count + self.left_out,) else weights


@dataclass(frozen=True, eq=False, kw_only=True)
class CountsIndex(ModelIndex):
    """Every combination of the numbers of several kinds of component. A size is their total."""

    kinds: tuple[str, ...]
    counts: IntArray  # (model, kind)
    limit: Limit

    def trace(self, draws: Draws) -> tuple[IntArray, str]:
        return self.sizes[draws.model], COMPONENTS.name


@dataclass(frozen=True, eq=False, kw_only=True)
class InclusionIndex(ModelIndex):
    """Subsets of some terms, which are too many to list.

    At first its models are the sizes of subsets, which is what the model prior weighs. Once a pilot has
    found the `leading` subsets, they are those, followed by one for all the others.
    """

    optional: tuple[str, ...]
    always: tuple[str, ...]  # terms that every model has
    leading: Sequence[Sequence[int]] | None  # as places in `optional`

    prior_is_on = "sizes of the subsets"
    names_are_formulas = True
    is_ranked = True

    @classmethod
    def of(
        cls, optional: Sequence[str], always: Sequence[str], leading: Sequence[Sequence[int]] | None
    ) -> Self:
        if leading is None:
            sizes = list(range(len(optional) + 1))
            names = [f"{size} terms" for size in sizes]
        else:
            subsets = [[*always, *(optional[j] for j in subset)] for subset in leading]
            sizes = [*map(len, subsets), -1]
            names = [*(_subset_name(terms, rank) for rank, terms in enumerate(subsets)), "all others"]
        return cls(
            tuple(names),
            np.array(sizes),
            BETA_BINOMIAL,
            optional=tuple(optional),
            always=tuple(always),
            leading=leading,
        )

    @property
    def terms(self) -> tuple[str, ...]:
        return self.optional

    @property
    def unreported(self) -> int:
        return 0 if self.leading is None else 1

    @property
    def prior_width(self) -> int:
        return len(self.terms) + 1

    @property
    def tally_width(self) -> int:
        """Sweeps with each term included, then with each number of terms."""
        return len(self.terms) + min(len(self.terms), MOST_INCLUDED) + 1

    @cached_property
    def log_multiplicity(self) -> FloatArray:
        count = len(self.terms)
        log_factorials = np.array([math.lgamma(size + 1) for size in range(count + 1)])
        return log_factorials[-1] - log_factorials - log_factorials[::-1]

    def in_table(self, probability: FloatArray | None) -> list[int]:
        return [] if probability is None else sorted(self.reported, key=lambda model: -probability[model])

    def inclusion(self, shares: Sequence[float], errors: Sequence[float]) -> dict[str, tuple[float, float]]:
        return dict.fromkeys(self.always, (1.0, 0.0)) | super().inclusion(shares, errors)

    def names_of(self, other: Self) -> list[str]:
        """Match subsets by their terms, since a long one is named by its rank, which differs between fits."""
        known = dict(zip(map(tuple, self.leading or ()), self.names, strict=False))
        names = []
        for terms, name, size in zip(other.leading or (), other.names, other.sizes, strict=False):
            unmatched = f"another subset of {size} terms" if size > _MOST_NAMED_TERMS else name
            names.append(known.get(tuple(terms), unmatched))
        return [*names, other.names[-1]]

    def trace(self, draws: Draws) -> tuple[IntArray, str]:
        sizes = np.zeros_like(draws.model)
        for term in self.terms:  # one that has the name of a family's parameter is in backticks
            if (values := draws.variables.get(f"`{term}`", draws.variables.get(term))) is not None:
                sizes += np.any(values.reshape(*sizes.shape, -1) != 0, axis=2)
        return sizes, "optional terms"

    def _even_over_sizes(self) -> FloatArray:
        return np.ones(self.prior_width)

    def _falling(self) -> FloatArray:
        return self.geometric_ratio ** np.arange(self.prior_width, dtype=float)


def _subset_name(terms: Sequence[str], rank: int) -> str:
    if len(terms) > _MOST_NAMED_TERMS:
        return f"subset {rank + 1} ({len(terms)} terms)"
    return " + ".join(terms) or "intercept only"


def _numbers(choice: ModelPrior) -> FloatArray:
    try:
        return np.array(choice.split(",") if isinstance(choice, str) else choice, dtype=float)
    except (TypeError, ValueError):
        raise InputError(
            f"The model prior {choice!r} is not 'uniform', 'beta-binomial', 'geometric' "
            "or numbers such as 0.5,0.3,0.2."
        ) from None
