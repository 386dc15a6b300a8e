"""The sampler of change points. Its priors follow the series' mean and sd, so here they are fixed."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np

import rjmcmc
from calibration.cases.case import Case, Truth, padded
from rjmcmc.models.changepoints.sums import Series, table_of
from rjmcmc.samplers.changepoints.sampler import ChangePointsSampler
from rjmcmc.samplers.changepoints.sweep import END, FIELDS, LEVEL, RHO, RISE, SCALE, SEGMENTS, SIGMA
from rjmcmc.samplers.locations import USUAL_SHARES

ROWS, MEAN_RATE = 16, 1.0
X = np.linspace(0, 1, ROWS) ** 1.3
GUIDE = np.bincount([4, 4, 4, 8, 11, 12], minlength=ROWS + 1)


@dataclass(kw_only=True)
class Changes(Case):
    model_prior: tuple[float, ...] = (1, 3, 2, 4)
    family: str = "poisson"
    shares: tuple[float, ...] = USUAL_SHARES
    modes: tuple[tuple[int, ...], ...] = ((),)  # their changes; with several, no other move alters those
    sweeps: int = 10

    @property
    def candidates(self):
        return rjmcmc.ChangePoints("y", family=self.family, max_changes=len(self.model_prior) - 1)

    @cached_property
    def _placements(self):
        """For each number of changes, every set of bounds and its cumulative weight."""
        found = []
        for count in range(len(self.model_prior)):
            bounds = np.array([(0, *inner, ROWS) for inner in combinations(range(1, ROWS), count)])
            found.append((bounds, np.cumsum(np.maximum(np.diff(bounds) - 2, 0).prod(axis=1))))
        return found

    def simulate(self, rng):
        count, rho, scale = self.draw_model(rng), 0.0, 1.0
        options, cumulative = self._placements[count]
        bounds = options[np.searchsorted(cumulative, rng.random() * cumulative[-1])]
        if self.family == "normal":
            limit = np.arcsin(np.tanh(6))
            rho, scale = np.sin(rng.uniform(-limit, limit)), np.exp(rng.uniform(np.log(1e-6), np.log(3)))
        draw = _counts if self.family == "poisson" else _measurements
        parts = []
        for start, end in pairwise(bounds):
            before = (X[start - 1], parts[-1][1][-1]) if start else None
            parts.append(draw(rng, X[start:end], rho, scale, before))
        segments = np.column_stack([bounds[1:], [own for own, _ in parts]])
        hidden = {"position": [count, rho, scale, *segments.flat]}
        return Truth(count, {}, {"y": np.concatenate([y for _, y in parts]).astype(float)}, hidden)

    @cached_property
    def _space(self):
        return self.untuned({"y": np.arange(ROWS) % 3}).space

    def sampler(self, data):
        """The guide is uneven and fixed, so that a dropped proposal term shows."""
        sampler, is_counts = ChangePointsSampler(self._space), self.family == "poisson"
        table = table_of(np.arange(float(ROWS)) if is_counts else X, data["y"], np.arange(ROWS))
        sampler.series, sampler.shares = (
            Series(table, is_counts, MEAN_RATE if is_counts else 0.0, 1.0),
            self.shares,
        )
        sampler.y = data["y"]
        sampler.jumps *= len(self.modes) == 1
        tuning = {"modes": [np.array([0, *changes, ROWS]) for changes in self.modes], "guide": GUIDE}
        return sampler.tuned(tuning, self.log_prior)

    def position(self, sampler, truth):
        return padded(truth.hidden["position"], sampler.width)

    def statistics(self, sampler, positions):
        segments = positions[:, SEGMENTS:].reshape(len(positions), -1, FIELDS)
        scale, sigma = positions[:, [SCALE]], segments[..., SIGMA]
        ends = segments[..., END]
        return {
            "count": self.indicators(positions),
            "end": ends / ROWS,
            "shortest": np.where(ends > 0, np.diff(ends, prepend=0), ROWS).min(axis=1) / 4,
            "level": segments[..., LEVEL],
            "rise": segments[..., RISE],
            "log sigma": np.log(sigma / scale, where=sigma > 0, out=np.zeros_like(sigma)),
            "misfit": (segments[:, 0, LEVEL] - sampler.y[:3].mean()) / scale[:, 0],
            "rho": positions[:, RHO],
            "log scale": np.log(scale[:, 0]) / 5 + 1,
        }


def _counts(rng, x, rho, scale, before):
    rate, rise, rows = rng.exponential(MEAN_RATE), 1.5 * rng.standard_normal() * (rng.random() < 0.1), len(x)
    growth = np.exp(rise * (np.arange(rows) - (rows - 1) / 2) / rows)
    rates = rate * growth / growth.mean()
    return (np.log(rate / growth.mean()), np.log(rates[-1] / rates[0]), 0.0), rng.poisson(rates)


def _measurements(rng, x, rho, scale, before):
    df = min(6 / (1 - max(rho, 0)) ** 2, 1e7)
    sigma = scale * np.sqrt(df / rng.chisquare(df))
    is_joined = before is not None and rng.random() < 0.75 * rho
    level, rise = (
        sigma / scale * rng.standard_normal(2) * [1, 2 * (rng.random() < (0.75 if is_joined else 0.25))]
    )
    noise = sigma * rng.standard_normal(len(x))
    if is_joined:
        level = before[1] + rise * ((x[0] - before[0]) / np.ptp(x) + 0.5)
    else:
        noise[0] /= np.sqrt(1 - rho**2)
    for t in range(1, len(x)):
        noise[t] += rho * noise[t - 1]
    return (level, rise, sigma), level + rise * ((x - x[0]) / np.ptp(x) - 0.5) + noise


CASES = {
    "changes": Changes(pairs=16_000, family="normal"),
    "changes-poisson": Changes(pairs=8000),
    "changes-gap": Changes(pairs=3000, model_prior=(3, 0, 0, 5)),
    "changes-births": Changes(pairs=6000, shares=(1, 0, 0, 0, 0)),
    "changes-pairs": Changes(pairs=8000, shares=(0, 1, 0, 0, 0), model_prior=(1, 6, 1, 4), sweeps=30),
    "changes-splits": Changes(pairs=6000, shares=(0, 0, 1, 0, 0)),
    "changes-modes": Changes(pairs=24_000, family="normal", modes=((), (8,), (5, 10), (4, 8, 12)), sweeps=30),
    "changes-shifts": Changes(pairs=9000, shares=(0, 0, 0, 1, 1)),
}
