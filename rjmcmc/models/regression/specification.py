"""One regression as the user asked for it, and reading several from a study file."""

import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

from rjmcmc.errors import InputError, ModelError, unreadable
from rjmcmc.formulas import Formula, Response, parse
from rjmcmc.formulas.syntax import read
from rjmcmc.models.families import FAMILIES, family_named, name_and_link
from rjmcmc.models.families.family import Family
from rjmcmc.models.priors.distributions import MAX_PARAMETERS
from rjmcmc.models.priors.parse import canonical
from rjmcmc.models.regression.formula_data import take
from rjmcmc.models.response import has_two_outcomes
from rjmcmc.records import Dataset
from rjmcmc.tables import Table
from rjmcmc.words import quote

# The names of the parameters beside the location that some family lets a formula give.
WITH_FORMULAS = tuple(
    dict.fromkeys(
        name
        for family in FAMILIES.values()
        for each in family.others
        if each.spread
        for name in (each.name, each.group or each.name)
    )
)
WITH_STANDARD_ERRORS = ("normal", "student")  # whose sigma they can be, and whose mean does not depend on it
SETTINGS = ("formula", "family", "link", *WITH_FORMULAS, "priors")


@dataclass(frozen=True)
class Specification:
    """Text only, so that an archive can hold it."""

    name: str
    formula: str
    family: str | None = None
    parameter_formulas: dict[str, str] = field(default_factory=dict)  # right-hand sides, by parameter
    priors: dict[str, str] = field(default_factory=dict)
    link: str | None = None  # until it is resolved, which makes it part of the family's name
    # The rest are no settings: they differ only in archives of format 1.
    unit_information: bool = True  # whether that scales the default prior of counts and log odds
    collapsed: bool = True  # whether the mean's group effects are kept out of the parameters, if they can be
    logical_factors: bool = True  # whether a comparison such as I(x > 0) is a factor

    def __post_init__(self) -> None:
        for key, value in (
            {"formula": self.formula, "family": self.family, "link": self.link} | self.parameter_formulas
        ).items():
            if not isinstance(value, str) and (value is not None or key == "formula"):
                raise ModelError(f"The {key} of {self.name!r} must be text, not {value!r}.")
        if not isinstance(self.priors, Mapping):
            raise ModelError(
                f"The priors of {self.name!r} must map names to priors, as sigma = 'half_normal(1)'."
            )
        object.__setattr__(self, "priors", {str(k).strip(): canonical(v) for k, v in self.priors.items()})

    def describe(self) -> dict[str, Any]:
        """Return it under the keys that an archive has, whatever its fields are called."""
        return {
            "name": self.name,
            "formula": self.formula,
            "family": self.family,
            "parameter_formulas": dict(self.parameter_formulas),
            "priors": dict(self.priors),
            "unit_information": self.unit_information,
            "collapsed": self.collapsed,
            "logical_factors": self.logical_factors,
        }

    @classmethod
    def restore(cls, description: Mapping[str, Any]) -> "Specification":
        return cls(
            name=description["name"],
            formula=description["formula"],
            family=description["family"],
            parameter_formulas=description["parameter_formulas"],
            priors=description["priors"],
            unit_information=description["unit_information"],
            collapsed=description["collapsed"],
            logical_factors=description["logical_factors"],
        )

    def settings(self) -> dict[str, Any]:
        """Return it as a study file would give it."""
        return {
            "formula": self.formula,
            "family": self.family,
            "link": self.link,
            **self.parameter_formulas,
            "priors": self.priors,
        }

    def formulas(self) -> list[Formula]:
        return [parse(text) for text in (self.formula, *self.parameter_formulas.values())]

    def resolved(self, table: Table) -> "Specification":
        """Spell the columns as the table does, and settle the family."""
        formula = parse(self.formula, table)
        if formula.response is None:
            raise ModelError(f"The formula {self.formula!r} has no response. Write it as 'y ~ x'.")
        mentioned = [*self.parameter_formulas, *self.priors]
        family = family_named(_family_for(formula.response, table, self.family), mentioned, self.link)
        right_sides = parameter_formulas(self.parameter_formulas, family, formula.response, table)
        text = formula.text
        if errors := formula.response.standard_errors:
            _require_known_sigma(self, family.name, errors, table)
            text = f"{formula.response.text} ~ {read(text)[1].text}"
            right_sides["sigma"] = f"0 + offset(log({errors}))"
        return replace(self, formula=text, family=family.name, link=None, parameter_formulas=right_sides)


Change = Callable[[Specification], Specification]


def parameter_formulas(
    given: Mapping[str, str], family: Family, response: Response, table: Table
) -> dict[str, str]:
    """Put right-hand sides under their parameters' own names, with the columns spelt as in the table."""
    right_sides: dict[str, str] = {}
    for name, text in given.items():
        left, tilde, right = text.partition("~")
        own = parse(right if tilde and left.strip() in (name, "") else text, table)
        covered = called(family, name)
        if not covered:
            raise ModelError(f"The {family.name} family has no {name}. Drop its formula, or change family.")
        if right_sides.keys() & covered:
            raise ModelError(f"There are two formulas for {covered[0]}. Keep one.")
        if own.response or response.column in own.columns:
            raise ModelError(f"The formula for {name} must be a right-hand side without the response.")
        right_sides |= dict.fromkeys(covered, own.text)
    return right_sides


def called(family: Family, name: str) -> list[str]:
    """Return the parameters to which a formula under this name would go."""
    return [own.name for own in family.others if own.spread and name in (own.name, own.group)]


def _require_known_sigma(specification: Specification, family: str, errors: str, table: Table) -> None:
    if family not in WITH_STANDARD_ERRORS:
        raise ModelError(f"se() goes with the normal or student family, not {family}. Change one of them.")
    if "sigma" in specification.parameter_formulas:
        raise ModelError(
            f"In {specification.name!r}, se({errors}) already gives sigma. Drop sigma's formula."
        )
    column = read(errors)[1]
    if column.kind == "column" and table.kind(column.value) != "text":
        values = table.numbers(column.value)
        if (is_bad := values <= 0).any():
            raise InputError(
                f"Column {column.value!r}, row {table.row_numbers[is_bad.argmax()]}: a standard error must "
                f"be above 0, not {values[is_bad][0]:g}. Correct that row, or empty the cell to leave it out."
            )


def _family_for(response: Response, table: Table, given: str | None) -> str:
    plain, link = name_and_link(given) if given else (None, None)
    if response.levels is not None:
        if plain not in (None, "ordinal"):
            raise ModelError(
                f"The response {quote(response.text)} goes with the ordinal family, not {given}."
            )
        return given or "ordinal"
    if response.censoring and given is None and response.standard_errors is None:
        # As R's survreg and brms have it.
        return "normal" if response.censoring.style == "cens" else "weibull"
    if response.trials is not None:
        return given or "binomial"
    if response.standard_errors is not None:
        return given or "normal"
    if given is not None and plain != "binomial":
        return given
    if not response.transformed and has_two_outcomes(table, response.column):
        return f"bernoulli({link or ''})"  # which R calls binomial too
    return given or "normal"


def specification(name: str, entry: Any, defaults: Mapping[str, Any]) -> Specification:
    """Build one candidate from a formula, or from a table of its settings."""
    entry = {"formula": entry} if isinstance(entry, str) else entry
    if not isinstance(entry, Mapping) or "formula" not in entry:
        raise ModelError(f"The candidate {name!r} has no formula. Give it one, as formula = 'y ~ x'.")
    for key in entry:
        if key not in SETTINGS:
            raise ModelError(
                f"The candidate {name!r} has a setting {key!r}. Those known are {', '.join(SETTINGS)}."
            )
    own = entry.get("priors", {})
    priors = {**(defaults["priors"] or {}), **own} if isinstance(own, Mapping) else own
    settings = {**defaults, **entry}
    formulas = {key: settings[key] for key in WITH_FORMULAS if settings.get(key) is not None}
    return Specification(
        name, settings["formula"], settings.get("family"), formulas, priors, settings.get("link")
    )


def applying(given: dict[str, str], family: Any, families: Sequence[Any]) -> dict[str, Any]:
    """Where several families are compared, a parameter's formula is for those that have the parameter."""

    def has(own: Any, name: str) -> bool:
        return bool(called(family_named(own, [name]), name))

    if not all(isinstance(own, str) for own in families):
        return given
    return {
        name: text
        for name, text in given.items()
        if has(family, name) or not any(has(own, name) for own in families)
    }


def with_families(entries: Sequence[tuple[Any, Any]], family: Any) -> list[tuple[str, Any, Any]]:
    """Give each named entry its family, adding the family to a name that two candidates share."""
    families = list(family) if isinstance(family, list | tuple) else [family]
    if len(families) <= 1:
        families = (families or [None]) * len(entries)
    elif any(isinstance(entry, Mapping) and "family" in entry for _, entry in entries):
        raise ModelError("A candidate has a family of its own, so give at most one for all the others.")
    elif len(entries) == 1:
        entries = list(entries) * len(families)
    elif len(entries) != len(families):
        raise ModelError(
            f"There are {len(entries)} formulas and {len(families)} families. Give one family for all, "
            "one for each formula in order, or several with a single formula."
        )
    names = [" ".join(str(name).split()) for name, _ in entries]
    is_mixed = any(own != families[0] for own in families)
    return [
        (f"{name} ({own})" if is_mixed and names.count(name) > 1 else name, entry, own)
        for name, (_, entry), own in zip(names, entries, families, strict=True)
    ]


def read_study(path: str | PathLike[str]) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(unreadable(path, error)) from None
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}. Give each candidate a [table].") from None


def select(specifications: Sequence[Specification], table: Table, most: int = MAX_PARAMETERS) -> Dataset:
    """Take the rows that are complete for every candidate, none of which may have over `most` terms."""
    formulas = [formula for each in specifications for formula in each.formulas()]
    for formula in formulas:  # before any cell is converted, which is slow in a wide table
        if len(formula.terms) > most:
            raise ModelError(
                f"The formula {quote(formula.text)} has {len(formula.terms):,} terms; the most coefficients "
                f"is {most:,}. Use fewer columns."
            )
    responses = list(dict.fromkeys(each.formulas()[0].columns[0] for each in specifications))
    if len(responses) > 1:
        raise ModelError(
            f"The formulas explain both {responses[0]!r} and {responses[1]!r}, but only models of one "
            f"column can be compared. For a transformation, write it in the formula, as log({responses[0]})."
        )
    return take(table, formulas, [name_and_link(str(each.family))[0] == "ordinal" for each in specifications])
