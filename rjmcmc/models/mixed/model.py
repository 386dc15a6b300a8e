"""A mixed model's data, laid out for its likelihood."""

import math
import zlib
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.jit.function_pointers import address_of
from rjmcmc.models.density import Density
from rjmcmc.models.mixed.layout import EffectLayout
from rjmcmc.models.mixed.likelihood import (
    MOST_SQUARES,
    Indices,
    Values,
    mixed_likelihood,
    packed_arrays,
    transport,
)
from rjmcmc.models.regression.data_scale import data_scale
from rjmcmc.models.regression.likelihood import coefficients_of, rows_address
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.models.target import Target, TargetInfo
from rjmcmc.numerics.special import HALF_LOG_2PI

_SQUARES_MARGIN = 1e-4
_CALL_NANOSECONDS, _EFFECT_NANOSECONDS, _ROW_NANOSECONDS = 300, 4, 6


class Parametrisation(NamedTuple):
    """The sampled coefficients are `base + mapping @ link(theta)`, and `elements` is the prior of theta."""

    elements: np.ndarray
    links: IntArray
    base: FloatArray
    mapping: FloatArray
    transforms: list[FloatArray]  # from each covariance's sampled effects to the user's

    def coefficients(self, theta: FloatArray) -> FloatArray:
        return coefficients_of(theta, self.links, self.base, self.mapping)


class Sites(NamedTuple):
    """Each row's log-likelihood is taken as c (pull x - weight x**2 / 2), for x its linear predictor."""

    weights: FloatArray
    pulls: FloatArray
    coefficients: FloatArray  # at which c is 1
    log_c_slopes: FloatArray


class MixedModel:
    """A regression whose mean has group effects, on the rows that `row_weights` marks."""

    def __init__(
        self,
        predictors: LinearPredictors,
        parametrisation: Parametrisation,
        noise_starts: Mapping[str, int],
        row_weights: BoolArray | None = None,
    ) -> None:
        """`noise_starts` places each group term in the noise, which the models of a list share."""
        self.predictors, self.parametrisation = predictors, parametrisation
        data, design = predictors.data, predictors.mean.design
        self.is_integrated = has_exact_marginal(predictors)
        self.row_weights = np.ones(len(data), dtype=bool) if row_weights is None else row_weights
        levels, values = zip(*design.group_values(data), strict=True)
        self.layout, self.multipliers = EffectLayout(design, list(levels)), list(values)
        for terms, transform in zip(design.covariances, parametrisation.transforms, strict=True):
            self.multipliers[terms.start : terms.stop] = transform.T @ values[terms.start : terms.stop]
        self.matrix, self.offset = design.matrix(data), design.offset(data)
        self.y, self._constants, self._known = predictors.observations()

        self.noise_size = 0 if self.is_integrated else max(noise_starts.values(), default=0)
        self.noise_places = np.zeros(self.layout.size, dtype=np.int64)  # counted back from the end
        for term, group in enumerate(() if self.is_integrated else design.groups):
            self.noise_places[self.layout.places[term]] = noise_starts[group.name] - np.arange(
                len(group.levels)
            )

    def density(self, sites: Sites) -> Density:
        """Return the posterior of theta, in which `sites` steer the effects or integrate them out."""
        own, layout, pattern = self.parametrisation, self.layout, self.layout.pattern
        weights, pulls = np.where(self.row_weights, [sites.weights, sites.pulls], 0.0)
        centre, rows = sites.coefficients[self.predictors.mean.place], int(self.row_weights.sum())
        root, squares, constant = np.zeros(0), 0.0, float(self._constants[self.row_weights].sum())
        if self.is_integrated:
            scaled, response = (
                self.matrix * np.sqrt(weights)[:, None],
                (self.y - self.offset) * np.sqrt(weights),
            )
            lengths = np.linalg.norm(scaled, axis=0)
            lengths[lengths == 0] = 1.0
            centre = np.linalg.lstsq(scaled / lengths, response)[0] / lengths
            root, squares = (
                np.asarray(np.linalg.qr(scaled, mode="r")),
                np.sum((response - scaled @ centre) ** 2),
            )
            constant += np.log(weights[self.row_weights]).sum() / 2 - rows * HALF_LOG_2PI
        by_row = [pulls - weights * (self.offset + self.matrix @ centre), *(weights * self.matrix.T)]
        projected = np.array([layout.project(self.multipliers, values) for values in by_row])
        gram = layout.gram(self.multipliers, weights)

        mapped = np.argwhere(own.mapping.T)[:, ::-1]
        covariances, prior_entries, prior_effects = self._prior_indices()
        row_indices, row_values = self._rows()
        address = 0 if self.is_integrated else rows_address(self.predictors.family)
        sizes = np.array([pattern.size, pattern.blocks, address])
        indices = Indices._make(
            [
                sizes,
                *pattern[2:],
                own.links,
                mapped,
                covariances,
                prior_entries,
                prior_effects,
                *row_indices,
                self.noise_places,
            ]
        )
        # The tag tells this model's factor from another's in a scratch that they share.
        tag = math.pi + zlib.crc32(gram.data, zlib.crc32(prior_entries.data))
        constants = np.array([tag, -sites.log_c_slopes @ sites.coefficients, rows, squares])
        values = Values._make(
            [
                constants,
                own.base,
                own.mapping[tuple(mapped.T)],
                sites.log_c_slopes,
                centre,
                gram,
                projected,
                root,
                *row_values,
            ]
        )
        precisions = sum(
            len(terms) * (len(terms) + 1) // 2 for terms in self.predictors.mean.design.covariances
        )
        floats, ints, scratch = packed_arrays(indices, values, precisions)
        cost = _CALL_NANOSECONDS + layout.cost + _EFFECT_NANOSECONDS * layout.size + projected.size / 4
        cost += _ROW_NANOSECONDS * len(values.y) + values.design.size / 4 + values.multipliers.size
        sds = tuple(sd.place.start for sd in self.predictors.mean.sds)
        info = TargetInfo(cost, scratch=scratch, noise=self.noise_size, group_sds=sds)
        return Density(Target(own.elements, address_of(mixed_likelihood), floats, ints, constant), info)

    def effects(self, density: Density, thetas: FloatArray, noise: FloatArray) -> FloatArray:
        """Turn (draw, effect) noise, in the layout's order, into effects on the sampled scale."""
        effects, target = np.array(noise, order="C"), density.target
        transport(np.ascontiguousarray(thetas), target.floats, target.ints, density.work().scratch, effects)
        return effects

    def at_rows(self, effects: FloatArray) -> FloatArray:
        """Return what (draw, effect) values add to each row's linear predictor."""
        total = np.zeros((len(effects), len(self.y)))
        for term, multipliers in enumerate(self.multipliers):
            total += effects[:, self.layout.at_rows(term)] * multipliers
        return total

    def by_term(self, effects: FloatArray) -> list[FloatArray]:
        """Return each group term's (draw, level) effects, in the user's units."""
        found: list[FloatArray] = []
        for terms, transform in zip(
            self.predictors.mean.design.covariances, self.parametrisation.transforms, strict=True
        ):
            found += list(
                np.tensordot(transform, [effects[:, self.layout.places[term]] for term in terms], 1)
            )
        return found

    def linear_predictors(self) -> tuple[FloatArray, list[tuple[int, int, FloatArray]]]:
        """Return the offsets of all that varies by row, and each column with its slot and its coefficient."""
        predictors, data = self.predictors, self.predictors.data
        offsets, columns = [], []
        for slot, name in enumerate(predictors.family.per_row):
            if own := predictors.predictors.get(name):
                offsets.append(own.design.offset(data))
                matrix = self.matrix if own is predictors.mean else own.design.matrix(data)
                columns += [(slot, j, column) for j, column in enumerate(matrix.T, start=own.place.start)]
            elif name in self._known:
                offsets.append(self._known[name])
            else:
                offsets.append(np.zeros(len(data)))
                columns.append((slot, predictors.blocks[name].place.start, np.ones(len(data))))
        return np.array(offsets), columns

    def shared_places(self) -> list[int]:
        return [self.predictors.blocks[each.name].place.start for each in self.predictors.family.shared]

    def _prior_indices(self) -> tuple[IntArray, IntArray, IntArray]:
        mean, places = self.predictors.mean, self.layout.places
        covariances, pairs = [], []
        for terms, correlations in zip(mean.design.covariances, mean.correlations, strict=True):
            logits = correlations[0].place.start if correlations else 0
            covariances.append([len(terms), len(places[terms[0]]), mean.sds[terms[0]].place.start, logits])
            pairs += [(places[a], places[b]) for a in terms for b in range(terms.start, a + 1)]
        entries = np.concatenate([self.layout.entry(*pair) for pair in pairs])
        return np.array(covariances), entries, np.concatenate(pairs, axis=1).T

    def _rows(self) -> tuple[list[IntArray], list[FloatArray]]:
        """Return what the likelihood needs of each row, which is nothing if effects are integrated out."""
        if self.is_integrated:
            return [np.zeros(0, dtype=np.int64)] * 3, [np.zeros(0)] * 4
        (offsets, columns), kept = self.linear_predictors(), self.row_weights
        effects = np.array([self.layout.at_rows(term)[kept] for term in range(len(self.multipliers))])
        design = np.array([values[kept] for _, _, values in columns])
        indices = [np.array(self.shared_places()), np.array([column[:2] for column in columns]), effects]
        return indices, [self.y[kept], offsets[:, kept], design, np.array(self.multipliers)[:, kept]]


def has_exact_marginal(predictors: LinearPredictors) -> bool:
    """Say whether the rows are normal, with variances that are known up to one factor and not minute."""
    if not predictors.family.is_normal:
        return False
    scale = predictors.predictors.get(predictors.family.others[0].name)
    if scale is not None and scale.design.formula.terms not in ((), ((),)):
        return False
    # Where the groups explain nearly everything, only the rows themselves can resolve what is left.
    return len(predictors.data) < _SQUARES_MARGIN * MOST_SQUARES * data_scale(predictors).unexplained ** 2


def noise_starts(models: list[LinearPredictors]) -> dict[str, int]:
    """Give each group term one stretch of the noise, so that a jump between models keeps its effects."""
    starts, filled = {}, 0
    for predictors in models:
        if predictors.is_mixed and not has_exact_marginal(predictors):
            for group in predictors.mean.design.groups:
                if group.name not in starts:
                    filled += len(group.levels)
                    starts[group.name] = filled
    return starts
