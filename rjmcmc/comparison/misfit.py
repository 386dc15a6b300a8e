"""Whether a model clearly fails its checks, and which families may do better."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rjmcmc.comparison.fit_checks import Aspect, FitCheck, failures, fit_checks
from rjmcmc.comparison.residuals import Effort, Residuals, leading_model, residuals_of
from rjmcmc.criteria.probability import ModelProbabilities
from rjmcmc.models.space import ModelSpace, NotApplicable
from rjmcmc.records import Run

# `check` looks harder and asks for less, so that it bears out what a verdict says.
FULL = Effort(rows=200_000, draws=1000, values=600_000, fewest_draws=16, columns=30)
QUICK = Effort(rows=4000, draws=24, values=32_000, fewest_draws=8, columns=8)
FALSE_ALARMS, QUICK_FALSE_ALARMS = 0.03, 0.01
_MOST_FAMILIES = 3
_POSITIVE = "lognormal", "gamma", "gamma-sd", "weibull"
_OVERDISPERSED = {
    "binomial": "beta-binomial",
    "poisson": "negative-binomial",
    "zero-inflated-poisson": "zero-inflated-negative-binomial",
    "hurdle-poisson": "hurdle-negative-binomial",
}


class Failure(NamedTuple):
    statistic: str
    aspect: Aspect
    column: str | None
    is_high: bool


class Misfit(NamedTuple):
    model: str
    failures: Sequence[Failure]
    families: Sequence[str]  # that may help, and were not among the candidates
    discrete: bool
    has_terms: bool  # that the user could change
    has_zeros_part: bool
    is_spline: bool  # which takes few families, and no formula


def winners_misfit(run: Run, space: ModelSpace, found: ModelProbabilities | None) -> Misfit | None:
    model = leading_model(run, found)
    if found is None and len(run.within) != 1:
        return None
    if found is not None and model != np.argmax(found.probability):  # the winner has no draws of its own
        model = None
    try:
        residuals = residuals_of(space, model, run.all_draws()[model], QUICK)
    except NotApplicable:
        return None
    return misfit(run, model, residuals, failures(fit_checks(residuals), QUICK_FALSE_ALARMS))


def misfit(run: Run, model: int | None, residuals: Residuals, failed: Sequence[FitCheck]) -> Misfit | None:
    if not failed:
        return None
    space, discrete = residuals.space, residuals.zero_chances is not None
    found = [Failure(check.name, check.aspect, check.column, check.is_high) for check in failed]
    families = []
    if not space.gives_densities:
        from rjmcmc.models.families import FAMILIES  # which imports SciPy

        tried = {residuals.family, *map(space.family_name, run.within)}
        ideas = (_for_counts if discrete else _for_measurements)(residuals, found)
        families = [name for name in dict.fromkeys(ideas) if name in FAMILIES and name not in tried]
    has_zeros_part = (residuals.family or "").startswith(("zero-inflated", "hurdle"))
    traits = discrete, not space.gives_densities, has_zeros_part, space.kind == "spline"
    return Misfit(run.name_of(model), found, families[:_MOST_FAMILIES], *traits)


def _sides(found: Sequence[Failure]) -> tuple[set[Aspect], set[Aspect]]:
    return {each.aspect for each in found if each.is_high}, {
        each.aspect for each in found if not each.is_high
    }


def _for_counts(residuals: Residuals, found: Sequence[Failure]) -> Iterator[str]:
    (high, low), own = _sides(found), (residuals.family or "").partition("(")[0]
    forms = [own]
    if high & {Aspect.DISPERSION, Aspect.HIGHEST, Aspect.KURTOSIS}:
        forms.append(_OVERDISPERSED.get(own, own))
        yield forms[-1]
    # A wide family can make room for extra zeros, and then they show as a lean to the left.
    leans_to_zeros = Aspect.SKEWNESS in low and residuals.observed.min() == 0
    for form in forms:
        if Aspect.ZEROS in high or leans_to_zeros:
            yield f"zero-inflated-{form}"
        if Aspect.ZEROS in low:
            yield f"hurdle-{form.removeprefix('zero-inflated-')}"


def _for_measurements(residuals: Residuals, found: Sequence[Failure]) -> Iterator[str]:
    (high, low), y = _sides(found), residuals.space.observed
    if (residuals.family or "").partition("(")[0] in _POSITIVE:  # a symmetric family would be a step back
        if Aspect.SKEWNESS in low or Aspect.LOWEST in low:
            yield from ("weibull", "gamma")
        if high & {Aspect.SKEWNESS, Aspect.HIGHEST}:
            yield from ("lognormal", "gamma")
        return
    if Aspect.SKEWNESS in high | low or Aspect.SPREAD in high:
        if y.min() > 0 and y.max() < 1:
            yield "beta"
        if y.min() == 0 and np.all(y % 1 == 0) and Aspect.SKEWNESS not in low:
            yield "negative-binomial"
        if y.min() > 0:
            yield from ("weibull",) if Aspect.SKEWNESS in low else ("gamma", "lognormal")
    if high & {Aspect.KURTOSIS, Aspect.HIGHEST} or Aspect.LOWEST in low:
        yield "student"
