"""The criteria of one model's fit, or the average's. Each function gives some keys of its row."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from rjmcmc.api.result import Row
from rjmcmc.api.text import listed
from rjmcmc.criteria import Assessment, assess, dic, predictive_loss
from rjmcmc.models.space import NotApplicable, Space, blocks
from rjmcmc.records import Draws

WAIC_VARIANCE_LIMIT = 0.4  # Vehtari, Gelman and Gabry (2017)


@dataclass
class Fit:
    space: Space
    model: int | None
    draws: Draws
    remarks: list[str]

    @cached_property
    def pointwise(self) -> Assessment:
        pieces = blocks(self.space.data, self.draws.model.size)
        return assess((self.space.log_likelihood(self.draws, rows) for rows in pieces), self.draws.chains)


class Criterion(NamedTuple):
    keys: tuple[str, ...]
    compute: Callable[[Fit], Row]


CRITERIA: list[Criterion] = []


def _gives(estimates: str, others: str = "") -> Callable[[Callable[[Fit], Row]], None]:
    """Register a criterion with its keys, so that they can be left blank. Estimates also have an `_mcse`."""
    keys = (*(key + suffix for key in estimates.split() for suffix in ("", "_mcse")), *others.split())
    return lambda compute: CRITERIA.append(Criterion(keys, compute))


def _estimates(**pairs: tuple[float, float]) -> Row:
    return {
        key + suffix: x for key, pair in pairs.items() for suffix, x in zip(("", "_mcse"), pair, strict=True)
    }


@_gives("mean_deviance p_dic dic p_v dic_v")
def _dic(fit: Fit) -> Row:
    at_mean = fit.space.deviance_at_mean(fit.model, fit.draws)
    try:
        deviance = fit.pointwise.deviance
    except NotApplicable:
        deviance = fit.space.deviance(fit.draws)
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


@_gives("elpd_loo p_loo elpd_psis elpd_is elpd_tis", "elpd_loo_se high_k max_k")
def _loo(fit: Fit) -> Row:
    psis, plain, truncated = fit.pointwise.loo, fit.pointwise.loo_is, fit.pointwise.loo_tis
    if len(psis.high_k):
        rows = listed([str(row) for row in fit.space.data.rows[psis.high_k]])
        where = f"row{'s' * (len(psis.high_k) > 1)} {rows}"
        fit.remarks.append(f"Pareto k passes {psis.k_threshold:.2g} at {where}, so LOO may be too high.")
    if len(psis.tied):
        fit.remarks.append("Repeated draws inflate Pareto k at some rows, which are not counted in high_k.")
    return _estimates(
        elpd_loo=(psis.elpd, psis.mcse),
        p_loo=(psis.p, psis.p_mcse),
        elpd_psis=(psis.elpd, psis.mcse),
        elpd_is=(plain.elpd, plain.mcse),
        elpd_tis=(truncated.elpd, truncated.mcse),
    ) | {"elpd_loo_se": psis.se, "high_k": len(psis.high_k), "max_k": psis.pareto_k.max()}


@_gives("loss_g loss_p loss", "predictive_sd residual_sd")
def _predictive_loss(fit: Fit) -> Row:
    space, pieces = fit.space, blocks(fit.space.data, fit.draws.model.size)
    moments = ((rows.columns[space.response], *space.moments(fit.draws, rows)) for rows in pieces)
    found = predictive_loss(moments, fit.draws.chains)
    if not math.isfinite(found.loss):
        raise NotApplicable("No predictive loss: under some draws, a new observation has no finite variance.")
    return _estimates(
        loss_g=(found.g, found.g_mcse), loss_p=(found.p, found.p_mcse), loss=(found.loss, found.loss_mcse)
    ) | {"predictive_sd": found.predictive_sd, "residual_sd": found.residual_sd}


def blank_row() -> dict[str, Any]:
    return {key: None for criterion in CRITERIA for key in criterion.keys}


def criteria_row(fit: Fit) -> Row:
    """Compute every criterion that applies, and add the reason for each that does not to the remarks."""
    row = blank_row()
    for criterion in CRITERIA:
        try:
            row |= criterion.compute(fit)
        except NotApplicable as reason:
            fit.remarks += [] if str(reason) in fit.remarks else [str(reason)]
    return row
