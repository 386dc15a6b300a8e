"""Choosing how far to centre parameters whose scale is another parameter.

Left non-centred, those that the data fix closely lie along a thin curved ridge with their scale.
"""

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.models.density import Density
from rjmcmc.models.priors import transforms

_SCALED = (transforms.NORMAL, transforms.STUDENT, transforms.LAPLACE, transforms.LOG_NORMAL)
_STEP = 0.05


def has_scaled_parameters(density: Density) -> bool:
    """Say whether some parameter's scale is another, and the model has not centred it already."""
    elements = density.target.elements
    return bool(
        _is_scaled(elements).any() and not elements["information"].any() and not density.traits.has_gradient
    )


def _is_scaled(elements: np.ndarray) -> BoolArray:
    return np.isin(elements["kind"], _SCALED) & (elements["parents"][:, 1] >= 0)


def centred(density: Density, mode: FloatArray) -> Density:
    """Return the density with the data's precision for such parameters filled in."""
    elements = density.target.elements.copy()
    scaled = _is_scaled(elements)
    theta, steps = np.zeros(len(mode)), _STEP * np.eye(len(mode))[elements["index"][scaled]]
    transforms.constrain(elements, mode, theta)
    second_difference = 2 * density.at(mode[None]) - density.at(mode + steps) - density.at(mode - steps)
    from_data = np.where(
        np.isfinite(second_difference), np.maximum(second_difference / _STEP**2 - 1, 0), 0
    )  # the prior gives 1
    elements["information"][scaled] = from_data / theta[elements["parents"][scaled, 1]] ** 2
    return Density(density.target._replace(elements=elements), density.traits)


def uncentred(density: Density, z: FloatArray) -> FloatArray:
    """Return rows of a centred density's z as the model's own."""
    elements, theta, z = density.target.elements, np.zeros(z.shape), np.array(z, order="C")
    transforms.constrain_each(elements, z, theta)
    moved = elements[elements["information"] > 0]
    z[:, moved["index"]] /= np.sqrt(1 + moved["information"] * theta[:, moved["parents"][:, 1]] ** 2)
    return z
