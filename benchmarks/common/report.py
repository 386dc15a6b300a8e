"""The rows that benchmarks yield, and the Markdown table of them."""

from typing import NamedTuple


class Row(NamedTuple):
    work: str
    ours: str = ""
    peer: str = ""
    ratio: float | None = None
    goal: float | None = None
    at_most: bool = False  # the ratio is a cost, and the goal its limit
    fault: str = ""  # a wrong answer, which fails the run; a missed goal does not

    def cells(self) -> list[str]:
        ratio = "" if self.ratio is None else f"{figure(self.ratio)}x"
        goal = "" if self.goal is None else f"{'at most ' * self.at_most}{self.goal:,}x"
        return [self.work, self.ours, self.peer, ratio, goal, self.outcome()]

    def outcome(self) -> str:
        if self.fault:
            return f"**FAILED**: {self.fault}"
        if self.goal is None:
            return ""
        return "met" if (self.ratio <= self.goal if self.at_most else self.ratio >= self.goal) else "missed"


def figure(value: float) -> str:
    """Round to three significant digits, with no exponent for large values."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:#.3g}"


def wrong_answers(is_right: dict[str, bool]) -> str:
    """Return a row's fault, from whether each contender's answer is right."""
    wrong = [name for name, right in is_right.items() if not right]
    return f"wrong answer from {' and '.join(wrong)}" if wrong else ""


def table(rows: list[Row]) -> str:
    lines = [["Work", "rjmcmc", "Against", "Ratio", "Goal", "Outcome"], ["---"] * 6, *map(Row.cells, rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
