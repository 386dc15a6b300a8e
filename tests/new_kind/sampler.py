"""Independent draws from the toy kind's posterior."""

import numpy as np
from scipy import special

from rjmcmc.records import Draws
from rjmcmc.samplers.sampler import MODEL, Sampler

MEAN = 1


class ShiftSampler(Sampler):
    width, warm_up, first_round, max_sweeps = 2, 10, 2000, 100_000

    def start(self, rng, model):
        return np.array([model, model * rng.standard_normal()])

    def advance(self, rng, log_prior, position, path):
        y, kept = self.space.observed, self.space.row_weights
        y = y if kept is None else y[kept]
        precision = len(y) + 1
        log_factor = (y.sum() ** 2 / precision - np.log(precision)) / 2
        probability = special.expit(log_factor + log_prior[1] - log_prior[0])
        for row in path:
            if rng.random() < probability:
                row[MODEL], row[MEAN] = 1, rng.normal(y.sum() / precision, precision**-0.5)
            position[:] = row

    def draws(self, positions):
        return Draws(positions[..., MODEL].astype(np.int64), {"mean": positions[..., MEAN]})
