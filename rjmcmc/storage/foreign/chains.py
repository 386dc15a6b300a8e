"""Which files are the chains of one fit."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rjmcmc.errors import InputError
from rjmcmc.storage.foreign.cmdstan import Origin
from rjmcmc.storage.foreign.draws import ForeignDraws

JOINS = ("auto", "name", "all", "none")
_LAST_NUMBER = re.compile(r"(chain)?[-_.]?\d+$")
_INNER_NUMBER = re.compile(r"-\d{1,3}(?=-[0-9a-f]{6}$)")  # as in CmdStanR's line-202601051000-1-5a3b2c


class File(NamedTuple):
    place: int  # among those given
    path: Path
    variable: str | None
    draws: ForeignDraws
    origin: Origin | None  # None unless Stan wrote it


def without_chain_number(stem: str) -> str:
    return (_INNER_NUMBER if _INNER_NUMBER.search(stem) else _LAST_NUMBER).sub("", stem)


def fits(files: Sequence[File], join: str) -> list[list[File]]:
    """Gather the files into fits, in order of first mention."""
    if join not in JOINS:
        raise InputError(f"join must be one of {', '.join(JOINS)}; not {join!r}.")
    if join == "auto":
        found = [[file] for file in files if not file.origin] + _by_stan([f for f in files if f.origin])
        return sorted(found, key=lambda fit: fit[0].place)
    if join == "name":
        return _grouped(files, _name)
    return _grouped(files, lambda file: file.place if join == "none" else None)


def _by_stan(files: Sequence[File]) -> list[list[File]]:
    found = []
    for program in _grouped(files, lambda file: file.origin and file.origin.program):
        alone = []
        for same_data in _grouped(program, lambda file: file.origin and file.origin.data):
            # Repeated ids are of several fits, or of one that was given no ids. The files' names tell which.
            for fit in [same_data] if _has_distinct_ids(same_data) else _grouped(same_data, _name):
                if len(fit) > 1:
                    found.append(fit)
                else:
                    alone += fit
        for fit in _grouped(alone, _name):  # some interfaces copy the data for each chain
            found += [fit] if _has_distinct_ids(fit) else [[file] for file in fit]
    return found


def _has_distinct_ids(files: Sequence[File]) -> bool:
    return len({file.origin and file.origin.chain_id for file in files}) == len(files)


def _name(file: File) -> Hashable:
    return file.path.absolute().parent, without_chain_number(file.path.stem), file.path.suffix, file.variable


def _grouped(files: Iterable[File], key: Callable[[File], Hashable]) -> list[list[File]]:
    groups: dict[Hashable, list[File]] = {}
    for file in files:
        groups.setdefault(key(file), []).append(file)
    return list(groups.values())


def joined(fit: Sequence[File]) -> ForeignDraws:
    """Return the draws of some files as the chains of one fit."""
    if len(fit) == 1:
        return fit[0].draws
    for j, file in enumerate(fit):
        for earlier in fit[:j]:
            _require_same_fit(earlier, file)
    parts = [file.draws for file in fit]
    return replace(
        parts[0],
        log_likelihood=np.concatenate([part.log_likelihood for part in parts]),
        files=tuple(file.path for file in fit),
        parameters={
            name: np.concatenate([part.parameters[name] for part in parts]) for name in parts[0].parameters
        },
    )


def _require_same_fit(first: File, second: File) -> None:
    ours, theirs = first.draws, second.draws
    way_out = "If they are different fits, keep them apart with --join none or --join name."
    for axis, what in ((1, "draws"), (2, "observations")):
        if ours.log_likelihood.shape[axis] != theirs.log_likelihood.shape[axis]:
            raise InputError(
                f"{first.path} has {ours.log_likelihood.shape[axis]:,} {what}, but {second.path}, taken as a "
                f"chain of the same fit, has {theirs.log_likelihood.shape[axis]:,}. {way_out}"
            )
    shapes = [{name: values.shape[1:] for name, values in each.parameters.items()} for each in (ours, theirs)]
    responses = [np.zeros(0) if each.observed is None else each.observed for each in (ours, theirs)]
    is_same_data = ours.labels == theirs.labels and np.array_equal(responses[0], responses[1], equal_nan=True)
    if shapes[0] != shapes[1] or not is_same_data:
        raise InputError(f"{first.path} and {second.path} differ in their parameters or data. {way_out}")
    if np.array_equal(ours.log_likelihood, theirs.log_likelihood):
        raise InputError(f"{second.path} has the same draws as {first.path}. Pass each chain once.")
