"""The plain records that samplers fill, archives hold and criteria read."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.words import date_text

ChainGroup = str | int  # a set of chains: one of the three below, or the index of the model that they stay in
POSTERIOR, BALANCED, LADDER = "posterior", "balanced", "ladder"
AVERAGED = "averaged"  # the name of the model average, whose index is None
NO_RESPONSE = ""  # the response of a likelihood that has none, and the name of a column of zeros in its place
MAX_CHAINS, MAX_DRAWS, MAX_SWEEPS = 64, 100_000, 10**12
MAX_KEPT_DRAWS = 400_000  # of all the chains
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,8})(\.\d{0,5}[1-9])?")  # a label that loses nothing as a float


# What a note is about, for programs to act on: its text may be reworded. See docs/results.md.
NoteCode = Literal[
    "unfinished",
    "not_converged",
    "data",
    "dropped_rows",
    "rounded",
    "model",
    "excluded",
    "undefined_likelihood",
    "no_evidence",
    "no_probability",
    "from_evidence",
    "rarely_visited",
    "not_applicable",
    "unreliable",
    "refitted",
    "repeated_draws",
    "thinned",
    "multimodal",
    "across_runs",
    "prediction",
    "extrapolation",
    "study",
    "other",
]


class Note(NamedTuple):
    """Something the user should know about one model, or about the run when `model` is None."""

    model: str | None
    text: str
    keys: Sequence[str] = ()  # of the model's row that it bears on; none if it bears on them all
    code: NoteCode = "other"


class Conflict(NamedTuple):
    """A prior that conflicts with the data."""

    parameter: str
    prior: str
    value: float  # where the data put the parameter
    side: str  # "near" that value; or "above" or "below" it, where no more is known
    chi_squared: float  # on one degree of freedom; about twice what the conflict costs the log evidence


@dataclass(frozen=True)
class Dataset:
    """The columns that the candidates name, on the rows where all of them are filled."""

    columns: dict[str, FloatArray]  # the first axis runs over rows
    rows: IntArray  # where the user finds each row in their own table
    dropped: int = 0
    notes: Sequence[str] = ()  # on how the table was read
    levels: dict[str, Sequence[str]] = field(default_factory=dict)  # of text columns, which hold indices
    constants: dict[str, Any] = field(default_factory=dict)  # numbers and arrays that belong to no row
    span: slice | IntArray = field(default_factory=lambda: slice(None))  # of the rows this was taken from
    # What `Table.kind` said of each column. Archives of format 1 did not record it.
    kinds: dict[str, str] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)  # with which the table was read

    def __len__(self) -> int:
        return len(self.rows)

    def shown(self, name: str) -> Any:
        """Return a column as the user wrote it. A missing label is None, and a missing number NaN."""
        values = self.columns[name]
        if name not in self.levels:
            return self.written(name, values)
        levels: Sequence[Any] = self.levels[name]
        if self.kinds.get(name) == "number" and all(map(_PLAIN_NUMBER.fullmatch, levels)):
            levels = [float(level) for level in levels]
        return [None if math.isnan(index) else levels[int(index)] for index in values.tolist()]

    def written(self, name: str, values: FloatArray) -> Any:
        """Return any values on a column's scale as a table would hold them, which for dates is as text."""
        if self.kinds.get(name) != "date":
            return values
        return [None if math.isnan(days) else date_text(days) for days in values.tolist()]

    def take(self, rows: slice | IntArray) -> "Dataset":
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[rows], dropped=0, notes=(), span=rows)


@dataclass(frozen=True, eq=False)
class Draws:
    """Kept draws. Every array starts with the axes (chain, draw); a parameter that is absent is 0."""

    model: IntArray
    variables: dict[str, FloatArray]
    log_likelihood: FloatArray | None = None  # (chain, draw, observation)
    # From a user's function, so that scoring needs no code. Outputs are (chain, draw, observation or 1).
    outputs: Sequence[FloatArray] = ()
    facts: dict[str, Any] = field(default_factory=dict)
    conflicts: Sequence[dict[str, Any]] = ()  # of priors with the data, where only that code could find them

    @property
    def chains(self) -> int:
        return int(self.model.shape[0])

    def take(self, draws: slice | IntArray) -> "Draws":
        variables = {name: values[:, draws] for name, values in self.variables.items()}
        return Draws(self.model[:, draws], variables, outputs=[values[:, draws] for values in self.outputs])

    def picked(self, places: IntArray) -> "Draws":
        """Return some of the draws as one chain, by their places with the chains laid end to end."""
        at = tuple(each[None] for each in np.divmod(places, self.model.shape[1]))
        variables = {name: values[at] for name, values in self.variables.items()}
        return Draws(self.model[at], variables, outputs=[values[at] for values in self.outputs])

    def spaced(self, count: int, phase: float = 0.5) -> "Draws":
        """Return about `count` of the draws, evenly spaced along every chain."""
        each, length = math.ceil(count / self.chains), self.model.shape[1]
        return self if each >= length else self.take(((np.arange(each) + phase) * length / each).astype(int))

    def pooled(self, name: str) -> FloatArray:
        """Return a variable with its chains laid end to end."""
        values = self.variables[name]
        return values.reshape(self.model.size, *values.shape[2:])


@dataclass(frozen=True)
class Visits:
    """How many sweeps jump chains spent in each model, and the model prior that they ran under."""

    counts: IntArray  # (chain, batch, model); the last batch may be short
    log_prior: FloatArray


@dataclass(frozen=True)
class Evidence:
    """Each model's log marginal likelihood, found without the jumps; NaN where there is none."""

    log: FloatArray
    mcse: FloatArray


@dataclass(frozen=True)
class LadderEvidence(Evidence):
    """The same from one group of chains, which hold a state in every model and keep no draws."""

    sampling_mcse: FloatArray  # the part of the error that more sweeps would reduce
    prior_mcse: FloatArray  # the rest, from the prior's normalising constant


class PosteriorMode(NamedTuple):
    """A separate region of one model's posterior."""

    model: int
    share: float
    share_mcse: float
    parameters: dict[str, float]  # at its highest draw


@dataclass(frozen=True)
class Settings:
    """What was asked of the sampler. With the candidates and the data, it fixes every draw."""

    seed: int
    chains: int
    draws: int
    precision: float
    sweeps: int | None
    max_sweeps: int
    max_calls: int | None = None  # of users' likelihoods


@dataclass(frozen=True, repr=False)
class Run:
    """A fit: everything that `score`, `summary` and `predict` need, and all that an archive holds."""

    candidates: dict[str, Any]  # as JSON, never as code
    names: tuple[str, ...]
    response: str
    data: Dataset
    settings: Settings
    posterior: Draws | None  # model and parameters together; None if the models cannot be compared
    within: dict[int, Draws]  # given each model that has draws of its own
    visits: Visits
    balanced: Visits | None  # a second jump chain, under a prior that evens out its visits
    evidence: Evidence | None
    tallies: FloatArray | None = (
        None  # (chain, batch, _): expected sweeps with each term in, then at each size
    )
    ladder: LadderEvidence | None = None  # in place of `evidence`, where no model has chains of its own
    modes: Sequence[PosteriorMode] = ()  # of each model that may have several
    notes: Sequence[Note] = ()  # from the sampler
    failures: Sequence[str] = ()  # that more sweeps would not remove
    finished: bool = True  # False in a checkpoint
    space: Any = None  # the candidates bound to the data, with any code; never stored
    state: dict[str, Any] = field(default_factory=dict)  # where the chains stopped: JSON values and arrays
    criteria: dict[str, Any] | None = None  # as an archive kept them from `score`

    @property
    def log_prior(self) -> FloatArray:
        """The user's prior on the models."""
        return self.visits.log_prior

    @property
    def any_evidence(self) -> Evidence | None:
        return self.evidence or self.ladder

    @property
    def has_draws(self) -> bool:
        return bool(self.within or self.posterior)

    def name_of(self, model: int | None) -> str:
        return AVERAGED if model is None else self.names[model]

    def all_draws(self) -> dict[int | None, Draws]:
        """Return each model's draws, then under None the joint ones."""
        return {**self.within, **({None: self.posterior} if self.posterior else {})}  # type: ignore[dict-item]

    @property
    def sweeps(self) -> int:
        """Sweeps of the jump chains after warm-up, summed over chains."""
        return int(np.sum(self.visits.counts))

    @property
    def likelihood_calls(self) -> int | None:
        """Of users' functions, in all. None for other models, whose likelihoods are not called whole."""
        return self.state.get("calls")

    def __repr__(self) -> str:
        data = (
            f"for {self.response!r}, {len(self.data)} observations" if self.response else "with no response"
        )
        return (
            f"<Run: {len(self.names)} candidates {data}, "
            f"{self.sweeps:,} sweeps. Pass it to rjmcmc.score, summary or predict.>"
        )
