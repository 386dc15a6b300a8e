"""Subset selection against enumeration."""

from itertools import combinations
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import rjmcmc
from rjmcmc import InputError, Regression, Subsets
from testbed.answers import g_grid
from tests.regression.data import TABLE, sampled_evidence, sparse_signal
from tests.support import EXAMPLES, assert_within_errors, assert_within_mcse, column, notes

HEREDITARY = [(), ("x",), ("z",), ("x", "z"), ("x", "z", "x:z")]


def scored(candidates, table, **settings):
    score = rjmcmc.score(rjmcmc.sample(candidates, table, seed=1, **settings), refits=0)
    assert score.converged, score.remarks()
    return score


def subsets_of(terms):
    return [subset for size in range(len(terms) + 1) for subset in combinations(terms, size)]


def log_g_factor(y, columns, g=None):
    """Return the log Bayes factor against the intercept alone (Liang et al. 2008)."""
    n, matrix = len(y), np.column_stack([np.ones(len(y)), *columns])
    unexplained = np.var(y - matrix @ np.linalg.lstsq(matrix, y)[0]) / np.var(y)
    g, log_mass = g_grid(n, g)
    given_g = (n - matrix.shape[1]) / 2 * np.log1p(g) - (n - 1) / 2 * np.log1p(g * unexplained)
    return special.logsumexp(log_mass + given_g)


def assert_probabilities(score, subsets, logs, exact_error=0.0):
    exact = dict(zip(map(frozenset, subsets), special.softmax(logs), strict=True))
    wanted = [exact[frozenset(row["terms"])] for row in score.rows]
    assert_within_mcse(score.rows, "probability", wanted, 0.005, exact_error)
    # An exact evidence can stand in for the jumps there, so test those on their own too.
    common = [row | {"exact": p} for row, p in zip(score.rows, wanted, strict=True) if p > 0.01]
    factors = np.log(column(common, "exact") / column(common, "prior_probability"))
    rough = exact_error * np.hypot(1 / column(common, "exact"), 1 / common[0]["exact"])
    assert_within_mcse(common, "jump_log_bayes_factor", factors - factors[0], exact_error=rough)
    found = score.to_dict()
    for term, share in found["inclusion"].items():
        total = sum(p for subset, p in exact.items() if term in subset)
        assert_within_errors(share, np.hypot(found["inclusion_mcse"][term], exact_error), total, 0.006)


@pytest.mark.parametrize(("model_prior", "g"), [(None, None), ("uniform", None), (None, 47)])
def test_the_g_prior_matches_enumeration(model_prior, g):
    rng = np.random.default_rng(0)  # noise makes more subsets than are listed
    table = pd.read_csv(EXAMPLES / "swiss.csv").assign(**{name: rng.normal(size=47) for name in "abc"})
    subsets = subsets_of(table.columns[1:])
    logs = [log_g_factor(table["Fertility"], [table[term] for term in subset], g) for subset in subsets]
    logs -= np.log(special.comb(8, list(map(len, subsets)))) * (model_prior is None)
    assert_probabilities(scored(Subsets("Fertility ~ .", g=g), table, model_prior=model_prior), subsets, logs)


def test_factors_move_whole_interactions_need_main_effects_and_collinear_subsets_are_out():
    table, levels = TABLE.assign(twice=2 * TABLE["x"], same=1.0), [TABLE["f"] == level for level in "bc"]
    columns = {"f": levels, "f:x": [level * table["x"] for level in levels]}
    columns |= {name: [table[name]] for name in ("x", "twice", "z")}
    subsets = [
        subset
        for subset in map(set, subsets_of(columns))
        if "z" in subset and not {"x", "twice"} <= subset and ("f:x" not in subset or {"f", "x"} <= subset)
    ]
    logs = [log_g_factor(table["y"], [c for term in subset for c in columns[term]]) for subset in subsets]
    score = scored(Subsets("y ~ f*x + twice + same + z", always="z"), table, model_prior="uniform")
    assert len(score.rows) == len(subsets)
    assert_probabilities(score, subsets, logs)
    assert "constant column: same" in notes(score)


@pytest.mark.parametrize("gap", [1e-2, 1e-3, 1e-4])
def test_the_difference_of_two_nearly_equal_columns_never_joins_them(gap):
    before, change, other, noise = np.random.default_rng(0).normal(size=(4, 40))
    columns = {"before": before, "after": before + gap * change, "other": other}
    columns["change"], y = columns["after"] - before, before + noise
    subsets = [each for each in subsets_of(columns) if not {"before", "after", "change"} <= set(each)]
    logs = [log_g_factor(y, [columns[term] for term in subset]) for subset in subsets]
    assert_probabilities(scored(Subsets("y ~ ."), columns | {"y": y}, model_prior="uniform"), subsets, logs)


def test_columns_too_nearly_collinear_to_judge_are_refused():
    year = np.arange(1990.0, 2020)
    with pytest.raises(InputError, match="Centre a variable"):
        rjmcmc.sample(Subsets("y ~ x + I(x^2) + I(x^3) + I(x^4)"), {"x": year, "y": np.sin(year / 6)})


@pytest.mark.parametrize(
    "formula, family, prior, log_prior, log_likelihood",
    [
        (
            "answer ~ x*z",
            None,
            "normal(0.1, 0.7)",
            stats.norm(0.1, 0.7).logpdf,
            lambda linear, _: special.log_expit(linear * np.where(TABLE["answer"] == "yes", 1, -1)),
        ),
        (
            "count ~ x*z + offset(log(trials))",
            "poisson",
            "laplace(0, 0.2)",
            stats.laplace(0, 0.2).logpdf,
            lambda linear, _: (
                linear * TABLE["count"].to_numpy() - np.exp(linear) * TABLE["trials"].to_numpy()
            ),
        ),
        (
            "log(y) ~ x*z",
            "normal",
            "student_t(3, 0, 0.2)",
            stats.t(3, 0, 0.2).logpdf,
            lambda linear, z: stats.norm.logpdf(np.log(TABLE["y"].to_numpy()), linear, np.exp(z - 1)),
        ),
    ],
    ids=["logistic", "poisson", "normal"],
)
def test_independent_priors_match_importance_sampling(formula, family, prior, log_prior, log_likelihood):
    table = TABLE.assign(x=(TABLE["x"] - 9) / 3)
    columns = {"x": table["x"], "z": table["z"], "x:z": table["x"] * table["z"]}

    def evidence(subset):
        matrix = np.array([np.ones(len(table)), *(columns[term] for term in subset)])

        def log_posterior(points):  # the last coordinate is log(sigma) + 1, where there is a sigma
            beta, last = points[:, :-1].clip(-50, 50), points[:, -1:].clip(-50, 50)
            priors = log_prior(beta).sum(axis=1) + stats.norm.logpdf(last[:, 0])
            return priors + log_likelihood(beta @ matrix, last).sum(axis=1)

        return sampled_evidence(log_posterior, len(matrix) + 1)

    priors = {"coefficients": prior} | ({"sigma": "lognormal(-1, 1)"} if family == "normal" else {})
    score = scored(Subsets(formula, family, priors), table, model_prior="uniform")
    assert_probabilities(score, HEREDITARY, list(map(evidence, HEREDITARY)), exact_error=0.002)


def test_student_subsets_agree_with_the_same_regressions_under_the_default_priors():
    score = scored(Subsets("y ~ x*z", "student"), TABLE, model_prior="uniform")
    formulas = [f"y ~ {' + '.join(row['terms']) or 1}" for row in score.rows]
    listed = scored(Regression(formulas, family="student"), TABLE).rows
    errors = column(listed, "probability_mcse")
    assert_within_mcse(score.rows, "probability", column(listed, "probability"), 0.008, errors)


def test_terms_that_matter_only_together_are_found():
    # No four of the five explain anything, so chains that start without them never climb there.
    rng = np.random.default_rng(0)
    x, signal = rng.normal(size=(400, 40)), rng.normal(size=400)
    x[:, 4] = x[:, :4].sum(axis=1) + 0.05 * signal
    table = pd.DataFrame(x).add_prefix("x").assign(y=signal + rng.normal(size=400))
    assert scored(Subsets("y ~ ."), table, precision=0.02).rows[0]["terms"] == ["x0", "x1", "x2", "x3", "x4"]


def test_a_borderline_pair_among_more_columns_than_rows_has_its_exact_probability():
    # Neither explains anything alone, so only a joint flip brings them in. Subsets have two terms at most.
    rng = np.random.default_rng(1)
    x, signal = rng.normal(size=(260, 60)), rng.normal(size=60)
    x[200] = x[7] + 0.02 * signal
    y = 1.05 * signal + rng.normal(size=60)
    centred = x - x.mean(axis=1, keepdims=True)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True)
    r, between = centred @ (y - y.mean()) / (y.std() * 60**0.5), centred @ centred.T - np.eye(260)
    explained = (r[:, None] ** 2 + r**2 - 2 * between * np.outer(r, r)) / (1 - between**2)
    one = 61.0 ** (58 / 2) / (1 + 60 * (1 - r**2)) ** (59 / 2) / 260
    two = 61.0 ** (57 / 2) / (1 + 60 * (1 - explained)) ** (59 / 2) / special.comb(260, 2) * (1 - np.eye(260))
    exact = (one + two.sum(axis=1)) / (1 + one.sum() + two.sum() / 2)
    assert 0.1 < exact[7] < 0.9
    table = pd.DataFrame(x.T).add_prefix("x").assign(y=y)
    with patch("rjmcmc.samplers.subsets.sampler._MOST_PRODUCTS", 2000):  # as if there were thousands
        found = scored(Subsets("y ~ .", g=60), table, model_prior=[1, 1, 1] + [0] * 258).to_dict()
    shares, errors = (np.array([*found[key].values()]) for key in ("inclusion", "inclusion_mcse"))
    assert np.abs((shares - exact) / errors).max() < 4.5
    # Counts of visits could not follow probabilities of one in a thousand so closely.
    assert np.median(np.abs(shares / exact - 1)) < 0.04


def test_a_wide_run_keeps_only_the_terms_that_it_drew_and_opens_whole(tmp_path):
    table = sparse_signal(100, 2500)
    run = rjmcmc.sample(Subsets("y ~ ."), table, seed=1, sweeps=600, output=tmp_path / "wide.h5")
    loaded = rjmcmc.load(tmp_path / "wide.h5")
    assert 200 < len(run.posterior.variables) < 2400 and len(run.within[0].variables) == 5
    for ours, theirs in (
        (run.posterior.variables, loaded.posterior.variables),
        (run.data.columns, loaded.data.columns),
    ):
        assert list(ours) == list(theirs) and all(np.array_equal(ours[key], theirs[key]) for key in ours)
    means = {name: values.mean() for name, values in run.posterior.variables.items()}
    fitted = means["Intercept"] + sum(means.get(name, 0) * table[name] for name in table if name != "y")
    np.testing.assert_allclose(
        column(rjmcmc.predict(loaded).rows, "mean"), fitted, atol=0.02 * np.std(table["y"])
    )
    assert rjmcmc.score(loaded, refits=0).to_dict()["median_model"] == ["x0", "x1", "x2"]
    beyond = rjmcmc.predict(loaded, 3 * table[:2]).to_dict()["notes"]
    assert sum(note["code"] == "extrapolation" for note in beyond) == 6
    assert "2,450 more columns" in str(rjmcmc.predict(loaded, table[:2]))
    assert rjmcmc.resume(tmp_path / "wide.h5", sweeps=700).sweeps == 2800


def test_a_response_computed_from_a_few_of_many_columns_is_refused():
    with pytest.raises(InputError, match="seven digits"):
        rjmcmc.sample(Subsets("y ~ ."), sparse_signal(50, 70).eval("y = x3 - 2 * x9"), seed=1)


def test_three_real_predictors_are_found_among_more_than_there_are_rows():
    found = scored(Subsets("y ~ ."), sparse_signal(50, 70), precision=0.02).to_dict()
    assert found["median_model"] == ["x0", "x1", "x2"]


@pytest.mark.parametrize(
    "candidates, message",
    [
        (Subsets("y ~ x + (1 | f)", g=3), "g belongs to the normal"),
        (Subsets("y ~ x", always="x"), "no term that may be left out"),
        (Subsets("y ~ x + z", always="f"), "no term of the formula"),
        (Subsets("y ~ x", "student", g=3), "g belongs to the normal"),
        (Subsets("y ~ x", priors={"coefficients": "lasso"}), "fit regression"),
        (Subsets("y ~ x + I(2*x) + z", always=["x", "I(2*x)"]), "collinear"),
    ],
)
def test_mistakes_are_named(candidates, message):
    with pytest.raises(InputError, match=message):
        rjmcmc.sample(candidates, TABLE)


def test_a_contaminated_family_that_can_fit_most_rows_exactly_is_sampled():
    table = dict(zip("abcdy", np.random.default_rng(46).normal(size=(5, 8)), strict=True))
    run = rjmcmc.sample(Subsets("y ~ .", "contaminated-normal"), table, seed=1, precision=0.02)
    assert rjmcmc.score(run, refits=0).diagnostics["converged"]
