"""The subsets sampler. Its g-prior has flat priors on the intercept and log sigma: see polynomial.py."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import comb
from unittest.mock import patch

import numpy as np

import rjmcmc
from calibration.cases import families
from calibration.cases.case import Case, Truth, g_prior, padded, unconstrained
from rjmcmc.models.families import FAMILIES
from rjmcmc.models.target import log_likelihood
from rjmcmc.samplers.subsets import sweep as moves
from rjmcmc.samplers.subsets.positions import LOG_LIKELIHOOD, OTHERS, TAIL, Coefficients, listing, unlisted

TERMS = ("a", "b", "c", "a:b")
INFORMATION = np.linspace(0.1, 1, 8) * 5  # of each row, in place of what the default takes from the data
_A, _B, _C = np.random.default_rng(0).uniform(-1, 1.5, (3, 8)) * [[1], [2.5], [0.3]]
COLUMNS = np.column_stack([_A, _B, 0.2 * _A + _C, _A * _B])  # correlated, off centre, and of unlike sizes
SUBSETS = [np.array(marks) for marks in product((False, True), repeat=4) if all(marks[:2]) or not marks[3]]
_PRIORS = {
    "normal(0.2, 1.5)": lambda rng, size: rng.normal(0.2, 1.5, size),
    "student_t(3, 0.2, 0.5)": lambda rng, size: 0.2 + 0.5 * rng.standard_t(3, size),
    "laplace(0.2, 0.3)": lambda rng, size: rng.laplace(0.2, 0.3, size),
}
NORMAL, STUDENT, LAPLACE = _PRIORS


def _block_prior(rng, marks):
    """Draw each term's Student-t of 4 degrees of freedom, the interaction's beyond its main effects."""
    weighted = (COLUMNS - INFORMATION @ COLUMNS / INFORMATION.sum()) * np.sqrt(INFORMATION / 30)[:, None]
    projection = np.linalg.lstsq(weighted[:, :2], weighted[:, 3])[0]
    weighted[:, 3] -= weighted[:, :2] @ projection
    slopes = marks * rng.standard_t(4, 4) / np.linalg.norm(weighted, axis=0)
    slopes[:2] -= projection * slopes[3]
    return slopes


def nonzero(beta):
    return Coefficients(np.flatnonzero(beta), beta[beta != 0])


def position_at(sampler, beta, tail=()):
    start = sampler.listing_start
    return np.append(padded([*np.zeros(TAIL), *tail], start), listing(nonzero(beta), sampler.width - start))


def coefficients_at(sampler, positions):
    rows, (columns, values) = unlisted(positions[:, sampler.listing_start :])
    beta = np.zeros((len(positions), 1 + len(TERMS)))
    beta[rows, columns] = values
    return beta


@dataclass(kw_only=True)
class Terms(Case):
    model_prior: tuple[float, ...] = (1, 4, 6, 2, 1)  # by size
    family: str = "normal"
    prior: str | None = NORMAL  # None for the default
    g: float | None = None
    sigma_prior: bool = False  # beside the default on the coefficients
    sets: tuple = ([0, 2], [0, 1, 3])  # of terms that are flipped together

    @property
    def flat(self):
        return self.prior is None and self.family == "normal"

    @cached_property
    def candidates(self):
        given = self.prior and {"coefficients": self.prior} | families.priors(self.family)
        given = families.priors(self.family) if self.sigma_prior else given
        formula = f"{families.response(self.family)} ~ {' + '.join(TERMS)}"
        return rjmcmc.Subsets(formula, families.plain(self.family), given, g=self.g)

    def simulate(self, rng):
        weights = np.array([self.model_prior[marks.sum()] / comb(4, marks.sum()) for marks in SUBSETS])
        marks, slopes = SUBSETS[rng.choice(len(SUBSETS), p=weights / weights.sum())], np.zeros(4)
        others = families.draw_others(rng, self.family)
        if self.prior:
            intercept, *slopes[marks] = _PRIORS[self.prior](rng, 1 + marks.sum())
        else:
            if self.flat:
                slopes[marks] = others["sigma"] * g_prior(rng, COLUMNS[:, marks], self.g)
            else:
                slopes = _block_prior(rng, marks)
            intercept = rng.normal(0, 1) - COLUMNS.mean(axis=0) @ slopes
        response = families.draw_response(rng, self.family, intercept + COLUMNS @ slopes, others)
        parameters = {"Intercept": intercept} | dict(zip(TERMS, slopes, strict=True)) | others
        return Truth(marks, parameters, dict(zip(TERMS[:3], COLUMNS.T[:3], strict=True)) | response)

    def is_drawn(self, y):
        return families.is_fitted(self.family, y)

    def row_of(self, truth, rows):
        return [set(row["terms"]) for row in rows].index(set(np.array(TERMS)[truth.model]))

    def sampler(self, data):
        """It is left untuned, since a poor surrogate gives the correction more to do."""
        with (
            patch("rjmcmc.models.subsets.prior.row_information", return_value=INFORMATION),
            patch("rjmcmc.models.regression.data_scale.overall_level", return_value=0.0),
            patch("rjmcmc.models.regression.block_prior.INTERCEPT_SD", 1.0),
        ):
            sampler = self.untuned(data)
        sampler = sampler.under(self.log_prior)
        # As in a wide table, some terms are seldom tried, and some cross-products are not stored.
        informed = {"chances": np.array([1, 0.15, 0.5, 0.8]), "stored": np.array([0, 2])}
        sampler.retune(
            sampler.tuning | informed | {"sets": self.sets, "set_rates": np.full(len(self.sets), 0.4)}
        )
        return sampler

    def advance(self, sampler, rng, position, path):
        sampler.sweep(rng, position, path)

    def coefficients(self, sampler, truth):
        prior = sampler.space.prior
        raw = np.array([truth.parameters[name] for name in ("Intercept", *TERMS)])
        raw[0] -= prior.scales.centre
        beta = np.linalg.solve(prior.raw(np.eye(len(raw))).T, raw)
        beta[1:][~truth.model] = 0.0
        return beta

    def position(self, sampler, truth):
        prior, beta = sampler.space.prior, self.coefficients(sampler, truth)
        position = position_at(sampler, beta)
        others = [truth.parameters[name] for name in prior.others.priors]
        z = np.log(others) if prior.fully_conjugate else unconstrained(prior.others.elements, others)
        position[OTHERS:TAIL] = padded(z, TAIL - OTHERS)
        if (likelihood := sampler.likelihood).address:
            buffers = sampler.buffers()
            moves.set_linear(likelihood, nonzero(beta), buffers.linear)
            moves.set_others(likelihood, sampler.priors, position[OTHERS:TAIL], buffers)
            position[LOG_LIKELIHOOD] = moves.log_likelihood(likelihood, buffers.columns, z[:0], buffers)
        return position

    def statistics(self, sampler, positions):
        prior, beta, others = (
            sampler.space.prior,
            coefficients_at(sampler, positions),
            positions[:, OTHERS:TAIL],
        )
        residuals = prior.scales.working - prior.scales.centre - beta @ prior.columns
        unit = np.exp(others[:, :1]) if self.flat else 1.0
        return {
            "size": np.count_nonzero(beta[:, 1:], axis=1)[:, None] == np.arange(5),
            "interaction without a main effect": (beta[:, 4] != 0) & np.any(beta[:, 1:3] == 0, axis=1),
            "coefficient": (beta if self.flat else prior.raw(beta)) / unit,
            "others": np.log(unit / prior.scales.spread) if self.flat else others - 1.5,
            "misfit": np.mean((residuals / unit) ** 2, axis=1),
        }


@dataclass(kw_only=True)
class WholeTerms(Terms):
    """A family whose other parameters move with the coefficients."""

    def sampler(self, data):
        """A shear that suited the data would leave their prior little to do."""
        sampler = super().sampler(data)
        sampler.priors.shear[:] = np.resize([0.6, -0.4, 0.3], sampler.priors.shear.shape)
        sampler.moves.group_steps[:] = 1.0
        return sampler

    def position(self, sampler, truth):
        whole, beta = sampler._whole, self.coefficients(sampler, truth)
        theta = np.append(
            beta, [truth.parameters[name] for name in list(whole.full.parameters.priors)[len(beta) :]]
        )
        position = position_at(sampler, beta, unconstrained(whole.others, theta)[len(beta) :])
        position[LOG_LIKELIHOOD] = log_likelihood(
            whole.density.target, theta, theta[:0], whole.density.work()
        )
        return position

    def statistics(self, sampler, positions):
        beta, others = coefficients_at(sampler, positions), positions[:, TAIL : sampler.listing_start]
        return {
            "size": np.count_nonzero(beta[:, 1:], axis=1)[:, None] == np.arange(5),
            "coefficient": sampler.space.prior.raw(beta),
            "others": others,
            "log-likelihood": positions[:, LOG_LIKELIHOOD] / 10,
        }

    def is_drawn(self, y):
        """A response with no censored row would go to the other sampler, so one of them must show."""
        return super().is_drawn(y) and (self.family == families.plain(self.family) or len(set(y)) < len(y))


_IN_TESTS = "student", "lognormal", "gamma", "bernoulli", "binomial", "poisson", "negative-binomial"
_BY_ROWS = *_IN_TESTS, "weibull", "beta", "beta-binomial", "bernoulli(probit)"
_WHOLE = [
    name for name in (*FAMILIES, "censored weibull", "poisson(identity)") if name not in ("normal", *_BY_ROWS)
]
CASES = {
    "subsets-g-prior": Terms(pairs=8000, fits=200, prior=None, g=30.0),
    "subsets-zellner-siow": Terms(pairs=6000, fits=200, prior=None),
    "subsets-sigma-prior": Terms(pairs=4000, prior=None, sigma_prior=True),
    "subsets-normal": Terms(pairs=2000, fits=100),
    "subsets-swaps": Terms(pairs=16_000, model_prior=(0, 0, 1, 0, 0), sets=()),
    "subsets-heavy-tails": Terms(pairs=4000, fits=100, prior=STUDENT),
    "subsets-default-logistic": Terms(pairs=5000, family="bernoulli", prior=None),
    "subsets-shear": WholeTerms(pairs=3000, family="ordinal"),
}
for kind, names in ((Terms, _BY_ROWS), (WholeTerms, _WHOLE)):
    CASES |= {
        f"subsets-{name}": kind(pairs=1000, fits=50, family=name, prior=LAPLACE, in_tests=name in _IN_TESTS)
        for name in names
    }
