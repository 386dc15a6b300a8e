"""Leave-one-out cross-validation from one posterior sample (Vehtari, Gelman and Gabry 2017)."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.criteria.density import Arrival, Batch, Densities
from rjmcmc.criteria.importance import METHODS, leave_out
from rjmcmc.criteria.inputs import by_chain, real_array, transposed_blocks
from rjmcmc.criteria.psis import MIN_TAIL, k_threshold, tail_length
from rjmcmc.criteria.totals import standard_error
from rjmcmc.errors import InputError
from rjmcmc.numerics.convergence import ess_mean

_EVEN_WEIGHTS = 0.9  # weights that keep this share of the sample size leave the posterior nearly as it was


@dataclass(frozen=True, eq=False)
class Loo:
    """A leave-one-out estimate and its diagnostics.

    Attributes
    ----------
    elpd, se, mcse
        The expected log predictive density (higher is better), its standard error over observations and its
        Monte Carlo error. The last is too small if `high_k` is not empty: the error then has no variance.
    p, p_se, p_mcse
        The effective number of parameters, ``lppd - elpd``.
    high_k
        The observations whose estimates cannot be trusted: those with `pareto_k` over `k_threshold`, less
        `tied` and less any that no parameter affects, whose estimates are exact.
    tied
        Observations whose k is high because repeated draws fill a quarter of the tail, while their weights
        are nearly even. They call for thinning or a better-mixing chain, not for a refit.
    influence
        Each draw's effect on `elpd`, by chain, which adds over observations. Its mean has the error `mcse`.
    pointwise, pointwise_mcse, pointwise_ess
        Each observation's share of `elpd`, its Monte Carlo error and the effective number of its weights.
    pareto_k
        The tail shape of each observation's ratios, whatever the method; infinite if none can be fitted.
    """

    method: str
    elpd: float
    se: float
    mcse: float
    p: float
    p_se: float
    p_mcse: float
    k_threshold: float
    high_k: IntArray
    tied: IntArray = field(repr=False)
    pointwise: FloatArray = field(repr=False)
    pointwise_mcse: FloatArray = field(repr=False)
    pointwise_ess: FloatArray = field(repr=False)
    pareto_k: FloatArray = field(repr=False)
    influence: FloatArray = field(repr=False)


def loo(log_likelihood: ArrayLike, method: str = "psis", r_eff: ArrayLike = 1.0) -> Loo:
    """Estimate how well each observation is predicted from the rest, by importance sampling.

    Parameters
    ----------
    log_likelihood
        Shape ``(chains, draws, observations)`` or ``(draws, observations)``, normalising constants included.
    method
        ``"psis"`` smooths the largest ratios (Vehtari, Simpson, Gelman, Yao and Gabry 2024), ``"tis"``
        truncates them (Ionides 2008) and ``"is"`` leaves them alone (Gelfand, Dey and Chang 1992).
    r_eff
        The `relative_efficiency` of the draws, for all observations or for each; NaN is read as 1. It sets
        the length of the tail and scales the pointwise errors. The totals' errors measure it for themselves.
    """
    if method not in METHODS:
        raise InputError(f"There is no LOO method {method!r}. Choose 'psis', 'tis' or 'is'.")
    values = by_chain(log_likelihood)
    efficiency = _checked_efficiency(r_eff, observations=values.shape[2])
    densities = Densities(chains=len(values))
    tally = LooTally(densities, methods=(method,))
    for batch in densities.batches(transposed_blocks(values)):
        tally.add(batch, efficiency[batch.rows])
    return tally.record(method, efficiency)


def relative_efficiency(log_likelihood: ArrayLike) -> FloatArray:
    """Return the effective sample size of each observation's density, over the number of draws.

    It is NaN for an observation that no parameter affects, and for chains too short to tell.
    """
    values = by_chain(log_likelihood)
    chains, draws, _ = values.shape
    sizes = [
        ess_mean(batch.density.reshape(-1, chains, draws).transpose(1, 2, 0))
        for batch in Densities(chains).batches(transposed_blocks(values))
    ]
    return np.concatenate(sizes) / (chains * draws)


def _checked_efficiency(r_eff: ArrayLike, observations: int) -> FloatArray:
    values = real_array(r_eff, "r_eff").astype(np.float64)
    if values.shape not in ((), (observations,)):
        raise InputError(
            f"r_eff has shape {values.shape}, but there are {observations} observations. "
            "Pass one number, or one for each."
        )
    wrong = (values <= 0) | np.isinf(values)
    if wrong.any():
        raise InputError(f"r_eff must be positive and finite, not {values[wrong][0]}.")
    return np.broadcast_to(np.where(np.isnan(values), 1.0, values), observations)


class LooTally:
    """The estimates of one or more methods, which share their ratios and Pareto fit, batch by batch."""

    def __init__(self, densities: Densities, methods: tuple[str, ...], order: IntArray | None = None) -> None:
        """Prepare for observations that arrive in `order`, if not from first to last.

        The `densities` are those of the plain log-likelihood, from whose lppd `p` is measured.
        """
        self._densities = densities
        self._arrival = Arrival(order)
        self._methods = methods
        self._codes = np.array([METHODS.index(method) for method in methods], dtype=np.int64)
        self._tails: list[FloatArray] = []
        self._estimates: list[FloatArray] = []
        self._varies: list[BoolArray] = []

    def add(self, batch: Batch, r_eff: FloatArray | float = 1.0) -> None:
        """Take in the next observations."""
        observations, draws = batch.density.shape
        if not self._tails:
            self._influence = np.zeros((len(self._methods), draws))
            self._scratch = np.empty((5, draws)), np.empty((2, draws), dtype=np.int64)
        lengths = tail_length(draws, np.full(observations, r_eff))
        tails, estimates = np.empty((observations, 2)), np.empty((observations, len(self._methods), 3))
        inputs = batch.log_likelihood, batch.density, batch.lowest, batch.highest, lengths, self._codes
        leave_out(*inputs, tails, estimates, self._influence, *self._scratch)
        self._tails.append(tails)
        self._estimates.append(estimates)
        self._varies.append(batch.lowest < batch.highest)

    def extend(self, elpd: FloatArray, variance: FloatArray, influence: FloatArray) -> None:
        """Take in further observations, whose log-likelihoods vary so little that no tail matters."""
        draws = len(influence)
        estimates = np.column_stack([elpd, variance / draws, (1 + variance) / draws])
        self._estimates.append(np.broadcast_to(estimates[:, None], (len(elpd), len(self._methods), 3)))
        self._tails.append(np.full((len(elpd), 2), np.nan))
        self._varies.append(variance > 0)
        self._influence += influence

    def record(self, method: str, r_eff: FloatArray | float = 1.0) -> Loo:
        """Return one method's estimate. `r_eff` is what was passed to `add`."""
        densities, m = self._densities, self._methods.index(method)
        elpd, variance, concentration = (
            self._arrival.joined([part[:, m, j] for part in self._estimates]) for j in range(3)
        )
        pareto_k, repeats = (self._arrival.joined([part[:, j] for part in self._tails]) for j in range(2))
        high_k, tied = self._flag(pareto_k, repeats, concentration, r_eff)
        p = densities.lppd() - elpd
        return Loo(
            method=method,
            elpd=float(elpd.sum()),
            se=standard_error(elpd),
            mcse=densities.mcse(self._influence[m]),
            p=float(p.sum()),
            p_se=standard_error(p),
            p_mcse=densities.mcse(densities.influence - self._influence[m]),
            k_threshold=k_threshold(densities.draws),
            high_k=high_k,
            tied=tied,
            pointwise=elpd,
            pointwise_mcse=np.sqrt(np.log1p(variance / r_eff)),
            pointwise_ess=r_eff / concentration,
            pareto_k=pareto_k,
            influence=self._influence[m].reshape(densities.chains, -1),
        )

    def _flag(
        self, pareto_k: FloatArray, repeats: FloatArray, concentration: FloatArray, r_eff: FloatArray | float
    ) -> tuple[IntArray, IntArray]:
        """Split the observations with a high k into the unreliable and the merely tied."""
        draws = self._densities.draws
        lengths = tail_length(draws, np.asarray(r_eff))
        suspect = (pareto_k > k_threshold(draws)) & self._arrival.joined(self._varies)
        even = 1 / concentration >= _EVEN_WEIGHTS * draws
        tied = suspect & even & (lengths >= MIN_TAIL) & (repeats >= lengths // 4)
        return np.flatnonzero(suspect & ~tied), np.flatnonzero(tied)
