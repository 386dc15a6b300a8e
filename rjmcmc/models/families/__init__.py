"""The distributions that a response may follow. Defining a named subclass of Family adds one."""

from rjmcmc.errors import ModelError
from rjmcmc.models.families import continuous, counts
from rjmcmc.models.families.family import Family

FAMILIES: dict[str, Family] = {
    kind.name: kind()
    for module in (continuous, counts)
    for kind in vars(module).values()
    if isinstance(kind, type) and issubclass(kind, Family) and "name" in vars(kind)
}
_OTHER_NAMES = {
    "gaussian": "normal",
    "t": "student",
    "student-t": "student",
    "log-normal": "lognormal",
    "logistic": "bernoulli",
    "negativebinomial": "negative-binomial",
    "negbinomial": "negative-binomial",
}


def family_named(name: str) -> Family:
    key = "-".join(str(name).lower().replace("_", " ").split())
    if (key := _OTHER_NAMES.get(key, key)) not in FAMILIES:
        raise ModelError(f"There is no family {name!r}. Choose from {', '.join(FAMILIES)}.")
    return FAMILIES[key]
