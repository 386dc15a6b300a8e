"""The result of `score`, and how it is laid out."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rjmcmc.api.assessing import comparison, fit_criteria, posterior_rows
from rjmcmc.api.assessing.criterion import Criterion
from rjmcmc.api.result import Page, Result, Row, plain
from rjmcmc.api.text import BRACKETS, WIDTH, aligned, with_error
from rjmcmc.api.verdict import verdict
from rjmcmc.arrays import IntArray
from rjmcmc.criteria.probability import BOUND
from rjmcmc.errors import InputError
from rjmcmc.records import AVERAGED, Note

_USUAL = (
    *("probability", "probability_narrower", "probability_wider", "log_bayes_factor"),
    *("elpd_loo", "elpd_diff", "waic", "dic", "loss"),
)
_HEADINGS = {
    "log_bayes_factor": "log BF",
    "elpd_diff": "diff ± se",
    "kfold_diff": "diff ± se",
    "probability_narrower": "narrower",
    "probability_wider": "wider",
} | {key: key.upper() for key in ("waic", "dic", "aic", "bic")}
_NEGLIGIBLE = 0.001  # a row under this probability, with no criteria, is not printed at the table's end
_MOST_SUBSETS, _MOST_TERMS, _LONGEST_NAME = 10, 30, 44  # that are printed


def _criteria() -> list[Criterion]:
    return [*fit_criteria.CRITERIA, *comparison.CRITERIA]


def blank_row() -> Row:
    return dict.fromkeys((*posterior_rows.KEYS, *(key for each in _criteria() for key in each.keys)))


def chosen_columns(criteria: str | Sequence[str] | None) -> tuple[str, ...] | None:
    if criteria is None:
        return None
    known = [key for key in blank_row() if key != "name" and not key.endswith(("_mcse", "_se"))]
    groups = {
        "all": known,
        "loo": ["elpd_loo", "elpd_diff", "p_loo", "high_k", "refitted"],
        "likelihood": ["max_log_likelihood", "parameters", "aic", "aic_diff", "bic", "bic_diff", "lrt_p"],
        "weights": ["probability", "stacking_weight", "pseudo_bma_weight", "akaike_weight"],
        "sensitivity": ["probability_narrower", "probability", "probability_wider"],
        "lrt": ["lrt_null", "lrt_statistic", "lrt_df", "lrt_p"],
    }
    columns = []
    for name in criteria.split(",") if isinstance(criteria, str) else criteria:
        name = name.strip().lower().replace("-", "_")
        if name not in (*known, *groups, *groups["sensitivity"]):
            near = difflib.get_close_matches(name, known, 1)
            way_out = f"Did you mean {near[0]!r}?" if near else f"Choose from all, {', '.join(known)}."
            raise InputError(f"There is no criterion {name!r}. {way_out}")
        columns += groups.get(name, [name])
    return tuple(dict.fromkeys(columns))


@dataclass(frozen=True, repr=False)
class Score(Result):
    """A row of probabilities and criteria for each candidate, and one of criteria for their average."""

    averaged: Row | None  # None if the rows come from several files
    inclusion: dict[str, tuple[float, float]]  # of each term, with its error
    observations: int
    dropped_rows: int
    response: str
    diagnostics: Row
    columns: tuple[str, ...] | None
    pointwise: dict[str, dict[str, Any]]  # by name: each observation's elpd_loo, pareto_k and variance
    row_numbers: IntArray  # of the observations in the user's table
    sensitivity: Row | None = None
    grouped_by: str | None = None

    @property
    def converged(self) -> bool:
        return bool(self.diagnostics["converged"])

    @property
    def verdict(self) -> str:
        """What the data support and where the criteria disagree, in plain words."""
        return verdict(self.rows, self.inclusion, self.sensitivity, self.grouped_by) if self.rows else ""

    @property
    def median_model(self) -> list[str] | None:
        """The terms that are more likely in than out (Barbieri and Berger 2004); None unless for subsets."""
        return (
            [term for term, (share, _) in self.inclusion.items() if share > 0.5] if self.inclusion else None
        )

    def to_dict(self) -> dict[str, Any]:
        return plain(
            {
                "observations": self.observations,
                "dropped_rows": self.dropped_rows,
                "models": self.rows,
                "averaged": self.averaged,
                "inclusion": {term: pair[0] for term, pair in self.inclusion.items()} or None,
                "inclusion_mcse": {term: pair[1] for term, pair in self.inclusion.items()} or None,
                "median_model": self.median_model,
                "diagnostics": self.diagnostics,
                "sensitivity": self.sensitivity,
                "verdict": self.verdict,
                "notes": self._note_dicts(),
            }
        )

    def page(self) -> Page:
        shown, below = self._shown(), [BRACKETS]
        if self.inclusion and (rest := 1 - sum(row["probability"] for row in shown)) > _NEGLIGIBLE:
            below.append(f"The subsets not shown have probability {rest:.3f} in all.")
        elif len(shown) < len(self.rows) and not self.inclusion:
            hidden = len(self.rows) - len(shown)
            below.append(f"{hidden} later rows, each with probability under {_NEGLIGIBLE}, are not shown.")
        if self.averaged and self.averaged["lppd"] is not None:
            shown = [*shown, self.averaged | {"name": AVERAGED}]
        if any(row["reliable"] is False for row in shown):
            below.append("An elpd_loo marked ! is unreliable.")
        return Page([self._heading()], self._cells(shown), [*below, "", self.verdict], first=self._terms())

    def _shows(self, note: Note) -> bool:
        named = (None, AVERAGED, *(row["name"] for row in self._shown())) if self.inclusion else ()
        is_listed = not named or note.model in named
        return is_listed and (bool(self.columns) or not note.minor)

    def _shown(self) -> list[Row]:
        if self.inclusion:
            return [row for row in self.rows[:_MOST_SUBSETS] if row["probability"] > 0]
        last = max(
            (j for j, row in enumerate(self.rows) if row["lppd"] is not None or _counts(row)), default=0
        )
        return self.rows[: last + 1] if len(self.rows) - last > 3 else self.rows

    def _terms(self) -> list[list[str]]:
        likeliest = sorted(self.inclusion, key=lambda term: -self.inclusion[term][0])
        cells = [[term, with_error(*self.inclusion[term], 3)] for term in likeliest[:_MOST_TERMS]]
        if rest := likeliest[_MOST_TERMS:]:
            cells.append([f"{len(rest)} more", f"≤ {self.inclusion[rest[0]][0]:.3f}"])
        return [["term", "inclusion"], *cells] if cells else []

    def _cells(self, rows: list[Row]) -> list[list[str]]:
        usual = list(_USUAL)
        if any(row["kfold_diff"] is not None for row in rows):
            usual[3:6] = ["elpd_kfold", "kfold_diff", "elpd_loo", "log_bayes_factor"]
        keys = self.columns or [key for key in usual if any(row.get(key) is not None for row in rows)]
        cells = [["model", *(_HEADINGS.get(key, key) for key in keys)]]
        cells += [[row["name"], *(_cell(row, key) for key in keys)] for row in rows]
        for line in cells if not self.columns else ():  # the ends of a long name are what tell it apart
            if len(line[0]) > _LONGEST_NAME:
                line[0] = f"{line[0][: _LONGEST_NAME // 2 - 1]}…{line[0][-_LONGEST_NAME // 2 :]}"
        while not self.columns and len(cells[0]) > 3 and max(map(len, aligned(cells))) > WIDTH:
            cells = [line[:-1] for line in cells]
        return cells

    def _heading(self) -> str:
        found = self.diagnostics
        dropped = f" ({self.dropped_rows:,} incomplete left out)" if self.dropped_rows else ""
        sample = f"{self.observations:,} observations of {self.response}{dropped}"
        if found["sweeps"] is None and found["finished"]:
            return f"{sample}."
        rhat = f", R-hat {found['max_rhat']:.3f}" if found["max_rhat"] else ""
        status = "converged" if self.converged else "NOT CONVERGED" if found["finished"] else "UNFINISHED"
        return f"{sample}; {found['sweeps'] or 0:,} sweeps{rhat}: {status}."


def _counts(row: Row) -> bool:
    return row["probability"] is None or row["probability"] >= _NEGLIGIBLE


def _cell(row: Row, key: str) -> str:
    value, error = row.get(key), row.get(f"{key}_mcse")
    if value is None or isinstance(value, int | str):
        return "" if value is None else str(value)
    if "probability" in key or key.endswith("_weight"):
        if value == 0:
            return "0"
        is_tiny = value < 1e-3 and error and error <= value
        return with_error(value, error, None if is_tiny else 4)
    if key == "log_bayes_factor" and row["log_bayes_factor_source"] == BOUND:
        return f"< {value:.1f}"
    if key.endswith("_diff") and f"{key}_se" in row:
        se = row[f"{key}_se"]  # which a single observation lacks
        return f"{round(value, 1) + 0.0:.1f}" + (f" ± {se:.1f}" if se else "") if se or value else "0"
    if key == "elpd_loo" and not row["reliable"]:
        return "!" + with_error(value, error, 1)
    if any(key in criterion.in_full for criterion in _criteria()):
        return with_error(value, error)
    return with_error(value, error, 2 if key.startswith(("log_", "p_", "max_k")) else 1) if value else "0"
