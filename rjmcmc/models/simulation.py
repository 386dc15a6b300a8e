"""A planned study: covariates, two nested regressions, and a truth to simulate responses from."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import InputError, ModelError
from rjmcmc.formulas import Formula, parse
from rjmcmc.formulas.arithmetic import numbers
from rjmcmc.formulas.left_side import read_response
from rjmcmc.formulas.syntax import read
from rjmcmc.models.families import FAMILIES, family_named, name_and_link
from rjmcmc.models.families.family import OTHER_END, Family
from rjmcmc.models.families.links import IDENTITY, LOG, LOGIT, from_link, to_link
from rjmcmc.models.families.ordinal import Ordinal
from rjmcmc.models.regression.formula_data import take_design
from rjmcmc.models.regression.identifiability import is_nested
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.models.regression.specification import Specification, parameter_formulas
from rjmcmc.models.regression.user_priors import same_term
from rjmcmc.models.response import LEVELS, OTHER_ENDS
from rjmcmc.numerics.orthogonal import orthonormal
from rjmcmc.records import Dataset
from rjmcmc.tables import Table
from rjmcmc.tables.cells import as_number

_FAINTEST_NOISE = 1e-12  # as a share of the mean; anything less is lost in rounding
_SMALLEST, _LARGEST = 1e-100, 1e100  # squares of these are still finite and above 0
_LOWEST, _HIGHEST = "lowest recorded", "highest recorded"  # columns of a censored study
_RANGES = {IDENTITY: (-math.inf, math.inf, ""), LOG: (0, math.inf, " above 0"), LOGIT: (0, 1, " in (0, 1)")}


@dataclass(frozen=True)
class Hypothesis:
    """A regression with values for its coefficients, on their link scales."""

    structure: LinearPredictors
    coefficients: FloatArray

    @property
    def linear(self) -> FloatArray:
        return self.structure.mean.values(self.coefficients[None], self.structure.data)[0]

    @property
    def sigma(self) -> FloatArray:
        """The additive sd, in each row or in all."""
        return np.exp(self.structure.outputs(self.coefficients[None], self.structure.data)[1][0])

    def on(self, rows: IntArray) -> "Hypothesis":
        """Move to some rows of the design. Terms keep the levels and bases that the whole of it gave them."""
        structure = copy.copy(self.structure)
        structure.data = structure.data.take(rows)
        return replace(self, structure=structure)

    @np.errstate(all="ignore")
    def simulate(self, rng: Generator, count: int) -> FloatArray:
        """Return (count, row) responses, in the form that the family's likelihood takes.

        If they are censored, the other ends of their intervals follow them, as more rows.
        """
        family, data = self.structure.family, self.structure.data
        natural = family.natural(self.structure.outputs(self.coefficients[None], data))
        try:
            y = family.draw(rng, *(np.broadcast_to(each, (count, len(data))) for each in natural))
        except ValueError:  # NumPy refuses a count's mean when it is huge
            y = np.array(np.nan)
        if not np.all(family.supports(y) & (np.abs(y) < _LARGEST)):
            raise InputError(
                f"The truth gives {family.name} responses too extreme to compute with: the linear predictor "
                f"runs from {self.linear.min():.3g} to {self.linear.max():.3g}. Check its values and units."
            )
        if not family.censored:
            return family.prepare(y)[0]
        recorded = np.clip(y, data.columns[_LOWEST], data.columns[_HIGHEST])
        found = family.observations(recorded, np.select([y < recorded, y > recorded], [-np.inf, np.inf], y))
        return np.hstack([found.y, found.known[OTHER_END]])


@dataclass(frozen=True)
class StudyOptions:
    """What the null and the alternative share."""

    family: str | None = None
    link: str | None = None
    parameter_formulas: Mapping[str, str] = field(default_factory=dict)
    # Each a column or a number, past which the response is known only to lie.
    censor_below: str | float | None = None
    censor_above: str | float | None = None


class PowerStudy:
    """`alternative` holds the truth, and `null` the nearest that the null can come to it."""

    def __init__(
        self, table: Table, null: str, alternative: str, truth: Mapping[str, float], options: StudyOptions
    ) -> None:
        formulas = [_formula(text, table) for text in (null, alternative)]
        small, large = _structures(
            formulas, table, options, list(truth) if isinstance(truth, Mapping) else []
        )
        self.family = family_named(str(large.specification.family))
        _require_nested(small, large)
        if large.response.transformed and not large.family.censored:
            # Both models would undo any transformation of the response alike, so the test never sees it.
            small.family = large.family = self.family.varying(large.predictors)
        if self.family.name == "lognormal" and not large.family.censored:
            small.family = large.family = FAMILIES["normal"]
        self.data = large.data
        self.alternative = Hypothesis(large, _coefficients(large, truth))
        self.null = _nearest(small, self.alternative)
        _require_possible(self.alternative, "The truth")
        _require_possible(self.null, "The null that is nearest to the truth")

        linear, rounding = self.alternative.linear, _FAINTEST_NOISE * np.abs(self.alternative.linear).max()
        self.null_is_true = bool(np.abs(linear - self.null.linear).max() <= rounding)
        if large.family.additive_sd:
            sigma = self.alternative.sigma.min()
            if sigma < max(rounding, _SMALLEST):
                raise InputError(f"A sigma of {sigma:g} is lost in rounding beside the mean. Raise it.")

    def draw_rows(self, rng: Generator, size: int) -> IntArray:
        """Repeat the whole design as often as it fits, and draw the rest without replacement."""
        copies, rest = divmod(size, own := len(self.data))
        return np.concatenate([np.tile(np.arange(own), copies), rng.choice(own, rest, replace=False)])


def parameter_count(structure: LinearPredictors) -> int:
    """Count the parameters that the rows can identify."""
    matrices = [predictor.design.matrix(structure.data) for predictor in structure.predictors.values()]
    return structure.count - sum(matrix.shape[1] - orthonormal(matrix)[0].shape[1] for matrix in matrices)


def _formula(text: str, table: Table) -> Formula:
    if not isinstance(text, str) or (left := read(text)[0]) is None:
        raise ModelError(f"The formula {text!r} must be text with a response. Write it as 'y ~ x'.")
    if read_response(left).failures:
        raise ModelError(
            f"A design has no failures yet, so write the response of {text!r} as 'y | trials(n)'."
        )
    if read_response(left).standard_errors:
        raise ModelError(
            f"A power study estimates sigma, so it cannot take se(). Leave that out of {text!r}."
        )
    if read_response(left).censoring:
        raise ModelError(
            f"A design has no censored rows yet. In {text!r} name the response alone, and say where it will "
            "be cut off with --censor-above or --censor-below."
        )
    response = read_response(left).column
    # The response is yet to be measured, but its name must resolve.
    known = table if table.has(response) else replace(table, constants={**table.constants, response: 0.0})
    formula = parse(text, known)
    if formula.groups:
        raise ModelError(
            f"{text!r} has group effects, for which the likelihood-ratio test does not hold. "
            "Write the groups as a factor, such as C(site)."
        )
    return formula


def _structures(
    formulas: list[Formula], table: Table, options: StudyOptions, mentioned: list[str]
) -> list[LinearPredictors]:
    first, response = (formula.response for formula in formulas)
    assert first and response
    if first != response:
        raise ModelError(f"The null explains {first.text!r} and the alternative {response.text!r}. Use one.")
    usual = "ordinal" if response.levels is not None else "normal" if response.trials is None else "binomial"
    name, link = name_and_link(options.family or usual, options.link)
    name = "bernoulli" if name == "binomial" and response.trials is None else name
    family = family_named(name, [*mentioned, *options.parameter_formulas], link)
    right_sides = parameter_formulas(options.parameter_formulas, family, response, table)
    others = [parse(text) for text in right_sides.values()]
    if any(formula.groups for formula in others):
        raise ModelError(
            "The likelihood-ratio test does not hold with group effects. Write them as a factor."
        )
    limits = {_LOWEST: options.censor_below, _HIGHEST: options.censor_above}
    named = [own for own in limits.values() if isinstance(own, str) and as_number(own) is None]
    data = _with_response(take_design(table, [*formulas, *others], named), response.column)
    if isinstance(family, Ordinal):
        data = _with_levels(data, response.column, mentioned)
    if any(own is not None for own in limits.values()):
        data = _with_limits(data, response.column, limits)
    structures = [
        LinearPredictors(Specification(each.text, each.text, family.name, right_sides), data)
        for each in formulas
    ]
    _check_family(family, structures[1])
    if structures[1].family.censored:
        _check_limits(structures[1])
    return structures


def _with_levels(data: Dataset, response: str, mentioned: list[str]) -> Dataset:
    count = sum(map(_is_threshold, mentioned)) + 1
    if count < 2:
        raise InputError("The truth needs rising thresholds, as in threshold[1]=-1 threshold[2]=0.5.")
    return replace(data, levels=data.levels | {LEVELS.format(response): [str(j + 1) for j in range(count)]})


def _is_threshold(name: object) -> bool:
    return str(name).startswith("threshold[")


def _with_limits(data: Dataset, response: str, limits: Mapping[str, str | float | None]) -> Dataset:
    columns = {OTHER_ENDS.format(response): np.full(len(data), np.inf)}  # a stand-in, as the response is
    for (name, given), otherwise in zip(limits.items(), (-np.inf, np.inf), strict=True):
        number = as_number(given) if isinstance(given, str) else otherwise if given is None else given
        columns[name] = numbers(data, str(given)) if number is None else np.full(len(data), float(number))
    return replace(data, columns=data.columns | columns)


@np.errstate(all="ignore")
def _check_limits(structure: LinearPredictors) -> None:
    data, family = structure.data, structure.family
    low, high = data.columns[_LOWEST], data.columns[_HIGHEST]
    is_usable = (
        (low < high) & (np.isinf(low) | family.supports(low)) & (np.isinf(high) | family.supports(high))
    )
    if not is_usable.all():
        i = is_usable.argmin()
        raise InputError(
            f"Row {data.rows[i]} is censored below {low[i]:g} and above {high[i]:g}. The limits must rise, "
            f"and be {family.support}."
        )


def _require_possible(model: Hypothesis, subject: str) -> None:
    """Some links can put a mean outside its range."""
    family, data = model.structure.family, model.structure.data
    given = from_link(family.location.link, model.linear)
    usual = family.with_usual_link.location.link
    low, high, limits = _RANGES[usual]
    if usual != family.location.link and (is_outside := (given < low) | (given > high)).any():
        raise InputError(
            f"{subject} gives row {data.rows[is_outside.argmax()]} a {family.location.name} of "
            f"{given[is_outside][0]:.3g}, which must be{limits}. Change the values or the link."
        )


def _check_family(family: Family, structure: LinearPredictors) -> None:
    if family.mixed:
        raise ModelError(
            f"The {family.name} family is a mixture, for which AIC, BIC and the likelihood-ratio test do "
            "not hold. For heavy tails, use the student family."
        )
    structure.require_fit_for_family()
    structure.mean.design.check()
    family.check_auxiliary(structure.auxiliary(structure.data), structure.data.rows)


def _with_response(data: Dataset, name: str) -> Dataset:
    """Stand in for the response with a number that any family can prepare."""
    return replace(data, columns=data.columns | {name: np.full(len(data), 0.5)})


def _require_nested(small: LinearPredictors, large: LinearPredictors) -> None:
    null, alternative = small.specification.formula, large.specification.formula
    if not is_nested(small, large):
        way_out = "Swap them" if is_nested(large, small) else "Give the alternative every term of the null"
        raise ModelError(f"The null {null!r} is not a special case of {alternative!r}. {way_out}.")
    if parameter_count(small) == parameter_count(large):
        raise ModelError(
            f"On this design {alternative!r} fits nothing that {null!r} cannot, so there is nothing to "
            "test. Add a term to the alternative, or rows that tell the two apart."
        )


def _coefficients(structure: LinearPredictors, truth: Mapping[str, float]) -> FloatArray:
    links = {label: block.link for block in structure.blocks.values() for label in block.labels}
    shown = structure.labelled(structure.named(np.zeros(structure.count)))
    wanted = f"Give a value for each of: {', '.join(shown)}."
    if not isinstance(truth, Mapping):
        raise InputError(f"The truth must map names to numbers. {wanted}")
    if isinstance(structure.family, Ordinal):
        truth = _without_thresholds(structure.family, truth)
    found: dict[str, FloatArray] = {}
    for typed, value in truth.items():
        matches = [typed] if typed in links else [label for label in links if same_term(str(typed), label)]
        if not matches:  # a factor of two levels has one coefficient, which may go by the term's name
            blocks = structure.blocks.values()
            matches = [label for own in blocks if same_term(str(typed), own.name) for label in own.labels]
        if len(matches) != 1:
            raise InputError(f"The alternative has no parameter {typed!r}. {wanted}")
        if (label := matches[0]) in found:
            raise InputError(f"The truth gives {label} twice. Keep one value.")
        low, high, limits = _RANGES[links[label]]
        if not isinstance(value, Real) or not low < float(value) < high:
            raise InputError(f"The true {label} must be a finite number{limits}, not {value!r}.")
        found[label] = to_link(links[label], np.array(float(value)))
    if missing := [label for label in links if label not in found]:
        raise InputError(f"The truth lacks {', '.join(missing)}. {wanted}")
    return np.array([found[label] for label in links])


def _without_thresholds(family: Ordinal, truth: Mapping[str, float]) -> dict[str, float]:
    """Put an intercept and gaps in their place."""
    thresholds = [value for name, value in truth.items() if _is_threshold(name)]
    if not all(isinstance(value, Real) for value in thresholds) or not np.all(np.diff(thresholds) > 0):
        raise InputError(f"The thresholds must be numbers that rise in the order given, not {thresholds}.")
    own = {"Intercept": -thresholds[0]} | {
        gap.name: size for gap, size in zip(family.others, np.diff(thresholds), strict=True)
    }
    if repeated := own.keys() & truth.keys():
        raise InputError(f"An ordinal model has thresholds in place of {min(repeated)}. Leave it out.")
    return own | {name: value for name, value in truth.items() if not _is_threshold(name)}


def _nearest(structure: LinearPredictors, truth: Hypothesis) -> Hypothesis:
    """Fit the true linear predictor by least squares, and keep the family's other parameters."""
    data, design = structure.data, structure.mean.design
    basis, mapping = orthonormal(design.matrix(data))
    fitted = mapping[:, mapping.any(axis=0)] @ ((truth.linear - design.offset(data)) @ basis) / len(data)
    return Hypothesis(structure, np.append(fitted, truth.coefficients[truth.structure.mean.place.stop :]))
