"""Files that ArviZ 0.23, ArviZ 1.x and CmdStan wrote, whole and spoilt. The scripts lie beside them."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas
import pytest

from rjmcmc.errors import InputError
from rjmcmc.storage.foreign import is_archive, read_draws
from tests.storage.foreign.make_arviz import OBSERVED, POINTWISE
from tests.support import CARS_CSV

FILES = Path(__file__).parent / "foreign"
FLAT = POINTWISE.reshape(2, 5, 6)
each_arviz = pytest.mark.parametrize("version", ["023", "1x"])


@pytest.fixture(autouse=True)
def among_copies(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FILES, tmp_path / "fits"))


def refused(message, *paths):
    with pytest.raises(InputError, match=message):
        read_draws(paths)


def edited(source, target, old, new):
    text = Path(source).read_text()
    assert old in text
    Path(target).write_text(text.replace(old, new))
    return target


def names(*paths):
    return [entry.name for entry in read_draws(paths)]


@each_arviz
def test_dimensions_are_found_by_name_and_the_response_follows_them(version):
    (found,) = read_draws([f"shuffled_{version}.nc"])
    np.testing.assert_array_equal(found.log_likelihood, FLAT.astype(np.float32), strict=True)
    np.testing.assert_array_equal(found.observed, OBSERVED.ravel())


@each_arviz
def test_one_of_several_variables_must_be_chosen(version):
    path = f"two_{version}.nc"
    refused(f"several log-likelihoods: 'y', 'z'. Choose one, as in {path}:y", path)
    refused("no log-likelihood 'w'", f"{path}:w")
    y, z = read_draws([f"{path}:y", f"{path}:z"])
    assert (y.name, z.name) == (f"two_{version}:y", f"two_{version}:z")
    np.testing.assert_array_equal(y.log_likelihood, FLAT, strict=True)
    np.testing.assert_array_equal(y.observed, OBSERVED.ravel())
    np.testing.assert_array_equal(z.log_likelihood, POINTWISE[:, :, 1])
    assert z.observed is None


def test_a_file_that_is_already_open_is_read():
    with h5py.File("shuffled_1x.nc"):  # as ArviZ leaves it
        assert names("shuffled_1x.nc") == ["shuffled_1x"]


def test_a_lone_response_is_paired_whatever_its_name():
    with h5py.File("shuffled_023.nc", "r+") as file:
        file.move("log_likelihood/y", "log_likelihood/log_lik")
    np.testing.assert_array_equal(read_draws("shuffled_023.nc")[0].observed, OBSERVED.ravel())


@pytest.mark.parametrize("trick", ["link", "soft", "virtual", "external", "unwritten", "squeezed"])
def test_nothing_is_read_from_elsewhere_or_on_trust(trick):
    FLAT.tofile("raw")
    with h5py.File("tricky.nc", "w") as file:
        group, elsewhere = file.create_group("log_likelihood"), ("two_023.nc", "log_likelihood/y")
        file["away"] = h5py.ExternalLink(*elsewhere)
        if trick in ("link", "soft"):
            group["y"] = h5py.ExternalLink(*elsewhere) if trick == "link" else h5py.SoftLink("/away")
        elif trick == "virtual":
            layout = h5py.VirtualLayout(POINTWISE.shape, float)
            layout[...] = h5py.VirtualSource(*elsewhere, POINTWISE.shape)
            group.create_virtual_dataset("y", layout)
        elif trick == "external":
            group.create_dataset("y", FLAT.shape, float, external="raw")
        elif trick == "unwritten":
            group.create_dataset("y", (4, 10**6, 10**6), float, chunks=(1, 10, 10))[0, 0, 0] = 1
        else:
            dataset = group.create_dataset(
                "y", (4, 1000, 10**5), float, chunks=(4, 1000, 10**5), compression=1
            )
            dataset.id.write_direct_chunk((0, 0, 0), b"short")
    reasons = {
        "link": "is a link",
        "soft": "is a link",
        "unwritten": "never fully",
        "squeezed": "claims more",
    }
    refused(reasons.get(trick, "not plain numbers held in this file"), "tricky.nc")


def test_the_chains_of_a_stan_fit_are_joined_without_their_warm_up():
    rising, falling = read_draws(["stan_1.csv", "stan_3.csv", "stan_2.csv"])
    tables = [pandas.read_csv(f"stan_{j}.csv", comment="#").filter(like="log_lik") for j in (1, 2, 3)]
    assert len(tables[0]) == 11 + 5  # 21 and 9, thinned by 2
    np.testing.assert_allclose(rising.log_likelihood, [table[11:] for table in tables[:2]])
    np.testing.assert_allclose(falling.log_likelihood, [tables[2]])
    assert rising.observed is None


def test_a_stan_matrix_is_flattened_row_by_row():
    vector, matrix, later = read_draws(["stan_3.csv", "stan_3.csv:by_site", "later.csv"])
    np.testing.assert_array_equal(matrix.log_likelihood, vector.log_likelihood)
    np.testing.assert_allclose(later.log_likelihood, vector.log_likelihood, rtol=1e-6)


def test_different_stan_models_stay_apart():
    edited("stan_1.csv", "stan_4.csv", "line_model", "curve_model")
    edited("stan_2.csv", "stan_5.csv", "line_model", "curve_model")
    assert names(*(f"stan_{j}.csv" for j in (1, 2, 4, 5))) == ["stan (line)", "stan (curve)"]
    assert names("stan_1.csv", edited("stan_2.csv", "other.csv", ",a,b,", ",c,d,")) == ["stan_1", "other"]


def test_bad_stan_files():
    refused("method 'optimize'", "mode.csv")
    refused("no vector 'log_lik'", edited("stan_1.csv", "a.csv", "log_lik", "ll"))
    refused("text for a number at line 50", edited("stan_1.csv", "a.csv", ",-1.5611873,", ",x,"))
    refused("does not say how many", edited("stan_1.csv", "a.csv", "thin = 2", "thin = 0"))
    refused("same draws", "stan_1.csv", "stan_1.csv")
    refused(
        "has 5 draws, but .* has 4", "stan_1.csv", edited("stan_3.csv", "stan_4.csv", "falling", "rising")
    )
    Path("a.csv").write_text(Path("stan_1.csv").read_text().split("# Adaptation")[0])
    refused("11 draws where its settings promise 16", "a.csv")


@pytest.mark.parametrize("values", [FLAT, FLAT[0].astype(np.float32), np.asfortranarray(FLAT)])
def test_an_array_is_mapped_as_it_is(values):
    np.save("draws.npy", values)
    (found,) = read_draws([Path("draws.npy")])
    assert isinstance(found.log_likelihood, np.memmap) and found.name == "draws"
    np.testing.assert_array_equal(found.log_likelihood, values.reshape(-1, 5, 6), strict=True)


def test_bad_arrays():
    cases = {"Python objects": FLAT.astype(object), r"shape \(60,\)": FLAT.ravel(), "complex": FLAT + 0j}
    for message, values in (cases | {"empty": FLAT[:, :0]}).items():
        np.save("a.npy", values)
        refused(message, "a.npy")
    with Path("a.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (4, 10**6, 10**6)}
        np.lib.format.write_array_header_1_0(file, header)
    refused("cut short", "a.npy")


@pytest.mark.parametrize("name", ["shuffled_023.nc", "shuffled_1x.nc", "stan_1.csv", "a.npy"])
def test_a_file_cut_anywhere_is_refused(name):
    np.save("a.npy", FLAT)
    content = Path(name).read_bytes().split(b"# \n#  Elapsed")[0]
    for length in np.linspace(0, len(content) - 2, 25).astype(int):
        Path("cut").write_bytes(content[:length])
        refused("cut short|is empty|promise", "cut")


def test_other_files(cars_archive):
    refused("no log_likelihood group", "none_023.nc")
    refused("not an rjmcmc archive, an ArviZ", CARS_CSV)
    refused("There is no file absent.nc", "absent.nc")
    refused("is an rjmcmc archive", cars_archive)
    assert is_archive(cars_archive)
    assert not any(map(is_archive, ["two_1x.nc", "stan_1.csv", "absent.h5", "."]))


def test_names_are_stems_unless_those_clash():
    Path("old").mkdir()
    for path in ("a.npy", "old/a.npy", "stan_1.npy"):
        np.save(path, FLAT)
    assert names("stan_1.csv", "stan_2.csv", "a.npy") == ["stan", "a"]
    assert names("a.npy", "old/a.npy") == ["fits/a", "old/a"]
    assert names("a.npy", shutil.copy("shuffled_1x.nc", "a.nc")) == ["a.npy", "a.nc"]
    assert names("a.npy", "a.npy") == ["a", "a (2)"]
