"""The survey's steps, in order.

Too small a mixture can be worse by thousands in the log, and no move goes there and back. So each size up to
the least plausible one gets its own estimate, by bridge sampling. Too large a mixture only has spare
components, and is reached one size at a time.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.samplers.mixture.survey.bridging import bridged_size
from rjmcmc.samplers.mixture.survey.chains import SURE_ERRORS, SizeEvidence, size_of
from rjmcmc.samplers.mixture.survey.search import PILOT_SIZES, modes_by_size
from rjmcmc.samplers.mixture.survey.spare import log_factor_of_empties, next_size, with_empties
from rjmcmc.samplers.sampler import Executors, Streams, Tuning

if TYPE_CHECKING:
    from rjmcmc.samplers.mixture.sampler import MixtureSampler

_FEWEST_SWEEPS = 30  # at a size with spare components
_RIVAL = 7.0  # how far behind in log evidence a position may be, and still start a chain


def survey(sampler: "MixtureSampler", streams: Streams, most: int, executors: Executors) -> Tuning:
    """Return the log evidences of sizes 1 to `most`, their errors' covariance, and good places to start."""
    rng = streams(len(PILOT_SIZES))
    modes, borderline = modes_by_size(sampler, streams, rng, most, executors)
    top = len(modes)
    found: list[SizeEvidence] = []
    for own in reversed(modes):
        best = max((each.log_evidence for each in found), default=None)
        found.insert(0, bridged_size(sampler, rng, own, top, best))
    for k in range(2, top + 1):
        found[k - 1] = with_empties(found[k - 1], found[k - 2], k, sampler.rows)

    for k in range(top + 1, most + 1):
        below, guess = found[-1], log_factor_of_empties(k, sampler.rows)
        if k > top + 1:
            guess = below.log_evidence - found[-2].log_evidence
        # A larger size costs more, and matters less.
        sweeps = max(_FEWEST_SWEEPS, sampler.survey_length * top // k)
        found.append(next_size(sampler, rng, k, below, guess, sweeps))
        if k == top + 1 and borderline:
            # A large error here most often means that the last component is spare after all.
            own_modes = bridged_size(sampler, rng, borderline.pop(0), k, None, most_attempts=1)
            if _is_better(bridged := with_empties(own_modes, below, k, sampler.rows), found[-1]):
                found[-1], top = bridged, k

    # A size above `top` inherits the errors of those from `top` up to itself.
    size = np.arange(1, most + 1)
    inherits = (size[:, None] == size) | ((size >= top) & (size[:, None] > size))
    return {
        "log_evidence": np.array([each.log_evidence for each in found]),
        "evidence_covariance": (inherits * [each.variance for each in found]) @ inherits.T,
        "starts": _starts(sampler, found),
    }


def _is_better(bridged: SizeEvidence, stepped: SizeEvidence) -> bool:
    """A bridge that finds surely more evidence has a mode that the chain on two sizes missed."""
    least = bridged.log_evidence - SURE_ERRORS * math.sqrt(bridged.variance)
    return bridged.variance < stepped.variance or least > stepped.log_evidence + math.sqrt(stepped.variance)


def _starts(sampler: "MixtureSampler", found: list[SizeEvidence]) -> FloatArray:
    ends = [end for each in found for end in each.ends]
    best = max(end.least_log_evidence for end in ends)
    starts = [end.position for end in ends if end.least_log_evidence >= best - _RIVAL]
    return np.array([sampler.padded(each, max(map(size_of, starts))) for each in starts])
