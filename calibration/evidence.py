"""Hard problems for users' models. No run may be converged and wrong, and nearly all must converge."""

import math
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

import rjmcmc
from rjmcmc import Components, Model
from rjmcmc.inference.stopping import diagnose
from rjmcmc.priors import Dirichlet, LogNormal, LogUniform, Normal, Uniform
from testbed import evidence

SEEDS, DATA_SETS = 10, 50
ERRORS, SLACK, LEAST_CONVERGED = (
    4,
    0.02,
    0.95,
)  # a run is wrong if it misses by so many errors, plus the slack


class Problem(NamedTuple):
    candidates: Any
    data: dict | None
    log_evidence: Any  # of each model


class Outcome(NamedTuple):
    converged: bool
    miss: float  # the largest among the models
    is_wrong: bool
    calls: int


def in_box(box: evidence.Box) -> Problem:
    priors = {"x": Uniform(box.low, box.high, size=box.dimension)}
    return Problem(
        Model("box", log_likelihood=box.log_likelihood, priors=priors), box.constants, box.log_evidence
    )


def _effects(theta):
    return theta[1:], 1.0


def funnel_prior() -> Problem:
    y = np.random.default_rng(0).normal(0, 1.1, 9)
    priors = {"scale": LogNormal(0, 1.5), "effect": Normal(0, "scale", size=len(y))}
    model = Model("funnel", response="y", family="normal", predictor=_effects, priors=priors)
    return Problem(model, {"y": y}, evidence.funnel_prior_evidence(y))


def _mixture(theta, y):
    k, found = len(theta) // 3, np.empty(len(y))
    for i in range(len(y)):
        density = 0.0
        for j in range(k):
            density += (
                theta[2 * k + j] / theta[k + j] * math.exp(-0.5 * ((y[i] - theta[j]) / theta[k + j]) ** 2)
            )
        found[i] = np.log(density) - evidence.HALF_LOG_2PI
    return found


def label_switching(k: int) -> Problem:
    clusters = np.random.default_rng(0).normal(size=(k, 15)) + 6 * np.arange(1 - k, k, 2)[:, None]
    priors = {"mean": Normal(0, 20, size=k), "sd": LogNormal(0, 0.5, size=k), "weight": Dirichlet(1, size=k)}
    model = Model("mixture", response="y", log_likelihood=_mixture, priors=priors)
    return Problem(model, {"y": clusters.ravel()}, evidence.separated_mixture_evidence(clusters))


def _waves(theta, components, t):
    mean = np.zeros(len(t))
    for period, even, odd in components:
        for i in range(len(t)):
            angle = 2 * math.pi * t[i] / period
            mean[i] += even * math.cos(angle) + odd * math.sin(angle)
    return mean, 1.0


def _listed_waves(theta, t):
    return _waves(theta[:0], theta.reshape(-1, 3), t)


def sinusoids(
    signals: dict[float, float], rows: int, span: float, as_components: bool, seed: int = 0
) -> Problem:
    """`signals` holds amplitudes by period. The models have from none to that many."""
    rng, counts = np.random.default_rng(seed), range(len(signals) + 1)
    t = np.sort(span * rng.random(rows))
    y = rng.standard_normal(rows)
    for period, amplitude in signals.items():
        y += amplitude * np.cos(2 * np.pi * t / period + rng.uniform(0, 2 * np.pi))
    amplitude, common = Normal(0, evidence.AMPLITUDE_SD), {"response": "y", "family": "normal"}
    wave = {"period": LogUniform(*evidence.PERIODS), "even": amplitude, "odd": amplitude}
    candidates: Any = Components("waves", predictor=_waves, component_priors=wave, counts=counts, **common)
    if not as_components:
        priors = [{f"{name} {j + 1}": wave[name] for j in range(k) for name in wave} for k in counts]
        candidates = [
            Model(f"{k} waves", predictor=_listed_waves, priors=priors[k], **common) for k in counts
        ]
    return Problem(candidates, {"t": t, "y": y}, evidence.sinusoid_evidences(t, y, len(signals)))


def fresh_sinusoid(as_components: bool, seed: int) -> Problem:
    """One of any period, in 40 uneven points: a forest of some 800 peaks."""
    period = math.exp(np.random.default_rng([seed, 1]).uniform(math.log(1.3), math.log(100)))
    return sinusoids({period: 1.8}, 40, 1000.0, as_components, seed)


TWO = {3.7: 2.0, 41.0: 2.5}, 30, 400.0
FIXED = {name: cache(lambda box=box: in_box(box())) for name, box in evidence.BOXES.items()} | {
    "funnel-prior-10": cache(funnel_prior),
    "label-switching-3": cache(partial(label_switching, 3)),
    "two-sinusoids": cache(partial(sinusoids, *TWO, False)),
    "two-sinusoids-as-components": cache(partial(sinusoids, *TWO, True)),
}
FRESH = {
    "one-sinusoid": partial(fresh_sinusoid, False),
    "one-sinusoid-as-components": partial(fresh_sinusoid, True),
}
PROBLEMS = *FIXED, *FRESH


def outcome(problem: Problem, seed: int, **options: Any) -> Outcome:
    run = rjmcmc.sample(problem.candidates, problem.data, seed=seed, jobs=1, **options)
    misses = np.abs(run.any_evidence.log - problem.log_evidence)
    is_right = np.all(misses <= ERRORS * run.any_evidence.mcse + SLACK)
    return Outcome(not diagnose(run, run.space).failures, misses.max(), not is_right, run.likelihood_calls)


def evidence_test(name: str, seed: int = 0, scale: float = 1) -> list[Outcome]:
    """Fit a fixed problem from several seeds, or a fresh data set with each."""
    seeds = 1000 * seed + np.arange(math.ceil(scale * (SEEDS if name in FIXED else DATA_SETS)))
    return [outcome(FIXED[name]() if name in FIXED else FRESH[name](own), own) for own in seeds.tolist()]
