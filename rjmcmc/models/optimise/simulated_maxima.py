"""A regression's maximum log-likelihood for each of many simulated responses.

Terms that hold no parameter may be left out, so only differences between models of one family have meaning.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import kernel
from rjmcmc.models.g_prior import least_squares_maximum
from rjmcmc.models.optimise.bfgs import BfgsState, maximise
from rjmcmc.models.parameters import Parameters
from rjmcmc.models.priors.distributions import Normal
from rjmcmc.models.regression.likelihood import observed_places, packed
from rjmcmc.models.regression.sufficient_statistics import row_order, rows_of
from rjmcmc.models.simulation import Hypothesis
from rjmcmc.models.target import Target, Workspace
from rjmcmc.numerics.linear import clear
from rjmcmc.numerics.orthogonal import orthonormal

Maximiser = Callable[[FloatArray], FloatArray]  # from (simulation, row) responses to a value for each


def maximiser(model: Hypothesis) -> Maximiser:
    """Prepare to fit the model. Where that takes a search, it starts from the model's coefficients."""
    structure = model.structure
    basis, mapping = orthonormal(structure.mean.design.matrix(structure.data))
    if structure.family.is_normal and len(structure.predictors) == 1:
        return partial(_least_squares, basis, model.linear)
    return _by_bfgs(model, mapping)


def _least_squares(basis: FloatArray, centre: FloatArray, responses: FloatArray) -> FloatArray:
    n, residuals = len(basis), responses - centre
    residuals -= (residuals @ basis / n) @ basis.T
    return least_squares_maximum(np.einsum("si,si->s", residuals, residuals), n)


def _by_bfgs(model: Hypothesis, mapping: FloatArray) -> Maximiser:
    structure, count = model.structure, model.structure.count
    # Steps go along orthonormal columns, and in sigmas, so that no choice of units matters.
    unit = float(np.median(model.sigma)) if structure.family.additive_sd else 1.0
    steps = np.eye(count)
    steps[structure.mean.place, structure.mean.place] = unit * mapping
    elements = Parameters({f"step {j}": Normal(0, 1) for j in range(count)}).elements
    elements["ignored"] = True
    rows, links = rows_of(structure)._replace(constant=0.0), np.zeros(count, dtype=np.int64)
    target, traits = packed(structure, rows, elements, links, model.coefficients, steps)
    places = observed_places(structure.family, np.argsort(row_order(structure)))
    work, state = Workspace.empty(count, traits.scratch), BfgsState.empty(count, has_gradient=True)

    def maxima(responses: FloatArray) -> FloatArray:
        found = np.empty(len(responses))
        _maximise_each(target, np.ascontiguousarray(responses), places, np.zeros(count), work, state, found)
        return found

    return maxima


@kernel
def _maximise_each(
    target: Target,
    responses: FloatArray,
    places: IntArray,
    z: FloatArray,
    work: Workspace,
    state: BfgsState,
    found: FloatArray,
) -> None:
    for s in range(len(responses)):
        for j in range(len(places)):
            target.floats[places[j]] = responses[s, j]
        clear(z)
        found[s] = maximise(target, z, work, state)
