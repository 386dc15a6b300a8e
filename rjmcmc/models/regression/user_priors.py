"""Finding the prior that a user gave a parameter of a regression, under any name that covers it."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from rjmcmc.errors import InputError, ModelError
from rjmcmc.formulas import parse
from rjmcmc.models.families.family import FamilyParameter
from rjmcmc.models.families.links import LOGIT
from rjmcmc.models.priors.distributions import Prior
from rjmcmc.models.priors.parse import SHRINKAGE, bounded, parse_prior

_MOST_SUGGESTED = 12  # names in a message


class ParameterPrior(NamedTuple):
    """What the user wrote for a parameter of the family."""

    text: str | None
    label: str  # what it is a prior of
    upper: float  # the parameter lies between 0 and this
    is_precision: bool

    @property
    def exponent(self) -> float:
        """The parameter is this power of what has the prior."""
        return -0.5 if self.is_precision else 1.0

    def prior(self, size: int | None = None) -> Prior:
        assert self.text is not None
        return bounded(self.label, parse_prior(self.text, size), self.upper)


class UserPriors:
    def __init__(self, texts: dict[str, str]) -> None:
        self.texts = texts
        self.used: set[str] = set()
        for name, text in texts.items():
            if text in SHRINKAGE and name != "coefficients":
                raise ModelError(f"{text} applies to all the terms at once. Write coefficients={text}.")

    def text(self, *names: str) -> str | None:
        """Return the prior under the first of the names that has one."""
        found = [key for name in names for key in self.texts if same_term(key, name)]
        self.used.update(found)
        return self.texts[found[0]] if found else None

    def term(self, name: str) -> str | None:
        return self.text(name, "coefficients")

    def group_sd(self, name: str) -> str | None:
        return self.text(name, "sd")

    def of_parameter(self, parameter: FamilyParameter) -> ParameterPrior:
        name, precision = parameter.name, parameter.precision
        if precision and (text := self.text(precision)):
            if name in self.texts:
                raise ModelError(
                    f"Both {name} and {precision} have priors, but each fixes the other. Keep one."
                )
            return ParameterPrior(text, precision, math.inf, is_precision=True)
        upper = 1 if parameter.link == LOGIT else math.inf
        return ParameterPrior(self.text(name, parameter.group or name), name, upper, is_precision=False)


def refuse_unused(given: Sequence[UserPriors], blocks: Iterable[str]) -> None:
    """Refuse a prior whose name no candidate has, which is surely a mistake."""
    typed = {name for each in given for name in each.texts}
    if unused := typed.difference(*(each.used for each in given)):
        known = [block for block in dict.fromkeys(blocks) if "|" not in block or "(" in block]
        raise ModelError(
            f"There is a prior for {min(unused)!r}, but no such parameter. "
            f"Name coefficients, {', '.join(known[:_MOST_SUGGESTED])}."
        )


def same_term(typed: str, name: str) -> bool:
    """Compare a name that the user typed with a term's, whatever the spacing, case or order of factors."""
    with suppress(InputError, ValueError):
        if typed != name and any(symbol in typed for symbol in "(^*") and not typed.startswith("sd("):
            (typed,) = parse("0 + " + typed).term_names
    typed, name = (sorted(text.replace(" ", "").casefold().split(":")) for text in (typed, name))  # type: ignore[assignment]
    return typed == name
