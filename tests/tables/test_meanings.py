"""Cells that are easily misread give the right value, or a message that names them and the way out."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rjmcmc import InputError, Polynomial, Regression, Subsets, read_table
from rjmcmc.tables import Table


def text_of(*cells):
    """Return a file with these cells twice over in column g."""
    return "y,g\n" + "".join(f'{y},"{cell}"\n' for y, cell in enumerate(cells * 2, 2))


def labels_of(table, formula, block):
    structure = Regression(formula).bind(table).members[0].structure
    return [label[len(block) + 1 : -1] for label in structure.blocks[block].labels]


@pytest.mark.parametrize(
    "levels",
    [
        ["1.1", "1.10", "1.2"],
        ["007", "7", "10", "1E1"],
        ["2", "10", "10.50", "100"],
        ["0", "1", "4+"],
        ["1", "2", "None"],
        ["12345678901234567890", "12345678901234567891"],
        ["10 mg", "5 mg"],
        ["6:30", "7:15"],
        ["-999", "1", "2"],
    ],
)
def test_a_label_is_its_text_and_numbers_keep_their_order(read, levels):
    table = read(text_of(*reversed(levels)))
    assert labels_of(table, "y ~ 0 + C(g)", "C(g)") == levels
    assert labels_of(table, "y ~ (1 | g)", "1|g") == levels


def test_a_decimal_comma_gives_the_labels_of_a_point(read):
    assert read("y;g\n1;1,1\n2;1,10\n3;2,0\n").labels("g") == ["1.1", "1.10", "2"]


def test_a_column_may_be_used_both_ways_unless_two_labels_are_one_number(read):
    space = Regression("y ~ g", "y ~ C(g)").bind(read(text_of("10", "2.50", "2020.0", "2020")))
    assert space.data.columns["g"][:4].tolist() == [10, 2.5, 2020, 2020]
    with pytest.raises(InputError, match=r"'1\.1' and '1\.10'"):
        Regression("y ~ g", "y ~ C(g)").bind(read(text_of("1.1", "1.10", "2")))


def test_combined_groups_keep_names_of_their_own():
    table = read_table({"a": ["p:q", "p", "k"] * 2, "b": ["r", "q:r", "m"] * 2, "y": np.arange(6.0)})
    assert labels_of(table, "y ~ (1 | a:b)", "1|a:b") == ["'k':'m'", "'p':'q:r'", "'p:q':'r'"]


@pytest.mark.parametrize(
    "form",
    ["{} kg", "{}kg", "¥{}", "US$ {}", "{} €", "EUR {}", "{}°C", "{} mg/dl", "{} apples", "{}:30", "{}%"],
)
def test_numbers_with_units_are_no_factor(read, form):
    cells = [form.format(number) for number in (26, 31, 7)]
    with pytest.raises(InputError, match=r"Column 'g', row 2: .*C\(g\)") as caught:
        Regression("y ~ g").bind(read(text_of(*cells)))
    assert cells[0] in str(caught.value)


@pytest.mark.parametrize(
    "cells",
    [
        ("1a", "1b", "2a", "2b"),
        ("1st", "2nd", "3rd"),
        ("1 low", "2 mid", "3 high"),
        ("1-2", "3-5", ">20"),
        ("S1", "S2", "Plot 3"),
        ("2WD", "4WD"),
        ("1 male", "8 male", "1 female", "8 female"),
        ("1:1", "1:2"),
    ],
)
def test_labels_with_digits_stay_a_factor(read, cells):
    assert labels_of(read(text_of(*cells)), "y ~ 0 + g", "g") == sorted(cells)


def test_durations_and_times_of_day_are_hours(read):
    assert_allclose(read(text_of("1:30:00", "1 day, 6:00:00", "6:30 PM")).numbers("g")[:3], [1.5, 30, 18.5])
    frame = pd.DataFrame({"t": pd.to_timedelta(["90min", None, "-1h", "30h"]), "y": [1, 2, 4, 3]})
    data = Regression("y ~ t").bind(read_table(frame)).data
    assert_allclose(data.columns["t"], [1.5, -1, 30])
    assert "hours" in data.notes[0]


def test_spellings_of_a_label_need_the_option(read):
    text = text_of("North", "north", "north", "NORTH", "south")
    with pytest.raises(InputError, match=r"'north', 'NORTH' and 'North'.*--case merge.*--case keep"):
        read(text).labels("g")
    assert read(text, case="merge").labels("g")[:5] == ["north"] * 4 + ["south"]
    assert read(text, case="keep").factor("g").levels == ["NORTH", "North", "north", "south"]
    assert read_table({"g": pd.Categorical(["Aa", "aa"])}).labels("g") == ["Aa", "aa"]


@pytest.mark.parametrize("other", ["New\xa0York", "New  York", "New York\u200b", "\x1b[32mNew York\x1b[0m"])
def test_what_cannot_be_seen_makes_no_level_in_silence(other):
    data = {"g": ["New York", "New York", other]}
    with pytest.raises(InputError, match="--case merge"):
        read_table(data).labels("g")
    assert read_table(data, case="merge").factor("g").levels == ["New York"]


def test_the_case_of_an_outcome_needs_no_option(read):
    data = Regression("g ~ y").bind(read(text_of("Yes", "no", "yes"))).data
    assert data.columns["g"][:3].tolist() == [1, 0, 1]
    assert labels_of(read(text_of("true", "FALSE", "True")), "y ~ g", "g") == ["TRUE"]


@pytest.mark.parametrize(
    ("cells", "code"),
    [
        (("26", "-999", "68", "-999.0"), "-999"),
        (("1", "99", "5", "99"), "99"),
        (("-3.5", "9999.9", "20", "9999.9"), "9999.9"),
        (("0", "-99", "5000", "-99"), "-99"),
    ],
)
def test_a_code_for_missing_values_needs_the_option(read, cells, code):
    text = text_of(*cells)
    with pytest.raises(InputError, match=f"'g', rows 3, 5, 7 and 9: {code} .*--missing={code} "):
        Polynomial("g", "y").bind(read(text))
    assert Polynomial("g", "y").bind(read(text, missing=code)).data.rows.tolist() == [2, 4, 6, 8]
    assert read(text, missing="").numbers("g")[1] == float(code)


@pytest.mark.parametrize("values", [[1, 50, 99], [990, 999, 1010], [-120, -99, 3], [-9, -2, 4], [99, 99, 99]])
def test_nines_among_like_values_are_numbers(values):
    assert_array_equal(read_table({"x": values}).numbers("x"), values)


def test_missing_marks_apply_to_typed_columns_words_and_dates(read):
    single = np.array([1, -99.9, 3], dtype=np.float32)
    assert_array_equal(read_table({"x": single}, missing=-99.9).numbers("x"), [1, np.nan, 3])
    assert read_table({"g": [1, -9, 2]}, missing=[-9]).labels("g") == ["1", None, "2"]
    table = read("x,day\nND,never\nND,never\n1,1970-01-03\nNA,\n", missing="ND, never")
    assert_array_equal(
        [table.numbers("x"), table.numbers("day")], [[np.nan, np.nan, k, np.nan] for k in (1, 2)]
    )


def test_a_label_read_as_missing_is_named_and_can_be_kept(read):
    text = text_of("EU", "NA", "APAC", "")
    data = Regression("y ~ g").bind(read(text)).data
    assert data.dropped == 4 and "In 'g', 'NA' is read as missing, in 2 rows" in data.notes[0]
    data = Regression("y ~ g").bind(read(text, missing="")).data
    assert data.dropped == 2 and data.levels["g"] == ["APAC", "EU", "NA"]
    assert "'NA' is a level" in data.notes[0]


@pytest.mark.parametrize("error", ["#REF!", "#NAME?", "#DIV/0!", "#WERT!"])
def test_a_spreadsheet_error_is_no_level(read, error):
    with pytest.raises(InputError, match=r"'g', row 3: .* spreadsheet's error"):
        read(text_of("a", error, "b")).labels("g")
    assert read(text_of("a", error, "b"), missing=error).labels("g")[:3] == ["a", None, "b"]


@pytest.mark.parametrize("candidates, most", [(Regression("y ~ ."), 2000), (Subsets("y ~ ."), 20_000)])
def test_too_many_terms_are_refused_before_their_cells_are_read(candidates, most, monkeypatch):
    table = read_table({name: ["1", "2", "3"] for name in ["y", *(f"x{j}" for j in range(most + 1))]})
    touched, values = set(), Table._values
    monkeypatch.setattr(Table, "_values", lambda self, name: touched.add(name) or values(self, name))
    with pytest.raises(InputError, match=f"{most + 2:,} terms"):
        candidates.bind(table)
    assert touched == {"y"}


@pytest.mark.parametrize(
    "options", [{"case": "lower"}, {"encoding": "klingon"}, {"encoding": "zip"}, {"encoding": 8}]
)
def test_an_unknown_choice_is_refused(options):
    with pytest.raises(InputError, match=f"--{next(iter(options))}"):
        read_table({"x": [1]}, **options)


def test_options_for_a_table_already_read_are_not_dropped():
    with pytest.raises(InputError, match="read already"):
        read_table(read_table({"x": [1]}), missing="1")
