"""The commands that read an archive."""

from typing import Any

import click

import rjmcmc
from rjmcmc.cli import options

_run = click.argument("run", type=click.Path(readable=False))
_model = click.option("--model", metavar="NAME", help="One model, by its name or its size.")


@click.command()
@_run
@options.criteria
@options.jobs
@options.printing
def score(run: str, form: str | None, **settings: Any) -> None:
    """Print model probabilities, criteria and a verdict.

    \b
    Example:
      rjmcmc score cars.h5 --criteria probability,waic,p_waic
    """
    options.show_score(rjmcmc.score(run, **settings), form)


@click.command()
@_run
@_model
@options.printing
def summary(run: str, model: str | None, form: str | None) -> None:
    """Print the parameters' posteriors and priors.

    \b
    Example:
      rjmcmc summary cars.h5 --model "degree 2"
    """
    options.show(rjmcmc.summary(run, model=model), form)


@click.command()
@_run
@click.option("--data", type=click.Path(allow_dash=True, readable=False), help="A table of new rows.")
@_model
@click.option("--models", metavar="MODELS.py", help="The file that defines your own models, for new rows.")
@click.option("--level", default=0.9, help="The probability between lower and upper.")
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
    table = options.read(data, settings)
    options.show(rjmcmc.predict(run, table, **settings), form)
