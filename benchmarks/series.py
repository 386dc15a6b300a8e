"""`fit changepoints`, as a whole command, against Rbeast and against our own smallest fit."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import whole
from benchmarks.common.commands import ROOT
from benchmarks.common.environments import RBEAST
from benchmarks.common.report import Row, figure, wrong_answers
from benchmarks.common.timing import best_of

PLACES, LEVELS = np.array([0.15, 0.3, 0.55, 0.7, 0.85]), np.array([0, 2, -1, 1.5, 0, 3])
MARGIN = 0.01  # share of the series, within which a change must be found


def main(arguments: list[str]) -> Iterator[Row]:
    RBEAST.install()
    with tempfile.TemporaryDirectory() as folder:
        cars = Path(shutil.copy(ROOT / "examples" / "cars.csv", folder))
        smallest = whole.fit("polynomial", cars, "--x", "speed", "--y", "dist")[0]
        for rows in (1000, 100_000):
            table, x = Path(folder, "series.csv"), np.arange(rows)
            y = np.random.default_rng(1).normal(LEVELS[np.searchsorted(rows * PLACES, x, side="right")])
            pd.DataFrame({"x": x, "y": y}).to_csv(table, index=False, float_format="%.6g")
            seconds, scored = whole.fit("changepoints", table, "--x", "x", "--y", "y")
            theirs, found = best_of(whole.REPEATS, RBEAST.call, "series.beast", table)
            ours = np.array([change["x"] for change in scored["changes"]]) / rows
            is_right = ours.shape == PLACES.shape and np.allclose(ours, PLACES, rtol=0, atol=MARGIN)
            title, own = f"5 changes in {rows:,} rows", f"{figure(seconds)} s"
            peer = f"{figure(theirs)} s, Rbeast, which finds {len(found)}"
            yield Row(title, own, peer, theirs / seconds, wrong_answers({"rjmcmc": is_right}))
            yield Row(title, own, f"{figure(smallest)} s, polynomials on 50 rows", smallest / seconds)
