"""Results reach standard output whole, or the command fails."""

import subprocess

import pytest
from click.testing import CliRunner

from rjmcmc.cli import main
from rjmcmc.errors import RjmcmcError
from rjmcmc.inference import checkpoints
from testbed.harms import CARS_FIT, command_line, environment, run_apart
from tests.support import command


@pytest.mark.parametrize(("length", "usual_status"), [([], 0), (["--sweeps", 20], 3)])
def test_a_fit_prints_its_results_though_the_archive_fails(tmp_path, monkeypatch, length, usual_status):
    def save(*_):
        raise RjmcmcError("Could not write it.")

    monkeypatch.setattr(checkpoints, "save", save)
    failed = command(*CARS_FIT, *length, "-o", tmp_path / "run.h5", status=1)
    assert failed.stdout == command(*CARS_FIT, *length, status=usual_status).stdout
    assert failed.stderr.endswith("Error: Could not write it.\n")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_that_is_cut_short_is_an_error(tmp_path, cars_archive, unbuffered):
    with (tmp_path / "out.csv").open("w") as file:
        summary = command_line("summary", cars_archive, "--csv")
        done = run_apart(summary, largest_file=100, stdout=file, PYTHONUNBUFFERED=unbuffered)
    assert done.returncode == 1
    assert done.stderr.endswith("Error: Could not write to standard output: file too large.\n")


def test_a_closed_output_is_an_error():
    closed = ["sh", "-c", '"$@" >&-', "sh", *command_line("--version")]
    done = subprocess.run(closed, env=environment(), stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "standard output, which is closed" in done.stderr


@pytest.mark.parametrize(("encoding", "sign"), [("cp1252", "±"), ("iso8859-5", "+/-")])
def test_output_survives_a_narrow_encoding(tmp_path, encoding, sign):
    (table := tmp_path / "table.csv").write_text("x,λ≤\n1,2\n2,4.5\n3,6.1\n4,7.7\n5,10.2\n", encoding="utf-8")
    fit = ["fit", "polynomial", str(table), "--x", "x", "--y", "λ≤", "--max-degree", "1", "--seed", "1"]
    done = CliRunner(charset=encoding).invoke(main, fit, catch_exceptions=False)
    assert done.exit_code == 0 and sign in done.stdout and "\\u03bb<=" in done.stdout
