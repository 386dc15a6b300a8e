"""Simulated power against exact distributions and an independent optimiser."""

from itertools import combinations

import numpy as np
import pytest
from scipy import optimize, stats

from rjmcmc import InputError, power, read_table
from rjmcmc.models.optimise.simulated_maxima import maximiser
from rjmcmc.models.simulation import PowerStudy, StudyOptions
from testbed.exact_power import ALTERNATIVE, NULL, TRUTH, exact_rate
from tests.support import assert_within_mcse, column, command, notes, strict_json

X = np.linspace(-2, 2, 10)
CRITICAL = stats.chi2.isf(0.05, 1)


@pytest.mark.parametrize(("n", "curvature"), [(10, 2), (30, 1), (100, 0.5)])
def test_normal_rates_match_the_noncentral_f(n, curvature):
    x = np.linspace(-2, 2, n)
    rows = power({"x": x}, NULL, ALTERNATIVE, TRUTH | {"x^2": curvature}, simulations=40_000, seed=1).rows
    for key, threshold in {"power": CRITICAL, "aic_correct": 2, "bic_correct": np.log(n)}.items():
        assert_within_mcse(rows, key, exact_rate(x, curvature, threshold), 0.003)
    assert_within_mcse(rows, "false_positive_rate", exact_rate(x, 0, CRITICAL), 0.002)


def test_a_true_null_is_the_model_to_choose():
    found = power({"x": X}, NULL, ALTERNATIVE, TRUTH | {"x^2": 0}, alpha=0.1, seed=1)
    assert_within_mcse(found.rows, "power", exact_rate(X, 0, stats.chi2.isf(0.1, 1)), 0.005)
    assert_within_mcse(found.rows, "aic_correct", 1 - exact_rate(X, 0, 2), 0.005)
    assert "satisfies the null" in notes(found)


def test_other_sizes_repeat_the_design_and_average_over_the_rest():
    rows = power({"x": X}, NULL, ALTERNATIVE, TRUTH, sizes=[8, 10, 30], seed=1).rows
    drawn = np.mean([exact_rate(np.array(x), 1, CRITICAL) for x in combinations(X, 8)])
    assert_within_mcse(
        rows, "power", [drawn, *(exact_rate(np.tile(X, r), 1, CRITICAL) for r in (1, 3))], 0.01
    )
    assert rows[1] == power({"x": X}, NULL, ALTERNATIVE, TRUTH, seed=1).rows[0]


def test_a_drawn_design_that_lacks_a_group_keeps_the_null():
    truth = {"Intercept": 0, "g[b]": 100, "sigma": 1}
    found = power({"g": ["a"] * 9 + ["b"]}, "y ~ 1", "y ~ g", truth, sizes=5, seed=1)
    assert_within_mcse(found.rows, "power", 0.5, 0.04)
    assert "cannot identify" in notes(found)


def test_a_transformed_response_and_a_dot_change_nothing():
    truth = {"Intercept": 1, "x": 0.5, "sigma": 1}
    plain = power({"x": X}, "y ~ 1", "y ~ x", truth, seed=1).rows
    assert power({"x": X}, "sqrt(y) ~ 1", "sqrt(y) ~ .", truth, seed=1).rows == plain
    assert power({"x": X}, "y ~ 1", "y ~ x", truth, family="lognormal", seed=1).rows == plain


def test_two_proportions_match_the_sum_over_all_outcomes():
    a, b = np.meshgrid(np.arange(13), np.arange(13))
    log_pmf = stats.binom.logpmf
    gain = sum(log_pmf(y, 12, y / 12) - log_pmf(y, 12, (a + b) / 24) for y in (a, b))

    def exact(*logits):
        p, q = stats.logistic.cdf(logits)
        return np.exp(log_pmf(a, 12, p) + log_pmf(b, 12, q))[2 * gain > CRITICAL].sum()

    truth = {"Intercept": -2, "g[b]": 2}  # one data set in six has a group without a success
    rows = power({"g": ["b", "a"] * 12}, "y ~ 1", "y ~ g", truth, family="bernoulli", seed=1).rows
    assert_within_mcse(rows, "power", exact(-2, 0), 0.006)
    assert_within_mcse(rows, "false_positive_rate", exact(-1, -1), 0.003)


@pytest.mark.parametrize(("family", "extra"), [("negative-binomial", {"shape": 2}), ("gamma", {"sigma": 3})])
def test_climbing_finds_what_scipy_finds(family, extra):
    table = read_table({"x": np.linspace(-2, 2, 60), "g": ["a", "b", "c"] * 20})
    truth = {"Intercept": 2, "x": 0.3, "g[b]": 0.5, "g[c]": 0} | extra
    model = PowerStudy(table, "y ~ x", "y ~ x + g", truth, StudyOptions(family)).alternative
    structure, responses = model.structure, model.simulate(np.random.default_rng(1), 3)

    def deviance(coefficients, y):
        outputs = structure.outputs(coefficients[None], structure.data)
        return structure.family.prepare(y)[1].sum() - structure.family.log_density(y, outputs).sum()

    recorded = np.exp(responses) if family == "gamma" else responses
    expected = [-optimize.minimize(deviance, model.coefficients, args=(y,)).fun for y in recorded]
    assert maximiser(model)(responses) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"truth": {"x": 1}}, "lacks Intercept, .*sigma"),
        ({"truth": TRUTH | {"z": 1}}, "no parameter 'z'.*Intercept, x, "),
        ({"truth": TRUTH | {"I(x**2)": 1}}, "twice"),
        ({"truth": TRUTH | {"sigma": 0}}, "above 0"),
        ({"truth": TRUTH | {"sigma": 1e-20}}, "lost in rounding"),
        ({"truth": TRUTH | {"x": np.nan}}, "finite"),
        ({"null": ALTERNATIVE, "alternative": NULL}, "Swap them"),
        ({"null": "y ~ exp(x)"}, "not a special case"),
        ({"null": ALTERNATIVE}, "nothing to test"),
        ({"null": "z ~ x"}, "explains 'z'"),
        ({"null": "x"}, "with a response"),
        ({"null": "y ~ (1 | x)"}, "group effects"),
        ({"family": "contaminated-normal"}, "mixture"),
        ({"family": "binomial"}, "no parameter 'sigma'"),
        ({"null": "cbind(y, x) ~ 1"}, "trials"),
        ({"family": "poisson", "truth": {"Intercept": 99, "x": 0, "x^2": 1}}, "too extreme"),
        ({"sizes": [3]}, "4 or more"),
        ({"sizes": []}, "empty"),
        ({"alpha": 5}, "alpha"),
    ],
)
def test_bad_requests_are_explained(changes, message):
    with pytest.raises(InputError, match=message):
        power({"x": X}, **{"null": NULL, "alternative": ALTERNATIVE, "truth": TRUTH} | changes)


def test_the_command_takes_the_truth_after_one_flag_or_several():
    start = ["power", "-", "--null", NULL, "--alternative", ALTERNATIVE, "--seed", 1, "--sizes", "10,20"]
    design, pairs = "x\n" + "\n".join(map(str, X)), [f"{name}={value}" for name, value in TRUTH.items()]
    expected = column(power({"x": X}, NULL, ALTERNATIVE, TRUTH, sizes=[10, 20], seed=1).rows, "power")
    for truth in (["--truth", *pairs], [f"--truth={pair}" for pair in pairs]):
        printed = strict_json(command(*start, *truth, "--json", stdin=design).stdout)
        assert column(printed["rows"], "power") == pytest.approx(expected)
    assert "NAME=NUMBER" in command(*start, "--truth", "x", stdin=design, status=2).output
