"""The levels of a factor. A label is its text, and spellings that may be one label are not guessed at."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rjmcmc.arrays import IntArray
from rjmcmc.tables import cells
from rjmcmc.tables.cells import CellError, Spelling, as_number, as_text, fold
from rjmcmc.words import date_text, listed, quote

LOGICAL_LEVELS = ("FALSE", "TRUE")
_LEVELS = {"none", "-"}  # no numbers, but fair names for levels among numbers
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\xad\u200b-\u200f\u2060\ufeff]")  # colour codes, zero widths
_SPREADSHEET_ERROR = re.compile(r"#[A-ZÄÖÜ/0_]{3,}[!?]|#{4,}")


@dataclass(frozen=True)
class Factor:
    levels: list[str]  # the baseline first
    codes: IntArray  # each row's place in `levels`, or -1 if it is missing


def missing_labels(kind: str, spelling: Spelling, in_memory: bool) -> set[str]:
    """Return the texts that are no level, in a column of this kind."""
    if spelling.missing is not None:
        return set()  # those listed are found by `factor_of`, and are missing even where they were fitted
    if kind == "text":
        # In memory there are None and NaN to say "missing", so the text "NA" is meant as a level.
        return set() if in_memory else set(cells.NO_LABEL)
    words = {case(word) for word in cells.NO_VALUE - _LEVELS for case in (str.lower, str.upper, str.title)}
    return cells.NO_LABEL | words


def factor_of(
    values: np.ndarray,
    kind: str,
    spelling: Spelling,
    missing: Collection[str],
    order: Sequence[str],
    fitted: Collection[str],
) -> Factor:
    """Find the levels. They take `order` if there is one, else that of their numbers or of their text."""
    texts, first_rows, places = _distinct(values, spelling)
    listed_numbers = {as_number(text) for text in spelling.missing or ()} - {None}
    absent = {"", *missing, *(spelling.missing or ())}
    present = [text for text in texts if text not in absent and as_number(text) not in listed_numbers]
    names, ranks = _named(present, kind, spelling)
    known = dict.fromkeys(fitted)
    # A few new rows may look like numbers or dates where the whole column did not.
    names |= {text: text for text in present if text in known}
    if order:
        ranks = {names[text]: rank for rank, text in enumerate(order) if text in names}

    counts: Counter[str] = Counter()
    rows: dict[str, int] = {}
    for text, row, count in zip(texts, first_rows, np.bincount(places).tolist(), strict=True):
        if text in names:
            counts[names[text]] += count
            rows.setdefault(names[text], row)
    _refuse_spoilt(rows, known)
    respelt = _merged_spellings(counts, rows, "merge" if kind == "logical" else spelling.case, known)
    levels = sorted({respelt.get(name, name) for name in counts})
    if all(level in ranks for level in levels):
        levels.sort(key=ranks.__getitem__)
    code_of = {level: code for code, level in enumerate(levels)}
    codes = [code_of[respelt.get(names[text], names[text])] if text in names else -1 for text in texts]
    return Factor(levels, np.array(codes, dtype=np.int64)[places])


def _distinct(values: np.ndarray, spelling: Spelling) -> tuple[list[str], list[int], IntArray]:
    """Return the distinct cells as text, the first row of each, and each row's place among them."""
    found, first_rows, places = np.unique(values, return_index=True, return_inverse=True)
    if values.dtype.kind == "T":
        texts = found.tolist()
    elif values.dtype.kind == "M":
        texts = ["" if np.isnat(moment) else str(moment) for moment in found.astype("datetime64[ms]")]
    else:
        texts = [as_text(value, spelling) for value in found]
    return texts, first_rows.tolist(), places


def _named(texts: list[str], kind: str, spelling: Spelling) -> tuple[dict[str, str], dict[str, float]]:
    """Return the label of each text that is a level, and the number of each label that has one.

    Only what programs do to a label is undone: their ways with dates, decimal marks and accents.
    """
    column = np.array(texts, dtype=np.dtypes.StringDType())
    try:
        numbers = None if kind == "text" else cells.parse(column, kind, spelling).tolist()
    except CellError:  # such as 4+ among numbers
        numbers = None
    if numbers is None:
        return {text: _plain(text) for text in texts}, {}
    mark = cells.decimal_of(column, spelling) if kind == "number" else "point"
    names, ranks = {}, {}
    for text, number in zip(texts, numbers, strict=True):
        if math.isnan(number):
            if kind == "number" or spelling.missing is not None:
                names[text] = text
            continue
        if kind == "date":
            names[text] = date_text(number)
        elif kind == "logical":
            names[text] = LOGICAL_LEVELS[int(number)]
        else:
            names[text] = _plain(cells.with_point(text, mark) if kind == "number" else text)
        ranks[names[text]] = number
    return names, ranks


def _plain(text: str) -> str:
    # pandas writes a column of whole numbers as 2020.0 once it has a gap.
    return re.sub(r"^(-?\d+)\.0$", r"\1", unicodedata.normalize("NFC", text))


def _refuse_spoilt(first_rows: Mapping[str, int], fitted: Collection[str]) -> None:
    """Refuse a spreadsheet's error, and a label that is another in a second encoding."""
    for text, index in first_rows.items():
        if _SPREADSHEET_ERROR.fullmatch(text) and text not in fitted:
            raise CellError(
                index, "is a spreadsheet's error, not a label. Correct it, or list it in --missing"
            )
        garbled = text.encode().decode("cp1252", "ignore")
        if garbled != text and garbled in first_rows and garbled not in fitted:
            raise CellError(
                first_rows[garbled],
                f"is {quote(text)} in another encoding. No one --encoding can read both, so spell them "
                "alike and save the whole file as UTF-8",
            )


def _merged_spellings(
    counts: Counter[str], first_rows: Mapping[str, int], case: str | None, fitted: Collection[str]
) -> dict[str, str]:
    """Return the spelling for each label that differs from another only in case, or invisibly."""
    if case == "keep":
        return {}
    alike: dict[str, list[str]] = defaultdict(list)
    for text in dict.fromkeys([*fitted, *(text for text, _ in counts.most_common())]):
        alike[fold(_INVISIBLE.sub("", text))].append(text)
    respelt: dict[str, str] = {}
    for usual, *others in alike.values():
        unsettled = [text for text in others if text not in fitted]
        if unsettled and case is None:
            spellings = listed([quote(text) for text in (usual, *others)], most=6)
            raise CellError(
                first_rows[unsettled[0]],
                f"may be another spelling of a level: there are {spellings}. Pass --case merge to make "
                "them one, or --case keep if they differ",
            )
        respelt |= dict.fromkeys(unsettled, usual)
    return respelt
