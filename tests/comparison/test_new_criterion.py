"""One decorated function is enough for a criterion to reach the JSON, --criteria and the table."""

import numpy as np
import pytest

import rjmcmc
from rjmcmc.comparison import between_models as comparison
from rjmcmc.comparison import per_model as fit_criteria
from rjmcmc.comparison.criterion import Criteria
from tests.support import column, command, notes, strict_json


@pytest.fixture(autouse=True)
def new_criteria(monkeypatch):
    for module in (fit_criteria, comparison):
        monkeypatch.setattr(module, "CRITERIA", Criteria(module.CRITERIA))

    @fit_criteria.CRITERIA.gives("worst_row")
    def worst_row(fit):
        worst = np.min([block.min(axis=0) for block in fit.blocks()], axis=0)
        return {"worst_row": worst.mean(), "worst_row_mcse": worst.std() / len(worst) ** 0.5}

    @fit_criteria.CRITERIA.gives(others="rows_per_draw")
    def rows_per_draw(fit):
        space, draws = fit.sampled
        return {"rows_per_draw": len(space.data) / draws.model.size}

    @comparison.CRITERIA.gives(others="worst_rank")
    def worst_rank(fits, average):
        for rank, fit in enumerate(sorted(fits, key=lambda fit: -fit.row["worst_row"]), 1):
            fit.row["worst_rank"] = rank


def test_they_are_in_the_json(cars_archive, cars_run):
    found = strict_json(command("score", cars_archive, "--json").stdout)
    worst = cars_run.posterior.log_likelihood.min(axis=2).mean()
    assert found["averaged"]["worst_row"] == pytest.approx(worst) and found["averaged"]["worst_rank"] is None
    ranks = np.argsort(np.argsort(-column(found["models"], "worst_row"))) + 1
    assert column(found["models"], "worst_rank").tolist() == ranks.tolist()


def test_they_can_be_chosen_for_the_table(cars_archive):
    lines = command("score", cars_archive, "--criteria", "worst-row,rows_per_draw,worst_rank").stdout
    header, first = (line.split() for line in lines.splitlines()[3:5])
    assert header == ["model", "worst_row", "rows_per_draw", "worst_rank"]
    assert first[2].endswith(")") and first[3] == "0.0125"
    assert "worst_rank" in command("score", cars_archive, "--criteria", "all").stdout


def test_another_tools_draws_get_those_that_apply(cars_run, tmp_path):
    values = cars_run.posterior.log_likelihood
    np.save(tmp_path / "other.npy", values)
    score = rjmcmc.score(tmp_path / "other.npy")
    (row,) = score.rows
    assert row["worst_row"] == pytest.approx(values.min(axis=2).mean()) and row["worst_rank"] == 1
    assert row["rows_per_draw"] is None and "Another tool" in notes(score, "other")
