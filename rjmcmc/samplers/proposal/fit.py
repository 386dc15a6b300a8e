"""Fitting a proposal to warm-up draws. A change is kept only if it suits chains that it has not seen."""

import math
from dataclasses import replace

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.numerics.circular import circular_mean, wrapped_where
from rjmcmc.samplers.proposal.marginal_transform import KNOTS, fitted_splines, forward_each
from rjmcmc.samplers.proposal.t_mixture import TMixture

MOST_COMPONENTS = 128
_DEGREES_OF_FREEDOM = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 1024.0)
_SPREAD_WEIGHT = 0.02  # shared evenly, so that a component that warm-up missed is still proposed
_WORTH_A_COMPONENT = 0.03  # gain in mean log density
_WORTH_SPLINES = 80  # gain in total log density, beyond what splines fitted to noise make
_ENOUGH_FOR_SPLINES, _SPLINE_EM_STEPS = 300, 2  # draws in a component
_FIRST_NU, _WORTH_LIGHTER_TAILS = 8.0, 0.03  # the latter is a gain in mean log density

# A fit from nothing. It stops when _FUTILE_SLABS times as many components gain nothing.
_MOST_POINTS, _POINTS_A_PARAMETER, _FRESH_EM_STEPS = 4000, 5, 8
_SLABS, _FUTILE_SLABS = (1, 2, 4, 8, 16, 32), 4
_LEAST_SPREAD, _NARROWEST_SLAB = 1e-12, 1e-6

# How far a step of EM may move a component, of which held-out draws choose one.
_SHARES, _FULL_SHARE, _SHARE_TO_SPLIT = (0.0, 0.1, 0.3, 0.6, 0.9, 0.99), 0.99, 0.6
_REWEIGHTING = 0.6  # likewise, for the weights alone

# What the old fit is worth, in draws: for each dimension in EM, in matching gradients, and in skewness.
_PRIOR_DRAWS_EM, _PRIOR_DRAWS_GRADIENTS, _PRIOR_DRAWS_SKEWNESS = 5, 10, 50

_MOST_AFTER_SPLITS = 48  # components
_MOST_SPLIT_DIMENSIONS, _MOST_SPLITS, _SPLIT_EM_STEPS = 16, 4, 8
_SPLIT_OFFSET, _SPLIT_VARIANCE = 0.7, 0.5  # of the halves, along the split: in sds, and the share lost
_LEAST_WEIGHT = 1e-300  # of a component, so that an empty one divides by no zero
_LEAST_EIGENVALUE = 1e-12  # as a share of the largest


def refitted(
    proposal: TMixture, draws: FloatArray, gradients: FloatArray | None = None, long_tails: bool = False
) -> TMixture:
    """Improve a proposal, given (chain, draw, dimension) draws and perhaps the log density's gradients.

    Without gradients, splines are tried only if the model is known to have `long_tails`.
    """
    points = draws.reshape(-1, proposal.dimension)
    if gradients is not None:
        gradients = gradients.reshape(points.shape)
        options = [
            proposal,
            *([_with_splines(proposal, points)] if len(points) >= _ENOUGH_FOR_SPLINES else []),
        ]
        options = [_with_best_nu(_by_gradients(option, points, gradients), points) for option in options]
        gain = len(points) * (_score(options[-1], points) - _score(options[0], points))
        return options[-1] if gain > _WORTH_SPLINES else options[0]
    train, test = np.array_split(points, 2)
    if long_tails and len(points) >= _ENOUGH_FOR_SPLINES:
        splined = _with_best_nu(
            _em(_with_splines(proposal, points), points, _FULL_SHARE, _SPLINE_EM_STEPS), points
        )
        plain = _with_best_nu(_em(proposal, points, _FULL_SHARE), points)
        if (
            proposal.splines is not None
            or len(points) * (_score(splined, points) - _score(plain, points)) > _WORTH_SPLINES
        ):
            return splined
    share = max(_SHARES, key=lambda share: _score(_em(proposal, train, share), test))
    proposal = _with_best_nu(_em(proposal, points, 2 * share / (1 + share)), points)  # twice the draws now
    return _split_where_it_helps(proposal, train, test) if share >= _SHARE_TO_SPLIT else proposal


def refitted_either_way(proposal: TMixture, draws: FloatArray, gradients: FloatArray) -> TMixture:
    """Use the gradients only if held-out chains favour that. A shell's or a kink's make a fit too narrow."""
    half, held_out = len(draws) // 2, draws[len(draws) // 2 :].reshape(-1, proposal.dimension)
    with_them, without = refitted(proposal, draws[:half], gradients[:half]), refitted(proposal, draws[:half])
    is_better = _score(with_them, held_out) > _score(without, held_out)
    return refitted(proposal, draws, gradients if is_better else None)


def fitted_afresh(points: FloatArray, angles: BoolArray | None = None) -> tuple[TMixture, float]:
    """Fit a proposal with as many components as help, and give its mean log density on held-out points.

    The two halves of the points should come from different chains.
    """
    points = points[:: 1 + len(points) // _MOST_POINTS]
    (train, test), d = np.array_split(points, 2), points.shape[1]
    scores: dict[int, float] = {}
    for count in _SLABS:
        if count > 1 and count * _POINTS_A_PARAMETER * d > len(train):
            break
        scores[count] = _score(_em(_slabs(train, count, angles), train, _FULL_SHARE, _FRESH_EM_STEPS), test)
        if count >= _FUTILE_SLABS and scores[count] < scores[count // _FUTILE_SLABS] + _WORTH_A_COMPONENT:
            break
    count = next(count for count in scores if not scores[count] < max(scores.values()) - _WORTH_A_COMPONENT)
    return _em(_slabs(points, count, angles), points, _FULL_SHARE, _FRESH_EM_STEPS), scores[count]


def _slabs(points: FloatArray, count: int, angles: BoolArray | None) -> TMixture:
    """Start a component on each of some equal slabs, cut across the least normal coordinate.

    EM would hardly find a narrow peak, such as one period among many, unless it began with a slab of its own.
    """
    points = wrapped_where(angles, points)
    ordered, stride = np.sort(points, axis=0), max(1, round(math.sqrt(len(points))))
    spreads = ordered.std(axis=0) + _LEAST_SPREAD
    spacings = (ordered[stride:] - ordered[:-stride]) / spreads  # which give the entropy (Vasicek 1976)
    across = np.argmin(np.log(spacings + _LEAST_SPREAD).sum(axis=0))
    centres, factors = [], []
    for slab in np.array_split(points[np.argsort(points[:, across])], count):
        centre = (
            slab.mean(axis=0)
            if angles is None
            else np.where(angles, circular_mean(slab, 0), slab.mean(axis=0))
        )
        widths = np.sqrt(np.mean(wrapped_where(angles, slab - centre) ** 2, axis=0))
        centres.append(centre)
        factors.append(np.diag(np.maximum(widths, _NARROWEST_SLAB * spreads)))
    return TMixture(np.full(count, 1 / count), np.array(centres), np.array(factors), _FIRST_NU, None, angles)


def reweighted(proposal: TMixture, points: FloatArray) -> TMixture:
    """Move the components' weights most of the way to their shares of some draws."""
    shares = responsibilities(proposal, points)[1].mean(axis=1)
    return replace(proposal, weights=_REWEIGHTING * shares + (1 - _REWEIGHTING) * proposal.weights)


def _score(proposal: TMixture, points: FloatArray) -> float:
    return float(proposal.log_density(points).mean())


def responsibilities(proposal: TMixture, points: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the points whitened by each component, their chances of belonging to it, and their squares."""
    white, log_jacobians = proposal.whitened(points)
    squares = np.sum(white**2, axis=2)
    logs = proposal.log_components(squares, log_jacobians)
    shares = np.exp(logs - logs.max(axis=0))
    return white, shares / shares.sum(axis=0), squares


def _updated(proposal: TMixture, counts: FloatArray, shifts: FloatArray, scales: FloatArray) -> TMixture:
    """Move each component by a shift and a scale matrix that are given in its own whitened units."""
    weights = (1 - _SPREAD_WEIGHT) * counts / counts.sum() + _SPREAD_WEIGHT / len(counts)
    # Draws far beyond a component make its scales so unequal that rounding would leave them indefinite.
    scales = scales + _LEAST_EIGENVALUE * scales * np.eye(proposal.dimension)
    centres = proposal.centres + np.einsum("cij,cj->ci", proposal.factors, shifts)
    return replace(
        proposal, weights=weights, centres=centres, factors=proposal.factors @ np.linalg.cholesky(scales)
    )


def _em(proposal: TMixture, points: FloatArray, share: float, steps: int = 1) -> TMixture:
    """Make steps of EM (Peel and McLachlan 2000), each moving a component `share` of the way."""
    d = proposal.dimension
    for _ in range(steps):
        white, belongs, squares = responsibilities(proposal, points)
        weight = belongs * (proposal.nu + d) / (proposal.nu + squares)
        counts, totals = belongs.sum(axis=1), weight.sum(axis=1) + _LEAST_WEIGHT
        means = np.einsum("cs,csi->ci", weight, white) / totals[:, None]
        centred = white - means[:, None]
        scatter = (centred * weight[..., None]).transpose(0, 2, 1) @ centred / totals[:, None, None]
        trust = share * counts / (counts + _PRIOR_DRAWS_EM * d)
        scales = trust[:, None, None] * scatter + (1 - trust[:, None, None]) * np.eye(d)
        proposal = _updated(proposal, counts, np.sqrt(trust)[:, None] * means, scales)
    return proposal


def _by_gradients(proposal: TMixture, points: FloatArray, gradients: FloatArray) -> TMixture:
    """Match the draws' covariance to the inverse of the gradients', which is exact for a normal posterior.

    It needs far fewer draws than the covariance alone (Modi et al. 2023).
    """
    (white, belongs, _), d = responsibilities(proposal, points), proposal.dimension
    counts, shifts, scales = belongs.sum(axis=1), [], []
    for c, weight in enumerate(belongs / (counts[:, None] + _PRIOR_DRAWS_GRADIENTS)):
        scores = gradients.copy()
        if proposal.splines is not None:
            forward_each(proposal.splines[c], proposal.centres[c] + white[c] @ proposal.factors[c].T, scores)
        scores = scores @ proposal.factors[c]
        means = weight @ white[c], weight @ scores
        spread, score_spread = (
            ((values - mean).T * weight) @ (values - mean) + (1 - weight.sum()) * np.eye(d)
            for values, mean in zip((white[c], scores), means, strict=True)
        )
        inverse_root = _power(score_spread, -0.5)
        root = score_spread @ inverse_root
        scales.append(inverse_root @ _power(root @ spread @ root, 0.5) @ inverse_root)
        shifts.append(means[0] + scales[-1] @ means[1])
    return _updated(proposal, counts, np.array(shifts), np.array(scales))


def _with_splines(proposal: TMixture, points: FloatArray) -> TMixture:
    """Fit splines to each component's long-tailed coordinates, keeping its correlations."""
    belongs = responsibilities(proposal, points)[1]
    splines = (
        np.zeros((*proposal.centres.shape, 2, KNOTS)) if proposal.splines is None else proposal.splines.copy()
    )
    centres, factors = proposal.centres.copy(), proposal.factors.copy()
    for c in np.flatnonzero(belongs.sum(axis=1) >= _ENOUGH_FOR_SPLINES):
        fresh = fitted_splines(points, belongs[c])
        changed = fresh[:, 1, 0] > 0
        if proposal.angles is not None:
            changed &= ~proposal.angles
        splines[c, changed], centres[c, changed] = fresh[changed], 0.0
        factors[c, changed] /= np.linalg.norm(factors[c, changed], axis=1, keepdims=True)
    return replace(proposal, centres=centres, factors=factors, splines=splines)


def _power(matrix: FloatArray, exponent: float) -> FloatArray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, _LEAST_EIGENVALUE * values.max()) ** exponent @ vectors.T


def _with_best_nu(proposal: TMixture, points: FloatArray) -> TMixture:
    white, log_jacobians = proposal.whitened(points)
    squares = np.sum(white**2, axis=2)
    options = [replace(proposal, nu=nu) for nu in _DEGREES_OF_FREEDOM]
    scores = np.array(
        [
            np.logaddexp.reduce(option.log_components(squares, log_jacobians), axis=0).mean()
            for option in options
        ]
    )
    # The heaviest tails that cost little, since a proposal that is too light gets stuck.
    return options[int(np.argmax(scores > scores.max() - _WORTH_LIGHTER_TAILS))]


def _split_where_it_helps(proposal: TMixture, train: FloatArray, test: FloatArray) -> TMixture:
    """Follow a curved or skewed posterior with more components."""
    if proposal.dimension > _MOST_SPLIT_DIMENSIONS:
        return proposal
    for _ in range(_MOST_SPLITS):
        if len(proposal.weights) >= _MOST_AFTER_SPLITS:
            break
        finer = _em(_halved(proposal, train), train, _FULL_SHARE, _SPLIT_EM_STEPS)
        if _score(finer, test) < _score(_em(proposal, train, _FULL_SHARE), test) + _WORTH_A_COMPONENT:
            break
        proposal = finer
    return proposal


def _halved(proposal: TMixture, points: FloatArray) -> TMixture:
    """Split in two the component whose draws are most skewed, by Mardia's (1970) third moments."""
    white, belongs, squares = responsibilities(proposal, points)
    tamed = white / np.sqrt(1 + squares / (4 * proposal.dimension))[..., None]
    third = [
        np.stack([(t.T * (b * column)) @ t for column in t.T]) for b, t in zip(belongs, tamed, strict=True)
    ]
    c = int(
        np.argmax(
            [
                np.sum(moments**2) / (b.sum() + _PRIOR_DRAWS_SKEWNESS)
                for moments, b in zip(third, belongs, strict=True)
            ]
        )
    )
    direction = np.linalg.svd(third[c].reshape(proposal.dimension, -1), full_matrices=False)[0][:, 0]
    components = [*range(len(proposal.weights)), c]
    weights, centres, factors = (
        proposal.weights[components],
        proposal.centres[components],
        proposal.factors[components],
    )
    weights[[c, -1]] /= 2
    centres[[c, -1]] += np.outer([_SPLIT_OFFSET, -_SPLIT_OFFSET], factors[c] @ direction)
    factors[[c, -1]] = factors[c] @ np.linalg.cholesky(
        np.eye(len(direction)) - _SPLIT_VARIANCE * np.outer(direction, direction)
    )
    return replace(proposal, weights=weights, centres=centres, factors=factors, splines=None)
