"""The prior of the coefficients in any subset, on columns that are centred and scaled to mean square 1."""

from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import ModelError
from rjmcmc.models.families.links import IDENTITY, LOG
from rjmcmc.models.families.ordinal import Ordinal
from rjmcmc.models.g_prior import EXACT_FIT, GPrior
from rjmcmc.models.parameters import Parameters
from rjmcmc.models.priors import distributions as priors
from rjmcmc.models.priors.distributions import MAX_PARAMETERS, Prior
from rjmcmc.models.priors.parse import SHRINKAGE, parse_prior
from rjmcmc.models.regression import block_prior, default_priors
from rjmcmc.models.regression.data_scale import data_scale
from rjmcmc.models.regression.information import row_information
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.models.regression.prior import RegressionPrior
from rjmcmc.models.regression.user_priors import UserPriors, refuse_unused
from rjmcmc.numerics.gram import NO_GRAM, Gram
from rjmcmc.numerics.orthogonal import least_squares_residuals
from rjmcmc.words import quote

_LEAST_UNEXPLAINED = 3e-7  # of the response's sd: sums of squares cannot resolve a smaller sigma
_CONSTANT = 1e-12  # a column's sd as a share of its mean, below which it is rounding
_DEPENDENT = 1e-10  # share of an interaction's column that its main effects leave, below which it is empty


class MixtureOfG(NamedTuple):
    """Included columns are N(0, g inverse(precision)), with a g ~ InverseGamma(nu/2, nu/2) for each block."""

    precision: Gram  # within a block; empty if no column is in any
    blocks: IntArray  # of each column, or -1
    nu: float  # 0 if g is 1
    conjugate: bool  # whether sigma**2 multiplies that covariance, as in Zellner (1986)


def needs_whole_likelihood(structure: LinearPredictors) -> bool:
    """Without it, the sampler has room for an additive sigma and one parameter that the terms hardly move."""
    family = structure.family
    if structure.is_mixed or len(structure.predictors) > 1:
        return True
    rest = tuple(parameter for parameter in family.others if parameter != family.additive_sd)
    has_room = rest == family.shared and [each.link for each in rest] in ([], [LOG])
    has_limits = family.link in (IDENTITY, LOG) and family.link != family.with_usual_link.link
    return not has_room or has_limits or family.censored or isinstance(family, Ordinal)


class SubsetPrior:
    """A `mixture` of g-priors for the terms that have the default; independent priors for the rest."""

    def __init__(self, structure: LinearPredictors, g: float | None, width: float = 1.0) -> None:
        self.structure, self.scales, self.width = structure, data_scale(structure), width
        given, terms = UserPriors(structure.specification.priors), structure.mean.terms
        if given.texts.get("coefficients") in SHRINKAGE:
            raise ModelError("Subsets shrink by leaving terms out. Use ridge or lasso with `fit regression`.")
        matrix = structure.mean.design.matrix(structure.data)
        means, self.sds = matrix.mean(axis=0), matrix.std(axis=0)
        constant = self.sds <= _CONSTANT * np.abs(means)
        means[0], self.sds[constant], constant[0] = 0.0, 1.0, False
        self.columns = np.ascontiguousarray((matrix - means).T)
        self.columns /= self.sds[:, None]
        self.columns[constant] = 0.0
        self.shifts = means / self.sds  # what each coefficient takes from the user's intercept
        self._transform: FloatArray | None = None  # to standardised coefficients, if they differ
        empty = [block.name for block in terms if constant[block.place].any()]
        named = ", ".join(empty[: default_priors.MOST_NAMED])
        self.notes = [f"Never included, having a constant column: {named}."] if empty else []

        texts = {block.name: given.term(block.name) for block in terms}
        self.independent = any(texts[block.name] for block in terms[1:])
        self.exact = structure.family.is_normal and not needs_whole_likelihood(structure)
        self.conjugate = self.exact and not self.independent
        self.fully_conjugate = self.conjugate and not given.texts  # with flat priors on the rest
        if g is not None and not self.conjugate:
            raise ModelError(
                "g belongs to the normal family's default prior in its plain form. Leave it out."
            )
        self.g_prior = GPrior.of(g, len(structure.data), width)
        self.raw_intercept = texts["Intercept"] is not None
        self.descriptions: list[str] = []
        self.elements = self._elements([texts[block.name] for block in terms])
        if block_prior.has_block_prior(structure):
            self.mixture = self._by_information([texts[block.name] is None for block in terms])
        else:
            self.mixture = self._by_gram()
        # Under a whole likelihood, all but the terms have the prior of the full formula as a regression.
        self.full = RegressionPrior(structure) if needs_whole_likelihood(structure) else None
        self._others(given)
        if self.full:
            self.descriptions += self.full.descriptions[self.full.of_terms :]
        refuse_unused([given, self.full.given] if self.full else [given], structure.blocks)

    def _elements(self, texts: list[str | None]) -> np.ndarray:
        """Return each column's own prior. One in the mixture has a normal, which the sampler ignores."""
        elements = np.repeat(Parameters({"ignored": priors.Normal(0, 1)}).elements, len(self.columns))
        are_all_own = self.independent and not block_prior.has_block_prior(self.structure)
        for j, (block, text) in enumerate(zip(self.structure.mean.terms, texts, strict=True)):
            if not j or text is not None or are_all_own:
                elements[block.place] = Parameters({block.name: self._of_term(j, text)}).elements
        return elements

    def _of_term(self, j: int, text: str | None) -> Prior:
        block, by_information = self.structure.mean.terms[j], block_prior.has_block_prior(self.structure)
        if text is not None:
            prior = parse_prior(text, block.size)
            if prior.label not in ("normal", "student_t", "cauchy", "laplace"):
                raise ModelError(
                    f"In subsets, {block.name} needs a normal, student_t, cauchy or laplace prior."
                )
        elif j:
            prior = priors.Normal(0, self.scales.spread / self.sds[block.place], size=block.size)
        elif self.conjugate:
            prior = priors.Flat()
        else:
            sd = block_prior.INTERCEPT_SD * self.scales.unit if by_information else self.scales.spread
            prior = priors.Normal(self.scales.centre, sd)
        is_centred = not j and text is None
        self.descriptions.append(
            prior.description(f"{block.name}, at the means" if is_centred else block.name)
        )
        return prior.with_prior_scale(self.width)

    def _by_gram(self) -> MixtureOfG:
        """Put every slope in one block, whose precision is proportional to X'X."""
        blocks, rows = np.full(len(self.columns), -1), len(self.structure.data)
        if self.independent:
            return MixtureOfG(NO_GRAM, blocks, 0.0, False)
        if self.conjugate:
            variance, nu = self.g_prior.scale, 0.0 if self.g_prior.fixed else 1.0
            self.descriptions.append(f"included terms ~ {self.g_prior}")
        else:
            variance, nu = rows * (self.width * self.scales.spread) ** 2, 0.0
            self.descriptions.append(
                f"included terms ~ normal(0, {self.scales.spread:.6g}) on orthonormal columns"
            )
        self._refuse_exact_fit(self.scales.unexplained)
        blocks[1:] = 0
        return MixtureOfG(Gram.of(self.columns, np.full(rows, 1 / variance)), blocks, nu, self.conjugate)

    def _refuse_exact_fit(self, unexplained: float) -> None:
        if self.conjugate and not self.g_prior.fixed and unexplained < _LEAST_UNEXPLAINED:
            raise ModelError(
                f"{quote(self.structure.specification.formula)} fits every row to seven digits, which leaves "
                "no noise to model. Leave out the term that the response was computed from, or fix g "
                "with --g."
            )

    def require_noise(self, columns: list[int]) -> None:
        """Check a leading subset, since a formula with more columns than rows cannot be checked whole."""
        if self.conjugate and 2 * len(columns) <= len(self.structure.data):
            residuals = least_squares_residuals(
                self.columns[columns].T, self.scales.working - self.scales.centre
            )[0]
            self._refuse_exact_fit(residuals.std() / self.scales.spread)

    def _by_information(self, has_default: list[bool]) -> MixtureOfG:
        """Lay out `block_prior`, which replaces each interaction's columns by what its main effects leave."""
        design, blocks = self.structure.mean.design, np.full(len(self.columns), -1)
        names = {term.name for term, own in zip(design.terms[1:], has_default[1:], strict=True) if own}
        if not names:
            return MixtureOfG(NO_GRAM, blocks, 0.0, False)
        self.descriptions.append(
            block_prior.block_prior_text("other terms" if self.independent else "included terms")
        )
        if len(blocks) > MAX_PARAMETERS and any(term.requires for term in design.terms):
            raise ModelError(
                f"With interactions, the default prior of counts and log odds takes {MAX_PARAMETERS:,} "
                f"coefficients at most, and the formula has {len(blocks):,}. Use fewer."
            )
        information = row_information(self.structure)
        laid_out = block_prior.term_blocks(design, self.columns.T, names, information, centred=True)
        factors = np.ones(len(blocks))
        if laid_out.transform is not None:
            columns = laid_out.transform.T @ self.columns
            sizes = np.sqrt(np.mean(columns**2, axis=1))
            factors = np.divide(1, sizes, out=np.zeros(len(sizes)), where=sizes > _DEPENDENT)
            self.columns, self._transform = columns * factors[:, None], laid_out.transform * factors
            self.shifts = self.shifts @ self._transform
        matrices = []
        for number, block in enumerate(laid_out.blocks):
            weighted, blocks[block] = laid_out.columns[:, block] * factors[block] / self.width, number
            matrices.append((block, weighted.T @ weighted))
        return MixtureOfG(Gram.of_blocks(len(blocks), matrices), blocks, block_prior.NU, False)

    def _others(self, given: UserPriors) -> None:
        """Set the priors of the family's other parameters, and the factors from their logs to links."""
        found, self.factors = {}, []
        # Saturation describes the full model, not its subsets.
        scales = self.scales._replace(response=self.scales.response._replace(saturated=False))
        for parameter in () if self.full else self.structure.family.others:
            own = given.of_parameter(parameter)
            if own.text is not None:
                prior, shown = own.prior(), own.label
            elif self.conjugate:
                prior, shown = priors.Flat(), f"log({own.label})"
            else:
                prior, shown = default_priors.of_parameter(parameter, self.structure, scales), own.label
            found[parameter.name] = prior
            self.descriptions.append(prior.description(shown))
            self.factors.append(own.exponent)
        self.others = Parameters(found)

    def raw(self, sampled: FloatArray, columns: IntArray | slice = slice(None)) -> FloatArray:
        """Put some columns' coefficients in the user's units. They need the intercept, and any margins."""
        own = sampled if self._transform is None else sampled @ self._transform[columns][:, columns].T
        raw = own / self.sds[columns]
        raw[..., 0] -= sampled @ self.shifts[columns]
        return raw

    def log_evidence(self, columns: list[int]) -> float | None:
        """Return a subset's log evidence where it is known without sampling."""
        if not self.fully_conjugate:
            return None
        structure, centred, matrix = (
            self.structure,
            self.scales.working - self.scales.centre,
            self.columns[columns].T,
        )
        fitted = matrix @ np.linalg.lstsq(matrix, centred)[0]
        rss = max(float(np.sum((centred - fitted) ** 2)), EXACT_FIT * float(centred @ centred))
        jacobian = structure.family.prepare(structure.data.columns[structure.response.column])[1].sum()
        return float(
            self.g_prior.posterior(len(centred), len(columns) - 1, rss, float(fitted @ fitted)).log_evidence
            + jacobian
        )
