"""A regression's priors: the user's where given, and otherwise defaults that ignore the units of the data."""

import math

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import ModelError
from rjmcmc.models.families.family import LOG, LOGIT, FamilyParameter, to_link
from rjmcmc.models.parameters import Parameters
from rjmcmc.models.priors import distributions as priors
from rjmcmc.models.priors.distributions import MAX_PARAMETERS, Prior
from rjmcmc.models.priors.parse import SHRINKAGE, bounded, parse_prior
from rjmcmc.models.regression import block_prior
from rjmcmc.models.regression.data_scale import DataScale, scales
from rjmcmc.models.regression.information import row_information
from rjmcmc.models.regression.predictors import Block, LinearPredictors, Predictor
from rjmcmc.models.regression.user_priors import UserPriors
from rjmcmc.numerics.orthogonal import orthonormal

_LOG_SCALE_SPREAD = 2.0
_ROUNDING = 1e-8


def refuse_exact_fit(structure: LinearPredictors, scales: DataScale) -> None:
    """With no residuals, the posterior piles up without limit at a sigma of 0."""
    if scales.exact:
        raise ModelError(
            f"{structure.specification.formula!r} fits every row exactly, which leaves no noise to model. "
            "Leave out the term that the response was computed from."
        )


class RegressionPrior:
    """The coefficients are `base + mapping @ link(theta)`, where theta's elements have independent priors.

    By default the columns of a formula are made orthonormal first. That is Zellner's g-prior with a fixed
    scale, so no change of units, origin or reference level alters the evidence.
    """

    def __init__(self, structure: LinearPredictors, width: float = 1.0) -> None:
        """`width` multiplies the scales of the priors of the mean's terms."""
        if structure.count > MAX_PARAMETERS:
            raise ModelError(
                f"{structure.specification.name!r} has {structure.count:,} parameters; the most is "
                f"{MAX_PARAMETERS:,}. Use fewer terms or levels."
            )
        self.structure, self.scales = structure, scales(structure)
        self.given = UserPriors(structure.specification.priors)
        self.base, self.mapping = np.zeros(structure.count), np.eye(structure.count)
        self.links = np.array(
            [block.link for block in structure.blocks.values() for _ in block.labels], dtype=int
        )
        self.stated: list[str] = []
        self.notes: list[str] = []
        self._priors: dict[str, Prior] = {}
        self._information: dict[str, FloatArray] = {}
        self._student_blocks: list[IntArray] = []
        self._mean(structure.mean)
        self._groups(structure.mean)
        for parameter in structure.family.others:
            if predictor := structure.predictors.get(parameter.name):
                self._scale(parameter, predictor)
                self._groups(predictor)
            else:
                self._single(parameter)
        self._priors |= {
            block.name: self._priors[block.name].with_prior_scale(width) for block in structure.mean.terms
        }
        self.parameters = Parameters(
            {name: self._priors[name] for name in structure.blocks}, self._information
        )
        for places in self._student_blocks:
            self.parameters.join_as_student(places, block_prior.NU)

    def coefficients(self, theta: FloatArray) -> FloatArray:
        linked = theta.copy()
        for link in (LOG, LOGIT):
            linked[:, self.links == link] = to_link(link, theta[:, self.links == link])
        return self.base + linked @ self.mapping.T

    def _set(self, block: Block, prior: Prior, shown: str | None = None) -> None:
        self._priors[block.name] = prior
        self.stated.append(f"{shown or block.name} ~ {prior.to_text(6)}")

    def _mean(self, predictor: Predictor) -> None:
        centre, spread = self.scales.centre, self.scales.spread
        usual, shrunk = [], []
        for block in predictor.terms:
            text = self.given.text(block.name, "coefficients")
            if text is None or (text in SHRINKAGE and block.name == "Intercept"):
                usual.append(block)
            elif text in SHRINKAGE:
                shrunk.append(block)
            else:
                self._set(block, parse_prior(text, block.size))
        if "shrinkage" in self.structure.blocks:
            self._shrink(predictor, shrunk)
        if block_prior.has_block_prior(self.structure):
            self._by_information(predictor, usual)
        else:
            self._usual(predictor, usual, centre, spread)

    def _scale(self, parameter: FamilyParameter, predictor: Predictor) -> None:
        text, label = self.given.scale(parameter)
        if text is None:
            centre = math.log(self.scales.noise / 2) - predictor.design.offset(self.structure.data).mean()
            self._usual(predictor, predictor.terms, centre, _LOG_SCALE_SPREAD)
            return
        for block in predictor.terms:
            shown = f"exp(-2 {block.name})" if label == parameter.precision else f"exp({block.name})"
            self._set(block, bounded(label, parse_prior(text, block.size), math.inf), shown)
            self.links[block.place] = LOG
            self.mapping[block.place] *= -0.5 if label == parameter.precision else 1

    def _single(self, parameter: FamilyParameter) -> None:
        block, (text, label) = self.structure.blocks[parameter.name], self.given.scale(parameter)
        if text is not None:
            prior = bounded(label, parse_prior(text), 1 if block.link == LOGIT else math.inf)
        else:
            if parameter.degenerates:
                refuse_exact_fit(self.structure, self.scales)
            prior = parameter.default_prior(self.scales.of_response)
        self._set(block, prior, label)
        self.mapping[block.place] *= -0.5 if label == parameter.precision else 1

    def _columns(self, predictor: Predictor, blocks: list[Block]) -> tuple[list[int], FloatArray, FloatArray]:
        """Return the blocks' places, columns (centred if there is an intercept), and raw sizes."""
        places = [j for block in blocks for j in range(block.place.start, block.place.stop)]
        columns = np.array(places, dtype=int) - predictor.place.start
        matrix = predictor.design.matrix(self.structure.data)[:, columns]
        centred = matrix - predictor.design.intercept * matrix.mean(axis=0)
        return places, centred, np.linalg.norm(matrix, axis=0)

    def _usual(self, predictor: Predictor, blocks: list[Block], centre: float, spread: float) -> None:
        slopes = self._slopes(predictor, blocks)
        places, mapping, constant = self._orthonormal(predictor, slopes)
        self.mapping[np.ix_(places, places)], self.base[places] = mapping, centre * constant
        self._priors |= {block.name: priors.Normal(0, spread, size=block.size) for block in slopes}
        if slopes:
            about = "" if predictor.design.intercept else f", about a constant {centre:.6g}"
            names = ", ".join(block.name for block in slopes)
            self.stated.append(f"{names} ~ normal(0, {spread:.6g}) on orthonormal columns{about}")
        if len(slopes) < len(blocks):
            self._intercept(predictor, centre, spread)

    def _by_information(self, predictor: Predictor, blocks: list[Block]) -> None:
        """Set the mean's prior of `block_prior`. Its coefficients come first, so places are its columns."""
        slopes, design, centre = self._slopes(predictor, blocks), predictor.design, self.scales.centre
        places, mapping, constant = self._orthonormal(predictor, slopes)
        matrix, is_free = design.matrix(self.structure.data), np.zeros(predictor.place.stop, dtype=bool)
        is_free[places], self.base[places] = mapping.any(axis=0), centre * constant
        # In `0 + g` the terms span the constant, and one coefficient gives up its place to stand for it.
        spans_constant = bool(np.allclose(matrix[:, places] @ constant, 1.0))
        if spans_constant:
            shares = np.abs(constant) * np.linalg.norm(matrix[:, places], axis=0)
            level = np.flatnonzero(shares > _ROUNDING * shares.max())[-1]
            is_free[places[level]] = False

        names = {
            term.name for term, block in zip(design.terms, predictor.terms, strict=True) if block in slopes
        }
        information, centred = row_information(self.structure), design.intercept or spans_constant
        # Aliased columns are emptied, so that no interaction is projected onto them.
        laid_out = block_prior.term_blocks(
            design, np.where(is_free, matrix, 0.0), names, information, centred
        )
        whitening = np.zeros_like(laid_out.transform)
        for block in laid_out.blocks:
            own = block[is_free[block]]
            whitening[np.ix_(own, own)] = orthonormal(laid_out.columns[:, own] * math.sqrt(len(matrix)))[1]
            if len(own := own[whitening[:, own].any(axis=0)]):
                self._student_blocks.append(own)
        mapping = (laid_out.transform @ whitening)[np.ix_(places, places)]
        if spans_constant:
            mapping -= np.outer(constant, matrix[:, places].mean(axis=0) @ mapping)
            mapping[:, level] = block_prior.INTERCEPT_SD * constant
            self.stated.append(f"the terms' mean ~ normal({centre:.6g}, {block_prior.INTERCEPT_SD:g})")
        self.mapping[np.ix_(places, places)] = mapping
        self._priors |= {block.name: priors.Normal(0, 1, size=block.size) for block in slopes}
        if slopes:
            about = "" if centred else f", about a constant {centre:.6g}"
            self.stated.append(
                block_prior.block_prior_text(", ".join(block.name for block in slopes)) + about
            )
        if len(slopes) < len(blocks):
            self._intercept(predictor, centre, block_prior.INTERCEPT_SD)

    def _slopes(self, predictor: Predictor, blocks: list[Block]) -> list[Block]:
        return [block for block in blocks if not (predictor.design.intercept and block is predictor.terms[0])]

    def _orthonormal(
        self, predictor: Predictor, slopes: list[Block]
    ) -> tuple[list[int], FloatArray, FloatArray]:
        """Return the slopes' places, and the map to them from coefficients of orthonormal columns.

        Then, where there is no intercept, the coefficients of the curve nearest to the constant 1.
        """
        rows, has_intercept = len(self.structure.data), predictor.design.intercept
        places, matrix, sizes = self._columns(predictor, slopes)
        if len(places) + has_intercept > rows:
            raise ModelError(
                f"{self.structure.specification.name!r} has {len(places) + has_intercept} coefficients for "
                f"{rows} rows. Use --prior coefficients=ridge or lasso, or `fit subsets`."
            )
        basis, mapping = orthonormal(matrix, sizes)
        labels = [label for block in slopes for label in block.labels]
        if aliased := [label for label, column in zip(labels, mapping.T, strict=True) if not column.any()]:
            self.notes.append(
                f"Fixed at 0, being constant or made of earlier terms: {', '.join(aliased[:8])}."
            )
        if has_intercept:
            return places, mapping, np.zeros(len(places))
        return places, mapping, mapping[:, mapping.any(axis=0)] @ basis.mean(axis=0)

    def _intercept(self, predictor: Predictor, centre: float, sd: float) -> None:
        intercept, place = predictor.terms[0], predictor.place
        self._priors[intercept.name] = priors.Normal(centre, sd)
        self.stated.append(f"{intercept.name}, at the terms' means ~ normal({centre:.6g}, {sd:.6g})")
        means = predictor.design.matrix(self.structure.data)[:, 1:].mean(axis=0)
        self.mapping[place.start] -= means @ self.mapping[place.start + 1 : place.stop]

    def _shrink(self, predictor: Predictor, blocks: list[Block]) -> None:
        """Give standardised coefficients one scale that the data choose (Park and Casella 2008)."""
        kind, text = self.given.texts["coefficients"], self.given.text("shrinkage")
        usual = priors.HalfNormal(self.scales.spread)
        prior = bounded("shrinkage", parse_prior(text), math.inf) if text else usual
        self._set(self.structure.blocks["shrinkage"], prior)
        places, matrix, sizes = self._columns(predictor, blocks)
        lengths = np.linalg.norm(matrix, axis=0)
        factors = np.divide(
            math.sqrt(len(matrix)), lengths, out=np.zeros(len(places)), where=lengths > 1e-10 * sizes
        )
        self.mapping[places, places] = factors
        information = np.zeros(self.structure.count)
        information[places] = self.scales.weights @ (matrix * factors) ** 2 * (len(places) < len(matrix))
        for block in blocks:
            self._priors[block.name] = SHRINKAGE[kind](0, "shrinkage", size=block.size)
            self._information[block.name] = information[block.place]
        self.stated.append(f"standardised coefficients ~ {SHRINKAGE[kind](0, 'shrinkage')}")

    def _groups(self, predictor: Predictor) -> None:
        is_mean = predictor is self.structure.mean
        values = predictor.design.group_values(self.structure.data)
        for effect, sd, (level, value) in zip(predictor.effects, predictor.sds, values, strict=True):
            rate = (np.sqrt(np.mean(value**2)) or 1.0) / (self.scales.spread if is_mean else 1.0)
            text = self.given.text(sd.name, "sd")
            self._set(sd, bounded(sd.name, parse_prior(text), math.inf) if text else priors.Exponential(rate))
            self._set(effect, priors.Normal(0, sd.name, size=effect.size))
            information = (self.scales.weights if is_mean else 2.0) * value**2
            self._information[effect.name] = np.bincount(level, information, len(effect.labels)).astype(float)
