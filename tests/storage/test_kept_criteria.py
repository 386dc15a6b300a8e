"""Criteria that an archive keeps are reused when they are what is asked for, and only then."""

import json
import shutil
import zlib
from dataclasses import replace

import h5py
import numpy as np
import pytest

import rjmcmc
from rjmcmc.comparison import kept as keeping
from rjmcmc.comparison import single_run
from rjmcmc.errors import ArchiveError
from rjmcmc.storage.locking import claimed
from testbed.kinds import DATA, KINDS
from tests.support import CARS_CSV, assert_same, command, notes, strict_json

SHORT = {"seed": 1, "chains": 2, "draws": 100, "sweeps": 500}


@pytest.fixture
def assessed(monkeypatch):
    names, assess = [], single_run.assess
    monkeypatch.setattr(single_run, "assess", lambda fit: names.append(fit.name) or assess(fit))
    return names


@pytest.fixture
def kept(cars_archive, tmp_path):
    path = shutil.copy(cars_archive, tmp_path / "cars.h5")
    command("score", path, "--keep")
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_scores_again_as_it_did(kind, tmp_path, assessed):
    path = tmp_path / "run.h5"
    first = rjmcmc.score(rjmcmc.sample(KINDS[kind], DATA, output=path, **SHORT), refits=0, keep_in=path)
    assessed.clear()
    again = rjmcmc.score(path, refits=0)
    assert not assessed and again.to_dict() == first.to_dict()
    assert_same(again.pointwise, first.pointwise)


def test_fit_keeps_them_and_resume_renews_them(tmp_path, assessed):
    path = tmp_path / "cars.h5"
    fit = ["fit", "polynomial", CARS_CSV, "--x", "speed", "--y", "dist", "--seed", 1, "-o", path]
    for arguments in (fit, ["resume", path, "--precision", 0.002]):
        printed = command(*arguments, "--json").stdout
        assert assessed
        assessed.clear()
        before = path.read_bytes()
        assert strict_json(command("score", path, "--json").stdout) == strict_json(printed)
        assert not assessed and path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_several_runs_compare_alike_either_way(kept, cars_archive, tmp_path):
    other = tmp_path / "other.h5"
    rjmcmc.sample(rjmcmc.Regression("dist ~ log(speed)"), CARS_CSV, output=other, **SHORT)
    assert rjmcmc.score(kept, other).to_dict() == rjmcmc.score(cars_archive, other).to_dict()
    assert "alone" in command("score", kept, other, "--keep", status=2).stderr


def test_bulky_pointwise_values_are_left_out_and_found_on_demand(
    cars_archive, tmp_path, assessed, monkeypatch
):
    monkeypatch.setattr(keeping, "_LITTLE", 0)
    path = shutil.copy(cars_archive, tmp_path / "cars.h5")
    first = rjmcmc.score(path, keep_in=path)
    with h5py.File(path) as file:
        assert not len(file["criteria"])
    assessed.clear()
    again = rjmcmc.score(path)
    assert again.to_dict() == first.to_dict() and str(again) == str(first) and not assessed
    assert_same(dict(again.pointwise), first.pointwise)
    both = [rjmcmc.score(own, cars_archive).rows for own in (path, cars_archive)]
    assert_same(*([[row["elpd_diff_se"], row["stacking_weight"]] for row in rows] for rows in both))


@pytest.mark.parametrize("options", [{"refits": 0}, {"folds": 5}, {"exact_loo": True}])
def test_other_options_are_worked_out_afresh(kept, cars_run, options):
    assert rjmcmc.score(kept, **options).rows == rjmcmc.score(cars_run, **options).rows


def test_those_of_other_draws_are_not_used(kept, fixed_g_run):
    rjmcmc.score(fixed_g_run, keep_in=kept)
    assert rjmcmc.score(kept).rows == rjmcmc.score(replace(rjmcmc.load(kept), criteria=None)).rows


def test_a_failure_to_keep_them_costs_nothing(cars_archive, tmp_path):
    path, table = shutil.copy(cars_archive, tmp_path / "cars.h5"), shutil.copy(CARS_CSV, tmp_path)
    with claimed(path, True):
        assert "Another run is writing" in notes(rjmcmc.score(path, keep_in=path))
    assert "not kept" in notes(rjmcmc.score(path, keep_in=table))
    assert path.read_bytes() == cars_archive.read_bytes()
    assert (tmp_path / "cars.csv").read_bytes() == CARS_CSV.read_bytes()


@pytest.mark.parametrize("is_sealed", [False, True])
def test_altered_criteria_are_refused(kept, is_sealed):
    with h5py.File(kept, "r+") as file:
        criteria = json.loads(file.attrs["rjmcmc_criteria"])
        criteria["fits"]["degree 1"]["row"]["waic"] = "low"
        file.attrs["rjmcmc_criteria"] = text = np.bytes_(json.dumps(criteria).encode())
        if is_sealed:
            file.attrs["rjmcmc_criteria_crc32"] = zlib.crc32(text)
    with pytest.raises(ArchiveError):
        rjmcmc.score(kept)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
def test_arviz_still_opens_it(kept):
    import arviz

    assert "sigma" in arviz.from_netcdf(kept).posterior
