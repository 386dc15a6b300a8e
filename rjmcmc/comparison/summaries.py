"""Posterior means, quantiles and diagnostics of parameters."""

from collections.abc import Iterator

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.numerics import convergence
from rjmcmc.rows import Row

QUANTILES = {"q5": 0.05, "q50": 0.5, "q95": 0.95}


def parameter_rows(parameters: dict[str, FloatArray]) -> Iterator[Row]:
    if not parameters:
        return
    draws = np.stack(list(parameters.values()), axis=-1)
    scale = np.abs(draws).max(axis=(0, 1)) + np.finfo(float).tiny  # so that squares cannot overflow
    columns = {
        "mean": draws.mean(axis=(0, 1)),
        "mean_mcse": convergence.mcse_mean(draws),
        "sd": scale * (draws / scale).std(axis=(0, 1), ddof=1),
        "sd_mcse": convergence.mcse_sd(draws),
    }
    for key, probability in QUANTILES.items():
        columns[key] = np.quantile(draws, probability, axis=(0, 1))
        columns[f"{key}_mcse"] = convergence.mcse_quantile(draws, probability)
    rhat, ess = convergence.diagnose(draws)
    columns |= {"ess": ess, "ess_tail": convergence.ess_tail(draws), "rhat": rhat}
    for j, label in enumerate(parameters):
        yield {"parameter": label} | {key: values[j] for key, values in columns.items()}
