"""Runs a sampler's chains on an executor, and gathers what they kept.

Chains come in teams, which differ only in their prior on the models:

- POSTERIOR runs under the user's prior, and gives the joint draws.
- BALANCED runs under the inverse of the rough evidence, so that it visits even a hopeless model.
- A model's own team, named by its index, never leaves it.

A sampler with no evidence has the first team alone, and its draws are also sorted by model.
"""

from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.records import BALANCED, POSTERIOR, Draws, Evidence, Settings, Team, Visits
from rjmcmc.samplers.chain import Chain
from rjmcmc.samplers.sampler import EvidenceSampler, Sampler
from rjmcmc.samplers.trace import BatchCounts, Thinned

LEAST_SHARE = 0.01  # of the sweeps, for a model's draws in a jump chain to be reported
_FEWEST_DRAWS = 10  # from each chain, likewise


class Driver:
    def __init__(self, sampler: Sampler, log_prior: FloatArray, settings: Settings) -> None:
        self.sampler, self.settings = sampler, settings
        self.allowed = np.flatnonzero(log_prior > -np.inf).tolist()
        priors: dict[Team, FloatArray] = {POSTERIOR: log_prior}
        if isinstance(sampler, EvidenceSampler) and len(self.allowed) > 1:
            priors[BALANCED] = np.where(log_prior > -np.inf, -sampler.rough_log_evidence, -np.inf)
            priors |= {m: np.where(np.arange(len(log_prior)) == m, 0.0, -np.inf) for m in self.allowed}
        self.teams = {
            team: [self._new_chain(team, prior, index) for index in range(settings.chains)]
            for team, prior in priors.items()
        }

    def first_lengths(self) -> dict[Team, int]:
        """Return the sweeps per chain that each team should make before convergence is judged."""
        sampler, settings = self.sampler, self.settings
        lengths = dict.fromkeys(self.teams, settings.sweeps or max(sampler.first_round, settings.draws))
        if isinstance(sampler, EvidenceSampler):
            lengths |= {m: settings.draws * sampler.thinning(m) for m in self.allowed if m in self.teams}
        return {team: min(length, settings.max_sweeps) for team, length in lengths.items()}

    def lengths(self) -> dict[Team, int]:
        return {team: chains[0].sweeps for team, chains in self.teams.items()}

    def advance(
        self, lengths: Mapping[Team, int], executor: Executor, report: Callable[[int, int], None]
    ) -> None:
        """Bring the teams' chains to the given lengths, reporting the sweeps made and due."""
        places = [(team, index) for team in lengths for index in range(self.settings.chains)]
        due = sum(lengths[team] + self.sampler.warm_up for team, _ in places)
        running: dict[Future[Chain], tuple[Team, int]] = {}
        while places or running:
            for team, index in places:
                if self.teams[team][index].sweeps < lengths[team]:
                    task = executor.submit(self.teams[team][index].advance, self.sampler, lengths[team])
                    running[task] = team, index
            finished, _ = wait(running, return_when=FIRST_COMPLETED)
            places = [running.pop(task) for task in finished]
            for task, (team, index) in zip(finished, places, strict=True):
                self.teams[team][index] = task.result()
            report(sum(c.sweeps + self.sampler.warm_up for t in lengths for c in self.teams[t]), due)

    def visits(self, team: Team) -> Visits:
        chains = self.teams[team]
        return Visits(np.stack([chain.visits.counts for chain in chains]), chains[0].log_prior)

    def posterior(self) -> Draws:
        return self.sampler.draws(self._positions(POSTERIOR))

    def within(self) -> dict[int, Draws]:
        return {model: self.sampler.draws(positions) for model, positions in self._by_model().items()}

    def evidence(self) -> Evidence | None:
        if not isinstance(self.sampler, EvidenceSampler):
            return None
        positions, models = self._by_model(), range(len(self.sampler.rough_log_evidence))
        found = [self.sampler.evidence(self._generator(3, m), m, positions.get(m)) for m in models]
        return Evidence(*np.array(found).T)

    def state(self) -> dict[str, Any]:
        return {str(team): [chain.state() for chain in chains] for team, chains in self.teams.items()}

    def _generator(self, *key: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.settings.seed, spawn_key=key))

    def _new_chain(self, team: Team, log_prior: FloatArray, index: int) -> Chain:
        key = (2, team) if isinstance(team, int) else ([POSTERIOR, BALANCED].index(team), 0)
        rng = self._generator(*key, index)
        allowed = np.flatnonzero(log_prior > -np.inf)[: self.sampler.largest_start]
        first = allowed[round(index * (len(allowed) - 1) / max(1, self.settings.chains - 1))]
        return Chain(
            rng,
            log_prior,
            self.sampler.start(rng, int(first)),
            sweeps=-self.sampler.warm_up,
            visits=BatchCounts(np.zeros((1, len(log_prior)), dtype=np.int64)),
            kept=None if team == BALANCED else Thinned.empty(self.settings.draws, self.sampler.width),
            kept_by_model=None if isinstance(self.sampler, EvidenceSampler) else {},
        )

    def _positions(self, team: Team) -> FloatArray:
        return np.stack([chain.kept.positions for chain in self.teams[team] if chain.kept])

    def _by_model(self) -> dict[int, FloatArray]:
        if isinstance(self.sampler, EvidenceSampler):
            return {m: self._positions(m if m in self.teams else POSTERIOR) for m in self.allowed}
        counts, found = self.visits(POSTERIOR).counts.sum(axis=1), {}
        common = (counts.sum(axis=0) >= LEAST_SHARE * counts.sum()) & (counts.min(axis=0) >= _FEWEST_DRAWS)
        for model in np.flatnonzero(common).tolist():
            kept = [c.kept_by_model[model].positions for c in self.teams[POSTERIOR] if c.kept_by_model]
            fewest = min(map(len, kept))
            found[model] = np.stack([rows[np.arange(fewest) * len(rows) // fewest] for rows in kept])
        return found
