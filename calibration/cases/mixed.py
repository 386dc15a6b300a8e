"""Mixed models, in a list and in subsets: effects that are integrated out, and those that follow noise."""

from dataclasses import dataclass
from functools import cached_property
from unittest.mock import patch

import numpy as np

import rjmcmc
from calibration.cases import families
from calibration.cases.case import Truth, padded, unconstrained
from calibration.cases.model_list import Listed, crudely_tuned
from calibration.cases.subsets import COLUMNS, TERMS, Terms, coefficients_at, position_at
from rjmcmc.models.mixed.model import Sites
from rjmcmc.models.mixed.sites import fitted_sites
from rjmcmc.models.target import log_likelihood
from rjmcmc.samplers.model_list.sweep import JUMP, LOG_P, LOG_Q, NOISE, PCN, WALK, Z
from rjmcmc.samplers.subsets.positions import LOG_LIKELIHOOD, TAIL

_SD, _LKJ = 1.2, 1.0
_SD_PRIOR = {"sd": f"half_normal({_SD})"}


def _crude_sites(model, scale):
    """Sites that ignore the data. Good ones would leave the weight's terms little to do."""
    if model.is_integrated:
        return fitted_sites(model, scale)
    rows, count = len(model.y), len(model.parametrisation.base)
    log_c_slopes = np.where(np.arange(count) < model.matrix.shape[1], 0.0, 0.2)
    sites = Sites(np.linspace(0.3, 1.2, rows), np.linspace(0.6, -0.4, rows), np.zeros(count), log_c_slopes)
    return sites, np.zeros(len(model.parametrisation.elements))


def _with_crude_sites():
    return patch("rjmcmc.models.mixed.bound.fitted_sites", _crude_sites)


def _lkj(rng, size):
    """The correlations of a Wishart matrix with these degrees of freedom are LKJ. No vine is involved."""
    roots = rng.standard_normal((size, round(2 * _LKJ) + size - 1))
    roots /= np.linalg.norm(roots, axis=1, keepdims=True)
    return roots @ roots.T


def _partial_correlation(correlation, a, b):
    """Of effects a and b, given those before b."""
    precision = np.linalg.inv(correlation[np.ix_(*[[*range(b + 1), a]] * 2)])
    return -precision[-1, -2] / np.sqrt(precision[-1, -1] * precision[-2, -2])


def _draw_groups(rng, groups, data):
    """Return the sds, correlations and effects, the partial correlations, and what each row gains."""
    drawn, partial, total = {}, {}, 0.0
    for grouping, slopes in groups.items():
        level = np.unique(data[grouping], return_inverse=True)[1]
        sds, correlation = np.abs(rng.normal(0, _SD, 1 + len(slopes))), _lkj(rng, 1 + len(slopes))
        effects = np.linalg.cholesky(correlation) @ rng.standard_normal((len(sds), level.max() + 1))
        for a, slope in enumerate(("1", *slopes)):
            drawn[f"sd({slope}|{grouping})" if a else f"sd({grouping})"] = sds[a]
            drawn[f"{slope}|{grouping}"] = sds[a] * effects[a]
            total += sds[a] * effects[a, level] * data.get(slope, 1.0)
            for b, earlier in enumerate(("Intercept", *slopes)[:a]):
                name = f"cor({earlier},{slope}|{grouping})"
                drawn[name], partial[name] = correlation[a, b], _partial_correlation(correlation, a, b)
    return drawn, partial, total


def _group_terms(groups):
    return "".join(f" + ({' + '.join(('1', *slopes))} | {grouping})" for grouping, slopes in groups.items())


def _groupings(rows, size):
    """Groups g of this size, and two groups h that cross them."""
    return {"g": np.array([f"g{i // size}" for i in range(rows)]), "h": np.resize(["h0", "h1"], rows)}


def _place_noise(bound, theta, truth, position):
    """Overwrite the end of `position` with the noise that gives the true effects, which are affine in it."""
    model, size = bound.model, bound.model.layout.size
    if model.is_integrated:
        return
    effects = np.zeros(size)
    for term, block in enumerate(model.predictors.mean.effects):
        effects[model.layout.places[term]] = truth.parameters[block.name]
    images = model.effects(bound.density, np.tile(theta, (size + 1, 1)), np.eye(size + 1, size, -1))
    position[-model.noise_places] = np.linalg.solve((images[1:] - images[0]).T, effects - images[0])


@dataclass(kw_only=True)
class Groups(Listed):
    """An intercept with each entry of `groups`, which gives the slopes that vary by each grouping."""

    model_prior: tuple[float, ...] = (1, 2, 3)
    groups: tuple[dict[str, str], ...] = ({}, {"g": ""}, {"g": "x", "h": ""})
    family: str = "binomial"
    rows: int = 4
    group_size: int = 2
    moves: tuple[int, ...] = (JUMP, PCN, WALK, NOISE)

    @cached_property
    def candidates(self):
        given = {"coefficients": "normal(0.3, 0.6)", "cor": f"lkj({_LKJ})"} | _SD_PRIOR
        formulas = [f"{families.response(self.family)} ~ 1{_group_terms(own)}" for own in self.groups]
        return rjmcmc.Regression(
            formulas, family=families.plain(self.family), priors=given | families.priors(self.family)
        )

    @cached_property
    def _covariates(self):
        slopes = {"x": np.linspace(-1, 1.5, self.rows), "w": np.cos(2.0 * np.arange(self.rows))}
        return slopes | _groupings(self.rows, self.group_size)

    @cached_property
    def _absent(self):
        drawn = (_draw_groups(np.random.default_rng(0), own, self._covariates)[0] for own in self.groups)
        return {name: 0 * values for own in drawn for name, values in own.items()}

    def simulate(self, rng):
        model, intercept = self.draw_model(rng), rng.normal(0.3, 0.6)
        drawn, partial, term = _draw_groups(rng, self.groups[model], self._covariates)
        others = families.draw_others(rng, self.family)
        response = families.draw_response(rng, self.family, np.full(self.rows, intercept) + term, others)
        hidden = {name: (1 + value) / 2 for name, value in partial.items()}
        hidden["noise"] = rng.standard_normal(self.rows * len(self._absent))  # more than any list reads
        parameters = self._absent | {"Intercept": intercept} | drawn | others
        return Truth(model, parameters, self._covariates | response, hidden)

    def is_drawn(self, y):
        return families.is_fitted(self.family, y)

    def sampler(self, data):
        with _with_crude_sites():
            return crudely_tuned(self.untuned(data), self.moves, self.log_prior)

    def position(self, sampler, truth):
        tuned, member = sampler._kernel.models[truth.model], sampler.space.members[truth.model]
        theta = np.array([(truth.parameters | truth.hidden)[name] for name in member.parameters.priors])
        z, start = unconstrained(tuned.density.target.elements, theta)[None], sampler.width - sampler._noise
        position = padded([truth.model, *np.zeros(Z - 1), *z[0]], sampler.width)
        position[start:] = truth.hidden["noise"][: sampler._noise]  # the pseudo-prior of what is not read
        if member.structure.is_mixed:
            _place_noise(member.mixed, theta, truth, position)
        density = tuned.density.at_noise(position[sampler.width - tuned.density.traits.noise :])
        position[LOG_P], position[LOG_Q] = density.at(z)[0], tuned.proposal.log_density(z)[0]
        return position

    def statistics(self, sampler, positions):
        noise = positions[:, sampler.width - sampler._noise :]
        return super().statistics(sampler, positions) | {"noise": np.sum(noise**2, axis=1) / 10}


@dataclass(kw_only=True)
class TermsWithGroups(Terms):
    groups = {"g": "x", "h": ""}  # noqa: RUF012

    @cached_property
    def candidates(self):
        given = {"coefficients": self.prior, "cor": f"lkj({_LKJ})"} | _SD_PRIOR | families.priors(self.family)
        formula = f"{families.response(self.family)} ~ {' + '.join(TERMS)}{_group_terms(self.groups)}"
        return rjmcmc.Subsets(formula, families.plain(self.family), given)

    def simulate(self, rng):
        marks, parameters, data, _ = super().simulate(rng)
        data |= {"x": np.linspace(-1, 1.5, len(COLUMNS))} | _groupings(len(COLUMNS), 4)
        drawn, partial, term = _draw_groups(rng, self.groups, data)
        linear = parameters["Intercept"] + COLUMNS @ [parameters[name] for name in TERMS] + term
        others = {name: parameters[name] for name in families.priors(self.family)}
        data |= families.draw_response(rng, self.family, linear, others)
        return Truth(marks, parameters | drawn, data, {name: (1 + r) / 2 for name, r in partial.items()})

    def sampler(self, data):
        with _with_crude_sites():
            sampler = super().sampler(data)
        sampler.moves.group_steps[:] = 1.0
        return sampler

    def position(self, sampler, truth):
        mixed, beta = sampler._whole, self.coefficients(sampler, truth)
        names = list(sampler.space.prior.full.parameters.priors)[len(beta) :]
        theta = np.append(beta, [(truth.parameters | truth.hidden)[name] for name in names])
        z = unconstrained(mixed.others, theta)[len(beta) :]
        position = position_at(sampler, beta, z)
        _place_noise(mixed.bound, theta, truth, position[: sampler.listing_start])
        density = mixed.bound.density.at_noise(position[TAIL + len(z) : sampler.listing_start])
        position[LOG_LIKELIHOOD] = log_likelihood(density.target, theta, z[:0], density.work())
        return position

    def statistics(self, sampler, positions):
        beta, tail = coefficients_at(sampler, positions), positions[:, TAIL : sampler.listing_start]
        return {
            "size": np.count_nonzero(beta[:, 1:], axis=1)[:, None] == np.arange(5),
            "coefficient": sampler.space.prior.raw(beta),
            "z, then noise": tail,
            "log-likelihood": positions[:, LOG_LIKELIHOOD] / 10,
        }


CASES = {
    "mixed-integrated": Groups(
        pairs=2000,
        fits=20,
        sweeps=200,
        family="normal",
        groups=({"g": ""}, {"g": "xw", "h": ""}),
        model_prior=(1, 4),
        rows=12,
        group_size=4,
        reuses_samplers=False,
    ),
    "mixed-jump": Groups(pairs=10_000, fits=20, moves=(JUMP, NOISE)),
    "mixed-noise-hmc": Groups(pairs=10_000, moves=(NOISE,), model_prior=(0, 0, 1)),
    "mixed-negative-binomial": Groups(pairs=1000, family="negative-binomial"),
    "mixed-student": Groups(pairs=1000, family="student"),
    "mixed-subsets": TermsWithGroups(pairs=8000, fits=60, family="bernoulli"),
    "mixed-subsets-normal": TermsWithGroups(pairs=1000),
}
_MORE_FAMILIES = (
    "beta",
    "beta-binomial",
    "ordinal",
    "censored weibull",
    "binomial(cloglog)",
    "zero-inflated-poisson",
    "zero-inflated-negative-binomial",
    "hurdle-poisson",
    "hurdle-negative-binomial",
)
CASES |= {f"mixed-{name}": Groups(pairs=1000, family=name, rows=6, in_tests=False) for name in _MORE_FAMILIES}
CASES["mixed-subsets-ordinal"] = TermsWithGroups(pairs=1000, family="ordinal", in_tests=False)
