"""A space, a sampler and one entry in the registry are enough for a kind to reach every command."""

import numpy as np
import pytest
from scipy import stats

import rjmcmc
from rjmcmc.cli.fit import fit, subcommand
from rjmcmc.registry import KINDS, Command, Kind, Option
from tests.new_kind.space import Shift
from tests.support import assert_within_mcse, command, strict_json

Y = np.array([0.9, -0.3, 1.2, 0.4, 0.1, 1.6, -0.5, 0.8, 0.7, 0.3])
SHIFT = Kind(
    "tests.new_kind.space:ShiftSpace",
    "tests.new_kind.sampler:ShiftSampler",
    Command(
        "shift",
        "Test whether a mean is 0.",
        "values.csv --y y",
        "tests.new_kind.space:Shift",
        (Option("y", "--y", "The values.", required=True),),
    ),
    "hypothesis",
    "{count} hypotheses on the mean of {y}",
)


def evidences(y):
    return np.array([stats.multivariate_normal(cov=np.eye(len(y)) + v).pdf(y) for v in (0, 1)])


EXACT = evidences(Y) / evidences(Y).sum()


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(KINDS, "shift", SHIFT)
    monkeypatch.setitem(fit.commands, "shift", subcommand(SHIFT.command))  # as importing the CLI does


def test_the_command_line_fits_scores_predicts_and_reports(tmp_path):
    table, archive, page = tmp_path / "y.csv", tmp_path / "run.h5", tmp_path / "report.html"
    np.savetxt(table, Y, header="y", comments="")
    command("fit", "shift", table, "--y", "y", "--seed", 1, "-o", archive)

    scored = strict_json(command("score", archive, "--json").stdout)
    assert_within_mcse(scored["models"], "probability", EXACT, largest_error=0.006)
    assert [row["aic"] for row in scored["models"]] == [None, None]
    assert any(note["code"] == "not_applicable" and "No DIC" in note["text"] for note in scored["notes"])

    rows = strict_json(command("predict", archive, "--json").stdout)["rows"]
    densities = [evidences(np.append(Y, y)).sum() / evidences(Y).sum() for y in Y]
    assert_within_mcse(rows, "density", densities, largest_error=0.003)

    command("report", archive, "-o", page)
    assert "We fitted 2 hypotheses on the mean of y" in page.read_text()
    assert "rjmcmc fit shift DATA --y y" in page.read_text()


def test_refits_leave_rows_out():
    score = rjmcmc.score(rjmcmc.sample(Shift("y"), {"y": Y}, seed=1), exact_loo=True)
    exact = sum(np.log(evidences(Y) / evidences(np.delete(Y, row))) for row in range(len(Y)))
    assert_within_mcse(score.rows, "elpd_exact", exact, largest_error=0.05)
