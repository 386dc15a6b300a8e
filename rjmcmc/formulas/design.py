"""Design matrices: which columns each term has, and their values on any rows."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.errors import InputError
from rjmcmc.formulas.arithmetic import FACTORS, SPLINES, Calculator, is_logical, unwrapped
from rjmcmc.formulas.formula import Formula
from rjmcmc.formulas.syntax import Node
from rjmcmc.formulas.terms import Product, name_of
from rjmcmc.formulas.variables import Factor, Levels, Numeric, Spline
from rjmcmc.records import Dataset
from rjmcmc.words import quote

MAX_COLUMNS, MAX_GROUP_TERMS, MAX_GROUP_EFFECTS = 25_000, 200, 200_000

_Block = list[tuple[int, int]]  # variables to multiply, each with how many of its first columns to skip


@dataclass(frozen=True)
class Term:
    name: str
    labels: tuple[str, ...]
    columns: slice
    requires: tuple[str, ...]  # its marginal terms in the same formula, the intercept aside


@dataclass(frozen=True)
class GroupTerm:
    """A coefficient for each level of a grouping, all with one sd."""

    name: str
    sd_name: str
    levels: tuple[str, ...]
    label: str  # of the column that varies
    grouping: str
    variables: frozenset[str]  # the table's columns that it is made of
    degree: int  # 0 for an intercept, 1 for a main effect, and more for an interaction
    is_level: bool  # of a factor's main effect


class Design:
    """A formula with the levels, bases and constants of the data that it was fitted to.

    Without `logical_factors`, a comparison is the number 0 or 1, as it is in archives of format 1.
    """

    def __init__(self, formula: Formula, data: Dataset, logical_factors: bool = True) -> None:
        self.formula, self.intercept = formula, () in formula.terms
        self._fixed = _Columns(formula.terms, data, logical_factors)
        self.terms = self._fixed.terms
        self._calculate = Calculator()
        self.offset(data)
        groups: dict[tuple[str, frozenset[Node]], GroupTerm] = {}
        self._varying: list[tuple[_Grouping, _Columns, list[int]]] = []
        self.covariances: list[range] = []  # the terms among `groups` that are correlated with one another
        names: dict[frozenset[Node], str] = {}
        # Correlated slopes come first, so that (1 | g) + (x | g) is (x | g).
        for effects, by, correlated in sorted(
            formula.groups, key=lambda own: not own.correlated or own.terms == ((),)
        ):
            grouping, columns = _Grouping(by, data), _Columns(effects, data, logical_factors)
            name, kept, first = names.setdefault(frozenset(by), name_of(by)), [], len(groups)
            pairs = zip(columns.terms, effects, strict=True)
            for index, (label, nodes) in enumerate(
                (label, own) for term, own in pairs for label in term.labels
            ):
                if (label, frozenset(by)) not in groups:
                    own = f"1|{name}" if label == "Intercept" else f"{label}|{name}"
                    sd = f"sd({name if label == 'Intercept' else own})"
                    variables = frozenset(column for node in nodes for column in node.columns())
                    is_level = len(nodes) == 1 and nodes[0] in columns.factors
                    groups[label, frozenset(by)] = GroupTerm(
                        own, sd, grouping.labels, label, name, variables, len(nodes), is_level
                    )
                    kept.append(index)
            self._varying.append((grouping, columns, kept))
            if not correlated:
                self.covariances += [range(term, term + 1) for term in range(first, len(groups))]
            elif 0 < len(kept) < sum(len(term.labels) for term in columns.terms):
                raise InputError(
                    f"Two terms give {quote(name)} one effect twice. Join them, as in (x + z | {name}), or "
                    f"drop the second's intercept, as in (0 + z | {name})."
                )
            elif kept:
                self.covariances.append(range(first, len(groups)))
            count = sum(len(group.levels) for group in groups.values())
            if max(len(groups), len(self._varying)) > MAX_GROUP_TERMS or count > MAX_GROUP_EFFECTS:
                raise InputError(
                    f"The group effects pass the limit of {MAX_GROUP_TERMS} sds or {MAX_GROUP_EFFECTS:,} "
                    "coefficients. Let fewer terms vary."
                )
        self.groups = tuple(groups.values())

    def with_terms(self, places: Sequence[int]) -> "Design":
        """Keep only some terms, each with the columns that it has here."""
        design = copy.copy(self)
        design._fixed = self._fixed.with_terms(places)
        design.terms, design.formula = (
            design._fixed.terms,
            replace(self.formula, terms=tuple(design._fixed.products)),
        )
        return design

    def check(self) -> None:
        """Refuse terms for which R would quietly fit a smaller model."""
        for columns in (self._fixed, *(columns for _, columns, _ in self._varying)):
            if gap := _left_out_by_r(columns.products, columns.factors):
                term, margin = (quote(name_of(each)) for each in gap)
                raise InputError(
                    f"The term {term} lacks its margin {margin}, and R would leave a level out of it. "
                    f"Add the term {margin}."
                )

    def matrix(self, data: Dataset) -> FloatArray:
        """Return the (rows, columns) values of the terms. Each column is contiguous."""
        return self._fixed.values(data).T

    def offset(self, data: Dataset) -> FloatArray:
        parts = (self._calculate(node.parts[0], data, node) for node in self.formula.offsets)
        return sum(parts, np.zeros(len(data)))

    def group_values(self, data: Dataset) -> list[tuple[IntArray, FloatArray]]:
        """For each of `groups`, return the rows' levels (-1 if new) and what their coefficients multiply."""
        pairs = []
        for grouping, columns, kept in self._varying:
            index, values = grouping.index(data), columns.values(data)
            pairs += [(index, values[place]) for place in kept]
        return pairs


class _Columns:
    """The columns of some terms, under treatment coding."""

    def __init__(self, terms: Sequence[Product], data: Dataset, logical_factors: bool) -> None:
        places = {node: at for at, node in enumerate(dict.fromkeys(node for term in terms for node in term))}
        self._variables = [_learn(node, data, logical_factors) for node in places]
        factors = {node for node, at in places.items() if isinstance(self._variables[at], Factor)}
        self.products, self.factors = terms, factors
        labels = [
            [f"{node.text}[{label}]" for label in variable.labels] if node in factors else variable.labels
            for node, variable in zip(places, self._variables, strict=True)
        ]
        names = {frozenset(term): name_of(term) for term in terms if term}
        self._blocks: list[list[_Block]] = []  # of each term
        spanned: set[frozenset[Node]] = set()
        described, self._width = [], 0
        for term in terms:
            start, own = self._width, []
            self._blocks.append([])
            for coding in _codings(term, factors, spanned):
                block = [(places[node], skip) for node, skip in coding]
                self._blocks[-1].append(block)
                self._width += math.prod(len(labels[at]) - skip for at, skip in block)
                if self._width > MAX_COLUMNS:
                    raise InputError(
                        f"With {quote(name_of(term))} the formula passes the limit of {MAX_COLUMNS:,} "
                        "columns. Use fewer interactions, or a group effect such as (1 | a:b)."
                    )
                # As in R, the first variable changes fastest.
                choices = product(*(labels[at][skip:] for at, skip in reversed(block)))
                own += [":".join(reversed(choice)) or "Intercept" for choice in choices]
            requires = tuple(
                names[part] for part in _subsets(term) if part in names and len(part) < len(term)
            )
            described.append(Term(name_of(term), tuple(own), slice(start, self._width), requires))
        self.terms = tuple(described)

    def with_terms(self, places: Sequence[int]) -> "_Columns":
        kept, terms = copy.copy(self), []
        kept.products, kept._blocks = [self.products[j] for j in places], [self._blocks[j] for j in places]
        kept._width = 0
        for term in (self.terms[j] for j in places):
            terms.append(replace(term, columns=slice(kept._width, kept._width + len(term.labels))))
            kept._width += len(term.labels)
        kept.terms = tuple(terms)
        return kept

    @np.errstate(all="ignore")
    def values(self, data: Dataset) -> FloatArray:
        """Return (columns, rows) values."""
        blocks = [block for own in self._blocks for block in own]
        used = dict.fromkeys(at for block in blocks for at, _ in block)
        values = {at: self._variables[at].values(data) for at in used}
        result, start = np.empty((self._width, len(data))), 0
        for block in blocks:
            first, *others = [values[at][skip:] for at, skip in block] or [np.ones((1, 1))]
            for other in others:
                first = (other[:, None] * first).reshape(len(other) * len(first), len(data))
            result[start : start + len(first)], start = first, start + len(first)
        if not np.isfinite(result).all():
            column, row = np.argwhere(~np.isfinite(result))[0]
            name = next(term.name for term in self.terms if column < term.columns.stop)
            raise InputError(
                f"{quote(name)} is not a finite number in row {data.rows[row]}. Change the units."
            )
        return result


class _Grouping:
    """The combinations of levels that occur in the fitted data."""

    def __init__(self, by: Product, data: Dataset) -> None:
        self._parts = [Levels(node, data) for node in by]
        self._places = {key: place for place, key in enumerate(sorted(set(self._keys(data))))}
        combined = [
            [part.labels[at] for part, at in zip(self._parts, key, strict=True)] for key in self._places
        ]
        self.labels = tuple(":".join(labels) for labels in combined)
        if len(set(self.labels)) < len(self.labels):  # p:q with r, and p with q:r
            self.labels = tuple(":".join(map(repr, labels)) for labels in combined)
        if len(self.labels) == 1:
            raise InputError(
                f"{quote(name_of(by))} has one level only, {quote(self.labels[0])}. Leave it out."
            )

    def _keys(self, data: Dataset) -> Iterator[tuple[int, ...]]:
        return zip(*(part.index(data).tolist() for part in self._parts), strict=True)

    def index(self, data: Dataset) -> IntArray:
        if len(self._parts) == 1 and len(self.labels) == len(self._parts[0].labels):
            return self._parts[0].index(data)
        return np.array([self._places.get(key, -1) for key in self._keys(data)], dtype=np.int64)


def _learn(node: Node, data: Dataset, logical_factors: bool) -> Factor | Numeric | Spline:
    if node.calls(*SPLINES):
        return Spline(node, data)
    logical = logical_factors and is_logical(unwrapped(node), data)
    is_factor = logical or node.calls(*FACTORS) or (node.kind == "column" and node.value in data.levels)
    return Factor(node, data, logical) if is_factor else Numeric(node, data)


def _subsets(nodes: Sequence[Node]) -> Iterator[frozenset[Node]]:
    return (frozenset(part) for size in range(len(nodes) + 1) for part in combinations(nodes, size))


def _codings(
    term: Product, factors: set[Node], spanned: set[frozenset[Node]]
) -> list[list[tuple[Node, int]]]:
    """Return the blocks of columns that `term` adds to what is `spanned`, and add them to it.

    A term spans one product of contrasts for each subset of its factors. Two new products that differ by
    one factor merge into a block with all that factor's levels. This gives R's columns wherever those are
    independent and span the term, and corrects the rest, such as a:b beside an intercept.
    """
    own, numeric = [node for node in term if node in factors], frozenset(term) - factors
    new = [part for part in _subsets(own) if part | numeric not in spanned]
    spanned.update(part | numeric for part in new)
    blocks = dict.fromkeys((part, numeric) for part in new)  # those without their first level; those whole
    for factor in own:
        for contrasts, whole in list(blocks):
            if factor in contrasts and (rest := contrasts - {factor}, whole) in blocks:
                del blocks[contrasts, whole], blocks[rest, whole]
                blocks[rest, whole | {factor}] = None
    return [
        [(node, int(node in contrasts)) for node in term if node in contrasts or node in whole]
        for contrasts, whole in blocks
    ]


def _left_out_by_r(terms: Sequence[Product], factors: set[Node]) -> tuple[Product, Product] | None:
    """Return a term and a margin of it that our columns span and R's do not, if there is one.

    R drops a factor's first level if the rest of the term lies within any earlier term, even one that does
    not span it: in x:z + x:g, the first level of g gets no slope.
    """
    within_earlier: set[frozenset[Node]] = set()
    spanned: set[frozenset[Node]] = set()
    is_first = () not in terms  # without an intercept, the first factor that R meets has all its levels
    for term in terms:
        whole, own = frozenset(term), [node for node in term if node in factors]
        with_all_levels = [node for node in own if is_first or whole - {node} not in within_earlier]
        is_first = is_first and not own
        spanned.update(whole - part for part in _subsets(with_all_levels))
        within_earlier.update(_subsets(term))
    for term in terms:
        for part in _subsets([node for node in term if node in factors]):
            if frozenset(term) - part not in spanned:
                return term, tuple(node for node in term if node not in part)
    return None
