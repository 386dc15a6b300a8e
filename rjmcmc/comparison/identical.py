"""Candidates that are one model under several names, and so multiply its prior weight."""

from collections.abc import Mapping

import numpy as np

from rjmcmc.models.abilities import Signature

_ROUNDING = 1e-7  # relative; different models' random products agree this well by a chance as small


def identical(signatures: Mapping[str, Signature | None]) -> list[list[str]]:
    """Return each set of two or more names whose models are the same."""
    groups: list[tuple[Signature, list[str]]] = []
    for name, own in signatures.items():
        if own is None:
            continue
        names = next((names for first, names in groups if _same(first, own)), None)
        if names is None:
            groups.append((own, [name]))
        else:
            names.append(name)
    return [names for _, names in groups if len(names) > 1]


def _same(first: Signature, second: Signature) -> bool:
    return first.words == second.words and np.allclose(first.numbers, second.numbers, _ROUNDING, atol=0)
