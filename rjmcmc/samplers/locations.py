"""Proposals for a set of locations of unknown size, such as changes or knots (Green 1995).

Locations are whole numbers, called sites. `bounds[:count + 2]` holds them in order, between the sites of the
two ends, which never move. Each proposal writes new bounds, and returns their count, which is NO_MOVE if
there are none, and the log of the chance of the way back over that of the way there.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.jit.decorators import inline_kernel, inner_kernel, kernel
from rjmcmc.numerics.random import accepts, draw_category, draw_index

NO_MOVE = -1
BIRTH_OR_DEATH, PAIR, SPLIT_OR_MERGE, SHIFT, RELOCATE = range(5)
USUAL_SHARES = (0.5, 0.1, 0.1, 0.2, 0.1)  # of each kind of move
_EVEN_SHARE = 0.25  # of new locations, which ignore the guide


class Moves(NamedTuple):
    cumulative_shares: FloatArray
    chance: FloatArray  # that each site is proposed for a new location
    cumulative_chance: FloatArray
    gap: int  # the least between two bounds
    most: int  # locations
    reach: int  # the longest step


def moves_of(guide: FloatArray, gap: int, most: int, shares: tuple[float, ...] = USUAL_SHARES) -> Moves:
    """`guide` has a weight for every site, the ends included. It affects only the speed."""
    chance = np.full(len(guide), 1 / len(guide))
    if guide.any():
        chance = _EVEN_SHARE * chance + (1 - _EVEN_SHARE) * guide / guide.sum()
    return Moves(np.cumsum(shares), chance, np.cumsum(chance), gap, most, max(gap, len(guide) // 4))


def are_valid(bounds: FloatArray, last: int, gap: int) -> bool:
    """Say whether stored bounds are safe to move from."""
    return bool(
        np.all(bounds % 1 == 0) and np.all(np.diff(bounds) >= gap) and (bounds[0], bounds[-1]) == (0, last)
    )


def with_count(rng: Generator, known: IntArray, count: int, gap: int) -> IntArray:
    """Return bounds with so many locations: as many known ones as can be kept, and others at random."""
    last = int(known[-1])
    kept = rng.permutation(known[1:-1])[:count]
    inner = np.sort(np.concatenate([kept, rng.integers(gap, last - gap + 1, count - len(kept))]))
    # Push apart any that are too close, first to the right and then back from the end.
    steps = gap * np.arange(1, count + 1)
    spare = np.minimum(np.maximum.accumulate(np.maximum(inner - steps, 0)), last - gap * (count + 1))
    return np.concatenate([[0], spare + steps, [last]]).astype(np.int64)


@kernel
def propose(
    rng: Generator, moves: Moves, bounds: IntArray, count: int, proposed: IntArray
) -> tuple[int, float]:
    """Each move is as likely as its reverse. `proposed` needs room for two locations past the most."""
    kind, grows = draw_category(rng, moves.cumulative_shares), rng.random() < 0.5
    for j in range(count + 2):
        proposed[j] = bounds[j]
    if kind == BIRTH_OR_DEATH:
        new, log_ratio = _birth(rng, moves, proposed, count) if grows else _death(rng, moves, proposed, count)
    elif kind == PAIR and grows:
        new, log_ratio = _birth_of_pair(rng, moves, proposed, count)
    elif kind == PAIR:
        new, log_ratio = _death_of_pair(rng, moves, proposed, count)
    elif kind == SPLIT_OR_MERGE:
        new, log_ratio = _split(rng, moves, proposed, count) if grows else _merge(rng, moves, proposed, count)
    elif kind == SHIFT:
        new, log_ratio = _shift(rng, moves, proposed, count)
    else:
        new, log_ratio = _relocate(rng, moves, proposed, count)
    for j in range(new + 1):
        if proposed[j + 1] - proposed[j] < moves.gap:
            return NO_MOVE, 0.0
    return new if new <= moves.most else NO_MOVE, log_ratio


@inline_kernel
def keeps_count(rng: Generator, log_prior: FloatArray, log_filled: FloatArray, old: int, new: int) -> bool:
    """Accept moves that were made under a prior with its gaps filled, for the prior that has them."""
    return accepts(rng, (log_prior[new] - log_filled[new]) - (log_prior[old] - log_filled[old]))


@inner_kernel
def _birth(rng: Generator, moves: Moves, bounds: IntArray, count: int) -> tuple[int, float]:
    site = _draw_site(rng, moves)
    _insert(bounds, count, site)
    return count + 1, -math.log((count + 1) * moves.chance[site])


@inner_kernel
def _death(rng: Generator, moves: Moves, bounds: IntArray, count: int) -> tuple[int, float]:
    if count == 0:
        return NO_MOVE, 0.0
    site = _remove(bounds, count, 1 + draw_index(rng, count))
    return count - 1, math.log(count * moves.chance[site])


@inner_kernel
def _relocate(rng: Generator, moves: Moves, bounds: IntArray, count: int) -> tuple[int, float]:
    if count == 0:
        return NO_MOVE, 0.0
    old, new = _remove(bounds, count, 1 + draw_index(rng, count)), _draw_site(rng, moves)
    _insert(bounds, count - 1, new)
    return count, math.log(moves.chance[old] / moves.chance[new])


@inner_kernel
def _shift(rng: Generator, moves: Moves, bounds: IntArray, count: int) -> tuple[int, float]:
    if count == 0:
        return NO_MOVE, 0.0
    bounds[1 + draw_index(rng, count)] += _draw_step(rng, moves) * (1 if rng.random() < 0.5 else -1)
    return count, 0.0


@inner_kernel
def _birth_of_pair(rng: Generator, moves: Moves, bounds: IntArray, count: int) -> tuple[int, float]:
    """Add two neighbours, such as the ends of a short segment, neither of which would stay alone."""
    first = _draw_site(rng, moves)
    if rng.random() < 0.5:
        second = _draw_site(rng, moves)
    else:
        second = first + _draw_step(rng, moves) * (1 if rng.random() < 0.5 else -1)
    if second == first or not 0 < second < bounds[count + 1]:
        return NO_MOVE, 0.0
    place = _insert(bounds, count, min(first, second))
    if _insert(bounds, count + 1, max(first, second)) != place + 1:
        return NO_MOVE, 0.0
    return count + 2, -math.log((count + 1) * _chance_of_pair(moves, first, second))


@inner_kernel
def _death_of_pair(rng: Generator, moves: Moves, bounds: IntArray, count: int) -> tuple[int, float]:
    if count < 2:
        return NO_MOVE, 0.0
    place = 1 + draw_index(rng, count - 1)
    first, second = _remove(bounds, count, place), _remove(bounds, count - 1, place)
    return count - 2, math.log((count - 1) * _chance_of_pair(moves, first, second))


@inner_kernel
def _chance_of_pair(moves: Moves, first: int, second: int) -> float:
    """Either may have been drawn first."""
    by_step = (moves.chance[first] + moves.chance[second]) * _chance_of_step(moves, abs(second - first)) / 4
    return moves.chance[first] * moves.chance[second] + by_step


@inner_kernel
def _split(rng: Generator, moves: Moves, bounds: IntArray, count: int) -> tuple[int, float]:
    """Put a location on each side of one that goes."""
    if count == 0:
        return NO_MOVE, 0.0
    place, left, right = 1 + draw_index(rng, count), _draw_step(rng, moves), _draw_step(rng, moves)
    site = bounds[place]
    if site - left <= bounds[place - 1] or site + right >= bounds[place + 1]:
        return NO_MOVE, 0.0
    bounds[place] = site - left
    _insert(bounds, count, site + right)
    return count + 1, -math.log(_split_over_merge(moves, left, right))


@inner_kernel
def _merge(rng: Generator, moves: Moves, bounds: IntArray, count: int) -> tuple[int, float]:
    if count < 2:
        return NO_MOVE, 0.0
    place = 1 + draw_index(rng, count - 1)
    width = bounds[place + 1] - bounds[place]
    left = 1 + draw_index(rng, width - 1)
    if width < 2 or max(left, width - left) > moves.reach:
        return NO_MOVE, 0.0
    _remove(bounds, count, place + 1)
    bounds[place] += left
    return count - 1, math.log(_split_over_merge(moves, left, width - left))


@inner_kernel
def _split_over_merge(moves: Moves, left: int, right: int) -> float:
    """A merge draws evenly from the sites between the two. Both have as many places to choose from."""
    return _chance_of_step(moves, left) * _chance_of_step(moves, right) * (left + right - 1)


@inner_kernel
def _draw_step(rng: Generator, moves: Moves) -> int:
    """Draw a length that is uniform in its log, which suits a sharp location and a vague one."""
    return min(moves.reach, int(math.exp(rng.random() * math.log(moves.reach + 1))))


@inner_kernel
def _chance_of_step(moves: Moves, step: int) -> float:
    return math.log1p(1 / step) / math.log(moves.reach + 1) if step <= moves.reach else 0.0


@inner_kernel
def _draw_site(rng: Generator, moves: Moves) -> int:
    threshold, low, high = rng.random(), 0, len(moves.chance) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if moves.cumulative_chance[middle] <= threshold else (low, middle)
    return low


@inner_kernel
def _insert(bounds: IntArray, count: int, site: int) -> int:
    """Add a location, and return its place."""
    place = count + 1
    bounds[place + 1] = bounds[place]
    while place > 1 and bounds[place - 1] > site:
        bounds[place] = bounds[place - 1]
        place -= 1
    bounds[place] = site
    return place


@inner_kernel
def _remove(bounds: IntArray, count: int, place: int) -> int:
    """Take a location out, and return its site."""
    site = bounds[place]
    for j in range(place, count + 1):
        bounds[j] = bounds[j + 1]
    return site
