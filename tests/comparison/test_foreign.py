"""Other tools' draws under `score`, from small files written here."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy import stats

from rjmcmc import InputError, criteria, score
from tests.support import command, notes, strict_json

Y = np.random.default_rng(0).normal(size=12)
IDS = [f"s{j}" for j in range(12)]
SORTED = np.argsort(IDS)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def draws(seed, sd=1.0, chains=4):
    """Return the posterior of a normal mean, and its pointwise log-likelihood."""
    mu = np.random.default_rng(seed).normal(Y.mean(), sd / np.sqrt(len(Y)), (chains, 250))
    return mu, stats.norm.logpdf(Y, mu[..., None], sd)


def netcdf(path, mu, pointwise, y=Y, ids=None, y_ids=None, where="log_likelihood/y"):
    def put(name, values, axes, labels=None):
        dataset = file.create_dataset(name, data=values)
        for j, axis in enumerate(axes):
            coordinates = labels if axis == "id" and labels is not None else np.arange(values.shape[j])
            scale = dataset.parent.create_dataset(axis, data=coordinates)
            scale.make_scale(axis)
            dataset.dims[j].attach_scale(scale)

    with h5py.File(path, "w") as file:
        put("posterior/mu", mu, ["chain", "draw"])
        put(where, pointwise, ["chain", "draw", "id"], ids)
        if y is not None:
            put("observed_data/y", y, ["id"], y_ids or ids)
    return path


def stan(path, seed, chain, sd=1.0, data="data.json", comments=None):
    mu, pointwise = draws(seed, sd, chains=1)
    comments = comments or [
        *("model = model_model", "method = sample", "num_samples = 250", "num_warmup = 100", "thin = 1"),
        *(f"id = {chain}", "data", f"file = {data}"),
    ]
    header = ",".join(["stepsize__", "mu", *(f"log_lik.{j + 1}" for j in range(len(Y)))])
    header = "".join(f"# {line}\n" for line in comments) + header
    np.savetxt(path, np.c_[np.ones(250), mu[0], pointwise[0]], delimiter=",", header=header, comments="")
    return path


def chains(*paths, **options):
    return {row["name"]: row["chains"] for row in score(*paths, **options).rows}


def test_chains_that_disagree_are_not_converged():
    mu, pointwise = draws(1)
    mu[0] += 1  # in a parameter that the likelihood does not show
    paths = netcdf("stuck.nc", mu, pointwise), netcdf("fine.nc", *draws(2, 2.0))
    found = strict_json(command("score", *paths, "--json", status=3).stdout)
    assert [row["converged"] for row in found["models"]] == [False, True]
    assert not found["diagnostics"]["converged"] and found["diagnostics"]["max_rhat"] > 1.3
    assert "R-hat of mu" in notes(score(*paths), "stuck") and "predicts" not in found["verdict"]
    assert ": converged." in command("score", "fine.nc").stdout


def test_an_array_is_judged_by_its_log_likelihoods():
    mu = Y.mean() + np.array([[-1], [1]]) + np.random.default_rng(0).normal(0, 0.1, (2, 500))
    np.save("mirrored.npy", stats.norm.logpdf(Y, mu[..., None]))  # whose totals agree
    np.save("frozen.npy", np.repeat(draws(1)[1][:, :1], 100, axis=1))
    np.save("fine.npy", draws(1)[1])
    assert [score(f"{name}.npy").converged for name in ("mirrored", "frozen", "fine")] == [False, False, True]


def test_repeated_chain_ids_mark_two_fits():
    paths = [stan(f"{name}_{j}.csv", j, j, sd) for name, sd in (("narrow", 1), ("wide", 3)) for j in (1, 2)]
    assert chains(*paths) == {"narrow": 2, "wide": 2}
    assert "narrow_1.csv and narrow_2.csv" in notes(score(*paths), "narrow")
    assert list(chains(*paths, join="none").values()) == [1] * 4
    assert "4 chains" in command("score", *paths, "--join", "all", status=3).stderr


def test_chains_may_each_have_a_copy_of_the_data():
    assert chains(*(stan(f"one_{j}.csv", j, j, data=f"data_{j}.json") for j in (1, 2))) == {"one": 2}


def test_cmdstanr_numbers_a_chain_inside_its_name():
    paths = [
        stan(f"m-2026-{j}-{tag}.csv", j + ord(tag[0]), j) for tag in ("5a3b2c", "9f0e11") for j in (1, 2)
    ]
    assert chains(*paths) == {"m-2026-5a3b2c": 2, "m-2026-9f0e11": 2}


def test_arrays_are_joined_by_name_on_request():
    for j in (1, 2):
        np.save(f"a_{j}.npy", draws(j, chains=1)[1][0])
    assert chains("a_1.npy", "a_2.npy") == {"a_1": 1, "a_2": 1}
    assert chains("a_1.npy", "a_2.npy", join="name") == {"a": 2}


@pytest.mark.parametrize("moved", ["log-likelihood", "response", "both", "no response"])
@pytest.mark.parametrize("first", [True, False])
def test_observations_are_paired_by_text_labels(moved, first):
    (mu, pointwise), other, labels = draws(1), draws(2, 2.0), sorted(IDS)
    expected = criteria.elpd_difference(*(criteria.loo(each).pointwise for each in (pointwise, other[1])))[1]
    ours, theirs = {
        "log-likelihood": ((pointwise[..., SORTED], Y, labels, IDS), ()),
        "response": ((pointwise, Y[SORTED], IDS, labels), ()),
        "both": ((pointwise[..., SORTED], Y[SORTED], labels), (Y, IDS)),
        "no response": ((pointwise[..., SORTED], None, labels), (None, IDS)),
    }[moved]
    paths = [netcdf("sorted.nc", mu, *ours), netcdf("other.nc", *other, *theirs)]
    rows = score(paths if first else paths[::-1]).rows
    assert max(row["elpd_diff_se"] for row in rows) == pytest.approx(expected, rel=0.02)


def test_an_order_that_nothing_settles_is_refused():
    mu, pointwise = draws(1)
    netcdf("sorted.nc", mu, pointwise[..., SORTED], Y, sorted(IDS), IDS)
    with pytest.raises(InputError, match=r"sorted\.nc has .* different orders, and a_1\.csv"):
        score("sorted.nc", stan("a_1.csv", 1, 1))


def test_a_missing_response_matches_only_a_missing_one():
    gap = np.where(np.arange(12) == 3, np.nan, Y)
    assert len(score(netcdf("a.nc", *draws(1), gap), netcdf("b.nc", *draws(2), gap)).rows) == 2
    with pytest.raises(InputError, match=r"a\.nc and c\.nc have different observations"):
        score("a.nc", netcdf("c.nc", *draws(2)))


def test_other_suffixes_and_older_layouts_are_read():
    mu, pointwise = draws(1, chains=1)
    rstan = ["Samples Generated by Stan", "chain_id=1", "iter=350", "warmup=100", "save_warmup=0", "thin=1"]
    paths = [
        netcdf("arviz.h5", mu, pointwise),
        netcdf("old.nc", mu, pointwise, where="sample_stats/log_likelihood"),
        stan("rstan_1.csv", 1, 1, comments=rstan),
    ]
    found = [row["elpd_loo"] for row in score(paths).rows]
    assert found == pytest.approx([criteria.loo(pointwise).elpd] * 3, abs=0.01)


def test_errors_name_the_file():
    mu, pointwise = draws(1)
    pointwise[1, 7, 2] = np.nan
    failed = command("score", netcdf("fine.nc", *draws(2)), netcdf("bad.nc", mu, pointwise), status=2)
    assert "bad.nc" in failed.stderr and "fine.nc" not in failed.stderr
    first, second = (Path(stan(f"a_{j}.csv", j, j)).read_text() for j in (1, 2))
    for text in (first + second, first + second.split("log_lik.12\n")[1]):
        Path("joined.csv").write_text(text)
        assert "joined.csv holds two chains" in command("score", "joined.csv", status=2).stderr
