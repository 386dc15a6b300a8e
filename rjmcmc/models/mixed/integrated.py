"""Each row's log density given the other rows of its group, with that group's effects integrated out.

Importance sampling with these in place of the log-likelihood gives LOO (Vehtari et al. 2016). The grouping
is that with the most effects. A row that a refit leaves out is predicted from those that it keeps.
"""

from functools import cached_property

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.jit.decorators import allocating_kernel
from rjmcmc.models.families.family import Family
from rjmcmc.models.families.links import IDENTITY
from rjmcmc.models.mixed.layout import terms_by_grouping
from rjmcmc.models.mixed.quadrature import DIFFERENCE, Groups, by_quadrature
from rjmcmc.models.regression.likelihood import row_slopes, rows_address
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.models.response import other_ends_of
from rjmcmc.numerics.batched import factorise_batch, forward_batch
from rjmcmc.numerics.linear import clear
from rjmcmc.numerics.special import HALF_LOG_2PI
from rjmcmc.numerics.vector import log

# Without integration a row's Pareto k is about its leverage, so below this the quadrature gains little.
_HIGH_LEVERAGE = 0.15


def group_order(predictors: LinearPredictors) -> IntArray:
    """Return the rows, group by group."""
    design = predictors.mean.design
    return np.argsort(design.group_values(predictors.data)[terms_by_grouping(design)[0][0]][0], kind="stable")


class IntegratedLikelihood:
    def __init__(
        self, predictors: LinearPredictors, coefficients: FloatArray, row_weights: BoolArray | None
    ) -> None:
        """`coefficients` holds a draw in each row."""
        self.predictors, self.coefficients, data = predictors, coefficients, predictors.data
        if not predictors.mean.effects:
            return
        self.terms = terms_by_grouping(predictors.mean.design)[0]
        levels, values = zip(*predictors.mean.design.group_values(data), strict=True)
        self.level, self.multipliers = levels[self.terms[0]], np.column_stack([values[a] for a in self.terms])
        self.is_counted = np.ones(len(data), dtype=bool) if row_weights is None else row_weights
        self.order = np.argsort(self.level, kind="stable")
        self.starts = np.append(0, np.cumsum(np.bincount(self.level)))
        self.precision = np.linalg.inv(predictors.mean.covariance(coefficients, self.terms))
        self.y, self.constants, self.known = predictors.observations()

    def at(self, rows: IntArray) -> FloatArray:
        """Return (row, draw) values. It is quickest if the rows come in `group_order`."""
        if not self.predictors.mean.effects:
            return self._plain(rows)
        if self.predictors.family.is_normal:
            return self._integrated(rows)
        is_integrated = np.isfinite(self._directions[rows, 0])
        if not is_integrated.any():
            return self._plain(rows)
        found = np.empty((len(rows), len(self.coefficients)))
        found[is_integrated] = self._integrated(rows[is_integrated])
        if not is_integrated.all():
            found[~is_integrated] = self._plain(rows[~is_integrated])
        return found

    def _plain(self, rows: IntArray) -> FloatArray:
        predictors, data = self.predictors, self.predictors.data.take(rows)
        outputs, column = predictors.outputs(self.coefficients, data), predictors.response.column
        found = predictors.family.log_density(data.columns[column], outputs, other_ends_of(data, column))
        return np.ascontiguousarray(found.T)

    def _integrated(self, rows: IntArray) -> FloatArray:
        touched, family = np.unique(self.level[rows]), self.predictors.family
        sizes = np.diff(self.starts)[touched]
        starts = np.append(0, np.cumsum(sizes))
        members = self.order[np.repeat(self.starts[touched] - starts[:-1], sizes) + np.arange(starts[-1])]
        wanted, by_number = np.full(len(members), -1), np.argsort(members)
        wanted[by_number[np.searchsorted(members, rows, sorter=by_number)]] = np.arange(len(rows))
        effects = [
            self.coefficients[:, self.predictors.mean.effects[a].place.start + touched] for a in self.terms
        ]
        pull = np.ascontiguousarray(-np.einsum("sab,bsj->jas", self.precision, np.array(effects)))
        precision = np.ascontiguousarray(np.moveaxis(self.precision, 0, -1))
        groups = Groups(starts, self.is_counted[members], wanted, self.multipliers[members], precision, pull)

        outputs = self.predictors.outputs(self.coefficients, self.predictors.data.take(members))
        found, shape = np.empty((len(rows), len(self.coefficients))), (len(self.coefficients), len(members))
        if family.is_normal:
            residuals = np.ascontiguousarray(self.y[members, None] - outputs[0].T)
            variances = np.ascontiguousarray(np.broadcast_to(np.exp(2 * outputs[1]), shape).T)
            _normal(groups, residuals, variances, found)
        else:
            linear, shared = self._laid_out(outputs, members)
            by_quadrature(
                rows_address(family),
                groups,
                self.y[members],
                linear,
                shared,
                self._directions[members],
                family.heavy_tailed,
                found,
            )
        return found + self.constants[rows, None]

    def _laid_out(self, outputs: list[FloatArray], rows: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return the (draw, value, row) values that differ by row, and the (draw, parameter) shared ones."""
        family, shape = self.predictors.family, (len(outputs[0]), len(rows))
        values = {name: known[rows] for name, known in self.known.items()} | dict(
            zip(family.links, outputs, strict=True)
        )
        linear = np.stack([np.broadcast_to(values[name], shape) for name in family.per_row], axis=1)
        return linear, np.hstack([np.zeros((shape[0], 0)), *(values[own.name] for own in family.shared)])

    @cached_property
    def _directions(self) -> FloatArray:
        """Return the direction in which each row moves its group's effects; NaN if it hardly does.

        Any direction gives the right answer, and under normal theory this one integrates as well as all.
        """
        family, z = self.predictors.family, self.multipliers
        centre = self.coefficients.mean(axis=0, keepdims=True)
        (linear,), (shared,) = self._laid_out(
            self.predictors.outputs(centre, self.predictors.data), np.arange(len(z))
        )
        precision = np.linalg.inv(self.predictors.mean.covariance(centre, self.terms)[0])
        step = np.zeros(linear.shape)
        step[0] = DIFFERENCE * _width(family, linear)
        below, above = (row_slopes(family, self.y, linear + side, shared) for side in (-step, step))
        # The squared score stands in for the curvature where an outlier's is small or negative.
        weights = np.maximum((below - above) / (2 * step[0]), 0.0)
        influence = np.maximum(weights, below * above)
        information = np.zeros((len(self.starts) - 1, *precision.shape))
        np.add.at(
            information, self.level, (weights * self.is_counted)[:, None, None] * z[:, :, None] * z[:, None]
        )
        directions = np.einsum("iab,ib->ia", np.linalg.inv(precision + information)[self.level], z)
        variances = np.sum(directions * z, axis=1)
        is_high = (influence * variances > _HIGH_LEVERAGE) & (variances > 0)
        return np.divide(
            directions, np.sqrt(variances)[:, None], out=np.full(z.shape, np.nan), where=is_high[:, None]
        )


def _width(family: Family, linear: FloatArray) -> FloatArray | float:
    """Return a change in each row's linear predictor that is not large."""
    if family.additive_sd:
        return np.exp(linear[1])
    return np.abs(linear[0]) if family.link == IDENTITY != family.with_usual_link.link else 1.0


@allocating_kernel
def _normal(groups: Groups, residuals: FloatArray, variances: FloatArray, found: FloatArray) -> None:
    """Overwrite `found` by the closed form. `residuals` are about the drawn effects."""
    size, draws = groups.multipliers.shape[1], residuals.shape[1]
    factor, score, whitened = np.empty((size, size, draws)), np.empty((size, draws)), np.empty((size, draws))
    shift, spread = np.empty(draws), np.empty(draws)
    for j in range(len(groups.starts) - 1):
        for a in range(size):
            for s in range(draws):
                score[a, s] = groups.pull[j, a, s]
            for b in range(a + 1):
                for s in range(draws):
                    factor[a, b, s] = groups.precision[a, b, s]
        for i in range(groups.starts[j], groups.starts[j + 1]):
            for a in range(size if groups.is_counted[i] else 0):
                z = groups.multipliers[i, a]
                for s in range(draws):
                    score[a, s] += z * residuals[i, s] / variances[i, s]
                for b in range(a + 1):
                    product = z * groups.multipliers[i, b]
                    for s in range(draws):
                        factor[a, b, s] += product / variances[i, s]
        factorise_batch(factor.ravel(), size, draws)
        forward_batch(factor.ravel(), size, draws, score.ravel())
        for i in range(groups.starts[j], groups.starts[j + 1]):
            if groups.wanted[i] < 0:
                continue
            for a in range(size):
                whitened[a] = groups.multipliers[i, a]
            forward_batch(factor.ravel(), size, draws, whitened.ravel())
            clear(shift)
            clear(spread)
            for a in range(size):
                for s in range(draws):
                    shift[s] += whitened[a, s] * score[a, s]
                    spread[s] += whitened[a, s] ** 2
            own, is_counted = found[groups.wanted[i]], groups.is_counted[i]
            for s in range(draws):
                inflation = 1 / (1 - spread[s] / variances[i, s])  # from deleting the row
                error = (residuals[i, s] - shift[s]) * (inflation if is_counted else 1.0)
                variance = variances[i, s] * inflation if is_counted else variances[i, s] + spread[s]
                own[s] = -0.5 * (error * error / variance + log(variance)) - HALF_LOG_2PI
