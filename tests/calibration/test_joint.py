"""The joint test of the cases, on a small share of their data sets. `python -m calibration` has them all."""

import pytest

from calibration.cases import CASES
from calibration.joint import joint_test
from rjmcmc.models.families import FAMILIES


# The one left out spends its time on warm-up, however few the data sets; test_fits.py has users' models.
@pytest.mark.parametrize(
    "name", [name for name, case in CASES.items() if case.in_tests and name != "model-list-models"]
)
def test_the_moves_keep_the_joint_distribution(name):
    found = joint_test(CASES[name], scale=1 / 32)
    assert found.passed, found


def test_every_family_has_a_case():
    assert {getattr(case, "family", None) for case in CASES.values()} >= set(FAMILIES)


def test_a_sampler_that_never_moves_fails(monkeypatch):
    def stay(sampler, rng, position, path):
        path[:] = position

    monkeypatch.setattr(CASES["polynomial"], "advance", stay)
    assert not joint_test(CASES["polynomial"], scale=0.01).passed
