"""Rbeast's changes of trend in the second column of a table."""

import numpy as np
import Rbeast


def beast(table: str) -> list[float]:
    y = np.loadtxt(table, delimiter=",", skiprows=1, usecols=1)
    trend = Rbeast.beast(y, season="none", quiet=True, mcmc_seed=1).trend
    return sorted(trend.cp[trend.cpPr > 0.5].tolist())
