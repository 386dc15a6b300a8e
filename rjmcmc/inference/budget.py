"""Keeping a run within `max_calls`. Chains only make sweeps that are affordable even at their dearest."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from rjmcmc.errors import InputError
from rjmcmc.inference.driver import Driver
from rjmcmc.inference.settings import FEWEST_SWEEPS
from rjmcmc.models.calls import OutOfCalls, at_most, calls_left
from rjmcmc.records import ChainGroup

Lengths = dict[ChainGroup, int]
_SPARE_SHARE = 0.05  # of the calls, for maximising once the chains have ended


@contextmanager
def limited(max_calls: int | None, made: int = 0) -> Iterator[None]:
    """Allow what is left of the calls. Only work that a result cannot do without runs into this limit."""
    try:
        with at_most(math.inf if max_calls is None else max_calls - made):
            yield
    except OutOfCalls:
        raise InputError(
            f"{max_calls:,} likelihood calls are too few for this run. Raise --max-calls."
        ) from None


def affordable(driver: Driver, wanted: Lengths) -> Lengths:
    """Return lengths as far towards those wanted as the calls surely reach; none if they are spent."""
    if driver.settings.max_calls is None or not wanted:
        return wanted
    left, now = calls_left() - _SPARE_SHARE * driver.settings.max_calls, driver.lengths()
    if _most_calls(driver, wanted) <= left:
        return wanted
    is_starting = min(now.values()) < FEWEST_SWEEPS
    if is_starting:  # every group needs a few draws before any has more
        wanted = {group: FEWEST_SWEEPS for group, length in now.items() if length < FEWEST_SWEEPS}

    # In so many steps that none adds more than a sweep to a chain.
    steps = max(length - now[group] for group, length in wanted.items())
    if steps <= 0:
        return {}

    def part(step: int) -> Lengths:
        return {group: now[group] + (length - now[group]) * step // steps for group, length in wanted.items()}

    taken = bisect_right(range(1, steps + 1), left, key=lambda step: _most_calls(driver, part(step)))
    if is_starting and not taken:
        raise OutOfCalls
    return part(taken) if taken else {}


def _most_calls(driver: Driver, wanted: Mapping[ChainGroup, int]) -> float:
    """Return the most calls that reaching some lengths can take, with the outputs at the draws then kept."""
    total, draws = 0.0, driver.settings.draws
    for group, now in driver.lengths().items():
        plan, length = driver.plans[group], max(now, wanted.get(group, now))
        total += (length - now) * driver.sampler.of_group(group).most_calls_a_sweep(plan.log_prior)
        if plan.keeps_draws:
            total += min(max(length, 0), draws)
        if plan.keeps_draws and driver.groups[group][0].kept_by_model is not None:
            total += min(max(length, 0), draws * len(plan.log_prior))
    return driver.settings.chains * total
