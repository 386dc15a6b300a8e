"""Verdicts that can be read and trusted."""

import re
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.text import Text

import rjmcmc
from rjmcmc import Mixture, Polynomial, Regression, Subsets, plots, sample, score
from rjmcmc.comparison.labels import short_labels
from rjmcmc.criteria.probability import model_probabilities
from rjmcmc.records import Evidence, Visits
from tests.support import CARS, GALAXY, column, command

_RNG = np.random.default_rng(1)
X, Z, NOISE = _RNG.normal(size=(3, 60))
DATA = {"canopy_height": X, "stem_diameter": Z, "weight": 5 * X + NOISE}
LONG = [
    "weight ~ canopy_height + I(stem_diameter^2) + stem_diameter",
    "weight ~ canopy_height + I(canopy_height^2) + stem_diameter",
    "weight ~ poly(stem_diameter, 2) + canopy_height",
]


@pytest.fixture(scope="module")
def long_run():
    candidates = {name: name for name in LONG} | {"robust": {"formula": LONG[0], "family": "student"}}
    return sample(Regression(candidates), DATA, seed=1)


def test_long_formulas_are_listed_once_and_the_table_keeps_its_columns(long_run):
    found = score(long_run, refits=0)
    text = str(found)
    assert [row["name"] for row in found.to_dict()["models"]] == [*LONG, "robust"]
    assert [row["label"] for row in found.rows] == ["M1", "M2", "M3", "robust"]
    assert all(text.count(name) == 1 and f"M{j}: {name}" in text for j, name in enumerate(LONG, 1))
    assert "WAIC" in found.page().cells[0] and max(map(len, text.splitlines())) <= 80
    assert "Families: normal for M1, M2 and M3; student for robust." in text
    assert "M1 and M3 are identical" in found.verdict and found.to_dict()["identical"] == [LONG[::2]]


def test_identical_candidates_are_not_ranked_against_each_other(long_run):
    findings = score(long_run, refits=0).verdict.partition("Keep one of them.")[2]
    assert "M1 or M3" in findings and not re.search("M1|M3", findings.replace("M1 or M3", ""))
    twins = score(sample(Regression(LONG[::2]), DATA, seed=1), refits=0)
    assert twins.verdict.endswith("Keep one of them. There is one model, so nothing to compare.")


def test_a_lone_candidate_has_no_label_and_keeps_its_columns():
    found = score(sample(Regression(LONG[0]), DATA, seed=1), refits=0)
    assert "M1" not in str(found) and f"Model: {LONG[0]}" in str(found)
    assert found.rows[0]["label"] == LONG[0] and "DIC" in found.page().cells[0]


def test_labels_of_subsets_count_down_the_table():
    rng = np.random.default_rng(0)
    table = {f"predictor_{j}": rng.normal(size=30) for j in range(6)} | {"y": rng.normal(size=30)}
    run = sample(Subsets("y ~ ."), table, seed=1)
    rows = score(run, refits=0).rows
    assert column(rows, "probability").tolist() == sorted(column(rows, "probability"), reverse=True)
    assert [row["name"] for row in rows] != list(run.names[: len(rows)])  # the pilot ranked them otherwise
    assert [row["label"] for row in rows] == [f"M{place}" for place in range(1, len(rows) + 1)]
    assert rjmcmc.summary(run, model="M4").rows[0]["model"] == rows[3]["name"]


def test_a_model_goes_by_its_name_or_its_label(long_run):
    by_name, by_label = (rjmcmc.summary(long_run, model=model) for model in (LONG[1], "m2"))
    assert by_name.to_dict() == by_label.to_dict() and by_label.rows[0]["model"] == LONG[1]
    assert str(by_label).count(LONG[1]) == 1 and "[M2]" in str(by_label)


def test_a_figure_spells_out_its_labels(long_run):
    made = plots.figure(long_run, "running")
    drawn = "\n".join(text.get_text() for text in made.findobj(Text))
    assert drawn.count(LONG[0]) == 1 and f"M1: {LONG[0]}" in drawn


def test_labels_of_several_runs_stay_apart(long_run):
    labels = [row["label"] for row in score(long_run, long_run, refits=0).rows]
    assert len(set(labels)) == 8 and labels[0] == "run 1: M1"


def test_no_label_is_another_name():
    assert list(short_labels([LONG[0], "m1"]).values()) == ["MM1", "m1"]
    assert list(short_labels(["y ~ 1", "y ~ x"]).values()) == ["y ~ 1", "y ~ x"]


def test_an_unvisited_subset_has_its_exact_bayes_factor():
    rows = score(sample(Subsets("weight ~ .", g=60), DATA, seed=1), refits=0).rows
    exact = column(rows, "log_evidence") - rows[0]["log_evidence"]
    assert exact[-1] < -50 and rows[-1]["log_bayes_factor_source"] == "evidence"
    assert column(rows, "log_bayes_factor")[2:] == pytest.approx(exact[2:])
    odds = np.log(column(rows, "probability") / column(rows, "prior_probability"))
    assert odds[2:] - odds[0] == pytest.approx(exact[2:])


def test_subsets_without_an_evidence_keep_their_share_of_the_visits():
    counts = np.random.default_rng(0).multinomial(100, [0.5, 0.2, 0.0, 0.3], size=(4, 50))
    log_prior = np.log([0.1, 0.1, 0.1, 0.7])
    evidence = Evidence(np.append(np.log([5, 2, 1e-9]), np.nan), np.zeros(4))
    found = model_probabilities(Visits(counts, log_prior), log_prior, evidence, 0.0, unreported=1)
    assert found.probability[3] == pytest.approx(counts[..., 3].sum() / counts.sum())
    assert found.probability_mcse[3] == pytest.approx(np.sqrt(0.3 * 0.7 / counts.sum()), rel=0.3)
    assert found.probability[2] / found.probability[0] == pytest.approx(2e-10)


def test_an_unconverged_run_claims_nothing(cars_run):
    found = score(replace(cars_run, failures=["a chain is stuck"]))
    assert found.verdict.startswith("The chains have not converged")
    assert not re.search("degree|support|favour|best", found.verdict)


def test_a_lone_candidate_has_no_average():
    found = score(sample(Regression("dist ~ speed"), CARS, seed=1), refits=0)
    assert "averaged" not in str(found) and "Family: normal." in str(found)
    assert found.to_dict()["averaged"]["lppd"] is not None


def test_a_note_is_printed_only_with_its_row_and_column(galaxy_score):
    assert "No DIC" not in galaxy_score.remarks() and "30 components" not in galaxy_score.remarks()
    assert any("No DIC" in note["text"] for note in galaxy_score.to_dict()["notes"])
    with_dic = replace(galaxy_score, columns=("dic",)).remarks()
    assert "No DIC" in with_dic and "WAIC" not in with_dic and "No AIC" not in with_dic


@pytest.mark.parametrize("family", ["normal", "poisson"])
def test_a_limit_binds_even_if_the_last_degree_adds_nothing(family):
    x = np.linspace(-1, 1, 81)
    y = np.random.default_rng(2).poisson(np.exp(4 + 2 * x**3 - x))
    table = {"x": x, "y": y if family == "poisson" else np.log(y)}
    short, ample = (
        score(sample(Polynomial("x", "y", k, family=family), table, seed=1), refits=0) for k in (2, 5)
    )
    assert family == "poisson" or short.rows[2]["probability"] < 0.5
    assert short.verdict.startswith("The limit of degree 2 binds") and "--max-degree" in short.verdict
    assert "limit" not in ample.verdict and ample.to_dict()["binding_limits"] == []


def test_a_limit_on_components_binds(galaxy_score):
    found = score(sample(Mixture("velocity", 3), GALAXY, seed=1), refits=0)
    assert found.verdict.startswith("The limit of 3 components binds") and "--max-components" in found.verdict
    assert "limit" not in galaxy_score.verdict


def test_the_default_range_binds_only_at_the_hard_limit():
    x, noise = np.linspace(-1, 1, 300), np.random.default_rng(0).normal(0, 0.01, 300)
    smooth, rough = (
        score(sample(Polynomial("x", "y"), {"x": x, "y": y + noise}, seed=1), refits=0).verdict
        for y in (np.sin(6 * x), np.sin(28 * x) + np.cos(28 * x))
    )
    assert "limit" not in smooth
    assert rough.startswith("The limit of degree 30 binds") and "can go no higher" in rough


def test_a_limit_of_the_data_is_not_the_users():
    table = {"x": np.tile([0, 1, 2], 10), "y": np.tile([0, 5, 0], 10) + NOISE[:30]}
    assert "limit" not in score(sample(Polynomial("x", "y", 2), table, seed=1), refits=0).verdict


def test_sensitivity_reports_a_change_of_strength():
    table = {"x": X, "y": NOISE - np.polyval(np.polyfit(X, NOISE, 1), X)}
    found = score(sample(Polynomial("x", "y", 1, g=1000), table, seed=1), sensitivity=True, refits=0)
    # With no slope at all, the odds are the root of 1 + g: 32, and then 3.3 and 316.
    grades = [found.sensitivity[f"strength{width}"] for width in ("", "_narrower", "_wider")]
    assert grades == ["strong", "positive", "very strong"] and not found.sensitivity["winner_changes"]
    assert "but the strength of the evidence does: from strong to positive (0.7" in found.verdict


def test_the_command_takes_a_label(tmp_path):
    path = tmp_path / "run.h5"
    sample(Regression(LONG[:2]), DATA, seed=1, sweeps=2000, output=path)
    assert command("predict", path, "--model", "M2", "--csv").stdout == (
        command("predict", path, "--model", LONG[1], "--csv").stdout
    )
