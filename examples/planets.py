"""How many planets tug at a star? The velocities were simulated with two.

rjmcmc fit custom examples/velocities.csv --models examples/planets.py
"""

import math

import numpy as np

from rjmcmc import Components
from rjmcmc.priors import Angle, HalfNormal, LogUniform, Normal, TruncatedNormal


def true_anomaly(mean_anomaly, e):
    """Solve Kepler's equation by Newton's method."""
    anomaly = mean_anomaly + 0.85 * math.copysign(e, math.sin(mean_anomaly))
    for _ in range(30):
        step = (anomaly - e * math.sin(anomaly) - mean_anomaly) / (1 - e * math.cos(anomaly))
        anomaly -= step
        if abs(step) < 1e-4:
            break
    return 2 * math.atan(math.sqrt((1 + e) / (1 - e)) * math.tan(anomaly / 2))


def radial_velocity(theta, components, day, error):
    offset, jitter = theta
    velocity = np.full(len(day), offset)
    for period, amplitude, e, periastron, phase in components:
        for i in range(len(day)):
            angle = true_anomaly(2 * math.pi * day[i] / period + phase, e) + periastron
            velocity[i] += amplitude * (math.cos(angle) + e * math.cos(periastron))
    return velocity, np.sqrt(error**2 + jitter**2)


candidates = Components(
    "planets",
    response="velocity",
    family="normal",
    predictor=radial_velocity,
    priors={"offset": Normal(0, 10), "jitter": HalfNormal(5)},
    component_priors={
        "period": LogUniform(2, 500),
        "amplitude": LogUniform(0.5, 50),
        "eccentricity": TruncatedNormal(0, 0.25, low=0, high=0.95),
        "periastron": Angle(),
        "phase": Angle(),
    },
    counts=range(4),
    order_by="period",
)
