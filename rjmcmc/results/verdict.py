"""What a table of scores says, in plain words. "Most probable" and "predicts best" are kept apart."""

import math
from collections.abc import Mapping, Sequence

from rjmcmc.comparison.scores import Comparison
from rjmcmc.results.caveats import are_identical, limit_binds, priors_conflict
from rjmcmc.results.changes import where_it_changes
from rjmcmc.results.misfit import fits_poorly
from rjmcmc.rows import Row
from rjmcmc.words import listed

_OTHERS = {"waic": "WAIC", "dic": "DIC", "loss": "predictive loss"}  # lower is better
_MORE_LIKELY_THAN_NOT = 0.52  # by a margin that Monte Carlo error at the default precision does not reach
_DECISIVE = 0.95
_SWAY = 0.1  # of the model prior on the winner's probability, past which the verdict owns up to it
_STILL_CLEAR, _ROUGH = 0.8, 0.25  # that probability at equal odds; an error of a log Bayes factor
_SMALL_LEAD = 4  # in elpd, under which standard errors are too small (Sivula et al. 2025)


def verdict(score: Comparison) -> str:
    """Begin with whatever makes the rest doubtful."""
    caveats, labels = score.caveats, score.labels
    doubts = [
        priors_conflict(caveats.conflicts, labels),
        *(are_identical(names, labels) for names in caveats.identical),
    ]
    if score.converged:
        parts = [*map(limit_binds, caveats.limits), *doubts, *_findings(score), _misfit(score)]
    else:
        parts = [_not_converged(score), *doubts]
    return " ".join(filter(None, parts))


def _misfit(score: Comparison) -> str:
    found = score.caveats.misfit
    if found is None:
        return ""
    who = "It" if len(score.rows) == 1 else f"Even {score.labels.get(found.model, 'their average')}"
    return f"{fits_poorly(who, found)} See `rjmcmc check`."


def _not_converged(score: Comparison) -> str:
    state = "have not converged" if score.diagnostics["finished"] else "are unfinished"
    return f"The chains {state}, so these numbers may be wrong and give no verdict. The notes say what to do."


def _findings(score: Comparison) -> list[str]:
    rows, inclusion = _pooled(score.rows, score.caveats.identical), score.inclusion
    if len(rows) == 1 and not inclusion:  # one subset may be all that was listed
        what = "model" if score.caveats.identical else "candidate"
        return [f"There is one {what}, so nothing to compare."]
    allowed = [row["label"] for row in rows if row["prior_probability"] != 0]
    if len(allowed) == 1 and not inclusion:
        return [f"The model prior allows only {allowed[0]}, so its probability says nothing of the data."]
    # A winner's lead over its own twin says nothing of the priors' widths.
    varied = score.sensitivity
    if varied and any(varied["winner"] in names for names in score.caveats.identical):
        varied = None
    return [
        "" if score.median_model is None else _median_model(score.median_model),
        _support(rows, "Within that limit, the data" if score.caveats.limits else "The data"),
        "" if inclusion else _model_prior(rows),
        "" if score.changes is None else where_it_changes(score.changes),
        _sensitivity(varied, rows, score.labels) if varied else "",
        _prediction(rows),
        _folds(rows, score.grouped_by),
    ]


def _pooled(rows: list[Row], identical: Sequence[Sequence[str]]) -> list[Row]:
    """Give identical candidates one row between them, since they differ only by Monte Carlo error."""
    for names in identical:
        twins = [row for row in rows if row["name"] in names]
        kept = (_ranked(twins, "elpd_loo") or twins)[0]  # differences in elpd are from the best row
        pooled = kept | {"label": " or ".join(row["label"] for row in twins)}
        for key in ("probability", "prior_probability"):
            if all(row[key] is not None for row in twins):
                pooled[key] = sum(row[key] for row in twins)
        rows = [pooled if row is kept else row for row in rows if row is kept or row["name"] not in names]
    return rows


def _ranked(rows: list[Row], key: str) -> list[Row]:
    return sorted((row for row in rows if row[key] is not None), key=lambda row: -row[key])


def _support(rows: list[Row], the_data: str) -> str:
    ranked = _ranked(rows, "probability")
    if not ranked:
        return ""
    best = f"{ranked[0]['label']} (probability {_rounded(ranked[0]['probability'])})"
    if ranked[0]["probability"] >= _DECISIVE:
        return f"{the_data} strongly support {best}."
    plausible, total = [], 0.0
    for row in ranked:
        if total < _DECISIVE:
            plausible.append(row)
            total += row["probability"]
    rivals = listed(
        [f"{row['label']} ({_rounded(row['probability'])})" for row in plausible[1:]] or ["the rest"]
    )
    if ranked[0]["probability"] > _MORE_LIKELY_THAN_NOT:
        return f"{the_data} favour {best}, but do not rule out {rivals}."
    return f"{the_data} leave the choice open: {best} is the most probable, followed by {rivals}."


def _model_prior(rows: list[Row]) -> str:
    """Say so if what `_support` credits to the data is partly the model prior's doing."""
    allowed = [row for row in rows if row["probability"] and row["prior_probability"]]
    if not allowed:
        return ""
    best = max(allowed, key=lambda row: row["probability"])
    # A size that was hardly visited may have any Bayes factor. Leaving it out gives a bound.
    known = [row for row in allowed if row is best or (row["log_bayes_factor_mcse"] or 0) < _ROUGH]
    logs = [math.log(row["probability"]) - math.log(row["prior_probability"]) for row in known]
    odds = [math.exp(log - max(logs)) for log in logs]
    even = odds[known.index(best)] / sum(odds)
    if best["probability"] - even < _SWAY or even > _STILL_CLEAR:
        return ""
    share = f"{'at most about ' if len(known) < len(allowed) else ''}{_rounded(even)}"
    return f"That owes much to the model prior: at equal prior odds, {best['label']} has {share}."


def _prediction(rows: list[Row]) -> str:
    """Rest only on estimates that can be trusted."""
    scored = _ranked(rows, "elpd_loo")
    trusted, doubtful = ([row for row in scored if row["reliable"] is wanted] for wanted in (True, False))
    if len(scored) < 2:
        return ""
    names = listed([row["label"] for row in doubtful], 3) if doubtful else ""
    if len(trusted) < 2 or not scored[0]["reliable"]:
        return f"LOO is unreliable for {names}, so it cannot say which predicts best."
    text = _ranking("By LOO", trusted, "elpd_diff") + _dissent(trusted, trusted[0]) + "."
    return text + (f" That leaves out {names}, for which LOO is unreliable." if doubtful else "")


def _folds(rows: list[Row], grouped_by: str | None) -> str:
    ranked = _ranked(rows, "kfold_diff")
    criterion = f"Leaving out each {grouped_by}" if grouped_by else "By K-fold cross-validation"
    return _ranking(criterion, ranked, "kfold_diff") + "." if len(ranked) > 1 else ""


def _ranking(criterion: str, ranked: list[Row], key: str) -> str:
    text = f"{criterion}, {ranked[0]['label']} predicts best"
    for multiple, words in ((1, "one standard error"), (2, "two standard errors")):
        if close := [row["label"] for row in ranked[1:] if -row[key] <= multiple * _error(row, key)]:
            return f"{text}, but within {words} of {listed(close, 3)}"
    lead = -ranked[1][key]
    return f"{text}, by a clear margin" if lead > _SMALL_LEAD else f"{text}, but only by {lead:.1f}"


def _error(row: Row, key: str) -> float:
    return max(row[f"{key}_se"] or 0, row[f"{key}_mcse"] or 0)


def _dissent(rows: list[Row], best: Row) -> str:
    preferring: dict[str, list[str]] = {}
    for key, label in _OTHERS.items():
        gives_way = key == "waic" and any(row["high_variance"] for row in rows)
        if not gives_way and all(row[key] is not None for row in rows):
            choice = min(rows, key=lambda row: row[key])
            if choice is not best:
                preferring.setdefault(choice["label"], []).append(label)
    return "".join(
        f"; {listed(by)} {'prefers' if len(by) == 1 else 'prefer'} {name}" for name, by in preferring.items()
    )


def _median_model(kept: list[str]) -> str:
    if not kept:
        return "No term is more likely in than out, so the median-probability model has only the intercept."
    return f"The median-probability model, of the terms more likely in than out, has {listed(kept, 16)}."


def _sensitivity(found: Row, rows: list[Row], labels: Mapping[str, str]) -> str:
    widths, best = ("narrower", "wider"), next(row for row in rows if row["name"] == found["winner"])
    if found["winner_changes"]:
        changes = [
            f"{labels.get(found[width], found[width])} if 10 times {width}"
            for width in widths
            if found[width] != found["winner"]
        ]
        return f"The winner changes with the width of the priors: {listed(changes)}."
    holds = "The winner does not change with priors 10 times narrower or wider"
    if not found["strength_changes"]:
        return f"{holds}, and the evidence for it stays {found['strength']}."
    changes = [
        f"{found[f'strength_{width}']} ({_rounded(best[f'probability_{width}'])}) if {width}"
        for width in widths
        if found[f"strength_{width}"] != found["strength"]
    ]
    return f"{holds}, but the strength of the evidence does: from {found['strength']} to {listed(changes)}."


def _rounded(probability: float) -> str:
    return "over 0.999" if probability > 0.999 else f"{probability:.{3 if probability > 0.99 else 2}f}"
