"""A mixture of Student-t densities that stands in for a posterior, in proposals and in bridge sampling."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.numerics.compiler import kernel
from rjmcmc.numerics.random import draw_category


@dataclass(frozen=True)
class Reference:
    weights: FloatArray
    centres: FloatArray  # (part, dimension)
    factors: FloatArray  # (part, dimension, dimension): lower Cholesky factors of the scale matrices
    nu: float

    @property
    def dimension(self) -> int:
        return int(self.centres.shape[1])

    def inverses(self) -> FloatArray:
        # Rows are scaled first, since parameters' widths may differ by many powers of ten.
        widths = np.linalg.norm(self.factors, axis=2, keepdims=True)
        return np.tril(np.linalg.inv(self.factors / widths)) / widths.transpose(0, 2, 1)

    def whitened(self, points: FloatArray) -> FloatArray:
        """Return (part, point, dimension) offsets from each centre, in units of its scale."""
        return (points - self.centres[:, None]) @ self.inverses().transpose(0, 2, 1)

    def log_peaks(self) -> FloatArray:
        d, nu = self.dimension, self.nu
        constant = math.lgamma((nu + d) / 2) - math.lgamma(nu / 2) - d / 2 * math.log(nu * math.pi)
        return constant + np.log(self.weights) - np.log(np.diagonal(self.factors, 0, 1, 2)).sum(axis=1)

    def log_parts(self, squares: FloatArray) -> FloatArray:
        """Return each part's log weighted density, from (part, point) squared whitened distances."""
        return self.log_peaks()[:, None] - (self.nu + self.dimension) / 2 * np.log1p(squares / self.nu)

    def log_density(self, points: FloatArray) -> FloatArray:
        return np.logaddexp.reduce(self.log_parts(np.sum(self.whitened(points) ** 2, axis=2)), axis=0)

    def draw(self, rng: Generator, count: int) -> FloatArray:
        part = rng.choice(len(self.weights), count, p=self.weights)
        points = rng.standard_normal((count, self.dimension))
        points *= np.sqrt(self.nu / rng.chisquare(self.nu, (count, 1)))
        for c in np.unique(part):
            points[part == c] = self.centres[c] + points[part == c] @ self.factors[c].T
        return points

    def widened(self, factor: float) -> "Reference":
        return replace(self, factors=factor * self.factors)

    def packed(self) -> "Packed":
        return pack([self])


class Packed(NamedTuple):
    """Several references in flat arrays, for compiled code. Matrices are padded to the largest dimension."""

    first: IntArray  # reference m has the parts from first[m] to first[m + 1]
    nu: FloatArray
    cumulative: FloatArray
    log_peaks: FloatArray
    centres: FloatArray
    factors: FloatArray
    inverses: FloatArray


def pack(references: list[Reference]) -> Packed:
    most = max(reference.dimension for reference in references)

    def padded(arrays: list[FloatArray]) -> FloatArray:
        return np.concatenate(
            [np.pad(a, [(0, 0)] + [(0, most - size) for size in a.shape[1:]]) for a in arrays]
        )

    return Packed(
        np.cumsum([0, *(len(reference.weights) for reference in references)]),
        np.array([reference.nu for reference in references], dtype=float),
        np.concatenate([np.cumsum(reference.weights) for reference in references]),
        np.concatenate([reference.log_peaks() for reference in references]),
        padded([reference.centres for reference in references]),
        padded([reference.factors for reference in references]),
        padded([reference.inverses() for reference in references]),
    )


@kernel
def whiten(packed: Packed, part: int, z: FloatArray, white: FloatArray) -> float:
    """Fill in z's offset from a part's centre in units of its scale, and return its squared length."""
    square, centre = 0.0, packed.centres[part]
    for i in range(len(z)):
        total, row = 0.0, packed.inverses[part, i]
        for j in range(i + 1):
            total += row[j] * (z[j] - centre[j])
        white[i] = total
        square += total * total
    return square


@kernel
def colour(packed: Packed, part: int, white: FloatArray, z: FloatArray) -> None:
    """Undo `whiten`."""
    for i in range(len(z)):
        total, row = 0.0, packed.factors[part, i]
        for j in range(i + 1):
            total += row[j] * white[j]
        z[i] = packed.centres[part, i] + total


@kernel
def log_reference(packed: Packed, m: int, z: FloatArray, white: FloatArray, logs: FloatArray) -> float:
    """Return reference m's log density at z, leaving each part's share of it in `logs`."""
    nu, first, peak, total = packed.nu[m], packed.first[m], -math.inf, 0.0
    parts = packed.first[m + 1] - first
    for c in range(parts):
        square = whiten(packed, first + c, z, white)
        logs[c] = packed.log_peaks[first + c] - 0.5 * (nu + len(z)) * math.log1p(square / nu)
        peak = max(peak, logs[c])
    if parts == 1:
        return peak
    for c in range(parts):
        total += math.exp(logs[c] - peak)
    return peak + math.log(total)


@kernel
def draw_reference(rng: Generator, packed: Packed, m: int, white: FloatArray, z: FloatArray) -> None:
    first, nu = packed.first[m], packed.nu[m]
    part = first + draw_category(rng, packed.cumulative[first : packed.first[m + 1]])
    scale = math.sqrt(0.5 * nu / rng.standard_gamma(0.5 * nu))
    for i in range(len(z)):
        white[i] = scale * rng.standard_normal()
    colour(packed, part, white, z)
