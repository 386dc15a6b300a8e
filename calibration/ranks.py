"""Simulation-based calibration (Talts et al. 2018) of whole fits, through the public API."""

from collections import defaultdict

import numpy as np
from scipy.stats import rankdata

import rjmcmc
from calibration import reliability
from calibration.cases.case import Case
from calibration.findings import Finding


def rank_test(case: Case, seed: int = 0, scale: float = 1) -> tuple[Finding, reliability.Forecasts]:
    """The truth's rank among the posterior draws must be uniform, and must owe nothing to the data."""
    # Each case has its own stream, since their forecasts are pooled as independent.
    rng = np.random.default_rng([seed, *repr(case).encode()])
    ranks, summaries, forecasts = defaultdict(list), [], []
    while len(forecasts) < scale * case.fits:
        truth = case.simulate(rng)
        if not case.is_fitted(truth.data["y"]):  # a choice by the data alone leaves calibration exact
            continue
        # Ranks need nearly independent draws, so few are kept from many sweeps.
        settings = {"chains": 2, "sweeps": 2000, "draws": 50, "seed": int(rng.integers(2**31)), "jobs": 1}
        table = rjmcmc.read_table(truth.data, missing="")  # a simulated 99 is no code
        run = rjmcmc.sample(case.candidates, table, model_prior=case.model_prior, **settings)
        rows = rjmcmc.score(run, refits=0, jobs=1).rows
        true = case.row_of(truth, rows)
        forecasts.append(([row["probability"] for row in rows], true))
        summaries.append(case.summaries(truth.data["y"]))
        ranks["model size"].append(_rank(rng, rows[true]["size"], run.space.sizes[run.posterior.model]))
        for name, values in truth.parameters.items():
            draws = run.posterior.pooled(name) if name in run.posterior.variables else np.zeros((100, 0))
            draws = draws.reshape(len(draws), draws.size // len(draws)).T
            for j, value in enumerate(np.atleast_1d(values)):
                own = draws[j] if j < len(draws) else np.zeros(draws.shape[1])  # absent from every draw
                ranks[f"{name}[{j}]" if np.ndim(values) else name].append(_rank(rng, value, own))
    scores = _scores(ranks, np.array(summaries))
    scores |= {f"stated {row.label}": row.z for row in reliability.table(forecasts)}
    return Finding.worst(len(forecasts), scores), forecasts


def _rank(rng: np.random.Generator, truth: float, draws: np.ndarray) -> float:
    """Spread over (0, 1), with ties broken at random."""
    return (np.sum(draws < truth) + rng.random() * (1 + np.sum(draws == truth))) / (draws.size + 1)


def _scores(ranks: dict[str, list], summaries: np.ndarray) -> dict[str, float]:
    """Test by Legendre polynomials, which have mean 0 and variance 1 under a uniform distribution."""
    scores, signs = {}, rankdata(summaries, axis=0) - (len(summaries) + 1) / 2
    for name, values in ranks.items():
        shift = np.sqrt(3) * (2 * np.array(values) - 1)
        scores[f"rank of {name}"] = shift.sum() / np.sqrt(len(shift))
        scores[f"spread of {name}"] = np.sqrt(5 / 4) * np.sum(shift**2 - 1) / np.sqrt(len(shift))
        # A sampler that ignored the data would have uniform ranks too, but they would follow the data.
        for j, sign in enumerate(signs.T):
            if sign.any():  # a few small data sets may all tie
                scores[f"{name} against summary {j}"] = shift @ sign / np.linalg.norm(sign)
    return scores
