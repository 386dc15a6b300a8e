"""Effective draws of each family's worst parameter per second of CPU, against Bambi with nutpie.

Both sides are charged for warm-up and not for compiling, and have their own default priors.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import arviz
import numpy as np
import pandas as pd

import rjmcmc
from benchmarks.common.environments import BAMBI
from benchmarks.common.ours import load_compiled_code, timed_sample
from benchmarks.common.report import Row, figure, wrong_answers
from benchmarks.common.tables import from_r

TOLERANCE = 0.5  # posterior sds between the two sides' means of a slope, under unlike priors
KEPT = 10_000  # draws of each chain, so that none is thinned away


class Case(NamedTuple):
    table: str
    terms: str
    slope: str  # on which the two sides must agree
    response: str
    peer_response: str
    peer_family: str


def _articles(peer_family: str) -> Case:
    return Case("pscl::bioChemists", "fem + kid5 + ment", "ment", "art", "art", peer_family)


CASES = {
    "beta": Case("betareg::GasolineYield", "temp + C(batch)", "temp", "share", "share", "beta"),
    "beta-binomial": Case(
        "MASS::menarche", "Age", "Age", "p(Menarche, Total)", "p(Menarche, Total)", "beta_binomial"
    ),
    "ordinal": Case("carData::WVS", "religion + country + age", "age", "poverty", "poverty", "cumulative"),
    "weibull": Case(
        "survival::veteran",
        "karno + celltype",
        "karno",
        "Surv(time, status)",
        "censored(time, side)",
        "weibull",
    ),
    "zero-inflated-poisson": _articles("zero_inflated_poisson"),
    "zero-inflated-negative-binomial": _articles("zero_inflated_negativebinomial"),
    "hurdle-poisson": _articles("hurdle_poisson"),
    "hurdle-negative-binomial": _articles("hurdle_negativebinomial"),
}


def table_of(name: str) -> pd.DataFrame:
    table = from_r(*name.split("::")).rename(columns={"yield": "share"})  # a keyword, to Bambi
    if "poverty" in table:
        ranks = table["poverty"].map({"Too Little": 1, "About Right": 2, "Too Much": 3})
        return table.assign(poverty=ranks)[::5]
    return table.assign(side=np.where(table["status"], "none", "right")) if "status" in table else table


def main(arguments: list[str]) -> Iterator[Row]:
    parser = argparse.ArgumentParser("python -m benchmarks families")
    parser.add_argument("--family", action="append", choices=CASES, help="repeatable; by default all")
    for family in parser.parse_args(arguments).family or CASES:
        case = CASES[family]
        table, candidates = (
            table_of(case.table),
            rjmcmc.Regression(f"{case.response} ~ {case.terms}", family=family),
        )
        load_compiled_code(candidates, table)
        watch, run = timed_sample(candidates, table, draws=KEPT)
        draws = run.space.parameters(0, run.within[0])
        ess = min(float(arviz.ess(values)) for values in draws.values())
        with tempfile.TemporaryDirectory() as folder:
            table.to_csv(path := Path(folder, "table.csv"), index=False)
            peer = BAMBI.call(
                "families.fit", path, f"{case.peer_response} ~ {case.terms}", case.peer_family, case.slope
            )
        gap = abs(draws[case.slope].mean() - peer["slope"]) / draws[case.slope].std()
        print(
            f"  {family:32} ours {ess:7,.0f} in {watch.cpu:5.2f} s; Bambi {peer['ess']:6,.0f} in "
            f"{peer['seconds']:5.2f} s after {peer['compiling']:.0f} s compiling; slopes {gap:.2f} sds apart"
        )
        ours, theirs = ess / watch.cpu, peer["ess"] / peer["seconds"]
        yield Row(
            f"`{family}`, {case.table}, {len(table):,} rows",
            f"{figure(ours)} ESS/s",
            f"{figure(theirs)} ESS/s, {peer['name']}",
            ours / theirs,
            fault=wrong_answers({"one side": gap < TOLERANCE}),
        )
