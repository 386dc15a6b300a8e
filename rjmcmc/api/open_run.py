"""What the commands that read a run share: its draws, a model by its name, and the notes on it."""

import difflib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rjmcmc.errors import InputError
from rjmcmc.inference.stopping import Diagnosis
from rjmcmc.models.space import ModelSpace
from rjmcmc.records import Note, Run
from rjmcmc.results.labels import short_labels
from rjmcmc.words import counted


def require_draws(run: Run) -> None:
    if not run.has_draws:
        raise InputError("This run stopped during warm-up, so it has no draws. `rjmcmc resume` finishes it.")


def labels_of(run: Run, space: ModelSpace) -> dict[str, str]:
    """Return what is printed for each model's name."""
    return short_labels(run.names[: len(space.index.reported)], space.index.names_are_formulas)


def labelled(run: Run, space: ModelSpace) -> Run:
    """Return the run with its models under their short labels, for whatever only prints their names."""
    labels = labels_of(run, space)
    return replace(run, names=tuple(labels.get(name, name) for name in run.names))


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


def run_notes(run: Run, space: ModelSpace, diagnosis: Diagnosis) -> Iterator[Note]:
    """Yield what a reader of any result of this run should know."""
    if not run.finished:
        yield Note(None, "This is a checkpoint of an unfinished run. `rjmcmc resume` finishes it.")
    elif diagnosis.failures:
        option = "--sweeps or --precision" if run.settings.sweeps else "--max-sweeps"
        yield Note(None, f"Not converged: {'; '.join(diagnosis.failures[:3])}. Resume with {option}.")
    if run.data.dropped:
        rows = counted(run.data.dropped, "row")
        yield Note(None, f"{rows} with an empty cell in a used column left out of every candidate.")
    yield from (Note(None, text) for text in run.data.notes)
    yield from (*space.notes, *run.notes)
