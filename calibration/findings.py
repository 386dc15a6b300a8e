"""Test statistics in standard errors, and the limit that they are held to."""

from typing import NamedTuple

from scipy.special import ndtri

FALSE_ALARM = 1e-4  # the chance that a correct sampler fails one case


class Finding(NamedTuple):
    """The worst of a case's statistics."""

    data_sets: int
    statistic: str
    z: float
    limit: float

    @classmethod
    def worst(cls, data_sets: int, scores: dict[str, float], looks: int = 1) -> "Finding":
        """Allow for every statistic and every look at it, by Bonferroni's bound. NaN is the worst of all."""
        name = max(scores, key=lambda name: (scores[name] != scores[name], abs(scores[name])))
        return cls(data_sets, name, float(scores[name]), -ndtri(FALSE_ALARM / (2 * len(scores) * looks)))

    @property
    def passed(self) -> bool:
        return abs(self.z) <= self.limit

    def cells(self) -> list[str]:
        return [f"{self.data_sets:,}", self.statistic, f"{self.z:+.1f}", f"{self.limit:.1f}"]
