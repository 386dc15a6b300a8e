"""Informed moves among subsets, under the surrogate. The mathematics is in docs/methods/subsets.md."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import inner_kernel, kernel
from rjmcmc.numerics.random import draw_index
from rjmcmc.samplers.subsets.subset import Gaussian, Subset, Terms, flip, log_odds

_FEWEST_SWAPS, _SWAPS_A_TRY = 2, 0.125
_GRAIN = 2.0**-24  # of a tally, so that its sums are exact in any order


class Flips(NamedTuple):
    chances: FloatArray  # that a sweep tries to add each term
    cumulative_chances: FloatArray
    sure: IntArray  # the terms whose chance is 1
    hazards: FloatArray  # the cumulative -log(1 - chance) of the rest
    swaps: int  # in a sweep
    set_starts: IntArray  # in the next, of each set of terms that are flipped together
    set_terms: IntArray
    set_rates: FloatArray  # cumulative, of tries in a sweep

    @classmethod
    def of(cls, chances: FloatArray, sets: Sequence[Sequence[int]], rates: FloatArray) -> "Flips":
        return cls(
            chances,
            np.cumsum(chances),
            np.flatnonzero(chances == 1),
            np.cumsum(-np.log1p(-np.where(chances == 1, 0.0, chances))),
            _FEWEST_SWAPS + int(_SWAPS_A_TRY * chances.sum()),
            np.cumsum([0, *map(len, sets)]),
            np.array([term for terms in sets for term in terms], dtype=np.int64),
            np.cumsum(rates),
        )

    @property
    def most_flipped(self) -> int:
        return int(np.diff(self.set_starts).max(initial=2))


@kernel
def _first_above(cumulative: FloatArray, value: float) -> int:
    low, high = 0, len(cumulative)
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if cumulative[middle] > value else (middle + 1, high)
    return low


@inner_kernel
def _draw_from(rng: Generator, cumulative: FloatArray) -> int:
    return _first_above(cumulative[:-1], rng.random() * cumulative[-1])


@inner_kernel
def _neighbourhood(rng: Generator, flips: Flips, subset: Subset, turns: IntArray) -> int:
    """List, in a random order, each term that is in, and each other one with its chance. Return the count."""
    count = 0
    for term in flips.sure:
        turns[count], count = term, count + 1
    for term in subset.terms[: subset.terms[-1]]:
        if flips.chances[term] < 1:
            turns[count], count = term, count + 1
    term = _first_above(flips.hazards, rng.standard_exponential())
    while term < len(flips.hazards):  # a Poisson process, which skips the many that are not chosen
        if not subset.is_in[term]:
            turns[count], count = term, count + 1
        term = _first_above(flips.hazards, flips.hazards[term] + rng.standard_exponential())
    for i in range(1, count):
        j = draw_index(rng, i + 1)
        turns[i], turns[j] = turns[j], turns[i]
    return count


@inner_kernel
def _propose_several(
    rng: Generator, flips: Flips, subset: Subset, joint: int, turns: IntArray
) -> tuple[int, float]:
    """List a set's terms, or two to swap. Return their number, and the reverse proposal over this one."""
    if rng.random() * (flips.swaps + joint) < joint:
        chosen = _draw_from(rng, flips.set_rates)
        start, count = flips.set_starts[chosen], flips.set_starts[chosen + 1] - flips.set_starts[chosen]
        for i in range(count):
            turns[i] = flips.set_terms[start + i]
        return count, 1.0
    into = _draw_from(rng, flips.cumulative_chances)
    if subset.is_in[into] or not subset.terms[-1]:
        return 0, 1.0
    out = subset.terms[draw_index(rng, subset.terms[-1])]
    turns[0], turns[1] = out, into
    return 2, flips.chances[out] / flips.chances[into]


@kernel
def add_delete_swap(
    rng: Generator,
    terms: Terms,
    gaussian: Gaussian,
    flips: Flips,
    eagerness: float,
    subset: Subset,
    turns: IntArray,
    inclusion: FloatArray,
) -> None:
    """Scan a random neighbourhood (Liang, Livingstone and Griffin 2022), and try swaps and joint flips.

    Either may come first, so that the whole is reversible. `eagerness` multiplies each acceptance
    probability. Unless it is empty, `inclusion` gains a Rao-Blackwellised estimate for each term.
    """
    joint = math.ceil(flips.set_rates[-1]) if len(flips.set_rates) else 0
    scan_phase = draw_index(rng, 2)
    for phase in range(2):
        is_scan = phase == scan_phase
        for turn in range(_neighbourhood(rng, flips, subset, turns) if is_scan else flips.swaps + joint):
            if is_scan:
                flipped, chance = turns[turn : turn + 1], flips.chances[turns[turn]]
                reverse = chance if subset.is_in[turns[turn]] else 1 / chance
            else:
                count, reverse = _propose_several(rng, flips, subset, joint, turns)
                if not count:
                    continue
                flipped = turns[:count]
            odds = math.exp(log_odds(rng, terms, gaussian, subset, flipped))
            if is_scan and len(inclusion):
                # A term that is out is seen only with its chance, which the weight makes up for.
                share = 1 / (1 + odds) if subset.is_in[flipped[0]] else reverse / (1 + 1 / odds)
                inclusion[flipped[0]] += _GRAIN * math.floor(share / _GRAIN + 0.5)
            threshold = rng.random()
            if threshold < eagerness and threshold < eagerness * odds * reverse:
                flip(terms, gaussian, subset, flipped)
