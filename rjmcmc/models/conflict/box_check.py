"""Priors that conflict with the data, by Box's (1980) prior predictive check of one parameter at a time.

The posterior alone can hide a conflict: held near 0, an intercept hands its work to the group effects or to
sigma, and itself stays well inside its prior. So the user's priors are lifted, to see where the data go.
"""

import math
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from statistics import NormalDist

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.calls import OutOfCalls, at_most, calls_left
from rjmcmc.models.conflict.prior_tails import tail_probability
from rjmcmc.models.density import Density
from rjmcmc.models.families.links import IDENTITY, LOG
from rjmcmc.models.optimise.bfgs import BfgsState, maximise
from rjmcmc.models.priors import transforms
from rjmcmc.models.set_priors import SetPriors
from rjmcmc.records import Conflict

FALSE_ALARMS = 0.01  # the chance allowed for a model whose parameters do come from its priors
_MOST_TESTED = 8  # parameters of a model, since each test is an optimisation
_LEVEL_GROUND = 0.1  # a fall in log-likelihood that is too small to mark a maximum
# The sd over the mean of the distance to a bound. A normal cut at its centre has 0.76, one cut 3 sd from it
# has 0.94, and the limit is 1.
_PILED_UP = 0.93
_AT_BOUND = 1e-3  # of a uniform prior's width
_RAISES = np.arange(0.0, 16.0)  # of the log of a scale
_NUDGE = 1e-6  # of a finite difference, in posterior sds


def find_conflicts(given: SetPriors, rows: int) -> list[Conflict]:
    level, lifted = FALSE_ALARMS / len(given.priors), _liftable(given)
    found: dict[int, Conflict] = {}
    if 0 < len(lifted) < rows:
        with suppress(OutOfCalls), at_most(min(given.traits.spare_calls, calls_left() / 2)):
            fit = _Lifted(given, lifted)
            # As in Bartlett's correction: with few rows to spare, likelihood ratios run high.
            correction = 1 - len(lifted) / rows
            found |= fit.conflicts(level, correction)
            # Collinear terms can stand in for one another, so that each is needed only if the rest are held.
            for j in fit.suspects(level) if len(lifted) > 1 else ():
                if not found:
                    found |= _Lifted(given, [j]).conflicts(level, correction)
            found |= fit.against_bounds()
    return list((dict(_in_the_tails(given, level)) | found).values())


def _liftable(given: SetPriors) -> list[int]:
    """Leave out the scale of non-centred effects, whose joint mode with them is at infinity."""
    elements = given.target.elements
    is_linear = elements["kind"] <= transforms.LAPLACE
    centred = elements["parents"][is_linear & (elements["information"] > 0), 1]
    scales = np.setdiff1d(elements["parents"][is_linear, 1:], centred)
    kept = {*scales.tolist(), *elements["parents"][~is_linear].ravel().tolist()}
    return [j for j in given.priors if j not in kept]


def _in_the_tails(given: SetPriors, level: float) -> Iterator[tuple[int, Conflict]]:
    """Find posteriors in their priors' tails. By chance, at most `level` of them are (Meng 1994)."""
    if given.draws is None:
        return
    for j, prior in given.priors.items():
        element, draws = _element(given.target.elements, j), given.draws[:, j]
        if (tail := tail_probability(element, draws).mean()) < level / 2:
            value = float(np.median(draws))
            nudge = _NUDGE * draws.std()
            is_high = tail_probability(element, value + nudge) <= tail_probability(element, value - nudge)
            if not tail:  # beyond the range of the numbers, where only the prior's centre shows the side
                is_high = value > _theta(given.target.elements, np.zeros(len(given.start)))[j]
            side = "above" if is_high else "below"
            yield j, Conflict(prior.parameter, prior.text, value, side, _chi_squared(tail))


class _Lifted:
    """A model at its maximum with some of its priors lifted."""

    def __init__(self, given: SetPriors, lifted: Iterable[int]) -> None:
        self.given, self.lifted, self.own = given, list(lifted), given.target.elements
        self.mode = self._climb(self.own, given.start)[1]
        self.elements, self.start = self.own.copy(), self.mode.copy()
        theta = _theta(self.own, self.mode)
        for j in self.lifted:
            element = _element(self.elements, j)
            element["ignored"] = True
            if (link := given.priors[j].link) in (IDENTITY, LOG):  # lift any bounds too
                element["kind"] = transforms.NORMAL if link == IDENTITY else transforms.LOG_NORMAL
                centre = theta[j] if link == IDENTITY else math.log(theta[j])
                element["arguments"], self.start[j] = (centre, self._unit(j, link), 0.0), 0.0
        self.height, self.summit = self._climb(self.elements, self._off_plateaus())
        self.estimate = _theta(self.elements, self.summit)

    def suspects(self, level: float) -> list[int]:
        """Return the parameters that the data put in their priors' tails, the furthest out first."""
        tails = {j: float(tail_probability(_element(self.own, j), self.estimate[j])) for j in self.lifted}
        return sorted((j for j in tails if tails[j] < level), key=tails.__getitem__)[:_MOST_TESTED]

    def conflicts(self, level: float, correction: float) -> Iterator[tuple[int, Conflict]]:
        """Test each suspect under its own prior, with the other priors still lifted."""
        critical = _chi_squared(level)
        for j in self.suspects(level):
            prior, own = self.given.priors[j], _element(self.own, j)
            fall, value = self._under(own, j)
            # For a normal prior and likelihood, this is (estimate - mean)² over the sum of their variances.
            statistic = 2 * correction * fall + _chi_squared(tail_probability(own, value))
            if statistic > critical and prior.optional:
                statistic = min(statistic, 2 * correction * self._under(_at_zero(own), j)[0])
            if statistic > critical:
                estimate, side = float(self.estimate[j]), "near"
                if self._has_no_maximum():
                    estimate, side = value, "above" if estimate > value else "below"
                yield j, Conflict(prior.parameter, prior.text, estimate, side, statistic)

    def against_bounds(self) -> Iterator[tuple[int, Conflict]]:
        """Find draws that pile up at a uniform prior's bound, past which a user's code may not be run."""
        if self.given.draws is None:
            return
        for j in self.lifted:
            element, prior = _element(self.own, j), self.given.priors[j]
            if element["kind"] not in (transforms.UNIFORM, transforms.LOG_UNIFORM):
                continue
            low, high, _ = element["arguments"].tolist()
            natural = (-1, 0, 1) if low in (-1, 0) and high == 1 else (0,)  # of a correlation, share or scale
            for bound, side in ((low, "below"), (high, "above")):
                distance = np.abs(self.given.draws[:, j] - bound)
                width = high - low if element["kind"] == transforms.UNIFORM else bound * math.log(high / low)
                is_at_bound = abs(self.estimate[j] - bound) < _AT_BOUND * width
                is_nearer = abs(self.estimate[j] - bound) < np.quantile(distance, FALSE_ALARMS)
                is_piled_up = distance.std() > _PILED_UP * distance.mean()
                if bound not in natural and is_at_bound and is_nearer and is_piled_up:
                    yield j, Conflict(prior.parameter, prior.text, bound, side, _chi_squared(0.0))

    def _under(self, prior: np.void, j: int) -> tuple[float, float]:
        """Maximise with one parameter under a prior. Return the fall in the rest, and that parameter."""
        elements = self.elements.copy()
        elements[elements["index"] == j] = prior
        starts = [np.where(np.arange(len(z)) == j, self.mode, z) for z in (self.start, self.summit)]
        z = max((self._climb(elements, start) for start in starts), key=lambda found: found[0])[1]
        _element(elements, j)["ignored"] = True
        return self.height - float(self._density(elements).at(z[None])[0]), float(_theta(elements, z)[j])

    def _off_plateaus(self) -> FloatArray:
        """Return the start, with each scale raised if that fits better: near 0 its log has no gradient."""
        density, z = self._density(self.elements), self.start.copy()
        for j in (j for j in self.lifted if self.given.priors[j].link == LOG):
            trials = z + np.outer(_RAISES, np.arange(len(z)) == j)
            z = trials[np.argmax(np.nan_to_num(density.at(trials), nan=-np.inf))]
        return z

    def _has_no_maximum(self) -> bool:
        """Say whether the likelihood is as high twice as far out, as when a term separates the outcomes."""
        further = 2 * self.summit - self.start
        return bool(self._density(self.elements).at(further[None])[0] > self.height - _LEVEL_GROUND)

    def _unit(self, j: int, link: int) -> float:
        """Return a step that suits a parameter: how far a unit of z moves it under its prior."""
        if link == LOG:
            return 1.0
        moved = self.mode + (np.arange(len(self.mode)) == j)
        return float(abs(_theta(self.own, moved)[j] - _theta(self.own, self.mode)[j])) or 1.0

    def _density(self, elements: np.ndarray) -> Density:
        return Density(self.given.target._replace(elements=elements), self.given.traits)

    def _climb(self, elements: np.ndarray, start: FloatArray) -> tuple[float, FloatArray]:
        density, z = self._density(elements), start.copy()
        return maximise(
            density.target, z, density.work(), BfgsState.empty(len(z), density.traits.has_gradient)
        ), z


def _element(elements: np.ndarray, j: int) -> np.void:
    """Return a view of the prior of theta[j]."""
    return elements[int(np.argmax(elements["index"] == j))]


def _at_zero(element: np.void) -> np.void:
    """Return a prior that holds a coefficient at 0."""
    held = element.copy()
    held["kind"], held["arguments"], held["constant"] = transforms.NORMAL, (0.0, 0.0, 0.0), 0.0
    return held


def _theta(elements: np.ndarray, z: FloatArray) -> FloatArray:
    theta = np.zeros((1, len(z)))
    transforms.constrain_each(elements, z[None].copy(), theta)
    return theta[0]


def _chi_squared(tail: float) -> float:
    return NormalDist().inv_cdf(max(float(tail) / 2, sys.float_info.min)) ** 2
