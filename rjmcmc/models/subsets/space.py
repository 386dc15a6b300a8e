"""The subsets of a formula's terms, as rival models."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.checks import positive_number
from rjmcmc.errors import ModelError
from rjmcmc.models.abilities import Signature
from rjmcmc.models.conflict.check import conflicts_in
from rjmcmc.models.index import InclusionIndex
from rjmcmc.models.joined_draws import once_for
from rjmcmc.models.mixed.bound import default_draws, monitored
from rjmcmc.models.mixed.integrated import IntegratedLikelihood, group_order
from rjmcmc.models.optimise.subset_maxima import subset_maximum
from rjmcmc.models.predictive import FamilyDraws, FamilySpace
from rjmcmc.models.priors.distributions import MAX_PARAMETERS
from rjmcmc.models.regression.conflict_check import set_priors
from rjmcmc.models.regression.fit_options import formula_options
from rjmcmc.models.regression.formula_data import take_new
from rjmcmc.models.regression.identifiability import (
    NO_MAXIMUM,
    SEPARATED,
    are_independent,
    is_separated,
    refuse_near_dependence,
)
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.models.regression.signature import signature
from rjmcmc.models.regression.space import BoundRegression
from rjmcmc.models.regression.specification import Change, Specification, select
from rjmcmc.models.regression.user_priors import same_term
from rjmcmc.models.response import given_formulas
from rjmcmc.models.space import (
    NO_AVERAGE_DIC,
    NO_LIKELIHOOD_CRITERIA,
    NO_MIXTURE_DIC,
    FitOptions,
    NotApplicable,
    row_blocks,
)
from rjmcmc.models.subsets.prior import SubsetPrior, needs_whole_likelihood
from rjmcmc.records import Conflict, Dataset, Draws, Note
from rjmcmc.tables import Table

MAX_COLUMNS = 20_001  # with the intercept
MAX_WHOLE_COLUMNS = 200  # in a formula that needs its whole likelihood
_MOST_LISTED = 200  # terms; of more, draws have no variable for one that none of them includes
MONITORED_SHARE = 0.02  # of the draws, for a term's coefficient to be judged beside its inclusion


@dataclass(frozen=True)
class Subsets:
    """Every subset of a formula's terms. A factor moves whole, and an interaction needs its main effects.

    Parameters
    ----------
    formula, family, priors, link, sigma, shape, zi
        As for `Regression`. By default the normal family has Zellner and Siow's prior, as `Polynomial` has.
    always
        Terms that every subset has, beside the intercept.
    g
        Fixes g in Zellner's g-prior, instead.
    """

    formula: str
    family: str | None = None
    priors: Mapping[str, Any] | None = None
    always: str | Sequence[str] = ()
    g: float | None = None
    link: str | None = None
    sigma: str | None = None
    shape: str | None = None
    zi: str | None = None

    def bind(self, table: Table) -> "SubsetsSpace":
        right_sides = given_formulas(sigma=self.sigma, shape=self.shape, zi=self.zi)
        specification = Specification(
            "subsets", self.formula, self.family, right_sides, dict(self.priors or {}), self.link
        ).resolved(table)
        structure = LinearPredictors(specification, select([specification], table, MAX_COLUMNS))
        _check(structure)
        typed = [self.always] if isinstance(self.always, str) else list(self.always)
        g = None if self.g is None else positive_number("g", self.g, below=1e100)
        prior = SubsetPrior(structure, g)
        names = [
            block.name for block in structure.mean.terms for _ in range(block.place.start, block.place.stop)
        ]
        refuse_near_dependence(prior.columns, names)
        # Where chance alone separates the full model, or it is too large to fit.
        is_wide = structure.sampled > min(len(structure.data) / 2, MAX_PARAMETERS)
        notes = [*prior.notes, SEPARATED] if not is_wide and is_separated(structure) else prior.notes
        return SubsetsSpace(structure, _always(structure, typed), g, prior.descriptions, notes, prior=prior)


def _check(structure: LinearPredictors) -> None:
    structure.check()
    design = structure.mean.design
    if not design.intercept:
        raise ModelError("Subsets take a formula with an intercept. Compare others with `fit regression`.")
    if any(own.effects for own in structure.predictors.values() if own is not structure.mean):
        raise ModelError("In subsets, only the main formula takes group effects. Use `fit regression`.")
    most = min(MAX_WHOLE_COLUMNS, len(structure.data))
    if needs_whole_likelihood(structure) and structure.mean.place.stop > most:
        what = "group effects" if structure.is_mixed else f"this form of the {structure.family.name} family"
        raise ModelError(
            f"The formula has {structure.mean.place.stop:,} coefficients; beside {what} the most is "
            f"{MAX_WHOLE_COLUMNS}, and no more than the rows. Use fewer terms."
        )
    if (count := structure.mean.place.stop) > MAX_COLUMNS:
        raise ModelError(f"The formula has {count:,} coefficients; the most is {MAX_COLUMNS:,}. Use fewer.")


def _always(structure: LinearPredictors, typed: list[str]) -> list[str]:
    terms, kept = structure.mean.design.terms[1:], set()
    for name in typed:
        found = [term for term in terms if same_term(name, term.name) or same_term(f"`{name}`", term.name)]
        if not found:
            known = ", ".join(term.name for term in terms[:12])
            raise ModelError(
                f"{name!r} is to be always in, but is no term of the formula. Those are {known}."
            )
        kept |= {found[0].name, *found[0].requires}
    if len(kept) == len(terms):
        raise ModelError("The formula has no term that may be left out. Add some, or use `fit regression`.")
    return [term.name for term in terms if term.name in kept]


class SubsetsSpace(FamilySpace):
    """Every subset of the terms. `InclusionIndex` says which of them are named."""

    kind = "subsets"
    index: InclusionIndex

    def __init__(
        self,
        structure: LinearPredictors,
        always: Sequence[str],
        g: float | None,
        stated: list[str],
        remarks: list[str],
        leading: list[list[int]] | None = None,
        prior: SubsetPrior | None = None,
    ) -> None:
        self.structure, self.always, self.g, self.stated, self.leading = structure, always, g, stated, leading
        self.data, self.response = structure.data, structure.response.column
        self.covariates, self.notes = (
            tuple(structure.covariates),
            tuple(Note(None, text, code="model") for text in remarks),
        )
        self.free = [term for term in structure.mean.design.terms[1:] if term.name not in always]
        self.index = InclusionIndex.of([term.name for term in self.free], always, leading)
        is_free = np.array(
            [j > 0 and term.name not in always for j, term in enumerate(structure.mean.design.terms)]
        )
        self._free_places, self._fixed_places = np.flatnonzero(is_free), np.flatnonzero(~is_free)
        self._narrowed: dict[tuple[str, ...], LinearPredictors] = {}  # by the names of the variables
        self.discrete, self.proper, self.trials = structure.family.discrete, False, structure.trials_column
        self.default_draws = default_draws(structure.count - structure.sampled)
        if prior is not None:
            self.prior = prior

    @property
    def terms(self) -> tuple[str, ...]:
        return self.index.terms

    @cached_property
    def prior(self) -> SubsetPrior:
        return SubsetPrior(self.structure, self.g)

    def led_by(self, leading: list[list[int]]) -> "SubsetsSpace":
        return self._replaced(leading=leading, index=InclusionIndex.of(self.terms, self.always, leading))

    def with_prior_scale(self, factor: float) -> "SubsetsSpace":
        prior = SubsetPrior(self.structure, self.g, factor)
        return SubsetsSpace(self.structure, self.always, self.g, self.stated, [], prior=prior)

    def max_log_likelihood(self, model: int) -> float:
        return subset_maximum(self.as_regression(model), self.prior, self.observed)

    def as_regression(self, model: int) -> LinearPredictors:
        formula, terms = self.structure.mean.design.formula, self._names(model)
        right = " + ".join(
            [
                "1",
                *terms,
                *(offset.text for offset in formula.offsets),
                *(group.text for group in formula.groups),
            ]
        )
        text = f"{self.structure.response.text} ~ {right}"
        return LinearPredictors(replace(self.structure.specification, formula=text, priors={}), self.data)

    def free_parameters(self, model: int) -> int:
        if self.structure.is_mixed:
            raise NotApplicable(NO_LIKELIHOOD_CRITERIA)
        structure = self.as_regression(model)
        if is_separated(structure):
            raise NotApplicable(NO_MAXIMUM)
        return structure.free_parameters()

    def family_name(self, model: int) -> str:
        return self.structure.family.name

    def linear_predictors(self) -> list[LinearPredictors]:
        return [self.structure]

    def respecified(self, change: Change) -> "SubsetsSpace":
        structure = LinearPredictors(change(self.structure.specification), self.data)
        return SubsetsSpace(structure, self.always, self.g, self.stated, [], self.leading)

    def signature(self, model: int) -> Signature | None:
        """Two subsets can be one model only if some columns are made of others."""
        is_possible = self._has_dependent_columns and not self.prior.independent
        return signature(self.as_regression(model)) if is_possible else None

    @cached_property
    def _has_dependent_columns(self) -> bool:
        columns = self.prior.columns
        return len(columns) > MAX_PARAMETERS or len(columns) >= len(self.data) or not are_independent(columns)

    def conflicts(self, model: int | None, draws: Draws) -> list[Conflict]:
        """The data speak through the model with every term or, if that is too wide, the leading one."""
        priors = self.structure.specification.priors
        if model is not None or not priors:
            return []
        structure = self.structure
        if structure.sampled > min(len(self.data) / 2, MAX_PARAMETERS):
            structure = LinearPredictors(
                replace(self.as_regression(0).specification, priors=priors), self.data
            )
        return conflicts_in(
            set_priors(BoundRegression.fitted(structure), optional=self.terms), len(self.data)
        )

    def nested(self, small: int, large: int) -> bool:
        return set(self._names(small)) < set(self._names(large))

    def _names(self, model: int) -> list[str]:
        assert self.leading is not None
        return [*self.always, *(self.terms[j] for j in self.leading[model])]

    def allows(self, subset: Sequence[int]) -> bool:
        names = {*self.always, *(self.terms[j] for j in subset)}
        return all(set(self.free[j].requires) <= names for j in subset) and self.is_identified(subset)

    def is_identified(self, subset: Sequence[int]) -> bool:
        columns, n = self.prior.columns[self.columns_of(subset)], len(self.data)
        return len(columns) < n and are_independent(columns)

    def _places(self, subset: Iterable[int]) -> list[int]:
        """Return a subset's places among the design's terms, with those that every subset has."""
        return sorted([*self._fixed_places.tolist(), *self._free_places[list(subset)].tolist()])

    def columns_of(self, subset: Iterable[int]) -> list[int]:
        spans = (self.structure.mean.design.terms[place].columns for place in self._places(subset))
        return [column for span in spans for column in range(span.start, span.stop)]

    def listed(self, included: Iterable[int]) -> Iterable[int]:
        """Return the terms that have variables in draws that include only these."""
        return included if len(self.free) > _MOST_LISTED else range(len(self.free))

    def narrowed(self, subset: Iterable[int]) -> LinearPredictors:
        places = tuple(self._places(subset))
        return (
            self.structure
            if len(places) == len(self.structure.mean.terms)
            else self.structure.with_terms(places)
        )

    def _structure_of(self, draws: Draws) -> LinearPredictors:
        """Return the terms that some draws have variables for."""
        terms = self.structure.mean.terms
        if (names := tuple(draws.variables)) not in self._narrowed:
            present = [j for j, place in enumerate(self._free_places) if terms[place].name in draws.variables]
            self._narrowed[names] = self.narrowed(self.listed(present))
        return self._narrowed[names]

    def fit_options(self) -> FitOptions:
        own = self.structure.specification
        return FitOptions(
            {
                "formula": own.formula,
                "always": self.always,
                "g": self.g,
                "family": own.family,
                **formula_options(own.parameter_formulas),
                "priors": own.priors,
            }
        )

    def describe(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "specification": self.structure.specification.describe(),
            "always": self.always,
            "g": self.g,
            "stated": self.stated,
            "remarks": [note.text for note in self.notes],
            "leading": self.leading,
        }

    @classmethod
    def restore(cls, data: Dataset, description: Mapping[str, Any]) -> "SubsetsSpace":
        return cls(
            LinearPredictors(Specification.restore(description["specification"]), data),
            description["always"],
            description["g"],
            description["stated"],
            description["remarks"],
            description["leading"],
        )

    def facts(self, model: int) -> dict[str, Any]:
        terms = self._names(model)
        evidence = self.prior.log_evidence(self._columns(model))
        return {"terms": terms} | (
            {} if evidence is None else {"log_evidence": evidence, "log_evidence_mcse": 0.0}
        )

    def priors(self, model: int | None) -> list[str]:
        return self.stated if model is None else []

    def parameters(self, model: int | None, draws: Draws) -> dict[str, FloatArray]:
        return self._shown(model, draws).labelled(draws.variables)

    def monitored(self, model: int | None, draws: Draws) -> dict[str, FloatArray]:
        found = monitored(self._shown(model, draws), draws.variables)
        return {
            label: values
            for label, values in found.items()
            if np.count_nonzero(values) >= MONITORED_SHARE * values.size
        }

    def _shown(self, model: int | None, draws: Draws) -> LinearPredictors:
        assert self.leading is not None
        return self._structure_of(draws) if model is None else self.narrowed(self.leading[model])

    def integration_order(self, draws: Draws) -> IntArray | None:
        return group_order(self.structure) if self.structure.mean.effects else None

    def integrated_pointwise(self, draws: Draws, rows: IntArray | None = None) -> Iterator[FloatArray]:
        integrated = IntegratedLikelihood(
            self._structure_of(draws), self._coefficients(draws), self.row_weights
        )
        return (integrated.at(own) for own in row_blocks(self.data, draws.model.size, rows))

    def groups(self, draws: Draws, data: Dataset) -> Iterator[FamilyDraws]:
        outputs = self._structure_of(draws).outputs(self._coefficients(draws), data)
        yield FamilyDraws(self.structure.family, np.arange(draws.model.size), outputs)

    def deviance_at_mean(self, model: int | None, draws: Draws) -> float:
        if model is None:
            raise NotApplicable(NO_AVERAGE_DIC)
        if self.structure.family.mixed:
            raise NotApplicable(NO_MIXTURE_DIC)
        mean = self._structure_of(draws).named(self._coefficients(draws).mean(axis=0)[None, None])
        return self.deviance(replace(draws.take(slice(1)), model=draws.model[:1, :1], variables=mean)).item()

    def new_rows(self, source: Any) -> tuple[Table, Dataset]:
        table, new = take_new(source, self.covariates, [self.structure.response], self.data)
        return table, replace(new, notes=(*new.notes, *self.structure.new_groups(new)))

    def _coefficients(self, draws: Draws) -> FloatArray:
        return once_for(draws, lambda: self._structure_of(draws).joined(draws.variables, draws.model.size))

    def _columns(self, model: int) -> list[int]:
        assert self.leading is not None
        return self.columns_of(self.leading[model])
