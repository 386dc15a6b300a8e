"""A response that is written in words or has ordered levels, and where a dataset keeps its censoring."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import InputError
from rjmcmc.formulas.syntax import spell, write_number
from rjmcmc.records import Dataset
from rjmcmc.tables import Table
from rjmcmc.tables.cells import as_number
from rjmcmc.words import quote, quote_all

_SUCCESS = {"yes", "y", "true", "t", "success", "present", "positive", "case", "1"}
_FAILURE = {"no", "n", "false", "f", "failure", "absent", "negative", "control", "0"}


_MOST_LISTED = 10  # levels in a message
# The names of the columns that are added beside a response.
OTHER_ENDS, LEVELS = "other end of {}", "level of {}"


def other_ends_of(data: Dataset, response: str) -> FloatArray | None:
    """If any row is censored, return where each one's interval ends. The response is its other end.

    That is the response itself in an exact row, and infinite in one that is censored on the left or right.
    """
    return data.columns.get(OTHER_ENDS.format(response))


def levels_of(data: Dataset, response: str) -> dict[str, float]:
    """Return an ordinal response's levels from the lowest, each with the number that stands for it."""
    if labels := data.levels.get(LEVELS.format(response)):
        return {label: float(rank) for rank, label in enumerate(labels, start=1)}
    return {write_number(score): score for score in np.unique(data.columns[response]).tolist()}


def given_formulas(**right_sides: str | None) -> dict[str, str]:
    """Keep those of the parameters' formulas that were given."""
    return {name: text for name, text in right_sides.items() if text is not None}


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
            "Name a column of numbers, or of two labels such as yes and no. If its values have an order, use "
            "the ordinal family."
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


def ordinal_response(data: Dataset, table: Table, response: str, order: Sequence[str]) -> Dataset:
    """Number the levels from 1, unless they are whole numbers in their own order. Unused ones are dropped."""
    values, codes = np.unique(data.columns[response], return_inverse=True)
    is_text = response in data.levels
    labels = [data.levels[response][int(x)] if is_text else write_number(x) for x in values]
    if order:
        places = _places(labels, order, data, response, codes)
    elif is_text and not (table.is_ranked(response) or table.kind(response) == "logical"):
        example = ", ".join(map(repr, labels[:_MOST_LISTED]))
        raise InputError(
            f"The response {quote(response)} is in words, whose order is not known. Write it as "
            f"ordered({spell(response)}, levels = c({example})), with the levels reordered from the lowest."
        )
    else:
        places = list(range(len(labels)))
    ranked = [labels[j] for j in np.argsort(places)]
    ranks, name = np.argsort(np.argsort(places))[codes].astype(float), LEVELS.format(response)
    if not is_text and places == sorted(places) and np.all((values >= 0) & (values % 1 == 0)):
        return data
    note = f"The levels of {quote(response)} count as 1 to {len(ranked)}: {quote_all(ranked)}."
    return replace(
        data,
        columns=data.columns | {response: ranks + 1, name: ranks},
        levels={key: own for key, own in data.levels.items() if key != response} | {name: ranked},
        notes=(*data.notes, note),
    )


def _places(
    labels: list[str], order: Sequence[str], data: Dataset, response: str, codes: IntArray
) -> list[int]:
    """Find each label among those that the user listed, as text or else as a number."""
    numbers, places = [as_number(label) for label in order], []
    for j, label in enumerate(labels):
        if label in order:
            places.append(order.index(label))
        elif as_number(label) is not None and as_number(label) in numbers:
            places.append(numbers.index(as_number(label)))
        else:
            raise InputError(
                f"Column {quote(response)}, row {data.rows[np.argmax(codes == j)]}: {quote(label)} is not "
                f"among the levels {quote_all(order)}. Add it in its place, or correct that row."
            )
    return places
