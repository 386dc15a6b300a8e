"""Other tools' draws: whether their chains have mixed, and how their observations pair up."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rjmcmc.arrays import FloatArray
from rjmcmc.criteria.inputs import require_finite
from rjmcmc.errors import InputError
from rjmcmc.numerics import convergence
from rjmcmc.numerics.convergence import Mixing
from rjmcmc.storage.foreign import ForeignDraws
from rjmcmc.words import listed

_MOST_POINTWISE = 100  # observations whose log-likelihoods stand in for parameters that a file lacks
_SINGLE_ROUNDING, _DOUBLE_ROUNDING = 1e-7, 1e-13  # relative


def files_of(draws: ForeignDraws) -> str:
    return listed([str(path) for path in draws.files], 8)


def mixing(draws: ForeignDraws) -> Mixing | None:
    """Return the worst R-hat and effective sample size; None if nothing varies. Refuse unusable values."""
    labels, rhats, esses = [], [], []
    for names, values in _monitored(draws):
        rhat, ess = convergence.diagnose(values)
        # Chains that never move have no variance within them, and so no R-hat, though they disagree.
        is_stuck = np.all(values == values[:, :1], axis=(0, 1)) & np.any(values != values[:1], axis=(0, 1))
        labels += names
        rhats += np.where(is_stuck, np.inf, rhat).tolist()
        esses += np.where(is_stuck, 0.0, ess).tolist()
    if draws.log_likelihood.shape[1] < convergence.MIN_DRAWS_FOR_ESS:
        return Mixing(np.inf, "such short chains", 0.0, "such short chains")
    if np.isnan(rhats).all() or np.isnan(esses).all():
        return None
    return Mixing(
        np.nanmax(rhats), labels[np.nanargmax(rhats)], np.nanmin(esses), labels[np.nanargmin(esses)]
    )


def _monitored(draws: ForeignDraws) -> Iterator[tuple[list[str], NDArray[Any]]]:
    """Yield labels with their (chain, draw, label) values."""
    pointwise = draws.log_likelihood
    with np.errstate(invalid="ignore", over="ignore"):
        total = pointwise.sum(axis=2, dtype=float, keepdims=True)
    if not np.isfinite(total).all():
        require_finite(
            pointwise, f"The log-likelihood in {files_of(draws)}", ("chain", "draw", "observation")
        )
    yield ["the log-likelihood"], total
    for name, values in draws.parameters.items():
        places = (",".join(map(str, index)) for index in np.ndindex(values.shape[2:]))
        yield (
            [f"{name}[{place}]" if place else name for place in places],
            values.reshape(*values.shape[:2], -1),
        )
    if not draws.parameters:
        some = np.unique(np.linspace(0, pointwise.shape[2] - 1, _MOST_POINTWISE).astype(int))
        yield [f"the log-likelihood of observation {j + 1}" for j in some], pointwise[:, :, some]


def same_values(ours: FloatArray, theirs: FloatArray) -> bool:
    """Compare two responses, in which a missing value matches a missing one."""
    # Another tool may have held the response in single precision.
    is_single = any(np.array_equal(each, each.astype(np.float32), equal_nan=True) for each in (ours, theirs))
    tolerance = _SINGLE_ROUNDING if is_single else _DOUBLE_ROUNDING
    return ours.shape == theirs.shape and np.allclose(ours, theirs, rtol=tolerance, atol=0, equal_nan=True)


def in_one_order(fits: Sequence[ForeignDraws], observed: FloatArray | None) -> list[ForeignDraws]:
    """Pair up the fits' observations, by their labels or their responses. `observed` is that of our own runs.

    Fits that no order reconciles are returned as they are, for the caller to refuse.
    """
    if not fits or (observed is None and len(fits) < 2):
        return list(fits)
    leaders = sorted(fits, key=lambda fit: (fit.observed is None, fit.labels is None))
    for leader in _orders(leaders[0]):
        response = leader.observed if observed is None else observed
        if not _agrees(leader, response):
            continue
        found = [_matched(fit, leader, response) for fit in fits]
        if all(found):
            _require_one_order(fits, leaders[0], has_own=observed is not None)
            return [fit for fit in found if fit]
    return list(fits)


def _orders(fit: ForeignDraws) -> list[ForeignDraws]:
    """Return a fit in the order of its log-likelihood and, if that differs, in the order of its response."""
    return [fit] if fit.response_order is None else [fit, fit.reordered(fit.response_order)]


def _shares_labels(fit: ForeignDraws, leader: ForeignDraws) -> bool:
    ours, theirs = fit.labels or [], leader.labels or []
    return 0 < len(ours) == len(set(ours)) == len(theirs) and set(ours) == set(theirs)


def _matched(fit: ForeignDraws, leader: ForeignDraws, response: FloatArray | None) -> ForeignDraws | None:
    orders = _orders(fit)
    if fit.labels and leader.labels and fit.labels != leader.labels and _shares_labels(fit, leader):
        places = {label: j for j, label in enumerate(fit.labels)}
        orders.insert(0, fit.reordered(np.array([places[label] for label in leader.labels])))
    return next((each for each in orders if _agrees(each, response)), None)


def _agrees(fit: ForeignDraws, response: FloatArray | None) -> bool:
    return fit.observed is None or response is None or same_values(fit.observed, response)


def _require_one_order(fits: Sequence[ForeignDraws], leader: ForeignDraws, has_own: bool) -> None:
    """Refuse to guess which of a file's two orders another has, if that has nothing to tell by."""
    blind = [fit for fit in fits if fit.observed is None and not _shares_labels(fit, leader)]
    is_settled = has_own or any(fit.observed is not None and fit.response_order is None for fit in fits)
    if blind and not is_settled and leader.response_order is not None:
        raise InputError(
            f"{files_of(leader)} has its log-likelihood and its response in different orders, and "
            f"{files_of(blind[0])} does not show which of them it follows. Save the first with both in the "
            "order of the second."
        )
