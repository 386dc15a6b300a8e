"""Posterior summaries of each model's parameters."""

import numpy as np

from rjmcmc.api.open_run import RunOrPath, open_run, require_draws, sampled_model
from rjmcmc.comparison.labels import labelled, labels_of
from rjmcmc.comparison.run_notes import run_notes
from rjmcmc.comparison.summaries import parameter_rows
from rjmcmc.inference.stopping import diagnose
from rjmcmc.records import AVERAGED, Note
from rjmcmc.results.summary import Summary
from rjmcmc.rows import Row, plain

_POOR_RHAT = 1.05


def summary(run: RunOrPath, *, model: str | int | None = None) -> Summary:
    """Summarise the parameters of every model that has draws, or of the one named."""
    run, space = open_run(run)
    require_draws(run)
    diagnosis = diagnose(labelled(run, space), space)
    chosen = list(run.all_draws()) if model is None else [sampled_model(run, space, model)]
    if len(run.names) == 1:  # whose average is itself
        chosen = chosen[:1]
    rows, notes = [], list(run_notes(run, space, diagnosis))
    priors: dict[str | None, list[str]] = {None: space.priors(None)}
    for index in chosen:
        name, draws = run.name_of(index), run.all_draws()[index]
        own: list[Row] = [{"model": name} | row for row in parameter_rows(space.parameters(index, draws))]
        if any(row["rhat"] > _POOR_RHAT for row in own):
            notes.append(
                Note(
                    name, f"An R-hat passes {_POOR_RHAT}, so these summaries are rough.", code="not_converged"
                )
            )
        rows += own
        priors[name] = [] if index is None else space.priors(index)
    found = diagnosis.probabilities
    probabilities = dict(zip(run.names, found.probability if found else np.exp(run.log_prior), strict=True))
    return Summary(plain(rows), notes, priors, probabilities, labels_of(run, space) | {AVERAGED: AVERAGED})
