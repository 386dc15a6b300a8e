"""Archives that earlier versions wrote must open, whole, for ever."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import rjmcmc
from rjmcmc.api.open_run import open_run
from rjmcmc.comparison.refits import affordable_refits
from rjmcmc.storage import format1
from rjmcmc.storage.schema import FORMAT_VERSION
from rjmcmc.storage.writing import save
from tests.storage.archives.make import ARCHIVED
from tests.storage.archives.make_version_1_meanings import FORMS, RESUMED_SWEEPS, estimates, results

FOLDER = Path(__file__).with_name("archives")
ARCHIVES = sorted(FOLDER.glob("version_*/*.h5"))


def visit_shares(path):
    """Subsets' probabilities were once their shares of the sweeps, which exact evidences now improve on."""
    run = rjmcmc.load(path)
    shares = run.visits.counts.sum(axis=(0, 1)) / run.sweeps
    is_recorded_so = run.candidates["kind"] == "subsets" and run.candidates["g"] is not None
    return dict(zip(run.names, shares, strict=True)) if is_recorded_so else {}


def test_the_current_version_has_an_archive_of_every_kind():
    assert {path.stem for path in FOLDER.glob(f"version_{FORMAT_VERSION}/*.h5")} == set(ARCHIVED)


@pytest.mark.parametrize("path", ARCHIVES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_an_old_archive_scores_as_it_did_and_can_be_used(path, tmp_path):
    expected = json.loads(path.with_name("expected.json").read_text())[path.stem]
    rows = {row["name"]: row for row in rjmcmc.score(path, refits=0).rows}
    shares = visit_shares(path) if path.parent.name == "version_1" else {}
    assert len(rows) == len(expected)
    for old in expected:
        row = rows[old.pop("name")]
        row["probability"] = shares.get(row["name"], row["probability"])
        np.testing.assert_allclose(
            *(np.array([each[key] for key in old], dtype=float) for each in (row, old)), rtol=1e-6
        )
    assert rjmcmc.summary(path).rows and rjmcmc.predict(path).rows
    if path.stem not in ("models", "components"):  # whose code is checked by this Python's bytecode
        assert rjmcmc.resume(shutil.copy(path, tmp_path), sweeps=150).sweeps == 300


MEANINGS = FOLDER / "version_1" / "meanings"


def code_of(form):
    return FORMS[form] if form == "gamma_model" else None


def assert_same_results(path, form):
    expected = json.loads((MEANINGS / "expected.json").read_text())[form]
    now, shares = results(path, MEANINGS / "new.csv", code_of(form)), visit_shares(path)
    for name, values in now["score"].items():
        values[0] = shares.get(name, values[0])
    for command, rows in now.items():
        assert rows.keys() == expected[command].keys()
        for name, values in rows.items():
            found, old = (np.array(each, dtype=float) for each in (values, expected[command][name]))
            if command == "predict":  # that release ended its search for a quantile within Monte Carlo error
                np.testing.assert_allclose(found[1:], old[1:], atol=0.005 * (old[2] - old[1]), err_msg=name)
                found, old = found[:1], old[:1]
            np.testing.assert_allclose(found, old, rtol=1e-5, atol=1e-9, err_msg=f"{command}: {name}")


@pytest.mark.parametrize("form", FORMS)
def test_format_1_scores_summarises_and_predicts_with_its_old_meaning(form, tmp_path):
    assert_same_results(MEANINGS / f"{form}.h5", form)
    save(rjmcmc.load(MEANINGS / f"{form}.h5"), tmp_path / "current.h5")
    assert_same_results(tmp_path / "current.h5", form)


@pytest.mark.parametrize("form", FORMS)
def test_format_1_resumes_under_its_old_priors(form, tmp_path):
    expected = json.loads((MEANINGS / "expected.json").read_text())[form]["resumed"]
    path = shutil.copy(MEANINGS / f"{form}.h5", tmp_path)
    rjmcmc.resume(path, sweeps=RESUMED_SWEEPS, models=code_of(form))
    found = estimates(path)
    assert found.keys() == expected.keys()
    for name, old in expected.items():
        for key in ("probability", "log_evidence"):
            if old[key] is None:
                assert found[name][key] is None
            else:
                error = np.hypot(old[f"{key}_mcse"], found[name][f"{key}_mcse"])
                assert abs(found[name][key] - old[key]) <= 5 * error + 1e-9, (name, key)


def test_format_1_group_effects_stay_uncorrelated():
    run = rjmcmc.load(MEANINGS / "slopes.h5")
    assert run.candidates["models"][1]["specification"]["formula"] == "y ~ x + (x || g)"
    old = {"formula": "`a ~ | b` | trials(n) ~ I(s == ' | ') + (x | g)", "sigma": "(z | g)", "extra": None}
    new = format1._specification(old | {"name": "m", "family": "binomial", "priors": {}})
    assert new["formula"] == "`a ~ | b` | trials(n) ~ I(s == ' | ') + (x || g)"
    assert new["parameter_formulas"] == {"sigma": "(z || g)"}


def test_a_key_that_the_schema_lacks_is_never_written(tmp_path):
    run = rjmcmc.load(MEANINGS / "gamma.h5")
    run.state["tuning"]["models"][0]["renamed"] = run.state["tuning"]["models"][0].pop("steps")
    with pytest.raises(ValueError, match="renamed"):
        save(run, tmp_path / "run.h5")


def test_subsets_with_no_tuning_have_no_spare_refits():
    run, space = open_run(FOLDER / "version_1" / "subsets.h5")
    assert affordable_refits(run, space, None) == 0
