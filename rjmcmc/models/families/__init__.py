"""The distributions that a response may follow. A named subclass of Family in any file here adds one."""

from collections.abc import Collection
from importlib import import_module
from pkgutil import iter_modules

from rjmcmc.errors import ModelError
from rjmcmc.models.families.family import Family


def defined() -> dict[str, Family]:
    return {
        kind.name: kind()
        for file in iter_modules(__path__)
        for kind in vars(import_module(f"{__name__}.{file.name}")).values()
        if isinstance(kind, type) and issubclass(kind, Family) and "name" in vars(kind)
    }


FAMILIES = defined()


def family_named(name: str, mentioned: Collection[str] = ()) -> Family:
    """`mentioned` are the names that the user gave priors, formulas or values, which may choose a form."""
    key = "-".join(str(name).lower().replace("_", " ").split())
    for family in FAMILIES.values():
        if key in (family.name, *vars(type(family)).get("aliases", ())):  # a subclass inherits none
            return _form(family, mentioned)
    raise ModelError(f"There is no family {name!r}. Choose from {', '.join(FAMILIES)}.")


def _form(family: Family, mentioned: Collection[str]) -> Family:
    other = FAMILIES[family.form_with_sigma] if family.form_with_sigma else family
    sd = other.residual_sd
    return other if sd and (sd.name in mentioned or sd.precision in mentioned) else family
