"""A list of users' models, bound to the data."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import InputError, ModelError
from rjmcmc.models.abilities import Signature
from rjmcmc.models.conflict.check import conflicts_in
from rjmcmc.models.custom.compile import CompiledModel
from rjmcmc.models.custom.cost import CallPlan
from rjmcmc.models.custom.definition import Model, select
from rjmcmc.models.custom.dry_run import infer_signature
from rjmcmc.models.custom.guesses import guesses_of
from rjmcmc.models.custom.normalise import USABLE_ERROR, Normaliser, normaliser
from rjmcmc.models.custom.stored import UserSpace
from rjmcmc.models.custom.stored_model import StoredModel
from rjmcmc.models.families.family import Family
from rjmcmc.models.model_list import BoundModel, ModelList, require_distinct
from rjmcmc.models.parameters import Parameters
from rjmcmc.models.predictive import FamilyDraws
from rjmcmc.models.set_priors import of_own_model
from rjmcmc.models.space import NEEDS_CODE, NO_LIKELIHOOD_CRITERIA, NotApplicable
from rjmcmc.models.target import Target, TargetInfo
from rjmcmc.records import Conflict, Dataset, Draws, Note
from rjmcmc.tables import Table


class Models:
    def __init__(self, models: Sequence[Model]) -> None:
        require_distinct([model.name for model in models])
        self.models, self.response = models, models[0].response

    def bind(self, table: Table) -> "ModelsSpace":
        return self.on(select(self.models, table))

    def on(self, data: Dataset) -> "ModelsSpace":
        members = [BoundUserModel.compiled(model, data) for model in self.models]
        return ModelsSpace(members, data, self.models[0].column(data), self)

    def with_prior_scale(self, factor: float) -> "Models":
        return Models([model.with_prior_scale(factor) for model in self.models])


class BoundUserModel(BoundModel):
    def __init__(
        self,
        outline: StoredModel,
        family: Family | None,
        rescaling: Normaliser,
        code: CompiledModel | None = None,
        guesses: FloatArray | None = None,
    ) -> None:
        self.outline, self.rescaling, self._code, self._guesses = outline, rescaling, code, guesses
        self.name, self.family, self.pointwise = outline.name, family, outline.pointwise
        self.parameters = Parameters(outline.parsed_priors())
        self.size, self.prior_mcse = self.parameters.count, rescaling.mcse

    @classmethod
    def compiled(cls, model: Model, data: Dataset) -> "BoundUserModel":
        parameters = Parameters(model.priors)
        guesses = guesses_of(model.name, parameters, model.starts)
        form = infer_signature(
            model.name,
            model.form(data, parameters.count),
            data,
            [(parameters, ())],
            parameters.labels,
            guesses,
        )
        code, rescaling, notes = CompiledModel(form, data), Normaliser(0.0, 0.0), []
        if model.log_prior and all(prior.proper for prior in model.priors.values()):
            rescaling = normaliser(code, parameters)
            if rescaling.log and rescaling.mcse <= USABLE_ERROR:
                notes.append(
                    f"With log_prior the prior summed to exp({rescaling.log:.3f} ± {rescaling.mcse:.3f}), "
                    "so it was rescaled to 1."
                )
        outline = StoredModel.of(model.name, code, model.priors, notes)
        return cls(outline, form.family, rescaling._replace(mcse=min(rescaling.mcse, 1)), code, guesses)

    def planned(self, plan: CallPlan) -> "BoundUserModel":
        member = copy.copy(self)
        member.outline, member._code = replace(self.outline, plan=plan), self.code.planned(plan)
        return member

    @property
    def code(self) -> CompiledModel:
        if self._code is None:
            raise InputError(NEEDS_CODE)
        return self._code

    @property
    def target(self) -> Target:
        return self.code.target(self.parameters.elements, -self.rescaling.log, self.row_weights)

    @property
    def traits(self) -> TargetInfo:
        return self.code.traits._replace(guesses=self._guesses)

    @property
    def no_evidence(self) -> str | None:
        if self.rescaling.mcse > USABLE_ERROR:
            return "log_prior leaves so little of the other priors that the sum of what is left is unknown"
        return super().no_evidence

    def outputs(self, theta: FloatArray, data: Dataset) -> list[FloatArray]:
        return self.code.outputs(theta, np.full(len(theta), theta.shape[1]), data)

    def free_parameters(self) -> int:
        if self.outline.has_log_prior:
            raise NotApplicable(NO_LIKELIHOOD_CRITERIA)
        return super().free_parameters()

    def priors(self) -> list[str]:
        return [*super().priors(), *self.outline.log_prior_statement()]


class ModelsSpace(UserSpace, ModelList):
    kind = "models"
    is_run_for_evidence = True
    members: Sequence[BoundUserModel]

    def __init__(
        self,
        members: Sequence[BoundUserModel],
        data: Dataset,
        response: str,
        candidates: Models | None = None,
    ) -> None:
        super().__init__(members, data, response)
        self.candidates = candidates
        self.outlines = [member.outline for member in members]
        self.notes = tuple(
            Note(outline.name, text, code="model") for outline in self.outlines for text in outline.notes
        )

    def describe(self) -> dict[str, Any]:
        models = [{"outline": m.outline.describe(), "rescaling": list(m.rescaling)} for m in self.members]
        return {"kind": self.kind, "response": self.response, "models": models}

    @classmethod
    def restore(cls, data: Dataset, description: Mapping[str, Any]) -> "ModelsSpace":
        members, response = [], description["response"]
        for entry in description["models"]:
            outline = StoredModel.restore(entry["outline"])
            members.append(
                BoundUserModel(outline, outline.family(data, response), Normaliser(*entry["rescaling"]))
            )
        return cls(members, data, response)

    def rebound(self, candidates: Any) -> "ModelsSpace":
        given = {model.name: model for model in getattr(candidates, "models", ())}
        for name in self.names:
            if name not in given:
                raise ModelError(f"The candidates given have no model {name!r}. Pass those that were fitted.")
        return Models([given[name] for name in self.names]).on(self.data)

    @property
    def codes(self) -> list[CompiledModel]:
        return [member.code for member in self.members]

    def with_plans(self, plans: Sequence[CallPlan]) -> "ModelsSpace":
        members = [member.planned(plan) for member, plan in zip(self.members, plans, strict=True)]
        return ModelsSpace(members, self.data, self.response, self.candidates)

    def fresh_groups(self, draws: Draws, data: Dataset) -> Iterator[FamilyDraws]:
        return ModelList.groups(self, draws, data)

    def signature(self, model: int) -> Signature:
        own = self.outlines[model]
        return Signature((own.fingerprint, str(own.family_name), str(own.priors), *own.entries), np.zeros(0))

    def conflicts(self, model: int | None, draws: Draws) -> list[Conflict]:
        """They are kept with the draws, since finding them takes code that an archive does not hold."""
        return [Conflict(**each) for each in draws.conflicts]

    def _find_conflicts(self, draws: Draws) -> list[Conflict]:
        ((member, _, theta),) = self.thetas(draws)
        rows = len(self.data) if self.response else 0
        return conflicts_in(of_own_model(member.parameters, member.target, member.traits, theta), rows)

    def free_parameters(self, model: int) -> int:
        if not self.response:
            raise NotApplicable(
                "No AIC, BIC or test: with no response, there are no observations to predict."
            )
        return super().free_parameters(model)

    def outline_of(self, model: int) -> StoredModel:
        return self.outlines[model]

    def completed(self, model: int | None, draws: Draws) -> Draws:
        draws = super().completed(model, draws)
        if model is None:
            return draws
        deviance = super().plug_in(draws)
        return replace(
            draws,
            facts={"deviance_at_mean": deviance if np.isfinite(deviance) else None},
            conflicts=[conflict._asdict() for conflict in self._find_conflicts(draws)],
        )

    def plug_in(self, draws: Draws) -> float:
        deviance = draws.facts["deviance_at_mean"]
        return np.nan if deviance is None else deviance
