"""Every command on every kind of fit, through the CLI and Python, on small and large simulated tables.

Times are CPU seconds on one thread, with the compiled code cached. With --first-run they are instead the wall
seconds of a small fit from an empty cache, which needs the machine to itself.
"""

import argparse
import json
import runpy
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import rjmcmc
from benchmarks.common.commands import Failure
from benchmarks.common.report import Row, figure
from benchmarks.common.timing import Stopwatch, best_of
from benchmarks.common.whole import command
from rjmcmc import ChangePoints, Mixture, Polynomial, Regression, Spline, Subsets
from rjmcmc.errors import RjmcmcError
from testbed.answers import EXAMPLES

SIZES = {"small": 100, "large": 10_000}
PREDICTORS = [f"x{j}" for j in range(1, 11)]
ALL = " + ".join(PREDICTORS)


class Kind(NamedTuple):
    arguments: str  # of `rjmcmc fit`
    candidates: Callable[[], Any]  # the same in Python
    of: str | None = "x1"  # the column for `effects`, if the kind has them
    most_rows: int = SIZES["large"]
    has_checks: bool = True


def regression(*formulas: str, family: str = "normal") -> Kind:
    arguments = shlex.join(["regression", "--family", family, *(f"--formula={each}" for each in formulas)])
    return Kind(arguments, lambda: Regression(list(formulas), family=family))


def custom(example: str, of: str, **more: Any) -> Kind:
    path = str(EXAMPLES / example)
    arguments = shlex.join(["custom", "--models", path])
    return Kind(arguments, lambda: runpy.run_path(path)["candidates"], of, **more)


KINDS = {
    "polynomial": Kind("polynomial --x x1 --y y", lambda: Polynomial(x="x1", y="y")),
    "regression": regression("y ~ x1 + x2", f"y ~ {ALL}"),
    "logistic": regression("won ~ x1 + x2", f"won ~ {ALL}", family="bernoulli"),
    "negative-binomial": regression("count ~ x1 + x2", f"count ~ {ALL}", family="negative-binomial"),
    "mixed": regression("grouped ~ x1 + (1 | g)", "grouped ~ x1 + x2 + (1 | g)"),
    "subsets": Kind(f"subsets -f 'y ~ {ALL}'", lambda: Subsets(f"y ~ {ALL}")),
    "mixture": Kind("mixture --y a", lambda: Mixture(y="a"), None),
    "poisson-mixture": Kind(
        "mixture --y visits --family poisson", lambda: Mixture(y="visits", family="poisson"), None
    ),
    "multivariate-mixture": Kind(
        "mixture --y a --y b", lambda: Mixture(y=["a", "b"]), None, has_checks=False
    ),
    "regression-mixture": Kind("mixture -f 'lines ~ x1'", lambda: Mixture(formula="lines ~ x1")),
    "changepoints": Kind(
        "changepoints --x t --y steps", lambda: ChangePoints(x="t", y="steps"), None, has_checks=False
    ),
    "spline": Kind("spline --x x1 --y wave", lambda: Spline(x="x1", y="wave")),
    "model": custom("dose_response.py", "conc"),
    "components": custom("peaks.py", "energy", most_rows=1000),
}
COMMANDS = ("fit", "score", "summary", "predict", "effects", "check", "plot", "report", "export", "resume")


def table(rows: int, seed: int) -> pd.DataFrame:
    """Return a response for every kind, beside the columns that it depends on."""
    rng = np.random.default_rng(seed)
    x, noise, t = rng.normal(size=(rows, len(PREDICTORS))), rng.normal(size=rows), np.arange(rows)
    linear = x[:, :3] @ [0.6, -0.4, 3 / np.sqrt(rows)]  # the third term is in doubt at any size
    group, cluster, state = (rng.integers(count, size=rows) for count in (rows // 10, 3, 2))
    conc, energy = rng.uniform(0.02, 1.1, rows), rng.uniform(0, 10, rows)
    peaks = 3 * np.exp(-0.5 * ((energy - 3) / 0.4) ** 2) + 2 * np.exp(-0.5 * ((energy - 7) / 0.6) ** 2)
    return pd.DataFrame(x, columns=PREDICTORS).assign(
        y=linear + noise,
        won=rng.binomial(1, expit(linear)),
        count=rng.poisson(np.exp(1 + linear) * rng.gamma(4, 0.25, rows)),
        g=group,
        grouped=linear + rng.normal(0, 0.5, rows // 10)[group] + noise,
        a=np.array([-4, 0, 5])[cluster] + noise,
        b=rng.normal(np.array([0, 4, 0])[cluster]),
        visits=rng.poisson(np.array([1, 8, 25])[cluster]),
        lines=np.where(state, 3 + x[:, 0], -x[:, 0]) + 0.5 * noise,
        t=t,
        steps=np.array([0, 2, 0, 3])[4 * t // rows] + noise,
        wave=np.sin(2 * x[:, 0]) + 0.3 * noise,
        conc=conc,
        state=np.array(["treated", "untreated"])[state],
        rate=(210 - 45 * state) * conc / (0.06 + conc) + 10 * noise,
        energy=energy,
        intensity=peaks + 0.3 * noise,
    )


class Case:
    """One kind on one table, with each command as the CLI's words and as a call in Python."""

    def __init__(self, name: str, rows: int, seed: int, folder: Path) -> None:
        self.kind, self.seed, self.folder = KINDS[name], seed, folder
        rows = min(rows, self.kind.most_rows)
        self.title, self.data, self.archive = (
            f"{name}, {rows:,} rows",
            folder / "table.csv",
            folder / "run.h5",
        )
        table(rows, seed).to_csv(self.data, index=False, float_format="%.9g")

    def fit_words(self) -> list[Any]:
        words = ["fit", *shlex.split(self.kind.arguments), self.data]
        return [*words, "--seed", self.seed, "-o", self.archive, "--overwrite"]

    def fit(self) -> None:
        settings = {"output": self.archive, "overwrite": True, "seed": self.seed, "jobs": 1}
        rjmcmc.score(
            rjmcmc.sample(self.kind.candidates(), self.data, **settings), keep_in=self.archive, jobs=1
        )

    @cached_property
    def best(self) -> str:
        """The name of the most probable model."""
        models = json.loads(command("score", self.archive, "--json"))["models"]
        return max(models, key=lambda row: row["probability"] or 0)["name"]

    def ways(self, name: str) -> tuple[list[Any], Callable[[], Any]]:
        run, data, of, one = self.archive, self.data, self.kind.of, ["--jobs", 1]
        if name == "fit":
            return [*self.fit_words(), *one], self.fit
        # An archive's own code is never run unless the user names its file.
        code = shlex.split(self.kind.arguments)[1:] if self.kind.arguments.startswith("custom") else []
        words, named = [*one, *code], {"jobs": 1} | ({"models": code[1]} if code else {})
        png, html, draws = (self.folder / file for file in ("run.png", "run.html", "draws.csv"))
        own, call = {
            "score": (words, lambda: rjmcmc.score(run, **named)),
            "summary": ([], lambda: rjmcmc.summary(run)),
            "predict": (["--data", data, *words], lambda: rjmcmc.predict(run, data, **named)),
            "effects": (["--of", of, *words], lambda: rjmcmc.effects(run, of, **named)),
            "check": ([], lambda: rjmcmc.check(run)),
            "plot": (
                ["-o", png, "--overwrite", *words],
                lambda: rjmcmc.plots.plot(rjmcmc.plots.Subject(run, **named), png, overwrite=True),
            ),
            "report": (
                ["-o", html, "--overwrite", *words],
                lambda: rjmcmc.report(run, output=html, overwrite=True, **named),
            ),
            "export": (
                ["--model", self.best, "-o", draws, "--overwrite"],
                lambda: rjmcmc.export(run, self.best, draws, overwrite=True),
            ),
            "resume": (words, lambda: rjmcmc.score(rjmcmc.resume(run, **named), keep_in=run, **named)),
        }[name]
        return [name, run, *own], call


def measure(case: Case, options: argparse.Namespace) -> Iterator[Row]:
    """Time each command, and set it against the fit: nothing after a fit should cost many times as much."""
    fit = 0.0
    for name in COMMANDS:
        applies = {"effects": case.kind.of, "check": case.kind.has_checks}.get(name, True)
        if name != "fit" and not (name in options.commands and applies):
            continue
        words, call = case.ways(name)
        seconds = {}
        if "python" in options.through:
            seconds["Python"] = best_of(options.repeats, call)[0]
        if "cli" in options.through:
            seconds["CLI"] = best_of(options.repeats, command, *words)[0]
        ours = "; ".join(f"{figure(value)} s, {way}" for way, value in reversed(seconds.items()))
        whole = [*seconds.values()][-1]
        fit = fit or whole
        against = () if name == "fit" else (f"the fit, {figure(fit)} s", fit / whole)
        yield Row(f"`{name}`, {case.title}", ours, *against)


def first_run(case: Case) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as cache:
        with Stopwatch() as first:
            command(*case.fit_words(), NUMBA_CACHE_DIR=cache)
        with Stopwatch() as second:
            command(*case.fit_words(), NUMBA_CACHE_DIR=cache)
    ours = f"{figure(first.wall)} s of wall time, {figure(first.cpu)} s of CPU"
    yield Row(f"First `fit`, {case.title}", ours, f"the second, {figure(second.wall)} s of wall time")


def main(arguments: list[str]) -> Iterator[Row]:
    parser = argparse.ArgumentParser("python -m benchmarks everything", description=__doc__)
    for flag, choices in (
        ("kinds", KINDS),
        ("sizes", SIZES),
        ("commands", COMMANDS),
        ("through", ("cli", "python")),
    ):
        parser.add_argument(f"--{flag}", nargs="+", default=list(choices), choices=list(choices))
    parser.add_argument(
        "--repeats", type=int, default=2, help="the best is taken, since the first may compile"
    )
    parser.add_argument("--seed", type=int, default=1, help="of the tables and the fits")
    parser.add_argument("--first-run", action="store_true", help="time compiling instead")
    options = parser.parse_args(arguments)
    for name in options.kinds:
        for size in ["small"] if options.first_run else options.sizes:
            with tempfile.TemporaryDirectory() as folder:
                case = Case(name, SIZES[size], options.seed, Path(folder))
                try:
                    for row in first_run(case) if options.first_run else measure(case, options):
                        print(*row.cells(), sep=" | ")
                        yield row
                except (Failure, RjmcmcError) as error:
                    print(error, file=sys.stderr)
                    yield Row(case.title, fault="a command failed; the reason is printed above")
