"""Checking what is asked of the sampler."""

from dataclasses import replace

from rjmcmc.checks import chosen_seed, positive_number, whole_number
from rjmcmc.errors import InputError
from rjmcmc.records import MAX_CHAINS, MAX_DRAWS, MAX_KEPT_DRAWS, MAX_SWEEPS, Run, Settings

FEWEST_SWEEPS = _FEWEST_DRAWS = 20
_MOST_CALLS = 10**15


def new_target(
    run: Run,
    usual_cap: int,
    sweeps: int | None,
    precision: float | None,
    cap: int | None,
    max_calls: int | None,
) -> Settings:
    old, made = run.settings, run.sweeps // run.settings.chains
    if sweeps is not None and precision is not None:
        raise InputError("sweeps fixes the length, so precision has no use beside it. Give one of them.")
    precision = old.precision if precision is None else precision
    new = checked_settings(old.seed, old.chains, old.draws, precision, sweeps, cap, max_calls)
    if max_calls is not None and run.likelihood_calls is None:
        raise InputError("This run has no count of likelihood calls. Use max_sweeps.")
    new = replace(new, max_calls=new.max_calls or old.max_calls)
    if new.max_sweeps < made:
        raise InputError(f"Each chain has already made {made:,} sweeps. Give a larger total.")
    if sweeps is None and cap is None:
        new = replace(new, max_sweeps=max(usual_cap, old.max_sweeps))
    return new


def checked_spacing(seconds: float | None) -> float | None:
    return None if seconds is None else positive_number("checkpoint_seconds", seconds)


def checked_settings(
    seed: int | None,
    chains: int,
    draws: int,
    precision: float,
    sweeps: int | None,
    max_sweeps: int | None,
    max_calls: int | None = None,
) -> Settings:
    if sweeps is not None and max_sweeps is not None:
        raise InputError("sweeps fixes the length, so max_sweeps has no use beside it. Give one of them.")
    sweeps = None if sweeps is None else whole_number("sweeps", sweeps, FEWEST_SWEEPS, MAX_SWEEPS)
    cap = sweeps or (MAX_SWEEPS if max_sweeps is None else max_sweeps)
    cap = whole_number("max_sweeps", cap, FEWEST_SWEEPS, MAX_SWEEPS)
    chains, draws = (
        whole_number("chains", chains, 1, MAX_CHAINS),
        whole_number("draws", draws, _FEWEST_DRAWS, MAX_DRAWS),
    )
    if chains * draws > MAX_KEPT_DRAWS:
        raise InputError(
            f"chains times draws is {chains * draws:,}; the most is {MAX_KEPT_DRAWS:,}. Keep fewer."
        )
    seed = chosen_seed(seed)
    max_calls = None if max_calls is None else whole_number("max_calls", max_calls, 1, _MOST_CALLS)
    return Settings(seed, chains, draws, positive_number("precision", precision, 1), sweeps, cap, max_calls)
