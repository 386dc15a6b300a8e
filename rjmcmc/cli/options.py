"""Options that several commands share, and the printing of results."""

import json
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from rjmcmc.registry import FAMILY, LINK, RIGHT_SIDES, Option, Value

if TYPE_CHECKING:
    from rjmcmc.results.result import Result
    from rjmcmc.results.score import Score

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
NOT_CONVERGED = 3
FILE = click.Path(readable=False)  # completes as a path, and leaves the messages to whatever opens it
TABLE = click.Path(allow_dash=True, readable=False)


class Commands(click.Group):
    """Refuses a repeated option of any of its commands, where click would keep only the last value."""

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            _refuse_repeats(click.Context(command, ctx, name, resilient_parsing=True), rest)
        return name, command, rest


def _refuse_repeats(context: click.Context, arguments: list[str]) -> None:
    _, _, typed = context.command.make_parser(context).parse_args(list(arguments))
    seen: dict[str | None, click.Option] = {}
    for option in typed:
        if not isinstance(option, click.Option) or option.multiple:
            continue
        earlier = seen.get(option.name)
        if earlier is option and not option.is_flag:
            raise click.UsageError(f"{option.opts[-1]} takes one value, but is repeated. Keep one.", context)
        if earlier is not None and earlier is not option:
            raise click.UsageError(f"Give either {earlier.opts[-1]} or {option.opts[-1]}, not both.", context)
        seen[option.name] = option


def together(*decorators: Decorator) -> Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def offering(*words: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Complete an option with these words, though it takes others too."""
    return lambda _, __, begun: [word for word in words if word.startswith(begun)]


def _families(context: click.Context, parameter: click.Parameter, begun: str) -> list[str]:
    from rjmcmc.models.families import FAMILIES  # which waits for Numba

    return offering(*FAMILIES)(context, parameter, begun)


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


def declared(option: Option) -> Decorator:
    """Make the option that the registry describes."""
    details: dict[str, Any]
    match option.takes:
        case Value.FILE:
            details = {"type": FILE}
        case Value.FAMILY:
            details = {"shell_complete": _families}
        case Value.PRIORS:
            details = {"callback": _named_priors}
        case _:
            details = {"type": option.takes}
    if option.default is not None:
        details["default"] = option.default
    return click.option(
        *option.flags.split(),
        option.name,
        help=option.help,
        metavar=option.metavar,
        required=option.required,
        multiple=option.multiple,
        **details,
    )


family = together(*map(declared, (FAMILY, LINK, *RIGHT_SIDES)))
printing = together(
    click.option("--json", "form", flag_value="json", help="Print JSON."),
    click.option("--csv", "form", flag_value="csv", help="Print CSV."),
)
reading = together(
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--decimal", type=click.Choice(["point", "comma"]), help="Settles numbers like 1,234."),
    click.option(
        "--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="Settles dates like 03/04/20."
    ),
    click.option(
        "--missing",
        multiple=True,
        metavar="TEXT,...",
        callback=lambda _, __, lists: ",".join(lists) if lists else None,
        help="What marks a missing value; '' for nothing.  [default: NA and the like]",
    ),
    click.option("--case", type=click.Choice(["merge", "keep"]), help="Settles labels like north and North."),
    click.option(
        "--encoding", metavar="NAME", help="Of a text file.  [default: UTF-8, UTF-16 or Windows-1252]"
    ),
)
criteria = click.option("--criteria", metavar="all|NAME,...", help="The columns of the printed table.")
join = click.option(
    "--join",
    default="auto",
    type=click.Choice(["auto", "name", "all", "none"]),
    help="Which of other tools' files are chains of one fit.",
)
jobs = click.option("--jobs", type=int, help="Threads to use.  [default: one for each core]")
scheduler = click.option("--scheduler", "executor", metavar="ADDRESS", help="A Dask cluster to work on.")
model = click.option("--model", metavar="NAME", help="One model, by its name, short label or size.")
level = click.option("--level", default=0.9, help="The probability between lower and upper.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace the file if it exists.")
max_sweeps = click.option("--max-sweeps", type=int, help="Give up after this many sweeps of a chain.")
max_calls = click.option("--max-calls", type=int, help="The most calls of your own likelihoods, in all.")
refitting = together(
    click.option("--refits", default=20, help="The most rows of a model to refit for a high Pareto k."),
    click.option("--exact-loo", is_flag=True, help="Refit without each row."),
    click.option("--folds", type=int, metavar="K", help="Refit without each of K folds."),
)
checkpoints = click.option(
    "--checkpoint-seconds", type=float, help="Time between checkpoints.  [default: 30]"
)
models = click.option(
    "--models", type=FILE, metavar="MODELS.py", help="The file that defines your own models."
)


def read(data: str | None, options: dict[str, Any]) -> Any:
    """Read a table, taking the `reading` options out of `options`."""
    from rjmcmc.tables import read_table
    from rjmcmc.tables.cells import OPTIONS

    chosen = {key: options.pop(key) for key in ("sheet", *OPTIONS)}
    return None if data is None else read_table(data, **chosen)


def show(result: "Result", form: str | None) -> None:
    if form == "json":
        click.echo(json.dumps(result.to_dict(), indent=2, allow_nan=False))
        return
    click.echo(result.to_csv() if form == "csv" else result.table() + "\n", nl=False)
    if result.remarks():
        click.echo("\n" + result.remarks(), err=True)


def show_score(result: "Score", form: str | None) -> None:
    show(result, form)
    if not result.converged:
        raise SystemExit(NOT_CONVERGED)
