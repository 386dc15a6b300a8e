"""The commands that read an archive."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import rjmcmc
from rjmcmc.cli import options

_run = click.argument("run", type=options.FILE)


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...", type=options.FILE)
@options.criteria
@options.refitting
@click.option("--group", metavar="COLUMN", help="Leave out each group of rows whole.")
@click.option("--data", type=options.TABLE, help="The table with --group's column.")
@click.option("--sensitivity", is_flag=True, help="Also fit with priors 10 times narrower and wider.")
@options.join
@options.together(options.models, options.jobs, options.scheduler, options.reading, options.printing)
def score(runs: Sequence[str], data: str | None, form: str | None, **settings: Any) -> None:
    """Print model probabilities, criteria and a verdict.

    Each RUN is an archive, or another tool's draws: ArviZ netCDF, Stan CSV or a NumPy array.

    \b
    Example:
      rjmcmc score cars.h5 --criteria probability,waic,p_waic
    """
    _note_newer_runs(*runs)
    table = options.read(data, settings)
    options.show_score(rjmcmc.score(*runs, data=table, **settings), form)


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
@click.option(
    "--weights",
    default="posterior",
    type=click.Choice(["posterior", "stacking", "pseudo-bma", "akaike"]),
    help="How to weigh the models.",
)
@click.option("--population", is_flag=True, help="Put every group effect at 0.")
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


def _note_newer_runs(*runs: str) -> None:
    from rjmcmc.inference.progress import notice
    from rjmcmc.storage.atomic import newest_path

    for run in runs:
        if (newest := newest_path(run)) != Path(run):
            notice(f"Note: {run} is the older run. The one that is to replace it is in {newest}.")
