"""Probabilities from exact marginal likelihoods, where the jumps left them unresolved."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rjmcmc.criteria.probability import ModelProbabilities, model_probabilities
from rjmcmc.records import Evidence, Run


def with_exact_evidence(
    run: Run, found: ModelProbabilities, facts: Sequence[dict[str, Any]], tolerance: float
) -> ModelProbabilities:
    """`facts` are those of each model but the unreported ones. The stopping rule never sees this."""
    logs = np.array([each.get("log_evidence") for each in facts], dtype=float)
    if run.any_evidence is not None or not np.isfinite(logs).all():
        return found
    if not run.visits.counts[..., : len(facts)].any():  # so nothing ties these models to all the others
        return found
    unreported = len(run.names) - len(facts)
    evidence = Evidence(np.append(logs, [np.nan] * unreported), np.zeros(len(run.names)))
    return model_probabilities(run.visits, run.log_prior, evidence, tolerance, unreported)
