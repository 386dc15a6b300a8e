"""No value that the user typed is dropped."""

import click
import pytest

import rjmcmc
from rjmcmc.cli import fit, main
from tests.support import CARS_CSV, command


def single_valued(group=main, path=()):
    for name, child in group.commands.items():
        if isinstance(child, click.Group):
            yield from single_valued(child, (*path, name))
        for option in child.params:
            if isinstance(option, click.Option) and not option.is_flag and not option.multiple:
                yield (*path, name), option.opts


def test_every_option_that_takes_one_value_refuses_a_second():
    cases = list(single_valued())
    assert (("fit", "subsets"), ["-f", "--formula"]) in cases
    for path, spellings in cases:
        output = command(*path, spellings[0], "1", f"{spellings[-1]}=2", status=2).output
        assert f"{spellings[-1]} takes one value" in output


def test_rival_forms_and_priors_are_refused():
    assert "either --json or --csv" in command("summary", "run.h5", "--json", "--csv", status=2).output
    priors = ["--prior", "speed=normal(0,1)", "--prior", " speed ~ normal(0,2)"]
    assert "two priors" in command("fit", "regression", CARS_CSV, *priors, status=2).output


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("-f y~a --family poisson -f y~b --family student", {"y~a": "poisson", "y~b": "student"}),
        (
            "-f y~a --family poisson --family student",
            {"y~a (poisson)": "poisson", "y~a (student)": "student"},
        ),
        ("-f y~a -f y~b --family poisson", {"y~a": "poisson", "y~b": "poisson"}),
        ("-f y~a -f y~b", {"y~a": None, "y~b": None}),
    ],
)
def test_families_pair_with_formulas(typed, expected, monkeypatch):
    given = []
    monkeypatch.setitem(fit.callback.__globals__, "_fit", lambda candidates, **_: given.append(candidates))
    command("fit", "regression", CARS_CSV, *typed.split())
    assert {each.name: each.family for each in given[0].specifications} == expected


def test_families_that_cannot_be_paired_are_refused():
    with pytest.raises(rjmcmc.InputError, match="3 formulas and 2 families"):
        rjmcmc.Regression("y ~ a", "y ~ b", "y ~ c", family=["normal", "student"])
    with pytest.raises(rjmcmc.InputError, match="family of its own"):
        rjmcmc.Regression({"a": {"formula": "y ~ a", "family": "gamma"}}, family=["normal", "student"])
