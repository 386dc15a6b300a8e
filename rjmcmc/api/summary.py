"""Posterior summaries of each model's parameters."""

from rjmcmc.api.open_run import RunOrPath, open_run, require_draws, sampled_model
from rjmcmc.checks import positive_number
from rjmcmc.comparison.labels import labelled, labels_of
from rjmcmc.comparison.partition import CLUSTERS, point_partition
from rjmcmc.comparison.ratios import NO_RATIOS, log_ratios
from rjmcmc.comparison.run_notes import run_notes
from rjmcmc.errors import InputError
from rjmcmc.inference.stopping import diagnose
from rjmcmc.models.abilities import as_mixture, group_effect_labels
from rjmcmc.records import AVERAGED, Note
from rjmcmc.results.summary import Summary, rows_of

_POOR_RHAT = 1.05


def summary(
    run: RunOrPath,
    *,
    model: str | int | None = None,
    groups: bool = False,
    level: float = 0.9,
    exp: bool = False,
) -> Summary:
    """Summarise the parameters of every model that has draws, or of the one named.

    Parameters
    ----------
    groups
        Also print single group effects. The rows, the JSON and the CSV always hold them.
    level
        The probability between `lower` and `upper`.
    exp
        Give coefficients under a logit or log link as odds ratios and rate ratios.
    """
    level = positive_number("level", level, below=1)
    run, space = open_run(run)
    require_draws(run)
    diagnosis = diagnose(labelled(run, space), space)
    chosen = list(run.all_draws()) if model is None else [sampled_model(run, space, model)]
    if len(run.names) == 1:  # whose average is itself
        chosen = chosen[:1]
    elif model is None and space.only_averaged and diagnosis.probabilities:
        chosen = [each for each in chosen if each in (diagnosis.probabilities.best, None)]
    printed, notes = {}, list(run_notes(run, space, diagnosis))
    priors: dict[str | None, list[str]] = {None: space.priors(None)}
    unprinted, deferred = set() if groups else group_effect_labels(space), {}
    ratios: dict[str, set[str]] = {}
    for index in chosen:
        name, draws = run.name_of(index), run.all_draws()[index]
        parameters = space.parameters(index, draws)
        deferred[name] = {label: values for label, values in parameters.items() if label in unprinted}
        ratios[name] = log_ratios(space, index, parameters) if exp else set()
        shown = {label: values for label, values in parameters.items() if label not in unprinted}
        own = rows_of(name, shown, level, ratios[name])
        if any((row["rhat"] or 0) > _POOR_RHAT for row in own):
            notes.append(
                Note(
                    name, f"An R-hat passes {_POOR_RHAT}, so these summaries are rough.", code="not_converged"
                )
            )
        printed[name] = own
        priors[name] = [] if index is None else space.priors(index)
    if (mixture := as_mixture(space)) and run.posterior and model is None:
        described = point_partition(mixture, run.posterior).parameters(run.posterior)
        printed = {CLUSTERS: rows_of(CLUSTERS, described, level, set())} | printed
        deferred[CLUSTERS], ratios[CLUSTERS] = {}, set()
    if exp and not any(ratios.values()):
        raise InputError(NO_RATIOS)
    drawless = (
        [run.names[m] for m in space.index.reported if m not in run.within]
        if model is None and not space.only_averaged
        else []
    )
    labels = labels_of(run, space) | {AVERAGED: AVERAGED, CLUSTERS: CLUSTERS}
    return Summary(notes, printed, deferred, drawless, priors, labels, level, ratios)
