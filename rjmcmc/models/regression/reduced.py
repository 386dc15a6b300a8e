"""Fitted formulas less the parts that a prediction does without. The other coefficients keep their names."""

from dataclasses import replace

from rjmcmc.formulas import parse
from rjmcmc.models.regression.specification import WITH_STANDARD_ERRORS, Specification


def without_groups(specification: Specification) -> Specification:
    """Put every group effect at 0."""
    others = {name: _population_part(text) for name, text in specification.parameter_formulas.items()}
    return replace(specification, formula=_population_part(specification.formula), parameter_formulas=others)


def _population_part(text: str) -> str:
    formula = parse(text)
    if not formula.groups:
        return text
    terms = [name for name, term in zip(formula.term_names, formula.terms, strict=True) if term]
    right = " + ".join(
        ["1" if () in formula.terms else "0", *terms, *(each.text for each in formula.offsets)]
    )
    return f"{formula.response.text} ~ {right}" if formula.response else right


def standard_error_columns(specification: Specification) -> tuple[str, ...]:
    """Return the columns of a sigma that is wholly known, if the mean can be predicted without it."""
    formula, sigma = parse(specification.formula), parse(specification.parameter_formulas.get("sigma", "1"))
    is_transformed = formula.response is not None and formula.response.transformed
    if sigma.terms or sigma.groups or is_transformed or specification.family not in WITH_STANDARD_ERRORS:
        return ()
    return sigma.covariates


def without_standard_errors(specification: Specification) -> Specification:
    """Put 1 in the place of known standard errors. Only the mean is then still right."""
    if not standard_error_columns(specification):
        return specification
    return replace(specification, parameter_formulas=specification.parameter_formulas | {"sigma": "0"})
