"""CSV files of CmdStan and RStan: settings in comments, a header, then a line for each draw of one chain."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.errors import InputError
from rjmcmc.storage.foreign.draws import ForeignDraws

_SETTING = re.compile(r"#\s*(\w+)\s*(?:=(.*))?")


class Origin(NamedTuple):
    """What a file's comments say of the fit that it is a chain of."""

    model: str
    program: tuple[str, ...]  # with the header, since different programs are often all called model.stan
    data: str
    chain_id: str


def read(path: Path, variable: str) -> tuple[ForeignDraws, Origin]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = enumerate(file, 1)
        settings, header = _preamble(path, lines)
        columns = header.split(",")
        pointwise = _columns(path, columns, variable)
        parameters = [j for j, name in enumerate(columns) if _is_monitored(name, variable)]
        rows, headers, wanted = [], 1, pointwise + parameters
        for number, line in lines:
            if line.strip() == header:
                headers += 1
            elif line.strip() and not line.startswith("#"):
                rows.append(_draw(path, number, line, len(columns), wanted))
    warm_up, kept = _counts(path, settings, columns) if settings["method"] == "sample" else (0, len(rows))
    _require_one_chain(path, headers, len(rows), warm_up + kept)
    if not kept:
        raise InputError(f"{path} has no draws after warm-up. Run Stan again with some.")
    values = np.array(rows[warm_up:])[None]
    named = {columns[j]: values[..., place] for place, j in enumerate(parameters, len(pointwise))}
    model = settings["model"].removesuffix("_model")
    origin = Origin(model, (model, header, variable), settings.get("data file", ""), settings.get("id", ""))
    return ForeignDraws(path.stem, values[..., : len(pointwise)], files=(path,), parameters=named), origin


def _is_monitored(column: str, variable: str) -> bool:
    """Leave out the log-likelihood, and the sampler's own columns but for the log density."""
    return column == "lp__" or not (column.endswith("__") or column.startswith(f"{variable}."))


def _require_one_chain(path: Path, headers: int, draws: int, promised: int) -> None:
    is_multiple = promised > 0 and draws % promised == 0
    if (chains := max(headers, draws // promised if is_multiple else 1)) > 1:
        raise InputError(
            f"{path} holds {'two' if chains == 2 else chains} chains, one after another. Pass the files that "
            "Stan wrote, one for each chain."
        )
    if draws != promised:
        raise InputError(
            f"{path} has {draws:,} draws where its settings promise {promised:,}. "
            "Let the chain finish, or copy the file again."
        )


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
    if {"chain_id", "iter", "warmup"} <= settings.keys():
        settings = _from_rstan(settings)
    if not {"model", "method"} <= settings.keys():
        raise InputError(
            f"{path} lacks the comments that Stan writes before MCMC draws. Pass its output unedited."
        )
    if settings["method"] not in ("sample", "generate_quantities"):
        raise InputError(
            f"{path} is from CmdStan's method {settings['method']!r}, which gives no MCMC draws. "
            "Run it with method=sample."
        )
    return settings, header.strip()


def _from_rstan(settings: dict[str, str]) -> dict[str, str]:
    """Put RStan's settings in CmdStan's words. Its `iter` counts the warm-up, and it names no model."""
    total, warm_up = settings["iter"], settings["warmup"]
    kept = str(int(total) - int(warm_up)) if total.isdecimal() and warm_up.isdecimal() else ""
    own = {"id": settings["chain_id"], "num_warmup": warm_up, "num_samples": kept}
    return {"model": "", "method": "sample", "save_warmup": "1"} | settings | own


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
    raise InputError(f"{path} does not say how many draws it has. Pass Stan's output unedited.")
