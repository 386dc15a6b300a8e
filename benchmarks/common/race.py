"""Effective draws of a model's size per second of CPU, for us and for peers, and their ratio."""

import argparse
from collections.abc import Iterator
from typing import NamedTuple

import arviz
import numpy as np

import rjmcmc
from benchmarks.common.ours import load_compiled_code, timed_sample
from benchmarks.common.report import Row, figure, wrong_answers


class Entry(NamedTuple):
    name: str
    seconds: float
    ess: float
    is_right: bool

    @property
    def rate(self) -> float:
        return self.ess / self.seconds


def parser(name: str, seconds: float = 30) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(f"python -m benchmarks {name}")
    options.add_argument("--seconds", type=float, default=seconds, help="of CPU for each peer")
    return options


def ours(candidates, data, right: np.ndarray, long_run: int, **options) -> list[Entry]:
    """Pool five runs with the default stopping rule, and make one of `long_run` sweeps in each chain."""
    load_compiled_code(candidates, data)
    entries = []
    for name, seeds, sweeps in ("defaults", 5, None), (f"{long_run:,} sweeps", 1, long_run):
        seconds, ess, shares = 0.0, 0.0, []
        for seed in range(seeds):
            watch, run = timed_sample(candidates, data, seed, sweeps=sweeps, **options)
            score = rjmcmc.score(run, refits=0, jobs=1)
            seconds, ess = seconds + watch.cpu, ess + score.diagnostics["model_ess"]
            shares.append(_shares(run, score))
        entries.append(_judged(name, seconds, ess, np.mean(shares, axis=0), right))
    return entries


def peer(found: dict, right: np.ndarray) -> Entry:
    """Judge a peer by its (chain, draw) sizes."""
    sizes = np.array(found["sizes"])
    ess = float(arviz.ess(sizes.astype(float), method="mean"))
    return _judged(found["name"], found["seconds"], ess, np.bincount(sizes.ravel()) / sizes.size, right)


def rows(work: str, own: list[Entry], peers: list[Entry]) -> Iterator[Row]:
    """Set each of our entries against the fastest peer."""
    peers = sorted(peers, key=lambda entry: entry.rate, reverse=True)
    against = "; ".join(f"{figure(entry.rate)} ESS/s, {entry.name}" for entry in peers)
    for entry in own:
        fault = wrong_answers({"rjmcmc": entry.is_right} | {each.name: each.is_right for each in peers})
        ratio = entry.rate / peers[0].rate
        yield Row(f"{work}, {entry.name}", f"{figure(entry.rate)} ESS/s", against, ratio, fault=fault)


def _shares(run: rjmcmc.Run, score) -> np.ndarray:
    """Return the probability of each size, from 0."""
    if run.tallies is None:
        return np.bincount([row["size"] for row in score.rows], [row["probability"] for row in score.rows])
    # A score lists only the leading subsets. The tallies hold each term, and then each size.
    visits = run.tallies[..., run.tallies.shape[-1] // 2 :].sum(axis=(0, 1))
    return visits / visits.sum()


def _judged(name: str, seconds: float, ess: float, shares: np.ndarray, right: np.ndarray) -> Entry:
    miss = np.abs(np.pad(shares, (0, len(right)))[: len(right)] - right).max()
    # Five errors of the least certain probability, and a little for a reference's own error.
    allowed = 5 * np.sqrt(np.max(right * (1 - right)) / ess) + 0.001
    print(f"  {name:38}{seconds:7.2f} CPU s{ess:12,.0f} ESS   worst miss {miss:.4f} of {allowed:.4f} allowed")
    return Entry(name, seconds, ess, miss <= allowed)
