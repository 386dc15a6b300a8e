"""Fitting a reference to warm-up draws. A change is kept only if it suits chains that it has not seen."""

from dataclasses import replace

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.samplers.proposal.marginal_transform import KNOTS, bend_each, fitted_bends
from rjmcmc.samplers.proposal.t_mixture import TMixture

MOST_PARTS = 48
_DEGREES_OF_FREEDOM = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0, 1024.0)
_SPREAD_WEIGHT = 0.02  # shared evenly, so that a part that warm-up missed is still proposed
_WORTH_A_PART = 0.03  # gain in mean log density
_WORTH_BENDS = 80  # gain in total log density, beyond what bends fitted to noise make
_ENOUGH_TO_BEND = 300  # draws in a part
_MOST_SPLIT_DIMENSIONS = 16


def refitted(reference: TMixture, draws: FloatArray, gradients: FloatArray | None = None) -> TMixture:
    """Improve a reference, given (chain, draw, dimension) draws and perhaps the log density's gradients."""
    points = draws.reshape(-1, reference.dimension)
    if gradients is not None:
        gradients = gradients.reshape(points.shape)
        options = [reference, *([_rebent(reference, points)] if len(points) >= _ENOUGH_TO_BEND else [])]
        options = [_with_best_nu(_by_gradients(option, points, gradients), points) for option in options]
        gain = len(points) * (_score(options[-1], points) - _score(options[0], points))
        return options[-1] if gain > _WORTH_BENDS else options[0]
    train, test = np.array_split(points, 2)
    shares = (0.0, 0.1, 0.3, 0.6, 0.9, 0.99)
    share = max(shares, key=lambda share: _score(_em(reference, train, share), test))
    reference = _with_best_nu(_em(reference, points, 2 * share / (1 + share)), points)  # twice the draws now
    return _split_where_it_helps(reference, train, test) if share >= 0.6 else reference


def fitted_afresh(points: FloatArray) -> TMixture:
    """Fit a reference, with as many parts as help, to points whose halves came from different chains."""
    points = points[:: 1 + len(points) // 4000]
    reference = TMixture(np.ones(1), points.mean(axis=0)[None], np.diag(points.std(axis=0))[None], 4.0)
    for _ in range(3):
        reference = _split_where_it_helps(_em(reference, points, 0.99, steps=4), *np.array_split(points, 2))
    return reference


def reweighted(reference: TMixture, points: FloatArray) -> TMixture:
    """Move the parts' weights most of the way to their shares of some draws."""
    return replace(
        reference,
        weights=0.6 * _responsibilities(reference, points)[1].mean(axis=1) + 0.4 * reference.weights,
    )


def _score(reference: TMixture, points: FloatArray) -> float:
    return float(reference.log_density(points).mean())


def _responsibilities(reference: TMixture, points: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the points whitened by each part, their chances of belonging to it, and their squares."""
    white, log_jacobians = reference.whitened(points)
    squares = np.sum(white**2, axis=2)
    logs = reference.log_parts(squares, log_jacobians)
    shares = np.exp(logs - logs.max(axis=0))
    return white, shares / shares.sum(axis=0), squares


def _updated(reference: TMixture, counts: FloatArray, shifts: FloatArray, scales: FloatArray) -> TMixture:
    """Move each part by a shift and a scale matrix that are given in its own whitened units."""
    weights = (1 - _SPREAD_WEIGHT) * counts / counts.sum() + _SPREAD_WEIGHT / len(counts)
    centres = reference.centres + np.einsum("cij,cj->ci", reference.factors, shifts)
    return replace(
        reference, weights=weights, centres=centres, factors=reference.factors @ np.linalg.cholesky(scales)
    )


def _em(reference: TMixture, points: FloatArray, share: float, steps: int = 1) -> TMixture:
    """Make steps of EM (Peel and McLachlan 2000), each moving a part `share` of the way."""
    d = reference.dimension
    for _ in range(steps):
        white, belongs, squares = _responsibilities(reference, points)
        weight = belongs * (reference.nu + d) / (reference.nu + squares)
        counts, totals = belongs.sum(axis=1), weight.sum(axis=1) + 1e-300
        means = np.einsum("cs,csi->ci", weight, white) / totals[:, None]
        centred = white - means[:, None]
        scatter = (centred * weight[..., None]).transpose(0, 2, 1) @ centred / totals[:, None, None]
        trust = share * counts / (counts + 5 * d)  # a part with few draws stays as it was
        scales = trust[:, None, None] * scatter + (1 - trust[:, None, None]) * np.eye(d)
        reference = _updated(reference, counts, np.sqrt(trust)[:, None] * means, scales)
    return reference


def _by_gradients(reference: TMixture, points: FloatArray, gradients: FloatArray) -> TMixture:
    """Match the draws' covariance to the inverse of the gradients', which is exact for a normal posterior.

    It needs far fewer draws than the covariance alone (Modi et al. 2023).
    """
    (white, belongs, _), d = _responsibilities(reference, points), reference.dimension
    counts, shifts, scales = belongs.sum(axis=1), [], []
    for c, weight in enumerate(belongs / (counts[:, None] + 10)):  # the old fit is worth ten draws
        pulls = gradients.copy()
        if reference.bends is not None:
            bend_each(reference.bends[c], reference.centres[c] + white[c] @ reference.factors[c].T, pulls)
        pulls = pulls @ reference.factors[c]
        means = weight @ white[c], weight @ pulls
        spread, pull_spread = (
            ((values - mean).T * weight) @ (values - mean) + (1 - weight.sum()) * np.eye(d)
            for values, mean in zip((white[c], pulls), means, strict=True)
        )
        inverse_root = _power(pull_spread, -0.5)
        root = pull_spread @ inverse_root
        scales.append(inverse_root @ _power(root @ spread @ root, 0.5) @ inverse_root)
        shifts.append(means[0] + scales[-1] @ means[1])
    return _updated(reference, counts, np.array(shifts), np.array(scales))


def _rebent(reference: TMixture, points: FloatArray) -> TMixture:
    """Bend each part's long-tailed coordinates, keeping its correlations."""
    belongs = _responsibilities(reference, points)[1]
    bends = (
        np.zeros((*reference.centres.shape, 2, KNOTS)) if reference.bends is None else reference.bends.copy()
    )
    centres, factors = reference.centres.copy(), reference.factors.copy()
    for c in np.flatnonzero(belongs.sum(axis=1) >= _ENOUGH_TO_BEND):
        fresh = fitted_bends(points, belongs[c])
        changed = fresh[:, 1, 0] > 0
        bends[c, changed], centres[c, changed] = fresh[changed], 0.0
        factors[c, changed] /= np.linalg.norm(factors[c, changed], axis=1, keepdims=True)
    return replace(reference, centres=centres, factors=factors, bends=bends)


def _power(matrix: FloatArray, exponent: float) -> FloatArray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, 1e-12 * values.max()) ** exponent @ vectors.T


def _with_best_nu(reference: TMixture, points: FloatArray) -> TMixture:
    white, log_jacobians = reference.whitened(points)
    squares = np.sum(white**2, axis=2)
    options = [replace(reference, nu=nu) for nu in _DEGREES_OF_FREEDOM]
    scores = np.array(
        [np.logaddexp.reduce(option.log_parts(squares, log_jacobians), axis=0).mean() for option in options]
    )
    # The heaviest tails that cost little, since a proposal that is too light gets stuck.
    return options[int(np.argmax(scores > scores.max() - 0.03))]


def _split_where_it_helps(reference: TMixture, train: FloatArray, test: FloatArray) -> TMixture:
    """Follow a curved or skewed posterior with more parts."""
    if reference.dimension > _MOST_SPLIT_DIMENSIONS:
        return reference
    for _ in range(4):
        if len(reference.weights) >= MOST_PARTS:
            break
        finer = _em(_halved(reference, train), train, 0.99, steps=8)
        if _score(finer, test) < _score(_em(reference, train, 0.99), test) + _WORTH_A_PART:
            break
        reference = finer
    return reference


def _halved(reference: TMixture, points: FloatArray) -> TMixture:
    """Split in two the part whose draws are most skewed, by Mardia's (1970) third moments."""
    white, belongs, squares = _responsibilities(reference, points)
    tamed = white / np.sqrt(1 + squares / (4 * reference.dimension))[..., None]
    third = [
        np.stack([(t.T * (b * column)) @ t for column in t.T]) for b, t in zip(belongs, tamed, strict=True)
    ]
    c = int(
        np.argmax([np.sum(moments**2) / (b.sum() + 50) for moments, b in zip(third, belongs, strict=True)])
    )
    direction = np.linalg.svd(third[c].reshape(reference.dimension, -1), full_matrices=False)[0][:, 0]
    parts = [*range(len(reference.weights)), c]
    weights, centres, factors = reference.weights[parts], reference.centres[parts], reference.factors[parts]
    weights[[c, -1]] /= 2
    centres[[c, -1]] += np.outer([0.7, -0.7], factors[c] @ direction)
    factors[[c, -1]] = factors[c] @ np.linalg.cholesky(
        np.eye(len(direction)) - 0.5 * np.outer(direction, direction)
    )
    return TMixture(weights, centres, factors, reference.nu)
