"""A run and what has been worked out from it, shared by the figures that are drawn of it."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from rjmcmc.api.check import checked
from rjmcmc.api.open_run import RunOrPath, open_run, require_draws, sampled_model
from rjmcmc.api.score import score
from rjmcmc.comparison.labels import labels_of
from rjmcmc.comparison.run_notes import run_warning
from rjmcmc.errors import InputError
from rjmcmc.inference.stopping import Diagnosis, diagnose
from rjmcmc.models.space import NotApplicable
from rjmcmc.records import AVERAGED
from rjmcmc.results.check import Check
from rjmcmc.results.score import Score
from rjmcmc.rows import Row

MOST_ROWS, MOST_LEADING = 40, 12  # of a figure; the second where terms have inclusion probabilities
_MOST_VALUES, _FEWEST_DRAWS = 1_000_000, 100  # of rows times draws; more would not move a point
_LEAST_DRAWN = 0.01  # the probability of a model other than the leader


class NothingToDraw(InputError):
    """A kind of figure has no meaning for this run. The message is the reason."""


class Subject:
    """A run to draw, which is scored at most once. `models` and the other options are those of `score`."""

    def __init__(self, run: RunOrPath, *, models: Any = None, **scoring: Any) -> None:
        opened, self.space = open_run(run, models)
        require_draws(opened)
        self.run, self._scoring = replace(opened, space=self.space), scoring

    @cached_property
    def score(self) -> Score:
        return score(self.run, **self._scoring)

    @cached_property
    def check(self) -> Check:
        """The checks of the leading model."""
        return self.check_of(None)

    def check_of(self, model: str | int | None) -> Check:
        index = None if model is None else self.chosen(model)
        try:
            return checked(self.run, self.space, self.diagnosis, index)
        except NotApplicable as reason:
            raise NothingToDraw(str(reason)) from None

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return diagnose(self.run, self.space)

    @cached_property
    def labels(self) -> dict[str, str]:
        return labels_of(self.run, self.space)

    def label(self, model: int | None) -> str:
        """Return what a figure calls a model, or under None their average."""
        name = self.run.name_of(model)
        return self.labels.get(name, name)

    @property
    def warning(self) -> str:
        """What every figure of the run must be marked with, if anything."""
        return run_warning(self.run, self.diagnosis)

    def leading(self, most: int) -> list[int]:
        """Return the models with draws of their own, the most probable first, less those under 1%."""
        found, models = self.diagnosis.probabilities, list(self.run.within)
        if found is None:
            return models[:most]
        models.sort(key=lambda m: -found.probability[m])
        return models[:1] + [m for m in models[1:most] if found.probability[m] >= _LEAST_DRAWN]

    def chosen(self, model: str | int | None) -> int | None:
        """Return the named model, or the leading one; None if only their average has draws."""
        if model is not None:
            return sampled_model(self.run, self.space, model)
        return next(iter(self.leading(1)), None)

    def draws_to_plot(self, rows: int) -> int:
        """Return how many draws a figure of this many rows uses."""
        return max(_FEWEST_DRAWS, _MOST_VALUES // rows)

    def sample_of_rows(self, most: int) -> np.ndarray:
        """Return all the rows, or so many at random: always the same ones."""
        n = len(self.run.data)
        return np.arange(n) if n <= most else np.sort(np.random.default_rng(0).choice(n, most, replace=False))


Drawable = RunOrPath | Subject
Scorable = RunOrPath | Subject | Score


def subject_of(run: Drawable) -> Subject:
    return run if isinstance(run, Subject) else Subject(run)


def score_of(run: Scorable) -> Score:
    return run if isinstance(run, Score) else subject_of(run).score


def rows_with(scored: Score, key: str, lacking: str) -> tuple[list[Row], str]:
    """Return as many rows with a value as a figure holds, in their order, and a line on any left out."""
    rows = [row for row in scored.rows if row[key] is not None]
    if not rows and scored.averaged and scored.averaged.get(key) is not None:  # as of a spline
        return [scored.averaged | {"name": AVERAGED, "label": AVERAGED, "probability": None}], ""
    if not rows:
        raise NothingToDraw(lacking)
    most = MOST_LEADING if scored.inclusion else MOST_ROWS
    ranked = sorted(rows, key=lambda row: (-(row["probability"] or 0), -(row["elpd_loo"] or 0)))
    kept = {row["name"] for row in ranked[:most]}
    shown = [row for row in rows if row["name"] in kept]
    is_all = len(shown) == len(scored.rows)
    return shown, "" if is_all else f"\n{len(shown)} of the {len(scored.rows):,} candidates"
