"""Counts, lists and users' text, as they stand in notes and messages."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(items: Sequence[str], most: int = 4) -> str:
    """Join items as in a sentence."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} more"]
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def named_rows(numbers: Iterable[int], most: int = 4) -> str:
    items = list(map(str, numbers))
    return f"{'rows' if len(items) > 1 else 'row'} {listed(items, most)}"


def date_text(days: float) -> str:
    """Write a count of days since 1970-01-01 as a date, with its time of day if it has one."""
    moment = datetime(1970, 1, 1) + timedelta(milliseconds=round(days * 86_400_000))
    return moment.isoformat(timespec="milliseconds").removesuffix(".000").removesuffix("T00:00:00")


def quote(text: object) -> str:
    text = str(text)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def quote_all(texts: Iterable[object]) -> str:
    texts = list(texts)
    return ", ".join(map(quote, texts[:20])) + (f" and {len(texts) - 20} more" if len(texts) > 20 else "")


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
