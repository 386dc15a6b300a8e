"""The result of `score`, and how it is laid out."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rjmcmc.api.fit_criteria import blank_row
from rjmcmc.api.result import Page, Result, Row, plain
from rjmcmc.api.text import WIDTH, aligned, with_error
from rjmcmc.api.verdict import verdict
from rjmcmc.criteria.probability import BOUND
from rjmcmc.errors import InputError

_USUAL = ("probability", "log_bayes_factor", "elpd_loo", "elpd_diff", "waic", "dic", "loss")
_HEADINGS = {"log_bayes_factor": "log BF", "elpd_diff": "diff ± se", "waic": "WAIC", "dic": "DIC"}
_IN_UNITS = ("loss", "loss_g", "loss_p", "predictive_sd", "residual_sd")
_NEGLIGIBLE = 0.001  # a row under this probability, with no criteria, is not printed at the table's end


def chosen_columns(criteria: str | Sequence[str] | None) -> tuple[str, ...] | None:
    if criteria is None:
        return None
    keys = [key for key in blank_row() if not key.endswith(("_mcse", "_se"))]
    known = ["probability", "log_bayes_factor", "log_evidence", "elpd_diff", *keys]
    groups = {"all": known, "loo": ["elpd_loo", "elpd_diff", "p_loo", "high_k"]}
    columns = []
    for name in criteria.split(",") if isinstance(criteria, str) else criteria:
        name = name.strip().lower().replace("-", "_")
        if name not in known and name not in groups:
            near = difflib.get_close_matches(name, known, 1)
            way_out = f"Did you mean {near[0]!r}?" if near else f"Choose from all, {', '.join(known)}."
            raise InputError(f"There is no criterion {name!r}. {way_out}")
        columns += groups.get(name, [name])
    return tuple(dict.fromkeys(columns))


@dataclass(frozen=True, repr=False)
class Score(Result):
    """A row of probabilities and criteria for each candidate, and one of criteria for their average."""

    averaged: Row
    inclusion: dict[str, tuple[float, float]]  # of each term, with its error
    observations: int
    dropped_rows: int
    response: str
    diagnostics: Row
    columns: tuple[str, ...] | None

    @property
    def converged(self) -> bool:
        return bool(self.diagnostics["converged"])

    @property
    def verdict(self) -> str:
        """What the data support and where the criteria disagree, in plain words."""
        return verdict(self.rows)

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
                "verdict": self.verdict,
                "notes": [note._asdict() for note in self.notes],
            }
        )

    def page(self) -> Page:
        last = max(
            (j for j, row in enumerate(self.rows) if row["lppd"] is not None or _counts(row)),
            default=len(self.rows) - 1,
        )
        shown, hidden = self.rows[: last + 1], self.rows[last + 1 :]
        if len(hidden) < 3:
            shown, hidden = self.rows, []
        below = ["Brackets hold the Monte Carlo error of the last digits."]
        if hidden:
            below.append(
                f"{len(hidden)} later rows, each with probability under {_NEGLIGIBLE}, are not shown."
            )
        cells = self._cells([*shown, self.averaged | {"name": "averaged"}])
        return Page([self._heading()], cells, [*below, "", self.verdict])

    def _cells(self, rows: list[Row]) -> list[list[str]]:
        keys = self.columns or [key for key in _USUAL if any(row.get(key) is not None for row in rows)]
        cells = [["model", *(_HEADINGS.get(key, key) for key in keys)]]
        cells += [[row["name"], *(_cell(row, key) for key in keys)] for row in rows]
        while not self.columns and len(cells[0]) > 3 and max(map(len, aligned(cells))) > WIDTH:
            cells = [line[:-1] for line in cells]
        return cells

    def _heading(self) -> str:
        found = self.diagnostics
        dropped = f" ({self.dropped_rows:,} incomplete left out)" if self.dropped_rows else ""
        rhat = f", R-hat {found['max_rhat']:.3f}" if found["max_rhat"] else ""
        status = "converged" if self.converged else "NOT CONVERGED"
        sample = f"{self.observations:,} observations of {self.response}{dropped}"
        return f"{sample}; {found['sweeps']:,} sweeps{rhat}: {status}."


def _counts(row: Row) -> bool:
    return row["probability"] is None or row["probability"] >= _NEGLIGIBLE


def _cell(row: Row, key: str) -> str:
    value, error = row.get(key), row.get(f"{key}_mcse")
    if value is None or isinstance(value, int):
        return "" if value is None else str(value)
    if key == "probability":
        if value == 0:
            return "0"
        return (
            with_error(value, error, 4)
            if value >= 1e-3 or not error or error > value
            else with_error(value, error)
        )
    if key == "log_bayes_factor" and row["log_bayes_factor_source"] == BOUND:
        return f"< {value:.1f}"
    if key == "elpd_diff":
        return "0" if not row["elpd_diff_se"] else f"{round(value, 1) + 0.0:.1f} ± {row['elpd_diff_se']:.1f}"
    if key in _IN_UNITS:
        return with_error(value, error)
    return with_error(value, error, 2 if key.startswith(("log_", "p_", "max_k")) else 1) if value else "0"
