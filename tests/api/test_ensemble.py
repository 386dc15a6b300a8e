"""`ensemble`, from Python and from the command line."""

import numpy as np
import pandas
import pytest

import rjmcmc
from tests.support import EXAMPLES, column, command, notes, strict_json

FILES = EXAMPLES / "forecasts.csv", EXAMPLES / "forecasts_new.csv"
TRAIN, NEW = (pandas.read_csv(path, comment="#") for path in FILES)
MEMBERS = ["global", "regional", "local"]


def combine(train=TRAIN, data=None, members=MEMBERS, **options):
    return rjmcmc.ensemble(train, "observed", members, data, **options)


def test_the_command_prints_what_the_function_returns():
    arguments = ("ensemble", FILES[0], "--observed", "Observed", "--members", "global, regional,local")
    arguments += ("--data", FILES[1], "--level", 0.5)
    result = combine(*FILES, level=0.5)
    found = strict_json(command(*arguments, "--json").stdout)
    assert found == result.to_dict()
    assert found["crps"] == pytest.approx(column(found["rows"], "crps").mean())
    assert found["weights"] == pytest.approx([0.5, 0.3, 0.2], abs=0.12)
    assert found["training"]["coverage"] == pytest.approx(0.5, abs=0.1)
    assert command(*arguments).stdout == result.table() + "\n"
    assert len(command(*arguments, "--csv").stdout.splitlines()) == 1 + len(NEW)


def test_new_rows_need_no_observations():
    scored, blind = combine(data=NEW), combine(data=NEW.drop(columns="observed"))
    np.testing.assert_array_equal(column(blind.rows, "upper"), column(scored.rows, "upper"))
    assert blind.to_dict()["crps"] is None and blind.to_dict()["training"]["crps"] > 0
    assert "no CRPS" in notes(blind) and "crps" not in blind.table()


def test_empty_cells():
    train, new = TRAIN.copy(), NEW.copy()
    train.loc[0, "observed"] = train.loc[1, "local"] = np.nan
    new.loc[0, "global"] = new.loc[1, MEMBERS] = new.loc[2, "observed"] = np.nan
    found = combine(train, new)
    assert found.to_dict()["weights"] == combine(TRAIN[2:]).to_dict()["weights"]
    assert [row["mean"] is None for row in found.rows] == [False, True, False, False, False]
    assert found.to_dict()["observations"] == 3
    for text in ("2 rows with an empty cell", "missing at row 1.", "No forecast at row 2:"):
        assert text in notes(found)
    assert len(combine(train).rows) == len(train)


def test_a_duplicate_in_other_units_changes_no_forecast():
    usual, twice = combine(), combine(TRAIN.assign(twin=32 + 1.8 * TRAIN["local"]), None, [*MEMBERS, "twin"])
    assert twice.fit.weights[2:] == pytest.approx([usual.fit.weights[2] / 2] * 2, abs=1e-5)
    assert column(twice.rows, "upper") == pytest.approx(column(usual.rows, "upper"), abs=1e-4)
    assert "same as local" in notes(twice, "twin")


def test_a_constant_member_stands_for_the_mean():
    found = combine(TRAIN.assign(flat=0.1), None, [*MEMBERS, "flat"])
    assert (found.fit.slope[3], found.fit.intercept[3]) == (0, pytest.approx(TRAIN["observed"].mean()))
    assert "Constant" in notes(found, "flat")


def test_few_rows_and_an_unfinished_fit_are_noted(monkeypatch):
    monkeypatch.setattr("rjmcmc.criteria.ensemble._MOST_STEPS", 2)
    found = combine(TRAIN[:12])
    assert "12 rows are few" in notes(found) and "still moving" in notes(found)
    assert not found.to_dict()["converged"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train": TRAIN.assign(local=1e9 + 1.8 * TRAIN["observed"])}, "'local' equals every observation"),
        ({"train": TRAIN.assign(observed=3)}, "Every observation is 3"),
        ({"train": TRAIN.assign(local=np.nan)}, "'local' is empty in 200 of 200"),
        ({"train": TRAIN[:4]}, "at least 5 rows, but there are 4"),
        ({"members": "local,Local"}, "'local' is used twice"),
        ({"members": "local,observed"}, "'observed' is used twice"),
        ({"members": ""}, "no members"),
        ({"data": NEW.drop(columns="local")}, "no column 'local'"),
        ({"level": 90}, "level must be"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(rjmcmc.InputError, match=message):
        combine(**options)


def test_a_curve_is_the_density_behind_its_row():
    found = combine(data=NEW)
    curve, row = found.curve(3, points=4000), found.rows[3]
    inside = (curve.lower <= curve.values) & (curve.values <= curve.upper)
    assert np.trapezoid(curve.density * inside, curve.values) == pytest.approx(0.9, abs=1e-3)
    assert np.trapezoid(curve.components, curve.values) == pytest.approx(found.fit.weights, abs=1e-3)
    assert (curve.observed, list(curve.members)) == (row["observed"], list(NEW.loc[3, MEMBERS]))


def test_names_stay_text():
    name = "<b>a,\x1b[2J"
    found = combine(TRAIN.rename(columns={"local": name}), NEW.rename(columns={"local": name}), [name])
    assert "\x1b" not in repr(found) and "<b>" not in found._repr_html_()
