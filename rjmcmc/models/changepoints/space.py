"""An unknown number of changes in a series of measurements or counts."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.checks import whole_number
from rjmcmc.errors import InputError, require
from rjmcmc.models.changepoints import defaults, normal, poisson, prediction
from rjmcmc.models.changepoints.inflation import dispersion, settled_inflation
from rjmcmc.models.changepoints.prepared import Prepared
from rjmcmc.models.changepoints.search import Fit, modes
from rjmcmc.models.changepoints.segments import ODDS_OF_ANOTHER, SHORTEST, most_changes
from rjmcmc.models.changepoints.sums import Series
from rjmcmc.models.data import complete_rows, require_variation
from rjmcmc.models.index import GEOMETRIC, Limit, OrderedIndex, Unit
from rjmcmc.models.space import FitOptions, ModelSpace, NotApplicable, Predictive
from rjmcmc.records import Dataset, Draws, Note
from rjmcmc.tables import Table
from rjmcmc.words import counted, named_rows

MAX_CHANGES, MAX_ROWS = 300, 1_000_000
NOT_FOR_SERIES = (
    "No LOO, WAIC, DIC or predictive loss for a series: they take rows as independent, and a row's "
    "neighbours give it away. The Bayes factor already scores each row's forecast from those before it."
)
NO_CHECKS = (
    "The checks take rows as independent, which those of a series are not. "
    "The notes of `score` say how it departs from the model, and `plot` shows the fit."
)
_CHOICES = {"family": ("normal", "poisson"), "transform": ("none", "log"), "outliers": ("replace", "keep")}
_MANY_CHANGES, _FEWER_DRAWS = 50, 250
_LARGEST_TOTAL = 1e12  # of counts, past which their evidence loses its digits
_MOST_PLOTTED = 600

# Tempering by so much would hide real changes, and counts so large are as good as measurements.
_FAR_FROM_POISSON, _LARGE_COUNT, _FEW = 4.0, 10, 0.05  # an inflation; the count that all but a few reach
_WANDERING = 0.9  # rho


@dataclass(frozen=True)
class ChangePoints:
    """From 0 to `max_changes` changes of level, slope or variance in column `y`, in the order of `x`.

    Without `x`, rows are counted from 1. The family is "normal", with serially correlated noise, or
    "poisson". By default the series decides `max_changes`; `transform`, which is "none" or "log"; and
    `period`, the steps in a seasonal cycle, which is 1 for none. `outliers` is "replace" or "keep".
    """

    y: str
    x: str | None = None
    family: str = "normal"
    max_changes: int | None = None
    transform: str | None = None
    period: int | None = None
    outliers: str = "replace"

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (given := getattr(self, name)) is None and name == "transform":
                continue
            choice = "normal" if str(given).lower() == "gaussian" else str(given).lower()
            if choice not in choices:
                raise InputError(f"For change points, {name} is {' or '.join(choices)}, not {given!r}.")
            object.__setattr__(self, name, choice)
        for name, most in (("max_changes", MAX_CHANGES), ("period", MAX_ROWS)):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, whole_number(name, getattr(self, name), 1, most))
        if self.family == "poisson" and (self.transform == "log" or (self.period or 1) > 1):
            raise InputError(
                "The poisson family takes no transform or period. Leave them out, or use normal."
            )

    def bind(self, table: Table) -> "ChangePointsSpace":
        if len(table.row_numbers) > MAX_ROWS:
            raise InputError(
                f"The table has {len(table.row_numbers):,} rows, and change points take at most "
                f"{MAX_ROWS:,}. Average neighbouring rows, or fit the series in parts."
            )
        data = self._selected(table)
        x, y = _in_order(data, _clock_name(self), self.y)
        most = min(MAX_CHANGES, most_changes(len(np.unique(x))))
        if most < 1:
            what = f"different values of {self.x!r}" if self.x else "rows"
            raise InputError(
                f"A change needs at least {2 * SHORTEST} {what}, and there are {len(np.unique(x))}."
            )
        own = self
        if own.transform is None:
            is_log = own.family == "normal" and defaults.suits_log(
                x, y, own.period, own.outliers == "replace", most
            )
            own = replace(own, transform="log" if is_log else "none")
        prepared = _prepared(own, x, y)
        inflation, fits = settled_inflation(prepared, most)
        fit = fits[0]
        if prepared.is_counts and inflation > _FAR_FROM_POISSON and np.quantile(y, _FEW) >= _LARGE_COUNT:
            return replace(self, family="normal").bind(table).in_place_of_counts()
        most = min(most, own.max_changes or defaults.max_changes(fit.changes))
        own = replace(own, max_changes=most, period=len(prepared.cycle.effects) if prepared.cycle else 1)
        spread = dispersion(prepared, fit) if prepared.is_counts else 1.0
        found = Found(min(fit.changes, most), inflation, spread, fit.noise.rho)
        space = ChangePointsSpace(own, data, found)
        space.prepared, space.modes = prepared, fits  # which would otherwise be worked out again
        return space

    def _selected(self, table: Table) -> Dataset:
        if self.x is not None and table.resolve(self.x) == table.resolve(self.y):
            raise InputError(
                f"x and y are both the column {table.resolve(self.y)!r}. Leave out x, or name two."
            )
        data = complete_rows(table, [self.y] if self.x is None else [self.x, self.y])
        for name in data.columns:
            require_variation(data, name)
        if self.family == "poisson":
            from rjmcmc.models.families.counts import Poisson

            Poisson().check(data, self.y)
            if data.columns[self.y].sum() > _LARGEST_TOTAL:
                raise InputError(f"The counts add up to over {_LARGEST_TOTAL:g}. Use the normal family.")
        if self.transform == "log" and (y := data.columns[self.y]).min() <= 0:
            raise InputError(f"{self.y!r} is {y.min():g} in row {data.rows[y.argmin()]}, so it has no log.")
        if self.x is not None:
            return data
        # An empty row is a missing value, and keeps its place in time.
        numbers = (
            np.searchsorted(np.union1d(table.row_numbers, table.blank_rows), data.rows).astype(float) + 1
        )
        name = _clock_name(self)
        return replace(data, columns={name: numbers} | data.columns, kinds=data.kinds | {name: "number"})


class Found(NamedTuple):
    """What the search found, which an archive keeps so that its models never change."""

    changes: int
    inflation: float
    dispersion: float  # of counts
    rho: float = 0.0
    were_counts: bool = False  # that the user took for Poisson


def _clock_name(candidates: ChangePoints) -> str:
    return candidates.x or ("row" if candidates.y != "row" else "row number")


def _in_order(data: Dataset, x: str, y: str) -> tuple[FloatArray, FloatArray]:
    order = np.argsort(data.columns[x], kind="stable")
    return data.columns[x][order], data.columns[y][order]


def _prepared(own: ChangePoints, x: FloatArray, y: FloatArray) -> Prepared:
    if own.family == "poisson":
        return Prepared.of_counts(x, y, own.outliers == "replace")
    return Prepared.of_measurements(x, y, own.transform == "log", own.period, own.outliers == "replace")


class ChangePointsSpace(ModelSpace):
    """The segmentations of a series. A draw holds each segment's first x, and its level there."""

    kind = "changepoints"
    proper = False  # the series is filtered and its likelihood tempered, so other runs' evidences differ

    def __init__(self, candidates: ChangePoints, data: Dataset, found: Found) -> None:
        self.candidates, self.data, self.found = candidates, data, found
        self.response, self.x = candidates.y, _clock_name(candidates)
        self.covariates, self.discrete = (self.x,), candidates.family == "poisson"
        most, possible = candidates.max_changes or 0, most_changes(len(np.unique(data.columns[self.x])))
        require(
            0 <= found.changes <= most <= possible
            and all(1 <= own < np.inf for own in (found.inflation, found.dispersion))
        )
        self.index = OrderedIndex(
            tuple(counted(count, "change") for count in range(most + 1)),
            np.arange(most + 1),
            GEOMETRIC,
            ODDS_OF_ANOTHER,
            unit=Unit("changes", "change"),
            limit=Limit("--max-changes", MAX_CHANGES) if most < possible else None,
        )
        self.default_draws = _FEWER_DRAWS if most > _MANY_CHANGES else ModelSpace.default_draws
        self.plotted_points = max(ModelSpace.plotted_points, min(len(data), _MOST_PLOTTED))

    def in_place_of_counts(self) -> "ChangePointsSpace":
        return self._replaced(found=self.found._replace(were_counts=True))

    @cached_property
    def prepared(self) -> Prepared:
        return _prepared(self.candidates, *_in_order(self.data, self.x, self.response))

    @property
    def series(self) -> Series:
        return self.prepared.series._replace(power=1 / self.found.inflation)

    @cached_property
    def modes(self) -> list[Fit]:
        return modes(self.series, min(MAX_CHANGES, most_changes(len(self.prepared.firsts))))

    @cached_property
    def notes(self) -> tuple[Note, ...]:  # type: ignore[override]
        return tuple(Note(None, text, code="model") for text in self._remarks())

    def _remarks(self) -> Iterator[str]:
        own, inflation, spread = self.candidates, self.found.inflation, self.found.dispersion
        if self.found.were_counts:
            yield (
                "These counts are large and far from Poisson, so they are fitted by the normal family, "
                "which allows for overdispersion, a season and serial correlation."
            )
        if self.found.rho > _WANDERING:
            yield (
                f"The noise is close to a random walk (rho is {self.found.rho:.2f}), so it holds much of the "
                "series' movement, and the segments' lines may lie far from the data."
            )
        if own.transform == "log":
            yield f"The segments are those of log({own.y}). --transform none fits {own.y} itself."
        if own.period != 1:
            yield f"A seasonal cycle of {own.period} steps was taken out first. --period 1 leaves it in."
        if len(rows := np.sort(self.data.rows[self.outlying()])):
            yield (
                f"{counted(len(rows), 'outlier')} gave way to a running median: {named_rows(rows)}. "
                "--outliers keep fits them."
            )
        if round(inflation, 1) > 1:
            yield (
                f"Between changes the series strays further than the model allows, so its log-likelihood is "
                f"divided by {inflation:.1f}, and only plainer changes count."
            )
        if spread > 1:
            yield f"The variance is {spread:.1f} times the mean, so predictions are negative binomial."

    def outlying(self) -> IntArray:
        """Return the places of the outliers among the data's rows."""
        return np.argsort(self.data.columns[self.x], kind="stable")[self.prepared.is_outlier]

    def variables(
        self,
        ends: IntArray,
        level: FloatArray,
        rise: FloatArray,
        sigma: FloatArray,
        rho: FloatArray,
        scale: FloatArray,
    ) -> dict[str, FloatArray]:
        """Name standardised draws, whose levels are at the segments' middles, in the user's units."""
        own, is_there = self.prepared, ends > 0
        rows = np.append(own.firsts, len(own.x))
        first = rows[
            np.where(is_there, np.concatenate([np.zeros_like(ends[..., :1]), ends[..., :-1]], -1), 0)
        ]
        last = rows[ends] - 1
        span = last - first if own.is_counts else own.x[last] - own.x[first]
        named = {
            "start": own.x[first],
            "level": own.centre + own.unit * (level - rise / 2),
            "slope": own.unit * rise / span,
        }
        named = {name: np.where(is_there, values, 0.0) for name, values in named.items()}
        return (
            named
            if own.is_counts
            else named | {"sigma": own.unit * sigma, "rho": rho, "scale": own.unit * scale}
        )

    def changes(self, draws: Draws) -> tuple[IntArray, FloatArray]:
        """Return, for every change in every draw, the draw's number and the first x of the new segment."""
        starts = draws.pooled("start")[:, 1:]
        draw, place = np.nonzero(np.arange(starts.shape[1]) < draws.model.reshape(-1, 1))
        return draw, starts[draw, place]

    def fitted(self, draws: Draws, x: FloatArray) -> FloatArray:
        return prediction.through_the_rows(self.prepared, draws, x)

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, **asdict(self.candidates), "found": self.found._asdict()}

    @classmethod
    def restore(cls, data: Dataset, description: Mapping[str, Any]) -> "ChangePointsSpace":
        candidates = ChangePoints(**{own.name: description[own.name] for own in fields(ChangePoints)})
        return cls(candidates, data, Found(**description["found"]))

    def fit_options(self) -> FitOptions:
        return FitOptions(asdict(self.candidates))

    def priors(self, model: int | None) -> list[str]:
        if model is not None:
            return []
        own = self.prepared
        places = (
            f"places ~ the product of the segments' lengths, each of at least {SHORTEST} values of {self.x}"
        )
        if own.is_counts:
            return [
                places,
                f"a segment's mean rate ~ exponential(1/{own.series.typical:g})",
                f"its log's rise ~ normal(0, {poisson.RISE:g}) with probability {poisson.SLOPED:g}, else 0",
            ]
        return [
            places,
            f"a segment's middle ~ normal({own.centre:g}, {own.unit:g} sigma/scale)",
            f"its rise ~ normal(0, {normal.RISE * own.unit:g} sigma/scale) "
            f"with probability {normal.SLOPED:g}, else 0",
            f"or, with probability {normal.JOINED:g} max(rho, 0), it goes on from the row before, "
            f"and has a rise with probability {normal.SLOPED_IF_JOINED:g}",
            f"sigma^2 ~ inverse_gamma(df/2, df scale^2/2), df = {normal.NOISE_DF:g}/(1 - max(rho, 0))^2",
            f"scale ~ log_uniform({normal.LEAST_SCALE * own.unit:g}, {normal.MOST_SCALE * own.unit:g})",
            "rho ~ arcsine(-1, 1)",
        ]

    def parameters(self, model: int | None, draws: Draws) -> dict[str, FloatArray]:
        found, shown = draws.variables, {}
        for j in range(0 if model is None else model + 1):
            if j and self.data.kinds.get(self.x) != "date":  # `score` gives dates as dates
                shown[f"start[{j + 1}]"] = found["start"][..., j]
            shown |= {
                f"{name}[{j + 1}]": found[name][..., j]
                for name in ("level", "slope", "sigma")
                if name in found
            }
        if model is None:
            ends = prediction.lines(self.prepared, draws, self.prepared.x[[0, -1]]).reshape(
                2, *draws.model.shape
            )
            shown = {"first level": ends[0], "last level": ends[1]}
        return shown | {name: found[name] for name in ("rho", "scale") if name in found}

    def monitored(self, model: int | None, draws: Draws) -> dict[str, FloatArray]:
        """Chains that agree on how many changes there are may yet disagree on where."""
        if model is not None:
            return {}
        draw, x = self.changes(draws)
        places = np.bincount(draw, np.searchsorted(self.prepared.x, x), draws.model.size)
        return self.parameters(None, draws) | {
            "the changes' places": places.reshape(draws.model.shape).astype(float)
        }

    def family_name(self, model: int) -> str:
        return self.candidates.family

    def log_likelihood(self, draws: Draws, data: Dataset) -> FloatArray:
        raise NotApplicable(NOT_FOR_SERIES)

    def moments(self, draws: Draws, data: Dataset) -> tuple[FloatArray, FloatArray]:
        raise NotApplicable(NOT_FOR_SERIES)

    def cdf_steps(self, draws: Draws, data: Dataset) -> tuple[FloatArray, FloatArray]:
        raise NotApplicable(NO_CHECKS)

    def deviance_at_mean(self, model: int | None, draws: Draws) -> float:
        raise NotApplicable(NOT_FOR_SERIES)

    def free_parameters(self, model: int) -> int:
        raise NotApplicable(
            "No AIC, BIC or test for change points: the place of a change is no regular parameter."
        )

    def nested(self, small: int, large: int) -> bool:
        return False

    def predictive(self, draws: Draws, data: Dataset) -> Predictive:
        x = data.columns[self.x]
        if self.prepared.is_counts:
            return prediction.Counts(np.exp(prediction.lines(self.prepared, draws, x)), self.found.dispersion)
        return prediction.of_measurements(self.prepared, draws, x)
