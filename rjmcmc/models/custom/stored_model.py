"""What an archive keeps of a user's model in place of its code, and by which it knows that code again."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from rjmcmc.errors import ModelError, require
from rjmcmc.formulas import Response
from rjmcmc.models.custom.compile import CompiledModel
from rjmcmc.models.custom.cost import CHEAP, COSTS, CallPlan
from rjmcmc.models.families import fitted_family
from rjmcmc.models.families.family import Family
from rjmcmc.models.priors.distributions import Prior, prior_from_json
from rjmcmc.records import Dataset

_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


@dataclass(frozen=True)
class StoredModel:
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
    plan: CallPlan

    @classmethod
    def of(
        cls, name: str, code: CompiledModel, priors: Mapping[str, Prior], notes: Iterable[str] = ()
    ) -> "StoredModel":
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
            plan=code.plan,
        )

    def describe(self) -> dict[str, Any]:
        """Return it under the keys that an archive has, whatever its fields are called."""
        return {
            "name": self.name,
            "family_name": self.family_name,
            "pointwise": self.pointwise,
            "entries": self.entries,
            "priors": self.priors,
            "has_log_prior": self.has_log_prior,
            "fingerprint": self.fingerprint,
            "python": self.python,
            "notes": list(self.notes),
            "cost": self.plan.cost,
            "most_calls": self.plan.most_calls,
        }

    @classmethod
    def restore(cls, description: Mapping[str, Any]) -> "StoredModel":
        plan = CallPlan(description.get("cost", CHEAP), description.get("most_calls"))
        require(plan.cost in COSTS and (plan.most_calls is None or plan.most_calls > 0))
        return cls(
            name=description["name"],
            family_name=description["family_name"],
            pointwise=description["pointwise"],
            entries=description["entries"],
            priors=description["priors"],
            has_log_prior=description["has_log_prior"],
            fingerprint=description["fingerprint"],
            python=description["python"],
            notes=description["notes"],
            plan=plan,
        )

    def family(self, data: Dataset, response: str) -> Family | None:
        """`data` are the fitted rows, which settle its levels and censoring."""
        return (
            fitted_family(self.family_name, Response(response, response), data) if self.family_name else None
        )

    def log_prior_statement(self) -> list[str]:
        return ["times exp(log_prior)"] if self.has_log_prior else []

    def parsed_priors(self) -> dict[str, Prior]:
        return {name: prior_from_json(entry) for name, entry in self.priors.items()}

    def require_same(self, other: "StoredModel") -> None:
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
