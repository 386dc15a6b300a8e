import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rjmcmc
from rjmcmc.errors import ArchiveError, InputError
from rjmcmc.inference import checkpoints
from rjmcmc.storage.locking import claimed
from testbed.kinds import DATA, KINDS, contents
from tests.support import EXAMPLES, command, notes, strict_json

SMALL = {"seed": 1, "chains": 2, "draws": 40}


def interrupted(monkeypatch, kind, path, when, **options):
    """Stop a fit as Ctrl-C would, just after it has saved a checkpoint of some stage."""
    real = checkpoints.save

    def save(run, *arguments):
        real(run, *arguments)
        if {"start": True, "warm-up": "chain_groups" in run.state, "draws": run.has_draws}[when]:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints, "save", save)
        patch.setattr("rjmcmc.inference.chain._VALUES_IN_A_BLOCK", 2**13)  # so that a short run pauses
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


@pytest.mark.parametrize("when", ["start", "draws"])
@pytest.mark.parametrize("resumed", ["run.h5", "run.h5.unfinished"])
def test_overwriting_keeps_the_old_archive_until_the_new_run_ends(tmp_path, monkeypatch, when, resumed):
    path, options = tmp_path / "run.h5", {"overwrite": True, "sweeps": 3000}
    rjmcmc.sample(KINDS["polynomial"], DATA, output=path, sweeps=100)
    path.chmod(0o600)
    old = path.read_bytes()
    interrupted(monkeypatch, "mixture", path, when, **options)
    assert path.read_bytes() == old
    assert (tmp_path / "run.h5.unfinished").stat().st_mode == path.stat().st_mode
    assert "is the older run" in command("summary", path).stderr
    rjmcmc.resume(tmp_path / resumed)
    assert contents(rjmcmc.load(path)) == contents(rjmcmc.sample(KINDS["mixture"], DATA, **SMALL, **options))
    assert list(tmp_path.iterdir()) == [path]


def test_checkpoints_outlive_the_archive_they_were_to_replace(tmp_path, monkeypatch):
    (path := tmp_path / "run.h5").touch()
    interrupted(monkeypatch, "mixture", path, "draws", overwrite=True, sweeps=3000)
    path.unlink()
    with pytest.raises(ArchiveError, match="unfinished already exists"):
        rjmcmc.sample(KINDS["polynomial"], DATA, output=path)
    with pytest.raises(ArchiveError, match="kept for checkpoints"):
        rjmcmc.sample(KINDS["polynomial"], DATA, output=tmp_path / "other.unfinished")
    assert rjmcmc.resume(path).sweeps == 6000


def test_a_short_stress_run_finds_no_fault():
    options = ["--kills", "6", "--flips", "25", "--truncations", "5", "--kinds", "polynomial"]
    options += ["--interrupts", "2", "--harms", "damage", "full-disk", "kills", "interrupts", "overwrites"]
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
