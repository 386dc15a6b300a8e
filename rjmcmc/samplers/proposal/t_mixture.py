"""A Student-t mixture that approximates a posterior: independence proposal and bridge density."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.errors import require
from rjmcmc.jit.decorators import inner_kernel
from rjmcmc.numerics.circular import wrapped, wrapped_where
from rjmcmc.numerics.linear import dot
from rjmcmc.numerics.random import draw_category
from rjmcmc.samplers.proposal.marginal_transform import KNOTS, forward, forward_each, inverse, inverse_each


@dataclass(frozen=True)
class TMixture:
    weights: FloatArray
    centres: FloatArray  # (component, dimension)
    factors: FloatArray  # (component, dimension, dimension): lower Cholesky factors of the scale matrices
    nu: float
    splines: FloatArray | None = (
        None  # (component, dimension, 2, knot); centres and factors are then of u, not z
    )
    # Which coordinates are angles. A component reaches half a turn each way, and draws beyond are refused.
    angles: BoolArray | None = None

    @classmethod
    def standard(cls, dimension: int) -> "TMixture":
        """Return a placeholder for a proposal that has not been fitted."""
        return cls(np.ones(1), np.zeros((1, dimension)), np.eye(dimension)[None], 4.0)

    def state(self) -> dict[str, Any]:
        """Return what `restored` needs, as JSON values and arrays."""
        stored = {
            name: value for name, value in vars(self).items() if name != "angles"
        }  # the priors know those
        return stored | {"nu": float(self.nu)}

    @classmethod
    def restored(cls, state: dict[str, Any], dimension: int, angles: BoolArray | None = None) -> "TMixture":
        """Raise ValueError unless the arrays have the shapes that compiled code will assume."""
        mixture = cls(**state, angles=angles)
        shape = len(mixture.weights), dimension
        require(mixture.weights.ndim == 1 and shape[0] and mixture.centres.shape == shape)
        require(mixture.factors.shape == (*shape, dimension) and 0 < mixture.nu < np.inf)
        require(mixture.splines is None or mixture.splines.shape == (*shape, 2, KNOTS))
        require(np.all(np.diagonal(mixture.factors, 0, 1, 2)))
        return mixture

    @property
    def dimension(self) -> int:
        return int(self.centres.shape[1])

    def inverses(self) -> FloatArray:
        # Rows are scaled first, since parameters' widths may differ by many powers of ten.
        widths = np.linalg.norm(self.factors, axis=2, keepdims=True)
        return np.tril(np.linalg.inv(self.factors / widths)) / widths.transpose(0, 2, 1)

    def whitened(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return (component, point, dimension) points in each component's standard units, and log dz/du."""
        u, log_jacobians = points[None], np.zeros((len(self.weights), len(points)))
        if self.splines is not None:
            u = np.empty((len(self.weights), *points.shape))
            for c, splines in enumerate(self.splines):
                inverse_each(splines, np.ascontiguousarray(points), u[c], log_jacobians[c])
        return wrapped_where(self.angles, u - self.centres[:, None]) @ self.inverses().transpose(
            0, 2, 1
        ), log_jacobians

    def log_peaks(self) -> FloatArray:
        d, nu = self.dimension, self.nu
        constant = math.lgamma((nu + d) / 2) - math.lgamma(nu / 2) - d / 2 * math.log(nu * math.pi)
        return constant + np.log(self.weights) - np.log(np.diagonal(self.factors, 0, 1, 2)).sum(axis=1)

    def log_components(self, squares: FloatArray, log_jacobians: FloatArray) -> FloatArray:
        """Return log weighted densities, from (component, point) squared whitened distances."""
        tails = (self.nu + self.dimension) / 2 * np.log1p(squares / self.nu)
        return self.log_peaks()[:, None] - tails - log_jacobians

    def log_density(self, points: FloatArray) -> FloatArray:
        white, log_jacobians = self.whitened(points)
        return np.logaddexp.reduce(self.log_components(np.sum(white**2, axis=2), log_jacobians), axis=0)

    def draw(self, rng: Generator, count: int) -> FloatArray:
        component = rng.choice(len(self.weights), count, p=self.weights)
        points = rng.standard_normal((count, self.dimension))
        points *= np.sqrt(self.nu / rng.chisquare(self.nu, (count, 1)))
        for c in np.unique(component):
            own = self.centres[c] + points[component == c] @ self.factors[c].T
            if self.splines is not None:
                forward_each(self.splines[c], own, own[:0])
            points[component == c] = own
        return points

    def component(self, c: int) -> "TMixture":
        splines = None if self.splines is None else self.splines[[c]]
        return TMixture(np.ones(1), self.centres[[c]], self.factors[[c]], self.nu, splines, self.angles)

    def largest(self, count: int) -> "TMixture":
        """Return the mixture of at most so many of the heaviest components."""
        kept = np.argsort(-self.weights, kind="stable")[:count]
        weights, splines = self.weights[kept], None if self.splines is None else self.splines[kept]
        return TMixture(
            weights / weights.sum(), self.centres[kept], self.factors[kept], self.nu, splines, self.angles
        )

    def inflated(self, factor: float) -> "TMixture":
        return replace(self, factors=factor * self.factors)

    def packed(self) -> "PackedProposals":
        return pack([self])


def united(proposals: list[TMixture], weights: FloatArray) -> TMixture:
    packed = pack(proposals)
    shares = np.concatenate([weight * each.weights for weight, each in zip(weights, proposals, strict=True)])
    splines = packed.splines if packed.splines.any() else None
    return TMixture(
        shares, packed.centres, packed.factors, float(packed.nu.min()), splines, proposals[0].angles
    )


class PackedProposals(NamedTuple):
    """Several proposals in flat arrays, for compiled code. Matrices are padded to the largest dimension."""

    first: IntArray  # proposal m has the components from first[m] to first[m + 1]
    nu: FloatArray
    cumulative: FloatArray
    log_peaks: FloatArray
    centres: FloatArray
    factors: FloatArray
    inverses: FloatArray
    splines: FloatArray
    angles: BoolArray  # (component, dimension)


def pack(proposals: list[TMixture]) -> PackedProposals:
    most = max(proposal.dimension for proposal in proposals)

    def padded(arrays: list[FloatArray]) -> FloatArray:
        return np.concatenate(
            [np.pad(a, [(0, 0)] + [(0, most - size) for size in a.shape[1:]]) for a in arrays]
        )

    first = np.cumsum([0, *(len(proposal.weights) for proposal in proposals)])
    splines = np.zeros((first[-1], most, 2, KNOTS))
    angles = np.zeros((first[-1], most), dtype=bool)
    for start, proposal in zip(first, proposals, strict=False):
        if proposal.splines is not None:
            splines[start : start + len(proposal.splines), : proposal.dimension] = proposal.splines
        if proposal.angles is not None:
            angles[start : start + len(proposal.weights), : proposal.dimension] = proposal.angles
    return PackedProposals(
        first,
        np.array([proposal.nu for proposal in proposals], dtype=float),
        np.concatenate([np.cumsum(proposal.weights) for proposal in proposals]),
        np.concatenate([proposal.log_peaks() for proposal in proposals]),
        padded([proposal.centres for proposal in proposals]),
        padded([proposal.factors for proposal in proposals]),
        padded([proposal.inverses() for proposal in proposals]),
        splines,
        angles,
    )


@inner_kernel
def whiten(packed: PackedProposals, component: int, z: FloatArray, white: FloatArray) -> tuple[float, float]:
    """Overwrite `white` with z in a component's standard units; return its square and log dz/du."""
    log_jacobian, square = inverse(packed.splines[component], z, white), 0.0
    for i in range(len(z)):
        white[i] -= packed.centres[component, i]
        if packed.angles[component, i]:
            white[i] = wrapped(white[i])
    for i in range(len(z) - 1, -1, -1):  # from the end, so that it can work in place
        white[i] = dot(white[: i + 1], packed.inverses[component, i])
        square += white[i] * white[i]
    return square, log_jacobian


@inner_kernel
def unwhiten(packed: PackedProposals, component: int, white: FloatArray, z: FloatArray) -> float:
    """Undo `whiten`: overwrite z, and return log dz/du."""
    log_jacobian = 0.0
    for i in range(len(z)):
        z[i] = packed.centres[component, i] + dot(white[: i + 1], packed.factors[component, i])
        if packed.splines[component, i, 1, 0] > 0:
            z[i], slope, _ = forward(packed.splines[component, i], z[i])
            log_jacobian += math.log(slope)
    return log_jacobian


@inner_kernel
def is_within_reach(packed: PackedProposals, component: int, z: FloatArray) -> bool:
    """Say whether `whiten` undoes the `unwhiten` that gave z: whether no angle went past half a turn."""
    found = True
    for i in range(len(z)):
        found &= not (packed.angles[component, i] and abs(z[i] - packed.centres[component, i]) >= math.pi)
    return found


@inner_kernel
def draw_component(rng: Generator, packed: PackedProposals, m: int, log_q: float, logs: FloatArray) -> int:
    """Draw a component of proposal m by its responsibility, given what `log_proposal_density` found."""
    c, left = 0, rng.random()
    while c < packed.first[m + 1] - packed.first[m] - 1 and math.exp(logs[c] - log_q) <= left:
        left -= math.exp(logs[c] - log_q)
        c += 1
    return c


@inner_kernel
def log_proposal_density(
    packed: PackedProposals, m: int, z: FloatArray, white: FloatArray, logs: FloatArray
) -> float:
    """Return proposal m's log density at z, and each component's term in `logs`. Overwrites `white`."""
    nu, first, peak, total = packed.nu[m], packed.first[m], -math.inf, 0.0
    components = packed.first[m + 1] - first
    for c in range(components):
        square, log_jacobian = whiten(packed, first + c, z, white)
        logs[c] = packed.log_peaks[first + c] - 0.5 * (nu + len(z)) * math.log(1 + square / nu) - log_jacobian
        peak = max(peak, logs[c])
    if components == 1:
        return peak
    for c in range(components):
        total += math.exp(logs[c] - peak)
    return peak + math.log(total)


@inner_kernel
def draw_proposal(rng: Generator, packed: PackedProposals, m: int, white: FloatArray, z: FloatArray) -> bool:
    """Overwrite z with a draw from proposal m, and `white` with its standard units. False refuses it."""
    first, nu = packed.first[m], packed.nu[m]
    component = first + draw_category(rng, packed.cumulative[first : packed.first[m + 1]])
    scale = math.sqrt(0.5 * nu / rng.standard_gamma(0.5 * nu))
    for i in range(len(z)):
        white[i] = scale * rng.standard_normal()
    unwhiten(packed, component, white, z)
    return is_within_reach(packed, component, z)
