import contextlib
import time

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rjmcmc.errors import InputError
from rjmcmc.formulas import Design, parse
from rjmcmc.models.data import complete_rows
from rjmcmc.tables import read_table

AWKWARD = ["M.F", "größe", "body mass", "a`b", "x-ray", "2020", "log", "C", "pi", "lambda", "Intercept"]


def table_of(*names):
    return read_table({name: [1.0, 2.0, 4.0] for name in names})


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("y ~ 1", "Intercept"),
        ("y ~ 0", ""),
        ("~ x - 1", "x"),
        ("-1 + x", "x"),
        ("y ~ 0 + x + 1", "Intercept x"),
        ("y ~ a:b + c + b:a", "Intercept c a:b"),
        ("y ~ a*b*c - a:b:c", "Intercept a b c a:b a:c b:c"),
        ("y ~ (a + b):c", "Intercept a:c b:c"),
        ("y ~ (a + b)/c", "Intercept a b a:b:c"),
        ("y ~ a/b/c", "Intercept a a:b a:b:c"),
        ("y ~ (a + b)*(a + b)", "Intercept a b a:b"),
        ("y ~ x + x^2 + x**2 + I(x ^ 2.0)", "Intercept x I(x**2)"),
        ("y ~ a:log(x)^2", "Intercept a:I(log(x)**2)"),
        ("y ~ x + offset(z) + (1 | g)", "Intercept x"),
    ],
)
def test_terms(text, terms):
    assert parse(text).term_names == tuple(terms.split())


def test_names_are_resolved_and_listed():
    formula = parse("Y|trials(N)~X+offset(log(t))+(z||G)", table_of(*"gntxyz"))
    assert formula.text == "y | trials(n) ~ x + offset(log(t)) + (z || g)"
    assert formula.columns == tuple("yxtzgn")
    assert formula.covariates == tuple("xtzgn")


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("log(y) ~ . - id", "log(y) ~ x + n"),
        ("p(y, n) ~ 0 + . - id + (1 | id)", "p(y, n) ~ 0 + x + (1 | id)"),
        ("y ~ (. - id)*(. - id)", "y ~ x + n + x:n"),
        ("y ~ . - id - x - n", "y ~ 1"),
    ],
)
def test_the_dot_is_written_out(text, expanded):
    assert parse(text, table_of("id", "x", "y", "n")).text == expanded


def test_awkward_names():
    table = table_of("y", *AWKWARD)
    formula = parse("y ~ .", table)
    assert formula.covariates == tuple(AWKWARD)
    assert parse(formula.text) == formula
    assert len(set(formula.term_names)) == len(AWKWARD) + 1
    typed = parse("y ~ m.f + gro\u0308ße + `Body Mass` + log(log) + C(C) + pi + lambda", table)
    assert parse(typed.text).covariates == ("M.F", "größe", "body mass", "log", "C", "pi", "lambda")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "ends too soon"),
        ("y ~ log(x", "ends too soon"),
        ("y ~ x $ z", "from '$ z'"),
        ("y ~ body mass", "as `body mass`"),
        ("y ~ x-ray", "as `x-ray`"),
        ("y ~ lamda", "Did you mean 'lambda'"),
        ("y ~ eval('1')", "no function 'eval'"),
        ("y ~ I(np.log(x))", "no function 'np.log'"),
        ("y ~ log(x, 2)", "too many arguments"),
        ("y ~ C(x, z)", "too many arguments"),
        ("y ~ log(C(x))", "term of its own"),
        ("y ~ I(x:z)", "not arithmetic"),
        ("y ~ (x + z)^0.5", "inside I()"),
        ("y ~ (x + 1)^2", "inside I()"),
        ("y ~ (x + offset(z))^2", "'+' only"),
        ("y ~ x %in% z", "as a:b"),
        ("y ~ I(x > 0 && z > 0)", "a single &"),
        ("y ~ I(x > 0 || z > 0)", "a single &"),
        ("y ~ x & z", "inside I()"),
        ("y ~ (1 | x | z)", "Write (1 | g)"),
        ("y ~ as.numeric(x > 0)", "I(1*(x > 0))"),
        ("y ~ ifelse(x > 0, x, z)", "I((x > 0)*a"),
        ("y ~ relevel(x, ref=2)", "label in quotes"),
        ("y ~ factor(x, levels=c(2, 1))", "relevel(g"),
        ("y ~ scale(x, scale=FALSE)", "center(x)"),
        ("factor(y) ~ x", "column alone"),
        ("I(!y) ~ x", "as a column"),
        ("y ~ x*x", "inside I()"),
        ("y ~ 1/x", "inside I()"),
        ("y ~ (x - 1)", "inside I()"),
        ("y ~ x + 2", "inside I()"),
        ("y ~ x > 2", "inside I()"),
        ("y ~ x - z", "removes nothing"),
        ("y ~ I(2)", "same in every row"),
        ("y ~ x + 1 | z", "in brackets"),
        ("y ~ x:(1 | z)", "'+' only"),
        ("y ~ x*offset(z)", "'+' only"),
        ("y ~ (1 | log(z))", "Write (1 | g)"),
        ("y ~ poly(x, 2.5)", "degree from 1 to 30"),
        ("y ~ poly(x, 2, row=True)", "raw=True"),
        ("log(y) ~ x + (Y | z)", "both sides"),
        ("~ .", "Name the columns"),
        ("y/x ~ z", "one column"),
        ("scale(y) ~ x", "as a column"),
        ("abs(y) ~ x", "as a column"),
        ("I(0*y) ~ x", "cannot be undone"),
        ("cbind(y, z - 1) ~ x", "cbind(s, n - s)"),
        ("y | trials(2.5) ~ x", "whole number"),
        ("log(y) | trials(z) ~ x", "y is a column"),
    ],
)
def test_refusals_give_the_way_out(text, message):
    with pytest.raises(InputError) as caught:
        parse(text, table_of("x", "y", "z", *AWKWARD))
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x + " * 160_000 + "x", "longer than"),
        ("(" * 2000 + "x" + ")" * 2000, "nests"),
        ("I(" + "-" * 2000 + "x)", "nests"),
        (":".join("abcdefghijk"), "expands"),
        ("*".join(f"(a{i} + b{i} + c{i} + d{i})" for i in range(10)), "expands"),
        ("+".join(["*".join("abcdefghij")] * 500), "expands"),
    ],
    ids=["length", "brackets", "signs", "order", "terms", "work"],
)
def test_limits_are_met_quickly(text, message):
    start = time.process_time()
    with pytest.raises(InputError, match=message):
        parse(text)
    assert time.process_time() - start < 3


def test_thousands_of_predictors_are_within_the_limits():
    assert len(parse("y ~ .", table_of("y", *(f"gene_{i}" for i in range(5000)))).terms) == 5001


ATOMS = st.sampled_from([*"xxxzzgg.012", "X", "pi", "`a b`", "0.5", "1e300", "'u'", "raw=T"])
SHAPES = st.sampled_from(
    [f"{{}} {operator} {{}}" for operator in [*"+++-*/:^>,", "**", "==", "&", "|"]]
    + [
        f"{name}({{}})"
        for name in ["", "-", "I", "log", "exp", "C", "scale", "offset", "!", "as.factor", "cbind"]
    ]
    + ["({} | {})", "poly({}, 2)", "I({}*{})", "relevel({}, 'u')", "({} + {})^2"]
)
SIDES = st.recursive(ATOMS, lambda inner: st.builds(str.format, SHAPES, inner, inner), max_leaves=6)
LEFT = st.just("y") | SIDES.map(lambda side: side.replace("x", "y"))
TEXTS = st.text() | st.text("xy01.e~+-*/:^|()`', =") | SIDES | st.builds("{} ~ {}".format, LEFT, SIDES)
TABLE = read_table({name: np.arange(6.0) ** 2 for name in ["x", "y", "z", "a b"]} | {"g": list("uvuvww")})
DATA = complete_rows(TABLE, TABLE.names, text={"g"})


@settings(
    max_examples=400, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(TEXTS)
def test_any_text_is_refused_or_read_and_then_reads_back(text):
    for table in (None, TABLE):
        try:
            formula = parse(text, table)
        except InputError:
            continue
        assert parse(formula.text) == formula
        with contextlib.suppress(InputError):
            design = Design(formula, DATA)
            assert design.matrix(DATA).shape == (6, sum(len(term.labels) for term in design.terms))
            assert len(design.group_values(DATA)) == len(design.groups)
