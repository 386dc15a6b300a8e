"""From candidates and a table to a run, and on from a checkpoint."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

from rjmcmc.checks import chosen_seed, positive_number, whole_number
from rjmcmc.errors import InputError
from rjmcmc.inference.checkpoints import new_archive, reopened_archive
from rjmcmc.inference.executors import workers
from rjmcmc.inference.progress import progress_bar
from rjmcmc.inference.rounds import run_rounds, unstarted
from rjmcmc.models.abilities import code_of
from rjmcmc.records import MAX_CHAINS, MAX_DRAWS, MAX_KEPT_DRAWS, MAX_SWEEPS, Run, Settings
from rjmcmc.registry import RunOrPath, as_candidates, reopen, sampler_for
from rjmcmc.tables import read_table


def sample(
    candidates: Any,
    data: Any,
    *,
    output: str | PathLike[str] | None = None,
    overwrite: bool = False,
    seed: int | None = None,
    chains: int = 4,
    draws: int = 1000,
    precision: float = 0.005,
    sweeps: int | None = None,
    max_sweeps: int | None = None,
    model_prior: str | Sequence[float] | None = None,
    checkpoint_seconds: float | None = None,
    jobs: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> Run:
    """Sample the models and their parameters together.

    Ctrl-C saves what has been sampled. If a finished run cannot be saved, the error holds it as `run`.

    Parameters
    ----------
    candidates
        The rival models, such as ``Polynomial(x="speed", y="dist")`` or a list of `Model`.
    data
        A DataFrame, a mapping of arrays, the path of a table, or the result of `read_table`.
    output, overwrite
        Where to write the archive, and whether to replace a file that is there once the run has finished.
    seed
        Fixes every draw, whatever `jobs` is. By default one is chosen at random, and recorded.
    chains, draws
        How many chains to run, and how many draws to keep from each.
    precision, max_sweeps
        Run until the chains agree and every probability has a Monte Carlo error under `precision`, but
        for no more than `max_sweeps` in a chain. The default cap depends on the cost of a sweep.
    sweeps
        Make this many sweeps in each jump chain, after warm-up, instead.
    model_prior
        "uniform", "beta-binomial", or a weight for each candidate. A weight of 0 excludes one.
    checkpoint_seconds
        The time between checkpoints; by default 30, or more if writing one is slow.
    jobs, executor
        Threads to use, by default one for each core; and a Dask client, or its address, to run chains on.
    progress
        Whether to show a progress bar; by default, only on a terminal.
    """
    candidates = as_candidates(candidates)
    settings = _settings(seed, chains, draws, precision, sweeps, max_sweeps)
    with (
        new_archive(output, overwrite, [data], _spacing(checkpoint_seconds)) as archive,
        workers(jobs, executor) as pool,
        progress_bar(progress) as report,
    ):
        # Only users' models take constants, among which the response tells the rows apart.
        space = candidates.bind(read_table(data, rows_like=getattr(candidates, "response", None)))
        code_of(space).check_size(settings.chains * settings.draws)
        log_prior = space.index.log_prior(model_prior)
        sampler = sampler_for(space)
        if max_sweeps is None and sweeps is None:
            settings = replace(settings, max_sweeps=max(sampler.max_sweeps, settings.draws))
        archive.checkpoint(lambda: unstarted(space, log_prior, settings, {"log_prior": log_prior}))
        return run_rounds(sampler, log_prior, settings, pool, archive, report)


def resume(
    run: RunOrPath,
    *,
    sweeps: int | None = None,
    precision: float | None = None,
    max_sweeps: int | None = None,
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
    sweeps, precision, max_sweeps
        A new target, as for `sample`. `sweeps` is the total, not the number to add.
    models
        For users' own models: the candidates that were fitted, or the file that defines them.
    checkpoint_seconds, jobs, executor, progress
        As for `sample`.
    """
    path = run if isinstance(run, str | PathLike) else None
    with (
        reopened_archive(path, _spacing(checkpoint_seconds)) as archive,
        workers(jobs, executor) as pool,
        progress_bar(progress) as report,
    ):
        old, space = reopen(archive.saved or run, models)
        is_new_target = (sweeps, precision, max_sweeps) != (None, None, None)
        if old.finished and not is_new_target:
            return replace(old, space=space)
        sampler, settings, state = sampler_for(space), old.settings, old.state
        if is_new_target:
            settings = _new_target(old, sampler.max_sweeps, sweeps, precision, max_sweeps)
            state = state | {"due": []}
        return run_rounds(sampler, state["log_prior"], settings, pool, archive, report, state)


def _new_target(
    run: Run, usual_cap: int, sweeps: int | None, precision: float | None, cap: int | None
) -> Settings:
    old, made = run.settings, run.sweeps // run.settings.chains
    if sweeps is not None and precision is not None:
        raise InputError("sweeps fixes the length, so precision has no use beside it. Give one of them.")
    precision = old.precision if precision is None else precision
    new = _settings(old.seed, old.chains, old.draws, precision, sweeps, cap)
    if new.max_sweeps < made:
        raise InputError(f"Each chain has already made {made:,} sweeps. Give a larger total.")
    if sweeps is None and cap is None:
        new = replace(new, max_sweeps=max(usual_cap, old.max_sweeps))
    return new


def _spacing(seconds: float | None) -> float | None:
    return None if seconds is None else positive_number("checkpoint_seconds", seconds)


def _settings(
    seed: int | None, chains: int, draws: int, precision: float, sweeps: int | None, max_sweeps: int | None
) -> Settings:
    if sweeps is not None and max_sweeps is not None:
        raise InputError("sweeps fixes the length, so max_sweeps has no use beside it. Give one of them.")
    sweeps = None if sweeps is None else whole_number("sweeps", sweeps, 20, MAX_SWEEPS)
    cap = sweeps or (MAX_SWEEPS if max_sweeps is None else max_sweeps)
    cap = whole_number("max_sweeps", cap, 20, MAX_SWEEPS)
    chains, draws = whole_number("chains", chains, 1, MAX_CHAINS), whole_number("draws", draws, 20, MAX_DRAWS)
    if chains * draws > MAX_KEPT_DRAWS:
        raise InputError(
            f"chains times draws is {chains * draws:,}; the most is {MAX_KEPT_DRAWS:,}. Keep fewer."
        )
    seed = chosen_seed(seed)
    return Settings(seed, chains, draws, positive_number("precision", precision, 1), sweeps, cap)
