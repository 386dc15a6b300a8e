"""The result of `effects`."""

from dataclasses import dataclass
from typing import Any

from rjmcmc.comparison.effects import EffectGrid
from rjmcmc.results.prediction import Prediction
from rjmcmc.rows import Row, plain


@dataclass(frozen=True, repr=False)
class Effects(Prediction):
    """A row for each value of a column or, if they were asked for, for each contrast between two."""

    grid: EffectGrid
    quantity: str  # what is averaged, in words
    level: float
    warning: str  # what a figure must be marked with, if anything
    means: list[Row]  # the same as `rows`, unless those are contrasts

    @property
    def has_contrasts(self) -> bool:
        return self.rows is not self.means

    def to_dict(self) -> dict[str, Any]:
        found = {"of": self.grid.of, "by": self.grid.by, "level": self.level}
        return super().to_dict() | found | (plain({"means": self.means}) if self.has_contrasts else {})
