"""Running a user's function once in Python, to learn its form and to explain mistakes in their terms."""

import traceback
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import ModelError
from rjmcmc.models.custom.code import Call, Form
from rjmcmc.records import Dataset


class OutOfRange(ModelError, IndexError):
    pass


def tried(name: str, form: Form, data: Dataset, thetas: Sequence[FloatArray], labels: Sequence[str]) -> Form:
    """Return the form with `indices` and `pointwise` filled in, or raise an error that says what is wrong."""
    form = replace(form, indices=frozenset(set(data.levels) & set(form.entries)))
    try:
        form = _with_indices(form, data, thetas)
        results = [_results(form, data, theta) for theta in thetas]
    except (IndexError, ValueError) as error:
        raise _explained(name, error, labels) from error
    for main, log_prior in results:
        _check_outputs(name, form, main, len(data))
        if _shape(log_prior) != ():
            raise ModelError(f"The log_prior of {name!r} must return one number. Sum its terms.")
    return replace(form, pointwise=form.family is not None or any(np.ndim(main) for main, _ in results))


def _results(form: Form, data: Dataset, theta: FloatArray) -> tuple[Any, Any]:
    values = {entry: _read_only(value) for entry, value in form.values(data).items()}

    def result(call: Call) -> Any:
        function = getattr(call.function, "py_func", call.function)
        return function(*form.leading(_read_only(theta)), **{a: values[e] for a, e in call.arguments.items()})

    with np.errstate(all="ignore"):
        return result(form.main), result(form.log_prior) if form.log_prior else 0.0


def _read_only(value: Any) -> Any:
    return np.broadcast_to(value, value.shape) if isinstance(value, np.ndarray) else value


def _with_indices(form: Form, data: Dataset, thetas: Sequence[FloatArray]) -> Form:
    """Columns are floats, but for those of whole numbers that the function cannot use as floats."""

    def works(indices: set[str]) -> bool:
        try:
            for theta in thetas:
                _results(replace(form, indices=form.indices | indices), data, theta)
        except (IndexError, TypeError) as error:
            return "integer" not in str(error)
        except Exception:
            return True
        return True

    whole = [e for e in form.entries if e in data.columns and np.all(data.columns[e] % 1 == 0)]
    needed = set() if works(set()) else set(whole)
    for entry in whole:
        if entry in needed and works(needed - {entry}):
            needed.remove(entry)
    return replace(form, indices=form.indices | needed)


def _explained(name: str, error: Exception, labels: Sequence[str]) -> Exception:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    where = f"Model {name!r}, line {frame.lineno} of {Path(frame.filename).name}"
    theta = f"theta has {len(labels)} values, in the order of the priors: {', '.join(labels[:12])}"
    if isinstance(error, IndexError):
        return OutOfRange(f"{where}: {error}. Indices count from 0, and {theta}.")
    if "values to unpack" in str(error):
        return ModelError(f"{where}: {error}. Its {theta}.")
    if "read-only" in str(error):
        return ModelError(f"{where} changes one of its arguments in place. Work on a .copy() of it.")
    raise error


def _shape(value: Any) -> tuple[int, ...] | None:
    try:
        return None if value is None else np.asarray(value, dtype=float).shape
    except (TypeError, ValueError):
        return None


def _check_outputs(name: str, form: Form, result: Any, rows: int) -> None:
    wanted = list(form.family.links) if form.family else ["log-likelihood"]
    parts = list(result) if isinstance(result, tuple | list) and len(wanted) > 1 else [result]
    if form.family and (len(parts) != len(wanted) or (len(wanted) == 1 and isinstance(result, tuple))):
        raise ModelError(
            f"The predictor of {name!r} must return the {form.family.name} family's {len(wanted)} "
            f"parameter{'s' * (len(wanted) > 1)}, as `return {', '.join(wanted)}`."
        )
    for label, part in zip(wanted, parts, strict=True):
        shape = _shape(part)
        if shape not in ((), (rows,)):
            found = (
                repr(part)[:40]
                if shape is None
                else f"{shape[0]} values"
                if len(shape) == 1
                else f"shape {shape}"
            )
            raise ModelError(
                f"Model {name!r} returns {found} for the {label}, but the data have {rows} rows. "
                "Return one number for each row, or one for all."
            )
