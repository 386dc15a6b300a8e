"""How many peaks are in a simulated spectrum? It was made with three.

rjmcmc fit custom examples/spectrum.csv --models examples/peaks.py
"""

import numpy as np

from rjmcmc import Components
from rjmcmc.priors import HalfNormal, Uniform


def peaks(theta, components, energy):
    curve = np.zeros(len(energy))
    for centre, height, width in components:
        curve += height * np.exp(-0.5 * ((energy - centre) / width) ** 2)
    return curve, theta[0]


candidates = Components(
    "peaks",
    response="intensity",
    family="normal",
    predictor=peaks,
    priors={"noise": HalfNormal(1)},
    component_priors={"centre": Uniform(0, 10), "height": Uniform(0, 5), "width": Uniform(0.05, 1)},
    counts=range(9),
)
