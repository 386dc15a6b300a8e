"""Mixtures of normal linear models: d responses on q predictors. See docs/mixtures.md.

Multivariate normals have only the intercept, and regressions only one response. A row of the data is the
vector v of its predictors and then its responses, whitened, so that the mean of v v' is the identity.
A component is its `whitener`: the (d, q + d) matrix T that makes T v standard normal. Row a ends at
T[a, q + a].
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.errors import InputError, require
from rjmcmc.jit.decorators import kernel
from rjmcmc.models.joined_draws import once_for
from rjmcmc.models.mixture.rounding import (
    HEAVY_TIES,
    default_resolution,
    distinct_values,
    recording_resolution,
    spike_notes,
    spikes,
)
from rjmcmc.models.mixture.space import MixtureSpace, nearest_in_turn, numbered
from rjmcmc.numerics.special import HALF_LOG_2PI
from rjmcmc.records import Dataset, Draws, Note
from rjmcmc.words import listed, quote

MAX_COLUMNS = 30  # of responses, and of predictors
MAX_VALUES = 2_000_000  # rows times columns

# The prior, for whitened rows. A component's precision is Wishart(nu, inverse(nu C)), about a typical
# covariance C ~ Wishart(d + 1, I / (d + 1)). Its coefficients are normal about 0, with its covariance over
# kappa, whose density is a power up to `largest_kappa`. log(nu - d) is normal, about the log of NU_EXCESS d.
KAPPA_SHAPE, _LEAST_REACH = 0.5, 100.0
NU_EXCESS, NU_SPREAD = 3.0, 1.5

_COLLINEAR = 1e-6  # of a column's spread, below which what the earlier ones leave of it is rounding error
_FINEST = 3e-6  # of a response's residual sd: the least width of a value, so that no covariance is singular
_WILDEST = 1e4  # times the spread of its middle half, that a response's sd may be
_OUTSTANDING, _MOST_SPIKES = 2, 8  # the first is a ratio of the two commonest rows' counts
_SPARE_ROWS = 2  # beyond the number of columns
_WIDE, _DRAWS_IF_WIDE = 100, 250  # numbers in a component, from which fewer draws are kept


class WhitenedComponents(NamedTuple):
    """Pooled draws, as the likelihood uses them."""

    whiteners: FloatArray  # (draw, component, response, column)
    log_peaks: FloatArray  # (draw, component): the log of weight times density where T v is 0
    penalties: FloatArray  # (draw, component): what a row loses by standing for an interval


class LinearMixtureSpace(MixtureSpace):
    discrete = False
    predictors: int
    dimension: int  # the number of responses
    default_precision = 0.02  # sizes mix slowly, and their prior sways them by far more

    def _prepare(self, labels: Sequence[str], widths: FloatArray) -> None:
        """Whiten the data. `labels` name the predictors and responses, and `widths` are the responses'."""
        q, d, values = self.predictors, self.dimension, self.values(self.data)
        if values.size > MAX_VALUES:
            raise InputError(
                f"{len(values):,} rows of {q + d} columns, any intercept included, pass a mixture's limit of "
                f"{MAX_VALUES:,} values. Fit a random sample of the rows, and `predict` the others' clusters."
            )
        if len(values) < q + d + _SPARE_ROWS:
            raise InputError(
                f"This mixture needs at least {q + d + _SPARE_ROWS} complete rows, and there are "
                f"{len(values)}. Use fewer columns."
            )
        for label, column in zip(labels[q:], values.T[q:], strict=True):
            self._refuse_wild_values(label, column)
        self.root = _root_of_second_moments(values, labels)
        self._inverse_root = inverse_lower(self.root)
        finest = _FINEST * np.linalg.norm(self.root[q:, q:], axis=1)
        spread = self._inverse_root[:, q:] * np.maximum(widths, finest) / math.sqrt(12)
        self.rounding = spread @ spread.T  # the covariance of a whitened row within its intervals
        if d * (q + d) > _WIDE:
            self.default_draws = _DRAWS_IF_WIDE

    @property
    def largest_kappa(self) -> float:
        """At this, a component is expected at a squared Mahalanobis distance of _LEAST_REACH from the centre.

        Without a bound, any number of components could all shrink to one and the same, at no cost.
        """
        return self.predictors * self.dimension / _LEAST_REACH

    def _refuse_wild_values(self, label: str, column: FloatArray) -> None:
        low, middle, high = np.quantile(np.unique(column), [0.25, 0.5, 0.75])
        if column.std() > _WILDEST * (high - low):
            row = np.abs(column - middle).argmax()
            raise InputError(
                f"{quote(label)} is {column[row]:g} in row {self.data.rows[row]}, so far from the rest that "
                "their clusters could not be resolved. Correct it, name it with --missing, or take logs."
            )

    def _resolutions(self, names: Sequence[str], given: float | None) -> FloatArray:
        """Return the step in which each column was recorded, or 0, and say so in a note."""
        distinct = {name: distinct_values(self.data.columns[name]) for name in names}
        steps = [given or default_resolution(*each) for each in distinct.values()]
        if rounded := [
            f"{step:.6g} in {quote(name)}" for name, step in zip(names, steps, strict=True) if step
        ]:
            text = (
                f"Values are taken as rounded, each standing for an interval of width {listed(rounded, 6)} "
                "(--resolution sets another)."
            )
            self.notes = (Note(None, text, code="rounded"),)
        self.notes += tuple(note for name, each in distinct.items() for note in spike_notes(name, *each))
        return np.array(steps)

    def spike_rows(self) -> list[BoolArray]:
        """Mark the rows of each response's spikes, after any that repeat far more than others in them all.

        Rows that share several columns stand out even at a resolution that hides them in each.
        """
        columns, found = [self.data.columns[name] for name in self.responses], []
        for column in columns:
            values, counts = distinct_values(column)
            if counts.max() < HEAVY_TIES:
                continue
            places = np.searchsorted(values, column, side="right") - 1
            found += [places == each for each in spikes(values, counts, recording_resolution(values, counts))]
        # Irrational weights give distinct rows distinct sums.
        sums = sum(math.log(2 + j) * column / column.std() for j, column in enumerate(columns))
        _, places, counts = np.unique(sums, return_inverse=True, return_counts=True)
        if len(columns) > 1 and counts.max() >= max(HEAVY_TIES, _OUTSTANDING * np.sort(counts)[-2]):
            found.insert(0, places == counts.argmax())
        return found[:_MOST_SPIKES]

    @abstractmethod
    def values(self, data: Dataset) -> FloatArray:
        """Return the (row, column) predictors and responses."""

    @abstractmethod
    def _named(self, coefficients: FloatArray, factor: FloatArray) -> dict[str, FloatArray]:
        """Name (..., response, predictor) coefficients and the covariances' Cholesky factors."""

    @abstractmethod
    def _unnamed(self, draws: Draws) -> tuple[FloatArray, FloatArray]:
        """Undo `_named`."""

    @abstractmethod
    def _overall(self, draws: Draws) -> dict[str, FloatArray]:
        """Return what describes a mixture as a whole, whatever its size."""

    def whitened(self, data: Dataset) -> FloatArray:
        """Return (column, row) values."""
        return self._inverse_root @ self.values(data).T

    def variables(self, weight: FloatArray, whiteners: FloatArray) -> dict[str, FloatArray]:
        """Name the components of (chain, draw) draws, and put them in the user's units."""
        q, is_present = self.predictors, weight > 0
        roots = np.zeros(whiteners.shape)
        roots[is_present] = self.root[q:] @ second_moment_roots(whiteners[is_present])
        return {"weight": weight} | self._named(roots[..., :q] @ self._inverse_root[:q, :q], roots[..., q:])

    def components(self, draws: Draws) -> WhitenedComponents:
        return once_for(draws, lambda: self._components(draws))

    def _components(self, draws: Draws) -> WhitenedComponents:
        q, d, weight = self.predictors, self.dimension, draws.variables["weight"]
        (coefficients, factor), is_present = self._unnamed(draws), weight > 0
        require(coefficients.shape == (*weight.shape, d, q) and factor.shape == (*weight.shape, d, d))
        roots = np.concatenate([coefficients[is_present] @ self.root[:q, :q], factor[is_present]], axis=-1)
        roots[..., :q] -= self.root[q:, :q]
        own = second_moment_roots(self._inverse_root[q:, q:] @ roots)[:, q:]  # the map is its own inverse
        whiteners, log_peaks = np.zeros((*weight.shape, d, q + d)), np.full(weight.shape, -np.inf)
        whiteners[is_present] = own
        log_peaks[is_present] = (
            np.log(weight[is_present]) - _log_diagonal(factor[is_present]) - d * HALF_LOG_2PI
        )
        penalties = 0.5 * np.sum(whiteners @ self.rounding * whiteners, axis=(-2, -1))
        pooled = (each.reshape(-1, *each.shape[2:]) for each in (whiteners, log_peaks, penalties))
        return WhitenedComponents(*pooled)

    def log_terms(self, draws: Draws, data: Dataset) -> FloatArray:
        whiteners, log_peaks, penalties = self.components(draws)
        return self._log_terms(draws, data, whiteners, log_peaks - penalties)

    def density(self, draws: Draws, data: Dataset) -> FloatArray:
        """Return the mixture's own density, which integrates to 1 as the bound for rounded rows does not."""
        whiteners, log_peaks, _ = self.components(draws)
        return np.exp(self.log_sums(draws, self._log_terms(draws, data, whiteners, log_peaks)))

    def _log_terms(self, draws: Draws, data: Dataset, whiteners: FloatArray, peaks: FloatArray) -> FloatArray:
        out = np.empty((*peaks.shape, len(data)))
        fill_log_terms(
            self.whitened(data), whiteners, peaks, self.draw_sizes(draws), np.empty(len(data)), out
        )
        return out

    def parameters(self, model: int | None, draws: Draws) -> dict[str, FloatArray]:
        shared = {name: draws.variables[name] for name in ("nu", "kappa")}
        if model is None:
            return self._overall(draws) | shared
        k, weight = self.sizes[model], draws.variables["weight"]
        whiteners = self.components(draws).whiteners[:, :k]
        order = matched(draws.pooled("weight")[:, :k], whiteners).reshape(*draws.model.shape, k)
        places = np.take_along_axis(self.locations(draws), order, axis=-1)
        order = order[..., np.argsort(np.median(places, axis=(0, 1)))]
        own = self.pooled(draws, np.eye(weight.shape[-1])[order])
        weights = {"weight[{}]": np.take_along_axis(weight, order, axis=-1)} if k > 1 else {}
        return numbered(weights | own) | shared

    def monitored(self, model: int | None, draws: Draws) -> dict[str, FloatArray]:
        """Return what has no labels to switch. Chains in different modes differ in the two entropies."""
        weight = draws.variables["weight"]
        log_volumes = np.zeros(weight.shape)
        log_volumes[weight > 0] = _log_diagonal(self._unnamed(draws)[1][weight > 0])
        entropies = {"the components' mean entropy": np.sum(weight * log_volumes, axis=-1)}
        if model != 0 and weight.shape[-1] > 1:
            entropies["the weights' entropy"] = -np.sum(
                weight * np.log(np.where(weight > 0, weight, 1)), axis=-1
            )
        return self._overall(draws) | entropies

    def _shared_priors(self) -> list[str]:
        centre = math.log(NU_EXCESS * self.dimension)
        return [
            f"nu - {self.dimension} ~ lognormal({centre:.3g}, {NU_SPREAD:g})",
            f"kappa / {self.largest_kappa:g} ~ beta({KAPPA_SHAPE:g}, 1)",
        ]


def inverse_lower(lower: FloatArray) -> FloatArray:
    """Invert (..., m, m) lower triangles. A general solver would pivot, and so leave dust above them."""
    inverse = np.zeros(lower.shape)
    for a in range(lower.shape[-1]):
        inverse[..., a, :a] = -np.einsum("...b,...bc->...c", lower[..., a, :a], inverse[..., :a, :a])
        inverse[..., a, a] = 1.0
        inverse[..., a, :] /= lower[..., a, a, None]
    return inverse


def second_moment_roots(whiteners: FloatArray) -> FloatArray:
    """Return the Cholesky factors of the mean of v v' under components, if predictors are as in the data."""
    *batch, d, m = whiteners.shape
    predictors = np.broadcast_to(np.eye(m - d, m), (*batch, m - d, m))
    return inverse_lower(np.concatenate([predictors, whiteners], axis=-2))


def matched(weights: FloatArray, whiteners: FloatArray) -> IntArray:
    """Return the order of each draw's components that follows the first's, by Kullback-Leibler divergence."""
    (count, k, d, m), targets = whiteners.shape, whiteners[0]
    roots = second_moment_roots(whiteners)
    moments = (roots @ roots.swapaxes(-1, -2)).reshape(count, k, m * m)
    squares = moments @ (targets.swapaxes(-1, -2) @ targets).reshape(k, m * m).T
    # The target's own terms are left out.
    return nearest_in_turn(weights[0], 0.5 * squares + _log_diagonal(whiteners[..., m - d :])[..., None])


def _log_diagonal(matrices: FloatArray) -> FloatArray:
    return np.log(np.diagonal(matrices, axis1=-2, axis2=-1)).sum(axis=-1)


def _root_of_second_moments(values: FloatArray, labels: Sequence[str]) -> FloatArray:
    """Return the Cholesky factor of the mean of the rows' outer products, without forming that mean."""
    upper = np.asarray(np.linalg.qr(values, mode="r")) / math.sqrt(len(values))
    spreads = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), np.abs(values[0]))
    for j in np.flatnonzero(np.abs(np.diag(upper)) <= _COLLINEAR * spreads).tolist():
        parts = np.abs(np.linalg.solve(upper[:j, :j], upper[:j, j])) * spreads[:j] > _COLLINEAR * spreads[j]
        sources = [quote(labels[i]) for i in np.flatnonzero(parts).tolist() if np.ptp(values[:, i]) > 0]
        fault = f"an exact linear function of {listed(sources)}" if sources else "constant"
        raise InputError(f"{quote(labels[j])} is {fault}, so it says nothing new of any row. Leave it out.")
    return upper.T * np.sign(np.diag(upper))


@kernel
def log_densities(
    columns: FloatArray,
    first: int,
    whitener: FloatArray,
    log_peak: float,
    residual: FloatArray,
    out: FloatArray,
) -> None:
    """Fill `out` with a component's log terms at as many rows, from the `first` on."""
    d, m = whitener.shape
    for i in range(len(out)):
        out[i] = log_peak
    for a in range(d):
        last = m - d + a
        _combine(columns, first, whitener[a, :last], residual[: len(out)])
        own, column = whitener[a, last], columns[last, first:]
        for i in range(len(out)):
            out[i] -= 0.5 * (residual[i] + own * column[i]) ** 2


@kernel
def _combine(columns: FloatArray, first: int, weights: FloatArray, out: FloatArray) -> None:
    """Overwrite `out` with a weighted sum of the leading columns. Pairs halve the traffic to memory."""
    odd = len(weights) % 2
    weight, column = (weights[0] if odd else 0.0), columns[0, first:]
    for i in range(len(out)):
        out[i] = weight * column[i]
    for b in range(odd, len(weights), 2):
        left, right, one, other = weights[b], weights[b + 1], columns[b, first:], columns[b + 1, first:]
        for i in range(len(out)):
            out[i] += left * one[i] + right * other[i]


@kernel
def fill_log_terms(
    columns: FloatArray,
    whiteners: FloatArray,
    log_peaks: FloatArray,
    sizes: IntArray,
    residual: FloatArray,
    out: FloatArray,
) -> None:
    for s in range(len(out)):
        for j in range(sizes[s]):
            log_densities(columns, 0, whiteners[s, j], log_peaks[s, j], residual, out[s, j])
