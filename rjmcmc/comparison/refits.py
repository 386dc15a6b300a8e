"""Predicting rows from fits that never saw them. The prior stays that of the full data."""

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
from rjmcmc.numerics.convergence import mcse_mean
from rjmcmc.records import POSTERIOR, Draws, Run, Settings
from rjmcmc.registry import sampler_for
from rjmcmc.samplers.sampler import Tuning

_CHAINS, _DRAWS, _MAX_SWEEPS = 2, 1000, 10**6
_LESS_THINNING = 3  # than in the full fit, since a refit needs only means
Key = int | None  # a model, or None for the model average


class HeldOut(NamedTuple):
    """The log density of each of some rows, given all the others."""

    elpd: FloatArray
    mcse: FloatArray
    influence: float  # the Monte Carlo error of their sum
    log_evidence: float = np.nan  # of the other rows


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

    def __call__(self) -> dict[Key, HeldOut]:
        run = self._refit()
        log_evidence, evidence_mcse = np.nan, np.nan
        if run.evidence is not None and self.model is not None:
            log_evidence, evidence_mcse = run.evidence.log[self.model], run.evidence.mcse[self.model]
        found = {}
        for key, draws in run.all_draws().items():
            if self.model is None or key == self.model:
                values = self._held_out_densities(run.space, draws)
                found[key] = _averaged(values)._replace(log_evidence=log_evidence)
                if key in self.full:
                    # For a far outlier the mean over draws is far too low, and either ratio is not.
                    by_evidence = self.evidence[0] - log_evidence, np.hypot(self.evidence[1], evidence_mcse)
                    elpd, mcse = log_ratio(self.full[key], values[..., 0])
                    elpd, mcse = by_evidence if by_evidence[1] < mcse / 2 else (elpd, mcse)
                    found[key] = HeldOut(np.array([elpd]), np.array([mcse]), mcse, log_evidence)
        return found

    def _held_out_densities(self, reduced: ModelSpace, draws: Draws) -> FloatArray:
        draws = code_of(reduced).at(draws, self.space.data)
        # A group's effect is integrated over what the refit saw of the group, which only its space knows.
        is_integrated = integration_order(reduced, draws) is not None
        return _log_densities(reduced if is_integrated else self.space, draws, self.rows)

    def _refit(self) -> Run:
        is_kept = ~np.isin(np.arange(len(self.space.data)), self.rows)
        sampler = sampler_for(self.space.with_weights(is_kept, self.model))
        workers = Workers(Inline())
        tuning = adapted(sampler, self.log_prior, self.settings.seed, workers, start=self.tuning)
        driver = Driver(sampler, self.log_prior, self.settings, workers, state={"tuning": tuning})
        if self.model is not None:
            driver.due = {POSTERIOR: _DRAWS * max(1, driver.plans[POSTERIOR].thinning // _LESS_THINNING)}
        driver.advance()
        return gathered(driver)


def held_out(
    run: Run, space: ModelSpace, requests: Iterable[tuple[Key, IntArray]], workers: Workers
) -> list[HeldOut | None]:
    """Refit for each model and set of rows; None where a refit never visits the model.

    Where there are evidences, each model is refitted alone and the average cannot be asked for.
    """
    requests = list(requests)
    if closed_form := conjugate(space):
        exact = (closed_form.held_out(model, rows) for model, rows in requests if model is not None)
        return [HeldOut(elpd, np.zeros(len(elpd)), 0.0, log_evidence) for elpd, log_evidence in exact]
    keys = [(model if run.evidence else None, rows.tobytes()) for model, rows in requests]
    distinct = dict(zip(keys, (rows for _, rows in requests), strict=True))
    tasks = [_task(run, space, model, rows) for (model, _), rows in distinct.items()]
    found = dict(zip(distinct, workers.widest.map(_Task.__call__, tasks) if tasks else (), strict=True))
    return [found[key].get(model) for key, (model, _) in zip(keys, requests, strict=True)]


def _task(run: Run, space: ModelSpace, model: Key, rows: IntArray) -> _Task:
    seed = int(np.random.SeedSequence([run.settings.seed, int(rows[0]), len(rows)]).generate_state(1)[0])
    settings = replace(
        run.settings, seed=seed, chains=_CHAINS, draws=_DRAWS, sweeps=None, max_sweeps=_MAX_SWEEPS
    )
    log_prior, evidence, sets = run.state["log_prior"], (np.nan, np.nan), run.all_draws()
    if model is not None and run.evidence:
        log_prior = np.where(np.arange(len(run.names)) == model, 0.0, -np.inf)
        evidence, sets = (run.evidence.log[model], run.evidence.mcse[model]), {model: run.within[model]}
    full = {key: _log_densities(space, draws, rows)[..., 0] for key, draws in sets.items() if len(rows) == 1}
    return _Task(space, rows, model, log_prior, settings, run.state["tuning"], full, evidence)


def _log_densities(space: ModelSpace, draws: Draws, rows: IntArray) -> FloatArray:
    blocks = [block.copy() for block in left_out_densities(space, draws, rows)]  # they may share a buffer
    return np.concatenate(blocks).T.reshape(*draws.model.shape, -1)


def _averaged(values: FloatArray) -> HeldOut:
    peak = np.maximum(values.max(axis=(0, 1)), -1e300)
    density = np.exp(values - peak)
    mean = np.maximum(density.mean(axis=(0, 1)), 1e-300)
    return HeldOut(peak + np.log(mean), mcse_mean(density / mean), mcse_mean((density / mean).sum(axis=2)))
