"""Posterior model probabilities and Bayes factors, from a jump chain's visits or else the evidence."""

from dataclasses import dataclass, replace

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.numerics.convergence import mcse_mean
from rjmcmc.records import Evidence, LadderEvidence, Visits

CHAIN, EVIDENCE, BOUND = "chain", "evidence", "upper bound"
_UNSEEN = 3.0  # an event that N independent draws miss has a probability under 3 / N, with 95% confidence
_LONGEST_STAY = 2000  # sweeps in a model that every chain left, or avoided, during a warm-up of this length


@dataclass(frozen=True)
class LogEvidences:
    """Log evidences up to a shared constant, with what the delta method needs to find their errors."""

    log: FloatArray
    influence: FloatArray  # (chain, batch, model): the part of the error that comes from the jump chain
    loadings: FloatArray  # (source, model): the parts that come from independent estimates of evidence

    def error_of(self, gradient: FloatArray) -> FloatArray:
        """Return the Monte Carlo errors of functions whose derivatives by `log` are the columns."""
        return np.hypot(
            mcse_mean(self.influence @ gradient), np.linalg.norm(self.loadings @ gradient, axis=0)
        )

    def against(self, reference: int) -> tuple[FloatArray, FloatArray]:
        """Return the log Bayes factors against a model and their errors; NaN where there is no estimate."""
        contrast = np.eye(len(self.log))
        contrast[reference] -= 1
        known = np.isfinite(self.log) & np.isfinite(self.log[reference])
        difference = np.subtract(self.log, self.log[reference], out=np.full(len(known), np.nan), where=known)
        return difference, np.where(known, self.error_of(contrast), np.nan)


@dataclass(frozen=True)
class ModelProbabilities:
    """Arrays by model. Bayes factors are against `best`, the most probable; NaN marks no estimate."""

    probability: FloatArray
    probability_mcse: FloatArray
    best: int
    log_bayes_factor: FloatArray
    log_bayes_factor_mcse: FloatArray
    source: tuple[str | None, ...]
    chain_log_bayes_factor: FloatArray  # what the jumps say, whichever source was used
    chain_log_bayes_factor_mcse: FloatArray
    estimates: LogEvidences


def model_probabilities(
    visits: Visits,
    log_prior: FloatArray,
    evidence: Evidence | None,
    tolerance: FloatArray | float,
    unreported: int = 0,
) -> ModelProbabilities:
    """Estimate the probabilities of the models under `log_prior`.

    A Bayes factor comes from the visits, unless their error is over `tolerance` and the evidence is better.
    The last `unreported` models are never the one that Bayes factors are taken against, and keep their
    share of the visits.
    """
    from_chain = estimates = _from_visits(visits)
    by_evidence = np.zeros(len(log_prior), dtype=bool)
    if ladder := evidence if isinstance(evidence, LadderEvidence) else None:
        evidence = Evidence(ladder.log, ladder.sampling_mcse)
    if evidence is not None and np.isfinite(evidence.log).any():
        estimates, by_evidence = _from_evidence(from_chain, evidence, log_prior, tolerance)
        if unreported:
            estimates = _with_the_rest(estimates, visits, len(log_prior) - unreported)
    if ladder:  # whose priors' constants enter the jumps too
        estimates = replace(estimates, loadings=np.vstack([estimates.loadings, np.diag(ladder.prior_mcse)]))
    log_posterior = np.where(log_prior > -np.inf, estimates.log + log_prior, -np.inf)
    best = int(np.argmax(log_posterior[: len(log_prior) - unreported]))
    probability = np.exp(log_posterior - log_posterior.max())
    probability /= probability.sum()
    # By way of the log's error, since the square of a tiny probability underflows.
    mcse = probability * estimates.error_of(np.eye(len(log_prior)) - probability[:, None])
    log_factor, log_factor_mcse = estimates.against(best)

    unseen = (estimates.log == -np.inf) & (log_prior > -np.inf)
    if (evidence is None or (ladder and unseen.any())) and np.sum(log_prior > -np.inf) > 1:
        # Batches say nothing of a model that is rarely or never seen, so allow for one more effective visit.
        effective = _effective_visits(visits.counts)
        is_doubtful = np.isnan(ladder.log) & (log_prior > -np.inf) if ladder else log_prior > -np.inf
        mcse = np.hypot(mcse, is_doubtful / effective)
        bound = (
            np.log(min(1.0, _UNSEEN / effective) / max(probability[best], 1 / visits.counts.sum()))
            + log_prior[best]
        )
        log_factor[unseen] = bound - log_prior[unseen]
    source = tuple(
        None if np.isnan(value) else BOUND if bounded else EVIDENCE if replaced else CHAIN
        for value, bounded, replaced in zip(log_factor, unseen, by_evidence, strict=True)
    )
    return ModelProbabilities(
        probability, mcse, best, log_factor, log_factor_mcse, source, *from_chain.against(best), estimates
    )


def frequencies(counts: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return each model's share of the sweeps, and each batch's contribution to the error of that share."""
    lengths = counts.sum(axis=2, keepdims=True)
    share = counts.sum(axis=(0, 1)) / lengths.sum()
    return share, (counts - lengths * share) / lengths.mean()


def inclusion(tallies: FloatArray, size_counts: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return the share of sweeps that include each term, and its Monte Carlo error."""
    lengths = size_counts.sum(axis=2, keepdims=True)
    share = tallies.sum(axis=(0, 1)) / lengths.sum()
    effective = index_ess(size_counts, np.arange(size_counts.shape[2])) or lengths.sum()
    errors = np.hypot(mcse_mean((tallies - lengths * share) / lengths.mean()), 1 / effective)
    return np.minimum(share, 1.0), errors  # a Rao-Blackwellised tally can pass 1 by chance


def index_ess(counts: IntArray, sizes: IntArray) -> float | None:
    """Return the effective sample size of the models' size over all sweeps; None if it never varied."""
    share, residuals = frequencies(counts)
    if np.ptp(sizes[share > 0]) == 0:
        return None
    variance, error = share @ (sizes - share @ sizes) ** 2, mcse_mean(residuals @ sizes)
    return float(variance / error**2) if error > 0 else float(counts.sum())


def index_rhat(counts: IntArray) -> float | None:
    """Return the split R-hat of the model index's rank; None if it never varied within a chain."""
    if counts.shape[1] < 4:
        return None
    halves = np.concatenate([part.sum(axis=1) for part in np.array_split(counts, 2, axis=1)])
    shares, overall = halves / halves.sum(axis=1, keepdims=True), halves.sum(axis=0) / halves.sum()
    rank = np.cumsum(overall) - overall / 2
    means = shares @ rank
    within = np.mean(np.sum(shares * (rank - means[:, None]) ** 2, axis=1))
    return float(np.sqrt(1 + means.var(ddof=1) / within)) if within > 0 else None


def _effective_visits(counts: IntArray) -> float:
    chains, _, models = counts.shape
    ess = index_ess(counts, np.arange(models))
    if ess is None:
        # Chains that started apart and met have shown that they can move. A lone chain may just be stuck.
        ess = counts.sum() / _LONGEST_STAY if chains > 1 else 0
    return max(ess, chains)


def _from_visits(visits: Visits) -> LogEvidences:
    share, residuals = frequencies(visits.counts)
    seen = share > 0
    log = np.full(len(share), -np.inf)
    log[seen] = np.log(share[seen]) - visits.log_prior[seen]
    return LogEvidences(log, residuals / np.where(seen, share, 1.0), np.zeros((1, len(share))))


def _from_evidence(
    chain: LogEvidences, evidence: Evidence, log_prior: FloatArray, tolerance: FloatArray | float
) -> tuple[LogEvidences, BoolArray]:
    """Use marginal likelihoods for the Bayes factors, against the best model, that visits leave vague."""
    known = np.isfinite(evidence.log)
    anchor = int(np.argmax(np.where(known, evidence.log + log_prior, -np.inf)))
    chain_factor, chain_error = chain.against(anchor)
    resolved = chain_error <= np.fmax(tolerance, np.hypot(evidence.mcse, evidence.mcse[anchor]))
    by_evidence = known & ~resolved
    by_evidence[anchor] = False
    log = np.where(
        by_evidence, evidence.log - evidence.log[anchor], np.where(resolved, chain_factor, -np.inf)
    )
    log[anchor] = 0.0
    influence = np.where(resolved, chain.influence - chain.influence[..., [anchor]], 0.0)
    loadings = np.diag(np.where(by_evidence, evidence.mcse, 0.0))
    loadings[anchor] = np.where(by_evidence, -evidence.mcse[anchor], 0.0)
    by_evidence[anchor] = resolved.sum() <= 1 and by_evidence.any()
    return LogEvidences(log, influence, loadings), by_evidence


def _with_the_rest(known: LogEvidences, visits: Visits, listed: int) -> LogEvidences:
    """Tie the models after the first `listed`, which have no evidence, to those as a whole, by the visits."""
    chain, (share, residuals) = _from_visits(visits), frequencies(visits.counts)
    log_posterior = known.log[:listed] + visits.log_prior[:listed]
    total, visited = np.logaddexp.reduce(log_posterior), share[:listed].sum()
    weights = np.exp(log_posterior - total)
    common = known.influence[..., :listed] @ weights - residuals[..., :listed].sum(axis=-1) / visited
    log, influence = known.log.copy(), known.influence.copy()
    log[listed:] = chain.log[listed:] + total - np.log(visited)
    influence[..., listed:] = chain.influence[..., listed:] + common[..., None]
    return LogEvidences(log, influence, known.loadings)
