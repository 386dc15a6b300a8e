"""Whether the parts of an archive fit together.

Checksums show only that a file is as it was written, and compiled code checks no index.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rjmcmc.records import MAX_CHAINS, MAX_DRAWS, MAX_KEPT_DRAWS, MAX_SWEEPS, Draws, Run


class Widths(NamedTuple):
    """The sizes that a run's candidates lead one to expect."""

    models: int
    prior: int
    tallies: int


def data_is_sound(run: Run) -> bool:
    data = run.data
    return (
        data.rows.ndim == 1
        and data.columns[run.response].ndim == 1
        and all(len(values) == len(data) for values in data.columns.values())
        and all(_are_indices(data.columns[name], len(levels)) for name, levels in data.levels.items())
    )


def is_consistent(run: Run, widths: Widths) -> bool:
    """Say whether the settings, counts and draws have the expected sizes."""
    return all(_settings(run)) and all(_counts(run, widths)) and all(_draws(run, widths))


def _are_indices(values: np.ndarray, count: int) -> bool:
    return bool(np.all((values >= 0) & (values < count)))


def _settings(run: Run) -> Iterator[bool]:
    own = run.settings
    sweeps = own.max_sweeps if own.sweeps is None else own.sweeps
    yield all(type(value) is int for value in (own.seed, own.chains, own.draws, sweeps, own.max_sweeps))
    yield own.seed >= 0 and own.precision > 0 and 0 < sweeps <= own.max_sweeps <= MAX_SWEEPS
    yield 0 < own.chains <= MAX_CHAINS and 0 < own.draws <= min(MAX_DRAWS, MAX_KEPT_DRAWS // own.chains)


def _counts(run: Run, widths: Widths) -> Iterator[bool]:
    models, chains = widths.models, run.settings.chains
    yield len(run.names) == models and all(isinstance(name, str) for name in run.names)
    counted: list[tuple[np.ndarray, int]] = [
        (visits.counts, models) for visits in (run.visits, run.balanced) if visits
    ]
    priors = [(visits.log_prior, models) for visits in (run.visits, run.balanced) if visits]
    priors.append((run.state["log_prior"], widths.prior))
    yield (run.tallies is not None) == bool(widths.tallies and run.has_draws)
    if run.tallies is not None:
        counted.append((run.tallies, widths.tallies))
    for counts, kinds in counted:
        yield counts.ndim == 3 and counts.shape[::2] == (chains, kinds) and counts.min() >= 0
    for log_prior, count in priors:
        yield log_prior.shape == (count,) and np.isfinite(log_prior.max())
    for evidence in filter(None, (run.evidence, run.ladder)):
        yield all(values.shape == (models,) for values in vars(evidence).values())
    yield all(0 <= mode.model < models for mode in run.modes)
    for group in run.state.get("chain_groups", {}).values():
        yield len(group) == chains and len({chain["sweeps"] for chain in group}) == 1


def _draws(run: Run, widths: Widths) -> Iterator[bool]:
    for model, draws in run.all_draws().items():
        yield draws.model.ndim == 2 and draws.model.dtype.kind == "i" and draws.model.size > 0
        yield draws.chains == run.settings.chains and _are_indices(draws.model, widths.models)
        yield model is None or bool(np.all(draws.model == model))
        yield _shapes_agree(draws, len(run.data))


def _shapes_agree(draws: Draws, rows: int) -> bool:
    shape = draws.model.shape
    return all(values.shape[:2] == shape for values in draws.variables.values()) and all(
        values.shape in ((*shape, 1), (*shape, rows)) for values in draws.outputs
    )
