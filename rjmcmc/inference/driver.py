"""Runs a sampler's chains on an executor, and gathers what they kept.

Chains come in groups, which the sampler plans and which differ in their prior on the models. Where no
model has a group of its own, the jump chains' draws are also sorted by model.
"""

import math
import time
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from functools import partial
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import ClusterError, refused_as, require
from rjmcmc.inference.chain import SECONDS_IN_A_BLOCK, Chain
from rjmcmc.inference.executors import Workers
from rjmcmc.inference.metering import Metered
from rjmcmc.inference.remote import advance_remotely, pickled
from rjmcmc.inference.settings import FEWEST_SWEEPS
from rjmcmc.inference.thinning import BatchCounts, ThinnedDraws, stacked
from rjmcmc.models.calls import calls_made, count_calls, on_own_meter
from rjmcmc.records import (
    BALANCED,
    LADDER,
    POSTERIOR,
    ChainGroup,
    Draws,
    Evidence,
    LadderEvidence,
    Note,
    PosteriorMode,
    Settings,
    Visits,
)
from rjmcmc.samplers.sampler import Sampler, Tuning

LEAST_SHARE = 0.01  # of the sweeps, for a model's draws in a jump chain to be reported
_FEWEST_DRAWS = 10  # from each chain, likewise
_MOST_SHOWN = 100  # parameters of a mode
_UNSUITED = "The archive's chains do not suit its models. Fit again."
_STREAMS, _WITHIN, _TUNING = {POSTERIOR: 0, BALANCED: 1, LADDER: 4}, 2, 3  # of random numbers


def adapted(
    sampler: Sampler, log_prior: FloatArray, seed: int, workers: Workers, start: Tuning | None = None
) -> Tuning:
    """Return the sampler's tuning, from random streams that no chain uses."""
    return sampler.adapt(partial(_generator, seed, _TUNING), log_prior, workers.metered(), start)


def _generator(seed: int, *key: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


class Driver:
    def __init__(
        self,
        sampler: Sampler,
        log_prior: FloatArray,
        settings: Settings,
        workers: Workers,
        jumps: bool = True,
        state: dict[str, Any] | None = None,
    ) -> None:
        """Take the tuning and the chains from a `state`, and make afresh whichever it lacks.

        Without `jumps`, each model is only sampled alone. If the workers have a cluster, chains run there.
        Likelihood calls are charged to this thread, and added to the state's if it has a count of them.
        """
        self.settings, self.executor, self.cluster = settings, workers.threads, workers.cluster
        self._asked_prior, state = log_prior, state or {}
        self._first_calls, self._first_reading = state.get("calls"), calls_made()
        saved = state.get("tuning")
        self.tuning = adapted(sampler, log_prior, settings.seed, workers) if saved is None else saved
        self.sampler = sampler.tuned(self.tuning, log_prior)
        self._sent = pickled((type(sampler), sampler.space, self.tuning, log_prior)) if self.cluster else b""
        self.log_prior, self.plans = self.sampler.log_prior, self.sampler.chain_groups(jumps)
        self._homes = {plan.model: group for group, plan in self.plans.items() if plan.model is not None}
        self.groups = {
            group: self._restored(state, group)
            if "chain_groups" in state
            and (group != LADDER or LADDER in state["chain_groups"])  # format 1 had none
            else list(Metered(self.executor).map(partial(self._new_chain, group), range(settings.chains)))
            for group in self.plans
        }
        # The lengths that this round is to reach.
        with refused_as(_UNSUITED):
            self.due = dict(state["due"]) if state.get("due") else self._first_lengths()
            # And those that the run wants, which a limit on calls lets it reach only in several rounds.
            self.wanted = dict(state["wanted"]) if state.get("due") and "wanted" in state else self.due
            require(
                all(
                    group in self.groups and due <= settings.max_sweeps
                    for group, due in [*self.due.items(), *self.wanted.items()]
                )
            )
        self._evidence: dict[tuple[int, int], tuple[float, float]] = {}
        self._ladder: dict[int, LadderEvidence] = {}  # by the sweeps that it rests on

    def _restored(self, state: dict[str, Any], group: ChainGroup) -> list[Chain]:
        with refused_as(_UNSUITED):
            return [
                Chain.restored(
                    saved,
                    self.plans[group].log_prior,
                    self.sampler.of_group(group),
                    sorts_draws=not self._homes,
                )
                for saved in state["chain_groups"][str(group)]
            ]

    def _first_lengths(self) -> dict[ChainGroup, int]:
        """Return the sweeps per chain that each group should make before convergence is judged."""
        settings = self.settings
        lengths = {
            group: max(plan.least_sweeps, settings.draws * plan.thinning)
            for group, plan in self.plans.items()
        }
        if settings.sweeps:
            lengths |= {group: settings.sweeps for group in (POSTERIOR, BALANCED) if group in lengths}
        return {group: min(length, settings.max_sweeps) for group, length in lengths.items()}

    def lengths(self) -> dict[ChainGroup, int]:
        return {group: chains[0].sweeps for group, chains in self.groups.items()}

    def advance(
        self,
        report: Callable[[int, int], None] = lambda made, due: None,
        pause: float = math.inf,
        must_stop: Callable[[], bool] = lambda: False,
    ) -> bool:
        """Bring the chains to the lengths that are due, and say whether they got there.

        At the time `pause`, or once they `must_stop`, each group's chains are only levelled. They are level
        after a ClusterError too, so that they can be saved.
        """
        try:
            self._run(self.due, self.cluster, report, pause, must_stop)
            self._run(self._longest(), self.cluster, report, math.inf, must_stop)
        except (ClusterError, BrokenExecutor):
            self._level_here(report)
            raise
        self._level_here(report)
        return all(self.groups[group][0].sweeps >= length for group, length in self.due.items())

    def _longest(self) -> dict[ChainGroup, int]:
        return {group: max(chain.sweeps for chain in self.groups[group]) for group in self.due}

    def _level_here(self, report: Callable[[int, int], None]) -> None:
        """Level without the cluster, whose workers may have been stopped by the same signal."""
        self._run(self._longest(), None, report, math.inf, lambda: False)

    def _run(
        self,
        lengths: Mapping[ChainGroup, int],
        cluster: Executor | None,
        report: Callable[[int, int], None],
        pause: float,
        must_stop: Callable[[], bool],
    ) -> None:
        idle = [(group, index) for group in lengths for index in range(self.settings.chains)]
        warm_up = {group: self.sampler.of_group(group).warm_up for group in lengths}
        due = sum(self.due[group] + warm_up[group] for group, _ in idle)
        running: dict[Future[tuple[Chain, int]], tuple[ChainGroup, int]] = {}
        try:
            while idle or running:
                for group, index in idle:
                    chain = self.groups[group][index]
                    if chain.sweeps < lengths[group] and not must_stop():
                        running[self._submit(group, chain, lengths[group], cluster, pause)] = group, index
                finished, _ = wait(running, SECONDS_IN_A_BLOCK, FIRST_COMPLETED)
                idle = [running.pop(task) for task in finished]
                for task, (group, index) in zip(finished, idle, strict=True):
                    self.groups[group][index], calls = task.result()
                    count_calls(calls)
                report(sum(c.sweeps + warm_up[t] for t in lengths for c in self.groups[t]), due)
                if must_stop():  # a task that has begun cannot be cancelled, and is waited for
                    running = {task: place for task, place in running.items() if not task.cancel()}
                if time.monotonic() >= pause:
                    idle = []
        finally:
            for task in running:
                task.cancel()

    def _submit(
        self, group: ChainGroup, chain: Chain, until: int, cluster: Executor | None, pause: float
    ) -> Future[tuple[Chain, int]]:
        # With no limit of its own: the lengths that are due are affordable.
        if cluster:
            return cluster.submit(on_own_meter, math.inf, advance_remotely, self._sent, group, chain, until)
        seconds = min(SECONDS_IN_A_BLOCK, pause - time.monotonic())
        return self.executor.submit(
            on_own_meter, math.inf, chain.advance, self.sampler.of_group(group), until, seconds
        )

    def visits(self) -> Visits:
        """Return the jump chains' visits or, if there are none, the first model's."""
        return Visits(self._counts(next(iter(self.groups))), self.log_prior)

    def balanced(self) -> Visits | None:
        return (
            Visits(self._counts(BALANCED), self.groups[BALANCED][0].log_prior)
            if BALANCED in self.groups
            else None
        )

    def tallies(self) -> FloatArray | None:
        counts = [chain.visits.counts[:, len(self.log_prior) :] for chain in self.groups.get(POSTERIOR, ())]
        return np.stack(counts) if self.sampler.tallies else None

    def draws(self, monitored: bool = False) -> tuple[Draws | None, dict[int, Draws]]:
        """Return the joint draws and each model's own; if `monitored`, only what convergence is judged on."""
        named, by_model = self.sampler.monitored_draws if monitored else self.sampler.draws, self._by_model()
        within = dict(zip(by_model, self.executor.map(named, by_model.values()), strict=True))
        if POSTERIOR not in self.groups:
            return None, within
        alone = self.plans[POSTERIOR].model
        return named(self._positions(POSTERIOR)) if alone is None else within[alone], within

    def evidence(self) -> Evidence | None:
        if not self._homes:
            return None
        return Evidence(*np.array(list(self.executor.map(self._evidence_of, range(len(self.log_prior))))).T)

    def ladder(self) -> LadderEvidence | None:
        if LADDER not in self.groups or (sweeps := self.lengths()[LADDER]) < FEWEST_SWEEPS:
            return None
        if sweeps not in self._ladder:
            self._ladder = {sweeps: self.sampler.of_group(LADDER).ladder_evidence(self._log_weights(LADDER))}
        return self._ladder[sweeps]

    def modes(self, within: Mapping[int, Draws]) -> list[PosteriorMode]:
        """`within` holds each model's own draws, as `draws` gives them."""
        found = []
        for model, positions in self._by_model().items():
            shares = self.sampler.modes(model, positions)
            parameters = list(self.sampler.space.monitored(model, within[model]).items()) if shares else []
            for share, mcse, chain, draw in shares:
                values = {label: float(draws[chain, draw]) for label, draws in parameters[:_MOST_SHOWN]}
                found.append(PosteriorMode(model, share, mcse, values))
        return found

    def notes(self) -> list[Note]:
        homes = [(None, POSTERIOR), *self._homes.items()]
        groups = [(model, self.groups.get(group)) for model, group in homes]
        last = [(model, np.array([chain.position for chain in chains])) for model, chains in groups if chains]
        return [note for model, positions in last for note in self.sampler.notes(model, positions)]

    def state(self) -> dict[str, Any]:
        since = calls_made() - self._first_reading
        return ({} if self._first_calls is None else {"calls": self._first_calls + since}) | {
            "log_prior": self._asked_prior,
            "tuning": self.tuning,
            "due": list(self.due.items()),
            "wanted": list(self.wanted.items()),
            "chain_groups": {
                str(group): [chain.state() for chain in chains] for group, chains in self.groups.items()
            },
        }

    def _counts(self, group: ChainGroup) -> IntArray:
        counts = [chain.visits.counts[:, : len(self.log_prior)] for chain in self.groups[group]]
        return np.stack(counts).astype(np.int64)

    def _evidence_of(self, model: int) -> tuple[float, float]:
        chains = self.groups[self._homes[model]] if model in self._homes else []
        key = model, sum(chain.sweeps for chain in chains)
        if key not in self._evidence:  # it changes only when the model's chains have grown
            self._evidence[key] = self.sampler.evidence(
                model, self._log_weights(self._homes[model]) if chains else None
            )
        return self._evidence[key]

    def _log_weights(self, group: ChainGroup) -> FloatArray:
        return np.stack(
            [chain.log_weights.in_order().positions for chain in self.groups[group] if chain.log_weights]
        )

    def _new_chain(self, group: ChainGroup, index: int) -> Chain:
        plan, log_prior, sampler = (
            self.plans[group],
            self.plans[group].log_prior,
            self.sampler.of_group(group),
        )
        key = (_WITHIN, group) if isinstance(group, int) else (_STREAMS[group], 0)
        rng = _generator(self.settings.seed, *key, index)
        allowed = np.flatnonzero(log_prior > -np.inf)[: sampler.largest_start]
        first = allowed[round(index * (len(allowed) - 1) / max(1, self.settings.chains - 1))]
        gives_evidence = plan.model is not None or group == LADDER
        return Chain(
            rng,
            log_prior,
            sampler.start(rng, int(first)),
            sweeps=-sampler.warm_up,
            visits=BatchCounts(np.zeros((1, len(log_prior) + sampler.tallies))),
            kept=ThinnedDraws.empty(self.settings.draws, sampler.least_width) if plan.keeps_draws else None,
            kept_by_model=None if self._homes else {},
            log_weights=ThinnedDraws.empty(sampler.kept_weights, sampler.weights) if gives_evidence else None,
        )

    def _positions(self, group: ChainGroup) -> FloatArray:
        return stacked([chain.kept.in_order().positions for chain in self.groups[group] if chain.kept])

    def _by_model(self) -> dict[int, FloatArray]:
        if self._homes:
            return {model: self._positions(group) for model, group in self._homes.items()}
        counts, found = self._counts(POSTERIOR).sum(axis=1), {}
        common = (counts.sum(axis=0) >= LEAST_SHARE * counts.sum()) & (counts.min(axis=0) >= _FEWEST_DRAWS)
        by_model = [chain.kept_by_model for chain in self.groups[POSTERIOR] if chain.kept_by_model]
        for model in np.flatnonzero(common[: self.sampler.sorted_models]).tolist():
            kept = [own[model].in_order().positions for own in by_model]
            fewest = min(map(len, kept))
            found[model] = stacked([rows[np.arange(fewest) * len(rows) // fewest] for rows in kept])
        return found
