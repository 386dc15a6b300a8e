"""A toy kind of candidates: is the mean of some N(mean, 1) values 0, or drawn from N(0, 1)?"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from rjmcmc.models.data import complete_rows
from rjmcmc.models.index import ModelIndex
from rjmcmc.models.space import ModelSpace


@dataclass(frozen=True)
class Shift:
    y: str

    def bind(self, table):
        return ShiftSpace(complete_rows(table, [self.y]), self.y)


class ShiftSpace(ModelSpace):
    kind = "shift"
    index = ModelIndex(("centred", "shifted"), np.array([0, 1]))
    gives_densities = True

    def __init__(self, data, y):
        self.data, self.response, self.covariates = data, y, (y,)

    def describe(self):
        return {"kind": self.kind, "y": self.response}

    @classmethod
    def restore(cls, data, description):
        return cls(data, description["y"])

    def priors(self, model):
        return ["mean ~ normal(0, 1)"] if model == 1 else []

    def parameters(self, model, draws):
        return {} if model == 0 else {"mean": draws.variables["mean"]}

    def log_likelihood(self, draws, data):
        return stats.norm.logpdf(data.columns[self.response][:, None], draws.pooled("mean"))

    def moments(self, draws, data):
        mean = np.tile(draws.pooled("mean"), (len(data), 1))
        return mean, np.ones_like(mean)
