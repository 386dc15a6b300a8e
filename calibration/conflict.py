"""How often the check for prior-data conflict fires: on data from the priors, and with one prior moved.

Run `python -m calibration.conflict [REPLICATES]`.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import expit

import rjmcmc
from rjmcmc import priors

Case = Callable[[Generator, float], tuple[Any, dict[str, Any]]]
SHIFT = 6.0  # prior sds by which the truth of one parameter is moved, to measure the check's power
_NORMAL = {"coefficients": "normal(0, 1)"}


def _line(rng: Generator, shift: float, rows: int) -> dict[str, Any]:
    x, z = rng.normal(size=(2, rows))
    intercept, slope, other = rng.normal([0, shift, 0])
    return {"x": x, "z": z, "y": intercept + slope * x + other * z}


def normal(rng: Generator, shift: float, rows: int = 40) -> tuple[Any, dict[str, Any]]:
    data = _line(rng, shift, rows)
    data["y"] += abs(rng.normal()) * rng.normal(size=rows)
    return rjmcmc.Regression("y ~ x + z", priors=_NORMAL | {"sigma": "half_normal(1)"}), data


def eight_rows(rng: Generator, shift: float) -> tuple[Any, dict[str, Any]]:
    return normal(rng, shift, rows=8)


def logistic(rng: Generator, shift: float) -> tuple[Any, dict[str, Any]]:
    data = _line(rng, shift, 200)
    data["y"] = rng.binomial(1, expit(data["y"]))
    return rjmcmc.Regression("y ~ x + z", family="bernoulli", priors=_NORMAL), data


def groups(rng: Generator, shift: float) -> tuple[Any, dict[str, Any]]:
    data, group = _line(rng, 0, 60), np.arange(60) % 10
    effects = abs(rng.normal()) * rng.normal(size=10)
    data["y"] += shift + effects[group] + abs(rng.normal()) * rng.normal(size=60)
    given = _NORMAL | {"sigma": "half_normal(1)", "sd(g)": "half_normal(1)"}
    return rjmcmc.Regression("y ~ x + z + (1 | g)", priors=given), data | {"g": group}


def subsets(rng: Generator, shift: float) -> tuple[Any, dict[str, Any]]:
    columns = rng.normal(size=(3, 40))
    slopes = rng.normal(2, 0.5, size=3) * (rng.random(3) < 0.5)  # a prior that 0 itself would surprise
    slopes[0] = rng.normal(2 + 0.5 * shift, 0.5) if shift else slopes[0]
    data = dict(zip("abc", columns, strict=True)) | {
        "y": rng.normal() + slopes @ columns + rng.normal(size=40)
    }
    given = {"coefficients": "normal(2, 0.5)", "Intercept": "normal(0, 1)"}
    return rjmcmc.Subsets("y ~ a + b + c", priors=given), data


def saturating(theta: Any, dose: Any) -> Any:
    top, half_dose, noise = theta
    return top * dose / (half_dose + dose), noise


def own_model(rng: Generator, shift: float) -> tuple[Any, dict[str, Any]]:
    given = {"top": priors.Normal(10, 1), "half": priors.Uniform(0.5, 3), "noise": priors.LogNormal(-1, 0.5)}
    dose, theta = (
        np.linspace(0.2, 10, 30),
        [rng.normal(10 + shift), rng.uniform(0.5, 3), rng.lognormal(-1, 0.5)],
    )
    model = rjmcmc.Model("curve", response="y", family="normal", predictor=saturating, priors=given)
    return [model], {"dose": dose, "y": rng.normal(*saturating(theta, dose))}


CASES: list[Case] = [normal, eight_rows, logistic, groups, subsets, own_model]


def alarms(case: Case, shift: float, replicates: int) -> int:
    """Count the simulated tables whose verdicts name a conflict."""
    count = 0
    for seed in range(replicates):
        candidates, data = case(np.random.default_rng([seed, 1]), shift)
        run = rjmcmc.sample(candidates, data, seed=seed, jobs=1, sweeps=2000)
        count += bool(rjmcmc.score(run, refits=0, jobs=1).caveats.conflicts)
    return count


if __name__ == "__main__":
    total = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    for each in CASES:
        false, true = alarms(each, 0.0, total), alarms(each, SHIFT, total // 10)
        print(
            f"{each.__name__}: {false} of {total} from the prior; {true} of {total // 10} moved", flush=True
        )
