"""`rjmcmc ensemble`: forecasts made elsewhere, combined."""

from typing import Any

import click

import rjmcmc
from rjmcmc.cli import options

_TABLE = click.Path(allow_dash=True, readable=False)


@click.command()
@click.argument("train", type=_TABLE)
@click.option("--observed", required=True, metavar="COLUMN", help="What happened.")
@click.option("--members", required=True, metavar="A,B,...", help="The columns of forecasts.")
@click.option("--data", type=_TABLE, help="A table of new forecasts to combine.")
@click.option("--level", default=0.9, help="The probability between lower and upper.")
@click.option(
    "--bias",
    type=click.Choice(["regression", "additive"]),
    default="regression",
    help="Correct each member by a straight line, or by a constant.",
)
@options.reading
@options.printing
def ensemble(train: str, data: str | None, form: str | None, **settings: Any) -> None:
    """Combine several forecasts into one, with intervals.

    TRAIN holds past forecasts and what was then observed. The new rows are scored too, if they have the
    observed column.

    \b
    Example:
      rjmcmc ensemble forecasts.csv --observed observed \\
        --members global,regional,local --data forecasts_new.csv
    """
    past = options.read(train, dict(settings))
    new = options.read(data, settings)
    options.show(rjmcmc.ensemble(past, data=new, **settings), form)
