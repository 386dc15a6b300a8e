"""Clusters as users meet them: membership, summaries, figures, archives and awkward tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rjmcmc
from rjmcmc import InputError, Mixture
from testbed.agreement import adjusted_rand_index
from tests.support import GALAXY, assert_same, column, command, notes, strict_json

RNG = np.random.default_rng(0)
GROUP, X = np.repeat([0, 1, 2], [60, 40, 20]), RNG.uniform(1, 5, 120)
# The first two clusters have the same mean in `a`, so no order by it could keep their labels apart.
CENTRES = np.array([[0.0, 0, 0], [0, 9, 0], [8, 4, 3]])
TABLE = pd.DataFrame(CENTRES[GROUP] + RNG.normal(size=(120, 3)), columns=["a", "b", "c"]).assign(
    x=X,
    y=np.exp(np.where(GROUP == 0, 1 - 0.5 * X, 1 + 0.3 * X) + 0.1 * RNG.normal(size=120)),
    n=RNG.poisson(np.where(GROUP == 0, 1, 20)),
)
KINDS = {
    "normals": (Mixture(["a", "b", "c"], 6), GROUP),
    "counts": (Mixture("n", 6, family="poisson"), GROUP > 0),
    "lines": (Mixture(formula="log(y) ~ x", max_components=6), GROUP > 0),
}
SHORT = {"sweeps": 1000, "draws": 200, "seed": 1}


@pytest.fixture(scope="module")
def runs(archives):
    return {
        kind: rjmcmc.sample(candidates, TABLE, output=archives / f"clusters_{kind}.h5", **SHORT)
        for kind, (candidates, _) in KINDS.items()
    }


def clusters_of(run):
    return {row["parameter"]: row["mean"] for row in rjmcmc.summary(run).rows if row["model"] == "clusters"}


@pytest.mark.parametrize("kind", KINDS)
def test_rows_get_their_true_clusters(runs, kind):
    rows, truth = rjmcmc.predict(runs[kind], TABLE).rows, KINDS[kind][1]
    assert {row["cluster"] for row in rows} == set(range(1, truth.max() + 2))
    assert adjusted_rand_index(column(rows, "cluster"), truth) == 1
    assert np.median(column(rows, "cluster_probability")) > 0.98
    sizes = rjmcmc.score(runs[kind], refits=0).to_dict()["clusters"]
    assert max(sizes, key=lambda row: row["probability"])["size"] == truth.max() + 1
    assert column(sizes, "probability").sum() == pytest.approx(1)


def test_each_cluster_is_summarised_under_the_number_that_predict_gives_it(runs):
    found, labels = clusters_of(runs["normals"]), column(rjmcmc.predict(runs["normals"]).rows, "cluster")
    for cluster, own in TABLE.groupby(labels.astype(int)):
        assert found[f"weight[{cluster}]"] == pytest.approx(len(own) / 120, abs=0.02)
        assert_allclose([found[f"mean[{cluster},{name}]"] for name in "abc"], own[[*"abc"]].mean(), atol=0.06)
        assert found[f"sd[{cluster},b]"] == pytest.approx(own["b"].std(), rel=0.25)
    lines = clusters_of(runs["lines"])
    assert_allclose([lines[f"b[{j},x]"] for j in (1, 2)], [-0.5, 0.3], atol=0.04)
    assert_allclose([clusters_of(runs["counts"])[f"mean[{j}]"] for j in (1, 2)], [1, 20], rtol=0.3)


def test_the_components_of_one_size_keep_their_labels(runs):
    rows = [row for row in rjmcmc.summary(runs["normals"], model=3).rows if row["parameter"][:4] == "mean"]
    assert len(rows) == 9 and column(rows, "sd").max() < 0.35


def test_new_rows_between_clusters_or_beyond_them_are_unsure(runs):
    new = {"a": [0, 0, 60, None], "b": [0, 4.6, -70, 1], "c": [0, 0, 90, 1]}
    sure, between, beyond, blank = rjmcmc.predict(runs["normals"], new).rows
    assert sure["cluster_probability"] > 0.99 and 0.4 < between["cluster_probability"] < 0.95
    assert beyond["density"] < 1e-6 and beyond["cluster_probability"] < 0.99
    assert blank["cluster"] is None


def test_a_regression_needs_the_response_only_for_the_cluster(runs):
    found = rjmcmc.predict(runs["lines"], {"x": [4.0, 4.0], "y": [np.exp(2.2), None]})
    assert [row["cluster"] for row in found.rows] == [2, None] and "depends on its 'y'" in notes(found)
    assert_allclose(column(found.rows, "mean"), (np.exp(-1) + np.exp(2.2)) / 2, rtol=0.1)
    assert rjmcmc.predict(runs["lines"], {"x": [4.0]}).rows[0]["cluster"] is None


def test_a_regressions_density_is_that_of_the_recorded_response(runs):
    logged = rjmcmc.sample(
        Mixture(formula="z ~ x", max_components=6), TABLE.assign(z=np.log(TABLE.y)), **SHORT
    )
    ours, theirs = (rjmcmc.score(run, refits=0).averaged["lppd"] for run in (runs["lines"], logged))
    assert ours == pytest.approx(theirs - np.log(TABLE.y).sum(), abs=0.5)


def test_densities_add_up_to_one(runs):
    assert column(
        rjmcmc.predict(runs["counts"], {"n": np.arange(200)}).rows, "density"
    ).sum() == pytest.approx(1, abs=1e-3)
    run = rjmcmc.sample(Mixture(["a", "b"], 4), TABLE.round(), sweeps=100, draws=20, seed=1)
    a, b = np.mgrid[-8:16:0.5, -8:16:0.5].reshape(2, -1)
    assert column(rjmcmc.predict(run, {"a": a, "b": b}).rows, "density").sum() / 4 == pytest.approx(
        1, abs=0.005
    )


def test_the_galaxies_have_clusters_on_a_grid_and_at_their_rows(galaxy_run):
    labels = column(rjmcmc.predict(galaxy_run, GALAXY).rows, "cluster")
    assert set(labels[GALAXY["velocity"] < 11]) == {1} and 1 not in labels[GALAXY["velocity"] > 11]
    assert set(labels[GALAXY["velocity"] > 31]) == {labels.max()}
    assert {"density", "cluster", "cluster_probability"} <= rjmcmc.predict(galaxy_run).rows[0].keys()


@pytest.mark.parametrize("kind", KINDS)
def test_an_archive_resumes_as_an_unbroken_run_whatever_the_threads(runs, kind, tmp_path):
    path = tmp_path / "run.h5"
    rjmcmc.sample(KINDS[kind][0], TABLE, output=path, jobs=1, **SHORT | {"sweeps": 300})
    assert_same(rjmcmc.resume(path, sweeps=1000).posterior, runs[kind].posterior)


@pytest.mark.parametrize(
    ("kind", "options"),
    [("normals", "--y a --y b --y c"), ("counts", "--y n --family poisson"), ("lines", "log(y) ~ x")],
)
def test_the_report_draws_the_clusters_and_gives_the_command(runs, archives, kind, options):
    page = rjmcmc.report(archives / f"clusters_{kind}.h5", refits=0)
    assert "Each row in its likeliest cluster" in page and options in page


def test_the_command_takes_several_columns(tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    words = "--y", "a", "--y", "b", "--max-components", 4, "--precision", 0.02, "--seed", 1
    found = strict_json(command("fit", "mixture", tmp_path / "t.csv", *words, "--json").stdout)
    assert max(found["clusters"], key=lambda row: row["probability"])["size"] == 3


def test_folds_refit_without_their_rows(runs):
    found = rjmcmc.score(runs["normals"], folds=3, refits=0).averaged
    assert found["elpd_loo"] - 25 < found["elpd_kfold"] < found["lppd"] - 5


def test_mixtures_of_other_columns_are_not_compared(runs):
    with pytest.raises(InputError, match="different observations"):
        rjmcmc.score(runs["normals"], rjmcmc.sample(Mixture("a", 2), TABLE, sweeps=50, seed=1))


def test_units_and_origins_do_not_matter(runs):
    moved = TABLE.assign(a=TABLE.a * 1e-9, b=TABLE.b * 1e3 + 1e12)
    runs = runs["normals"], rjmcmc.sample(KINDS["normals"][0], moved, **SHORT)
    ours, theirs = (rjmcmc.score(run, refits=0) for run in runs)
    assert theirs.rows[0]["log_bayes_factor"] == pytest.approx(ours.rows[0]["log_bayes_factor"], abs=1)
    assert theirs.averaged["lppd"] == pytest.approx(ours.averaged["lppd"] - 120 * np.log(1e-6), abs=1)


CLOUD = RNG.normal(size=(300, 3))


@pytest.mark.parametrize("values", [CLOUD @ [[50, 50, 50], [0, 1, 0], [0, 0, 0.02]], CLOUD.round()])
def test_one_cloud_is_one_cluster_however_long_or_coarsely_rounded(values):
    found = rjmcmc.score(
        rjmcmc.sample(Mixture([*"abc"], 6), dict(zip("abc", values.T, strict=True)), **SHORT), refits=0
    )
    assert found.rows[0]["probability"] > 0.9


def test_rows_on_an_exact_line_leave_the_posterior_proper():
    run = rjmcmc.sample(
        Mixture(formula="z ~ x", max_components=4),
        TABLE.assign(z=np.where(GROUP == 0, 2 * X, TABLE.a)),
        **SHORT,
    )
    assert np.isfinite(rjmcmc.score(run, refits=0).averaged["lppd"])
    assert clusters_of(run)["b[2,x]"] == pytest.approx(2, abs=1e-4)


REFUSED = {
    "'k' is constant": ({"y": ["a", "k"]}, TABLE.assign(k=3)),
    "'k' is an exact linear function of 'a',": ({"y": ["a", "b", "k"]}, TABLE.assign(k=TABLE.a)),
    "function of 'a' and 'c'": ({"y": [*"abck"]}, TABLE.assign(k=TABLE.a + TABLE.c + 7)),
    "named twice": ({"y": ["a", "a"]}, TABLE),
    "at least 6 complete rows": ({"y": [*"abc"]}, TABLE[:5]),
    "up to 30 columns": ({"y": [f"v{j}" for j in range(31)]}, TABLE),
    "1e\\+09 in row": ({"y": ["a", "k"]}, TABLE.assign(k=np.append(X[1:], 1e9))),
    "either its columns": ({"y": "a", "formula": "a ~ b"}, TABLE),
    "looks like a formula": ({"y": "a ~ b"}, TABLE),
    "normal or poisson": ({"y": "n", "family": "gamma"}, TABLE),
    "one column of counts": ({"formula": "n ~ x", "family": "poisson"}, TABLE),
    "poisson family needs": ({"y": "a", "family": "poisson"}, TABLE),
    "fixed terms": ({"formula": "y ~ x + (1 | n)"}, TABLE),
    "a normal response": ({"formula": "y | weights(n) ~ x"}, TABLE),
    "'k' is an exact linear function of 'x'": ({"formula": "k ~ x"}, TABLE.assign(k=2 * X)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_fitted_is_refused_by_name(message):
    options, table = REFUSED[message]
    with pytest.raises(InputError, match=message):
        rjmcmc.sample(Mixture(**options), table)


def test_too_many_values_are_refused(monkeypatch):
    monkeypatch.setattr("rjmcmc.models.mixture.linear.MAX_VALUES", 400)
    with pytest.raises(InputError, match="limit of 400 values"):
        rjmcmc.sample(KINDS["normals"][0], TABLE)
