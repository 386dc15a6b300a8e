"""Known standard errors, predictions for the population, and what `summary` prints of groups."""

import numpy as np
import pytest

import rjmcmc
from calibration.hierarchy import PRIORS, log_evidence, simulated
from rjmcmc.errors import InputError, ModelError
from rjmcmc.formulas import parse
from rjmcmc.results import summary as layout
from testbed.kinds import DATA, KINDS
from tests.support import assert_same, assert_within_mcse, column, command, notes, strict_json

STUDIES = simulated(studies=8)
_rng = np.random.default_rng(0)
GROUPED = {"g": np.arange(120) % 30, "a": _rng.normal(size=120), "b": _rng.normal(size=120)}
GROUPED["y"] = GROUPED["a"] + _rng.normal(size=30)[GROUPED["g"]] + _rng.normal(size=120)
FORMULAS = "y ~ (1 | g) + b:a + a + b + offset(b)", "y ~ a + (1 | g)", "y ~ 1"
QUICK = {"seed": 1, "sweeps": 200, "draws": 50}


@pytest.fixture(scope="module")
def meta():
    return rjmcmc.sample(rjmcmc.Regression("y | se(se) ~ 1 + (1 | study)", priors=PRIORS), STUDIES, seed=1)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    path = tmp_path_factory.mktemp("grouped") / "run.h5"
    rjmcmc.sample(rjmcmc.Regression(FORMULAS), GROUPED, output=path, **QUICK)
    return path


def test_a_meta_analysis_has_the_evidence_of_quadrature(meta):
    exact = log_evidence(STUDIES, np.arange(8))
    assert_within_mcse(rjmcmc.score(meta, refits=0).rows, "log_evidence", exact, largest_error=0.05)


@pytest.mark.parametrize(
    ("left", "plain", "errors", "family"),
    [
        ("y | se(SE, sigma = FALSE)", "y", "se", "student"),
        ("exp(y) | se(sqrt(se))", "exp(y)", "sqrt(se)", "gaussian"),
    ],
)
def test_se_is_short_for_a_formula_for_sigma(left, plain, errors, family):
    short = rjmcmc.Regression({"m": f"{left} ~ 1"}, family=family)
    long = rjmcmc.Regression({"m": f"{plain} ~ 1"}, family=family, sigma=f"0 + offset(log({errors}))")
    first, second = (rjmcmc.sample(each, STUDIES, **QUICK) for each in (short, long))
    assert_same([first.candidates, first.within], [second.candidates, second.within])


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y | se(se, sigma = TRUE) ~ 1", {}, r"add \(1 \| study\)"),
        ("y | se(0.1) ~ 1", {}, "another column"),
        ("y | se(y) ~ 1", {}, "another column"),
        ("y | se(se) + trials(study) ~ 1", {}, "cannot be read"),
        ("y | se(se) | se(se) ~ 1", {}, "cannot be read"),
        ("y | se(study) ~ 1", {}, "row 1: a standard error must be above 0"),
        ("y | se(se) ~ 1", {"family": "gamma"}, "normal or student"),
        ("y | se(se) ~ 1", {"sigma": "1"}, "already gives sigma"),
    ],
)
def test_bad_standard_errors_are_refused(formula, options, words):
    with pytest.raises((InputError, ModelError), match=words):
        rjmcmc.sample(rjmcmc.Regression(formula, **options), STUDIES)


def test_se_is_never_ignored():
    subsets = rjmcmc.sample(rjmcmc.Subsets("y | se(se) ~ study"), STUDIES, **QUICK)
    rows = rjmcmc.predict(subsets, {"study": [3, 3], "se": [0.1, 5.0]}).rows
    assert column(rows, "sd") == pytest.approx(np.hypot(column(rows, "mean_sd"), [0.1, 5.0]))
    with pytest.raises(ModelError, match="cannot take se"):
        rjmcmc.power(STUDIES, null="y | se(se) ~ 1", alternative="y | se(se) ~ study", truth={})
    assert parse(parse("y|se(s)~x").text).response.standard_errors == "s"


def test_without_standard_errors_only_the_mean_is_predicted(meta):
    whole = rjmcmc.predict(meta, {"study": [0, 3], "se": [0.1, 0.2]})
    bare = rjmcmc.predict(meta, {"study": [0, 3]})
    for key in ("mean", "mean_mcse", "mean_sd"):
        assert column(bare.rows, key) == pytest.approx(column(whole.rows, key))
    assert column(whole.rows, "sd") == pytest.approx(np.hypot(column(whole.rows, "mean_sd"), [0.1, 0.2]))
    assert all(row[key] is None for row in bare.rows for key in ("sd", "lower", "upper"))
    assert "no 'se'" in notes(bare) and "mean" in bare.table()
    (pooled,) = rjmcmc.predict(meta, {"any": [1]}, population=True).rows
    assert pooled["mean"] == pytest.approx(meta.within[0].variables["Intercept"].mean())


def test_the_population_has_every_group_effect_at_zero(archive, tmp_path):
    mean = {name: values.mean() for name, values in rjmcmc.load(archive).within[0].variables.items()}
    (product,) = (value for name, value in mean.items() if ":" in name)

    def curve(a, b):
        return mean["Intercept"] + mean["a"] * a + (mean["b"] + 1) * b + product * a * b

    fitted = rjmcmc.predict(archive, model=FORMULAS[0], population=True)
    assert column(fitted.rows, "mean") == pytest.approx(curve(GROUPED["a"], GROUPED["b"]))
    (tmp_path / "new.csv").write_text("a,b\n1,0.5\n")
    options = "--data", tmp_path / "new.csv", "--model", FORMULAS[0], "--json"
    (row,) = strict_json(command("predict", archive, "--population", *options).stdout)["rows"]
    assert row["mean"] == pytest.approx(curve(1, 0.5))
    assert "'g'" in command("predict", archive, *options, status=2).stderr
    assert "every group effect at 0" in command("predict", archive, "--population").stdout


def test_subsets_have_a_population_too_even_once_they_are_scored():
    run = rjmcmc.sample(rjmcmc.Subsets("y ~ a + b + (1 | g)"), GROUPED, **QUICK)
    assert "Not shown" in rjmcmc.summary(run).table() and rjmcmc.score(run, refits=0).averaged["waic"]
    mean = {name: values.mean() for name, values in run.posterior.variables.items()}
    (row,) = rjmcmc.predict(run, {"a": [1], "b": [2]}, population=True).rows
    assert row["mean"] == pytest.approx(mean["Intercept"] + mean["a"] + 2 * mean["b"])


def test_only_formulas_have_a_population():
    with pytest.raises(InputError, match="--population"):
        rjmcmc.predict(rjmcmc.sample(KINDS["polynomial"], DATA, **QUICK), population=True)


def test_group_effects_are_printed_on_request_and_hide_no_candidate(archive):
    brief, whole = (command("summary", archive, *more).stdout for more in ([], ["--groups"]))
    assert brief.count("1|g[") == 0 and "Not shown: 60 single group effects" in brief and "sd(g)" in brief
    assert whole.count("1|g[") == 60 and "Not shown" not in whole
    for printed in (brief, whole):
        assert sum(line.startswith("[") for line in printed.splitlines()) == len(FORMULAS)
    rows = strict_json(command("summary", archive, "--json").stdout)["rows"]
    assert rows == rjmcmc.summary(archive, groups=True).rows
    assert sum(row["parameter"].startswith("1|g[") for row in rows) == 60


def test_effects_that_are_not_printed_are_not_summarised(archive, monkeypatch):
    seen, summarise = [], layout.parameter_rows
    monkeypatch.setattr(
        layout, "parameter_rows", lambda draws, level: seen.extend(draws) or summarise(draws, level)
    )
    assert "sd(g)" in repr(rjmcmc.summary(archive))
    assert "sd(g)" in seen and not any(label.startswith("1|g[") for label in seen)
