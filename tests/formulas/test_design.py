import pickle
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rjmcmc.errors import InputError
from rjmcmc.formulas import Design, parse
from rjmcmc.models.data import complete_rows
from rjmcmc.tables import read_table


def dataset(**columns):
    table = read_table(columns)
    return complete_rows(table, table.names, text={n for n in table.names if table.kind(n) == "text"})


X = np.random.default_rng(1).uniform(1, 3, 24)
A, B = np.array(list("pqr" * 8)), np.array(list("uuuvvv" * 4))
DATA = dataset(x=X, a=A, b=B, year=np.repeat([999.0, 2020.0], 12), id=[f"s{i}" for i in range(24)])


def design_of(text, data=DATA):
    return Design(parse(text), data)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("a*b", "Intercept a[q] a[r] b[v] a[q]:b[v] a[r]:b[v]"),
        ("0 + a + b", "a[p] a[q] a[r] b[v]"),
        ("0 + a/x", "a[p] a[q] a[r] a[p]:x a[q]:x a[r]:x"),
        ("x*b", "Intercept x b[v] x:b[v]"),
        ("0 + a:b", "a[p]:b[u] a[q]:b[u] a[r]:b[u] a[p]:b[v] a[q]:b[v] a[r]:b[v]"),
        ("a:b", "Intercept a[q] a[r] a[p]:b[v] a[q]:b[v] a[r]:b[v]"),
        ("0 + C(year)", "C(year)[999] C(year)[2020]"),
    ],
)
def test_each_column_holds_what_its_label_says(text, labels):
    known = {"Intercept": np.ones(24), "x": X, "C(year)[999]": np.arange(24) < 12}
    known |= {"C(year)[2020]": np.arange(24) >= 12}
    known |= {f"{name}[{level}]": cells == level for name, cells in [("a", A), ("b", B)] for level in cells}
    design = design_of(text)
    assert [label for term in design.terms for label in term.labels] == labels.split()
    assert design.intercept == labels.startswith("Intercept")
    for term in design.terms:
        expected = [np.prod([known[part] for part in label.split(":")], axis=0) for label in term.labels]
        assert_array_equal(design.matrix(DATA)[:, term.columns].T, expected)


def test_any_terms_give_independent_columns_that_span_them():
    for terms in combinations(["1", "a", "b", "x", "a:b", "a:x", "b:x", "a:b:x", "b:C(year)"], 3):
        matrix = design_of("0 + " + " + ".join(terms)).matrix(DATA)
        apart = np.hstack([design_of(f"0 + {term}").matrix(DATA) for term in terms])
        ranks = map(np.linalg.matrix_rank, [matrix, apart, np.hstack([matrix, apart])])
        assert set(ranks) == {matrix.shape[1]}, terms


def test_interactions_require_their_margins():
    requires = {term.name: term.requires for term in design_of("a*b + x:b:a").terms}
    assert requires == {"Intercept": (), "a": (), "b": (), "a:b": ("a", "b"), "x:b:a": ("b", "a", "a:b")}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x^2", X**2),
        ("I(-x^2 + 2^-1 - 6/x/2)", -(X**2) + 0.5 - 3 / X),
        ("I(x^2^3)", X**8),
        ("sin(2*pi*x)", np.sin(2 * np.pi * X)),
        ("I((x > 2) + (x >= 1.5))", 1.0 * (X > 2) + (X >= 1.5)),
        ("I(x*(a != 'q'))", X * (A != "q")),
        ("scale(log(x))", (np.log(X) - np.log(X).mean()) / np.log(X).std(ddof=1)),
        ("center(x)^2", (X - X.mean()) ** 2),
        ("poly(x, 2, raw=TRUE)", [X, X**2]),
    ],
)
def test_arithmetic(text, expected):
    assert_allclose(design_of(f"0 + {text}").matrix(DATA).T, np.atleast_2d(expected))


def test_poly_is_orthonormal_and_rises_at_the_right():
    data = dataset(x=[1, 2, 3, 4, 5])
    expected = [np.array([-2, -1, 0, 1, 2]) / 10**0.5, np.array([2, -1, -2, -1, 2]) / 14**0.5]
    assert_allclose(design_of("0 + poly(x, degree=2)", data).matrix(data).T, expected, atol=1e-14)


def test_offsets_add_up():
    design = design_of("0 + offset(-log(x)/2) + offset(1)")
    assert_allclose(design.offset(DATA), 1 - np.log(X) / 2)
    assert design.matrix(DATA).shape == (24, 0)
    assert_array_equal(design_of("x").offset(DATA), np.zeros(24))


def test_other_rows_use_what_was_learnt_in_fitting():
    design = pickle.loads(
        pickle.dumps(design_of("a*poly(x, 2) + scale(x) + I(a == 'p') + offset(center(x))"))
    )
    rows = np.array([5, 2])
    for data in (DATA.take(rows), dataset(x=X[rows], a=A[rows])):
        assert_allclose(design.matrix(data), design.matrix(DATA)[rows])
        assert_allclose(design.offset(data), X[rows] - X.mean())
    assert design.matrix(DATA.take(slice(0))).shape == (0, 11)


def test_group_effects():
    design = design_of("(1 | year) + (x || year) + (0 + b || a) + (1 | a/b) + (1 | id)")
    assert [(group.name, group.sd_name) for group in design.groups] == [
        ("1|year", "sd(year)"),
        ("x|year", "sd(x|year)"),
        ("b[u]|a", "sd(b[u]|a)"),
        ("b[v]|a", "sd(b[v]|a)"),
        ("1|a", "sd(a)"),
        ("1|a:b", "sd(a:b)"),
        ("1|id", "sd(id)"),
    ]
    assert design.groups[0].levels == ("999", "2020")
    assert design.groups[5].levels == ("p:u", "p:v", "q:u", "q:v", "r:u", "r:v")
    new = dataset(year=[2020, 5], x=[7, 8], a=["r", "new"], b=["u", "v"], id=["s0", "t"])
    indices, values = zip(*design.group_values(new), strict=True)
    assert_array_equal(indices, [[first, -1] for first in (1, 1, 2, 2, 2, 4, 0)])
    assert_array_equal(values, [[1, 1], [7, 8], [1, 0], [0, 1], [1, 1], [1, 1], [1, 1]])


def test_levels_match_between_text_and_numbers():
    text, numbers = dataset(g=["007", "2", "k", "m", "n"]), dataset(g=[2, 7, 8])
    assert design_of("(1 | g)", text).group_values(numbers)[0][0].tolist() == [1, 0, -1]
    assert design_of("(1 | g)", numbers).group_values(text)[0][0].tolist() == [1, 0, -1, -1, -1]


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("a", {"a": ["p", "z"]}, "'a', row 2: the level 'z' .* 'p', 'q', 'r'"),
        ("C(year)", {"year": [2020, 2021]}, "'year', row 2: the level '2021' .* '999', '2020'"),
        ("log(x)", {"x": [1, -2]}, r"'log\(x\)' .* row 2, x = -2"),
        ("I(sqrt(x) > 1.5)", {"x": [1, -2]}, "row 2"),
        ("poly(x, 3)", {"x": [1, 1e200]}, r"'poly\(x, 3\)' .* row 2"),
        ("x", {"x": ["low", "high"]}, "'x' holds text"),
        ("x", {"z": [1, 2]}, "needs a column 'x'"),
    ],
)
def test_unusable_new_data(text, columns, message):
    design = design_of(text)
    with pytest.raises(InputError, match=message):
        design.matrix(dataset(**columns))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("same", "one level only, 'k'"),
        ("(1 | same)", "one level only, 'k'"),
        ("id", "different level on every row"),
        ("log(id)", "holds text"),
        ("I(same == 'K')", "no 'K'"),
        ("scale(flat)", "sd of 0"),
        ("poly(flat, 1)", "2 clearly different"),
        ("poly(x, 3)", "4 clearly different"),
        ("scale(log(x))", "row 3, x = 0"),
        ("offset(1/x)", "row 3, x = 0"),
    ],
)
def test_unusable_fitted_data(text, message):
    with pytest.raises(InputError, match=message):
        design_of(text, dataset(x=[2, 1, 0], flat=[0.1] * 3, same=["k"] * 3, id=["a", "b", "c"]))


@pytest.mark.parametrize(
    ("text", "message"),
    [("C(a)", "2,500 levels"), ("C(b)*C(c)", "25,000 columns"), ("(C(b) | c)", "200 sds")],
)
def test_limits(text, message):
    rows = np.arange(3000)
    with pytest.raises(InputError, match=message):
        design_of(text, dataset(a=rows % 2500, b=rows % 300, c=rows % 301))
