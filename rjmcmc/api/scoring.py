"""From a run to its models' probabilities and criteria."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from rjmcmc.api.diagnosis import Diagnosis, diagnose
from rjmcmc.api.fit_criteria import Fit, blank_row, criteria_row
from rjmcmc.api.kinds import RunOrPath, reopen
from rjmcmc.api.result import Row, plain
from rjmcmc.api.score_table import Score, chosen_columns
from rjmcmc.api.workers import workers
from rjmcmc.criteria import elpd_difference
from rjmcmc.criteria.probability import BOUND, EVIDENCE, ModelProbabilities
from rjmcmc.models.space import Space
from rjmcmc.records import Note, Run

AVERAGED = "averaged"


def score(run: RunOrPath, *, criteria: str | Sequence[str] | None = None, jobs: int | None = None) -> Score:
    """Say which models the data support, and how well each predicts.

    Parameters
    ----------
    run
        The result of `sample` or `load`, or the path of an archive.
    criteria
        The columns to print: "all", or keys of a row. `to_dict` and `to_frame` always hold every one.
    jobs
        Threads to use; by default, one for each core.
    """
    columns = chosen_columns(criteria)
    run, space = reopen(run)
    fits = {model: Fit(space, model, draws, []) for model, draws in run.all_draws().items()}
    with workers(jobs) as executor:
        diagnosis = diagnose(run, space)
        found = dict(zip(fits, executor.map(criteria_row, fits.values()), strict=True))
    for model, difference in _differences(fits, found).items():
        found[model] |= difference

    blank = blank_row() | dict.fromkeys(("elpd_diff", "elpd_diff_mcse", "elpd_diff_se"))
    rows = [
        _posterior_row(run, space, diagnosis.probabilities, model)
        | blank
        | found.get(model, {})
        | space.facts(model)
        for model in _reported(run, space, diagnosis.probabilities)
    ]
    notes = [*run_notes(run, space, diagnosis), *_model_notes(run, space, diagnosis.probabilities)]
    notes += [Note(AVERAGED if m is None else run.names[m], text) for m in fits for text in fits[m].remarks]
    return Score(
        rows=plain(rows),
        notes=notes,
        averaged=plain(blank | found.get(None, {})),
        inclusion=_inclusion(space, diagnosis),
        observations=len(run.data),
        dropped_rows=run.data.dropped,
        response=run.response,
        diagnostics=plain(_diagnostics(run, diagnosis)),
        columns=columns,
    )


def _reported(run: Run, space: Space, found: ModelProbabilities | None) -> list[int]:
    models = list(range(len(run.names) - space.unreported))
    return sorted(models, key=lambda m: -found.probability[m]) if found and space.terms else models


def _inclusion(space: Space, diagnosis: Diagnosis) -> dict[str, tuple[float, float]]:
    if diagnosis.inclusion is None:
        return {}
    certain = dict.fromkeys(getattr(space, "always", ()), (1.0, 0.0))
    return certain | dict(zip(space.terms, zip(*map(plain, diagnosis.inclusion), strict=True), strict=True))


def run_notes(run: Run, space: Space, diagnosis: Diagnosis) -> Iterator[Note]:
    """Yield what a reader of any result of this run should know."""
    if diagnosis.failures:
        remedy = "Raise --sweeps, or leave it out" if run.settings.sweeps else "Raise --max-sweeps"
        yield Note(None, f"Not converged: {'; '.join(diagnosis.failures[:3])}. {remedy}.")
    if run.data.dropped:
        rows = f"{run.data.dropped:,} row{'s' * (run.data.dropped > 1)}"
        yield Note(None, f"{rows} with an empty cell in a used column left out of every candidate.")
    yield from (Note(None, text) for text in run.data.notes)
    yield from (*space.notes, *run.notes)


def _posterior_row(run: Run, space: Space, found: ModelProbabilities | None, model: int) -> Row:
    return {
        "name": run.names[model],
        "size": space.sizes[model],
        "prior_probability": math.exp(run.log_prior[model]),
        "probability": found and found.probability[model],
        "probability_mcse": found and found.probability_mcse[model],
        "log_bayes_factor": found and found.log_bayes_factor[model],
        "log_bayes_factor_mcse": found and found.log_bayes_factor_mcse[model],
        "log_bayes_factor_source": found and found.source[model],
        "jump_log_bayes_factor": found and found.chain_log_bayes_factor[model],
        "jump_log_bayes_factor_mcse": found and found.chain_log_bayes_factor_mcse[model],
        "log_evidence": run.evidence and run.evidence.log[model],
        "log_evidence_mcse": run.evidence and run.evidence.mcse[model],
    }


def _differences(fits: dict[int | None, Fit], rows: dict[int | None, Row]) -> dict[int | None, Row]:
    """Pair each fit's LOO values with those of the candidate that predicts best."""
    scored = {model: fits[model].pointwise.loo for model in fits if rows[model]["elpd_loo"] is not None}
    candidates = [model for model in scored if model is not None]
    if not candidates:
        return {}
    best = scored[max(candidates, key=lambda model: scored[model].elpd)]
    differences = {}
    for model, loo in scored.items():
        difference, se = elpd_difference(loo.pointwise, best.pointwise)
        mcse = 0.0 if loo is best else math.hypot(loo.mcse, best.mcse)
        differences[model] = {"elpd_diff": difference, "elpd_diff_mcse": mcse, "elpd_diff_se": se}
    return differences


def _model_notes(run: Run, space: Space, found: ModelProbabilities | None) -> Iterator[Note]:
    for model, reason in space.no_evidence.items():
        yield Note(run.names[model], f"No evidence or Bayes factor, because {reason}.")
    if found is None:
        yield Note(None, "Without every model's evidence, none has a probability and there is no average.")
    if run.evidence is None:
        yield Note(
            None, "These models have no log_evidence of their own; the jumps give their Bayes factors."
        )
    for model, name in enumerate(run.names[: len(run.names) - space.unreported]):
        if run.log_prior[model] == -np.inf:
            yield Note(name, "Excluded by the model prior, so neither sampled nor averaged.")
            continue
        if model not in run.within:
            yield Note(name, "Too rarely visited for criteria, which need 1% of the sweeps and every chain.")
        if found and found.source[model] == BOUND:
            yield Note(name, "Never visited, so the Bayes factor is a 95% upper bound.")
        if found and found.source[model] == EVIDENCE and run.log_prior[model] < 0:
            yield Note(name, "The jumps did not resolve this probability, so it comes from the evidence.")


def _diagnostics(run: Run, diagnosis: Diagnosis) -> Row:
    return {
        "converged": not diagnosis.failures,
        "sweeps": run.sweeps,
        "chains": run.settings.chains,
        "seed": run.settings.seed,
        "model_ess": diagnosis.model_ess,
        "min_ess": diagnosis.min_ess,
        "max_rhat": diagnosis.max_rhat,
    }
