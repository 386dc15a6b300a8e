"""Runs a sampler's chains on an executor, and gathers what they kept.

Chains come in teams, which differ only in their prior on the models:

- POSTERIOR runs under the user's prior, and gives the joint draws.
- BALANCED runs under the inverse of the rough evidence, so that it visits even a hopeless model.
- A model's own team, named by its index, never leaves it.

A sampler with no evidence has the first team alone, and its draws are also sorted by model.
"""

import math
import time
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from functools import partial
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import ClusterError, refused_as, require
from rjmcmc.inference.chain import SECONDS_IN_A_BLOCK, Chain
from rjmcmc.inference.portable import Recipe, generator, pickled
from rjmcmc.inference.thinning import BatchCounts, ThinnedDraws
from rjmcmc.records import BALANCED, POSTERIOR, ChainGroup, Draws, Evidence, Note, Settings, Visits
from rjmcmc.samplers.sampler import WEIGHTS, EvidenceSampler, Sampler

LEAST_SHARE = 0.01  # of the sweeps, for a model's draws in a jump chain to be reported
_FEWEST_DRAWS = 10  # from each chain, likewise
_MOST_LOG_WEIGHTS = 2**15
_UNSUITED = "The archive's chains do not suit its models. Fit again."
_WITHIN, _TUNING = 2, 3  # random streams, after those of the two jump teams


class Driver:
    def __init__(
        self,
        sampler: Sampler,
        log_prior: FloatArray,
        settings: Settings,
        executor: Executor,
        jumps: bool = True,
        state: dict[str, Any] | None = None,
        cluster: Executor | None = None,
    ) -> None:
        """Tune the sampler, and start its chains or take them up from a `state`.

        Without `jumps`, each model is only sampled alone. With a `cluster`, the chains run there.
        """
        self.sampler, self.settings, self.executor, self.cluster = sampler, settings, executor, cluster
        self._asked_prior, state, untuned = log_prior, state or {}, cluster and pickled(sampler)
        sampler.tuning = state.get("tuning", sampler.tuning)
        by_model = cluster if cluster and isinstance(sampler, EvidenceSampler) else executor
        narrowed = sampler.tune(partial(self._generator, _TUNING), log_prior, by_model)
        self._recipe = (
            Recipe.of(untuned, (settings.seed, _TUNING), log_prior, sampler.tuning) if untuned else None
        )
        self.log_prior = log_prior = log_prior if narrowed is None else narrowed
        self.allowed = np.flatnonzero(log_prior > -np.inf).tolist()
        priors: dict[ChainGroup, FloatArray] = {POSTERIOR: log_prior}
        self._alone = isinstance(sampler, EvidenceSampler) and len(self.allowed) == 1
        if isinstance(sampler, EvidenceSampler) and not self._alone:
            priors[BALANCED] = np.where(log_prior > -np.inf, -sampler.rough_log_evidence, -np.inf)
            priors = priors if jumps else {}
            for model in self.allowed:
                priors[model] = np.where(np.arange(len(log_prior)) == model, 0.0, -np.inf)
        self.teams = {
            team: self._restored(state, team, prior)
            if "teams" in state
            else list(executor.map(partial(self._new_chain, team, prior), range(settings.chains)))
            for team, prior in priors.items()
        }
        # The lengths that this round is to reach.
        with refused_as(_UNSUITED):
            self.due = dict(state["due"]) if state.get("due") else self._first_lengths()
            require(all(team in self.teams and due <= settings.max_sweeps for team, due in self.due.items()))
        self._evidence: dict[tuple[int, int], tuple[float, float]] = {}

    def _restored(self, state: dict[str, Any], team: ChainGroup, log_prior: FloatArray) -> list[Chain]:
        with refused_as(_UNSUITED):
            return [Chain.restored(saved, log_prior, self.sampler) for saved in state["teams"][str(team)]]

    def _first_lengths(self) -> dict[ChainGroup, int]:
        """Return the sweeps per chain that each team should make before convergence is judged."""
        sampler, settings = self.sampler, self.settings
        lengths = dict.fromkeys(self.teams, max(sampler.first_round, settings.draws))
        if isinstance(sampler, EvidenceSampler):
            lengths |= {m: settings.draws * sampler.thinning(m) for m in self.allowed if m in self.teams}
            if POSTERIOR in lengths:
                likeliest = int(np.argmax(self.log_prior + sampler.rough_log_evidence))
                lengths[POSTERIOR] = max(lengths[POSTERIOR], settings.draws * sampler.thinning(likeliest))
        if settings.sweeps:
            lengths |= {team: settings.sweeps for team in (POSTERIOR, BALANCED) if team in lengths}
        return {team: min(length, settings.max_sweeps) for team, length in lengths.items()}

    def lengths(self) -> dict[ChainGroup, int]:
        return {team: chains[0].sweeps for team, chains in self.teams.items()}

    def advance(
        self,
        report: Callable[[int, int], None] = lambda made, due: None,
        pause: float = math.inf,
        must_stop: Callable[[], bool] = lambda: False,
    ) -> bool:
        """Bring the chains to the lengths that are due, and say whether they got there.

        At the time `pause`, or once they `must_stop`, each team's chains are only levelled. They are level
        after a ClusterError too, so that they can be saved.
        """
        try:
            self._run(self.due, self.cluster, report, pause, must_stop)
            self._run(self._longest(), self.cluster, report, math.inf, must_stop)
        except ClusterError:
            self._level_here(report)
            raise
        self._level_here(report)
        return all(self.teams[team][0].sweeps >= length for team, length in self.due.items())

    def _longest(self) -> dict[ChainGroup, int]:
        return {team: max(chain.sweeps for chain in self.teams[team]) for team in self.due}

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
        idle = [(team, index) for team in lengths for index in range(self.settings.chains)]
        due = sum(self.due[team] + self.sampler.warm_up for team, _ in idle)
        running: dict[Future[Chain], tuple[ChainGroup, int]] = {}
        try:
            while idle or running:
                for team, index in idle:
                    chain = self.teams[team][index]
                    if chain.sweeps < lengths[team] and not must_stop():
                        running[self._submit(chain, lengths[team], cluster, pause)] = team, index
                finished, _ = wait(running, SECONDS_IN_A_BLOCK, FIRST_COMPLETED)
                idle = [running.pop(task) for task in finished]
                for task, (team, index) in zip(finished, idle, strict=True):
                    self.teams[team][index] = task.result()
                report(sum(c.sweeps + self.sampler.warm_up for t in lengths for c in self.teams[t]), due)
                if must_stop():  # a task that has begun cannot be cancelled, and is waited for
                    running = {task: place for task, place in running.items() if not task.cancel()}
                if time.monotonic() >= pause:
                    idle = []
        finally:
            for task in running:
                task.cancel()

    def _submit(self, chain: Chain, until: int, cluster: Executor | None, pause: float) -> Future[Chain]:
        if cluster and self._recipe:
            return cluster.submit(self._recipe.advance, chain, until)
        return self.executor.submit(
            chain.advance, self.sampler, until, min(SECONDS_IN_A_BLOCK, pause - time.monotonic())
        )

    def visits(self) -> Visits:
        """Return the jump chains' visits or, if there are none, the first model's."""
        return Visits(self._counts(next(iter(self.teams))), self.log_prior)

    def balanced(self) -> Visits | None:
        return (
            Visits(self._counts(BALANCED), self.teams[BALANCED][0].log_prior)
            if BALANCED in self.teams
            else None
        )

    def tallies(self) -> IntArray | None:
        counts = [chain.visits.counts[:, len(self.log_prior) :] for chain in self.teams.get(POSTERIOR, ())]
        return np.stack(counts) if self.sampler.tallies else None

    def posterior(self) -> Draws | None:
        return self.sampler.draws(self._positions(POSTERIOR)) if POSTERIOR in self.teams else None

    def within(self) -> dict[int, Draws]:
        return {model: self.sampler.draws(positions) for model, positions in self._by_model().items()}

    def evidence(self) -> Evidence | None:
        if not isinstance(self.sampler, EvidenceSampler):
            return None
        return Evidence(*np.array(list(self.executor.map(self._evidence_of, range(len(self.log_prior))))).T)

    def notes(self) -> list[Note]:
        models = [None, *self.allowed] if isinstance(self.sampler, EvidenceSampler) else [None]
        teams = [
            (model, self.teams.get(POSTERIOR if model is None else self._home(model))) for model in models
        ]
        last = [(model, np.array([chain.position for chain in chains])) for model, chains in teams if chains]
        return [note for model, positions in last for note in self.sampler.notes(model, positions)]

    def state(self) -> dict[str, Any]:
        return {
            "log_prior": self._asked_prior,
            "tuning": self.sampler.tuning,
            "due": list(self.due.items()),
            "teams": {str(team): [chain.state() for chain in chains] for team, chains in self.teams.items()},
        }

    def _home(self, model: int) -> ChainGroup:
        return POSTERIOR if self._alone else model

    def _counts(self, team: ChainGroup) -> IntArray:
        return np.stack([chain.visits.counts[:, : len(self.log_prior)] for chain in self.teams[team]])

    def _evidence_of(self, model: int) -> tuple[float, float]:
        assert isinstance(self.sampler, EvidenceSampler)
        chains = self.teams[self._home(model)] if model in self.allowed else []
        key = model, sum(chain.sweeps for chain in chains)
        if key not in self._evidence:  # it changes only when the model's chains have grown
            kept = [chain.log_weights.in_order().positions for chain in chains if chain.log_weights]
            self._evidence[key] = self.sampler.evidence(model, np.stack(kept) if kept else None)
        return self._evidence[key]

    def _generator(self, *key: int) -> np.random.Generator:
        return generator(self.settings.seed, *key)

    def _new_chain(self, team: ChainGroup, log_prior: FloatArray, index: int) -> Chain:
        key = (_WITHIN, team) if isinstance(team, int) else ([POSTERIOR, BALANCED].index(team), 0)
        rng = self._generator(*key, index)
        allowed = np.flatnonzero(log_prior > -np.inf)[: self.sampler.largest_start]
        first = allowed[round(index * (len(allowed) - 1) / max(1, self.settings.chains - 1))]
        stays = self._alone or isinstance(team, int)
        return Chain(
            rng,
            log_prior,
            self.sampler.start(rng, int(first)),
            sweeps=-self.sampler.warm_up,
            visits=BatchCounts(np.zeros((1, len(log_prior) + self.sampler.tallies), dtype=np.int64)),
            kept=None if team == BALANCED else ThinnedDraws.empty(self.settings.draws, self.sampler.width),
            kept_by_model=None if isinstance(self.sampler, EvidenceSampler) else {},
            log_weights=ThinnedDraws.empty(_MOST_LOG_WEIGHTS, WEIGHTS) if stays else None,
        )

    def _positions(self, team: ChainGroup) -> FloatArray:
        return np.stack([chain.kept.in_order().positions for chain in self.teams[team] if chain.kept])

    def _by_model(self) -> dict[int, FloatArray]:
        if isinstance(self.sampler, EvidenceSampler):
            return {m: self._positions(self._home(m)) for m in self.allowed}
        counts, found = self._counts(POSTERIOR).sum(axis=1), {}
        common = (counts.sum(axis=0) >= LEAST_SHARE * counts.sum()) & (counts.min(axis=0) >= _FEWEST_DRAWS)
        for model in np.flatnonzero(common[: self.sampler.sorted_models]).tolist():
            by_model = [chain.kept_by_model for chain in self.teams[POSTERIOR] if chain.kept_by_model]
            kept = [own[model].in_order().positions for own in by_model]
            fewest = min(map(len, kept))
            found[model] = np.stack([rows[np.arange(fewest) * len(rows) // fewest] for rows in kept])
        return found
