"""How often did the rate of coal-mining disasters change? The model is Green's (1995).

rjmcmc fit custom examples/coal.csv --models examples/change_points.py
"""

import math

import numpy as np

from rjmcmc import Components
from rjmcmc.priors import Gamma, Poisson, Uniform

DAYS = 40907.0  # 1851 to 1962


def poisson_process(theta, components, day):
    """The rate starts at theta[0], and takes each component's value from its position on."""
    total, start, rate, before = 0.0, 0.0, theta[0], 0
    for j in range(len(components)):
        end = components[j, 0]
        events = np.searchsorted(day, end)
        total += (events - before) * math.log(rate) - rate * (end - start)
        start, rate, before = end, components[j, 1], events
    return total + (len(day) - before) * math.log(rate) - rate * (DAYS - start)


def spaced_out(theta, components):
    """Turn k uniform positions into every second one of 2k + 1, which makes short steps rare."""
    start, density = 0.0, 1.0
    for j in range(len(components)):
        density *= (components[j, 0] - start) / DAYS * (4 * j + 6)  # the factors come to (2k + 1)! / k!
        start = components[j, 0]
    return math.log(density * (1 - start / DAYS))


candidates = Components(
    "steps",
    response="day",
    log_likelihood=poisson_process,
    log_prior=spaced_out,
    priors={"first_rate": Gamma(1, 200)},
    component_priors={"position": Uniform(0, DAYS), "rate": Gamma(1, 200)},
    counts=range(31),
    count_prior=Poisson(3),
)
