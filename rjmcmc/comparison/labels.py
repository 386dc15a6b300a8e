"""Short labels for models whose names would crowd a table, a sentence or a figure."""

from collections.abc import Sequence
from dataclasses import replace

from rjmcmc.comparison.probabilities import probabilities, reported
from rjmcmc.inference.stopping import estimated_probabilities
from rjmcmc.models.space import ModelSpace
from rjmcmc.records import Run

_LONGEST_FORMULA = 14  # beside which the usual columns still fit a terminal
_LONGEST_NAME = 24  # of the user's own choosing, which says more than a label could


def short_labels(names: Sequence[str], all_formulas: bool = False, prefix: str = "M") -> dict[str, str]:
    """Return what to print for each name: itself, or a label such as M2 for the second model.

    If one formula needs a label then all get one, so that they read alike. No label is another's name.
    """
    if len(names) == 1:  # there is nothing to tell it from
        return {names[0]: names[0]}
    formulas = {name for name in names if all_formulas or "~" in name}
    crowded = any(len(name) > _LONGEST_FORMULA for name in formulas)
    taken = {name.casefold() for name in names}
    while any(f"{prefix}{place}".casefold() in taken for place in range(1, len(names) + 1)):
        prefix += prefix[0]
    return {
        name: f"{prefix}{place}" if (crowded and name in formulas) or len(name) > _LONGEST_NAME else name
        for place, name in enumerate(names, 1)
    }


def labels_of(run: Run, space: ModelSpace) -> dict[str, str]:
    """Return what is printed for each model's name. Labels count down the table."""
    models = list(space.index.reported)
    if space.index.is_ranked and (found := estimated_probabilities(run, space)):
        models = reported(space, probabilities(run, space, found)[0])
    return short_labels([run.names[model] for model in models], space.index.names_are_formulas)


def labelled(run: Run, space: ModelSpace) -> Run:
    """Return the run with its models under their short labels, for whatever only prints their names."""
    labels = labels_of(run, space)
    return replace(run, names=tuple(labels.get(name, name) for name in run.names))
