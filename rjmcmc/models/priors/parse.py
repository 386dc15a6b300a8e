"""Priors as people type them, such as "normal(0, 10)"."""

import inspect
import math
import re
from contextlib import suppress

from rjmcmc.errors import ModelError
from rjmcmc.models.priors import distributions as priors
from rjmcmc.models.priors.distributions import PRIORS, Prior

SHRINKAGE = {"ridge": priors.Normal, "lasso": priors.Laplace}
_FOR_OWN_MODELS = "dirichlet", "angle", "log_uniform", "truncated_normal"
_SPELLINGS = {label.replace("_", ""): label for label in PRIORS if label not in _FOR_OWN_MODELS} | {
    "student": "student_t",
    "t": "student_t",
    "invgamma": "inverse_gamma",
    "doubleexponential": "laplace",
}
_CALL = re.compile(r"\s*([A-Za-z][\w -]*?)\s*(?:\((.*)\))?\s*")
_LONGEST_TEXT, _LONGEST_QUOTED = 1000, 60  # characters


def canonical(given: object) -> str:
    """Return the text that an archive stores for a prior, given as text or as an object."""
    text = str(given).strip()
    if (eta := lkj_shape(text)) is not None:
        return f"lkj({eta:.12g})"
    return text.lower() if text.lower() in SHRINKAGE else repr(parse_prior(text))


def lkj_shape(text: str) -> float | None:
    """Return the shape of an LKJ prior on correlations; None if the text is some other prior."""
    match = _CALL.fullmatch(text[:_LONGEST_TEXT])
    if not match or match[1].lower() not in ("lkj", "lkj_corr", "lkj_corr_cholesky"):
        return None
    with suppress(TypeError, ValueError):
        if 0 < float(match[2]) < math.inf:
            return float(match[2])
    raise ModelError("An LKJ prior needs one number above 0, as in lkj(2).")


def parse_prior(text: str, size: int | None = None) -> Prior:
    match = _CALL.fullmatch(text[:_LONGEST_TEXT])
    label = match and _SPELLINGS.get(re.sub(r"[ _-]", "", match[1].lower()))
    if not match or not label:
        known = ", ".join(dict.fromkeys(_SPELLINGS.values()))
        raise ModelError(
            f"{text[:_LONGEST_QUOTED]!r} is not a prior. Write one such as normal(0, 10), from {known}."
        )
    names = [name for name in inspect.signature(PRIORS[label]).parameters if name != "size"]
    try:
        numbers = [float(part) for part in match[2].split(",")] if match[2] and match[2].strip() else []
    except ValueError:
        numbers = []
    if label.startswith("half_") and len(numbers) == 2 and numbers[0] == 0:
        numbers = numbers[1:]
    if len(numbers) != len(names):
        raise ModelError(
            f"The prior {text[:_LONGEST_QUOTED]!r} needs numbers for {label}({', '.join(names)})."
        )
    return PRIORS[label](*numbers, size=size)  # type: ignore[arg-type,misc]


def bounded(name: str, prior: Prior, high: float) -> Prior:
    """Return a prior for what lies between 0 and `high`. As in brms, one centred on 0 is folded."""
    values = list(prior.given.values())
    halves = {"normal": priors.HalfNormal, "cauchy": priors.HalfCauchy}
    if high > 1 and prior.label in halves and values[0] == 0:
        return halves[prior.label](values[1], size=prior.size)
    if high > 1 and prior.label == "flat":
        return priors.HalfFlat(size=prior.size)
    inside = prior.label == "uniform" and values[0] >= 0 and values[1] <= high
    if inside or prior.label == "beta" or (prior.positive and high > 1):
        return prior
    limits, example = ("above 0", "half_normal(1)") if high > 1 else ("between 0 and 1", "beta(1, 1)")
    raise ModelError(f"{name} lies {limits}, but its prior {prior} does not. Use one such as {example}.")
