"""What an archive keeps of a user's model, so that scoring never needs the code."""

import sys
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rjmcmc.arrays import IntArray
from rjmcmc.errors import InputError, ModelError
from rjmcmc.models.columns import complete_rows, recoded
from rjmcmc.models.custom.code import Code
from rjmcmc.models.families import family_named
from rjmcmc.models.families.family import Family
from rjmcmc.models.observation import FamilySpace, Group
from rjmcmc.models.priors import Prior, prior_from_json
from rjmcmc.models.space import NEEDS_CODE, Space
from rjmcmc.records import Dataset, Draws
from rjmcmc.tables import Table, read_table

_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_MAX_STORED_BYTES = 4e9


@dataclass(frozen=True)
class Outline:
    """A model without its code, as JSON values."""

    name: str
    family_name: str | None
    pointwise: bool
    entries: list[str]  # of the data that its functions take
    priors: dict[str, Any]
    has_log_prior: bool
    fingerprint: str
    python: str
    notes: list[str]

    @classmethod
    def of(cls, name: str, code: Code, priors: Mapping[str, Prior], notes: Iterable[str] = ()) -> "Outline":
        form = code.form
        return cls(
            name=name,
            family_name=form.family.name if form.family else None,
            pointwise=form.pointwise,
            entries=form.entries,
            priors={key: prior.to_json() for key, prior in priors.items()},
            has_log_prior=form.log_prior is not None,
            fingerprint=code.fingerprint,
            python=_PYTHON,
            notes=[*filter(None, [code.note]), *notes],
        )

    @property
    def family(self) -> Family | None:
        return family_named(self.family_name) if self.family_name else None

    def parsed_priors(self) -> dict[str, Prior]:
        return {name: prior_from_json(entry) for name, entry in self.priors.items()}

    def require_same(self, other: "Outline") -> None:
        """Refuse a model that is not the one that was fitted. Bytecode is comparable within a version."""
        same_code = self.python != other.python or self.fingerprint == other.fingerprint
        for part, same in [
            ("family", self.family_name == other.family_name),
            ("priors", list(self.priors.items()) == list(other.priors.items())),
            ("code", same_code and self.entries == other.entries),
        ]:
            if not same:
                raise changed(self.name, part)


def changed(name: str, part: str) -> ModelError:
    return ModelError(
        f"Model {name!r} differs in its {part} from the one that was fitted. Use that, or fit again."
    )


def require_room(draws: int, rows: int) -> None:
    if 8 * draws * rows > _MAX_STORED_BYTES:
        raise InputError(
            f"The archive would hold {8 * draws * rows / 1e9:.0f} GB of values, one for each draw and row, "
            f"and the most is {_MAX_STORED_BYTES / 1e9:.0f} GB. Keep fewer --draws."
        )


def with_outputs(draws: Draws, groups: Iterable[Group]) -> Draws:
    """Keep the groups' outputs with the draws."""
    groups, outputs = list(groups), []
    for slot in range(max(len(group.outputs) for group in groups)):
        using = [group for group in groups if slot < len(group.outputs)]
        values = np.zeros((draws.model.size, max(group.outputs[slot].shape[1] for group in using)))
        for group in using:
            values[group.draws] = group.outputs[slot]
        outputs.append(values.reshape(*draws.model.shape, -1))
    return replace(draws, outputs=outputs)


def stored_group(outline: Outline, draws: Draws, own: IntArray, data: Dataset) -> Group:
    count = len(outline.family.links) if outline.family else 1
    outputs = [values.reshape(draws.model.size, -1) for values in draws.outputs[:count]]
    outputs = [
        values[:, data.span] if outline.pointwise and values.shape[1] > 1 else values[:, :1]
        for values in outputs
    ]
    return Group(outline.family, own, [values[own] for values in outputs], outline.pointwise)


def require_same_outputs(name: str, fresh: Iterable[Group], stored: Iterable[Group]) -> None:
    for new, old in zip(fresh, stored, strict=True):
        for a, b in zip(new.outputs, old.outputs, strict=True):
            largest = np.abs(b[np.isfinite(b)]).max(initial=0)
            if not np.allclose(a, b, rtol=1e-6, atol=1e-6 * largest, equal_nan=True):
                raise changed(name, "results")


def new_rows(fitted: Dataset, entries: list[str], source: Any) -> tuple[Table, Dataset]:
    """Read new data for users' functions. A constant that is not given again keeps its fitted value."""
    columns = [entry for entry in entries if entry in fitted.columns]
    if isinstance(source, Mapping) and columns and np.ndim(source.get(columns[0], 0)) > 1:
        source, columns = {"row": np.arange(len(source[columns[0]])), **source}, ["row", *columns]
    table = read_table(source, rows_like=columns[0] if columns else None)
    given = [entry for entry in entries if entry in fitted.columns or table.has(entry)]
    data = recoded(complete_rows(table, given, text=fitted.levels), fitted)
    found = data.columns | data.constants
    for entry in columns:
        if entry in data.constants:
            raise InputError(f"The new data's {entry!r} needs one value for each of its {len(data)} rows.")
    constants = {name: found.get(name, old) for name, old in fitted.constants.items()}
    return table, replace(data, constants=constants)


class UserSpace(FamilySpace):
    """A space whose draws carry their outputs, and which has its code only if the user passes it."""

    outlines: list[Outline]
    candidates: Any = None  # with their code

    @property
    def has_code(self) -> bool:
        return self.candidates is not None

    def widened(self, factor: float) -> Space:
        priors = [prior for outline in self.outlines for prior in outline.parsed_priors().values()]
        if all(prior.widened(factor) is prior for prior in priors):
            return super().widened(factor)
        if not self.has_code:
            raise InputError(NEEDS_CODE)
        return self.candidates.widened(factor).on(self.data)

    @abstractmethod
    def fresh_groups(self, draws: Draws, data: Dataset) -> Iterator[Group]:
        """Run the code, on all the rows at once, since a user's function may tie them together."""

    @abstractmethod
    def outline_of(self, model: int) -> Outline: ...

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
        return list(
            dict.fromkeys([e for o in predicting for e in o.entries] + [self.response] * self.gives_densities)
        )

    def predicts(self, model: int) -> bool:
        return self.gives_densities or self.outline_of(model).family_name is not None

    def check_size(self, draws: int) -> None:
        sets = 1 + max(len(self.outlines), min(len(self.names), 5))  # few counts are common enough to keep
        if any(outline.pointwise for outline in self.outlines):
            require_room(sets * draws, len(self.data))

    def groups(self, draws: Draws, data: Dataset) -> Iterator[Group]:
        models = draws.model.ravel()
        for model in np.unique(models):
            yield stored_group(self.outline_of(model), draws, np.flatnonzero(models == model), data)

    def completed(self, model: int | None, draws: Draws) -> Draws:
        return self.at(draws, self.data)

    def at(self, draws: Draws, data: Dataset) -> Draws:
        if draws.outputs and data is self.data:
            return draws
        return with_outputs(draws, self.fresh_groups(draws, data))

    def new_rows(self, source: Any) -> tuple[Table, Dataset]:
        return new_rows(self.data, self._entries, source)

    def with_code(self, candidates: Any, within: Mapping[int, Draws]) -> "UserSpace":
        space = self.rebound(candidates)
        for fitted, given in zip(self.outlines, space.outlines, strict=True):
            fitted.require_same(given)
        for model, draws in within.items():
            few = draws.take(slice(10))
            require_same_outputs(
                self.names[model], space.fresh_groups(few, self.data), self.groups(few, self.data)
            )
        return space
