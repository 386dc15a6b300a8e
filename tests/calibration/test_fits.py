"""Ranks, stated probabilities and Monte Carlo errors of a few whole fits, and that each check can fail."""

import numpy as np
import pytest

from calibration import reliability
from calibration.cases import CASES
from calibration.coverage import STUDIES, coverage_test, judged
from calibration.ranks import _scores, rank_test

ONE_OF_EACH = ["polynomial", "mixture", "model-list-normal", "subsets-g-prior", "mixed-subsets", "components"]


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_ranks_are_uniform(name):
    found, _ = rank_test(CASES[name], scale=6 / CASES[name].fits)
    assert found.passed, found


def test_ranks_fail_if_the_fit_is_to_other_data(monkeypatch):
    case, simulate = CASES["mixture"], CASES["mixture"].simulate
    monkeypatch.setattr(case, "simulate", lambda rng: simulate(rng)._replace(data=simulate(rng).data))
    assert not rank_test(case, scale=15 / case.fits)[0].passed


def test_a_summary_on_which_all_data_sets_tie_is_left_out():
    scores = _scores({"a": [0.2, 0.7]}, np.array([[1.0, 0], [1, 2]]))
    assert set(scores) == {"rank of a", "spread of a", "a against summary 1"}


@pytest.mark.parametrize(("power", "is_honest"), [(1, True), (1.5, False), (0.7, False)])
def test_the_reliability_table_tells_honest_probabilities_from_bold_or_timid_ones(power, is_honest):
    rng = np.random.default_rng(0)
    forecasts = [(p**power / np.sum(p**power), rng.choice(3, p=p)) for p in rng.dirichlet([0.5] * 3, 3000)]
    assert (max(abs(row.z) for row in reliability.table(forecasts)) < 4.5) == is_honest


@pytest.mark.parametrize(
    "name",
    [
        "mixture",
        "model-list-formulas",
        "model-list-models",
        "subsets",
        "components",
        "mixed-unlike-groups",
        "loo-meta-analysis",
        "loo-own-hierarchy",
    ],
)
def test_errors_cover_the_exact_answers(name):
    for label, result in coverage_test(name, scale=2 / STUDIES[name][1]).items():
        assert result.finding.passed, (label, result)


@pytest.mark.parametrize(
    ("bias", "sd", "is_honest"), [(0, 1, True), (0, 1.5, False), (0, 0.5, False), (0.8, 0.6, False)]
)
def test_coverage_fails_errors_that_are_too_small_or_large_or_hide_a_bias(bias, sd, is_honest):
    assert judged(np.random.default_rng(0).normal(bias, sd, (100, 4))).finding.passed == is_honest
