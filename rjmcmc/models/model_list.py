"""A plain list of models, each with its own parameters and a compiled likelihood."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Self

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.errors import ModelError
from rjmcmc.models.families.family import Family
from rjmcmc.models.index import ModelIndex
from rjmcmc.models.joined_draws import once_for
from rjmcmc.models.parameters import Parameters
from rjmcmc.models.predictive import FamilyDraws, FamilySpace
from rjmcmc.models.space import NO_AVERAGE_DIC, NO_LIKELIHOOD_CRITERIA, NO_MIXTURE_DIC, NotApplicable
from rjmcmc.models.target import Target, TargetInfo
from rjmcmc.records import AVERAGED, Dataset, Draws

MAX_CANDIDATES = 200


class BoundModel(ABC):
    """One model of a list, bound to the data."""

    name: str
    size: int
    parameters: Parameters
    family: Family | None
    pointwise = True
    row_weights: BoolArray | None = None  # as for a space
    prior_mcse = 0.0  # of the log of the prior's constant, where that had to be estimated

    @property
    @abstractmethod
    def target(self) -> Target: ...

    @property
    @abstractmethod
    def traits(self) -> TargetInfo: ...

    @property
    def no_evidence(self) -> str | None:
        """Why the model has no evidence, if it has none."""
        improper = [name for name, prior in self.parameters.priors.items() if not prior.proper]
        return f"the prior of {improper[0]!r} is improper" if improper else None

    @property
    def links(self) -> IntArray | None:
        """The scale on which each of theta enters the likelihood, if that sums rows and has a gradient."""
        return None

    @abstractmethod
    def outputs(self, theta: FloatArray, data: Dataset) -> list[FloatArray]:
        """Return the family's parameters on their link scales, for (draw, parameter) values."""

    def variables(self, theta: FloatArray) -> dict[str, FloatArray]:
        """Name the parameters, as users are to see them."""
        return self.parameters.named(theta)

    def latent(self, theta: FloatArray, noise: FloatArray, with_effects: bool) -> dict[str, FloatArray]:
        """Return any variables that theta lacks."""
        return {}

    def theta(self, variables: Mapping[str, FloatArray], count: int) -> FloatArray:
        """Undo `variables`, for `count` draws. Vectors may be padded."""
        return self.parameters.joined(variables, count)

    def free_parameters(self) -> int:
        has_shares = bool(self.parameters.elements["run"].any())
        if self.parameters.hierarchical or has_shares or (self.family and self.family.mixed):
            raise NotApplicable(NO_LIKELIHOOD_CRITERIA)
        return self.parameters.count

    def centre(self, theta: FloatArray) -> FloatArray:
        """Return the point that DIC plugs in."""
        return self.parameters.centre(theta)

    def labelled(self, variables: Mapping[str, FloatArray]) -> dict[str, FloatArray]:
        return self.parameters.labelled(variables)

    def priors(self) -> list[str]:
        return self.parameters.descriptions()

    def no_start(self, z: FloatArray) -> ModelError:
        return self.parameters.no_start(self.name, z)


def require_distinct(names: Sequence[str]) -> None:
    if not 1 <= len(names) <= MAX_CANDIDATES:
        raise ModelError(f"There are {len(names)} candidates. Give from 1 to {MAX_CANDIDATES}.")
    for name in names:
        if names.count(name) > 1:
            raise ModelError(f"Two candidates are both called {name!r}. Give each its own name.")
        if name == AVERAGED:
            raise ModelError("The name 'averaged' is kept for the model average. Choose another.")


class ModelList(FamilySpace):
    def __init__(self, members: Sequence[BoundModel], data: Dataset, response: str) -> None:
        self.members, self.data, self.response = members, data, response
        names, sizes = tuple(member.name for member in members), np.array([each.size for each in members])
        self.index = ModelIndex(names, sizes)
        kinds = {member.family and member.family.discrete for member in members}
        self.discrete = kinds.pop() if len(kinds) == 1 else None  # type: ignore[assignment]
        self.no_evidence = {m: member.no_evidence for m, member in enumerate(members) if member.no_evidence}

    def draws(self, model: IntArray, z: FloatArray, noise: FloatArray, with_effects: bool) -> Draws:
        """Name (chain, draw, dimension) values of z. Models that use one name share one variable."""
        found = []
        for m in np.unique(model):
            member, where = self.members[m], model == m
            theta = member.parameters.constrained(z[where, : member.parameters.count])
            own = member.variables(theta) | member.latent(theta, noise[where], with_effects)
            found += [(name, where, values) for name, values in own.items()]
        shapes: dict[str, tuple[int, ...]] = {}
        for name, _, values in found:
            shapes[name] = max(shapes.get(name, ()), values.shape[1:])
        kinds = {name: values.dtype for name, _, values in found}
        variables = {name: np.zeros((*model.shape, *shape), kinds[name]) for name, shape in shapes.items()}
        for name, where, values in found:
            columns = values.reshape(len(values), -1)
            variables[name].reshape(*model.shape, -1)[where, : columns.shape[1]] = columns
        return Draws(model, variables)

    def free_parameters(self, model: int) -> int:
        return self.members[model].free_parameters()

    def family_name(self, model: int) -> str | None:
        family = self.members[model].family
        return family.name if family else None

    def nested(self, small: int, large: int) -> bool:
        return False

    def with_weights(self, row_weights: BoolArray, model: int | None) -> Self:
        """Models of a list are refitted one at a time, so only one is given the weights."""
        members, model = list(self.members), model or 0
        members[model] = copy.copy(members[model])
        members[model].row_weights = row_weights
        return self._replaced(members=members)

    def thetas(self, draws: Draws) -> list[tuple[BoundModel, IntArray, FloatArray]]:
        """Return each model among the draws, with which draws are its own and their parameters."""
        return [
            (self.members[m], own, theta) for m, own, theta in once_for(draws, lambda: self._joined(draws))
        ]

    def _joined(self, draws: Draws) -> list[tuple[int, IntArray, FloatArray]]:
        models, found = draws.model.ravel(), []
        for m in np.unique(models):
            own = np.flatnonzero(models == m)
            rows = own if len(own) < len(models) else slice(None)
            variables = {name: draws.pooled(name)[rows] for name in draws.variables}
            found.append((m, own, self.members[m].theta(variables, len(own))))
        return found

    def groups(self, draws: Draws, data: Dataset) -> Iterator[FamilyDraws]:
        for member, own, theta in self.thetas(draws):
            yield FamilyDraws(member.family, own, member.outputs(theta, data), member.pointwise)

    def priors(self, model: int | None) -> list[str]:
        return [] if model is None else self.members[model].priors()

    def parameters(self, model: int | None, draws: Draws) -> dict[str, FloatArray]:
        return {} if model is None else self.members[model].labelled(draws.variables)

    def deviance_at_mean(self, model: int | None, draws: Draws) -> float:
        if model is None:
            raise NotApplicable(NO_AVERAGE_DIC)
        family = self.members[model].family
        if family and family.mixed:
            raise NotApplicable(NO_MIXTURE_DIC)
        return self.plug_in(draws)

    def plug_in(self, draws: Draws) -> float:
        """Return the deviance at the posterior mean of one model's parameters, taking scales in logs."""
        ((member, _, theta),) = self.thetas(draws)
        outputs = member.outputs(member.centre(theta)[None], self.data)
        group = FamilyDraws(member.family, np.zeros(1, dtype=np.int64), outputs, member.pointwise)
        return -2 * float(group.log_likelihood(self.data, self.response).sum())
