"""From runs to their models' probabilities and criteria."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from rjmcmc.api.open_run import RunOrPath, open_run
from rjmcmc.checks import flattened, whole_number
from rjmcmc.comparison.across_runs import Source, require_same_observations, together
from rjmcmc.comparison.columns import chosen_columns
from rjmcmc.comparison.folds import MAX_REFITS, Validation, with_folds
from rjmcmc.comparison.foreign import files_of, in_one_order
from rjmcmc.comparison.per_model import assess
from rjmcmc.comparison.single_run import ScoredRun, with_rows
from rjmcmc.errors import InputError, RjmcmcError
from rjmcmc.inference.executors import workers
from rjmcmc.models.space import ModelSpace
from rjmcmc.records import Note, Run
from rjmcmc.results.score import Score
from rjmcmc.storage.criteria import save_criteria
from rjmcmc.storage.foreign import ForeignDraws, is_foreign, read_draws


def score(
    *runs: RunOrPath | Sequence[RunOrPath],
    criteria: str | Sequence[str] | None = None,
    exact_loo: bool = False,
    folds: int | None = None,
    group: Any = None,
    data: Any = None,
    refits: int = 20,
    sensitivity: bool = False,
    join: str = "auto",
    keep_in: str | PathLike[str] | None = None,
    models: Any = None,
    jobs: int | None = None,
    executor: Any = None,
) -> Score:
    """Say which models the data support, and how well each predicts.

    Parameters
    ----------
    runs
        Results of `sample` or `load`, or paths: of archives, ArviZ netCDF, Stan CSV or NumPy files.
    criteria
        The columns to print: "all", or keys of a row. `to_dict` and `to_frame` always hold every one.
    exact_loo, folds
        Also cross-validate by refitting: without each row, or without each of this many folds.
    group, data
        A column, or a label for each row, whose groups are left out whole; and the table that has that
        column, if the models do not use it.
    refits
        The most rows of a model that are refitted because their Pareto k is too high. Past it, those
        rows come from 10-fold cross-validation. With 0, nothing is refitted.
    sensitivity
        Also fit with the coefficients' priors 10 times narrower and wider.
    join
        Which of other tools' files are the chains of one fit: "auto", by Stan's comments; "name", those whose
        names differ only in a last number; "all" or "none".
    keep_in
        The run's archive, to which the criteria are then added, so that they need not be worked out again.
    models
        For refitting users' own models: the candidates, or the file that defines them.
    jobs, executor
        Threads to use, by default one for each core; and a Dask client, or its address, for refits.
    """
    columns = chosen_columns(criteria)
    wanted = Validation(exact_loo, whole_number("refits", refits, 0, MAX_REFITS))
    ours, foreign = _opened(flattened(runs), models, join)
    sources = [*(Source.ours(*each) for each in ours), *map(Source.foreign, foreign)]
    notes = require_same_observations(sources) if len(sources) > 1 else []
    if foreign and (exact_loo or folds or group is not None or sensitivity):
        raise InputError(
            f"{files_of(foreign[0])} was fitted by another tool, so it cannot be refitted. Leave it out."
        )
    if sensitivity and len(sources) > 1:
        raise InputError("Sensitivity compares the models within one run. Score each run alone.")
    if keep_in is not None and (foreign or len(sources) > 1 or exact_loo or folds or group is not None):
        raise InputError("An archive keeps the usual criteria of its own run. Score it alone, with no folds.")
    with workers(jobs, executor) as pool:
        parts = [
            ScoredRun(
                run if len(sources) == 1 else with_rows(run),
                space,
                with_folds(wanted, run, folds, group, data),
                pool,
            )
            for *_, run, space in ours
        ]
        if sensitivity:
            parts[0].vary_priors(pool)
        list(pool.threads.map(assess, [fit for source in sources[len(ours) :] for fit in source.fits]))
        is_alone = len(sources) == 1 and parts
        found = parts[0].alone() if is_alone else together(sources, parts, notes)
    if keep_in is not None and not parts[0].is_restored:
        try:
            save_criteria(parts[0].to_keep(), parts[0].run.data.rows, keep_in)
        except RjmcmcError as error:  # which must not cost the result
            found.notes.append(Note(None, f"The criteria were not kept. {error}"))
    return Score(**vars(found), columns=columns)


def _opened(
    given: list[Any], models: Any, join: str
) -> tuple[list[tuple[str, str, Run, ModelSpace]], list[ForeignDraws]]:
    if not given:
        raise InputError("There is nothing to score. Pass a run, or the path of an archive.")

    ours = [item for item in given if not is_foreign(item)]
    labels = [
        f"run {j + 1}" if isinstance(item, Run) else Path(str(item)).stem for j, item in enumerate(ours)
    ]
    labels = [label if labels.count(label) == 1 else f"{label} ({j + 1})" for j, label in enumerate(labels)]
    opened = [
        (label, label if isinstance(item, Run) else str(item), *open_run(item, models))
        for label, item in zip(labels, ours, strict=True)
    ]
    foreign = read_draws([item for item in given if is_foreign(item)], join)
    return opened, in_one_order(foreign, opened[0][3].observed if opened else None)
