"""Posterior means, quantiles and diagnostics of parameters."""

from collections.abc import Iterator

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.numerics import convergence
from rjmcmc.rows import Row

QUANTILES = {"q5": 0.05, "q50": 0.5, "q95": 0.95}
_DIGITS = 12  # of a tail, so that a level of 0.9 gives exactly q5 and q95


@np.errstate(all="ignore")  # a ratio may have overflowed, and is then left blank
def parameter_rows(parameters: dict[str, FloatArray], level: float) -> Iterator[Row]:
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
    wanted = QUANTILES | {"lower": round((1 - level) / 2, _DIGITS), "upper": round((1 + level) / 2, _DIGITS)}
    found = {
        probability: (
            np.quantile(draws, probability, axis=(0, 1)),
            convergence.mcse_quantile(draws, probability),
        )
        for probability in set(wanted.values())
    }
    for key, probability in wanted.items():
        columns[key], columns[f"{key}_mcse"] = found[probability]
    rhat, ess = convergence.diagnose(draws)
    columns |= {"ess": ess, "ess_tail": convergence.ess_tail(draws), "rhat": rhat}
    for j, label in enumerate(parameters):
        yield {"parameter": label} | {key: values[j] for key, values in columns.items()}
