"""How often two Monte Carlo errors cover the right answer, under the default stopping rule."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from calibration import exact, exact_loo, exact_mixed
from calibration.findings import Finding

Misses = dict[str, np.ndarray]  # (seed, estimate), in units of the stated errors
_SLIGHT_BIAS = 0.1  # errors: it costs 0.1% of coverage, and the galaxy's reference is no closer
STUDIES = {  # with their numbers of seeds
    "polynomial": (exact.polynomial, 100),
    "mixture": (exact.mixture, 100),
    "mixture-galaxy": (exact.galaxy, 25),
    "model-list-formulas": (exact.formulas, 100),
    "model-list-models": (exact.models, 100),
    "subsets": (exact.subsets, 100),
    "components": (exact.components, 100),
    "mixed-alike-groups": (exact_mixed.alike_groups, 25),
    "mixed-unlike-groups": (exact_mixed.unlike_groups, 25),
    "loo-meta-analysis": (exact_loo.meta_analysis, 100),
    "loo-own-hierarchy": (exact_loo.own_hierarchy, 100),
}


class Coverage(NamedTuple):
    covered: float
    rms: float
    finding: Finding


def misses(name: str, seeds: Iterable[int], **settings: Any) -> Misses:
    found = defaultdict(list)
    for seed in seeds:
        for each in STUDIES[name][0](seed=seed, jobs=1, **settings):
            found[each.label].append(np.subtract(np.asarray(each.found), each.exact) / np.asarray(each.mcse))
    return {label: np.array(rows) for label, rows in found.items()}


def judged(values: np.ndarray) -> Coverage:
    """A run's estimates move together, so they count as one, which errs towards passing."""
    seeds, square, covered = len(values), np.mean(values**2), np.mean(np.abs(values) <= 2)
    scores = {"size of misses": stats.norm.isf(stats.chi2.sf(seeds * square, seeds))}
    for j, bias in enumerate(values.mean(axis=0)):
        scores[f"bias of estimate {j}"] = bias / np.hypot(seeds**-0.5, _SLIGHT_BIAS)
    return Coverage(covered, np.sqrt(square), Finding.worst(seeds, scores))


def coverage_test(name: str, seed: int = 0, scale: float = 1) -> dict[str, Coverage]:
    seeds = np.random.default_rng(seed).integers(2**31, size=max(2, round(scale * STUDIES[name][1])))
    return {label: judged(values) for label, values in misses(name, seeds.tolist()).items()}
