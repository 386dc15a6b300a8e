"""Choosing how far to centre parameters whose scale is another parameter.

Left non-centred, those that the data fix closely lie along a thin curved ridge with their scale.
"""

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.density import Density
from rjmcmc.models.priors import transforms

_SCALED = (transforms.NORMAL, transforms.STUDENT, transforms.LAPLACE, transforms.LOG_NORMAL)
_STEP = 0.05


def centred(density: Density, mode: FloatArray) -> Density | None:
    """Return the density with the data's precision for such parameters filled in; None if there are none."""
    elements = density.target.elements.copy()
    scaled = np.isin(elements["kind"], _SCALED) & (elements["parents"][:, 1] >= 0)
    if not scaled.any() or elements["information"].any() or density.traits.has_gradient:
        return None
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
