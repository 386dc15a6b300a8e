"""The prior of the coefficients in any subset, on columns that are centred and scaled to mean square 1."""

import math

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import ModelError
from rjmcmc.models import priors
from rjmcmc.models.parameters import Parameters
from rjmcmc.models.priors import Prior
from rjmcmc.models.regression.beliefs import refuse_exact_fit, usual_prior
from rjmcmc.models.regression.given import Given, refuse_unused
from rjmcmc.models.regression.prior_text import SHRINKAGE, bounded, parse_prior
from rjmcmc.models.regression.scales import scales
from rjmcmc.models.regression.structure import Structure


class SubsetPrior:
    """Either a g-prior, of variance `spread**2` on orthonormal columns, or independent priors by term.

    In the conjugate case that variance is also proportional to sigma's square, as in Zellner (1986).
    """

    def __init__(self, structure: Structure, g: float | None, width: float = 1.0) -> None:
        self.structure, self.scales, self.width = structure, scales(structure), width
        given, terms = Given(structure.specification.priors), structure.mean.terms
        if given.texts.get("coefficients") in SHRINKAGE:
            raise ModelError("Subsets shrink by leaving terms out. Use ridge or lasso with `fit regression`.")
        matrix = structure.mean.design.matrix(structure.data)
        self.means, self.sds = matrix.mean(axis=0), matrix.std(axis=0)
        constant = self.sds <= 1e-12 * np.abs(self.means)
        self.means[0], self.sds[constant], constant[0] = 0.0, 1.0, False
        self.columns = np.ascontiguousarray(((matrix - self.means) / self.sds * ~constant).T)
        empty = [block.name for block in terms if constant[block.place].any()]
        self.notes = [f"Never included, having a constant column: {', '.join(empty[:8])}."] * bool(empty)

        texts = {block.name: given.text(block.name, "coefficients") for block in terms}
        self.independent = any(texts[block.name] for block in terms[1:])
        self.exact = structure.family.name in ("normal", "lognormal")
        self.conjugate = self.exact and not self.independent
        if g is not None and not self.conjugate:
            raise ModelError("g belongs to the normal family's default prior. Leave it out here.")
        self.g = g or float(len(structure.data))
        self.spread = math.sqrt(self.g / len(structure.data)) if self.conjugate else self.scales.spread
        self.spread, self.g = width * self.spread, width**2 * self.g
        self.raw_intercept = texts["Intercept"] is not None
        self.stated: list[str] = []
        self.coefficients = Parameters(
            {block.name: self._of_term(j, texts[block.name]) for j, block in enumerate(terms)}
        )
        if not self.independent:
            about = (
                f"Zellner's g-prior, g = {self.g:g}"
                if self.conjugate
                else f"normal(0, {self.spread:.6g}) on orthonormal columns"
            )
            self.stated.append(f"included terms ~ {about}")
        self._others(given)
        refuse_unused([given], structure.blocks)

    def _of_term(self, j: int, text: str | None) -> Prior:
        block = self.structure.mean.terms[j]
        if text is not None:
            prior = parse_prior(text, block.size)
            if prior.label not in ("normal", "student_t", "cauchy", "laplace"):
                raise ModelError(
                    f"In subsets, {block.name} needs a normal, student_t, cauchy or laplace prior."
                )
        elif j:
            prior = priors.Normal(0, self.scales.spread / self.sds[block.place], size=block.size)
        else:
            prior = priors.Flat() if self.conjugate else priors.Normal(self.scales.centre, self.scales.spread)
        if not j or self.independent:
            shown = block.name + ", at the means" * (not j and text is None)
            self.stated.append(f"{shown} ~ {prior.spelt(6)}")
        return prior.widened(self.width)

    def _others(self, given: Given) -> None:
        """Set the priors of the family's other parameters, and the factors from their logs to links."""
        found, self.factors = {}, []
        for name in self.structure.family.others:
            text, label = given.scale(name)
            if text is not None:
                found[name] = bounded(label, parse_prior(text), math.inf)
            elif self.conjugate:
                found[name] = priors.Flat()  # on the log
            else:
                refuse_exact_fit(self.structure, self.scales)
                found[name] = usual_prior(name, self.structure.family, self.scales)
            shown = label if found[name].label != "flat" else "log(sigma)"
            self.stated.append(f"{shown} ~ {found[name].spelt(6)}")
            self.factors.append(-0.5 if label == "precision" else 1.0)
        self.others = Parameters(found)

    def raw(self, standardised: FloatArray) -> FloatArray:
        """Put coefficients in the user's units."""
        raw = standardised / self.sds
        raw[..., 0] -= raw @ self.means
        return raw

    def log_evidence(self, columns: list[int]) -> float | None:
        """Return a subset's log evidence where it has a closed form (Liang et al. 2008)."""
        if not self.conjugate or self.structure.specification.priors:
            return None
        structure, n = self.structure, len(self.structure.data)
        centred = self.scales.working - self.scales.centre
        matrix = self.columns[columns].T
        fitted = matrix @ np.linalg.lstsq(matrix, centred)[0]
        squares = np.sum((centred - fitted) ** 2) + fitted @ fitted / (1 + self.g)
        constant = math.lgamma((n - 1) / 2) - math.log(n) / 2 - (len(columns) - 1) / 2 * math.log1p(self.g)
        jacobian = structure.family.prepare(structure.data.columns[structure.response.column])[1].sum()
        return float(constant - (n - 1) / 2 * math.log(math.pi * squares) + jacobian)
