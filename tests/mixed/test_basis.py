"""The default prior of correlated effects must not depend on how they were written."""

import numpy as np
import pytest

from rjmcmc.formulas import Design, parse
from rjmcmc.models.mixed.basis import prior_basis
from rjmcmc.models.regression.formula_data import take
from rjmcmc.tables.sources import read_table


def basis_of(effects):
    rng, formula = np.random.default_rng(0), parse(f"y ~ {effects}")
    x, noise, y = rng.normal(size=(3, 90))
    table = {"g": np.arange(90) // 6, "f": rng.choice(list("abc"), 90), "x": x, "w": x + noise, "y": y}
    data = take(read_table(table), [formula], [False])
    design = Design(formula, data)
    columns = np.column_stack([values for _, values in design.group_values(data)])
    basis, transform = prior_basis(design.groups, columns)
    np.testing.assert_allclose(columns @ transform, basis, atol=1e-9)
    return basis


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("x + w", "I(3 - 2 * w) + x"),
        ("f", "relevel(f, 'c')"),
        ("f", "0 + f"),
        ("x + f", "0 + f + I(x + 50)"),
        ("x * w", "w * I(x + 50)"),
        ("x + I(x^2)", "I(x + 50) + I((x + 50)^2)"),
    ],
)
def test_two_spellings_give_the_same_columns_but_for_order_and_sign(first, second):
    overlap = np.abs(basis_of(f"({first} | g)").T @ basis_of(f"({second} | g)")) / 90
    np.testing.assert_allclose(overlap.max(axis=0), 1, atol=1e-8)
    np.testing.assert_allclose(overlap.sum(axis=1), 1, atol=1e-8)
