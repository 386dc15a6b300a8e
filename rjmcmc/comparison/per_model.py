"""The criteria of one model's fit, or the average's. Each returns some keys of its row."""

import math

import numpy as np

from rjmcmc.comparison.criterion import Criteria
from rjmcmc.comparison.scored_model import NO_LOSS, ScoredModel
from rjmcmc.criteria import dic
from rjmcmc.criteria.likelihood import aic, bic
from rjmcmc.criteria.loo_bias import doubtful_rows, likely_bias, total_error, unreliable_rows
from rjmcmc.models.abilities import deviance_at_mean, maximum_likelihood
from rjmcmc.models.space import NotApplicable
from rjmcmc.rows import Row

WAIC_VARIANCE_LIMIT = 0.4  # Vehtari, Gelman and Gabry (2017)
_CLEARLY_NEGATIVE, _ROUNDING = 4, 1e-6  # Monte Carlo errors below 0; and the slack if there is no error

CRITERIA = Criteria()


def assess(fit: ScoredModel) -> None:
    """Compute every criterion that applies, and note the reason for each that does not."""
    fit.thin()
    for criterion in CRITERIA:
        try:
            fit.row |= criterion.compute(fit)
        except NotApplicable as reason:
            fit.remark(str(reason), *criterion.keys, code="not_applicable")
    fit.release_pointwise()


def _estimates(**pairs: tuple[float, float]) -> Row:
    return {key + end: x for key, pair in pairs.items() for end, x in zip(("", "_mcse"), pair, strict=True)}


@CRITERIA.gives("mean_deviance p_dic dic p_v dic_v")
def _dic(fit: ScoredModel) -> Row:
    space, draws = fit.sampled
    at_mean = deviance_at_mean(space, fit.model, draws)
    try:
        deviance = fit.pointwise.deviance
    except NotApplicable:
        deviance = space.deviance(draws)
    found = dic(deviance, at_mean) if math.isfinite(at_mean) else None
    if found is None or found.p_dic < -_CLEARLY_NEGATIVE * found.p_dic_mcse - _ROUNDING:
        raise NotApplicable("No DIC: the posterior mean fits worse than the draws do, as between two modes.")
    row = dict(vars(found))
    for key, multiple in (("mean_deviance", 2), ("p_dic", 2), ("dic", 4)):  # of the total log density
        row[f"{key}_mcse"] = math.hypot(row[f"{key}_mcse"], multiple * fit.shortcut_error)
    return row


@CRITERIA.gives("lppd p_waic waic p_waic_mean waic_mean", "waic_se waic_mean_se high_variance")
def _waic(fit: ScoredModel) -> Row:
    usual, by_mean = fit.pointwise.waic, fit.pointwise.waic_mean
    high_variance = int((usual.pointwise_penalty > WAIC_VARIANCE_LIMIT).sum())
    if high_variance:
        text = f"Some pointwise variances pass {WAIC_VARIANCE_LIMIT}, so trust LOO over WAIC."
        fit.remark(text, "waic", "p_waic", "waic_mean", "p_waic_mean", "high_variance", code="unreliable")
    return _estimates(
        lppd=(usual.lppd, usual.lppd_mcse),
        p_waic=(usual.p, usual.p_mcse),
        waic=(usual.waic, 2 * usual.mcse),
        p_waic_mean=(by_mean.p, by_mean.p_mcse),
        waic_mean=(by_mean.waic, 2 * by_mean.mcse),
    ) | {"waic_se": 2 * usual.se, "waic_mean_se": 2 * by_mean.se, "high_variance": high_variance}


@CRITERIA.gives(
    "elpd_loo p_loo elpd_psis elpd_is elpd_tis elpd_exact elpd_kfold",
    "elpd_loo_se elpd_exact_se elpd_kfold_se high_k max_k refitted reliable",
)
def _loo(fit: ScoredModel) -> Row:
    psis, plain, truncated = fit.pointwise.loo, fit.pointwise.loo_is, fit.pointwise.loo_tis
    fit.elpd, fit.unreliable = psis.pointwise.copy(), unreliable_rows(psis)
    fit.doubtful, fit.bias = doubtful_rows(psis), likely_bias(psis).astype(np.float32)
    if len(psis.tied):
        text = "Repeated draws inflate Pareto k at some rows, which are not counted in high_k."
        fit.remark(text, "high_k", "max_k", code="repeated_draws")
    return _estimates(
        elpd_loo=(psis.elpd, total_error(psis)),
        p_loo=(psis.p, math.hypot(psis.p_mcse, fit.bias.sum())),
        elpd_psis=(psis.elpd, total_error(psis)),
        elpd_is=(plain.elpd, total_error(plain)),
        elpd_tis=(truncated.elpd, total_error(truncated)),
    ) | {
        "elpd_loo_se": psis.se,
        "high_k": len(psis.high_k),
        "max_k": np.nanmax(psis.pareto_k),
        "refitted": 0,
        "reliable": not len(fit.unreliable),
    }


@CRITERIA.gives("loss_g loss_p loss", "predictive_sd residual_sd")
def _predictive_loss(fit: ScoredModel) -> Row:
    found = fit.loss
    if not math.isfinite(found.loss):
        raise NotApplicable(NO_LOSS)
    return _estimates(
        loss_g=(found.g, found.g_mcse), loss_p=(found.p, found.p_mcse), loss=(found.loss, found.loss_mcse)
    ) | {"predictive_sd": found.predictive_sd, "residual_sd": found.residual_sd}


@CRITERIA.gives(others="max_log_likelihood parameters aic bic")
def _likelihood(fit: ScoredModel) -> Row:
    space, draws = fit.sampled
    if fit.model is None:
        raise NotApplicable("No AIC, BIC or test for an average of models.")
    count, maximum = (
        maximum_likelihood(space).free_parameters(fit.model),
        draws.facts.get("max_log_likelihood"),
    )
    if "max_log_likelihood" not in draws.facts:
        raise NotApplicable("No AIC, BIC or test: maximising the likelihood would take too many calls.")
    if maximum is None:
        raise NotApplicable("No AIC, BIC or test: the likelihood has no finite maximum.")
    return {
        "max_log_likelihood": maximum,
        "parameters": count,
        "aic": float(aic(maximum, count)),
        "bic": float(bic(maximum, count, len(space.data))),
    }
