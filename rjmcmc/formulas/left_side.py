"""Reading the left-hand side of a formula, with what brms adds after a bar and what R's Surv() holds."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rjmcmc.errors import InputError
from rjmcmc.formulas.arithmetic import FACTORS, LOGICAL, Calculator, require_arithmetic
from rjmcmc.formulas.response import Censoring, Response, Step
from rjmcmc.formulas.syntax import Node, matched, read
from rjmcmc.records import Dataset
from rjmcmc.words import quote

_CALLS = {
    "I": [], "sqrt": [Step("power", 0.5)],
    "log2": [Step("log"), Step("times", 1 / math.log(2))],
    "log10": [Step("log"), Step("times", 1 / math.log(10))],
} | {name: [Step(name)] for name in ("log", "log1p", "logit", "exp")}  # fmt: skip
_SURVIVAL_TYPES = {"right": 2, "left": 2, "interval2": 2, "interval": 3}  # and how many columns each takes


def read_response(node: Node) -> Response:
    if node.bare().kind != "bar":
        return replace(_without_additions(node), text=node.text)
    left, right, *more = node.bare().parts
    additions = right.parts if right.kind == "sum" and set(right.value) == {"+"} else (right,)
    kinds = {each.value for each in additions if each.calls(*_ADDITIONS)}
    if more or node.bare().value != ("|",) or len(kinds) < len(additions):
        raise InputError(
            f"The response {quote(node.text)} cannot be read. After the bar write trials(n), se(s), "
            "weights(w) or cens(c), joined by +."
        )
    response = read_response(left)
    for each in additions:
        response = _ADDITIONS[each.value](response, each, node.text)
    if response.standard_errors is None:
        return replace(response, text=node.text)
    kept = " + ".join(each.text for each in additions if not each.calls("se"))
    return replace(response, text=f"{left.text} | {kept}" if kept else left.text)


def _without_additions(node: Node) -> Response:
    text, node = node.text, node.bare()
    if node.calls("cbind"):
        return _successes_and_failures(text, node)
    if node.calls("p", "prop", "proportion"):
        return _counts(text, node.parts[0], node.parts[1:])
    if node.calls("Surv"):
        return _survival(text, node)
    if node.calls("ordered") or (node.calls("factor") and len(node.parts) > 1):
        return _ordered(text, node)
    if node.calls(*FACTORS):
        raise InputError(
            f"Write the response {quote(text)} as its column alone. One of 0 and 1, or of two labels, is "
            "Bernoulli; for ordered levels write ordered(y)."
        )
    require_arithmetic(node)
    if len(node.columns()) != 1:
        raise InputError(
            f"The response {quote(text)} must name one column, once. Work it out as a column of the table, "
            "or write logit(y), 'y | trials(n)', or an offset() on the right."
        )
    idle = (Step("add", 0), Step("times", 1), Step("power", 1))
    steps = tuple(step for step in _steps(node) if step not in idle)
    if not all(math.isfinite(step.by) and step.by for step in steps):
        raise InputError(f"The response {quote(text)} cannot be undone. Check the numbers in it.")
    return Response(text, node.columns()[0], steps=steps)


def _with_trials(response: Response, call: Node, text: str) -> Response:
    if response.standard_errors is not None:
        raise InputError(f"The response {quote(text)} cannot be read. Counts of successes take no se().")
    return replace(response, trials=_counts(text, read(response.text)[1].bare(), call.parts).trials)


def _with_standard_errors(response: Response, call: Node, text: str) -> Response:
    errors, *options = (part.text.replace("sigma=", "") for part in call.parts)
    if options in (["TRUE"], ["T"], ["1"]):
        raise InputError(
            f"For a residual sd beside the standard errors, write '{response.text} | se({errors})' and add "
            "(1 | study) on the right, where the column study has a different label in each row."
        )
    columns, is_plain = call.parts[0].columns(), response.trials is None and response.standard_errors is None
    if is_plain and options in ([], ["FALSE"], ["F"], ["0"]) and columns and response.column not in columns:
        require_arithmetic(call.parts[0])
        return replace(response, standard_errors=errors)
    raise InputError(
        f"The response {quote(text)} cannot be read. Write 'y | se(s)', where s is another column that holds "
        "the standard errors, or 'y | se(sqrt(v))' for variances."
    )


def _with_weights(response: Response, call: Node, text: str) -> Response:
    if len(call.parts) > 1 or response.weights or response.column in call.columns():
        raise InputError(
            f"The response {quote(text)} cannot be read. Write 'y | weights(w)', where w is another column "
            "that counts the like rows."
        )
    require_arithmetic(call.parts[0])
    return replace(response, weights=call.parts[0])


def _with_censoring(response: Response, call: Node, text: str) -> Response:
    given = matched(call, ("x", "y2"))
    if given is None or "x" not in given or response.censoring:
        raise InputError(
            f"The response {quote(text)} cannot be read. Write 'y | cens(c)', or 'y | cens(c, y2)' for "
            "intervals that end at y2."
        )
    require_arithmetic(given["x"])
    return replace(response, censoring=Censoring("cens", given["x"], _upper(response, given.get("y2"), text)))


_ADDITIONS = {
    "trials": _with_trials,
    "se": _with_standard_errors,
    "weights": _with_weights,
    "cens": _with_censoring,
}


def _survival(text: str, node: Node) -> Response:
    given = matched(node, ("time", "time2", "event", "type")) or {}
    style = given.pop("type").value if "type" in given else "right"
    if style == "counting" or (style == "right" and len(given) == 3):
        raise InputError(
            f"{quote(text)} has times of entry, which cannot be fitted. For intervals within which the "
            "event happened, add type='interval'."
        )
    if "time" not in given or (len(given) != _SURVIVAL_TYPES.get(style) and len(node.parts) > 1):
        raise InputError(
            f"The response {quote(text)} cannot be read. Write Surv(time, status), "
            "Surv(time, status, type='left') or Surv(lower, upper, type='interval2')."
        )
    response, *rest = (
        read_response(given["time"]),
        *(given[key] for key in ("time2", "event") if key in given),
    )
    upper = _upper(response, rest.pop(0), text) if style.startswith("interval") else None
    for status in rest:
        require_arithmetic(status)
    all_events = None if upper else read("1")[1]
    return replace(response, censoring=Censoring(style, rest[0] if rest else all_events, upper))


def _upper(response: Response, node: Node | None, text: str) -> str | None:
    if node is None:
        return None
    upper = read_response(node)
    if upper != Response(upper.text, upper.column, steps=response.steps) or upper.column == response.column:
        raise InputError(
            f"In {quote(text)}, the intervals' upper ends must be another column, transformed as the "
            "response is."
        )
    return upper.column


def _ordered(text: str, node: Node) -> Response:
    given = matched(node, ("x", "levels"), by_name=("ordered",)) or {}
    name, levels = given.get("x", node), given.get("levels")
    labels = [own.value if own.kind == "string" else own.text for own in levels.parts] if levels else []
    is_listed = levels and levels.calls("c") and not levels.columns() and len(set(labels)) == len(labels)
    is_ordered = node.calls("ordered") or given.get("ordered", node).text in ("TRUE", "T", "1")
    if name.kind != "column" or (levels and not is_listed) or not is_ordered:
        raise InputError(
            f"The response {quote(text)} cannot be read. Write ordered(y, levels = c('low', 'medium', "
            "'high')), with each level once."
        )
    return Response(text, name.value, levels=tuple(labels))


def _successes_and_failures(text: str, node: Node) -> Response:
    successes, *rest = (part.bare() for part in node.parts)
    if successes.kind == "column" and len(rest) == 1:
        failures = rest[0]
        if failures.kind == "column" and failures != successes:
            total = f"{successes.text} + {failures.text}"
            return Response(text, successes.value, total, failures=failures.value)
        if failures.kind == "sum" and failures.value == ("-",) and failures.parts[1] == successes:
            return _counts(text, successes, failures.parts[:1])
    raise InputError(
        f"The response {quote(text)} cannot be read. Write cbind(s, f) or cbind(s, n - s), with columns "
        "of successes, failures and trials."
    )


def _counts(text: str, successes: Node, rest: Sequence[Node]) -> Response:
    if successes.kind == "column" and len(rest) == 1 and rest[0] != successes:
        trials = rest[0]
        if trials.kind == "column":
            return Response(text, successes.value, trials.value)
        if trials.kind == "number" and trials.value >= 1 and trials.value.is_integer():
            return Response(text, successes.value, int(trials.value))
    raise InputError(
        f"The response {quote(text)} cannot be read. Write counts as 'y | trials(n)', where y is a column "
        "and n another, or a whole number above 0."
    )


@np.errstate(all="ignore")
def _steps(node: Node) -> list[Step]:
    """Return the steps from the one column in `node` outwards."""
    if node.kind == "column":
        return []
    if node.kind in LOGICAL or (node.kind == "call" and node.value not in _CALLS):
        raise InputError(
            f"{quote(node.text)} cannot be on the left of '~', which takes only fixed steps that can be "
            "undone, such as log, sqrt, logit and powers. Work it out as a column of the table."
        )
    at = next(index for index, part in enumerate(node.parts) if part.columns())
    steps = _steps(node.parts[at])
    if node.kind == "call":
        return steps + _CALLS[node.value]
    if node.kind in ("sign", "brackets"):
        return [*steps, Step("times", -1.0 if node.value == "-" else 1.0)]
    others = [(index, _constant(part)) for index, part in enumerate(node.parts) if index != at]
    if node.kind == "power":
        other = others[0][1]
        return steps + ([Step("times", np.log(other)), Step("exp")] if at else [Step("power", other)])
    signs = [1.0, *(-1.0 if operator in "-/" else 1.0 for operator in node.value)]
    if node.kind == "sum":
        return [*steps, Step("times", signs[at]), Step("add", sum(signs[i] * c for i, c in others))]
    return [*steps, Step("power", signs[at]), Step("times", math.prod(c ** signs[i] for i, c in others))]


def _constant(node: Node) -> np.float64:
    return np.ravel(Calculator().value(node, Dataset({}, np.ones(1, dtype=np.int64)), node))[0]
