"""The components sampler, on two counts that depend on the parts' heights either side of 0."""

from dataclasses import dataclass

import numpy as np

import rjmcmc
from calibration.cases.case import Case, Truth, padded, unconstrained
from rjmcmc.priors import Gamma, LogNormal, Normal
from rjmcmc.samplers.components.state import LOG_LIKELIHOOD, Z
from rjmcmc.samplers.components.sweep import BIRTH, FITTED_SPLIT, INSERTION, KINDS, SPLIT

MOST, SIDE, TRIALS = 4, np.array([-2.0, 2.0]), np.full(2, 2.0)
_tuned: dict = {}  # by model prior and data, since the cases differ only in the moves that they keep


def chances(theta, components, side, trials):
    total = np.full(len(side), 0.1)
    for j in range(len(components)):
        total += components[j, 1] * (1 + np.tanh(side * components[j, 0]))
    return total / (1 + total), trials


PARTS = rjmcmc.Components(
    "parts",
    response="y",
    family="binomial",
    predictor=chances,
    priors={"scale": LogNormal(-0.5, 0.5)},
    component_priors={"place": Normal(0, "scale"), "height": Gamma(2, 3)},
    counts=range(MOST + 1),
)


@dataclass(kw_only=True)
class Counts(Case):
    model_prior: tuple[float, ...] = (1, 3, 6, 2, 1)
    kinds: tuple[int, ...] = tuple(range(len(KINDS)))
    mode_jumps: int = 0  # and as many joint random walks; every sweep also walks
    sweeps: int = 5
    candidates = PARTS

    def simulate(self, rng):
        k, scale = self.draw_model(rng), rng.lognormal(-0.5, 0.5)
        place, height = np.sort(rng.normal(0, scale, k)), rng.gamma(2, 1 / 3, k)
        p, _ = chances([scale], np.column_stack([place, height]), SIDE, TRIALS)
        parameters = {"scale": scale, "place": padded(place, MOST), "height": padded(height, MOST)}
        y = rng.binomial(TRIALS.astype(int), p).astype(float)
        return Truth(k, parameters, {"side": SIDE, "trials": TRIALS, "y": y})

    def sampler(self, data):
        if (key := (self.model_prior, *data["y"])) not in _tuned:
            _tuned[key] = super().sampler(data)
        return _tuned[key]

    def advance(self, sampler, rng, position, path):
        kinds = np.cumsum([kind in self.kinds for kind in range(len(KINDS))], dtype=float)
        sampler._moves = sampler._moves._replace(
            kinds=kinds, tries=10 * bool(self.kinds), mode_jumps=self.mode_jumps
        )
        super().advance(sampler, rng, position, path)

    def position(self, sampler, truth):
        k, drawn = truth.model, truth.parameters
        theta = np.append(drawn["scale"], np.column_stack([drawn["place"], drawn["height"]])[:k])
        return sampler.position_at(k, unconstrained(sampler.layout.parameters(k).elements, theta))

    def statistics(self, sampler, positions):
        parts = sampler.layout.rows(positions[:, Z:])
        # Each column is sorted alone, since the order of the parts is the sampler's own choice.
        ordered = np.nan_to_num(np.sort(np.where(parts != 0, parts, np.nan), axis=1))
        return {
            "count": self.indicators(positions),
            "scale": positions[:, Z],
            "place": ordered[..., 0],
            "height": ordered[..., 1],
            "place by height": np.sum(parts[..., 0] * parts[..., 1], axis=1),
            "log-likelihood": positions[:, LOG_LIKELIHOOD] / 3,
        }


CASES = {
    "components": Counts(pairs=5000, fits=200, mode_jumps=2),
    "components-births": Counts(pairs=5000, kinds=(BIRTH,)),
    "components-insertions": Counts(pairs=20_000, kinds=(INSERTION,)),
    "components-splits": Counts(pairs=5000, kinds=(SPLIT,)),
    "components-fitted-splits": Counts(pairs=5000, kinds=(FITTED_SPLIT,)),
    "components-mode-jumps": Counts(pairs=5000, kinds=(), mode_jumps=2),
    "components-walk": Counts(pairs=5000, kinds=()),
    "components-gap": Counts(pairs=5000, model_prior=(1, 3, 0, 4, 2)),
}
