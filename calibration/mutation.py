"""A copy of the package in which each expression of mutants.txt can be switched to a wrong one.

Nothing here imports `rjmcmc`, so that a worker can still choose the copy.
"""

import hashlib
import re
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

PACKAGE = Path(__file__).resolve().parents[1] / "rjmcmc"


class Mutant(NamedTuple):
    case: str
    move: str
    term: str
    file: str
    expression: str  # in braces, amid enough of its line to be unique
    replacement: str

    @property
    def number(self) -> int:
        """It ignores the other rows, so editing one recompiles only the sampler that it is in."""
        return zlib.crc32(f"{self.file} {self.expression} {self.replacement}".encode())

    def span(self) -> tuple[int, int]:
        """Return where the expression lies in its file, however that is wrapped."""
        parts = [r"\s*".join(map(re.escape, part.split())) for part in re.split("[{}]", self.expression)]
        found = list(re.finditer(r"{}\s*({})\s*{}".format(*parts), _text(PACKAGE / self.file)))
        if len(found) != 1:
            raise LookupError(f"{self.file} has {self.expression!r} {len(found)} times. Mend mutants.txt.")
        return found[0].span(1)


def mutants() -> list[Mutant]:
    lines = _text(Path(__file__).with_name("mutants.txt")).splitlines()
    return [Mutant(*map(str.strip, line.split("|"))) for line in lines if line and not line.startswith("#")]


def mutated(file: str, table: list[Mutant]) -> str:
    """Return a file's source, with `(replacement if switch(number) else expression)` for each mutant."""
    source, insertions = _text(PACKAGE / file), set()
    for mutant in table:
        if mutant.file == file:
            (start, stop), number = mutant.span(), mutant.number
            # Sorted so that, where expressions nest, the outer one opens first.
            insertions.add((start, -stop, number, f"(({mutant.replacement}) if switch({number}) else "))
            insertions.add((stop, -sys.maxsize, number, ")"))
    for place, _, _, text in sorted(insertions, reverse=True):
        source = source[:place] + text + source[place:]
    return source + "\nfrom calibration.switch import switch\n" if insertions else source


def write_copy() -> Path:
    """Return the folder that holds the copy. Files that are as before are left, to keep Numba's cache."""
    folder = user_cache_path("rjmcmc") / "mutants" / hashlib.sha256(bytes(PACKAGE)).hexdigest()[:16]
    table = mutants()
    for original in PACKAGE.rglob("*.py"):
        file = original.relative_to(PACKAGE).as_posix()
        copy, source = folder / "rjmcmc" / file, mutated(file, table)
        if not copy.exists() or _text(copy) != source:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(source, encoding="utf-8")
    return folder


def use_copy(folder: Path) -> None:
    if "rjmcmc" in sys.modules:
        raise RuntimeError("rjmcmc is already imported, so the mutants need a fresh process.")
    sys.path.insert(0, str(folder))


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8")
