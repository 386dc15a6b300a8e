"""The result of `score`, and how it is laid out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rjmcmc.comparison.columns import USUAL, USUAL_WITH_FOLDS, Format, format_of, heading
from rjmcmc.comparison.scores import Comparison
from rjmcmc.criteria.probability import BOUND
from rjmcmc.records import AVERAGED, Note
from rjmcmc.results.changes import change_cells
from rjmcmc.results.format import BRACKETS, WIDTH, aligned, with_error
from rjmcmc.results.labels import legend, mentioned
from rjmcmc.results.misfit import misfit_dict
from rjmcmc.results.result import Page, Result
from rjmcmc.results.verdict import verdict
from rjmcmc.rows import Row, plain
from rjmcmc.words import listed

_NEGLIGIBLE = 0.001  # a row under this probability, with no criteria, is not printed at the table's end
_MOST_LEADING, _MOST_TERMS = 10, 30  # that are printed, where there are inclusion probabilities
_MOST_BEFORE = 10  # such rows that are printed at its start
_LONGEST_LONE_NAME = 24  # that stays in the table
_COMPARATIVE = ("probability", "log_bayes_factor", "elpd_diff", "kfold_diff")  # idle for a lone candidate
_IN_THE_VERDICT = ("probability", "elpd_loo")  # whatever the columns


@dataclass(frozen=True, repr=False)
class Score(Comparison, Result):
    """A row of probabilities and criteria for each candidate, and one of criteria for their average."""

    columns: tuple[str, ...] | None = None  # to print; None for the usual ones

    @property
    def verdict(self) -> str:
        """What the data support and where the criteria disagree, in plain words."""
        return verdict(self) if self.rows else ""

    def to_dict(self) -> dict[str, Any]:
        return plain(
            {
                "observations": self.observations if self.response else None,
                "dropped_rows": self.dropped_rows,
                "models": self.rows,
                "averaged": self.averaged,
                "inclusion": {term: pair[0] for term, pair in self.inclusion.items()} or None,
                "inclusion_mcse": {term: pair[1] for term, pair in self.inclusion.items()} or None,
                "median_model": self.median_model,
                "changes": self.changes,
                "clusters": self.clusters,
                "diagnostics": self.diagnostics,
                "sensitivity": self.sensitivity,
                "binding_limits": [limit.to_dict() for limit in self.caveats.limits],
                "prior_conflicts": [
                    {"model": name} | each._asdict() for name, each in self.caveats.conflicts
                ],
                "identical": self.caveats.identical,
                "misfit": misfit_dict(self.caveats.misfit),
                "verdict": self.verdict,
                "notes": self._note_dicts(),
            }
        )

    def page(self) -> Page:
        shown, below = self._shown(), [BRACKETS]
        if self.inclusion and (rest := 1 - sum(row["probability"] for row in shown)) > _NEGLIGIBLE:
            below.append(f"The models not shown have probability {rest:.3f} in all.")
        elif len(shown) < len(self.rows) and not self.inclusion:
            hidden = len(self.rows) - len(shown)
            which = "later" if shown[-1] is self.rows[len(shown) - 1] else "other"
            below.append(f"{hidden} {which} rows, each with probability under {_NEGLIGIBLE}, are not shown.")
        shown = self._printed_rows
        if any(row["reliable"] is False for row in shown):
            below.append("An elpd_loo marked ! is unreliable.")
        above = [self._heading(), *self._families()]
        if self._is_named_above:
            above.insert(1, f"Model: {self.rows[0]['name']}")
        cells = self._cells(self._printed_keys)
        below += ["", self.verdict]
        first = change_cells(self.changes) if self.changes else self._terms() or self._clusters()
        return Page(above, cells, below, first=first, legend=legend(self.labels, self._named))

    def _labels(self) -> dict[str, str]:
        return self.labels

    def _shows(self, note: Note) -> bool:
        is_named = note.model is None or note.model in self._named
        return is_named and (
            not note.keys or not {*self._printed_keys, *_IN_THE_VERDICT}.isdisjoint(note.keys)
        )

    @cached_property
    def _named(self) -> list[str]:
        """The models that the table or the verdict names."""
        names = [row["name"] for row in self._printed_rows] + mentioned(self.labels, self.verdict)
        return list(dict.fromkeys(names))

    @property
    def _is_lone(self) -> bool:
        return not self.inclusion and sum(row["prior_probability"] != 0 for row in self.rows) == 1

    @property
    def _is_named_above(self) -> bool:
        """A lone candidate has no label, and a long name would crowd out its columns."""
        return self._is_lone and len(self.rows) == 1 and len(self.rows[0]["name"]) > _LONGEST_LONE_NAME

    @cached_property
    def _printed_rows(self) -> list[Row]:
        if self._is_lone or not self.averaged or self.averaged["lppd"] is None:
            return self._shown()
        if self.columns and all(self.averaged.get(key) is None for key in self.columns):
            return self._shown()
        return [*self._shown(), self.averaged | {"name": AVERAGED, "label": AVERAGED}]

    @cached_property
    def _printed_keys(self) -> Sequence[str]:
        """Those asked for, or as many of the usual ones as are filled and fit a terminal."""
        if self.columns:
            return self.columns
        rows, usual = self._printed_rows, list(USUAL)
        if any(row["kfold_diff"] is not None for row in rows):
            usual = list(USUAL_WITH_FOLDS)
        if self._is_lone and len(rows) == 1:
            usual = [key for key in usual if key not in _COMPARATIVE]
        if self._is_lone and rows[0]["lppd"] is None:  # a bare likelihood, which is run for its evidence
            usual.insert(0, "log_evidence")
        keys = [key for key in usual if any(row.get(key) is not None for row in rows)]
        while len(keys) > 2 and max(map(len, aligned(self._cells(keys)))) > WIDTH:
            keys.pop()
        return keys

    def _shown(self) -> list[Row]:
        if self.inclusion:
            return [row for row in self.rows[:_MOST_LEADING] if row["probability"] > 0]
        wanted = [j for j, row in enumerate(self.rows) if row["lppd"] is not None or _counts(row)] or [0]
        rows = self.rows[: wanted[-1] + 1] if len(self.rows) - wanted[-1] > 3 else self.rows
        # The smallest model stays, since "is there any at all?" is the first question.
        return [rows[0], *rows[wanted[0] :]] if wanted[0] > _MOST_BEFORE else rows

    def _terms(self) -> list[list[str]]:
        likeliest = sorted(self.inclusion, key=lambda term: -self.inclusion[term][0])
        cells = [[term, with_error(*self.inclusion[term], 3)] for term in likeliest[:_MOST_TERMS]]
        if rest := likeliest[_MOST_TERMS:]:
            cells.append([f"{len(rest)} more", f"≤ {self.inclusion[rest[0]][0]:.3f}"])
        return [["term", "inclusion"], *cells] if cells else []

    def _clusters(self) -> list[list[str]]:
        shown = [row for row in self.clusters or () if row["probability"] >= _NEGLIGIBLE]
        cells = [[str(row["size"]), _cell(row, "probability")] for row in shown]
        return [["clusters (components that hold data)", "probability"], *cells] if cells else []

    def _cells(self, keys: Sequence[str]) -> list[list[str]]:
        rows: list[Row] = [row | {"lrt_null": self.labels.get(row["lrt_null"])} for row in self._printed_rows]
        if self._is_named_above:
            return [list(map(heading, keys)), [_cell(rows[0], key) for key in keys]]
        header = ["model", *map(heading, keys)]
        return [header] + [[row["label"], *(_cell(row, key) for key in keys)] for row in rows]

    def _families(self) -> list[str]:
        shown, members = self._shown(), defaultdict(list)
        for row in shown:
            members[row["family"]].append(row["label"])
        if len(members) == 1:
            return [f"Family: {family}." for family in members if family]
        parts = [
            f"{family} for {listed(labels, len(labels))}" for family, labels in members.items() if family
        ]
        return [f"Families: {'; '.join(parts)}."] if parts else []

    def _heading(self) -> str:
        found = self.diagnostics
        dropped = f" ({self.dropped_rows:,} incomplete left out)" if self.dropped_rows else ""
        sample = f"{self.observations:,} observations of {self.response}{dropped}"
        sample = sample if self.response else f"No response{dropped}"
        measures = [f"{found['sweeps']:,} sweeps"] if found["sweeps"] is not None else []
        measures += [f"{found['likelihood_calls']:,} calls"] if found.get("likelihood_calls") else []
        measures += [f"R-hat {found['max_rhat']:.3f}"] if found["max_rhat"] else []
        status = "converged" if self.converged else "NOT CONVERGED" if found["finished"] else "UNFINISHED"
        return f"{sample}; {', '.join(measures)}: {status}." if measures else f"{sample}: {status}."


def _counts(row: Row) -> bool:
    return row["probability"] is None or row["probability"] >= _NEGLIGIBLE


def _cell(row: Row, key: str) -> str:
    value, error = row.get(key), row.get(f"{key}_mcse")
    if value is None or isinstance(value, int | str):
        return "" if value is None else str(value)
    form = format_of(key)
    if form is Format.PROBABILITY:
        if value == 0:
            return "0"
        is_tiny = value < 1e-3 and error and error <= value
        return with_error(value, error, None if is_tiny else 4)
    if key == "log_bayes_factor" and row["log_bayes_factor_source"] == BOUND:
        return f"< {value:.1f}"
    if form is Format.DIFFERENCE:
        se = row[f"{key}_se"]  # which a single observation lacks
        return f"{round(value, 1) + 0.0:.1f}" + (f" ± {se:.1f}" if se else "") if se or value else "0"
    if key == "elpd_loo" and not row["reliable"]:
        return "!" + with_error(value, error, 1)
    if form is Format.SIGNIFICANT:
        return with_error(value, error)
    return with_error(value, error, 2 if form is Format.TWO_DECIMALS else 1) if value else "0"
