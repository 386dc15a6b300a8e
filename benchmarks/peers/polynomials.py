"""Polynomials of degree 0 to 3 under the g-prior (g = n), compared by DIC, WAIC and LOO, with PyMC and ArviZ.

Usage: python -m benchmarks.peers.polynomials TABLE.csv

Compiling is most of its time, so one model serves every degree, with a mask on the terms; and the pointwise
log-likelihood comes from NumPy.
"""

import sys

import arviz
import numpy as np
import nutpie
import pymc as pm


def log_density(y, mean, log_sigma):
    return -0.5 * (((y - mean) * np.exp(-log_sigma)) ** 2 + np.log(2 * np.pi)) - log_sigma


def criteria(y: np.ndarray, means: np.ndarray, log_sigma: np.ndarray) -> tuple[float, float, float]:
    pointwise = log_density(y, means, log_sigma[..., None])
    at_mean = log_density(y, means.mean(axis=(0, 1)), log_sigma.mean()).sum()
    # ArviZ 1.x has neither DIC nor WAIC.
    elpd_waic = np.log(np.exp(pointwise).mean(axis=(0, 1))) - pointwise.var(axis=(0, 1), ddof=1)
    fit = arviz.from_dict({"posterior": {"log_sigma": log_sigma}, "log_likelihood": {"y": pointwise}})
    return 2 * at_mean - 4 * pointwise.sum(axis=2).mean(), -2 * elpd_waic.sum(), arviz.loo(fit, reff=1.0).elpd


def main(path: str) -> None:
    x, y = np.loadtxt(path, delimiter=",", skiprows=1, unpack=True)
    columns = np.linalg.qr(np.vander(x, 4, increasing=True))[0][:, 1:]
    with pm.Model() as model:
        mask = pm.Data("mask", np.ones(3))
        intercept, log_sigma = pm.Flat("intercept"), pm.Flat("log_sigma")
        sigma = pm.math.exp(log_sigma)
        beta = pm.Normal("beta", 0, mask * sigma * len(y) ** 0.5 + (1 - mask), shape=3)
        pm.Normal("y", intercept + columns @ (mask * beta), sigma, observed=y)
    compiled, lines = nutpie.compile_pymc_model(model), []
    for degree in range(4):
        used = (np.arange(3) < degree).astype(float)
        trace = nutpie.sample(compiled.with_data(mask=used), chains=4, cores=1, seed=1, progress_bar=False)
        draws = {name: values.to_numpy() for name, values in trace.posterior.data_vars.items()}
        means = draws["intercept"][..., None] + (used * draws["beta"]) @ columns.T
        lines.append(f"{degree:6}" + "".join(f"{v:10.2f}" for v in criteria(y, means, draws["log_sigma"])))
    print(f"PyMC {pm.__version__} with nutpie and ArviZ {arviz.__version__}")
    print("degree       dic      waic  elpd_loo", *lines, sep="\n")


if __name__ == "__main__":
    main(sys.argv[1])
