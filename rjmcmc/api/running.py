"""Running chains in rounds until they are good enough, with checkpoints on the way."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from rjmcmc.api.diagnosis import diagnose
from rjmcmc.api.workers import Workers
from rjmcmc.arrays import FloatArray
from rjmcmc.comparison.conflict import with_conflicts
from rjmcmc.models.space import NotApplicable, Space
from rjmcmc.records import BALANCED, Draws, Run, Settings, Team, Visits
from rjmcmc.samplers.driver import Driver
from rjmcmc.samplers.sampler import Sampler
from rjmcmc.storage.writing import save

_MAX_POINTWISE_BYTES = 100e6
_LEAST_GROWTH, _MOST_GROWTH = 1.25, 4.0  # in a round: the errors that ask for it are themselves estimates
_USUAL_SPACING, _SPACING_IN_COSTS = 30.0, 40  # seconds, or this many times what a checkpoint takes
_FEWEST_SWEEPS = 20  # of every chain, for a checkpoint to have draws


@dataclass
class Archive:
    """Where a run is saved, if anywhere, and how often."""

    path: str | PathLike[str] | None = None
    overwrite: bool = False
    seconds: float | None = None
    _cost: float = 0.0
    _is_ours: bool = False  # whether the file now there is of this run
    _is_empty: bool = False

    @property
    def spacing(self) -> float:
        if self.path is None:
            return math.inf
        return self.seconds or max(_USUAL_SPACING, _SPACING_IN_COSTS * self._cost)

    def keep(self, make: Callable[[], Run]) -> None:
        """Save a run. One with no draws yet never takes the place of an older archive."""
        if self.path is not None:
            began, run = time.perf_counter(), make()
            if run.has_draws or self._is_ours or not Path(self.path).exists():
                save(run, self.path, self.overwrite or self._is_ours)
                self._is_ours, self._is_empty = True, "teams" not in run.state
            self._cost = time.perf_counter() - began

    def discard_if_empty(self) -> None:
        """After a failure, leave no file that has nothing in it: not even tuning or warm-up."""
        if self._is_empty and self.path is not None:
            Path(self.path).unlink(missing_ok=True)


def unstarted(space: Space, log_prior: FloatArray, settings: Settings, state: dict[str, Any]) -> Run:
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
    driver = Driver(sampler, log_prior, settings, workers.threads, jumps, state, workers.cluster)
    paused = time.monotonic()
    while True:
        while not driver.advance(report, paused + archive.spacing):
            archive.keep(lambda: _checkpoint(driver, workers))
            paused = time.monotonic()
        run = gathered(driver)
        driver.due = _next_lengths(run, driver)
        if not driver.due:
            break
    run = _completed(run, driver, workers)
    archive.keep(lambda: run)
    return run


def gathered(driver: Driver) -> Run:
    space = driver.sampler.space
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


def _checkpoint(driver: Driver, workers: Workers) -> Run:
    if min(driver.lengths().values()) < _FEWEST_SWEEPS:
        return unstarted(driver.sampler.space, driver.log_prior, driver.settings, driver.state())
    return _completed(replace(gathered(driver), finished=False), driver, workers)


def _completed(run: Run, driver: Driver, workers: Workers) -> Run:
    """Add what scoring and other tools need, but the stopping rule does not."""
    space = run.space

    def complete(model: int, draws: Draws) -> Draws:
        draws = with_conflicts(space, model, space.completed(model, draws))
        try:
            space.free_parameters(model)
        except NotApplicable:
            return draws
        maximum = driver.sampler.max_log_likelihood(model)
        return replace(
            draws, facts=draws.facts | {"max_log_likelihood": maximum if math.isfinite(maximum) else None}
        )

    within = dict(
        zip(run.within, workers.threads.map(complete, run.within, run.within.values()), strict=True)
    )
    posterior = run.posterior and _with_pointwise(space.completed(None, run.posterior), space)
    return replace(run, posterior=posterior, within=within, notes=driver.notes(), state=driver.state())


def _next_lengths(run: Run, driver: Driver) -> dict[Team, int]:
    """Return the new length of each team that falls short and still has room to grow."""
    cap, lengths = run.settings.max_sweeps, driver.lengths()
    spare = min(cap, getattr(driver.sampler, "spare_sweeps", cap))
    wanted: dict[Team, int] = {}
    if min(lengths.values()) < cap:
        for team, factor, text in diagnose(run, run.space).shortfalls:
            if team not in lengths or (team == BALANCED and not text and factor * lengths[team] > spare):
                continue
            length = math.ceil(lengths[team] * np.clip(1.1 * factor, _LEAST_GROWTH, _MOST_GROWTH))
            wanted[team] = min(cap, max(length, wanted.get(team, 0)))
    return {team: length for team, length in wanted.items() if length > lengths[team]}


def _with_pointwise(draws: Draws, space: Space) -> Draws:
    """Add the pointwise log-likelihood, which other tools need, unless it is too large."""
    if 8 * draws.model.size * len(space.data) > _MAX_POINTWISE_BYTES:
        return draws
    try:
        parts = [block.T for block in space.pointwise(draws)]
    except NotApplicable:
        return draws
    return replace(draws, log_likelihood=np.concatenate(parts, axis=1).reshape(*draws.model.shape, -1))
