"""The model of the EPRV3 Evidence Challenge (Nelson et al. 2020), for 0 to 3 planets."""

import math

import numpy as np

from rjmcmc import Components
from rjmcmc.priors import Angle, LogUniform, Uniform

ECCENTRICITY_SCALE = 0.2


def sin_cos(x):
    """To 1e-9, for |x| up to 4.2. Calls to the maths library would be most of the likelihood's cost."""
    h = x / 4
    s = h * h
    sin = h * (1 + s * (-1 / 6 + s * (1 / 120 + s * (-1 / 5040 + s * (1 / 362880 - s * (1 / 39916800))))))
    cos = 1 + s * (
        -1 / 2 + s * (1 / 24 + s * (-1 / 720 + s * (1 / 40320 + s * (-1 / 3628800 + s * (1 / 479001600)))))
    )
    sin, cos = 2 * sin * cos, 1 - 2 * sin * sin
    return 2 * sin * cos, 1 - 2 * sin * sin


def halley(anomaly, mean_anomaly, e):
    sin, cos = sin_cos(anomaly)
    error, slope = anomaly - e * sin - mean_anomaly, 1 - e * cos
    return anomaly - error * slope / (slope * slope - 0.5 * error * e * sin)


def log_likelihood(theta, components, day, velocity, rotation, variance):
    """`rotation` and `variance` decompose the noise's covariance, without its jitter."""
    offset, jitter = theta[0], theta[1] - 1
    residual, mean_anomaly, anomaly = velocity - offset, np.empty(len(day)), np.empty(len(day))
    for period, amplitude, e, periastron, phase in components:
        for i, t in enumerate(day):
            turns = t / period + phase / (2 * math.pi)
            mean_anomaly[i] = 2 * math.pi * (turns - np.floor(turns + 0.5))
            anomaly[i] = mean_anomaly[i] + math.copysign(0.85 * e, mean_anomaly[i])
        for _ in range(2 if e < 0.3 else 3 if e < 0.8 else 8):  # Kepler's equation, to 1e-10
            for i in range(len(anomaly)):
                anomaly[i] = halley(anomaly[i], mean_anomaly[i], e)
        along = (amplitude - 1) * math.cos(periastron)
        across = (amplitude - 1) * math.sin(periastron) * math.sqrt(1 - e * e)
        for i in range(len(anomaly)):
            sin, cos = sin_cos(anomaly[i])
            residual[i] -= (along * (cos - e) - across * sin) / (1 - e * cos) + e * along
    total = variance + jitter**2
    return -0.5 * np.sum((rotation @ residual) ** 2 / total + np.log(2 * math.pi * total))


def rayleigh(theta, components):
    """Turn each uniform eccentricity into a Rayleigh one, cut at 1."""
    e, s = components[:, 2], ECCENTRICITY_SCALE
    return np.sum(np.log(e / s**2) - 0.5 * (e / s) ** 2 - math.log1p(-math.exp(-0.5 / s**2)))


def planets(day, velocity, error):
    """Return the candidates, and the data that they take."""
    lag = day[:, None] - day
    covariance = 3 * np.exp(-0.5 * (np.sin(np.pi * lag / 20) ** 2 / 0.25 + lag**2 / 2500)) + np.diag(error**2)
    variance, vectors = np.linalg.eigh(covariance)
    candidates = Components(
        "planets",
        response="velocity",
        log_likelihood=log_likelihood,
        log_prior=rayleigh,
        priors={"offset": Uniform(-1000, 1000), "jitter + 1": LogUniform(1, 100)},
        component_priors={
            "period": LogUniform(1.25, 10_000),
            "amplitude + 1": LogUniform(1, 1000),
            "eccentricity": Uniform(0, 1),
            "periastron": Angle(),
            "phase": Angle(),
        },
        counts=range(4),
        cost="moderate",  # a call takes 10 to 20 µs, so timing could put it in either class
    )
    return candidates, {"day": day, "velocity": velocity, "rotation": vectors.T.copy(), "variance": variance}
