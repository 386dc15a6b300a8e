"""Laplace's approximation at each mode (Tierney and Kadane 1986), as a first proposal."""

from dataclasses import dataclass

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.models.density import Density
from rjmcmc.numerics.circular import wrapped_where
from rjmcmc.samplers.proposal.fit import MOST_COMPONENTS
from rjmcmc.samplers.proposal.t_mixture import TMixture

_EVEN_WEIGHT = 0.3  # shared evenly among the modes, since Laplace's masses are rough
_EXTRA_DEGREES_OF_FREEDOM = 8.0  # beyond the dimension

# Eigenvalues of the curvature, along axes that were meant to make them 1.
_MOST_PASSES, _NEARLY_ONE = 5, (0.1, 10)
_LEAST_CURVATURE, _LEAST_AT_A_SADDLE, _MOST_CURVATURE = 1e-4, 0.04, 1e6
_WIDEST_AXIS = 10  # in z, beyond the size of the mode itself
_WIDEST_ANGLE = 1.8  # the sd of a uniform one
_MOST_MIRRORED_FALL = 2.0  # of the log density, beyond an edge of the support
_GRADIENT_STEP = 0.25  # each way along an axis, for a central difference


@dataclass(eq=False)
class Mode:
    centre: FloatArray
    log_density: float
    factor: FloatArray  # of the covariance
    angles: BoolArray | None = None

    def __post_init__(self) -> None:
        self.log_mass = self.log_density + np.log(np.diag(self.factor)).sum()
        self.inverse = TMixture(np.ones(1), self.centre[None], self.factor[None], 1).inverses()[0]

    def distance(self, z: FloatArray) -> float:
        return float(self.distances(z))

    def distances(self, points: FloatArray) -> FloatArray:
        """Return the Mahalanobis distance of each row."""
        return np.linalg.norm(wrapped_where(self.angles, points - self.centre) @ self.inverse.T, axis=-1)


def laplace_mixture(modes: list[Mode]) -> TMixture:
    """Put a component at each mode, of a list that starts with the largest."""
    kept = modes[:MOST_COMPONENTS]
    centres, factors = np.array([m.centre for m in kept]), np.array([m.factor for m in kept])
    weights = (1 - _EVEN_WEIGHT) * mass_shares(kept) + _EVEN_WEIGHT / len(kept)
    return TMixture(
        weights, centres, factors, _EXTRA_DEGREES_OF_FREEDOM + centres.shape[1], None, kept[0].angles
    )


def laplace_factor(density: Density, z: FloatArray, log_density: float, widths: FloatArray) -> FloatArray:
    """Return the Cholesky factor of the inverse curvature.

    It is measured over a good part of a width, which copes with kinks and steps, along axes that are
    improved each time, which copes with any correlation.
    """
    axes = np.diag(widths)
    for _ in range(_MOST_PASSES):
        values, vectors = np.linalg.eigh(_curvature(density, z, log_density, axes))
        least = _LEAST_CURVATURE if values.min() > -_LEAST_CURVATURE else _LEAST_AT_A_SADDLE
        values = np.clip(np.abs(values), least, _MOST_CURVATURE)
        axes = axes @ vectors / np.sqrt(values)
        axes /= np.maximum(
            1, np.abs(axes / (_WIDEST_AXIS + np.abs(z[:, None]))).max(axis=0)
        )  # along a plateau
        if values.min() > _NEARLY_ONE[0] and values.max() < _NEARLY_ONE[1]:
            break
    if density.angles is not None:  # a ridge that runs round the circle has no curvature, but it does end
        from_circle = axes[density.angles] / _WIDEST_ANGLE
        axes = axes @ np.linalg.inv(np.linalg.qr(np.vstack([np.eye(len(z)), from_circle])).R)
    upper = np.linalg.qr(axes.T).R
    return upper.T * np.sign(np.diag(upper))


def _curvature(density: Density, z: FloatArray, log_density: float, axes: FloatArray) -> FloatArray:
    """Return minus the Hessian along the columns of `axes`."""
    if density.traits.has_gradient:
        change = (
            density.gradients(z - _GRADIENT_STEP * axes.T) - density.gradients(z + _GRADIENT_STEP * axes.T)
        ) @ axes
        return (change + change.T) / (4 * _GRADIENT_STEP)

    def second_difference(steps: FloatArray) -> FloatArray:
        falls = log_density - np.array([density.at(z + 0.5 * steps), density.at(z - 0.5 * steps)])
        falls = np.where(np.isfinite(falls), falls, np.minimum(falls[::-1], _MOST_MIRRORED_FALL))
        return 4 * falls.sum(axis=0)

    along = second_difference(axes.T)
    curvature = np.diag(along)
    for i in range(1, len(z)):
        curvature[i, :i] = curvature[:i, i] = (
            second_difference(axes.T[i] + axes.T[:i]) - along[i] - along[:i]
        ) / 2
    return curvature


def mass_shares(modes: list[Mode]) -> FloatArray:
    shares = np.exp([mode.log_mass - modes[0].log_mass for mode in modes])
    return shares / shares.sum()
