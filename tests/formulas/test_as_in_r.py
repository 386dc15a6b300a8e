"""The notation against R's model.matrix, whose results `from_r/make.R` wrote."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.linalg import matrix_rank
from numpy.testing import assert_allclose, assert_array_equal

import rjmcmc
from rjmcmc import InputError, Regression, read_table
from rjmcmc.formulas import Design, parse
from rjmcmc.models.regression.formula_data import take
from rjmcmc.models.simulation import PowerStudy, StudyOptions
from tests.support import notes

FOLDER = Path(__file__).with_name("from_r")
TABLE = read_table(FOLDER / "table.csv")
REDUNDANT = ["y ~ a:b", "y ~ 0 + x + x:b"]
SHORT_OF_A_LEVEL = {"y ~ x:z + x:a": "x", "y ~ x:a + a:b": "a"}


def matrices_of_r():
    matrices = {}
    for line in (FOLDER / "matrices.txt").read_text().splitlines():
        if not line.startswith(" "):
            columns = matrices[line] = {}
        else:
            name, _, values = line.rpartition(" = ")
            columns[name] = np.array(values.split(), dtype=float)
    return matrices


MATRICES = matrices_of_r()


def spelling_aside(label):
    """R writes a[q]:x as aq:x or x:aq."""
    return tuple(sorted(re.sub(r"""[][() '"]""", "", label.replace("**", "^")).split(":")))


def design_of(text):
    formula = parse(text, TABLE)
    data = take(TABLE, [formula], [False])
    design = Design(formula, data)
    design.check()
    return [label for term in design.terms for label in term.labels], design.matrix(data)


@pytest.mark.parametrize("text", [text for text in MATRICES if text not in (*REDUNDANT, *SHORT_OF_A_LEVEL)])
def test_each_column_is_the_one_that_r_gives_that_name(text):
    labels, matrix = design_of(text)
    expected = {spelling_aside(name): values for name, values in MATRICES[text].items()}
    assert sorted(map(spelling_aside, labels)) == sorted(expected)
    assert_allclose(matrix.T, [expected[spelling_aside(label)] for label in labels], rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("text", REDUNDANT)
def test_only_a_redundant_column_of_r_is_left_out(text):
    ours, theirs = design_of(text)[1], np.transpose(list(MATRICES[text].values()))
    assert ours.shape[1] == theirs.shape[1] - 1
    assert matrix_rank(ours) == matrix_rank(theirs) == matrix_rank(np.hstack([ours, theirs])) == ours.shape[1]


@pytest.mark.parametrize(("text", "margin"), SHORT_OF_A_LEVEL.items())
def test_terms_that_r_would_cut_short_are_refused(text, margin):
    with pytest.raises(InputError, match=f"Add the term '{margin}'"):
        Regression(text).bind(TABLE)
    theirs = np.transpose(list(MATRICES[text].values()))
    assert matrix_rank(design_of(f"{text} + {margin}")[1]) > matrix_rank(theirs)


def structure_of(text, data, **settings):
    return Regression(text, **settings).bind(read_table(data)).members[0].structure


def test_a_logical_column_is_a_factor_in_a_scale_too_and_in_new_rows():
    space = Regression("y ~ 0 + t/x + I(t == TRUE):z + z", sigma="0 + t").bind(TABLE)
    structure = space.members[0].structure
    assert structure.blocks["log_sigma:t"].labels == ("log_sigma:t[FALSE]", "log_sigma:t[TRUE]")
    for true in (True, "TRUE", "true", 1):
        new = space.new_rows({"t": [true], "x": [3], "z": [5]})[1]
        assert structure.mean.design.matrix(new).tolist() == [[0, 1, 5, 0, 3, 5]]
    with pytest.raises(InputError, match="'2' was not fitted"):
        space.new_rows({"t": [2], "x": [3], "z": [5]})


def test_a_categorical_keeps_its_order():
    dose = pd.Categorical(["high", "low", "mid"] * 2, categories=["none", "low", "mid", "high"])
    frame = pd.DataFrame({"dose": dose, "y": [1, 2, 4, 3, 7, 5]})
    assert structure_of("y ~ dose", frame).blocks["dose"].labels == ("dose[mid]", "dose[high]")


@pytest.mark.parametrize("order", [["dead", "alive"], ["alive", "dead"], ["yes", "no"], [1, 0]])
def test_the_second_level_of_a_categorical_response_is_the_success(order):
    frame = pd.DataFrame({"y": pd.Categorical([order[1], order[0], order[1]], categories=order)})
    data = structure_of("y ~ 1", frame).data
    assert data.columns["y"].tolist() == [1, 0, 1]
    assert f"'{order[1]}' is the success" in data.notes[0]


COUNTS = {"s": [1, 4, 6, 9], "f": [9, 8, 3, 2], "n": [10, 12, 9, 11], "x": [0, 1, 2, 3]}


@pytest.mark.parametrize("left", ["cbind(s, f)", "cbind(s, n - s)"])
def test_cbind_counts_successes_and_failures(left):
    structure = structure_of(f"{left} ~ x", COUNTS)
    assert structure.family.name == "binomial"
    assert_array_equal(structure.auxiliary(structure.data)["trials"], COUNTS["n"])
    with pytest.raises(InputError, match="Row 2"):
        structure_of(f"{left} ~ x", COUNTS | {"f": [9, -1, 3, 2], "n": [10, 3, 9, 11]})


def test_cbind_predicts_counts_if_it_is_given_them_and_otherwise_the_probability(tmp_path):
    path = tmp_path / "run.h5"
    rjmcmc.sample(
        Regression("cbind(s, f) ~ ."), pd.DataFrame(COUNTS).drop(columns="n"), output=path, sweeps=200
    )
    (counted,) = rjmcmc.predict(path, {"x": [2], "s": [5], "f": [15]}).rows
    alone = rjmcmc.predict(path, {"x": [2]})
    assert counted["s + f"] == 20 and counted["mean"] == pytest.approx(20 * alone.rows[0]["mean"])
    assert "one trial" in notes(alone)


@pytest.mark.parametrize("term", ["t", "I(z>0)"])
def test_a_logical_term_takes_a_truth_and_a_prior_by_its_own_name(term):
    study = PowerStudy(TABLE, "y ~ 1", f"y ~ {term}", {"Intercept": 1, term: 2}, StudyOptions("binomial"))
    assert study.family.name == "bernoulli" and set(study.alternative.linear) == {1, 3}
    (member,) = Regression(f"y ~ {term}", priors={term: "normal(0, 7)"}).bind(TABLE).members
    assert any("normal(0, 7)" in line for line in member.priors())
