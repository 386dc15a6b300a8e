"""The worked examples, from the command line, and what their archives can do without the code."""

import subprocess
import sys

import numpy as np
import pytest

import rjmcmc
from rjmcmc.models.candidates import candidates_in
from testbed.answers import COAL_PROBABILITY
from tests.support import EXAMPLES, assert_within_mcse, column, command, strict_json

DOSE = EXAMPLES / "dose_response.py"


def fit(folder, data, models, *options, status=0):
    path = folder / f"{data}.h5"
    arguments = [EXAMPLES / f"{data}.csv", "--models", models, "-o", path, "--seed", 1, "--json", *options]
    return path, strict_json(command("fit", "custom", *arguments, status=status).stdout)


@pytest.fixture(scope="module")
def dose(archives):
    return fit(archives, "puromycin", DOSE)


@pytest.fixture(scope="module")
def spectrum(archives):
    # Too short to converge, which takes half a minute, but long enough to find the peaks.
    return fit(archives, "spectrum", EXAMPLES / "peaks.py", "--max-calls", 1_000_000, status=3)


def test_puromycin_changes_the_top_rate(dose):
    rows = dose[1]["models"]
    assert rows[0]["probability"] < 0.001 and rows[1]["probability"] > rows[2]["probability"] > 0.05
    assert all(row["elpd_loo"] and row["dic"] and row["loss"] for row in rows)


def test_coal_matches_the_sum_over_positions(archives):
    _, found = fit(archives, "coal", EXAMPLES / "change_points.py")
    assert_within_mcse(found["models"][:8], "probability", COAL_PROBABILITY[:8], 0.005, 1e-4)
    assert not any("rescaled" in note["text"] for note in found["notes"])


def test_the_spectrum_has_its_three_peaks(spectrum):
    assert spectrum[1]["models"][3]["probability"] > 0.5
    means = {row["parameter"]: row["mean"] for row in rjmcmc.summary(spectrum[0], model=3).rows}
    np.testing.assert_allclose([means[f"centre[{j}]"] for j in (1, 2, 3)], [2, 6, 7.2], atol=0.06)
    predicted = rjmcmc.predict(spectrum[0], {"energy": [4.0, 6.0]}, models=EXAMPLES / "peaks.py")
    np.testing.assert_allclose(column(predicted.rows, "mean"), [0, 3], atol=0.15)


def test_the_velocities_have_their_two_planets():
    planets = candidates_in(EXAMPLES / "planets.py")
    run = rjmcmc.sample(planets, EXAMPLES / "velocities.csv", seed=1, max_calls=400_000)
    gains = np.diff(run.ladder.log)
    assert min(gains[:2]) > 10 and -4 < gains[2] < 0
    means = {row["parameter"]: row["mean"] for row in rjmcmc.summary(run, model=2).rows}
    np.testing.assert_allclose([means["period[1]"], means["period[2]"]], [12.3, 47], rtol=0.03)


def test_a_process_that_never_saw_the_code_gives_the_same_scores(dose):
    arguments = [sys.executable, "-m", "rjmcmc", "score", dose[0], "--json"]
    assert strict_json(subprocess.run(arguments, capture_output=True, check=True).stdout) == dose[1]
    arguments += ["--refits", "19"]  # so that the criteria in the archive will not do
    found = strict_json(subprocess.run(arguments, capture_output=True, check=True).stdout)
    for row, fitted in zip(found["models"], dose[1]["models"], strict=True):
        # Only a refit needs the code.
        keys = ["probability", "log_evidence", "waic", "dic", "aic", "loss", "elpd_psis", "high_k"]
        assert [row[key] for key in keys] == pytest.approx([fitted[key] for key in keys])
        assert row["reliable"] == (not row["high_k"]) and not row["refitted"]


def test_new_rows_need_the_code_that_was_fitted(dose, tmp_path):
    new, edited = tmp_path / "new.csv", tmp_path / "edited.py"
    new.write_text("conc,state\n1.1,untreated\n")
    fitted = strict_json(command("predict", dose[0], "--json").stdout)["rows"][-1]
    (row,) = strict_json(command("predict", dose[0], "--data", new, "--models", DOSE, "--json").stdout)[
        "rows"
    ]
    assert row["mean"] == pytest.approx(fitted["mean"])
    assert "--models" in command("predict", dose[0], "--data", new, status=2).stderr
    for part, edit in [
        ("priors", ("HalfNormal(30)", "HalfNormal(3)")),
        ("code", ("top * conc", "top + conc")),
    ]:
        edited.write_text(DOSE.read_text().replace(*edit))
        refusal = command("predict", dose[0], "--data", new, "--models", edited, status=2)
        assert f"differs in its {part}" in refusal.stderr


@pytest.mark.filterwarnings("ignore")
def test_arviz_opens_the_archives(dose, spectrum):
    import arviz

    for path, found in (dose, spectrum):
        opened = arviz.from_netcdf(path)
        assert opened.posterior["model"].shape == opened.posterior["noise"].shape
        assert arviz.loo(opened).elpd_loo == pytest.approx(found["averaged"]["elpd_psis"], abs=0.2)
