"""The stutter models, for PyMC with nutpie. It is charged for warm-up but not for compiling."""

from importlib.metadata import version

import numpy as np
import nutpie
import pandas as pd
import pymc as pm

from benchmarks.common.timing import Stopwatch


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


def sample(path: str, name: str) -> dict:
    model, rows = build(name, pd.read_csv(path))
    compiled = nutpie.compile_pymc_model(model)
    with Stopwatch() as watch:
        trace = nutpie.sample(compiled, chains=4, cores=1, tune=400, draws=1000, seed=1, progress_bar=False)
    draws = [trace.posterior[variable.name].to_numpy() for variable in model.free_RVs]
    pointwise = pm.pytensorf.compile(model.free_RVs, rows, on_unused_input="ignore")
    density = sum(np.exp(pointwise(*(each[at] for each in draws))) for at in np.ndindex(4, 1000)) / 4000
    return {
        "name": f"nutpie {version('nutpie')} with PyMC {version('pymc')}",
        "seconds": watch.cpu,
        "draws": np.dstack(draws),
        "lppd": np.log(density).sum(),
    }
