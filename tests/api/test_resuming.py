import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rjmcmc
from benchmarks.common.kinds import DATA, KINDS, contents
from rjmcmc.api import running
from rjmcmc.errors import ArchiveError, InputError
from rjmcmc.storage.destination import claimed
from tests.support import EXAMPLES, GALAXY_CSV, command, notes, strict_json

SMALL = {"seed": 1, "chains": 2, "draws": 40}


def interrupted(monkeypatch, kind, path, when, **options):
    """Stop a fit as Ctrl-C would, just after it has saved a checkpoint of some stage."""
    real = running.save

    def save(run, *arguments):
        real(run, *arguments)
        if {"start": True, "warm-up": "teams" in run.state, "draws": run.has_draws}[when]:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(running, "save", save)
        patch.setattr("rjmcmc.samplers.chain._VALUES_IN_A_BLOCK", 2**13)  # so that a short run pauses
        rjmcmc.sample(KINDS[kind], DATA, output=path, checkpoint_seconds=1e-9, **SMALL, **options)


@pytest.mark.parametrize("kind", KINDS)
def test_a_resumed_run_equals_an_unbroken_one(kind, tmp_path, monkeypatch):
    unbroken = contents(rjmcmc.sample(KINDS[kind], DATA, precision=0.02, **SMALL))
    for when in ("start", "warm-up", "draws"):
        path = tmp_path / f"{when}.h5"
        interrupted(monkeypatch, kind, path, when, precision=0.02)
        score = rjmcmc.score(path, refits=0)
        assert not score.converged and "unfinished" in notes(score) and "UNFINISHED" in score.table()
        rjmcmc.resume(path, models=KINDS[kind])
        assert contents(rjmcmc.load(path)) == unbroken


@pytest.mark.parametrize("kind", ["polynomial", "mixture", "subsets"])
def test_extending_equals_asking_for_the_total_at_once(kind):
    short = rjmcmc.sample(KINDS[kind], DATA, sweeps=700, **SMALL)
    assert contents(rjmcmc.resume(short, sweeps=2000)) == contents(
        rjmcmc.sample(KINDS[kind], DATA, sweeps=2000, **SMALL)
    )
    with pytest.raises(InputError, match="already made 700"):
        rjmcmc.resume(short, sweeps=500)


def test_a_finer_precision_is_reached(tmp_path):
    rjmcmc.sample(KINDS["mixture"], DATA, output=tmp_path / "run.h5", sweeps=200, **SMALL)
    found = strict_json(command("resume", tmp_path / "run.h5", "--precision", 0.003, "--json").stdout)
    assert max(row["probability_mcse"] for row in found["models"]) <= 0.003


def test_users_models_resume_only_with_their_code(tmp_path, monkeypatch):
    interrupted(monkeypatch, "models", tmp_path / "run.h5", "warm-up")
    with pytest.raises(InputError, match="--models"):
        rjmcmc.resume(tmp_path / "run.h5")
    assert not rjmcmc.load(tmp_path / "run.h5").finished


def test_a_second_writer_is_refused_but_a_reader_is_not(tmp_path):
    path = tmp_path / "run.h5"
    rjmcmc.sample(KINDS["polynomial"], DATA, output=path, sweeps=100)
    with claimed(path, overwrite=True):
        assert rjmcmc.load(path).sweeps == 400
        with pytest.raises(ArchiveError, match="Another run is writing"):
            rjmcmc.resume(path, sweeps=200)


def test_leftovers_of_a_killed_run_are_cleared(tmp_path):
    for name in (".run.h5.lock", ".run.h5.0123abcd.partial"):
        (tmp_path / name).write_text("")
    rjmcmc.sample(KINDS["polynomial"], DATA, output=tmp_path / "run.h5", sweeps=100)
    assert [path.name for path in tmp_path.iterdir()] == ["run.h5"]


def test_overwriting_keeps_the_old_archive_until_there_are_draws(tmp_path, monkeypatch):
    path = tmp_path / "run.h5"
    rjmcmc.sample(KINDS["polynomial"], DATA, output=path, sweeps=100)
    interrupted(monkeypatch, "mixture", path, "start", overwrite=True)
    assert rjmcmc.load(path).has_draws and rjmcmc.load(path).candidates["kind"] == "mixture"


def test_ctrl_c_leaves_a_checkpoint_that_scores(tmp_path, galaxy_run):
    path = tmp_path / "run.h5"
    fit = [
        "fit",
        "mixture",
        GALAXY_CSV,
        "--y",
        "velocity",
        "-o",
        path,
        "--sweeps",
        10**9,
        "--checkpoint-seconds",
        0.2,
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "rjmcmc", *map(str, fit)], stderr=subprocess.PIPE, text=True
    ) as process:
        while process.poll() is None and not (path.exists() and rjmcmc.load(path).has_draws):
            time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=60)[1]
    assert process.returncode == 130 and "rjmcmc resume" in errors and "Traceback" not in errors
    assert "UNFINISHED" in command("score", path, "--refits", 0, status=3).stdout


def test_a_short_stress_run_finds_no_fault():
    options = ["--kills", "6", "--flips", "25", "--truncations", "5", "--kinds", "polynomial"]
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks", "stress", *options],
        cwd=EXAMPLES.parent,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "'refused'" in done.stdout, done.stdout + done.stderr


@settings(max_examples=12, derandomize=True, deadline=None, database=None)
@given(
    names=st.lists(
        st.text(min_size=1, max_size=12).filter(str.strip),
        min_size=2,
        max_size=2,
        unique_by=lambda t: t.strip().casefold(),
    ),
    scale=st.sampled_from([1e-30, 1.0, 1e30]),
    chains=st.integers(1, 3),
)
def test_any_run_survives_the_archive(tmp_path_factory, names, scale, chains):
    data, path = (
        {names[0]: DATA["x"], names[1]: scale * np.asarray(DATA["y"])},
        tmp_path_factory.mktemp("any") / "run.h5",
    )
    run = rjmcmc.sample(rjmcmc.Polynomial(*names, max_degree=1), data, output=path, chains=chains, sweeps=30)
    assert contents(rjmcmc.load(path)) == contents(run)
