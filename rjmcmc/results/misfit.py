"""What failed checks mean, and what to try."""

from rjmcmc.comparison.fit_checks import PREDICTED, Aspect
from rjmcmc.comparison.misfit import Failure, Misfit
from rjmcmc.rows import Row
from rjmcmc.words import listed

_MOST_TOLD = 3
_WORDS = {  # if the statistic is too high, and if too low
    Aspect.PATTERN: ("the residuals have a pattern in {}", ""),
    Aspect.ZEROS: ("there are too many zeros", "there are too few zeros"),
    Aspect.DISPERSION: ("the data are overdispersed", "the data are underdispersed"),
    Aspect.SPREAD: ("the spread changes with {}", ""),
    Aspect.SKEWNESS: ("the residuals are skewed to the right", "the residuals are skewed to the left"),
    Aspect.KURTOSIS: ("the tails are too heavy", "the tails are too light"),
    Aspect.LOWEST: ("", "a row is far too low"),
    Aspect.HIGHEST: ("a row is far too high", ""),
    Aspect.SERIAL: ("neighbouring rows have like residuals", "neighbouring rows have opposite residuals"),
}


def fits_poorly(who: str, misfit: Misfit) -> str:
    first: dict[Aspect, Failure] = {}
    for failure in misfit.failures:
        first.setdefault(failure.aspect, failure)
    told = list(first.values())[:_MOST_TOLD]
    symptoms = [
        _WORDS[each.aspect][0 if each.is_high else 1].format(each.column or PREDICTED) for each in told
    ]
    remedies = [remedy for each in told if misfit.has_terms and (remedy := _remedy(each, misfit))]
    if misfit.families:
        *others, last = misfit.families
        remedies.append(f"the {', '.join(others)} or {last} family" if others else f"the {last} family")
    start = "In `fit regression`, with ns() for the curve, try" if misfit.is_spline else "Try"
    advice = f" {start} {', or '.join(remedies)}." if remedies else ""
    return f"{who} fits poorly: {listed(symptoms)}.{advice}"


def _remedy(failure: Failure, misfit: Misfit) -> str | None:
    if failure.aspect is Aspect.PATTERN and failure.column and misfit.has_zeros_part:
        return f"{failure.column} in the formula for the zeros (--zi), or a more flexible term in it"
    if failure.aspect is Aspect.PATTERN:
        return f"a more flexible term in {failure.column}" if failure.column else "curves or interactions"
    if failure.aspect is Aspect.SPREAD and failure.column and not misfit.discrete:
        return f"a spread that depends on {failure.column}"
    if failure.aspect is Aspect.SERIAL and failure is misfit.failures[0]:
        return "a term for whatever orders the rows, such as time or a group"
    return None


def misfit_dict(misfit: Misfit | None) -> Row | None:
    if misfit is None:
        return None
    failed = [failure.statistic for failure in misfit.failures]
    return {"model": misfit.model, "failed": failed, "families": misfit.families}
