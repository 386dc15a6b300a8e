"""Cross-validation by refitting: on request, and wherever importance sampling fails."""

import math
from collections.abc import Sequence

import numpy as np

from rjmcmc.arrays import FloatArray, IntArray
from rjmcmc.comparison.folds import MAX_REFITS, Validation, random_folds
from rjmcmc.comparison.refits import HeldOut, Key, affordable_refits, held_out
from rjmcmc.comparison.scored_model import ScoredModel
from rjmcmc.errors import InputError
from rjmcmc.inference.executors import Workers
from rjmcmc.models.abilities import code_of, conjugate
from rjmcmc.models.space import NEEDS_CODE, ModelSpace
from rjmcmc.records import Run
from rjmcmc.words import named_rows

FOLDS = 10  # that take over past the budget of refits
_USABLE_ERROR = 0.5  # of one refitted row's log density
_NEGLIGIBLE = 1e-6  # share of the model average's leave-one-out density
_LOST = HeldOut(np.array([np.nan]), np.array([np.nan]), np.nan)  # by a refit that never visits the model


def cross_validate(
    run: Run,
    space: ModelSpace,
    fits: dict[Key, ScoredModel],
    probability: FloatArray | None,
    wanted: Validation,
    workers: Workers,
) -> None:
    """Fill in the fits' refitted criteria, and refit `elpd_loo` where importance sampling fails (reloo)."""
    fits = {key: fit for key, fit in fits.items() if fit.elpd is not None}
    if not fits:
        return
    if not code_of(space).has_code:
        if wanted.exact or wanted.folds:
            raise InputError(NEEDS_CODE)
        return
    direct = {key: fit for key, fit in fits.items() if key is not None or not run.evidence}
    n, is_free = len(run.data), conjugate(space) is not None
    if wanted.exact and n > MAX_REFITS and not is_free:
        raise InputError(f"Exact LOO would refit {n:,} times, and the most is {MAX_REFITS:,}. Use --folds.")
    rows = {key: np.arange(n) if wanted.exact else fit.unreliable for key, fit in direct.items()}
    # A jump chain refits every model at once, so its budget is shared.
    shared = len(set().union(*map(list, rows.values()))) if not run.evidence else 0
    within_budget = {
        key: wanted.exact or is_free or n <= FOLDS or max(len(own), shared) <= wanted.refits
        for key, own in rows.items()
    }
    suspect = np.unique(np.concatenate([*rows.values(), *(fit.doubtful for fit in fits.values())]))
    # A limit on calls holds for scoring too, but for refits that are asked for by name.
    if (wanted.refits and not run.settings.max_calls) or wanted.exact:
        singly = {key: own for key, own in rows.items() if within_budget[key]}
        if not wanted.exact:
            singly = _with_doubtful(run, space, direct, singly, wanted.refits)
        _refit_singly(run, space, direct, singly, workers)
        beyond = {key: fit for key, fit in direct.items() if not within_budget[key] and len(fit.unreliable)}
        _refit_by_folds(run, space, beyond, wanted.refits, workers)
    if None in fits and None not in direct and probability is not None:
        # The joint draws may hold too few of a model for the average's own k to show that model's trouble.
        _refit_average(fits, probability, np.union1d(fits[None].unreliable, suspect))
    if wanted.exact:
        _record_exact(fits, n)
    if wanted.folds:
        _k_fold(run, space, fits, direct, wanted, workers)


def _with_doubtful(
    run: Run, space: ModelSpace, fits: dict[Key, ScoredModel], rows: dict[Key, IntArray], budget: int
) -> dict[Key, IntArray]:
    """Add to the rows that must be refitted the worst of the doubtful ones, while refits are cheap."""
    extended = {}
    for together in [[key] for key in rows] if run.evidence else [list(rows)]:
        chosen = {row for key in together for row in rows[key].tolist()}
        # The average comes first, since it is what a jump chain is mostly run for.
        doubtful = [
            row
            for key in sorted(together, key=lambda key: key is not None)
            for row in fits[key].doubtful.tolist()
        ]
        further = [row for row in dict.fromkeys(doubtful) if row not in chosen]
        if further and not conjugate(space):
            cheap = affordable_refits(run, space, together[0] if run.evidence else None)
            further = further[: max(0, min(cheap, budget - len(chosen)))]
        for key in together:
            own = fits[key].doubtful
            extended[key] = np.union1d(rows[key], own[np.isin(own, [*chosen, *further])])
    return extended


def _record_exact(fits: dict[Key, ScoredModel], n: int) -> None:
    for fit in fits.values():
        if missed := n - fit.row["refitted"]:
            fit.remark(
                f"No elpd_exact: refits gave no usable value for {missed:,} of the rows.",
                "elpd_exact",
                code="not_applicable",
            )
        else:
            fit.record("elpd_exact", fit.elpd, fit.row["elpd_loo_mcse"])


def _refit_singly(
    run: Run, space: ModelSpace, fits: dict[Key, ScoredModel], rows: dict[Key, IntArray], workers: Workers
) -> None:
    requests = ((key, own[[j]]) for key, own in rows.items() for j in range(len(own)))
    exact = conjugate(space)
    results = iter(() if exact else held_out(run, space, list(requests), workers))
    for key, own in rows.items():
        if exact and key is not None:
            elpd, mcse, shared = exact.exact_loo(key, own), np.zeros(len(own)), np.zeros(len(own))
        else:
            parts = [next(results) or _LOST for _ in own]
            elpd, mcse = np.array([part.elpd[0] for part in parts]), np.array([p.mcse[0] for p in parts])
            shared = np.array([part.shared_error for part in parts])
        usable = mcse < _USABLE_ERROR
        flagged = np.intersect1d(np.union1d(fits[key].unreliable, fits[key].doubtful), own[usable])
        error = math.sqrt(np.sum(mcse[usable] ** 2 - shared[usable] ** 2) + shared[usable].sum() ** 2)
        fits[key].replace_with_refits(own[usable], elpd[usable], mcse[usable], error)
        if len(failed := own[np.isinf(mcse)]):
            where = named_rows(run.data.rows[failed])
            fits[key].remark(f"The refit without {where} did not converge, and is not used.", code="refitted")
        if len(flagged):
            where = named_rows(run.data.rows[flagged])
            fits[key].remark(f"Pareto k was too high at {where}, so LOO was refitted there.", code="refitted")


def _refit_by_folds(
    run: Run, space: ModelSpace, fits: dict[Key, ScoredModel], budget: int, workers: Workers
) -> None:
    folds = random_folds(np.arange(len(run.data)), FOLDS) if fits else []
    for key, parts in _by_fold(run, space, list(fits), folds, workers).items():
        fit, (elpd, mcse, error) = fits[key], _joined(folds, parts)
        flagged = np.union1d(fit.unreliable, fit.doubtful)
        usable = flagged[mcse[flagged] < _USABLE_ERROR]
        if np.isfinite(error):
            fit.record("elpd_kfold", elpd, error)
        fit.replace_with_refits(usable, elpd[usable], mcse[usable], math.hypot(*mcse[usable]))
        fit.remark(
            f"Pareto k was too high at {len(flagged)} rows, past the budget of {budget} refits, so their "
            f"values come from K-fold cross-validation with {FOLDS} folds.",
            code="refitted",
        )


def _refit_average(fits: dict[Key, ScoredModel], probability: FloatArray, rows: IntArray) -> None:
    """Use that 1 / p(y_i | the rest) is the posterior mean over models of the same in each."""
    average, models = fits[None], [key for key in fits if key is not None and probability[key] > 0]
    if not len(rows) or probability[models].sum() < 1 - _NEGLIGIBLE:
        return
    terms = np.array([math.log(probability[m]) - fits[m].elpd[rows] for m in models])
    total = np.logaddexp.reduce(terms, axis=0)
    doubtful = np.array([np.isin(rows, fits[m].unreliable) for m in models]) & (
        terms - total > math.log(_NEGLIGIBLE)
    )
    usable = ~doubtful.any(axis=0)
    rows, shares = rows[usable], np.exp(terms - total)[:, usable]
    mcse = np.linalg.norm(shares * [fits[m].by_row.mcse[rows] for m in models], axis=0)
    bias = np.sum(shares * [fits[m].bias[rows] for m in models], axis=0)
    # Each model's rows err together as much here as they do in its own total.
    together = max(1.0, *(_inflation(fits[m]) for m in models))
    average.replace_with_refits(rows, -total[usable], mcse, together * math.hypot(*mcse), bias)


def _inflation(fit: ScoredModel) -> float:
    """Return the noise in `elpd_loo` over what it would be if the rows' errors were independent."""
    noise = math.sqrt(max(0.0, fit.row["elpd_loo_mcse"] ** 2 - float(fit.bias.sum()) ** 2))
    return noise / (float(np.linalg.norm(fit.by_row.mcse)) or 1.0)


def _k_fold(
    run: Run,
    space: ModelSpace,
    fits: dict[Key, ScoredModel],
    direct: dict[Key, ScoredModel],
    wanted: Validation,
    workers: Workers,
) -> None:
    found = _by_fold(run, space, list(direct), wanted.folds, workers)
    if None in fits and None not in direct:
        found[None] = [
            _averaged(run, {key: parts[f] for key, parts in found.items()}) for f in range(len(wanted.folds))
        ]
    by = f", keeping each {wanted.grouped_by} whole" if wanted.grouped_by else ""
    for key in fits:
        # Refitted LOO may have filled these from other folds than the ones that were asked for.
        fits[key].row |= dict.fromkeys(("elpd_kfold", "elpd_kfold_mcse", "elpd_kfold_se"))
        if key not in found:
            fits[key].remark("No K-fold value: some refits rarely visit this model.", code="not_applicable")
            continue
        elpd, mcse, error = _joined(wanted.folds, found[key])
        if not np.isfinite(error):
            fits[key].remark("No K-fold value: a refit did not converge.", code="not_applicable")
            continue
        rough = run.data.rows[mcse > _USABLE_ERROR]
        if len(rough) and key in space.no_evidence:
            fits[key].remark(
                f"No K-fold value: the prior is improper, and no refit can predict {named_rows(rough)}.",
                code="not_applicable",
            )
            continue
        # A group's rows err together, so it is the groups that standard errors must count.
        fits[key].folded = totals = np.bincount(wanted.groups, elpd).astype(float)
        fits[key].record("elpd_kfold", totals, error)
        fits[key].remark(f"elpd_kfold is from {len(wanted.folds)} refits{by}.", code="refitted")
        if len(rough):
            fits[key].remark(
                f"Few draws can explain {named_rows(rough)}, so elpd_kfold may be too low.", code="unreliable"
            )


def _by_fold(
    run: Run, space: ModelSpace, keys: list[Key], folds: Sequence[IntArray], workers: Workers
) -> dict[Key, list[HeldOut]]:
    results = iter(held_out(run, space, [(key, rows) for key in keys for rows in folds], workers))
    found = {key: [part for _ in folds if (part := next(results))] for key in keys}
    return {key: parts for key, parts in found.items() if len(parts) == len(folds)}


def _averaged(run: Run, parts: dict[Key, HeldOut]) -> HeldOut:
    """Weigh the models by their probabilities given the other rows alone."""
    logs = np.array([run.log_prior[key] + np.nan_to_num(part.log_evidence) for key, part in parts.items()])
    logs -= np.logaddexp.reduce(logs)
    terms = logs[:, None] + [part.elpd for part in parts.values()]
    elpd = np.logaddexp.reduce(terms, axis=0)
    mcse = np.linalg.norm(np.exp(terms - elpd) * [part.mcse for part in parts.values()], axis=0)
    return HeldOut(elpd, mcse, math.hypot(*np.exp(logs) * [part.influence for part in parts.values()]))


def _joined(folds: Sequence[IntArray], parts: list[HeldOut]) -> tuple[FloatArray, FloatArray, float]:
    order = np.argsort(np.concatenate(folds))
    elpd, mcse = (np.concatenate(values)[order] for values in zip(*(part[:2] for part in parts), strict=True))
    return elpd, mcse, math.hypot(*(part.influence for part in parts))
