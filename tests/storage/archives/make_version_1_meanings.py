"""How `version_1/meanings` was written: forms of fit whose meaning later releases change. Simulated data.

It ran once, under commit ed4a67f. The tests take `results`, `estimates` and the model from it.
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import rjmcmc
from rjmcmc import Polynomial, Regression, Subsets
from rjmcmc.priors import HalfNormal, Normal

RESUMED_SWEEPS = 4000


def mean_and_sd(theta, x):
    return np.exp(theta[0] + theta[1] * x), theta[2]


GAMMA_MODEL = rjmcmc.Model(
    "curve",
    response="size",
    family="gamma",
    predictor=mean_and_sd,
    priors={"a": Normal(0, 2), "b": Normal(0, 2), "sd": HalfNormal(2)},
)
FORMS = {
    "g_polynomial": Polynomial("x", "curve", max_degree=3),
    "g_subsets": Subsets("curve ~ x + z + I(x^2)"),
    "g_subsets_of_log": Subsets("log(size) ~ x + z"),
    "gamma": Regression("size ~ 1", "size ~ x", family="gamma"),
    "gamma_degrees": Polynomial("x", "size", max_degree=1, family="gamma"),
    "gamma_model": [GAMMA_MODEL],
    "slopes": Regression("y ~ x + (1 | g)", "y ~ x + (x | g)"),
    "logical": Regression("y ~ 0 + flag/x", "y ~ 0 + I(z > 0) + I(g == 'b'):x", sigma="flag"),
    "zero_one": Regression("hit ~ 1", "hit ~ x"),
    "zero_one_polynomial": Polynomial("x", "hit", max_degree=1),
    "merged_labels": Regression("y ~ C(plot)", "y ~ date + (1 | plot)"),
    "counts": Regression("count ~ 1", "count ~ x + offset(log(size))", family="poisson"),
    "count_subsets": Subsets("count ~ x + z", family="negative-binomial"),
    "separation": Regression("side ~ z", "side ~ x"),
    "flat_transformed": Regression("sqrt(size) ~ x", priors={"x": "flat"}),
    "skewed": Regression("y ~ x", family="contaminated-student"),
}


def table():
    rng, n = np.random.default_rng(1), 24
    x, z, group = np.linspace(0, 1, n), rng.normal(size=n), np.arange(n) % 4
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "g": np.array(list("abcd"))[group],
            "plot": np.array(["1.1", "1.10", "2", "3"])[group],
            "date": pd.date_range("2020-01-01", periods=n, freq="7D").strftime("%Y-%m-%d"),
            "flag": np.where(np.arange(n) % 3, "FALSE", "TRUE"),
            "y": 1 + x + 0.5 * group * x + 0.3 * rng.normal(size=n),
            "curve": 1 + x + 0.5 * x**2 + 0.01 * rng.normal(size=n),
            "size": rng.gamma(8, np.exp(1 + x) / 8),
            "hit": (rng.random(n) < x).astype(int),
            "side": np.where(x > 0.5, "yes", "no"),
            "count": rng.poisson(np.exp(5 + x)),
        }
    ).round(4)


def estimates(run):
    """Return what a longer run must agree with, within Monte Carlo error."""
    keys = [key + end for key in ("probability", "log_evidence") for end in ("", "_mcse")]
    return {row["name"]: {key: row[key] for key in keys} for row in rjmcmc.score(run, refits=0).rows}


def results(path, new, models=None):
    """Return what the archive itself must always give."""
    scores = ("probability", "log_evidence", "lppd", "p_waic", "loss", "aic")
    return {
        "score": {row["name"]: [row[key] for key in scores] for row in rjmcmc.score(path, refits=0).rows},
        "summary": {
            f"{row['model']}: {row['parameter']}": [row["mean"]] for row in rjmcmc.summary(path).rows
        },
        "predict": {
            str(j): [row[key] for key in ("mean", "lower", "upper")]
            for j, row in enumerate(rjmcmc.predict(path, new, models=models).rows)
        },
    }


if __name__ == "__main__":
    folder, scratch = Path(__file__).with_name("version_1") / "meanings", Path(tempfile.mkdtemp())
    folder.mkdir()
    table().to_csv(scratch / "data.csv", index=False)
    table().head(4).to_csv(folder / "new.csv", index=False)
    expected = {}
    for form, candidates in FORMS.items():
        path, models = folder / f"{form}.h5", candidates if form == "gamma_model" else None
        rjmcmc.sample(candidates, scratch / "data.csv", output=path, seed=1, chains=2, draws=20, sweeps=100)
        resumed = rjmcmc.resume(shutil.copy(path, scratch), sweeps=RESUMED_SWEEPS, models=models)
        expected[form] = results(path, folder / "new.csv", models) | {"resumed": estimates(resumed)}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
