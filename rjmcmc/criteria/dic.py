"""The deviance information criterion (Spiegelhalter, Best, Carlin and van der Linde 2002)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rjmcmc.criteria.inputs import real_array, require_draws, require_finite
from rjmcmc.errors import InputError
from rjmcmc.numerics.convergence import mcse_mean


@dataclass(frozen=True)
class Dic:
    """DIC with both usual penalties, on the deviance scale (lower is better).

    Attributes
    ----------
    p_dic, dic
        ``mean D - D(mean)``, and ``D(mean) + 2 p_dic``.
    p_v, dic_v
        ``var(D) / 2`` (Gelman, Hwang and Vehtari 2014), and ``D(mean) + 2 p_v``.

    Notes
    -----
    The Monte Carlo errors take ``D(mean)`` as known. Its own error is of second order when the posterior
    mean is near the maximum of the likelihood, where the deviance is flat.
    """

    mean_deviance: float
    mean_deviance_mcse: float
    p_dic: float
    p_dic_mcse: float
    dic: float
    dic_mcse: float
    p_v: float
    p_v_mcse: float
    dic_v: float
    dic_v_mcse: float


def dic(deviance: ArrayLike, deviance_at_mean: float) -> Dic:
    """Penalise the deviance at the posterior mean by twice the effective number of parameters.

    Parameters
    ----------
    deviance
        -2 times the total log-likelihood of each draw, shape ``(chains, draws)`` or ``(draws,)``.
    deviance_at_mean
        The deviance at the posterior mean. It depends on the scale on which each parameter is averaged.
    """
    draws = np.atleast_2d(real_array(deviance, "The deviance")).astype(np.float64)
    if draws.ndim != 2:
        raise InputError(
            f"The deviance needs shape (chains, draws), not {draws.shape}. Sum over observations."
        )
    require_draws(draws.size, len(draws))
    require_finite(draws, "The deviance", ("chain", "draw"))
    plug_in = float(deviance_at_mean)
    if not math.isfinite(plug_in):
        raise InputError(f"The deviance at the posterior mean is {plug_in}, so DIC is undefined. Use LOO.")
    mean, mean_mcse = float(draws.mean()), mcse_mean(draws)
    p_v, p_v_mcse = float(draws.var(ddof=1)) / 2, mcse_mean((draws - mean) ** 2) / 2
    return Dic(
        mean_deviance=mean,
        mean_deviance_mcse=mean_mcse,
        p_dic=mean - plug_in,
        p_dic_mcse=mean_mcse,
        dic=plug_in + 2 * (mean - plug_in),
        dic_mcse=2 * mean_mcse,
        p_v=p_v,
        p_v_mcse=p_v_mcse,
        dic_v=plug_in + 2 * p_v,
        dic_v_mcse=2 * p_v_mcse,
    )
