"""Write pymc.json, for the models of examples/stutter/study.toml.

Run `python -m tests.peers.make_pymc`, with PyMC and nutpie.
"""

import numpy as np
import pymc as pm

from tests.peers import inputs

NAMES = ("LN0", "LN1", "G0", "G1", "MLN1", "N0", "N1", "T0", "T1", "MN1", "MT1")
CHAINS, DRAWS = 12, 1000


def log_likelihood(name, table):
    """Add a model's priors to the open PyMC model, and return the log density of each ratio."""
    kind, locus = name[:-1], np.unique(table["locus"], return_inverse=True)[1]
    on_logs, loci, root = (
        kind in ("LN", "MLN", "G"),
        int(locus.max()) + 1,
        np.sqrt(table["height"].to_numpy()),
    )
    start = np.full(loci, -2.5 if on_logs else 0.08)
    a = pm.Normal("a", *((-3, 2) if on_logs else (0, 0.5)), shape=loci, initval=start)
    b = pm.Normal("b", 0, 1 if on_logs else 0.1, shape=loci)
    line = a[locus] + b[locus] * (table["lus"].to_numpy() - 12)
    own = locus if name.endswith("1") else 0 * locus
    sd = pm.LogNormal("sigma", 0, 2, shape=int(own.max()) + 1)[own] / root
    y = table["sr"].to_numpy()
    if kind == "G":
        return pm.logp(pm.Gamma.dist(mu=pm.math.exp(line), sigma=sd), y)

    def part(label, scale):
        if kind.endswith("T"):
            return pm.logp(pm.StudentT.dist(nu=pm.Gamma(label, 2, 0.1), mu=line, sigma=scale), y)
        return pm.logp((pm.LogNormal if on_logs else pm.Normal).dist(line, scale), y)

    if not kind.startswith("M"):
        return part("nu", sd)
    extra = pm.HalfNormal("extra", 20 if on_logs else 2, shape=loci)[locus] / root
    weight, wide = pm.Beta("weight", 1, 1), pm.math.sqrt(sd**2 + extra**2)
    return pm.math.logaddexp(
        pm.math.log(weight) + part("nu1", sd), pm.math.log(1 - weight) + part("nu2", wide)
    )


if __name__ == "__main__":
    table, found = inputs.stutter(), {"version": pm.__version__}
    for name in NAMES:
        with pm.Model():
            pointwise = pm.Deterministic("pointwise", log_likelihood(name, table))
            pm.Potential("likelihood", pointwise.sum())
            options = {"chains": CHAINS, "cores": 1, "random_seed": 1, "progressbar": False}
            fit = pm.sample(DRAWS, tune=500, nuts_sampler="nutpie", target_accept=0.9, **options)
        chains = fit.posterior["pointwise"].to_numpy()
        found[name] = inputs.pooled([inputs.lppd_and_waic(chain) for chain in chains])
        print(name, found[name], int(fit.sample_stats["diverging"].sum()), "divergences", flush=True)
    inputs.write_answers("pymc", found)
