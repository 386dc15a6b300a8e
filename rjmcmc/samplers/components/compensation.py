"""Moving a shared parameter to make up for a change in the components.

A broad peak, or a planet of long period, can stand in for part of a baseline. It can then neither move nor
die unless the baseline moves with it.
"""

import math

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray
from rjmcmc.jit.decorators import inner_kernel, kernel
from rjmcmc.models.target import Target, Workspace
from rjmcmc.numerics.random import draw_index
from rjmcmc.samplers.components.state import (
    ComponentsBuffers,
    ComponentsState,
    Shape,
    copy_state,
    log_fit,
    refresh,
)

ELEMENT, CENTRE, STEP = range(
    3
)  # of a baseline: its place among the elements, and the z at which it is probed
CALLS = 6
_SHARE = 0.3  # of the proposals


@inner_kernel
def _best_z(
    target: Target, shape: Shape, cell: int, baseline: FloatArray, probe: ComponentsState, work: Workspace
) -> float:
    """Return the top of a parabola through three fixed values of the baseline, or NaN. Overwrites `probe`."""
    e, slope, curvature = int(baseline[ELEMENT]), 0.0, 0.0
    for side in (-1, 0, 1):
        probe.z[target.elements[e]["index"]] = baseline[CENTRE] + side * baseline[STEP]
        refresh(target.elements, e, e + 1, probe)
        fit = log_fit(target, shape, cell, probe, work)
        slope, curvature = slope + 0.5 * side * fit, curvature + (-fit if side else 2 * fit)
    return baseline[CENTRE] + baseline[STEP] * slope / curvature if 0 < curvature < math.inf else math.nan


@kernel
def compensate(
    rng: Generator,
    target: Target,
    shape: Shape,
    baselines: np.ndarray,
    cell: int,
    to: int,
    work: Workspace,
    buffers: ComponentsBuffers,
) -> float:
    """Now and then, move a baseline in `buffers.new` as far as its best value moved.

    The shift does not depend on the baseline itself, so its Jacobian is 1 and the way back undoes it.
    Returns the log prior ratio.
    """
    if rng.random() >= _SHARE:
        return 0.0
    baseline, probe = baselines[draw_index(rng, len(baselines))], buffers.probe
    copy_state(shape, cell, buffers.now, probe)
    before = _best_z(target, shape, cell, baseline, probe, work)
    copy_state(shape, to, buffers.new, probe)
    after, e = _best_z(target, shape, to, baseline, probe, work), int(baseline[ELEMENT])
    log_prior = refresh(target.elements, e, e + 1, buffers.new)
    buffers.new.z[target.elements[e]["index"]] += after - before
    return refresh(target.elements, e, e + 1, buffers.new) - log_prior
