"""An exported candidate means to ArviZ what it means to us, and never costs a file."""

import os
import shutil

import numpy as np
import pytest

import rjmcmc
from rjmcmc.api.open_run import open_run
from rjmcmc.storage.foreign import read_draws
from testbed.harms import command_line, run_apart
from tests.support import CARS, command


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
def test_arviz_agrees_on_loo_and_the_parameters(cars_archive, cars_run, cars_score, tmp_path):
    import arviz

    command("export", cars_archive, "--model", "degree 2", "-o", tmp_path / "one.nc")
    opened = arviz.from_netcdf(tmp_path / "one.nc")
    loo = arviz.loo(opened)
    elpd = loo.elpd_loo if arviz.__version__.startswith("0.") else loo.elpd
    assert elpd == pytest.approx(cars_score.rows[2]["elpd_psis"], abs=0.02)
    means = {v.attrs["long_name"]: float(v.mean()) for v in opened.posterior.data_vars.values()}
    assert means == pytest.approx({r["parameter"]: r["mean"] for r in rjmcmc.summary(cars_run, model=2).rows})


def test_blocks_are_read_back_in_order(cars_run, tmp_path, monkeypatch):
    monkeypatch.setattr("rjmcmc.models.space._VALUES_IN_A_BLOCK", 1)  # 16, 16, 16 and 2 rows
    rjmcmc.export(cars_run, 1, tmp_path / "one.nc")
    (found,) = read_draws([tmp_path / "one.nc"])
    whole = open_run(cars_run)[1].log_likelihood(cars_run.within[1], cars_run.data)
    np.testing.assert_allclose(found.log_likelihood, whole.T.reshape(4, 1000, 50))
    np.testing.assert_array_equal(found.observed, CARS["dist"])


def test_a_file_is_replaced_only_on_request_and_an_archive_never(cars_archive, cars_run, tmp_path):
    output, archive = tmp_path / "one.nc", shutil.copy(cars_archive, tmp_path / "cars.h5")
    output.write_text("mine")
    assert "--overwrite" in command("export", archive, "--model", 1, "-o", output, status=2).stderr
    assert (
        "no model" in command("export", archive, "--model", 9, "-o", output, "--overwrite", status=2).stderr
    )
    assert output.read_text() == "mine"
    command("export", archive, "--model", 1, "-o", output, "--overwrite")
    assert read_draws(output)[0].name == "one"
    for run in (archive, cars_run):
        with pytest.raises(rjmcmc.InputError, match="archive of a run"):
            rjmcmc.export(run, 1, archive, overwrite=True)
    assert archive.read_bytes() == cars_archive.read_bytes()


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file sizes")
def test_a_failed_write_leaves_nothing(cars_archive, tmp_path):
    arguments = ["export", cars_archive, "--model", "1", "-o", tmp_path / "one.nc"]
    done = run_apart(command_line(*arguments), largest_file=1_000_000)
    assert done.returncode == 1
    assert "Could not write" in done.stderr and "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_draws_are_a_table_under_the_names_of_summary(cars_archive, cars_run, tmp_path):
    import pandas

    frame = rjmcmc.draws(cars_run, "degree 2")
    assert list(frame) == ["chain", "draw", "Intercept", "speed", "speed^2", "sigma"]
    np.testing.assert_array_equal(frame[frame.chain == 2].sigma, cars_run.within[2].variables["sigma"][1])
    command("export", cars_archive, "--model", 2, "-o", tmp_path / "two.csv")
    pandas.testing.assert_frame_equal(pandas.read_csv(tmp_path / "two.csv"), frame, rtol=1e-12)
    joint = rjmcmc.draws(cars_run, "averaged")
    assert np.mean(joint.model == "degree 1") == np.mean(cars_run.posterior.model == 1)
    assert "--model" in command("export", cars_archive, "-o", tmp_path / "any.csv", status=2).stderr


@pytest.mark.parametrize(
    ("name", "start"), [("chain", ".chain,draw,Intercept,chain"), ("=x", "chain,draw,Intercept,'=x")]
)
def test_no_parameter_is_lost_or_read_as_a_formula(name, start, tmp_path):
    run = rjmcmc.sample(rjmcmc.Polynomial(name, "y", 1), {name: CARS["speed"], "y": CARS["dist"]}, sweeps=100)
    rjmcmc.export(run, 1, tmp_path / "one.csv")
    assert (tmp_path / "one.csv").read_text(encoding="utf-8").startswith(start)
