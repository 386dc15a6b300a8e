"""A planned study: covariates, two nested regressions, and a truth to simulate responses from."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import InputError, ModelError
from rjmcmc.formulas import Formula, parse
from rjmcmc.formulas.left_side import read_response
from rjmcmc.formulas.syntax import read
from rjmcmc.models.families import FAMILIES, family_named
from rjmcmc.models.families.family import Family
from rjmcmc.models.families.links import IDENTITY, LOG, LOGIT, to_link
from rjmcmc.models.regression.formula_data import take_design
from rjmcmc.models.regression.identifiability import is_nested
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.models.regression.specification import Specification
from rjmcmc.models.regression.user_priors import same_term
from rjmcmc.numerics.orthogonal import orthonormal
from rjmcmc.records import Dataset
from rjmcmc.tables import Table

_FAINTEST_NOISE = 1e-12  # as a share of the mean; anything less is lost in rounding
_SMALLEST, _LARGEST = 1e-100, 1e100  # squares of these are still finite and above 0
_RANGES = {IDENTITY: (-math.inf, math.inf, ""), LOG: (0, math.inf, " above 0"), LOGIT: (0, 1, " in (0, 1)")}


@dataclass(frozen=True)
class Hypothesis:
    """A regression with values for its coefficients, on their link scales."""

    structure: LinearPredictors
    coefficients: FloatArray

    @property
    def linear(self) -> FloatArray:
        return self.structure.mean.values(self.coefficients[None], self.structure.data)[0]

    def on(self, rows: IntArray) -> "Hypothesis":
        """Move to some rows of the design. Terms keep the levels and bases that the whole of it gave them."""
        structure = copy.copy(self.structure)
        structure.data = _with_response(structure.data.take(rows), structure.response.column)
        return replace(self, structure=structure)

    @np.errstate(all="ignore")
    def simulate(self, rng: Generator, count: int) -> FloatArray:
        """Return (count, row) responses, in the form that the family's likelihood takes."""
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
        return family.prepare(y)[0]


class PowerStudy:
    """`alternative` holds the truth, and `null` the nearest that the null can come to it."""

    def __init__(
        self, table: Table, null: str, alternative: str, truth: Mapping[str, float], family: str | None
    ) -> None:
        formulas = [_formula(text, table) for text in (null, alternative)]
        small, large = _structures(formulas, table, family, list(truth) if isinstance(truth, Mapping) else [])
        self.family = family_named(str(large.specification.family))
        _require_nested(small, large)
        # Both models would undo any transformation of the response alike, so the test never sees it.
        small.family = large.family = FAMILIES["normal"] if self.family.name == "lognormal" else self.family
        self.data = large.data
        self.alternative = Hypothesis(large, _coefficients(large, truth))
        self.null = _nearest(small, self.alternative)

        linear, rounding = self.alternative.linear, _FAINTEST_NOISE * np.abs(self.alternative.linear).max()
        self.null_is_true = bool(np.abs(linear - self.null.linear).max() <= rounding)
        if sd := large.family.additive_sd:
            sigma = math.exp(self.alternative.coefficients[large.blocks[sd.name].place.start])
            if sigma < max(rounding, _SMALLEST):
                raise InputError(f"A sigma of {sigma:g} is lost in rounding beside the mean. Raise it.")

    def draw_rows(self, rng: Generator, size: int) -> IntArray:
        """Repeat the whole design as often as it fits, and draw the rest without replacement."""
        copies, rest = divmod(size, own := len(self.data))
        return np.concatenate([np.tile(np.arange(own), copies), rng.choice(own, rest, replace=False)])


def parameter_count(structure: LinearPredictors) -> int:
    """Count the parameters that the rows can identify."""
    matrix = structure.mean.design.matrix(structure.data)
    return structure.count - matrix.shape[1] + orthonormal(matrix)[0].shape[1]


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
    formulas: list[Formula], table: Table, family_name: str | None, mentioned: list[str]
) -> list[LinearPredictors]:
    first, response = (formula.response for formula in formulas)
    assert first and response
    if first != response:
        raise ModelError(f"The null explains {first.text!r} and the alternative {response.text!r}. Use one.")
    family = family_named(family_name or ("normal" if response.trials is None else "binomial"), mentioned)
    if family.name == "binomial" and response.trials is None:
        family = family_named("bernoulli")
    data = take_design(table, formulas)
    data = _with_response(data, response.column)
    structures = [
        LinearPredictors(Specification(each.text, each.text, family.name), data) for each in formulas
    ]
    _check_family(family, structures[1])
    return structures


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
    """Stand in for the response with rising numbers between 0 and 1, which any family can prepare."""
    return replace(data, columns=data.columns | {name: np.arange(1, len(data) + 1) / (len(data) + 1)})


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
    wanted = f"Give a value for each of: {', '.join(links)}."
    if not isinstance(truth, Mapping):
        raise InputError(f"The truth must map names to numbers. {wanted}")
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


def _nearest(structure: LinearPredictors, truth: Hypothesis) -> Hypothesis:
    """Fit the true linear predictor by least squares, and keep the family's other parameters."""
    data, design = structure.data, structure.mean.design
    basis, mapping = orthonormal(design.matrix(data))
    fitted = mapping[:, mapping.any(axis=0)] @ ((truth.linear - design.offset(data)) @ basis) / len(data)
    return Hypothesis(structure, np.append(fitted, truth.coefficients[truth.structure.mean.place.stop :]))
