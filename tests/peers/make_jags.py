"""Write jags.json. Run `python -m tests.peers.make_jags`, with `jags` on the path and loo in R."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy import stats

from tests.peers import inputs

CHAINS, DRAWS = 12, 5000
LIKELIHOOD = "for (i in 1:length(y)) { y[i] ~ dnorm(inprod(X[i,], b), tau) }\ntau ~ dgamma(0.1, 0.1)"
FIXED = "for (j in 1:p) { b[j] ~ dnorm(0, 1e-4) }"
EXCHANGEABLE = "for (j in 1:p) { b[j] ~ dnorm(m, 1 / s^2) }\nm ~ dnorm(0, 1e-4)\ns ~ dnorm(0, 1) T(0,)"
ELPD = """ll <- matrix(readBin('pointwise', 'double', {size}), {draws}, byrow = TRUE)
cat(suppressWarnings(loo::loo(ll, r_eff = 1))$estimates[1, 1])"""


def vector(values):
    return f"c({', '.join(map(repr, np.ravel(values, order='F').tolist()))})"


def output_of(command, folder):
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def sampled(folder, prior, design, y, seed):
    """Return one chain's draws, by JAGS's names."""
    (folder / "model").write_text(f"model {{\n{LIKELIHOOD}\n{prior}\n}}\n")
    matrix = f"structure({vector(design)}, .Dim = {vector(design.shape)})"
    (folder / "data").write_text(f"y <- {vector(y)}\nX <- {matrix}\np <- {design.shape[1]}\n")
    (folder / "start").write_text(f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {seed}\n')
    lines = ["load glm", "model in model", "data in data", "compile", "parameters in start", "initialize"]
    lines += ["update 2000", *(f"monitor {name}" for name in ["b", "tau"] + ["m", "s"] * (prior != FIXED))]
    lines += [f"update {DRAWS}", "coda *"]
    script = "\n".join(lines)
    for name in ("model", "data", "start"):
        script = script.replace(f" in {name}", f' in "{name}"')
    (folder / "script").write_text(script + "\n")
    output_of(["jags", "script"], folder)
    names = [line.split()[0] for line in (folder / "CODAindex.txt").read_text().splitlines()]
    return dict(zip(names, np.loadtxt(folder / "CODAchain1.txt")[:, 1].reshape(len(names), -1), strict=True))


def criteria(folder, draws, design, y):
    mean = np.transpose([values for name, values in draws.items() if name.startswith("b")]) @ design.T
    sd = draws.pop("tau") ** -0.5
    pointwise = stats.norm.logpdf(y, mean, sd[:, None])
    pointwise.tofile(folder / "pointwise")
    deviance = -2 * pointwise.sum(axis=1)
    at_mean = -2 * stats.norm.logpdf(y, mean.mean(axis=0), stats.gmean(sd)).sum()
    elpd = output_of(["Rscript", "-e", ELPD.format(size=pointwise.size, draws=DRAWS)], folder)
    shown = [values for name, values in draws.items() if "m" not in draws or name in ("m", "s")]
    return inputs.lppd_and_waic(pointwise) | {
        "mean_deviance": deviance.mean(),
        "p_dic": deviance.mean() - at_mean,
        "p_v": deviance.var(ddof=1) / 2,
        "elpd_loo": float(elpd),
        "loss": np.sum((y - mean.mean(axis=0)) ** 2 + mean.var(axis=0) + np.mean(sd**2)),
        **{f"parameter {j}": values.mean() for j, values in enumerate(shown)},
    }


if __name__ == "__main__":
    curve, years = inputs.quadratic(), inputs.yearly_means()
    models = {
        f"degree {d}": (FIXED, np.vander(curve["x"], d + 1, increasing=True), curve["y"]) for d in range(4)
    }
    models["common"] = FIXED, np.ones((len(years), 1)), years["y"]
    models["independent"] = FIXED, np.eye(10)[years["year"]], years["y"]
    models["hierarchical"] = EXCHANGEABLE, np.eye(10)[years["year"]], years["y"]
    with tempfile.TemporaryDirectory() as name:
        folder, found = Path(name), {}
        for model, (prior, design, response) in models.items():
            y = response.to_numpy()
            chains = (sampled(folder, prior, design, y, seed) for seed in range(1, CHAINS + 1))
            found[model] = inputs.pooled([criteria(folder, draws, design, y) for draws in chains])
        inputs.write_answers("jags", {"version": output_of(["jags", "script"], folder).split()[3]} | found)
