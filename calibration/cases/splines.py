"""The sampler of splines. For counts the prior of the level follows the data, so here it is fixed."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

import rjmcmc
from calibration.cases.case import Case, Truth, padded
from rjmcmc.models.splines.space import SplineSpace
from rjmcmc.records import Dataset
from rjmcmc.samplers.splines.sampler import SplineSampler
from rjmcmc.samplers.splines.surrogate import first_guess
from rjmcmc.samplers.splines.sweep import CONTROL, FIELDS, POINTS, SIGMA, SITE, G
from testbed.exact_splines import basis

X, INTERVALS, TRIALS, NOISE = np.linspace(0, 1, 7) ** 1.5, 12, 3.0, 0.7
SITES = np.interp(np.linspace(0, len(X) - 1, INTERVALS + 1), np.arange(len(X)), X)
_LARGEST_COUNT = 200  # to choose among data sets by the data alone leaves the posteriors as they are


@dataclass(kw_only=True)
class Knots(Case):
    model_prior: tuple[float, ...] = (1, 3, 2, 4)
    response: str = "normal"
    most_g: float = 225.0
    sweeps: int = 8
    reuses_samplers: bool = False

    @property
    def candidates(self):
        trials = "n" if self.response == "binomial" else None
        return rjmcmc.Spline("x", "y", self.response, len(self.model_prior) - 1, trials)

    def simulate(self, rng):
        while True:
            count, g = self.draw_model(rng), 1 / rng.chisquare(1)
            if g > self.most_g:
                continue
            bounds = np.array([0, *np.sort(1 + rng.permutation(INTERVALS - 1)[:count]), INTERVALS])
            control = np.cumsum([rng.standard_normal(), *np.sqrt(g) * rng.standard_normal(count + 1)])
            curve = basis(X, SITES[bounds]) @ control
            if self.response == "normal":
                y = NOISE * rng.normal(curve)
            elif self.response == "binomial":
                y = rng.binomial(int(TRIALS), expit(curve))
            else:
                y = rng.poisson(np.exp(np.minimum(curve, 20)))
            if self.response == "normal" or (np.ptp(y) > 0 and y.max() <= _LARGEST_COUNT):
                data = {"x": X, "y": y.astype(float), "n": np.full(len(X), TRIALS)}
                return Truth(count, {}, data, {"bounds": bounds, "control": control, "g": g})

    def sampler(self, data):
        """The guide is uneven and the surrogate crude, so that a dropped term shows."""
        space = SplineSpace(self.candidates, Dataset(data, np.arange(len(X))), INTERVALS)
        tuning = {
            "modes": [{"bounds": np.array([0, INTERVALS]), "g": 0.1}],
            "guide": np.arange(INTERVALS + 1) ** 2,
        }
        if space.discrete:
            space.level = 0.0
            tuning |= first_guess(space.pooled(), space.family.logistic)._asdict()
        space.most_g = self.most_g
        sampler = SplineSampler(space)
        sampler.level_sd = 1.0
        return sampler.tuned(tuning, self.log_prior)

    def position(self, sampler, truth):
        space, control, sigma = sampler.space, truth.hidden["control"], 1.0
        if not space.discrete:
            control, sigma = (NOISE * control - space.level) / space.unit, NOISE / space.unit
        points = np.column_stack([truth.hidden["bounds"], control])
        return padded([truth.model, sigma, truth.hidden["g"], *points.flat], sampler.width)

    def statistics(self, sampler, positions):
        """Under flat priors, only what is free of units is calibrated."""
        points, sigma = positions[:, POINTS:].reshape(len(positions), -1, FIELDS), positions[:, [SIGMA]]
        steps = np.diff(points[..., CONTROL]) * (points[:, 1:, SITE] > 0) / sigma
        return {
            "count": self.indicators(positions),
            "site": points[..., SITE] / INTERVALS,
            "first": points[:, 0, CONTROL] / sigma[:, 0],
            "step": steps,
            "steps over their sd": np.sum(steps**2, axis=1) / positions[:, G] / 3,
            "log g": np.log(positions[:, G]) / 2,
            "log sigma": np.log(sigma),
        }


CASES = {
    "spline": Knots(pairs=6000),
    "spline-poisson": Knots(pairs=6000, response="poisson"),
    "spline-binomial": Knots(pairs=9000, response="binomial"),
    "spline-limit": Knots(pairs=8000, most_g=0.6),
    "spline-gap": Knots(pairs=2000, model_prior=(3, 0, 0, 5)),
}
