"""Regressions as a user meets them: responses, mistakes, new rows, archives and studies."""

import re
import runpy
from functools import partial

import numpy as np
import pytest

import rjmcmc
from rjmcmc import InputError, Regression, Subsets
from tests.regression.data import TABLE
from tests.support import EXAMPLES, assert_within_mcse, column, command, notes, strict_json

QUICK = {"seed": 1, "sweeps": 500, "draws": 200}


def bound(candidates, table=TABLE):
    return candidates.bind(rjmcmc.read_table(table))


@pytest.mark.parametrize("no, yes", [("no", "yes"), (False, True), ("FALSE", "TRUE"), ("dead", "live")])
def test_a_response_of_two_words_is_bernoulli_and_its_success_is_named(no, yes):
    space = bound(Regression("outcome ~ x"), TABLE.assign(outcome=np.where(TABLE["z"] > 0, yes, no)))
    assert space.members[0].family.name == "bernoulli"
    assert list(space.observed) == list(TABLE["z"] > 0)
    assert f"'{yes}' is the success".lower() in " ".join(space.data.notes).lower()


def test_perfect_separation_gives_a_finite_posterior_and_a_note():
    run = rjmcmc.sample(Regression({"m": "high ~ x"}), TABLE.assign(high=TABLE["x"] > 10), seed=1)
    score = rjmcmc.score(run, refits=0)
    assert score.converged and "separate the outcomes" in notes(score, "m")
    assert np.abs(column(rjmcmc.summary(run).rows, "mean")).max() < 100
    assert not bound(Regression("answer ~ x")).notes


def test_a_collinear_column_is_fixed_at_zero_and_costs_no_evidence():
    candidates = Regression({"both": "y ~ x + twice", "one": "y ~ x"})
    score = rjmcmc.score(rjmcmc.sample(candidates, TABLE.assign(twice=2 * TABLE["x"]), seed=1), refits=0)
    assert_within_mcse(score.rows, "probability", 0.5, largest_error=0.005)
    assert "Fixed at 0" in notes(score, "both")


def test_every_candidate_has_the_same_rows():
    space = bound(Regression("y ~ x", "y ~ z"), TABLE.assign(z=TABLE["z"].mask(TABLE.index < 3)))
    assert (len(space.data), space.data.dropped) == (57, 3)


@pytest.mark.parametrize(
    "candidates, message",
    [
        (Regression("z ~ x", family="gamma"), r"above 0, but 'z' is .* in row \d"),
        (Regression("y ~ x", family="poisson"), "whole number .* in row 1"),
        (Regression("count | trials(trials) ~ x"), r"Row \d+ has \d+ successes"),
        (Regression("f ~ x"), "3 different values"),
        (Regression("y ~ x", "count ~ x"), "only models of one column"),
        (Regression("y ~ x", priors={"q": "normal(0, 1)"}), "no such parameter"),
        (Regression("y ~ x", priors={"sigma": "normal(3, 1)"}), "lies above 0"),
        (Regression("answer ~ x", sigma="z"), "has no sigma"),
        (
            Regression({"a": "count ~ x", "b": {"formula": "count ~ x", "family": "poisson"}}),
            "cannot be compared",
        ),
        (Regression("line ~ x"), "fits every row exactly"),
        (Subsets("line ~ x + z", "student"), "fits every row exactly"),
    ],
)
def test_mistakes_are_named(candidates, message):
    with pytest.raises(InputError, match=message):
        bound(candidates, TABLE.assign(line=2 * TABLE["x"] + 1))


def test_an_unseen_group_is_a_new_group_and_an_unseen_level_is_named():
    run = rjmcmc.sample(Regression("y ~ (1 | f)"), TABLE, **QUICK)
    predicted = rjmcmc.predict(run, {"f": ["a", "new"]})
    known, new = column(predicted.rows, "mean_sd")
    assert new > 2 * known and "new group" in notes(predicted)
    with pytest.raises(InputError, match="'new'"):
        rjmcmc.predict(rjmcmc.sample(Regression("y ~ f"), TABLE, **QUICK), {"f": ["a", "new"]})


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
@pytest.mark.parametrize(
    "candidates",
    [
        Regression("y ~ x*f + I(`côté a.b`/2)", "log(y) ~ x + (x | f)", sigma="f"),
        Subsets("y ~ x*f + I(`côté a.b`/2)"),
        rjmcmc.Polynomial("x", "count", 2, family="poisson"),
    ],
    ids=["regression", "subsets", "degrees"],
)
def test_an_archive_gives_the_same_results_and_opens_in_arviz(candidates, tmp_path):
    import arviz

    table, path = TABLE.rename(columns={"z": "côté a.b"}), tmp_path / "run.h5"
    run = rjmcmc.sample(candidates, table, output=path, **QUICK)
    for result in (
        partial(rjmcmc.score, refits=0),
        rjmcmc.summary,
        partial(rjmcmc.predict, data=table.head(3)),
    ):
        assert str(result(path)) == str(result(run))
    assert rjmcmc.summary(path).priors
    assert arviz.from_netcdf(path).posterior["Intercept"].shape == (4, 200)


@pytest.mark.parametrize("kind", [Regression, Subsets])
def test_default_priors_are_printed_to_six_digits(kind):
    printed = " ".join(rjmcmc.summary(rjmcmc.sample(kind("y ~ x", family="student"), TABLE, **QUICK)).priors)
    assert "sigma ~ exponential(" in printed
    assert max(len(number.replace(".", "").lstrip("0")) for number in re.findall(r"[\d.]+", printed)) == 6


def test_a_study_takes_its_defaults_from_the_command_line(tmp_path):
    TABLE.to_csv(table := tmp_path / "table.csv", index=False)
    study, run = tmp_path / "study.toml", tmp_path / "run.h5"
    study.write_text(
        '[usual]\nformula = "y ~ x"\n[own]\nformula = "y ~ x"\npriors = { x = "normal(0, 3)" }\n'
    )
    options = ["--prior", "x=normal(0,2)", "--seed", 1, "-o", run, "--json"]
    printed = strict_json(command("fit", "regression", table, "--models", study, *options).stdout)
    assert [row["name"] for row in printed["models"]] == ["usual", "own"]
    assert {"usual: x ~ normal(0, 2)", "own: x ~ normal(0, 3)"} <= set(rjmcmc.summary(run).priors)


def test_the_stutter_study_names_eleven_models_of_the_simulated_table():
    table = runpy.run_path(str(EXAMPLES / "stutter" / "simulate.py"))["simulate"](profiles=20)
    space = bound(Regression.from_toml(EXAMPLES / "stutter" / "study.toml"), table)
    assert [member.parameters.count for member in space.members] == [
        33,
        48,
        33,
        48,
        65,
        33,
        48,
        34,
        49,
        65,
        67,
    ]
