"""The rows that benchmarks yield, and the Markdown table of them."""

from typing import NamedTuple


class Row(NamedTuple):
    work: str
    ours: str = ""
    peer: str = ""
    ratio: float | None = None
    fault: str = ""  # a wrong answer, which fails the run

    def cells(self) -> list[str]:
        work = f"{self.work}. **FAILED**: {self.fault}" if self.fault else self.work
        return [work, self.ours, self.peer, "" if self.ratio is None else f"{figure(self.ratio)}x"]


def figure(value: float) -> str:
    """Round to three significant digits, with no exponent for large values."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:#.3g}"


def wrong_answers(is_right: dict[str, bool]) -> str:
    """Return a row's fault, from whether each contender's answer is right."""
    wrong = [name for name, right in is_right.items() if not right]
    return f"wrong answer from {' and '.join(wrong)}" if wrong else ""


def table(rows: list[Row]) -> str:
    lines = [["Work", "rjmcmc", "Against", "Ratio"], ["---"] * 4, *map(Row.cells, rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
