"""What users write: `Model` and `Components`."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from rjmcmc.checks import whole_number
from rjmcmc.errors import InputError, ModelError
from rjmcmc.formulas import Response
from rjmcmc.models.custom.compile import Call, CallSignature
from rjmcmc.models.custom.cost import COSTS
from rjmcmc.models.data import complete_rows
from rjmcmc.models.families import family_named, fitted_family
from rjmcmc.models.families.ordinal import Ordinal
from rjmcmc.models.observations import observed_rows, response_in
from rjmcmc.models.priors.distributions import Dirichlet, Prior
from rjmcmc.records import NO_RESPONSE, Dataset
from rjmcmc.tables import Table

MAX_COUNT = 200


@dataclass(frozen=True)
class Definition:
    name: str
    _: KW_ONLY
    response: str = NO_RESPONSE
    priors: Mapping[str, Prior] = field(default_factory=dict)
    family: str | None = None
    predictor: Callable[..., Any] | None = None
    log_likelihood: Callable[..., Any] | None = None
    log_prior: Callable[..., Any] | None = None
    cost: str | None = None

    _leading = ("theta",)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise ModelError(f"A model's first argument is its name, not {self.name!r}.")
        with_predictor = callable(self.predictor) and self.family and self.log_likelihood is None
        with_likelihood = callable(self.log_likelihood) and self.predictor is None and self.family is None
        if not (with_predictor or with_likelihood):
            raise ModelError(f"Model {self.name!r} needs either predictor= with family=, or log_likelihood=.")
        if not self.response:
            object.__setattr__(self, "response", NO_RESPONSE)  # which may have been given as None
            if with_predictor:
                raise ModelError(f"Model {self.name!r} has a family, so it needs response=, a column's name.")
        if not isinstance(self.priors, Mapping):
            raise ModelError(f"The priors of {self.name!r} must be a dict, such as {{'mean': Normal(0, 1)}}.")
        if self.cost not in (None, *COSTS):
            raise ModelError(f"The cost of {self.name!r} is {self.cost!r}. Give one of {', '.join(COSTS)}.")
        if self.family and (family := family_named(self.family)).with_usual_link is not family:
            raise ModelError(
                f"The predictor of {self.name!r} returns the {family.location.name} itself, so it applies "
                f"any link. Write family={family.with_usual_link.name!r}."
            )

    def column(self, data: Dataset) -> str:
        """Return the name of the response, less its weights or censoring."""
        return response_in(self.response, data.columns.__contains__).column

    def arguments(self) -> dict[str, bool]:
        """Return the names by which the functions ask for data, and whether each must be there."""
        found: dict[str, bool] = {}
        for function in filter(None, (self.predictor, self.log_likelihood, self.log_prior)):
            found |= {
                name: needed or found.get(name, False) for name, needed in self._named(function).items()
            }
        return found

    def form(self, data: Dataset, shared: int, component: int | None = None, key: int = 0) -> CallSignature:
        def call(function: Any) -> Call:
            return Call(function, {n: n for n in self._named(function) if n in data.columns | data.constants})

        # A predictor for the gamma family returns its mean and sigma.
        column, family = self.column(data), None
        if self.family:
            family = fitted_family(
                family_named(self.family, mentioned=["sigma"]).name, Response(column, column), data
            )
            family.check(data, column)
        main, log_prior = call(self.predictor or self.log_likelihood), self.log_prior and call(self.log_prior)
        return CallSignature(main, log_prior or None, family, column, shared, component, key, cost=self.cost)

    def with_prior_scale(self, factor: float) -> Any:
        """Return a copy in which each normal, Student-t, Cauchy or Laplace prior is wider."""
        groups = [name for name in ("priors", "component_priors") if hasattr(self, name)]
        changes: Any = {
            g: {n: prior.with_prior_scale(factor) for n, prior in getattr(self, g).items()} for g in groups
        }
        return replace(self, **changes)

    def _named(self, function: Any) -> dict[str, bool]:
        parameters = list(inspect.signature(getattr(function, "py_func", function)).parameters.values())
        if len(parameters) < len(self._leading):
            raise ModelError(f"The functions of {self.name!r} must take {' and '.join(self._leading)} first.")
        named = [
            p for p in parameters[len(self._leading) :] if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        ]
        return {p.name: p.default is p.empty for p in named}


@dataclass(frozen=True)
class Model(Definition):
    """A model given by a Python function and its priors.

    Parameters
    ----------
    name, response
        What the model is called, and the column that it explains, with any weights, censoring or ordered
        levels written as in a formula. A log-likelihood needs no response.
    priors
        A prior for each parameter. The function's first argument, ``theta``, holds their values in this
        order, with vectors spread out. Its other arguments are matched to the data by name.
    predictor, family
        A function that returns the family's parameters, each one number or one for each row.
    log_likelihood
        Instead of those, a function that returns each row's log density, or one number for them all.
    log_prior
        A function with the same kind of arguments, whose value is added to the log prior.
    cost
        "cheap", "moderate" or "expensive", which sets how freely the function is called. By default it is
        timed: under 20 µs is cheap, and over 300 µs is expensive.
    starts
        Guesses at some or all of the parameters, such as ``[{"period": 4.2}]``, which add to the search.
    """

    starts: Sequence[Mapping[str, Any]] | None = field(default=None, kw_only=True)


@dataclass(frozen=True, kw_only=True)
class Components(Definition):
    """An unknown number of like parts, such as peaks or change points.

    The arguments are those of `Model`, and the functions take ``components`` after ``theta``: an array
    with a row for each part, possibly none.

    Parameters
    ----------
    component_priors
        A prior for each column of ``components``.
    counts, count_prior
        The numbers of parts to compare, and their weights: a list, or a function such as ``Poisson(3)``.
    order_by
        The column by which the rows of ``components`` are sorted; by default, the first.
    """

    component_priors: Mapping[str, Prior]
    counts: Iterable[int] = range(11)
    count_prior: Sequence[float] | Callable[[int], float] | None = None
    order_by: str | None = None

    _leading = ("theta", "components")  # type: ignore[assignment]

    def __post_init__(self) -> None:
        super().__post_init__()
        counts = [whole_number("Each of counts", count, 0, MAX_COUNT) for count in self.counts]
        if not counts or counts != sorted(set(counts)):
            raise ModelError(f"The counts of {self.name!r} must rise, as range(0, 11) does; not {counts}.")
        object.__setattr__(self, "counts", tuple(counts))
        if not self.component_priors or set(self.component_priors) & set(self.priors):
            raise ModelError(
                f"{self.name!r} needs component_priors, with names that differ from its priors'."
            )
        for name, prior in self.component_priors.items():
            usable = (
                isinstance(prior, Prior) and prior.proper and not (prior.size or isinstance(prior, Dirichlet))
            )
            if not usable:
                raise ModelError(
                    f"The component prior of {name!r} is {prior!r}, but must be a proper prior on one "
                    "number: with an improper one, no count has a Bayes factor."
                )
        if self.order_by is not None and self.order_by not in self.component_priors:
            raise ModelError(
                f"order_by is {self.order_by!r}. Name one of {', '.join(self.component_priors)}."
            )


def select(definitions: Sequence[Definition], table: Table) -> Dataset:
    """Take from a table what any of the definitions use."""
    responses = [response_in(definition.response, table.has) for definition in definitions]
    response, names = responses[0].column, [name for own in responses for name, _ in own.uses]
    for definition, own in zip(definitions, responses, strict=True):
        if own.column != response:
            raise ModelError(
                f"{definitions[0].name!r} explains {_named(response)} but {definition.name!r} explains "
                f"{_named(own.column)}. Only models of one response can be compared."
            )
        if own.transformed or own.trials or own.standard_errors or (own.censoring and not definition.family):
            raise ModelError(
                f"The response of {definition.name!r} cannot be {own.text!r}. Name a column, with weights() "
                "or, if the model has a family, censoring. Its function does the rest."
            )
        for name, needed in definition.arguments().items():
            if needed or table.has(name):
                names.append(_found(definition, name, table))
    if response and table.resolve(response) in table.constants:
        raise InputError(f"The response {response!r} must have one number for each row.")
    names = [response, *names] if response else names
    text = [n for n in names if table.resolve(n) not in table.constants and table.kind(n) == "text"]
    if not response:
        data = complete_rows(table, names, text)
        return replace(data, columns=data.columns | {NO_RESPONSE: np.zeros(len(data))})
    ordinal = [bool(own.family and isinstance(family_named(own.family), Ordinal)) for own in definitions]
    return observed_rows(table, names, text, responses, ordinal)


def _named(response: str) -> str:
    return repr(response) if response else "no response"


def _found(definition: Definition, name: str, table: Table) -> str:
    try:
        table.resolve(name)
    except InputError as error:
        hint = error if table.names else "Pass data that have it, or give the argument a default."
        raise ModelError(
            f"Model {definition.name!r} has an argument {name!r} that the data lack. {hint}"
        ) from None
    return name
