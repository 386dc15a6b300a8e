import csv
import io
import subprocess
import sys
import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from rjmcmc.errors import InputError
from rjmcmc.tables import layout, read_table, sources

CLEAN = "x,y\n1,2.5\n2,-1234.25\n3,4\n"
SAVED = {
    "clean": CLEAN,
    "semicolons": "x;y\n1;2,5\n2;-1.234,25\n3;4\n",
    "tabs": "x\ty\n1\t2,5\n2\t-1\xa0234,25\n3\t4\n",
    "aligned": "  x      y\n  1    2.5\n  2 -1234.25 \n  3 \t 4\n",
    "thousands": 'x,y\n1,2.5\n2,"-1,234.25"\n3,4\n',
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "title": "Trial 3, second run\n\n" + CLEAN,
    "padded title": "Trial,\n,\n" + CLEAN,
    "details": "Date:,2020-01-01\n" + CLEAN,
    "comments": "# made, today\nx,y\n1,2.5\n#9,9\n\n2,-1234.25\n# more\n3,4\n,\n",
    "fence": f"```csv\n{CLEAN}```\n",
    "untidy header": CLEAN.replace("x,y", " X , Y "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on rows": "x,y\n1,2.5,\n2,-1234.25,\n3,4,\n",
    "write.table": '"x" "y"\n"1" 1 2.5\n"2" 2 -1234.25\n"3" 3 4\n',
    "write.csv": '"","x","y"\n"1",1,2.5\n"2",2,-1234.25\n"3",3,4\n',
    "savetxt": "# x y\n1 2.5\n2 -1234.25\n3 4\n",
    "minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "units": CLEAN.replace("y\n", "y\n(s),[mg]\n"),
    "totals": CLEAN + "Total,-1227.75\nSource: our survey\n",
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_saved_form_gives_the_clean_result(read, text):
    table = read(text)
    assert [name.lower() for name in table.names] == ["x", "y"]
    assert_array_equal(table.numbers("x"), [1, 2, 3])
    assert_array_equal(table.numbers("y"), [2.5, -1234.25, 4])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("name", ["größe", "año", "µg", "prix €"])
def test_accents_survive_in_short_files(read, encoding, name):
    assert read(f"{name},y\n1,2\n", encoding).names == (name, "y")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_down_survives(read, encoding):
    assert read("x,g\n" + "1,abcdefghijklmnopq\n" * 20_000 + "2,café\n", encoding).labels("g")[-1] == "café"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("9.172\n9.35\n", [9.172, 9.35]),
        ("NA\n1\n2\n", [float("nan"), 1, 2]),
        ("y\n1,5\n2,25\n", [1.5, 2.25]),
        ("y\n1,5\n2\n3,5\n", [1.5, 2, 3.5]),
        ("y\n1 234\n2 345\n", [1234, 2345]),
        ("y\n2 Jan 1970\n3 Jan 1970\n", [1, 2]),
        ("My data\ny\n1\n2\n3\n", [1, 2, 3]),
        ('"y"\n"1" 5\n"2" 7\n', [5, 7]),
        ("y;\n1,5;\n2,5;\n", [1.5, 2.5]),
    ],
)
def test_a_single_column_is_neither_split_nor_shortened(read, text, expected):
    assert_array_equal(read(text).numbers("y"), expected)


@pytest.mark.parametrize("cell", ["about 9", "#DIV/0!"])
def test_a_spoilt_first_value_is_not_taken_for_the_header(read, cell):
    with pytest.raises(InputError, match="Column 'y', row 2"):
        read(f"y\n{cell}\n1\n2\n3\n4\n").numbers("y")


def test_a_single_column_of_phrases_stays_whole(read):
    assert read("site\nNew York\nSan Jose\n").labels("site") == ["New York", "San Jose"]


def test_a_bare_column_of_decimal_commas_needs_the_option(read):
    with pytest.raises(InputError, match=r"'1,5'.*--decimal comma"):
        read("1,5\n2,25\n")
    assert_array_equal(read("1,5\n2,25\n", decimal="comma").numbers("y"), [1.5, 2.25])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        ("x,y\n", "no rows"),
        ("1.5,2\n3.5,4\n", "no header"),
        ("x,y\n1,2\n3,4,5\n6,7\n", "Row 3.*3 cell"),
        ("x,y,z\n1,2,3\n4,5\n6,7,8\n", "Row 3.*2 cell"),
        ("x,y\n1,2,5\n2,3,5\n", "Row 2.*3 cell"),
        ("x,y\n1,2\nSecond site\n3,4\n5,6\n", "Row 3"),
        ('x,g\n1,a\n2,"b\n3,c\n4,d\n', "Row 3.*quote"),
    ],
)
def test_a_broken_table_is_refused(read, text, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        read(text)


def test_what_is_no_table_is_refused(tmp_path):
    (tmp_path / "image").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
    (tmp_path / "cut.xlsx").write_bytes(b"PK\x03\x04abc")
    for name, message in {"image": "neither", "cut.xlsx": "workbook", "absent": "path", "": "folder"}.items():
        with pytest.raises(InputError, match=message):
            read_table(tmp_path / name)


@pytest.mark.parametrize(("module", "limit"), [(sources, "MAX_BYTES"), (layout, "MAX_CELLS")])
def test_size_limits(read, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 5)
    with pytest.raises(InputError, match="over"):
        read(CLEAN)


def test_rows_are_numbered_by_line(read):
    assert read('Title\n\nx,g\n1,"a\nb"\n\n2,c\n').row_numbers.tolist() == [4, 7]


@pytest.mark.parametrize(
    ("text", "rows", "note"),
    [
        ("g,y\na,1\nb,2\nTotal,3\n", 2, "Skipped row 4"),
        ("g,y\na,1\nb,2\nSubtotal,3\nc,4\n", 4, "Row 4"),
        ("g,y\ntotal,1\npartial,2\ntotal,7\n", 3, "read as data"),
        ("g,y\na,1\nb,3\nMean,2\nn,2\n", 4, "Row 4"),
        ("y\n1\n2\n3\n4\n10\n", 5, "Row 6 is the sum"),
    ],
)
def test_totals_never_pass_in_silence(read, text, rows, note):
    table = read(text)
    assert len(table.row_numbers) == rows
    assert note in " ".join(table.notes)


def test_a_name_may_look_like_a_value(read):
    assert read("x,Na\n1,2\n").names == ("x", "Na")
    assert read("site,2019\na,1\nb,2\n").names == ("site", "2019")


def test_a_hash_is_not_always_a_comment(read):
    assert_array_equal(read("x,y\n#N/A,1\n2,3\n").numbers("y"), [1, 3])
    assert read("g,y\na,1\n#2,3\n").labels("g") == ["a", "#2"]
    assert read("#,y\n1,5\n2,6\n").names == ("#", "y")


def test_standard_input_is_read_without_heavy_imports():
    code = (
        "import sys; from rjmcmc.tables import read_table; print(read_table('-').numbers('x').sum(), "
        "{'pandas', 'numba', 'python_calamine'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", code], input=CLEAN, capture_output=True, text=True)
    assert result.stdout == "6.0 set()\n"


@pytest.fixture
def workbook(tmp_path):
    def cell(place, value):
        if isinstance(value, float):
            return f'<c r="{place}"><v>{value}</v></c>'
        return f'<c r="{place}" t="{"e" if value[0] == "#" else "str"}"><v>{value}</v></c>'

    sheets = {"Trial": [["x", "y"], [1.234, 1.0], ["2,5", "#DIV/0!"]], "Other": [["z"], [7.0]]}
    book = links = ""
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as archive:
        for place, (name, rows) in enumerate(sheets.items()):
            book += f'<sheet name="{name}" sheetId="{place + 1}" r:id="s{place}"/>'
            links += f'<Relationship Id="s{place}" Type="/worksheet" Target="worksheets/{place}.xml"/>'
            body = "".join(
                f'<row r="{number}">'
                + "".join(cell(f"{'BC'[index]}{number}", value) for index, value in enumerate(row))
                + "</row>"
                for number, row in enumerate(rows, 3)
            )
            archive.writestr(
                f"xl/worksheets/{place}.xml", f"<worksheet><sheetData>{body}</sheetData></worksheet>"
            )
        archive.writestr("xl/workbook.xml", f"<workbook><sheets>{book}</sheets></workbook>")
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        archive.writestr(
            "_rels/.rels",
            '<Relationships><Relationship Id="b" Target="xl/workbook.xml" Type="http://schemas.'
            'openxmlformats.org/officeDocument/2006/relationships/officeDocument"/></Relationships>',
        )
    return tmp_path / "book.xlsx"


def test_a_workbook_keeps_typed_numbers_and_sheet_rows(workbook):
    table = read_table(workbook, decimal="comma")
    assert_array_equal(table.numbers("x"), [1.234, 2.5])
    assert "--sheet" in table.notes[0]
    with pytest.raises(InputError, match="row 5: '#DIV/0!'"):
        table.numbers("y")


def test_a_sheet_is_chosen_by_name_or_position(workbook):
    assert read_table(workbook, sheet="other").names == read_table(workbook, sheet="2").names == ("z",)
    with pytest.raises(InputError, match="'Trial', 'Other'"):
        read_table(workbook, sheet="absent")


@settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    rows=st.lists(
        st.tuples(
            st.sampled_from(["a", "New York", "é;è", "1,2 b", 'say "hi"', "None"]),
            st.floats(allow_nan=False, allow_infinity=False),
            st.none() | st.integers(-(10**6), 10**6),
        ),
        min_size=1,
        max_size=12,
    ),
    separator=st.sampled_from(",;\t| "),
    decimal=st.sampled_from(["point", "comma"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"]),
    title=st.sampled_from(["", "Results\n\n", "# a, b; c\n"]),
)
def test_what_is_written_is_read_back(read, rows, separator, decimal, encoding, title):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(["g", "x", "n"])
    for g, x, n in rows:
        writer.writerow(
            [g, repr(x).replace(".", "," if decimal == "comma" else "."), "NA" if n is None else n]
        )
    table = read(title + text.getvalue(), encoding, decimal=decimal)
    assert table.labels("g") == [row[0] for row in rows]
    assert table.numbers("x").tolist() == [row[1] for row in rows]
    assert table.labels("n") == [None if row[2] is None else str(row[2]) for row in rows]
