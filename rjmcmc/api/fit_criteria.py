"""The criteria of one model's fit, or the average's. Each function gives some keys of its row."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rjmcmc.api.result import Row
from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.criteria import Assessment, assess, dic, predictive_loss
from rjmcmc.criteria.inputs import by_chain, transposed_blocks
from rjmcmc.criteria.likelihood import aic, bic
from rjmcmc.criteria.totals import standard_error
from rjmcmc.models.space import NotApplicable, Space, blocks
from rjmcmc.numerics.convergence import mcse_mean
from rjmcmc.records import Draws, Note

WAIC_VARIANCE_LIMIT = 0.4  # Vehtari, Gelman and Gabry (2017)
_MOST_VALUES, _FEWEST_DRAWS = 400_000_000, 400  # of draws times rows, for one row of the table
_EVEN_WEIGHTS = 0.99  # share of the sample size that is left, above which no tail can matter


class ByRow(NamedTuple):
    pareto_k: Any
    variance: Any  # of the log-likelihood
    mcse: Any  # of the leave-one-out value
    high_k: IntArray
    k_threshold: float


@dataclass(eq=False)
class Fit:
    """One row in the making: from our own draws, or from another tool's log-likelihood."""

    name: str
    row: Row
    space: Space | None = None
    model: int | None = None
    draws: Draws | None = None
    log_likelihood: Any = None
    remarks: list[str] = field(default_factory=list)
    blanks: list[str] = field(default_factory=list)  # why keys that are not usually printed are blank
    elpd: Any = None  # our best leave-one-out value for each row
    unreliable: IntArray = field(default_factory=lambda: np.zeros(0, dtype=np.int64))  # among those
    folded: FloatArray | None = None  # each row's K-fold value, or each group's
    by_row: Any = None

    @property
    def own(self) -> Space:
        if self.space is None:
            raise NotApplicable("Another tool's log-likelihood gives only the pointwise criteria.")
        return self.space

    @cached_property
    def pointwise(self) -> Assessment:
        if self.draws is None:
            values = by_chain(self.log_likelihood)
            return assess(transposed_blocks(values), len(values))
        return self._assessed(np.arange(len(self.own.data)))

    def _assessed(self, rows: IntArray) -> Assessment:
        space, draws = _sampled(self)
        pieces = blocks(space.data, draws.model.size, rows)
        return assess((space.log_likelihood(draws, piece) for piece in pieces), draws.chains)

    def assess(self) -> None:
        """Compute every criterion that applies, and note the reason for each that does not."""
        if self.draws and self.space:
            self.draws = self._affordable(self.draws, len(self.space.data))
        for criterion in CRITERIA:
            try:
                self.row |= criterion.compute(self)
            except NotApplicable as reason:
                (self.blanks if criterion.minor else self.remarks).append(str(reason))
        if found := vars(self).pop("pointwise", None):  # with a million rows, only this much can be kept
            self._influence = found.loo.influence
            values = (
                found.loo.pareto_k,
                found.waic.pointwise_penalty,
                np.nan_to_num(found.loo.pointwise_mcse, posinf=1),
            )
            self.by_row = ByRow(
                *(each.astype(np.float32) for each in values), found.loo.high_k, found.loo.k_threshold
            )  # type: ignore[call-arg]

    def _affordable(self, draws: Draws, rows: int) -> Draws:
        stride = draws.model.size // max(_FEWEST_DRAWS, _MOST_VALUES // rows)
        if stride < 2:
            return draws
        self.remarks.append(
            f"With so many rows, the criteria use 1 kept draw in {stride}. Their errors allow for it."
        )
        return replace(draws.take(slice(None, None, stride)), facts=draws.facts)

    def record(self, key: str, pointwise: FloatArray, mcse: float) -> None:
        self.row |= {key: pointwise.sum(), f"{key}_mcse": mcse, f"{key}_se": standard_error(pointwise)}

    def mend(self, rows: IntArray, elpd: FloatArray, mcse: float) -> None:
        """Put refitted values in the place of some rows' importance-sampling ones."""
        if not len(rows):
            return
        self.elpd[rows], self.unreliable = elpd, np.setdiff1d(self.unreliable, rows)
        left = 0.0
        if len(rows) < len(self.elpd):  # rows share draws, so the others' error is not a sum of squares
            left = mcse_mean(self._influence - self._assessed(rows).loo.influence)
        self.record("elpd_loo", self.elpd, math.hypot(left, mcse))
        self.row |= {"p_loo": self.row["lppd"] - self.row["elpd_loo"], "reliable": not len(self.unreliable)}
        self.row["p_loo_mcse"] = math.hypot(self.row["lppd_mcse"], self.row["elpd_loo_mcse"])
        self.row["refitted"] += len(rows)

    def notes(self) -> list[Note]:
        texts = dict.fromkeys(self.blanks, True) | dict.fromkeys(self.remarks, False)
        return [Note(self.name, text, minor) for text, minor in texts.items()]


class Criterion(NamedTuple):
    keys: tuple[str, ...]
    compute: Callable[[Fit], Row]
    minor: bool


CRITERIA: list[Criterion] = []


def _gives(estimates: str, others: str = "", minor: bool = False) -> Callable[[Callable[[Fit], Row]], None]:
    """Register a criterion with its keys, so that they can be left blank. Estimates also have an `_mcse`."""
    keys = (*(key + suffix for key in estimates.split() for suffix in ("", "_mcse")), *others.split())
    return lambda compute: CRITERIA.append(Criterion(keys, compute, minor))


def _estimates(**pairs: tuple[float, float]) -> Row:
    return {
        key + suffix: x for key, pair in pairs.items() for suffix, x in zip(("", "_mcse"), pair, strict=True)
    }


def _sampled(fit: Fit) -> tuple[Space, Draws]:
    space = fit.own
    assert fit.draws, "only models with draws are assessed"
    return space, fit.draws


@_gives("mean_deviance p_dic dic p_v dic_v")
def _dic(fit: Fit) -> Row:
    space, draws = _sampled(fit)
    at_mean = space.deviance_at_mean(fit.model, draws)
    try:
        deviance = fit.pointwise.deviance
    except NotApplicable:
        deviance = space.deviance(draws)
    found = dic(deviance, at_mean) if math.isfinite(at_mean) else None
    if found is None or found.p_dic < -4 * found.p_dic_mcse - 1e-6:
        raise NotApplicable("No DIC: the posterior mean fits worse than the draws do, as between two modes.")
    return vars(found)


@_gives("lppd p_waic waic p_waic_mean waic_mean", "waic_se waic_mean_se high_variance")
def _waic(fit: Fit) -> Row:
    usual, by_mean = fit.pointwise.waic, fit.pointwise.waic_mean
    high_variance = int((usual.pointwise_penalty > WAIC_VARIANCE_LIMIT).sum())
    if high_variance:
        fit.remarks.append(f"Some pointwise variances pass {WAIC_VARIANCE_LIMIT}, so trust LOO over WAIC.")
    return _estimates(
        lppd=(usual.lppd, usual.lppd_mcse),
        p_waic=(usual.p, usual.p_mcse),
        waic=(usual.waic, 2 * usual.mcse),
        p_waic_mean=(by_mean.p, by_mean.p_mcse),
        waic_mean=(by_mean.waic, 2 * by_mean.mcse),
    ) | {"waic_se": 2 * usual.se, "waic_mean_se": 2 * by_mean.se, "high_variance": high_variance}


@_gives(
    "elpd_loo p_loo elpd_psis elpd_is elpd_tis elpd_exact elpd_kfold",
    "elpd_loo_se elpd_exact_se elpd_kfold_se high_k max_k refitted reliable",
)
def _loo(fit: Fit) -> Row:
    psis, plain, truncated = fit.pointwise.loo, fit.pointwise.loo_is, fit.pointwise.loo_tis
    is_even = psis.pointwise_ess[psis.high_k] > _EVEN_WEIGHTS * fit.pointwise.deviance.size
    fit.elpd, fit.unreliable = psis.pointwise.copy(), psis.high_k[~is_even]
    if len(psis.tied):
        fit.remarks.append("Repeated draws inflate Pareto k at some rows, which are not counted in high_k.")
    return _estimates(
        elpd_loo=(psis.elpd, psis.mcse),
        p_loo=(psis.p, psis.p_mcse),
        elpd_psis=(psis.elpd, psis.mcse),
        elpd_is=(plain.elpd, plain.mcse),
        elpd_tis=(truncated.elpd, truncated.mcse),
    ) | {
        "elpd_loo_se": psis.se,
        "high_k": len(psis.high_k),
        "max_k": psis.pareto_k.max(),
        "refitted": 0,
        "reliable": not len(fit.unreliable),
    }


@_gives("loss_g loss_p loss", "predictive_sd residual_sd")
def _predictive_loss(fit: Fit) -> Row:
    space, draws = _sampled(fit)
    pieces = blocks(space.data, draws.model.size)
    found = predictive_loss(
        ((rows.columns[space.response], *space.moments(draws, rows)) for rows in pieces), draws.chains
    )
    if not math.isfinite(found.loss):
        raise NotApplicable("No predictive loss: under some draws, a new observation has no finite variance.")
    return _estimates(
        loss_g=(found.g, found.g_mcse), loss_p=(found.p, found.p_mcse), loss=(found.loss, found.loss_mcse)
    ) | {"predictive_sd": found.predictive_sd, "residual_sd": found.residual_sd}


@_gives("", "max_log_likelihood parameters aic bic", minor=True)
def _likelihood(fit: Fit) -> Row:
    space, draws = _sampled(fit)
    if fit.model is None:
        raise NotApplicable("No AIC, BIC or test for an average of models.")
    count, maximum = space.free_parameters(fit.model), draws.facts.get("max_log_likelihood")
    if maximum is None:
        raise NotApplicable("No AIC, BIC or test: the likelihood has no finite maximum.")
    criteria = {"aic": aic(maximum, count), "bic": bic(maximum, count, len(space.data))}
    return {"max_log_likelihood": maximum, "parameters": count} | {
        key: float(x) for key, x in criteria.items()
    }
