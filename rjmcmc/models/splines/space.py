"""Natural cubic splines with an unknown number and placement of knots (DiMatteo, Genovese and Kass 2001)."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.checks import whole_number
from rjmcmc.errors import InputError, require
from rjmcmc.models.data import complete_rows, require_variation
from rjmcmc.models.families import family_named
from rjmcmc.models.families.links import LINK_NAMES, to_link
from rjmcmc.models.index import GEOMETRIC, Limit, OrderedIndex, Unit
from rjmcmc.models.predictive import FamilyDraws, FamilySpace
from rjmcmc.models.response import checked_response, has_two_outcomes
from rjmcmc.models.space import ModelSpace, NotApplicable
from rjmcmc.models.splines.basis import curves
from rjmcmc.models.splines.evidence import LEVEL_SD, MOST_G, MOST_G_OF_COUNTS
from rjmcmc.models.splines.pooled import Pooled, sites_of
from rjmcmc.records import Dataset, Draws
from rjmcmc.tables import Table
from rjmcmc.words import counted

MAX_KNOTS, MAX_ROWS = 200, 1_000_000
_USUAL_MOST, _FEWEST_ROWS = 80, 4
_FAMILIES = ("normal", "bernoulli", "binomial", "poisson")
_INTERVALS, _MORE_INTERVALS, _MANY_VALUES = 400, 1000, 4000  # between sites; and the x's from which more
_DRAWS, _FEWER_DRAWS, _MANY_ROWS = 250, 100, 10_000
_SUMMARISED = (0, 0.25, 0.5, 0.75, 1)  # quantiles of x, at which the curve is
_PLOTTED = 400


@dataclass(frozen=True)
class Spline:
    """Natural cubic splines in column `x` with 0 to `max_knots` knots anywhere, as rival models for `y`.

    With no knots the curve is a straight line. The family is "normal", "poisson" or "binomial", with a
    column of `trials` or one each. By default it is binomial for 0 and 1, two labels or trials; else normal.
    """

    x: str
    y: str
    family: str | None = None
    max_knots: int | None = None
    trials: str | None = None

    def __post_init__(self) -> None:
        if self.max_knots is not None:
            object.__setattr__(self, "max_knots", whole_number("max_knots", self.max_knots, 1, MAX_KNOTS))
        if self.family is None:
            return
        family = family_named(self.family)
        if family.name not in _FAMILIES or family is not family.with_usual_link:
            raise InputError(
                f"A spline's family is normal, binomial or poisson, with its usual link; "
                f"not {self.family!r}. For others, use ns(x, df) in `fit regression`."
            )
        if self.trials and not family.logistic:
            raise InputError(f"trials belong to the binomial family. Leave them out for {family.name}.")
        name = ("binomial" if self.trials else "bernoulli") if family.logistic else family.name
        object.__setattr__(self, "family", name)

    def bind(self, table: Table) -> "SplineSpace":
        if table.resolve(self.x) == table.resolve(self.y):
            raise InputError(f"x and y are both the column {table.resolve(self.y)!r}. Name two columns.")
        if len(table.row_numbers) > MAX_ROWS:
            raise InputError(
                f"The table has {len(table.row_numbers):,} rows, and a spline takes at most {MAX_ROWS:,}. "
                "Fit a random sample of them."
            )
        if self.family is None:
            is_binomial = self.trials or has_two_outcomes(table, self.y)
            return replace(self, family="binomial" if is_binomial else "normal").bind(table)
        data = self._selected(table)
        distinct = len(np.unique(data.columns[self.x]))
        if distinct < 3 or len(data) < _FEWEST_ROWS:
            raise InputError(
                f"A spline needs {_FEWEST_ROWS} rows and 3 different values of {self.x!r}, and there are "
                f"{len(data):,} and {distinct}. Use `fit polynomial`."
            )
        own = replace(self, max_knots=min(self.max_knots or _USUAL_MOST, _most_knots(data, self.x)))
        return SplineSpace(own, data, _MORE_INTERVALS if distinct > _MANY_VALUES else _INTERVALS)

    def _selected(self, table: Table) -> Dataset:
        has_labels = self.family == "bernoulli" and table.kind(self.y) == "text"
        names = [self.x, self.y, *([self.trials] if self.trials else [])]
        data = complete_rows(table, names, [self.y] if has_labels else [], response=self.y)
        data, family = checked_response(data, table, self.y), family_named(str(self.family))
        y = data.columns[self.y]
        if self.family == "bernoulli" and y.max() > 1:
            raise InputError(f"{self.y!r} reaches {y.max():g}. Name the column of its trials with --trials.")
        family.check(data, self.y)
        require_variation(data, self.x)
        if not self.trials:
            require_variation(data, self.y)
            return data
        family.check_auxiliary({"trials": data.columns[self.trials]}, data.rows, y)
        if y.sum() in (0, data.columns[self.trials].sum()):
            raise InputError(f"Every trial in {self.y!r} has the same outcome. Name a column with both.")
        return data


def _most_knots(data: Dataset, x: str) -> int:
    """With as many, the curve could pass through the mean at every x, or all but one row."""
    return min(len(np.unique(data.columns[x])) - 2, len(data) - 3)


class SplineSpace(FamilySpace):
    """The splines on a table. A draw holds the knots and control points of the two ends as well."""

    kind = "spline"
    default_precision = 0.01  # the curve is the result, and needs far fewer sweeps than the counts do
    proper = False
    plotted_points = _PLOTTED
    only_averaged = "Only the averaged curve has criteria, since it is the one to use."

    def __init__(self, candidates: Spline, data: Dataset, intervals: int) -> None:
        self.candidates, self.data, self.intervals = candidates, data, intervals
        self.family, self.response, self.trials = (
            family_named(str(candidates.family)),
            candidates.y,
            candidates.trials,
        )
        self.discrete, self.covariates = self.family.discrete, (candidates.x, *filter(None, [self.trials]))
        x, most = data.columns[candidates.x], candidates.max_knots or 0
        require(0 < most < intervals <= _MORE_INTERVALS)
        self.origin, self.span = float(x.min()), float(np.ptp(x))
        self.sites = sites_of(np.unique(self._scaled(x)), intervals)
        self.index = OrderedIndex(
            tuple(counted(count, "knot") for count in range(most + 1)),
            np.arange(most + 1),
            GEOMETRIC,
            unit=Unit("knots", "knot"),
            limit=Limit("--max-knots", MAX_KNOTS) if most < _most_knots(data, candidates.x) else None,
        )
        self.default_draws = _FEWER_DRAWS if len(data) > _MANY_ROWS else _DRAWS
        mean = self.observed.sum() / self._sizes().sum()
        self.level = float(to_link(self.family.location.link, mean))
        self.most_g = MOST_G_OF_COUNTS if self.discrete else MOST_G
        self.unit = 1.0 if self.discrete else float(self.observed.std())

    def _scaled(self, x: FloatArray) -> FloatArray:
        return (x - self.origin) / self.span

    def _sizes(self) -> FloatArray:
        return self.data.columns[self.trials] if self.trials else np.ones(len(self.data))

    def pooled(self) -> Pooled:
        x, place = np.unique(self._scaled(self.data.columns[self.candidates.x]), return_inverse=True)
        y = self.observed if self.discrete else (self.observed - self.level) / self.unit
        kept = slice(None) if self.row_weights is None else self.row_weights
        size, total = (
            np.bincount(place[kept], own[kept], len(x)).astype(float) for own in (self._sizes(), y)
        )
        return Pooled(x, size, total, float(y[kept] @ y[kept]), self.level)

    def variables(
        self, model: IntArray, sites: IntArray, control: FloatArray, sigma: FloatArray, g: FloatArray
    ) -> dict[str, FloatArray]:
        """Name standardised draws, in the user's units. Knots are shares of the range of x."""
        is_there = np.arange(sites.shape[-1]) < model[..., None] + 2
        named = {
            "knot": self.sites[sites],
            "control": np.where(is_there, self.level + self.unit * control, 0.0),
            "step_sd": self.unit * sigma * np.sqrt(g),
        }
        return named if self.discrete else named | {"sigma": self.unit * sigma}

    def _curves(self, draws: Draws, x: FloatArray) -> FloatArray:
        knots, control, counts = draws.pooled("knot"), draws.pooled("control"), draws.model.ravel()
        if knots.shape != control.shape or knots.shape[1] < counts.max() + 2:
            raise InputError("The draws have fewer knots than their sizes say. Fit the model again.")
        return curves(self._scaled(x), knots, control, counts)

    def groups(self, draws: Draws, data: Dataset) -> Iterator[FamilyDraws]:
        outputs = [self._curves(draws, data.columns[self.candidates.x])]
        if not self.discrete:
            outputs.append(np.log(draws.pooled("sigma"))[:, None])
        if self.trials:
            outputs.append(np.broadcast_to(data.columns[self.trials], outputs[0].shape))
        yield FamilyDraws(self.family, np.arange(draws.model.size), outputs)

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, **asdict(self.candidates), "intervals": self.intervals}

    @classmethod
    def restore(cls, data: Dataset, description: Mapping[str, Any]) -> ModelSpace:
        candidates = Spline(**{own.name: description[own.name] for own in fields(Spline)})
        return cls(candidates, data, description["intervals"])

    def priors(self, model: int | None) -> list[str]:
        if model is not None:
            return []
        link = LINK_NAMES[self.family.location.link]
        return [
            f"knots ~ uniform on {len(self.sites) - 2:,} quantiles of {self.candidates.x}",
            f"the first control point ~ normal({self.level:g}, {LEVEL_SD:g}), on the {link} scale"
            if self.discrete
            else "the first control point, log(sigma) ~ flat",
            "each step to the next ~ normal(0, step_sd)",
            f"(step_sd{'' if self.discrete else '/sigma'})^2 ~ "
            f"inverse_gamma(0.5, 0.5), up to {self.most_g:g}",
        ]

    def parameters(self, model: int | None, draws: Draws) -> dict[str, FloatArray]:
        """Show the curve at some x, on the link's scale, since control points mean little alone."""
        name, found = self.candidates.x, draws.variables
        x = np.unique(np.quantile(self.data.columns[name], _SUMMARISED, method="nearest"))
        labels = [own if isinstance(own, str) else f"{own:.10g}" for own in self.data.written(name, x)]
        values = self._curves(draws, x).T.reshape(-1, *draws.model.shape)
        shown = {f"f({label})": own for label, own in zip(labels, values, strict=True)}
        if self.data.kinds.get(name) != "date":
            shown |= {
                f"knot[{j}]": self.origin + self.span * found["knot"][..., j]
                for j in range(1, (model or 0) + 1)
            }
        return shown | {key: found[key] for key in ("step_sd", "sigma") if key in found}

    def monitored(self, model: int | None, draws: Draws) -> dict[str, FloatArray]:
        """One number of knots has many placements that give much the same curve, so the average is judged."""
        return self.parameters(None, draws) if model is None else {}

    def family_name(self, model: int) -> str:
        return self.family.name

    def deviance_at_mean(self, model: int | None, draws: Draws) -> float:
        raise NotApplicable("No DIC for free knots: their posterior mean is no good fit.")

    def free_parameters(self, model: int) -> int:
        raise NotApplicable(
            "No AIC, BIC or test for free knots: the place of a knot is no regular parameter."
        )

    def nested(self, small: int, large: int) -> bool:
        return False
