"""The right-hand side: expanding + - : * / into terms (Wilkinson and Rogers 1973)."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rjmcmc.errors import InputError
from rjmcmc.formulas.arithmetic import FACTORS, LOGICAL, SPLINES, require_arithmetic, unwrapped
from rjmcmc.formulas.splines import spline_options
from rjmcmc.formulas.syntax import Node, branch, column
from rjmcmc.words import quote

MAX_TERMS, MAX_ORDER, MAX_DEGREE = 25_000, 10, 30
_MAX_WORK = 2_000_000  # characters of terms written on the way, those merged or subtracted later included

Product = tuple[Node, ...]  # the variables that a term multiplies; none for the intercept
_Terms = dict[frozenset[Node], Product]  # keyed so that b:a repeats a:b
_WORK_PER_TERM = 10  # beside its characters


class GroupEffects(NamedTuple):
    terms: tuple[Product, ...]  # that vary
    by: Product
    correlated: bool

    @property
    def text(self) -> str:
        terms = ["1" if () in self.terms else "0", *(name_of(term) for term in self.terms if term)]
        return f"({' + '.join(terms)} {'|' if self.correlated else '||'} {name_of(self.by)})"


def name_of(term: Product) -> str:
    return ":".join(variable.text for variable in term) or "Intercept"


def is_group(node: Node) -> bool:
    return node.bare().kind == "bar"


def poly_options(node: Node) -> tuple[int, bool]:
    """Return the degree of a poly(), and whether its powers are raw."""
    pairs = [part.value if part.kind == "option" else ("degree", part) for part in node.parts[1:]]
    options = {name: value.text for name, value in pairs}
    degree, raw = options.get("degree", ""), options.get("raw", "false").lower()
    if (
        len(options) < len(pairs)
        or options.keys() - {"degree", "raw"}
        or degree not in map(str, range(1, MAX_DEGREE + 1))
        or raw not in ("true", "t", "false", "f")
    ):
        raise InputError(
            f"{quote(node.text)} cannot be read. Write poly(x, 3) or poly(x, 3, raw=True), with a degree "
            f"from 1 to {MAX_DEGREE}."
        )
    return int(degree), raw.startswith("t")


def baseline(node: Node) -> str:
    """Return the level that a relevel() puts first."""
    given = [part.value if part.kind == "option" else ("ref", part) for part in node.parts[1:]]
    if len(given) != 1 or given[0][0] != "ref" or given[0][1].kind != "string":
        raise InputError(
            f"{quote(node.text)} cannot be read. Write relevel(g, 'control'), with the label in quotes."
        )
    return given[0][1].value


class Expander:
    """Expands the parts of one formula within one allowance of work."""

    def __init__(self, dot: Sequence[str] | None = None) -> None:
        self._dot, self._work = dot, 0

    def side(self, node: Node) -> tuple[Product, ...]:
        """Return the terms, lowest order first. Offsets and group effects pass as terms of one variable."""
        return tuple(sorted(self._sum(node, outermost=True).values(), key=len))

    def group(self, node: Node) -> list[GroupEffects]:
        """Return the terms that vary and the columns that they vary by, for each grouping in (x | a/b)."""
        left, right, *more = node.bare().parts
        effects = self.side(left)
        groupings = [tuple(map(unwrapped, term)) for term in self._expand(right).values()]
        if (
            more
            or not (effects and groupings)
            or any(is_group(term[0]) or term[0].calls("offset") for term in effects if term)
            or any(variable.kind != "column" for grouping in groupings for variable in grouping)
        ):
            raise InputError(f"{quote(node.text)} cannot be read. Write (1 | g), (x | g) or (1 | a/b).")
        self._charge(term for _ in groupings for term in effects)
        return [GroupEffects(effects, by, correlated=node.bare().value == ("|",)) for by in groupings]

    def _sum(self, node: Node, outermost: bool) -> _Terms:
        terms: _Terms = {frozenset(): ()} if outermost else {}
        pieces = zip(("+", *node.value), node.parts, strict=True) if node.kind == "sum" else [("+", node)]
        for sign, part in pieces:
            adding = sign == "+"
            while part.kind == "sign":
                adding, part = adding == (part.value == "+"), part.parts[0]
            if part.kind == "number":
                if not outermost or part.value not in (0, 1):
                    raise _not_a_term(node)
                terms.pop(frozenset(), None)
                if adding == (part.value == 1):
                    terms[frozenset()] = ()
            elif adding:
                self._add(terms, self._expand(part).values())
            elif not [key for key in self._expand(part) if terms.pop(key, None)]:
                raise InputError(
                    f"{quote('- ' + part.text)} removes nothing, since no such term comes before it. "
                    "Leave it out, or write a difference as I(a - b)."
                )
        return terms

    def _expand(self, node: Node) -> _Terms:
        if node.kind == "brackets" and not is_group(node):
            return self._expand(node.bare())
        if node.kind in ("sum", "sign"):
            return self._sum(node, outermost=False)
        if node.kind == "dot" and self._dot is not None:
            return self._add({}, ((column(name),) for name in self._dot))
        if node.kind == "power" and node.parts[0].bare().kind in ("sum", "product", "colon", "dot"):
            return self._crossed(node)
        if node.kind not in ("product", "colon"):
            return self._add({}, [(_variable(node),)])
        if any(part.bare().kind in ("number", "pi") for part in node.parts):
            raise _not_a_term(node)
        terms = self._expand(node.parts[0])
        for operator, part in zip(node.value, node.parts[1:], strict=True):
            left, right = list(terms.values()), list(self._expand(part).values())
            _require_fixed(left + right, node)
            if left == right and len(left) == 1:  # R would quietly make x*x into x
                raise _not_a_term(node)
            if operator == "/":
                left = [tuple(dict.fromkeys(variable for term in left for variable in term))]
            terms = self._add({} if operator == ":" else terms, right if operator == "*" else [])
            self._add(terms, (tuple(dict.fromkeys(a + b)) for a in left for b in right))
        return terms

    def _crossed(self, node: Node) -> _Terms:
        """Expand (a + b + c)^2 into the terms and their interactions up to that order."""
        base, order = node.parts[0], node.parts[1].bare()
        if order.kind != "number" or order.value < 1 or not order.value.is_integer():
            raise _not_a_term(node)
        terms = self._expand(base)
        first = list(terms.values())
        _require_fixed(first, node)
        for _ in range(min(int(order.value), len(first)) - 1):
            terms = self._add({}, (tuple(dict.fromkeys(a + b)) for a in first for b in terms.values()))
        return terms

    def _add(self, terms: _Terms, new: Iterable[Product]) -> _Terms:
        for term in new:
            self._charge([term])
            terms.setdefault(frozenset(term), term)
            if len(terms) > MAX_TERMS or len(term) > MAX_ORDER:
                raise _too_large()
        return terms

    def _charge(self, terms: Iterable[Product]) -> None:
        for term in terms:
            self._work += _WORK_PER_TERM + len(name_of(term))
            if self._work > _MAX_WORK:
                raise _too_large()


def _variable(node: Node) -> Node:
    if node.kind == "dot":
        raise InputError("'.' needs a table and a response, and cannot vary by group. Name the columns.")
    if node.kind == "bar":
        raise InputError(f"In {quote(node.text)}, put each group effect in brackets: y ~ x + (1 | g).")
    if is_group(node):
        return branch("brackets", "", node.bare())
    if node.kind == "power":
        node = branch("call", "I", node)
    if node.calls("poly"):
        poly_options(node)
    if node.calls(*SPLINES):
        spline_options(node)
    if node.calls("offset") and len(node.parts) > 1:
        raise InputError(f"{quote(node.text)} has too many arguments. Give offset() one.")
    if node.calls(*FACTORS):
        _require_factor(node)
    else:
        require_arithmetic(node.parts[0] if node.calls("poly", *SPLINES, "offset") else node)
    if not (node.columns() or node.calls("offset")):
        raise InputError(f"{quote(node.text)} is the same in every row. Name a column in it, or remove it.")
    if node.kind in LOGICAL:
        raise _not_a_term(node)
    return node


def _require_factor(node: Node) -> None:
    if node.calls("relevel"):
        baseline(node)
    elif len(node.parts) > 1:
        raise InputError(
            f"{quote(node.text)} has too many arguments. Give {node.value}() one, or choose the baseline "
            "with relevel(g, 'control')."
        )
    inner = node.parts[0].bare()
    if inner.calls(*FACTORS) and not inner.calls("relevel"):
        _require_factor(inner)
    else:
        require_arithmetic(inner)


def _require_fixed(terms: Iterable[Product], node: Node) -> None:
    if any(is_group(term[0]) or term[0].calls("offset") for term in terms):
        raise InputError(f"In {quote(node.text)}, join offsets and group effects with '+' only.")


def _not_a_term(node: Node) -> InputError:
    return InputError(f"{quote(node.text)} is not a term. Put arithmetic inside I(), as in I(2*x - 1).")


def _too_large() -> InputError:
    return InputError(
        f"The formula expands too far: the limits are {MAX_TERMS:,} terms, and {MAX_ORDER} variables in an "
        "interaction. Use fewer columns or interactions."
    )
