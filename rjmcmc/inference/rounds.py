"""Running chains in rounds until they are good enough, with checkpoints on the way."""

import math
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import ClusterError
from rjmcmc.inference.budget import affordable, limited
from rjmcmc.inference.checkpoints import USUAL_SPACING, Archive
from rjmcmc.inference.driver import Driver
from rjmcmc.inference.executors import Workers
from rjmcmc.inference.interrupts import HeldSignals
from rjmcmc.inference.processes import with_processes
from rjmcmc.inference.settings import FEWEST_SWEEPS
from rjmcmc.inference.stopping import diagnose
from rjmcmc.models.abilities import code_of, maximum_likelihood
from rjmcmc.models.calls import OutOfCalls, calls_left, count_calls, on_own_meter
from rjmcmc.models.space import ModelSpace, NotApplicable
from rjmcmc.records import ChainGroup, Draws, Run, Settings, Visits
from rjmcmc.samplers.sampler import Sampler

_MAX_POINTWISE_BYTES = 100e6
_LEAST_GROWTH, _MOST_GROWTH = 1.25, 4.0  # in a round: the errors that ask for it are themselves estimates
_MARGIN = 1.1  # on the growth asked for, so that a round seldom ends just short


def unstarted(space: ModelSpace, log_prior: FloatArray, settings: Settings, state: dict[str, Any]) -> Run:
    """Return a run with no draws, which holds enough to be resumed."""
    visits = Visits(np.zeros((settings.chains, 1, len(space.names)), dtype=np.int64), log_prior)
    about = space.describe(), space.names, space.response, space.data, settings
    return Run(*about, None, {}, visits, None, None, finished=False, space=space, state=state)


def run_rounds(
    sampler: Sampler,
    log_prior: FloatArray,
    settings: Settings,
    workers: Workers,
    archive: Archive,
    report: Callable[[int, int], None] = lambda made, due: None,
    state: dict[str, Any] | None = None,
) -> Run:
    """Sample from the start or from a saved state. Pauses for checkpoints change no draw."""
    space = sampler.space
    with (
        limited(settings.max_calls, (state or {}).get("calls", 0)),
        with_processes(workers, space, settings.chains) as workers,
    ):
        driver = Driver(sampler, log_prior, settings, workers, space.comparable(log_prior), state)
        return _rounds(driver, workers, archive, report)


def _rounds(driver: Driver, workers: Workers, archive: Archive, report: Callable[[int, int], None]) -> Run:
    checkpoint = partial(_checkpoint, driver, workers)
    driver.due = affordable(driver, driver.due)
    with HeldSignals(archive.is_worth_saving) as signals:
        while driver.due:
            # Even with nothing to save the chains are levelled often, so that a stop never waits long.
            pause = time.monotonic() + min(archive.seconds_to_checkpoint(), USUAL_SPACING)
            try:
                is_round_over = driver.advance(report, pause, signals.arrived)
            except (ClusterError, BrokenExecutor):
                archive.rescue(checkpoint)
                raise
            if signals.arrived():
                archive.rescue(checkpoint)
                signals.release()
            elif is_round_over:
                driver.wanted = _wanted_lengths(driver)
                driver.due = affordable(driver, driver.wanted)
            elif archive.seconds_to_checkpoint() <= 0:
                archive.checkpoint(checkpoint)
        run = _with_reason(gathered(driver)) if driver.wanted else gathered(driver)
        run, calls = _completed(run, driver, workers)
        count_calls(calls)
        run = replace(run, state=driver.state())
        archive.finish(run)
        if signals.arrived():
            archive.rescue(lambda: run)
    return run


def gathered(driver: Driver, monitored: bool = False) -> Run:
    """Return the run so far; if `monitored`, with only the variables on which convergence is judged."""
    space, (posterior, within) = driver.sampler.space, driver.draws(monitored)
    return Run(
        candidates=space.describe(),
        names=space.names,
        response=space.response,
        data=space.data,
        settings=driver.settings,
        posterior=posterior,
        within=within,
        visits=driver.visits(),
        balanced=driver.balanced(),
        evidence=driver.evidence(),
        tallies=driver.tallies(),
        ladder=driver.ladder(),
        failures=driver.sampler.failures,
        state={"tuning": driver.tuning},
        space=space,
    )


def _checkpoint(driver: Driver, workers: Workers) -> Run:
    """Its draws take likelihood calls, in a number that the clock decides. So a budget allows it none."""
    if min(driver.lengths().values()) < FEWEST_SWEEPS or driver.settings.max_calls:
        return unstarted(driver.sampler.space, driver.log_prior, driver.settings, driver.state())
    run, _ = _completed(replace(gathered(driver), finished=False), driver, workers)
    return replace(run, state=driver.state())


def _with_reason(run: Run) -> Run:
    """Say that the calls ran out, unless the run has converged all the same."""
    if not diagnose(run, run.space).failures:
        return run
    text = f"the {run.settings.max_calls:,} likelihood calls that were allowed are spent"
    return replace(run, failures=[*run.failures, text])


def _completed(run: Run, driver: Driver, workers: Workers) -> tuple[Run, int]:
    """Add what scoring and other tools need, but the stopping rule does not. Return its calls too."""
    space = run.space

    def complete(model: int, draws: Draws) -> Draws:
        draws = code_of(space).completed(model, draws)
        try:
            maximum_likelihood(space).free_parameters(model)
        except NotApplicable:
            return draws
        try:
            maximum = driver.sampler.max_log_likelihood(model)
        except OutOfCalls:
            return draws
        return replace(
            draws, facts=draws.facts | {"max_log_likelihood": maximum if math.isfinite(maximum) else None}
        )

    # Each draw takes a call for its outputs, and the models share what is left after those.
    spare = (calls_left() - sum(draws.model.size for draws in set(run.all_draws().values()))) / max(
        1, len(run.within)
    )
    if spare < 0:
        raise OutOfCalls
    tasks = {
        model: workers.threads.submit(on_own_meter, draws.model.size + spare, complete, model, draws)
        for model, draws in run.within.items()
    }
    within = {model: task.result()[0] for model, task in tasks.items()}
    posterior, calls = run.posterior, 0
    if posterior:
        for model, draws in run.within.items():
            if draws is run.posterior:  # the only model
                posterior = replace(draws, outputs=within[model].outputs)
        posterior, calls = on_own_meter(math.inf, code_of(space).completed, None, posterior)
        posterior = _with_pointwise(posterior, space)
    calls += sum(task.result()[1] for task in tasks.values())
    return replace(
        run, posterior=posterior, within=within, notes=driver.notes(), modes=driver.modes(within)
    ), calls


def _wanted_lengths(driver: Driver) -> dict[ChainGroup, int]:
    """Judge the run only once it has the lengths that were wanted."""
    lengths = driver.lengths()
    short = {group: length for group, length in driver.wanted.items() if length > lengths[group]}
    return short or _next_lengths(gathered(driver, monitored=True), driver)


def _next_lengths(run: Run, driver: Driver) -> dict[ChainGroup, int]:
    """Return the new length of each group that falls short and still has room to grow."""
    cap, lengths = run.settings.max_sweeps, driver.lengths()
    keenness = max(1.0, (ModelSpace.default_precision / run.settings.precision) ** 2)
    spare = min(cap, keenness * (driver.sampler.spare_sweeps or cap))
    wanted: dict[ChainGroup, int] = {}
    if min(lengths.values()) < cap:
        for group, factor, _, is_luxury in diagnose(run, run.space).shortfalls:
            if group not in lengths or (is_luxury and factor * lengths[group] > spare):
                continue
            length = math.ceil(lengths[group] * np.clip(_MARGIN * factor, _LEAST_GROWTH, _MOST_GROWTH))
            wanted[group] = min(cap, max(length, wanted.get(group, 0)))
    return {group: length for group, length in wanted.items() if length > lengths[group]}


def _with_pointwise(draws: Draws, space: ModelSpace) -> Draws:
    """Add the pointwise log-likelihood, which other tools need, unless it is too large."""
    # A space that keeps fewer draws does so to stay small, so they make no room for this.
    limit = _MAX_POINTWISE_BYTES * space.default_draws / ModelSpace.default_draws
    if 8 * draws.model.size * len(space.data) > limit:
        return draws
    values, start = np.empty((draws.model.size, len(space.data))), 0
    try:
        for block in space.pointwise(draws):
            values[:, start : start + len(block)], start = block.T, start + len(block)
    except NotApplicable:
        return draws
    return replace(draws, log_likelihood=values.reshape(*draws.model.shape, -1))
