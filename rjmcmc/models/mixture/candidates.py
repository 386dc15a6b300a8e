"""What users write to ask for mixtures, and which kind of component that means."""

from collections.abc import Sequence
from dataclasses import dataclass

from rjmcmc.checks import positive_number, whole_number
from rjmcmc.errors import InputError
from rjmcmc.models.mixture.space import MAX_COMPONENTS, MixtureSpace
from rjmcmc.tables import Table
from rjmcmc.words import quote

_FAMILIES = {"normal": "normal", "gaussian": "normal", "poisson": "poisson"}


@dataclass(frozen=True)
class Mixture:
    """Mixtures of 1 to `max_components` components, as rival models.

    The components are normals in the column `y`, or in a list of columns; Poisson distributions, if
    that is the `family`; or normal regressions, given a `formula` in place of `y`.

    Each value of a normal column stands for an interval of width `resolution`. By default that is found
    from the data if any value repeats, and values are otherwise taken as exact.
    """

    y: str | Sequence[str] = ()
    max_components: int = 30
    resolution: float | None = None
    family: str = "normal"
    formula: str | None = None

    def __post_init__(self) -> None:
        most = whole_number("max_components", self.max_components, 1, MAX_COMPONENTS)
        object.__setattr__(self, "max_components", most)
        if self.resolution is not None:
            object.__setattr__(self, "resolution", positive_number("resolution", self.resolution))
        if str(self.family).lower() not in _FAMILIES:
            raise InputError(f"A mixture's family is normal or poisson, not {quote(self.family)}.")
        object.__setattr__(self, "family", _FAMILIES[self.family.lower()])
        if bool(self.columns) == (self.formula is not None):
            raise InputError("Give a mixture either its columns, with --y, or a formula, with -f.")
        if self.family == "poisson" and len(self.columns) != 1:
            raise InputError("A Poisson mixture takes one column of counts. Name it alone, with --y.")
        if self.family == "poisson" and self.resolution is not None:
            raise InputError(
                "Counts are not rounded, so a Poisson mixture takes no resolution. Leave it out."
            )

    @property
    def columns(self) -> tuple[str, ...]:
        try:
            return (self.y,) if isinstance(self.y, str) else tuple(self.y)
        except TypeError:
            raise InputError(f"y is the name of a column, or a list of names; not {quote(self.y)}.") from None

    def bind(self, table: Table) -> MixtureSpace:
        # Imported as needed, so that a fit loads only its own kind.
        if self.formula is not None:
            from rjmcmc.models.mixture.regression import RegressionMixtureSpace

            return RegressionMixtureSpace.of(table, self.formula, self.max_components, self.resolution)
        if len(self.columns) > 1:
            from rjmcmc.models.mixture.multivariate import MultivariateMixtureSpace

            return MultivariateMixtureSpace.of(table, self.columns, self.max_components, self.resolution)
        if self.family == "poisson":
            from rjmcmc.models.mixture.poisson import PoissonMixtureSpace

            return PoissonMixtureSpace.of(table, self.columns[0], self.max_components)
        from rjmcmc.models.mixture.normal import NormalMixtureSpace

        return NormalMixtureSpace.of(table, self.columns[0], self.max_components, self.resolution)
