"""How often the likelihood-ratio test, AIC and BIC choose rightly, by simulation."""

from collections.abc import Iterable

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.checks import whole_number
from rjmcmc.criteria.likelihood import aic, bic, likelihood_ratio_test
from rjmcmc.errors import InputError
from rjmcmc.models.optimise.simulated_maxima import maximiser
from rjmcmc.models.simulation import Hypothesis, PowerStudy, parameter_count
from rjmcmc.rows import Row
from rjmcmc.words import listed

RATES = ("power", "false_positive_rate", "aic_correct", "bic_correct")
_DESIGNS = 200  # drawn for each size that is not a multiple of the design's own
_LIBERAL, _CLEAR_ERRORS = 1.2, 3  # a size this many times alpha, by this many errors, gets a note
_VALUES_IN_A_BLOCK = 2**16
_MOST_ROWS, MOST_SIMULATIONS = 10**6, 10**8


def checked_sizes(study: PowerStudy, sizes: Iterable[int] | int | None) -> list[int]:
    given = [len(study.data)] if sizes is None else sizes if isinstance(sizes, Iterable) else [sizes]
    chosen = list(dict.fromkeys(whole_number("Each size", size, 1, _MOST_ROWS) for size in given))
    if not chosen:
        raise InputError("sizes is empty. Give numbers of rows, or leave it out to use the design as it is.")
    if min(chosen) < (needed := parameter_count(study.alternative.structure)):
        raise InputError(
            f"The alternative has {needed} parameters, which {min(chosen)} rows cannot identify. "
            f"Use sizes of {needed} or more."
        )
    return chosen


def simulated_row(
    rng: Generator, study: PowerStudy, n: int, simulations: int, alpha: float
) -> tuple[Row, list[str]]:
    designs = min(_DESIGNS, simulations) if n % len(study.data) else 1
    shares = np.diff(np.arange(designs + 1) * simulations // designs)
    outcomes = [_simulate(rng, study, study.draw_rows(rng, n), share, alpha) for share in shares.tolist()]
    counts, dfs = (np.array(part) for part in zip(*outcomes, strict=True))
    rates = counts.sum(axis=0) / simulations
    variances = rates * (1 - rates) / simulations
    if designs > 1:  # data sets that share a design are not independent
        between = np.sum((counts - np.outer(shares, rates)) ** 2, axis=0) / simulations**2
        variances = np.maximum(variances, between * designs / (designs - 1))
    row: Row = {"n": n}
    for key, rate, variance in zip(RATES, rates.tolist(), variances.tolist(), strict=True):
        row |= {key: rate, f"{key}_mcse": variance**0.5}
    short = np.mean(
        dfs < parameter_count(study.alternative.structure) - parameter_count(study.null.structure)
    )
    text = (
        f"At n = {n}, {100 * short:.3g}% of the drawn designs cannot identify every tested coefficient. "
        "They test those that they can, and keep the null if there are none."
    )
    return row, [text] if short else []


def _simulate(
    rng: Generator, study: PowerStudy, rows: IntArray, simulations: int, alpha: float
) -> tuple[FloatArray, int]:
    """Count the outcomes of RATES on one design, and give the test's degrees of freedom there."""
    n, null, alternative = len(rows), study.null.on(rows), study.alternative.on(rows)
    few, many = parameter_count(null.structure), parameter_count(alternative.structure)
    if few >= many:
        return simulations * np.array([0.0, 0.0, study.null_is_true, study.null_is_true]), 0
    fit_null, fit_alternative = maximiser(null), maximiser(alternative)
    counts, block = np.zeros(len(RATES)), max(1, _VALUES_IN_A_BLOCK // n)
    for done in range(0, simulations, block):
        y, null_y = (source.simulate(rng, min(block, simulations - done)) for source in (alternative, null))
        small, large = fit_null(y), fit_alternative(y)
        outcomes = [
            likelihood_ratio_test(small, large, many - few).p < alpha,
            likelihood_ratio_test(fit_null(null_y), fit_alternative(null_y), many - few).p < alpha,
            (aic(large, many) < aic(small, few)) != study.null_is_true,
            (bic(large, many, n) < bic(small, few, n)) != study.null_is_true,
        ]
        counts += np.sum(outcomes, axis=1)
    return counts, many - few


def named_truth(model: Hypothesis) -> dict[str, float]:
    values = model.structure.labelled(model.structure.named(model.coefficients))
    return {label: float(value) for label, value in values.items()}


def study_notes(study: PowerStudy, rows: list[Row], alpha: float) -> list[str]:
    texts = list(study.data.notes)
    if study.data.dropped:
        texts.append(f"Rows of the design left out for an empty cell: {study.data.dropped:,}.")
    if study.null_is_true:
        texts.append("The truth satisfies the null, so the power is itself a false-positive rate.")
    loose = [
        str(row["n"])
        for row in rows
        if row["false_positive_rate"]
        > max(_LIBERAL * alpha, alpha + _CLEAR_ERRORS * row["false_positive_rate_mcse"])
    ]
    if loose:
        texts.append(
            f"At n = {listed(loose)} the test rejects a true null more often than {alpha:g}, which flatters "
            "its power. Its chi-squared distribution holds only in large samples."
        )
    return texts
