"""The rows of a table as observations: each as often as its weight says, with its interval if censored."""

import re
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import InputError, ModelError
from rjmcmc.formulas import Response
from rjmcmc.formulas.arithmetic import Calculator, numbers
from rjmcmc.formulas.left_side import read_response
from rjmcmc.formulas.response import Censoring
from rjmcmc.formulas.syntax import Node, read
from rjmcmc.models.data import complete, every_row
from rjmcmc.models.response import OTHER_ENDS, checked_response, ordinal_response
from rjmcmc.records import Dataset
from rjmcmc.tables import Table
from rjmcmc.words import quote

MAX_OBSERVATIONS = 5_000_000  # that weights may add up to
_WRITTEN = re.compile(r"\|.*\(|^\s*(Surv|ordered|factor)\s*\(")
_LEFT, _EXACT, _RIGHT, _INTERVAL = -1, 0, 1, 2  # as in brms
_WORDS = {"left": _LEFT, "none": _EXACT, "right": _RIGHT, "interval": _INTERVAL}
# For each way to write censoring, what its numbers mean, and that in words.
_CODES = {
    "cens": (
        {code: code for code in _WORDS.values()},
        "Use left, none, right and interval, or -1, 0, 1 and 2",
    ),
    "right": (
        {0: _RIGHT, 1: _EXACT},
        "Use 1 for an event and 0 for censoring, or a test such as status == 2",
    ),
    "left": ({0: _LEFT, 1: _EXACT}, "Use 1 for an event and 0 for censoring, or a test such as status == 2"),
    "interval": (
        {0: _RIGHT, 1: _EXACT, 2: _LEFT, 3: _INTERVAL},
        "Use 0 for censoring on the right, 1 for an event, 2 for censoring on the left and 3 for an interval",
    ),
}


def response_in(text: str, has: Callable[[str], bool]) -> Response:
    """Read a column's name or, if `has` knows no such column, what could be a formula's left-hand side."""
    if isinstance(text, str) and _WRITTEN.search(text) and not has(text):
        return read_response(read(text)[1])
    return Response(text, text)


def observed_rows(
    table: Table,
    names: Iterable[str],
    text: Container[str],
    responses: Sequence[Response],
    ordinal: Sequence[bool],
) -> Dataset:
    """Read the named columns, for candidates that write one response in these ways and may be ordinal."""
    column = responses[0].column
    data = every_row(table, names, text, response=column)
    for censoring in dict.fromkeys(own.censoring for own in responses if own.censoring):
        data = _with_open_ends(data, column, censoring)
    data = weighted(complete(data), responses)
    if any(own.censoring for own in responses):
        data = _with_intervals(data, responses)
    if not any(ordinal):
        return checked_response(data, table, column)
    orders = {own.levels for own in responses if own.levels}
    if len(orders) > 1:
        raise ModelError(f"The candidates put the levels of {quote(column)} in different orders. Use one.")
    ranked = ordinal_response(data, table, column, orders.pop() if orders else ())
    if ranked is not data and not all(ordinal):
        raise ModelError(
            f"Only the order of {quote(column)} counts in an ordinal model, so the other families cannot be "
            "compared with it. Use the ordinal family for all, or write the levels as whole numbers."
        )
    return ranked


def weighted(data: Dataset, responses: Sequence[Response]) -> Dataset:
    """Write out each row as often as its weight says, so that all that follows treats them alike."""
    if not any(own.weights for own in responses):
        return data
    weights, *others = (_weights(data, own.weights) for own in responses)
    if any(np.any(other != weights) for other in others):
        raise ModelError(
            "The candidates weigh the rows differently, so they explain different data. Give them all the "
            "same weights()."
        )
    if not 0 < weights.sum() <= MAX_OBSERVATIONS:
        raise InputError(
            f"The weights add up to {weights.sum():,.0f}, but must count from 1 to {MAX_OBSERVATIONS:,} "
            "observations. For counts of successes and failures, write cbind(s, f)."
        )
    note = f"By their weights, the {len(data):,} rows stand for {weights.sum():,.0f} observations."
    written_out = complete(data.take(np.repeat(np.arange(len(data)), weights.astype(int))))
    return replace(
        data,
        columns=written_out.columns,
        rows=written_out.rows,
        levels=written_out.levels,
        notes=(*data.notes, note),
    )


def _weights(data: Dataset, node: Node | None) -> FloatArray:
    if node is None:
        return np.ones(len(data))
    weights = Calculator()(node, data, node)
    if (is_bad := (weights < 0) | (weights % 1 != 0)).any():
        raise InputError(
            f"Row {data.rows[is_bad.argmax()]} has a weight of {weights[is_bad][0]:g}, but weights() counts "
            "like rows, so it takes whole numbers from 0 up. For a variance of sigma^2/w, use "
            "--sigma '1 + offset(-log(w)/2)'."
        )
    return weights


def _with_open_ends(data: Dataset, response: str, censoring: Censoring) -> Dataset:
    """Make an interval's empty end infinite, so that its row is not dropped as incomplete."""
    if censoring.upper is None:
        return data
    lower, upper = numbers(data, response), numbers(data, censoring.upper)
    if censoring.style == "interval2":
        lower = np.where(np.isnan(lower) & np.isfinite(upper), -np.inf, lower)
    ends = {response: lower, censoring.upper: np.where(np.isnan(upper), np.inf, upper)}
    return replace(data, columns=data.columns | ends)


def _with_intervals(data: Dataset, responses: Sequence[Response]) -> Dataset:
    column = responses[0].column
    (y, other_ends), *others = (_intervals(data, own) for own in responses)
    for response, (_, own) in zip(responses[1:], others, strict=True):
        if np.any(own != other_ends):
            raise ModelError(
                f"{quote(responses[0].text)} and {quote(response.text)} censor row "
                f"{data.rows[np.argmax(own != other_ends)]} differently, so their likelihoods cannot be "
                "compared. Write the response alike in every candidate."
            )
    if np.all(other_ends == y):
        return data
    counts = {
        "on the left": np.sum(other_ends == -np.inf),
        "on the right": np.sum(other_ends == np.inf),
        "to an interval": np.sum(np.isfinite(other_ends) & (other_ends != y)),
    }
    if len(data) in (counts["on the left"], counts["on the right"]):
        raise InputError(
            f"In {quote(responses[0].text)} every row is censored on one side, which leaves nothing to fit. "
            "Surv() takes 1 for an event, and cens() takes 1 for a censored row."
        )
    note = f"Censored rows of {quote(column)}: {', '.join(f'{n:,} {how}' for how, n in counts.items() if n)}."
    uppers = {own.censoring.upper for own in responses if own.censoring}
    columns = {
        name: values
        for name, values in data.columns.items()
        if name not in uppers or np.isfinite(values).all()
    }
    columns |= {column: y, OTHER_ENDS.format(column): other_ends}
    return replace(data, columns=columns, notes=(*data.notes, note))


def _intervals(data: Dataset, response: Response) -> tuple[FloatArray, FloatArray]:
    """Return a finite end of each row's interval, and its other end."""
    y, censoring = numbers(data, response.column), response.censoring
    if censoring is None:
        return y, y
    upper = data.columns[censoring.upper] if censoring.upper else np.full(len(y), np.inf)
    if censoring.status is None:
        kinds = np.select([np.isinf(y), np.isinf(upper)], [_LEFT, _RIGHT], _INTERVAL)
        y = np.where(kinds == _LEFT, upper, y)
    else:
        kinds = _kinds(data, censoring.status, censoring.style)
    if (is_bad := (kinds == _INTERVAL) & (np.isinf(upper) | (upper < y))).any():
        i = is_bad.argmax()
        problem = "has no upper end" if np.isinf(upper[i]) else f"runs from {y[i]:g} down to {upper[i]:g}"
        way_out = (
            "Correct that row" if censoring.upper else "Name the column of upper ends, as in cens(c, y2)"
        )
        raise InputError(
            f"In {quote(response.text)}, the interval of row {data.rows[i]} {problem}. {way_out}."
        )
    return y, np.select([kinds == _LEFT, kinds == _RIGHT, kinds == _INTERVAL], [-np.inf, np.inf, upper], y)


def _kinds(data: Dataset, status: Node, style: str) -> FloatArray:
    codes, way_out = _CODES[style]
    if status.kind == "column" and status.value in data.levels and data.kinds.get(status.value) != "logical":
        values, labels = data.columns[status.value], data.levels[status.value]
        meanings = {j: _word(label) if style == "cens" else None for j, label in enumerate(labels)}
        way_out = way_out if style == "cens" else f"Write a test, such as {status.text} == 'dead'"
    else:
        values, labels = Calculator()(status, data, status), ()
        if style in ("right", "left") and set(values) <= {1, 2} and values.max() == 2:  # as R allows
            values = values - 1
        meanings = dict(codes)
    kinds = np.array([meanings.get(value) for value in values.tolist()], dtype=float)
    if np.isnan(kinds).any():
        i = np.isnan(kinds).argmax()
        shown = quote(labels[int(values[i])]) if labels else f"{values[i]:g}"
        raise InputError(
            f"{quote(status.text)} is {shown} in row {data.rows[i]}, which is no known code. {way_out}."
        )
    return kinds


def _word(label: str) -> int | None:
    """As in brms, the start of a word is enough."""
    return next((code for word, code in _WORDS.items() if word.startswith(label.lower())), None)
