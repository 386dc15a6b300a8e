"""Bayes factors for the sizes of a mixture that the chains seldom or never visit, from its pilots' survey."""

from dataclasses import replace

import numpy as np

from rjmcmc.criteria.probability import CHAIN, ModelProbabilities, model_probabilities
from rjmcmc.errors import refused_as, require
from rjmcmc.records import Evidence, Run

_ROUGH = 0.25  # the error in a log Bayes factor past which the visits are too few for it to be believed


def is_surveyed(run: Run) -> bool:
    return "evidence_covariance" in (run.state.get("tuning") or {})


def with_surveyed_evidence(run: Run, found: ModelProbabilities) -> ModelProbabilities:
    """Tie each size that the visits leave vague to one that they do not: whichever gives the least error."""
    is_resolved = found.chain_log_bayes_factor_mcse <= _ROUGH
    vague = np.flatnonzero(~is_resolved & (run.log_prior > -np.inf))
    if not is_surveyed(run) or not len(vague):
        return found
    surveyed, covariance = run.state["tuning"]["log_evidence"], run.state["tuning"]["evidence_covariance"]
    with refused_as("The archive's tuning does not suit its models. Fit again."):
        require(
            covariance.shape == surveyed.shape * 2
            and len(surveyed) > np.flatnonzero(run.log_prior > -np.inf)[-1]
        )
    resolved = np.flatnonzero(is_resolved)
    own, chain_error = np.diag(covariance), found.chain_log_bayes_factor_mcse[resolved]
    variances = own[vague, None] + own[resolved] - 2 * covariance[np.ix_(vague, resolved)] + chain_error**2
    near = resolved[variances.argmin(axis=1)]

    log, mcse = np.full((2, len(run.names)), np.nan)
    log[resolved], mcse[resolved] = found.chain_log_bayes_factor[resolved], chain_error
    log[vague] = found.chain_log_bayes_factor[near] + surveyed[vague] - surveyed[near]
    mcse[vague] = np.sqrt(variances.min(axis=1))
    joined = model_probabilities(run.visits, run.log_prior, Evidence(log, mcse), _ROUGH)
    return replace(
        joined,
        source=tuple(CHAIN if own else other for own, other in zip(is_resolved, joined.source, strict=True)),
    )
