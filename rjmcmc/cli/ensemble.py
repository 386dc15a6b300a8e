"""`rjmcmc ensemble`: forecasts made elsewhere, combined."""

from typing import Any

import click

import rjmcmc
from rjmcmc.cli import drawing, options


@click.command()
@click.argument("train", type=options.TABLE)
@click.option("--observed", required=True, metavar="COLUMN", help="What happened.")
@click.option("--members", required=True, metavar="A,B,...", help="The columns of forecasts.")
@click.option("--data", type=options.TABLE, help="A table of new forecasts to combine.")
@options.level
@click.option(
    "--bias",
    type=click.Choice(["regression", "additive"]),
    default="regression",
    help="Correct each member by a straight line, or by a constant.",
)
@drawing.plotting
@click.option("--plot-row", type=int, metavar="ROW", help="The forecast to draw.  [default: the last]")
@options.reading
@options.printing
def ensemble(
    train: str,
    data: str | None,
    form: str | None,
    figure: str | None,
    plot_row: int | None,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Combine several forecasts into one, with intervals.

    TRAIN holds past forecasts and what was then observed. The new rows are scored too, if they have the
    observed column.

    \b
    Example:
      rjmcmc ensemble forecasts.csv --observed observed \\
        --members global,regional,local --data forecasts_new.csv
    """
    if plot_row is not None and figure is None:
        raise click.UsageError("--plot-row needs --plot FILE.")
    drawing.check(figure, overwrite, [train, data])
    past = options.read(train, dict(settings))
    new = options.read(data, settings)
    result = rjmcmc.ensemble(past, data=new, **settings)
    options.show(result, form)
    drawing.draw("ensemble", result, figure, overwrite, row=plot_row)
