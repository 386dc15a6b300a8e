"""Short labels for models whose names would crowd a table, a sentence or a figure."""

import re
from collections.abc import Iterable, Mapping, Sequence

_LONGEST_FORMULA = 14  # beside which the usual columns still fit a terminal
_LONGEST_NAME = 24  # of the user's own choosing, which says more than a label could


def short_labels(names: Sequence[str], all_formulas: bool = False, prefix: str = "M") -> dict[str, str]:
    """Return what to print for each name: itself, or a label such as M2 for the second model.

    If one formula needs a label then all get one, so that they read alike. No label is another's name.
    """
    formulas = {name for name in names if all_formulas or "~" in name}
    crowded = any(len(name) > _LONGEST_FORMULA for name in formulas)
    taken = {name.casefold() for name in names}
    while any(f"{prefix}{place}".casefold() in taken for place in range(1, len(names) + 1)):
        prefix += prefix[0]
    return {
        name: f"{prefix}{place}" if (crowded and name in formulas) or len(name) > _LONGEST_NAME else name
        for place, name in enumerate(names, 1)
    }


def legend(labels: Mapping[str, str], printed: Iterable[str]) -> list[str]:
    """Return a line that spells out each label, for the names that are printed."""
    return [f"{labels[name]}: {name}" for name in printed if labels.get(name, name) != name]


def mentioned(labels: Mapping[str, str], text: str) -> list[str]:
    """Return the names whose short labels stand in a text, and so need a line in the legend."""
    short = {name: re.escape(label) for name, label in labels.items() if label != name}
    return [name for name, label in short.items() if re.search(rf"(?<!\w){label}(?!\w)", text)]
