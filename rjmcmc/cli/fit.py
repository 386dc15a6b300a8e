"""`rjmcmc fit`: a subcommand for each kind of candidates."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any

import click

import rjmcmc
from rjmcmc.cli import options
from rjmcmc.cli.fitting import fit_and_show
from rjmcmc.registry import KINDS, Command, Value

_fitting = options.together(
    click.option("-o", "--output", type=click.Path(), metavar="RUN.h5", help="Where to write the archive."),
    click.option("--overwrite", is_flag=True, help="Replace the archive if it exists."),
    click.option("--seed", type=int, help="Fixes every draw.  [default: random, and recorded]"),
    click.option("--chains", default=4, help="Independent chains."),
    click.option(
        "--draws", type=int, help="Draws kept from each chain.  [default: 1000, or fewer of many groups]"
    ),
    click.option(
        "--precision",
        type=float,
        help="Run until every probability's error is under this.  [default: 0.005, or by the kind]",
    ),
    options.max_sweeps,
    click.option("--sweeps", type=int, help="Make exactly this many sweeps in each chain instead."),
    click.option(
        "--model-prior",
        metavar="uniform|beta-binomial|geometric|P1,P2,...",
        shell_complete=options.offering("uniform", "beta-binomial", "geometric"),
        help="The candidates' prior.",
    ),
    options.checkpoints,
    options.jobs,
    options.scheduler,
    options.reading,
    options.criteria,
    options.printing,
)


@click.group(cls=options.Commands)
def fit() -> None:
    """Sample rival models of a table, and score them.

    DATA is a CSV or other text table, an Excel workbook, or - for standard input.

    \b
    Example:
      rjmcmc fit mixture galaxy.csv --y velocity -o galaxy.h5
    """


def subcommand(command: Command) -> click.Command:
    """Make the subcommand that an entry of the registry describes."""

    def run(**settings: Any) -> None:
        from rjmcmc.inference.rehearsals import rehearse

        rehearse(command.name, settings["jobs"])  # before the slow imports, where the command tells the kind
        own = {option.name: settings.pop(option.name) for option in command.options}
        files = [own[option.name] for option in command.options if option.takes is Value.FILE]
        _fit(resolve_name(command.candidates)(**own), inputs=list(filter(None, files)), **settings)

    text = f"{command.help}\n\n\b\nExample:\n  rjmcmc fit {command.name} {command.example}"
    data = click.argument("data", type=options.TABLE, required=not command.runs_code)
    calls = [options.max_calls] if command.runs_code else []
    with_options = options.together(data, *map(options.declared, command.options), *calls, _fitting)
    return click.command(command.name, help=text)(with_options(run))


for _kind in KINDS.values():
    fit.add_command(subcommand(_kind.command))


@click.command()
@click.argument("run", type=options.FILE)
@click.option("--sweeps", type=int, help="Extend each chain to this total.")
@click.option("--precision", type=float, help="Extend until every probability's error is under this.")
@options.max_sweeps
@options.max_calls
@options.together(options.models, options.checkpoints, options.jobs, options.scheduler, options.printing)
def resume(run: str, form: str | None, **settings: Any) -> None:
    """Finish an interrupted run, or extend a finished one.

    \b
    Example:
      rjmcmc resume galaxy.h5 --precision 0.003
    """
    from rjmcmc.storage.atomic import final_path

    fit_and_show(lambda: rjmcmc.resume(run, **settings), final_path(run), settings, form)


def _fit(
    candidates: Any,
    data: str | None,
    criteria: str | None,
    form: str | None,
    inputs: Sequence[str] = (),
    **settings: Any,
) -> None:
    from rjmcmc.comparison.columns import chosen_columns
    from rjmcmc.storage.atomic import check_destination

    # Both are checked again later, but by then the table's path is gone and the sampling done.
    chosen_columns(criteria)
    if settings["output"] is not None:
        check_destination(settings["output"], True, inputs=[data, *inputs])
    table = options.read(data, settings)
    archive = settings["output"]
    fit_and_show(lambda: rjmcmc.sample(candidates, table, **settings), archive, settings, form, criteria)
