"""What the tests ask of a case."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc import read_table
from rjmcmc.inference.executors import Inline, Workers
from rjmcmc.models.candidates import as_candidates
from rjmcmc.models.priors.transforms import unconstrain
from rjmcmc.registry import sampler_for
from rjmcmc.samplers.sampler import MODEL, Sampler


class Truth(NamedTuple):
    model: Any
    parameters: dict[str, Any]  # named and padded with 0 as a run's draws are
    data: dict[str, np.ndarray]  # only the response, y, varies between data sets
    hidden: dict[str, Any] | None = None  # what a sampler holds, but its draws do not show


@dataclass(kw_only=True)
class Case(ABC):
    """Candidates whose priors are fixed before the data, and a sampler with some or all of its moves."""

    pairs: int  # data sets for the joint test
    fits: int = 0  # data sets for ranks, which use every move
    sweeps: int = 20  # between the two of a pair
    model_prior: tuple[float, ...]  # uneven, so that dropping it shows
    reuses_samplers: bool = True  # across mutants; if not, those in a sampler's set-up take effect too
    in_tests: bool = True  # on a few data sets; not if that would mostly be compiling
    flat = False  # whether the intercept and log sigma have flat priors

    @property
    @abstractmethod
    def candidates(self) -> Any: ...

    @abstractmethod
    def simulate(self, rng: Generator) -> Truth:
        """Draw a model, its parameters and data, with none of the package's code."""

    @abstractmethod
    def position(self, sampler: Any, truth: Truth) -> np.ndarray:
        """Return the sampler's position at the truth."""

    @abstractmethod
    def statistics(self, sampler: Any, positions: np.ndarray) -> dict[str, np.ndarray]:
        """Return functions of the data and of each row of `positions`."""

    def sampler(self, data: dict) -> Sampler:
        return self.tuned(self.untuned(data))

    def advance(self, sampler: Any, rng: Generator, position: np.ndarray, path: np.ndarray) -> None:
        sampler.advance(rng, self.log_prior, position, path)

    def is_drawn(self, y: np.ndarray) -> bool:
        """Say whether such a response has a sampler. A choice by the data alone leaves calibration exact."""
        return True

    def is_fitted(self, y: np.ndarray) -> bool:
        """Say whether the public API takes such a response."""
        return self.is_drawn(y)

    def row_of(self, truth: Truth, rows: list[dict]) -> int:
        """Find the true model among the rows of a score."""
        return truth.model

    def summaries(self, y: np.ndarray) -> list[float]:
        """Under flat priors, ranks are independent only of what no change of units alters."""
        return [(y[-1] - y.mean()) / y.std()] if self.flat else [y[-1] - y[0], y.mean(), y.std()]

    @cached_property
    def log_prior(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(np.divide(self.model_prior, sum(self.model_prior)))

    def draw_model(self, rng: Generator) -> int:
        return int(np.argmax(self.log_prior + rng.gumbel(size=len(self.log_prior))))

    def indicators(self, positions: np.ndarray) -> np.ndarray:
        return positions[:, [MODEL]] == np.arange(len(self.model_prior))

    def untuned(self, data: dict) -> Any:
        return sampler_for(as_candidates(self.candidates).bind(read_table(data, missing="")))

    def tuned(self, sampler: Sampler) -> Sampler:
        tuning = sampler.adapt(np.random.default_rng, self.log_prior, Workers(Inline()))
        return sampler.tuned(tuning, self.log_prior)


def padded(values: Any, length: int) -> np.ndarray:
    return np.concatenate([values, np.zeros(length - len(values))])


def unconstrained(elements: np.ndarray, theta: Any) -> np.ndarray:
    """Return the z that a sampler holds for parameters theta."""
    z = np.zeros(len(theta))
    for element in elements:
        j, parents = element["index"], element["parents"]
        a, b = (element["arguments"][i] if parents[i] < 0 else theta[parents[i]] for i in (0, 1))
        z[j] = unconstrain(element, theta[j], a, b) * (1 + element["information"] * b * b) ** 0.5
    return z


def g_prior(rng: Generator, columns: np.ndarray, g: float | None) -> np.ndarray:
    """Draw slopes from Zellner's N(0, g (X'X)⁻¹), for X the centred columns; by default with g mixed."""
    g = len(columns) / rng.chisquare(1) if g is None else g
    return np.sqrt(g) * np.linalg.pinv(columns - columns.mean(axis=0)) @ rng.standard_normal(len(columns))
