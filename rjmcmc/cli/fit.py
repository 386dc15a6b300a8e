"""`rjmcmc fit`: a subcommand for each kind of candidates."""

import re
from collections.abc import Sequence
from typing import Any

import click

import rjmcmc
from rjmcmc.cli import options
from rjmcmc.cli.fitting import fit_and_show

_fitting = options.together(
    click.argument("data", type=options.TABLE),
    click.option("-o", "--output", type=click.Path(), metavar="RUN.h5", help="Where to write the archive."),
    click.option("--overwrite", is_flag=True, help="Replace the archive if it exists."),
    click.option("--seed", type=int, help="Fixes every draw.  [default: random, and recorded]"),
    click.option("--chains", default=4, help="Independent chains."),
    click.option("--draws", default=1000, help="Draws kept from each chain."),
    click.option("--precision", default=0.005, help="Run until every probability's error is under this."),
    options.max_sweeps,
    click.option("--sweeps", type=int, help="Make exactly this many sweeps in each chain instead."),
    click.option(
        "--model-prior",
        metavar="uniform|beta-binomial|P1,P2,...",
        shell_complete=options.offering("uniform", "beta-binomial"),
        help="The candidates' prior.",
    ),
    options.checkpoints,
    options.jobs,
    options.scheduler,
    options.reading,
    options.criteria,
    options.printing,
)


def _named_priors(_: click.Context, __: click.Parameter, pairs: Sequence[str]) -> dict[str, str]:
    priors: dict[str, str] = {}
    for pair in pairs:
        match = re.fullmatch(r"\s*(.+?)\s*[=~]\s*([^=~]+)", pair)
        if not match:
            raise click.BadParameter(f"{pair!r} is not NAME=DIST, as in 'sigma=half_normal(1)'.")
        if match[1] in priors:
            raise click.BadParameter(f"{match[1]!r} is given two priors. Keep one.")
        priors[match[1]] = match[2]
    return priors


_priors = click.option(
    "--prior", "priors", multiple=True, metavar="NAME=DIST", callback=_named_priors, help="May be repeated."
)


@click.group(cls=options.Commands)
def fit() -> None:
    """Sample rival models of a table, and score them.

    DATA is a CSV or other text table, an Excel workbook, or - for standard input.

    \b
    Example:
      rjmcmc fit mixture galaxy.csv --y velocity -o galaxy.h5
    """


@fit.command()
@click.option("--x", required=True, metavar="COLUMN", help="The predictor.")
@click.option("--y", required=True, metavar="COLUMN", help="The response.")
@click.option("--max-degree", type=int, help="The highest degree.  [default: 6, or as the evidence needs]")
@click.option("--g", type=float, help="Fixes g in Zellner's g-prior.  [default: Zellner-Siow]")
@options.family
@click.option("--trials", metavar="COLUMN", help="For the binomial family.")
@_fitting
def polynomial(
    x: str,
    y: str,
    max_degree: int | None,
    g: float | None,
    family: str | None,
    trials: str | None,
    **rest: Any,
) -> None:
    """Choose the degree of a polynomial.

    \b
    Example:
      rjmcmc fit polynomial cars.csv --x speed --y dist -o cars.h5
    """
    _fit(rjmcmc.Polynomial(x, y, max_degree, g, family, trials), **rest)


@fit.command()
@click.option("--y", required=True, metavar="COLUMN", help="The values.")
@click.option("--max-components", default=30, help="The most components.")
@click.option("--resolution", type=float, help="The step of rounded values.  [default: found from the data]")
@_fitting
def mixture(y: str, max_components: int, resolution: float | None, **rest: Any) -> None:
    """Choose the number of components of a normal mixture.

    \b
    Example:
      rjmcmc fit mixture galaxy.csv --y velocity -o galaxy.h5
    """
    _fit(rjmcmc.Mixture(y, max_components, resolution), **rest)


@fit.command()
@click.option("-f", "--formula", "formulas", multiple=True, metavar="FORMULA", help="A candidate; repeat it.")
@click.option("--models", type=options.FILE, metavar="STUDY.toml", help="A file of candidates instead.")
@options.families
@click.option("--sigma", metavar="RHS", help="A formula for the log of the scale.")
@click.option("--extra", metavar="RHS", help="The same for a contaminated family's extra scale.")
@_priors
@_fitting
def regression(formulas: Sequence[str], models: str | None, **rest: Any) -> None:
    """Compare regressions written as formulas.

    \b
    Example:
      rjmcmc fit regression cars.csv -f "dist ~ speed" -f "log(dist) ~ log(speed)"
    """
    if bool(formulas) == bool(models):
        raise click.UsageError("Give either -f FORMULA, once for each candidate, or --models STUDY.toml.")
    shared = {key: rest.pop(key) for key in ("family", "sigma", "extra", "priors")}
    if models:
        _fit(rjmcmc.Regression.from_toml(models, **shared), inputs=[models], **rest)
    else:
        _fit(rjmcmc.Regression(formulas, **shared), **rest)


@fit.command()
@click.option("-f", "--formula", required=True, help="The formula with every term.")
@click.option("--always", multiple=True, metavar="TERM", help="A term that every subset has.")
@click.option("--g", type=float, help="Fixes g in the normal family's prior.  [default: Zellner-Siow]")
@options.family
@_priors
@_fitting
def subsets(formula: str, **rest: Any) -> None:
    """Choose among the subsets of a formula's terms.

    \b
    Example:
      rjmcmc fit subsets swiss.csv -f "Fertility ~ ." -o swiss.h5
    """
    chosen = {key: rest.pop(key) for key in ("family", "priors", "always", "g")}
    _fit(rjmcmc.Subsets(formula, **chosen), **rest)


@fit.command()
@click.option(
    "--models",
    required=True,
    type=options.FILE,
    metavar="MODELS.py",
    help="A Python file that defines `candidates`.",
)
@_fitting
def custom(models: str, **rest: Any) -> None:
    """Compare your own models, written as Python functions.

    \b
    Example:
      rjmcmc fit custom puromycin.csv --models dose_response.py -o dose.h5
    """
    from rjmcmc.registry import candidates_in

    _fit(candidates_in(models), inputs=[models], **rest)


@click.command()
@click.argument("run", type=options.FILE)
@click.option("--sweeps", type=int, help="Extend each chain to this total.")
@click.option("--precision", type=float, help="Extend until every probability's error is under this.")
@options.max_sweeps
@options.together(options.models, options.checkpoints, options.jobs, options.scheduler, options.printing)
def resume(run: str, form: str | None, **settings: Any) -> None:
    """Finish an interrupted run, or extend a finished one.

    \b
    Example:
      rjmcmc resume galaxy.h5 --precision 0.003
    """
    fit_and_show(lambda: rjmcmc.resume(run, **settings), True, settings, form)


def _fit(
    candidates: Any,
    data: str,
    criteria: str | None,
    form: str | None,
    inputs: Sequence[str] = (),
    **settings: Any,
) -> None:
    from rjmcmc.results.score import chosen_columns
    from rjmcmc.storage.atomic import check_destination

    # Both are checked again later, but by then the table's path is gone and the sampling done.
    chosen_columns(criteria)
    if settings["output"] is not None:
        check_destination(settings["output"], True, inputs=[data, *inputs])
    table = options.read(data, settings)
    has_archive = settings["output"] is not None
    fit_and_show(lambda: rjmcmc.sample(candidates, table, **settings), has_archive, settings, form, criteria)
