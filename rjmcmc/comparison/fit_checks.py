"""Which posterior predictive checks suit a model, and which of them it fails."""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from functools import partial
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.comparison.effect_grid import is_factor, predictor_columns
from rjmcmc.comparison.residuals import Residuals
from rjmcmc.criteria import residuals as statistics
from rjmcmc.numerics.convergence import mcse_mean
from rjmcmc.records import Note
from rjmcmc.rows import Row, plain
from rjmcmc.words import counted, named_rows

PREDICTED = "the predicted mean"
_FEWEST_ROWS = 8  # for a serial correlation


class Aspect(Enum):
    """In the order in which failures are told: an earlier one can cause the later."""

    PATTERN = "pattern"
    ZEROS = "zeros"
    DISPERSION = "dispersion"
    SPREAD = "spread"
    SKEWNESS = "skewness"
    KURTOSIS = "kurtosis"
    LOWEST = "minimum residual"
    HIGHEST = "maximum residual"
    SERIAL = "serial correlation"


# No misfit makes these too low, or the last too high.
_FAILS_HIGH, _FAILS_LOW = {Aspect.PATTERN, Aspect.SPREAD, Aspect.HIGHEST}, {Aspect.LOWEST}


class FitCheck(NamedTuple):
    aspect: Aspect
    statistic: statistics.Statistic
    column: str | None = None  # of a pattern or a spread; None for the predicted mean

    @property
    def name(self) -> str:
        if self.aspect in (Aspect.PATTERN, Aspect.SPREAD):
            return f"{self.aspect.value} in {self.column or PREDICTED}"
        return self.aspect.value

    @property
    def p(self) -> float:
        return float(self.statistic.p.mean())

    @property
    def is_high(self) -> bool:
        return self.p < 0.5

    @property
    def tails(self) -> list[float]:
        """The probability of a replicate as extreme, on each side on which the check can fail."""
        if self.aspect in _FAILS_HIGH:
            return [self.p]
        return [1 - self.p] if self.aspect in _FAILS_LOW else [self.p, 1 - self.p]


def fit_checks(found: Residuals) -> list[FitCheck]:
    values, n = found.values, len(found.rows)
    standard = statistics.standardised(values)
    checks = []
    if found.has_shape:
        if found.zero_chances is not None and not found.space.ordinal_levels:
            count = int(np.sum(found.observed == 0))
            checks.append(FitCheck(Aspect.ZEROS, statistics.zeros(count, found.zero_chances)))
        checks.append(FitCheck(Aspect.DISPERSION, statistics.dispersion(values)))
        if n >= statistics.FEWEST_FOR_SKEWNESS:
            checks.append(FitCheck(Aspect.SKEWNESS, statistics.skewness(standard)))
        if n >= statistics.FEWEST_FOR_KURTOSIS:
            checks.append(FitCheck(Aspect.KURTOSIS, statistics.kurtosis(standard)))
        checks.append(FitCheck(Aspect.LOWEST, statistics.lowest(values)))
        checks.append(FitCheck(Aspect.HIGHEST, statistics.highest(values)))
    if n >= _FEWEST_ROWS and not (found.is_sorted or found.is_weighted):
        checks.append(FitCheck(Aspect.SERIAL, statistics.serial_correlation(standard)))
    return [*checks, *_against_predictors(found, standard)]


def _against_predictors(found: Residuals, standard: FloatArray) -> Iterator[FitCheck]:
    bins: dict[str | None, IntArray] = {
        name: found.bins_of(found.column(name), is_factor(found.space, name))[:, None]
        for name in found.columns
    }
    if found.predicted is not None and len(found.columns) != 1:
        # Each draw's own, since its residuals are independent of that, but not of the posterior mean.
        bins[None] = np.column_stack([found.bins_of(own) for own in found.predicted.T])
    tests: dict[Aspect, Callable[[IntArray], statistics.Statistic | None]]
    if found.zero_chances is not None and not found.has_shape:
        rng = np.random.default_rng(1)
        tests = {
            Aspect.PATTERN: partial(
                statistics.zeros_between_bins, rng, found.observed == 0, found.zero_chances
            )
        }
    else:
        sizes = statistics.standardised(statistics.sizes(found.values))
        tests = {
            Aspect.PATTERN: partial(statistics.between_bins, standard),
            Aspect.SPREAD: partial(statistics.between_bins, sizes),
        }
    for aspect, test in tests.items():
        for name, own in bins.items():
            if statistic := test(own):
                yield FitCheck(aspect, statistic, name)


def failures(checks: Sequence[FitCheck], false_alarms: float) -> list[FitCheck]:
    """Share a rate of false alarms among the checks (Bonferroni).

    A posterior predictive p-value is small at most twice as often as a uniform one (Meng 1994), and
    usually far less often.
    """
    threshold = false_alarms / max(1, sum(len(check.tails) for check in checks))
    failed = [check for check in checks if min(check.tails) < threshold]
    return sorted(failed, key=lambda check: (list(Aspect).index(check.aspect), min(check.tails)))


def check_rows(
    checks: Sequence[FitCheck], failed: Sequence[FitCheck], chains: int, level: float
) -> list[Row]:
    rows = []
    for check in checks:
        observed, p, quantile = check.statistic
        estimates = {
            "observed": (observed.mean(), mcse_mean(observed.reshape(chains, -1))),
            "lower": quantile((1 - level) / 2),
            "upper": quantile((1 + level) / 2),
            "p": (check.p, mcse_mean(p.reshape(chains, -1))),
        }
        row: Row = {"statistic": check.name}
        for key, (value, error) in estimates.items():
            row |= {key: value, f"{key}_mcse": error}
        rows.append(row | {"failed": any(check is each for each in failed)})
    return plain(rows)


def check_notes(found: Residuals, failed: Sequence[FitCheck]) -> Iterator[Note]:
    space, n = found.space, len(found.rows)
    if n < len(space.data):
        yield Note(None, f"The checks use {n:,} of the rows, from all over the table.", code="thinned")
    if found.columns and (rest := len(predictor_columns(space)) - len(found.columns)):
        text = f"Not checked: the {counted(rest, 'predictor')} least tied to the predicted mean."
        yield Note(None, text, code="thinned")
    if not found.has_shape:
        text = "A response of 0 and 1 has no spread or shape apart from its mean, so neither is checked."
        yield Note(None, text, code="not_applicable")
    elif n < statistics.FEWEST_FOR_KURTOSIS:
        yield Note(None, f"With {counted(n, 'row')}, some checks cannot be made.", code="not_applicable")
    if found.is_weighted:
        yield Note(None, "No serial correlation: weighted rows have no order.", code="not_applicable")
    elif found.is_sorted:
        text = (
            "No serial correlation: the rows are in order of the response, which would give any model some."
        )
        yield Note(None, text, code="not_applicable")
    for check in failed:
        if check.aspect in (Aspect.LOWEST, Aspect.HIGHEST):
            means = found.values.mean(axis=1)
            row = found.rows[means.argmax() if check.is_high else means.argmin()]
            yield Note(None, f"The {check.name} is at {named_rows([space.data.rows[row]])}.", code="data")
