"""The next highest peaks of a rugged density, however little mass they hold."""

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.numerics.circular import wrapped_where
from rjmcmc.samplers.adaptation.coverage import Findings
from rjmcmc.samplers.adaptation.modes import maximised
from rjmcmc.samplers.proposal.laplace import Mode, laplace_factor

_CLIMBS_A_PEAK = 3
_HEAVY_TAIL, _NEAR = 10.0, 3.0  # times the fall that a normal would have; in widths


def runners_up(findings: Findings, most: int) -> FloatArray:
    """Maximise from the particles of SMC's hotter stages, which had not yet given those peaks up."""
    density, best = findings.modes.density, findings.modes.found[0]
    points = np.concatenate([population.passed for population in findings.populations])
    heights, peaks = density.at(points), list[Mode]()

    def on_slopes(mode: Mode) -> BoolArray:
        falls = np.maximum(mode.log_density - heights, 0)
        return mode.distances(points) ** 2 < _NEAR**2 + 2 * _HEAVY_TAIL * falls

    is_left = ~on_slopes(best)
    for _ in range(_CLIMBS_A_PEAK * most):
        if len(peaks) == most or not is_left.any():
            break
        chosen = np.flatnonzero(is_left)[np.argmax(heights[is_left])]
        height, z, widths = maximised(density, points[chosen].copy(), [])
        z, is_left[chosen] = wrapped_where(density.angles, z), False
        if all(known.distance(z) > _NEAR for known in (best, *peaks)):
            peaks.append(Mode(z, height, laplace_factor(density, z, height, widths), density.angles))
            is_left &= ~on_slopes(peaks[-1])
    return np.reshape([peak.centre for peak in peaks], (-1, density.dimension))
