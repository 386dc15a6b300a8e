"""What a run leaves on disk when saving it is difficult."""

import os
from pathlib import Path

import pytest

import rjmcmc
from rjmcmc.errors import ArchiveError, RjmcmcError
from rjmcmc.inference import checkpoints
from testbed.kinds import DATA, KINDS, contents


def fit(path, **options):
    return rjmcmc.sample(KINDS["polynomial"], DATA, output=path, seed=1, sweeps=100, **options)


def test_a_full_disk_leaves_a_checkpoint_of_warm_up(tmp_path, monkeypatch):
    real = checkpoints.save

    def save(run, *arguments):
        if run.has_draws:
            raise RjmcmcError("no space left on device")
        real(run, *arguments)

    with monkeypatch.context() as patch, pytest.raises(RjmcmcError, match="no space"):
        patch.setattr(checkpoints, "save", save)
        fit(tmp_path / "run.h5", checkpoint_seconds=1e-9)
    assert rjmcmc.resume(tmp_path / "run.h5").sweeps == 400


def test_a_run_outlasts_failed_checkpoints(tmp_path, monkeypatch, capsys):
    real = checkpoints.save

    def save(run, *arguments):
        if not run.finished:
            raise RjmcmcError("No space is left.")
        real(run, *arguments)

    monkeypatch.setattr(checkpoints, "save", save)
    fit(tmp_path / "run.h5", checkpoint_seconds=1e-9)
    assert rjmcmc.load(tmp_path / "run.h5").finished
    assert capsys.readouterr().err.count("A checkpoint was not saved. No space is left.") == 1


def test_a_name_taken_during_the_run_gives_one_spare_archive(tmp_path, monkeypatch):
    real, path = checkpoints.save, tmp_path / "run.h5"

    def save(*arguments):
        path.write_text("theirs")
        real(*arguments)

    monkeypatch.setattr(checkpoints, "save", save)
    with pytest.raises(RjmcmcError, match="appeared") as failure:
        fit(path, checkpoint_seconds=1e-9)
    (spare,) = set(tmp_path.iterdir()) - {path}
    assert path.read_text() == "theirs" and spare.name in str(failure.value)
    assert contents(rjmcmc.load(spare)) == contents(failure.value.run)


def test_a_save_waits_for_a_reader_that_blocks_it(tmp_path, monkeypatch):
    real, refusals = Path.replace, [PermissionError(13, "in use")] * 2

    def replace(source, target):
        if refusals:
            raise refusals.pop()
        return real(source, target)

    monkeypatch.setattr(Path, "replace", replace)
    fit(tmp_path / "run.h5")
    assert rjmcmc.load(tmp_path / "run.h5").finished


@pytest.mark.skipif(os.name != "posix", reason="other systems have no such modes")
def test_a_private_archive_stays_private(tmp_path):
    fit(path := tmp_path / "run.h5")
    path.chmod(0o600)
    rjmcmc.resume(path, sweeps=200)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_lock_that_cannot_be_taken_gets_a_message(tmp_path):
    (tmp_path / ".run.h5.lock").mkdir()
    with pytest.raises(ArchiveError, match="Cannot lock"):
        fit(tmp_path / "run.h5")


def test_a_study_file_is_not_run_as_python(tmp_path):
    (study := tmp_path / "study.toml").write_text('[line]\nformula = "y ~ x"\n')
    assert rjmcmc.resume(fit(None), models=study).finished
