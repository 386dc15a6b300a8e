"""`rjmcmc export`: one candidate, for other tools."""

from typing import Any

import click

import rjmcmc
from rjmcmc.cli import options


@click.command()
@click.argument("run", type=options.FILE)
@click.option("--model", required=True, metavar="NAME", help="The candidate, by its name or its size.")
@click.option("-o", "--output", required=True, type=click.Path(), metavar="ONE.nc", help="Where to write it.")
@options.overwrite
def export(run: str, **settings: Any) -> None:
    """Write one candidate as an ArviZ file.

    It holds the draws, their pointwise log-likelihood and the response.

    \b
    Example:
      rjmcmc export cars.h5 --model "degree 2" -o quadratic.nc
    """
    rjmcmc.export(run, **settings)
