"""Fits whose right answers are known, and owe nothing to the package."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

import rjmcmc
from calibration.cases.components import PARTS
from rjmcmc.priors import Gamma
from testbed.answers import GALAXY_MCSE, GALAXY_PROBABILITY, ExactPolynomials, example
from testbed.exact_mixture import size_probabilities


class Estimates(NamedTuple):
    label: str
    found: Any
    mcse: Any
    exact: Any


def of_models(
    run: rjmcmc.Run, log_evidence: np.ndarray, evidence: bool = False, names: list[str] | None = None
) -> Iterator[Estimates]:
    """Compare a score with the truth, for models that are equally likely beforehand."""
    frame, probability = rjmcmc.score(run, refits=0, jobs=1).to_frame(), special.softmax(log_evidence)
    frame = frame.set_index("name").loc[names] if names else frame  # subsets come in order of probability
    # Where visits are all there is to go on, rare models get generous errors, which would flatter the count.
    counted = probability > (0 if run.balanced else 0.01)
    best = int(frame["log_bayes_factor"].argmax())
    for label, exact, own in [
        ("probability", probability, counted),
        ("log Bayes factor", log_evidence - log_evidence[best], counted & (np.arange(len(frame)) != best)),
        *[("log evidence", log_evidence, counted)] * evidence,
    ]:
        key = label.lower().replace(" ", "_")
        yield Estimates(label, frame[key][own], frame[f"{key}_mcse"][own], exact[own])


def polynomial(**settings: Any) -> Iterator[Estimates]:
    cars, speeds = example("cars"), np.array([5.0, 15, 21, 25, 30])
    exact = ExactPolynomials(cars["speed"], cars["dist"])
    run = rjmcmc.sample(rjmcmc.Polynomial("speed", "dist"), cars, **settings)
    yield from of_models(run, exact.log_evidence)
    predicted = rjmcmc.predict(run, {"speed": speeds}, jobs=1).to_frame()
    for key, values in exact.averaged(speeds).items():
        yield Estimates(f"predicted {key}", predicted[key], predicted[f"{key}_mcse"], values)


_FEW = (0.0, 0.2, 0.3, 2.9, 4.0, 3.8)


@cache
def _few_log_evidence() -> np.ndarray:
    return np.log(size_probabilities(_FEW, np.ones(5)))


def mixture(**settings: Any) -> Iterator[Estimates]:
    """So few values that every partition of them can be summed."""
    yield from of_models(rjmcmc.sample(rjmcmc.Mixture("y", 5), {"y": _FEW}, **settings), _few_log_evidence())


def galaxy(**settings: Any) -> Iterator[Estimates]:
    """Real data, against long runs of other samplers."""
    run = rjmcmc.sample(rjmcmc.Mixture("velocity"), example("galaxy"), **settings)
    common = np.flatnonzero(GALAXY_PROBABILITY > 0.01)
    frame = rjmcmc.score(run, refits=0, jobs=1).to_frame().iloc[common]
    error = np.hypot(frame["probability_mcse"], GALAXY_MCSE[common])
    yield Estimates("probability", frame["probability"], error, GALAXY_PROBABILITY[common])


_rng = np.random.default_rng(0)
_TABLE = dict(zip("abcd", _rng.normal(size=(4, 15)) + _rng.normal(size=15), strict=True))
_TABLE["y"] = 0.5 * _TABLE["a"] + 0.3 * _TABLE["b"] + _rng.normal(size=15)
_PRIORS = {"coefficients": "normal(0, 0.7)", "sigma": "lognormal(0, 0.5)"}


@cache
def _linear_log_evidence(terms: str) -> float:
    """Given sigma, y is normal. Sigma is integrated on a grid."""
    design, (z, step) = (
        np.array([np.ones(15), *map(_TABLE.get, terms)]),
        np.linspace(-8, 8, 801, retstep=True),
    )
    values, vectors = np.linalg.eigh(0.7**2 * design.T @ design)
    given_sigma = stats.norm.logpdf(_TABLE["y"] @ vectors, scale=np.sqrt(values + np.exp(z)[:, None]))
    return special.logsumexp(given_sigma.sum(axis=1) + stats.norm.logpdf(z), b=step)


def formulas(**settings: Any) -> Iterator[Estimates]:
    terms = ["", "a", "ab", "abcd"]
    candidates = rjmcmc.Regression([f"y ~ {' + '.join(['1', *own])}" for own in terms], priors=_PRIORS)
    exact = np.array(list(map(_linear_log_evidence, terms)))
    yield from of_models(rjmcmc.sample(candidates, _TABLE, **settings), exact, evidence=True)


def subsets(**settings: Any) -> Iterator[Estimates]:
    candidates = rjmcmc.Subsets("y ~ a + b + c + d", priors=_PRIORS)
    run = rjmcmc.sample(candidates, _TABLE, model_prior="uniform", **settings)
    score = rjmcmc.score(run, refits=0, jobs=1).to_dict()
    every = list(map("".join, product(*(("", term) for term in "abcd"))))
    log_evidence = np.array(list(map(_linear_log_evidence, every)))
    exact = [special.softmax(log_evidence) @ [term in own for own in every] for term in score["inclusion"]]
    yield Estimates(
        "inclusion", list(score["inclusion"].values()), list(score["inclusion_mcse"].values()), exact
    )
    yield from of_models(run, log_evidence, names=[" + ".join(own) or "intercept only" for own in every])


def _rates(theta, period):
    return theta[(period * len(theta)).astype(np.int64)]


def models(**settings: Any) -> Iterator[Estimates]:
    """Poisson counts with one, two or three rates, whose gamma priors are conjugate."""
    y, candidates, exact = np.array([0.0, 1, 0, 2, 1, 4]), [], []
    for k in (1, 2, 3):
        priors = {"rate": Gamma(2, 1, size=k)}
        candidates.append(
            rjmcmc.Model(f"{k}", response="y", family="poisson", predictor=_rates, priors=priors)
        )
        shapes = 2 + y.reshape(k, -1).sum(axis=1)
        exact.append(
            np.sum(special.gammaln(shapes) - shapes * np.log(1 + 6 / k)) - special.gammaln(y + 1).sum()
        )
    run = rjmcmc.sample(candidates, {"y": y, "period": (np.arange(6) + 0.5) / 6}, **settings)
    yield from of_models(run, np.array(exact), evidence=True)


def components(**settings: Any) -> Iterator[Estimates]:
    """With `side` at 0 the data see only the sum of the heights, whose prior is a gamma."""
    data = {"side": np.zeros(2), "trials": np.full(2, 20.0), "y": np.array([11.0, 14])}
    total = np.linspace(0, 20, 20_001)
    fit = (0.1 + total) ** 25 / (1.1 + total) ** 40
    exact = [
        fit[0],
        *(np.trapezoid(fit * stats.gamma.pdf(total, 2 * k, scale=1 / 3), total) for k in range(1, 5)),
    ]
    yield from of_models(rjmcmc.sample(PARTS, data, **settings), np.log(exact))
