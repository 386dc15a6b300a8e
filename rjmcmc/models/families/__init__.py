"""The distributions that a response may follow. A named subclass of Family in any file here adds one."""

import re
from collections.abc import Collection
from importlib import import_module
from pkgutil import iter_modules

from rjmcmc.errors import ModelError
from rjmcmc.formulas import Response
from rjmcmc.models.families.censored import Censored
from rjmcmc.models.families.family import Family
from rjmcmc.models.families.linked import Linked
from rjmcmc.models.families.links import LINK_NAMES
from rjmcmc.models.families.ordinal import Ordinal
from rjmcmc.models.families.transformed import on_recorded_scale
from rjmcmc.models.response import other_ends_of
from rjmcmc.records import Dataset
from rjmcmc.words import quote

_WITH_LINK = re.compile(r"""([^()]*)\(\s*(?:link\s*=\s*)?["']?([^()"'\s]*)["']?\s*\)\s*""")


def defined() -> dict[str, Family]:
    return {
        kind.name: kind()
        for file in iter_modules(__path__)
        for kind in vars(import_module(f"{__name__}.{file.name}")).values()
        if isinstance(kind, type) and issubclass(kind, Family) and "name" in vars(kind)
    }


FAMILIES = defined()


def family_named(name: str, mentioned: Collection[str] = (), link: str | None = None) -> Family:
    """Find a family, whose name may give its link, as in "binomial(probit)".

    `mentioned` are the names that the user gave priors, formulas or values, which may choose a form.
    """
    plain, link = name_and_link(name, link)
    other = FAMILIES[FAMILIES[plain].form_with_sigma or plain]
    sd = other.residual_sd
    family = other if sd and (sd.name in mentioned or sd.precision in mentioned) else FAMILIES[plain]
    if link is None or link == LINK_NAMES[family.link]:
        return family
    allowed = [LINK_NAMES[each] for each in family.allowed_links or [family.link]]
    if link not in allowed:
        raise ModelError(f"The {family.name} family has no link {quote(link)}. Use {' or '.join(allowed)}.")
    chosen = LINK_NAMES.index(link)
    return Ordinal(chosen) if isinstance(family, Ordinal) else Linked(family, chosen)


def name_and_link(name: str, link: str | None = None) -> tuple[str, str | None]:
    """Return a family's key in FAMILIES, and the link that is given with its name or beside it."""
    match = _WITH_LINK.fullmatch(str(name).lower())
    typed, own = (match[1], match[2] or None) if match else (str(name).lower(), None)
    link = own if link is None else str(link).strip().lower()
    if own not in (None, link):
        raise ModelError(f"The family {quote(name)} has a link already, so it cannot take {quote(link)}.")
    key = "-".join(typed.replace("_", " ").split())
    for family in FAMILIES.values():
        if key in (family.name, *vars(type(family)).get("aliases", ())):  # a subclass inherits none
            return family.name, link
    raise ModelError(f"There is no family {name!r}. Choose from {', '.join(FAMILIES)}.")


def fitted_family(name: str, response: Response, data: Dataset) -> Family:
    """Return a family in the form that a response needs: for its levels, transformation and censoring."""
    family = on_recorded_scale(family_named(name).for_response(data, response.column), response)
    return family if other_ends_of(data, response.column) is None else Censored(family, response.increasing)
