"""What the text of a cell means: a number, a date, a duration, or nothing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import cache

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import InputError
from rjmcmc.tables.units import amounts
from rjmcmc.words import quote

TextArray = np.ndarray  # of StringDType

# "None", "-" and "Na" are fair names for a factor's levels, so labels have the shorter list.
NO_LABEL = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"}
NO_VALUE = {word.lower() for word in NO_LABEL} | {"none", "missing", "nat", "n.a.", "#nv", "\\n"}
NO_VALUE |= {".", "..", "?", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
TRUTH = {"true": 1.0, "false": 0.0}

_NUMBER = r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:[%s' ]\d{2,3})*[%s' ]\d{3})(?:[%s]\d*)?|[%s]\d+)(?:[eE][-+]?\d+)?"
POINT = re.compile(_NUMBER % tuple(",,.."))
COMMA = re.compile(_NUMBER % tuple("..,,"))
_PLAIN_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
# Wider than what is read, so that a column of "12%" is reported rather than taken for a factor.
_NUMBER_LIKE = re.compile(r"[-+($€£ ]*(?:[.,]?\d[\d.,' ]*(?:e[-+]?\d+)?|inf|infinity)[-)%$€£ ]*", re.I)
_SIGNS = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'")

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?"
    rf"|(?:\d+[-/. ]+{_MONTH}|{_MONTH}[-/. ]+\d+)[-/., ]+\d{{2,4}})"
    r"(?:[T, ]+(\d\d?:\d\d[\d:.]*) ?([ap]m)? ?(Z|UTC|[-+]\d[\d:]+)?)?",
    re.I,
)
_DURATION = re.compile(r"(?:(-?\d+) days?,? )?([-+]?)(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")
_TIME_OF_DAY = re.compile(r"(\d\d?:[0-5]\d(?::[0-5]\d)?) ?([ap]m)", re.I)
_CLOCK = re.compile(r"\d+:[0-5]\d(?:\.\d+)?")  # hours and minutes, minutes and seconds, or a ratio
_SAMPLE = 2000  # cells by which to judge a column

OPTIONS = ("decimal", "date_order", "missing", "case", "encoding")  # the user's part of a Spelling


class CellError(Exception):
    """A cell's position in its column and what is wrong; the table adds the column and the row."""


class NotANumber(CellError):
    """The cell may be a label, and so may the rest of its column."""


@dataclass(frozen=True)
class Spelling:
    """What the user and the source have said about how values are written."""

    decimal: str | None = None
    date_order: str | None = None
    missing: Sequence[str] | None = None
    case: str | None = None
    encoding: str | None = None
    point_may_group: bool = False  # the rest of the file suggests that 1.234 may be 1234


def fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def as_text(value: object, spelling: Spelling) -> str:
    """Write a typed cell so that it reads back the same among cells that were text all along."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float | np.floating):
        text = "" if np.isnan(value) else str(value + 0).removesuffix(".0")  # adding 0 unsigns -0.0
        return text.replace(".", ",") if spelling.decimal == "comma" else text
    if isinstance(value, bytes):
        try:
            return value.decode(spelling.encoding or "utf-8").strip()
        except UnicodeError:
            raise InputError(f"The cell {quote(value)} is not text. Give read_table its encoding.") from None
    return "" if value is None else str(value).strip()


def as_number(text: str) -> float | None:
    """Return the value of a plain number, and None for any other text."""
    return float(text) if _PLAIN_NUMBER.fullmatch(text) else None


def tidy(cell: str) -> str:
    """Give typographic signs, spaces and digits their plain form."""
    return cell if cell.isascii() else unicodedata.normalize("NFKD", cell).translate(_SIGNS)


def kind_of(cell: str) -> str:
    """Return "missing", "date", "duration", "number" or "text"."""
    if cell.lower() in NO_VALUE:
        return "missing"
    if _DATE.fullmatch(tidy(cell)):
        return "date"
    if _NUMBER_LIKE.fullmatch(tidy(cell)):
        return "number"
    return "duration" if _DURATION.fullmatch(cell) or _TIME_OF_DAY.fullmatch(tidy(cell)) else "text"


def kind_of_column(values: np.ndarray) -> str:
    """Return "logical", or else the commonest kind of cell."""
    if values.dtype.kind != "T":
        return {"M": "date", "b": "logical"}.get(values.dtype.kind, "number")
    filled = values[(values != "") & (values != "NA") & (values != "nan")]
    sample = Counter(filled[:: len(filled) // _SAMPLE | 1].tolist())
    words = {cell.lower() for cell in sample} - NO_VALUE
    if words and words <= TRUTH.keys():
        return "logical"
    kinds = {cell: kind_of(cell) for cell in sample}
    # These count as numbers so that they are reported, rather than taken for the levels of a factor.
    texts = [cell for cell, kind in kinds.items() if kind == "text"]
    kinds |= dict.fromkeys([*amounts(texts), *filter(_CLOCK.fullmatch, texts)], "number")
    counts: Counter[str] = Counter()
    for cell, count in sample.items():
        counts[kinds[cell]] += count
    return max(("number", "date", "duration", "text"), key=counts.__getitem__)


def parse(values: np.ndarray, kind: str, spelling: Spelling) -> FloatArray:
    """Return a column of this kind as numbers, with NaN where missing."""
    if values.dtype.kind == "M":
        return (values - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")
    if values.dtype.kind != "T":
        return values.astype(np.float64)
    if kind == "duration":
        return np.fromiter((_hours(index, cell) for index, cell in enumerate(values)), np.float64)
    return parse_dates(values, spelling) if kind == "date" else parse_numbers(values, spelling)


def is_value(cell: str) -> bool:
    return kind_of(cell) in ("number", "date", "duration")


def decimal_shown(cell: str) -> str | None:
    """Return the decimal mark under which alone this cell is a number."""
    point, comma = bool(POINT.fullmatch(cell)), bool(COMMA.fullmatch(cell))
    return None if point == comma else "point" if point else "comma"


def decimal_of(cells: TextArray, spelling: Spelling) -> str:
    if spelling.decimal:
        return spelling.decimal
    marked = cells[(np.strings.find(cells, ",") >= 0) | (np.strings.find(cells, ".") >= 0)]
    has_comma = bool((np.strings.find(marked, ",") >= 0).any())
    if not has_comma and not spelling.point_may_group:
        return "point"
    # Where both marks occur, one may be a slip of the hand (9,35 among 9.172 and 9.483), so only a
    # cell that holds two marks can show that the other one parts thousands.
    has_both = has_comma and bool((np.strings.find(marked, ".") >= 0).any())
    for cell in map(tidy, marked):
        if (not has_both or cell.count(",") + cell.count(".") > 1) and (mark := decimal_shown(cell)):
            return mark
    for index, cell in enumerate(map(tidy, cells)):
        if ("," if has_comma else ".") in cell and COMMA.fullmatch(cell):
            if POINT.fullmatch(cell):
                raise CellError(
                    index, "could have a decimal or a thousands mark. Pass --decimal point or --decimal comma"
                )
            if has_both:
                raise CellError(
                    index, "has a decimal comma among cells with points. Correct it, or pass --decimal comma"
                )
    return "point"


def with_point(cell: str, mark: str) -> str:
    """Write a number with a decimal point and no thousands marks, keeping every digit."""
    cell = tidy(cell).replace(" ", "").replace("'", "")
    return cell.replace(",", "") if mark == "point" else cell.replace(".", "").replace(",", ".")


def _number(index: int, cell: str, mark: str) -> float:
    cell = tidy(cell)
    if (POINT if mark == "point" else COMMA).fullmatch(cell):
        return float(with_point(cell, mark))
    if cell.lower() in NO_VALUE:
        return np.nan
    if other := decimal_shown(cell):
        raise CellError(
            index, f"is not a number with a decimal {mark}. Correct it, or pass --decimal {other}"
        )
    if _CLOCK.fullmatch(cell):
        raise NotANumber(index, "could be hours or minutes. Write it as h:mm:ss, or as a plain number")
    if amounts([cell]):
        raise NotANumber(index, "is a number with a unit. Write the numbers alone, all in one unit")
    raise NotANumber(index, "is not a finite number. Write a plain number, or list it in --missing")


def plain_numbers(cells: np.ndarray) -> FloatArray | None:
    """Convert text in which every cell is a number with no mark but a point, as NumPy does quickly."""
    if cells.dtype.kind != "T":
        return None
    try:
        with np.errstate(over="ignore"):
            numbers = cells.astype(np.float64)
    except ValueError:
        return None
    return None if (np.strings.find(cells, "_") >= 0).any() else numbers  # NumPy takes "1_2" for 12


def parse_numbers(cells: TextArray, spelling: Spelling) -> FloatArray:
    mark = decimal_of(cells, spelling)
    if mark == "point" and (numbers := plain_numbers(cells)) is not None:
        return numbers
    if all(cell.lower() in TRUTH or cell.lower() in NO_VALUE for cell in cells):
        return np.array([TRUTH.get(cell.lower(), np.nan) for cell in cells])
    return np.fromiter((_number(index, cell, mark) for index, cell in enumerate(cells)), np.float64)


def _day(text: str, order: str) -> int:
    parts = re.findall(r"\w+", text)
    named = not "".join(parts).isdigit()
    if len(parts[0]) == 4 and parts[0].isdigit():
        order = "ymd"
    elif named:
        order = "dmy" if parts[0].isdigit() else "mdy"
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    layout = f"{'%y' if len(year) == 2 else '%Y'} {'%b' if named else '%m'} %d"
    return (datetime.strptime(f"{year} {month[:3]} {day}", layout).date() - date(1970, 1, 1)).days


def _part_of_day(clock: str, half: str | None, zone: str | None) -> float:
    hour, rest = clock.split(":", 1)
    hours = int(hour)
    if half:
        hours = hours % 12 + (12 if half.lower() == "pm" else 0)
    moment = time.fromisoformat(f"{hours:02}:{rest}{(zone or 'Z').upper().replace('UTC', 'Z')}")
    return datetime.combine(date(1970, 1, 1), moment).astimezone(UTC).timestamp() / 86400


def _hours(index: int, cell: str) -> float:
    if match := _DURATION.fullmatch(cell):
        days, sign, hours, minutes, seconds = match.groups()
        length = int(hours) + int(minutes) / 60 + float(seconds.replace(",", ".")) / 3600
        return 24 * int(days or 0) + (-length if sign == "-" else length)
    if match := _TIME_OF_DAY.fullmatch(tidy(cell)):
        return 24 * _part_of_day(match[1], match[2], None)
    if cell.lower() in NO_VALUE:
        return np.nan
    raise NotANumber(index, "is not a time like the others. Write it as h:mm:ss")


def _days(cells: TextArray, order: str) -> FloatArray:
    day, part_of_day = cache(_day), cache(_part_of_day)
    days = np.full(len(cells), np.nan)
    for index, cell in enumerate(cells):
        try:
            if match := _DATE.fullmatch(tidy(cell)):
                days[index] = day(match[1], order) + (part_of_day(*match.groups()[1:]) if match[2] else 0)
            elif cell.lower() not in NO_VALUE:
                raise ValueError
        except ValueError:
            raise CellError(
                index, "is not a date like the others. Write it as 2020-12-31, or check --date-order"
            ) from None
    return days


def parse_dates(cells: TextArray, spelling: Spelling) -> FloatArray:
    """Return days since 1970-01-01, if all the orders that fit the whole column agree on them."""
    orders = [spelling.date_order] if spelling.date_order else ["dmy", "mdy", "ymd"]
    if np.strings.isdigit(cells[np.strings.str_len(cells) > 5].astype("U4")).all():
        orders = orders[:1]  # the year leads everywhere, so one pass will do
    readings, failures = {}, []
    for order in orders:
        try:
            readings[order] = _days(cells, order)
        except CellError as failure:
            failures.append(failure)
    if not readings:
        raise max(failures, key=lambda failure: failure.args[0])
    first, *others = readings.values()
    for other in others:
        if (differing := np.flatnonzero(abs(first - other) > 0)).size:
            raise CellError(
                differing[0], f"could be more than one date. Pass --date-order {' or '.join(readings)}"
            )
    return first
