"""The table of mutants fits the source, and those that are quickest to compile are caught."""

import ast

import pytest

from calibration.cases import CASES
from calibration.mutation import mutants, mutated
from calibration.teeth import mutant_pool, teeth_test


def test_every_mutant_matches_the_source_once_and_names_a_case():
    table = mutants()
    for file in {mutant.file for mutant in table}:
        ast.parse(mutated(file, table))
    assert {mutant.case for mutant in table} <= set(CASES)


@pytest.mark.parametrize("expression", ["{no such text}", "{degree}"])
def test_a_mutant_that_matches_nowhere_or_often_is_refused(expression):
    with pytest.raises(LookupError):
        mutants()[0]._replace(file="samplers/nested.py", expression=expression).span()


def test_the_polynomial_passes_unmutated_and_fails_with_each_term_dropped():
    with mutant_pool(1) as pool:
        found = pool.submit(teeth_test, "polynomial", scale=0.6).result()
    assert found.pop(None).passed
    assert {mutant.term.split(":")[0] for mutant in found} == {"Jacobian", "proposal", "prior"}
    assert [mutant for mutant, each in found.items() if not abs(each.z) > each.limit] == []
