"""Whole analyses against JAGS and PyMC, and against evidences by quadrature or enumeration.

Every prior is stated, so that no change of a default touches these.
"""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import rjmcmc
from rjmcmc import Regression, Subsets
from rjmcmc.priors import InverseGamma, Normal
from tests.custom.shared import model, scored
from tests.peers import inputs
from tests.regression.data import log_normal_density
from tests.support import assert_within_errors, assert_within_mcse, column

VAGUE = {"coefficients": "normal(0, 100)", "precision": "gamma(0.1, 0.1)"}
LOGISTIC = {"family": "bernoulli", "priors": {"coefficients": "normal(0, 10)"}}
KNOWN = inputs.answers("known")


def converged(run):
    score = rjmcmc.score(run, refits=0)
    assert score.converged, score.remarks()
    return score


def assert_like_peer(run, answers):
    """Each answer is a value with its error, under a key of a row or the place of a parameter."""
    rows = converged(run).rows
    for row in rows:
        means = rjmcmc.summary(run, model=row["name"]).rows
        for key, (value, error) in answers[row["name"]].items():
            is_parameter = key.startswith("parameter")
            found, key = (means[int(key.split()[1])], "mean") if is_parameter else (row, key)
            assert_within_mcse([found], key, value, largest_error=1.5, exact_error=error)
    return rows


def log_evidence(y, covariance, variance_prior):
    """Of a normal regression whose curve has a normal prior, by quadrature over the log of the variance."""
    logs = np.log(np.var(y)) + np.linspace(-8, 4, 300)
    masses = variance_prior.logpdf(np.exp(logs)) + logs + np.log(logs[1] - logs[0])
    return special.logsumexp(log_normal_density(np.asarray(y), covariance, np.exp(logs)) + masses)


def assert_evidences(rows, exact):
    assert_within_mcse(rows, "log_evidence", exact, largest_error=0.02, exact_error=1e-4)
    assert_within_mcse(rows, "probability", special.softmax(exact), largest_error=0.005)


def test_polynomials_agree_with_jags():
    table, terms = inputs.quadratic(), ["1", "x", "x^2", "x^3"]
    formulas = {f"degree {d}": f"y ~ {' + '.join(terms[: d + 1])}" for d in range(4)}
    run = rjmcmc.sample(Regression(formulas, family="normal", priors=VAGUE), table, seed=1)
    rows = assert_like_peer(run, inputs.answers("jags"))
    designs, noise = [100 * np.vander(table["x"], d + 1) for d in range(4)], stats.invgamma(0.1, scale=0.1)
    assert_evidences(rows, [log_evidence(table["y"], each @ each.T, noise) for each in designs])


def test_pooling_agrees_with_jags():
    table, noise = inputs.yearly_means(), stats.invgamma(0.1, scale=0.1)
    formulas = {"common": "y ~ 1", "independent": "y ~ 0 + C(year)", "hierarchical": "y ~ (1 | year)"}
    candidates = Regression(formulas, family="normal", priors=VAGUE | {"sd(year)": "half_normal(1)"})
    rows = assert_like_peer(rjmcmc.sample(candidates, table, seed=1), inputs.answers("jags"))
    same = np.equal.outer(*[table["year"].to_numpy()] * 2)
    sds, step = np.linspace(0.01, 2.99, 150, retstep=True)
    given_sd = [log_evidence(table["y"], 1e4 + sd**2 * same, noise) for sd in sds]
    hierarchical = special.logsumexp(given_sd + stats.halfnorm.logpdf(sds), b=step)
    fixed = [log_evidence(table["y"], 1e4 * pattern, noise) for pattern in (np.ones_like(same), same)]
    assert_evidences(rows, [*fixed, hierarchical])
    common, independent, pooled = column(rows, "p_dic")
    assert common < pooled < independent


def frogs():
    """Southern corroboree frogs at 212 sites (Hunter 2000), from R's DAAG."""
    table = inputs.classic("DAAG", "frogs")
    columns = {"log_distance": np.log(table["distance"]) - 7, "log_pools": np.log(table["NoOfPools"]) - 2.5}
    columns |= {"meanmin": table["meanmin"] - 3, "meanmax": table["meanmax"] - 13.5}
    return pd.DataFrame({"present": table["pres.abs"], **columns})


def test_logistic_regressions_agree_with_jags():
    formulas = {"intercept": "present ~ 1", "distance": "present ~ log_distance", "full": "present ~ ."}
    assert_like_peer(
        rjmcmc.sample(Regression(formulas, **LOGISTIC), frogs(), seed=1), KNOWN["frogs, by JAGS"]
    )


def test_logistic_subsets_agree_with_enumeration():
    run = rjmcmc.sample(Subsets("present ~ .", **LOGISTIC), frogs(), model_prior="uniform", seed=1)
    rows, logs = converged(run).rows, KNOWN["frogs, log evidences by importance sampling"]
    exact = special.softmax([logs["+".join(row["terms"]) or "1"] for row in rows])
    assert len(rows) == 16
    assert_within_mcse(rows, "probability", exact, largest_error=0.005, exact_error=0.002 * exact)


def assert_inclusion(run, exact, exact_error=0.0):
    found, errors = np.transpose(list(converged(run).inclusion.values()))
    assert_within_errors(found, np.hypot(errors, exact_error), exact, largest_error=0.006)


@pytest.mark.parametrize("model_prior", ["uniform", "beta-binomial"])
def test_crime_subsets_agree_with_enumeration(model_prior):
    table = inputs.classic("MASS", "UScrime")
    table = table.apply(lambda values: values if values.name == "So" else np.log(values))
    run = rjmcmc.sample(Subsets("y ~ .", g=len(table)), table, model_prior=model_prior, seed=1)
    assert_inclusion(run, KNOWN["crime, inclusion by enumeration"][model_prior])


def pima():
    table = pd.concat([inputs.classic("MASS", f"Pima.{part}") for part in ("tr", "te")], ignore_index=True)
    outcome = (table.pop("type") == "Yes").astype(int)
    return ((table - table.mean()) / table.std()).assign(type=outcome)


def test_pima_subsets_agree_with_enumeration():
    run = rjmcmc.sample(Subsets("type ~ .", **LOGISTIC), pima(), model_prior="uniform", seed=1)
    assert_inclusion(run, KNOWN["pima, by importance sampling"]["inclusion"], exact_error=7e-4)


def assert_bayes_factors(rows, exact):
    assert_within_mcse(rows, "log_evidence", exact, 0.02, exact_error=1e-4)
    assert_within_mcse(rows, "jump_log_bayes_factor", np.subtract(exact, max(exact)), 0.03, exact_error=1e-4)


def test_users_logistic_models_have_the_known_evidences():
    def chance(theta, design):
        return 1 / (1 + np.exp(-np.ascontiguousarray(design[:, : len(theta)]) @ theta))

    table = pima()
    design = np.c_[np.ones(len(table)), table[["npreg", "glu", "bmi", "ped", "age"]]]
    models = [model(chance, str(d), family="bernoulli", priors={"b": Normal(0, 10, size=d)}) for d in (5, 6)]
    rows = scored(models, {"y": table["type"], "design": design})
    assert_bayes_factors(rows, KNOWN["pima, by importance sampling"]["log evidences without and with age"])


def test_users_rival_lines_have_the_evidences_of_quadrature():
    """In the form, and with the priors, of Carlin and Chib's (1995) pines; the data are simulated."""
    rng = np.random.RandomState(4)
    v = rng.normal(0, 4.5, 42)
    data = {"y": 3000 + 185 * v + rng.normal(0, 280, 42), "u": v + rng.normal(0, 1, 42), "v": v}
    priors = {"a": Normal(3000, 1000), "b": Normal(185, 100), "s2": InverseGamma(3, 180_000)}
    first = model(lambda t, u: (t[0] + t[1] * u, np.sqrt(t[2])), "u", priors=priors)
    second = model(lambda t, v: (t[0] + t[1] * v, np.sqrt(t[2])), "v", priors=priors)
    noise = stats.invgamma(3, scale=180_000)
    exact = [
        log_evidence(data["y"] - 3000 - 185 * x, 1e6 + 1e4 * np.outer(x, x), noise) for x in (data["u"], v)
    ]
    assert_bayes_factors(scored([first, second], data), exact)


def test_the_stutter_study_agrees_with_pymc():
    study = Regression.from_toml(inputs.EXAMPLES / "stutter" / "study.toml")
    assert_like_peer(rjmcmc.sample(study, inputs.stutter(), seed=1), inputs.answers("pymc"))
