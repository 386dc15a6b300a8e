"""Archives are complete, open in other tools, and are either whole or absent."""

import json
import os
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest

import rjmcmc
from rjmcmc.errors import ArchiveError, RjmcmcError
from rjmcmc.storage.atomic import replacing
from rjmcmc.storage.writing import save
from testbed.harms import command_line, run_apart
from tests.support import CARS, CARS_CSV, assert_same

LINE = rjmcmc.Polynomial("speed", "dist", max_degree=1)
each_example = pytest.mark.parametrize("name", ["cars", "galaxy"])


@pytest.fixture
def copy(cars_archive, tmp_path):
    return shutil.copy(cars_archive, tmp_path / "copy.h5")


@each_example
def test_an_archive_holds_the_whole_run(name, request):
    run, archive, found = (request.getfixturevalue(f"{name}_{part}") for part in ("run", "archive", "score"))
    assert_same(run, rjmcmc.load(archive))
    assert rjmcmc.score(archive).to_dict() == found.to_dict()


@each_example
@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
def test_arviz_opens_it_and_agrees_on_loo(name, request):
    import arviz

    opened = arviz.from_netcdf(request.getfixturevalue(f"{name}_archive"))
    assert opened.posterior["model"].dims == ("chain", "draw")
    assert opened.posterior["model"].dtype.kind == "i"
    loo = arviz.loo(opened)
    elpd = loo.elpd_loo if arviz.__version__.startswith("0.") else loo.elpd
    assert elpd == pytest.approx(request.getfixturevalue(f"{name}_score").averaged["elpd_loo"], abs=0.2)


def test_awkward_column_names_survive(tmp_path):
    data = {"chain": CARS["speed"], "µg/m³": CARS["dist"]}
    run = rjmcmc.sample(rjmcmc.Polynomial("chain", "µg/m³", 1), data, output=tmp_path / "a.h5", sweeps=20)
    assert_same(run, rjmcmc.load(tmp_path / "a.h5"))


def test_large_pointwise_values_are_left_out(tmp_path):
    x, y = np.random.default_rng(0).standard_normal((2, 3200))  # 102 MB with 4,000 draws
    rjmcmc.sample(rjmcmc.Polynomial("x", "y", 1), {"x": x, "y": y}, output=tmp_path / "a.h5", sweeps=1000)
    assert rjmcmc.load(tmp_path / "a.h5").posterior.log_likelihood is None
    assert (tmp_path / "a.h5").stat().st_size < 5e6


def test_a_file_is_replaced_only_on_request(copy):
    before = copy.read_bytes()
    with pytest.raises(ArchiveError, match="--overwrite"):
        rjmcmc.sample(LINE, CARS, output=copy)
    assert copy.read_bytes() == before
    rjmcmc.sample(LINE, CARS, output=copy, overwrite=True, sweeps=20)
    assert rjmcmc.load(copy).sweeps == 80
    assert list(copy.parent.iterdir()) == [copy]


def test_a_file_that_appears_during_the_run_is_kept_and_so_is_the_result(tmp_path):
    path = tmp_path / "run.h5"
    with pytest.raises(RjmcmcError, match="appeared"), replacing(path, overwrite=False) as partial:
        partial.write_text("ours")
        assert not path.exists()
        path.write_text("theirs")
    assert path.read_text() == "theirs"
    assert sorted(file.read_text() for file in tmp_path.iterdir()) == ["ours", "theirs"]


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file sizes")
def test_a_failed_write_leaves_the_old_file_and_nothing_else(copy):
    before = copy.read_bytes()
    arguments = ["fit", "polynomial", CARS_CSV, "--x", "speed", "--y", "dist", "-o", copy, "--overwrite"]
    done = run_apart(command_line(*arguments), largest_file=1_000_000)
    assert done.returncode == 1
    assert "Could not write" in done.stderr and "Traceback" not in done.stderr
    assert copy.read_bytes() == before
    assert list(copy.parent.iterdir()) == [copy]


def test_a_file_cut_short_is_refused(copy):
    copy.write_bytes(copy.read_bytes()[:100_000])
    with pytest.raises(ArchiveError, match="cut short"):
        rjmcmc.load(copy)


def test_a_flipped_bit_in_the_draws_is_noticed(copy):
    with h5py.File(copy) as file:
        offset = file["posterior/sigma"].id.get_chunk_info(0).byte_offset
    content = bytearray(copy.read_bytes())
    content[offset + 100] ^= 1
    copy.write_bytes(content)
    with pytest.raises(ArchiveError, match="damaged"):
        rjmcmc.load(copy)


def test_a_link_to_another_file_is_not_followed(copy, cars_archive):
    with h5py.File(copy, "r+") as file:
        del file["posterior"]
        file["posterior"] = h5py.ExternalLink(cars_archive, "posterior")
    with pytest.raises(ArchiveError, match="damaged"):
        rjmcmc.load(copy)


def test_a_newer_format_asks_for_an_upgrade(copy):
    with h5py.File(copy, "r+") as file:
        file.attrs["rjmcmc"] = json.dumps(json.loads(file.attrs["rjmcmc"]) | {"format_version": 99})
    with pytest.raises(ArchiveError, match="Upgrade"):
        rjmcmc.load(copy)


def test_other_files_are_refused(tmp_path):
    h5py.File(tmp_path / "other.h5", "w").close()
    cases = {CARS_CSV: "not an HDF5", tmp_path / "other.h5": "not one that", tmp_path / "none": "Cannot read"}
    for path, message in cases.items():
        with pytest.raises(ArchiveError, match=message):
            rjmcmc.load(path)


def test_the_states_arrays_keep_their_types(tmp_path, cars_run):
    position = cars_run.state["chain_groups"]["posterior"][0]["position"].astype(np.float32) / 3
    chain = cars_run.state["chain_groups"]["posterior"][0] | {"position": position}
    save(
        replace(cars_run, state=cars_run.state | {"chain_groups": {"posterior": [chain]}}),
        tmp_path / "run.h5",
    )
    found = rjmcmc.load(tmp_path / "run.h5").state["chain_groups"]["posterior"][0]["position"]
    assert found.dtype == np.float32 and np.array_equal(found, position)
