"""Whole figures: their layout, their text and their files."""

import shutil
from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

from rjmcmc import Polynomial, Regression, plots, sample
from rjmcmc.plots.figures import PANELS, single
from rjmcmc.plots.files import rendered
from tests.support import EXAMPLES, command


def assert_legible(figure):
    """Check that no two pieces of text overlap, and that none leaves the figure."""
    figure.draw_without_rendering()
    pieces = []
    for ax in figure.axes:
        pieces += [ax.title, ax.xaxis.label, ax.yaxis.label, *ax.texts, *filter(None, [ax.get_legend()])]
        for axis in (ax.xaxis, ax.yaxis):
            low, high = sorted(axis.get_view_interval())
            ticks = zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=True)
            pieces += [label for at, label in ticks if low <= at <= high]
    boxes = [(piece, piece.get_window_extent()) for piece in pieces]
    boxes = [(piece, box) for piece, box in boxes if box.width]
    page = figure.bbox.padded(1)
    assert [p for p, box in boxes if not (page.contains(*box.min) and page.contains(*box.max))] == []
    assert [(p, q) for (p, a), (q, b) in combinations(boxes, 2) if a.padded(-0.5).overlaps(b)] == []


def renamed(scored, count, observations):
    """Return a score with many long names that differ only in the middle."""
    names = [f"response ~ {'a_long_term + ' * 3}x{j} + {'another_term + ' * 3}z" for j in range(count)]
    rows = [scored.rows[j % len(scored.rows)] | {"name": name, "label": name} for j, name in enumerate(names)]
    k = np.random.default_rng(0).normal(0.1, 0.16, observations)
    k[1] = np.inf
    own = {
        "pareto_k": k,
        "k_threshold": 0.7,
        "high_k": np.flatnonzero(k > 0.7),
        "variance": np.fmin(k, 1) ** 2,
    }
    numbers = np.arange(observations) + 2
    return replace(
        scored, rows=rows, pointwise=dict.fromkeys(names, own), observations=observations, row_numbers=numbers
    )


@pytest.mark.parametrize(("count", "observations"), [(2, 100_000), (30, 50)])
@pytest.mark.parametrize("kind", ["probabilities", "criteria", "profile", "loss", "variances", "pareto-k"])
def test_nothing_overlaps(cars, kind, count, observations):
    figure = single(lambda ax: PANELS[kind](renamed(cars.score, count, observations), ax))
    assert_legible(figure)
    if kind != "pareto-k":
        assert len({label.get_text() for label in figure.axes[0].get_yticklabels()}) == count
    if observations > 1000:
        assert len(rendered(figure, "svg")) < 500_000


@pytest.mark.parametrize(
    ("run", "kind"),
    [
        ("subsets", "overview"),
        ("counts", "overview"),
        ("counts", "trace"),
        ("cars", "posterior"),
        ("subsets", "effects"),
        ("counts", "check"),
        ("galaxy", "check"),
    ],
)
def test_figures_of_several_panels(run, kind, request):
    assert_legible(plots.figure(request.getfixturevalue(run), kind))


def test_the_overview_leads_with_effects_unless_the_fit_is_a_curve(subsets, cars):
    assert [ax.get_title() for ax in plots.figure(subsets).axes[:2]] == ["Effect of a", "Effect of b"]
    assert plots.figure(cars).axes[0].get_title() == "The fit"


def test_the_overview_of_a_lone_candidate_compares_nothing(table):
    figure = plots.figure(sample(Regression("y ~ a + b"), table, seed=1, draws=100))
    assert [ax.get_title() for ax in figure.axes[2:]] == ["The fit", "Calibration"]
    assert_legible(figure)


def test_nor_does_one_in_which_a_single_model_has_criteria():
    x = np.linspace(0, 1, 200)
    data = {"x": x, "y": 9 * x + np.random.default_rng(0).normal(size=len(x))}
    run = sample(Polynomial("x", "y", 2), data, model_prior=[0, 1, 0], seed=1)
    assert "Criteria compared" not in [ax.get_title() for ax in plots.figure(run).axes]


def test_names_stay_text_and_a_poor_run_is_marked(marked_up):
    svg = ElementTree.fromstring(rendered(plots.figure(marked_up, "fit"), "svg"))
    assert {"$x^$ it's", "<b>y</b>", "NOT CONVERGED"} <= {each.text for each in svg.findall(".//{*}text")}


@pytest.mark.parametrize(("ending", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("PDF", b"%PDF")])
def test_the_command_writes_each_format(cars_archive, tmp_path, ending, start):
    output = tmp_path / f"figure.{ending}"
    command("plot", cars_archive, "--kind", "running", "-o", output)
    assert output.read_bytes().startswith(start)
    assert list(tmp_path.iterdir()) == [output]


def test_what_the_command_refuses(cars_archive, tmp_path):
    old, new, archive = tmp_path / "old.png", tmp_path / "new.png", tmp_path / "run.png"
    old.write_text("kept")
    shutil.copy(cars_archive, archive)
    for arguments, reason in [
        (["-o", old], "--overwrite"),
        (["-o", archive, "--overwrite"], "is an input"),
        (["-o", tmp_path / "new.jpg"], ".png, .svg or .pdf"),
        (["-o", new, "--kind", "loss", "--model", "1"], "no use"),
        (["-o", new, "--kind", "fit", "--level", "90"], "level"),
    ]:
        assert reason in command("plot", archive, *arguments, status=2).stderr
    assert old.read_text() == "kept" and set(tmp_path.iterdir()) == {old, archive}


def test_an_ensemble_is_drawn_only_over_a_file_that_may_be_replaced(tmp_path):
    output = tmp_path / "forecast.svg"
    output.write_text("kept")
    arguments = [
        "ensemble",
        EXAMPLES / "forecasts.csv",
        "--observed",
        "observed",
        "--members",
        "global,local",
    ]
    assert command(*arguments, "--plot", output, status=2).stdout == ""
    command(*arguments, "--plot", output, "--plot-row", 10, "--overwrite")
    assert "Forecast at row 10" in output.read_text(encoding="utf-8")
