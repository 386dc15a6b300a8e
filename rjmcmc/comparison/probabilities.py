"""What the jumps and the evidence say of each model, and the notes that go with it."""

import math
from collections.abc import Iterator

import numpy as np

from rjmcmc.comparison.exact_evidence import with_exact_evidence
from rjmcmc.criteria.probability import BOUND, CHAIN, EVIDENCE, ModelProbabilities
from rjmcmc.inference.stopping import LOG_FACTOR_MCSE, Diagnosis
from rjmcmc.models.abilities import segmented
from rjmcmc.models.space import ModelSpace
from rjmcmc.records import Note, Run
from rjmcmc.rows import Row, plain

_ESTIMATES = ("probability", "log_bayes_factor", "jump_log_bayes_factor", "log_evidence")
KEYS = (
    *("name", "size", "prior_probability"),
    *(key + suffix for key in _ESTIMATES for suffix in ("", "_mcse")),
    *("log_bayes_factor_source", "label", "family"),
)


def probabilities(
    run: Run, space: ModelSpace, found: ModelProbabilities | None
) -> tuple[ModelProbabilities | None, list[Row]]:
    """Return the best estimates of the probabilities, and any further keys of each model's row."""
    if found is None and not reported(space, None):
        return None, []
    facts = [space.facts(model) for model in space.index.reported]
    return found and with_exact_evidence(run, found, facts, LOG_FACTOR_MCSE), facts


def reported(space: ModelSpace, found: ModelProbabilities | None) -> list[int]:
    """Return the models that have rows, in the order of those rows."""
    return space.index.in_table(found.probability if found else None)


def posterior_row(run: Run, space: ModelSpace, found: ModelProbabilities | None, model: int) -> Row:
    row = {
        "name": run.names[model],
        "family": space.family_name(model),
        "size": space.sizes[model],
        "prior_probability": math.exp(run.log_prior[model]),
    }
    if evidence := run.evidence or (run.ladder if space.proper else None):
        row |= {"log_evidence": evidence.log[model], "log_evidence_mcse": evidence.mcse[model]}
    if found and run.ladder and space.proper and found.source[model] == CHAIN and model != found.best:
        # The jumps resolve a close contest better than the ladder's bridges do.
        through_best = math.hypot(run.ladder.mcse[found.best], found.log_bayes_factor_mcse[model])
        if through_best < run.ladder.mcse[model]:
            row["log_evidence"] = run.ladder.log[found.best] + found.log_bayes_factor[model]
            row["log_evidence_mcse"] = through_best
    if found:
        row |= {
            "probability": found.probability[model],
            "probability_mcse": found.probability_mcse[model],
            "log_bayes_factor": found.log_bayes_factor[model],
            "log_bayes_factor_mcse": found.log_bayes_factor_mcse[model],
            "log_bayes_factor_source": found.source[model],
            "jump_log_bayes_factor": found.chain_log_bayes_factor[model],
            "jump_log_bayes_factor_mcse": found.chain_log_bayes_factor_mcse[model],
        }
    return plain(row)


def inclusion(space: ModelSpace, diagnosis: Diagnosis) -> dict[str, tuple[float, float]]:
    if diagnosis.inclusion is None:
        return {}
    return space.index.inclusion(*map(plain, diagnosis.inclusion))


def model_notes(run: Run, space: ModelSpace, found: ModelProbabilities | None) -> Iterator[Note]:
    if not run.has_draws:
        yield Note(None, "It stopped during warm-up, so there are no draws yet.", code="unfinished")
        return
    for model, reason in space.no_evidence.items():
        yield Note(run.names[model], f"No evidence or Bayes factor, because {reason}.", code="no_evidence")
    if found is None:
        yield Note(
            None,
            "Without every model's evidence, none has a probability and there is no average.",
            code="no_probability",
        )
    if run.ladder and not space.proper:
        text = "No log_evidence, because a prior is improper."
        yield Note(None, text, ["log_evidence"], code="no_evidence")
    if run.any_evidence is None and space.facts(0).get("log_evidence") is None:
        text = "These models have no log_evidence of their own; the jumps give Bayes factors."
        yield Note(None, text, ["log_evidence"], code="no_evidence")
    for model in reported(space, found):
        name, source = run.names[model], found and found.source[model]
        if run.log_prior[model] == -np.inf:
            yield Note(name, "Excluded by the model prior, so neither sampled nor averaged.", code="excluded")
            continue
        if run.ladder and np.isnan(run.ladder.log[model]):
            text = (
                "No log_evidence: too little of the prior at this count is possible, or could be bridged to."
            )
            yield Note(name, text, ["log_evidence"], code="no_evidence")
        if model not in run.within and not (space.only_averaged or segmented(space)):
            yield Note(
                name,
                "Too rarely visited for criteria, which need 1% of the sweeps and every chain.",
                code="rarely_visited",
            )
        if source == BOUND:
            yield Note(
                name,
                "Never visited, so the Bayes factor is a 95% upper bound.",
                ["log_bayes_factor"],
                code="rarely_visited",
            )
        if source == EVIDENCE and run.log_prior[model] < 0:
            text = "The jumps did not resolve this probability, so it comes from the evidence."
            yield Note(name, text, ["log_bayes_factor_source", "jump_log_bayes_factor"], code="from_evidence")


def diagnostics(run: Run, diagnosis: Diagnosis) -> Row:
    return {
        "converged": not diagnosis.failures,
        "finished": run.finished,
        "sweeps": run.sweeps,
        "likelihood_calls": run.likelihood_calls,
        "modes": [mode._asdict() | {"model": run.names[mode.model]} for mode in run.modes] or None,
        "chains": run.settings.chains,
        "seed": run.settings.seed,
        "model_ess": diagnosis.model_ess,
        "min_ess": diagnosis.min_ess,
        "max_rhat": diagnosis.max_rhat,
    }
