"""What users write for an unknown number of parts: `Components`."""

import keyword
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from rjmcmc.checks import whole_number
from rjmcmc.errors import ModelError
from rjmcmc.models.components.layout import PartKind
from rjmcmc.models.custom.definition import Definition, parameters_of
from rjmcmc.models.priors.distributions import Dirichlet, Prior

MAX_COUNT, MAX_CELLS = 200, 500
CountPrior = Sequence[float] | Callable[[int], float]


@dataclass(frozen=True, kw_only=True)
class Components(Definition):
    """An unknown number of parts, such as peaks, planets or change points.

    The arguments are those of `Model`, and the functions take ``components`` after ``theta``: an array
    with a row for each part, possibly none. With several kinds of part, they take such an array for each
    kind, by its name, and each argument below may be a dict with an entry for each kind.

    Parameters
    ----------
    component_priors
        A prior for each column of ``components``; or, for each kind, a dict of such priors.
    counts, count_prior
        The numbers of parts to compare, and their weights: a list, or a function such as ``Poisson(3)``.
    order_by
        The column by which the rows of ``components`` are sorted; by default, the first.
    """

    component_priors: Mapping[str, Any]
    counts: Iterable[int] | Mapping[str, Iterable[int]] = range(11)
    count_prior: CountPrior | Mapping[str, CountPrior] | None = None
    order_by: str | Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.component_priors, Mapping) or not self.component_priors:
            raise ModelError(f"{self.name!r} needs component_priors, such as {{'centre': Uniform(0, 10)}}.")
        for argument in ("counts", "count_prior", "order_by"):
            given = getattr(self, argument)
            if isinstance(given, Mapping) and (odd := set(given) - set(self._by_kind)):
                raise ModelError(
                    f"{argument} names {odd.pop()!r}, which is no kind of part. A kind has a dict of priors "
                    "under its name in component_priors."
                )
        # Kept as tuples, since an iterator could be read only once.
        if isinstance(self.counts, Mapping):
            object.__setattr__(
                self, "counts", {kind: self._checked(own) for kind, own in self.counts.items()}
            )
        else:
            object.__setattr__(self, "counts", self._checked(self.counts))
        super().__post_init__()
        self._check_kinds()

    @cached_property
    def kinds(self) -> tuple[PartKind, ...]:
        found = []
        for kind, priors in self._by_kind.items():
            order_by, counts = _of_kind(self.order_by, kind), _of_kind(self.counts, kind)
            if order_by is not None and order_by not in priors:
                raise ModelError(f"order_by is {order_by!r}. Name one of {', '.join(priors)}.")
            if counts is None:
                raise ModelError(f"The counts of {self.name!r} have no entry for {kind!r}. Give each kind's.")
            columns = tuple(_full_name(kind, name) for name in priors)
            found.append(PartKind(kind, columns, order_by and _full_name(kind, order_by), counts))
        return tuple(found)

    @property
    def all_priors(self) -> dict[str, Prior]:
        """The shared ones, then those of the columns. Where kinds have names, a column is "kind.column"."""
        parts = {
            _full_name(kind, name): prior
            for kind, own in self._by_kind.items()
            for name, prior in own.items()
        }
        return {**self.priors, **parts}

    @property
    def weights(self) -> list[float] | None:
        """The prior weight of each model. The kinds' counts are independent."""
        if self.count_prior is None:
            return None
        by_kind = []
        for kind in self.kinds:
            prior = _of_kind(self.count_prior, kind.name)
            own = (
                np.ones(len(kind.counts))
                if prior is None
                else list(map(prior, kind.counts))
                if callable(prior)
                else list(prior)
            )
            if kind.name and len(own) != len(kind.counts):
                raise ModelError(
                    f"The count_prior of {kind.name!r} has {len(own)} weights for {len(kind.counts)} counts. "
                    "Give one for each."
                )
            by_kind.append(np.array(own, dtype=float))
        return reduce(np.multiply.outer, by_kind).ravel().tolist()

    def with_prior_scale(self, factor: float) -> "Components":
        wider: Any = {
            kind: {name: prior.with_prior_scale(factor) for name, prior in own.items()}
            for kind, own in self._by_kind.items()
        }
        return replace(super().with_prior_scale(factor), component_priors=wider.get(None, wider))

    @property
    def _by_kind(self) -> Mapping[Any, Mapping[str, Prior]]:
        is_nested = all(isinstance(own, Mapping) for own in self.component_priors.values())
        return self.component_priors if is_nested else {None: self.component_priors}

    def _checked(self, given: Any) -> tuple[int, ...]:
        counts = (
            [whole_number("Each of counts", count, 0, MAX_COUNT) for count in given]
            if isinstance(given, Iterable)
            else []
        )
        if not counts or counts != sorted(set(counts)):
            raise ModelError(
                f"The counts of {self.name!r} must rise, as range(0, 11) does; not {counts or given!r}."
            )
        return tuple(counts)

    def _check_kinds(self) -> None:
        main = self.predictor or self.log_likelihood
        for kind in self.kinds:
            if not kind.columns or set(kind.columns) & set(self.priors):
                raise ModelError(
                    f"{self.name!r} needs component_priors, with names that differ from its priors'."
                )
            is_name = (
                isinstance(kind.name, str) and kind.name.isidentifier() and not keyword.iskeyword(kind.name)
            )
            if kind.name is not None and not (is_name and kind.name in list(parameters_of(main))[1:]):
                raise ModelError(
                    f"{self.name!r} has parts of the kind {kind.name!r}, so its function must take an "
                    "argument of that name, after theta."
                )
            for name in kind.columns:
                prior = self.all_priors[name]
                if (
                    not (isinstance(prior, Prior) and prior.proper)
                    or prior.size
                    or isinstance(prior, Dirichlet)
                ):
                    raise ModelError(
                        f"The component prior of {name!r} is {prior!r}, but must be a proper prior on one "
                        "number: with an improper one, no count has a Bayes factor."
                    )
        if (cells := math.prod(kind.counts[-1] + 1 for kind in self.kinds)) > MAX_CELLS:
            raise ModelError(
                f"The counts of {self.name!r} span {cells:,} combinations from 0, and the most is "
                f"{MAX_CELLS}. Allow fewer."
            )


def _of_kind(given: Any, kind: str | None) -> Any:
    return given.get(kind) if isinstance(given, Mapping) else given


def _full_name(kind: str | None, column: str) -> str:
    return f"{kind}.{column}" if kind else column
