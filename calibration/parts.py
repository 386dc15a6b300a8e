"""The parts of the suite. Each yields the rows of a table, with whether they passed."""

from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from multiprocessing import get_context
from statistics import median

from calibration import alarms, evidence, reliability
from calibration.cases import CASES
from calibration.coverage import STUDIES, coverage_test
from calibration.findings import Finding
from calibration.joint import joint_test
from calibration.mutation import mutants
from calibration.ranks import rank_test
from calibration.teeth import mutant_pool, teeth_test

Rows = Iterator[tuple[list[str], bool | None]]  # None marks a heading
_FINDING = ["Worst statistic", "z", "Limit"]


@dataclass
class Plan:
    patterns: list[str]
    seed: int
    scale: float
    jobs: int

    def chosen(self, names) -> list[str]:
        return [name for name in dict.fromkeys(names) if any(fnmatch(name, each) for each in self.patterns)]

    def run(self, test: Callable, names, pool: ProcessPoolExecutor | None = None) -> Iterator[tuple]:
        names = self.chosen(names)
        with pool or ProcessPoolExecutor(self.jobs, get_context("spawn")) as workers:
            yield from zip(
                names, workers.map(partial(test, seed=self.seed, scale=self.scale), names), strict=True
            )


def _by_name(test: Callable, name: str, **options):
    return test(CASES[name], **options)


def joint(plan: Plan) -> Rows:
    yield ["Case", "Data sets", *_FINDING], None
    for name, found in plan.run(partial(_by_name, joint_test), CASES):
        yield [name, *found.cells()], found.passed


def ranks(plan: Plan) -> Rows:
    yield ["Case", "Fits", *_FINDING], None
    pooled, names = [], [name for name, case in CASES.items() if case.fits]
    for name, (found, forecasts) in plan.run(partial(_by_name, rank_test), names):
        pooled += forecasts
        yield [name, *found.cells()], found.passed
    if pooled:
        yield ["Stated probability", "Models", "Mean stated", "Share true", "z"], None
        bins = reliability.table(pooled)
        limit = Finding.worst(len(pooled), {row.label: row.z for row in bins}).limit
        for label, count, stated, observed, z in bins:
            yield [label, f"{count:,}", f"{stated:.3f}", f"{observed:.3f}", f"{z:+.1f}"], abs(z) <= limit


def coverage(plan: Plan) -> Rows:
    yield ["Case", "Estimates", "Covered", "RMS miss", "Seeds", *_FINDING], None
    for name, results in plan.run(coverage_test, STUDIES):
        for label, (covered, rms, found) in results.items():
            yield [name, label, f"{covered:.1%}", f"{rms:.2f}", *found.cells()], found.passed


def teeth(plan: Plan) -> Rows:
    yield ["Case", "Move", "Term dropped", "Data sets", *_FINDING], None
    for name, results in plan.run(teeth_test, [mutant.case for mutant in mutants()], mutant_pool(plan.jobs)):
        for mutant, found in results.items():
            if mutant is None:
                yield [name, "", "none", *found.cells()], found.passed
            else:
                yield [name, mutant.move, mutant.term, *found.cells()], abs(found.z) > found.limit


def false_alarms(plan: Plan) -> Rows:
    yield ["Case", "Changes", *(f"Right, {rows:,} rows" for rows in alarms.LENGTHS)], None
    for name, shares in plan.run(alarms.alarm_test, alarms.STUDIES):
        study = alarms.STUDIES[name]
        cells = [name, str(study.changes), *(f"{share:.0%}" for share in shares)]
        yield cells, sum(shares) / len(shares) >= study.least


def hard_evidence(plan: Plan) -> Rows:
    yield ["Problem", "Runs", "Converged", "Converged and wrong", "Largest miss", "Median calls"], None
    for name, outcomes in plan.run(evidence.evidence_test, evidence.PROBLEMS):
        converged = [each for each in outcomes if each.converged]
        wrong, miss = (
            sum(each.is_wrong for each in converged),
            max((each.miss for each in converged), default=0),
        )
        calls = median(each.calls for each in outcomes)
        cells = [name, str(len(outcomes)), str(len(converged)), str(wrong), f"{miss:.3f}", f"{calls:,.0f}"]
        yield cells, not wrong and len(converged) >= evidence.LEAST_CONVERGED * len(outcomes)


PARTS = {
    "joint": joint,
    "ranks": ranks,
    "coverage": coverage,
    "evidence": hard_evidence,
    "mutants": teeth,
    "alarms": false_alarms,
}
