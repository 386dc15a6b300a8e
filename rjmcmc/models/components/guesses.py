"""The `starts` of `Components`, in which a column has a value for each part that is guessed."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import ModelError
from rjmcmc.models.components.layout import Layout
from rjmcmc.models.custom.guesses import guesses_of, listed_starts


def guesses_by_cell(model: str, layout: Layout, starts: Any) -> dict[int, FloatArray]:
    """Return (guess, parameter) z for each cell that has any, with NaN where nothing was guessed."""
    by_cell = defaultdict(list)
    for start in listed_starts(model, starts):
        cell, labelled = _labelled(model, layout, start)
        by_cell[cell].append(labelled)
    found = {cell: guesses_of(model, layout.parameters(cell), own) for cell, own in by_cell.items()}
    return {cell: guesses for cell, guesses in found.items() if guesses is not None}


def _labelled(model: str, layout: Layout, start: Mapping[str, Any]) -> tuple[int, dict[str, Any]]:
    labelled, cell = dict(start), 0
    for kind, stride in zip(layout.kinds, layout.strides, strict=True):
        count = kind.counts[0]
        for name in filter(start.__contains__, kind.columns):
            values = np.ravel(np.array(labelled.pop(name), dtype=object))
            labelled |= {f"{name}[{j + 1}]": value for j, value in enumerate(values)}
            count = max(count, len(values))
        if count > kind.counts[-1]:
            raise ModelError(
                f"A start of {model!r} has {count} parts, and counts allows {kind.counts[-1]}. Give fewer."
            )
        cell += count * stride
    return cell, labelled
