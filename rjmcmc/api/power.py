"""The power of a planned study, by simulation."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rjmcmc.checks import chosen_seed, positive_number, whole_number
from rjmcmc.comparison.power import MOST_SIMULATIONS, checked_sizes, named_truth, simulated_row, study_notes
from rjmcmc.inference.executors import workers
from rjmcmc.models.response import given_formulas
from rjmcmc.models.simulation import PowerStudy, StudyOptions
from rjmcmc.records import Note
from rjmcmc.results.power import Power
from rjmcmc.tables import read_table


def power(
    design: Any,
    null: str,
    alternative: str,
    truth: Mapping[str, float],
    *,
    sizes: Iterable[int] | int | None = None,
    family: str | None = None,
    link: str | None = None,
    sigma: str | None = None,
    shape: str | None = None,
    zi: str | None = None,
    censor_below: str | float | None = None,
    censor_above: str | float | None = None,
    simulations: int = 10_000,
    alpha: float = 0.05,
    seed: int | None = None,
    jobs: int | None = None,
    executor: Any = None,
) -> Power:
    """Simulate how often the likelihood-ratio test, AIC and BIC would tell two regressions apart.

    Parameters
    ----------
    design
        The covariates: a DataFrame, a mapping of arrays, or a path. It needs no response.
    null, alternative
        Formulas, the first nested in the second.
    truth
        A value for each of the alternative's coefficients, named as `summary` names them, and for
        the family's other parameters, such as ``sigma`` or ``threshold[1]``.
    sizes
        Numbers of rows; by default the design's own. The design is repeated as often as it fits, and
        the remaining rows are drawn from it at random.
    family
        By default normal, or binomial with ``y | trials(n)``.
    link, sigma, shape, zi
        As for `Regression`. Both models have them.
    censor_below, censor_above
        A column of the design or a number, past which the response will be censored.
    simulations
        Data sets for each size, from the truth and again from the null that is nearest to it.
    alpha
        The level at which the test rejects.
    seed
        Fixes every draw. By default one is chosen at random, and recorded.
    jobs, executor
        Threads to use, by default one for each core; and a Dask client, or its address, to share the sizes.
    """
    simulations = whole_number("simulations", simulations, 10, MOST_SIMULATIONS)
    alpha = positive_number("alpha", alpha, 1)
    seed = chosen_seed(seed)
    right_sides = given_formulas(sigma=sigma, shape=shape, zi=zi)
    options = StudyOptions(family, link, right_sides, censor_below, censor_above)
    study = PowerStudy(read_table(design), null, alternative, truth, options)
    chosen = checked_sizes(study, sizes)
    with workers(jobs, executor) as pool:
        # A stream for each size, so that its row does not depend on the other sizes asked for.
        rngs = [np.random.default_rng([seed, n]) for n in chosen]
        tasks = [
            pool.widest.submit(simulated_row, rng, study, n, simulations, alpha)
            for rng, n in zip(rngs, chosen, strict=True)
        ]
        found = [task.result() for task in tasks]
    rows = [row for row, _ in found]
    settings = {
        "null": study.null.structure.specification.formula,
        "alternative": study.alternative.structure.specification.formula,
        "family": study.family.name,
        "truth": named_truth(study.alternative),
        "null_truth": named_truth(study.null),
        "true_model": "null" if study.null_is_true else "alternative",
        "alpha": alpha,
        "simulations": simulations,
        "seed": seed,
    }
    texts = study_notes(study, rows, alpha) + [text for _, own in found for text in own]
    return Power(rows, [Note(None, text, code="study") for text in texts], settings)
