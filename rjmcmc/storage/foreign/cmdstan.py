"""CmdStan's CSV files: settings in comments, a header, and then a line for each draw of one chain."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import InputError

_SETTING = re.compile(r"#\s*(\w+)\s*(?:=(.*))?")


class Chain(NamedTuple):
    path: Path
    model: str
    fit: tuple[str, ...]  # equal among the chains of one model on one data set
    log_likelihood: FloatArray  # (draw, observation)


def read(path: Path, variable: str) -> Chain:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = enumerate(file, 1)
        settings, header = _preamble(path, lines)
        columns = header.split(",")
        wanted = _columns(path, columns, variable)
        rows = [
            _draw(path, number, line, len(columns), wanted)
            for number, line in lines
            if line.strip() and not line.startswith("#")
        ]
    warm_up, kept = _counts(path, settings, columns) if settings["method"] == "sample" else (0, len(rows))
    if len(rows) != warm_up + kept:
        raise InputError(
            f"{path} has {len(rows):,} draws where its settings promise {warm_up + kept:,}. "
            "Let the chain finish, or copy the file again."
        )
    if not kept:
        raise InputError(f"{path} has no draws after warm-up. Run CmdStan again with num_samples above 0.")
    # The header too, since different programs are often all called model.stan.
    fit = (settings["model"], settings.get("data file", ""), header, variable)
    return Chain(path, settings["model"].removesuffix("_model"), fit, np.array(rows[warm_up:]))


def joined(chains: Sequence[Chain]) -> FloatArray:
    """Return the chains of one fit as a (chain, draw, observation) array."""
    for j, chain in enumerate(chains):
        for earlier in chains[:j]:
            if len(chain.log_likelihood) != len(earlier.log_likelihood):
                raise InputError(
                    f"{earlier.path} has {len(earlier.log_likelihood):,} draws, but {chain.path}, of the "
                    f"same model and data, has {len(chain.log_likelihood):,}. Pass chains of one length."
                )
            if np.array_equal(chain.log_likelihood, earlier.log_likelihood):
                raise InputError(f"{chain.path} has the same draws as {earlier.path}. Pass each chain once.")
    return np.stack([chain.log_likelihood for chain in chains])


def _preamble(path: Path, lines: Iterator[tuple[int, str]]) -> tuple[dict[str, str], str]:
    settings: dict[str, str] = {}
    section = header = ""
    for _, line in lines:
        if line.strip() and not line.startswith("#"):
            header = line
            break
        if match := _SETTING.fullmatch(line.strip()):
            key, value = match.groups()
            if value is None:
                section = key
            else:  # the data and the output each have a `file`
                value = value.removesuffix("(Default)").strip()
                settings.setdefault(f"{section} file" if key == "file" else key, value)
    if "stan_version_major" in settings and not header.endswith("\n"):
        raise InputError(f"{path} is cut short before its draws. Let the chain finish, or copy it again.")
    if not {"model", "method"} <= settings.keys():
        raise InputError(f"{path} lacks the comments that CmdStan writes first. Pass its output unedited.")
    if settings["method"] not in ("sample", "generate_quantities"):
        raise InputError(
            f"{path} is from CmdStan's method {settings['method']!r}, which gives no MCMC draws. "
            "Run it with method=sample."
        )
    return settings, header.strip()


def _columns(path: Path, columns: list[str], variable: str) -> list[int]:
    """Find a variable's columns, last index fastest as in ArviZ; Stan writes the first fastest."""
    pattern = re.compile(re.escape(variable) + r"((?:\.\d{1,18})+)")
    found = [
        (tuple(map(int, match[1][1:].split("."))), j)
        for j, column in enumerate(columns)
        if (match := pattern.fullmatch(column))
    ]
    if not found:
        raise InputError(
            f"{path} has no vector {variable!r}. Compute it in generated quantities, with a value for each "
            f"observation, or name another as {path}:NAME"
        )
    return [j for _, j in sorted(found)]


def _draw(path: Path, number: int, line: str, width: int, wanted: list[int]) -> FloatArray:
    cells = line.split(",")
    # Without its newline, the last number may have lost digits.
    if len(cells) != width or not line.endswith("\n"):
        raise InputError(
            f"{path} is cut short or damaged at line {number}. Let the chain finish, or copy it again."
        )
    try:
        return np.array([cells[j] for j in wanted], dtype=float)
    except ValueError:
        raise InputError(f"{path} has text for a number at line {number}. Copy it again.") from None


def _counts(path: Path, settings: dict[str, str], columns: list[str]) -> tuple[int, int]:
    """Return how many lines of warm-up, and then of draws, a finished chain has."""
    # The fixed_param sampler has no step size, and no warm-up whatever the settings say.
    saved = settings.get("save_warmup") in ("1", "true") and "stepsize__" in columns
    try:
        warm_up, kept, thin = (int(settings[key]) for key in ("num_warmup", "num_samples", "thin"))
        if min(warm_up, kept, thin - 1) >= 0:
            return -(-warm_up // thin) * saved, -(-kept // thin)
    except (KeyError, ValueError):
        pass
    raise InputError(f"{path} does not say how many draws it has. Pass CmdStan's output unedited.")
