"""Predicting rows from fits that never saw them. The prior stays that of the full data."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.inference.driver import Driver, adapted
from rjmcmc.inference.executors import Inline, Workers
from rjmcmc.inference.rounds import gathered
from rjmcmc.models.abilities import code_of, conjugate, integration_order, left_out_densities
from rjmcmc.models.space import ModelSpace
from rjmcmc.numerics.bridge import log_ratio
from rjmcmc.numerics.convergence import diagnose, mcse_mean
from rjmcmc.records import POSTERIOR, Draws, Run, Settings
from rjmcmc.registry import sampler_for
from rjmcmc.samplers.sampler import GroupPlan, Tuning

_CHAINS, _DRAWS, _MAX_SWEEPS = 2, 1000, 10**6
_LESS_THINNING = 3  # than in the full fit, since a refit needs only means
_MAX_RHAT, _MIN_ESS = 1.02, 400  # of the held-out log densities, for a refit to stop
_USABLE_RHAT, _USABLE_ESS = 1.05, 100  # and for it to be used, once it can go no further
_DOUBLINGS = 4  # of a refit's length, at most
_CHECKED_ROWS = 16  # of a fold, beside its total
_SPARE_WORK = 5e8  # nanoseconds, by declared costs, for a model's refits that Pareto k does not demand
_LEAST_LOG_DENSITY = -1e300
Key = int | None  # a model, or None for the model average


class HeldOut(NamedTuple):
    """The log density of each of some rows, given all the others."""

    elpd: FloatArray
    mcse: FloatArray
    influence: float  # the Monte Carlo error of their sum
    log_evidence: float = np.nan  # of the other rows
    shared_error: float = 0.0  # the part of a single row's `mcse` that other rows' values have too


@dataclass(frozen=True)
class _Task:
    space: ModelSpace
    rows: IntArray
    model: Key  # None to run the jumps, which refits every model at once
    log_prior: FloatArray
    settings: Settings
    tuning: Tuning | None  # of the full fit
    full: dict[Key, FloatArray]  # a single row's (chain, draw) log density under the full fit
    evidence: tuple[float, float]
    sharers: int  # how many refits may lean on that evidence

    def __call__(self) -> dict[Key, HeldOut]:
        run, values, has_converged = self._refit()
        found = {self.model: self._estimate(run, self.model, values)}
        if self.model is None:
            for model, draws in run.within.items():
                found[model] = self._estimate(run, model, self._held_out_densities(run.space, draws))
        if has_converged:
            return found
        return {
            key: own._replace(mcse=np.full(len(self.rows), np.inf), influence=np.inf)
            for key, own in found.items()
        }

    def _estimate(self, refit: Run, key: Key, values: FloatArray) -> HeldOut:
        log_evidence, evidence_mcse = np.nan, np.nan
        if refit.evidence is not None and self.model is not None:
            log_evidence, evidence_mcse = refit.evidence.log[self.model], refit.evidence.mcse[self.model]
        if key not in self.full:
            return _averaged(values)._replace(log_evidence=log_evidence)
        # For a far outlier the mean over draws is far too low, and either ratio is not.
        (elpd, mcse), shared = log_ratio(self.full[key], values[..., 0]), 0.0
        full_log, full_mcse = self.evidence
        # The full fit's evidence errs alike for every row, so its error counts for more in their sum.
        if math.hypot(math.sqrt(self.sharers) * full_mcse, evidence_mcse) < mcse / 2:
            elpd, mcse, shared = full_log - log_evidence, math.hypot(full_mcse, evidence_mcse), full_mcse
        return HeldOut(np.array([elpd]), np.array([mcse]), mcse, log_evidence, shared)

    def _held_out_densities(self, reduced: ModelSpace, draws: Draws) -> FloatArray:
        draws = code_of(reduced).at(draws, self.space.data)
        # A group's effect is integrated over what the refit saw of the group, which only its space knows.
        is_integrated = integration_order(reduced, draws) is not None
        return _log_densities(reduced if is_integrated else self.space, draws, self.rows)

    def _refit(self) -> tuple[Run, FloatArray, bool]:
        """Return the refit, the held-out log densities under it, and whether they have converged."""
        driver = self._driver()
        length = _first_length(driver.plans[POSTERIOR], self.model)
        longest = min(length * 2**_DOUBLINGS, driver.sampler.max_sweeps, _MAX_SWEEPS)
        while True:
            driver.due = {POSTERIOR: min(length, _MAX_SWEEPS)}
            driver.advance()
            run = gathered(driver)
            values = self._held_out_densities(run.space, run.all_draws()[self.model])
            rhat, ess = _mixing(values)
            length *= 2
            if (rhat <= _MAX_RHAT and ess >= _MIN_ESS) or length > longest:
                return run, values, rhat <= _USABLE_RHAT and ess >= _USABLE_ESS and not run.failures

    def _driver(self) -> Driver:
        is_kept = ~np.isin(np.arange(len(self.space.data)), self.rows)
        sampler = sampler_for(self.space.with_weights(is_kept, self.model))
        workers = Workers(Inline())
        tuning = adapted(sampler, self.log_prior, self.settings.seed, workers, start=self.tuning)
        return Driver(sampler, self.log_prior, self.settings, workers, state={"tuning": tuning})


def held_out(
    run: Run, space: ModelSpace, requests: Iterable[tuple[Key, IntArray]], workers: Workers
) -> list[HeldOut | None]:
    """Refit for each model and set of rows; None where a refit never visits the model.

    A refit that does not converge gives infinite errors. Where there are evidences, each model is refitted
    alone and the average cannot be asked for.
    """
    requests = list(requests)
    if closed_form := conjugate(space):
        exact = (closed_form.held_out(model, rows) for model, rows in requests if model is not None)
        return [HeldOut(elpd, np.zeros(len(elpd)), 0.0, log_evidence) for elpd, log_evidence in exact]
    keys = [(model if run.evidence else None, rows.tobytes()) for model, rows in requests]
    distinct = dict(zip(keys, (rows for _, rows in requests), strict=True))
    counts = Counter(model for model, _ in distinct)
    tasks = [_task(run, space, model, rows, counts[model]) for (model, _), rows in distinct.items()]
    found = dict(zip(distinct, workers.widest.map(_Task.__call__, tasks) if tasks else (), strict=True))
    return [found[key].get(model) for key, (model, _) in zip(keys, requests, strict=True)]


def affordable_refits(run: Run, space: ModelSpace, model: Key) -> int:
    """Return how many refits are cheap. That never depends on the clock, so a seed fixes the results."""
    if run.state["tuning"] is None:  # as in format 1, so that each would need whole pilots
        return 0
    sampler = sampler_for(space).tuned(run.state["tuning"], _log_prior(run, model))
    sweeps = sampler.warm_up + _first_length(sampler.chain_groups(jumps=True)[POSTERIOR], model)
    return int(_SPARE_WORK / (_CHAINS * sweeps * sampler.sweep_cost))


def _first_length(plan: GroupPlan, model: Key) -> int:
    if model is None:
        return max(plan.least_sweeps, _DRAWS * plan.thinning)
    return _DRAWS * max(1, plan.thinning // _LESS_THINNING)


def _log_prior(run: Run, model: Key) -> FloatArray:
    if model is None:
        return run.state["log_prior"]
    return np.where(np.arange(len(run.names)) == model, 0.0, -np.inf)


def _mixing(values: FloatArray) -> tuple[float, float]:
    """Return the worst R-hat and effective sample size of some (chain, draw, row) log densities."""
    values = np.maximum(values, _LEAST_LOG_DENSITY)
    checked = values[..., :: math.ceil(values.shape[2] / _CHECKED_ROWS)]
    rhat, ess = diagnose(np.dstack([checked, values.mean(axis=2)]))
    # Both are NaN for a row that no parameter affects, whose value is exact.
    return np.nan_to_num(rhat, nan=1.0).max(), np.nan_to_num(ess, nan=np.inf).min()


def _task(run: Run, space: ModelSpace, model: Key, rows: IntArray, sharers: int) -> _Task:
    seed = int(np.random.SeedSequence([run.settings.seed, int(rows[0]), len(rows)]).generate_state(1)[0])
    settings = replace(
        run.settings, seed=seed, chains=_CHAINS, draws=_DRAWS, sweeps=None, max_sweeps=_MAX_SWEEPS
    )
    log_prior, evidence, sets = _log_prior(run, model), (np.nan, np.nan), run.all_draws()
    if model is not None and run.evidence:
        evidence, sets = (run.evidence.log[model], run.evidence.mcse[model]), {model: run.within[model]}
    full = {key: _log_densities(space, draws, rows)[..., 0] for key, draws in sets.items() if len(rows) == 1}
    return _Task(space, rows, model, log_prior, settings, run.state["tuning"], full, evidence, sharers)


def _log_densities(space: ModelSpace, draws: Draws, rows: IntArray) -> FloatArray:
    blocks = [block.copy() for block in left_out_densities(space, draws, rows)]  # they may share a buffer
    return np.concatenate(blocks).T.reshape(*draws.model.shape, -1)


def _averaged(values: FloatArray) -> HeldOut:
    peak = np.maximum(values.max(axis=(0, 1)), _LEAST_LOG_DENSITY)
    density = np.exp(values - peak)
    mean = np.maximum(density.mean(axis=(0, 1)), 1e-300)
    return HeldOut(peak + np.log(mean), mcse_mean(density / mean), mcse_mean((density / mean).sum(axis=2)))
