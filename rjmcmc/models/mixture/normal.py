"""Mixtures of normals in one variable (Richardson and Green 1997)."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray
from rjmcmc.checks import positive_number
from rjmcmc.errors import InputError
from rjmcmc.models.index import UNIFORM
from rjmcmc.models.mixture.binning import bin_width
from rjmcmc.models.mixture.normal_density import fill_log_terms, pointwise
from rjmcmc.models.mixture.rounding import default_resolution, distinct_values, spike_notes
from rjmcmc.models.mixture.space import MixtureSpace, parameters_in_order, varying_columns
from rjmcmc.numerics.normal import normal_cdf
from rjmcmc.records import Dataset, Draws, Note
from rjmcmc.tables import Table

_GRID_MARGIN, _FINEST_STEP = 1 / 8, 1 / 100  # of the data's range, for the default grid of densities

# The paper's default prior, with the data's midrange as origin and its range as unit:
# mean ~ N(0, 1), precision ~ Gamma(ALPHA, beta), beta ~ Gamma(BETA_SHAPE, BETA_RATE), weights uniform.
ALPHA, BETA_SHAPE, BETA_RATE = 2.0, 0.2, 10.0


class NormalMixtureSpace(MixtureSpace):
    """The mixtures on a column. Components are kept in order of their means, so labels cannot switch."""

    kind = "mixture"
    gives_densities, discrete = True, False
    size_prior = UNIFORM  # as in the paper
    resolution: float

    @classmethod
    def of(cls, table: Table, y: str, max_components: int, resolution: float | None) -> Self:
        return cls(varying_columns(table, [y]), y, max_components, resolution, None)

    def __init__(
        self, data: Dataset, y: str, max_components: int, resolution: float | None, bins: float | None
    ) -> None:
        """`bins` is the width of those in which the chains pool the values: 0 for none, or None to choose."""
        super().__init__(data, y, max_components)
        self.covariates = (y,)
        self.range = float(np.ptp(self.observed))
        self.midrange = float(self.observed.min()) + self.range / 2
        self.values, self.counts = distinct_values(self.observed)
        if len(self.values) == 1:
            raise InputError(f"Column {self.response!r} is constant but for rounding error. Name another.")
        if resolution is None:
            self.resolution = default_resolution(self.values, self.counts)
        else:
            self.resolution = positive_number("resolution", resolution)
        # Around anything finer, components shrink onto repeated values until they underflow.
        finest = np.spacing(np.abs(self.values).max())
        if 0 < self.resolution < finest:
            raise InputError(
                f"A resolution of {self.resolution:g} is finer than numbers as large as those of "
                f"{self.response!r} can be stored ({finest:.2g}). Give the step they were recorded in."
            )
        if self.resolution:
            text = (
                f"The {len(data):,} values, {len(self.values):,} of them distinct, are taken as rounded: "
                f"each stands for an interval of width {self.resolution:.6g} (--resolution sets another)."
            )
            self.notes = (Note(None, text, code="rounded"), *spike_notes(y, self.values, self.counts))
        self.bins = bin_width(self.values, self.counts, self.resolution) if bins is None else bins
        if self.bins:
            text = f"The chains pool the values in bins of width {self.bins:.3g}, too narrow to matter."
            self.notes += (Note(None, text, code="model"),)

    def variables(self, components: FloatArray, beta: FloatArray) -> dict[str, FloatArray]:
        """Name draws made on the prior's scale, and put them in the user's units."""
        weight, mean, sd = np.moveaxis(components, -1, 0)
        return {
            "weight": weight,
            "mean": np.where(sd > 0, self.midrange + self.range * mean, 0.0),
            "sd": self.range * sd,
            "beta": self.range**2 * beta,
        }

    def with_weights(self, row_weights: BoolArray, model: int | None) -> Self:
        places = np.searchsorted(self.values, self.observed[row_weights], side="right") - 1
        return self._replaced(counts=np.bincount(places, minlength=len(self.values)))

    def describe(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "y": self.response,
            "max_components": len(self.names),
            "resolution": self.resolution or None,
            "bins": self.bins,
        }

    @classmethod
    def restore(cls, data: Dataset, description: Mapping[str, Any]) -> Self:
        return cls(
            data,
            description["y"],
            description["max_components"],
            description["resolution"],
            description.get("bins", 0.0),
        )

    def priors(self, model: int | None) -> list[str]:
        if model is not None:
            return []
        return [
            "weight ~ dirichlet(1, ..., 1)",
            f"mean ~ normal({self.midrange:g}, {self.range:g})",
            f"1/sd^2 ~ gamma({ALPHA:g}, beta)",
            f"beta ~ gamma({BETA_SHAPE:g}, {BETA_RATE / self.range**2:g})",
        ]

    def parameters(self, model: int | None, draws: Draws) -> dict[str, FloatArray]:
        return parameters_in_order(model, draws, ("weight", "mean", "sd"), _moments)

    def log_likelihood(self, draws: Draws, data: Dataset) -> FloatArray:
        values, row = np.unique(data.columns[self.response], return_inverse=True)
        components, sizes = _components(draws), self.draw_sizes(draws)
        out = np.empty((len(components), len(values)))
        pointwise(values, self.resolution, components, sizes, np.empty((2, len(values))), out)
        return np.ascontiguousarray(out.T[row])

    def log_terms(self, draws: Draws, data: Dataset) -> FloatArray:
        values, row = np.unique(data.columns[self.response], return_inverse=True)
        components = _components(draws)
        out = np.empty((*components.shape[:2], len(values)))
        fill_log_terms(values, self.resolution, components, self.draw_sizes(draws), out)
        return np.take(out, row, axis=2)

    def pooled(self, draws: Draws, members: FloatArray) -> dict[str, FloatArray]:
        mean, sd = (draws.variables[name][:, :, None] for name in ("mean", "sd"))
        centre = np.sum(members * mean, axis=-1)
        variance = np.sum(members * (sd**2 + (mean - centre[..., None]) ** 2), axis=-1)
        return {"mean[{}]": centre, "sd[{}]": np.sqrt(variance)}

    def locations(self, draws: Draws) -> FloatArray:
        return draws.variables["mean"]

    def moments(self, draws: Draws, data: Dataset) -> tuple[FloatArray, FloatArray]:
        mean, variance = _moments(draws)
        shape = (len(data), mean.size)
        # Sheppard's correction: a replicate is rounded as the data were.
        rounded = variance.ravel() + self.resolution**2 / 12
        return np.broadcast_to(mean.ravel(), shape), np.broadcast_to(rounded, shape)

    def cdf_steps(self, draws: Draws, data: Dataset) -> tuple[FloatArray, FloatArray]:
        y, half = data.columns[self.response], self.resolution / 2
        at_most = _cdf(draws, y + half)
        return _cdf(draws, y - half) if half else at_most, at_most

    def default_rows(self) -> dict[str, FloatArray]:
        """Return 50 to 125 round numbers that reach a little past the data."""
        margin, finest = _GRID_MARGIN * self.range, _FINEST_STEP * self.range
        steps = np.array([1, 2, 5, 10]) * 10.0 ** np.floor(np.log10(finest))
        step, low, high = steps[steps >= finest][0], self.observed.min(), self.observed.max()
        places = np.arange(np.floor((low - margin) / step), np.ceil((high + margin) / step) + 1)
        return {self.response: step * places}


def _components(draws: Draws) -> FloatArray:
    return np.stack([draws.pooled(name) for name in ("weight", "mean", "sd")], axis=-1)


def _moments(draws: Draws) -> tuple[FloatArray, FloatArray]:
    weight, mean, sd = (draws.variables[name] for name in ("weight", "mean", "sd"))
    overall = np.sum(weight * mean, axis=-1)
    return overall, np.sum(weight * (sd**2 + (mean - overall[..., None]) ** 2), axis=-1)


def _cdf(draws: Draws, y: FloatArray) -> FloatArray:
    total = np.zeros((len(y), draws.model.size))
    for weight, mean, sd in zip(*(draws.pooled(name).T for name in ("weight", "mean", "sd")), strict=True):
        has = sd > 0
        total[:, has] += weight[has] * normal_cdf((y[:, None] - mean[has]) / sd[has])
    return total
