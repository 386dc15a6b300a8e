"""What the verbs that read a run share: loading and checking it, users' code, and a model by its name."""

import difflib
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from rjmcmc.comparison.labels import labelled
from rjmcmc.errors import InputError, refused_as, require
from rjmcmc.inference.progress import compile_notice
from rjmcmc.models.abilities import code_of
from rjmcmc.models.candidates import as_candidates, candidates_in
from rjmcmc.models.space import Candidates, ModelSpace
from rjmcmc.records import Run
from rjmcmc.registry import space_class
from rjmcmc.storage import validation
from rjmcmc.storage.reading import load

RunOrPath = Run | str | PathLike[str]


def open_run(source: RunOrPath, models: Any = None) -> tuple[Run, ModelSpace]:
    """Return a run, loading it if need be, with its candidates bound to its data.

    `models` supplies the code of users' models: the candidates, or the path of a file that defines them.
    """
    if not isinstance(source, Run | str | PathLike):
        raise InputError(f"Pass a run or the path of an archive, not a {type(source).__name__}.")
    run = source if isinstance(source, Run) else load(source)
    unsuited = f"The parts of {'this run' if source is run else source} do not suit one another. Fit again."
    with refused_as(unsuited):
        kind = space_class(run.candidates.get("kind"))
        if not (space := run.space):
            require(validation.data_is_sound(run))
            space = kind.restore(run.data, run.candidates)
            index = space.index
            widths = validation.Widths(len(index.names), index.prior_width, index.tally_width)
            require(validation.is_consistent(run, widths))
            for model, draws in run.all_draws().items():
                space.parameters(model, draws.take(slice(1)))  # which fails if a variable is missing
    if models is not None:
        with compile_notice():
            space = code_of(space).with_code(partial(_candidates_of, models), run.within)
    return run, space


def _candidates_of(models: Any) -> Candidates:
    return as_candidates(candidates_in(models) if isinstance(models, str | PathLike) else models)


def require_draws(run: Run) -> None:
    if not run.has_draws:
        raise InputError(
            "This run stopped during warm-up or under --max-calls, so it has no draws. "
            "`rjmcmc resume` finishes it."
        )


def sampled_model(run: Run, space: ModelSpace, name: str | int) -> int:
    """Return the index of a model that has draws of its own, given its name, label or unique size."""
    require_draws(run)
    wanted = " ".join(str(name).split())
    folded = [[known.casefold() for known in each.names] for each in (run, labelled(run, space))]
    for keys in (run.names, *folded, [str(size) for size in space.sizes]):
        matches = [j for j, key in enumerate(keys) if key in (wanted, wanted.casefold())]
        if len(matches) == 1:
            break
    else:
        near = difflib.get_close_matches(wanted, run.names, 1, cutoff=0)
        raise InputError(f"There is no model {name!r} in this run. Did you mean {near[0]!r}?")
    model = matches[0]
    if model not in run.within:
        reason = "the model prior excludes it" if run.log_prior[model] == -np.inf else "it was rarely visited"
        raise InputError(
            f"{run.names[model]!r} has no draws of its own, because {reason}. "
            "Fit again with a --model-prior that favours it."
        )
    return model


def only_model(run: Run) -> int:
    """Return the index of a lone candidate, which need not be named."""
    require_draws(run)
    if len(run.names) > 1:
        example = run.names[max(run.within, key=lambda model: run.visits.counts[..., model].sum(), default=0)]
        raise InputError(f"There are several candidates. Name one with --model, such as {example!r}.")
    return 0
