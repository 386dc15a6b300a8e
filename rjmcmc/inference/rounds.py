"""Running chains in rounds until they are good enough, with checkpoints on the way."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import ClusterError
from rjmcmc.inference.checkpoints import USUAL_SPACING, Archive
from rjmcmc.inference.driver import Driver
from rjmcmc.inference.executors import Workers
from rjmcmc.inference.interrupts import HeldSignals
from rjmcmc.inference.stopping import diagnose
from rjmcmc.models.abilities import code_of, maximum_likelihood
from rjmcmc.models.space import ModelSpace, NotApplicable
from rjmcmc.records import BALANCED, ChainGroup, Draws, Run, Settings, Visits
from rjmcmc.samplers.sampler import Sampler

_MAX_POINTWISE_BYTES = 100e6
_LEAST_GROWTH, _MOST_GROWTH = 1.25, 4.0  # in a round: the errors that ask for it are themselves estimates
_MARGIN = 1.1  # on the growth asked for, so that a round seldom ends just short
_FEWEST_SWEEPS = 20  # of every chain, for a checkpoint to have draws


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
    jumps = sampler.space.comparable(log_prior)
    driver = Driver(sampler, log_prior, settings, workers, jumps, state)
    checkpoint = partial(_checkpoint, driver, workers)
    with HeldSignals(archive.is_worth_saving) as signals:
        while driver.due:
            # Even with nothing to save the chains are levelled often, so that a stop never waits long.
            pause = time.monotonic() + min(archive.seconds_to_checkpoint(), USUAL_SPACING)
            try:
                is_round_over = driver.advance(report, pause, signals.arrived)
            except ClusterError:
                archive.rescue(checkpoint)
                raise
            if signals.arrived():
                archive.rescue(checkpoint)
                signals.release()
            elif is_round_over:
                driver.due = _next_lengths(gathered(driver, monitored=True), driver)
            elif archive.seconds_to_checkpoint() <= 0:
                archive.checkpoint(checkpoint)
        run = _completed(gathered(driver), driver, workers)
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
        failures=driver.sampler.failures,
        space=space,
    )


def _checkpoint(driver: Driver, workers: Workers) -> Run:
    if min(driver.lengths().values()) < _FEWEST_SWEEPS:
        return unstarted(driver.sampler.space, driver.log_prior, driver.settings, driver.state())
    return _completed(replace(gathered(driver), finished=False), driver, workers)


def _completed(run: Run, driver: Driver, workers: Workers) -> Run:
    """Add what scoring and other tools need, but the stopping rule does not."""
    space = run.space

    def complete(model: int, draws: Draws) -> Draws:
        draws = code_of(space).completed(model, draws)
        try:
            maximum_likelihood(space).free_parameters(model)
        except NotApplicable:
            return draws
        maximum = driver.sampler.max_log_likelihood(model)
        return replace(
            draws, facts=draws.facts | {"max_log_likelihood": maximum if math.isfinite(maximum) else None}
        )

    within = dict(
        zip(run.within, workers.threads.map(complete, run.within, run.within.values()), strict=True)
    )
    posterior = run.posterior and _with_pointwise(code_of(space).completed(None, run.posterior), space)
    return replace(run, posterior=posterior, within=within, notes=driver.notes(), state=driver.state())


def _next_lengths(run: Run, driver: Driver) -> dict[ChainGroup, int]:
    """Return the new length of each group that falls short and still has room to grow."""
    cap, lengths = run.settings.max_sweeps, driver.lengths()
    spare = min(cap, driver.sampler.spare_sweeps or cap)
    wanted: dict[ChainGroup, int] = {}
    if min(lengths.values()) < cap:
        for group, factor, text in diagnose(run, run.space).shortfalls:
            if group not in lengths or (group == BALANCED and not text and factor * lengths[group] > spare):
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
    try:
        parts = [block.T for block in space.pointwise(draws)]
    except NotApplicable:
        return draws
    return replace(draws, log_likelihood=np.concatenate(parts, axis=1).reshape(*draws.model.shape, -1))
