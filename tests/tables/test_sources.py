"""Encodings, compression, workbooks and data frames."""

import gzip
from datetime import date, time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from rjmcmc import InputError, read_table
from rjmcmc.tables import sources


def test_another_encoding_needs_the_option(tmp_path):
    path = tmp_path / "table.csv"
    path.write_bytes("g,y\n合,1\n順,2\n".encode("shift_jis"))
    for encoding in (None, "utf-8"):
        with pytest.raises(InputError, match="--encoding"):
            read_table(path, encoding=encoding)
    assert read_table(path, encoding="shift_jis").labels("g") == ["合", "順"]


def test_only_an_assumed_encoding_has_a_note(read):
    assert "--encoding" in read("g,y\nМосква,1\n", "cp1251").notes[0]  # noqa: RUF001
    assert read("site,y\nnorth,1\nsouth,2\n").notes == read("g,y\nZürich,1\n").notes == ()


def test_a_byte_order_mark_is_no_part_of_a_name(tmp_path):
    (tmp_path / "table.csv").write_text('"x",y\n1,2\n', encoding="utf-8-sig")
    assert read_table(tmp_path / "table.csv", encoding="utf-8").names == ("x", "y")


def test_one_label_in_two_encodings_is_refused(tmp_path):
    (tmp_path / "table.csv").write_bytes("g,y\nZürich,1\n".encode() + "Zürich,2\n".encode("cp1252"))
    with pytest.raises(InputError, match=r"row 2: .*'Zürich' in another encoding.*--encoding"):
        read_table(tmp_path / "table.csv").labels("g")


def test_bytes_in_memory_are_never_replaced():
    cells = np.array(["é".encode("cp1252"), "è".encode("cp1252")])
    with pytest.raises(InputError, match="encoding"):
        read_table({"g": cells}).labels("g")
    assert read_table({"g": cells}, encoding="cp1252").labels("g") == ["é", "è"]


def test_gzip_is_read_within_the_limit(tmp_path, monkeypatch):
    path, packed = tmp_path / "table.csv.gz", gzip.compress(b"x,y\n" + b"1,2\n" * 500)
    path.write_bytes(packed)
    assert read_table(path).numbers("y").sum() == 1000
    path.write_bytes(packed[:-10])
    with pytest.raises(InputError, match="cut short"):
        read_table(path)
    path.write_bytes(packed)
    monkeypatch.setattr(sources, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="over"):
        read_table(path)


@pytest.mark.parametrize(
    "top",
    [
        "growth trial from the second year\nx y z\n",
        "growth trial\ndose(mg), #sown, #grown\nx y z\n",
        "x y z\nmg kg/ha %\n",
        "x y z\n- days -\n",
        "x y z\nscore points count\n",
    ],
)
def test_titles_and_units_are_skipped(read, top):
    table = read(top + "1 2 3\n4 5 6\n7 8 9\n")
    assert table.names == ("x", "y", "z") and table.numbers("y").tolist() == [2, 5, 8]


@pytest.mark.parametrize("first", ["a,oops", "<5,<0.1", "26 kg,5 cm"])
def test_a_spoilt_first_row_is_not_taken_for_units(read, first):
    rest = "b,2\nc,3\nd,4\n" if first.startswith("a") else "1,2\n2,3\n3,4\n"
    with pytest.raises(InputError, match="Column 'y', row 2"):
        read(f"x,y\n{first}\n{rest}").numbers("y")


def test_a_workbook_with_merged_cells_and_times(tmp_path):
    book = openpyxl.Workbook()
    rows = [
        ["A title"],
        ["g", "length", "start"],
        ["a", timedelta(minutes=90), time(6, 15)],
        [None, timedelta(hours=30), time(18)],
        ["b", None, time(0)],
        [None, timedelta(0), time(1)],
    ]
    for row in rows:
        book.active.append([None, *row])
    for cells in ("B1:D1", "B3:B4"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "book.xlsx")
    table = read_table(tmp_path / "book.xlsx")
    assert table.labels("g") == ["a", "a", "b", None]
    assert_array_equal(
        [table.numbers("length"), table.numbers("start")], [[1.5, 30, np.nan, 0], [6.25, 18, 0, 1]]
    )


def test_a_point_among_decimal_commas_in_a_workbook_needs_the_option(tmp_path):
    path = tmp_path / "book.xlsx"
    pd.DataFrame({"x": ["0,5", "2,25"], "n": ["1.200", "7"]}).to_excel(path, index=False)
    with pytest.raises(InputError, match="--decimal"):
        read_table(path).numbers("n")
    assert read_table(path, decimal="comma").numbers("n").tolist() == [1200, 7]
    pd.DataFrame({"x": ["0,5", "2,25"], "n": [1.234, 7]}).to_excel(path, index=False)
    assert read_table(path).numbers("n").tolist() == [1.234, 7]


POLARS = pl.DataFrame(
    {
        "n": [1, None],
        "x": [0.5, None],
        "flag": [True, None],
        "day": [date(1970, 1, 3), None],
        "length": [timedelta(hours=2), None],
        "g": ["EU", None],
        "dose": pl.Series(["high", "low"], dtype=pl.Enum(["low", "high"])),
        "site": pl.Series(["south", "north"], dtype=pl.Categorical),
    }
)


@pytest.mark.parametrize("data", [POLARS, POLARS.lazy(), POLARS.to_dict()], ids=["eager", "lazy", "series"])
def test_polars_keeps_its_types(data):
    table = read_table(data)
    assert (
        list(map(table.kind, table.names)) == ["number"] * 2 + ["logical", "date", "duration"] + ["text"] * 3
    )
    assert_array_equal(
        [table.numbers(name) for name in table.names[:5]], [[k, np.nan] for k in (1, 0.5, 1, 2, 2)]
    )
    assert table.labels("g") == ["EU", None]
    assert (table.factor("dose").levels, table.factor("site").levels) == (["low", "high"], ["north", "south"])


@pytest.mark.parametrize(
    "data",
    [np.array([(1,), (2,)], dtype=[("x", int)]), [{"x": 1}, {"x": 2}], pd.Series([1, 2], name="x")],
    ids=["structured", "records", "series"],
)
def test_what_pandas_takes_is_read(data):
    assert read_table(data).numbers("x").tolist() == [1, 2]


@pytest.mark.parametrize("data", [[1, 2], np.eye(2), 3, None])
def test_what_has_no_named_columns_is_refused(data):
    with pytest.raises(InputError, match="a data frame or a mapping"):
        read_table(data)
