"""How many planets tug at a star? The velocities were simulated with two.

rjmcmc fit custom examples/velocities.csv --models examples/planets.py
"""

import math

import numpy as np

from rjmcmc import Components
from rjmcmc.priors import Angle, HalfNormal, LogUniform, Normal, TruncatedNormal


def true_anomaly(mean_anomaly, e):
    """Return its cosine and sine, having solved Kepler's equation by Newton's method."""
    anomaly = mean_anomaly
    for _ in range(30):
        cos, sin = math.cos(anomaly), math.sin(anomaly)
        step = (anomaly - e * sin - mean_anomaly) / (1 - e * cos)
        anomaly -= max(-1.0, min(step, 1.0))
        if abs(step) < 1e-3:
            break
    cos, sin = cos + step * sin, sin - step * cos
    return (cos - e) / (1 - e * cos), math.sqrt(1 - e * e) * sin / (1 - e * cos)


def radial_velocity(theta, components, day, error):
    offset, jitter = theta
    velocity = np.full(len(day), offset)
    for period, amplitude, e, periastron, phase in components:
        along, across = amplitude * math.cos(periastron), amplitude * math.sin(periastron)
        for i in range(len(day)):
            cos, sin = true_anomaly(2 * math.pi * day[i] / period + phase, e)
            velocity[i] += along * (cos + e) - across * sin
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
    cost="moderate",  # a call takes about 10 µs; as "cheap", the search would make six times as many
)
