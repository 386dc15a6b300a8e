"""`rjmcmc export`: one candidate, for other tools."""

from typing import Any

import click

import rjmcmc
from rjmcmc.cli import options


@click.command()
@click.argument("run", type=options.FILE)
@click.option("--model", metavar="NAME", help="The candidate, if there are several: its name, label or size.")
@click.option("-o", "--output", required=True, type=click.Path(), metavar="FILE", help="A .csv or .nc.")
@options.overwrite
def export(run: str, **settings: Any) -> None:
    """Write one candidate's draws as CSV or as an ArviZ file.

    The ArviZ file also holds their pointwise log-likelihood and the response.

    \b
    Example:
      rjmcmc export cars.h5 --model "degree 2" -o quadratic.csv
      rjmcmc export cars.h5 --model "degree 2" -o quadratic.nc
    """
    rjmcmc.export(run, **settings)
