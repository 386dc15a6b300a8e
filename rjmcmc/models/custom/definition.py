"""What users write: a `Model`, and what `Components` share with it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from rjmcmc.errors import InputError, ModelError
from rjmcmc.formulas import Response
from rjmcmc.models.components.layout import PartKind
from rjmcmc.models.custom.compile import Call, CallSignature
from rjmcmc.models.custom.cost import COSTS
from rjmcmc.models.data import complete_rows
from rjmcmc.models.families import family_named, fitted_family
from rjmcmc.models.families.ordinal import Ordinal
from rjmcmc.models.observations import observed_rows, response_in
from rjmcmc.models.priors.distributions import Prior
from rjmcmc.records import NO_RESPONSE, Dataset
from rjmcmc.tables import Table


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
    starts: Sequence[Mapping[str, Any]] | None = None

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

    @property
    def kinds(self) -> tuple[PartKind, ...]:
        return ()

    def arguments(self) -> dict[str, bool]:
        """Return the names by which the functions ask for data, and whether each must be there."""
        found: dict[str, bool] = {}
        for function in filter(None, (self.predictor, self.log_likelihood, self.log_prior)):
            found |= {
                name: needed or found.get(name, False) for name, needed in self._named(function).items()
            }
        return found

    def form(self, data: Dataset, shared: int) -> CallSignature:
        def call(function: Any) -> Call:
            kinds = tuple(
                kind.name for kind in self.kinds if kind.name and kind.name in parameters_of(function)
            )
            return Call(
                function, {n: n for n in self._named(function) if n in data.columns | data.constants}, kinds
            )

        # A predictor for the gamma family returns its mean and sigma.
        column, family = self.column(data), None
        if self.family:
            family = fitted_family(
                family_named(self.family, mentioned=["sigma"]).name, Response(column, column), data
            )
            family.check(data, column)
        main, log_prior = call(self.predictor or self.log_likelihood), self.log_prior and call(self.log_prior)
        return CallSignature(main, log_prior or None, family, column, shared, self.kinds, cost=self.cost)

    def with_prior_scale(self, factor: float) -> Any:
        """Return a copy in which each normal, Student-t, Cauchy or Laplace prior is wider."""
        return replace(
            self, priors={name: prior.with_prior_scale(factor) for name, prior in self.priors.items()}
        )

    def _named(self, function: Any) -> dict[str, bool]:
        parameters = list(parameters_of(function).values())
        leading = ["theta", *("components" for kind in self.kinds if kind.name is None)]
        if len(parameters) < len(leading):
            raise ModelError(f"The functions of {self.name!r} must take {' and '.join(leading)} first.")
        named = [p for p in parameters[len(leading) :] if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        return {
            p.name: p.default is p.empty for p in named if p.name not in (kind.name for kind in self.kinds)
        }


def parameters_of(function: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(getattr(function, "py_func", function)).parameters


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
