"""The criteria that compare rows: differences, weights and tests.

Each takes the candidates' fits, with None for what they lack, and any average of them. It sets their keys.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.comparison.criterion import Criteria
from rjmcmc.comparison.scored_model import ScoredModel
from rjmcmc.criteria import akaike_weights, elpd_difference, pseudo_bma_weights, stacking_weights
from rjmcmc.criteria.likelihood import evidence_against, likelihood_ratio_test
from rjmcmc.models.abilities import maximum_likelihood

# Each with a rougher version, which is enough to show how far the weights move.
_WEIGHTS: dict[str, tuple[Callable[..., FloatArray], Callable[..., FloatArray]]] = {
    "stacking_weight": (stacking_weights, stacking_weights),
    "pseudo_bma_weight": (pseudo_bma_weights, partial(pseudo_bma_weights, replicates=400)),
}
_REPLICATES, _MOST_REPLICATED_VALUES = 10, 200_000
_FEW_REPLICATES = 3  # of more values than that
CRITERIA = Criteria()


def compare(fits: Sequence[ScoredModel], average: ScoredModel | None = None) -> None:
    for criterion in CRITERIA:
        criterion.compute(fits, average)


@CRITERIA.gives("elpd_diff", "elpd_diff_se")
def _loo_differences(fits: Sequence[ScoredModel], average: ScoredModel | None) -> None:
    _differences("elpd_diff", "elpd_loo", "elpd", fits, average)


@CRITERIA.gives("kfold_diff", "kfold_diff_se")
def _fold_differences(fits: Sequence[ScoredModel], average: ScoredModel | None) -> None:
    _differences("kfold_diff", "elpd_kfold", "folded", fits, average)


def _differences(
    key: str, total: str, pointwise: str, fits: Sequence[ScoredModel], average: ScoredModel | None
) -> None:
    scored = [fit for fit in fits if getattr(fit, pointwise) is not None]
    if not scored:
        return
    best = max(scored, key=lambda fit: fit.row[total])
    for fit in (*scored, average):
        if fit and getattr(fit, pointwise) is not None:
            difference, se = elpd_difference(getattr(fit, pointwise), getattr(best, pointwise))
            mcse = 0.0 if fit is best else math.hypot(fit.row[f"{total}_mcse"], best.row[f"{total}_mcse"])
            fit.row |= {key: difference, f"{key}_mcse": mcse, f"{key}_se": se}


@CRITERIA.gives(" ".join(_WEIGHTS))
def _weights(fits: Sequence[ScoredModel], average: ScoredModel | None) -> None:
    fits = [fit for fit in fits if fit.elpd is not None]
    if not fits:
        return
    elpd = np.array([fit.elpd for fit in fits])
    # Errors come from working the weights out again on values perturbed by their own errors.
    rng, noise = np.random.default_rng(0), np.array([_pointwise_errors(fit) for fit in fits])
    replicates = _REPLICATES if elpd.size < _MOST_REPLICATED_VALUES else _FEW_REPLICATES
    perturbed: dict[str, list[FloatArray]] = {key: [] for key in _WEIGHTS}
    for values in (_perturbed(rng, elpd, noise) for _ in range(replicates)):
        for key, (_, roughly) in _WEIGHTS.items():
            perturbed[key].append(roughly(values))
    for key, (weigh, roughly) in _WEIGHTS.items():
        weights = weigh(elpd)
        centre = weights if roughly is weigh else roughly(elpd)
        errors = np.sqrt(np.mean(np.square(perturbed[key] - centre), axis=0))
        for fit, weight, error in zip(fits, weights, errors, strict=True):
            fit.row |= {key: weight, f"{key}_mcse": error}


def _perturbed(rng: np.random.Generator, values: FloatArray, errors: FloatArray) -> FloatArray:
    perturbed = rng.standard_normal(values.shape)
    perturbed *= errors
    perturbed += values
    return perturbed


def _pointwise_errors(fit: ScoredModel) -> FloatArray:
    return fit.by_row.mcse * np.float32(fit.row["elpd_loo_mcse"] / (np.linalg.norm(fit.by_row.mcse) or 1.0))


@CRITERIA.gives(others="aic_diff aic_against akaike_weight bic_diff bic_against bic_weight")
def _information_differences(fits: Sequence[ScoredModel], average: ScoredModel | None) -> None:
    fits = [fit for fit in fits if fit.row["aic"] is not None]
    if not fits:
        return
    for criterion, weight in (("aic", "akaike_weight"), ("bic", "bic_weight")):
        values = np.array([fit.row[criterion] for fit in fits])
        for fit, excess, share in zip(fits, values - values.min(), akaike_weights(values), strict=True):
            words = evidence_against(excess, criterion) if excess else "lowest"
            fit.row |= {f"{criterion}_diff": excess, f"{criterion}_against": words, weight: share}


@CRITERIA.gives(others="lrt_p lrt_statistic lrt_df lrt_null")
def _tests(fits: Sequence[ScoredModel], average: ScoredModel | None) -> None:
    fits = [fit for fit in fits if fit.row["aic"] is not None]
    for fit in fits:
        _test(fit, [other for other in fits if other.space is fit.space])


def _test(fit: ScoredModel, fits: Sequence[ScoredModel]) -> None:
    """Test a fit against the largest candidate that is nested in it."""
    smaller = [other for other in fits if other.row["parameters"] < fit.row["parameters"]]
    smaller.sort(key=lambda other: (-other.row["parameters"], -other.row["max_log_likelihood"]))
    nested: Callable[..., bool] = maximum_likelihood(fit.sampled[0]).nested
    null = next((other for other in smaller if nested(other.model, fit.model)), None)
    if null is None:
        text = "No likelihood-ratio test: no candidate is known to be nested in this, off its boundary."
        fit.remark(text, "lrt_p", "lrt_statistic", "lrt_df", "lrt_null", code="not_applicable")
        return
    df = fit.row["parameters"] - null.row["parameters"]
    test = likelihood_ratio_test(null.row["max_log_likelihood"], fit.row["max_log_likelihood"], df)
    fit.row |= {"lrt_p": test.p, "lrt_statistic": test.statistic, "lrt_df": df, "lrt_null": null.name}
