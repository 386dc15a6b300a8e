"""The components sampler, on two counts that depend on the parts' heights either side of 0."""

from dataclasses import dataclass, replace

import numpy as np

import rjmcmc
from calibration.cases.case import Case, Truth, padded, unconstrained
from rjmcmc.priors import Angle, Gamma, LogNormal, Normal
from rjmcmc.samplers.components.ladder import Ladder
from rjmcmc.samplers.components.state import CELL, LOG_LIKELIHOOD, Z
from rjmcmc.samplers.components.steps import BIRTH, CHANGES, FITTED_SPLIT, INSERTION, SPLIT
from rjmcmc.samplers.components.tuning import part_angles
from rjmcmc.samplers.proposal.t_mixture import TMixture
from rjmcmc.samplers.sampler import MODEL

MOST, SIDE, TRIALS = 4, np.array([-2.0, 2.0]), np.full(2, 2.0)
_tuned: dict = {}  # by candidates, model prior and data, since the cases differ only in their moves


def chances(theta, components, side, trials):
    total = np.full(len(side), 0.1)
    for j in range(len(components)):
        total += components[j, 1] * (1 + np.tanh(side * components[j, 0]))
    return total / (1 + total), trials


def chances_of_two_kinds(theta, steps, waves, side, trials):
    p, _ = chances(theta, steps, side, trials)
    for j in range(len(waves)):
        p = p ** np.exp(waves[j, 1] * np.cos(side + waves[j, 0]))
    return p, trials


def chances_on_a_baseline(theta, components, side, trials):
    total = np.full(len(side), np.log(theta[0]))
    for j in range(len(components)):
        total += 2 * components[j, 1] * np.tanh(side + components[j, 0])
    return 1 / (1 + np.exp(-total)), trials


_STEP = {"place": Normal(0, "scale"), "height": Gamma(2, 3)}
_COMMON = {"response": "y", "family": "binomial", "priors": {"scale": LogNormal(-0.5, 0.5)}}
PARTS = rjmcmc.Components(
    "parts", predictor=chances, component_priors=_STEP, counts=range(MOST + 1), **_COMMON
)
ON_A_BASELINE = rjmcmc.Components(
    "baseline",
    predictor=chances_on_a_baseline,
    component_priors=_STEP | {"place": Normal(1, 2)},
    counts=range(MOST + 1),
    **_COMMON,
)
TWO_KINDS = rjmcmc.Components(
    "two kinds",
    predictor=chances_of_two_kinds,
    component_priors={"steps": _STEP, "waves": {"phase": Angle(), "height": Gamma(2, 3)}},
    counts={"steps": range(2), "waves": range(3)},
    **_COMMON,
)


def _crude_part(angles) -> TMixture:
    """Two unlike terms, far from the prior. A good proposal would leave the ratio little to do."""
    factors = np.array([[[2.0, 0.0], [0.5, 1.0]], [[0.3, 0.0], [0.0, 0.3]]])
    return TMixture(np.array([0.5, 0.5]), np.array([[0.8, 0.0], [-0.6, 0.9]]), factors, 6.0, None, angles)


@dataclass(kw_only=True)
class Counts(Case):
    model_prior: tuple[float, ...] = (1, 3, 6, 2, 1)
    changes: tuple[int, ...] = tuple(range(len(CHANGES)))
    mode_jumps: int = 0  # and as many joint random walks
    part_moves: int = 0
    walks: int = 100
    is_crude: bool = False  # whether births come from a poor density, and shift the shared parameter
    sweeps: int = 5
    candidates = PARTS

    def draw_theta(self, rng, model):
        """Return the shared parameter, and each kind's rows."""
        scale = rng.lognormal(-0.5, 0.5)
        return scale, [np.column_stack([np.sort(rng.normal(0, scale, model)), rng.gamma(2, 1 / 3, model)])]

    def draw_y(self, rng, scale, parts):
        p, _ = self.candidates.predictor([scale], *parts, SIDE, TRIALS)
        return rng.binomial(TRIALS.astype(int), p).astype(float)

    def simulate(self, rng):
        model = self.draw_model(rng)
        scale, parts = self.draw_theta(rng, model)
        parameters = {
            name: padded(rows[:, c], kind.counts[-1])
            for kind, rows in zip(self.candidates.kinds, parts, strict=True)
            for c, name in enumerate(kind.columns)
        }
        data = {"side": SIDE, "trials": TRIALS, "y": self.draw_y(rng, scale, parts)}
        return Truth(model, {"scale": scale} | parameters, data, {"parts": parts})

    def sampler(self, data):
        if (key := (self.candidates.name, self.model_prior, *data["y"])) not in _tuned:
            _tuned[key] = super().sampler(data)
        sampler = _tuned[key]
        tuning = replace(sampler.tuning)
        if self.is_crude:
            kinds = range(len(sampler.layout.kinds))
            tuning.parts = [(a, _crude_part(part_angles(sampler.layout, a))) for a in kinds]
            tuning.part_places = np.tile(kinds, (len(tuning.part_places), 1))
            tuning.shifts = np.tile([0.5, 1.4], (*tuning.shifts.shape[:-1], 1))
        sampler = sampler.tuned(tuning.state() | _FLAGS | _normalisers(len(self.model_prior)), self.log_prior)
        sampler.moves = sampler.moves._replace(
            changes=np.cumsum([change in self.changes for change in range(len(CHANGES))], dtype=float),
            tries=10 * bool(self.changes),
            mode_jumps=self.mode_jumps,
            joint_walks=self.mode_jumps,
            part_moves=self.part_moves,
            walks=self.walks,
        )
        return sampler

    def position(self, sampler, truth):
        return self._at(sampler, truth.model, truth.parameters["scale"], truth.hidden["parts"])

    def _at(self, sampler, cell, scale, parts):
        theta = np.concatenate([[scale], *(rows.ravel() for rows in parts)])
        return sampler.position_at(cell, unconstrained(sampler.layout.parameters(cell).elements, theta))

    def statistics(self, sampler, positions):
        found = {
            "count": self.indicators(positions),
            "scale": positions[:, Z],
            "log-likelihood": positions[:, LOG_LIKELIHOOD] / 3,
        }
        for a, kind in enumerate(sampler.layout.kinds):
            parts = sampler.layout.rows(sampler.layout.largest, a, positions[:, Z:])
            # Each column is sorted alone, since the order of the parts is the sampler's own choice.
            ordered = np.nan_to_num(np.sort(np.where(parts != 0, parts, np.nan), axis=1))
            found |= {name: ordered[..., c] for c, name in enumerate(kind.columns)}
            found[" by ".join(kind.columns)] = np.sum(parts[..., 0] * parts[..., 1], axis=1)
        return found


_FLAGS = {"rescaled": False, "failures": []}


def _normalisers(models: int) -> dict:
    return {"log_normalisers": [0.0] * models, "normaliser_errors": np.zeros(models)}


@dataclass(kw_only=True)
class TwoKinds(Counts):
    model_prior: tuple[float, ...] = (1, 3, 2, 4, 2, 3)
    candidates = TWO_KINDS

    def draw_theta(self, rng, model):
        steps, waves = divmod(model, 3)
        scale, parts = super().draw_theta(rng, steps)
        return scale, [
            *parts,
            np.column_stack([np.sort(rng.uniform(0, 2 * np.pi, waves)), rng.gamma(2, 1 / 3, waves)]),
        ]


@dataclass(kw_only=True)
class Baseline(Counts):
    """The shared parameter makes up for changes in the parts."""

    candidates = ON_A_BASELINE

    def draw_theta(self, rng, model):
        scale, (rows,) = super().draw_theta(rng, model)
        return scale, [np.column_stack([1 + 2 * rows[:, 0] / scale, rows[:, 1]])]

    def sampler(self, data):
        sampler = super().sampler(data)
        unshifted = sampler.moves.parts._replace(shifts=np.tile([0.0, 1.0], (MOST + 1, 1, 1, 1)))
        sampler.moves = sampler.moves._replace(baselines=np.array([[0.0, 0.0, 2.0]]), parts=unshifted)
        return sampler


@dataclass(kw_only=True)
class Exchanges(Counts):
    """The truth is one rung of a ladder. The others are exact posterior draws too, by rejection."""

    def sampler(self, data):
        sampler = super().sampler(data)
        sampler.y, sampler.ladder = (
            data["y"],
            Ladder(sampler.target, sampler.shape(self.log_prior), sampler.tuning),
        )
        sampler.ladder.moves = sampler.moves._replace(tries=0)
        return sampler

    def advance(self, sampler, rng, position, path):
        rungs = np.array(
            [
                position if cell == position[CELL] else self._exact(sampler, rng, cell)
                for cell in sampler.tuning.rungs
            ]
        )
        sampler.ladder.sweep(rng, rungs, np.zeros((len(path), len(sampler.ladder.edges), 2)))
        path[:] = rungs[rungs[:, CELL] == position[CELL]]
        path[:, MODEL] = position[MODEL]

    def _exact(self, sampler, rng, cell):
        while True:
            scale, parts = self.draw_theta(rng, cell)
            (k, n), (p, _) = (sampler.y, TRIALS), chances([scale], *parts, SIDE, TRIALS)
            if rng.random() < np.prod(p**k * (1 - p) ** (n - k) / ((k / n) ** k * (1 - k / n) ** (n - k))):
                return self._at(sampler, cell, scale, parts)


CASES = {
    "components": Counts(pairs=5000, fits=200, mode_jumps=2, part_moves=2),
    "components-births": Counts(pairs=5000, changes=(BIRTH,), is_crude=True),
    "components-insertions": Counts(pairs=20_000, changes=(INSERTION,), is_crude=True),
    "components-splits": Counts(pairs=5000, changes=(SPLIT,)),
    "components-fitted-splits": Counts(pairs=5000, changes=(FITTED_SPLIT,)),
    "components-mode-jumps": Counts(pairs=5000, changes=(), mode_jumps=2),
    "components-part-moves": Counts(pairs=45_000, changes=(), part_moves=4, walks=0, is_crude=True),
    "components-walk": Counts(pairs=5000, changes=()),
    "components-gap": Counts(pairs=5000, model_prior=(1, 3, 0, 4, 2)),
    "components-two-kinds": TwoKinds(pairs=25_000, mode_jumps=2, part_moves=2, is_crude=True),
    "components-baseline": Baseline(pairs=5000, changes=(BIRTH,), part_moves=2, walks=0, is_crude=True),
    "components-exchanges": Exchanges(pairs=2000, changes=(BIRTH, SPLIT), walks=0, sweeps=10, is_crude=True),
}
