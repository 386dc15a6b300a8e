"""Running a user's function in Python, to infer its call signature and to explain mistakes."""

import dis
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import ModelError
from rjmcmc.models.calls import count_calls
from rjmcmc.models.custom.compile import Call, CallSignature
from rjmcmc.models.custom.domain_errors import innermost
from rjmcmc.models.parameters import Parameters
from rjmcmc.records import Dataset
from rjmcmc.words import counted

_TRIES = 100
_MOST_SHOWN, _LONGEST_SHOWN = 12, 40  # labels and characters in a message


class OutOfRange(ModelError, IndexError):
    pass


def infer_signature(
    name: str,
    form: CallSignature,
    data: Dataset,
    sizes: Sequence[tuple[Parameters, Sequence[int]]],
    labels: Sequence[str],
    guesses: FloatArray | None = None,
) -> CallSignature:
    """Return the signature with `indices` and `pointwise` filled in, or raise an error that says why not.

    The function is tried with each of `sizes`, since a count of components may matter to it.
    Each comes with the counts that follow its theta.
    The first is tried at any `guesses` of z too, in case it is defined only near them.
    """
    form = replace(form, indices=frozenset(set(data.levels) & set(form.entries)))
    form = replace(form, name=name, labels=tuple(labels))
    _refuse_labels(name, form, data)
    thetas = [
        np.hstack([parameters.typical(_TRIES), np.tile(counts, (_TRIES, 1))]) for parameters, counts in sizes
    ]
    if guesses is not None:
        thetas[0] = np.concatenate([sizes[0][0].constrained(np.nan_to_num(guesses)), thetas[0]])
    try:
        form = _with_indices(form, data, thetas)
        results = [found for options in thetas for found in _results(form, data, options)]
    except (IndexError, ValueError) as error:
        changes_arguments = isinstance(error, ValueError) and _runs_on_copies(form, data, thetas)
        raise _explained(name, error, labels, changes_arguments) from error
    for _, main, log_prior in results:
        if _shape(log_prior) != ():
            raise ModelError(f"The log_prior of {name!r} must return one number. Sum its terms.")
        if form.response:
            _check_outputs(name, form, main, len(data))
        elif _shape(main) is None:
            raise ModelError(f"Model {name!r} returns {repr(main)[:_LONGEST_SHOWN]}. Return a number.")
    one_number = form.family is None and bool(results) and not any(np.ndim(main) for _, main, _ in results)
    example = results[len(results) // 2][0] if results else thetas[0][0]
    return replace(form, pointwise=bool(form.response) and not one_number, example=tuple(example))


def _refuse_labels(name: str, form: CallSignature, data: Dataset) -> None:
    """A text column arrives as integers, so comparing it with one of its labels would be false in silence."""
    for call in filter(None, (form.main, form.log_prior)):
        code = getattr(getattr(call.function, "py_func", call.function), "__code__", None)
        steps = list(dis.get_instructions(code)) if code else []
        compared = {
            step.argval
            for j, step in enumerate(steps)
            if step.opname == "LOAD_CONST"
            and isinstance(step.argval, str)
            and any(later.opname == "COMPARE_OP" for later in steps[j + 1 : j + 3])
        }
        for entry in call.arguments.values():
            levels = list(data.levels.get(entry, ()))
            if shared := compared.intersection(levels):
                label = min(shared)
                raise ModelError(
                    f"Model {name!r} compares {entry!r} with {label!r}, but a text column arrives as the "
                    f"indices of its sorted labels. Write {entry} == {levels.index(label)}."
                )


def _read_only(value: Any) -> Any:
    return np.broadcast_to(value, value.shape) if isinstance(value, np.ndarray) else value


def _results(
    form: CallSignature, data: Dataset, options: FloatArray, guarded: Callable[[Any], Any] = _read_only
) -> list[tuple[FloatArray, Any, Any]]:
    """Return the first theta where the model is defined, if there is one, with the results there."""
    values = form.values(data)

    def result(call: Call, theta: FloatArray) -> Any:
        function = getattr(call.function, "py_func", call.function)
        named = {argument: guarded(values[entry]) for argument, entry in call.arguments.items()}
        shared, parts = form.unpacked(theta)
        named |= {kind.name: guarded(rows) for kind, rows in parts.items() if kind.name in call.kinds}
        return function(
            guarded(shared), *(guarded(rows) for kind, rows in parts.items() if not kind.name), **named
        )

    def both(theta: FloatArray) -> tuple[Any, Any] | None:
        log_prior = result(form.log_prior, theta) if form.log_prior else 0.0
        is_possible = _shape(log_prior) != () or log_prior > -np.inf
        return (result(form.main, theta), log_prior) if is_possible else None

    for theta in options:
        count_calls(1)
        if found := form.unless_undefined(theta, partial(both, theta), None):
            return [(theta, *found)]
    return []


def _runs_on_copies(form: CallSignature, data: Dataset, thetas: Sequence[FloatArray]) -> bool:
    """Say whether a function that failed on read-only arguments runs on ones that it may change."""
    try:
        for options in thetas:
            _results(form, data, options, copy)
    except Exception:
        return False
    return True


def _with_indices(form: CallSignature, data: Dataset, thetas: Sequence[FloatArray]) -> CallSignature:
    """Columns are floats, but for those of whole numbers that the function cannot use as floats."""

    def works(indices: set[str]) -> bool:
        try:
            for options in thetas:
                _results(replace(form, indices=form.indices | indices), data, options)
        except (IndexError, TypeError):
            return False
        except Exception:
            return True
        return True

    whole = [e for e in form.entries if e in data.columns and np.all(data.columns[e] % 1 == 0)]
    needed = set() if works(set()) else set(whole)
    for entry in whole:
        if entry in needed and works(needed - {entry}):
            needed.remove(entry)
    return replace(form, indices=form.indices | needed)


def _explained(name: str, error: Exception, labels: Sequence[str], changes_arguments: bool) -> Exception:
    failure = innermost(error)
    code = failure.tb_frame.f_code
    where = f"Model {name!r}, line {failure.tb_lineno} of {Path(code.co_filename).name}"
    theta = f"theta has {len(labels)} values, in the order of the priors: {', '.join(labels[:_MOST_SHOWN])}"
    if isinstance(error, IndexError):
        return OutOfRange(f"{where}: {error}. Indices count from 0, and {theta}.")
    if dis.opname[code.co_code[failure.tb_lasti]] in ("UNPACK_SEQUENCE", "UNPACK_EX"):
        return ModelError(f"{where}: {error}. Its {theta}.")
    if changes_arguments:
        return ModelError(f"{where} changes one of its arguments in place. Work on a .copy() of it.")
    raise error


def _shape(value: Any) -> tuple[int, ...] | None:
    try:
        return None if value is None else np.asarray(value, dtype=float).shape
    except (TypeError, ValueError):
        return None


def _check_outputs(name: str, form: CallSignature, result: Any, rows: int) -> None:
    wanted = list(form.family.links) if form.family else ["log-likelihood"]
    parts = list(result) if isinstance(result, tuple | list) and len(wanted) > 1 else [result]
    if form.family and (len(parts) != len(wanted) or (len(wanted) == 1 and isinstance(result, tuple))):
        raise ModelError(
            f"The predictor of {name!r} must return the {form.family.name} family's "
            f"{counted(len(wanted), 'parameter')}, as `return {', '.join(wanted)}`."
        )
    for label, part in zip(wanted, parts, strict=True):
        shape = _shape(part)
        if shape not in ((), (rows,)):
            found = f"{shape[0]} values" if shape and len(shape) == 1 else f"shape {shape}"
            found = repr(part)[:_LONGEST_SHOWN] if shape is None else found
            raise ModelError(
                f"Model {name!r} returns {found} for the {label}, but the data have {rows} rows. "
                "Return one number for each row, or one for all."
            )
