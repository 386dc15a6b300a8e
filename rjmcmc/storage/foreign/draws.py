"""What is read from another tool's files."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from rjmcmc.arrays import FloatArray, IntArray


@dataclass(frozen=True)
class ForeignDraws:
    """One model, fitted elsewhere."""

    name: str
    log_likelihood: NDArray[Any]  # (chain, draw, observation), in the file's own precision
    observed: FloatArray | None = None  # the response in the same order, if the file has it
    files: tuple[Path, ...] = ()
    parameters: dict[str, NDArray[Any]] = field(default_factory=dict)  # each is (chain, draw, ...)
    labels: list[tuple[Any, ...]] | None = None  # each observation's coordinates, if it has any
    response_order: IntArray | None = None  # of the observations, if the file's response has another one

    def reordered(self, order: IntArray) -> "ForeignDraws":
        return replace(
            self,
            log_likelihood=self.log_likelihood[:, :, order],
            observed=None if self.observed is None else self.observed[order],
            labels=self.labels and [self.labels[j] for j in order],
            response_order=None,
        )
