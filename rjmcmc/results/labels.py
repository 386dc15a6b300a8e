"""The legend that spells out models' short labels."""

import re
from collections.abc import Iterable, Mapping


def legend(labels: Mapping[str, str], printed: Iterable[str]) -> list[str]:
    """Return a line that spells out each label, for the names that are printed."""
    return [f"{labels[name]}: {name}" for name in printed if labels.get(name, name) != name]


def mentioned(labels: Mapping[str, str], text: str) -> list[str]:
    """Return the names whose short labels stand in a text, and so need a line in the legend."""
    short = {name: re.escape(label) for name, label in labels.items() if label != name}
    return [name for name, label in short.items() if re.search(rf"(?<!\w){label}(?!\w)", text)]
