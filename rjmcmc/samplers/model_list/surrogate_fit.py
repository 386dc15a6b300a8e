"""Fitting a surrogate for the log-likelihood of many rows, and testing it against the exact one."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.function_pointers import call
from rjmcmc.models.density import Density
from rjmcmc.models.families.links import from_link, inverse_slope, to_link
from rjmcmc.models.model_list import ModelList
from rjmcmc.models.predictive import FamilyDraws
from rjmcmc.models.priors.transforms import constrain_each
from rjmcmc.models.space import blocks
from rjmcmc.samplers.model_list.surrogate import REACH, TOLERANCE, Surrogate, of_rows
from rjmcmc.samplers.proposal.marginal_transform import forward_each
from rjmcmc.samplers.proposal.t_mixture import TMixture

_LEAST_COST, _MOST_PARAMETERS = 3e4, 100  # nanoseconds of a pass over the rows; a fit takes d^2 / 2 passes
_KEPT_SHARES = 0, 1 / 256, 1 / 64, 1 / 16, 1 / 4  # of the rows, tried in turn
_DIRECTIONS, _HOPEFUL = 12, 5 * TOLERANCE  # the sd of the quartic terms, most of which the fit takes up
_FOURTH_DIFFERENCE = np.array([1, -4, 6, -4, 1]) / (24 * 0.5**4)  # t^4's coefficient, from t = -1, -1/2 ... 1
_STEP = 0.02  # sds, for differences
_FITTED, _FITTED_A_PARAMETER = 20, 4  # points
_TESTS, _WIDENING = 64, 1.1  # points, and their spread in sds
_EDGE_TESTS, _EDGE_TOLERANCE = 8, 2.0  # points at the end of the reach; in log-likelihood
_TAIL_TOLERANCE = 4 * TOLERANCE  # there, if the likelihood has hardly fallen


class _Frame(NamedTuple):
    """Standard units w for a posterior: link(theta) = centre + axes @ w."""

    links: IntArray
    centre: FloatArray
    axes: FloatArray

    @classmethod
    def of(cls, density: Density, links: IntArray, component: TMixture) -> "_Frame":
        z = component.centres + np.vstack([np.zeros(density.dimension), _STEP * component.factors[0].T])
        if component.splines is not None:
            forward_each(component.splines[0], z, z[:0])
        theta = np.zeros(z.shape)
        constrain_each(density.target.elements, z, theta)
        linked = _by_column(to_link, links, theta)
        return cls(links, linked[0], (linked[1:] - linked[0]).T / _STEP)

    def inverse(self) -> FloatArray:
        widths = np.linalg.norm(self.axes, axis=1)  # which may differ by many powers of ten
        return np.linalg.inv(self.axes / widths[:, None]) / widths

    def thetas(self, points: FloatArray) -> FloatArray:
        return _by_column(from_link, self.links, self.centre + points @ self.axes.T)

    def values(self, density: Density, points: FloatArray) -> FloatArray:
        """Return the log-likelihood at each w."""
        return self._evaluate(density, points, np.zeros((len(points), 0)))

    def slopes(self, density: Density, points: FloatArray) -> FloatArray:
        """Return its gradient by w."""
        self._evaluate(density, points, by_theta := np.zeros(points.shape))
        return (
            by_theta * _by_column(inverse_slope, self.links, self.centre + points @ self.axes.T) @ self.axes
        )

    def _evaluate(self, density: Density, points: FloatArray, gradients: FloatArray) -> FloatArray:
        (_, address, floats, ints, _), scratch = density.target, density.work().scratch
        pairs = zip(self.thetas(points), gradients, strict=True)
        return np.array([call(address, theta, gradient, floats, ints, scratch) for theta, gradient in pairs])


def _by_column(
    function: Callable[[int, FloatArray], FloatArray], links: IntArray, values: FloatArray
) -> FloatArray:
    return np.column_stack([function(*pair) for pair in zip(links, values.T, strict=True)])


@np.errstate(all="ignore")  # whatever is not finite fails a test
def fitted_surrogate(
    rng: Generator, space: ModelList, model: int, whole: Density, proposal: TMixture
) -> Surrogate | None:
    """Return a surrogate about the proposal's heaviest component, unless none is both quick and close."""
    d, links = whole.dimension, space.members[model].links
    if links is None or whole.traits.cost < _LEAST_COST or d > _MOST_PARAMETERS:
        return None
    frame = _Frame.of(whole, links, proposal.largest(1))
    try:
        inverse = frame.inverse()
    except np.linalg.LinAlgError:  # a parameter is pressed against a bound
        return None
    fitted = rng.standard_normal((_FITTED + _FITTED_A_PARAMETER * d, d))
    tests = _WIDENING * rng.standard_normal((_TESTS + _EDGE_TESTS, d))
    # A weakly informed parameter under a heavy-tailed prior has mass far along its own axis.
    tests = np.vstack([tests, frame.axes, -frame.axes])
    tests[_TESTS:] *= 0.999 * (math.sqrt(d) + REACH) / np.linalg.norm(tests[_TESTS:], axis=1, keepdims=True)
    tests = np.vstack([tests, tests[-2 * d :] / 2])

    of_all = None
    for rows in _rows_to_keep(rng, space, model, frame):
        if of_all is None:
            of_all, exact = _cubic(frame, whole, fitted), frame.values(whole, tests)
        kept = of_rows(space, model, rows)
        cubic = of_all - (_cubic(frame, kept, fitted) if kept else 0.0)
        found = Surrogate(frame.centre, inverse, cubic, rows)
        level, error = _miss(exact, frame.values(found.applied(whole, kept, links), tests))
        if error <= TOLERANCE:
            cubic[0, 0] = 6 * level
            return replace(found, error=error)
    return None


def _rows_to_keep(rng: Generator, space: ModelList, model: int, frame: _Frame) -> Iterator[IntArray]:
    """Yield ever more of the rows with the largest quartic terms, wherever the others' sum is small."""
    member, directions = space.members[model], rng.standard_normal((_DIRECTIONS, 1, len(frame.centre)))
    counted = np.arange(len(space.data)) if member.row_weights is None else np.flatnonzero(member.row_weights)
    points = np.concatenate(directions * np.linspace(-1, 1, len(_FOURTH_DIFFERENCE))[:, None])
    theta, parts = member.theta(member.variables(frame.thetas(points)), len(points)), []
    for block in blocks(space.data, len(points), counted):
        draws = FamilyDraws(member.family, np.arange(len(points)), member.outputs(theta, block))
        values = draws.log_likelihood(block, space.response)
        parts.append(_FOURTH_DIFFERENCE @ values.reshape(_DIRECTIONS, -1, len(block)))
    quartics = np.concatenate(parts, axis=1)
    order = np.argsort(-np.nan_to_num(np.abs(quartics).sum(axis=0), nan=np.inf))
    for share in _KEPT_SHARES:
        kept = order[: int(share * len(order))]
        quartics[:, kept] = 0.0
        if quartics.sum(axis=1).std() < _HOPEFUL:
            yield np.sort(counted[kept])


def _cubic(frame: _Frame, density: Density, fitted: FloatArray) -> FloatArray:
    """Return `Surrogate.cubic` for a log-likelihood, with no constant term.

    Third derivatives are differences of the gradient. The lower terms are fitted to gradients at draws of w,
    which leaves an error that is uncorrelated with w and its squares: to first order, it moves no mean or sd.
    """
    d = density.dimension
    i, j = np.tril_indices(d + 1)
    steps, slopes = _STEP * np.eye(d + 1)[:, 1:], np.zeros((d + 1, d + 1, d))
    slopes[i, j] = slopes[j, i] = frame.slopes(density, steps[i] + steps[j])
    third = (slopes[1:, 1:] - slopes[1:, :1] - slopes[:1, 1:] + slopes[0, 0]) / _STEP**2
    third = sum(third.transpose(order) for order in permutations(range(3))) / 6

    rest = frame.slopes(density, fitted) - np.einsum("ijs,si->sj", third @ fitted.T, fitted) / 2
    lower = np.linalg.pinv(np.column_stack([np.ones(len(fitted)), fitted])) @ rest
    first, second = lower[0], (lower[1:] + lower[1:].T) / 2

    tensor = np.zeros((d + 1, d + 1, d + 1))
    tensor[1:, 1:, 1:] = third
    tensor[0, 1:, 1:] = tensor[1:, 0, 1:] = tensor[1:, 1:, 0] = second
    tensor[0, 0, 1:] = tensor[0, 1:, 0] = tensor[1:, 0, 0] = 2 * first
    return tensor[i, j] * np.where(j < i, 2, 1)[:, None]


def _miss(exact: FloatArray, approximate: FloatArray) -> tuple[float, float]:
    """Return the mean and sd of the error at the tests. The sd is infinite if it matters further out."""
    misses = exact - approximate
    level, error = float(misses[:_TESTS].mean()), float(misses[:_TESTS].std())
    # Under an identity link, a kept row may rule out a point far out.
    is_far = (np.arange(len(exact)) >= _TESTS) & (np.isfinite(exact) | np.isfinite(approximate))
    sizes, heights = np.abs(misses[is_far] - level), np.maximum(exact, approximate + level)[is_far]
    ratios = np.exp(np.minimum(heights - np.median(exact[:_TESTS]), 0))  # of the likelihood to a typical one
    is_close = np.all(sizes[:_EDGE_TESTS] < _EDGE_TOLERANCE) and np.all(sizes * ratios < _TAIL_TOLERANCE)
    return level, error if is_close else math.inf
