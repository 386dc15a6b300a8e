"""Likelihoods that explain no column."""

import numpy as np
import pytest

import rjmcmc
from rjmcmc import Components, Model
from rjmcmc.errors import InputError
from rjmcmc.priors import Normal
from tests.custom.shared import model
from tests.support import assert_within_mcse, command, strict_json

MODELS = """
import rjmcmc
from tests.custom.test_no_response import bells
candidates = bells()
"""


def bell(theta, width=1.0):
    return -0.5 * (theta / width) ** 2  # which is summed


def bells():
    return [Model(f"{d}-D", log_likelihood=bell, priors={"x": Normal(0, 1, size=d)}) for d in (1, 2)]


@pytest.mark.parametrize("data", [None, {"width": 0.5}])
def test_the_evidence_is_exact(data):
    found = rjmcmc.score(rjmcmc.sample(bells(), data, seed=1))
    each = -0.5 * np.log(1 + (data or {"width": 1})["width"] ** -2)
    assert_within_mcse(found.rows, "log_evidence", each * np.array([1, 2]), 0.02)
    assert found.converged and found.table().startswith("No response; ")
    assert found.to_dict()["observations"] is found.rows[0]["bic"] is found.rows[0]["elpd_loo"] is None


def test_every_command_takes_such_a_run(tmp_path):
    models, run, page = tmp_path / "models.py", tmp_path / "run.h5", tmp_path / "page.html"
    models.write_text(MODELS)
    command("fit", "custom", "--models", models, "--seed", 1, "-o", run)
    before = strict_json(command("score", run, "--json").stdout)["diagnostics"]["sweeps"]
    after = command("resume", run, "--models", models, "--sweeps", before // 2, "--json")
    assert strict_json(after.stdout)["diagnostics"]["sweeps"] == 2 * before
    assert "x[2]" in command("summary", run, "--model", "2-D").stdout
    command("export", run, "--model", "2-D", "-o", tmp_path / "draws.csv")
    command("report", run, "-o", page)
    assert "observations of" not in page.read_text() and "fit custom --models" in page.read_text()
    assert "no response" in command("predict", run, status=2).output


def parts(theta, components):
    return -0.5 * np.sum(components**2)


def test_components_need_no_response():
    candidates = Components("c", log_likelihood=parts, component_priors={"x": Normal(0, 1)}, counts=range(3))
    exact = 0.5 ** (np.arange(3) / 2)
    assert_within_mcse(
        rjmcmc.score(rjmcmc.sample(candidates, seed=1)).rows, "probability", exact / exact.sum()
    )


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda: model(response=None), "has a family, so it needs response="),
        (lambda: rjmcmc.sample(model(), None), "they need data"),
        (lambda: rjmcmc.sample([model(), *bells()], {"x": [1], "y": [1]}), "'1-D' explains no response"),
        (
            lambda: rjmcmc.sample(Model("m", log_likelihood=lambda theta, x: x)),
            "'x' that the data lack. Pass",
        ),
        (lambda: rjmcmc.sample(Model("m", log_likelihood=lambda theta: None)), "Return a number"),
    ],
)
def test_a_mistake_is_explained(fit, message):
    with pytest.raises(InputError, match=message):
        fit()
