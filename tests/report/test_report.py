"""The report, in a real browser, and the command in it."""

import os
import shlex
import shutil
from importlib import import_module

import pandas
import pytest

import rjmcmc
from rjmcmc.report.command import reproduction
from tests.support import CARS_CSV, GALAXY_CSV, assert_same, command

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def page():
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if browser is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=browser, args=QUIET).new_page()


def test_the_report_in_a_browser(marked_up, page, tmp_path):
    output, requests, complaints = tmp_path / "report.html", [], []
    rjmcmc.report(marked_up.run, output=output, refits=0)
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(output.as_uri())

    assert [url for url in requests if not url.startswith("data:")] == [output.as_uri()]
    assert complaints == []
    assert page.inner_text("h1") == "Models of <b>y</b>"
    assert page.locator("b, script").count() == 0
    assert page.inner_text(".verdict") == marked_up.score.verdict
    assert "Not converged" in page.inner_text("[role=alert]")
    assert "Green 1995" in page.inner_text(".methods") and "NOT reached" in page.inner_text(".methods")
    assert "Zellner-Siow" in page.inner_text(".priors")
    assert "$x^$ it's" in shlex.split(page.inner_text(".command"))
    shown = page.locator("[aria-label=Models] tbody td:first-of-type").all_inner_texts()
    for cell, row in zip(shown, marked_up.score.rows, strict=False):
        assert float(cell.partition("(")[0]) == pytest.approx(row["probability"], abs=0.05) or "e" in cell

    hidden = page.locator("[aria-label='Maximum likelihood']")
    assert not hidden.is_visible()
    page.click("summary:text('Maximum likelihood')")
    assert "AIC" in hidden.inner_text()
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        sizes = page.evaluate("[...document.images].map(image => image.naturalWidth && image.width)")
        assert len(sizes) == 12 and min(sizes) > 300


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(
        import_module("rjmcmc.report.page"), "_figures", lambda *_: {"drawn": [], "absent": []}
    )


def test_several_runs_are_compared_if_they_can_be(cars_archive, marked_up, tmp_path, no_figures):
    line, output = tmp_path / "line.h5", tmp_path / "both.html"
    run = rjmcmc.sample(rjmcmc.Polynomial("speed", "dist", 1), CARS_CSV, output=line, sweeps=200, seed=1)
    command("report", cars_archive, line, "-o", output)
    assert "line: degree 1" in output.read_text(encoding="utf-8")
    assert "already exists" in command("report", line, "-o", output, status=2).stderr
    assert "is an input" in command("report", line, "-o", line, "--overwrite", status=2).stderr
    assert "not compared with each other" in rjmcmc.report(run, marked_up.run, refits=0)


@pytest.mark.parametrize("kind", ["polynomial", "mixture", "formulas", "study", "subsets"])
def test_the_command_makes_the_same_run(kind, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data, short = pandas.DataFrame(table).round(6), {"seed": 3, "sweeps": 100, "chains": 2}
    if kind == "polynomial":
        data = data.rename(columns={"a": "it's $a"})
        candidates, short["model_prior"] = rjmcmc.Polynomial("it's $a", "y", 2, g=7), [1, 0, 3]
    elif kind == "mixture":
        data, candidates = pandas.read_csv(GALAXY_CSV, comment="#"), rjmcmc.Mixture("velocity", 4)
    elif kind == "subsets":
        candidates, short["model_prior"] = rjmcmc.Subsets("y ~ a + b + count", always="b"), "uniform"
    else:
        models = ["count~a", "count ~ 1"] if kind == "formulas" else {'"A"': "count ~ a", "B": "count ~ b"}
        candidates = rjmcmc.Regression(models, family="poisson", priors={"Intercept": "normal(0, 2)"})
    data.to_csv("DATA", index=False)
    rjmcmc.sample(candidates, "DATA", output="first.h5", **short)
    first = rjmcmc.plots.Subject("first.h5")
    line, study, _ = reproduction(first.run, first.space)
    assert (study is not None) == (kind == "study")
    (tmp_path / "STUDY.toml").write_text(study or "", encoding="utf-8")
    monkeypatch.setattr(rjmcmc, "score", lambda *_, **__: None)
    monkeypatch.setattr("rjmcmc.cli.options.show_score", lambda *_: None)
    command(*shlex.split(line.replace("\\\n", ""))[1:])
    second = rjmcmc.load("RUN.h5")
    assert (second.candidates, second.settings) == (first.run.candidates, first.run.settings)
    assert_same(second.posterior.variables, first.run.posterior.variables)
