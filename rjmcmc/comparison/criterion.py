"""Declaring a criterion, which gives its keys a place in the JSON, in --criteria and in the table."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Criterion(NamedTuple):
    compute: Callable[..., Any]
    keys: tuple[str, ...]


class Criteria(list[Criterion]):
    """Criteria in the order of their definitions, which is that of their work and of their keys."""

    def gives(self, estimates: str = "", others: str = "") -> Callable[[Callable[..., Any]], None]:
        """Add the function that this decorates. Keys are parted by spaces, and are blank until it sets them.

        Parameters
        ----------
        estimates, others
            Its keys that have a Monte Carlo error, under the key plus `_mcse`; and the rest.
        """
        keys = (*(key + suffix for key in estimates.split() for suffix in ("", "_mcse")), *others.split())
        return lambda compute: self.append(Criterion(compute, keys))
