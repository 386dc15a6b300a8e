from datetime import date

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rjmcmc.errors import InputError
from rjmcmc.tables import read_table


def column(*cells, **options):
    return read_table({"y": list(cells)}, **options)


def test_names_are_matched_exactly_first_and_then_loosely(read):
    table = read("a,A,Café au lait,b,b\n1,2,3,4,5\n")
    assert table.resolve("A") == "A"
    assert table.resolve(" cafe\N{COMBINING ACUTE ACCENT}  AU lait") == "Café au lait"
    assert table.has("B") and not table.has("c")
    with pytest.raises(InputError, match="several"):
        table.numbers("b")
    with pytest.raises(InputError, match="Did you mean 'Café au lait'"):
        table.resolve("cafe au lai")


@pytest.mark.parametrize(
    "cell", ["oops", "inf", "1e999", "1_0", "12%", "(3)", "#DIV/0!", "1.2.3", "\x1b[1m" + "long" * 99]
)
def test_a_stray_cell_is_named_and_harms_only_its_column(read, cell):
    table = read(f"x,y\n1,1\n2,{cell}\n3,3\n")
    assert table.kind("y") == "number"
    assert_array_equal(table.numbers("x"), [1, 2, 3])
    with pytest.raises(InputError, match="Column 'y', row 3") as caught:
        table.numbers("y")
    assert "\x1b" not in str(caught.value) and len(str(caught.value)) < 250


def test_missing_numbers():
    assert np.isnan(column("1", "", "NA", "n/a", "#N/A", ".", "-", "None", None).numbers("y")[1:]).all()


def test_levels_that_look_missing(read):
    assert read("g,y\nNone,1\nNA,2\n-,3\nlow,4\n").labels("g") == ["None", None, "-", "low"]
    assert column("EU", "NA", None, np.nan).labels("y") == ["EU", "NA", None, None]


def test_whole_numbers_have_one_label():
    assert column(2020, 2020.0, "2020.0", "2.50", "007").labels("y") == ["2020"] * 3 + ["2.50", "007"]
    assert read_table({"y": np.array([2**60, 2**60 + 1])}).labels("y") == [str(2**60), str(2**60 + 1)]


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [
        ('y\n"1,234"\n5\n', 1234, 1.234),
        ("x;y\n1;1.234\n2;5\n", 1.234, 1234),
        ("x\ty\n0,5\t1.234\n", 1.234, 1234),
    ],
)
def test_an_ambiguous_mark_needs_the_option(read, text, point, comma):
    with pytest.raises(InputError, match=r"row 2: '1.234'.*--decimal"):
        read(text).numbers("y")
    assert read(text, decimal="point").numbers("y")[0] == point
    assert read(text, decimal="comma").numbers("y")[0] == comma


@pytest.mark.parametrize("cells", [("9.172", "9,35", "9.483"), ("9.35", "9,172", "9.483")])
def test_one_slip_does_not_turn_decimals_into_thousands(cells):
    with pytest.raises(InputError, match="--decimal"):
        column(*cells).numbers("y")


@pytest.mark.parametrize(
    ("cell", "hours"),
    [
        *((cell, 0) for cell in ["2020-01-31", "2020/1/31", "31/01/2020", "1/31/2020", "31.01.2020"]),
        *((cell, 0) for cell in ["31-Jan-20", "January 31, 2020", date(2020, 1, 31)]),
        ("2020-01-31T06:00:00+02:00", 4),
        ("1/31/2020 6:30 PM", 18.5),
        ("1/31/2020 12:00 AM", 0),
    ],
)
def test_dates_count_days(cell, hours):
    assert column(cell).kind("y") == "date"
    assert_allclose(column(cell, "").numbers("y"), [18292 + hours / 24, np.nan], rtol=1e-12)


def test_the_order_of_a_date_is_settled_by_the_column_or_the_option():
    assert column("03/04/2020", "13/04/2020").labels("y")[0] == "2020-04-03"
    assert column("03/04/2020", date_order="mdy").labels("y") == ["2020-03-04"]
    with pytest.raises(InputError, match=r"'03/04/2020'.*--date-order dmy or mdy"):
        column("03/04/2020").numbers("y")
    with pytest.raises(InputError, match="row 2"):
        column("13/04/2020", "04/13/2020").numbers("y")


def test_a_data_frame_keeps_its_types():
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None], dtype="Int64"),
            "flag": [True, False],
            "maybe": pd.array([True, None], dtype="boolean"),
            "day": pd.to_datetime(["1970-01-02 12:00", None]),
            "zoned": pd.to_datetime(["1970-01-02 02:00+02:00", None]),
            "level": pd.Categorical([2020, None]),
        },
        index=[7, 3],
    )
    table = read_table(frame)
    assert read_table(table) is table
    assert [table.kind(name) for name in table.names] == [
        "number",
        "logical",
        "logical",
        "date",
        "date",
        "text",
    ]
    assert_array_equal(
        [table.numbers(name) for name in table.names],
        [[1, np.nan], [1, 0], [1, np.nan], [1.5, np.nan], [1, np.nan], [2020, np.nan]],
    )
    assert table.labels("level") == ["2020", None]
    assert table.labels("day") == ["1970-01-02T12:00:00", None]
    assert table.row_numbers.tolist() == [1, 2]


def test_a_mapping_sets_its_constants_apart():
    data = {"y": np.ma.array([1, 2, 3], mask=[0, 1, 0]), "a": [1, 2], "b": (3, 4), "k": 5, "m": np.eye(3)}
    assert read_table(data).names == ("a", "b")
    table = read_table(data, rows_like="y")
    assert list(table.constants) == ["a", "b", "k", "m"]
    assert table.constants["m"] is data["m"]
    assert_array_equal(table.numbers("y"), [1, np.nan, 3])
    with pytest.raises(InputError, match=r"2 value.*3 rows"):
        table.numbers("a")
