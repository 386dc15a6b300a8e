"""The command line, as a user meets it."""

import csv
import os
import subprocess
import sys

import pytest

from rjmcmc.inference.driver import Driver
from tests.support import CARS_CSV, GALAXY_CSV, command, strict_json

CARS = ("fit", "polynomial", CARS_CSV, "--x", "speed", "--y", "dist", "--seed", 1)
XY = ("--x", "x", "--y", "y")


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def no_sampling(monkeypatch):
    monkeypatch.setattr(Driver, "advance", lambda *_: pytest.fail("sampling began"))


def test_fit_prints_what_score_prints_with_notes_apart(cars_score):
    fitted, scored = command(*CARS, "-o", "cars.h5"), command("score", "cars.h5")
    assert fitted.stdout == scored.stdout == cars_score.table() + "\n"
    assert "Note" in scored.stderr


def test_score_json_is_strict_and_has_the_promised_keys(galaxy_archive):
    found = strict_json(command("score", galaxy_archive, "--json").stdout)
    assert found["observations"] == 82
    assert [row["size"] for row in found["models"]] == list(range(1, 31))
    assert found["diagnostics"].keys() >= {"converged", "sweeps", "model_ess", "max_rhat"}
    criteria = {"mean_deviance", "p_dic", "dic", "p_v", "dic_v", "lppd", "p_waic", "waic", "p_waic_mean"}
    criteria |= {"waic_mean", "elpd_loo", "elpd_loo_se", "p_loo", "elpd_diff", "elpd_diff_se", "high_k"}
    criteria |= {"elpd_is", "elpd_tis", "elpd_psis", "loss_g", "loss_p", "loss"}
    assert found["averaged"].keys() >= criteria
    for row in found["models"]:
        assert row.keys() >= criteria | {
            "probability",
            "probability_mcse",
            "log_bayes_factor",
            "log_evidence",
        }


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("summary", {"model", "parameter", "mean", "sd", "q5", "q50", "q95", "ess", "rhat"}),
        ("predict", {"speed", "mean", "mean_sd", "sd", "lower", "upper"}),
    ],
)
def test_json_and_csv_hold_the_same_rows(cars_archive, name, keys):
    rows = strict_json(command(name, cars_archive, "--model", 1, "--json").stdout)["rows"]
    lines = csv.DictReader(command(name, cars_archive, "--model", 1, "--csv").stdout.splitlines())
    assert rows[0].keys() >= keys
    assert list(lines) == [{key: str(value) for key, value in row.items()} for row in rows]


def test_new_rows_can_come_from_standard_input(cars_archive):
    printed = command("predict", cars_archive, "--data", "-", "--json", stdin="speed\n21\n").stdout
    assert [row["mean"] for row in strict_json(printed)["rows"]] == [pytest.approx(64.6, abs=0.3)]


def test_an_unconverged_run_is_saved_marked_and_exits_with_3():
    fit = ("fit", "mixture", GALAXY_CSV, "--y", "velocity", "--sweeps", 50, "--seed", 1, "-o", "short.h5")
    assert "NOT CONVERGED" in command(*fit, status=3).stdout
    assert not strict_json(command("score", "short.h5", "--json", status=3).stdout)["diagnostics"][
        "converged"
    ]


BAD_TABLES = {
    "unknown column": ("x,yy\n1,2\n2,3\n3,5\n", ["'y'", "'yy'"]),
    "text": ("x,y\n1,2\n2,three\n3,5\n4,4\n", ["'three'", "row 3"]),
    "infinity": ("x,y\n1,2\n2,3\n3,inf\n4,4\n", ["'inf'", "row 4"]),
    "empty file": ("", ["empty"]),
    "header only": ("x,y\n", ["no rows"]),
    "empty column": ("x,y\n1,\n2,\n3,\n", ["'y'", "no row"]),
    "constant": ("x,y\n1,2\n2,2\n3,2\n", ["'y'", "constant"]),
    "two rows": ("x,y\n1,2\n2,3\n", ["at least 3"]),
    "huge": ("x,y\n1,2e200\n2,3\n3,4\n", ["'y'", "units"]),
}


@pytest.mark.parametrize("kind", [("polynomial", *XY), ("mixture", "--y", "y")], ids=lambda kind: kind[0])
@pytest.mark.parametrize(("text", "words"), BAD_TABLES.values(), ids=BAD_TABLES)
def test_a_bad_table_gets_a_message_and_no_file(tmp_path, kind, text, words):
    (tmp_path / "t.csv").write_text(text)
    result = command("fit", *kind, "t.csv", "-o", "out.h5", status=2)
    assert all(word in result.stderr.lower() for word in words), result.stderr
    assert result.stdout == ""
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "absent/run.h5"], "Cannot write absent/run.h5"),
        (["-o", "."], "is a folder"),
        (["-o", "t.csv", "--overwrite"], "is an input"),
        (["--criteria", "wiac"], "Did you mean 'waic'"),
        (["--max-degree", "-1"], "from 0 to 30"),
        (["--g", "0"], "above 0"),
        (["--x", "y"], "is repeated"),
    ],
)
def test_bad_options_are_found_before_sampling(tmp_path, no_sampling, options, message):
    (tmp_path / "t.csv").write_text("x,y\n1,2\n2,3\n3,5\n")
    assert message in command("fit", "polynomial", "t.csv", *XY, *options, status=2).stderr


def test_x_and_y_must_differ(no_sampling):
    result = command("fit", "polynomial", "-", "--x", "y", "--y", "y", stdin="x,y\n1,2\n2,3\n", status=2)
    assert "both the column" in result.stderr


def test_unidentified_degrees_and_incomplete_rows_are_left_out_and_named():
    table = "x,y,unused\n1,2,\n1,3,a\n2,5,a\n2,,a\n,4,a\n2,4,a\n3,9,a\n3,8,a\n"
    fit = ("fit", "polynomial", "-", *XY, "--max-degree", 5, "--seed", 1)
    found = strict_json(command(*fit, "--json", stdin=table).stdout)
    assert (found["observations"], found["dropped_rows"]) == (6, 2)
    assert [row["size"] for row in found["models"]] == [0, 1, 2]
    assert any("degree 3, degree 4, degree 5" in note["text"] for note in found["notes"])
    assert "2 incomplete left out" in command(*fit, stdin=table).stdout


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return done


def test_help_imports_nothing_heavy():
    done = python(
        "import sys; from rjmcmc.cli import main\n"
        "main(['--help'], standalone_mode=False); main(['fit', 'mixture', '--help'], standalone_mode=False)\n"
        "assert not {'numba', 'numpy', 'h5py', 'pandas', 'scipy'} & set(sys.modules)"
    )
    assert "--max-components" in done.stdout


def test_only_the_first_run_compiles_and_it_says_so(tmp_path):
    code = (
        "import rjmcmc\n"
        "data = {'x': [1, 2, 3], 'y': [1, 3, 2]}\n"
        "rjmcmc.sample(rjmcmc.Polynomial('x', 'y'), data, sweeps=20, progress=True)"
    )
    first, second = (python(code, NUMBA_CACHE_DIR=str(tmp_path), TTY_COMPATIBLE="1") for _ in range(2))
    assert first.stderr.count("Compiling") == 1
    assert "Compiling" not in second.stderr
    assert "Sampling" in second.stderr and second.stdout == ""
