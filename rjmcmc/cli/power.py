"""`rjmcmc power`: how often a planned study would find an effect."""

from typing import Any

import click

import rjmcmc
from rjmcmc.cli import drawing, options


@click.command()
@click.argument("design", type=options.TABLE)
@click.argument("more_truth", nargs=-1, metavar="")  # lets one --truth take several values
@click.option("--null", required=True, metavar="FORMULA", help="The smaller model.")
@click.option("--alternative", required=True, metavar="FORMULA", help="The model that it is nested in.")
@click.option(
    "--truth",
    multiple=True,
    metavar="NAME=VALUE ...",
    help="Each coefficient of the alternative, and the family's other parameters.",
)
@click.option("--sizes", metavar="N1,N2,...", help="Numbers of rows.  [default: the design's own]")
@options.family
@click.option("--censor-below", metavar="COLUMN|NUMBER", help="A limit of detection.")
@click.option("--censor-above", metavar="COLUMN|NUMBER", help="Such as the end of follow-up.")
@click.option("--simulations", default=10_000, help="Data sets for each rate.")
@click.option("--alpha", default=0.05, help="The level at which the test rejects.")
@click.option("--seed", type=int, help="Fixes every draw.  [default: random]")
@drawing.plotting
@options.jobs
@options.scheduler
@options.reading
@options.printing
def power(
    design: str,
    truth: tuple[str, ...],
    more_truth: tuple[str, ...],
    sizes: str | None,
    form: str | None,
    figure: str | None,
    overwrite: bool,
    **settings: Any,
) -> None:
    """Simulate how often a study would tell two regressions apart.

    DESIGN holds the covariates, and needs no response.

    \b
    Example:
      rjmcmc power design.csv --null "y ~ x" --alternative "y ~ x + I(x^2)" \\
        --truth Intercept=10 x=8 x^2=1 sigma=3 --sizes 10,30,100
    """
    values, numbers = _truth(truth + more_truth), None if sizes is None else _sizes(sizes)
    drawing.check(figure, overwrite, [design])
    table = options.read(design, settings)
    result = rjmcmc.power(table, truth=values, sizes=numbers, **settings)
    options.show(result, form)
    drawing.draw("power", result, figure, overwrite)


def _truth(pairs: tuple[str, ...]) -> dict[str, float]:
    values: dict[str, float] = {}
    for pair in pairs:
        name, _, value = (part.strip() for part in pair.rpartition("="))
        if name in values:
            raise click.BadParameter(f"{name!r} is given twice. Keep one value.", param_hint="--truth")
        try:
            values[name] = float(value if name else "")
        except ValueError:
            raise click.BadParameter(f"{pair!r} is not NAME=NUMBER.", param_hint="--truth") from None
    return values


def _sizes(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a list like 10,30,100.", param_hint="--sizes") from None
