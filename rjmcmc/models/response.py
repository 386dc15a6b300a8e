"""A response with two outcomes, which may be written in words."""

from dataclasses import replace

import numpy as np

from rjmcmc.errors import InputError
from rjmcmc.records import Dataset
from rjmcmc.tables import Table

_SUCCESS = {"yes", "y", "true", "t", "success", "present", "positive", "case", "1"}
_FAILURE = {"no", "n", "false", "f", "failure", "absent", "negative", "control", "0"}


def has_two_outcomes(table: Table, response: str) -> bool:
    """Say whether a response is all 0 and 1, or is labels, which `checked_response` holds to two."""
    if table.kind(response) == "text":
        return True
    values = table.numbers(response)
    return bool(np.all((values == 0) | (values == 1) | np.isnan(values)))


def checked_response(data: Dataset, table: Table, response: str) -> Dataset:
    """Turn a response with two labels into 0 and 1, and say which is the success. Refuse other text."""
    if response not in data.levels:
        return data
    labels = list(data.levels[response])
    words = [label.casefold() for label in labels]
    if table.has_order(response) and len(labels) == 2:
        success = [False, True]  # as in R, a factor's first level is the failure
    elif set(words) <= _SUCCESS | _FAILURE and len(set(words) & _FAILURE) <= 1 + bool(set(words) & _SUCCESS):
        success = [word in _SUCCESS for word in words]
    elif len(set(words)) == 2:
        success = [word == max(words) for word in words]
    else:
        raise InputError(
            f"The response {response!r} is text with {len(labels)} different values, such as {labels[0]!r}. "
            "Name a column of numbers, or of two labels such as yes and no."
        )
    values = np.array(success, dtype=float)[data.columns[response].astype(int)]
    successes = (
        " or ".join(repr(label) for label, won in zip(labels, success, strict=True) if won) or "nothing"
    )
    return replace(
        data,
        columns=data.columns | {response: values},
        levels={name: levels for name, levels in data.levels.items() if name != response},
        notes=(*data.notes, f"In {response!r}, {successes} is the success, 1; the rest is 0."),
    )
