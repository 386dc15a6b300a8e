"""A regression's whole prior: the user's where given, and otherwise those of `default_priors`."""

import math

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import ModelError
from rjmcmc.models.blocks import Block
from rjmcmc.models.families.family import FamilyParameter
from rjmcmc.models.families.links import LOG, LOGIT
from rjmcmc.models.mixed.model import Parametrisation
from rjmcmc.models.mixed.prior import covariance_priors, sd_prior
from rjmcmc.models.parameters import Parameters
from rjmcmc.models.priors import distributions as priors
from rjmcmc.models.priors.distributions import MAX_PARAMETERS, Prior
from rjmcmc.models.priors.parse import SHRINKAGE, bounded, parse_prior
from rjmcmc.models.regression import block_prior, default_priors
from rjmcmc.models.regression.data_scale import data_scale
from rjmcmc.models.regression.likelihood import coefficients_of
from rjmcmc.models.regression.predictors import LinearPredictors, Predictor
from rjmcmc.models.regression.user_priors import UserPriors

_LOG_SCALE_INFORMATION = 2.0  # that a normal row has about its log sigma
_CONSTANT = 1e-10  # share of a column's length that centring leaves, below which it is constant


class RegressionPrior:
    """The coefficients are `base + mapping @ link(theta)`, and `parameters` holds the prior of theta."""

    def __init__(self, structure: LinearPredictors, width: float = 1.0) -> None:
        """`width` multiplies the scales of the priors of the mean's terms."""
        if structure.sampled > MAX_PARAMETERS:
            raise ModelError(
                f"{structure.specification.name!r} has {structure.sampled:,} parameters; the most is "
                f"{MAX_PARAMETERS:,}. Use fewer terms or levels."
            )
        self.structure, self.scales = structure, data_scale(structure)
        self.given = UserPriors(structure.specification.priors)
        self.base, self.mapping = np.zeros(structure.sampled), np.eye(structure.sampled)
        sampled = [block for block in structure.blocks.values() if block.place.stop <= structure.sampled]
        self.links = np.array([block.link for block in sampled for _ in block.labels], dtype=int)
        self.transforms: list[FloatArray] = []  # from each covariance's sampled effects to the user's
        self.descriptions: list[str] = []
        self.notes: list[str] = []
        self._priors: dict[str, Prior] = {}
        self._information: dict[str, FloatArray] = {}
        self._student_blocks: list[IntArray] = []
        self._mean(structure.mean)
        self.of_terms = len(self.descriptions)  # how many of the descriptions are theirs
        if structure.is_mixed:
            self._covariances(structure.mean)
        else:
            self._groups(structure.mean)
        for parameter in structure.family.others:
            if predictor := structure.predictors.get(parameter.name):
                self._terms_of(parameter, predictor)
                self._groups(predictor)
            else:
                self._constant(parameter)
        self._priors |= {
            block.name: self._priors[block.name].with_prior_scale(width) for block in structure.mean.terms
        }
        self.parameters = Parameters(
            {block.name: self._priors[block.name] for block in sampled}, self._information
        )
        for places in self._student_blocks:
            self.parameters.join_as_student(places, block_prior.NU)

    def coefficients(self, theta: FloatArray) -> FloatArray:
        return coefficients_of(theta, self.links, self.base, self.mapping)

    @property
    def parametrisation(self) -> Parametrisation:
        return Parametrisation(self.parameters.elements, self.links, self.base, self.mapping, self.transforms)

    def _set(self, block: Block, prior: Prior, shown: str | None = None) -> None:
        self._priors[block.name] = prior
        self.descriptions.append(prior.description(shown or block.name))

    def _mean(self, predictor: Predictor) -> None:
        by_default, shrunk = [], []
        for block in predictor.terms:
            text = self.given.term(block.name)
            if text is None or (text in SHRINKAGE and block.name == "Intercept"):
                by_default.append(block)
            elif text in SHRINKAGE:
                shrunk.append(block)
            else:
                self._set(block, parse_prior(text, block.size))
        if "shrinkage" in self.structure.blocks:
            self._shrink(predictor, shrunk)
        self._default(predictor, by_default, self.scales.centre, self.scales.spread)

    def _terms_of(self, parameter: FamilyParameter, predictor: Predictor) -> None:
        """Set the prior of the terms in the formula for a parameter beside the location."""
        given, rest = self.given.of_parameter(parameter), []
        for block in predictor.terms:
            if text := self.given.text(block.name):
                self._set(block, parse_prior(text, block.size))
            elif given.text is None:
                rest.append(block)
            else:
                inverse = "exp" if parameter.link == LOG else "logistic"
                shown = f"exp(-2 {block.name})" if given.is_precision else f"{inverse}({block.name})"
                self._set(block, given.prior(block.size), shown)
                self.links[block.place] = parameter.link
                self.mapping[block.place] *= given.exponent
        if rest:
            assert parameter.spread is not None
            centre = (
                default_priors.typical(parameter, self.scales)
                - predictor.design.offset(self.structure.data).mean()
            )
            self._default(predictor, rest, centre, parameter.spread)

    def _constant(self, parameter: FamilyParameter) -> None:
        """Set the prior of a family parameter that has no formula."""
        block, given = self.structure.blocks[parameter.name], self.given.of_parameter(parameter)
        if given.text is None:
            self._set(block, default_priors.of_parameter(parameter, self.structure, self.scales))
        else:
            self._set(block, given.prior(), given.label)
            self.mapping[block.place] *= given.exponent

    def _default(self, predictor: Predictor, blocks: list[Block], centre: float, spread: float) -> None:
        intercept = predictor.terms[0] if predictor.design.intercept else None
        slopes = [block for block in blocks if block is not intercept]
        if predictor is self.structure.mean and block_prior.has_block_prior(self.structure):
            found = default_priors.block_mixture(self.structure, slopes, self.scales)
        else:
            found = default_priors.fixed_g(self.structure, predictor, slopes, centre, spread)
        self.mapping[np.ix_(found.places, found.places)], self.base[found.places] = found.mapping, found.base
        self._priors |= {block.name: priors.Normal(0, found.sd, size=block.size) for block in slopes}
        self._student_blocks += found.student_blocks
        self.descriptions += found.descriptions
        self.notes += found.notes
        if len(slopes) < len(blocks):
            self._intercept(predictor, priors.Normal(centre, found.intercept_sd))

    def _intercept(self, predictor: Predictor, prior: Prior) -> None:
        intercept, place = predictor.terms[0], predictor.place
        self._set(intercept, prior, f"{intercept.name}, at the terms' means")
        means = predictor.design.matrix(self.structure.data)[:, 1:].mean(axis=0)
        self.mapping[place.start] -= means @ self.mapping[place.start + 1 : place.stop]

    def _shrink(self, predictor: Predictor, blocks: list[Block]) -> None:
        """Give standardised coefficients one scale that the data choose (Park and Casella 2008)."""
        kind, text = self.given.texts["coefficients"], self.given.text("shrinkage")
        default = priors.HalfNormal(self.scales.spread)
        prior = bounded("shrinkage", parse_prior(text), math.inf) if text else default
        self._set(self.structure.blocks["shrinkage"], prior)
        places, matrix, sizes = default_priors.centred_columns(self.structure, predictor, blocks)
        lengths = np.linalg.norm(matrix, axis=0)
        factors = np.divide(
            math.sqrt(len(matrix)), lengths, out=np.zeros(len(places)), where=lengths > _CONSTANT * sizes
        )
        self.mapping[places, places] = factors
        information = np.zeros(self.structure.sampled)
        if len(places) < len(matrix):  # or else no one coefficient is identified
            information[places] = self.scales.weights @ (matrix * factors) ** 2
        for block in blocks:
            self._priors[block.name] = SHRINKAGE[kind](0, "shrinkage", size=block.size)
            self._information[block.name] = information[block.place]
        self.descriptions.append(f"standardised coefficients ~ {SHRINKAGE[kind](0, 'shrinkage')}")

    def _covariances(self, predictor: Predictor) -> None:
        found = covariance_priors(self.structure, self.given, self.scales.spread)
        self._priors |= found.priors
        self.transforms = found.transforms
        self.descriptions += found.descriptions
        self.links[[block.place.start for blocks in predictor.correlations for block in blocks]] = LOGIT

    def _groups(self, predictor: Predictor) -> None:
        is_mean = predictor is self.structure.mean
        values = predictor.design.group_values(self.structure.data)
        for effect, sd, (level, value) in zip(predictor.effects, predictor.sds, values, strict=True):
            self._set(sd, sd_prior(sd.name, self.given, value, self.scales.spread if is_mean else 1.0))
            self._set(effect, priors.Normal(0, sd.name, size=effect.size))
            information = (self.scales.weights if is_mean else _LOG_SCALE_INFORMATION) * value**2
            self._information[effect.name] = np.bincount(level, information, len(effect.labels)).astype(float)
