"""Spaces of users' models. Draws carry the functions' outputs, so that scoring needs no code."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rjmcmc.arrays import IntArray
from rjmcmc.errors import InputError
from rjmcmc.models.abilities import NO_SENSITIVITY
from rjmcmc.models.custom.compile import CompiledModel
from rjmcmc.models.custom.cost import EXPENSIVE, CallPlan
from rjmcmc.models.custom.stored_model import StoredModel, changed
from rjmcmc.models.data import new_rows, recoded
from rjmcmc.models.families.family import Family
from rjmcmc.models.predictive import FamilyDraws, FamilySpace
from rjmcmc.models.space import NEEDS_CODE, FitOptions, ModelSpace, NotApplicable
from rjmcmc.records import Dataset, Draws
from rjmcmc.tables import Table, read_table

_MAX_STORED_BYTES = 4e9
_COMMON_COUNTS = 5  # of components: few are visited often enough to have their draws kept
_TOLERANCE = 1e-6  # relative, within which code gives the stored outputs again
_DRAWS_CHECKED = 10
_FRUGAL_DRAWS = 250  # from each chain: each takes a call, and with fewer, "converged" would mean less
_ADAPTATION_SHARE, _FEWEST_CALLS = 0.5, 2000  # of a limit on calls; for each model


def _with_outputs(draws: Draws, groups: Iterable[FamilyDraws]) -> Draws:
    """Keep the groups' outputs with the draws."""
    groups, outputs = list(groups), []
    for slot in range(max(len(group.outputs) for group in groups)):
        using = [group for group in groups if slot < len(group.outputs)]
        values = np.zeros((draws.model.size, max(group.outputs[slot].shape[1] for group in using)))
        for group in using:
            values[group.draws] = group.outputs[slot]
        outputs.append(values.reshape(*draws.model.shape, -1))
    return replace(draws, outputs=outputs)


def _stored_group(
    outline: StoredModel, family: Family | None, draws: Draws, own: IntArray, data: Dataset
) -> FamilyDraws:
    count = len(family.links) if family else 1
    outputs = [values.reshape(draws.model.size, -1) for values in draws.outputs[:count]]
    outputs = [
        values[:, data.span] if outline.pointwise and values.shape[1] > 1 else values[:, :1]
        for values in outputs
    ]
    return FamilyDraws(family, own, [values[own] for values in outputs], outline.pointwise)


def _require_same_outputs(name: str, fresh: Iterable[FamilyDraws], stored: Iterable[FamilyDraws]) -> None:
    for new, old in zip(fresh, stored, strict=True):
        for a, b in zip(new.outputs, old.outputs, strict=True):
            largest = np.abs(b[np.isfinite(b)]).max(initial=0)
            if not np.allclose(a, b, rtol=_TOLERANCE, atol=_TOLERANCE * largest, equal_nan=True):
                raise changed(name, "results")


class UserSpace(FamilySpace):
    """A space whose draws carry their outputs, and which has its code only if the user passes it."""

    outlines: list[StoredModel]
    candidates: Any = None  # with their code

    @property
    def has_code(self) -> bool:
        return self.candidates is not None

    def with_prior_scale(self, factor: float) -> ModelSpace:
        priors = [prior for outline in self.outlines for prior in outline.parsed_priors().values()]
        if all(prior.with_prior_scale(factor) is prior for prior in priors):
            raise NotApplicable(NO_SENSITIVITY)
        if not self.has_code:
            raise InputError(NEEDS_CODE)
        return self.candidates.with_prior_scale(factor).on(self.data).with_plans(self._plans)

    @property
    def _plans(self) -> list[CallPlan]:
        return [outline.plan for outline in self.outlines]

    @property
    def default_draws(self) -> int:  # type: ignore[override]
        return _FRUGAL_DRAWS if any(plan.is_frugal for plan in self._plans) else ModelSpace.default_draws

    def wants_processes(self) -> bool:
        return any(code.note and code.plan.cost == EXPENSIVE for code in self.codes)

    def within_calls(self, calls: int) -> "UserSpace":
        if calls < (fewest := _FEWEST_CALLS * len(self.outlines)):
            raise InputError(f"These models need at least {fewest:,} likelihood calls. Raise --max-calls.")
        each = int(_ADAPTATION_SHARE * calls / len(self.outlines))
        return self.with_plans([plan._replace(most_calls=each) for plan in self._plans])

    @property
    @abstractmethod
    def codes(self) -> Sequence[CompiledModel]:
        """The code of each outline."""

    @abstractmethod
    def with_plans(self, plans: Sequence[CallPlan]) -> "UserSpace":
        """Return a copy with a plan for each outline and its code."""

    @abstractmethod
    def fresh_groups(self, draws: Draws, data: Dataset) -> Iterator[FamilyDraws]:
        """Run the code, on all the rows at once, since a user's function may tie them together."""

    @abstractmethod
    def outline_of(self, model: int) -> StoredModel: ...

    @abstractmethod
    def rebound(self, candidates: Any) -> "UserSpace":
        """Bind the candidates that should be the fitted ones to the same data."""

    @property
    def gives_densities(self) -> bool:  # type: ignore[override]
        return all(outline.family_name is None for outline in self.outlines)

    @property
    def covariates(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(entry for entry in self._entries if entry in self.data.columns)

    @property
    def _entries(self) -> list[str]:
        predicting = [o for o in self.outlines if o.family_name] or self.outlines
        entries = [entry for outline in predicting for entry in outline.entries]
        if self.gives_densities and self.response:
            entries.append(self.response)
        return list(dict.fromkeys(entries))

    def fit_options(self) -> FitOptions:
        return FitOptions({"models": "MODELS.py"}, needs_code=True)

    def predicts(self, model: int) -> bool:
        return self.gives_densities or self.outline_of(model).family_name is not None

    def check_size(self, draws: int) -> None:
        sets = 1 + max(len(self.outlines), min(len(self.names), _COMMON_COUNTS))
        size = 8 * sets * draws * len(self.data)
        if size > _MAX_STORED_BYTES and any(outline.pointwise for outline in self.outlines):
            raise InputError(
                f"The archive would hold {size / 1e9:.0f} GB of values, one for each draw and row, "
                f"and the most is {_MAX_STORED_BYTES / 1e9:.0f} GB. Keep fewer --draws."
            )

    def groups(self, draws: Draws, data: Dataset) -> Iterator[FamilyDraws]:
        models = draws.model.ravel()
        for model in np.unique(models):
            outline = self.outline_of(model)
            family = outline.family(self.data, self.response)
            yield _stored_group(outline, family, draws, np.flatnonzero(models == model), data)

    def completed(self, model: int | None, draws: Draws) -> Draws:
        return self.at(draws, self.data)

    def at(self, draws: Draws, data: Dataset) -> Draws:
        if draws.outputs and data is self.data:
            return draws
        return _with_outputs(draws, self.fresh_groups(draws, data))

    def new_rows(self, source: Any) -> tuple[Table, Dataset]:
        """Read new data for users' functions. A constant that is not given again keeps its fitted value."""
        fitted, entries = self.data, self._entries
        columns = [entry for entry in entries if entry in fitted.columns]
        if isinstance(source, Mapping) and columns and np.ndim(source.get(columns[0], 0)) > 1:
            source, columns = {"row": np.arange(len(source[columns[0]])), **source}, ["row", *columns]
        table = read_table(source, rows_like=columns[0] if columns else None)
        given = [entry for entry in entries if entry in fitted.columns or table.has(entry)]
        table, data = new_rows(table, given, fitted)
        data = recoded(data, fitted)
        found = data.columns | data.constants
        for entry in columns:
            if entry in data.constants:
                raise InputError(
                    f"The new data's {entry!r} needs one value for each of its {len(data)} rows."
                )
        constants = {name: found.get(name, old) for name, old in fitted.constants.items()}
        return table, replace(data, constants=constants)

    def with_code(self, candidates: Callable[[], Any], within: Mapping[int, Draws]) -> "UserSpace":
        space = self.rebound(candidates()).with_plans(self._plans)
        for fitted, given in zip(self.outlines, space.outlines, strict=True):
            fitted.require_same(given)
        for model, draws in within.items():
            few = draws.take(slice(_DRAWS_CHECKED))
            _require_same_outputs(
                self.names[model], space.fresh_groups(few, self.data), self.groups(few, self.data)
            )
        return space
