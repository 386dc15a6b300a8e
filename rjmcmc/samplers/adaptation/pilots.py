"""Pilot chains that adapt a model's proposal and step sizes. Both are frozen before any draw is kept."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.models.calls import calls_left, calls_made
from rjmcmc.models.density import Density
from rjmcmc.numerics.convergence import ess_bulk
from rjmcmc.samplers.kernels.differences import difference_gradients
from rjmcmc.samplers.model_list.evidence import bridge, log_weights
from rjmcmc.samplers.model_list.sweep import (
    HAMILTONIAN,
    JUMP,
    LOCAL_MOVES,
    LOG_P,
    LOG_Q,
    MOVES,
    NOISE,
    Jumps,
    Z,
)
from rjmcmc.samplers.model_list.tuning import MOST_THINNING, ModelListKernel, ModelTuning
from rjmcmc.samplers.proposal.fit import refitted, refitted_either_way, reweighted
from rjmcmc.samplers.proposal.t_mixture import TMixture, united

_STAY = Jumps(np.zeros(1), np.zeros(1), np.ones(1), stays=True)
_PILOTS, _STAGES, _MOST_KEPT = 4, 5, 1500
_NANOSECONDS = 2e10  # that the pilots may take, by the cost that the model declares
_NANOSECONDS_A_DRAW = 4e5
_NANOSECONDS_WITH_A_START, _FIRST_SHARE = 5e8, 0.15  # for a mixed model; that of its first round
_PILOTS_SHARE, _THRIFT = 0.4, 4  # of a limit on calls; how many times shorter frugal pilots start
_LONG_TAILS_BUDGET = 3  # times that
_DRAWS_TO_REFIT = 30  # for each parameter
_MOST_ADAPTED_MODES = 4
_STRAY_SLACK = 20.0  # in log weight: within this of the evidence, a point belongs to a known mode
_WIDE, _CARE = 0.3, 10  # an sd of z that may hide a long tail; times the usual pilots' ESS, if so
_COVERED_SLACK, _MINOR_WEIGHT = 2, 0.15  # in log weight; the first weight of a mode that is not covered
_MINOR_ROUNDS, _FEWEST_MINOR_DRAWS = (1, 2, 4, 8), 20
_MOST_ROUNDS, _GAIN = 10, 2  # the latter is how fast a log step size follows its acceptance rate
_AMPLE_ACCEPTANCE, _SMALL_GAIN = 0.7, 0.05  # of the independence sampler; in mean log proposal density
_EVALUATIONS, _EVALUATIONS_WITH_GRADIENT = 3, 12  # in a sweep

# Importance sampling's efficiency on new data, above which tuning is kept, and below which it is of no use.
_READAPT_DRAWS, _EFFICIENT, _HOPELESS = 400, 0.3, 0.01
_PROBE_SDS, _PROBE_SLACK = 5.0, 3.0  # how far out a wider posterior is looked for; its rise in log weight

# The share of sweeps with local moves.
_LEAST_RATE, _LEAST_RATE_IN_LONG_TAILS, _RATE_SLOPE, _NO_NEED = 0.05, 0.5, 2, 0.75  # with a gradient
_RATE_TIMES_ACCEPTANCE = 0.15  # without

# Split HMC on gradients by differences.
_FEWEST_FOR_DIFFERENCES = 16  # parameters; with fewer, a proposal of several components does as well
_DIFFERENCE_ROUNDS, _FEWEST_DIFFERENCE_ROUNDS = (20, 40, 80, 160, 320, 640), 3  # in sweeps
_USELESS_STEP = 0.02  # as beside a jump in the likelihood, or an edge
_LEAST_DIFFERENCE_RATE, _DIFFERENCE_RATE_SLOPE = 0.01, 0.15
_TRAJECTORIES_A_DRAW = 0.7  # at most, at first
_LAST_ROUND, _DRAWS_WORTH_ONE = 5, 4  # times the round before it; kept draws, at first, for an effective one


class _Length(NamedTuple):
    """A number of sweeps, or of effective draws, that grows with the dimension."""

    least: int
    a_parameter: float

    def at(self, dimension: int) -> int:
        return self.least + int(self.a_parameter * dimension)


_SHORT, _LONG = _Length(40, 0.25), _Length(100, 1)  # the first round and the ESS wanted, with a gradient
_SHORT_BLIND, _LONG_BLIND = _Length(200, 20), _Length(400, 30)  # and without
_LONG_BY_DIFFERENCES = _Length(50, 0.75)


def warm_up(rng: Generator, density: Density, proposal: TMixture) -> ModelTuning:
    """Adapt to a posterior, given Laplace's approximations at its modes, the largest first."""
    if len(proposal.weights) == 1 or not density.traits.has_gradient:
        return _adapted(rng, density, proposal)
    # In many dimensions, joint pilots would visit a minor mode too seldom to learn its shape.
    tuned = _adapted(rng, density, proposal.component(0))
    for c in range(1, len(proposal.weights)):
        centre = proposal.centres[[c]]
        if _is_covered(tuned, centre, density.at(centre), _COVERED_SLACK)[0]:
            continue
        component = proposal.component(c)
        if len(tuned.proposal.weights) < _MOST_ADAPTED_MODES:
            component = _minor_mode(rng, tuned, component)
        tuned = replace(
            tuned, proposal=united([tuned.proposal, component], np.array([1 - _MINOR_WEIGHT, _MINOR_WEIGHT]))
        )
    if len(tuned.proposal.weights) == 1:
        return tuned
    positions, sweeps = _pilots(rng, tuned), _LONG.at(density.dimension)
    tuned, paths, acceptance = _round(
        rng, replace(tuned, steps=np.append(1.0, tuned.steps[1:])), positions, sweeps
    )
    tuned = replace(tuned, proposal=reweighted(tuned.proposal, paths[..., Z:].reshape(-1, density.dimension)))
    positions[:, LOG_Q] = tuned.proposal.log_density(positions[:, Z:])
    return _finished(rng, tuned, positions, 2 * sweeps, acceptance)


def readapt(rng: Generator, tuned: ModelTuning) -> ModelTuning | None:
    """Carry tuning over to slightly different data, adapting if need be; None if the posterior has left."""
    if tuned.density.traits.noise:  # importance sampling says little of so many dimensions
        return _adapted(rng, tuned.density, tuned.proposal)
    points = tuned.proposal.draw(rng, _READAPT_DRAWS)
    logs = tuned.density.at(points) - tuned.proposal.log_density(points)
    weights = np.exp(logs - logs.max()) if logs.max() > -np.inf else np.eye(len(logs))[0]
    efficiency = weights.sum() ** 2 / (weights @ weights) / len(weights)
    if efficiency > _EFFICIENT and not _has_widened(tuned, points):
        return tuned
    if len(tuned.proposal.weights) > 1 and efficiency < _HOPELESS:
        return None
    return _adapted(rng, tuned.density, tuned.proposal)


def _has_widened(tuned: ModelTuning, points: FloatArray) -> bool:
    """Look far out along each parameter, since the proposal's own draws cannot show what lies beyond them.

    Leaving out a group's only row frees its effect, yet all the draws of the old proposal still fit well.
    """
    centre, steps = points.mean(axis=0), _PROBE_SDS * np.diag(points.std(axis=0))
    probes = np.vstack([centre, centre + steps, centre - steps])
    logs = tuned.density.at(probes) - tuned.proposal.log_density(probes)
    return bool(logs[1:].max() > logs[0] + _PROBE_SLACK)


def _pilots(rng: Generator, tuned: ModelTuning) -> FloatArray:
    return np.array([tuned.start(rng) for _ in range(_PILOTS)])


def _is_covered(tuned: ModelTuning, points: FloatArray, log_densities: FloatArray, slack: float) -> BoolArray:
    return log_densities - tuned.proposal.log_density(points) < tuned.log_evidence + slack


def _minor_mode(rng: Generator, known: ModelTuning, component: TMixture) -> TMixture:
    """Fit a component to short pilots that start in it, leaving out draws that stray to the known modes."""
    density = known.density
    tuned = ModelTuning(density, component, np.append(1.0, known.steps[1:]))
    positions = _pilots(rng, tuned)
    for calls in _MINOR_ROUNDS:
        paths = []
        for _ in range(calls):
            tuned, path, _ = _round(rng, tuned, positions, _SHORT.at(density.dimension))
            paths.append(path.reshape(-1, positions.shape[1]))
            strayed = _is_covered(known, positions[:, Z:], positions[:, LOG_P], _STRAY_SLACK)
            positions[strayed] = _pilots(rng, tuned)[strayed]
        kept = np.concatenate(paths)
        points = kept[~_is_covered(known, kept[:, Z:], kept[:, LOG_P], _STRAY_SLACK), Z:]
        if len(points) > _FEWEST_MINOR_DRAWS:
            tuned = replace(tuned, proposal=refitted(tuned.proposal, points, density.gradients(points)))
            positions[:, LOG_Q] = tuned.proposal.log_density(positions[:, Z:])
    return tuned.proposal


def _allowed_calls(density: Density) -> float:
    return _PILOTS_SHARE * min(density.traits.most_calls, calls_left())


def _by_differences(rng: Generator, density: Density, proposal: TMixture) -> ModelTuning | None:
    """Adapt with split HMC among the local moves; None if it is too dear, or its steps collapse."""
    d, allowed = density.dimension, _allowed_calls(density)
    tuned = ModelTuning(density, proposal, np.array([1, *(move.first_step(d) for move in LOCAL_MOVES)]))
    tuned.steps[NOISE] = 0.0
    if _PILOTS * sum(_DIFFERENCE_ROUNDS[:_FEWEST_DIFFERENCE_ROUNDS]) * tuned.evaluations > allowed / 2:
        return None
    positions, began = _pilots(rng, tuned), calls_made()
    for done, sweeps in enumerate(_DIFFERENCE_ROUNDS, 1):
        tuned, paths, acceptance = _round(rng, tuned, positions, sweeps)
        draws, inverse_factor = np.ascontiguousarray(paths[..., Z:]), tuned.proposal.inverses()[0]
        gradients = np.zeros(draws.shape)
        for chain, own in zip(draws, gradients, strict=True):
            difference_gradients(density.target, chain, inverse_factor, own, density.work())
        tuned = replace(tuned, proposal=refitted_either_way(tuned.proposal, draws, gradients))
        positions[:, LOG_Q] = tuned.proposal.log_density(positions[:, Z:])
        if done >= _FEWEST_DIFFERENCE_ROUNDS:
            if tuned.steps[HAMILTONIAN] < _USELESS_STEP:
                return None
            if np.nan_to_num(ess_bulk(paths[..., LOG_P:])).min() > _LONG_BY_DIFFERENCES.at(d):
                break
        if 3 * (calls_made() - began) > allowed:  # the next round would be as long as all so far
            break
    # A trajectory costs as much as hundreds of jumps, each of which also serves the evidence.
    rate = max(_LEAST_DIFFERENCE_RATE, _DIFFERENCE_RATE_SLOPE * (_NO_NEED - acceptance))
    tuned = _measured(rng, tuned, positions, _LAST_ROUND * sweeps, rate)
    # So short a round may overrate the thinning many times. The run starts short, and is extended.
    return replace(
        tuned, thinning=math.ceil(min(tuned.thinning / _DRAWS_WORTH_ONE, _TRAJECTORIES_A_DRAW / rate))
    )


def _adapted(rng: Generator, density: Density, proposal: TMixture) -> ModelTuning:
    """Run rounds of doubling length, refitting the proposal after each, until that gains little."""
    is_large = density.traits.is_opaque and density.dimension >= _FEWEST_FOR_DIFFERENCES
    if is_large and (found := _by_differences(rng, density, proposal)):
        return found
    d, has_gradient = density.dimension, density.traits.has_gradient
    steps = [move.first_step(d) if move.suits(density.traits) else 0.0 for move in LOCAL_MOVES]
    tuned = ModelTuning(density, proposal, np.append(1.0, steps))
    positions = _pilots(rng, tuned)
    sweeps, enough = (_SHORT.at(d), _LONG.at(d)) if has_gradient else (_SHORT_BLIND.at(d), _LONG_BLIND.at(d))
    if _may_have_long_tails(tuned):
        enough *= _CARE
    cost = (
        (density.traits.cost + 2 * d * d)
        * (_EVALUATIONS_WITH_GRADIENT if has_gradient else _EVALUATIONS)
        * _PILOTS
    )
    budget = _NANOSECONDS
    if density.traits.is_frugal:
        sweeps, enough = sweeps // _THRIFT, enough // _THRIFT
    if (calls := _allowed_calls(density)) < math.inf:
        budget = min(budget, calls * density.traits.cost)
        sweeps = int(np.clip(_FIRST_SHARE * budget / cost, 2 * _STAGES, sweeps))
    if density.traits.start is not None:
        cost, budget = density.traits.cost * tuned.evaluations * _PILOTS, _NANOSECONDS_WITH_A_START
        if _may_have_long_tails(tuned):
            budget *= _LONG_TAILS_BUDGET
        sweeps = int(np.clip(_FIRST_SHARE * budget / cost, 2 * _STAGES, sweeps))
        if _PILOTS * sweeps < _DRAWS_TO_REFIT * d:  # so much data that Laplace's approximation is the better
            tuned, _, acceptance = _round(rng, tuned, positions, sweeps)
            return _finished(rng, tuned, positions, sweeps, acceptance)
    for done in range(_MOST_ROUNDS):
        tuned, paths, acceptance = _round(rng, tuned, positions, sweeps)
        draws = paths[..., Z : Z + d]
        ess = np.nan_to_num(ess_bulk(paths[..., LOG_P : Z + d])).min() if d else np.inf
        gradients = density.gradients(draws.reshape(-1, d)) if has_gradient else None
        better = refitted(tuned.proposal, draws, gradients, long_tails=density.traits.start is not None)
        gain = better.log_density(draws[:, ::4].reshape(-1, d)).mean() - paths[:, ::4, LOG_Q].mean()
        settled = ess > enough and (
            acceptance > _AMPLE_ACCEPTANCE or gain < _SMALL_GAIN + d * (d + 3) / (4 * ess)
        )
        tuned = replace(tuned, proposal=better)
        positions[:, LOG_Q] = better.log_density(positions[:, Z : Z + d])
        if done and (settled or 4 * sweeps * cost > budget):
            break
        sweeps *= 2
    if density.traits.start is not None:  # thinned pilots could not show how little thinning is needed
        sweeps = min(sweeps, _MOST_KEPT)
    return _finished(rng, tuned, positions, sweeps, acceptance)


def _may_have_long_tails(tuned: ModelTuning) -> bool:
    """The log of a loosely known scale has one. It takes long pilots, which a cheap model affords."""
    traits, widths = tuned.density.traits, np.linalg.norm(tuned.proposal.factors, axis=2)
    is_affordable = traits.start is not None or (traits.has_gradient and traits.is_cheap)
    return is_affordable and bool(widths.max() > _WIDE)


def _round(
    rng: Generator, tuned: ModelTuning, positions: FloatArray, sweeps: int, adapt: bool = True
) -> tuple[ModelTuning, FloatArray, float]:
    """Return new step sizes, the pilots' thinned paths, and the share of fresh draws that were accepted."""
    kept, total = [], np.zeros((MOVES, 2))
    stride = math.ceil(sweeps / _MOST_KEPT)
    for _ in range(_STAGES):
        kernel, tally = ModelListKernel([tuned]), np.zeros((MOVES, 2))
        paths = np.zeros((_PILOTS, sweeps // _STAGES, positions.shape[1]))
        for position, path in zip(positions, paths, strict=True):
            tally += kernel.advance(rng, _STAY, position, path)
        kept.append(paths[:, ::stride, : positions.shape[1] - tuned.density.traits.noise].copy())
        total += tally
        if adapt:
            excess = tally[1:, 1] / np.maximum(tally[1:, 0], 1) - [move.acceptance for move in LOCAL_MOVES]
            steps = np.minimum(
                tuned.steps[1:] * np.exp(_GAIN * excess), [move.largest_step for move in LOCAL_MOVES]
            )
            tuned = replace(tuned, steps=np.append(1.0, steps))
    return tuned, np.concatenate(kept[adapt:], axis=1), total[JUMP, 1] / total[JUMP, 0]


def _finished(
    rng: Generator, tuned: ModelTuning, positions: FloatArray, sweeps: int, acceptance: float
) -> ModelTuning:
    """Set how often local moves are made, then measure the mixing and the evidence."""
    # Where fresh draws are often taken, the dearer local moves are needed only to leave the tails.
    if tuned.density.traits.has_gradient:
        least = _LEAST_RATE_IN_LONG_TAILS if _may_have_long_tails(tuned) else _LEAST_RATE
        rate = max(least, _RATE_SLOPE * (_NO_NEED - acceptance))
    else:
        least = _LEAST_RATE_IN_LONG_TAILS if _may_have_long_tails(tuned) else 0.0
        rate = max(least, _RATE_TIMES_ACCEPTANCE / max(acceptance, 1e-3))
    tuned = _measured(rng, tuned, positions, sweeps, min(rate, 1.0))
    if tuned.density.traits.is_opaque:
        return tuned
    # A dear model starts short, and the stopping rule extends it.
    affordable = math.ceil(_NANOSECONDS_A_DRAW / (tuned.density.traits.cost * tuned.evaluations))
    return replace(tuned, thinning=min(tuned.thinning, affordable))


def _measured(
    rng: Generator, tuned: ModelTuning, positions: FloatArray, sweeps: int, rate: float
) -> ModelTuning:
    tuned = replace(tuned, steps=np.append(rate, tuned.steps[1:]))
    _, paths, _ = _round(rng, tuned, positions, sweeps, adapt=False)
    ess = np.nan_to_num(ess_bulk(paths[..., Z : Z + tuned.density.dimension]), nan=1.0).min()
    log_evidence, _ = bridge(log_weights(paths))
    thinning = math.ceil(np.clip(_PILOTS * sweeps / ess, 2, MOST_THINNING))
    return replace(tuned, thinning=thinning, log_evidence=log_evidence)
