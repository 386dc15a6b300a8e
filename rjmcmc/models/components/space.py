"""An unknown number of like parts, bound to the data."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import InputError, ModelError
from rjmcmc.models.custom.compile import CompiledModel
from rjmcmc.models.custom.cost import CallPlan
from rjmcmc.models.custom.definition import Components, select
from rjmcmc.models.custom.dry_run import infer_signature
from rjmcmc.models.custom.normalise import USABLE_ERROR, normalisers
from rjmcmc.models.custom.stored import UserSpace
from rjmcmc.models.custom.stored_model import StoredModel, changed
from rjmcmc.models.index import COMPONENTS, Limit, OrderedIndex
from rjmcmc.models.parameters import Parameters
from rjmcmc.models.predictive import FamilyDraws
from rjmcmc.models.priors.distributions import Prior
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
_CLOSE_BUDGET = 2e7  # of work, for such a sum


class ComponentCandidates:
    def __init__(self, definition: Components) -> None:
        self.definition, self.response = definition, definition.response

    def bind(self, table: Table) -> "ComponentsSpace":
        return self.on(select([self.definition], table))

    def on(self, data: Dataset) -> "ComponentsSpace":
        given = self.definition
        priors, counts = {**given.priors, **given.component_priors}, list(given.counts)
        layout = Layout(priors, list(given.component_priors), given.order_by)
        sizes = sorted({counts[0], *counts[1:4], counts[-1]})
        form = given.form(data, layout.shared.count, len(layout.columns), layout.key)
        form = infer_signature(
            given.name, form, data, [layout.parameters(k) for k in sizes], layout.shared.labels
        )
        code = CompiledModel(form, data)
        outline = StoredModel.of(given.name, code, priors, [] if layout.proper else [_IMPROPER])
        space = ComponentsSpace(
            data, form.response, outline, layout, counts, _weights(given), [0.0] * len(counts), code, self
        )
        space._estimate_normalisers(range(len(counts)), budget=0)
        return space

    def with_prior_scale(self, factor: float) -> "ComponentCandidates":
        return ComponentCandidates(self.definition.with_prior_scale(factor))


class Layout:
    """Theta holds the shared parameters, then the components one after another."""

    def __init__(self, priors: dict[str, Prior], columns: list[str], order_by: str | None) -> None:
        self.priors, self.columns, self.order_by = priors, columns, order_by
        self.key = columns.index(order_by) if order_by else 0
        self.shared = Parameters({name: prior for name, prior in priors.items() if name not in columns})
        self.proper = all(prior.proper for prior in priors.values())
        self._by_count: dict[int, Parameters] = {}

    def length(self, count: int) -> int:
        return self.shared.count + count * len(self.columns)

    def parameters(self, count: int) -> Parameters:
        if count not in self._by_count:
            parts = {f"{name}[{j + 1}]": self.priors[name] for j in range(count) for name in self.columns}
            found = Parameters(self.shared.priors | parts)
            # The sampler takes a component's elements by their place, and parents are always shared.
            own = found.elements[found.elements["index"] >= self.shared.count]
            found.elements = np.concatenate([self.shared.elements, own[own["index"].argsort()]])
            self._by_count[count] = found
        return self._by_count[count]

    def rows(self, theta: np.ndarray) -> np.ndarray:
        count = (theta.shape[-1] - self.shared.count) // len(self.columns)
        return theta[..., self.shared.count :].reshape(*theta.shape[:-1], count, len(self.columns))

    def order(self, z: FloatArray, column: int) -> IntArray:
        """Return the indices that sort the components of one z by a column."""
        places = self.rows(np.arange(len(z)))[self.rows(z)[:, column].argsort()]
        return np.append(np.arange(self.shared.count), places)


def sorted_by(rows: FloatArray, column: int) -> FloatArray:
    return np.take_along_axis(rows, rows[..., [column]].argsort(axis=-2), axis=-2)


def relabelling_column(rows: FloatArray) -> int:
    """Return the column that best tells parts apart, given (draw, component, column) values."""
    spreads = [sorted_by(rows, column).var(axis=0) for column in range(rows.shape[-1])]
    scores = np.array([np.log(spread + 1e-300).sum() for spread in spreads])
    return int(np.argmax(scores < scores.min() + 1))  # the first of any near ties


def _common(visits: IntArray) -> list[int]:
    return np.flatnonzero(np.bincount(visits) >= _COMMON * len(visits)).tolist()


def _weights(given: Components) -> list[float] | None:
    prior = given.count_prior
    if prior is None:
        return None
    return [float(weight) for weight in (map(prior, given.counts) if callable(prior) else prior)]


class ComponentsSpace(UserSpace):
    kind = "components"

    def __init__(
        self,
        data: Dataset,
        response: str,
        outline: StoredModel,
        layout: Layout,
        counts: list[int],
        weights: list[float] | None,
        log_normalisers: list[float],
        code: CompiledModel | None = None,
        candidates: ComponentCandidates | None = None,
    ) -> None:
        self.data, self.response, self.outlines, self.layout = data, response, [outline], layout
        self.log_normalisers, self._code, self.candidates = log_normalisers, code, candidates
        self.index = OrderedIndex(
            tuple(counted(count, "component") for count in counts),
            np.array(counts),
            weights,
            unit=COMPONENTS,
            limit=Limit("the highest of counts"),
        )
        self.notes = tuple(Note(None, text, code="model") for text in outline.notes)
        self.largest = layout.parameters(counts[-1])
        self._normaliser_errors: dict[int, float] = {}

    def _estimate_normalisers(self, models: Sequence[int], budget: float) -> list[float]:
        """Set some models' `log_normalisers`, in a space that is still being made; return their errors."""
        counts = self.sizes[list(models)].tolist()
        if not (counts and self.outlines[0].has_log_prior and self.layout.proper):
            return [0.0] * len(counts)
        lengths = [self.layout.length(count) for count in counts]
        found = normalisers(self.code, self.layout.parameters(max(counts)), lengths, budget)
        for model, each in zip(models, found, strict=True):
            self.log_normalisers[model] = each.log
        return [each.mcse for each in found]

    def with_log_normalisers(
        self, log_normalisers: Sequence[float], rescaled: bool = False
    ) -> "ComponentsSpace":
        """Return a copy with other estimates of the sums and, if they are `rescaled`, a note that says so."""
        space = copy.copy(self)
        space.log_normalisers, space._normaliser_errors = list(log_normalisers), dict(self._normaliser_errors)
        if rescaled:
            notes = list(dict.fromkeys([*self.outlines[0].notes, _RESCALED]))
            space.outlines = [replace(self.outlines[0], notes=notes)]
            space.notes = tuple(Note(None, text, code="model") for text in notes)
        return space

    def refine_normalisers(self, visits: IntArray) -> "ComponentsSpace":
        """Return a copy whose sums are estimated closely at and beside the models often visited.

        They start rough, since close ones at every count could take longer than the sampling.
        """
        common, space = _common(visits), self.with_log_normalisers(self.log_normalisers)
        near = range(max(common[0] - 1, 0), min(common[-1] + 2, len(self.sizes)))
        models = [model for model in near if model not in self._normaliser_errors]
        space._normaliser_errors |= zip(
            models, space._estimate_normalisers(models, budget=_CLOSE_BUDGET), strict=True
        )
        return space

    @property
    def is_rescaled(self) -> bool:
        """Whether a closely estimated sum is not 1. A rough one may differ from it by chance."""
        return any(self.log_normalisers[model] for model in self._normaliser_errors)

    def rough_normalisers(self, visits: IntArray) -> list[str]:
        """Return a reason to distrust the run, if the sum is unknown at a model that matters."""
        rough = [
            m
            for m in _common(visits)
            if self.log_normalisers[m] and self._normaliser_errors[m] > USABLE_ERROR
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
            "columns": self.layout.columns,
            "order_by": self.layout.order_by,
            "counts": self.sizes.tolist(),
            "weights": self.index.default_prior,
            "log_sums": self.log_normalisers,
        }

    @classmethod
    def restore(cls, data: Dataset, description: Mapping[str, Any]) -> "ComponentsSpace":
        outline = StoredModel.restore(description["outline"])
        layout = Layout(outline.parsed_priors(), description["columns"], description["order_by"])
        return cls(
            data,
            description["response"],
            outline,
            layout,
            description["counts"],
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
        count = self.sizes[model]
        parameters = self.layout.parameters(int(count.max()))
        theta = parameters.constrained(z.reshape(model.size, -1)[:, : parameters.count])
        theta = theta.reshape(*model.shape, parameters.count)
        present = np.arange(count.max())[:, None] < count[..., None, None]
        rows = sorted_by(np.where(present, self.layout.rows(theta), np.inf), self.layout.key)
        rows = np.where(present, rows, 0.0)
        parts = {name: rows[..., j] for j, name in enumerate(self.layout.columns)} if count.max() else {}
        return Draws(model, self.layout.shared.named(theta) | parts)

    def fresh_groups(self, draws: Draws, data: Dataset) -> Iterator[FamilyDraws]:
        size, shared, outline = draws.model.size, self.layout.shared, self.outlines[0]
        theta = shared.joined({name: draws.pooled(name) for name in shared.priors}, size)
        theta = np.concatenate([theta, self._rows(draws).reshape(size, -1)], axis=1)
        for model in np.unique(draws.model):
            own = np.flatnonzero(draws.model == model)
            lengths = np.full(len(own), shared.count + self.sizes[model] * len(self.layout.columns))
            yield FamilyDraws(
                self.code.form.family, own, self.code.outputs(theta[own], lengths, data), outline.pointwise
            )

    def priors(self, model: int | None) -> list[str]:
        if model is not None:
            return []
        each = [f"each {name} ~ {self.layout.priors[name]}" for name in self.layout.columns]
        return self.layout.shared.descriptions() + each + self.outlines[0].log_prior_statement()

    def parameters(self, model: int | None, draws: Draws) -> dict[str, FloatArray]:
        shown = self.layout.shared.labelled(draws.variables)
        if model is None or not self.sizes[model]:
            return shown
        rows = self._rows(draws)
        if self.layout.order_by is None:
            # Labels mean most when the order is by the column that best tells the parts apart.
            rows = sorted_by(rows, relabelling_column(rows.reshape(-1, *rows.shape[2:])))
        names = list(enumerate(self.layout.columns))
        return shown | {
            f"{name}[{j + 1}]": rows[:, :, j, c] for j in range(self.sizes[model]) for c, name in names
        }

    def deviance_at_mean(self, model: int | None, draws: Draws) -> float:
        raise NotApplicable("No DIC for components: as in a mixture, their posterior mean is no good fit.")

    def _rows(self, draws: Draws) -> FloatArray:
        none = np.zeros((*draws.model.shape, 0))
        return np.stack([draws.variables.get(name, none) for name in self.layout.columns], axis=-1)
