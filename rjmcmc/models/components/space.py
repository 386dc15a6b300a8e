"""An unknown number of parts, bound to the data."""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import InputError, ModelError, require
from rjmcmc.models.components.definition import MAX_CELLS, Components
from rjmcmc.models.components.guesses import guesses_by_cell
from rjmcmc.models.components.layout import Layout, PartKind, relabelling_column, sorted_by
from rjmcmc.models.custom.compile import CompiledModel
from rjmcmc.models.custom.cost import CallPlan
from rjmcmc.models.custom.definition import select
from rjmcmc.models.custom.dry_run import infer_signature
from rjmcmc.models.custom.normalise import USABLE_ERROR, normaliser
from rjmcmc.models.custom.stored import UserSpace
from rjmcmc.models.custom.stored_model import StoredModel, changed
from rjmcmc.models.index import COMPONENTS, CountsIndex, Limit, ModelIndex, OrderedIndex
from rjmcmc.models.predictive import FamilyDraws
from rjmcmc.models.space import NEEDS_CODE, NotApplicable
from rjmcmc.records import Dataset, Draws, Note
from rjmcmc.tables import Table
from rjmcmc.words import counted

_IMPROPER = (
    "A shared parameter's prior is improper. Its unknown constant cancels between counts only if the data "
    "inform that parameter at every count, and any log_prior is used as written, not rescaled."
)
_RESCALED = "With log_prior the prior did not sum to 1 at every count, so it was rescaled to do so."
_COMMON = 0.004  # the share of the visits from which a count's prior must sum closely to 1
_CLOSE_BUDGET, _ROUGH_BUDGET = 2e7, 1e6  # of work: for such a sum; for all the others together
_FEWEST_TRIED = 4  # of the smallest models, in the dry run


class ComponentCandidates:
    def __init__(self, definition: Components) -> None:
        self.definition, self.response = definition, definition.response

    def bind(self, table: Table) -> "ComponentsSpace":
        return self.on(select([self.definition], table))

    def on(self, data: Dataset) -> "ComponentsSpace":
        given = self.definition
        layout = Layout(given.all_priors, given.kinds)
        tried = sorted({*layout.cells[:_FEWEST_TRIED].tolist(), layout.largest})
        sizes = [(layout.parameters(cell), layout.counts[cell, :-1].tolist()) for cell in tried]
        form = infer_signature(
            given.name, given.form(data, layout.shared.count), data, sizes, layout.shared.labels
        )
        code = CompiledModel(form, data)
        outline = StoredModel.of(given.name, code, layout.priors, [] if layout.proper else [_IMPROPER])
        space = ComponentsSpace(
            data, form.response, outline, layout, given.weights, [0.0] * len(layout.cells), code, self
        )
        space.guesses = guesses_by_cell(given.name, layout, given.starts)
        space._estimate_normalisers(range(len(layout.cells)), _ROUGH_BUDGET / len(layout.cells))
        return space

    def with_prior_scale(self, factor: float) -> "ComponentCandidates":
        return ComponentCandidates(self.definition.with_prior_scale(factor))


def _common(visits: IntArray) -> list[int]:
    return np.flatnonzero(np.bincount(visits) >= _COMMON * len(visits)).tolist()


def _index(layout: Layout, weights: list[float] | None) -> ModelIndex:
    counts, limit = layout.counts[layout.cells], Limit("the highest of counts")
    kinds = tuple(kind.name for kind in layout.kinds if kind.name)
    if not kinds:
        names = tuple(counted(count, "component") for count in counts[:, 0].tolist())
        return OrderedIndex(names, counts[:, 0], weights, unit=COMPONENTS, limit=limit)
    names = tuple(
        ", ".join(f"{count} {kind}" for count, kind in zip(own, kinds, strict=True)) for own in counts
    )
    return CountsIndex(names, counts.sum(axis=1), weights, kinds=kinds, counts=counts, limit=limit)


class ComponentsSpace(UserSpace):
    kind = "components"

    def __init__(
        self,
        data: Dataset,
        response: str,
        outline: StoredModel,
        layout: Layout,
        weights: list[float] | None,
        log_normalisers: list[float],
        code: CompiledModel | None = None,
        candidates: ComponentCandidates | None = None,
    ) -> None:
        self.data, self.response, self.outlines, self.layout = data, response, [outline], layout
        self.log_normalisers, self._code, self.candidates = log_normalisers, code, candidates
        self.index, self.proper = _index(layout, weights), layout.proper
        self.notes = tuple(Note(None, text, code="model") for text in outline.notes)
        self.guesses: dict[int, FloatArray] = {}  # the user's, by cell
        self.normaliser_errors, self._refined = [0.0] * len(self.names), frozenset[int]()

    def _estimate_normalisers(self, models: Sequence[int], budget: float) -> None:
        """Set some models' `log_normalisers` and their errors, in a space that is still being made."""
        for model in models if self.outlines[0].has_log_prior and self.layout.proper else ():
            cell = self.layout.cells[model]
            found = normaliser(
                self.code, self.layout.parameters(cell), budget, self.layout.counts[cell, :-1].tolist()
            )
            self.log_normalisers[model], self.normaliser_errors[model] = found

    def with_normalisers(
        self, logs: Sequence[float], errors: Sequence[float], rescaled: bool = False
    ) -> "ComponentsSpace":
        """Return a copy with other estimates of the sums and, if they are `rescaled`, a note that says so."""
        space = copy.copy(self)
        space.log_normalisers, space.normaliser_errors = list(logs), list(errors)
        if rescaled:
            notes = list(dict.fromkeys([*self.outlines[0].notes, _RESCALED]))
            space.outlines = [replace(self.outlines[0], notes=notes)]
            space.notes = tuple(Note(None, text, code="model") for text in notes)
        return space

    def refine_normalisers(self, visits: IntArray) -> "ComponentsSpace":
        """Return a copy whose sums are estimated closely at and beside the models often visited.

        They start rough, since close ones at every count could take longer than the sampling.
        """
        common, space = _common(visits), self.with_normalisers(self.log_normalisers, self.normaliser_errors)
        places = np.array(list(np.ndindex(*(len(kind.counts) for kind in self.layout.kinds))))
        steps = np.abs(places[:, None] - places[common]).sum(axis=2).min(axis=1)
        models = [model for model in np.flatnonzero(steps <= 1).tolist() if model not in self._refined]
        space._estimate_normalisers(models, _CLOSE_BUDGET)
        space._refined |= set(models)
        return space

    @property
    def is_rescaled(self) -> bool:
        """Whether a closely estimated sum is not 1. A rough one may differ from it by chance."""
        return any(self.log_normalisers[model] for model in self._refined)

    def rough_normalisers(self, visits: IntArray) -> list[str]:
        """Return a reason to distrust the run, if the sum is unknown at a model that matters."""
        rough = [
            m for m in _common(visits) if self.log_normalisers[m] and self.normaliser_errors[m] > USABLE_ERROR
        ]
        if not rough:
            return []
        return [
            f"with {self.names[rough[0]]}, log_prior leaves so little of the other priors that the sum of "
            "what is left is unknown, which narrower priors may put right"
        ]

    @property
    def code(self) -> CompiledModel:
        if self._code is None:
            raise InputError(NEEDS_CODE)
        return self._code

    @property
    def codes(self) -> list[CompiledModel]:
        return [self.code]

    def with_plans(self, plans: Sequence[CallPlan]) -> "ComponentsSpace":
        (plan,) = plans
        return self._replaced(outlines=[replace(self.outlines[0], plan=plan)], _code=self.code.planned(plan))

    def describe(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "response": self.response,
            "outline": self.outlines[0].describe(),
            "kinds": [
                kind._asdict() | {"columns": list(kind.columns), "counts": list(kind.counts)}
                for kind in self.layout.kinds
            ],
            "weights": self.index.default_prior,
            "log_sums": self.log_normalisers,
        }

    @classmethod
    def restore(cls, data: Dataset, description: Mapping[str, Any]) -> "ComponentsSpace":
        outline = StoredModel.restore(description["outline"])
        kinds = [
            PartKind(kind["name"], tuple(kind["columns"]), kind["order_by"], tuple(kind["counts"]))
            for kind in description["kinds"]
        ]
        require(0 < math.prod(kind.counts[-1] + 1 for kind in kinds) <= MAX_CELLS)
        layout = Layout(outline.parsed_priors(), kinds)
        return cls(
            data,
            description["response"],
            outline,
            layout,
            description["weights"],
            description["log_sums"],
        )

    def rebound(self, candidates: Any) -> "ComponentsSpace":
        if not isinstance(candidates, ComponentCandidates):
            raise ModelError("The run is of Components, and the candidates given are not. Pass those fitted.")
        space = candidates.on(self.data)
        if space.names != self.names:
            raise changed(self.outlines[0].name, "counts")
        return space

    def family_name(self, model: int) -> str | None:
        return self.outlines[0].family_name

    def outline_of(self, model: int) -> StoredModel:
        return self.outlines[0]

    def draws(self, model: IntArray, z: FloatArray) -> Draws:
        """Name (chain, draw, parameter) z, in which each kind has room for its most components."""
        layout, counts = self.layout, self.layout.counts[self.layout.cells[model]]
        cell = int(counts.max(axis=(0, 1)) @ layout.strides)
        theta = layout.parameters(cell).constrained(z.reshape(model.size, -1)[:, layout.places(cell)])
        theta = theta.reshape(*model.shape, layout.length(cell))
        variables = layout.shared.named(theta)
        for a, kind in enumerate(layout.kinds):
            present = np.arange(layout.counts[cell, a])[:, None] < counts[..., a, None, None]
            rows = np.where(
                present, sorted_by(np.where(present, layout.rows(cell, a, theta), np.inf), kind.key), 0.0
            )
            variables |= {name: rows[..., c] for c, name in enumerate(kind.columns) if rows.size}
        return Draws(model, variables)

    def fresh_groups(self, draws: Draws, data: Dataset) -> Iterator[FamilyDraws]:
        layout, outline, size = self.layout, self.outlines[0], draws.model.size
        shared = layout.shared.joined({name: draws.pooled(name) for name in layout.shared.priors}, size)
        rows = [_rows(draws, kind) for kind in layout.kinds]
        for model in np.unique(draws.model):
            is_own, cell = draws.model == model, layout.cells[model]
            own = np.flatnonzero(is_own)
            parts = [
                each[is_own, :count].reshape(len(own), -1)
                for each, count in zip(rows, layout.counts[cell], strict=True)
            ]
            theta = layout.with_counts(cell, np.hstack([shared[own], *parts]))
            outputs = self.code.outputs(theta, np.full(len(own), theta.shape[1]), data)
            yield FamilyDraws(self.code.form.family, own, outputs, outline.pointwise)

    def priors(self, model: int | None) -> list[str]:
        if model is not None:
            return []
        each = [
            f"each {name} ~ {self.layout.priors[name]}" for kind in self.layout.kinds for name in kind.columns
        ]
        return self.layout.shared.descriptions() + each + self.outlines[0].log_prior_statement()

    def parameters(self, model: int | None, draws: Draws) -> dict[str, FloatArray]:
        layout, shown = self.layout, self.layout.shared.labelled(draws.variables)
        for kind, count in (
            zip(layout.kinds, layout.counts[layout.cells[model]], strict=True) if model is not None else ()
        ):
            rows = _rows(draws, kind)[:, :, :count]
            if count and kind.order_by is None:
                # Labels mean most when the order is by the column that best tells the parts apart.
                rows = sorted_by(rows, relabelling_column(rows.reshape(-1, *rows.shape[2:])))
            shown |= {
                f"{name}[{j + 1}]": layout.priors[name].summarised(rows[:, :, j, c])
                for j in range(count)
                for c, name in enumerate(kind.columns)
            }
        return shown

    def deviance_at_mean(self, model: int | None, draws: Draws) -> float:
        raise NotApplicable("No DIC for components: as in a mixture, their posterior mean is no good fit.")


def _rows(draws: Draws, kind: PartKind) -> FloatArray:
    none = np.zeros((*draws.model.shape, 0))
    return np.stack([draws.variables.get(name, none) for name in kind.columns], axis=-1)
