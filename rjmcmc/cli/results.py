"""The commands that read an archive."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import rjmcmc
from rjmcmc.cli import drawing, options

_run = click.argument("run", type=options.FILE)
_averaging = options.together(
    click.option(
        "--weights",
        default="posterior",
        type=click.Choice(["posterior", "stacking", "pseudo-bma", "akaike"]),
        help="How to weigh the models.",
    ),
    click.option("--population", is_flag=True, help="Put every group effect at 0."),
)


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...", type=options.FILE)
@options.criteria
@options.refitting
@click.option("--group", metavar="COLUMN", help="Leave out each group of rows whole.")
@click.option("--data", type=options.TABLE, help="The table with --group's column.")
@click.option("--sensitivity", is_flag=True, help="Also fit with priors 10 times narrower and wider.")
@options.join
@click.option("--keep", is_flag=True, help="Add the criteria to the archive, as `fit` does.")
@options.together(options.models, options.jobs, options.scheduler, options.reading, options.printing)
def score(runs: Sequence[str], data: str | None, keep: bool, form: str | None, **settings: Any) -> None:
    """Print model probabilities, criteria and a verdict.

    Each RUN is an archive, or another tool's draws: ArviZ netCDF, Stan CSV or a NumPy array.

    \b
    Example:
      rjmcmc score cars.h5 --criteria probability,waic,p_waic
    """
    _note_newer_runs(*runs)
    table = options.read(data, settings)
    options.show_score(rjmcmc.score(*runs, data=table, keep_in=runs[0] if keep else None, **settings), form)


@click.command()
@_run
@options.model
@click.option("--groups", is_flag=True, help="Also print each group's own effects.")
@options.level
@click.option("--exp", is_flag=True, help="Give odds ratios and rate ratios.")
@options.printing
def summary(run: str, form: str | None, **settings: Any) -> None:
    """Print the parameters' posteriors and priors.

    \b
    Example:
      rjmcmc summary cars.h5 --model "degree 2"
    """
    _note_newer_runs(run)
    options.show(rjmcmc.summary(run, **settings), form)


@click.command()
@_run
@click.option("--data", type=options.TABLE, help="A table of new rows.")
@options.model
@_averaging
@options.models
@options.level
@options.jobs
@options.reading
@options.printing
def predict(run: str, data: str | None, form: str | None, **settings: Any) -> None:
    """Predict, averaging over the models.

    Without --data, predicts at the fitted rows, or gives a mixture's density on a grid.

    \b
    Example:
      rjmcmc predict cars.h5 --data new.csv --level 0.95
    """
    _note_newer_runs(run)
    table = options.read(data, settings)
    options.show(rjmcmc.predict(run, table, **settings), form)


@click.command()
@_run
@click.option("--of", required=True, metavar="COLUMN", help="The column whose effect is wanted.")
@click.option("--by", metavar="COLUMN", help="A second column: give the effect at its levels or quartiles.")
@click.option("--contrasts", is_flag=True, help="Give the differences between levels or quartiles.")
@click.option("--at", metavar="V1,V2,...", help="The values of --of.  [default: its levels, or its range]")
@click.option("--points", default=20, help="About how many values cover the range.")
@options.together(options.model, _averaging, options.models, options.level)
@options.together(drawing.plotting, options.jobs, options.printing)
def effects(run: str, form: str | None, figure: str | None, overwrite: bool, **settings: Any) -> None:
    """Print the response's mean against one column.

    The mean is averaged over the rows of the other columns, and over the models.

    \b
    Example:
      rjmcmc effects cars.h5 --of speed --plot speed.png
      rjmcmc effects cars.h5 --of speed --at 10,20 --contrasts
    """
    _note_newer_runs(run)
    drawing.check(figure, overwrite, [run, settings["models"]])
    result = rjmcmc.effects(run, **settings)
    _draw_and_show("effects", result, form, figure, overwrite)


@click.command()
@_run
@click.option(
    "--model", metavar="NAME", help="By its name, short label or size.  [default: the most probable]"
)
@options.together(options.level, drawing.plotting, options.printing)
def check(run: str, form: str | None, figure: str | None, overwrite: bool, **settings: Any) -> None:
    """Check whether a model could have given the data.

    \b
    Example:
      rjmcmc check cars.h5 --plot residuals.png
    """
    _note_newer_runs(run)
    drawing.check(figure, overwrite, [run])
    result = rjmcmc.check(run, **settings)
    _draw_and_show("check", result, form, figure, overwrite)


def _draw_and_show(name: str, result: Any, form: str | None, figure: str | None, overwrite: bool) -> None:
    try:
        drawing.draw(name, result, figure, overwrite)
    finally:  # last, since a closed pipe ends the command
        options.show(result, form)


def _note_newer_runs(*runs: str) -> None:
    from rjmcmc.inference.progress import notice
    from rjmcmc.storage.atomic import newest_path

    for run in runs:
        if (newest := newest_path(run)) != Path(run):
            notice(f"Note: {run} is the older run. The one that is to replace it is in {newest}.")
