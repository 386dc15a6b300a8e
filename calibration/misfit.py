"""How often the verdict, and `check`, say that the winner fits poorly: on data from the model, and not.

Run `python -m calibration.misfit [REPLICATES [CASE ...]]`. It exits with 1 if either accuses a true model
in over 5% of a case's data sets.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import expit

import rjmcmc
from rjmcmc import priors
from rjmcmc.comparison.misfit import winners_misfit
from rjmcmc.inference.stopping import diagnose

Case = Callable[[Generator, bool], tuple[Any, dict[str, Any]]]  # its argument says whether to break the model
MOST_FALSE_ALARMS = 0.05
_FORMULA = "y ~ x + z + g"


def _predictors(rng: Generator, rows: int) -> tuple[dict[str, Any], np.ndarray]:
    x, z = rng.normal(size=(2, rows))
    level = np.arange(rows) % 3
    linear = rng.normal(0, 0.5, 3)[level] + rng.normal(0, 0.5, 2) @ [x, z]
    return {"x": x, "z": z, "g": np.array(list("abc"))[level]}, linear


def polynomial(rng: Generator, wrong: bool) -> tuple[Any, dict[str, Any]]:
    """Skewed noise."""
    x = np.linspace(-1, 1, 100)
    noise = rng.exponential(size=100) if wrong else rng.normal(size=100)
    return rjmcmc.Polynomial("x", "y"), {"x": x, "y": np.polyval(rng.normal(size=3), x) + 0.5 * noise}


def twelve_rows(rng: Generator, wrong: bool) -> tuple[Any, dict[str, Any]]:
    """An outlier of 30 sds."""
    x, y = rng.normal(size=(2, 12))
    y[np.abs(x).argmin()] += 30 if wrong else 0
    return rjmcmc.Regression("y ~ x"), {"x": x, "y": x + y}


def normal(rng: Generator, wrong: bool) -> tuple[Any, dict[str, Any]]:
    """A spread that grows with x."""
    data, linear = _predictors(rng, 200)
    return rjmcmc.Regression(_FORMULA), data | {
        "y": rng.normal(linear, np.exp(0.6 * data["x"]) if wrong else 1)
    }


def many_rows(rng: Generator, wrong: bool) -> tuple[Any, dict[str, Any]]:
    """Serial correlation of 0.1."""
    data, linear = _predictors(rng, 10_000)
    noise = rng.normal(size=10_001)
    return rjmcmc.Regression(_FORMULA), data | {"y": linear + noise[1:] + (0.1 * noise[:-1] if wrong else 0)}


def student(rng: Generator, wrong: bool) -> tuple[Any, dict[str, Any]]:
    """A missing square."""
    data, linear = _predictors(rng, 200)
    y = linear + rng.standard_t(4, 200) + (data["x"] ** 2 if wrong else 0)
    return rjmcmc.Regression(_FORMULA, family="student"), data | {"y": y}


def gamma(rng: Generator, wrong: bool) -> tuple[Any, dict[str, Any]]:
    """Inverse gamma noise."""
    data, linear = _predictors(rng, 200)
    noise = rng.gamma(2, size=200)
    return rjmcmc.Regression(_FORMULA, family="gamma"), data | {
        "y": np.exp(linear) * (1 / noise if wrong else noise)
    }


def logistic(rng: Generator, wrong: bool) -> tuple[Any, dict[str, Any]]:
    """A missing square."""
    data, linear = _predictors(rng, 500)
    y = rng.binomial(1, expit(linear + (data["x"] ** 2 - 1 if wrong else 0)))
    return rjmcmc.Regression(_FORMULA), data | {"y": y}


def binomial(rng: Generator, wrong: bool) -> tuple[Any, dict[str, Any]]:
    """Overdispersion."""
    data, linear = _predictors(rng, 100)
    trials = rng.integers(1, 30, 100)
    y = rng.binomial(trials, expit(rng.normal(linear - 1, 0.8 if wrong else 0)))
    return rjmcmc.Regression("y | trials(n) ~ x + z + g"), data | {"y": y, "n": trials}


def poisson(rng: Generator, wrong: bool) -> tuple[Any, dict[str, Any]]:
    """Overdispersion."""
    data, linear = _predictors(rng, 200)
    y = rng.poisson(np.exp(1 + linear) * (rng.gamma(2, 0.5, 200) if wrong else 1))
    return rjmcmc.Regression(_FORMULA, family="poisson"), data | {"y": y}


def negative_binomial(rng: Generator, wrong: bool) -> tuple[Any, dict[str, Any]]:
    """A fifth of the counts set to 0."""
    data, linear = _predictors(rng, 300)
    y = rng.poisson(np.exp(2.5 + linear) * rng.gamma(5, 0.2, 300))
    y[rng.random(300) < (0.2 if wrong else 0)] = 0
    return rjmcmc.Regression(_FORMULA, family="negative-binomial"), data | {"y": y}


def zero_inflated(rng: Generator, wrong: bool) -> tuple[Any, dict[str, Any]]:
    """Overdispersion."""
    data, linear = _predictors(rng, 200)
    y = rng.poisson(np.exp(1.5 + linear) * (rng.gamma(2, 0.5, 200) if wrong else 1))
    y[rng.random(200) < 0.2] = 0
    return rjmcmc.Regression(_FORMULA, family="zero-inflated-poisson"), data | {"y": y}


def weighted_ordinal(rng: Generator, wrong: bool) -> tuple[Any, dict[str, Any]]:
    """A spread that grows with x."""
    x = np.arange(6.0)
    scale = np.exp(0.25 * x) if wrong else np.ones(6)
    below = expit(
        (np.array([-np.inf, -1, 0, 1.5, np.inf]) - rng.normal(0, 0.3) * x[:, None]) / scale[:, None]
    )
    data = {
        "x": np.repeat(x, 4),
        "y": np.tile(np.arange(1, 5), 6),
        "n": rng.multinomial(150, np.diff(below)).ravel(),
    }
    return rjmcmc.Regression("y | weights(n) ~ x", family="ordinal"), data


def censored_weibull(rng: Generator, wrong: bool) -> tuple[Any, dict[str, Any]]:
    """A missing square."""
    data, linear = _predictors(rng, 200)
    life = np.exp(linear + (0.5 * data["x"] ** 2 if wrong else 0)) * rng.weibull(1.5, 200)
    end = rng.uniform(0.3, 4, 200)
    data |= {"time": np.minimum(life, end), "status": (life < end).astype(int)}
    return rjmcmc.Regression("Surv(time, status) ~ x + z + g", family="weibull"), data


def groups(rng: Generator, wrong: bool) -> tuple[Any, dict[str, Any]]:
    """Noise with 2 degrees of freedom."""
    (data, linear), site = _predictors(rng, 200), np.arange(200) // 4
    y = linear + rng.normal(size=50)[site] + (rng.standard_t(2, 200) if wrong else rng.normal(size=200))
    return rjmcmc.Regression(f"{_FORMULA} + (1 | site)"), data | {"y": y, "site": site}


def counts_in_groups(rng: Generator, wrong: bool) -> tuple[Any, dict[str, Any]]:
    """A fifth of the counts set to 0."""
    (data, linear), site = _predictors(rng, 120), np.arange(120) // 6
    y = rng.poisson(np.exp(2 + linear + 0.5 * rng.normal(size=20)[site]))
    y[rng.random(120) < (0.2 if wrong else 0)] = 0
    return rjmcmc.Regression(f"{_FORMULA} + (1 | site)", family="poisson"), data | {"y": y, "site": site}


def subsets(rng: Generator, wrong: bool) -> tuple[Any, dict[str, Any]]:
    """A missing square."""
    columns = rng.normal(size=(12, 150))
    y = rng.normal(0, 0.4, 4) @ columns[:4] + rng.normal(size=150)
    y += columns[0] + (columns[0] ** 2 if wrong else 0)
    return rjmcmc.Subsets("y ~ ."), {f"x{j}": values for j, values in enumerate(columns)} | {"y": y}


def mixture(rng: Generator, wrong: bool) -> tuple[Any, dict[str, Any]]:
    """Clusters that come in runs."""
    means = rng.choice([0.0, 4.0], 100)
    return rjmcmc.Mixture("y", max_components=5), {"y": rng.normal(np.sort(means) if wrong else means)}


def saturating(theta: Any, dose: Any) -> Any:
    top, half_dose, noise = theta
    return top * dose / (half_dose + dose), noise


def own_model(rng: Generator, wrong: bool) -> tuple[Any, dict[str, Any]]:
    """A wave about the curve."""
    given = {"top": priors.Normal(10, 1), "half": priors.Uniform(0.5, 3), "noise": priors.LogNormal(-1, 0.5)}
    dose, theta = np.linspace(0.2, 10, 60), [rng.normal(10), rng.uniform(0.5, 3), rng.lognormal(-1, 0.5)]
    model = rjmcmc.Model("curve", response="y", family="normal", predictor=saturating, priors=given)
    return [model], {"dose": dose, "y": rng.normal(*saturating(theta, dose)) + (np.sin(dose) if wrong else 0)}


CASES: list[Case] = [
    *(polynomial, twelve_rows, normal, many_rows, student, gamma, logistic, binomial, poisson),
    *(negative_binomial, zero_inflated, weighted_ordinal, censored_weibull),
    *(groups, counts_in_groups, subsets, mixture, own_model),
]


def alarms(case: Case, wrong: bool, replicates: int) -> tuple[int, int]:
    """Count the simulated tables at which the verdict speaks, and those at which `check` does."""
    by_verdict = by_check = 0
    for seed in range(replicates):
        candidates, data = case(np.random.default_rng([seed, 2]), wrong)
        run = rjmcmc.sample(candidates, data, seed=seed, jobs=1, chains=2, draws=100, sweeps=1000)
        # Asked directly, since a verdict would also keep silent if so short a run had not converged.
        by_verdict += bool(winners_misfit(run, run.space, diagnose(run, run.space).probabilities))
        by_check += bool(rjmcmc.check(run).misfit)
    return by_verdict, by_check


def main(total: int, names: list[str]) -> bool:
    print(
        "| Case | True: verdict | True: `check` | What is broken | Verdict | `check` |\n" + "|---" * 6 + "|"
    )
    worst, few = 0, max(1, total // 5)
    for case in (case for case in CASES if case.__name__ in names or not names):
        false, true = alarms(case, False, total), alarms(case, True, few)
        cells = [f"`{case.__name__}`", *(f"{count} of {total}" for count in false), case.__doc__.rstrip(".")]
        print("|", " | ".join([*cells, *(f"{count} of {few}" for count in true)]), "|", flush=True)
        worst = max(worst, *false)
    return worst <= MOST_FALSE_ALARMS * total


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if len(sys.argv) > 1 else 100, sys.argv[2:]))
