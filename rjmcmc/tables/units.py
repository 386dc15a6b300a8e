"""Units of measurement, in a row under the header or written beside each number."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

_WRITTEN = """
    % ‰ ° °C °F g kg mg ug μg ng t lb lbs oz m km cm mm um μm nm in ft mi ha l L dl dL ml mL ul μl μL
    s ms sec min h hr hrs d day days wk week weeks mo month months y yr yrs year years
    mol mmol μmol M mM μM nM ppm ppb Pa kPa bar psi mmHg J kJ cal kcal kW kWh mV mA Hz kHz dB
    k kB KB MB GB mph kph rpm bpm IU USD EUR GBP JPY CHF CAD AUD CNY INR
"""
_UNITS = frozenset(_WRITTEN.split())
_SEVERAL = 3  # two could be the levels of a design, as in 1 male and 8 male
_AMOUNT = re.compile(
    r"[-+]?(?P<before>[A-Z]{0,3}[^\w\s.,+-]|[A-Z]{3})? ?[-+]?(?P<number>\d(?:[\d.,' ]*\d)?)"
    r"(?P<space> ?)(?P<after>[^\d\s.,:+-]\S*)?"
)


def is_unit(text: str) -> bool:
    """Say whether this is a common unit or currency, or one made of them, as in kg/m2."""
    first = re.split(r"[/^\d ]", unicodedata.normalize("NFKC", text).removesuffix("."))[0]
    return first in _UNITS or (len(first) > 1 and first.lower() in _UNITS) or _is_currency(first)


def _is_currency(text: str) -> bool:
    return bool(text) and unicodedata.category(text[-1]) == "Sc"


def amounts(cells: Iterable[str]) -> set[str]:
    """Return the cells that are a number with a unit, such as 26 kg and ¥26, but not 1a or "1 low"."""
    found: set[str] = set()
    by_word: dict[str, set[str]] = defaultdict(set)
    for cell in cells:
        match = _AMOUNT.fullmatch(unicodedata.normalize("NFKC", cell))
        if not match:
            continue
        if is_unit(match["before"] or match["after"] or ""):
            found.add(cell)
        elif match["space"] and match["after"] and not match["before"]:
            by_word[match["after"]].add(cell)
    # Any other word is taken for a unit if it follows several different numbers.
    return found.union(*(own for own in by_word.values() if len(own) >= _SEVERAL))
