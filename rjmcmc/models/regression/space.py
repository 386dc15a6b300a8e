"""Rival regressions, compared as a list."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import InputError, ModelError
from rjmcmc.models.abilities import Signature
from rjmcmc.models.conflict.check import conflicts_in
from rjmcmc.models.mixed.bound import BoundMixedModel, default_draws, monitored
from rjmcmc.models.mixed.integrated import IntegratedLikelihood, group_order
from rjmcmc.models.mixed.model import noise_starts
from rjmcmc.models.model_list import BoundModel, ModelList, require_distinct
from rjmcmc.models.parameters import Parameters
from rjmcmc.models.priors import transforms
from rjmcmc.models.regression.conflict_check import set_priors
from rjmcmc.models.regression.fit_options import fit_options
from rjmcmc.models.regression.formula_data import take_new
from rjmcmc.models.regression.identifiability import NO_MAXIMUM, SEPARATED, is_nested, is_separated
from rjmcmc.models.regression.likelihood import packed
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.models.regression.prior import RegressionPrior
from rjmcmc.models.regression.signature import signature
from rjmcmc.models.regression.specification import (
    Change,
    Specification,
    applying,
    read_study,
    select,
    specification,
    with_families,
)
from rjmcmc.models.regression.sufficient_statistics import merged, padded, qr_reduced, rows_of
from rjmcmc.models.regression.user_priors import refuse_unused
from rjmcmc.models.response import given_formulas
from rjmcmc.models.space import FitOptions, NotApplicable, row_blocks
from rjmcmc.models.target import Target, TargetInfo
from rjmcmc.records import Conflict, Dataset, Draws, Note
from rjmcmc.tables import Table


class Regression:
    """Rival regressions, written as formulas.

    Parameters
    ----------
    formulas
        One or more formulas such as ``"y ~ x + (1 | g)"``, a list of them, or a mapping from each
        candidate's name to its formula or to a dict of its settings (``formula`` and those below).
    family
        One for all the formulas, a list with one for each, or a list to try with a single formula. By
        default normal; bernoulli for 0 and 1 or two labels; binomial with ``y | trials(n)``.
    link
        "logit", "probit", "cloglog", "log" or "identity". A family may name its own, as "binomial(probit)".
    sigma, extra, shape, phi, nu, zi
        Right-hand sides for the logs of those parameters, or for the log odds of ``zi``.
    priors
        By name, such as ``{"coefficients": "normal(0, 10)", "sd(g)": "half_normal(1)"}``.
    """

    def __init__(
        self,
        formulas: str | Sequence[str] | Mapping[str, Any],
        *more: str,
        family: str | Sequence[str] | None = None,
        link: str | None = None,
        sigma: str | None = None,
        extra: str | None = None,
        shape: str | None = None,
        phi: str | None = None,
        nu: str | None = None,
        zi: str | None = None,
        priors: Mapping[str, Any] | None = None,
    ) -> None:
        if isinstance(formulas, Mapping):
            entries = list(formulas.items())
        else:
            texts: Any = formulas if isinstance(formulas, list | tuple) else [formulas]
            entries = [(text, text) for text in texts]
        entries += [(text, text) for text in more]
        right_sides = given_formulas(sigma=sigma, extra=extra, shape=shape, phi=phi, nu=nu, zi=zi)
        paired = with_families(entries, family)
        families = [own for _, _, own in paired]
        self.specifications = [
            specification(
                name,
                entry,
                {"family": own, "link": link, "priors": priors} | applying(right_sides, own, families),
            )
            for name, entry, own in paired
        ]
        require_distinct([each.name for each in self.specifications])

    @classmethod
    def from_toml(cls, path: str | PathLike[str], **defaults: Any) -> "Regression":
        """Read a study: a TOML file with a table of settings for each candidate."""
        return cls(read_study(path), **defaults)

    @classmethod
    def joined(cls, several: Sequence["Regression"]) -> "Regression":
        """Put candidates together, adding its family to a name that two of them share."""
        every = [each for regression in several for each in regression.specifications]
        names = [each.name for each in every]
        entries: dict[str, Any] = {}
        for each in every:
            settings = each.settings()
            name = each.name if names.count(each.name) == 1 else f"{each.name} ({each.family or 'normal'})"
            require_distinct([*entries, name])
            entries[name] = settings
        return cls(entries)

    def bind(self, table: Table) -> "RegressionSpace":
        resolved = [each.resolved(table) for each in self.specifications]
        data = select(resolved, table)
        return RegressionSpace(bound_regressions(resolved, data), data)


def formulas_or_study(formulas: Sequence[str], models: str | None, **settings: Any) -> Regression:
    """Make the candidates of `rjmcmc fit regression`."""
    if bool(formulas) == bool(models):
        raise InputError("Give either -f FORMULA, once for each candidate, or --models STUDY.toml.")
    return Regression.from_toml(models, **settings) if models else Regression(formulas, **settings)


class BoundRegression(BoundModel):
    """Its theta, once sampled, is the vector of coefficients."""

    noise_starts: Mapping[str, int] = {}  # shared with the rest of its list

    def __init__(
        self,
        structure: LinearPredictors,
        stated: list[str],
        notes: list[str],
        separated: bool,
        improper: bool,
    ) -> None:
        self.structure, self.stated, self.notes = structure, stated, notes
        self.separated, self.improper = separated, improper
        self.name, self.family = structure.specification.name, structure.family
        design = structure.mean.design
        self.size = len(design.terms) - design.intercept + len(design.groups)

    @classmethod
    def fitted(cls, structure: LinearPredictors) -> "BoundRegression":
        structure.check()
        prior = RegressionPrior(structure)
        separated = is_separated(structure)
        notes = [*prior.notes, SEPARATED] if separated else prior.notes
        improper = not all(prior.proper for prior in prior.parameters.priors.values())
        member = cls(structure, prior.descriptions, notes, separated, improper)
        member.prior = prior
        return member

    @cached_property
    def prior(self) -> RegressionPrior:
        return RegressionPrior(self.structure)

    @property
    def parameters(self) -> Parameters:  # type: ignore[override]
        return self.prior.parameters

    def __getstate__(self) -> dict[str, Any]:
        # In another process the code has another address.
        return {name: value for name, value in vars(self).items() if name != "_packed"}

    def __copy__(self) -> "BoundRegression":
        # A copy is made to count other rows, or to have another prior.
        other = object.__new__(BoundRegression)
        vars(other).update({name: value for name, value in self.__getstate__().items() if name != "mixed"})
        return other

    @cached_property
    def mixed(self) -> BoundMixedModel:
        starts = self.noise_starts or noise_starts([self.structure])
        return BoundMixedModel(
            self.structure, self.prior.parametrisation, self.prior.scales, starts, self.row_weights
        )

    @cached_property
    def _packed(self) -> tuple[Target, TargetInfo]:
        family = self.structure.family
        # With heavy tails or a mixture, the fit may take either of two sets of rows for the outliers.
        is_unimodal = not family.mixed and not family.heavy_tailed
        if self.structure.is_mixed:
            density = self.mixed.density
            return density.target, density.traits._replace(start=self.mixed.start, is_unimodal=is_unimodal)
        rows, own = rows_of(self.structure, self.row_weights), self.prior
        rows = qr_reduced(rows) if family.is_normal else padded(merged(rows))
        target, traits = packed(
            self.structure, rows, own.parameters.elements, own.links, own.base, own.mapping
        )
        return target, traits._replace(is_unimodal=is_unimodal)

    @property
    def target(self) -> Target:
        return self._packed[0]

    @property
    def traits(self) -> TargetInfo:
        return self._packed[1]

    @property
    def no_evidence(self) -> str | None:
        return "a flat prior is improper" if self.improper else None

    @property
    def links(self) -> IntArray | None:
        return None if self.structure.is_mixed else self.prior.links

    def outputs(self, theta: FloatArray, data: Dataset) -> list[FloatArray]:
        return self.structure.outputs(theta, data)

    def variables(self, theta: FloatArray) -> dict[str, FloatArray]:
        return self.structure.named(
            (self.mixed if self.structure.is_mixed else self.prior).coefficients(theta)
        )

    def latent(self, theta: FloatArray, noise: FloatArray, with_effects: bool) -> dict[str, FloatArray]:
        return self.mixed.latent(theta, noise, with_effects) if self.structure.is_mixed else {}

    def theta(self, variables: Mapping[str, FloatArray], count: int) -> FloatArray:
        return self.structure.joined(variables, count)

    def free_parameters(self) -> int:
        if self.separated:
            raise NotApplicable(NO_MAXIMUM)
        return self.structure.free_parameters()

    def centre(self, theta: FloatArray) -> FloatArray:
        return theta.mean(axis=0)

    def labelled(self, variables: Mapping[str, FloatArray]) -> dict[str, FloatArray]:
        return self.structure.labelled(variables)

    def priors(self) -> list[str]:
        return self.stated


def _has_room(small: BoundRegression, large: BoundRegression) -> bool:
    """Say whether the priors' bounds, which the maxima keep to, put `small` well inside `large`."""
    if not large.structure.specification.priors:
        return True
    for block in large.structure.mean.terms:
        prior, shared = large.parameters.priors[block.name], small.parameters.priors.get(block.name)
        if prior.kind <= transforms.FLAT or repr(prior) == repr(shared):
            continue
        low, high = prior.arguments if prior.kind == transforms.UNIFORM else (0, 0)
        if shared is not None or not np.all(np.multiply(low, high) < 0):
            return False
    return True


def bound_regressions(specifications: Sequence[Specification], data: Dataset) -> list[BoundRegression]:
    members = [BoundRegression.fitted(LinearPredictors(each, data)) for each in specifications]
    blocks = [block for member in members for block in member.structure.blocks]
    refuse_unused([member.prior.given for member in members], blocks)
    kinds = {member.structure.family.discrete: member for member in members}
    if len(kinds) > 1:
        raise ModelError(
            f"{kinds[True].name!r} gives probabilities of counts and {kinds[False].name!r} gives "
            "densities, which cannot be compared. Use families of one kind, such as poisson and "
            "negative-binomial."
        )
    return members


class RegressionSpace(ModelList):
    kind = "regression"
    members: Sequence[BoundRegression]

    def __init__(self, members: Sequence[BoundRegression], data: Dataset) -> None:
        super().__init__(members, data, members[0].structure.response.column)
        self.covariates = tuple(
            dict.fromkeys(name for member in members for name in member.structure.covariates)
        )
        starts = noise_starts([member.structure for member in members])
        for member in members:
            member.noise_starts = starts
        self.default_draws = default_draws(
            max(each.structure.count - each.structure.sampled for each in members)
        )
        self.trials = members[0].structure.trials_column
        self.notes = tuple(
            Note(member.name, text, code="model") for member in members for text in member.notes
        )

    def monitored(self, model: int | None, draws: Draws) -> dict[str, FloatArray]:
        if model is None or not self.members[model].structure.is_mixed:
            return super().monitored(model, draws)
        return monitored(self.members[model].structure, draws.variables)

    def integration_order(self, draws: Draws) -> IntArray | None:
        grouped = [own for m in np.unique(draws.model) if (own := self.members[m].structure).mean.effects]
        return group_order(grouped[0]) if grouped else None

    def integrated_pointwise(self, draws: Draws, rows: IntArray | None = None) -> Iterator[FloatArray]:
        parts = []
        for m, (_, own, theta) in zip(np.unique(draws.model), self.thetas(draws), strict=True):
            parts.append(
                (own, IntegratedLikelihood(self.members[m].structure, theta, self.members[m].row_weights))
            )
        for block in row_blocks(self.data, draws.model.size, rows):
            found = np.empty((len(block), draws.model.size))
            for own, integrated in parts:
                found[:, own if len(parts) > 1 else slice(None)] = integrated.at(block)
            yield found

    def nested(self, small: int, large: int) -> bool:
        inner, outer = self.members[small], self.members[large]
        return is_nested(inner.structure, outer.structure) and _has_room(inner, outer)

    def signature(self, model: int) -> Signature:
        return signature(self.members[model].structure)

    def conflicts(self, model: int | None, draws: Draws) -> list[Conflict]:
        if model is None or not self.members[model].structure.specification.priors:
            return []
        return conflicts_in(set_priors(self.members[model]), len(self.data))

    def with_prior_scale(self, factor: float) -> "RegressionSpace":
        members = [copy.copy(member) for member in self.members]
        for member in members:
            member.prior = RegressionPrior(member.structure, factor)
        return self._replaced(members=members)

    def linear_predictors(self) -> list[LinearPredictors]:
        return [member.structure for member in self.members]

    def respecified(self, change: Change) -> "RegressionSpace":
        members = []
        for old in self.members:
            structure = LinearPredictors(change(old.structure.specification), self.data)
            members.append(BoundRegression(structure, old.stated, old.notes, old.separated, old.improper))
        return RegressionSpace(members, self.data)

    def fit_options(self) -> FitOptions:
        return fit_options([model["specification"] for model in self.describe()["models"]])

    def describe(self) -> dict[str, Any]:
        models = [
            {
                "specification": member.structure.specification.describe(),
                "priors": member.stated,
                "notes": member.notes,
                "separated": member.separated,
                "improper": member.improper,
            }
            for member in self.members
        ]
        return {"kind": self.kind, "models": models}

    @classmethod
    def restore(cls, data: Dataset, description: Mapping[str, Any]) -> "RegressionSpace":
        members = []
        for entry in description["models"]:
            structure = LinearPredictors(Specification.restore(entry["specification"]), data)
            members.append(
                BoundRegression(
                    structure, entry["priors"], entry["notes"], entry["separated"], entry["improper"]
                )
            )
        return cls(members, data)

    def new_rows(self, source: Any) -> tuple[Table, Dataset]:
        responses = [member.structure.response for member in self.members]
        table, new = take_new(source, self.covariates, responses, self.data)
        notes = dict.fromkeys(note for member in self.members for note in member.structure.new_groups(new))
        return table, replace(new, notes=(*new.notes, *notes))
