"""A user's functions, wrapped as one likelihood that the samplers can call by address."""

import linecache
import math
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np

from rjmcmc import densities
from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.errors import ModelError
from rjmcmc.jit.cache import code_digest, digest
from rjmcmc.jit.decorators import generated
from rjmcmc.jit.function_pointers import address_of, call
from rjmcmc.models.calls import count_calls
from rjmcmc.models.components.layout import PartKind
from rjmcmc.models.custom import linear_algebra, runtime
from rjmcmc.models.custom.cost import CHEAP, COSTS, MODERATE, CallPlan, measured_cost
from rjmcmc.models.custom.domain_errors import unless_undefined
from rjmcmc.models.custom.fingerprint import Cloner
from rjmcmc.models.custom.runtime import HEADER, MODE, OUTPUTS, POSTERIOR, PRIOR, PYTHON, ROWS
from rjmcmc.models.families.family import Family
from rjmcmc.models.families.links import IDENTITY
from rjmcmc.models.response import other_ends_of
from rjmcmc.models.target import Target, TargetInfo
from rjmcmc.records import Dataset

_VALUES_AT_ONCE = 2**20
_MOST_SHOWN = 100  # parameters, in the note on an exception
_NOT_THE_USERS = Path(numba.__file__).parent, Path(__file__).parents[2]

# An exception sends the same call to Python, so that it reaches the user whole, with its traceback.
_WRAPPER = """
def evaluate(theta, floats, ints, out):
    rows, total = ints[{ROWS}], 0.0
    {unpacking}
    if ints[{MODE}] != {OUTPUTS}:
        total = {prior}
        if ints[{MODE}] == {PRIOR} or not total > -np.inf:
            return total
    {results} = {function}
    {checking}
    if ints[{MODE}] == {OUTPUTS}:
        {storing}
        return 0.0
    return total + {likelihood}

def likelihood(theta, gradient, floats, ints, out):
    try:
        return evaluate(theta, floats, ints, out)
    except Exception:
        pass
    return call(ints[{PYTHON}], theta, gradient, floats, ints, out)
"""
_CALL_COST, _ROW_COST = 200.0, 15  # rough nanoseconds


@dataclass(frozen=True)
class Call:
    """A user's function, and the entries of the data that go to its named arguments."""

    function: Callable[..., Any]
    arguments: dict[str, str]
    kinds: tuple[str, ...] = ()  # of component, which it takes by their names


@dataclass(frozen=True)
class CallSignature:
    """How the functions are called and what they return."""

    main: Call
    log_prior: Call | None
    family: Family | None
    response: str
    shared: int  # the length of theta
    kinds: tuple[PartKind, ...] = ()  # of component. Theta then goes on as `Layout.with_counts` has it
    pointwise: bool = True
    indices: frozenset[str] = frozenset()  # columns that are passed as integers
    name: str = ""  # of the model
    labels: tuple[str, ...] = ()  # of the shared parameters
    example: tuple[float, ...] = ()  # a theta at which to time the functions
    cost: str | None = None  # the class that the user gave them

    @property
    def entries(self) -> list[str]:
        calls = [self.main, *([self.log_prior] if self.log_prior else [])]
        return list(dict.fromkeys(entry for call in calls for entry in call.arguments.values()))

    def values(self, data: Dataset) -> dict[str, Any]:
        found = {entry: (data.columns | data.constants)[entry] for entry in self.entries}
        return found | {entry: np.asarray(found[entry], dtype=np.int64) for entry in self.indices}

    def unpacked(self, theta: FloatArray) -> tuple[FloatArray, dict[PartKind, FloatArray]]:
        """Return the shared parameters, and each kind's sorted rows, as the wrapper does."""
        start, stop, parts = self.shared, len(theta) - len(self.kinds) + 1, {}
        for a, kind in enumerate(self.kinds):
            count = int(theta[stop + a]) if stop + a < len(theta) else (stop - start) // kind.width
            rows = theta[start : start + count * kind.width].reshape(count, kind.width)
            parts[kind], start = rows[rows[:, kind.key].argsort()], start + rows.size
        return theta[: self.shared], parts

    def unless_undefined(self, theta: FloatArray, evaluate: Callable[[], Any], otherwise: Any) -> Any:
        """Return `otherwise` after a numerical failure. Any other exception is told where it was raised."""
        try:
            return unless_undefined(evaluate, otherwise)
        except Exception as error:
            shared, parts = self.unpacked(theta)
            values = [f"{label}={x!r}" for label, x in zip(self.labels, shared.tolist(), strict=True)]
            for kind, rows in parts.items():
                values += [f"{kind.columns[c]}[{j + 1}]={x.item()!r}" for (j, c), x in np.ndenumerate(rows)]
            shown = ", ".join(values[:_MOST_SHOWN]) + (", ..." if len(values) > _MOST_SHOWN else "")
            error.add_note(f"Model {self.name!r} raised this at {shown or 'its only point'}.")
            raise


def _in_python(form: CallSignature, evaluate: Callable[..., float], theta: FloatArray, *rest: Any) -> float:
    return form.unless_undefined(theta, lambda: evaluate(theta.copy(), *rest), np.nan)


class CompiledModel:
    """Compiled if Numba can, and otherwise run by Python, with the reason in `note`."""

    def __init__(
        self, form: CallSignature, data: Dataset, plan: CallPlan | None = None, note: str | None = None
    ) -> None:
        """A copy in another process is given the `plan` and `note` of the original."""
        self.form, self.data, self.note = form, data, note
        source = _source(form, data)
        functions = {"main": form.main.function, "log_prior": form.log_prior and form.log_prior.function}
        names = {"np": np, "call": call, "family_total": form.family and form.family.total}
        names |= {
            name: getattr(runtime, name) for name in ("per_row", "in_total", "sort_rows", "summed", "store")
        }

        python: dict[str, Any] = names | functions
        exec(source, python)
        self._python = partial(_in_python, form, python["evaluate"])
        runtime.IN_PYTHON[id(self._python)] = self._python
        cloner = Cloner()
        clones = {name: cloner.clone(function) for name, function in functions.items()}
        self.fingerprint = cloner.fingerprint
        cloner.replace_linear_algebra()
        # The user's functions may have our densities and stand-ins compiled into them.
        inside = [*(getattr(densities, name) for name in densities.__all__), linear_algebra.cholesky]
        ours = code_digest([*names.values(), *inside])
        self._compiled = generated(source, cloner.cache_key() + ours, names | clones)
        self._address = runtime.python_address() if note else self._compiled_address()
        self.plan = plan or CallPlan(form.cost or self._measured_cost())

    def _compiled_address(self) -> int:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # Numba's advice on speed and caching
                return address_of(self._compiled)
        except Exception as error:  # Numba's failures share no base class
            self.note = (
                f"Runs as plain Python, more slowly, because Numba cannot compile {_fault(error, self.form)}"
            )
            return runtime.python_address()

    def _measured_cost(self) -> str:
        theta, target = np.array([self.form.example]), self.target(np.empty(0))
        lengths, packed = np.array([theta.size]), (target.floats, target.ints)

        def evaluate() -> None:
            count_calls(1)
            self._each(theta, lengths, packed, 0)

        key = digest(self.fingerprint, code_digest([target.floats, target.ints[ROWS:], theta]))
        cost = measured_cost(evaluate, key)
        # The call into Python alone takes about as long as a cheap function may.
        return MODERATE if self.note and cost == CHEAP else cost

    def planned(self, plan: CallPlan) -> "CompiledModel":
        code = object.__new__(CompiledModel)  # `copy.copy` would compile it again
        vars(code).update(vars(self), plan=plan)
        return code

    def __reduce__(self) -> Any:
        return CompiledModel, (self.form, self.data, self.plan, self.note)  # compiled again where it arrives

    @property
    def traits(self) -> TargetInfo:
        size = sum(np.size(value) for value in self.form.values(self.data).values())
        cost = max(_CALL_COST + _ROW_COST * len(self.data) + size, COSTS[self.plan.cost].declared)
        return TargetInfo(cost, most_calls=self.plan.most_calls or math.inf, is_frugal=self.plan.is_frugal)

    def target(self, elements: np.ndarray, offset: float = 0.0, counted: BoolArray | None = None) -> Target:
        family, y = self.form.family, self.data.columns[self.form.response]
        other_ends = other_ends_of(self.data, self.form.response)
        prepared, constant, known = (
            family.observations(y, other_ends) if family else (y, np.zeros(len(y)), {})
        )
        if counted is not None:
            prepared, constant = np.where(counted, prepared, np.nan), constant[counted]
        packed = self._packed(POSTERIOR, self.data, np.concatenate([prepared, *known.values()]))
        return Target(elements, self._address, *packed, offset + constant.sum())

    def log_prior(self, thetas: FloatArray) -> FloatArray:
        lengths = np.full(len(thetas), thetas.shape[1])
        return self._each(thetas.copy(), lengths, self._packed(PRIOR, self.data), 0)[:, 0]

    def outputs(self, thetas: FloatArray, lengths: IntArray, data: Dataset) -> list[FloatArray]:
        """Return what the function gives for each theta: (draw, row) arrays, or (draw, 1) if rows agree."""
        count_calls(len(thetas))
        count = len(self.form.family.links) if self.form.family else 1
        rows, packed = len(data) if self.form.pointwise else 1, self._packed(OUTPUTS, data)
        pieces: list[list[FloatArray]] = [[] for _ in range(count)]
        step = max(1, _VALUES_AT_ONCE // (count * rows))
        for start in range(0, len(thetas), step):
            out = self._each(
                thetas[start : start + step], lengths[start : start + step], packed, count * rows
            )
            for j, values in enumerate(np.split(out[:, :-1], count, axis=1)):
                pieces[j].append(values[:, :1].copy() if np.all(values == values[:, :1]) else values.copy())
        widths = [max(piece.shape[1] for piece in own) for own in pieces]
        return [
            np.concatenate([np.broadcast_to(piece, (len(piece), width)) for piece in own])
            for own, width in zip(pieces, widths, strict=True)
        ]

    def _each(
        self, thetas: FloatArray, lengths: IntArray, packed: tuple[Any, Any], outputs: int
    ) -> FloatArray:
        out = np.full((len(thetas), outputs + 1), np.nan)
        runtime.call_each(self._address, np.ascontiguousarray(thetas), lengths, *packed, out)
        return out

    def _packed(
        self, mode: int, data: Dataset, response: FloatArray | None = None
    ) -> tuple[FloatArray, IntArray]:
        """Lay the data end to end, with each entry's start and stop after the header."""
        values = [np.asarray(value) for value in self.form.values(data).values()]
        floats = [np.zeros(len(data)) if response is None else response]
        ints = [
            np.array([mode, runtime.python_address(), id(self._python), len(data), *[0] * 2 * len(values)])
        ]
        for j, (value, fitted) in enumerate(zip(values, self.form.values(self.data).values(), strict=True)):
            if value.shape[1:] != np.shape(fitted)[1:] or value.ndim != np.ndim(fitted):
                raise ModelError(
                    f"{self.form.entries[j]!r} has shape {value.shape}, unlike the fitted {np.shape(fitted)}."
                )
            home = ints if _is_integer(fitted) else floats
            start = sum(map(len, home))
            ints[0][HEADER + 2 * j : HEADER + 2 * j + 2] = start, start + value.size
            home.append(value.ravel())
        return np.concatenate(floats).astype(float), np.concatenate(ints).astype(np.int64)


def _is_integer(value: Any) -> bool:
    return np.asarray(value).dtype.kind == "i"


def _source(form: CallSignature, data: Dataset) -> str:
    """Write the wrapper. Nothing of the user's goes into it but the names of their functions' arguments."""
    lines = [f"shared = theta[:{form.shared}]"]
    if form.kinds:
        lines.append(f"start, stop = {form.shared}, len(theta) - {len(form.kinds) - 1}")
    for a, kind in enumerate(form.kinds):
        count = f"(stop - start) // {kind.width}" if kind is form.kinds[-1] else f"int(theta[stop + {a}])"
        lines.append(f"count = {count}")
        lines.append(
            f"own, start = theta[start : start + count * {kind.width}], start + count * {kind.width}"
        )
        lines.append(f"sort_rows(own, {kind.width}, {kind.key})")
        lines.append(f"part{a} = own.reshape((count, {kind.width}))")
    for j, value in enumerate(form.values(data).values()):
        home, start = "ints" if _is_integer(value) else "floats", f"ints[{HEADER + 2 * j}]"
        part = f"{home}[{start}:ints[{HEADER + 2 * j + 1}]]" if np.ndim(value) else f"{home}[{start}]"
        if np.ndim(value) > 1:
            part += f".reshape({(-1, *np.shape(value)[1:])})"
        lines.append(f"x{j} = {part}")

    def called(name: str, call: Call) -> str:
        named = [f"{argument}=x{form.entries.index(entry)}" for argument, entry in call.arguments.items()]
        named += [f"{kind.name}=part{a}" for a, kind in enumerate(form.kinds) if kind.name in call.kinds]
        leading = ["shared", "part0"] if form.kinds and not form.kinds[0].name else ["shared"]
        return f"{name}({', '.join([*leading, *named])})"

    links = list(form.family.links.values()) if form.family else [IDENTITY]
    results, count = [f"r{j}" for j in range(len(links))], "rows" if form.pointwise else "1"
    values = "".join(f"v{j}, " for j in range(len(links)))
    values += "floats[rows : 2 * rows]" if form.family and form.family.censored else ""
    return _WRAPPER.format(
        unpacking="\n    ".join(lines),
        prior=f"float({called('log_prior', form.log_prior)})" if form.log_prior else "0.0",
        results=", ".join(results),
        function=called("main", form.main) if form.response else f"in_total({called('main', form.main)})",
        checking="; ".join(f"v{j} = per_row(r{j}, rows)" for j in range(len(links))),
        storing="; ".join(f"store(out, {j}, {link}, v{j}, {count})" for j, link in enumerate(links)),
        likelihood=f"family_total(floats[:rows], ({values}))"
        if form.family
        else f"summed(v0, floats[:{count}])",
        MODE=MODE,
        ROWS=ROWS,
        OUTPUTS=OUTPUTS,
        PRIOR=PRIOR,
        PYTHON=PYTHON,
    )


def _fault(error: Exception, form: CallSignature) -> str:
    """Find the user's line in Numba's report, which starts from the innermost call."""
    report = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    for path, number in re.findall(r'File "([^"]+)", line (\d+)', report):
        if not any(Path(path).is_relative_to(folder) for folder in _NOT_THE_USERS):
            line = linecache.getline(path, int(number)).strip()
            return f"line {number} of {Path(path).name}" + (f": {line}" if line else ".")
    code = getattr(form.main.function, "__code__", None)
    return f"the function at line {code.co_firstlineno} of {Path(code.co_filename).name}." if code else "it."
