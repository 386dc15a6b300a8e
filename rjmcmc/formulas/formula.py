"""Reading a formula, and tying its names to a table's columns."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from rjmcmc.errors import InputError
from rjmcmc.formulas.arithmetic import column_uses
from rjmcmc.formulas.left_side import read_response
from rjmcmc.formulas.response import Response
from rjmcmc.formulas.syntax import Node, branch, column, option, read, require_short, spell
from rjmcmc.formulas.terms import Expander, GroupEffects, Product, is_group, name_of
from rjmcmc.tables import Table
from rjmcmc.tables.cells import fold
from rjmcmc.words import quote

_SEARCHED = 2000  # characters of a formula, for a name that needs backticks
_OF_COLUMNS = ("x", "y2", "time", "time2", "event")  # the named arguments that hold columns


@dataclass(frozen=True)
class Formula:
    """What `parse` returns. It holds no data, and `parse(formula.text)` gives it back."""

    text: str
    response: Response | None = field(repr=False)
    covariates: tuple[str, ...] = field(repr=False)  # the columns needed to predict
    terms: tuple[Product, ...] = field(repr=False)
    offsets: tuple[Node, ...] = field(repr=False)
    groups: tuple[GroupEffects, ...] = field(repr=False)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of the table that a fit reads, the response first."""
        response = self.response
        if response is None:
            return self.covariates
        names = [response.column, *self.covariates]
        if response.failures is not None:
            names = [*(name for name in names if name != response.trials), response.failures]
        return tuple(dict.fromkeys([*names, *(name for name, _ in response.uses)]))

    def columns_used(self, *, as_labels: bool) -> set[str]:
        """Return the columns used for their labels alone, in C(), groups and tests; or for their values."""
        terms = [*self.terms, self.offsets, *(term for group in self.groups for term in group.terms)]
        uses = {use for term in terms for variable in term for use in column_uses(variable)}
        uses |= {(variable.value, True) for group in self.groups for variable in group.by}
        if response := self.response:
            counts = (response.column, response.trials, response.failures)
            uses |= {(name, False) for name in counts if isinstance(name, str)} | set(response.uses)
        return {name for name, is_label in uses if is_label == as_labels}

    @property
    def term_names(self) -> tuple[str, ...]:
        """The names that `Design.terms` will have."""
        return tuple(map(name_of, self.terms))


def parse(text: str, table: Table | None = None) -> Formula:
    """Read "response ~ terms", or terms alone. A table resolves the names and gives "." its meaning."""
    if not isinstance(text, str):
        raise InputError(f"A formula is text, such as 'y ~ x', not {quote(text)}.")
    if table is None:
        return _parsed(text)
    try:
        return _parsed(_resolved_text(text, table))
    except InputError as error:
        raise InputError(f"{error}{_backtick_hint(text, table)}") from None


@lru_cache(maxsize=8)  # a fit reads each formula several times, and one of thousands of terms is slow
def _parsed(text: str) -> Formula:
    left, right = read(text)
    response = read_response(left) if left else None
    expander = Expander()
    terms, offsets, groups = [], [], []
    for term in expander.side(right):
        if term and is_group(term[0]):
            groups += expander.group(term[0])
        elif term and term[0].calls("offset"):
            offsets.append(term[0])
        else:
            terms.append(term)
    used = [*terms, offsets, *(term for group in groups for term in (*group.terms, group.by))]
    variables = dict.fromkeys(variable for term in used for variable in term)
    covariates = dict.fromkeys(name for variable in variables for name in variable.columns())
    if response and response.column in covariates:
        raise InputError(f"The response {quote(response.column)} is on both sides. Remove it from the right.")
    if response and isinstance(response.trials, str):
        covariates[response.trials] = None
    text = f"{left.text} ~ {right.text}" if left else right.text
    require_short(text)  # again, since the spaces added must not keep an archive from reading it back
    return Formula(text, response, tuple(covariates), tuple(terms), tuple(offsets), tuple(groups))


def _resolved_text(text: str, table: Table) -> str:
    own = {name: name for name in table.names}

    def resolve(node: Node) -> Node:
        if node.kind == "pi" and "pi" in own:
            return column("pi")
        if node.kind == "column" and node.value in ("TRUE", "FALSE") and node.value not in own:
            return read("1" if node.value == "TRUE" else "0")[1]
        if node.kind == "column":
            if node.value not in own:
                own[node.value] = table.resolve(node.value)
            return column(own[node.value])
        if node.kind == "option" and node.value[0] in _OF_COLUMNS:
            return option(node.value[0], resolve(node.value[1]))
        return branch(node.kind, node.value, *map(resolve, node.parts)) if node.parts else node

    left, right = read(text)
    if left is None:
        return resolve(right).text
    left, right = resolve(left), resolve(right)
    if not any(node.kind == "dot" for node in right.walk()):
        return f"{left.text} ~ {right.text}"
    named = [node.value[1] for node in left.walk() if node.kind == "option" and node.value[0] in _OF_COLUMNS]
    taken = {name for node in (left, *named) for name in node.columns()}
    terms = Expander([name for name in table.names if name not in taken]).side(right)
    names = ([] if () in terms else ["0"]) + [name_of(term) for term in terms if term]
    return f"{left.text} ~ {' + '.join(names) or 1}"


def _backtick_hint(text: str, table: Table) -> str:
    unquoted = fold(re.sub("`[^`]*`", "`", text[:_SEARCHED]))
    for name in sorted(table.names, key=len, reverse=True):
        awkward = not name.isidentifier() and not name.isdigit() and spell(name) != name
        if awkward and fold(name) in unquoted:
            return f" Write the column {quote(name)} as {spell(name)}."
    return ""
