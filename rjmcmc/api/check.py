"""Whether a model could have given the data."""

from rjmcmc.api.open_run import RunOrPath, open_run, require_draws, sampled_model
from rjmcmc.checks import positive_number
from rjmcmc.comparison.fit_checks import check_notes, check_rows, failures, fit_checks
from rjmcmc.comparison.labels import labels_of
from rjmcmc.comparison.misfit import FALSE_ALARMS, FULL, misfit
from rjmcmc.comparison.residuals import leading_model, residuals_of
from rjmcmc.comparison.run_notes import run_notes, run_warning
from rjmcmc.errors import InputError
from rjmcmc.inference.progress import compile_notice
from rjmcmc.inference.stopping import Diagnosis, diagnose
from rjmcmc.models.space import ModelSpace, NotApplicable
from rjmcmc.records import Run
from rjmcmc.results.check import Check


def check(run: RunOrPath, *, model: str | int | None = None, level: float = 0.9) -> Check:
    """Compare the data with one model's replicates of them, by posterior predictive checks.

    Parameters
    ----------
    run
        The result of `sample` or `load`, or the path of an archive.
    model
        By its name, label or size; by default, the most probable.
    level
        The probability between `lower` and `upper`.
    """
    level = positive_number("level", level, below=1)
    run, space = open_run(run)
    require_draws(run)
    index = None if model is None else sampled_model(run, space, model)
    try:
        return checked(run, space, diagnose(run, space), index, level)
    except NotApplicable as reason:
        raise InputError(str(reason)) from None


def checked(
    run: Run, space: ModelSpace, diagnosis: Diagnosis, model: int | None, level: float = 0.9
) -> Check:
    model = leading_model(run, diagnosis.probabilities) if model is None else model
    with compile_notice():
        residuals = residuals_of(space, model, run.all_draws()[model], FULL)
        checks = fit_checks(residuals)
    failed, name = failures(checks, FALSE_ALARMS), run.name_of(model)
    return Check(
        check_rows(checks, failed, residuals.chains, level),
        [*run_notes(run, space, diagnosis), *check_notes(residuals, failed)],
        name,
        labels_of(run, space).get(name, name),
        level,
        residuals,
        misfit(run, model, residuals, failed),
        run_warning(run, diagnosis),
    )
