"""`rjmcmc plot` and `rjmcmc report`, and the --plot option of other commands."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

import rjmcmc
from rjmcmc.cli import options

# Spelt out, so that help and completion need not import matplotlib.
KINDS = (
    *(
        "overview",
        "probabilities",
        "inclusion",
        "fit",
        "changes",
        "clusters",
        "criteria",
        "profile",
        "variances",
        "pareto-k",
    ),
    *("loss", "calibration", "trace", "running", "posterior", "effects", "check"),
)
_scoring = options.together(options.refitting, options.models, options.jobs)
plotting = options.together(
    click.option("--plot", "figure", type=click.Path(), metavar="FILE", help="Draw it: PNG, SVG or PDF."),
    options.overwrite,
)


@click.command()
@click.argument("run", type=options.FILE)
@click.option("--kind", type=click.Choice(KINDS), default="overview", help="What to draw.")
@click.option(
    "-o", "--output", required=True, type=click.Path(), metavar="FILE", help="A .png, .svg or .pdf."
)
@options.overwrite
@options.model
@click.option(
    "--parameter", "parameters", multiple=True, metavar="NAME", help="For trace and posterior; repeat it."
)
@click.option("--level", type=float, help="The probability in the bands of a fit or effect.  [default: 0.9]")
@_scoring
def plot(run: str, kind: str, output: str, overwrite: bool, **settings: Any) -> None:
    """Draw a figure of a run.

    \b
    Example:
      rjmcmc plot cars.h5 -o cars.png
      rjmcmc plot cars.h5 --kind posterior --model "degree 2" -o quadratic.pdf
    """
    check(output, overwrite, [run, settings["models"]])
    chosen = {key: settings.pop(key) for key in ("model", "parameters", "level")}
    subject = rjmcmc.plots.Subject(run, **settings)
    with _font_note():
        rjmcmc.plots.plot(subject, output, kind, overwrite=overwrite, **chosen)
    if subject.warning:
        click.echo(f"Note: the figure is marked {subject.warning}. `rjmcmc score` says why.", err=True)


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...", type=options.FILE)
@click.option(
    "-o", "--output", required=True, type=click.Path(), metavar="REPORT.html", help="Where to write it."
)
@options.overwrite
@click.option("--title", help="The heading.  [default: names the response]")
@options.join
@_scoring
def report(runs: Sequence[str], **settings: Any) -> None:
    """Write one HTML page to send to a colleague.

    It holds the verdict, tables, figures, diagnostics, priors, methods and the command that makes the run
    again. Several runs are compared, and then shown in turn.

    \b
    Example:
      rjmcmc report cars.h5 -o cars.html
    """
    rjmcmc.report(*runs, **settings)


def check(figure: str | None, overwrite: bool, inputs: Sequence[str | None]) -> None:
    if figure is not None:
        from rjmcmc.plots.files import check_figure

        check_figure(figure, overwrite, inputs)


def draw(name: str, result: Any, figure: str | None, overwrite: bool, **settings: Any) -> None:
    """Write the figure of a command's result to a file, if one was asked for."""
    if figure is not None:
        from rjmcmc.plots.figures import of_result
        from rjmcmc.plots.files import save

        with _font_note():
            save(of_result(name, result, **settings), figure, overwrite)


@contextmanager
def _font_note() -> Iterator[None]:
    """Say once, not for each letter, that the font lacks some."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    lacking = "the font lacks some letters of your names. An .svg file can show them."
    for text in dict.fromkeys(lacking if "Glyph" in str(w.message) else str(w.message) for w in caught):
        click.echo(f"Note: {text}", err=True)
