"""A mixture of Student-t densities that stands in for a posterior, in proposals and in bridge sampling."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import inner_kernel
from rjmcmc.numerics.linear import dot
from rjmcmc.numerics.random import draw_category
from rjmcmc.samplers.proposal.marginal_transform import KNOTS, bend_each, bent, unbend, unbend_each


@dataclass(frozen=True)
class TMixture:
    weights: FloatArray
    centres: FloatArray  # (part, dimension)
    factors: FloatArray  # (part, dimension, dimension): lower Cholesky factors of the scale matrices
    nu: float
    bends: FloatArray | None = None  # (part, dimension, 2, knot); centres and factors are then of u, not z

    @classmethod
    def standard(cls, dimension: int) -> "TMixture":
        """Return a stand-in for a reference that has not been fitted."""
        return cls(np.ones(1), np.zeros((1, dimension)), np.eye(dimension)[None], 4.0)

    @property
    def dimension(self) -> int:
        return int(self.centres.shape[1])

    def inverses(self) -> FloatArray:
        # Rows are scaled first, since parameters' widths may differ by many powers of ten.
        widths = np.linalg.norm(self.factors, axis=2, keepdims=True)
        return np.tril(np.linalg.inv(self.factors / widths)) / widths.transpose(0, 2, 1)

    def whitened(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return (part, point, dimension) offsets from each centre in units of its scale, and log dz/du."""
        u, log_jacobians = points[None], np.zeros((len(self.weights), len(points)))
        if self.bends is not None:
            u = np.empty((len(self.weights), *points.shape))
            for c, bends in enumerate(self.bends):
                unbend_each(bends, np.ascontiguousarray(points), u[c], log_jacobians[c])
        return (u - self.centres[:, None]) @ self.inverses().transpose(0, 2, 1), log_jacobians

    def log_peaks(self) -> FloatArray:
        d, nu = self.dimension, self.nu
        constant = math.lgamma((nu + d) / 2) - math.lgamma(nu / 2) - d / 2 * math.log(nu * math.pi)
        return constant + np.log(self.weights) - np.log(np.diagonal(self.factors, 0, 1, 2)).sum(axis=1)

    def log_parts(self, squares: FloatArray, log_jacobians: FloatArray) -> FloatArray:
        """Return each part's log weighted density, from (part, point) squared whitened distances."""
        tails = (self.nu + self.dimension) / 2 * np.log1p(squares / self.nu)
        return self.log_peaks()[:, None] - tails - log_jacobians

    def log_density(self, points: FloatArray) -> FloatArray:
        white, log_jacobians = self.whitened(points)
        return np.logaddexp.reduce(self.log_parts(np.sum(white**2, axis=2), log_jacobians), axis=0)

    def draw(self, rng: Generator, count: int) -> FloatArray:
        part = rng.choice(len(self.weights), count, p=self.weights)
        points = rng.standard_normal((count, self.dimension))
        points *= np.sqrt(self.nu / rng.chisquare(self.nu, (count, 1)))
        for c in np.unique(part):
            own = self.centres[c] + points[part == c] @ self.factors[c].T
            if self.bends is not None:
                bend_each(self.bends[c], own, own[:0])
            points[part == c] = own
        return points

    def part(self, c: int) -> "TMixture":
        bends = None if self.bends is None else self.bends[[c]]
        return TMixture(np.ones(1), self.centres[[c]], self.factors[[c]], self.nu, bends)

    def inflated(self, factor: float) -> "TMixture":
        return replace(self, factors=factor * self.factors)

    def packed(self) -> "PackedProposals":
        return pack([self])


def united(references: list[TMixture], weights: FloatArray) -> TMixture:
    packed = pack(references)
    shares = np.concatenate([weight * each.weights for weight, each in zip(weights, references, strict=True)])
    return TMixture(shares, packed.centres, packed.factors, float(packed.nu.min()), packed.bends)


class PackedProposals(NamedTuple):
    """Several references in flat arrays, for compiled code. Matrices are padded to the largest dimension."""

    first: IntArray  # reference m has the parts from first[m] to first[m + 1]
    nu: FloatArray
    cumulative: FloatArray
    log_peaks: FloatArray
    centres: FloatArray
    factors: FloatArray
    inverses: FloatArray
    bends: FloatArray


def pack(references: list[TMixture]) -> PackedProposals:
    most = max(reference.dimension for reference in references)

    def padded(arrays: list[FloatArray]) -> FloatArray:
        return np.concatenate(
            [np.pad(a, [(0, 0)] + [(0, most - size) for size in a.shape[1:]]) for a in arrays]
        )

    first = np.cumsum([0, *(len(reference.weights) for reference in references)])
    bends = np.zeros((first[-1], most, 2, KNOTS))
    for start, reference in zip(first, references, strict=False):
        if reference.bends is not None:
            bends[start : start + len(reference.bends), : reference.dimension] = reference.bends
    return PackedProposals(
        first,
        np.array([reference.nu for reference in references], dtype=float),
        np.concatenate([np.cumsum(reference.weights) for reference in references]),
        np.concatenate([reference.log_peaks() for reference in references]),
        padded([reference.centres for reference in references]),
        padded([reference.factors for reference in references]),
        padded([reference.inverses() for reference in references]),
        bends,
    )


@inner_kernel
def whiten(packed: PackedProposals, part: int, z: FloatArray, white: FloatArray) -> tuple[float, float]:
    """Fill in z's offset from a part's centre in units of its scale; return its square and log dz/du."""
    log_jacobian, square = unbend(packed.bends[part], z, white), 0.0
    for i in range(len(z)):
        white[i] -= packed.centres[part, i]
    for i in range(len(z) - 1, -1, -1):  # from the end, so that it can work in place
        white[i] = dot(white[: i + 1], packed.inverses[part, i])
        square += white[i] * white[i]
    return square, log_jacobian


@inner_kernel
def colour(packed: PackedProposals, part: int, white: FloatArray, z: FloatArray) -> float:
    """Undo `whiten`, and return log dz/du."""
    log_jacobian = 0.0
    for i in range(len(z)):
        z[i] = packed.centres[part, i] + dot(white[: i + 1], packed.factors[part, i])
        if packed.bends[part, i, 1, 0] > 0:
            z[i], slope, _ = bent(packed.bends[part, i], z[i])
            log_jacobian += math.log(slope)
    return log_jacobian


@inner_kernel
def log_reference(
    packed: PackedProposals, m: int, z: FloatArray, white: FloatArray, logs: FloatArray
) -> float:
    """Return reference m's log density at z, leaving each part's share of it in `logs`."""
    nu, first, peak, total = packed.nu[m], packed.first[m], -math.inf, 0.0
    parts = packed.first[m + 1] - first
    for c in range(parts):
        square, log_jacobian = whiten(packed, first + c, z, white)
        logs[c] = packed.log_peaks[first + c] - 0.5 * (nu + len(z)) * math.log(1 + square / nu) - log_jacobian
        peak = max(peak, logs[c])
    if parts == 1:
        return peak
    for c in range(parts):
        total += math.exp(logs[c] - peak)
    return peak + math.log(total)


@inner_kernel
def draw_reference(rng: Generator, packed: PackedProposals, m: int, white: FloatArray, z: FloatArray) -> None:
    first, nu = packed.first[m], packed.nu[m]
    part = first + draw_category(rng, packed.cumulative[first : packed.first[m + 1]])
    scale = math.sqrt(0.5 * nu / rng.standard_gamma(0.5 * nu))
    for i in range(len(z)):
        white[i] = scale * rng.standard_normal()
    colour(packed, part, white, z)
