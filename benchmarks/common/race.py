"""Effective draws of a model's size per second of CPU, for us and for peers, and their ratio."""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import rjmcmc


class Entry(NamedTuple):
    name: str
    seconds: float
    ess: float
    probability: dict[int, float]  # by size

    @property
    def rate(self) -> float:
        return self.ess / self.seconds


def peer_seconds(name: str, arguments: list[str]) -> float:
    parser = argparse.ArgumentParser(f"python -m benchmarks {name}")
    parser.add_argument("--seconds", type=float, default=30, help="of CPU for each peer")
    return parser.parse_args(arguments).seconds


def ours(label: str, candidates, data, seeds: int = 5, **options) -> Entry:
    """Pool some runs, charging for all of `sample`: warm-up, side chains, diagnostics and the archive."""
    rjmcmc.sample(candidates, data, sweeps=20)  # loads the compiled code
    seconds, scores = 0.0, []
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(seeds):
            start = time.process_time()
            run = rjmcmc.sample(
                candidates, data, output=Path(folder, f"{seed}.h5"), seed=seed, jobs=1, **options
            )
            seconds += time.process_time() - start
            scores.append(rjmcmc.score(run))
    sizes = [row["size"] for row in scores[0].rows]
    probability = np.mean([[row["probability"] for row in found.rows] for found in scores], axis=0)
    ess = sum(found.diagnostics["model_ess"] for found in scores)
    return Entry(f"rjmcmc, {label}", seconds, ess, dict(zip(sizes, probability, strict=True)))


def from_trace(name: str, seconds: float, sizes: np.ndarray) -> Entry:
    """Judge a peer by its (chain, draw) sizes."""
    import arviz

    shares = np.bincount(sizes.ravel()) / sizes.size
    return Entry(name, seconds, float(arviz.ess(sizes.astype(float), method="mean")), dict(enumerate(shares)))


def report(own: list[Entry], peers: list[Entry], right: dict[int, float], target: float) -> None:
    """Print the race, and fail if anyone's answer is wrong."""
    fastest, wrong = max(peer.rate for peer in peers), []
    print(f"{'':28}{'CPU s':>7}{'ESS':>12}{'ESS / s':>13}{'worst miss':>12}{'ratio':>8}")
    for entry in [*peers, *own]:
        miss = max(abs(entry.probability.get(size, 0) - p) for size, p in right.items())
        ratio = entry.rate / fastest
        outcome = f"{ratio:8,.0f}  target {target:,} {'met' if ratio >= target else 'MISSED'}" * (
            entry in own
        )
        print(
            f"{entry.name:28}{entry.seconds:7.1f}{entry.ess:12,.0f}{entry.rate:13,.1f}{miss:12.4f}{outcome}"
        )
        # Five errors of the least certain probability, and a little for a reference's own error.
        if miss > 5 * np.sqrt(max(p * (1 - p) for p in right.values()) / entry.ess) + 0.001:
            wrong.append(entry.name)
    if wrong:
        sys.exit(f"Wrong probabilities from {'; '.join(wrong)}.")
