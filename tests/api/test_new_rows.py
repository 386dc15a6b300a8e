"""New rows are read as the fitted ones were, and each gets a row of the prediction."""

import numpy as np
import pandas as pd
import pytest

import rjmcmc
from rjmcmc import InputError, Mixture, Polynomial, Regression, read_table
from rjmcmc.api.open_run import open_run
from rjmcmc.report.command import reproduction
from tests.support import column, command, notes, strict_json

X = np.arange(1.0, 13.0)
Y = X + np.sin(X)
DAYS = pd.date_range("2021-01-05", periods=12, freq="30D")


def fitted(candidates, data, **options):
    return rjmcmc.sample(candidates, read_table(data, **options), seed=1, chains=2, draws=100, sweeps=200)


@pytest.fixture(scope="module")
def line():
    return fitted(Polynomial("x", "y", 1), {"x": X, "y": Y})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('x\n1\n""\n3\n', [1, None, 3]),
        ('x\n""\n1\n""\n', [None, 1, None]),
        ("x\n1\n\n3\n\n", [1, None, 3]),
        ("x\n\n1\n\n2\n\n3\n", [1, 2, 3]),
        ("Title,\n,\nx,z\n1,2\n,\n\n3,4\n,\n", [1, None, 3, None]),
        ("x,z\n1,2\n3,4\n,\nTotal,6\n", [1, 3]),
    ],
)
def test_every_row_given_has_its_row(line, tmp_path, text, expected):
    (tmp_path / "new.csv").write_text(text)
    result = rjmcmc.predict(line, tmp_path / "new.csv")
    assert [row["x"] for row in result.rows] == expected
    assert [row["mean"] is None for row in result.rows] == [x is None for x in expected]
    assert ("no prediction" in notes(result)) == (None in expected)


def test_a_code_in_new_rows_is_not_predicted_at(line):
    with pytest.raises(InputError, match="--missing=-999"):
        rjmcmc.predict(line, {"x": [-999]})
    assert rjmcmc.predict(line, {"x": [1, 2, 999]}).rows[2]["mean"] > 500


def test_dates_stay_dates(line, tmp_path):
    run = fitted(Polynomial("day", "y", 1), {"day": DAYS, "y": Y})
    assert rjmcmc.predict(run).rows[0]["day"] == "2021-01-05"
    assert rjmcmc.predict(run, {"day": ["5 Jan 2021"]}).rows[0] == pytest.approx(rjmcmc.predict(run).rows[0])
    with pytest.raises(InputError, match=r"'day', row 1: the fitted data had dates"):
        rjmcmc.predict(run, {"day": [44256]})
    with pytest.raises(InputError, match="this is a date"):
        rjmcmc.predict(line, {"x": ["2021-01-05"]})
    axes = rjmcmc.plots.fit(run)
    axes.figure.draw_without_rendering()
    assert {"2021", "Jul"} <= {label.get_text() for label in axes.get_xticklabels()}
    assert len(axes.lines[0].get_xdata()) > len(DAYS)  # a grid, and not only the fitted rows


def test_a_mixture_of_dates_has_a_grid_of_dates():
    assert rjmcmc.predict(fitted(Mixture("day", 2), {"day": DAYS})).rows[0]["day"].startswith("2020-")


def new_data(formula, cells, new, **options):
    table = read_table({"g": cells * 4, "y": np.sin(np.arange(4 * len(cells)))}, **options)
    space = Regression(formula).bind(table)
    return space.members[0].structure.mean.design, space.new_rows(new)[1]


def test_new_labels_find_their_levels():
    design, new = new_data("y ~ (1 | g)", ["007", "1.1", "2"], {"g": ["007", "7", "1.10", "2.0", "k"]})
    assert design.group_values(new)[0][0].tolist() == [2, 2, -1, 1, -1]
    design, new = new_data("y ~ 0 + C(g)", [2.5, 10], {"g": ["10", "2.50"]})
    assert design.matrix(new).tolist() == [[0, 1], [1, 0]]
    design, new = new_data("y ~ I(g == 'True')", ["True", "False", "Unsure"], {"g": ["True"]})
    assert design.matrix(new).tolist() == [[1, 1]]
    with pytest.raises(InputError, match="--case"):
        new_data("y ~ (1 | g)", ["north", "south"], {"g": ["North"]})


def test_a_last_row_is_no_footer_if_it_is_a_level(tmp_path):
    (tmp_path / "new.csv").write_text("id,g\n1,low\n,average\n")
    assert new_data("y ~ g", ["low", "average"], tmp_path / "new.csv")[1].shown("g") == ["low", "average"]


def test_the_options_of_the_fit_hold_for_new_rows_and_are_in_the_report(tmp_path):
    data, new, run = (tmp_path / name for name in ("data.csv", "new.csv", "run.h5"))
    sites = ["NA", "北", "east", "East", "east", "北"] * 2
    pd.DataFrame({"g": sites, "x": [-9, *X[1:]], "y": Y}).to_csv(data, index=False, encoding="shift_jis")
    options = ["--missing", "-9", "--missing", "?", "--case", "merge", "--encoding", "shift_jis"]
    command("fit", "regression", data, "-f", "y ~ x + g", "-o", run, "--seed", 1, *options)
    assert rjmcmc.load(run).data.levels["g"] == ["NA", "east", "北"]
    new.write_text("g,x\nNA,1\nEAST,2\n北,-9\n?,3\n", encoding="utf-8")
    rows = strict_json(command("predict", run, "--data", new, "--json").stdout)["rows"]
    assert [(row["g"], row["x"]) for row in rows] == [("NA", 1), ("east", 2), ("北", None), (None, 3)]
    assert np.isnan(column(rows, "mean")).tolist() == [False, False, True, True]
    words = " ".join(reproduction(*open_run(run, None)).command.replace("\\\n", "").split())
    assert "--missing '-9,?' --case merge --encoding shift_jis" in words


def test_a_blank_bound_has_its_reason():
    run = fitted(Regression("1/t ~ x"), {"x": X, "t": 1 / (1.1 + np.sin(5 * X))})
    result = rjmcmc.predict(run, {"x": [6]}, level=0.99)
    assert result.rows[0]["lower"] > 0 and result.rows[0]["upper"] is None
    assert "upper is blank at row 1, because it has no finite value" in notes(result)
