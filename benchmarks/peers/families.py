"""A regression in Bambi, sampled by nutpie."""

import time

import arviz
import bambi
import nutpie
import pandas as pd


def fit(path: str, formula: str, family: str, slope: str) -> dict:
    table, (family, _, link) = pd.read_csv(path), family.removesuffix(")").partition("(")
    if family == "cumulative":
        response = formula.split()[0]
        table[response] = pd.Categorical(table[response], ordered=True)
    began = time.process_time()
    model = bambi.Model(formula, table, family=family, link=link or None)
    model.build()
    names = [variable.name for variable in model.backend.model.free_RVs]
    compiled = nutpie.compile_pymc_model(model.backend.model, var_names=names)
    built = time.process_time()
    trace = nutpie.sample(compiled, chains=4, cores=1, draws=1000, seed=1, progress_bar=False)
    seconds, ess = time.process_time() - built, arviz.ess(trace.posterior, var_names=names)
    return {
        "name": f"Bambi {bambi.__version__} with nutpie {nutpie.__version__}",
        "seconds": seconds,
        "compiling": built - began,
        "ess": min(float(ess[name].min()) for name in names),
        "slope": float(trace.posterior[slope].mean()),
    }
