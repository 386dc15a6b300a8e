"""The terms bs() and ns(): their arguments, and the knots that they take from the fitted data."""

from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import InputError
from rjmcmc.formulas.arithmetic import Calculator, require_arithmetic
from rjmcmc.formulas.syntax import Node, matched
from rjmcmc.numerics.splines import b_spline_basis, natural_spline_basis
from rjmcmc.records import Dataset
from rjmcmc.words import quote

MAX_COLUMNS, _MAX_DEGREE, _CUBIC = 200, 10, 3
_ARGUMENTS = {
    "bs": ("x", "df", "knots", "degree", "intercept", "Boundary.knots"),
    "ns": ("x", "df", "knots", "intercept", "Boundary.knots"),
}
_TRUTHS = {
    "TRUE": True,
    "T": True,
    "True": True,
    "1": True,
    "FALSE": False,
    "F": False,
    "False": False,
    "0": False,
}
_SHOVE = 1 / 8  # of the way to the next knot, by which R moves a quantile that falls on a boundary


class SplineOptions(NamedTuple):
    natural: bool
    degree: int
    intercept: bool
    inner: int  # how many knots lie between the boundaries
    knots: tuple[float, ...]  # empty if they are to be quantiles
    boundaries: tuple[float, ...]  # empty if they are to be the range

    @property
    def columns(self) -> int:
        return self.inner + self.intercept + (1 if self.natural else self.degree)


def spline_options(node: Node) -> SplineOptions:
    given = matched(node, _ARGUMENTS[node.value])
    unreadable = InputError(
        f"{quote(node.text)} cannot be read. Write {node.value}(x, df = 4) or {node.value}(x, knots = "
        f"c(10, 20)), with at most {MAX_COLUMNS} columns."
    )
    if given is None or given.get("x") != node.parts[0]:
        raise unreadable
    df, knots, degree, boundaries = (
        _numbers(given.get(key), node) for key in ("df", "knots", "degree", "Boundary.knots")
    )
    intercept = _TRUTHS.get(given["intercept"].text) if "intercept" in given else False
    is_whole = all(len(own) <= 1 and all(x.is_integer() for x in own) for own in (df, degree))
    if intercept is None or not is_whole or len(boundaries) not in (0, 2):
        raise unreadable
    options = SplineOptions(
        node.value == "ns", int(*degree or [_CUBIC]), intercept, len(knots), knots, boundaries
    )
    if df and not knots:
        if df[0] < options.columns:
            raise InputError(f"In {quote(node.text)}, df must be at least {options.columns}.")
        options = options._replace(inner=int(df[0]) - options.columns)
    if options.columns > MAX_COLUMNS or not 1 <= options.degree <= _MAX_DEGREE:
        raise unreadable
    return options


def _numbers(argument: Node | None, term: Node) -> tuple[float, ...]:
    """Work out a number, or those in c(), in rising order."""
    parts = () if argument is None else argument.parts if argument.calls("c") else (argument,)
    if any(part.columns() or (part.kind == "call" and len(part.parts) > 1) for part in parts):
        raise InputError(f"In {quote(term.text)}, give the arguments as numbers, as in knots = c(10, 20).")
    for part in parts:
        require_arithmetic(part)
    one_row = Dataset({}, np.ones(1, dtype=np.int64))
    return tuple(sorted(float(Calculator()(part, one_row, term)[0]) for part in parts))


class SplineBasis:
    def __init__(self, node: Node, x: FloatArray) -> None:
        self.options = options = spline_options(node)
        low, high = options.boundaries or (x.min(), x.max())
        inside, inner = x[(x >= low) & (x <= high)], np.array(options.knots)
        if options.inner and not options.knots and len(inside):
            inner = _off_the_boundaries(
                np.quantile(inside, np.linspace(0, 1, options.inner + 2)[1:-1]), low, high
            )
        self.knots = np.concatenate([[low], inner, [high]])
        if options.knots and not (low < inner[0] and inner[-1] < high):
            raise InputError(
                f"The knots of {quote(node.text)} must lie between {low:g} and {high:g}. Move them."
            )
        if len(inner) < options.inner or not (low < self.knots[1] and self.knots[-2] < high):
            raise InputError(
                f"{quote(node.parts[0].text)} has too few different values for {quote(node.text)}. Lower df, "
                "or give the knots."
            )

    def at(self, x: FloatArray) -> FloatArray:
        """Return (column, row) values."""
        if self.options.natural:
            return natural_spline_basis(x, self.knots, self.options.intercept).T
        return b_spline_basis(x, self.knots, self.options.degree).T[0 if self.options.intercept else 1 :]


def _off_the_boundaries(knots: FloatArray, low: float, high: float) -> FloatArray:
    if knots.max() > low:
        knots = np.where(knots == low, low + _SHOVE * (knots[knots > low].min() - low), knots)
    if knots.min() < high:
        knots = np.where(knots == high, high - _SHOVE * (high - knots[knots < high].max()), knots)
    return knots
