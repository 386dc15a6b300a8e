"""An unknown number of like parts, bound to the data."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import InputError, ModelError
from rjmcmc.models.custom.code import Code
from rjmcmc.models.custom.definition import Components, select
from rjmcmc.models.custom.normalising import USABLE_ERROR, normaliser
from rjmcmc.models.custom.stored import NEEDS_CODE, Outline, UserSpace, changed
from rjmcmc.models.custom.trial import tried
from rjmcmc.models.observation import Group
from rjmcmc.models.parameters import Parameters
from rjmcmc.models.priors import Prior
from rjmcmc.models.space import NotApplicable
from rjmcmc.records import Dataset, Draws, Note
from rjmcmc.tables import Table


class Parts:
    def __init__(self, definition: Components) -> None:
        self.definition, self.response = definition, definition.response

    def bind(self, table: Table) -> "ComponentsSpace":
        return self.on(select([self.definition], table))

    def on(self, data: Dataset) -> "ComponentsSpace":
        given = self.definition
        priors, counts = {**given.priors, **given.component_priors}, list(given.counts)
        layout = Layout(priors, list(given.component_priors), given.order_by)
        sizes = sorted({counts[0], *counts[1:4], counts[-1]})
        thetas = [layout.arranged(layout.parameters(k).typical())[0] for k in sizes]
        form = given.form(data, layout.shared.count, len(layout.columns))
        code = Code(tried(given.name, form, data, thetas, layout.shared.labels), data)
        log_sums, notes = _log_sums(code, layout, counts) if given.log_prior else ([0.0] * len(counts), [])
        outline = Outline.of(given.name, code, priors, notes)
        return ComponentsSpace(data, given.response, outline, layout, counts, _weights(given), log_sums, code)


class Layout:
    """Theta holds the shared parameters, then the components one after another, sorted by one column."""

    def __init__(self, priors: dict[str, Prior], columns: list[str], order_by: str | None) -> None:
        self.priors, self.columns, self.order_by = priors, columns, order_by
        self.key = columns.index(order_by) if order_by else 0
        self.shared = Parameters({name: prior for name, prior in priors.items() if name not in columns})

    def parameters(self, count: int) -> Parameters:
        parts = {f"{name}[{j + 1}]": self.priors[name] for j in range(count) for name in self.columns}
        return Parameters(self.shared.priors | parts)

    def rows(self, theta: FloatArray) -> FloatArray:
        count = (theta.shape[-1] - self.shared.count) // len(self.columns)
        return theta[..., self.shared.count :].reshape(*theta.shape[:-1], count, len(self.columns))

    def arranged(self, theta: FloatArray) -> FloatArray:
        """Sort the components of each row of theta, or of z."""
        rows = sorted_by(self.rows(theta), self.key)
        return np.concatenate([theta[:, : self.shared.count], rows.reshape(len(theta), -1)], axis=1)


def sorted_by(rows: FloatArray, column: int) -> FloatArray:
    return np.take_along_axis(rows, rows[..., [column]].argsort(axis=-2), axis=-2)


def _weights(given: Components) -> list[float] | None:
    prior = given.count_prior
    if prior is None:
        return None
    return [float(weight) for weight in (map(prior, given.counts) if callable(prior) else prior)]


def _log_sums(code: Code, layout: Layout, counts: Sequence[int]) -> tuple[list[float], list[str]]:
    if not all(prior.proper for prior in layout.priors.values()):
        return [0.0] * len(counts), ["A prior is improper, so log_prior is used as written, not rescaled."]
    found = [normaliser(code, layout.parameters(count), 1e6, layout.arranged) for count in counts]
    notes = []
    if any(each.log for each in found):
        notes.append("With log_prior the prior did not sum to 1 at every count, so it was rescaled to do so.")
    if rough := [count for count, each in zip(counts, found, strict=True) if each.mcse > USABLE_ERROR]:
        notes.append(
            f"From count {rough[0]}, the sum of the prior under log_prior is known only roughly, and so are "
            "the Bayes factors. Write the term so that the prior sums to 1."
        )
    return [each.log for each in found], notes


class ComponentsSpace(UserSpace):
    def __init__(
        self,
        data: Dataset,
        response: str,
        outline: Outline,
        layout: Layout,
        counts: list[int],
        weights: list[float] | None,
        log_sums: list[float],
        code: Code | None = None,
    ) -> None:
        self.data, self.response, self.outlines, self.layout = data, response, [outline], layout
        self.sizes, self.model_weights, self.log_sums, self._code = np.array(counts), weights, log_sums, code
        self.names = tuple(f"{count} component{'s' * (count != 1)}" for count in counts)
        self.notes = tuple(Note(None, text) for text in outline.notes)
        self.largest = layout.parameters(counts[-1])

    @property
    def code(self) -> Code:
        if self._code is None:
            raise InputError(NEEDS_CODE)
        return self._code

    def describe(self) -> dict[str, Any]:
        return {
            "kind": "components",
            "response": self.response,
            "outline": asdict(self.outlines[0]),
            "columns": self.layout.columns,
            "order_by": self.layout.order_by,
            "counts": self.sizes.tolist(),
            "weights": self.model_weights,
            "log_sums": self.log_sums,
        }

    @classmethod
    def restore(
        cls, data: Dataset, outline: Any, columns: Any, order_by: Any, **rest: Any
    ) -> "ComponentsSpace":
        outline = Outline(**outline)
        return cls(data, outline=outline, layout=Layout(outline.parsed_priors(), columns, order_by), **rest)

    def rebound(self, candidates: Any) -> "ComponentsSpace":
        if not isinstance(candidates, Parts):
            raise ModelError("The run is of Components, and the candidates given are not. Pass those fitted.")
        space = candidates.on(self.data)
        if space.names != self.names:
            raise changed(self.outlines[0].name, "counts")
        return space

    def outline_of(self, model: int) -> Outline:
        return self.outlines[0]

    def draws(self, model: IntArray, z: FloatArray) -> Draws:
        count = self.sizes[model]
        parameters = self.layout.parameters(int(count.max()))
        theta = parameters.constrained(z.reshape(model.size, -1)[:, : parameters.count])
        theta = theta.reshape(*model.shape, parameters.count)
        rows = np.where(
            np.arange(count.max())[:, None] < count[..., None, None], self.layout.rows(theta), 0.0
        )
        parts = {name: rows[..., j] for j, name in enumerate(self.layout.columns)} if count.max() else {}
        return Draws(model, self.layout.shared.named(theta) | parts)

    def fresh_groups(self, draws: Draws, data: Dataset) -> Iterator[Group]:
        size, shared, outline = draws.model.size, self.layout.shared, self.outlines[0]
        theta = shared.joined({name: draws.pooled(name) for name in shared.priors}, size)
        theta = np.concatenate([theta, self._rows(draws).reshape(size, -1)], axis=1)
        for model in np.unique(draws.model):
            own = np.flatnonzero(draws.model == model)
            lengths = np.full(len(own), shared.count + self.sizes[model] * len(self.layout.columns))
            yield Group(outline.family, own, self.code.outputs(theta[own], lengths, data), outline.pointwise)

    def priors(self, model: int | None) -> list[str]:
        if model is not None:
            return []
        each = [f"each {name} ~ {self.layout.priors[name]}" for name in self.layout.columns]
        return self.layout.shared.stated() + each + ["times exp(log_prior)"] * self.outlines[0].has_log_prior

    def parameters(self, model: int | None, draws: Draws) -> dict[str, FloatArray]:
        shown = self.layout.shared.labelled(draws.variables)
        if model is None or not self.sizes[model]:
            return shown
        rows = self._rows(draws)
        if self.layout.order_by is None:
            # Labels mean most when the order is by the column that best tells the parts apart.
            options = [sorted_by(rows, column) for column in range(rows.shape[-1])]
            rows = min(options, key=lambda option: np.log(option.var(axis=(0, 1)) + 1e-300).sum())
        names = list(enumerate(self.layout.columns))
        return shown | {
            f"{name}[{j + 1}]": rows[:, :, j, c] for j in range(self.sizes[model]) for c, name in names
        }

    def deviance_at_mean(self, model: int | None, draws: Draws) -> float:
        raise NotApplicable("No DIC for components: as in a mixture, their posterior mean is no good fit.")

    def _rows(self, draws: Draws) -> FloatArray:
        none = np.zeros((*draws.model.shape, 0))
        return np.stack([draws.variables.get(name, none) for name in self.layout.columns], axis=-1)
