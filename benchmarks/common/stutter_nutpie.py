"""Fit one stutter model with PyMC and nutpie, and print its CPU times and results as JSON.

It imports nothing of ours, so that it can run in an environment of its own.
Its arguments are a table, a model and, to time what a ranking needs as well, --loo.
"""

import json
import os
import sys
from importlib.metadata import version

import arviz
import numpy as np
import nutpie
import pandas as pd
import pymc as pm


def cpu() -> float:
    return sum(os.times()[:4])  # a compiler may be a child process


def build(name: str, table: pd.DataFrame) -> tuple[pm.Model, object]:
    """Return the model of examples/stutter/study.toml, and its rows' log densities on the scale of sr."""
    family, (locus, loci) = name[:-1], pd.factorize(table["locus"])
    in_logs, count = family in ("LN", "MLN"), len(loci)
    y = np.log(table["sr"].to_numpy()) if in_logs else table["sr"].to_numpy()
    (centre, spread), slope_spread = ((-3, 2), 1) if in_logs or family == "G" else ((0, 0.5), 0.1)
    shrinking = table["height"].to_numpy() ** -0.5

    with pm.Model() as model:
        level, slope = (
            pm.Normal("level", centre, spread, shape=count),
            pm.Normal("slope", 0, slope_spread, shape=count),
        )
        line = level[locus] + slope[locus] * (table["lus"].to_numpy() - 12.0)
        sigma = pm.LogNormal("sigma", 0, 2, shape=count if name.endswith("1") else ())

        def part(scale, nu_name: str):
            scale = (scale[locus] if scale.ndim else scale) * shrinking
            if family == "G":
                return pm.logp(pm.Gamma.dist(mu=pm.math.exp(line), sigma=scale), y)
            if family.endswith("T"):
                return pm.logp(pm.StudentT.dist(pm.Gamma(nu_name, 2, 0.1), mu=line, sigma=scale), y)
            return pm.logp(pm.Normal.dist(line, scale), y)

        rows = part(sigma, "nu1")
        if family.startswith("M"):
            extra, weight = pm.HalfNormal("extra", 20 if in_logs else 2, shape=count), pm.Beta("weight", 1, 1)
            wide = part(pm.math.sqrt(sigma**2 + extra**2), "nu2")
            rows = pm.math.logaddexp(pm.math.log(weight) + rows, pm.math.log(1 - weight) + wide)
        pm.Potential("likelihood", rows.sum())
    return model, rows - y * in_logs


def main(path: str, name: str, *flags: str) -> None:
    times = [cpu()]
    model, rows = build(name, pd.read_csv(path))
    compiled, names = nutpie.compile_pymc_model(model), [variable.name for variable in model.free_RVs]
    pointwise = pm.pytensorf.compile(model.free_RVs, rows, on_unused_input="ignore")
    pointwise(*pm.draw(model.free_RVs))  # which may compile only when first called
    times.append(cpu())
    trace = nutpie.sample(compiled, chains=4, cores=1, tune=400, draws=1000, seed=1, progress_bar=False)
    times.append(cpu())
    draws = [trace.posterior[name].to_numpy() for name in names]
    values = np.array([[pointwise(*(each[c, s] for each in draws)) for s in range(1000)] for c in range(4)])
    groups = {"posterior": dict(zip(names, draws, strict=True)), "log_likelihood": {"sr": values}}
    data = arviz.from_dict(groups) if version("arviz") >= "1" else arviz.from_dict(**groups)
    ess, rhat = arviz.ess(data), arviz.rhat(data)
    if flags == ("--loo",):
        arviz.loo(data)
    times.append(cpu())
    found = dict(zip(("compile", "sample", "score"), np.diff(times), strict=True)) | {
        "ess": min(float(ess[name].min()) for name in names),
        "rhat": max(float(rhat[name].max()) for name in names),
        "lppd": float(np.log(np.exp(values).mean(axis=(0, 1))).sum()),
        "versions": f"PyMC {version('pymc')}, nutpie {version('nutpie')}",
    }
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
