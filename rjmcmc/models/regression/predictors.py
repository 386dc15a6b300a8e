"""A regression's coefficients, and how they give the family's parameters at any rows."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import ModelError
from rjmcmc.formulas import Design, GroupTerm, parse
from rjmcmc.jit.decorators import kernel
from rjmcmc.models.blocks import Block, BlockLayout
from rjmcmc.models.data import require_variation
from rjmcmc.models.families import fitted_family
from rjmcmc.models.families.family import Observations
from rjmcmc.models.families.links import IDENTITY, LINK_NAMES, LOG
from rjmcmc.models.families.ordinal import Ordinal, with_thresholds
from rjmcmc.models.regression.specification import Specification
from rjmcmc.models.response import other_ends_of
from rjmcmc.models.space import NO_LIKELIHOOD_CRITERIA, NotApplicable
from rjmcmc.numerics.linear import add_scaled
from rjmcmc.numerics.orthogonal import orthonormal
from rjmcmc.records import Dataset

MAX_CORRELATED = 10  # effects in one covariance
_SPARSE = 25  # coefficients to each that is not 0, from which it pays to skip the zeros


@kernel
def _add_effects(
    total: FloatArray, coefficients: FloatArray, start: int, level: IntArray, value: FloatArray
) -> None:
    """Add a group term to (draw, row) values, except at rows whose level is new."""
    for s in range(len(total)):
        for i in range(len(level)):
            if level[i] >= 0:
                total[s, i] += value[i] * coefficients[s, start + level[i]]


@kernel
def _add_nonzero_terms(total: FloatArray, coefficients: FloatArray, columns: FloatArray) -> None:
    for s in range(len(total)):
        for j in range(len(columns)):
            if coefficients[s, j] != 0:
                add_scaled(coefficients[s, j], columns[j], total[s])


def _product(coefficients: FloatArray, place: slice, columns: FloatArray) -> FloatArray:
    """Return (draw, row) sums. In subsets of many terms, nearly all the coefficients are 0."""
    own = coefficients[:, place]
    if place.start or _SPARSE * (1 + np.count_nonzero(own[:1])) >= len(columns):
        return own @ columns
    total = np.zeros((len(own), columns.shape[1]))
    _add_nonzero_terms(total, np.ascontiguousarray(coefficients), columns)
    return total


@dataclass(frozen=True)
class Predictor:
    """A parameter of the family that has a formula: the mean, or another on its link scale."""

    design: Design
    terms: list[Block]
    effects: list[Block]  # of each group term
    sds: list[Block]
    correlations: list[list[Block]]  # of each covariance, in the order of `np.tril_indices`

    @property
    def place(self) -> slice:
        return slice(self.terms[0].place.start, self.terms[-1].place.stop) if self.terms else slice(0, 0)

    def values(self, coefficients: FloatArray, data: Dataset) -> FloatArray:
        total = _product(coefficients, self.place, self.design.matrix(data).T)
        if self.design.formula.offsets:
            total += self.design.offset(data)
        for term, (level, value) in enumerate(self.design.group_values(data)):
            _add_effects(
                total, coefficients, self.effects[term].place.start, level, np.ascontiguousarray(value)
            )
            if np.any(is_new := level < 0):
                total[:, is_new] += np.outer(self._new_group(coefficients, term), value[is_new])
        return total

    def covariance(self, coefficients: FloatArray, terms: Sequence[int]) -> FloatArray:
        """Return the (draw, term, term) covariance of the effects of some terms of one grouping."""
        correlation = np.tile(np.eye(len(terms)), (len(coefficients), 1, 1))
        for own, blocks in zip(self.design.covariances, self.correlations, strict=True):
            for block, *pair in zip(blocks, *np.tril_indices(len(own), -1), strict=True):
                if own[0] in terms:
                    a, b = (terms.index(own[each]) for each in pair)
                    correlation[:, a, b] = correlation[:, b, a] = coefficients[:, block.place.start]
        sds = np.exp(coefficients[:, [self.sds[term].place.start for term in terms]])
        return correlation * sds[:, :, None] * sds[:, None, :]

    def _new_group(self, coefficients: FloatArray, term: int) -> FloatArray:
        """Draw one term's effect in a group that was not fitted, jointly with those correlated with it."""
        terms = next(terms for terms in self.design.covariances if term in terms)
        noise = np.random.default_rng(self.sds[terms[0]].place.start).standard_normal(
            (len(coefficients), len(terms))
        )
        return np.sum(
            np.linalg.cholesky(self.covariance(coefficients, terms))[:, term - terms[0]] * noise, axis=1
        )


class LinearPredictors(BlockLayout):
    """A linear predictor for each family parameter that has a formula, and a constant for each other."""

    def __init__(self, specification: Specification, data: Dataset) -> None:
        self.specification, self.data = specification, data
        formula = parse(specification.formula)
        assert formula.response and specification.family, "settled by Specification.resolved"
        self.response = formula.response
        self.family = fitted_family(specification.family, self.response, data).varying(
            specification.parameter_formulas
        )
        design = Design(formula, data, specification.logical_factors)
        others = {
            name: Design(parse(text), data, specification.logical_factors)
            for name, text in specification.parameter_formulas.items()
        }
        # Then the mean's effects come last, and have no place among the parameters that are sampled.
        self.is_mixed = bool(
            specification.collapsed and design.groups and not any(own.groups for own in others.values())
        )
        self._lay_out(design, others)

    def with_terms(self, places: Sequence[int]) -> "LinearPredictors":
        """Keep only some of the mean's terms. The specification still has them all."""
        narrowed = copy.copy(self)
        others = {name: own.design for name, own in self.predictors.items() if own is not self.mean}
        narrowed._lay_out(self.mean.design.with_terms(places), others)
        return narrowed

    def _lay_out(self, design: Design, others: Mapping[str, Design]) -> None:
        super().__init__()
        self.mean = self._predictor(design, "")
        self.predictors = {self.family.location.name: self.mean}
        for name, link, *_ in self.family.others:
            if name in others:
                self.predictors[name] = self._predictor(others[name], f"{LINK_NAMES[link]}_{name}:")
            else:
                self._add(name, (name,), link)
        self.sampled = self.count
        if self.is_mixed:
            self.mean.effects.extend(self._effects(design, ""))

    @property
    def covariates(self) -> list[str]:
        return [
            name for predictor in self.predictors.values() for name in predictor.design.formula.covariates
        ]

    @property
    def trials_column(self) -> str | None:
        return self.response.trials if isinstance(self.response.trials, str) else None

    def check(self) -> None:
        """Refuse data that this regression cannot have given."""
        data, response = self.data, self.response
        for predictor in self.predictors.values():
            predictor.design.check()
        response.check(data)
        self.family.check(data, response.column)
        if not self.family.discrete:
            require_variation(data, response.column)
        self.require_fit_for_family()
        self.family.check_auxiliary(self.auxiliary(data), data.rows, data.columns[response.column])

    def require_fit_for_family(self) -> None:
        """Refuse a formula that lacks what the family needs, or has auxiliary data that it cannot take."""
        if isinstance(self.family, Ordinal) and not self.mean.design.intercept:
            raise ModelError(
                "An ordinal model's thresholds are its intercept, so it cannot drop that. Remove the 0 or -1."
            )
        if set(self.response.auxiliary) != set(self.family.auxiliary):
            raise ModelError(
                f"The binomial and beta-binomial families go with a response such as '{self.response.column} "
                "| trials(n)' or 'cbind(successes, failures)'. No other family takes trials."
            )

    def free_parameters(self) -> int:
        """Count the coefficients that the data can tell apart, or raise NotApplicable."""
        predictors = self.predictors.values()
        is_hierarchical = "shrinkage" in self.blocks or any(predictor.effects for predictor in predictors)
        if is_hierarchical or self.family.mixed:
            raise NotApplicable(NO_LIKELIHOOD_CRITERIA)
        matrices = [predictor.design.matrix(self.data) for predictor in predictors]
        ranks = [orthonormal(matrix)[0].shape[1] for matrix in matrices]
        if ranks[0] >= len(self.data) and not self.family.discrete:
            raise NotApplicable("No AIC, BIC or test: with a coefficient for every row, the fit is exact.")
        return self.count - sum(matrix.shape[1] for matrix in matrices) + sum(ranks)

    def auxiliary(self, data: Dataset) -> dict[str, FloatArray]:
        """Return the known values that go with each row's response."""
        return {
            name: data.columns[source] if isinstance(source, str) else np.full(len(data), float(source))
            for name, source in self.response.auxiliary.items()
        }

    def observations(self) -> Observations:
        """Return the fitted rows' response as the likelihood takes it, with all that is known beside it."""
        data, column = self.data, self.response.column
        found = self.family.observations(data.columns[column], other_ends_of(data, column))
        return found._replace(known=self.auxiliary(data) | found.known)

    coefficients_by_label = BlockLayout.labelled

    def labelled(
        self, variables: Mapping[str, FloatArray], with_effects: bool = True
    ) -> dict[str, FloatArray]:
        return with_thresholds(self.family, super().labelled(variables, with_effects))

    def new_groups(self, new: Dataset) -> list[str]:
        """Return a note for each grouping that has a level in these rows that was not fitted."""
        names = [
            group.grouping
            for predictor in self.predictors.values()
            for group, (level, _) in zip(
                predictor.design.groups, predictor.design.group_values(new), strict=True
            )
            if np.any(level < 0)
        ]
        return [
            f"A value of {name} that was not fitted is predicted as a new group."
            for name in dict.fromkeys(names)
        ]

    def outputs(self, coefficients: FloatArray, data: Dataset) -> list[FloatArray]:
        """Return the family's parameters on their link scales, for (draw, coefficient) values."""
        outputs = []
        for name in self.family.links:
            if name in self.predictors:
                outputs.append(self.predictors[name].values(coefficients, data))
            elif name in self.family.auxiliary:
                outputs.append(np.broadcast_to(self.auxiliary(data)[name], (len(coefficients), len(data))))
            else:
                outputs.append(coefficients[:, self.blocks[name].place])
        return outputs

    def _add(
        self, name: str, labels: tuple[str, ...], link: int = IDENTITY, *, effects: bool = False
    ) -> Block:
        size = len(labels) if len(labels) > 1 else None
        return self._append(Block(name, labels, self._next(len(labels)), size, link, effects))

    def _predictor(self, design: Design, prefix: str) -> Predictor:
        def own(name: str) -> str:  # a column may be called sigma or weight
            return prefix + name if prefix or name not in (*self.family.links, "shrinkage") else f"`{name}`"

        terms = [self._add(own(term.name), tuple(map(own, term.labels))) for term in design.terms]
        if not prefix and self.specification.priors.get("coefficients") in ("ridge", "lasso"):
            self._add("shrinkage", ("shrinkage",), LOG)
        sds = [self._add(own(group.sd_name), (own(group.sd_name),), LOG) for group in design.groups]
        correlations = [
            self._correlations(design.groups[each.start : each.stop]) for each in design.covariances
        ]
        return Predictor(
            design, terms, [] if self.is_mixed else self._effects(design, prefix), sds, correlations
        )

    def _correlations(self, terms: Sequence[GroupTerm]) -> list[Block]:
        if len(terms) > 1 and not self.is_mixed:
            raise ModelError(
                f"With group effects in another parameter's formula, none can be correlated. "
                f"Write (x || {terms[0].grouping})."
            )
        if len(terms) > MAX_CORRELATED:
            raise ModelError(
                f"{len(terms)} effects of {terms[0].grouping} are correlated; the most is {MAX_CORRELATED}. "
                f"Let fewer terms vary, or write (x || {terms[0].grouping})."
            )
        names = [
            f"cor({first.label},{second.label}|{first.grouping})"
            for a, second in enumerate(terms)
            for first in terms[:a]
        ]
        return [self._add(name, (name,)) for name in names]

    def _effects(self, design: Design, prefix: str) -> list[Block]:
        names = [prefix + group.name for group in design.groups]
        labels = [
            tuple(f"{name}[{level}]" for level in group.levels)
            for name, group in zip(names, design.groups, strict=True)
        ]
        return [self._add(*pair, effects=True) for pair in zip(names, labels, strict=True)]
