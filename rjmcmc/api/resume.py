"""Going on from a checkpoint, or past the end of a run."""

from dataclasses import replace
from os import PathLike
from typing import Any

from rjmcmc.api.open_run import RunOrPath, open_run
from rjmcmc.inference.checkpoints import reopened_archive
from rjmcmc.inference.executors import workers
from rjmcmc.inference.progress import progress_bar
from rjmcmc.inference.rounds import run_rounds
from rjmcmc.inference.settings import checked_spacing, new_target
from rjmcmc.records import Run
from rjmcmc.registry import sampler_for


def resume(
    run: RunOrPath,
    *,
    sweeps: int | None = None,
    precision: float | None = None,
    max_sweeps: int | None = None,
    max_calls: int | None = None,
    models: Any = None,
    checkpoint_seconds: float | None = None,
    jobs: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> Run:
    """Finish an interrupted run, with the draws that it would have made; or extend a finished one.

    Parameters
    ----------
    run
        The path of an archive, which is updated; or a run in memory.
    sweeps, precision, max_sweeps, max_calls
        A new target, as for `sample`. `sweeps` and `max_calls` are totals, not numbers to add.
    models
        For users' own models: the candidates that were fitted, or the file that defines them.
    checkpoint_seconds, jobs, executor, progress
        As for `sample`.
    """
    path = run if isinstance(run, str | PathLike) else None
    with (
        reopened_archive(path, checked_spacing(checkpoint_seconds)) as archive,
        workers(jobs, executor) as pool,
        progress_bar(progress) as report,
    ):
        old, space = open_run(archive.saved or run, models)
        is_new_target = (sweeps, precision, max_sweeps, max_calls) != (None, None, None, None)
        if old.finished and not is_new_target:
            return replace(old, space=space)
        sampler, settings, state = sampler_for(space), old.settings, old.state
        if is_new_target:
            settings = new_target(old, sampler.max_sweeps, sweeps, precision, max_sweeps, max_calls)
            state = state | {"due": []}
        return run_rounds(sampler, state["log_prior"], settings, pool, archive, report, state)
