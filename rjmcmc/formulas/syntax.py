"""Text to trees and back. Operators bind as in R; what they mean is settled elsewhere."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from lark import Lark, Transformer, UnexpectedInput

from rjmcmc.errors import InputError
from rjmcmc.words import quote

MAX_LENGTH, MAX_DEPTH = 600_000, 50

_NAME = r"\.?[^\W\d][\w.\u0300-\u036f\u0900-\u0eff]*"  # \w lacks combining accents and Indic vowel signs
# A run of like operators is one flat node, so that a long sum is not a deep tree.
_GRAMMAR = rf"""
    start: [[bar] "~"] bar
    !?bar: conjunction (("|" | "||") conjunction)*
    !?conjunction: negation (("&" | "&&") negation)*
    !?negation: "!" negation | comparison
    !?comparison: sum (("<" | "<=" | ">" | ">=" | "==" | "!=") sum)?
    !?sum: product (("+" | "-") product)*
    !?product: colon (("*" | "/") colon)*
    !?colon: sign (":" sign)*
    !?sign: ("+" | "-") sign | power
    !?power: atom (("^" | "**") sign)?
    ?atom: NUMBER -> number | NAME -> name | QUOTED -> quoted | STRING -> string | "." -> dot
         | NAME "(" argument ("," argument)* ")" -> call | "(" bar ")" -> brackets
    ?argument: bar | NAME "=" bar -> option
    NAME: /{_NAME}/
    NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
    QUOTED: /`([^`]|``)+`/
    STRING: /"[^"]*"|'[^']*'/
    %ignore /\s+/
"""
_USUAL = (
    "Write it like 'y ~ x + log(z)', with brackets in pairs "
    "and backticks round names that hold spaces or signs."
)
_SIGNS_OF_R = [
    ("%in%", "Write b %in% a as a:b, and a test of several labels as I(g == 'a' | g == 'b')."),
    ("$", "Name a column alone, without its table, or in backticks if the $ is part of its name."),
]


@dataclass(frozen=True)
class Node:
    """Part of a formula. `kind` is its rule in the grammar, and `text` its canonical spelling."""

    kind: str = field(compare=False)
    text: str
    value: Any = field(default=None, compare=False)  # a number, a name, or the operators between `parts`
    parts: tuple["Node", ...] = field(default=(), compare=False, repr=False)
    depth: int = field(default=0, compare=False, repr=False)

    def calls(self, *functions: str) -> bool:
        return self.kind == "call" and self.value in functions

    def bare(self) -> "Node":
        return self.parts[0].bare() if self.kind == "brackets" else self

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def columns(self) -> list[str]:
        return [node.value for node in self.walk() if node.kind == "column"]


def spell(name: str) -> str:
    """Write a column's name so that it cannot be read as anything else."""
    plain = re.fullmatch(_NAME, name) and name not in ("pi", "Intercept")
    return name if plain else "`" + name.replace("`", "``") + "`"


def write_number(number: float) -> str:
    return repr(float(number) + 0.0).removesuffix(".0")  # adding zero takes the sign off -0.0


def column(name: str) -> Node:
    return Node("column", spell(name), name)


def branch(kind: str, value: Any, *parts: Node) -> Node:
    depth = 1 + max(part.depth for part in parts)
    if depth > MAX_DEPTH:
        raise InputError(f"The formula nests more than {MAX_DEPTH} deep. Work out part of it as a column.")
    texts = [part.text for part in parts]
    if kind in ("call", "brackets"):
        text = f"{value}({', '.join(texts)})"
    elif kind in ("sign", "negation"):
        text = value + texts[0]
    else:
        gap = " " if kind in ("bar", "conjunction", "comparison", "sum") else ""
        text = texts[0] + "".join(gap + op + gap + rest for op, rest in zip(value, texts[1:], strict=True))
    return Node(kind, text, value, parts, depth)


def matched(call: Node, names: Sequence[str], by_name: Sequence[str] = ()) -> dict[str, Node] | None:
    """Give a call's arguments their names as R does, the named ones first. Return None if they do not fit."""
    named = [part.value for part in call.parts if part.kind == "option"]
    given, unnamed = dict(named), [part for part in call.parts if part.kind != "option"]
    free = [name for name in names if name not in given]
    if len(given) < len(named) or given.keys() - {*names, *by_name} or len(unnamed) > len(free):
        return None
    return given | dict(zip(free, unnamed, strict=False))


def option(name: str, value: Node) -> Node:
    return Node("option", f"{name}={value.text}", (name, value))


class _Builder(Transformer):
    def __default__(self, rule: Any, items: Any, meta: Any) -> Any:
        match kind := str(rule):
            case "bar" | "conjunction" | "comparison" | "sum" | "product" | "colon" | "power":
                return branch(kind, tuple(op.replace("^", "**") for op in items[1::2]), *items[::2])
            case "call" | "sign" | "negation":
                return branch(kind, str(items[0]), *items[1:])
            case "brackets":
                return branch(kind, "", items[0])
            case "number":
                if math.isinf(float(items[0])):
                    raise InputError(f"The number {quote(items[0])} is too large. Change the units.")
                return Node(kind, write_number(items[0]), float(items[0]))
            case "name":
                return Node("pi", "pi", math.pi) if items[0] == "pi" else column(str(items[0]))
            case "quoted":
                return column(items[0][1:-1].replace("``", "`"))
            case "string":
                label = items[0][1:-1]
                return Node(kind, f'"{label}"' if "'" in label else f"'{label}'", label)
            case "option":
                return option(str(items[0]), items[1])
            case "dot":
                return Node(kind, ".")
        return super().__default__(rule, items, meta)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", transformer=_Builder())


def require_short(text: str) -> None:
    if len(text) > MAX_LENGTH:
        raise InputError(f"The formula is longer than {MAX_LENGTH:,} characters. Use fewer terms.")


def read(text: str) -> tuple[Node | None, Node]:
    """Return the left-hand side, if there is one, and the right-hand side."""
    require_short(text)
    try:
        sides: list[Any] = _parser().parse(text).children
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        problem = "ends too soon" if ended else f"cannot be read from {quote(text[error.pos_in_stream :])}"
        way_out = next(
            (own for sign, own in _SIGNS_OF_R if text.startswith(sign, error.pos_in_stream)), _USUAL
        )
        raise InputError(f"The formula {quote(text)} {problem}. {way_out}") from None
    return sides[0], sides[-1]
