"""What a comparison finds, before any of it is laid out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from rjmcmc.arrays import IntArray
from rjmcmc.comparison.caveats import Caveats
from rjmcmc.records import Note
from rjmcmc.rows import Row


@dataclass(frozen=True, repr=False)
class Comparison:
    rows: list[Row]
    notes: list[Note]
    averaged: Row | None  # None if the rows come from several files
    inclusion: dict[str, tuple[float, float]]  # of each term, with its error
    observations: int
    dropped_rows: int
    response: str
    diagnostics: Row
    pointwise: Mapping[str, dict[str, Any]]  # by name: each observation's elpd_loo, pareto_k and variance
    row_numbers: IntArray  # of the observations in the user's table
    sensitivity: Row | None = None
    grouped_by: str | None = None
    changes: list[Row] | None = None  # of a series
    clusters: list[Row] | None = None  # of a mixture: each number of components that hold data
    caveats: Caveats = field(default_factory=Caveats)

    @property
    def converged(self) -> bool:
        return bool(self.diagnostics["converged"])

    @cached_property
    def labels(self) -> dict[str, str]:
        """What is printed for each model's name: that name or, if it is long, a short label such as M2."""
        return {row["name"]: row["label"] for row in self.rows}

    @property
    def median_model(self) -> list[str] | None:
        """The terms that are more likely in than out (Barbieri and Berger 2004); None unless for subsets."""
        if not self.inclusion:
            return None
        return [term for term, (share, _) in self.inclusion.items() if share > 0.5]
