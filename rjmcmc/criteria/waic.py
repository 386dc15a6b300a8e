"""The widely applicable information criterion (Watanabe 2010)."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from rjmcmc.arrays import FloatArray
from rjmcmc.criteria.density import Batch, Densities
from rjmcmc.criteria.inputs import by_chain, transposed_blocks
from rjmcmc.criteria.totals import standard_error
from rjmcmc.errors import InputError
from rjmcmc.jit.decorators import kernel


@dataclass(frozen=True, eq=False)
class Waic:
    """WAIC and its parts.

    Attributes
    ----------
    elpd, se, mcse
        The expected log predictive density, ``lppd - p`` (higher is better), its standard error over
        observations and its Monte Carlo error.
    waic
        ``-2 elpd``, on the deviance scale, where both errors double.
    p, p_mcse
        The effective number of parameters.
    lppd, lppd_mcse
        The log pointwise predictive density of the data that were fitted.
    pointwise, pointwise_penalty
        Each observation's share of `elpd` and of `p`. Prefer LOO if a variance penalty is over 0.4.
    """

    penalty: str
    elpd: float
    se: float
    mcse: float
    waic: float
    p: float
    p_mcse: float
    lppd: float
    lppd_mcse: float
    pointwise: FloatArray = field(repr=False)
    pointwise_penalty: FloatArray = field(repr=False)


def waic(log_likelihood: ArrayLike, penalty: str = "variance") -> Waic:
    """Estimate out-of-sample fit by WAIC (Gelman, Hwang and Vehtari 2014).

    Parameters
    ----------
    log_likelihood
        Shape ``(chains, draws, observations)`` or ``(draws, observations)``, normalising constants included.
    penalty
        ``"variance"`` for the posterior variance of each log-likelihood (the paper's p_WAIC2), or ``"mean"``
        for twice the gap between the log of the mean density and the mean of its log (p_WAIC1).
    """
    if penalty not in ("variance", "mean"):
        raise InputError(f"There is no WAIC penalty {penalty!r}. Choose 'variance' or 'mean'.")
    values = by_chain(log_likelihood)
    densities = Densities(chains=len(values))
    tally = WaicTally(densities)
    for batch in densities.batches(transposed_blocks(values)):
        tally.add(batch)
    return tally.record(penalty)


class WaicTally:
    """The means and variances of the log-likelihoods, gathered batch by batch."""

    def __init__(self, densities: Densities) -> None:
        self._densities = densities
        self._moments: list[FloatArray] = []
        self._influence = np.empty((2, 0))  # on the means, and on the variances

    def add(self, batch: Batch) -> None:
        """Take in the next observations."""
        if not self._moments:
            self._influence = np.zeros((2, self._densities.draws))
        self._moments.append(np.empty((2, len(batch.lppd))))
        _add_moments(batch.log_likelihood, batch.highest, self._moments[-1], self._influence)

    def extend(self, mean: FloatArray, variance: FloatArray, total: FloatArray, squares: FloatArray) -> None:
        """Take in further observations by their moments, with each draw's sum and sum of squared gaps."""
        self._moments.append(np.array([mean, variance]))
        self._influence += [total, squares]

    def deviance(self) -> FloatArray:
        """Return -2 times each draw's total log-likelihood, shape ``(chains, draws)``."""
        return -2 * self._influence[0].reshape(self._densities.chains, -1)

    def record(self, penalty: str) -> Waic:
        """Return WAIC with the ``"variance"`` or the ``"mean"`` penalty."""
        densities, lppd = self._densities, self._densities.lppd()
        mean, variance = (densities.arrival.joined([part[j] for part in self._moments]) for j in range(2))
        if penalty == "variance":
            p, p_influence = variance, self._influence[1]
        else:
            p, p_influence = 2 * (lppd - mean), 2 * (densities.influence - self._influence[0])
        elpd = lppd - p
        return Waic(
            penalty=penalty,
            elpd=float(elpd.sum()),
            se=standard_error(elpd),
            mcse=densities.mcse(densities.influence - p_influence),
            waic=-2 * float(elpd.sum()),
            p=float(p.sum()),
            p_mcse=densities.mcse(p_influence),
            lppd=float(lppd.sum()),
            lppd_mcse=densities.mcse(densities.influence),
            pointwise=elpd,
            pointwise_penalty=p,
        )


@kernel
def _add_moments(values: FloatArray, highest: FloatArray, moments: FloatArray, influence: FloatArray) -> None:
    observations, draws = values.shape
    for i in range(observations):
        top, shortfall = highest[i], 0.0
        for s in range(draws):
            shortfall += top - values[i, s]
        mean, squares = top - shortfall / draws, 0.0  # measured from the top, a constant's mean is exact
        for s in range(draws):
            square = (values[i, s] - mean) * (values[i, s] - mean)
            squares += square
            influence[0, s] += values[i, s]
            influence[1, s] += square
        moments[0, i] = mean
        moments[1, i] = squares / (draws - 1)
