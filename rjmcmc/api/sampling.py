"""From candidates and a table to a run."""

import math
import secrets
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from rjmcmc.api.diagnosis import diagnose
from rjmcmc.api.kinds import as_candidates, sampler_for
from rjmcmc.api.progress import progress_bar
from rjmcmc.api.workers import workers
from rjmcmc.checks import positive_number, whole_number
from rjmcmc.errors import InputError
from rjmcmc.models.model_prior import log_model_prior
from rjmcmc.models.space import NotApplicable, Space, blocks
from rjmcmc.records import BALANCED, Draws, Run, Settings, Team
from rjmcmc.samplers.driver import Driver
from rjmcmc.storage.destination import check_destination
from rjmcmc.storage.writing import save
from rjmcmc.tables import read_table

MAX_CHAINS, MAX_DRAWS, MAX_SWEEPS = 64, 100_000, 10**12
_MAX_KEPT_DRAWS = 400_000
_MAX_POINTWISE_BYTES = 100e6
_LEAST_GROWTH, _MOST_GROWTH = 1.25, 4.0  # in a round: the errors that ask for it are themselves estimates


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
    jobs: int | None = None,
    progress: bool | None = None,
) -> Run:
    """Sample the models and their parameters together.

    Parameters
    ----------
    candidates
        The rival models, such as ``Polynomial(x="speed", y="dist")`` or a list of `Model`.
    data
        A DataFrame, a mapping of arrays, the path of a table, or the result of `read_table`.
    output, overwrite
        Where to write the archive, and whether a file that is already there may be replaced.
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
    jobs
        Threads to use; by default, one for each core.
    progress
        Whether to show a progress bar; by default, only on a terminal.
    """
    candidates = as_candidates(candidates)
    settings = _settings(seed, chains, draws, precision, sweeps, max_sweeps)
    if output is not None:
        check_destination(output, overwrite, inputs=[data])
    # Only users' models take constants, among which the response tells the rows apart.
    table = read_table(data, rows_like=getattr(candidates, "response", None))
    with workers(jobs) as executor, progress_bar(progress) as report:
        space = candidates.bind(table)
        space.check_size(settings.chains * settings.draws)
        log_prior = log_model_prior(model_prior, space)
        sampler = sampler_for(space)
        if max_sweeps is None and sweeps is None:
            settings = replace(settings, max_sweeps=max(sampler.max_sweeps, settings.draws))
        driver = Driver(sampler, log_prior, settings, executor, jumps=space.comparable(log_prior))
        space, lengths = sampler.space, driver.first_lengths()
        while lengths:
            driver.advance(lengths, report)
            run = _gather(driver, space)
            lengths = _next_lengths(run, space, driver)
        within = dict(
            zip(run.within, executor.map(space.completed, run.within, run.within.values()), strict=True)
        )
        posterior = run.posterior and _with_pointwise(space.completed(None, run.posterior), space)
        run = replace(run, posterior=posterior, within=within, notes=driver.notes(), state=driver.state())
    if output is not None:
        save(run, output, overwrite)
    return run


def _settings(
    seed: int | None, chains: int, draws: int, precision: float, sweeps: int | None, max_sweeps: int | None
) -> Settings:
    if sweeps is not None and max_sweeps is not None:
        raise InputError("sweeps fixes the length, so max_sweeps has no use beside it. Give one of them.")
    sweeps = None if sweeps is None else whole_number("sweeps", sweeps, 20, MAX_SWEEPS)
    cap = sweeps or whole_number(
        "max_sweeps", MAX_SWEEPS if max_sweeps is None else max_sweeps, 20, MAX_SWEEPS
    )
    chains, draws = whole_number("chains", chains, 1, MAX_CHAINS), whole_number("draws", draws, 20, MAX_DRAWS)
    if chains * draws > _MAX_KEPT_DRAWS:
        raise InputError(
            f"chains times draws is {chains * draws:,}; the most is {_MAX_KEPT_DRAWS:,}. Keep fewer."
        )
    seed = secrets.randbelow(2**31) if seed is None else whole_number("seed", seed, 0, 2**64 - 1)
    return Settings(seed, chains, min(draws, cap), positive_number("precision", precision, 1), sweeps, cap)


def _gather(driver: Driver, space: Space) -> Run:
    return Run(
        candidates=space.describe(),
        names=space.names,
        response=space.response,
        data=space.data,
        settings=driver.settings,
        posterior=driver.posterior(),
        within=driver.within(),
        visits=driver.visits(),
        balanced=driver.balanced(),
        evidence=driver.evidence(),
        tallies=driver.tallies(),
        failures=driver.sampler.failures,
        space=space,
    )


def _next_lengths(run: Run, space: Space, driver: Driver) -> dict[Team, int]:
    """Return the new length of each team that falls short and still has room to grow."""
    cap, lengths = run.settings.max_sweeps, driver.lengths()
    spare = min(cap, getattr(driver.sampler, "spare_sweeps", cap))
    wanted: dict[Team, int] = {}
    if min(lengths.values()) < cap:
        for team, factor, text in diagnose(run, space).shortfalls:
            if team not in lengths or (team == BALANCED and not text and factor * lengths[team] > spare):
                continue
            length = math.ceil(lengths[team] * np.clip(1.1 * factor, _LEAST_GROWTH, _MOST_GROWTH))
            wanted[team] = min(cap, max(length, wanted.get(team, 0)))
    return {team: length for team, length in wanted.items() if length > lengths[team]}


def _with_pointwise(draws: Draws, space: Space) -> Draws:
    """Add the pointwise log-likelihood, which other tools need, unless it is too large."""
    if draws.log_likelihood is not None or 8 * draws.model.size * len(space.data) > _MAX_POINTWISE_BYTES:
        return draws
    try:
        parts = [space.log_likelihood(draws, rows).T for rows in blocks(space.data, draws.model.size)]
    except NotApplicable:
        return draws
    return replace(draws, log_likelihood=np.concatenate(parts, axis=1).reshape(*draws.model.shape, -1))
