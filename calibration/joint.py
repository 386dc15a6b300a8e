"""Geweke's (2004) joint test, in pairs.

A model and parameters drawn from the prior are an exact draw from the posterior of the data that they
then give. Correct moves keep them so, however badly they mix. So no function of the model, the parameters
and the data may change in mean. Tuning may depend on the data, but never sees the truth.
"""

from collections import defaultdict

import numpy as np

from calibration.cases.case import Case
from calibration.findings import Finding

_LOOKS = (1 / 16, 1 / 4, 1)  # shares of the data sets; a gross fault need not wait for the last


def joint_test(case: Case, seed: int = 0, scale: float = 1, samplers: dict | None = None) -> Finding:
    """`samplers` holds those tuned so far, by data set. Counts often repeat, which saves most tuning."""
    simulating, moving = np.random.default_rng(seed).spawn(2)
    samplers, pairs, done = {} if samplers is None else samplers, defaultdict(list), 0
    for share in _LOOKS:
        while done < share * scale * case.pairs:
            truth = case.simulate(simulating)
            if not case.is_drawn(truth.data["y"]):
                continue
            if (key := truth.data["y"].tobytes()) not in samplers:
                samplers[key] = case.sampler(truth.data)
            sampler = samplers[key]
            before, path = case.position(sampler, truth), np.zeros((case.sweeps, sampler.width))
            case.advance(sampler, moving, before.copy(), path)
            for name, values in case.statistics(sampler, np.stack([before, path[-1]])).items():
                pairs[name].append(values)
            done += 1
        found = Finding.worst(done, _scores(pairs), len(_LOOKS))
        if not found.passed:
            break
    return found


def _scores(pairs: dict[str, list]) -> dict[str, float]:
    scores = {}
    for name, values in pairs.items():
        bounded = np.arctan(np.array(values, dtype=float).reshape(len(values), 2, -1))  # tames heavy tails
        for form, f in (
            ("{}", bounded),
            ("size of {}", bounded**2),
            ("presence of {}", 1.0 * (bounded != 0)),
        ):
            change = (f[:, 1] - f[:, 0]).round(9)  # rounding error is no move, but may have a bias
            for j in np.flatnonzero(change.any(axis=0)):
                label = form.format(name if change.shape[1] == 1 else f"{name}[{j}]")
                scores[label] = change[:, j].sum() / np.linalg.norm(change[:, j])
    return scores or {"nothing moved": np.nan}
