"""The polynomial sampler.

Flat priors on the intercept and log sigma are the right Haar measure. So the degree, ranks, and whatever
else no change of units alters are exactly calibrated with those two fixed at any values.
"""

from dataclasses import dataclass

import numpy as np

import rjmcmc
from calibration.cases.case import Case, Truth, g_prior, padded
from rjmcmc.samplers.nested import SIGMA, TERMS

X, INTERCEPT, NOISE = np.linspace(-1, 2, 7), 3.0, 0.7
POWERS = np.vander(X, 4, increasing=True)


@dataclass(kw_only=True)
class Degrees(Case):
    model_prior: tuple[float, ...] = (4, 1, 3, 2)
    g: float | None = None
    flat = True

    @property
    def candidates(self):
        return rjmcmc.Polynomial("x", "y", max_degree=3, g=self.g)

    def simulate(self, rng):
        degree = self.draw_model(rng)
        coefficient = padded([INTERCEPT, *NOISE * g_prior(rng, POWERS[:, 1 : degree + 1], self.g)], 4)
        y = rng.normal(POWERS @ coefficient, NOISE)
        return Truth(degree, {"coefficient": coefficient, "sigma": NOISE}, {"x": X, "y": y})

    def position(self, sampler, truth):
        curve = POWERS @ truth.parameters["coefficient"] - sampler.space.level
        orthogonal = sampler.space.basis.at(X)[: truth.model + 1] @ curve
        return padded([truth.model, NOISE, *orthogonal], sampler.width)

    def statistics(self, sampler, positions):
        orthogonal, sigma = positions[:, TERMS:], positions[:, [SIGMA]]
        return {
            "degree": self.indicators(positions),
            "coefficient": orthogonal / sigma,
            "slopes": np.sum((orthogonal[:, 1:] / sigma) ** 2, axis=1) / 10,
            "misfit": (orthogonal - sampler.space.least_squares) / sigma,
            "sigma": np.log(sigma / sampler.space.observed.std()),
        }


CASES = {
    "polynomial": Degrees(pairs=10_000, fits=400, g=3.0),
    "polynomial-zellner-siow": Degrees(pairs=10_000, fits=400),
}
