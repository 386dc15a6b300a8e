"""From candidates and a table to a run."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

from rjmcmc.errors import InputError
from rjmcmc.inference.budget import limited
from rjmcmc.inference.checkpoints import new_archive
from rjmcmc.inference.executors import workers
from rjmcmc.inference.progress import progress_bar
from rjmcmc.inference.rehearsals import rehearse
from rjmcmc.inference.rounds import run_rounds, unstarted
from rjmcmc.inference.settings import checked_settings, checked_spacing
from rjmcmc.models.abilities import code_of, is_users
from rjmcmc.models.calls import calls_left, on_own_meter
from rjmcmc.models.candidates import as_candidates
from rjmcmc.models.space import ModelSpace
from rjmcmc.records import NO_RESPONSE, Run
from rjmcmc.registry import sampler_for
from rjmcmc.tables import Table, read_table
from rjmcmc.tables.sources import read_table_or_constants


def sample(
    candidates: Any,
    data: Any = None,
    *,
    output: str | PathLike[str] | None = None,
    overwrite: bool = False,
    seed: int | None = None,
    chains: int = 4,
    draws: int | None = None,
    precision: float | None = None,
    sweeps: int | None = None,
    max_sweeps: int | None = None,
    max_calls: int | None = None,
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
        A DataFrame, a mapping of arrays, the path of a table, or the result of `read_table`. Users'
        models with no response may need none.
    output, overwrite
        Where to write the archive, and whether to replace a file that is there once the run has finished.
    seed
        Fixes every draw, whatever `jobs` is. By default one is chosen at random, and recorded.
    chains, draws
        How many chains to run, and how many draws to keep from each: by default 1,000, or fewer if there
        are over 250 group effects.
    precision, max_sweeps
        Run until the chains agree and every probability has a Monte Carlo error under `precision`, but
        for no more than `max_sweeps` in a chain. The default is 0.005; 0.01 for a spline; and 0.02 for a
        mixture of several columns or of regressions. The default cap depends on the cost of a sweep.
    sweeps
        Make this many sweeps in each jump chain, after warm-up, instead.
    max_calls
        For users' own models: never call the likelihoods more often than this, in all.
    model_prior
        "uniform", "beta-binomial", "geometric" or a weight for each candidate. A weight of 0 excludes
        one. Under "geometric" each size has half the probability of the last; for changes, a tenth.
    checkpoint_seconds
        The time between checkpoints; by default 30, or more if writing one is slow.
    jobs, executor
        Threads to use, by default one for each core; and a Dask client, or its address, to run chains on.
        An expensive likelihood in plain Python gets `jobs` processes.
    progress
        Whether to show a progress bar; by default, only on a terminal.
    """
    candidates = as_candidates(candidates)
    settings = checked_settings(
        seed,
        chains,
        ModelSpace.default_draws if draws is None else draws,
        ModelSpace.default_precision if precision is None else precision,
        sweeps,
        max_sweeps,
        max_calls,
    )
    with (
        new_archive(output, overwrite, [data], checked_spacing(checkpoint_seconds)) as archive,
        workers(jobs, executor) as pool,
        progress_bar(progress) as report,
    ):
        with limited(settings.max_calls):
            space, calls = on_own_meter(calls_left(), candidates.bind, _table(candidates, data))
        rehearse(space.kind, jobs)
        if settings.max_calls:
            space = code_of(space).within_calls(settings.max_calls)
        if draws is None:
            settings = replace(settings, draws=space.default_draws)
        if precision is None:
            settings = replace(settings, precision=space.default_precision)
        code_of(space).check_size(settings.chains * settings.draws)
        log_prior = space.index.log_prior(model_prior)
        sampler = sampler_for(space)
        if max_sweeps is None and sweeps is None:
            settings = replace(settings, max_sweeps=max(sampler.max_sweeps, settings.draws))
        state = {"log_prior": log_prior} | ({"calls": calls} if is_users(space) else {})
        archive.checkpoint(lambda: unstarted(space, log_prior, settings, state))
        return run_rounds(sampler, log_prior, settings, pool, archive, report, state)


def _table(candidates: Any, data: Any) -> Table:
    # Only users' models take constants, among which the response tells the rows apart.
    response = getattr(candidates, "response", None)
    if response == NO_RESPONSE:
        return read_table_or_constants(data)
    if data is None:
        raise InputError("These models explain a response, so they need data. Give the table that has it.")
    return read_table(data, rows_like=response)
